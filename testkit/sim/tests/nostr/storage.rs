//! Named subscriptions across crashes and store faults.

use crate::support::*;

fn named(options: &Value) -> Value {
    let mut args = json!({ "filters": notes(), "options": options });
    args["options"]["name"] = "notes".into();
    args
}

/// A first load, live events, an outage and its repair, on two relays.
fn busy_run(journal: bool, crash_at: Option<CrashPoint>) -> NostrWorld {
    let mut world = NostrWorld::nostr(vec![Quirks { cap: 50, ..Quirks::default() }; 2], json!({}), 1);
    (world.store.crash_at, world.store.delay_ms) = (crash_at, 30);
    world.publish_many(120, 120, &Note::at(world.second()));
    world.subscribe(named(&json!({ "journal": journal })), Consume::run(3).taking(40));
    world.stream(400, 20);
    world.run_for(5 * SECOND);
    world.go_down();
    world.publish_many(130, 600, &Note::at(world.second()));
    world.run_for(SECOND);
    world.come_back();
    world.run_for(MINUTE);
    world
}

#[test]
fn a_crash_at_any_commit_loses_nothing_and_flags_each_repeat() {
    for journal in [false, true] {
        let commits = busy_run(journal, None).store.commits;
        let mut repeats = 0;
        for point in (1..=commits).flat_map(|commit| [CrashPoint::Before(commit), CrashPoint::After(commit)])
        {
            let world = busy_run(journal, Some(point));
            assert_eq!((world.run, judge(&world)), (1, Ok(())), "{point:?}, journal {journal}");
            repeats += world.count(Sub(0)) - 270;
        }
        assert!(commits > 30 && repeats > 0, "{commits} commits, {repeats} repeats");
    }
}

#[test]
fn only_the_unacknowledged_event_comes_again_after_a_crash() {
    let mut world = client(json!({}));
    let events = world.publish_many(10, 10, &Note::at(world.second()));
    let skipped = events[6].id.clone();
    let handler = Consume::iterate().with(move |offer| Work {
        takes_ms: 0,
        outcome: (offer.item.id != skipped || offer.redelivered()).then_some(Outcome::Ack),
    });
    let sub = world.subscribe(named(&json!({ "ack": "manual" })), handler);
    world.run_for(MINUTE);
    world.crash(SECOND);
    world.assert_whole();
    assert_eq!(world.sub(sub).ids()[10..], [&events[6].id]);
}

#[test]
fn a_clean_close_resumes_with_no_repeat_and_no_flag() {
    let mut world = client(json!({}));
    let sub = world.subscribe(named(&json!({})), Consume::run(1));
    world.chat(10);
    world.call("close", &json!({})).unwrap();
    world.crash(HOUR);
    world.chat(3600);
    world.assert_whole();
    assert!(world.count(sub) == 3610 && world.sub(sub).events().all(|event| !event.redelivered));
}

#[test]
fn a_store_that_keeps_failing_fails_the_subscription_and_is_not_skipped_past() {
    let mut world = client(json!({}));
    let sub = world.subscribe(named(&json!({})), Consume::run(1));
    world.chat(5);
    world.store.failing_commits = usize::MAX;
    world.chat(30);
    assert_eq!(world.sub(sub).failure.as_ref().unwrap().code, ErrorCode::StoreFailed);
    world.store.failing_commits = 0;
    world.crash(SECOND);
    world.assert_whole();
}

#[test]
fn a_name_held_elsewhere_is_a_clear_error() {
    let mut world = client(json!({}));
    world.store.locked_elsewhere = true;
    let sub = world.subscribe(named(&json!({})), Consume::run(1));
    world.run_for(SECOND);
    assert_eq!(world.sub(sub).failure.as_ref().unwrap().code, ErrorCode::StoreLocked);
}

#[test]
fn a_name_passes_to_a_successor_that_came_just_before_its_holder_closed() {
    let mut world = client(json!({}));
    let holder = world.subscribe(named(&json!({})), Consume::run(1));
    world.chat(5);
    world.run_for(SECOND);
    let rival = world.subscribe(named(&json!({})), Consume::run(1));
    let forgetting = world.request("forget", &json!({ "name": "notes" })).unwrap();
    world.run_for(2 * SECOND);
    assert_eq!(world.sub(rival).failure.as_ref().unwrap().code, ErrorCode::StoreLocked);
    assert_eq!(world.wait(forgetting).unwrap_err().code, ErrorCode::StoreLocked);

    let successor = world.subscribe(named(&json!({})), Consume::run(1));
    world.run_for(SECOND / 2);
    world.unsubscribe(holder);
    world.chat(3);
    world.run_for(5 * SECOND);
    assert_eq!((world.count(holder), world.count(rival), world.count(successor)), (5, 0, 3));
}

