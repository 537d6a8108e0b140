//! The cursor of each dial to one instance, and what the replay then proves.

use crate::jetstream_stage::*;

#[test]
fn a_start_from_now_sends_a_cursor_only_if_the_dial_is_a_second_late() {
    for (late_ms, expected) in [(0, None), (999, None), (1000, Some(at(0))), (MINUTE, Some(at(0)))] {
        let mut world = client(json!({}));
        world.call("pause", &json!({})).unwrap();
        world.subscribe(json!({ "filter": {} }), Consume::run(1));
        world.run_for(late_ms);
        world.call("resume", &json!({})).unwrap();
        assert_eq!(cursor(&world), expected, "{late_ms}");
    }
}

#[test]
fn a_first_event_that_is_not_acknowledged_is_read_again_whichever_clock_is_ahead() {
    for (time_us, expected) in [(at(0) - 3_000_000, at(0) - 3_000_000), (at(2000), at(0))] {
        let mut world = client(json!({}));
        listen_with(&mut world, json!({}), json!({}), throws_once(ItemKind::Event, 0, Outcome::Replay));
        world.say(post(0, time_us));
        next_dial(&mut world);
        assert_eq!(cursor(&world), Some(expected));
    }
}

#[test]
fn a_legacy_resume_goes_back_up_to_64_events_and_five_seconds() {
    for (apart_ms, first_again) in [(1000, 99 - 5), (1, 100 - 64)] {
        let mut world = client(json!({}));
        listen(&mut world, json!({}));
        say_all(&mut world, (0..100).map(|number| post(number, at(number * apart_ms))));
        redial(&mut world);
        assert_eq!(cursor(&world), Some(at(first_again * apart_ms)));
    }
}

#[test]
fn a_refused_sequence_number_gives_way_to_the_latest_events_time_at_once() {
    let mut world = client(json!({}));
    let sub = listen(&mut world, json!({}));
    let events = [0, 1, 2].map(|number| numbered(number, at(number)));
    say_all(&mut world, events.clone());
    world.server.refusals.push_back(Close { reason: "CursorTooOld".into(), ..refusal(Some(400)) });
    redial(&mut world);
    let [_, refused, next] = &world.net.dials[..] else { panic!("there should be three dials") };
    assert_eq!((cursor_of(&refused.target.url), cursor(&world)), (Some(102), Some(at(2))));
    assert_eq!(Some(next.at), refused.released_at);

    // A server replays from the start of a segment, which must not take the position back.
    say_all(&mut world, events[..2].to_vec());
    redial(&mut world);
    assert_eq!((cursor(&world), posts(&world, sub)), (Some(at(2)), vec![0, 1, 2]));
}

#[test]
fn a_sequence_number_is_given_up_only_once_a_server_that_is_up_has_refused_it() {
    const SEQ: Option<u64> = Some(100);
    let (up, hidden) = (None, Some(None));
    for (answers, expected) in [
        (vec![hidden; 3], vec![SEQ; 4]),
        (vec![Some(Some(503)); 4], vec![SEQ; 5]),
        (vec![Some(Some(400))], vec![SEQ; 2]),
        (vec![Some(Some(400)); 2], vec![SEQ, SEQ, Some(at(1))]),
        // A dial with no cursor shows whether the server is up, and costs no replay.
        (vec![hidden; 4], vec![SEQ, SEQ, SEQ, SEQ, None, SEQ]),
        (vec![hidden; 5], vec![SEQ, SEQ, SEQ, SEQ, None, SEQ]),
        (vec![hidden, hidden, hidden, hidden, up, hidden], vec![SEQ, SEQ, SEQ, SEQ, None, SEQ, Some(at(1))]),
    ] {
        let mut world = client(json!({}));
        listen_until_stable(&mut world);
        world.say(numbered(0, at(1)));
        world.net.cut("");
        for (dial, answer) in answers.iter().enumerate() {
            world.server.refusals.extend(answer.map(refusal));
            assert!(world.run_until(MINUTE, |world| world.net.dials.len() > dial + 1));
            world.run_for(21);
        }
        world.run_for(20 * SECOND);
        let cursors = Vec::from_iter(world.net.dials[1..].iter().map(|dial| cursor_of(&dial.target.url)));
        assert_eq!(cursors, expected, "{answers:?}");
    }
}

