//! Reading holes past caps, crowds and failures.

use crate::support::*;

fn every_kind_of_relay() -> impl Iterator<Item = Quirks> {
    (0..8).map(|bits| Quirks {
        exclusive_until: bits & 1 > 0,
        ties_by_arrival: bits & 2 > 0,
        hints: bits & 4 > 0,
        ..Quirks::default()
    })
}

#[test]
fn twelve_hundred_missed_events_arrive_past_a_silent_cap() {
    for quirks in every_kind_of_relay() {
        let (mut world, sub) = settled_on([quirks], json!({ "repair": { "pageSize": 1000 } }));
        world.miss(1200);
        world.assert_whole();
        assert_eq!(world.count(sub), 1200);
    }
}

#[test]
fn a_limited_subscription_repairs_in_full_across_a_drop_and_only_then_is_caught_up() {
    let mut world = client(json!({}));
    world.publish_many(100, 100, &Note::at(world.second() - 1));
    let sub = world.follow(json!({ "kinds": [1], "limit": 20 }));
    world.run_for(MINUTE);
    world.miss(1200);
    assert!(world.run_until(MINUTE, |world| world.count(sub) >= 520));
    assert_eq!(world.net.cut(""), 1);
    world.assert_whole();
    let items = world.sub(sub).deliveries.iter().enumerate();
    let caught_up: Vec<_> =
        items.filter(|item| item.1.item.kind == ItemKind::CaughtUp).map(|item| item.0).collect();
    assert_eq!(caught_up, [20, 1221]);
}

#[test]
fn a_first_load_is_paged_past_the_cap() {
    for quirks in every_kind_of_relay() {
        let mut world = NostrWorld::nostr([quirks], json!({}), 1);
        world.publish_many(1200, 400, &Note::at(world.second()));
        let all = world.follow(notes());
        let limited = world.follow(json!({ "kinds": [1], "limit": 1100 }));
        world.assert_whole();
        assert_eq!((world.count(all), world.count(limited)), (1200, 1100));
    }
}

#[test]
fn the_log_counts_the_events_of_each_page() {
    let mut world = client(json!({ "log": true }));
    world.publish_many(7, 100, &Note::at(world.second() - 1));
    world.follow(notes());
    world.assert_whole();
    let mut entries = world.log.entries.iter().map(|entry| serde_json::from_str::<Value>(entry).unwrap());
    let first_page = entries.find(|entry| entry["type"] == "page");
    assert_eq!(first_page.unwrap()["count"], 7);
}

#[test]
fn a_dense_filter_does_not_hide_a_sparse_one() {
    let mut world = client(json!({}));
    let sub = world.follow(json!([{ "kinds": [1] }, { "kinds": [7] }]));
    for _ in 0..2 {
        world.publish_many(1200, 60, &Note::at(world.second()));
        world.publish_many(10, 500, &Note::at(world.second()).kind(7));
        world.come_back();
        world.assert_whole();
        world.go_down();
    }
    assert_eq!(world.count(sub), 2420);
}

#[test]
fn a_flapping_link_never_restarts_a_walk() {
    let (mut world, sub) = settled(json!({}));
    world.net.frame_us = 2000;
    world.go_down();
    world.run_for(6 * HOUR);
    let newest = world.second() - HOUR / SECOND;
    world.publish_many(20_000, 5 * 3600, &Note::at(newest));
    let before = world.pages().len();
    for _ in 0..60 {
        world.net.set_reach("", Reach::Open);
        world.run_for(10 * SECOND);
        world.go_down();
        world.run_for(2 * SECOND - 1);
    }
    assert_eq!(world.count(sub), 20_000);

    let is_deep = |filter: &&Filter| filter.since < Some(newest - 3600);
    let filters = world.pages().into_iter().skip(before).map(|page| &page.filters[0]);
    let tops: Vec<_> = filters.filter(is_deep).map(|filter| filter.until.unwrap_or(u64::MAX)).collect();
    // A new connection asks for one second more, until it has seen that `until` is inclusive.
    assert!(tops.windows(2).all(|pair| pair[1].saturating_sub(1) <= pair[0]), "{tops:?}");
    assert!(world.net.dials.len() > 720 && tops.len() > 40);
    world.come_back();
    world.assert_whole();
}

/// Misses ten events, a crowd in one second, and ten more.
fn miss_a_crowd(quirks: Quirks, filters: Value, crowd: u64) -> (NostrWorld, Sub, u64) {
    let mut world = NostrWorld::nostr([quirks], json!({}), 1);
    let sub = world.follow(filters);
    world.run_for(MINUTE);
    world.go_down();
    world.chat(10);
    let second = world.second() + 1;
    world.run_for(SECOND);
    (0..crowd).for_each(|index| drop(world.publish(Note::at(second).kind(1 + index % 2 * 6).tag("t", "a"))));
    world.chat(10);
    world.come_back();
    world.run_for(2 * MINUTE);
    assert_eq!(judge(&world), Ok(()));
    (world, sub, second)
}