#[test]
fn a_handler_that_returns_after_it_was_told_to_stop_acknowledges_nothing() {
    for another_gives_up in [false, true] {
        let mut world = client(json!({}));
        world.store.delay_ms = 200;
        let hangs = Consume::run(2).with(|offer| match offer.item.kind {
            ItemKind::Event => Work { takes_ms: 0, outcome: None },
            _ => Work::ack_after(0),
        });
        let first = world.subscribe(named(&json!({})), hangs);
        world.run_for(5 * SECOND);
        world.chat(2);
        world.run_for(5 * SECOND);
        let last = world.sub(first).deliveries.len() - 1;
        if another_gives_up {
            world.settle(first, last - 1, Outcome::Stop("no".into()));
        } else {
            world.request_on(first, "unsubscribe", json!({ "options": { "drainMs": 0 } })).unwrap();
        }
        world.run_for(1);
        world.settle(first, last, Outcome::Ack);
        world.unsubscribe(first);
        let second = world.subscribe(named(&json!({})), Consume::run(1));
        world.run_for(MINUTE);
        let flags: Vec<_> = world.sub(second).events().map(|delivery| delivery.redelivered).collect();
        assert_eq!(flags, [true, true], "{another_gives_up}");
    }
}

#[test]
fn a_sleep_during_a_load_or_a_commit_is_not_a_store_failure() {
    for asleep_at in [300, 500] {
        let mut world = client(json!({}));
        world.store.delay_ms = 200;
        world.subscribe(named(&json!({})), Consume::run(1));
        world.run_for(asleep_at);
        world.freeze(HOUR, Monotonic::Running);
        world.chat(3600);
        world.assert_whole();
    }
}

#[test]
fn a_journal_keeps_ephemeral_events_that_no_relay_can_send_again() {
    let mut world = client(json!({}));
    let args = json!({ "filters": { "kinds": [20_001] }, "options": { "name": "calls", "journal": true } });
    let sub = world.subscribe(args, Consume::run(1).taking(10 * SECOND));
    world.run_for(15 * SECOND);
    let [a, b, c] = [0; 3].map(|_| world.publish(Note::at(world.second()).kind(20_001)).id.clone());
    world.run_for(15 * SECOND);
    world.crash(SECOND);
    world.run_for(MINUTE);
    let seen: Vec<_> = world.sub(sub).events().map(|event| (&event.item.id, event.redelivered)).collect();
    assert_eq!(seen, [(&a, false), (&b, false), (&b, true), (&c, true)]);
}

#[test]
fn a_full_journal_keeps_the_newest_events_though_a_load_reads_them_first() {
    let mut world = client(json!({ "journalKeep": 3 }));
    let now = world.second();
    let mut ids: Vec<_> = (0..6).map(|age| world.publish(Note::at(now - 60 + age)).id.clone()).collect();
    let sub = world.subscribe(named(&json!({ "journal": true })), Consume::run(1));
    for _ in 0..2 {
        world.run_for(MINUTE);
        world.crash(SECOND);
        world.run_for(MINUTE);
        ids.push(world.publish(Note::at(world.second())).id.clone());
    }
    world.run_for(MINUTE);
    world.subs[0].args["options"]["ack"] = "onNext".into();
    world.subs[0].consume = Consume::iterate().option("replay", true);
    world.crash(SECOND);
    world.run_for(MINUTE);
    let history = world.sub(sub).events().filter(|had| had.item.source == Source::Journal);
    assert_eq!(Vec::from_iter(history.map(|had| had.item.id.clone())), ids[5..]);
}

#[test]
fn an_event_that_a_limit_left_out_after_a_crash_is_flagged_when_an_update_brings_it() {
    let mut world = client(json!({}));
    let filter = |name: &str| json!({ "kinds": [1], "#h": [name], "limit": 1 });
    let shown = world.publish(in_channel(0, world.second() - 20));
    let args = json!({ "filters": [filter("1"), filter("0")], "options": { "name": "feed" } });
    let sub = world.subscribe(args, Consume::run(1).taking(SECOND));
    assert!(world.run_until(MINUTE, |world| world.has(sub, &shown)));
    world.crash(SECOND);
    world.publish(in_channel(0, world.second() - 10));
    world.run_for(10 * SECOND);
    world.update(sub, "filters", json!([filter("0"), filter("0")]));
    world.run_for(MINUTE);
    let flags = world.sub(sub).events().filter(|had| had.item.id == shown.id).map(|had| had.redelivered);
    assert_eq!(Vec::from_iter(flags), [false, true]);
}
