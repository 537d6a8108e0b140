//! A live REQ from its start to its end: EOSE, fallback, refusal and flow control.

use crate::wire_support::*;

fn sources(world: &Wire, sub: Sub) -> Vec<Source> {
    world.sub(sub).events().map(|event| event.item.source).collect()
}

/// Lets a live REQ time out, and returns the one that replaces it.
fn fall_back(world: &mut Wire, live: &Req) -> Req {
    world.run_for(24 * SECOND);
    assert!(!world.is_closed(live));
    world.run_for(SECOND);
    assert!(world.is_closed(live));
    world.req()
}

/// A subscription with room for four items, whose app takes a second over each event.
fn slow_reader(options: Value) -> (Wire, Sub, Req) {
    let mut options = options;
    options["buffer"] = json!({ "maxItems": 4 });
    let mut world = wired(options);
    let pace = |offer: &restitch_core::Offer| {
        Work::ack_after(if offer.item.kind == ItemKind::CaughtUp { 0 } else { SECOND })
    };
    let sub = world.subscribe(json!({ "filters": notes() }), Consume::iterate().with(pace));
    world.beat();
    let live = world.req();
    world.eose(&live);
    (world, sub, live)
}

fn flood(world: &mut Wire, live: &Req, content: &str) {
    for number in 0..10 {
        let note = Note { content: content.into(), ..Note::at(START) };
        world.net.send(0, json!(["EVENT", live.id, numbered(number, note)]).to_string());
    }
    world.beat();
}

#[test]
fn before_the_eose_an_ephemeral_event_is_live_and_a_stored_one_is_left_to_the_pages() {
    let mut world = wired(json!({}));
    let (sub, live) = world.ask(json!({ "kinds": [1, 20_000] }));
    let (stored, ephemeral) = (numbered(1, Note::at(START)), numbered(2, Note::at(START).kind(20_000)));
    world.event(&live, &stored);
    world.event(&live, &ephemeral);
    assert_eq!(json!(world.sub(sub).ids()), json!([ephemeral["id"]]));
    assert_eq!(sources(&world, sub), [Source::Live]);
}

#[test]
fn a_request_with_no_eose_is_replaced_by_one_that_also_asks_for_the_hole() {
    let mut world = dialling(json!({}));
    let (sub, live) = world.ask(json!({ "kinds": [1], "since": 100 }));
    assert_eq!(world.status()["state"], "connecting");
    let fallback = fall_back(&mut world, &live);
    assert_eq!(fallback.filters, [json!({ "kinds": [1], "since": 100, "limit": 500 })]);
    assert_eq!((world.report_codes(), &world.status()["state"]), (vec!["timeout"], &json!("connected")));
    world.event(&fallback, &numbered(1, Note::at(START)));
    world.eose(&fallback);
    world.event(&fallback, &numbered(2, Note::at(START)));
    assert_eq!(sources(&world, sub), [Source::Initial, Source::Live]);
}

#[test]
fn a_fallback_with_no_eose_goes_on_delivering_until_the_next_try() {
    let mut world = wired(json!({}));
    let (sub, live) = world.ask(notes());
    let fallback = fall_back(&mut world, &live);
    world.run_for(25 * SECOND);
    world.event(&fallback, &numbered(1, Note::at(START)));
    assert_eq!((world.sub(sub).ids().len(), world.is_closed(&fallback)), (1, false));
    world.run_for(SECOND);
    assert!(world.req().is_live() && world.is_closed(&fallback));
}

#[test]
fn a_fallback_shows_nothing_stored_from_before_the_origin() {
    let mut world = wired(json!({}));
    let (sub, live) = world.ask(json!({ "kinds": [1], "limit": 0 }));
    let fallback = fall_back(&mut world, &live);
    world.event(&fallback, &numbered(1, Note::at(START - 1)));
    assert!(world.sub(sub).ids().is_empty());
    world.eose(&fallback);
    world.event(&fallback, &numbered(2, Note::at(START - 1)));
    assert_eq!(sources(&world, sub), [Source::Live]);
}

#[test]
fn each_filter_of_a_fallback_has_its_own_bounds_and_a_merged_one_the_lowest() {
    let filters = json!([{ "kinds": [1], "since": 200 }, { "kinds": [2], "since": 100, "limit": 20 }]);
    for (most, expected) in [
        (2, json!([{ "kinds": [1], "since": 200, "limit": 500 }, filters[1]])),
        (1, json!([{ "kinds": [1, 2], "since": 100, "limit": 20 }])),
    ] {
        let mut world = wired(json!({ "limits": { "maxFilters": most } }));
        let (_, live) = world.ask(filters.clone());
        assert_eq!(json!(fall_back(&mut world, &live).filters), expected);
    }
}

#[test]
fn a_closed_is_reported_unless_it_only_asks_for_patience() {
    for (reason, reports) in [
        ("error: shutting down", vec!["server-error"]),
        ("duplicate: already open", vec!["server-error"]),
        ("rate-limited: slow down", vec![]),
    ] {
        let mut world = wired(json!({}));
        let (_, live) = world.go_live(notes());
        world.refuse(&live, reason);
        assert_eq!(world.report_codes(), reports, "{reason}");
    }
}

