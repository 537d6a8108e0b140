//! A filter for each relay.

use crate::support::*;

fn by(authors: &[u8]) -> Value {
    json!({ "authors": Value::from_iter(authors.iter().map(|author| pubkey(*author))) })
}

fn routed(relays: usize) -> NostrWorld {
    NostrWorld::nostr(vec![Quirks::default(); relays], json!({ "relays": [] }), 1)
}

fn feed(world: &mut NostrWorld, limit: u64, relays: Value) -> Sub {
    let options = json!({ "relays": relays, "name": "home", "ack": "onNext" });
    let args = json!({ "filters": { "kinds": [1], "limit": limit }, "options": options });
    world.subscribe(args, Consume::iterate())
}

fn history(world: &mut NostrWorld, author: u8, count: u64) -> Vec<Rc<Event>> {
    world.publish_many(count, 20 * count, &Note::at(world.second() - 60).by(author))
}

fn rows(world: &NostrWorld) -> usize {
    world.server.relays.iter().map(|relay| relay.tally.rows).sum()
}

#[test]
fn a_feed_has_exactly_its_events_through_a_cut_a_new_relay_and_a_restart() {
    let mut world = routed(3);
    let old: Vec<_> = (1..=4).map(|author| history(&mut world, author, 8)).collect();
    let sub = feed(&mut world, 5, json!({ url(0): by(&[1]), url(1): by(&[2]) }));
    let mut expected = [&old[0][3..], &old[1][3..]].concat();
    let mut chat = |world: &mut NostrWorld, followed: u8| {
        let notes = (1..=4).map(|author| world.publish(Note::at(world.second()).by(author)));
        expected.extend(notes.collect::<Vec<_>>().into_iter().take(followed.into()));
        world.run_for(MINUTE);
    };
    world.run_for(5 * SECOND);
    assert_eq!(world.net.dials.len(), 2);
    world.go_down();
    chat(&mut world, 2);
    world.come_back();
    world.run_for(5 * SECOND);
    let requests = world.relay(0).tally.requests.len();
    // Its two notes are the newest, so three of its older ones fill the limit.
    world.reroute(sub, json!({ url(0): by(&[1]), url(1): by(&[2]), url(2): by(&[3]) }));
    world.run_for(5 * SECOND);
    assert_eq!(world.relay(0).tally.requests.len(), requests, "an unchanged relay is left alone");
    let loaded: Vec<_> = world.relay(2).archive.newest(&Filter::read(&by(&[3])), 5, false).0;
    chat(&mut world, 3);
    world.crash(10 * SECOND);
    chat(&mut world, 3);
    world.assert_whole();
    let mut got: Vec<_> = world.sub(sub).events().map(|delivery| &*delivery.item.id).collect();
    let mut expected = in_relay_order(expected.iter().chain(&loaded));
    got.sort_unstable();
    expected.sort_unstable();
    assert_eq!(got, expected);
}

#[test]
fn a_new_follow_with_a_long_past_costs_only_its_newest() {
    for is_among_old_relays in [true, false] {
        let mut world = routed(4);
        history(&mut world, 1, 50);
        let notes = world.publish_many(900, 9000, &Note::at(world.second() - 5000).by(2));
        let first = if is_among_old_relays { 0 } else { 3 };
        let mut routes = json!({ url(first): by(&[1]) });
        let sub = feed(&mut world, 20, routes.clone());
        world.run_for(MINUTE);
        let before = rows(&world);
        (0..3).for_each(|relay| routes[url(relay)] = by(if relay == first { &[1, 2] } else { &[2] }));
        world.reroute(sub, routes);
        world.run_for(30 * SECOND);
        assert!(rows(&world) - before <= 200, "{} were downloaded", rows(&world) - before);
        assert!(notes[880..].iter().all(|note| world.has(sub, note)));
        assert_eq!(world.count(sub), 40);
    }
}

