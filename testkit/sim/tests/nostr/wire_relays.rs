//! What is learnt of a relay, and how long the others wait for it.

use crate::wire_support::*;

fn two_relays(options: Value) -> NostrWorld {
    NostrWorld::nostr(vec![Quirks::default(); 2], options, 1)
}

#[test]
fn the_relays_document_is_fetched_once_it_is_connected_and_given_up_after_ten_seconds() {
    let mut world = dialling(json!({}));
    world.server.answers.entry("fetch").or_default().push_back(None);
    assert!(world.arguments("fetch").is_empty());
    world.run_for(MINUTE);
    world.redial();
    let accept = json!({ "Accept": "application/nostr+json" });
    assert_eq!(
        world.arguments("fetch"),
        [json!({ "url": "https://relay0.test", "method": "GET", "headers": accept })]
    );
    assert_eq!(world.log.aborts, [world.log.calls[0].0 + 10 * SECOND]);
}

#[test]
fn an_advertised_cap_lowers_the_page_size_on_every_connection() {
    let mut world = dialling(json!({}));
    world.will_answer("fetch", &json!({ "limitation": { "max_limit": 100 } }));
    world.watch(notes());
    assert_eq!(world.serve()[1].filters[0]["limit"], 100);
    world.redial();
    assert_eq!(world.serve()[1].filters[0]["limit"], 100);
}

/// Gets 101 events live, misses one, and has a second to recover. Returns the id of that one.
fn recover(quirks: Quirks, options: Value) -> (NostrWorld, String) {
    let mut world = NostrWorld::nostr([quirks], options, 1);
    let sub = world.follow(channel(0));
    world.run_for(3 * SECOND);
    world.publish_many(101, 2, &in_channel(0, world.second()));
    world.run_for(100);
    world.go_down();
    let missed = world.publish(in_channel(0, world.second()));
    world.come_back();
    world.run_for(SECOND);
    assert!(world.has(sub, &missed));
    assert_eq!(world.report_codes(), ["connection-lost"]);
    (world, missed.id.clone())
}

#[test]
fn what_reconciling_finds_is_fetched_by_id_and_kind_alone() {
    let (world, missed) = recover(Quirks { nip77: Nip77::Supported, ..Quirks::default() }, json!({}));
    let filter = &world.pages().last().unwrap().filters[0];
    assert_eq!((&filter.ids, &filter.kinds, filter.tags.len()), (&Some(vec![missed]), &Some(vec![1]), 0));
}

#[test]
fn reconciling_is_tried_unless_the_app_or_the_relays_document_rules_it_out() {
    for (nips, reconcile, tries) in [([1, 77], true, 1), ([1, 11], true, 0), ([1, 77], false, 0)] {
        let info = Some(json!({ "supported_nips": nips }));
        let quirks = Quirks { nip77: Nip77::Errs, info, ..Quirks::default() };
        let (mut world, _) = recover(quirks, json!({ "repair": { "reconcile": reconcile } }));
        assert_eq!(world.relay(0).tally.reconciliations, tries, "{nips:?} {reconcile}");
    }
}

#[test]
fn caught_up_waits_three_seconds_for_a_relay_that_owes_an_answer() {
    for purpose in [Purpose::Live, Purpose::Page] {
        let mut world = two_relays(json!({}));
        world.relay(1).spoil(purpose, 1, Mishap::Ignore);
        world.run_for(10 * SECOND);
        let sub = world.follow(notes());
        world.run_for(5 * SECOND);
        let caught_up = world.sub(sub).of_kind(ItemKind::CaughtUp).next().unwrap();
        assert_eq!((caught_up.at / SECOND, &caught_up.payload()["unreachable"]), (13, &json!([url(1)])));
    }
}

#[test]
fn a_subscription_is_not_behind_while_one_relay_still_serves_it() {
    let mut world = two_relays(json!({}));
    let sub = world.follow(notes());
    world.run_for(SECOND);
    world.net.cut(&url(1));
    world.run_for(100);
    assert_eq!(world.status()["catchUp"]["behind"], 0);
    assert_eq!(world.sub(sub).of_kind(ItemKind::CaughtUp).count(), 1);
}

#[test]
fn add_relay_reaches_only_subscriptions_that_follow_the_clients_relays_and_lack_it() {
    let mut world = two_relays(json!({ "relays": [url(0)] }));
    world.follow(channel(0));
    world.subscribe(json!({ "filters": channel(1), "options": { "relays": [url(0)] } }), Consume::iterate());
    world.run_for(SECOND);
    for relay in 0..2 {
        world.call("addRelay", &json!({ "url": url(relay) })).unwrap();
    }
    world.run_for(SECOND);
    assert_eq!([0, 1].map(|relay| world.relay(relay).requests(Purpose::Page).count()), [2, 1]);
}

#[test]
fn cancelling_a_query_closes_its_request_and_no_other() {
    let mut world = wired(json!({}));
    let queries =
        [0, 1].map(|number| world.request("query", &json!({ "filters": channel(number) })).unwrap());
    world.beat();
    let reqs = world.reqs();
    world.call("cancel", &json!({ "request": queries[0].id })).unwrap();
    world.eose(&reqs[1]);
    assert_eq!(world.answer(queries[0]).unwrap().unwrap_err().code, ErrorCode::Cancelled);
    assert!(world.is_closed(&reqs[0]) && world.answer(queries[1]).unwrap().is_ok());
}
