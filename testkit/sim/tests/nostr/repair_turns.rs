//! Whose page is read when, and how long `caughtUp` waits for a relay.

use crate::repair_support::*;

fn slow() -> Quirks {
    Quirks { query_ms: 500, ..Quirks::default() }
}

#[test]
fn four_pages_are_in_flight_and_the_foreground_and_queries_go_first() {
    let mut world = NostrWorld::nostr([slow()], json!({}), 1);
    let channels = |numbers: std::ops::Range<usize>| Value::from_iter(numbers.map(|n| channel(n)[0].clone()));
    world.follow(channels(0..8));
    world.run_for(100);
    let foreground = world.follow(channel(8));
    world.request_on(foreground, "setForeground", json!({})).unwrap();
    world.run_for(700);
    world.request("query", &json!({ "filters": channel(9) })).unwrap();
    world.run_for(100);
    assert_eq!(world.pages().len(), 4);
    world.run_for(2 * SECOND);
    let order: Vec<_> = world.pages().iter().map(|page| page.filters[0].tags[0].1[0].clone()).collect();
    assert_eq!(order.concat(), "0123894567");
}

#[test]
fn pages_keep_to_the_frame_allowance() {
    let mut world = NostrWorld::nostr([capped(10)], json!({ "limits": { "maxFrames": 3 } }), 1);
    world.publish_many(40, 40, &Note::at(100));
    world.follow(notes());
    world.run_for(4 * SECOND);
    assert_eq!(frames(&world, "REQ").len(), 3);
}

#[test]
fn a_page_is_half_the_buffer_and_a_stalled_app_is_read_no_more() {
    let mut world = client(json!({ "buffer": { "maxItems": 40 } }));
    world.publish_many(100, 100, &Note::at(200));
    world.subscribe(json!({ "filters": notes() }), Consume::iterate().taking(HOUR));
    world.run_for(SECOND);
    assert!(world.pages().len() <= 2 && world.pages()[0].filters[0].limit == Some(20));
}

#[test]
fn a_first_page_waits_up_to_a_second_for_another_subscription_to_share_it() {
    for (eose_ms, shares) in [(500, true), (1500, false)] {
        let mut world = client(json!({}));
        let mut mishaps = [None, Some(Mishap::LateEose(eose_ms))].into_iter();
        world.relay(0).set_trouble(move |_| mishaps.next().flatten());
        let subs =
            [notes(), json!([{ "kinds": [1] }, { "kinds": [7] }])].map(|filters| world.follow(filters));
        world.run_for(1400);
        assert!(is_caught_up(&world, SUB));
        world.run_for(SECOND);
        let pages = subs
            .map(|sub| world.sub_stats(sub))
            .map(|stats| json!([stats["pagesRead"], stats["pagesShared"]]));
        assert_eq!(pages, [json!([1, 0]), if shares { json!([1, 1]) } else { json!([2, 0]) }]);
    }
}

#[test]
fn a_refresh_shares_no_page_with_a_catch_up() {
    let mut world = client(json!({}));
    world.follow(notes());
    world.subscribe(
        json!({ "filters": notes(), "options": { "catchUp": "refreshLatest" } }),
        Consume::iterate(),
    );
    world.run_for(SECOND);
    assert_eq!(world.pages().len(), 2);
}

/// The whole seconds until a new subscription is caught up, and the relays that it lists as unread.
fn first_caught_up(world: &mut NostrWorld) -> (u64, Value) {
    let sub = world.follow(notes());
    assert!(world.run_until(MINUTE, |world| is_caught_up(world, sub)));
    let item = world.sub(sub).of_kind(ItemKind::CaughtUp).next().unwrap();
    (item.at / SECOND, item.payload()["unreachable"].clone())
}

#[test]
fn caught_up_waits_three_seconds_for_a_silent_relay_and_not_at_all_for_a_failing_one() {
    for (purpose, mishap, seconds, unread) in [
        (Purpose::Page, Mishap::LateEose(2 * SECOND), 2, json!([])),
        (Purpose::Page, Mishap::Ignore, 3, json!([url(1)])),
        (Purpose::Page, Mishap::Close("error: busy"), 0, json!([url(1)])),
        (Purpose::Live, Mishap::Close("error: busy"), 0, json!([url(1)])),
        (Purpose::Live, Mishap::Close("blocked: no"), 0, json!([url(1)])),
    ] {
        let mut world = NostrWorld::nostr([Quirks::default(), Quirks::default()], json!({}), 1);
        world.relay(1).spoil(purpose, 1, mishap);
        assert_eq!(first_caught_up(&mut world), (seconds, unread), "{purpose:?} {mishap:?}");
    }
}

#[test]
fn caught_up_waits_for_a_relay_that_only_the_signer_or_the_pace_holds_back() {
    let gated = Quirks { auth: Some(Auth::Parks), ..Quirks::default() };
    let mut world =
        NostrWorld::nostr([Quirks::default(), gated], json!({ "signer": true, "auth": "eager" }), 1);
    world.server.sign_ms = Some(2500);
    assert_eq!(first_caught_up(&mut world), (2, json!([])));

    let mut world =
        NostrWorld::nostr([Quirks::default(), Quirks::default()], json!({ "limits": { "maxFrames": 2 } }), 1);
    world.subscribe(json!({ "filters": channel(0), "options": { "relays": url(1) } }), Consume::iterate());
    world.run_for(SECOND);
    assert_eq!(first_caught_up(&mut world), (5, json!([])));
}
