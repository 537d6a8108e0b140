//! How subscriptions share live REQs, and how many a relay is taken to allow.

use crate::wire_support::*;

fn allowing(most: usize) -> Value {
    json!({ "limits": { "maxSubscriptions": most } })
}

fn search() -> Value {
    json!({ "search": "rust" })
}

/// REQs on the newest socket that the client has not closed.
fn open(world: &Wire) -> usize {
    world.sent("REQ").len() - world.sent("CLOSE").len()
}

/// Subscribes and goes live, and leaves the first page unanswered.
fn start_paging(world: &mut Wire, number: usize) -> Req {
    let (_, live) = world.ask(channel(number));
    world.eose(&live);
    world.req()
}

#[test]
fn a_subscription_joins_an_open_request_only_if_its_events_can_be_told_there() {
    for (first, second, joins) in [
        (notes(), notes(), true),
        (json!([{ "kinds": [1] }, { "kinds": [2] }]), notes(), true),
        (search(), search(), true),
        (json!([{ "kinds": [1] }, search()]), notes(), false),
        (json!([{ "kinds": [1] }, search()]), search(), false),
        (channel(0), notes(), false),
    ] {
        let mut world = wired(json!({}));
        let (_, live) = world.go_live(first.clone());
        let sub = world.watch(second.clone());
        assert_eq!(world.serve().iter().any(Req::is_live), !joins, "{second} after {first}");
        world.event(&live, &numbered(1, Note::at(START)));
        assert_eq!(world.sub(sub).ids().len(), usize::from(joins));
    }
}

#[test]
fn a_search_has_a_request_to_itself_when_others_share() {
    for position in 0..2 {
        let mut world = dialling(allowing(3));
        let mut filters = vec![channel(0), channel(1), channel(2)];
        filters.insert(position, search());
        filters.into_iter().for_each(|filter| _ = world.watch(filter));
        world.beat();
        let reqs = world.reqs();
        assert_eq!(reqs[position].filters, [json!({ "search": "rust", "limit": 1 })]);
    }
}

#[test]
fn a_quarter_of_the_slots_are_kept_for_pages_and_requests_merge_only_beyond_that() {
    let mut world = wired(allowing(8));
    let feeds: Vec<_> = (0..6).map(|number| world.go_live(channel(number)).1).collect();
    assert!(!feeds.iter().any(|live| world.is_closed(live)));
    world.watch(channel(6));
    world.serve();
    assert_eq!(open(&world), 6);
}

#[test]
fn a_merge_that_is_refused_leaves_the_old_requests_open_and_is_tried_again_much_later() {
    let mut world = wired(allowing(8));
    let feeds: Vec<_> = (0..6).map(|number| world.go_live(channel(number)).1).collect();
    world.watch(channel(6));
    world.beat();
    let [seventh, merged]: [Req; 2] = world.reqs().try_into().unwrap();
    world.eose(&seventh);
    assert_eq!(merged.filters.len(), 2);
    world.refuse(&merged, "error: try later");
    assert!(!world.serve().iter().any(Req::is_live));
    world.run_for(29 * SECOND);
    assert!(world.reqs().is_empty() && !feeds.iter().any(|live| world.is_closed(live)));
    world.run_for(SECOND);
    assert_eq!(world.req().filters, merged.filters);
}

#[test]
fn pages_wait_for_a_free_slot() {
    let mut world = wired(allowing(2));
    let (_, live) = world.ask(json!([{ "kinds": [1] }, { "kinds": [2] }]));
    world.eose(&live);
    for kind in 1..=2 {
        let page = world.req();
        assert_eq!(page.filters[0]["kinds"], json!([kind]));
        world.eose(&page);
    }
}

#[test]
fn a_closed_for_too_many_subscriptions_sets_the_limit_to_those_opened_before_it() {
    let mut world = wired(json!({}));
    world.go_live(channel(0));
    let pages = [1, 2].map(|number| start_paging(&mut world, number));
    let [refused, later] = [3, 4].map(|number| world.ask(channel(number)).1);
    world.refuse(&refused, "error: too many subscriptions");
    pages.iter().chain([&later]).for_each(|req| world.eose(req));
    world.redial();
    world.serve();
    // Three live REQs and two pages were allowed, and one slot of five is kept for pages.
    assert_eq!(open(&world), 4);
}

#[test]
fn a_notice_of_too_many_subscriptions_starts_over_with_half_of_those_that_were_open() {
    let mut world = wired(json!({}));
    (0..3).for_each(|number| drop(world.go_live(channel(number))));
    (3..5).for_each(|number| drop(start_paging(&mut world, number)));
    world.signal(restitch_core::Signal::Online);
    world.beat();
    assert_eq!(open(&world), 8, "five live REQs, two pages and a probe");
    world.say(json!(["NOTICE", "error: too many subscriptions"]));
    world.heard();
    world.run_for(1100);
    world.serve();
    assert_eq!((world.net.dials.len(), open(&world)), (2, 3));
}

#[test]
fn an_advertised_limit_counts_unless_the_app_gave_one_or_it_is_absurd() {
    for (advertised, options, feeds) in [(4, json!({}), 3), (4, allowing(5), 4), (1, json!({}), 6)] {
        let mut world = dialling(options);
        world.will_answer("fetch", &json!({ "limitation": { "max_subscriptions": advertised } }));
        world.beat();
        (0..6).for_each(|number| _ = world.watch(channel(number)));
        world.serve();
        assert_eq!(open(&world), feeds);
    }
}
