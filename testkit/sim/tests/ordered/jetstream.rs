//! Cursors, failover and credentials.

use restitch_core::HostError;
use restitch_sim::ordered::jetstream::host;

use crate::support::*;

#[test]
fn an_event_that_overtakes_older_ones_makes_none_of_them_a_duplicate() {
    for (cuts_after_it, quiet_ms) in [(false, 0), (true, 0), (true, MINUTE)] {
        let quirks = Quirks { wire: Wire::Legacy, reorders: true, ..Quirks::default() };
        let mut world = jetstream_of(quirks, json!({}));
        world.net.frame_us = 50_000;
        let sub = follow(&mut world, &json!({}), Consume::run(1));
        send(&mut world, 1);
        world.run_for(quiet_ms);
        go_down(&mut world);
        send(&mut world, 4);
        come_back(&mut world);
        assert!(world.run_until(MINUTE, |world| numbers(world.sub(sub)) == [0, 4]));
        if cuts_after_it {
            world.net.cut("");
        }
        world.assert_kept();
        assert_eq!(numbers(world.sub(sub)), [0, 4, 1, 2, 3]);
    }
}

#[test]
fn a_cursor_past_retention_gives_a_gap_before_newer_events_and_is_not_tried_for_ever() {
    for (wire, hides_status) in WIRES.into_iter().flat_map(|wire| [(wire, false), (wire, true)]) {
        let mut world = jetstream_of(Quirks { wire, hides_status, ..Quirks::default() }, json!({}));
        let sub = follow(&mut world, &json!({}), Consume::run(1));
        send(&mut world, 2);
        go_down(&mut world);
        send(&mut world, 5);
        world.server.expire(2);
        let dials = world.net.dials.len();
        come_back(&mut world);
        world.assert_kept();

        let app = world.sub(sub);
        assert_eq!(numbers(app), [0, 1, 5, 6], "{wire:?}");
        let [gap] = &app.gaps()[..] else { panic!("{wire:?} gave {:?}", app.gaps()) };
        assert_eq!(gap["suspected"], wire != Wire::V2, "only v2 says that it started later");
        let kinds: Vec<_> = app.deliveries[3..6].iter().map(|had| had.item.kind).collect();
        assert_eq!(kinds, [ItemKind::Gap, ItemKind::Event, ItemKind::Event]);
        assert!(world.net.dials.len() - dials <= 5);
    }
}

#[test]
fn a_mute_instance_is_left_for_one_whose_clock_is_behind() {
    let behind = Quirks { clock_ahead_ms: -5000, ..Quirks::default() };
    let mut world = Jetstream::world(&vec![Quirks::default(), behind], json!({}), 1);
    let sub = world.subscribe(json!({ "filter": {} }), Consume::run(1));
    world.every(500, 200, |world| drop(world.emit(0, 1)));
    world.run_for(20 * SECOND);
    world.server.instances[0].mute = true;
    world.net.cut("");
    world.assert_kept();
    assert_eq!(numbers(world.sub(sub)), Vec::from_iter(0..200));
    assert!(world.sub(sub).events().next_back().unwrap().item.server.starts_with(&host(1)));
    assert!(world.sub_stats(sub)["duplicates"].as_u64() > Some(0), "the rewind overlapped");
}

#[test]
fn credentials_that_throw_then_hang_then_work_connect_on_the_third_attempt() {
    let mut world = jetstream(Wire::V1, json!({ "credentials": true, "retry": { "jitter": false } }));
    let thrown = HostError { message: "no token".into(), ..HostError::default() };
    world.server.credentials = [Some((0, Err(thrown))), None, Some((0, Ok("{}".into())))].into();
    follow(&mut world, &json!({}), Consume::run(1));
    let asked: Vec<_> = world.log.calls.iter().map(|call| call.0).collect();
    assert_eq!(asked, [0, 1000, 13_000], "a second's backoff, then the deadline and two more");
    assert_eq!((world.log.reports.len(), world.net.dials.len()), (2, 1));
    assert_eq!(world.status()["state"], "connected");
}

