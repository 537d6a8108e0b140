//! What each state of the journal means after a restart.

use crate::support::*;

/// A journalled subscription that has been offered events 0 to 4, which the server then forgets.
fn offered_five(options: Value) -> (World<Plant>, Sub) {
    let mut world = plant(&Setup::default(), options);
    let sub = follow(&mut world, &json!({ "name": "log", "ack": "manual", "journal": true }), unsettled());
    send(&mut world, 5);
    world.server.expire(0);
    (world, sub)
}

fn restart(world: &mut World<Plant>, consume: Consume) {
    world.run_for(SECOND);
    world.subs[0].consume = consume;
    world.crash(SECOND);
    world.run_for(10 * SECOND);
}

fn replaying() -> Consume {
    Consume::iterate().option("replay", true)
}

#[test]
fn a_delivered_item_is_not_offered_again() {
    let (mut world, sub) = offered_five(json!({}));
    (0..5).for_each(|event| settle(&mut world, sub, event, Outcome::Ack));
    restart(&mut world, Consume::iterate());
    assert!(this_run(&world, sub).is_empty());
}

#[test]
fn replay_releases_delivered_items_in_the_order_of_their_use() {
    let (mut world, sub) = offered_five(json!({}));
    [3, 0, 4, 2, 1].into_iter().for_each(|event| settle(&mut world, sub, event, Outcome::Ack));
    restart(&mut world, replaying());
    assert_eq!(this_run(&world, sub), [3, 0, 4, 2, 1]);
    assert!(world.sub(sub).events().skip(5).all(|had| had.item.source == Source::Journal));
}

#[test]
fn a_discarded_item_is_never_offered() {
    for consume in [Consume::iterate, replaying] {
        let (mut world, sub) = offered_five(json!({}));
        settle(&mut world, sub, 2, Outcome::Discard);
        restart(&mut world, consume());
        assert_eq!(this_run(&world, sub), [0, 1, 3, 4]);
    }
}

#[test]
fn the_crash_window_follows_the_recorded_tail_and_is_marked_when_it_is_used() {
    let (mut world, sub) = offered_five(json!({}));
    [4, 1].into_iter().for_each(|event| settle(&mut world, sub, event, Outcome::Ack));
    restart(&mut world, replaying());
    assert_eq!(this_run(&world, sub), [4, 1, 0, 2, 3]);
    let recorded: Vec<_> =
        world.sub(sub).events().skip(5).map(|had| had.item.source == Source::Journal).collect();
    assert_eq!(recorded, [true, true, false, false, false]);

    restart(&mut world, replaying());
    assert_eq!(this_run(&world, sub), [4, 1, 0, 2, 3]);
    assert!(world.sub(sub).events().skip(10).all(|had| had.item.source == Source::Journal));
}

#[test]
fn compaction_keeps_the_latest_settled_items_and_every_unsettled_one() {
    let (mut world, sub) = offered_five(json!({ "journalKeep": 2 }));
    [1, 4, 3, 2].into_iter().for_each(|event| settle(&mut world, sub, event, Outcome::Ack));
    restart(&mut world, unsettled().option("replay", true));
    assert_eq!(this_run(&world, sub), [3, 2, 0]);
    assert_eq!(world.store.records.keys().filter(|key| key.contains("/received/")).count(), 3);
}

#[test]
fn dying_in_a_write_redelivers_the_one_unacknowledged_event_and_skips_none() {
    for journal in [false, true] {
        for (point, expected) in
            [(CrashPoint::After as fn(_) -> _, vec![6]), (CrashPoint::Before, vec![6, 9])]
        {
            let mut world = jetstream(Wire::V1, json!({}));
            let options = json!({ "name": "posts", "ack": "manual", "journal": journal });
            let sub = follow(&mut world, &options, unsettled());
            send(&mut world, 10);
            (0..9).filter(|event| *event != 6).for_each(|event| settle(&mut world, sub, event, Outcome::Ack));
            world.run_for(SECOND);
            world.store.crash_at = Some(point(world.store.commits + 1));
            world.subs[0].consume = Consume::iterate();
            settle(&mut world, sub, 9, Outcome::Ack);
            world.assert_kept();
            assert_eq!((world.run, this_run(&world, sub)), (1, expected), "journal {journal}");
        }
    }
}

/// Reads one name in two runs. Returns the history that a third gets: its events, and how many gaps.
fn history_after(first_events: u64, journals: [bool; 2]) -> (Vec<usize>, usize) {
    let mut world = jetstream(Wire::V1, json!({}));
    let options = |journal| json!({ "name": "log", "ack": "onNext", "journal": journal });
    for (journal, count) in journals.into_iter().zip([first_events, 2]) {
        let sub = follow(&mut world, &options(journal), Consume::iterate());
        send(&mut world, count);
        world.run_for(SECOND);
        world.unsubscribe(sub);
        world.run_for(SECOND);
    }
    let sub = follow(&mut world, &options(true), replaying());
    world.run_for(SECOND);
    assert!(
        world
            .sub(sub)
            .gaps()
            .iter()
            .all(|gap| gap["from"] == 0 && gap["to"].as_u64() > Some(EPOCH_MS * 1000))
    );
    (this_run(&world, sub), world.sub(sub).gaps().len())
}

#[test]
fn a_name_keeps_its_journal_through_a_run_that_asks_for_none() {
    assert_eq!(history_after(2, [true, false]), (vec![0, 1, 2, 3], 0));
    assert_eq!(history_after(0, [true, false]), (vec![0, 1], 0));
}

#[test]
fn a_journal_that_begins_after_its_name_has_a_gap_in_its_history() {
    assert_eq!(history_after(2, [false, true]), (vec![2, 3], 1));
    assert_eq!(history_after(2, [false, false]), (vec![], 1));
}
