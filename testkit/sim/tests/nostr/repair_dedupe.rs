//! Which ids are kept, and which events are flagged as possible repeats.

use crate::repair_support::*;

/// Keeps 64 ids, of which the resume window needs only the last few.
fn forgetful() -> Value {
    json!({ "maxRememberedIds": 64, "resume": { "horizonSeconds": 5 } })
}

fn flags(world: &NostrWorld) -> Vec<bool> {
    world.sub(SUB).events().map(|event| event.redelivered).collect()
}

/// Has let go of the ids of 34 notes, the newest dated 74.
fn pruned(mut options: Value) -> NostrWorld {
    options["relays"] = url(0).into();
    let mut world = NostrWorld::nostr([Quirks::default(), Quirks::default()], options, 1);
    world.publish_many(60, 60, &Note::at(100));
    world.follow(notes());
    world.chat(2);
    // The rest come within a second, which a routine checkpoint would not interrupt.
    world.publish_many(20, 1, &Note::at(world.second()));
    world.run_for(100);
    world
}

#[test]
fn ids_below_the_resume_window_are_let_go_without_a_report() {
    let mut world = pruned(forgetful());
    assert_eq!(world.sub_stats(SUB)["rememberedIds"], 48);
    assert_eq!(world.report_codes(), [""; 0]);
}

#[test]
fn a_live_event_dated_where_ids_were_let_go_is_flagged() {
    let mut world = pruned(forgetful());
    for at in [74, 75] {
        world.publish(Note::at(at));
    }
    world.run_for(100);
    assert_eq!(flags(&world)[82..], [true, false]);
}

#[test]
fn an_added_filter_flags_what_it_loads_from_where_ids_were_let_go() {
    let mut world = pruned(forgetful());
    world.publish_many(3, 3, &Note::at(76).kind(7));
    world.update(SUB, "filters", json!([{ "kinds": [1] }, { "kinds": [7] }]));
    world.run_for(SECOND);
    assert_eq!(flags(&world)[82..], [false, false, true]);
}

#[test]
fn a_relay_added_later_is_read_in_full_and_flagged_where_ids_were_let_go() {
    for was_used in [false, true] {
        let mut world = NostrWorld::nostr([Quirks::default(), Quirks::default()], forgetful(), 1);
        world.net.set_reach(&url(1), Reach::Refused);
        if was_used {
            world.follow(notes());
            world.run_for(10);
        }
        world.call("removeRelay", &json!({ "url": url(1) })).unwrap();
        if !was_used {
            world.follow(notes());
        }
        world.publish_many(60, 60, &Note::at(100));
        world.chat(10);
        let only_there = world.make(Note::at(41));
        world.publish_to(1, &only_there);
        world.net.set_reach("", Reach::Open);
        world.call("addRelay", &json!({ "url": url(1) })).unwrap();
        world.run_for(SECOND);
        assert!(world.has(SUB, &only_there) && world.report_codes().contains(&"dedupe-limit"));
        assert!(flags(&world)[70..].iter().all(|flag| *flag) && !flags(&world)[..70].contains(&true));
    }
}

#[test]
fn ids_within_a_hole_are_kept_until_it_is_read() {
    let mut world = NostrWorld::nostr([Quirks::default(), capped(10)], forgetful(), 1);
    world.publish_many(30, 30, &Note::at(100));
    world.relay(1).set_trouble(|request| request.filters[0].until.map(|_| Mishap::Ignore));
    world.follow(notes());
    world.run_for(SECOND);
    world.stream(400, 50);
    world.run_for(21 * SECOND);
    assert!(world.sub_stats(SUB)["rememberedIds"].as_u64() < Some(64));
    world.relay(1).set_trouble(|_| None);
    outage(&mut world, |_| {});
    assert!(world.relay(1).tally.rows > 30);
    assert_eq!(world.count(SUB), 80);
}

