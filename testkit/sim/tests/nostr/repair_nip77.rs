//! When a hole is reconciled, and what follows.

use crate::repair_support::*;

fn reconciling() -> Quirks {
    Quirks { nip77: Nip77::Supported, ..Quirks::default() }
}

/// A client that has loaded so many recent notes.
fn knowing(count: u64, options: Value) -> (NostrWorld, Vec<Rc<Event>>) {
    let mut world = NostrWorld::nostr([reconciling()], options, 1);
    let known = world.publish_many(count, 50, &Note::at(START - 20));
    world.follow(notes());
    world.run_for(6 * SECOND);
    (world, known)
}

/// How many ids each page asks for after so many notes were missed. A page by dates counts as 0.
fn ids_asked_after_missing(world: &mut NostrWorld, count: u64) -> Vec<usize> {
    let pages = outage(world, |world| drop(world.publish_many(count, 10, &Note::at(world.second()))));
    pages.iter().map(|page| page.ids.as_ref().map_or(0, Vec::len)).collect()
}

#[test]
fn a_hole_is_reconciled_once_more_than_100_of_its_events_are_known() {
    for (known, first_page) in [(100, 0), (101, 3)] {
        let (mut world, _) = knowing(known, json!({}));
        assert_eq!(ids_asked_after_missing(&mut world, 3)[0], first_page);
    }
}

#[test]
fn only_the_missing_ids_are_fetched_a_page_at_a_time() {
    let (mut world, _) = knowing(101, pages_of(10));
    assert_eq!(ids_asked_after_missing(&mut world, 25), [10, 10, 5]);
    assert_eq!(ids_asked_after_missing(&mut world, 0), [0; 0]);
    assert_eq!(
        (world.count(SUB), frames(&world, "NEG-CLOSE").len()),
        (126, frames(&world, "NEG-OPEN").len())
    );
}

#[test]
fn a_relay_that_withholds_or_refuses_the_ids_it_listed_is_paged() {
    for refuses in [false, true] {
        let (mut world, _) = knowing(101, json!({}));
        world.go_down();
        world.publish_many(3, 3, &Note::at(START));
        world.relay(0).spoil(Purpose::Page, refuses.into(), Mishap::Close("blocked: no ids"));
        world.come_back();
        assert!(world.run_until(SECOND, |world| world.pages().last().unwrap().filters[0].ids.is_some()));
        world.relay(0).quirks.cap = 0;
        world.run_for(10);
        world.relay(0).quirks.cap = 500;
        world.run_for(SECOND);
        assert_eq!(world.pages().iter().filter(|page| page.filters[0].ids.is_some()).count(), 1);
        assert_eq!((world.count(SUB), gaps(&world).len(), world.relay(0).tally.reconciliations), (104, 0, 1));
    }
}

#[test]
fn a_hole_that_lacks_more_than_a_quarter_of_the_ids_that_dedupe_may_keep_is_paged() {
    for (missed, first_page) in [(60, 60), (61, 0)] {
        let (mut world, _) = knowing(101, json!({ "maxRememberedIds": 240 }));
        assert_eq!(ids_asked_after_missing(&mut world, missed)[0], first_page);
    }
}

#[test]
fn a_relay_that_lists_a_round_number_and_lacks_known_events_may_be_capped_and_is_paged() {
    for (kept, first_page) in [(93, 0), (92, 7)] {
        let (mut world, known) = knowing(101, json!({}));
        world.relay(0).archive = Archive::default();
        known[..kept].iter().for_each(|event| world.publish_to(0, event));
        assert_eq!(ids_asked_after_missing(&mut world, 7)[0], first_page);
    }
}

#[test]
fn a_relay_that_does_not_know_the_nip_is_paged_at_once_and_sent_no_neg_close() {
    let (mut world, _) = knowing(101, json!({}));
    world.relay(0).quirks.nip77 = Nip77::Notices;
    ids_asked_after_missing(&mut world, 3);
    assert_eq!(
        (world.count(SUB), frames(&world, "NEG-OPEN").len(), frames(&world, "NEG-CLOSE").len()),
        (104, 1, 0)
    );
}

