//! Closing a subscription, and what the next run under its name is told.

use restitch_core::Error;

use crate::support::*;

fn named() -> Value {
    json!({ "name": "posts", "ack": "manual" })
}

fn close(world: &mut World<Jetstream>, sub: Sub, drain_ms: u64) -> (u64, Result<Value, Error>) {
    let asked_at = world.time();
    let closed = world.request_on(sub, "unsubscribe", json!({ "options": { "drainMs": drain_ms } })).unwrap();
    let outcome = world.wait(closed);
    (world.time() - asked_at, outcome)
}

/// Each event that the name's next subscription gets, and whether it is flagged.
fn next_run(world: &mut World<Jetstream>) -> Vec<(usize, bool)> {
    let sub = follow(world, &named(), Consume::run(1));
    world.sub(sub).events().map(|had| (number(&had.item), had.redelivered)).collect()
}

/// A handler that has four seconds of event 0 left, with event 1 waiting.
fn busy() -> (World<Jetstream>, Sub) {
    let mut world = jetstream(Wire::V1, json!({}));
    let sub = follow(&mut world, &named(), Consume::run(1).taking(5 * SECOND));
    world.emit(0, 2);
    assert!(world.run_until(SECOND, |world| numbers(world.sub(sub)) == [0]));
    world.run_for(SECOND);
    (world, sub)
}

#[test]
fn a_close_waits_for_the_handler_and_its_commit_and_leaves_nothing_to_flag() {
    let (mut world, sub) = busy();
    world.store.delay_ms = 300;
    assert_eq!(close(&mut world, sub, MINUTE), (4300, Ok(Value::Null)));
    assert_eq!(next_run(&mut world), [(1, false)]);
}

#[test]
fn a_handler_that_outlasts_the_drain_leaves_its_event_to_come_again_flagged() {
    let (mut world, sub) = busy();
    assert_eq!(close(&mut world, sub, SECOND).0, SECOND);
    assert_eq!(next_run(&mut world), [(0, true), (1, true)]);
}

#[test]
fn a_close_before_a_crashs_catch_up_is_over_keeps_the_flag() {
    let (mut world, sub) = busy();
    go_down(&mut world);
    world.crash(SECOND);
    world.run_for(2 * SECOND);
    close(&mut world, sub, 0).1.unwrap();
    come_back(&mut world);
    assert_eq!(next_run(&mut world), [(0, true), (1, true)]);
}

#[test]
fn a_close_between_a_failure_and_its_replay_keeps_the_flag_for_a_started_event_only() {
    for handler_fails in [true, false] {
        let mut world = jetstream(Wire::V1, json!({}));
        let consume = Consume::run(1).with(move |offer| match offer.item.kind {
            ItemKind::Event if handler_fails => {
                Work { takes_ms: 500, outcome: Some(Outcome::Replay("no".into())) }
            }
            _ => Work::ack_after(500),
        });
        let sub = follow(&mut world, &named(), consume);
        world.net.set_reach("", Reach::Refused);
        world.emit(0, 2);
        world.server.damaged_frames = u64::from(!handler_fails);
        world.emit(0, 1);
        world.run_for(10 * SECOND);
        close(&mut world, sub, 0).1.unwrap();
        come_back(&mut world);
        assert_eq!(next_run(&mut world)[0], (usize::from(!handler_fails), handler_fails));
    }
}

#[test]
fn a_close_fails_if_its_commit_does_and_not_for_a_store_that_never_opened() {
    let (mut world, sub) = busy();
    world.store.failing_commits = 3;
    assert_eq!(close(&mut world, sub, 0).1.unwrap_err().code, ErrorCode::StoreFailed);
    world.store.failing_loads = 1;
    let sub = follow(&mut world, &named(), Consume::run(1));
    assert_eq!(close(&mut world, sub, 0).1, Ok(Value::Null));
}

#[test]
fn forget_and_a_fresh_start_erase_one_name() {
    let (mut world, sub) = busy();
    follow(&mut world, &json!({ "name": "other" }), Consume::run(1));
    close(&mut world, sub, 0).1.unwrap();
    send(&mut world, 1);
    let fresh = follow(&mut world, &json!({ "name": "posts", "start": "fresh" }), Consume::run(1));
    let keys =
        |world: &World<Jetstream>, name| world.store.records.keys().filter(|key| key.contains(name)).count();
    assert_eq!((numbers(world.sub(fresh)).len(), keys(&world, "posts/seen")), (0, 0));

    close(&mut world, fresh, 0).1.unwrap();
    world.call("forget", &json!({ "name": "posts" })).unwrap();
    assert_eq!((keys(&world, "posts"), keys(&world, "other/state")), (0, 1));
    assert_eq!(world.call("forget", &json!({ "name": "other" })).unwrap_err().code, ErrorCode::StoreLocked);
    world.store.failing_loads = 1;
    assert_eq!(world.call("forget", &json!({ "name": "posts" })).unwrap_err().code, ErrorCode::StoreFailed);
}

#[test]
fn a_commit_that_never_ends_fails_the_subscription_after_thirty_seconds() {
    let mut world = jetstream(Wire::V1, json!({}));
    let sub = follow(&mut world, &named(), Consume::run(1));
    world.store.delay_ms = HOUR;
    let sent_at = world.time();
    world.emit(0, 1);
    assert!(world.run_until(MINUTE, |world| world.sub(sub).ended));
    assert_eq!((world.time() - sent_at) / SECOND, 30);
}
