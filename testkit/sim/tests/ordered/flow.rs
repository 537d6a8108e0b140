//! A full buffer and a failing handler.

use crate::support::*;

#[test]
fn an_app_at_a_tenth_of_the_event_rate_gets_everything_from_a_bounded_buffer() {
    for wire in WIRES {
        let mut world = jetstream(wire, json!({ "buffer": { "maxBytes": 200_000 } }));
        (world.net.can_pause, world.steps_left) = (false, u64::MAX);
        let sub = follow(&mut world, &json!({}), Consume::run(1).taking(10));
        world.every(1, 60_000, |world| drop(world.emit(0, 1)));
        world.run_for(6 * MINUTE);
        world.assert_kept();
        assert_eq!(numbers(world.sub(sub)), Vec::from_iter(0..60_000));
        assert!((150_000..201_000).contains(&world.sub(sub).peak_buffered.1));
        assert!(world.sub_stats(sub)["duplicates"].as_u64() < Some(12_000), "{wire:?} overlaps too much");
    }
}

#[test]
fn a_full_buffer_redials_at_half_free_from_its_newest_event_with_no_backoff() {
    let mut world = jetstream(Wire::V1, json!({ "buffer": { "maxItems": 100 } }));
    world.net.can_pause = false;
    let sub = follow(&mut world, &json!({}), Consume::run(1).taking(SECOND));
    world.emit(0, 1000);
    world.run_for(20 * MINUTE);
    world.assert_kept();
    let (app, dials) = (world.sub(sub), &world.net.dials);
    assert_eq!(query(&dials[1].target.url, "cursor"), ["199"], "the hundredth event's number");
    let started = app.events().filter(|had| had.at <= dials[1].at).count();
    assert!((50..=52).contains(&started), "{started} had started");
    let times: Vec<_> = app.events().map(|had| had.at).collect();
    assert!(dials.len() > 15 && times.windows(2).all(|pair| pair[1] - pair[0] == SECOND), "it never idles");
}

#[test]
fn a_loop_over_a_buffer_of_many_batches_redials_at_half_free_too() {
    let mut world = jetstream(Wire::V1, json!({ "buffer": { "maxItems": 600 } }));
    world.net.can_pause = false;
    let sub = follow(&mut world, &json!({}), Consume::iterate().taking(SECOND));
    world.emit(0, 700);
    world.run_for(15 * MINUTE);
    let started = world.sub(sub).events().filter(|had| had.at <= world.net.dials[1].at).count();
    assert!((300..=302).contains(&started), "{started} had started");
}

#[test]
fn a_socket_that_can_pause_is_kept_and_the_watchdog_rests() {
    let mut world = jetstream(Wire::V1, json!({ "buffer": { "maxItems": 100 } }));
    (world.net.can_pause, world.net.frame_us) = (true, 1000);
    follow(&mut world, &json!({}), Consume::run(1).taking(5 * SECOND));
    world.emit(0, 300);
    world.run_for(20 * MINUTE);
    assert_eq!(world.net.dials.len(), 1);
    world.run_for(10 * MINUTE);
    world.assert_kept();
}

fn throwing_at(event: usize, times: u32, outcome: fn(String) -> Outcome) -> Consume {
    Consume::run(1).with(move |offer| {
        let throws =
            offer.item.kind == ItemKind::Event && number(&offer.item) == event && offer.attempt <= times;
        Work { takes_ms: 10, outcome: Some(if throws { outcome("thrown".into()) } else { Outcome::Ack }) }
    })
}

#[test]
fn a_failed_handler_replays_from_the_last_acknowledgement_with_backoff() {
    let mut world = jetstream(Wire::V1, json!({ "retry": { "jitter": false } }));
    let sub = follow(&mut world, &json!({ "name": "posts" }), throwing_at(3, 3, Outcome::Replay));
    send(&mut world, 6);
    world.assert_kept();
    assert_eq!(numbers(world.sub(sub)), [0, 1, 2, 3, 3, 3, 3, 4, 5]);
    assert_eq!(waits_between_dials(&world), [1000, 2000, 4000]);
    assert!(world.net.dials[1..].iter().all(|dial| query(&dial.target.url, "cursor") == ["102"]));
}

#[test]
fn an_event_that_always_throws_ends_in_a_typed_error_and_comes_again_in_the_next_run() {
    for outcome in [Outcome::Replay as fn(_) -> _, Outcome::Retry] {
        let mut world = jetstream(Wire::V1, json!({}));
        let sub = follow(&mut world, &json!({ "name": "posts" }), throwing_at(1, u32::MAX, outcome));
        send(&mut world, 3);
        world.run_for(HOUR);
        assert_eq!(world.sub(sub).failure.as_ref().unwrap().code, ErrorCode::HandlerFailed);
        assert_eq!(numbers(world.sub(sub)), [0, 1, 1, 1, 1, 1]);

        world.subs[0].consume = Consume::run(1);
        world.crash(SECOND);
        world.assert_kept();
        assert_eq!(this_run(&world, sub), [1, 2]);
    }
}
