//! Which descriptions and subscriptions are accepted, and which field a refusal names.

use restitch_sim::Engine;

use crate::custom_support::*;

fn refused_field(protocol: &Value, others: Value) -> Option<String> {
    wrong_field(Engine::custom(Default::default(), 0, &options(protocol.clone(), others).to_string()))
}

#[test]
fn a_wrong_description_fails_at_connect_with_the_field_named() {
    let unanswered = |part: &str, value: Value| json!({ "subscribe": merged(json!({ "send": { "id": null }, "head": null }), json!({ part: value })) });
    let cases = [
        (json!({ "replyId": null }), "subscribe.reply"),
        (unanswered("events", json!("missed")), "subscribe.reply"),
        (unanswered("gap", json!({ "lost": true })), "subscribe.reply"),
        (json!({ "hello": { "send": "hi", "epoch": "epoch" } }), "hello.reply"),
        (json!({ "event": { "cursor": null } }), "event.cursor"),
        (json!({ "event": { "topic": null } }), "event.topic"),
        (json!({ "event": { "data": "/a~b" } }), "event.data"),
        (json!({ "subscribe": { "send": { "since": null } } }), "subscribe.send"),
        (json!({ "catchUp": "refreshLatest", "read": null }), "read"),
        (json!({ "catchUp": "refreshLatest", "read": { "send": { "id": null } } }), "read"),
        (json!({ "hello": { "send": { "topic": "{topic}" } } }), "hello.send"),
        (json!({ "ping": { "send": { "token": "{token}" } } }), "ping.send"),
        (json!({ "pong": { "send": "pong" } }), "pong.when"),
    ];
    for (protocol, field) in cases {
        assert_eq!(refused_field(&protocol, json!({})), Some(format!("protocol.{field}")), "{protocol}");
    }
}

#[test]
fn a_wrong_use_of_framing_sessions_or_batches_names_its_member() {
    let resume = json!({ "send": { "at": "{cursor}" }, "reply": "ok" });
    let cases = [
        (json!({ "transport": "smoke" }), "transport"),
        (json!({ "transport": "sse" }), "subscribe"),
        (json!({ "address": { "path": "{base}" } }), "address.path"),
        (json!({ "headers": { "no spaces": "x" } }), "headers.no spaces"),
        (json!({ "headers": { "X-Key": "{key}" } }), "headers.X-Key"),
        (json!({ "subprotocols": [""] }), "subprotocols[0]"),
        (json!({ "framing": { "separator": "," } }), "framing.separator"),
        (json!({ "framing": { "prefixes": [""] } }), "framing.prefixes[0]"),
        (json!({ "framing": { "list": "/~" } }), "framing.list"),
        (json!({ "framing": { "text": true } }), "framing.text"),
        (json!({ "values": [1] }), "values"),
        (json!({ "remember": { "cursor": "at" } }), "remember.cursor"),
        (json!({ "greeting": [1] }), "greeting[0]"),
        (json!({ "resume": resume }), "resume"),
        (json!({ "heartbeat": {} }), "heartbeat.intervalMs"),
        (json!({ "heartbeat": { "intervalMs": 0 } }), "heartbeat.intervalMs"),
        (json!({ "heartbeat": { "interval": "/~" } }), "heartbeat.interval"),
        (json!({ "heartbeat": { "interval": "i", "timeout": "/~" } }), "heartbeat.timeout"),
        (json!({ "heartbeat": { "interval": "i", "unit": "iso" } }), "heartbeat.unit"),
        (json!({ "heartbeat": { "interval": "i", "blocksResume": 1 } }), "heartbeat.blocksResume"),
        (
            json!({ "subscribeId": "of", "subscribe": { "send": { "id": null }, "head": null } }),
            "subscribe.send",
        ),
        (json!({ "subscribe": { "silenceMs": 0 } }), "subscribe.silenceMs"),
        (json!({ "read": { "silenceMs": 1000 } }), "read.silenceMs"),
        (json!({ "read": { "noHistory": { "a": 1 } } }), "read.noHistory"),
        (json!({ "event": [] }), "event"),
        (json!({ "event": [{}, { "each": "/~" }] }), "event[1].each"),
        (json!({ "event": { "previous": "/~" } }), "event.previous"),
        (json!({ "catchUp": "snapshot", "read": null }), "event.snapshot"),
        (json!({ "catchUp": "snapshot", "cursor": { "per": "batch" } }), "cursor.per"),
        (json!({ "mark": { "cursor": "at" } }), "mark.when"),
        (json!({ "mark": { "when": "mark" } }), "mark.cursor"),
        (json!({ "caughtUp": [1] }), "caughtUp[0]"),
        (json!({ "end": [1] }), "end[0]"),
        (json!({ "reconnect": [1] }), "reconnect[0]"),
        (json!({ "error": { "maybeGap": [1] } }), "error.maybeGap[0]"),
        (json!({ "fatalCloseCodes": [[4001, 4000]] }), "fatalCloseCodes[0]"),
        (json!({ "fatalCloseCodes": [[4000, 5000]] }), "fatalCloseCodes[0]"),
        (json!({ "cursor": { "type": "text" } }), "cursor.type"),
        (json!({ "cursor": { "verify": true } }), "cursor.verify"),
        (json!({ "cursor": { "first": "soon" } }), "cursor.first"),
        (json!({ "cursor": { "optional": "yes" } }), "cursor.optional"),
        (json!({ "cursor": { "per": "connection" } }), "subscribe.send"),
    ];
    for (protocol, field) in cases {
        assert_eq!(refused_field(&protocol, json!({})), Some(format!("protocol.{field}")), "{protocol}");
    }
}

