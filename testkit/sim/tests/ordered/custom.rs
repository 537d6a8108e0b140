//! Retries, cursors and latest values of a described protocol.

use crate::support::*;

fn waits_when_refused(retry: &Value, duration_ms: u64) -> Vec<u64> {
    let mut world = plant(&Setup::default(), json!({ "retry": retry }));
    follow(&mut world, &json!({}), Consume::run(1));
    go_down(&mut world);
    world.run_for(duration_ms);
    waits_between_dials(&world)
}

#[test]
fn retry_delays_follow_the_policy_and_jitter_never_passes_the_cap() {
    let waits = waits_when_refused(&json!({ "jitter": false }), 100 * SECOND);
    assert_eq!(waits, [0, 1, 2, 4, 8, 16, 30, 30].map(|seconds| seconds * SECOND));
    let policy = json!({ "jitter": false, "initialDelayMs": 3000, "multiplier": 3, "maxDelayMs": 20_000 });
    assert_eq!(waits_when_refused(&policy, MINUTE), [0, 3000, 9000, 20_000, 20_000]);
    let longest = waits_when_refused(&json!({}), 2 * HOUR).into_iter().max().unwrap();
    assert!((29_000..=30_000).contains(&longest));
}

#[test]
fn every_kind_of_cursor_resumes_in_the_url_and_in_a_frame() {
    for cursors in [Cursors::Sequence, Cursors::Number, Cursors::Time, Cursors::Opaque] {
        for in_url in [false, true] {
            let mut world = plant(&Setup { cursors, in_url, ..Setup::default() }, json!({}));
            let sub = follow(&mut world, &json!({}), Consume::run(1));
            world.emit(1, 1);
            send(&mut world, 2);
            go_down(&mut world);
            send(&mut world, 3);
            come_back(&mut world);
            world.assert_kept();
            assert_eq!(numbers(world.sub(sub)), [0, 1, 2, 3, 4, 5], "{cursors:?}, in the URL: {in_url}");
        }
    }
}

#[test]
fn cursors_beyond_two_to_the_53_keep_every_digit() {
    let mut world = plant(&Setup::default(), json!({}));
    world.server.first_rank = 1 << 53;
    let sub = follow(&mut world, &json!({}), Consume::run(1));
    send(&mut world, 1);
    go_down(&mut world);
    send(&mut world, 2);
    come_back(&mut world);
    world.assert_kept();
    let cursors: Vec<_> = world.sub(sub).events().map(|had| &had.item.cursor).collect();
    assert_eq!(cursors, ["9007199254740993", "9007199254740994", "9007199254740995"]);
}

#[test]
fn two_subscribers_share_the_pages_that_fill_a_hole() {
    let mut world = plant(&Setup { pages: true, shared: true, ..Setup::default() }, json!({}));
    let subs: Vec<_> =
        world.server.subscriptions().into_iter().map(|args| world.subscribe(args, Consume::run(1))).collect();
    world.run_for(MINUTE);
    send(&mut world, 1);
    world.server.drops = 10;
    send(&mut world, 11);
    world.assert_kept();
    assert!(subs.iter().all(|sub| numbers(world.sub(*sub)) == Vec::from_iter(0..12)));
    assert_eq!((world.log.calls.len(), world.net.dials.len()), (3, 1), "ten events, in pages of four");
}

#[test]
fn a_new_epoch_is_a_gap_and_its_events_are_read_from_the_start() {
    let mut world = plant(&Setup::default(), json!({}));
    let sub = follow(&mut world, &json!({}), Consume::run(1));
    send(&mut world, 3);
    world.server.begin_epoch(&mut world.net);
    world.emit(0, 2);
    world.assert_kept();
    assert_eq!(numbers(world.sub(sub)), [0, 1, 2, 3, 4]);
    let gaps = world.sub(sub).gaps();
    assert!(gaps.iter().any(|gap| gap["reason"] == "epochChanged" && gap["topic"] == TOPICS[0]));
}

/// Both topics have changed in an outage, which has just ended.
fn refreshing(slow_first_read: Option<u64>) -> (World<Plant>, Sub, usize) {
    let mut world = plant(&Setup::default(), json!({}));
    (0..2).for_each(|topic| drop(world.emit(topic, 1)));
    let sub = follow(&mut world, &json!({ "catchUp": "refreshLatest" }), Consume::run(1));
    go_down(&mut world);
    (0..2).for_each(|topic| drop(world.emit(topic, 1)));
    world.server.slow_reads.insert(0, slow_first_read);
    come_back(&mut world);
    let had = world.sub(sub).events().count();
    (world, sub, had)
}

#[test]
fn a_refresh_that_hangs_is_reported_after_two_seconds_and_the_next_is_read() {
    let (mut world, sub, had) = refreshing(Some(HOUR));
    let dials = world.net.dials.len();
    world.run_for(MINUTE);
    let [refreshed] = Vec::from_iter(world.sub(sub).events().skip(had))[..] else { panic!("one is read") };
    assert_eq!((number(&refreshed.item), refreshed.item.source), (3, Source::Refresh));
    assert!((2000..2500).contains(&(refreshed.at - world.net.dials[dials].at)));
    assert_eq!((world.report_codes().last(), world.net.dials.len()), (Some(&"repair-failed"), dials + 1));
}