#[test]
fn the_flag_of_a_crash_ends_once_every_relay_is_read_or_has_refused() {
    let mut world = NostrWorld::nostr([Quirks::default(), Quirks::default()], json!({}), 1);
    world.subscribe(json!({ "filters": notes(), "options": { "name": "notes" } }), Consume::run(1));
    world.chat(1);
    world.run_for(SECOND);
    world.crash(100);
    world.relay(1).spoil(Purpose::Live, 1, Mishap::Close("blocked: no"));
    world.publish_now();
    world.chat(1);
    assert_eq!(flags(&world), [false, true, false]);
}

#[test]
fn stats_count_copies_and_give_the_age_of_the_latest_event() {
    let mut world = NostrWorld::nostr([Quirks::default(), Quirks::default()], json!({}), 1);
    world.follow(notes());
    world.run_for(SECOND);
    world.publish(Note::at(world.second() - 7));
    world.run_for(100);
    let stats = world.sub_stats(SUB);
    assert_eq!(json!([stats["duplicates"], stats["lagMs"]]), json!([1, 7 * SECOND + world.net.latency_ms]));
}

#[test]
fn the_newest_version_is_known_for_as_many_addresses_as_ids_are() {
    for (addresses, is_known) in [(64, true), (65, false)] {
        let version = |at, name: u64| numbered(Note::at(at).kind(30_023).tag("d", &name.to_string()), name);
        let mut world = loading(json!({ "maxRememberedIds": 64 }), &json!({ "kinds": [30_023] }));
        let newest: Vec<_> = (0..addresses).map(|name| version(200, name)).collect();
        world.reply(&[newest, vec![version(100, 0)]].concat(), "finish");
        assert_eq!(world.sub(SUB).ids().len() as u64, addresses + u64::from(!is_known));
    }
}

#[test]
fn a_fallback_does_not_repeat_what_the_repair_has_passed() {
    let mut world = NostrWorld::nostr([capped(100)], forgetful(), 1);
    world.publish_many(300, 300, &Note::at(1000));
    let has_passed_the_newest = |until: u64| until < 850;
    world.relay(0).set_trouble(move |request| {
        request.filters[0].until.is_some_and(has_passed_the_newest).then_some(Mishap::Ignore)
    });
    world.follow(notes());
    world.run_for(SECOND);
    world.chat(30);
    world.relay(0).set_trouble(|_| None);
    world.run_for(60 * SECOND);
    assert_eq!(world.count(SUB), 330);
}

/// Crashes just after a note, before its acknowledgement is stored.
fn crashed_after_a_note(at: u64) -> NostrWorld {
    let options = json!({ "relays": url(0), "commitIntervalMs": MINUTE });
    let mut world = NostrWorld::nostr([Quirks::default(), Quirks::default()], options, 1);
    world.subscribe(json!({ "filters": notes(), "options": { "name": "notes" } }), Consume::run(1));
    world.run_for(SECOND);
    world.publish(Note::at(at));
    world.run_for(100);
    world.crash(100);
    world
}

#[test]
fn a_filter_that_returns_after_a_crash_flags_what_it_may_have_shown() {
    for (at, restarts) in [(START, false), (START, true), (START + 600, false)] {
        let mut world = crashed_after_a_note(at);
        world.subs[0].args["filters"] = json!({ "kinds": [7] });
        world.run_for(2 * SECOND);
        if restarts {
            world.call("close", &json!({})).unwrap();
            world.crash(0);
            world.run_for(SECOND);
        }
        world.update(SUB, "filters", notes());
        world.run_for(SECOND);
        assert_eq!(flags(&world), [false, true], "{at} {restarts}");
    }
}

#[test]
fn a_relay_that_joins_after_a_crash_flags_what_it_may_have_shown() {
    for (at, is_flagged) in [(START, true), (START + 1000, false)] {
        let mut world = crashed_after_a_note(START);
        world.run_for(2000 * SECOND);
        let event = world.make(Note::at(at));
        world.publish_to(1, &event);
        world.call("addRelay", &json!({ "url": url(1) })).unwrap();
        world.run_for(SECOND);
        assert_eq!(flags(&world), [false, true, is_flagged]);
    }
}
