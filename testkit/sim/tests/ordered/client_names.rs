//! Who holds a name, and when a pause or a close commits.

use restitch_core::{Action, Call, HostError, Input, Now};

use crate::jetstream_stage::*;

fn failure(world: &Stage, sub: Sub) -> Option<ErrorCode> {
    world.sub(sub).failure.as_ref().map(|error| error.code)
}

fn writer(mut options: Value) -> Stage {
    options["url"] = ONE.into();
    options["protocol"] = json!({ "write": { "send": { "value": "{value}" } }, "event": {} });
    let mut world = World::puppet(Engine::custom, options);
    world.beat();
    world
}

fn write(world: &mut Stage, options: &Value) -> Result<(), ErrorCode> {
    let args = json!({ "name": "write", "values": { "value": 1 }, "options": options });
    world.call("call", &args).map(drop).map_err(|error| error.code)
}

#[test]
fn a_name_in_use_fails_its_second_subscription_after_a_second_and_no_other() {
    let mut world = client(json!({}));
    let subs = ["posts", "posts", "likes"].map(|name| listen_as(&mut world, name));
    assert_eq!(subs.map(|sub| failure(&world, sub)), [None; 3]);
    world.run_for(SECOND);
    assert_eq!(subs.map(|sub| failure(&world, sub)), [None, Some(ErrorCode::StoreLocked), None]);
    assert_eq!(world.net.held(), 2);
}

#[test]
fn a_successor_waits_for_as_long_as_the_holder_takes_to_close() {
    let mut world = client(json!({}));
    let slow = Consume::run(1).taking(5 * SECOND);
    let holder = listen_with(&mut world, json!({}), json!({ "name": "posts" }), slow);
    let successor = listen_as(&mut world, "posts");
    world.unsubscribe(holder);
    world.run_for(4 * SECOND);
    assert_eq!(world.net.held(), 0);
    world.run_for(2 * SECOND);
    assert_eq!((failure(&world, successor), world.net.held()), (None, 1));
}

#[test]
fn a_failed_subscription_gives_up_its_name_to_a_new_one() {
    let mut world = client(json!({}));
    let [_, other] = ["posts", "likes"].map(|name| {
        let stops = throws_once(ItemKind::CaughtUp, 0, Outcome::Stop);
        listen_with(&mut world, json!({}), json!({ "name": name }), stops)
    });
    assert_eq!((failure(&world, other), world.net.held()), (Some(ErrorCode::HandlerFailed), 0));
    listen_as(&mut world, "posts");
    assert_eq!(world.net.held(), 1);
    assert!(world.request_on(other, "stats", json!({})).is_ok(), "the other name's holder stays");
}

#[test]
fn whoever_has_begun_holds_the_name_though_a_thread_with_an_earlier_id_comes_later() {
    let now = Now { monotonic_ms: 0, wall_ms: EPOCH_MS };
    let mut engine = Engine::jetstream(now, 1, &json!({ "urls": ONE }).to_string()).unwrap();
    let asks_for_lock = [(5, "posts"), (3, "posts"), (2, "likes")].map(|(id, name)| {
        let args = json!({ "filter": {}, "options": { "name": name } });
        engine.request(now, id, "subscribe", &args.to_string()).unwrap();
        let is_lock = |action: &Action| matches!(action, Action::Call { request: Call::Lock { .. }, .. });
        std::iter::from_fn(|| engine.poll_action()).filter(is_lock).count()
    });
    assert_eq!(asks_for_lock, [1, 0, 1]);
}

#[test]
fn a_pause_commits_at_once_and_resolves_when_that_is_durable() {
    let mut world = client(json!({ "commitIntervalMs": HOUR }));
    listen_as(&mut world, "posts");
    world.say(numbered(0, at(1)));
    world.store.delay_ms = 500;
    let asked_at = world.time();
    world.call("pause", &json!({})).unwrap();
    assert_eq!(world.time() - asked_at, 500);
    world.store.delay_ms = 0;
    world.crash(0);
    world.beat();
    assert_eq!(cursor(&world), Some(100));
}

#[test]
fn going_to_the_background_commits_at_once() {
    for (signal, commits) in [(Signal::Background, 1), (Signal::Foreground, 0)] {
        let mut world = client(json!({ "commitIntervalMs": HOUR }));
        listen_as(&mut world, "posts");
        world.say(numbered(0, at(1)));
        let before = world.store.commits;
        world.signal(signal);
        world.beat();
        assert_eq!(world.store.commits - before, commits);
    }
}

