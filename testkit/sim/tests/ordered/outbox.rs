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
