//! What a relay or an app should not have said.

use restitch_core::Now;
use restitch_sim::Engine;

use crate::support::*;

/// The id of the first request on the first connection, which is the live one.
fn live_id(world: &NostrWorld) -> String {
    serde_json::from_str::<Value>(&world.net.dials[0].sent[0].1).unwrap()[1].to_string()
}

#[test]
fn malformed_binary_and_unknown_frames_are_counted_and_stop_nothing() {
    let (mut world, _) = settled(json!({}));
    let frames = ["", "not json", "{}", "[]", "[1,2]", r#"["HELLO","x"]"#, r#"["EOSE""#, r#"["OK","id"]"#];
    frames.iter().for_each(|frame| world.net.send(0, frame.to_string()));
    world.net.send_binary(0);
    world.chat(3);
    world.assert_whole();
    assert_eq!((world.stats()["badFrames"].as_u64(), world.net.dials.len()), (Some(9), 1));
    assert!(!world.log.reports.is_empty() && world.report_codes().iter().all(|code| *code == "bad-frame"));
}

#[test]
fn events_with_a_bad_id_or_signature_are_counted_and_move_no_cursor() {
    let (mut world, sub) = settled(json!({ "verify": true, "resume": { "backdating": "ignore" } }));
    world.chat(1);
    world.relay(0).drops_live = 1;
    world.chat(1);
    world.run_for(MINUTE);
    let real = world.make(Note::at(world.second()));
    let mut resigned = real.value();
    resigned["sig"] = world.make(Note::at(0)).value()["sig"].clone();
    for event in
        [real.forged_json(), resigned.to_string(), real.json.replace(&real.id, &"a".repeat(64)), "{}".into()]
    {
        world.net.send(0, format!(r#"["EVENT",{},{event}]"#, live_id(&world)));
    }
    world.run_for(SECOND);
    assert_eq!((world.count(sub), world.stats()["badEvents"].as_u64()), (1, Some(4)));
    assert!(world.report_codes().contains(&"bad-event"));
    world.net.cut("");
    world.publish_to(0, &real);
    world.assert_whole();
}

#[test]
fn a_valid_event_that_was_not_asked_for_is_not_delivered() {
    let (mut world, sub) = settled(json!({}));
    let other = world.make(Note::at(world.second()).kind(7));
    world.net.send(0, format!(r#"["EVENT",{},{}]"#, live_id(&world), other.json));
    world.assert_whole();
    assert_eq!(world.count(sub), 0);
}

#[test]
fn an_oversized_event_is_refused_live_and_in_pages_with_no_reconnect_loop() {
    let (mut world, sub) = settled(json!({}));
    world.chat(3);
    let huge = world.publish(Note { content: "x".repeat(4 << 20), ..Note::at(world.second()) });
    world.chat(3);
    assert_eq!(world.report_codes(), ["frame-too-large"]);
    world.net.cut("");
    world.chat(600);
    assert_eq!((world.count(sub), world.has(sub, &huge), world.net.dials.len()), (606, false, 2));
    assert_eq!(world.status()["catchUp"]["holes"], 0);
    let [gap] = &world.sub(sub).gaps()[..] else { panic!("one gap, however often it is read") };
    assert_eq!(
        [&gap["from"], &gap["to"], &gap["reason"]],
        [&json!(huge.at), &json!(huge.at), &json!("unreadable")]
    );
}

#[test]
fn an_oversized_event_that_was_missed_is_a_gap_at_its_own_date() {
    let (mut world, sub) = settled(json!({ "maxFrameBytes": 1000 }));
    world.go_down();
    let content = format!(r#""created_at":5,{}"#, "x".repeat(1000));
    let huge = world.publish(Note { content, ..Note::at(world.second() - 30).tag("created_at", "7") });
    world.come_back();
    world.chat(30);
    assert_eq!(Vec::from_iter(world.sub(sub).gaps().iter().map(|gap| gap["from"].as_u64())), [Some(huge.at)]);
}

#[test]
fn a_frame_nested_too_deep_is_refused_with_no_reconnect() {
    let (mut world, _) = settled(json!({}));
    world.net.send(0, format!(r#"["EVENT","r1",{{"tags":{}{}}}]"#, "[".repeat(200_000), "]".repeat(200_000)));
    world.chat(3);
    world.assert_whole();
    assert_eq!((world.report_codes(), world.net.dials.len()), (vec!["bad-event"], 1));
}

#[test]
fn a_wrong_url_or_option_is_a_typed_error_that_names_the_field() {
    for (mut options, field) in [
        (json!({ "relays": 7 }), "relays"),
        (json!({ "relays": [url(0), "ftp://relay.test"] }), "relays[1]"),
        (json!({ "retry": { "maxDelayMs": -1 } }), "retry.maxDelayMs"),
        (json!({ "retry": { "maxDelay": 1 } }), "retry.maxDelay"),
        (json!({ "resume": { "backdating": "maybe" } }), "resume.backdating"),
        (json!({ "repair": { "source": "buzz" } }), "signer"),
    ] {
        options.as_object_mut().unwrap().entry("relays").or_insert(json!([url(0)]));
        let error = Engine::nostr(Now::default(), 1, &options.to_string()).err().expect(field);
        assert_eq!((error.code, error.field.as_deref()), (ErrorCode::InvalidArgument, Some(field)));
    }
}

#[test]
fn a_wrong_filter_is_a_typed_error_that_names_the_field() {
    let mut world = client(json!({}));
    for (filter, field) in [
        (json!({ "kinds": ["1"] }), "filters[1].kinds[0]"),
        (json!({ "authors": ["npub1abc"] }), "filters[1].authors[0]"),
        (json!({ "since": EPOCH_MS }), "filters[1].since"),
        (json!({ "kind": 1 }), "filters[1].kind"),
        (json!({ "limit": -1 }), "filters[1].limit"),
        (json!(7), "filters[1]"),
    ] {
        let error = world.request("subscribe", &json!({ "filters": [{}, filter] })).unwrap_err();
        assert_eq!((error.code, error.field.as_deref()), (ErrorCode::InvalidArgument, Some(field)));
    }
}

#[test]
fn other_spellings_of_a_relay_and_a_lone_filter_just_work() {
    let mut world =
        client(json!({ "relays": ["https://relay0.test", "wss://relay0.test/", "WSS://RELAY0.TEST"] }));
    let sub = world.follow(json!({ "kinds": [1] }));
    world.chat(3);
    assert_eq!((world.count(sub), world.net.dials.len()), (3, 1));
    assert_eq!(world.net.dials[0].target.url, url(0));
}

/// A frame that is nearly right, about one of the client's recent requests.
fn garbage(world: &mut NostrWorld, socket: Socket) -> String {
    const ODD: [&str; 12] = [
        "null",
        "-1",
        "1e999",
        "18446744073709551616",
        "253402300799",
        "0",
        "\"\"",
        "[]",
        "{}",
        "\"\\ud800\"",
        "\"é\"",
        "true",
    ];
    const TEXTS: [&str; 9] = [
        "61",
        "6100000200",
        "61ffffffffffffffffffff01",
        "610000027f",
        "62",
        "auth-required:",
        "error: too many subscriptions",
        "rate-limited: retry in 99999999999999999999s",
        "error: é",
    ];
    let mut random = world.net.random.fork();
    let sent = &world.net.dials[socket].sent;
    let recent = sent.get(sent.len().saturating_sub(random.usize(1..4)));
    let id = recent.map_or(Value::Null, |frame| serde_json::from_str::<Value>(&frame.1).unwrap()[1].clone());
    let kind = random
        .choice(["EVENT", "EVENT", "EOSE", "CLOSED", "NOTICE", "AUTH", "OK", "NEG-MSG", "NEG-ERR"])
        .unwrap();
    let text = json!(random.choice(TEXTS));
    let at = random.choice([0, 1, world.second(), 253_402_300_799]).unwrap();
    let mut frame = match kind {
        "EVENT" => {
            json!([kind, id, world.make(Note::at(at).kind(random.choice([0, 1, 1059]).unwrap())).value()])
        }
        "NOTICE" | "AUTH" => json!([kind, text]),
        "EOSE" => json!([kind, id, [random.choice(["more", "finish", ""])]]),
        "OK" => json!([kind, id["id"], random.bool(), text]),
        _ => json!([kind, id, text]),
    }
    .to_string();
    let marks: Vec<_> = frame.match_indices([':', ',', '[']).map(|mark| mark.0 + 1).collect();
    let start = marks[random.usize(..marks.len())];
    let end = frame[start..].find([',', ']', '}']).map_or(frame.len(), |length| start + length);
    match random.u8(..8) {
        0 => frame.truncate(start),
        1 | 2 => frame.replace_range(start..end, random.choice(ODD).unwrap()),
        _ => {}
    }
    frame
}

#[test]
fn seeded_garbage_never_panics_and_the_client_recovers() {
    for seed in 0..150 {
        let quirks = Quirks { cap: 50, query_ms: 100, nip77: Nip77::Supported, ..Quirks::default() };
        let mut world = NostrWorld::nostr([quirks], json!({ "signer": true }), seed);
        world.publish_many(150, 60, &Note::at(world.second()));
        let sub = world.subscribe(
            json!({ "filters": { "kinds": [0, 1, 1059] }, "options": { "name": "all" } }),
            Consume::run(2),
        );
        world.request("query", &json!({ "filters": notes() })).unwrap();
        world.run_for(seed % 3 * SECOND);
        for _ in 0..300 {
            for socket in world.net.connections("") {
                let frame = garbage(&mut world, socket);
                world.net.send(socket, frame);
            }
            let wait_ms = 1 << world.net.random.u32(..11);
            world.run_for(wait_ms);
        }
        world.run_for(10 * MINUTE);
        let event = world.publish_now();
        world.run_for(MINUTE);
        assert!(
            world.has(sub, &event) || world.sub(sub).failure.is_some(),
            "seed {seed}: {}",
            world.status()
        );
    }
}
