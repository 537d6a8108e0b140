//! What each frame from the server is taken for.

use crate::custom_support::*;

#[test]
fn an_item_tells_where_its_event_came_from() {
    for (id_pointer, id) in [(json!("key"), "k"), (Value::Null, "11")] {
        let (mut world, sub) = live(json!({ "event": { "id": id_pointer } }));
        world.say(merged(event("a", 11), json!({ "key": "k", "value": { "total": 30 } })));
        let item = &world.sub(sub).events().next().unwrap().item;
        let told = [&*item.id, &*item.server, &*item.topic, &*item.cursor, &*item.payload];
        assert_eq!(told, [id, URL, "a", "11", r#"{"total":30}"#]);
    }
}

#[test]
fn a_pointer_is_a_json_pointer_or_the_name_of_a_member() {
    for (pointer, payload) in [("/x/y", 1), ("x/y", 2), ("/x~1y", 2), ("x~y", 3), ("/x~0y", 3)] {
        let (mut world, sub) = live(json!({ "event": { "data": pointer } }));
        world.say(merged(event("a", 11), json!({ "x": { "y": 1 }, "x/y": 2, "x~y": 3 })));
        assert_eq!(world.sub(sub).events().next().unwrap().payload(), payload, "{pointer}");
    }
}

#[test]
fn a_frame_is_a_bad_one_unless_a_match_passes() {
    let both = json!({ "kind": "tick", "/meta/v": 2 });
    let cases = [
        (both.clone(), r#"{"kind":"tick","meta":{"v":2}}"#, true),
        (both.clone(), r#"{"kind":"t\u0069ck","meta":{"v":2}}"#, true),
        (both, r#"{"kind":"tick","meta":{"v":3}}"#, false),
        (json!([{ "v": 1 }, { "v": 2 }]), r#"{"v":2}"#, true),
        (json!({ "note": "*" }), r#"{"note":0}"#, true),
        (json!({ "note": "*" }), r#"{"note":null}"#, false),
        (json!({ "note": null }), r#"{"v":1}"#, true),
        (json!({ "note": null }), r#"{"note":0}"#, false),
        (json!("tick"), "tick", true),
        (json!("tick"), "tock", false),
    ];
    for (ignore, frame, passes) in cases {
        let mut world = client(json!({ "ignore": ignore }));
        world.beat();
        world.say(frame);
        assert_eq!(
            world.report_codes(),
            Vec::from_iter((!passes).then_some("bad-frame")),
            "{ignore} {frame}"
        );
    }
}

#[test]
fn the_servers_ping_is_answered() {
    let (mut world, _) = live(json!({ "pong": { "when": "ping", "send": "pong" } }));
    world.say("ping");
    assert_eq!((world.heard(), world.report_codes()), (vec![json!("pong")], vec![]));
}

#[test]
fn without_event_when_every_frame_that_is_no_answer_is_an_event() {
    let unsubscribe = json!({ "reply": { "type": "left" } });
    let (mut world, sub) = live(json!({ "event": { "when": null }, "unsubscribe": unsubscribe }));
    world.say(json!({ "re": 999, "topic": "a", "at": 11, "value": "an answer that came late" }));
    world.say(json!({ "type": "left", "topic": "a", "at": 11, "value": "an answer nobody waits for" }));
    assert_eq!(story(&world, sub), "caught up");
    world.say(json!({ "topic": "a", "at": 11, "value": 0 }));
    assert_eq!((&*story(&world, sub), world.report_codes()), ("caught up, 11", vec![]));
}

#[test]
fn a_frame_that_event_when_does_not_match_is_no_event() {
    let (mut world, sub) = live(json!({}));
    world.say(merged(event("a", 11), json!({ "type": "other" })));
    assert_eq!((&*story(&world, sub), world.report_codes()), ("caught up", vec!["bad-frame"]));
}

#[test]
fn missing_data_is_delivered_as_null_and_reported_once() {
    let (mut world, sub) = live(json!({}));
    world.say(json!({ "type": "event", "topic": "a", "at": 11, "value": null }));
    assert_eq!(world.report_codes(), NOTHING, "a null that the server wrote is data");
    for at in [12, 13] {
        world.say(json!({ "type": "event", "topic": "a", "at": at }));
        assert_eq!(world.report_codes(), ["bad-event"]);
    }
    assert_eq!(Vec::from_iter(world.sub(sub).events().map(|had| &had.item.payload)), ["null"; 3]);
}

#[test]
fn an_event_needs_a_cursor_of_the_described_type_only_to_catch_up_by_it() {
    for at in [Value::Null, json!("soon"), json!(u128::MAX.to_string())] {
        for (catch_up, events, reports) in [("cursor", 0, vec!["bad-frame"]), ("none", 1, vec![])] {
            let (mut world, sub) = live(json!({ "catchUp": catch_up }));
            emit(&mut world, [at.clone()]);
            assert_eq!((world.sub(sub).events().count(), world.report_codes()), (events, reports), "{at}");
        }
    }
}

#[test]
fn a_subscription_without_topics_gets_all_that_the_socket_carries() {
    let mut world = client(json!({ "subscribe": null, "unsubscribe": null, "catchUp": "none" }));
    let all = world.subscribe(json!({}), Consume::run(1));
    let one = watch(&mut world, "a", json!({}));
    world.beat();
    ["a", "b"].into_iter().for_each(|topic| world.say(event(topic, 1)));
    let topics = |sub| Vec::from_iter(world.sub(sub).events().map(|had| &*had.item.topic));
    assert_eq!((topics(all), topics(one)), (vec!["a", "b"], vec!["a"]));
}

#[test]
fn an_answer_without_an_id_belongs_to_the_topic_that_it_names() {
    let reply = json!({ "type": "joined", "channel": "{topic}" });
    let mut world = client(json!({ "replyId": null, "subscribe": { "reply": reply } }));
    let subs = ["a", "b"].map(|topic| watch(&mut world, topic, json!({})));
    world.beat();
    world.say(json!({ "type": "joined", "channel": "b", "head": 5 }));
    assert_eq!(subs.map(|sub| story(&world, sub)), ["", "caught up"]);
}

#[test]
fn lag_is_how_old_the_latest_event_was_when_it_arrived() {
    let (mut world, sub) = live(merged(cursors("time"), json!({ "catchUp": "none" })));
    emit(&mut world, [EPOCH_MS / SECOND - 3]);
    let arrived_at = world.sub(sub).events().next().unwrap().at;
    assert_eq!(world.sub_stats(sub)["lagMs"], 3 * SECOND + arrived_at);
}

#[test]
fn dedupe_remembers_half_of_max_remembered_ids() {
    let mut world = client_with(cursors("opaque"), json!({ "maxRememberedIds": 64 }));
    let sub = live_with(&mut world, json!({}), Consume::run(1));
    emit(&mut world, 1..=100);
    emit(&mut world, 69..=100);
    let stats = world.sub_stats(sub);
    assert_eq!(["events", "duplicates", "rememberedIds"].map(|name| &stats[name]), [100, 32, 32]);
}

#[test]
fn events_from_before_the_cursor_are_counted_as_duplicates() {
    for kind in ["sequence", "number"] {
        let (mut world, sub) = live(cursors(kind));
        emit(&mut world, [8, 9, 11, 11]);
        assert_eq!(story(&world, sub), "caught up, 11", "{kind}");
        assert_eq!(world.sub_stats(sub)["duplicates"], 3, "{kind}");
    }
}

#[test]
fn ids_tell_apart_events_that_have_the_same_number() {
    let (mut world, sub) = live(merged(cursors("number"), json!({ "event": { "id": "key" } })));
    for key in ["x", "y", "x"] {
        world.say(merged(event("a", 20), json!({ "key": key })));
    }
    assert_eq!(world.sub(sub).ids(), ["x", "y"]);
}

#[test]
fn plain_text_is_a_reply_or_an_error_only_where_a_match_spells_it_out() {
    let hello = json!({ "send": "hello", "reply": ["welcome", { "error": null }] });
    let mut world = client(json!({ "hello": hello, "error": { "when": "oops" } }));
    watch(&mut world, "a", json!({}));
    world.beat();
    world.say("noise");
    assert_eq!(world.net.dials[0].sent.len(), 1);
    world.say("welcome");
    assert_eq!(world.net.dials[0].sent.len(), 2);
    world.say("oops");
    assert_eq!(world.report_codes(), ["bad-frame", "server-error"]);
}
