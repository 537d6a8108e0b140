//! Backoff, the watchdog and the device's signals.

use restitch_core::{Action, Input, Now};

use crate::jetstream_stage::*;

/// A dial's round trip.
const OPENED_MS: u64 = 40;

fn waits(world: &Stage) -> Vec<u64> {
    world.net.dials.windows(2).map(|pair| pair[1].at - pair[0].released_at.unwrap()).collect()
}

fn relay(mut options: Value) -> Stage {
    options["relays"] = ONE.into();
    options["limits"]["fetch"] = false.into();
    World::puppet(Engine::nostr, options)
}

#[test]
fn a_quiet_socket_is_kept_only_while_it_answers_pings() {
    for (answers_pings, released_at) in [(true, None), (false, Some(OPENED_MS + 20_000 + 10_000))] {
        let mut world = client(json!({}));
        world.net.answers_pings = answers_pings;
        listen_until_stable(&mut world);
        assert_eq!(world.net.dials[0].released_at, released_at);
    }
}

#[test]
fn the_silence_before_a_probe_counts_from_the_answer_to_the_last() {
    let mut world = client(json!({ "watchdog": { "probeAfterMs": 960 } }));
    listen_until_stable(&mut world);
    assert_eq!(world.net.dials[0].pings, 60, "a wait and a round trip take a second");
}

#[test]
fn a_socket_that_cannot_ping_is_replaced_a_minute_after_its_last_frame() {
    let mut world = client(json!({}));
    listen(&mut world, json!({}));
    world.run_for(10 * SECOND);
    let heard_at = world.time() + world.net.latency_ms;
    world.say(post(0, at(1)));
    next_dial(&mut world);
    assert_eq!(world.net.dials[0].released_at, Some(heard_at + MINUTE));
}

#[test]
fn a_timer_that_is_over_a_second_late_gives_the_socket_a_second_more() {
    for (late_ms, grace_ms) in [(1000, 0), (1001, 1000), (MINUTE, 1000)] {
        let mut world = client(json!({}));
        (world.net.can_ping, world.net.answers_pings) = (true, false);
        listen(&mut world, json!({}));
        world.run_for(25 * SECOND);
        let wakes_at = OPENED_MS + 30_000 + late_ms;
        world.freeze(wakes_at - world.time(), Monotonic::Running);
        next_dial(&mut world);
        assert_eq!(world.net.dials[0].released_at, Some(wakes_at + grace_ms));
    }
}

#[test]
fn back_online_a_socket_has_three_seconds_unless_it_is_new_and_cannot_be_probed() {
    for (can_ping, age_ms, is_doubted) in [(true, 100, true), (false, 1999, false), (false, 2000, true)] {
        let mut world = client(json!({}));
        (world.net.can_ping, world.net.answers_pings) = (can_ping, false);
        listen(&mut world, json!({}));
        world.run_for(age_ms - world.time());
        world.signal(Signal::Online);
        world.run_for(10 * SECOND);
        assert_eq!(world.net.dials[0].released_at, is_doubted.then_some(age_ms + 3000), "{age_ms}");
    }
}

#[test]
fn back_online_a_hanging_dial_is_made_again_unless_it_has_just_begun() {
    for (age_ms, dials) in [(1999, 1), (2000, 2)] {
        let mut world = client(json!({}));
        world.net.set_reach("", Reach::Silent);
        listen(&mut world, json!({}));
        world.run_for(age_ms - world.time());
        world.signal(Signal::Online);
        world.beat();
        assert_eq!(world.net.dials.len(), dials);
    }
}

#[test]
fn offline_a_drop_is_redialled_at_once_and_then_at_the_slowest_rate() {
    for (signal, expected) in [(Signal::Offline, [0, 30_000, 30_000]), (Signal::Online, [0, 1000, 2000])] {
        let mut world = client(json!({}));
        listen_until_stable(&mut world);
        world.signal(signal);
        world.beat();
        unplug(&mut world);
        world.run_for(70 * SECOND);
        assert_eq!(waits(&world)[..3], expected);
    }
}

#[test]
fn a_server_that_keeps_restarting_is_backed_off_from_like_any_other() {
    let mut world = client(json!({ "retry": { "restartSpreadMs": 0 } }));
    listen(&mut world, json!({}));
    for _ in 0..3 {
        world.net.close_all("", 1012);
        next_dial(&mut world);
    }
    assert_eq!(waits(&world), [0, 2000, 4000]);
}

#[test]
fn a_lost_connection_is_reported_with_how_far_it_got() {
    let mut world = client(json!({}));
    world.server.refusals.extend([None, Some(503)].map(refusal));
    listen(&mut world, json!({}));
    world.run_for(5 * SECOND);
    world.net.close(2, 4000, "bye");
    world.beat();
    assert_eq!(
        Vec::from_iter(world.log.reports.iter().map(|report| report.1.to_string())),
        [
            "connection-lost: the dial failed",
            "connection-lost: the server refused the upgrade with HTTP 503",
            "connection-lost: the connection closed with code 4000: bye",
        ]
    );
}

#[test]
fn a_clock_reading_that_arrives_out_of_order_does_not_shorten_a_backoff() {
    let now = |monotonic_ms| Now { monotonic_ms, wall_ms: EPOCH_MS };
    let options = json!({ "urls": ONE, "retry": { "jitter": false } });
    let mut engine = Engine::jetstream(now(5000), 1, &options.to_string()).unwrap();
    engine.request(now(5000), 1, "subscribe", r#"{"filter":{}}"#).unwrap();
    let dialled = |action| if let Action::Dial { socket, .. } = action { Some(socket) } else { None };
    let socket = std::iter::from_fn(|| engine.poll_action()).filter_map(dialled).last().unwrap();
    engine.handle(now(4900), Input::Closed { socket, close: refusal(None) });
    let mut actions = std::iter::from_fn(|| engine.poll_action());
    assert!(actions.any(|action| matches!(action, Action::WakeAt(Some(6000)))));
}

#[test]
fn a_relay_may_be_silent_while_the_signer_is_asked() {
    let watchdog = json!({ "probeAfterMs": 1000, "probeTimeoutMs": 1000 });
    let mut world = relay(json!({ "signer": true, "watchdog": watchdog }));
    world.server.answers.insert("sign", [None].into());
    world.subscribe(json!({ "filters": [{ "kinds": [1] }] }), Consume::run(1));
    world.beat();
    let request = world.heard().remove(0);
    world.say(json!(["AUTH", "challenge"]));
    world.say(json!(["CLOSED", request[1], "auth-required: members only"]));
    world.run_for(5 * SECOND);
    assert_eq!((world.log.calls.len(), world.net.dials[0].released_at), (1, None));
}

#[test]
fn frames_keep_to_the_allowance_which_one_burst_of_refusals_halves_once() {
    for (refusals, allowance) in [(0, 20), (1, 10), (3, 10)] {
        let mut world =
            relay(json!({ "verify": false, "limits": { "maxFrames": 20, "frameWindowMs": 1000 } }));
        world.beat();
        say_all(&mut world, vec![json!(["NOTICE", "rate-limited: slow down"]); refusals]);
        world.run_for(5 * SECOND);
        for number in 0..45 {
            let event = json!({
                "id": format!("{number:064}"), "pubkey": "1".repeat(64), "sig": "2".repeat(128),
                "kind": 1, "created_at": EPOCH_MS / 1000, "tags": [], "content": "",
            });
            world.request("publish", &json!({ "event": event })).unwrap();
        }
        for _ in 0..2 {
            world.run_for(SECOND);
            assert_eq!(world.heard().len(), allowance);
        }
    }
}
