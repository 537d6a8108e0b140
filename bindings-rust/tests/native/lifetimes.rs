//! Runtimes, drops and closes.

use futures_util::StreamExt;
use restitch::nostr::{EventTemplate, Filter, Options, SubscribeOptions};
use restitch::{ConnectionState, ErrorCode, Store};
use tokio::runtime::{Builder, Runtime};

use crate::{Relay, connect, drain, named, notes, options, soon, until};

fn refusal() -> (ErrorCode, String) {
    let error = restitch::nostr::connect(Options::new(Vec::<String>::new())).unwrap_err();
    (error.code, error.message)
}

#[test]
fn connecting_outside_a_whole_runtime_is_a_typed_error() {
    let without_timers = Builder::new_current_thread().enable_io().build().unwrap();
    let without_io = Builder::new_current_thread().enable_time().build().unwrap();
    let cases = [
        (refusal(), "needs a tokio runtime"),
        (without_timers.block_on(async { refusal() }), "no timers"),
        (without_io.block_on(async { refusal() }), "no I/O"),
    ];
    for ((code, message), words) in cases {
        assert_eq!(code, ErrorCode::InvalidState);
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn a_client_that_outlives_its_runtime_fails_and_does_not_hang() {
    let (first, second) = (Runtime::new().unwrap(), Runtime::new().unwrap());
    let relay = second.block_on(Relay::start(1));
    let client = first.block_on(async { connect(options(&relay.url)) });
    let mut subscription = notes(&client);
    assert_eq!(second.block_on(drain(&mut subscription)), Ok(1));
    let waiting = second.spawn(async move { subscription.next().await.unwrap().unwrap_err().code });
    drop(first);
    assert_eq!(second.block_on(soon(waiting)).unwrap(), ErrorCode::HostFailed);
    assert_eq!(second.block_on(soon(client.connected())).unwrap_err().code, ErrorCode::HostFailed);
    assert_eq!(client.status().state, ConnectionState::Closed);
}

#[test]
fn a_main_that_returns_without_a_close_still_commits() {
    let (folder, servers) = (tempfile::tempdir().unwrap(), Runtime::new().unwrap());
    let relay = servers.block_on(Relay::start(20));
    let run = || {
        Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let store = Store::file(folder.path().join("state.db")).unwrap();
            drain(&mut named(&connect(options(&relay.url).store(store).commit_interval_ms(3_600_000)))).await
        })
    };
    assert_eq!([run(), run()], [Ok(20), Ok(0)]);
}

#[tokio::test]
async fn dropping_a_subscription_commits_it_and_frees_its_name() {
    let relay = Relay::start(20).await;
    let client = connect(options(&relay.url).commit_interval_ms(3_600_000));
    assert_eq!(drain(&mut named(&client)).await, Ok(20));
    until(&relay, |seen| seen.frames.iter().any(|frame| frame[0] == "CLOSE")).await;
    assert_eq!(drain(&mut named(&client)).await, Ok(0));
}

#[tokio::test]
async fn a_client_closes_when_it_and_its_subscriptions_have_been_dropped() {
    let relay = Relay::start(3).await;
    let client = connect(options(&relay.url));
    let (mut subscription, statuses) = (notes(&client), client.status_changes());
    drop(client);
    assert_eq!(drain(&mut subscription).await, Ok(3));
    assert_eq!(relay.seen.borrow().open_sockets, 1);
    drop(subscription);
    let states: Vec<_> = soon(statuses.map(|status| status.state).collect()).await;
    assert_eq!(states.last(), Some(&ConnectionState::Closed));
    until(&relay, |seen| seen.open_sockets == 0).await;
}

#[tokio::test]
async fn a_closed_client_leaves_no_task_behind() {
    let servers = Runtime::new().unwrap();
    let relay = servers.spawn(Relay::start(3)).await.unwrap();
    let client = connect(options(&relay.url));
    let mut subscription = notes(&client);
    assert_eq!(drain(&mut subscription).await, Ok(3));
    soon(client.close()).await.unwrap();
    assert!(soon(subscription.next()).await.is_none());
    assert_eq!(client.subscribe([Filter::new()]).unwrap_err().code, ErrorCode::Closed);
    assert_eq!(soon(client.close()).await, Ok(()));
    soon(async {
        while tokio::runtime::Handle::current().metrics().num_alive_tasks() > 0 {
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
    })
    .await;
    servers.shutdown_background();
}

#[tokio::test]
async fn a_failure_is_the_last_item_of_the_stream() {
    let relay = Relay::start(1).await;
    let without_ack = SubscribeOptions::new().name("notes");
    let subscription = connect(options(&relay.url)).subscribe_with([Filter::new()], without_ack).unwrap();
    let items: Vec<_> = soon(subscription.map(|item| item.unwrap_err().field).collect()).await;
    assert_eq!(items, [Some(String::from("ack"))]);
}

#[tokio::test]
async fn pause_hangs_up_and_resume_dials_again() {
    let relay = Relay::start(1).await;
    let client = connect(options(&relay.url));
    let mut subscription = notes(&client);
    assert_eq!(drain(&mut subscription).await, Ok(1));
    soon(client.pause()).await.unwrap();
    until(&relay, |seen| seen.open_sockets == 0).await;
    client.resume().unwrap();
    assert_eq!(drain(&mut subscription).await, Ok(0));
}

#[tokio::test]
async fn handles_and_futures_can_move_between_threads() {
    fn shared<T: Send + Sync>(value: T) -> T {
        value
    }

    let relay = Relay::start(1).await;
    let client = shared(connect(options(&relay.url)));
    let mut subscription = shared(notes(&client));
    let task = tokio::spawn(async move {
        shared(subscription.next().await).unwrap()?.ack();
        let unsigned = client.publish(EventTemplate::default()).await;
        client.close().await?;
        subscription.run(|_| async { Ok(()) }).await?;
        Ok::<_, restitch::Error>(unsigned.is_err())
    });
    assert_eq!(soon(task).await.unwrap(), Ok(true));
}
