//! Event streams: their requests, what each response means, and their limits.

use restitch_core::Transport;

use crate::custom_support::*;

fn sse(protocol: Value, others: Value) -> Client {
    client_of(merged(wires::Setup::of(wires::Wire::Sse).protocol(), protocol), others)
}

/// A subscription that has had the event with the id 1.
fn running(others: Value) -> (Client, Sub) {
    let mut world = sse(json!({}), others);
    let sub = watch_all(&mut world, json!({}));
    world.say_bytes("id:1\ndata:1\n\n");
    (world, sub)
}

#[test]
fn a_request_is_made_for_each_subscription_and_not_before() {
    let mut world = sse(json!({}), json!({ "url": "https://api.test/a", "headers": { "X-Key": "ké" } }));
    world.beat();
    assert_eq!(world.net.dials.len(), 0);
    let (all, ticks) = (watch_all(&mut world, json!({})), watch(&mut world, "tick", json!({})));
    world.beat();
    let target = &world.net.dials[1].target;
    assert_eq!((target.transport, &*target.url), (Transport::EventStream, "https://api.test/a"));
    let headers = ["accept", "x-key", "last-event-id"].map(|name| header(&world, name));
    assert_eq!(headers, [Some("text/event-stream"), Some("ké"), None]);
    (0..2).for_each(|socket| world.net.send_bytes(socket, b"data:1\n\nevent:tick\ndata:2\n\n".into()));
    world.beat();
    assert_eq!([payloads(&world, all), payloads(&world, ticks)], [json!([1, 2]), json!([2])]);
}

