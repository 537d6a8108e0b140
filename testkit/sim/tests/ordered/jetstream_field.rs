//! Wrong clocks, stalls, repeats and refusals that look like something else.

use restitch_sim::ordered::jetstream::{Oddity, host};

use crate::support::*;

fn start(world: &mut World<Jetstream>) -> Sub {
    follow(world, &json!({}), Consume::run(1))
}

fn sorted(world: &World<Jetstream>, sub: Sub) -> Vec<usize> {
    let mut numbers = numbers(world.sub(sub));
    numbers.sort_unstable();
    numbers
}

fn cursors(world: &World<Jetstream>) -> Vec<Option<u64>> {
    let cursor = |dial: &Dial| query(&dial.target.url, "cursor").first().map(|text| text.parse().unwrap());
    world.net.dials.iter().map(cursor).collect()
}

#[test]
fn a_fast_clock_loses_nothing_when_the_start_is_interrupted() {
    for (wire, first_dial_fails) in WIRES.into_iter().flat_map(|wire| [(wire, false), (wire, true)]) {
        let mut world = jetstream(wire, json!({}));
        world.clock.wall_error_ms = 2 * MINUTE as i64;
        world.net.set_reach("", if first_dial_fails { Reach::Refused } else { Reach::Open });
        let sub = world.subscribe(world.server.subscriptions().remove(0), Consume::run(1));
        world.run_for(2 * SECOND);
        go_down(&mut world);
        send(&mut world, 3);
        come_back(&mut world);
        world.run_for(2 * SECOND);
        world.every(500, 20, |world| drop(world.emit(0, 1)));
        world.assert_kept();
        assert_eq!(sorted(&world, sub), Vec::from_iter(0..23), "{wire:?}");
    }
}

#[test]
fn creates_that_follow_each_sync_are_delivered_though_their_keys_repeat() {
    let mut world = jetstream(Wire::V2, json!({}));
    let sub = start(&mut world);
    send(&mut world, 1);
    for oddity in [Oddity::Sync(0), Oddity::Again(0), Oddity::Sync(0), Oddity::Again(0)] {
        world.server.publish_odd(&mut world.net, oddity);
        world.run_for(100);
    }
    world.net.cut("");
    world.assert_kept();
    assert_eq!(numbers(world.sub(sub)), [0, 1, 2, 3, 4]);
}

#[test]
fn an_instance_that_stalls_and_answers_pings_is_left_for_the_next() {
    let mut world = Jetstream::world(&vec![Quirks::default(); 2], json!({}), 1);
    world.net.can_ping = true;
    let sub = world.subscribe(world.server.subscriptions().remove(0), Consume::run(1));
    world.run_for(SECOND);
    send(&mut world, 50);
    world.server.stall(0);
    send(&mut world, 10);
    assert!(world.run_until(MINUTE, |world| numbers(world.sub(sub)) == Vec::from_iter(0..60)));
    assert!(world.net.dials[1].target.url.starts_with(&host(1)));

    world.run_for(HOUR);
    let lives = Vec::from_iter(world.net.dials[2..].windows(2).map(|pair| pair[1].at - pair[0].at));
    assert!(lives.is_sorted() && lives.len() < 10, "each fruitless silence waits longer: {lives:?}");
}

#[test]
fn a_scan_that_outlasts_the_silence_limit_is_waited_for() {
    let mut world =
        Jetstream::world(&vec![Quirks { scan_ms: 100 * SECOND, ..Quirks::default() }], json!({}), 1);
    let sub = world.subscribe(world.server.subscriptions().remove(0), Consume::run(1));
    world.run_for(SECOND);
    send(&mut world, 1);
    go_down(&mut world);
    world.run_for(MINUTE);
    send(&mut world, 1);
    come_back(&mut world);
    assert!(world.run_until(10 * MINUTE, |world| numbers(world.sub(sub)) == [0, 1]));
}

