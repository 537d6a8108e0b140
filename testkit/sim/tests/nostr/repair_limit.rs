//! What `limit`, `since` and `before` leave out of first loads and queries.

use crate::repair_support::*;

fn query(world: &mut NostrWorld, filters: &Value, options: &Value) -> Value {
    world.call("query", &json!({ "filters": filters, "options": options })).unwrap()
}

fn ids(page: &Value) -> Vec<&str> {
    page["events"].as_array().unwrap().iter().map(|event| event["id"].as_str().unwrap()).collect()
}

#[test]
fn a_limit_that_spans_pages_gives_exactly_the_newest_and_a_catch_up_nothing_older() {
    for (by_http, limit) in [(false, 25), (true, 25), (true, 10)] {
        let mut world = client(json!({ "repair": { "page": by_http, "pageSize": 10 } }));
        let events = world.publish_many(40, 20, &Note::at(START - 10));
        world.follow(json!({ "kinds": [1], "limit": limit }));
        world.run_for(SECOND);
        let oldest = events[40 - limit].at;
        outage(&mut world, |world| drop(world.publish(Note::at(oldest - 1))));
        assert_eq!(world.sub(SUB).ids(), in_relay_order(&events)[..limit], "{by_http}");
    }
}

#[test]
fn a_fallback_shows_nothing_that_the_limit_left_out() {
    let mut world = client(json!({ "repair": { "timeoutMs": 500 } }));
    world.publish_many(3, 1, &Note::at(START - 10));
    world.follow(json!({ "kinds": [1], "limit": 1 }));
    world.run_for(SECOND);
    world.relay(0).spoil(Purpose::Live, 1, Mishap::NoEose);
    assert!(!outage(&mut world, |_| {}).is_empty());
    assert_eq!(world.count(SUB), 1);
}

#[test]
fn a_filter_that_replaces_two_is_loaded_by_its_own_limit() {
    for was_loaded in [false, true] {
        let mut world = client(json!({}));
        let events = world.publish_many(10, 10, &Note::at(START - 10));
        world.publish_many(10, 10, &Note::at(START - 10).kind(7));
        world.follow(json!([{ "kinds": [1], "limit": 4 }, { "kinds": [7], "limit": 2 }]));
        world.run_for(if was_loaded { SECOND } else { 1 });
        world.update(SUB, "filters", json!({ "kinds": [1, 2], "limit": 6 }));
        world.run_for(SECOND);
        assert_eq!(events.iter().filter(|event| world.has(SUB, event)).count(), 6, "{was_loaded}");
    }
}

#[test]
fn a_filter_that_stays_keeps_its_since_beside_one_that_is_added() {
    let mut world = client(json!({}));
    world.publish(Note::at(100));
    let reaction = world.publish(Note::at(100).kind(7));
    world.follow(json!({ "kinds": [1], "since": 200 }));
    world.run_for(SECOND);
    world.update(SUB, "filters", json!([{ "kinds": [1], "since": 200 }, { "kinds": [7] }]));
    world.run_for(SECOND);
    assert_eq!(world.sub(SUB).ids(), [&reaction.id]);
    assert!(world.sub(SUB).events().all(|event| !event.redelivered));
}

#[test]
fn a_query_has_a_next_page_only_while_events_are_left() {
    let mut world = client(json!({}));
    let events = world.publish_many(6, 1, &Note::at(100));
    let older = world.publish_many(3, 3, &Note::at(90));
    let mut before = Value::Null;
    for expected in in_relay_order(events.iter().chain(&older)).chunks(3) {
        let page = query(&mut world, &notes(), &json!({ "limit": 3, "before": before }));
        assert_eq!(ids(&page), expected);
        before = page["next"].clone();
    }
    assert_eq!(before, Value::Null);
    assert!(world.time() < 2 * SECOND);
}

#[test]
fn a_query_before_a_time_leaves_out_that_second_and_reaches_wraps_dated_before_its_since() {
    for (kind, since) in [(1, START - 100), (1059, START)] {
        let mut world = client(json!({}));
        let events = world.publish_many(3, 3, &Note::at(START - 10).kind(kind));
        let page =
            query(&mut world, &json!({ "kinds": [kind], "since": since }), &json!({ "before": START - 10 }));
        assert_eq!(ids(&page), in_relay_order(&events[..2]));
    }
}

#[test]
fn a_query_gives_only_the_newest_version_that_any_relay_has() {
    let mut world = NostrWorld::nostr([Quirks::default(), Quirks::default()], json!({}), 1);
    let versions = [100, 200].map(|at| world.make(Note::at(at).kind(0)));
    versions.iter().enumerate().for_each(|(relay, event)| world.publish_to(relay, event));
    assert_eq!(ids(&query(&mut world, &json!({ "kinds": [0] }), &json!({}))), [&versions[1].id]);
}

#[test]
fn a_fallback_for_one_filter_does_not_stretch_the_limit_of_another() {
    let mut world = client(json!({ "repair": { "timeoutMs": 500 } }));
    world.publish_many(6, 1, &Note::at(START - 100).tag("t", "old"));
    let newer = world.publish_many(10, 10, &Note::at(START - 10));
    // The fallback comes while the first filter's cut is half made, and the second has read nothing.
    let mut pages = 0;
    world.relay(0).set_trouble(move |request| {
        pages += u32::from(request.purpose == Purpose::Page);
        (request.purpose == Purpose::Page && (2..=3).contains(&pages)).then_some(Mishap::Ignore)
    });
    world.follow(json!([{ "#t": ["old"], "limit": 2 }, { "kinds": [1], "limit": 2 }]));
    world.run_for(MINUTE);
    let ids = world.sub(SUB).ids();
    assert_eq!(newer.iter().filter(|event| ids.contains(&&*event.id)).count(), 2);
}
