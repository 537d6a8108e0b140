//! Servers that forget, go back or repeat a cursor, and clocks that are wrong.

use crate::custom_support::*;

fn reasons(world: &World<Plant>, sub: Sub) -> Vec<Value> {
    world.sub(sub).gaps().iter().map(|gap| gap["reason"].clone()).collect()
}

fn following(setup: &Setup) -> (World<Plant>, Sub) {
    let mut world = plant(setup, json!({}));
    let sub = world.subscribe(json!({ "topics": [TOPICS[0]] }), Consume::run(1));
    world.run_for(MINUTE);
    (world, sub)
}

#[test]
fn a_fast_clock_loses_nothing_when_the_socket_drops_before_the_first_event() {
    // Only a server that takes frames answers with a head.
    for in_url in [false, true] {
        let mut world = plant(&Setup { cursors: Cursors::Time, in_url, ..Setup::default() }, json!({}));
        world.clock.wall_error_ms = 10 * MINUTE as i64;
        let sub = world.subscribe(json!({ "topics": [TOPICS[0]] }), Consume::run(1));
        world.run_for(10 * SECOND);
        go_down(&mut world);
        send(&mut world, 5);
        come_back(&mut world);
        world.assert_kept();
        assert_eq!(numbers(world.sub(sub)), [0, 1, 2, 3, 4], "in the URL: {in_url}");
    }
}

#[test]
fn a_fast_clock_loses_nothing_when_the_first_dial_fails() {
    for (in_url, before_ms) in [(false, 10 * SECOND), (true, 10 * SECOND), (false, 100), (true, 100)] {
        let mut world = plant(&Setup { cursors: Cursors::Time, in_url, ..Setup::default() }, json!({}));
        world.clock.wall_error_ms = 10 * MINUTE as i64;
        world.emit(0, 1);
        world.run_for(MINUTE);
        go_down(&mut world);
        let sub = world.subscribe(json!({ "topics": [TOPICS[0]] }), Consume::run(1));
        world.run_for(before_ms);
        send(&mut world, 5);
        world.run_for(MINUTE);
        come_back(&mut world);
        world.run_for(MINUTE);
        send(&mut world, 1);
        world.run_for(MINUTE);
        let mut had = numbers(world.sub(sub));
        had.sort_unstable();
        assert_eq!(had, [1, 2, 3, 4, 5, 6], "in the URL: {in_url}");
    }
}

#[test]
fn a_fast_clock_loses_nothing_when_a_topics_first_event_finds_the_buffer_full() {
    let setup = Setup { cursors: Cursors::Time, in_url: true, hides_epoch: true, ..Setup::default() };
    let mut world = plant(&setup, json!({ "buffer": { "maxItems": 16 } }));
    world.clock.wall_error_ms = 2 * HOUR as i64;
    let sub = world.subscribe(json!({ "topics": TOPICS }), Consume::run(1).taking(3 * SECOND));
    world.run_for(MINUTE);
    world.emit(0, 17);
    world.run_for(300);
    world.emit(1, 1);
    world.assert_kept();
    assert_eq!(numbers(world.sub(sub)).len(), 18);
}

#[test]
fn a_clock_that_is_hours_fast_loses_nothing_over_a_pause() {
    let mut world = plant(&Setup { cursors: Cursors::Time, in_url: true, ..Setup::default() }, json!({}));
    world.clock.wall_error_ms = 2 * HOUR as i64;
    let sub = world.subscribe(json!({ "topics": [TOPICS[0]] }), Consume::run(1));
    world.run_for(MINUTE);
    world.call("pause", &json!({})).unwrap();
    send(&mut world, 1);
    world.call("resume", &json!({})).unwrap();
    world.run_for(MINUTE);
    send(&mut world, 1);
    world.assert_kept();
    assert_eq!(numbers(world.sub(sub)).len(), 2);
}

#[test]
fn new_events_under_old_cursors_are_a_new_epoch() {
    for (cursors, in_url) in
        [Cursors::Sequence, Cursors::Number].into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let (mut world, sub) = following(&Setup { cursors, in_url, hides_epoch: true, ..Setup::default() });
        send(&mut world, 20);
        world.server.forget(world.server.first_rank);
        send(&mut world, 5);
        world.assert_kept();
        assert_eq!(numbers(world.sub(sub)), Vec::from_iter(0..25), "{cursors:?}");
        assert_eq!(reasons(&world, sub), ["epochChanged"]);
    }
}

#[test]
fn an_event_with_a_new_id_is_delivered_whatever_its_cursor() {
    for cursors in [Cursors::Sequence, Cursors::Number, Cursors::Time] {
        let (mut world, sub) = following(&Setup { cursors, has_ids: true, ..Setup::default() });
        send(&mut world, 3);
        world.server.reorganise(&mut world.net, 0);
        send(&mut world, 1);
        world.net.cut("");
        world.assert_kept();
        assert_eq!(numbers(world.sub(sub)), [0, 1, 2, 3, 4], "{cursors:?}");
    }
}