#[test]
fn a_late_refresh_never_follows_a_newer_live_value() {
    let (mut world, sub, had) = refreshing(Some(1500));
    let is_read =
        |dial: &Dial| dial.released_at.is_none() && dial.sent.iter().any(|sent| sent.1.contains("read"));
    assert!(world.run_until(MINUTE, |world| world.net.dials.iter().any(is_read)));
    world.run_for(500);
    world.emit(0, 1);
    world.run_for(MINUTE);
    assert_eq!(numbers(world.sub(sub))[had..], [4, 3]);
}

#[test]
fn an_oversized_frame_is_a_gap_where_no_sequence_would_show_the_loss() {
    for (cursors, gaps) in [(Cursors::Sequence, 0), (Cursors::Number, TOPICS.len())] {
        let mut world = plant(&Setup { cursors, ..Setup::default() }, json!({ "maxFrameBytes": 1000 }));
        let sub = follow(&mut world, &json!({}), Consume::run(1));
        world.net.send(0, "{".repeat(1001));
        send(&mut world, 1);
        assert_eq!((world.sub(sub).gaps().len(), numbers(world.sub(sub))), (gaps, vec![0]));
        assert_eq!((world.report_codes(), world.net.dials.len()), (vec!["frame-too-large"], 1));
    }
}

#[test]
fn a_unit_on_a_cursor_that_is_no_time_is_refused() {
    let mut options = json!({ "url": "wss://plant.test", "protocol": Setup::default().protocol() });
    options["protocol"]["cursor"]["unit"] = "ms".into();
    let error = restitch_sim::Engine::custom(Default::default(), 0, &options.to_string()).err().unwrap();
    assert!(error.message.contains("protocol.cursor.unit"), "{error}");
}

/// Two events reach the app before the first routine commit, and two more come after a crash.
fn crash_in_the_first_second(setup: &Setup) -> (World<Plant>, Sub) {
    let mut world = plant(setup, json!({ "commitIntervalMs": 5000 }));
    let sub = world.subscribe(json!({ "topics": TOPICS[..1], "options": { "name": "n" } }), Consume::run(1));
    world.run_for(SECOND);
    send(&mut world, 2);
    world.crash(10 * SECOND);
    send(&mut world, 2);
    world.run_for(MINUTE);
    (world, sub)
}

#[test]
fn a_topics_first_cursor_is_stored_before_its_events_are_delivered() {
    let (world, sub) = crash_in_the_first_second(&Setup::default());
    assert_eq!((this_run(&world, sub), world.sub(sub).gaps()), (vec![0, 1, 2, 3], vec![]));
}

#[test]
fn a_crash_before_any_cursor_was_stored_is_a_gap() {
    let (world, sub) = crash_in_the_first_second(&Setup { in_url: true, ..Setup::default() });
    let reasons: Vec<_> = world.sub(sub).gaps().iter().map(|gap| gap["reason"].clone()).collect();
    assert_eq!(reasons, ["noCursor"]);
}

#[test]
fn a_dropped_first_event_of_a_new_epoch_is_fetched() {
    for expired in [0, 3] {
        let mut world = plant(&Setup::default(), json!({}));
        let sub = follow(&mut world, &json!({}), Consume::run(1));
        go_down(&mut world);
        world.server.begin_epoch(&mut world.net);
        world.emit(0, expired);
        world.server.expire(0);
        come_back(&mut world);
        world.run_for(MINUTE);
        world.server.drops = 1;
        send(&mut world, 2);
        world.assert_kept();
        assert_eq!(numbers(world.sub(sub)), [expired, expired + 1]);
    }
}

#[test]
fn a_subscriber_that_shares_a_replay_from_the_start_is_told_what_expired_after_its_own_cursor() {
    let mut world = plant(&Setup { cursors: Cursors::Number, shared: true, ..Setup::default() }, json!({}));
    let subs: Vec<_> = (world.server.subscriptions().into_iter().zip(["first", "second"]))
        .map(|(mut args, name)| {
            args["options"] = json!({ "name": name, "ack": "manual" });
            world.subscribe(args, unsettled())
        })
        .collect();
    world.run_for(MINUTE);
    send(&mut world, 3);
    settle(&mut world, subs[1], 0, Outcome::Ack);
    world.run_for(SECOND);
    world.server.expire(1);
    world.crash(SECOND);
    world.run_for(MINUTE);
    let reasons: Vec<_> = world.sub(subs[1]).gaps().iter().map(|gap| gap["reason"].clone()).collect();
    assert_eq!((this_run(&world, subs[1]), reasons), (vec![2], vec![json!("cursorTooOld")]));
}
