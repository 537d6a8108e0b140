//! The life of one subscribe: its values and id, the end of its replay, its silence and its end.

use crate::custom_support::*;

/// A wire whose frames name their subscribe, and not a topic.
fn by_id() -> Value {
    json!({
        "subscribe": { "send": { "op": "sub", "id": "{id}", "topic": "{topic}", "value": "{room}", "since": "{cursor}" } },
        "unsubscribe": { "send": { "op": "unsub", "of": "{subscribeId}" } },
        "subscribeId": "of",
        "replyId": "re",
        "event": { "when": { "at": "*" }, "cursor": "at", "data": "at" },
        "end": { "type": "end" },
        "error": { "when": { "type": "error" }, "maybeGap": { "type": "error" } },
        "catchUp": "cursor",
    })
}

fn in_room(world: &mut Client, room: &str) -> (Sub, Value) {
    let sub = watch(world, "a", json!({ "values": { "room": room } }));
    world.beat();
    answer(world, json!({}));
    (sub, world.heard()[0]["id"].clone())
}

#[test]
fn subscriptions_to_one_topic_with_other_values_are_kept_apart_by_id() {
    let mut world = client_of(by_id(), json!({}));
    let [(x, x_id), (y, y_id)] = ["x", "y"].map(|room| in_room(&mut world, room));
    world.say(json!({ "of": y_id, "at": 1 }));
    world.say(json!({ "of": x_id, "at": 2 }));
    assert_eq!([payloads(&world, x), payloads(&world, y)], [json!([2]), json!([1])]);
    world.unsubscribe(x);
    world.beat();
    assert_eq!(world.heard(), [json!({ "op": "unsub", "of": x_id })]);
    reconnect(&mut world);
    assert_eq!(asked(&mut world), ["sub a 1 y"]);
}

#[test]
fn a_subscription_without_a_value_that_it_needs_is_refused() {
    let result = client_of(by_id(), json!({})).try_subscribe(json!({ "topics": ["a"] }), Consume::run(1));
    assert_eq!(wrong_field(result).as_deref(), Some("protocol.subscribe.send"));
}

#[test]
fn an_end_closes_the_subscription_after_its_items() {
    let mut world = client_of(by_id(), json!({}));
    let [(ended, id), (other, _)] = ["x", "y"].map(|room| in_room(&mut world, room));
    world.say(format!("{} {}", json!({ "of": id, "at": 1 }), json!({ "of": id, "type": "end" })));
    assert_eq!((payloads(&world, ended), &world.sub(ended).failure), (json!([1]), &None));
    assert_eq!([world.sub(ended).ended, world.sub(other).ended], [true, false]);
}

/// Refuses each subscribe that the test names, by its turn and whether it has a cursor. Returns the gaps.
fn gaps_when_refusing(refuses: fn(usize, bool) -> bool) -> Value {
    let mut world = client_of(by_id(), json!({}));
    let (sub, id) = in_room(&mut world, "x");
    world.say(json!({ "of": id, "at": 1 }));
    reconnect(&mut world);
    let mut turn = 0;
    while world.time() < 50 * SECOND {
        for frame in world.heard().iter().filter(|frame| frame["op"] == "sub") {
            let is_refused = refuses(turn, frame.get("since").is_some());
            world.say(json!({ "re": frame["id"], "of": frame["id"], "type": is_refused.then_some("error") }));
            turn += 1;
        }
        world.beat();
    }
    gap_reasons(&world, sub)
}

#[test]
fn an_error_that_may_be_a_gap_is_one_only_if_the_cursor_alone_is_refused() {
    assert_eq!(gaps_when_refusing(|_, has_cursor| has_cursor), json!(["cursorTooOld"]));
    assert_eq!(gaps_when_refusing(|turn, _| turn < 2), json!([]), "a brief failure");
    assert_eq!(gaps_when_refusing(|_, _| true), json!([]), "a failure that lasts");
}

#[test]
fn a_replay_lasts_until_the_frame_that_ends_it() {
    let mut world = client(json!({ "subscribe": { "head": null }, "caughtUp": { "type": "synced" } }));
    let sub = watch(&mut world, "a", json!({ "cursor": 10 }));
    world.beat();
    answer(&mut world, json!({}));
    emit(&mut world, [11]);
    world.run_for(2 * SECOND);
    emit(&mut world, [12]);
    world.say(json!({ "type": "synced", "topic": "a" }));
    emit(&mut world, [13]);
    assert_eq!(story(&world, sub), "replay 11, replay 12, caught up, 13");
}

#[test]
fn a_silent_topic_is_subscribed_again_on_the_same_socket() {
    let (mut world, sub) = live(json!({ "subscribe": { "silenceMs": 5000 } }));
    world.run_for(4 * SECOND);
    emit(&mut world, [11]);
    world.run_for(4 * SECOND);
    assert_eq!(asked(&mut world), NOTHING);
    world.run_for(2 * SECOND);
    assert_eq!(asked(&mut world), ["unsub a", "sub a 11"]);
    answer(&mut world, json!({ "head": 12 }));
    emit(&mut world, [12]);
    assert_eq!((payloads(&world, sub), gap_reasons(&world, sub)), (json!([0, 0]), json!([])));
    assert_eq!(world.net.dials.len(), 1);
}

#[test]
fn a_topic_without_history_gives_a_gap_for_each_outage() {
    let subscribe = json!({ "send": { "resumes": "{hasCursor}" }, "noHistory": { "head": null } });
    let mut world = client(json!({ "subscribe": subscribe, "cursor": { "earliest": 0, "optional": true } }));
    let sub = watch(&mut world, "a", json!({}));
    world.beat();
    answer(&mut world, json!({}));
    emit(&mut world, [Value::Null]);
    reconnect(&mut world);
    let again = world.heard().remove(0);
    assert_eq!((again.get("since"), again["resumes"] == true), (None, false));
    answer(&mut world, json!({}));
    assert_eq!((payloads(&world, sub), gap_reasons(&world, sub)), (json!([0]), json!(["noCursor"])));
}

#[test]
fn a_first_run_starts_from_the_first_cursor_and_says_that_it_has_one() {
    let mut world =
        client(json!({ "subscribe": { "send": { "value": "{hasCursor}" } }, "cursor": { "first": 0 } }));
    watch(&mut world, "a", json!({}));
    watch(&mut world, "b", json!({ "cursor": 7 }));
    world.beat();
    assert_eq!(asked(&mut world), ["sub a 0 true", "sub b 7 true"]);
}

#[test]
fn an_event_without_a_cursor_is_delivered_if_cursors_are_optional() {
    let (mut world, sub) = live(json!({ "cursor": { "optional": true } }));
    emit(&mut world, [json!(11), Value::Null, Value::Null, json!(12)]);
    assert_eq!((payloads(&world, sub), world.report_codes()), (json!([0, 0, 0, 0]), vec![]));
    reconnect(&mut world);
    assert_eq!(asked(&mut world), ["sub a 12"]);
}
