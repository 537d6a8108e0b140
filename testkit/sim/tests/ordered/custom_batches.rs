//! Frames with several events, and cursors that cover a whole batch.

use crate::custom_support::*;

fn batched(cursor: Value) -> (Client, Sub) {
    let protocol = json!({
        "subscribe": { "send": { "op": "sub", "since": "{cursor}" } },
        "event": { "when": { "rows": "*" }, "each": "rows" },
        "mark": { "when": { "next": "*" }, "cursor": "next" },
        "catchUp": "cursor",
        "cursor": merged(json!({ "per": "batch", "type": "text", "first": "a", "earliest": "a" }), cursor),
    });
    let mut world = client_of(protocol, json!({}));
    let sub = watch_all(&mut world, json!({ "name": "feed" }));
    batch(&mut world, &[1], "b");
    batch(&mut world, &[2, 2], "d");
    (world, sub)
}

fn batch(world: &mut Client, rows: &[u64], next: &str) {
    world.say(json!({ "rows": rows }));
    world.say(json!({ "next": next }));
}

#[test]
fn each_row_is_an_event_and_takes_from_the_frame_what_it_lacks() {
    let (mut world, sub) = live(json!({ "event": { "each": "rows" } }));
    let rows =
        json!([{ "at": 11, "value": 1 }, { "topic": "b", "at": 5, "value": 0 }, { "at": 12, "value": 2 }]);
    world.say(json!({ "type": "event", "topic": "a", "rows": rows }));
    assert_eq!((payloads(&world, sub), &*story(&world, sub)), (json!([1, 2]), "caught up, 11, 12"));
}

#[test]
fn a_batch_that_was_cut_short_is_read_again_and_each_event_comes_once() {
    for interrupt in [reconnect, restart] {
        let (mut world, sub) = batched(json!({}));
        world.say(json!({ "rows": [3, 3] }));
        world.run_for(10 * SECOND);
        interrupt(&mut world);
        assert_eq!(asked(&mut world), ["sub d"]);
        batch(&mut world, &[3, 3, 3, 4], "h");
        assert_eq!(
            (payloads(&world, sub), gap_reasons(&world, sub)),
            (json!([1, 2, 2, 3, 3, 3, 4]), json!([]))
        );
    }
}

#[test]
fn a_batch_may_carry_its_own_cursor() {
    let event = json!({ "when": { "rows": "*" }, "each": "rows", "cursor": "next" });
    let subscribe = json!({ "send": { "op": "sub", "since": "{cursor}" } });
    let protocol =
        json!({ "subscribe": subscribe, "event": event, "catchUp": "cursor", "cursor": { "per": "batch" } });
    let mut world = client_of(protocol, json!({}));
    let sub = watch_all(&mut world, json!({}));
    world.say(json!({ "rows": [1, 1], "next": "b" }));
    reconnect(&mut world);
    assert_eq!((payloads(&world, sub), asked(&mut world)), (json!([1, 1]), vec!["sub b".into()]));
}

#[test]
fn a_mark_below_the_cursor_shows_that_the_history_is_lost() {
    let (mut world, sub) = batched(json!({}));
    reconnect(&mut world);
    world.heard();
    world.say(json!({ "next": "c" }));
    world.run_for(2 * SECOND);
    assert_eq!(
        (gap_reasons(&world, sub), asked(&mut world)),
        (json!(["epochChanged"]), vec!["sub a".into()])
    );
}

#[test]
fn reading_the_last_batch_again_shows_a_history_that_has_outgrown_the_lost_one() {
    for (rows, had, gaps) in
        [([2, 2, 3], json!([1, 2, 2, 3]), json!([])), ([7, 8, 9], json!([1, 2, 2]), json!(["epochChanged"]))]
    {
        let (mut world, sub) = batched(json!({ "verify": true }));
        reconnect(&mut world);
        assert_eq!(asked(&mut world), ["sub b"]);
        batch(&mut world, &rows, "e");
        assert_eq!((payloads(&world, sub), gap_reasons(&world, sub)), (had, gaps));
    }
}

#[test]
fn a_first_cursor_that_is_a_word_is_not_taken_for_lost_history() {
    let mut world = client_of(wires::Setup::of(wires::Wire::DurableStreams).protocol(), json!({}));
    let sub = watch_all(&mut world, json!({ "cursor": "now" }));
    world.say_bytes("event:data\ndata:[1]\n\nevent:control\ndata:{\"streamNextOffset\":\"00_08\"}\n\n");
    reconnect(&mut world);
    assert_eq!(query(&world.net.dials[1].target.url, "offset"), ["00_08"]);
    assert_eq!((payloads(&world, sub), gap_reasons(&world, sub)), (json!([1]), json!([])));
}