#[test]
fn a_header_that_no_socket_takes_is_refused_without_its_value() {
    for value in ["SECRET\r\nX: 1", "SECRET\u{e9}", "SECRET\u{7f}"] {
        let mut world = jetstream(Wire::V1, json!({ "credentials": true }));
        world.server.credentials = [Some((0, Ok(json!({ "headers": { "key": value } }).to_string())))].into();
        follow(&mut world, &json!({}), Consume::run(1));
        let error = world.status()["lastError"].to_string();
        assert!(error.contains("invalid-argument") && !error.contains("SECRET"), "{error}");
        assert!(world.net.dials.is_empty());
    }
}

#[test]
fn a_dial_waits_for_a_fresh_token_and_resumes_from_the_cursor() {
    let token = |name: &str| Some((2000, Ok(json!({ "headers": { "authorization": name } }).to_string())));
    let mut world = jetstream(Wire::V1, json!({ "credentials": true }));
    world.server.credentials = [token("old"), token("fresh")].into();
    let sub = follow(&mut world, &json!({}), Consume::run(1));
    send(&mut world, 3);
    let cut_at = world.time();
    world.net.cut("");
    send(&mut world, 3);
    world.assert_kept();
    let dial = &world.net.dials[1];
    assert!(dial.at >= cut_at + 2000 && dial.target.headers[0].1 == "fresh");
    assert_eq!((query(&dial.target.url, "cursor"), numbers(world.sub(sub)).len()), (vec!["102".into()], 6));
}

#[test]
fn a_damaged_frame_is_read_again_and_one_that_never_reads_is_a_gap() {
    let mut world = jetstream(Wire::V1, json!({}));
    let sub = follow(&mut world, &json!({}), Consume::run(1));
    send(&mut world, 1);
    world.server.damaged_frames = 1;
    send(&mut world, 2);
    world.assert_kept();
    assert_eq!((numbers(world.sub(sub)), world.sub(sub).gaps().len()), (vec![0, 1, 2], 0));

    world.server.unreadable.insert(3);
    send(&mut world, 2);
    world.assert_kept();
    assert_eq!(numbers(world.sub(sub)), [0, 1, 2, 4]);
    assert_eq!(Vec::from_iter(world.sub(sub).gaps().iter().map(|gap| &gap["reason"])), ["unreadable"]);
}

#[test]
fn an_idle_connection_wakes_only_for_its_heartbeat() {
    let mut world = jetstream(Wire::V1, json!({}));
    follow(&mut world, &json!({ "name": "posts" }), Consume::run(1));
    let (timers, pings, commits) = (world.log.timers.len(), world.net.dials[0].pings, world.store.commits);
    world.run_for(3 * MINUTE);
    assert_eq!((world.net.dials.len(), world.store.commits), (1, commits));
    assert_eq!(world.log.timers.len() - timers, world.net.dials[0].pings - pings);
}

#[test]
fn waiting_for_a_connection_ends_at_once_while_nothing_needs_one() {
    let mut world = jetstream(Wire::V1, json!({}));
    world.call("connected", &json!({})).unwrap();
    world.subscribe(json!({ "filter": {}, "options": { "name": "posts" } }), Consume::run(1));
    world.call("connected", &json!({})).unwrap();
    assert_eq!(world.status()["state"], "connected");
}

#[test]
fn an_event_acknowledged_out_of_order_does_not_vouch_for_an_expired_one_before_it() {
    let mut world = jetstream(Wire::V1, json!({}));
    let sub = follow(&mut world, &json!({ "name": "posts", "ack": "manual" }), unsettled());
    send(&mut world, 3);
    [0, 2].into_iter().for_each(|event| settle(&mut world, sub, event, Outcome::Ack));
    world.run_for(SECOND);
    world.server.expire(1);
    world.crash(SECOND);
    world.assert_kept();
    assert_eq!(world.sub(sub).gaps().len(), 1);
}

#[test]
fn a_replay_that_starts_among_events_of_one_time_does_not_vouch_for_the_earlier_ones() {
    let mut world = jetstream_of(Quirks { equal_times: 9, ..Quirks::default() }, json!({}));
    let sub = follow(&mut world, &json!({}), Consume::run(1));
    world.net.frame_us = 50_000;
    world.emit(0, 6);
    assert!(world.run_until(MINUTE, |world| numbers(world.sub(sub)) == [0, 1]));
    world.server.expire(2);
    world.net.cut("");
    world.run_for(MINUTE);
    send(&mut world, 1);
    world.assert_kept();
    assert_eq!((numbers(world.sub(sub)), world.sub(sub).gaps().len()), (vec![0, 1, 4, 5, 6], 1));
}

