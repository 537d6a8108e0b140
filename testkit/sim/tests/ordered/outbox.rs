//! The outbox and the results' journal across closes and restarts.

use crate::support::*;

fn write(id: &str, outbox: bool) -> Value {
    json!({ "name": "write", "values": { "value": id }, "options": { "outbox": outbox, "id": id } })
}

/// A client that is offline with these writes queued.
fn queued(options: Value, ids: &[&str]) -> World<Plant> {
    let mut world = plant(&Setup::default(), options);
    world.run_for(SECOND);
    assert!(world.store.held_locks().is_empty(), "an empty outbox is left for other processes");
    go_down(&mut world);
    for id in ids {
        assert_eq!(world.call("call", &write(id, true)).unwrap()["id"], *id);
    }
    world
}

fn result_ids(world: &World<Plant>, sub: Sub) -> Vec<&str> {
    let results = world.sub(sub).of_kind(ItemKind::Result).filter(|had| had.run == world.run);
    results.map(|had| &*had.item.id).collect()
}

#[test]
fn a_close_leaves_queued_writes_for_the_next_run_which_sends_them_unasked() {
    let mut world = queued(json!({}), &["a"]);
    world.store.delay_ms = 100;
    world.request("call", &write("b", true)).unwrap();
    world.call("close", &json!({})).unwrap();
    world.crash(SECOND);
    world.net.set_reach("", Reach::Open);
    world.run_for(10 * SECOND);
    assert_eq!(world.server.writes, ["a", "b"]);
}

#[test]
fn a_close_records_the_result_of_a_write_that_it_cuts_short() {
    let mut world = plant(&Setup::default(), json!({ "journal": true }));
    world.run_for(SECOND);
    (world.server.ignores_writes, world.store.delay_ms) = (true, 100);
    let pending = world.request("call", &write("a", false)).unwrap();
    world.call("close", &json!({})).unwrap();
    assert!(world.answer(pending).is_some());
    world.crash(SECOND);
    let sub = world.results(&json!({ "ack": "onNext" }), Consume::iterate().option("replay", true));
    world.run_for(10 * SECOND);
    assert_eq!(result_ids(&world, sub), ["a"]);
}

#[test]
fn a_write_outside_the_outbox_touches_the_store_only_for_a_journal() {
    let mut world = plant(&Setup::default(), json!({}));
    world.run_for(SECOND);
    world.call("call", &write("a", false)).unwrap();
    assert_eq!((world.store.commits, world.store.held_locks().len()), (0, 0));
}

#[test]
fn a_journalled_result_is_stored_before_its_caller_has_it_and_is_then_history() {
    let mut world = plant(&Setup::default(), json!({ "journal": true }));
    let sub = world.results(&json!({ "ack": "onNext" }), Consume::iterate().option("replay", true));
    world.run_for(SECOND);
    world.store.delay_ms = 500;
    world.call("call", &write("a", false)).unwrap();
    assert!(world.store.records.keys().any(|key| key.contains("received")));
    world.run_for(SECOND);
    world.crash(SECOND);
    world.run_for(10 * SECOND);
    let again =
        Vec::from_iter(world.sub(sub).deliveries.iter().map(|had| (had.item.source, had.redelivered)));
    assert_eq!(again, [(Source::Journal, true)]);
}

#[test]
fn a_write_that_a_close_catches_just_before_its_send_is_sent_by_the_next_run() {
    let mut world = queued(json!({}), &["a"]);
    world.store.delay_ms = 2 * SECOND;
    come_back(&mut world);
    world.run_for(SECOND);
    world.call("close", &json!({})).unwrap();
    assert!(world.server.writes.is_empty());
    world.crash(SECOND);
    world.run_for(MINUTE);
    assert_eq!(world.server.writes, ["a"]);
}