#[test]
fn a_close_waits_for_a_running_handler_up_to_the_drain_and_refuses_later_calls() {
    for (drain_ms, waits_ms) in [(None, 10_000), (Some(2000), 2000)] {
        let mut world = client(json!({}));
        listen_with(&mut world, json!({}), json!({}), Consume::run(1).taking(HOUR));
        let asked_at = world.time();
        world.call("close", &json!({ "options": { "drainMs": drain_ms } })).unwrap();
        assert_eq!(world.time() - asked_at, waits_ms);
        let refused = world.request("subscribe", &json!({ "filter": {} })).unwrap_err();
        assert_eq!(refused.code, ErrorCode::Closed);
    }
}

#[test]
fn a_store_failure_that_closing_a_subscription_reported_does_not_fail_the_clients_close() {
    let mut world = client(json!({}));
    let sub = listen_as(&mut world, "posts");
    world.store.failing_commits = usize::MAX;
    let closing = world.unsubscribe(sub);
    assert_eq!(world.wait(closing).unwrap_err().code, ErrorCode::StoreFailed);
    assert_eq!(world.call("close", &json!({})), Ok(Value::Null));
}

#[test]
fn a_journal_that_was_locked_is_tried_again_by_the_next_write() {
    let mut world = writer(json!({}));
    world.store.locked_elsewhere = true;
    assert_eq!(write(&mut world, &json!({ "outbox": true })), Err(ErrorCode::StoreLocked));
    world.store.locked_elsewhere = false;
    assert_eq!(write(&mut world, &json!({ "outbox": true })), Ok(()));
}

/// Another thread can make its call between the store's answer and the pass that acts on it.
#[test]
fn a_write_that_comes_straight_after_a_store_failure_does_not_hide_it_from_the_one_before() {
    let now = Now { monotonic_ms: 0, wall_ms: EPOCH_MS };
    let options = json!({ "url": ONE, "protocol": { "write": { "send": {} }, "event": {} } });
    let mut engine = Engine::custom(now, 1, &options.to_string()).unwrap();
    let args = json!({ "name": "write", "options": { "outbox": true } }).to_string();
    engine.request(now, 1, "call", &args).unwrap();
    let lock = std::iter::from_fn(|| engine.poll_action()).find_map(|action| match action {
        Action::Call { call, request: Call::Lock { .. } } => Some(call),
        _ => None,
    });
    let refusal = HostError { message: "no".into(), code: None, status: None };
    engine.handle(now, Input::Reply { call: lock.unwrap(), result: Err(refusal) });
    engine.request(now, 2, "call", &args).unwrap();
    let answers = std::iter::from_fn(|| engine.poll_action()).filter_map(|action| match action {
        Action::Done { request, result } => Some((request, result.map_err(|error| error.code))),
        _ => None,
    });
    assert_eq!(Vec::from_iter(answers), [(1, Err(ErrorCode::StoreFailed))]);
}

#[test]
fn results_can_be_read_again_after_their_consumer_has_left() {
    let mut world = writer(json!({}));
    let first = world.results(&json!({}), Consume::run(1));
    world.beat();
    world.unsubscribe(first);
    world.beat();
    let second = world.results(&json!({}), Consume::run(1));
    unplug(&mut world);
    assert_eq!(write(&mut world, &json!({ "outbox": true })), Ok(()));
    world.net.set_reach("", Reach::Open);
    world.run_for(5 * SECOND);
    assert_eq!(world.sub(second).of_kind(ItemKind::Result).count(), 1);
}

#[test]
fn forgetting_a_name_waits_for_its_holder_to_finish_closing() {
    let mut world = client(json!({}));
    let slow = Consume::run(1).taking(3 * SECOND);
    let holder = listen_with(&mut world, json!({}), json!({ "name": "posts" }), slow);
    world.say(post(0, at(1)));
    world.unsubscribe(holder);
    assert!(!world.store.records.is_empty());
    world.call("forget", &json!({ "name": "posts" })).unwrap();
    assert!(world.store.records.is_empty());
}

#[test]
fn a_journalled_event_does_not_wait_for_the_routine_commit() {
    let mut world = client(json!({ "commitIntervalMs": 10 * SECOND }));
    let options = json!({ "name": "posts", "journal": true });
    let sub = listen_with(&mut world, json!({}), options, Consume::run(1));
    for number in 0..5 {
        world.say(post(number, at(world.time())));
        assert_eq!(posts(&world, sub).last(), Some(&number));
    }
}