#[test]
fn authors_lose_nothing_to_the_limit_when_their_routes_come_back_or_move() {
    let both = json!({ url(0): by(&[1, 2]) });
    let cases = [
        (json!({}), both.clone()),
        (json!({ url(0): by(&[1]) }), both.clone()),
        (both.clone(), json!({ url(1): by(&[1, 2]) })),
        (json!({}), json!({ url(0): by(&[1]), url(1): by(&[2]) })),
    ];
    for ((meanwhile, last), restarts) in cases.iter().flat_map(|case| [(case, false), (case, true)]) {
        let mut world = routed(2);
        history(&mut world, 2, 40);
        let sub = feed(&mut world, 20, both.clone());
        world.run_for(MINUTE);
        world.go_down();
        world.reroute(sub, meanwhile.clone());
        world.run_for(3 * HOUR);
        let missed = world.publish_many(75, 9000, &Note::at(world.second()).by(2));
        if restarts {
            world.crash(SECOND);
        }
        world.run_for(MINUTE);
        world.reroute(sub, last.clone());
        world.come_back();
        world.assert_whole();
        assert!(missed.iter().all(|note| world.has(sub, note)), "{meanwhile} {last} {restarts}");
        assert_eq!(world.count(sub), 20 + 75);
    }
}

#[test]
fn each_of_many_follows_on_one_relay_gets_its_newest() {
    let mut world = routed(1);
    let sub = feed(&mut world, 20, json!({}));
    let notes = |author| {
        world.publish_many(100, 900, &Note::at(world.second() - 9000 * u64::from(author)).by(author))
    };
    let notes: Vec<_> = (1..=14).map(notes).collect();
    for (followed, notes) in (1..).zip(&notes) {
        let before = rows(&world);
        world.reroute(sub, json!({ url(0): by(&Vec::from_iter(1..=followed)) }));
        world.run_for(10 * SECOND);
        assert!(notes[80..].iter().all(|note| world.has(sub, note)));
        assert_eq!(world.count(sub), 20 * usize::from(followed));
        assert!(rows(&world) - before <= 200, "{} were downloaded", rows(&world) - before);
    }
}

#[test]
fn a_bad_url_is_reported_and_the_other_routes_go_on() {
    let mut world = routed(1);
    let note = world.publish_now();
    let sub = feed(&mut world, 5, json!({ "ftp://no": by(&[2]), "WSS://Relay0.test/": by(&[1]) }));
    world.run_for(SECOND);
    assert_eq!((world.has(sub, &note), world.report_codes()), (true, vec!["invalid-argument"]));
}

#[test]
fn a_relay_that_has_no_route_left_is_let_go() {
    let mut world = routed(2);
    let sub = feed(&mut world, 5, json!({ url(0): by(&[1]), url(1): by(&[2]) }));
    world.run_for(SECOND);
    world.reroute(sub, json!({ url(0): by(&[1]) }));
    world.run_for(SECOND);
    let unfollowed = world.publish(Note::at(world.second()).by(2));
    world.assert_whole();
    assert_eq!((world.net.held(), world.has(sub, &unfollowed)), (1, false));
}

#[test]
fn a_feed_with_no_route_yet_catches_up_and_can_get_one() {
    let mut world = routed(1);
    let note = world.publish_now();
    let sub = feed(&mut world, 5, json!({}));
    world.run_for(SECOND);
    assert!(world.sub(sub).deliveries.iter().any(|delivery| delivery.item.kind == ItemKind::CaughtUp));
    let page = world.call("query", &json!({ "filters": notes(), "options": { "relays": {} } })).unwrap();
    assert_eq!((&page["events"], &page["complete"]), (&json!([]), &json!(true)));
    world.reroute(sub, json!({ url(0): by(&[1]) }));
    world.run_for(SECOND);
    assert!(world.has(sub, &note));
}

#[test]
fn pages_of_a_routed_query_are_cheap_and_dial_each_relay_once() {
    let mut world = routed(2);
    let notes = [history(&mut world, 1, 1000), history(&mut world, 2, 1000)].concat();
    history(&mut world, 3, 50);
    let (routes, mut before) = (json!({ url(0): by(&[1]), url(1): by(&[2]) }), Value::Null);
    for expected in in_relay_order(&notes).chunks(20).take(4) {
        let (options, downloaded) =
            (json!({ "relays": routes, "limit": 20, "before": before }), rows(&world));
        let page = world.call("query", &json!({ "filters": { "kinds": [1] }, "options": options })).unwrap();
        let ids = page["events"].as_array().unwrap().iter().map(|event| event["id"].as_str().unwrap());
        assert_eq!(ids.collect::<Vec<_>>(), expected);
        assert!(rows(&world) - downloaded <= 2 * 60, "{} were downloaded", rows(&world) - downloaded);
        before = page["next"].clone();
        world.run_for(10 * SECOND);
    }
    assert_eq!(world.net.dials.len(), 2);
    world.run_for(MINUTE);
    assert_eq!(world.net.held(), 0);
}