#[test]
fn an_exchange_that_no_one_waits_for_any_more_is_closed() {
    let (mut world, _) = knowing(101, json!({}));
    world.relay(0).quirks.nip77 = Nip77::Silent;
    ids_asked_after_missing(&mut world, 0);
    world.unsubscribe(SUB);
    world.run_for(100);
    assert_eq!(frames(&world, "NEG-CLOSE").len(), 1);
}

#[test]
fn silence_ends_reconciling_only_on_a_relay_that_has_never_answered() {
    for (answers, exchanges) in
        [([Nip77::Silent; 3], 1), ([Nip77::Supported, Nip77::Silent, Nip77::Supported], 5)]
    {
        let (mut world, _) = knowing(101, json!({}));
        for nip77 in answers {
            world.relay(0).quirks.nip77 = nip77;
            ids_asked_after_missing(&mut world, 1);
            world.run_for(2 * SECOND);
        }
        assert_eq!((world.count(SUB), world.relay(0).tally.reconciliations), (104, exchanges));
    }
}

#[test]
fn an_exchange_serves_one_subscription_and_a_refresh_has_none() {
    let mut world = NostrWorld::nostr([reconciling()], json!({}), 1);
    world.publish_many(101, 50, &Note::at(START - 20));
    let recent = json!({ "filters": { "kinds": [1], "since": START - 10 } });
    let all = json!({ "filters": notes() });
    let refreshed = json!({ "filters": notes(), "options": { "catchUp": "refreshLatest" } });
    let subs = [all.clone(), recent, all, refreshed].map(|args| world.subscribe(args, Consume::iterate()));
    world.run_for(SECOND);
    ids_asked_after_missing(&mut world, 3);
    assert_eq!(subs.map(|sub| world.count(sub)), [104, 3, 104, 104]);
    assert_eq!(world.relay(0).tally.reconciliations, 2);
}

/// Eight notes in one second and an older one, on a relay that sends six at most.
fn crowded(second: u64, options: Value, filter: Value) -> NostrWorld {
    let mut world = NostrWorld::nostr([Quirks { cap: 6, ..reconciling() }], options, 1);
    world.publish_many(8, 1, &Note::at(second));
    world.publish(Note::at(90));
    world.follow(filter);
    world
}

#[test]
fn a_crowded_second_is_reconciled_unless_that_is_off_or_a_limit_is_counting() {
    for (reconcile, second, filter, events, exchanges, is_gap) in [
        (true, 100, json!({}), 9, 1, false),
        (false, 100, json!({}), 7, 0, true),
        (false, 100, json!({ "since": 100 }), 6, 0, true),
        (true, 100, json!({ "limit": 20 }), 7, 0, true),
        // What the limit left out is not missing, unless it may be newer than the subscription.
        (true, 100, json!({ "limit": 3 }), 3, 0, false),
        (true, START, json!({ "limit": 3 }), 3, 0, true),
    ] {
        let mut world = crowded(second, json!({ "repair": { "reconcile": reconcile } }), filter.clone());
        world.run_for(2 * SECOND);
        assert_eq!((world.count(SUB), world.relay(0).tally.reconciliations), (events, exchanges), "{filter}");
        assert_eq!(
            gaps(&world),
            Vec::from_iter(is_gap.then(|| json!(["crowded", second, second]))),
            "{filter}"
        );
    }
}

#[test]
fn a_crowded_second_is_reconciled_only_once() {
    let mut world = crowded(100, json!({}), notes());
    world
        .relay(0)
        .set_trouble(|request| request.filters[0].ids.as_ref().map(|_| Mishap::Close("blocked: no ids")));
    world.run_for(2 * SECOND);
    assert_eq!((gaps(&world), world.relay(0).tally.reconciliations), (vec![json!(["crowded", 100, 100])], 1));
}