#[test]
fn a_second_too_crowded_to_read_is_named_and_older_events_arrive() {
    for (quirks, crowd) in every_kind_of_relay().zip([600, 700].into_iter().cycle()) {
        let (world, sub, second) = miss_a_crowd(quirks, json!({}), crowd);
        let gaps: Vec<_> = world.sub(sub).gaps().iter().map(|gap| json!([gap["from"], gap["to"]])).collect();
        assert_eq!(gaps, [json!([second, second])]);
        assert_eq!(world.count(sub), 520);
    }
}

#[test]
fn a_crowded_second_is_read_another_way_where_there_is_one() {
    for (quirks, filter) in [
        (Quirks { cap: 5000, ..Quirks::default() }, json!({})),
        (Quirks { nip77: Nip77::Supported, ..Quirks::default() }, json!({})),
        (Quirks::default(), json!({ "kinds": [1, 7] })),
    ] {
        let (world, sub, _) = miss_a_crowd(quirks, filter, 700);
        assert_eq!((world.count(sub), world.sub(sub).gaps()), (720, vec![]));
    }
}

#[test]
fn live_events_that_slip_into_a_capped_page_do_not_end_or_skip_its_walk() {
    for (count, seconds_back) in [(1, 800), (120, 0)] {
        let mut world =
            NostrWorld::nostr([Quirks { cap: 100, query_ms: 500, ..Quirks::default() }], json!({}), 1);
        world.publish_many(300, 300, &Note::at(world.second() - 10));
        world.follow(notes());
        assert!(world.run_until(MINUTE, |world| !world.pages().is_empty()));
        world.publish_many(count, 3, &Note::at(world.second() - seconds_back));
        world.assert_whole();
    }
}

#[test]
fn a_query_that_fails_with_a_notice_and_a_plain_eose_is_read_again() {
    let mut world = client(json!({}));
    world.publish_many(30, 30, &Note::at(world.second()));
    world.relay(0).spoil(Purpose::Page, 1, Mishap::FailQuietly);
    world.follow(notes());
    assert!(world.run_until(MINUTE, |world| !world.pages().is_empty()));
    world.publish_now();
    world.assert_whole();
}

#[test]
fn a_drop_while_waiting_for_eose_ends_the_wait_at_once() {
    for purpose in [Purpose::Live, Purpose::Page] {
        let mut world = client(json!({}));
        world.publish_now();
        world.relay(0).spoil(purpose, 1, Mishap::NoEose);
        let sub = world.follow(notes());
        world.run_for(2 * SECOND);
        world.net.cut("");
        let caught_up = world.request_on(sub, "caughtUp", json!({})).unwrap();
        world.wait(caught_up).unwrap();
        assert!(world.time() < 4 * SECOND);
        world.assert_whole();
        assert_eq!(world.report_codes(), ["connection-lost"]);
    }
}

#[test]
fn unsubscribing_while_waiting_for_eose_ends_the_wait_at_once() {
    for purpose in [Purpose::Live, Purpose::Page] {
        let mut world = client(json!({}));
        world.relay(0).spoil(purpose, 1, Mishap::NoEose);
        let sub = world.follow(notes());
        let caught_up = world.request_on(sub, "caughtUp", json!({})).unwrap();
        world.run_for(2 * SECOND);
        let closed = world.unsubscribe(sub);
        assert_eq!(world.answer(closed), Some(Ok(Value::Null)));
        assert_eq!(world.answer(caught_up).unwrap().unwrap_err().code, ErrorCode::Closed);
        world.run_for(100);
        assert_eq!(world.relay(0).open_subscriptions(), 0);
        world.run_for(MINUTE);
        assert_eq!(world.report_codes(), [] as [&str; 0]);
    }
}

#[test]
fn a_withheld_eose_leads_to_a_bounded_fallback_and_a_late_one_is_not_taken_for_its() {
    let (mut world, sub) = settled(json!({}));
    world.chat(1);
    let mut mishaps = [Mishap::LateEose(26 * SECOND), Mishap::LateEose(10 * SECOND)].into_iter();
    world.relay(0).set_trouble(move |request| (request.purpose != Purpose::Probe).then(|| mishaps.next())?);
    let before = world.relay(0).tally.requests.len();
    world.miss(1200);
    world.assert_whole();

    let requests = world.server.relays[0].tally.requests[before..].iter();
    let requests: Vec<_> = requests.filter(|request| request.purpose != Purpose::Probe).collect();
    let [live, fallback, first_page, ..] = requests[..] else { panic!("{requests:?}") };
    assert_eq!(fallback.at, live.at + 25 * SECOND);
    assert!(
        fallback.filters[0].limit <= Some(500) && fallback.filters[0].since == first_page.filters[0].since
    );
    assert!(first_page.at > fallback.at + 10 * SECOND, "repair began before the fallback's own EOSE");
    assert_eq!(world.count(sub), 1201);
}

