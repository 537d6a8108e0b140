//! Which frames are checked, and which are believed to say how long a subscription was live.

use crate::wire_support::*;

const HORIZON: u64 = 960;

/// Reconnects, and returns where the catch-up starts.
fn resumes_from(world: &mut Wire) -> u64 {
    world.redial();
    world.serve()[1].filters[0]["since"].as_u64().unwrap()
}

fn forged(note: Note) -> Value {
    serde_json::from_str(&note.signed().forged_json()).unwrap()
}

#[test]
fn only_an_answer_to_a_request_shows_that_the_relay_was_still_serving() {
    for (frame, live_for) in [
        (json!(["OK", "unknown", true, ""]), 100),
        (json!(["NOTICE", "hello"]), 0),
        (json!(["AUTH", "who"]), 0),
    ] {
        let mut world = wired(json!({}));
        let (_, live) = world.go_live(notes());
        world.event(&live, &numbered(1, Note::at(START)));
        world.run_for(100 * SECOND);
        world.say(&frame);
        assert_eq!(resumes_from(&mut world), START + live_for - HORIZON, "{frame}");
    }
}

#[test]
fn only_the_date_of_a_genuine_live_event_corrects_a_fast_clock() {
    const BEHIND: u64 = 3000;
    let dated = |kind| Note::at(START - BEHIND).kind(kind).signed().value();
    let (fresh, known) = (Note::at(START).signed().value(), dated(1));
    for (what, event, is_early, is_believed) in [
        ("a known event", known.clone(), false, true),
        ("one that no one wants, and so is unchecked", dated(3), false, false),
        ("one from before the EOSE", dated(20_000), true, false),
    ] {
        let mut world = wired(json!({ "verify": true }));
        let (_, live) = world.ask(json!({ "kinds": [1, 20_000] }));
        if is_early {
            world.event(&live, &event);
        }
        world.eose(&live);
        let page = world.req();
        world.event(&page, &fresh);
        world.event(&page, &known);
        world.say(json!(["EOSE", page.id, ["finish"]]));
        if !is_early {
            world.event(&live, &event);
        }
        assert_eq!(
            resumes_from(&mut world),
            START - HORIZON - if is_believed { BEHIND } else { 0 },
            "{what}"
        );
    }
}

#[test]
fn a_forgery_is_reported_only_where_it_would_have_been_delivered() {
    let mut world = wired(json!({ "verify": true }));
    let (sub, live) = world.go_live(notes());
    world.event(&live, &forged(Note::at(START)));
    assert_eq!((world.report_codes(), world.sub(sub).ids().len()), (vec!["bad-event"], 0));
    world.event(&live, &Note::at(START).signed().value());
    world.event(&live, &forged(Note::at(START)));
    world.event(&live, &forged(Note::at(START).kind(2)));
    assert_eq!((world.stats()["badEvents"].as_u64(), world.sub(sub).ids().len()), (Some(1), 1));
}

#[test]
fn two_wrong_signatures_do_not_cancel_out_in_a_batch() {
    let mut events: Vec<_> = (0..4).map(|age| Note::at(START - age).signed().value()).collect();
    for (event, error) in events[2..].iter_mut().zip([1, -1]) {
        let (head, tail) = event["sig"].as_str().unwrap().split_at(120);
        event["sig"] = format!("{head}{:08x}", i64::from_str_radix(tail, 16).unwrap() + error).into();
    }
    let mut world = wired(json!({ "verify": true }));
    let (sub, live) = world.go_live(notes());
    events.iter().for_each(|event| world.net.send(0, json!(["EVENT", live.id, event]).to_string()));
    world.beat();
    assert_eq!(json!(world.sub(sub).ids()), json!([events[0]["id"], events[1]["id"]]));
}

/// Sends copies of a frame while a signature check is stuck, and says whether the socket was replaced.
fn is_replaced_by_backlog(options: Value, frame: &Value, count: usize) -> bool {
    let mut world = wired(options);
    let (_, live) = world.go_live(notes());
    world.check_ms = MINUTE;
    world.event(&live, &Note::at(START).signed().value());
    let frame = frame.to_string();
    (0..count).for_each(|_| world.net.send(0, frame.clone()));
    world.beat();
    world.net.dials.len() > 1
}

#[test]
fn a_socket_is_replaced_when_checks_fall_far_behind() {
    assert!(is_replaced_by_backlog(json!({ "verify": true }), &json!(["EOSE", ""]), 16_384));
}

#[test]
fn a_small_buffer_does_not_limit_what_may_wait_for_a_check() {
    let options = json!({ "verify": true, "buffer": { "maxBytes": 1024 } });
    assert!(!is_replaced_by_backlog(options, &json!(["NOTICE", "x".repeat(1024)]), 10));
}

#[test]
fn pings_do_not_keep_a_silent_relays_socket() {
    let mut world = wired(json!({ "watchdog": {} }));
    world.every(5 * SECOND, 6, |world| world.net.send_ping(0));
    world.run_for(32 * SECOND);
    assert_eq!((world.report_codes(), world.net.dials.len()), (vec!["timeout"], 2));
}