#[test]
fn an_option_that_clashes_with_the_description_is_named() {
    let cases = [
        (json!({ "framing": { "separator": "\n" } }), json!({ "codec": true }), "codec"),
        (json!({ "address": { "query": { "v": "4" } } }), json!({ "url": "wss://api.test/?v=3" }), "url"),
        (json!({}), json!({ "headers": { "X-Key": "a\nb" } }), "headers.X-Key"),
    ];
    for (protocol, others, field) in cases {
        assert_eq!(refused_field(&protocol, others).as_deref(), Some(field), "{protocol}");
    }
}

#[test]
fn a_placeholder_needs_a_value_unless_credentials_may_bring_it() {
    let protocol = json!({ "hello": { "send": { "token": "{token}" } } });
    let cases = [
        (json!({ "values": { "token": "t" } }), None),
        (json!({ "credentials": true }), None),
        (json!({ "values": { "other": "t" } }), Some("protocol.hello.send")),
        (json!({ "values": { "token": "t" }, "url": "wss://api.test/{room}" }), Some("url")),
    ];
    for (others, field) in cases {
        assert_eq!(refused_field(&protocol, others.clone()).as_deref(), field, "{others}");
    }
}

#[test]
fn only_a_sequence_can_catch_up_by_pages_alone() {
    for (kind, field) in [("sequence", None), ("number", Some("protocol.subscribe.send"))] {
        let protocol = merged(cursors(kind), json!({ "subscribe": { "send": { "since": null } } }));
        assert_eq!(refused_field(&protocol, json!({ "page": true })).as_deref(), field, "{kind}");
    }
}

#[test]
fn a_wrong_subscription_fails_with_the_field_named() {
    let on_a = |options: Value| json!({ "topics": ["a"], "options": options });
    let one_stream = json!({ "subscribe": { "send": { "topic": null } }, "event": { "topic": null } });
    let cases = [
        (json!({}), json!({ "topics": null }), Some("topics")),
        (one_stream.clone(), json!({}), None),
        (one_stream, on_a(json!({})), Some("protocol.event.topic")),
        (json!({ "read": null }), on_a(json!({ "catchUp": "refreshLatest" })), Some("protocol.read")),
        (json!({}), on_a(json!({ "cursor": "soon" })), Some("cursor")),
        (json!({}), on_a(json!({ "cursor": "7", "catchUp": "none" })), Some("cursor")),
        (cursors("opaque"), on_a(json!({ "cursor": "soon" })), None),
        (json!({}), on_a(json!({ "maxCatchUp": 1000 })), Some("maxCatchUp")),
    ];
    for (protocol, args, field) in cases {
        let result = client(protocol.clone()).try_subscribe(args.clone(), Consume::run(1));
        assert_eq!(wrong_field(result).as_deref(), field, "{protocol} {args}");
    }
}

#[test]
fn a_cursor_given_as_text_is_sent_as_a_number_only_if_it_is_written_as_one() {
    let iso = json!({ "cursor": { "type": "time", "unit": "iso" } });
    let cases = [
        (cursors("sequence"), "41", json!(41)),
        (cursors("number"), "0041", json!("0041")),
        (cursors("opaque"), "41", json!("41")),
        (iso, "2027-01-15T08:00:00Z", json!("2027-01-15T08:00:00Z")),
    ];
    for (protocol, cursor, sent) in cases {
        let mut world = client(protocol);
        watch(&mut world, "a", json!({ "cursor": cursor }));
        world.beat();
        assert_eq!(world.heard()[0]["since"], sent);
    }
}

#[test]
fn a_checkpoint_of_another_protocol_is_refused() {
    let mut other = jetstream(Wire::V1, json!({}));
    let sub = follow(&mut other, &json!({}), Consume::run(1));
    send(&mut other, 1);
    let start = other.sub(sub).events().next().unwrap().checkpoint();
    let args = json!({ "topics": ["a"], "options": { "start": start } });
    let result = client(json!({})).try_subscribe(args, Consume::run(1));
    assert_eq!(wrong_field(result).as_deref(), Some("start"));
}
