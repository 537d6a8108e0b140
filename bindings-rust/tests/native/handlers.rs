//! `run`, and what follows a handler's failure.

use std::cell::{Cell, RefCell};
use std::future::pending;

use restitch::nostr::{Event, Item};
use restitch::{CloseOptions, ErrorChoice, ErrorCode, EventItem, RunOptions};
use tokio::sync::{Barrier, Notify};

use crate::{Relay, connect, drain, named, notes, options, soon};

#[tokio::test]
async fn a_handler_that_keeps_panicking_fails_its_subscription_and_not_its_client() {
    let relay = Relay::start(1).await;
    let client = connect(options(&relay.url).on_error(|_| panic!("so does the listener")));
    let attempts = RefCell::new(Vec::new());
    let run = notes(&client).run_with(RunOptions::new().max_attempts(2), |item| {
        attempts.borrow_mut().push(item.attempt());
        async { panic!("out of ink") }
    });
    let error = soon(run).await.unwrap_err();
    assert_eq!((error.code, attempts.take()), (ErrorCode::HandlerFailed, vec![1, 2]));
    assert!(error.message.contains("out of ink"), "{error}");
    assert_eq!(drain(&mut notes(&client)).await, Ok(1));
}

#[tokio::test]
async fn on_error_retries_and_then_skips_and_a_handler_may_close_its_own_client() {
    let relay = Relay::start(2).await;
    let (client, calls) = (&connect(options(&relay.url).on_error(drop)), &Cell::new(0));
    let choose = |_: &_, item: &Item| if item.attempt() < 3 { ErrorChoice::Retry } else { ErrorChoice::Skip };
    let run = notes(client).run_with(RunOptions::new().on_error(choose), |item| async move {
        if let Item::CaughtUp(_) = item {
            return Ok(client.close_with(CloseOptions { drain_ms: Some(3_600_000) }).await?);
        }
        calls.set(calls.get() + 1);
        Err("no".into())
    });
    assert_eq!((soon(run).await, calls.get()), (Ok(()), 6));
}

#[tokio::test]
async fn events_of_different_keys_run_together_and_those_of_one_key_in_turn() {
    let relay = Relay::start(8).await;
    let subscription = notes(&connect(options(&relay.url)));
    let (handle, pair, busy) = (&subscription.handle(), &Barrier::new(2), &[Cell::new(0), Cell::new(0)]);
    let parity = |event: &EventItem<Event>| event.parse().unwrap().content.parse::<usize>().unwrap() % 2;
    let settings = RunOptions::new().concurrency(8).max_attempts(1).key(move |it| Ok(parity(it).to_string()));
    let run = subscription.run_with(settings, |item| async move {
        let Item::Event(event) = item else { return Ok(handle.close().await?) };
        assert_eq!(busy[parity(&event)].replace(1), 0);
        pair.wait().await;
        busy[parity(&event)].set(0);
        Ok(())
    });
    assert_eq!(soon(run).await, Ok(()));
}

#[tokio::test]
async fn a_close_cancels_a_handler_that_outlasts_it_and_its_item_comes_again() {
    let relay = Relay::start(1).await;
    let (client, started) = (connect(options(&relay.url)), &Notify::new());
    let subscription = named(&client);
    let handle = &subscription.handle();
    let run = subscription.run(|_| async move {
        assert_eq!(handle.caught_up().await.unwrap_err().code, ErrorCode::InvalidState);
        started.notify_one();
        pending().await
    });
    let closing = async {
        started.notified().await;
        handle.close_with(CloseOptions { drain_ms: Some(10) }).await
    };
    assert_eq!(soon(async { tokio::join!(run, closing) }).await, (Ok(()), Ok(())));
    assert_eq!(drain(&mut named(&client)).await, Ok(1));
}
