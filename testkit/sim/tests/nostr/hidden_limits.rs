//! Relays that end an answer early, or refuse a request, without saying why.

use crate::support::*;

fn on(quirks: Quirks) -> NostrWorld {
    NostrWorld::nostr([quirks], json!({}), 1)
}

/// The author of the model's notes, among so many others.
fn by_authors(world: &mut NostrWorld, count: usize) -> Value {
    let own = world.make(Note::at(0)).pubkey.clone();
    let authors: Vec<_> = (1..count).map(|number| format!("{number:064x}")).chain([own]).collect();
    json!([{ "kinds": [1], "authors": authors }])
}

#[test]
fn a_filter_that_is_answered_with_a_notice_and_an_eose_is_split() {
    let mut world = on(Quirks { longest_list: Some((500, Refuses::ByNotice)), ..Quirks::default() });
    let filters = by_authors(&mut world, 501);
    let sub = world.follow(filters);
    world.run_for(MINUTE);
    world.miss(20);
    world.run_for(MINUTE);
    world.chat(3);
    world.assert_whole();
    assert_eq!(world.count(sub), 23);
}

#[test]
fn two_long_filters_of_different_lengths_are_both_split_in_few_tries() {
    let mut world = on(Quirks { longest_list: Some((6, Refuses::ByClosed)), ..Quirks::default() });
    let [long, short] = [48, 8].map(|count| by_authors(&mut world, count)[0].clone());
    let sub = world.follow(json!([long, short]));
    world.run_for(MINUTE);
    world.chat(3);
    world.assert_whole();
    assert!(world.count(sub) == 3 && world.relay(0).tally.over_list_limit < 20);
}

#[test]
fn live_events_on_a_failed_page_do_not_make_it_an_answer() {
    let longest_list = Some((500, Refuses::ByNotice));
    let mut world = on(Quirks { longest_list, query_ms: 1500, ..Quirks::default() });
    world.publish_many(30, 600, &Note::at(world.second()));
    let filters = by_authors(&mut world, 501);
    let sub = world.follow(filters);
    world.stream(100, 100);
    world.assert_whole();
    assert_eq!(world.count(sub), 130);
}

#[test]
fn a_relay_that_sends_a_notice_with_every_answer_is_still_read() {
    for history in [0, 700] {
        let mut world = on(Quirks { remark: Some("welcome"), ..Quirks::default() });
        world.publish_many(history, 600, &Note::at(world.second()));
        let sub = world.follow(notes());
        world.assert_whole();
        assert_eq!(world.count(sub) as u64, history);
    }
}

#[test]
fn a_notice_that_stood_for_a_failure_is_read_past_once_it_stops() {
    let mut world = on(Quirks { remark: Some("busy"), hidden_percent: 100, ..Quirks::default() });
    world.publish_many(20, 7200, &Note::at(world.second() - 7200));
    let sub = world.follow(notes());
    world.run_for(MINUTE);
    world.relay(0).quirks = Quirks::default();
    world.assert_whole();
    assert_eq!(world.count(sub), 20);
}

#[test]
fn rows_that_are_hidden_after_they_were_counted_do_not_end_a_walk() {
    let (mut world, sub) = settled_on([Quirks { hidden_percent: 60, ..Quirks::default() }], json!({}));
    world.miss(1100);
    world.assert_whole();
    assert_eq!(world.count(sub), 1100);
}

#[test]
fn hidden_rows_do_not_empty_a_small_first_load() {
    let mut world = on(Quirks { hidden_percent: 90, ..Quirks::default() });
    world.publish_many(50, 600, &Note::at(world.second()));
    let sub = world.follow(json!([{ "kinds": [1], "limit": 3 }]));
    world.assert_whole();
    assert_eq!(world.count(sub), 3);
}

#[test]
fn rows_that_do_not_match_still_move_a_walk_on() {
    let mut world = on(Quirks { loose_tags: true, ..Quirks::default() });
    world.publish_many(10, 100, &in_channel(1, world.second() - 2000));
    world.publish_many(1200, 1200, &in_channel(11, world.second()));
    let sub = world.follow(channel(1));
    world.assert_whole();
    assert_eq!(world.count(sub), 10);
}

#[test]
fn a_relay_that_answers_a_large_limit_with_a_quarter_of_its_cap_loses_nothing() {
    let mut world = on(Quirks { cap: 1000, quarters_large_limits: true, ..Quirks::default() });
    world.publish_many(703, 0, &Note::at(world.second()));
    let sub = world.follow(notes());
    world.assert_whole();
    assert_eq!(world.count(sub), 703);
}

#[test]
fn what_lies_below_a_crowded_second_is_read_though_a_large_limit_gets_a_short_page() {
    let mut world = on(Quirks { cap: 200, quarters_large_limits: true, ..Quirks::default() });
    world.publish_many(2, 0, &Note::at(world.second() - 54));
    world.publish_many(102, 0, &Note::at(world.second() + 1));
    let sub = world.follow(notes());
    world.run_for(MINUTE);
    assert_eq!((judge(&world), world.count(sub)), (Ok(()), 104));
}