#[test]
fn a_sequence_number_past_the_servers_newest_is_given_up_for_a_time() {
    for can_ping in [false, true] {
        let mut world = jetstream(Wire::V1, json!({}));
        world.net.can_ping = can_ping;
        let sub = follow(&mut world, &json!({}), Consume::run(1));
        send(&mut world, 2);
        go_down(&mut world);
        world.server.instances[0].first_seq = 1;
        send(&mut world, 2);
        come_back(&mut world);
        world.run_for(2 * MINUTE);
        assert_eq!((numbers(world.sub(sub)), world.sub(sub).gaps().len()), (vec![0, 1, 2, 3], 0));
    }
}

#[test]
fn a_failover_to_a_clock_that_is_ahead_is_no_gap() {
    let ahead = Quirks { clock_ahead_ms: 2000, ..Quirks::default() };
    for restarts_from_checkpoint in [false, true] {
        let mut world = Jetstream::world(&vec![ahead.clone(), Quirks::default()], json!({}), 1);
        world.net.set_reach(&host(0), Reach::Refused);
        let sub = follow(&mut world, &json!({}), Consume::run(1));
        send(&mut world, 9);
        world.net.set_reach(&host(0), Reach::Open);
        world.net.set_reach(&host(1), Reach::Refused);
        if restarts_from_checkpoint {
            let saved = world.sub(sub).events().next_back().unwrap().checkpoint();
            world.subs[0].args["options"]["start"] = saved.into();
            world.crash(SECOND);
        }
        world.net.cut("");
        world.run_for(MINUTE);
        send(&mut world, 1);
        world.assert_kept();
        assert_eq!((numbers(world.sub(sub)).last(), world.sub(sub).gaps().len()), (Some(&9), 0));
    }
}

#[test]
fn a_gap_covers_the_events_that_the_last_one_overtook() {
    let mut world =
        jetstream_of(Quirks { wire: Wire::Legacy, reorders: true, ..Quirks::default() }, json!({}));
    world.net.frame_us = 50_000;
    let sub = follow(&mut world, &json!({}), Consume::run(1));
    send(&mut world, 1);
    go_down(&mut world);
    send(&mut world, 4);
    come_back(&mut world);
    assert!(world.run_until(MINUTE, |world| numbers(world.sub(sub)) == [0, 4]));
    go_down(&mut world);
    send(&mut world, 1);
    world.server.expire(1);
    come_back(&mut world);
    world.assert_kept();
    assert_eq!((numbers(world.sub(sub)), world.sub(sub).gaps().len()), (vec![0, 4, 5], 1));
}

#[test]
fn each_of_two_unreadable_events_has_a_gap_though_a_replay_starts_with_the_first() {
    let mut world = jetstream(Wire::Legacy, json!({}));
    let sub = follow(&mut world, &json!({}), Consume::run(1));
    send(&mut world, 1);
    world.run_for(20 * SECOND);
    world.server.unreadable.extend([1, 3]);
    send(&mut world, 2);
    for _ in 0..4 {
        world.run_for(MINUTE);
        world.net.cut("");
    }
    world.run_for(MINUTE);
    send(&mut world, 2);
    world.assert_kept();
    assert_eq!(numbers(world.sub(sub)), [0, 2, 4]);
}

#[test]
fn an_event_of_the_cursors_own_time_that_expired_is_a_gap_at_once_and_only_once() {
    let mut world = jetstream_of(Quirks { equal_times: 9, ..Quirks::default() }, json!({}));
    let sub = follow(&mut world, &json!({}), Consume::run(1));
    world.net.frame_us = 50_000;
    world.emit(0, 4);
    assert!(world.run_until(MINUTE, |world| numbers(world.sub(sub)) == [0]));
    world.server.expire(2);
    for _ in 0..3 {
        world.net.cut("");
        world.run_for(MINUTE);
        assert_eq!((numbers(world.sub(sub)), world.sub(sub).gaps().len()), (vec![0, 2, 3], 1));
    }
}
