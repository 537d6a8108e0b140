//! Names, checkpoints, journals and the app's own store.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use restitch::nostr::{Filter, Item, SubscribeOptions};
use restitch::{Ack, BoxError, CustomStore, Error, ErrorCode, Record, Source, Start, Store};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{Relay, connect, drain, named, options, soon};

struct OneName {
    records: Mutex<BTreeMap<String, Vec<u8>>>,
    name: Arc<Semaphore>,
}

impl CustomStore for OneName {
    type Lock = OwnedSemaphorePermit;

    async fn load(&self, prefix: String) -> Result<Vec<Record>, BoxError> {
        Ok(self
            .records
            .lock()
            .unwrap()
            .clone()
            .into_iter()
            .filter(|(key, _)| key.starts_with(&prefix))
            .collect())
    }

    async fn commit(&self, puts: Vec<Record>, deletes: Vec<String>) -> Result<(), BoxError> {
        let mut records = self.records.lock().unwrap();
        records.extend(puts);
        records.retain(|key, _| !deletes.contains(key));
        Ok(())
    }

    async fn lock(&self, name: String) -> Result<Self::Lock, BoxError> {
        let permits =
            if name.ends_with("/notes/") { Arc::clone(&self.name) } else { Arc::new(Semaphore::new(1)) };
        Ok(permits.try_acquire_owned().map_err(|_| Error::new(ErrorCode::StoreLocked, "it is held"))?)
    }
}

#[tokio::test]
async fn a_name_has_one_holder_and_keeps_its_position_in_either_kind_of_store() {
    let relay = Relay::start(5).await;
    let own = OneName { records: Mutex::default(), name: Arc::new(Semaphore::new(1)) };
    for store in [Store::memory(), Store::custom(own)] {
        let [first, second] =
            [(); 2].map(|()| connect(options(&relay.url).store(store.clone()).on_error(drop)));
        let mut holder = named(&first);
        assert_eq!(drain(&mut holder).await, Ok(5));
        assert_eq!(drain(&mut named(&second)).await.unwrap_err().code, ErrorCode::StoreLocked);
        soon(holder.close()).await.unwrap();
        assert_eq!(drain(&mut named(&second)).await, Ok(0));
        soon(second.forget("notes")).await.unwrap();
        assert_eq!(drain(&mut named(&second)).await, Ok(5));
    }
}

#[tokio::test]
async fn replay_starts_with_the_journal() {
    let relay = Relay::start(2).await;
    let client = connect(options(&relay.url));
    let subscribe = || {
        let options = SubscribeOptions::new().name("notes").ack(Ack::Manual).journal(true);
        client.subscribe_with([Filter::new()], options).unwrap()
    };
    assert_eq!(drain(&mut subscribe()).await, Ok(2));
    let first = soon(subscribe().replay().unwrap().next()).await;
    assert!(matches!(&first, Some(Ok(Item::Event(event))) if event.source() == Source::Journal), "{first:?}");
}

#[tokio::test]
async fn a_checkpoint_starts_another_subscription() {
    let relay = Relay::start(2).await;
    let client = connect(options(&relay.url));
    let checkpoint =
        soon(client.subscribe([Filter::new()]).unwrap().next()).await.unwrap().unwrap().checkpoint();
    let from = |text: String| {
        client.subscribe_with([Filter::new()], SubscribeOptions::new().start(Start::Checkpoint(text)))
    };
    assert!(soon(from(checkpoint).unwrap().next()).await.unwrap().unwrap().redelivered());
    assert_eq!(from("nonsense".into()).unwrap_err().code, ErrorCode::InvalidArgument);
}