#[test]
fn a_quiet_stream_whose_last_event_is_gone_has_no_gap_after_a_short_cut() {
    for (wire, is_compacted) in WIRES.into_iter().flat_map(|wire| [(wire, false), (wire, true)]) {
        let mut world = jetstream(wire, json!({}));
        let args = json!({ "filter": { "collections": [ordered::jetstream::COLLECTIONS[0]] } });
        let sub = world.subscribe(args, Consume::run(1));
        world.run_for(SECOND);
        send(&mut world, 2);
        if is_compacted {
            world.server.compact();
        }
        world.every(MINUTE, 10, |world| drop(world.emit(1, 1)));
        world.run_for(11 * MINUTE);
        world.server.expire(if is_compacted { 12 } else { 5 });
        go_down(&mut world);
        send(&mut world, 1);
        come_back(&mut world);
        world.run_for(5 * MINUTE);
        assert_eq!((numbers(world.sub(sub)), world.sub(sub).gaps()), (vec![0, 1, 12], vec![]), "{wire:?}");
    }
}

#[test]
fn a_url_that_makes_the_server_drop_large_events_is_refused() {
    let options = json!({ "urls": ["wss://one.example/subscribe?maxMessageSizeBytes=1000"] });
    let error =
        restitch_sim::Engine::jetstream(jetstream(Wire::V1, json!({})).now(), 1, &options.to_string());
    let error = error.err().unwrap();
    assert!(error.code == ErrorCode::InvalidArgument && error.message.contains("maxMessageSizeBytes"));
}

#[test]
fn records_nested_too_deep_are_gaps_of_their_own_and_delay_nothing() {
    let mut world = jetstream(Wire::V1, json!({}));
    let sub = start(&mut world);
    (0..10).for_each(|_| _ = world.server.publish_odd(&mut world.net, Oddity::TooDeep));
    world.emit(0, 1);
    world.run_for(100);
    assert_eq!(numbers(world.sub(sub)), [10]);
    let gaps = world.sub(sub).gaps();
    let span = |gap: &Value| gap["to"].as_u64().unwrap() - gap["from"].as_u64().unwrap();
    assert!(!gaps.is_empty() && gaps.iter().all(|gap| span(gap) < 10));
}

#[test]
fn a_bad_request_from_a_proxy_does_not_end_a_stream_that_has_worked() {
    for restarts in [false, true] {
        let mut world = jetstream(Wire::V1, json!({}));
        let sub = follow(&mut world, &json!({ "name": "feed" }), Consume::run(1));
        send(&mut world, 1);
        world.net.set_reach("", Reach::Http(400, None));
        if restarts {
            world.crash(SECOND);
        }
        world.net.cut("");
        world.run_for(MINUTE);
        send(&mut world, 1);
        world.net.set_reach("", Reach::Open);
        world.assert_kept();
        assert_eq!(numbers(world.sub(sub)), [0, 1]);
    }
}

#[test]
fn refused_dials_do_not_turn_a_resume_by_number_into_one_by_time() {
    for refusals in [3, 8] {
        let mut world = jetstream_of(Quirks { segment: 50, ..Quirks::default() }, json!({}));
        start(&mut world);
        send(&mut world, 40);
        let dials = world.net.dials.len() + refusals;
        go_down(&mut world);
        assert!(world.run_until(HOUR, |world| world.net.dials.len() == dials && world.net.held() == 0));
        send(&mut world, 1);
        world.net.set_reach("", Reach::Open);
        world.assert_kept();
        assert!(cursors(&world).iter().flatten().all(|cursor| *cursor < 1000), "{:?}", cursors(&world));
    }
}

#[test]
fn a_filter_whose_url_would_leave_no_room_for_a_cursor_is_refused() {
    let mut world = jetstream(Wire::V2, json!({}));
    let dids = Vec::from_iter((0..10_000).map(|number| format!("did:plc:{number:024}")));
    let refusal = world.try_subscribe(json!({ "filter": { "dids": dids } }), Consume::run(1));
    assert!(refusal.unwrap_err().message.contains("URL"));
}

#[test]
fn an_unseen_event_is_news_though_the_instances_clock_has_gone_back() {
    use crate::jetstream_stage::{at, client, listen, post, posts, redial, say_all};
    let mut world = client(json!({}));
    let sub = listen(&mut world, json!({}));
    say_all(&mut world, [post(0, at(1)), post(1, at(MINUTE))]);
    redial(&mut world);
    say_all(&mut world, [post(0, at(1)), post(2, at(20 * SECOND)), post(1, at(MINUTE))]);
    assert_eq!(posts(&world, sub), [0, 1, 2]);
}
