//! How intake stops for an app that has fallen behind, and starts again.

use crate::custom_support::*;

fn small_buffer(protocol: Value) -> Client {
    client_with(protocol, json!({ "buffer": { "maxItems": 8 } }))
}

/// The topic and cursor are in the URL, and the socket carries nothing but events.
fn own_socket(protocol: Value, max_items: usize, options: Value) -> (Client, Sub) {
    let bare = json!({ "subscribe": null, "unsubscribe": null, "read": null, "write": null });
    let others =
        json!({ "url": "wss://api.test/{topic}?since={cursor}", "buffer": { "maxItems": max_items } });
    let mut world = client_with(merged(merged(cursors("number"), protocol), bare), others);
    let sub = world.subscribe(json!({ "topics": ["a"], "options": options }), stalling());
    (world, sub)
}

fn throttled(world: &Client) -> Value {
    world.status()["catchUp"]["throttled"].clone()
}

#[test]
fn a_full_buffer_unsubscribes_the_topic_until_there_is_room() {
    let cases =
        [("cursor", "sub a 18", ""), ("none", "sub a", ", overflow .."), ("refreshLatest", "sub a", "")];
    for (catch_up, request, gap) in cases {
        let mut world = small_buffer(json!({ "catchUp": catch_up }));
        let sub = live_with(&mut world, json!({}), stalling());
        assert_eq!(throttled(&world), 0);
        emit(&mut world, 11..=30);
        world.run_for(STALL_MS - SECOND);
        assert_eq!((asked(&mut world), throttled(&world)), (vec!["unsub a".into()], json!(1)));
        world.run_for(SECOND);
        assert_eq!((asked(&mut world), throttled(&world)), (vec![request.into()], json!(0)));
        assert!(story(&world, sub).ends_with(&format!("17, 18{gap}")), "{}", story(&world, sub));
    }
}

#[test]
fn a_topic_whose_first_event_finds_the_buffer_full_keeps_it_unless_it_is_large() {
    for (size, is_kept) in [(1, true), (2_200_000, false)] {
        let mut world = small_buffer(json!({}));
        let sub = world.subscribe(json!({ "topics": ["a", "b"] }), stalling());
        world.beat();
        ["a", "b"].into_iter().for_each(|topic| answer_about(&mut world, topic, json!({})));
        emit(&mut world, 11..=30);
        world.say(merged(event("b", 1), json!({ "value": "x".repeat(size) })));
        world.run_for(STALL_MS);
        let gap = json!({ "reason": "overflow", "suspected": false, "server": URL, "topic": "b" });
        assert_eq!(world.sub(sub).gaps(), Vec::from_iter((!is_kept).then_some(gap)));
        assert_eq!(world.sub(sub).events().any(|had| had.item.topic == "b"), is_kept);
    }
}

#[test]
fn a_slow_subscription_neither_holds_back_another_nor_loses_its_place() {
    let mut world = client_with(cursors("number"), json!({ "buffer": { "maxItems": 8 } }));
    let slow = live_with(&mut world, json!({}), stalling());
    let quick = watch(&mut world, "a", json!({}));
    (11..=20).for_each(|at| emit(&mut world, [at]));
    reconnect(&mut world);
    assert_eq!((asked(&mut world), throttled(&world)), (vec!["sub a 20".into()], json!(1)));
    answer(&mut world, json!({ "head": 20 }));
    world.run_for(STALL_MS);
    assert_eq!(asked(&mut world).last().unwrap(), "sub a 18");
    answer(&mut world, json!({ "head": 20 }));
    emit(&mut world, 19..=20);
    for sub in [slow, quick] {
        assert_eq!(world.sub(sub).ids(), Vec::from_iter((11..=20).map(|at| at.to_string())));
    }
}

#[test]
fn a_socket_of_its_own_is_paused_and_the_pause_does_not_end_its_replay() {
    let (mut world, sub) = own_socket(json!({}), 8, json!({ "cursor": "10" }));
    world.net.can_pause = true;
    world.beat();
    emit(&mut world, 11..=20);
    assert_eq!((world.net.backlog(0), throttled(&world)), (3, json!(1)), "it pauses at seven of eight");
    world.run_for(STALL_MS + SECOND);
    let replay: String = (11..=20).map(|at| format!("replay {at}, ")).collect();
    assert_eq!((story(&world, sub), world.net.dials.len()), (replay + "caught up", 1));
}

#[test]
fn a_socket_of_its_own_that_cannot_pause_is_closed_until_there_is_room() {
    let (mut world, _) = own_socket(json!({}), 8, json!({}));
    world.beat();
    emit(&mut world, 11..=20);
    world.run_for(STALL_MS - SECOND);
    assert_eq!((world.net.held(), throttled(&world)), (0, json!(1)));
    world.run_for(SECOND);
    assert_eq!(world.net.dials[1].target.url, "wss://api.test/a?since=18");
}

#[test]
fn a_socket_goes_on_reading_where_a_pause_would_hold_up_calls_or_newer_values() {
    let cases = [
        (json!({ "calls": { "poke": { "send": "poke" } } }), json!({})),
        (json!({}), json!({ "catchUp": "none" })),
        (json!({}), json!({ "keep": "latest" })),
    ];
    for (protocol, options) in cases {
        let (mut world, _) = own_socket(protocol, 2, options.clone());
        world.net.can_pause = true;
        world.beat();
        (11..=20).for_each(|at| emit(&mut world, [at]));
        assert_eq!((world.net.backlog(0), world.net.dials[0].released_at), (0, None), "{options}");
    }
}
