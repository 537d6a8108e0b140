//! Where a reconnect starts to read.

use crate::support::*;

#[test]
fn a_restart_refused_dials_and_a_second_drop_lose_nothing() {
    let (mut world, sub) = settled(json!({ "verify": true, "repair": { "pageSize": 50 } }));
    world.chat(10);
    world.net.set_reach("", Reach::Refused);
    world.net.close_all("", 1012);
    world.stream(100, 200);
    world.run_for(20 * SECOND);
    world.net.set_reach("", Reach::Open);
    assert!(world.run_until(MINUTE, |world| world.count(sub) > 60));
    assert!(world.count(sub) < 210 && world.net.cut("") == 1);
    world.chat(10);
    world.assert_whole();
    assert_eq!(world.count(sub), 220);
}

#[test]
fn events_dated_back_in_an_outage_arrive_despite_one_dated_ahead() {
    let (mut world, sub) = settled(json!({}));
    world.chat(30);
    world.publish(Note::at(world.second() + 600));
    world.run_for(SECOND);
    world.go_down();
    world.publish_many(20, 1, &Note::at(world.second() - 600));
    world.publish(Note::at(world.second() - 899));
    world.chat(5);
    world.come_back();
    world.assert_whole();
    assert_eq!(world.count(sub), 57);
}

#[test]
fn a_date_of_tomorrow_never_drags_the_cursor_forward() {
    for backdating in ["cover", "ignore"] {
        let (mut world, sub) = settled(json!({ "resume": { "backdating": backdating } }));
        world.publish(Note::at(world.second() + 86_400));
        let last = world.publish_now();
        world.run_for(100);
        world.go_down();
        assert_eq!(world.publish_now().at, last.at);
        world.chat(1);
        world.come_back();
        world.assert_whole();
        assert_eq!(world.count(sub), 4);
    }
}

#[test]
fn a_gift_wrap_dated_two_days_back_arrives_and_older_wraps_do_not_repeat() {
    let mut world = client(json!({}));
    let sub = world.follow(json!({ "kinds": [1059], "since": world.second() }));
    let wrap = |world: &mut NostrWorld, hours: u64| {
        world.publish(Note::at(world.second() - hours * 3600).kind(1059))
    };
    world.run_for(MINUTE);
    let mut wraps = vec![wrap(&mut world, 30), wrap(&mut world, 0)];
    world.run_for(MINUTE);
    world.go_down();
    wraps.push(wrap(&mut world, 47));
    world.come_back();
    world.run_for(MINUTE);
    assert_eq!(world.sub(sub).ids(), wraps.iter().map(|wrap| &*wrap.id).collect::<Vec<_>>());
}

#[test]
fn a_process_frozen_for_21_minutes_gets_each_event_once() {
    for monotonic in [Monotonic::Running, Monotonic::Stopped] {
        for relay_hangs_up in [false, true] {
            let (mut world, sub) = settled(json!({}));
            world.chat(20);
            world.freeze(21 * MINUTE, monotonic);
            world.chat(60);
            if relay_hangs_up {
                world.net.close_all("", 1000);
            }
            world.chat(1260);
            world.assert_whole();
            assert_eq!(world.count(sub), 1340);
        }
    }
}

#[test]
fn a_frame_that_sat_through_a_sleep_does_not_vouch_for_it() {
    for monotonic in [Monotonic::Running, Monotonic::Stopped] {
        let (mut world, sub) = settled(json!({}));
        world.chat(20);
        world.freeze(21 * MINUTE, monotonic);
        world.chat(1);
        world.net.close_all("", 1000);
        let backdated = world.publish(Note::at(world.second() - 600));
        world.run_for(21 * MINUTE);
        world.assert_whole();
        assert!(world.has(sub, &backdated));
    }
}

#[test]
fn a_clock_two_hours_fast_loses_nothing() {
    for was_live in [false, true] {
        let mut world = client(json!({}));
        world.clock.wall_error_ms = 2 * HOUR as i64;
        world.publish(Note::at(world.second() - 60));
        let sub = world.follow(notes());
        world.run_for(MINUTE);
        world.chat(if was_live { 20 } else { 0 });
        world.miss(100);
        world.assert_whole();
        assert_eq!(world.count(sub), if was_live { 121 } else { 101 });
    }
}

#[test]
fn a_fast_clock_does_not_hide_events_dated_back() {
    let mut world = client(json!({}));
    world.clock.wall_error_ms = 2 * HOUR as i64;
    let sub = world.follow(notes());
    world.chat(900);
    world.go_down();
    let late = world.publish(Note::at(world.second() - 600));
    world.come_back();
    world.run_for(MINUTE);
    assert!(world.has(sub, &late));
}

#[test]
fn a_date_of_tomorrow_does_not_hide_a_frame_dropped_after_it() {
    let (mut world, sub) = settled(json!({}));
    world.publish(Note::at(world.second() + 86_400));
    world.run_for(MINUTE);
    world.relay(0).drops_live = 1;
    let dropped = world.publish_now();
    world.run_for(30 * MINUTE);
    assert!(!world.has(sub, &dropped));
    world.rows_to_reconnect();
    assert!(world.has(sub, &dropped));
}

#[test]
fn a_fast_clock_does_not_skip_the_rest_of_the_newest_second() {
    let mut world = client(json!({}));
    world.clock.wall_error_ms = 2 * HOUR as i64;
    let first = world.publish_now();
    let sub = world.follow(notes());
    assert!(world.run_until(SECOND, |world| world.count(sub) == 1));
    world.go_down();
    assert_eq!(world.publish_now().at, first.at);
    world.come_back();
    world.assert_whole();
}