#[test]
fn data_is_parsed_if_it_is_json_unless_the_framing_keeps_text() {
    let cases = [(false, json!([{ "a": 1 }, 7, " 7", "x"])), (true, json!([r#"{"a":1}"#, "7", " 7", "x"]))];
    for (text, expected) in cases {
        let mut world = sse(json!({ "framing": { "text": text } }), json!({}));
        let sub = watch_all(&mut world, json!({}));
        world.say_bytes("data:{\"a\":1}\n\ndata: 7\n\ndata:  7\n\ndata:x\n\n");
        assert_eq!(payloads(&world, sub), expected);
    }
}

#[test]
fn events_that_share_an_id_come_once_across_a_resume() {
    let (mut world, sub) = running(json!({}));
    world.say_bytes("data:2\n\ndata:2\n\n");
    reconnect(&mut world);
    assert_eq!(header(&world, "last-event-id"), Some("1"));
    world.say_bytes("data:2\n\ndata:2\n\ndata:2\n\nid:2\ndata:3\n\n");
    assert_eq!((payloads(&world, sub), gap_reasons(&world, sub)), (json!([1, 2, 2, 2, 3]), json!([])));
}

#[test]
fn an_id_that_comes_again_hides_no_event() {
    for first in ["id:1\ndata:1\n\nid:1\ndata:2\n\n", "id:0\n\nid:0\ndata:1\n\nid:1\ndata:2\n\n"] {
        let mut world = sse(json!({}), json!({}));
        let sub = watch_all(&mut world, json!({}));
        world.say_bytes(first);
        reconnect(&mut world);
        world.say_bytes("id:1\ndata:3\n\nid:1\ndata:2\n\n");
        assert_eq!((payloads(&world, sub), gap_reasons(&world, sub)), (json!([1, 2, 3]), json!([])));
    }
}

#[test]
fn an_event_that_lacks_the_described_cursor_is_a_gap() {
    let mut world = client_of(
        json!({
            "transport": "sse",
            "headers": { "Last-Event-ID": "{cursor}" },
            "event": { "cursor": "/data/typo" },
            "catchUp": "cursor",
        }),
        json!({}),
    );
    let sub = watch_all(&mut world, json!({}));
    world.say_bytes("id:1\ndata:1\n\n");
    assert_eq!((gap_reasons(&world, sub), world.report_codes()), (json!(["unreadable"]), vec!["bad-frame"]));
}

#[test]
fn a_410_is_a_gap_and_then_a_dial_without_the_cursor() {
    let (mut world, sub) = running(json!({}));
    will_refuse(&mut world, 410);
    reconnect(&mut world);
    world.run_for(5 * SECOND);
    assert_eq!((world.net.dials.len(), header(&world, "last-event-id")), (3, None));
    world.say_bytes("id:9\ndata:9\n\n");
    assert_eq!((payloads(&world, sub), gap_reasons(&world, sub)), (json!([1, 9]), json!(["cursorTooOld"])));
}

#[test]
fn a_204_ends_the_subscription_without_an_error() {
    let (mut world, sub) = running(json!({}));
    will_refuse(&mut world, 204);
    world.net.close_all("", 1000);
    world.run_for(MINUTE);
    assert_eq!((world.sub(sub).ended, &world.sub(sub).failure, world.net.dials.len()), (true, &None, 2));
}

#[test]
fn a_status_is_final_only_for_a_subscription_that_has_never_run() {
    for (status, is_final) in
        [(400, true), (401, true), (404, true), (408, false), (429, false), (503, false)]
    {
        let mut world = sse(json!({}), json!({}));
        will_refuse(&mut world, status);
        let sub = watch_all(&mut world, json!({}));
        world.run_for(5 * SECOND);
        let code = world.sub(sub).failure.as_ref().map(|error| error.code);
        assert_eq!(code, is_final.then_some(ErrorCode::Refused), "{status}");
    }
    let (mut world, sub) = running(json!({}));
    will_refuse(&mut world, 404);
    reconnect(&mut world);
    world.run_for(5 * SECOND);
    assert_eq!((&world.sub(sub).failure, world.net.dials.len()), (&None, 3));
}

#[test]
fn a_wrong_content_type_is_named_at_once() {
    for (content_type, is_wrong) in [("text/html", true), ("Text/Event-Stream; charset=utf-8", false)] {
        let mut world = sse(json!({}), json!({}));
        world.net.content_type = content_type;
        let sub = watch_all(&mut world, json!({}));
        let failure = world.sub(sub).failure.as_ref().map(|it| (it.code, it.message.contains(content_type)));
        assert_eq!(failure, is_wrong.then_some((ErrorCode::Refused, true)));
    }
}

#[test]
fn an_endless_line_or_block_is_a_gap_before_it_ends() {
    for part in ["x".repeat(100), "\ndata:".to_owned() + &"x".repeat(100)] {
        let (mut world, sub) = running(json!({ "maxFrameBytes": 256 }));
        world.say_bytes("id:2\ndata:");
        (0..50).for_each(|_| world.say_bytes(&part));
        assert_eq!(
            (gap_reasons(&world, sub), world.report_codes()),
            (json!(["unreadable"]), vec!["frame-too-large"])
        );
        world.say_bytes("\n\nid:3\ndata:3\n\n");
        assert_eq!(payloads(&world, sub), json!([1, 3]));
    }
}

#[test]
fn comments_keep_a_stream_alive_and_silence_replaces_it() {
    let (mut world, _) = running(json!({}));
    world.every(50 * SECOND, 3, |world| world.net.send_bytes(0, b":\n".into()));
    world.run_for(200 * SECOND);
    assert_eq!(world.net.dials.len(), 1);
    world.run_for(15 * SECOND);
    assert_eq!((world.net.dials.len(), header(&world, "last-event-id")), (2, Some("1")));
}

#[test]
fn a_slow_app_holds_the_stream_back_and_loses_nothing() {
    let mut world = sse(json!({}), json!({ "buffer": { "maxItems": 4 } }));
    world.net.can_pause = true;
    let sub = world.subscribe(json!({}), stalling());
    world.beat();
    let blocks = Vec::from_iter((0..60).map(|number| format!("data:{number}\n\n")));
    blocks.chunks(20).for_each(|chunk| world.net.send_bytes(0, chunk.concat().into_bytes()));
    world.beat();
    assert_eq!(world.net.backlog(0), 2);
    world.run_for(STALL_MS + SECOND);
    assert_eq!((payloads(&world, sub), world.net.dials.len()), (Value::from_iter(0..60), 1));
    assert_eq!(gap_reasons(&world, sub), json!([]));
}
