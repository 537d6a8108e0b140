//! What a consumer is given, and what follows when its handler fails.

use restitch_core::Item;

use crate::support::*;

/// A handler that fails its first attempt at each item that `is_hard` picks.
fn failing_once(concurrency: usize, outcome: fn(String) -> Outcome, is_hard: fn(&Item) -> bool) -> Consume {
    Consume::run(concurrency).with(move |offer| Work {
        takes_ms: 0,
        outcome: Some(if offer.attempt == 1 && is_hard(&offer.item) {
            outcome("no".into())
        } else {
            Outcome::Ack
        }),
    })
}

fn is_first_event(item: &Item) -> bool {
    item.kind == ItemKind::Event && number(item) == 0
}

fn steady() -> Value {
    json!({ "retry": { "jitter": false } })
}

#[test]
fn a_loop_over_a_named_subscription_must_say_how_it_acknowledges() {
    let mut world = jetstream(Wire::V1, json!({}));
    let error = world.try_subscribe(json!({ "filter": {}, "options": { "name": "a" } }), Consume::iterate());
    assert_eq!(error.unwrap_err().field.as_deref(), Some("ack"));
}

#[test]
fn a_retry_waits_out_its_backoff_and_holds_back_only_its_key() {
    let mut world = jetstream(Wire::V1, steady());
    let consume = failing_once(2, Outcome::Retry, is_first_event);
    let sub = follow(
        &mut world,
        &json!({}),
        Consume { key: Some(|item| (number(item) % 2).to_string()), ..consume },
    );
    send(&mut world, 4);
    world.run_for(SECOND);
    assert_eq!((numbers(world.sub(sub)), world.net.dials.len()), (vec![0, 1, 3, 0, 2], 1));
    let times: Vec<_> = world.sub(sub).events().map(|had| had.at).collect();
    assert_eq!(times[3] - times[0], SECOND);
}

#[test]
fn a_handler_that_fails_on_a_notice_gets_it_again_with_no_replay() {
    let mut world = jetstream(Wire::V1, steady());
    let sub = follow(&mut world, &json!({}), failing_once(1, Outcome::Replay, |_| true));
    let notices = Vec::from_iter(world.sub(sub).deliveries.iter().map(|had| (had.payload(), had.attempt)));
    assert_eq!(notices, [1, 2].map(|attempt| (json!({ "unreachable": [] }), attempt)));
    assert_eq!(world.net.dials.len(), 1);
}

#[test]
fn a_replay_waits_for_the_handlers_that_still_run_and_counts_no_event_twice() {
    let mut world = jetstream(Wire::V1, steady());
    let consume = Consume::run(2).with(|offer| match offer.attempt == 1 && is_first_event(&offer.item) {
        true => Work { takes_ms: 100, outcome: Some(Outcome::Replay("no".into())) },
        false => Work::ack_after(if offer.item.kind == ItemKind::Event { 5 * SECOND } else { 0 }),
    });
    let sub = follow(&mut world, &json!({}), consume);
    send(&mut world, 4);
    world.run_for(MINUTE);
    assert_eq!(numbers(world.sub(sub)), [0, 1, 0, 2, 3]);
    assert_eq!(world.net.dials[1].at, world.sub(sub).events().nth(1).unwrap().at + 5 * SECOND);
    let stats = world.sub_stats(sub);
    assert_eq!([&stats["events"], &stats["buffered"], &stats["bufferedBytes"]], [4, 0, 0]);
}

#[test]
fn a_failed_handler_ends_the_subscription_once_the_others_are_done_and_starts_no_more() {
    let mut world = jetstream(Wire::V1, json!({}));
    let consume = Consume::run(2).with(|offer| match is_first_event(&offer.item) {
        true => Work { takes_ms: 100, outcome: Some(Outcome::Stop("no".into())) },
        false => Work::ack_after(5 * SECOND),
    });
    let sub = follow(&mut world, &json!({}), consume);
    send(&mut world, 4);
    world.run_for(3 * SECOND);
    assert!(!world.sub(sub).ended);
    world.run_for(2 * SECOND);
    assert_eq!(world.sub(sub).failure.as_ref().unwrap().code, ErrorCode::HandlerFailed);
    assert_eq!(numbers(world.sub(sub)), [0, 1]);
    let error = world.request_on(sub, "update", json!({ "filter": {} })).unwrap_err();
    assert_eq!(error.code, ErrorCode::HandlerFailed);
}

