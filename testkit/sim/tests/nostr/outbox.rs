//! A write in the outbox stays until each relay has settled it.

use crate::support::*;

fn holds(world: &NostrWorld, relay: usize, event: &Event) -> bool {
    world.server.relays[relay].archive.iter().any(|stored| stored.event.id == event.id)
}

#[test]
fn a_write_over_the_message_limit_is_refused_for_good_and_holds_nothing_up() {
    for info in [None, Some(json!({ "limitation": { "max_message_length": 64 << 10 } }))] {
        let quirks = Quirks { longest_message: Some((64 << 10, 1009)), info, ..Quirks::default() };
        let (mut world, sub) = settled_on([quirks], json!({}));
        let (large, _) =
            world.write(Note { content: "x".repeat(70_000), ..Note::at(world.second()).kind(7) });
        let (_, small) = world.write(Note::at(world.second()).kind(7));
        world.chat(20);
        world.assert_whole();
        assert!(holds(&world, 0, &small) && world.count(sub) == 20 && world.net.dials.len() <= 3);
        assert_eq!(world.wait(large).unwrap()["relays"][0]["status"], "rejected");
    }
}

#[test]
fn a_write_that_meets_an_error_of_the_relays_own_is_sent_again() {
    let (mut world, _) = settled(json!({}));
    world.relay(0).fails_writes = 1;
    let (_, event) = world.write(Note::at(world.second()));
    world.run_for(MINUTE);
    assert!(holds(&world, 0, &event));
    assert_eq!(world.relay(0).tally.submitted.len(), 2);
}

#[test]
fn a_relay_that_is_down_gets_the_write_later_and_the_call_does_not_wait_for_it() {
    for restarts in [false, true] {
        let (mut world, _) = settled_on(vec![Quirks::default(); 2], json!({}));
        world.net.set_reach(&url(1), Reach::Refused);
        world.net.cut(&url(1));
        world.run_for(100);
        let (pending, event) = world.write(Note::at(world.second()));
        world.run_for(SECOND);
        assert!(matches!(world.answer(pending), Some(Ok(_))) && holds(&world, 0, &event));
        if restarts {
            world.crash(SECOND);
        }
        world.run_for(2 * SECOND);
        world.net.set_reach(&url(1), Reach::Open);
        world.run_for(MINUTE);
        assert!(holds(&world, 1, &event));
        assert_eq!(world.relay(0).tally.submitted.len(), 1);
    }
}

#[test]
fn a_write_for_a_relay_that_never_returns_expires_after_a_week() {
    let (mut world, _) = settled(json!({}));
    let outcomes = world.results(&json!({}), Consume::run(1));
    world.go_down();
    world.write(Note::at(world.second()));
    world.run_for(SECOND);
    for (days, count) in [(6, 0), (2, 1)] {
        world.freeze(days * DAY, Monotonic::Running);
        world.run_for(days * DAY + MINUTE);
        assert_eq!(world.sub(outcomes).of_kind(ItemKind::Result).count(), count);
    }
}

#[test]
fn a_flood_of_writes_is_queued_or_refused_as_too_many() {
    let (mut world, _) = settled(json!({}));
    world.store.delay_ms = 5;
    let calls = Vec::from_iter((0..20_000).map(|_| {
        let event = world.make(Note::at(world.second()).kind(7)).value();
        world.request("publish", &json!({ "event": event, "options": { "outbox": true } }))
    }));
    world.run_for(10 * MINUTE);
    let outcomes = calls.into_iter().map(|call| call.and_then(|call| world.answer(call).unwrap()));
    let codes = Vec::from_iter(outcomes.filter_map(|outcome| Some(outcome.err()?.code)));
    assert!(codes.iter().all(|code| *code == ErrorCode::LimitExceeded));
    assert_eq!(world.relay(0).archive.iter().count(), 20_000 - codes.len());
    assert!(codes.len() <= 20_000 - 4096);
}

#[test]
fn clearing_the_outbox_erases_a_damaged_record() {
    let (mut world, _) = settled(json!({}));
    world.go_down();
    world.write(Note::at(world.second()));
    world.run_for(SECOND);
    world.crash(SECOND);
    world.store.records.values_mut().for_each(|record| *record.last_mut().unwrap() ^= 1);
    world.run_for(2 * SECOND);
    world.come_back();
    let (pending, _) = world.write(Note::at(world.second()));
    assert_eq!(world.wait(pending).unwrap_err().code, ErrorCode::StoreCorrupt);

    world.call("clearOutbox", &json!({})).unwrap();
    let (_, event) = world.write(Note::at(world.second()));
    world.run_for(MINUTE);
    assert_eq!(world.relay(0).tally.submitted, [&*event.id]);
}