#[test]
fn three_failed_http_pages_lead_to_the_fallback_and_the_floor_stays_pinned() {
    let (mut world, sub) = settled(json!({ "repair": { "page": true } }));
    world.chat(5);
    world.relay(0).set_trouble(|request| request.by_http.then_some(Mishap::Close("")));
    let (before, floor) = (world.pages().len(), world.second() - 1865);
    world.miss(1200);
    world.run_for(MINUTE);
    let sources: Vec<_> = world.pages()[before..].iter().map(|page| page.by_http).collect();
    assert_eq!(sources[..5], [true, true, true, false, true]);
    assert_eq!(world.pages()[before + 3].filters[0].since, Some(floor));
    assert_eq!((world.count(sub), &world.status()["state"]), (505, &json!("connected")));

    // Live events carry the cursor far past the hole, and another recovery begins.
    world.chat(3600);
    world.net.cut("");
    world.run_for(MINUTE);
    world.relay(0).set_trouble(|_| None);
    world.assert_whole();
    assert_eq!(world.count(sub), 4805);
}

#[test]
fn an_http_page_is_aborted_on_reset_and_at_its_deadline() {
    let mut world = client(json!({ "repair": { "page": true } }));
    world.publish_now();
    world.relay(0).spoil(Purpose::Page, 2, Mishap::Ignore);
    world.follow(notes());
    world.run_for(5 * SECOND);
    world.net.cut("");
    world.assert_whole();
    assert_eq!(world.log.aborts, [5 * SECOND, world.pages()[1].at + 25 * SECOND]);
}

#[test]
fn the_buzz_source_goes_live_with_no_history_and_then_reads_its_lookback_by_http() {
    let (mut world, sub) = settled(json!({ "signer": true, "repair": { "source": "buzz" } }));
    world.chat(5);
    let (before, floor) = (world.pages().len(), world.second() - 1865);
    world.miss(1200);
    world.assert_whole();
    let live = world.server.relays[0].requests(Purpose::Live).last().unwrap();
    let pages = &world.pages()[before..];
    assert!(live.filters[0].limit == Some(0) && live.at < pages[0].at);
    assert!(pages.iter().all(|page| page.by_http && page.filters[0].since == Some(floor)));
    assert_eq!((pages.len(), world.count(sub), world.calls("sign")), (3, 1205, world.pages().len()));
}

#[test]
fn a_backdated_live_event_at_the_end_of_a_capped_page_does_not_skip_its_walk() {
    let mut world = NostrWorld::nostr([Quirks { cap: 100, ..Quirks::default() }], json!({}), 1);
    world.publish_many(300, 300, &Note::at(world.second() - 10));
    world.relay(0).spoil(Purpose::Page, 1, Mishap::LateEose(5 * SECOND));
    world.follow(notes());
    world.run_for(2 * SECOND);
    world.publish(Note::at(world.second() - 800));
    world.assert_whole();
}

#[test]
fn an_older_event_published_between_two_pages_proves_no_cap() {
    let mut world = client(json!({}));
    world.publish_many(2, 1, &Note::at(world.second() - 10));
    let sub = world.follow(notes());
    assert!(world.run_until(MINUTE, |world| world.pages().len() == 2));
    world.publish(Note::at(world.second() - 60));
    world.assert_whole();
    assert_eq!((world.count(sub), world.sub(sub).gaps().len()), (3, 0));
}

#[test]
fn live_events_in_page_after_page_are_not_taken_for_a_relay_without_order() {
    let mut world = NostrWorld::nostr([Quirks { cap: 50, query_ms: 400, ..Quirks::default() }], json!({}), 1);
    world.publish_many(51, 1, &Note::at(world.second() + 6));
    let sub = world.follow(notes());
    world.stream(100, 40);
    world.run_for(MINUTE);
    assert_eq!(judge(&world), Ok(()));
    assert_eq!(Vec::from_iter(world.sub(sub).gaps().iter().map(|gap| &gap["reason"])), ["crowded"]);
}

#[test]
fn a_limit_leaves_no_hole_above_what_a_fallback_has_shown() {
    let mut world = client(json!({}));
    let shown = world.publish(Note::at(world.second() - 60));
    world.relay(0).spoil(Purpose::Live, 2, Mishap::NoEose);
    let sub = world.follow(json!([{ "kinds": [1], "limit": 1 }]));
    assert!(world.run_until(MINUTE, |world| world.has(sub, &shown)));
    world.go_down();
    world.publish_many(3, 3, &Note::at(world.second() - 40));
    world.come_back();
    world.assert_whole();
    assert_eq!(world.count(sub), 4);
}
