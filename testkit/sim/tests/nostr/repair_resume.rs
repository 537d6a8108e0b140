//! Where a catch-up starts.

use crate::repair_support::*;

fn following(options: Value) -> NostrWorld {
    let mut world = client(options);
    world.follow(notes());
    world.run_for(SECOND);
    world
}

fn resumes_from(world: &mut NostrWorld) -> u64 {
    outage(world, |_| {})[0].since.unwrap_or(0)
}

#[test]
fn ignoring_backdating_resumes_five_seconds_before_the_newest_event() {
    let mut world = following(json!({ "resume": { "backdating": "ignore" } }));
    world.chat(3);
    assert_eq!(resumes_from(&mut world), world.second() - 2 - 5);
}

#[test]
fn the_newest_second_is_read_again_until_the_subscription_has_surely_outlived_it() {
    for (stays_seconds, is_outlived) in [(1, false), (2, true)] {
        let mut world = following(json!({ "resume": { "horizonSeconds": 0 } }));
        world.chat(3);
        let newest = world.second();
        world.run_for(stays_seconds * SECOND);
        world.publish(Note::at(newest));
        world.run_for(100);
        let pages = outage(&mut world, |world| world.clock.wall_error_ms = 2 * HOUR as i64);
        assert_eq!(pages[0].since, Some(newest + u64::from(is_outlived)));
    }
}

#[test]
fn a_clock_stepped_ahead_does_not_move_the_horizon() {
    for events_after in [0, 1] {
        let mut world = following(json!({}));
        world.follow(json!({ "kinds": [7] }));
        world.chat(3);
        world.clock.wall_error_ms = 50 * SECOND as i64;
        world.publish_many(events_after, 1, &Note::at(world.second()));
        // Its EOSE is the last that is heard of the relay.
        world.follow(json!({ "kinds": [8] }));
        world.run_for(500);
        let horizon = world.second() - 960;
        assert_eq!(resumes_from(&mut world), horizon);
    }
}

#[test]
fn a_fast_clock_is_corrected_by_the_median_of_live_dates() {
    let mut world = client(json!({}));
    world.clock.wall_error_ms = 300 * SECOND as i64;
    world.follow(notes());
    world.run_for(SECOND);
    let now = world.second();
    world.publish_many(4, 1, &Note::at(now + 200));
    world.publish_many(5, 1, &Note::at(now));
    world.run_for(100);
    assert_eq!(resumes_from(&mut world), now - 960);
}

#[test]
fn a_filter_that_ended_before_the_horizon_is_not_read_again() {
    let mut world = client(json!({}));
    world.publish(Note::at(100));
    world.follow(json!({ "kinds": [1], "until": 100 }));
    let open = world.follow(json!({ "kinds": [7], "until": START + 100 }));
    world.run_for(25 * SECOND);
    outage(&mut world, |world| drop(world.publish(Note::at(START).kind(7))));
    assert_eq!((world.sub_stats(SUB)["pagesRead"].clone(), world.count(open)), (json!(2), 1));
}

#[test]
fn max_catch_up_names_a_gap_only_for_a_longer_outage_that_skips_something() {
    for (since, seconds, is_gap) in [(50, 10, false), (50, 11, true), (START + 1, 11, false)] {
        let mut world = client(json!({}));
        let args =
            json!({ "filters": { "kinds": [1], "since": since }, "options": { "maxCatchUp": 10 * SECOND } });
        world.subscribe(args, Consume::iterate());
        world.run_for(300);
        outage(&mut world, |world| world.run_for(seconds * SECOND));
        assert_eq!(
            gaps(&world),
            Vec::from_iter(is_gap.then(|| json!(["maxCatchUp", 50, START]))),
            "{since} {seconds}"
        );
    }
}

#[test]
fn a_relay_that_is_added_again_resumes_and_another_starts_from_the_origin() {
    let mut world = NostrWorld::nostr([Quirks::default(), Quirks::default()], json!({ "relays": url(0) }), 1);
    world.follow(notes());
    world.chat(2);
    world.call("removeRelay", &json!({ "url": url(0) })).unwrap();
    for (relay, since) in [(1, None), (0, Some(START + 2 - 960))] {
        let before = world.relay(relay).requests(Purpose::Page).count();
        world.call("addRelay", &json!({ "url": url(relay) })).unwrap();
        world.run_for(SECOND);
        assert_eq!(world.relay(relay).requests(Purpose::Page).nth(before).unwrap().filters[0].since, since);
    }
}

#[test]
fn the_checkpoint_of_live_events_moves_each_second_or_each_256_events() {
    let mut world = following(json!({}));
    world.run_for(SECOND);
    let moves = |world: &NostrWorld| {
        let mut checkpoints: Vec<_> = world.sub(SUB).events().map(Delivery::checkpoint).collect();
        checkpoints.dedup();
        checkpoints.len()
    };
    world.chat(5);
    assert!(moves(&world) >= 4);
    let before = moves(&world);
    let now = world.second();
    (1..=300).for_each(|_| drop(world.publish(Note::at(now))));
    world.run_for(100);
    assert!(moves(&world) <= before + 2);
}
