//! Relays' allowances, and the ways in which they say no.

use crate::support::*;

/// Has every channel miss one event and then get one live. Returns whether the app saw any wait.
fn recover_channels(world: &mut NostrWorld, channels: usize) -> bool {
    let subs: Vec<_> = (0..channels).map(|number| world.follow(channel(number))).collect();
    let post = |world: &mut NostrWorld| {
        (0..channels).for_each(|at| drop(world.publish(in_channel(at, world.second()))))
    };
    world.run_for(5 * MINUTE);
    world.go_down();
    post(world);
    world.run_for(10 * SECOND);
    world.come_back();
    world.run_for(3 * MINUTE);
    post(world);
    world.assert_whole();
    for sub in subs {
        let sources: Vec<_> = world.sub(sub).events().map(|event| event.item.source).collect();
        assert_eq!(sources, [Source::Replay, Source::Live]);
    }
    world.log.statuses.iter().any(|status| !status.1.contains(r#""waiting":0"#) && status.0 > 0)
}

#[test]
fn two_hundred_subscriptions_recover_without_tripping_fifty_frames_in_five_seconds() {
    for info in [None, Some(json!({ "limitation": { "max_subscriptions": 1024 } }))] {
        let mut world =
            NostrWorld::nostr([Quirks { max_frames: 50, info, ..Quirks::default() }], json!({}), 1);
        world.net.jitter_ms = 100;
        recover_channels(&mut world, 200);
        assert_eq!(world.relay(0).tally.over_rate_limit, 0);
    }
}

#[test]
fn fifty_subscriptions_fit_a_relay_that_allows_twenty_and_refuses_bursts() {
    for refuses in [Refuses::ByClosed, Refuses::ByNotice] {
        let quirks = Quirks { max_subscriptions: 20, max_frames: 10, refuses, ..Quirks::default() };
        let mut world = NostrWorld::nostr([quirks], json!({}), 1);
        assert!(recover_channels(&mut world, 50), "the status never showed a waiting subscription");
        let tally = &world.relay(0).tally;
        assert!((1..60).contains(&tally.over_rate_limit), "{} refusals", tally.over_rate_limit);
        assert_eq!(tally.over_subscription_limit, 0);
    }
}

#[test]
fn forty_channels_stay_live_under_a_limit_that_is_assumed_advertised_or_configured() {
    let advertised = json!({ "limitation": { "max_subscriptions": 32 } });
    for (most, info, limits) in [
        (32, None, json!({})),
        (32, Some(advertised), json!({})),
        (5, None, json!({ "maxSubscriptions": 5 })),
    ] {
        let quirks =
            Quirks { max_subscriptions: most, info, refuses: Refuses::ByNotice, ..Quirks::default() };
        let mut world = NostrWorld::nostr([quirks], json!({ "limits": limits }), 1);
        recover_channels(&mut world, 40);
        assert_eq!(world.relay(0).tally.over_subscription_limit, 0);
    }
}

#[test]
fn a_subscription_limit_is_learnt_from_refusals() {
    for refuses in [Refuses::ByClosed, Refuses::ByNotice] {
        let mut world =
            NostrWorld::nostr([Quirks { max_subscriptions: 6, refuses, ..Quirks::default() }], json!({}), 1);
        recover_channels(&mut world, 40);
        assert!((1..30).contains(&world.relay(0).tally.over_subscription_limit));
    }
}

#[test]
fn fallbacks_that_never_get_an_eose_give_up_their_slots() {
    let mut world = NostrWorld::nostr([Quirks { max_subscriptions: 3, ..Quirks::default() }], json!({}), 1);
    world.relay(0).spoil(Purpose::Page, 4, Mishap::NoEose);
    (0..3).for_each(|_| _ = world.follow(notes()));
    world.run_for(3 * MINUTE);
    world.assert_whole();
}

#[test]
fn a_fallback_gets_live_events_under_a_fast_clock() {
    let mut world = client(json!({}));
    world.clock.wall_error_ms = 2 * HOUR as i64;
    world.relay(0).spoil(Purpose::Live, 1, Mishap::NoEose);
    let sub = world.follow(json!([{ "kinds": [1], "limit": 0 }]));
    world.run_for(MINUTE);
    world.publish_now();
    world.run_for(SECOND);
    assert_eq!(world.count(sub), 1);
}

#[test]
fn a_passing_closed_is_retried_from_the_cursor_with_backoff() {
    let (mut world, sub) = settled(json!({ "retry": { "jitter": false } }));
    world.relay(0).spoil(Purpose::Live, 3, Mishap::Close("error: shutting down"));
    world.server.relays[0].end_subscriptions(&mut world.net, Some("error: shutting down"));
    world.chat(30);
    world.assert_whole();
    let times: Vec<_> = world.relay(0).requests(Purpose::Live).skip(1).map(|request| request.at).collect();
    assert_eq!(times.windows(2).map(|pair| (pair[1] - pair[0]) / SECOND).collect::<Vec<_>>(), [2, 4, 8]);
    assert_eq!((world.count(sub), world.net.dials.len()), (30, 1));
}

#[test]
fn a_rate_limited_closed_is_retried_when_the_relay_says() {
    let mut world = client(json!({}));
    world.relay(0).spoil(Purpose::Live, 1, Mishap::Close("rate-limited: quota exceeded; retry in 7s"));
    world.follow(notes());
    world.chat(3);
    world.assert_whole();
    let times: Vec<_> = world.relay(0).requests(Purpose::Live).map(|request| request.at / SECOND).collect();
    assert_eq!(times, [0, 7]);
}

#[test]
fn a_terminal_closed_fails_the_subscription_with_a_typed_error_and_is_not_retried() {
    for (reason, code) in [
        ("restricted: not a member", ErrorCode::Refused),
        ("blocked: no", ErrorCode::Refused),
        ("ERROR: bad req: unknown key", ErrorCode::Refused),
        ("auth-required: who are you", ErrorCode::AuthRequired),
    ] {
        let mut world = client(json!({}));
        world.relay(0).spoil(Purpose::Live, usize::MAX, Mishap::Close(reason));
        let sub = world.follow(notes());
        world.run_for(HOUR);
        let error = world.sub(sub).failure.clone().expect(reason);
        assert!(
            error.code == code && error.message.contains(reason) && error.server == Some(url(0)),
            "{error:?}"
        );
        assert_eq!((world.relay(0).requests(Purpose::Live).count(), world.net.dials.len()), (1, 1));
    }
}

#[test]
fn one_forbidden_channel_in_a_merged_request_fails_alone() {
    let mut world = client(json!({ "limits": { "maxSubscriptions": 4 } }));
    world.relay(0).set_trouble(|request| {
        let mut channels = request.filters.iter().flat_map(|filter| &filter.tags).flat_map(|tag| &tag.1);
        channels.any(|channel| channel == "5").then_some(Mishap::Close("restricted: not a member"))
    });
    let subs: Vec<_> = (0..12).map(|number| world.follow(channel(number))).collect();
    world.run_for(5 * MINUTE);
    (0..12).for_each(|number| drop(world.publish(in_channel(number, world.second()))));
    world.run_for(SECOND);
    for (number, sub) in subs.into_iter().enumerate() {
        assert_eq!(
            (world.sub(sub).failure.is_some(), world.count(sub)),
            (number == 5, usize::from(number != 5))
        );
    }
}
