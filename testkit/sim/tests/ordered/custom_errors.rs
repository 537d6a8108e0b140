//! What an error frame fails, and what goes on.

use crate::custom_support::*;

fn error(members: Value) -> Value {
    merged(json!({ "type": "error", "message": "no" }), members)
}

#[test]
fn an_error_that_concerns_nothing_of_ours_is_only_reported() {
    let stranger = json!({ "topic": "other", "fatal": true });
    for (members, code) in [(json!({}), "server-error"), (stranger, "refused")] {
        let (mut world, sub) = live(json!({}));
        world.say(error(members));
        emit(&mut world, [11]);
        assert_eq!((world.report_codes(), world.net.dials.len()), (vec![code], 1));
        assert_eq!(story(&world, sub), "caught up, 11");
    }
}

#[test]
fn a_fatal_error_fails_the_topic_that_it_names_or_else_the_connection() {
    for (topic, sockets) in [(json!("a"), 1), (Value::Null, 0)] {
        let (mut world, sub) = live(json!({}));
        world.say(error(json!({ "fatal": true, "topic": topic })));
        world.run_for(5 * SECOND);
        assert_eq!(world.sub(sub).failure.as_ref().map(|error| error.code), Some(ErrorCode::Refused));
        assert_eq!((world.net.held(), world.net.dials.len()), (sockets, 1));
    }
}

#[test]
fn an_error_during_the_login_replaces_the_socket() {
    let mut world = client(hello());
    world.beat();
    world.say(error(json!({})));
    assert_eq!((world.report_codes(), world.net.dials.len()), (vec!["server-error"], 2));
}

#[test]
fn an_error_fails_the_read_or_write_that_it_answers_and_nothing_else() {
    for call in [read("a"), write("a", 1)] {
        for (fatal, code) in [(false, ErrorCode::ServerError), (true, ErrorCode::Refused)] {
            let (mut world, _) = live(json!({}));
            let pending = world.request("call", &call).unwrap();
            answer(&mut world, error(json!({ "fatal": fatal })));
            assert_eq!(failure(&world, pending), Some(code), "{call}");
            assert_eq!((world.report_codes(), world.net.dials[0].released_at), (vec![], None));
        }
    }
}

#[test]
fn an_error_without_an_id_is_not_taken_for_a_reply_that_it_resembles() {
    let (mut world, _) = live(json!({ "write": { "send": { "id": null }, "reply": { "type": "*" } } }));
    let pending = world.request("call", &write("a", 1)).unwrap();
    world.say(error(json!({})));
    world.say(json!({ "type": "done" }));
    assert_eq!(world.answer(pending).unwrap().unwrap()["reply"], json!({ "type": "done" }));
    assert_eq!(world.report_codes(), ["server-error"]);
}

#[test]
fn a_refused_topic_is_asked_for_again_on_the_same_socket_after_a_backoff() {
    // A cursor cannot be too old when none was sent.
    for (cursor, is_gap, request) in [(json!("10"), false, "sub a 10"), (Value::Null, true, "sub a")] {
        let mut world = client(merged(cursors("number"), json!({ "unsubscribe": null })));
        let sub = watch(&mut world, "a", json!({ "cursor": cursor }));
        world.beat();
        assert_eq!(asked(&mut world), [request]);
        for backoff_ms in [SECOND, 2 * SECOND] {
            answer(&mut world, error(json!({ "gap": is_gap })));
            world.run_for(backoff_ms - 100);
            assert_eq!(asked(&mut world), NOTHING);
            world.beat();
            assert_eq!(asked(&mut world), [request]);
        }
        assert_eq!((world.report_codes(), world.net.dials.len()), (vec!["server-error"; 2], 1));
        assert_eq!(story(&world, sub), "caught up", "it is named as refused, and misses nothing");
    }
}

