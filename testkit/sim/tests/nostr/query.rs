//! One-shot reads and scroll-back.

use crate::support::*;

/// Scrolls back to the end, and returns every id.
fn scroll(world: &mut NostrWorld, limit: usize) -> Vec<String> {
    let (mut ids, mut before) = (Vec::new(), Value::Null);
    loop {
        let args = json!({ "filters": notes(), "options": { "before": before, "limit": limit } });
        let page = world.call("query", &args).unwrap();
        let events = page["events"].as_array().unwrap();
        ids.extend(events.iter().map(|event| event["id"].as_str().unwrap().to_owned()));
        assert_eq!(page["complete"], true);
        before = page["next"].clone();
        if before.is_null() {
            return ids;
        }
        assert_eq!(events.len(), limit);
    }
}

#[test]
fn scrolling_back_skips_nothing_across_relays_and_ties() {
    let relays = [
        Quirks { cap: 100, ..Quirks::default() },
        Quirks { ties_by_arrival: true, exclusive_until: true, ..Quirks::default() },
        Quirks { cap: 50, hints: true, query_ms: 300, ..Quirks::default() },
    ];
    for (limit, by_http) in [(7, false), (60, false), (500, false), (60, true)] {
        let mut world = NostrWorld::nostr(relays.clone(), json!({ "repair": { "page": by_http } }), 1);
        let mut events = Vec::new();
        for index in 0..700 {
            let event = world.make(Note::at(world.second() - index / 35 * (1 + index / 350)));
            let holders = world.net.random.usize(1..8);
            (0..3)
                .filter(|relay| holders >> relay & 1 == 1)
                .for_each(|relay| world.publish_to(relay, &event));
            events.push(event);
        }
        assert_eq!(scroll(&mut world, limit), in_relay_order(&events), "by {limit}");
        world.run_for(SECOND);
        assert!(world.server.relays.iter().all(|relay| relay.open_subscriptions() == 0));
    }
}

#[test]
fn a_query_that_a_relay_missed_is_incomplete_and_one_that_none_could_take_ends_at_once() {
    let mut world = NostrWorld::nostr(vec![Quirks::default(); 2], json!({}), 1);
    world.net.set_reach(&url(1), Reach::Refused);
    let event = world.publish_now();
    let page = world.call("query", &json!({ "filters": notes() })).unwrap();
    assert_eq!(
        page,
        json!({ "events": [event.value()], "complete": false, "unreachable": [url(1)], "seenOn": { &event.id: [url(0)] } })
    );

    world.go_down();
    let (asked_at, error) = (world.time(), world.call("query", &json!({ "filters": notes() })).unwrap_err());

    assert_eq!((error.code, error.message.contains(&url(1))), (ErrorCode::NotConnected, true));
    assert!(world.time() - asked_at < 2 * SECOND);
}

#[test]
fn a_query_goes_on_after_a_drop() {
    let mut world = NostrWorld::nostr([Quirks { cap: 100, ..Quirks::default() }], json!({}), 1);
    let events = world.publish_many(450, 200, &Note::at(world.second()));
    world.after(150, |world| assert_eq!(world.net.cut(""), 1));
    assert_eq!(scroll(&mut world, 500), in_relay_order(&events));
    assert_eq!(world.net.dials.len(), 2);
}

#[test]
fn a_query_that_its_only_relay_refuses_fails_with_the_reason() {
    let mut world =
        NostrWorld::nostr([Quirks { auth: Some(Auth::Closes), ..Quirks::default() }], json!({}), 1);
    let query = json!({ "filters": notes() });
    assert_eq!(world.call("query", &query).unwrap_err().code, ErrorCode::AuthRequired);

    let mut world = client(json!({}));
    world.relay(0).set_trouble(|_| Some(Mishap::Close("blocked: no")));
    assert_eq!(world.call("query", &query).unwrap_err().code, ErrorCode::Refused);
}