#[test]
fn an_earlier_runs_writes_go_before_one_made_while_they_load() {
    let mut world = queued(json!({}), &["a", "b"]);
    world.store.delay_ms = 500;
    world.crash(SECOND);
    world.net.set_reach("", Reach::Open);
    world.run_for(1100);
    world.call("call", &write("c", true)).unwrap();
    assert_eq!(world.server.writes, ["a", "b", "c"]);
}

#[test]
fn results_that_no_one_reads_make_way_oldest_first() {
    let mut world = queued(json!({ "buffer": { "maxItems": 2 } }), &["a", "b", "c"]);
    come_back(&mut world);
    world.run_for(10 * SECOND);
    let sub = world.results(&json!({}), Consume::run(1));
    world.run_for(SECOND);
    assert_eq!(result_ids(&world, sub), ["b", "c"]);
}

#[test]
fn a_new_reader_of_results_takes_over_from_one_that_failed() {
    let mut world = queued(json!({}), &["a"]);
    let stops = Consume::run(1).with(|_| Work { takes_ms: 0, outcome: Some(Outcome::Stop("no".into())) });
    let failed = world.results(&json!({}), stops);
    come_back(&mut world);
    assert!(world.run_until(MINUTE, |world| world.sub(failed).ended));
    world.unsubscribe(failed);
    let next = world.results(&json!({}), Consume::run(1));
    world.run_for(SECOND);
    assert_eq!((result_ids(&world, next), world.sub(next).ended), (vec!["a"], false));
}

#[test]
fn an_outbox_that_another_process_holds_fails_the_write_with_that_cause() {
    let mut world = queued(json!({}), &[]);
    world.store.locked_elsewhere = true;
    assert_eq!(world.call("call", &write("a", true)).unwrap_err().code, ErrorCode::StoreLocked);
}

#[test]
fn a_write_that_waits_too_long_for_the_outbox_says_whether_for_its_lock_or_its_load() {
    for (delay_ms, code) in [(20 * SECOND, ErrorCode::StoreLocked), (7 * SECOND, ErrorCode::StoreFailed)] {
        let mut world = queued(json!({}), &[]);
        world.store.delay_ms = delay_ms;
        assert_eq!(world.call("call", &write("a", true)).unwrap_err().code, code);
    }
}

#[test]
fn a_cancel_ends_only_its_own_write() {
    let mut world = plant(&Setup::default(), json!({}));
    world.run_for(SECOND);
    let [first, second] = ["a", "b"].map(|id| world.request("call", &write(id, false)).unwrap());
    world.call("cancel", &json!({ "request": second.id })).unwrap();
    assert_eq!(
        (world.wait(first).is_ok(), world.wait(second).unwrap_err().code),
        (true, ErrorCode::Cancelled)
    );
}

/// A client that is offline with "a" queued, and whose store failed "b" and works again.
fn after_a_full_disk() -> World<Plant> {
    let mut world = queued(json!({}), &["a"]);
    world.store.failing_commits = usize::MAX;
    assert_eq!(world.call("call", &write("b", true)).unwrap_err().code, ErrorCode::StoreFailed);
    world.store.failing_commits = 0;
    world
}

#[test]
fn the_next_stored_write_opens_a_failed_outbox_again_and_goes_after_what_it_held() {
    let mut world = after_a_full_disk();
    assert_eq!(world.call("call", &write("c", true)).unwrap()["queued"], true);
    come_back(&mut world);
    world.run_for(MINUTE);
    assert_eq!(world.server.writes, ["a", "c"]);
    assert_eq!(world.call("close", &json!({})), Ok(Value::Null));
}

#[test]
fn a_new_reader_of_results_opens_a_failed_outbox_again() {
    let mut world = after_a_full_disk();
    let sub = world.results(&json!({}), Consume::run(1));
    come_back(&mut world);
    world.run_for(MINUTE);
    assert_eq!((result_ids(&world, sub), world.sub(sub).ended), (vec!["a"], false));
}