#[test]
fn a_clock_stepped_ahead_does_not_skip_the_rest_of_the_newest_second() {
    let mut world = client(json!({ "retry": { "initialDelayMs": 1, "jitter": false } }));
    let first = world.publish_now();
    let sub = world.follow(notes());
    assert!(world.run_until(SECOND, |world| world.count(sub) == 1));
    world.run_for(100);
    world.clock.wall_error_ms = 8 * HOUR as i64;
    // What is published now comes in a page, and so says nothing of the relay's clock.
    world.net.cut("");
    world.publish_now();
    assert!(world.run_until(SECOND, |world| world.count(sub) == 2));
    world.run_for(300);
    world.go_down();
    assert_eq!(world.publish_now().at, first.at);
    world.come_back();
    world.assert_whole();
}

#[test]
fn a_clock_stepped_an_hour_back_repeats_nothing_that_dedupe_has_let_go() {
    let (mut world, sub) = settled(json!({ "repair": { "reconcile": false }, "maxRememberedIds": 2000 }));
    world.chat(4600);
    assert!(world.sub_stats(sub)["rememberedIds"].as_u64() <= Some(2000));
    world.clock.wall_error_ms = -(HOUR as i64);
    world.chat(30);
    world.miss(100);
    world.assert_whole();
    assert_eq!(world.count(sub), 4730);
}

#[test]
fn a_quiet_subscription_downloads_at_most_two_old_events_per_reconnect() {
    for over_seconds in [1, 200] {
        let mut world = client(json!({ "repair": { "reconcile": false } }));
        world.publish_many(204, over_seconds, &Note::at(world.second() - 7200));
        let sub = world.follow(notes());
        world.run_for(65 * SECOND);
        for _ in 0..3 {
            assert!(world.rows_to_reconnect() <= 2);
        }
        world.assert_whole();
        assert_eq!(world.count(sub), 204);
    }
}

#[test]
fn a_reconnect_finds_a_frame_dropped_just_before_the_last_event_half_an_hour_ago() {
    let (mut world, sub) = settled(json!({}));
    world.relay(0).drops_live = 1;
    world.chat(3);
    world.run_for(30 * MINUTE);
    assert_eq!(world.count(sub), 2);
    world.net.cut("");
    world.assert_whole();
}

#[test]
fn a_busy_subscription_reads_only_its_horizon_again() {
    let (mut world, _) = settled(json!({ "repair": { "reconcile": false } }));
    world.chat(3000);
    assert!((960..=975).contains(&world.rows_to_reconnect()));
}

#[test]
fn ignoring_backdating_reads_only_the_last_seconds_again() {
    let (mut world, _) =
        settled(json!({ "resume": { "backdating": "ignore" }, "repair": { "reconcile": false } }));
    world.chat(600);
    assert!((6..=10).contains(&world.rows_to_reconnect()));
    world.run_for(2 * HOUR);
    assert!(world.rows_to_reconnect() <= 2);
    world.assert_whole();
}

#[test]
fn events_seen_since_the_last_audit_do_not_move_the_cursor() {
    let (mut world, _) = settled(json!({ "resume": { "backdating": "ignore" }, "audit": HOUR }));
    world.relay(0).drops_live = 1;
    world.chat(60);
    world.net.cut("");
    world.assert_whole();
}

#[test]
fn a_reconnect_delivers_nothing_that_the_limit_left_out() {
    for over_seconds in [300, 10, 1] {
        let mut world = client(json!({}));
        let history = world.publish_many(300, over_seconds, &Note::at(world.second() - 1));
        let sub = world.follow(json!({ "kinds": [1], "limit": 20 }));
        world.run_for(MINUTE);
        world.net.cut("");
        world.assert_whole();
        assert_eq!(world.sub(sub).ids(), in_relay_order(&history)[..20]);
    }
}

#[test]
fn max_catch_up_skips_what_is_older_and_names_it() {
    let mut world = client(json!({}));
    let args = json!({ "filters": notes(), "options": { "maxCatchUp": 5 * MINUTE } });
    let sub = world.subscribe(args, Consume::iterate());
    world.run_for(MINUTE);
    world.go_down();
    let first_missed = world.second() + 1;
    world.chat(3600);
    world.come_back();
    world.run_for(MINUTE);

    let [gap] = &world.sub(sub).gaps()[..] else { panic!("{:?}", world.sub(sub).gaps()) };
    let oldest =
        world.sub(sub).events().map(|event| event.item.cursor.parse::<u64>().unwrap()).min().unwrap();
    assert!(
        gap["reason"] == "maxCatchUp"
            && gap["from"].as_u64() <= Some(first_missed)
            && gap["to"] == oldest - 1
    );
    assert!((297..=301).contains(&world.count(sub)));
}

#[test]
fn items_say_how_they_arrived() {
    let mut world = client(json!({}));
    world.publish_now();
    let sub = world.follow(notes());
    world.chat(1);
    world.miss(1);
    world.assert_whole();
    let story = |delivery: &Delivery| (delivery.item.kind == ItemKind::Event).then_some(delivery.item.source);
    let sources: Vec<_> = world.sub(sub).deliveries.iter().map(story).collect();
    assert_eq!(sources, [Some(Source::Initial), None, Some(Source::Live), Some(Source::Replay), None]);
}