#[test]
fn a_head_that_the_replay_never_reaches_is_a_gap() {
    for (kind, old, new) in [("opaque", json!("old"), json!("new")), ("number", json!(10), json!(50))] {
        let mut world = client(cursors(kind));
        let sub = watch(&mut world, "a", json!({}));
        world.beat();
        answer(&mut world, json!({ "head": old }));
        reconnect(&mut world);
        answer(&mut world, json!({ "head": new }));
        // Silence may be a dead socket's, so the client asks once more.
        world.heard();
        let sent = world.net.dials[1].sent.len();
        assert!(world.run_until(MINUTE, |world| world.net.dials[1].sent.len() > sent));
        world.beat();
        answer(&mut world, json!({ "head": new }));
        world.run_for(10 * SECOND);
        assert_eq!(world.sub(sub).gaps().len(), 1, "{kind}: {}", story(&world, sub));
    }
}

#[test]
fn an_overlap_that_is_too_old_does_not_give_the_cursor_up() {
    let mut world = client(cursors("time"));
    let sub = watch(&mut world, "a", json!({ "cursor": "100" }));
    world.beat();
    answer(&mut world, json!({}));
    emit(&mut world, [200]);
    reconnect(&mut world);
    answer(&mut world, json!({ "type": "error", "gap": true }));
    assert!(asked(&mut world).ends_with(&["sub a 199".into()]));
    assert!(world.sub(sub).gaps().is_empty());
}

#[test]
fn an_event_nested_too_deep_is_a_gap_under_every_cursor() {
    for cursors in [Cursors::Sequence, Cursors::Number, Cursors::Time, Cursors::Opaque] {
        let (mut world, sub) = following(&Setup { cursors, ..Setup::default() });
        send(&mut world, 1);
        world.server.next_extra = format!(r#","deep":{}{}"#, "[".repeat(200), "]".repeat(200));
        send(&mut world, 2);
        assert_eq!((numbers(world.sub(sub)), reasons(&world, sub)), (vec![0, 2], vec![json!("unreadable")]));
    }
}

#[test]
fn caught_up_names_a_topic_that_keeps_being_refused() {
    let mut world = plant(&Setup::default(), json!({}));
    world.server.refuses_topic = true;
    let sub = world.subscribe(json!({ "topics": TOPICS }), Consume::run(1));
    world.run_for(MINUTE);
    let notices = world.sub(sub).of_kind(ItemKind::CaughtUp).map(|had| had.payload()["topics"].clone());
    assert_eq!(Vec::from_iter(notices), [json!([TOPICS[1]])]);
}

#[test]
fn events_held_behind_a_hole_count_against_the_buffer() {
    let mut world = client_with(json!({}), json!({ "page": true }));
    world.server.answers.entry("page").or_default().push_back(None);
    let sub = live_with(&mut world, json!({}), Consume::run(1));
    let mut most = 0;
    for at in 12..112 {
        world.say(merged(event("a", at), json!({ "value": "x".repeat(1 << 20) })));
        most = most.max(world.sub_stats(sub)["bufferedBytes"].as_u64().unwrap());
    }
    assert!((8 << 20..=34 << 20).contains(&most), "{most}");
}

#[test]
fn gaps_merge_while_the_handler_is_stalled() {
    let mut world = client(
        json!({ "catchUp": "none", "cursor": null, "event": { "cursor": null }, "subscribe": { "send": { "id": null, "since": null }, "head": null } }),
    );
    let topics = Vec::from_iter((0..1000).map(|number| format!("t{number}")));
    let sub = world.subscribe(json!({ "topics": topics }), Consume::run(1).taking(DAY));
    for _ in 0..30 {
        world.run_for(2 * SECOND);
        reconnect(&mut world);
    }
    let buffered = world.sub_stats(sub)["buffered"].as_u64().unwrap();
    assert!((1000..=8192).contains(&buffered), "{buffered}");
}

#[test]
fn max_catch_up_goes_by_the_length_of_the_outage_when_the_clock_is_fast() {
    let mut world = plant(&Setup { cursors: Cursors::Time, ..Setup::default() }, json!({}));
    world.clock.wall_error_ms = 2 * HOUR as i64;
    let args = json!({ "topics": [TOPICS[0]], "options": { "maxCatchUp": HOUR } });
    let sub = world.subscribe(args, Consume::run(1));
    world.run_for(MINUTE);
    send(&mut world, 1);
    go_down(&mut world);
    send(&mut world, 2);
    come_back(&mut world);
    world.assert_kept();
    assert_eq!(numbers(world.sub(sub)), [0, 1, 2]);
}
