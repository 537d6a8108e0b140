//! Retries, the watchdog and generations.

use restitch_core::Signal;

use crate::support::*;

fn waits_when_refused(retry: &Value, duration_ms: u64) -> Vec<u64> {
    let (mut world, _) = settled(json!({ "retry": retry }));
    world.go_down();
    world.run_for(duration_ms);
    world.waits_between_dials()
}

#[test]
fn delays_double_from_an_immediate_retry_up_to_the_cap() {
    let waits = waits_when_refused(&json!({ "jitter": false }), 125 * SECOND);
    assert_eq!(waits, [0, 1, 2, 4, 8, 16, 30, 30, 30].map(|seconds| seconds * SECOND));
}

#[test]
fn the_first_delay_the_multiplier_and_the_cap_can_be_set() {
    let retry = json!({ "jitter": false, "initialDelayMs": 3000, "multiplier": 3, "maxDelayMs": 20_000 });
    assert_eq!(waits_when_refused(&retry, MINUTE), [0, 3000, 9000, 20_000, 20_000]);
}

#[test]
fn jitter_stays_on_at_the_cap_and_never_passes_it() {
    let waits = waits_when_refused(&json!({}), 2 * HOUR);
    for (wait, middle) in waits[1..6].iter().zip([1000, 2000, 4000, 8000, 16_000]) {
        assert!((middle * 3 / 4..=middle * 5 / 4).contains(wait), "{wait} is far from {middle}");
    }
    let capped = &waits[6..];
    assert!(capped.iter().all(|wait| (22_500..=30_000).contains(wait)), "{capped:?}");
    assert!(capped.iter().collect::<std::collections::HashSet<_>>().len() > capped.len() * 3 / 4);
}

#[test]
fn spent_attempts_fail_with_a_typed_error_until_resume() {
    let mut world = client(json!({ "retry": { "maxAttempts": 4 } }));
    world.net.set_reach("", Reach::Refused);
    let sub = world.follow(notes());
    world.run_for(HOUR);
    assert_eq!(world.net.dials.len(), 4);
    assert_eq!(world.status()["state"], "failed");
    assert_eq!(world.sub(sub).failure.as_ref().map(|error| error.code), Some(ErrorCode::RetriesExhausted));

    world.net.set_reach("", Reach::Open);
    world.call("resume", &json!({})).unwrap();
    world.call("connected", &json!({})).unwrap();
}

#[test]
fn an_unanswered_dial_is_given_up_after_ten_seconds() {
    let mut world = client(json!({}));
    world.net.set_reach("", Reach::Silent);
    world.run_for(15 * SECOND);
    assert_eq!(world.net.dials[0].released_at, Some(10 * SECOND));
    assert_eq!(world.net.dials.len(), 2);
}

#[test]
fn an_hour_of_refusals_is_retried_at_the_cap_and_then_repaired() {
    for was_healthy in [false, true] {
        let mut world = client(json!({}));
        let subs = [world.follow(notes()), world.follow(json!({ "kinds": [1, 7] }))];
        world.run_for(if was_healthy { 2 * MINUTE } else { 0 });
        world.go_down();
        world.chat(3600);
        world.net.set_reach("", Reach::Open);
        world.assert_whole();
        assert_eq!(subs.map(|sub| world.count(sub)), [3600; 2]);
        assert!(world.waits_between_dials()[7..].iter().all(|wait| (22_500..=30_000).contains(wait)));
    }
}

#[test]
fn only_a_stable_connection_resets_the_backoff() {
    let mut world = client(json!({ "retry": { "jitter": false } }));
    world.net.set_reach("", Reach::Reset);
    world.run_for(40 * MINUTE);
    assert!(world.waits_between_dials()[5..].iter().all(|wait| *wait == 30 * SECOND));

    world.net.set_reach("", Reach::Open);
    for (uptime_ms, next_wait) in [(59 * SECOND, 30 * SECOND), (61 * SECOND, 0)] {
        world.call("connected", &json!({})).unwrap();
        world.run_for(uptime_ms);
        world.net.cut("");
        world.run_for(1);
        world.call("connected", &json!({})).unwrap();
        assert_eq!(world.waits_between_dials().last(), Some(&next_wait));
    }
}

#[test]
fn a_thousand_clients_spread_their_dials_over_ten_seconds_after_a_restart() {
    let mut per_second = [0; 10];
    for seed in 0..1000 {
        let mut world = NostrWorld::nostr([Quirks::default()], json!({}), seed);
        world.run_for(65 * SECOND);
        world.net.close_all("", 1012);
        world.run_for(11 * SECOND);
        per_second[(world.waits_between_dials()[0].saturating_sub(1) / SECOND) as usize] += 1;
    }
    assert!(per_second.iter().all(|dials| (60..=150).contains(dials)), "{per_second:?}");
}

#[test]
fn a_half_open_socket_is_replaced_within_thirty_seconds() {
    let (mut world, sub) = settled(json!({}));
    world.chat(5);
    let failed_at = world.time();
    world.net.half_open("");
    world.chat(100);
    world.assert_whole();
    assert!(world.net.dials[1].at <= failed_at + 30 * SECOND);
    assert_eq!((world.count(sub), world.net.dials.len()), (105, 2));
}

