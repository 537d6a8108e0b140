//! Queries that are made together.

use crate::support::*;

fn profiles(world: &mut NostrWorld, count: u8) -> Vec<Pending> {
    (1..=count).for_each(|author| {
        drop(world.publish(Note::at(world.second() - u64::from(author)).kind(0).by(author)))
    });
    world.run_for(SECOND);
    (1..=count)
        .map(|author| world.read(&json!({ "kinds": [0], "authors": [pubkey(author)], "limit": 1 })))
        .collect()
}

fn found(world: &NostrWorld, reads: &[Pending]) -> Vec<usize> {
    let rows = |read: &Pending| world.answer(*read).unwrap().unwrap()["events"].as_array().unwrap().len();
    reads.iter().map(rows).collect()
}

#[test]
fn two_hundred_profiles_take_a_few_requests_whatever_the_relay_caps() {
    let strict = Quirks { max_subscriptions: 20, ..Quirks::default() };
    for quirks in [
        strict.clone(),
        Quirks { cap: 50, ..strict.clone() },
        Quirks { longest_list: Some((100, Refuses::ByClosed)), ..strict },
    ] {
        let mut world = NostrWorld::nostr([quirks], json!({}), 1);
        let reads = profiles(&mut world, 200);
        world.run_for(2 * SECOND);
        assert_eq!(found(&world, &reads), [1; 200]);
        assert!(world.relay(0).tally.requests.len() <= 20, "{}", world.relay(0).tally.requests.len());
        world.assert_whole();
    }
}

#[test]
fn a_page_that_has_every_profile_needs_no_other() {
    let mut world = client(json!({}));
    let reads = profiles(&mut world, 30);
    world.run_for(SECOND);
    assert_eq!((found(&world, &reads), world.relay(0).tally.requests.len()), (vec![1; 30], 2));
}

#[test]
fn a_busy_author_crowds_no_other_out_of_a_merged_read() {
    let mut world = NostrWorld::nostr([Quirks { cap: 100, ..Quirks::default() }], json!({}), 1);
    for (author, count, age) in [(1, 3, 9000), (2, 2000, 0), (3, 3, 8000), (4, 9, 7000)] {
        world.publish_many(count, count, &Note::at(world.second() - age).by(author));
    }
    world.run_for(SECOND);
    let read = |author| world.read(&json!({ "kinds": [1], "authors": [pubkey(author)], "limit": 5 }));
    let reads: Vec<_> = (1..=5).map(read).collect();
    world.assert_whole();
    assert_eq!(found(&world, &reads), [3, 5, 3, 5, 0]);
}

#[test]
fn a_cancel_ends_only_its_own_caller() {
    for wait_ms in [0, 20] {
        let mut world = client(json!({}));
        let reads = profiles(&mut world, 4);
        world.run_for(wait_ms);
        world.call("cancel", &json!({ "request": reads[2].id })).unwrap();
        world.assert_whole();
        assert_eq!(world.answer(reads[2]).unwrap().unwrap_err().code, ErrorCode::Cancelled);
        assert_eq!(found(&world, &[reads[0], reads[1], reads[3]]), [1; 3]);
    }
}

#[test]
fn each_filter_has_its_own_limit_on_every_page() {
    let mut world = client(json!({}));
    for (author, count) in [(1, 3), (2, 1), (3, 2)] {
        world.publish_many(count, 100, &Note::at(world.second() - 200 * u64::from(author)).by(author));
    }
    let filters = Value::from_iter((1..=3).map(|author| json!({ "authors": [pubkey(author)], "limit": 1 })));
    let (mut sizes, mut before) = (Vec::new(), Value::Null);
    while sizes.is_empty() || !before.is_null() {
        let page =
            world.call("query", &json!({ "filters": filters, "options": { "before": before } })).unwrap();
        sizes.push(page["events"].as_array().unwrap().len());
        before = page["next"].clone();
    }
    assert_eq!(sizes, [3, 2, 1]);
}

#[test]
fn a_foreground_subscription_goes_ahead_of_queued_reads() {
    let mut world = client(json!({}));
    let note = world.publish(Note::at(world.second() - 5));
    world.run_for(SECOND);
    (100..300).for_each(|kind| _ = world.read(&json!({ "kinds": [kind], "limit": 1 })));
    world.run_for(SECOND);
    let sub = world.follow(notes());
    world.request_on(sub, "setForeground", json!({})).unwrap();
    world.run_for(500);
    assert!(world.has(sub, &note));
}

#[test]
fn a_queued_read_is_answered_though_a_subscription_turns_to_its_filter() {
    let mut world = client(json!({ "repair": { "page": true } }));
    world.publish(Note::at(world.second() - 5));
    let sub = world.follow(json!({ "kinds": [7] }));
    world.run_for(SECOND);
    let reads = [(); 5].map(|()| world.read(&json!({ "kinds": [1], "limit": 30 })));
    world.update(sub, "filters", json!([{ "kinds": [1] }]));
    world.run_for(2 * SECOND);
    assert_eq!(found(&world, &reads), [1; 5]);
}