#[test]
fn the_position_passes_an_event_that_was_acknowledged_out_of_order() {
    let mut world = client(json!({}));
    let consume = Consume::iterate().with(|offer| {
        let is_left = offer.item.id.contains("/1@") && !offer.redelivered();
        Work { takes_ms: 0, outcome: (!is_left).then_some(Outcome::Ack) }
    });
    let sub = listen_with(&mut world, json!({}), json!({ "name": "posts", "ack": "manual" }), consume);
    let events = [0, 1, 2].map(|number| numbered(number, at(number)));
    say_all(&mut world, events.clone());
    restart(&mut world);
    assert_eq!(cursor(&world), Some(100));
    say_all(&mut world, events);
    redial(&mut world);
    assert_eq!((cursor(&world), posts(&world, sub)), (Some(102), vec![0, 1, 2, 1]));
}

#[test]
fn a_legacy_gap_starts_four_events_back_however_often_they_were_replayed() {
    let mut world = client(json!({}));
    let sub = listen(&mut world, json!({}));
    for _ in 0..3 {
        say_all(&mut world, (0..10).map(|number| post(number, at(number))));
        redial(&mut world);
    }
    say_as_oldest(&mut world, &[post(20, at(20))]);
    assert_eq!(gaps(&world, sub), [json!(["cursorTooOld", at(6), at(20)])]);
}

#[test]
fn a_legacy_replay_must_hold_an_event_of_the_oldest_time_that_may_be_reordered() {
    for (second_at, is_gap) in [(at(1), false), (at(2), true)] {
        let mut world = client(json!({}));
        let sub = listen(&mut world, json!({}));
        say_all(&mut world, [post(0, at(1)), post(1, second_at)]);
        redial(&mut world);
        say_as_oldest(&mut world, &[post(1, second_at), post(2, at(MINUTE))]);
        assert_eq!(gaps(&world, sub).len(), usize::from(is_gap));
    }
}

#[test]
fn before_any_event_a_gap_is_suspected_if_the_cursor_is_past_retention_or_called_outdated() {
    const ARRIVAL_MS: u64 = 200;
    for (retention_ms, age_ms, is_outdated, first_after_us, is_gap) in [
        (None, DAY, false, 1, false),
        (None, DAY + 1, false, 1, true),
        (Some(MINUTE), MINUTE, false, 1, false),
        (Some(MINUTE), HOUR, false, 1, true),
        (Some(MINUTE), HOUR, false, 0, false),
        (None, MINUTE, true, 1, true),
    ] {
        let mut world = client(json!({ "retentionMs": retention_ms }));
        let start_us = at(ARRIVAL_MS) - age_ms * 1000;
        let sub = listen(&mut world, json!({ "cursor": start_us }));
        assert_eq!(cursor(&world), Some(start_us));
        if is_outdated {
            world.net.send(0, info("OutdatedCursor").to_string());
        }
        world.run_for(ARRIVAL_MS - world.net.latency_ms - world.time());
        let first = post(0, start_us + first_after_us);
        world.say(&first);
        let notice = is_outdated.then(|| info("OutdatedCursor"));
        say_as_oldest(&mut world, &Vec::from_iter(notice.into_iter().chain([first])));
        let gap = is_gap.then(|| json!(["cursorTooOld", start_us, start_us + first_after_us]));
        assert_eq!(gaps(&world, sub), Vec::from_iter(gap), "{retention_ms:?} {age_ms}");
        assert!(world.sub(sub).gaps().iter().all(|gap| gap["suspected"] == true));
    }
}

#[test]
fn max_catch_up_skips_only_what_is_older_and_counts_from_when_the_stream_was_last_live() {
    for (away_ms, is_gap) in [(SECOND, false), (MINUTE, false), (MINUTE + 1, true), (HOUR, true)] {
        let mut world = client(json!({}));
        let sub = listen_with(&mut world, json!({}), json!({ "maxCatchUp": MINUTE }), Consume::run(1));
        world.say(numbered(0, at(1)));
        world.call("pause", &json!({})).unwrap();
        world.run_for(away_ms);
        let line = at(world.time()) - MINUTE * 1000;
        world.call("resume", &json!({})).unwrap();
        world.beat();
        let gap = is_gap.then(|| json!(["maxCatchUp", at(1), line - 1]));
        assert_eq!(gaps(&world, sub), Vec::from_iter(gap), "{away_ms}");
        assert_eq!(cursor(&world), Some(if is_gap { line } else { 100 }));
    }
}