#[test]
fn a_ranked_search_is_a_gap_for_a_subscription_and_keeps_its_order_in_a_query() {
    let mut world = on(Quirks { ranks_searches: true, ..Quirks::default() });
    world.publish_many(2000, 4000, &Note::at(world.second()));
    let filters = json!([{ "kinds": [1], "search": "word" }]);
    let sub = world.follow(filters.clone());
    world.run_for(2 * MINUTE);
    assert_eq!(judge(&world), Ok(()));
    assert_eq!(Vec::from_iter(world.sub(sub).gaps().iter().map(|gap| gap["reason"].clone())), ["unordered"]);

    let page = world.call("query", &json!({ "filters": filters, "options": { "limit": 20 } })).unwrap();
    let ids = page["events"].as_array().unwrap().iter().map(|event| event["id"].as_str().unwrap());
    assert_eq!(Vec::from_iter(ids), world.sub(sub).ids()[..20]);
}

#[test]
fn a_dropped_frame_and_an_event_dated_back_are_found_where_nip_77_works() {
    let (mut world, sub) = settled_on([Quirks { nip77: Nip77::Supported, ..Quirks::default() }], json!({}));
    world.chat(3);
    world.relay(0).drops_live = 1;
    world.chat(3);
    world.run_for(6 * MINUTE);
    assert_eq!(world.count(sub), 6);
    world.go_down();
    for hours in [1, 24] {
        world.publish(Note::at(world.second() - hours * 3600));
    }
    world.come_back();
    world.assert_whole();
    assert_eq!(world.count(sub), 8);
}

#[test]
fn a_filter_over_the_message_limit_goes_as_several_requests() {
    for longest_message in [(128 << 10, 1009), (50_000, 1009), (50_000, 1006)] {
        let mut world = on(Quirks { longest_message: Some(longest_message), ..Quirks::default() });
        let filters = by_authors(&mut world, 2500);
        let sub = world.follow(filters);
        world.run_for(MINUTE);
        world.chat(20);
        assert_eq!(world.count(sub), 20, "{longest_message:?}");
        world.assert_whole();
    }
}

#[test]
fn a_first_load_that_outruns_verification_arrives_whole() {
    let mut world = NostrWorld::nostr([Quirks::default()], json!({ "verify": true }), 1);
    let large = Note { content: "x".repeat(500_000), ..Note::at(world.second()) };
    world.publish_many(500, 500, &large);
    (world.net.frame_us, world.check_ms) = (0, 200);
    let sub = world.follow(json!([{ "kinds": [1], "limit": 500 }]));
    assert!(world.run_until(30 * MINUTE, |world| world.count(sub) == 500));
    assert_eq!((world.net.dials.len(), world.sub(sub).gaps().len()), (1, 0));
}

#[test]
fn every_subscription_loads_though_the_connection_keeps_dropping() {
    let mut world = on(Quirks { query_ms: 400, ..Quirks::default() });
    let subs = Vec::from_iter((0..200).map(|number| {
        world.publish(in_channel(number, world.second() - 100));
        world.follow(channel(number))
    }));
    world.every(8 * SECOND, 75, |world| _ = world.net.cut(""));
    world.run_for(590 * SECOND);
    assert!(subs.iter().all(|sub| world.count(*sub) == 1));
}

#[test]
fn nip_77_is_tried_again_after_a_silence() {
    let (mut world, sub) = settled_on([Quirks { nip77: Nip77::Silent, ..Quirks::default() }], json!({}));
    assert_eq!(world.relay(0).tally.reconciliations, 1);
    world.relay(0).quirks.nip77 = Nip77::Supported;
    world.relay(0).drops_live = 1;
    world.chat(1);
    world.run_for(2 * HOUR);
    assert_eq!(world.count(sub), 1);
}

#[test]
fn a_nip_11_document_that_could_not_be_fetched_is_asked_for_again() {
    let mut world = crate::wire_support::wired(json!({}));
    world.run_for(2 * MINUTE);
    assert_eq!(world.log.calls.iter().filter(|call| call.1 == "fetch").count(), 2);
}

#[test]
fn one_rate_limit_does_not_slow_the_client_for_good() {
    let (mut world, _) = settled(json!({}));
    world.relay(0).spoil(Purpose::Live, 1, Mishap::Close("rate-limited: slow down"));
    world.follow(channel(0));
    world.run_for(2 * HOUR);
    let subs = Vec::from_iter((1..13).map(|number| world.follow(channel(number))));
    world.run_for(SECOND);
    assert!(subs.iter().all(|sub| world.sub(*sub).of_kind(ItemKind::CaughtUp).count() == 1));
}

#[test]
fn a_small_row_does_not_hide_the_large_ones_that_a_page_had_no_room_for() {
    let mut world = client(json!({ "repair": { "page": true }, "buffer": { "maxBytes": 1 << 20 } }));
    world.publish_many(5, 5, &Note::at(world.second() - 100));
    world.publish_many(20, 0, &Note { content: "x".repeat(500_000), ..Note::at(world.second()) });
    let sub = world.follow(notes());
    world.assert_whole();
    assert_eq!(world.count(sub), 25);
}

#[test]
fn a_live_request_that_came_with_a_notice_is_replaced_until_it_proves_itself() {
    let mut world = on(Quirks::default());
    world.relay(0).spoil(Purpose::Live, 1, Mishap::FailQuietly);
    let sub = world.follow(notes());
    world.run_for(SECOND);
    assert_eq!(world.server.relays[0].end_subscriptions(&mut world.net, None), 1);
    world.chat(5);
    world.assert_whole();
    assert_eq!(world.count(sub), 5);
}