#[test]
fn the_backoff_after_a_closed_starts_over_once_a_request_has_lasted_a_minute() {
    let mut world = wired(json!({}));
    let (_, mut live) = world.go_live(notes());
    for (lasts, waits) in [(0, 1), (0, 2), (55, 4), (61, 1)] {
        world.run_for(lasts * SECOND);
        world.refuse(&live, "error: shutting down");
        world.run_for(waits * SECOND - 200);
        assert!(world.reqs().is_empty(), "it came back before {waits} s");
        world.run_for(200);
        live = world.serve().first().expect("it is asked for again").clone();
    }
}

#[test]
fn a_refusal_by_the_last_relay_is_a_failure_and_not_a_gap() {
    let mut world = wired(json!({}));
    let (sub, live) = world.go_live(notes());
    world.refuse(&live, "blocked: no");
    assert_eq!(world.sub(sub).failure.as_ref().unwrap().code, ErrorCode::Refused);
    assert_eq!((world.sub(sub).gaps(), &world.status()["lastError"]), (vec![], &Value::Null));
}

#[test]
fn a_rate_limit_notice_makes_only_the_unanswered_requests_go_again() {
    let mut world = wired(json!({}));
    let (_, answered) = world.go_live(channel(0));
    let (_, unanswered) = world.ask(channel(1));
    world.say(json!(["NOTICE", "rate-limited: retry in 2s"]));
    world.run_for(2 * SECOND);
    assert_eq!(world.req().filters, unanswered.filters);
    assert_eq!((world.is_closed(&answered), world.is_closed(&unanswered)), (false, true));
}

#[test]
fn a_full_buffer_leaves_its_request_until_there_is_room_whatever_its_filter_becomes() {
    let (mut world, sub, live) = slow_reader(json!({}));
    world.serve();
    flood(&mut world, &live, "");
    assert!(world.is_closed(&live));
    world.update(sub, "filters", json!({ "kinds": [1, 2] }));
    world.beat();
    assert_eq!((world.reqs().len(), &world.status()["catchUp"]["throttled"]), (0, &json!(1)));
    world.run_for(6 * SECOND);
    let requests = world.serve();
    assert_eq!(Vec::from_iter(requests.iter().take(3).map(Req::is_live)), [false, false, true]);
    assert_eq!(world.status()["catchUp"]["throttled"], 0);
}

#[test]
fn a_throttled_subscription_finishes_its_hole_before_it_goes_live_again() {
    let (mut world, _, live) = slow_reader(json!({}));
    let page = world.req();
    flood(&mut world, &live, "");
    world.run_for(6 * SECOND);
    assert!(world.reqs().is_empty());
    world.eose(&page);
    // So small a page may have been all hidden rows.
    let larger = world.req();
    assert!(!larger.is_live());
    world.eose(&larger);
    assert!(world.req().is_live());
}

#[test]
fn gaps_for_oversized_events_do_not_overfill_the_buffer() {
    let (mut world, sub, live) = slow_reader(json!({ "maxFrameBytes": 512 }));
    world.serve();
    flood(&mut world, &live, &"x".repeat(512));
    assert!(world.is_closed(&live));
    assert!(world.sub_stats(sub)["buffered"].as_u64().unwrap() <= 4);
}

#[test]
fn an_audit_reads_the_resume_window_on_time_but_never_beside_an_open_hole() {
    let mut world = wired(json!({ "audit": 5 * SECOND }));
    let (_, live) = world.go_live(notes());
    world.event(&live, &numbered(1, Note::at(START)));
    world.run_for(4 * SECOND);
    assert!(world.reqs().is_empty());
    world.run_for(SECOND);
    assert_eq!(world.req().filters[0]["since"], START - 960);
    world.run_for(15 * SECOND);
    assert!(world.reqs().is_empty());
}

#[test]
fn status_and_stats_follow_a_subscription_through_an_outage() {
    let mut world = wired(json!({}));
    let (sub, live) = world.go_live(json!([{ "kinds": [1] }, { "kinds": [2] }]));
    world.event(&live, &numbered(1, Note::at(START)));
    let catch_up = |behind, holes| json!({ "behind": behind, "waiting": 0, "throttled": 0, "holes": holes });
    assert_eq!(world.status()["catchUp"], catch_up(0, 0));
    world.net.close_all("", 1000);
    world.beat();
    assert_eq!(world.status()["catchUp"], catch_up(1, 0));
    world.run_for(1100);
    assert_eq!(world.status()["catchUp"], catch_up(1, 2));
    world.serve();
    assert_eq!(world.status()["catchUp"], catch_up(0, 0));
    let stats = world.sub_stats(sub);
    assert!(stats["reconnects"] == 1 && stats["rememberedIds"] == 1, "{stats}");
}

#[test]
fn an_eose_that_says_finish_ends_the_hole_and_one_that_says_more_does_not() {
    for (hint, pages) in [("finish", 0), ("more", 1)] {
        let mut world = wired(json!({}));
        let (_, live) = world.ask(notes());
        world.eose(&live);
        let page = world.req();
        (0..3).for_each(|age| world.event(&page, &numbered(age, Note::at(START - u64::from(age)))));
        world.say(json!(["EOSE", page.id, [hint]]));
        assert_eq!(world.reqs().len(), pages, "{hint}");
    }
}