#[test]
fn caught_up_comes_with_the_first_event_dated_after_the_dial() {
    let mut world = client(json!({}));
    let sub = listen(&mut world, json!({ "cursor": at(0) - 1000 }));
    say_all(&mut world, [post(0, at(0) - 1), post(1, at(0))]);
    let kinds = Vec::from_iter(world.sub(sub).deliveries.iter().map(|had| had.item.kind));
    assert_eq!(kinds, [ItemKind::Event, ItemKind::CaughtUp, ItemKind::Event]);
    let events = Vec::from_iter(world.sub(sub).events().map(|had| (had.item.source, had.redelivered)));
    assert_eq!(events, [(Source::Replay, false), (Source::Live, false)]);
}

#[test]
fn silence_ends_a_replay_in_a_second_or_two_unless_the_overlap_is_still_owed() {
    for (has_event, sends_overlap, retention_ms, ends) in [
        (false, false, DAY, true),
        (true, true, DAY, true),
        (true, false, 1, true),
        (true, false, DAY, false),
    ] {
        let mut world = client(json!({ "retentionMs": retention_ms }));
        listen(&mut world, json!({}));
        say_all(&mut world, has_event.then(|| numbered(0, at(1))));
        redial(&mut world);
        say_all(&mut world, sends_overlap.then(|| numbered(0, at(1))));
        world.run_for(SECOND);
        assert_eq!(world.status()["catchUp"]["behind"], 1);
        world.run_for(SECOND);
        assert_eq!(world.status()["catchUp"]["behind"], u64::from(!ends), "{has_event} {sends_overlap}");
    }
}

#[test]
fn after_a_crash_events_are_flagged_for_as_long_as_the_servers_clock_may_be_ahead() {
    let mut world = client(json!({ "failoverRewindMs": 3000 }));
    let sub = listen_as(&mut world, "posts");
    world.say(post(0, at(1)));
    world.run_for(SECOND);
    let last_doubtful = at(world.time() + 3000);
    world.crash(0);
    world.beat();
    world.say(post(0, at(1)));
    world.run_for(2 * SECOND);
    say_all(&mut world, [post(1, last_doubtful), post(2, last_doubtful + 1)]);
    assert_eq!(Vec::from_iter(world.sub(sub).events().map(|had| had.redelivered)), [false, true, false]);
}

#[test]
fn a_checkpoint_knows_what_a_long_overtaken_event_brings_back_into_the_overlap() {
    let mut world = client(json!({}));
    let sub = listen(&mut world, json!({}));
    let event = |number: u64| post(number, at(number.max(1)));
    say_all(&mut world, [0, 2, 3, 4, 5, 1].map(event));
    restart_from_checkpoint(&mut world, sub);
    say_all(&mut world, (0..7).map(event));
    assert_eq!(posts(&world, sub), [0, 2, 3, 4, 5, 1, 6]);
}

#[test]
fn a_gap_on_the_legacy_wire_starts_where_an_overtaken_event_could_be() {
    let mut world = client(json!({}));
    let sub = listen(&mut world, json!({}));
    say_all(&mut world, [post(0, at(1)), post(2, at(20_000))]);
    redial(&mut world);
    say_as_oldest(&mut world, &[post(3, at(MINUTE))]);
    assert_eq!(gaps(&world, sub), [json!(["cursorTooOld", at(15_000), at(MINUTE)])]);
}

#[test]
fn a_replay_by_time_that_starts_with_a_lower_number_of_the_same_time_is_no_gap() {
    for (first, expected) in [(0, 0), (2, 1)] {
        let mut world = client(json!({}));
        let sub = listen(&mut world, json!({}));
        world.say(numbered(1, at(1)));
        world.server.refusals.push_back(refusal(Some(400)));
        redial(&mut world);
        next_dial(&mut world);
        assert_eq!(cursor(&world), Some(at(1)));
        say_as_oldest(&mut world, &Vec::from_iter((first..4).map(|number| numbered(number, at(1)))));
        assert_eq!(gaps(&world, sub).len(), expected, "from {first}");
    }
}

#[test]
fn a_checkpoint_lets_go_of_all_the_events_of_one_time_together() {
    let mut world = client(json!({}));
    let sub = listen(&mut world, json!({}));
    let event = |number: u64| post(number, at(number.max(1)));
    say_all(&mut world, [0, 3, 1, 2, 4, 5, 6].map(event));
    restart_from_checkpoint(&mut world, sub);
    say_all(&mut world, (0..8).map(event));
    assert_eq!(posts(&world, sub), [0, 3, 1, 2, 4, 5, 6, 7]);
}