#[test]
fn a_topic_starts_again_on_a_new_socket_where_old_frames_could_pass_for_its_replay() {
    let cases = [
        (cursors("sequence"), 1),
        (json!({ "unsubscribe": null }), 2),
        (json!({ "subscribe": { "send": { "id": null }, "head": null } }), 2),
        (cursors("number"), 2),
        (merged(cursors("number"), json!({ "catchUp": "none" })), 1),
    ];
    for (protocol, dials) in cases {
        let mut world = client(protocol.clone());
        watch(&mut world, "a", json!({}));
        world.beat();
        if world.heard()[0]["id"].is_number() {
            answer(&mut world, json!({}));
        }
        emit(&mut world, [11]);
        world.say(error(json!({ "topic": "a" })));
        world.run_for(2 * SECOND);
        assert!(asked(&mut world).last().unwrap().starts_with("sub a"), "{protocol}");
        assert_eq!(world.net.dials.len(), dials, "{protocol}");
    }
}

#[test]
fn a_topic_with_no_cursor_yet_starts_again_on_the_same_socket_with_a_gap() {
    let (mut world, sub) = live(merged(cursors("number"), json!({ "subscribe": { "head": null } })));
    world.say(error(json!({ "topic": "a" })));
    world.run_for(SECOND);
    answer(&mut world, json!({}));
    assert_eq!((&*story(&world, sub), world.net.dials.len()), ("caught up, noCursor? .., caught up", 1));
}

#[test]
fn a_topic_that_is_refused_on_its_own_socket_gets_a_new_one() {
    let mut world = client_with(json!({}), json!({ "url": "wss://api.test/{topic}" }));
    watch(&mut world, "a", json!({}));
    world.beat();
    answer(&mut world, error(json!({})));
    world.run_for(2 * SECOND);
    assert_eq!((world.net.dials.len(), world.net.held()), (2, 1));
}

#[test]
fn a_cursor_that_is_too_old_is_a_gap_and_the_earliest_is_asked_for_at_once() {
    let mut world = client(merged(cursors_from_zero("number"), json!({ "unsubscribe": null })));
    let sub = watch(&mut world, "a", json!({ "cursor": "10" }));
    world.beat();
    answer(&mut world, error(json!({ "gap": true })));
    assert_eq!(asked(&mut world), ["sub a 10", "sub a 0"]);
    assert_eq!((&*story(&world, sub), world.report_codes()), ("cursorTooOld? 10..", vec![]));
}

#[test]
fn only_the_subscription_whose_cursor_was_refused_loses_it() {
    let mut world = client(merged(cursors("number"), json!({ "unsubscribe": null })));
    let subs = [json!({ "cursor": "10" }), json!({ "cursor": "20" }), json!({ "catchUp": "none" })]
        .map(|options| watch(&mut world, "a", options));
    world.beat();
    answer(&mut world, error(json!({ "gap": true })));
    assert_eq!(asked(&mut world), ["sub a 10", "sub a 20"]);
    assert_eq!(subs.map(|sub| story(&world, sub)), ["cursorTooOld? 10..", "", ""]);
}

#[test]
fn a_refused_sequence_falls_back_to_the_earliest_and_then_to_now_and_names_what_it_skipped() {
    let cases = [(cursors_from_zero("sequence"), &["sub a 0", "sub a"][..]), (json!({}), &["sub a"])];
    for (protocol, fallbacks) in cases {
        let (mut world, sub) = live(protocol);
        reconnect(&mut world);
        for fallback in fallbacks {
            answer(&mut world, error(json!({ "gap": true })));
            assert_eq!(asked(&mut world).last().unwrap(), fallback);
        }
        answer(&mut world, json!({ "head": 14 }));
        emit(&mut world, [15]);
        world.beat();
        assert_eq!(story(&world, sub), "caught up, skipped 11..14, 15, caught up");
    }
}

#[test]
fn a_later_cursor_in_a_sequence_is_tried_when_an_earlier_one_was_refused() {
    let mut world = client(json!({}));
    let subs = ["10", "12"].map(|cursor| watch(&mut world, "a", json!({ "cursor": cursor })));
    world.beat();
    answer(&mut world, error(json!({ "gap": true })));
    answer(&mut world, json!({ "head": 14 }));
    emit(&mut world, [15]);
    world.beat();
    assert_eq!(asked(&mut world).last().unwrap(), "sub a 12");
    answer(&mut world, json!({ "head": 15 }));
    emit(&mut world, 13..=15);
    let stories =
        ["skipped 11..14, 15, caught up, replay 13, replay 14", "replay 13, replay 14, replay 15, caught up"];
    assert_eq!(subs.map(|sub| story(&world, sub)), stories);
}