#[test]
fn an_outbox_that_could_not_be_read_at_the_start_is_read_by_the_next_stored_write() {
    let mut world = queued(json!({}), &["a"]);
    world.store.failing_loads = 1;
    world.crash(SECOND);
    world.net.set_reach("", Reach::Open);
    world.run_for(10 * SECOND);
    assert!(world.server.writes.is_empty());
    world.call("call", &write("b", true)).unwrap();
    assert_eq!(world.server.writes, ["a", "b"]);
}

#[test]
fn a_damaged_outbox_stays_as_it_is_and_works_again_once_its_records_are_deleted() {
    let mut world = queued(json!({}), &["a"]);
    world.store.records.values_mut().for_each(|record| *record.last_mut().unwrap() ^= 1);
    let damaged = world.store.records.clone();
    world.crash(SECOND);
    world.net.set_reach("", Reach::Open);
    world.run_for(10 * SECOND);
    assert_eq!(world.call("call", &write("b", true)).unwrap_err().code, ErrorCode::StoreCorrupt);
    assert_eq!(world.store.records, damaged);
    world.store.records.retain(|key, _| !key.starts_with("custom/@writes/"));
    world.call("call", &write("c", true)).unwrap();
    assert_eq!(world.server.writes, ["c"]);
}

#[test]
fn a_busy_reader_of_results_is_told_of_a_failure_and_does_not_keep_the_outbox_shut() {
    let mut world = queued(json!({}), &["a"]);
    let sub = world.results(&json!({}), Consume::run(1).taking(MINUTE));
    come_back(&mut world);
    world.run_for(10 * SECOND);
    world.store.failing_commits = usize::MAX;
    for id in ["b", "c"] {
        assert_eq!(world.call("call", &write(id, true)).unwrap_err().code, ErrorCode::StoreFailed);
    }
    world.store.failing_commits = 0;
    world.call("call", &write("d", true)).unwrap();
    assert!(!world.sub(sub).ended, "its handler still runs");
    assert!(world.run_until(2 * MINUTE, |world| world.sub(sub).ended));
    assert_eq!(world.sub(sub).failure.as_ref().map(|error| error.code), Some(ErrorCode::StoreFailed));
    world.unsubscribe(sub);
    let next = world.results(&json!({}), Consume::run(1));
    world.run_for(SECOND);
    let again = Vec::from_iter(world.sub(next).deliveries.iter().map(|had| (&*had.item.id, had.redelivered)));
    assert_eq!(again, [("a", true)]);
    assert_eq!(world.server.writes, ["a", "d"]);
}

#[test]
fn a_store_that_fails_at_any_commit_and_recovers_sends_no_write_twice_and_loses_none_unreported() {
    for commits in 0..12 {
        let mut world = queued(json!({}), &["a", "b", "c"]);
        world.store.delay_ms = 100;
        let failing_from = world.store.commits + commits;
        come_back(&mut world);
        world.run_until(MINUTE, |world| world.store.commits >= failing_from);
        world.store.failing_commits = usize::MAX;
        world.run_for(MINUTE);
        world.store.failing_commits = 0;
        let sub = world.results(&json!({}), Consume::run(1));
        world.run_for(MINUTE);
        assert_eq!(world.server.writes, ["a", "b", "c"], "failing after {commits} commits");
        assert_eq!(result_ids(&world, sub), ["a", "b", "c"], "failing after {commits} commits");
    }
}

#[test]
fn results_that_are_open_but_not_yet_read_keep_their_ack_when_the_outbox_opens_again() {
    let mut world = queued(json!({}), &[]);
    world.store.failing_loads = 1;
    world.call("results", &json!({ "options": { "ack": "onNext" } })).unwrap();
    world.run_for(SECOND);
    assert!(world.report_codes().contains(&"store-failed"));
    world.call("call", &write("a", true)).unwrap();
    assert_eq!(world.call("consume", &json!({ "sub": 0 })), Ok(Value::Null));
}
