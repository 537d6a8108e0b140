//! The crate over real sockets. One program holds every test, since each would take a while to link.

#![cfg(not(target_family = "wasm"))]

mod binary;
mod calls;
mod diagnosis;
mod event_streams;
#[path = "../support/flipped.rs"]
mod flipped;
mod handlers;
mod lifetimes;
#[path = "../support/relay.rs"]
mod relay;
mod relay_layer;
mod sockets;
mod stores;

use std::time::Duration;

use relay::{Relay, Seen};
use restitch::nostr::{Client, Filter, Item, Options, RelayLimits, SubscribeOptions, Subscription};
use restitch::{Ack, Error, RetryOptions};
use tokio::sync::mpsc;

/// Turns a hang into a failure.
async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), future).await.expect("it hangs")
}

async fn until(relay: &Relay, condition: impl FnMut(&Seen) -> bool) {
    soon(relay.seen.subscribe().wait_for(condition)).await.unwrap();
}

fn options(url: &str) -> Options {
    let retry = RetryOptions { initial_delay_ms: Some(5), max_delay_ms: Some(20), ..Default::default() };
    let limits = RelayLimits { fetch: Some(false), max_frames: Some(100_000), ..Default::default() };
    Options::new([url]).verify(false).repair_reconcile(false).retry(retry).limits(limits)
}

fn connect(options: Options) -> Client {
    restitch::nostr::connect(options).unwrap()
}

fn with_reports(options: Options) -> (Client, mpsc::UnboundedReceiver<Error>) {
    let (sender, reports) = mpsc::unbounded_channel();
    (connect(options.on_error(move |error| _ = sender.send(error))), reports)
}

fn notes(client: &Client) -> Subscription {
    client.subscribe([Filter::new().kinds([1])]).unwrap()
}

fn named(client: &Client) -> Subscription {
    let options = SubscribeOptions::new().name("notes").ack(Ack::Manual);
    client.subscribe_with([Filter::new().kinds([1])], options).unwrap()
}

/// Acknowledges the items up to `CaughtUp`, and counts the events among them.
async fn drain(subscription: &mut Subscription) -> restitch::Result<usize> {
    let mut events = 0;
    loop {
        let item = soon(subscription.next()).await.expect("it ended early")?;
        item.ack();
        match item {
            Item::Event(_) => events += 1,
            Item::Gap(gap) => panic!("{gap:?}"),
            Item::CaughtUp(_) => return Ok(events),
        }
    }
}
