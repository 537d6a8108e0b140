//! What a new relay, a new filter or a wrong clock owes the app.

use crate::support::*;

#[test]
fn an_added_relay_is_read_back_to_the_start_of_the_subscription() {
    let mut world = NostrWorld::nostr(vec![Quirks::default(); 2], json!({ "relays": [url(0)] }), 1);
    let (now, span) = (world.second(), 14 * 3600);
    for (relay, count) in [(0, 5000), (1, 100)] {
        for index in 0..count {
            let event = world.make(Note::at(now - index * span / count));
            world.publish_to(relay, &event);
        }
    }
    let sub = world.follow(notes());
    world.run_for(10 * MINUTE);
    world.set_relay(1, true);
    world.assert_whole();
    assert_eq!(world.count(sub), 5100);
}

#[test]
fn a_dead_relay_does_not_keep_new_events_flagged_after_a_crash() {
    let mut world = NostrWorld::nostr(vec![Quirks::default(); 2], json!({}), 1);
    world.net.set_reach(&url(1), Reach::Refused);
    let sub = world.subscribe(json!({ "filters": notes(), "options": { "name": "feed" } }), Consume::run(1));
    world.chat(5);
    world.crash(SECOND);
    world.run_for(10 * SECOND);
    world.chat(10);
    assert_eq!(Vec::from_iter(world.sub(sub).events().map(|had| had.redelivered)), [false; 15]);
}

fn id(number: u64) -> String {
    format!("{number:064x}")
}

/// Follows the first filter over a note an hour, and counts what has come after each filter.
fn counts_after(filters: [Value; 2]) -> [usize; 2] {
    let mut world = client(json!({}));
    for hours in 0..30 {
        world.publish(Note::at(world.second() - hours * 3600 - 1800).tag("e", &id(hours % 2)));
    }
    let [first, second] = filters;
    let sub = world.follow(json!([first]));
    world.run_for(MINUTE);
    let before = world.count(sub);
    world.update(sub, "filters", json!([second]));
    world.assert_whole();
    [before, world.count(sub)]
}

#[test]
fn an_update_brings_what_its_first_load_would_less_what_has_come() {
    let since = |hours: u64| json!({ "since": EPOCH_MS / 1000 - hours * 3600 });
    assert_eq!(counts_after([since(5), since(24)]), [5, 24]);
    assert_eq!(counts_after([json!({ "limit": 5 }), json!({ "limit": 20 })]), [5, 20]);
    assert_eq!(counts_after([json!({ "#e": [id(0)] }), json!({ "#e": [id(0), id(1)] })]), [15, 30]);
}

#[test]
fn an_author_added_on_a_quiet_relay_brings_only_the_limit() {
    let mut world = client(json!({}));
    let old = world.publish_many(30, 600, &Note::at(world.second() - 20 * 86_400));
    let new = world.publish_many(1500, 19 * 86_400, &Note { author: 2, ..Note::at(world.second()) });
    let sub = world.follow(json!([{ "authors": [old[0].pubkey], "limit": 20 }]));
    world.run_for(MINUTE);
    world.update(sub, "filters", json!([{ "authors": [old[0].pubkey, new[0].pubkey], "limit": 20 }]));
    world.assert_whole();
    assert_eq!(world.sub(sub).ids()[20..], in_relay_order(&new)[..20]);
}

#[test]
fn a_start_from_now_by_a_fast_clock_misses_nothing_in_an_outage() {
    for history in [0, 5] {
        let mut world = client(json!({}));
        world.clock.wall_error_ms = 2 * HOUR as i64;
        world.publish_many(history, 60, &Note::at(world.second() - 60));
        let sub = world.follow(json!([{ "kinds": [1], "limit": 0 }]));
        world.run_for(MINUTE);
        world.miss(7);
        world.assert_whole();
        assert_eq!(world.count(sub), 7);
    }
}

#[test]
fn a_crash_does_not_restart_the_count_of_a_first_load() {
    let mut world = client(json!({}));
    let events = world.publish_many(100, 100, &Note::at(world.second() - 1));
    let args = json!({ "filters": [{ "kinds": [1], "limit": 20 }], "options": { "name": "feed" } });
    let sub = world.subscribe(args, Consume::run(1).taking(100));
    assert!(world.run_until(MINUTE, |world| world.count(sub) == 10));
    world.crash(SECOND);
    world.assert_whole();
    let ids = world.sub(sub).ids();
    assert_eq!(ids.iter().collect::<std::collections::BTreeSet<_>>().len(), 20);
    assert!(ids.iter().all(|id| in_relay_order(&events)[..20].contains(id)));
}

#[test]
fn a_signer_is_not_used_for_relays_that_only_offer_a_challenge() {
    let offers = Quirks { auth: Some(Auth::Offers), ..Quirks::default() };
    let (mut world, sub) = settled_on(vec![offers; 5], json!({ "signer": true }));
    world.chat(3);
    assert_eq!((world.count(sub), world.calls("sign")), (3, 0));

    // Private kinds need the key, and public reads go on while the prompt is open.
    world.server.sign_ms = Some(20 * SECOND);
    world.follow(json!([{ "kinds": [1059] }]));
    world.publish(in_channel(1, world.second() - 100).kind(7));
    let public = world.follow(json!([{ "kinds": [7] }]));
    world.run_for(2 * SECOND);
    assert_eq!(world.count(public), 1);
    world.run_for(3 * MINUTE);
    assert!(world.server.relays.iter().all(|relay| relay.tally.authentications == 1));
}

#[test]
fn a_sleep_before_the_first_answer_does_not_give_the_users_key_away() {
    let offers = Quirks { auth: Some(Auth::Offers), query_ms: 500, ..Quirks::default() };
    let mut world = NostrWorld::nostr([offers], json!({ "signer": true }), 1);
    world.follow(notes());
    world.run_for(100);
    world.freeze(5 * SECOND, Monotonic::Running);
    world.run_for(MINUTE);
    assert_eq!(world.calls("sign"), 0);
}

#[test]
fn max_catch_up_by_a_fast_clock_skips_nothing_without_a_gap() {
    let mut world = client(json!({}));
    world.clock.wall_error_ms = 2 * HOUR as i64;
    let args = json!({ "filters": notes(), "options": { "maxCatchUp": HOUR } });
    let sub = world.subscribe(args, Consume::iterate());
    world.chat(10);
    world.miss(7);
    world.assert_whole();
    assert_eq!(world.count(sub), 17);
}