#[test]
fn a_socket_that_goes_half_open_during_replay_is_replaced_as_soon() {
    let (mut world, sub) = settled(json!({}));
    world.miss(1200);
    assert!(world.run_until(MINUTE, |world| world.count(sub) >= 500));
    let failed_at = world.time();
    world.net.half_open("");
    assert!(
        world.run_until(MINUTE, |world| world.net.held() == 0
            || world.net.dials.last().unwrap().at > failed_at)
    );
    assert!(world.time() <= failed_at + 30 * SECOND);
    world.assert_whole();
    assert_eq!(world.count(sub), 1200);
}

#[test]
fn a_relay_that_sends_events_and_ignores_probes_stays_connected() {
    let (mut world, _) = settled(json!({}));
    world.relay(0).spoil(Purpose::Probe, usize::MAX, Mishap::Ignore);
    world.stream(25 * SECOND, 160);
    world.run_for(HOUR);
    assert!(world.relay(0).tally.mishaps.len() > 100);
    assert_eq!(world.net.dials.len(), 1);
}

#[test]
fn an_idle_connection_stays_up_and_wakes_only_for_its_heartbeat() {
    let without_nip77 = Quirks { info: Some(json!({ "supported_nips": [1] })), ..Quirks::default() };
    let mut world = NostrWorld::nostr([without_nip77], json!({}), 1);
    world.subscribe(json!({ "filters": notes(), "options": { "name": "idle" } }), Consume::run(1));
    world.run_for(2 * MINUTE);
    let activity = |world: &NostrWorld| {
        let probes = world.server.relays[0].requests(Purpose::Probe).count();
        [
            probes,
            world.log.timers.len(),
            world.server.relays[0].tally.requests.len(),
            world.log.statuses.len(),
        ]
    };
    let before = activity(&world);
    world.run_for(HOUR);
    let after = activity(&world);
    let [probes, wakes, requests, statuses] = std::array::from_fn(|at| after[at] - before[at]);
    assert!((175..=180).contains(&probes), "{probes} probes");
    assert_eq!((wakes, requests, statuses, world.net.dials.len()), (probes, probes, 0, 1));
}

#[test]
fn late_timers_alone_never_condemn_a_socket() {
    for every_ms in [5 * SECOND, 10 * MINUTE] {
        let (mut world, _) = settled(json!({}));
        world.clock.timer_grain_ms = MINUTE;
        world.stream(every_ms, HOUR / every_ms);
        world.run_for(HOUR);
        world.assert_whole();
        assert_eq!(world.net.dials.len(), 1, "with an event every {every_ms} ms");
    }
}

#[test]
fn waking_from_eight_hours_of_sleep_resubscribes_promptly_with_no_burst_of_timers() {
    let (mut world, sub) = settled(json!({}));
    world.chat(3);
    world.freeze(8 * HOUR, Monotonic::Stopped);
    world.server.relays[0].end_subscriptions(&mut world.net, None);
    world.stream(MINUTE, 470);
    world.run_for(8 * HOUR);
    let (woke_at, timers) = (world.time(), world.log.timers.len());
    assert!(world.run_until(25 * SECOND, |world| world.count(sub) == 473));
    assert!(world.log.timers[timers..].iter().filter(|at| **at < woke_at + SECOND).count() <= 2);
    world.assert_whole();
}

#[test]
fn five_signals_of_one_network_change_cause_one_probe_and_one_dial() {
    let (mut world, _) = settled(json!({}));
    let (changed_at, sent) = (world.time(), world.net.dials[0].sent.len());
    world.net.half_open("");
    world.every(100, 5, |world| world.signal(Signal::Online));
    world.chat(10);
    world.assert_whole();
    assert_eq!(world.net.dials[0].sent.len(), sent + 1);
    assert_eq!((world.net.dials.len(), world.net.held()), (2, 1));
    assert!(world.net.dials[1].at < changed_at + 5 * SECOND);
}

#[test]
fn input_from_a_retired_socket_changes_nothing() {
    let (mut world, sub) = settled(json!({}));
    world.publish_now();
    world.request("pause", &json!({})).unwrap();
    world.request("resume", &json!({})).unwrap();
    world.assert_whole();
    assert!(world.net.stale_inputs >= 2, "an event and a close came from the old socket");
    assert_eq!((world.net.dials.len(), world.count(sub)), (2, 1));
    assert_eq!(world.report_codes(), [] as [&str; 0]);
}

#[test]
fn closing_lets_go_of_every_socket_lock_and_timer() {
    let (mut world, sub) = settled(json!({}));
    world.subscribe(json!({ "filters": notes(), "options": { "name": "kept" } }), Consume::run(1));
    world.chat(3);
    world.call("close", &json!({})).unwrap();
    let timers = world.log.timers.len();
    world.run_for(HOUR);
    assert!(world.sub(sub).ended && world.store.held_locks().is_empty());
    assert_eq!((world.net.held(), world.log.timers.len()), (0, timers));
}
