//! An order book: a snapshot, the deltas after it, and a new snapshot when one is lost.

use crate::custom_support::*;

fn by_frame() -> Value {
    let event = json!({ "snapshot": { "whole": true } });
    json!({ "subscribe": { "send": { "since": null }, "head": null }, "event": event, "catchUp": "snapshot" })
}

fn snapshot(world: &mut Client, at: u64) {
    answer(world, json!({}));
    world.say(merged(event("a", at), json!({ "whole": true })));
}

fn book(changes: Value) -> (Client, Sub) {
    let mut world = client(merged(merged(by_frame(), json!({ "read": null })), changes));
    let sub = watch(&mut world, "a", json!({}));
    world.beat();
    snapshot(&mut world, 10);
    world.heard();
    (world, sub)
}

/// What followed the first snapshot, without the ends of gaps.
fn outline(world: &Client, sub: Sub) -> String {
    let story = story(world, sub);
    let parts = story.split(", ").filter(|part| *part != "caught up").skip(1);
    Vec::from_iter(parts.map(|part| if part.contains("..") { "gap" } else { part })).join(", ")
}

#[test]
fn a_lost_delta_gives_a_gap_a_snapshot_and_the_deltas_after_it() {
    let by_previous = json!({ "event": { "previous": "after" }, "cursor": { "type": "number" } });
    let delta = |after: u64, at: u64| merged(event("a", at), json!({ "after": after }));
    for (changes, step) in [(json!({}), 1), (by_previous, 5)] {
        let (mut world, sub) = book(changes);
        world.say(delta(10, 10 + step));
        world.say(delta(29, 30));
        world.run_for(3 * SECOND);
        assert_eq!(asked(&mut world), ["unsub a", "sub a"]);
        snapshot(&mut world, 31);
        world.say(delta(31, 31 + step));
        assert_eq!(outline(&world, sub), format!("{}, gap, refresh 31, {}", 10 + step, 31 + step));
    }
}

#[test]
fn an_outage_is_a_gap_unless_the_book_has_not_moved() {
    for (at, expected) in [(11, "11, refresh 11, 12"), (20, "11, gap, refresh 20, 21")] {
        let (mut world, sub) = book(json!({}));
        emit(&mut world, [11]);
        reconnect(&mut world);
        snapshot(&mut world, at);
        emit(&mut world, [at + 1]);
        assert_eq!(outline(&world, sub), expected);
    }
}

#[test]
fn deltas_wait_for_a_snapshot_that_is_read_and_those_within_it_are_dropped() {
    let mut world = client(merged(by_frame(), json!({ "event": { "snapshot": null } })));
    let sub = watch(&mut world, "a", json!({}));
    world.beat();
    answer(&mut world, json!({}));
    emit(&mut world, [9, 10, 11, 12]);
    assert_eq!(
        (asked(&mut world), payloads(&world, sub)),
        (vec!["sub a".into(), "read a".into()], json!([]))
    );
    answer(&mut world, json!({ "at": 10, "value": "book" }));
    assert_eq!((&*outline(&world, sub), payloads(&world, sub)), ("11, 12", json!(["book", 0, 0])));
}

#[test]
fn a_snapshot_that_never_comes_is_asked_for_again() {
    let (mut world, _) = book(json!({}));
    reconnect(&mut world);
    answer(&mut world, json!({}));
    world.heard();
    world.run_for(20 * SECOND);
    assert!(asked(&mut world).contains(&"sub a".into()));
}