#[test]
fn what_is_buffered_comes_before_a_connections_failure_but_not_before_a_stores() {
    for (options, store_fails) in
        [(json!({}), false), (json!({ "name": "a" }), false), (json!({ "name": "a" }), true)]
    {
        let mut world =
            plant(&Setup::default(), json!({ "retry": { "jitter": false, "initialDelayMs": 1 } }));
        let sub = follow(&mut world, &options, Consume::run(1).taking(SECOND));
        world.store.failing_commits = if store_fails { 3 } else { 0 };
        world.emit(0, 5);
        world.run_for(100);
        world.net.close_all("", 4403);
        world.run_for(MINUTE);
        let expected = if store_fails { (2, ErrorCode::StoreFailed) } else { (5, ErrorCode::Refused) };
        assert_eq!((numbers(world.sub(sub)).len(), world.sub(sub).failure.as_ref().unwrap().code), expected);
    }
}

#[test]
fn a_journalled_item_waits_for_its_commit_even_when_the_connection_has_failed() {
    let mut world = plant(&Setup::default(), json!({ "commitIntervalMs": MINUTE }));
    let sub = follow(&mut world, &json!({ "name": "log", "journal": true }), Consume::run(1));
    world.store.delay_ms = SECOND;
    let sent_at = world.time();
    world.emit(0, 2);
    world.net.close_all("", 4403);
    world.run_for(10 * SECOND);
    let waits = Vec::from_iter(world.sub(sub).events().map(|had| (had.at - sent_at) / SECOND));
    assert_eq!((waits, world.sub(sub).failure.as_ref().unwrap().code), (vec![1, 2], ErrorCode::Refused));
}

#[test]
fn caught_up_is_answered_when_the_consumer_reaches_it_and_at_once_afterwards() {
    let mut world = jetstream(Wire::V1, json!({}));
    world.emit(0, 3);
    world.run_for(SECOND);
    let sub = world
        .subscribe(json!({ "filter": { "cursor": EPOCH_MS * 1000 } }), Consume::run(1).taking(10 * SECOND));
    let early = world.request_on(sub, "caughtUp", json!({})).unwrap();
    world.wait(early).unwrap();
    assert_eq!((numbers(world.sub(sub)).len(), world.sub(sub).of_kind(ItemKind::CaughtUp).count()), (3, 1));
    let late = world.request_on(sub, "caughtUp", json!({})).unwrap();
    assert_eq!(world.answer(late), Some(Ok(Value::Null)));
    world.unsubscribe(sub);
    assert_eq!(world.request_on(sub, "caughtUp", json!({})).unwrap_err().code, ErrorCode::Closed);
}

#[test]
fn a_checkpoint_resumes_after_its_item_and_flags_the_catch_up() {
    for name in [Value::Null, json!("posts")] {
        let mut world = jetstream(Wire::V1, json!({}));
        let first = follow(&mut world, &json!({}), Consume::run(1));
        send(&mut world, 4);
        let start = world.sub(first).events().nth(1).unwrap().checkpoint();
        let second = follow(&mut world, &json!({ "start": start, "name": name }), Consume::run(1));
        send(&mut world, 1);
        let flags = Vec::from_iter(world.sub(second).events().map(|had| had.redelivered));
        assert_eq!((numbers(world.sub(second)), flags), (vec![2, 3, 4], vec![true, true, false]));
    }
}

#[test]
fn max_catch_up_may_be_years() {
    let mut world = jetstream(Wire::V1, json!({}));
    let args = json!({ "filter": {}, "options": { "maxCatchUp": 3650 * DAY } });
    assert!(world.try_subscribe(args, Consume::run(1)).is_ok());
}

#[test]
fn a_clients_counts_are_those_of_its_subscriptions_open_or_closed() {
    let mut world = plant(&Setup { pages: true, shared: true, ..Setup::default() }, json!({}));
    let subs = Vec::from_iter(
        world.server.subscriptions().into_iter().map(|args| world.subscribe(args, Consume::run(1))),
    );
    world.run_for(MINUTE);
    send(&mut world, 1);
    world.server.drops = 1;
    send(&mut world, 3);
    world.run_for(10 * SECOND);
    world.server.begin_epoch(&mut world.net);
    world.run_for(MINUTE);
    let own = Vec::from_iter(subs.iter().map(|sub| world.sub_stats(*sub)));
    world.unsubscribe(subs[0]);
    for count in ["events", "gaps", "pagesRead", "pagesShared"] {
        let sum: u64 = own.iter().map(|stats| stats[count].as_u64().unwrap()).sum();
        assert!(sum > 0 && world.stats()[count] == sum, "{count} in {own:?}");
    }
}
