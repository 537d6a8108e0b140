//! When an event is sent, what each OK does to it, and when its call ends.

use crate::wire_support::*;

fn note(number: u8) -> Value {
    numbered(number, Note::at(START))
}

fn publish<S: Server>(world: &mut World<S>, number: u8, options: &Value) -> Pending {
    world.request("publish", &json!({ "event": note(number), "options": options })).unwrap()
}

fn outbox() -> Value {
    json!({ "outbox": true })
}

fn statuses(result: &Value) -> Value {
    result["relays"].as_array().unwrap().iter().map(|relay| relay["status"].clone()).collect()
}

fn ok(world: &mut Wire, number: u8, accepted: bool, text: &str) {
    world.say(json!(["OK", note(number)["id"], accepted, text]));
}

/// The whole second in which each EVENT left.
fn sent_in(world: &Wire) -> Vec<u64> {
    world.sent("EVENT").iter().map(|(at, _)| at / SECOND).collect()
}

/// Two relays, of which the client has these.
fn relays(verdicts: [Verdict; 2], own: &[usize]) -> NostrWorld {
    let urls: Vec<_> = own.iter().copied().map(url).collect();
    let options = json!({ "relays": urls, "retry": { "jitter": false } });
    NostrWorld::nostr(verdicts.map(|verdict| Quirks { verdict, ..Quirks::default() }), options, 1)
}

fn submitted(world: &mut NostrWorld) -> [usize; 2] {
    [0, 1].map(|relay| world.relay(relay).tally.submitted.len())
}

#[test]
fn an_ok_settles_only_the_event_that_it_names() {
    let mut world = wired(json!({}));
    let [first, second] = [1, 2].map(|number| publish(&mut world, number, &json!({})));
    ok(&mut world, 2, false, "duplicate: have it");
    assert!(world.answer(first).is_none());
    assert_eq!(statuses(&world.wait(second).unwrap()), json!(["accepted"]));
}

#[test]
fn a_rate_limited_event_is_sent_again_when_the_relay_says() {
    let mut world = wired(json!({}));
    let pending = publish(&mut world, 1, &json!({}));
    ok(&mut world, 1, false, "rate-limited: retry in 3s");
    world.run_for(4 * SECOND);
    ok(&mut world, 1, true, "");
    assert_eq!((sent_in(&world), statuses(&world.wait(pending).unwrap())), (vec![0, 3], json!(["accepted"])));
}

#[test]
fn an_acceptance_slows_nothing_down_whatever_its_text() {
    let mut world = wired(json!({}));
    publish(&mut world, 1, &json!({}));
    ok(&mut world, 1, true, "rate-limited: retry in 3s");
    publish(&mut world, 2, &json!({}));
    assert_eq!(sent_in(&world), [0, 0]);
}

#[test]
fn the_timeout_runs_from_the_send_and_not_while_an_event_waits_its_turn() {
    let mut world = wired(json!({ "limits": { "maxFrames": 1, "frameWindowMs": 20 * SECOND } }));
    let [_, second] = [1, 2].map(|number| publish(&mut world, number, &json!({})));
    let result = world.wait(second).unwrap();
    let sent = world.sent("EVENT");
    assert!(sent.len() == 2 && sent[1].0 >= sent[0].0 + 20 * SECOND, "{sent:?}");
    assert_eq!((statuses(&result), world.time()), (json!(["unanswered"]), sent[1].0 + 10 * SECOND));
}

#[test]
fn a_named_relay_that_never_connects_is_unreachable_at_the_timeout() {
    let mut world = relays([Verdict::Accept; 2], &[]);
    world.net.set_reach("", Reach::Refused);
    let pending = publish(&mut world, 1, &json!({ "relays": [url(1)], "timeoutMs": 2500 }));
    assert_eq!((statuses(&world.wait(pending).unwrap()), world.time()), (json!(["unreachable"]), 2500));
}

#[test]
fn a_relay_on_its_first_dial_is_waited_for_and_one_that_is_down_is_not() {
    for (reach, status) in [(Reach::Open, "accepted"), (Reach::Refused, "unreachable")] {
        let mut world = relays([Verdict::Accept; 2], &[0]);
        world.run_for(SECOND);
        world.net.set_reach(&url(1), reach);
        world.call("addRelay", &json!({ "url": url(1) })).unwrap();
        let pending = publish(&mut world, 1, &json!({}));
        assert_eq!(statuses(&world.wait(pending).unwrap()), json!(["accepted", status]));
        assert!(world.time() < 2 * SECOND);
    }
}

#[test]
fn an_outbox_event_is_stored_before_it_is_sent() {
    let mut world = wired(json!({}));
    world.store.delay_ms = SECOND;
    let pending = publish(&mut world, 1, &outbox());
    world.run_for(SECOND);
    assert!(sent_in(&world).is_empty());
    world.run_for(5 * SECOND);
    ok(&mut world, 1, true, "");
    let result = world.wait(pending).unwrap();
    assert!(
        result["accepted"] == true && result["queued"] == false && sent_in(&world).len() == 1,
        "{result}"
    );
}

#[test]
fn an_outbox_event_that_no_relay_answers_is_queued_and_sent_again() {
    let mut world = wired(json!({}));
    let results = world.results(&json!({}), Consume::run(1));
    let pending = publish(&mut world, 1, &outbox());
    assert_eq!(statuses(&world.wait(pending).unwrap()), json!(["queued"]));
    ok(&mut world, 1, true, "");
    world.run_for(SECOND);
    assert_eq!(sent_in(&world), [0, 10]);
    assert_eq!(
        world.sub(results).of_kind(ItemKind::Result).next().unwrap().payload()["result"]["accepted"],
        true
    );
}

#[test]
fn once_one_relay_has_answered_an_outbox_call_waits_only_for_those_that_are_up_or_on_their_first_dial() {
    for (verdict, reach, after, status, takes) in [
        (Verdict::Accept, Reach::Open, 1, "accepted", 0),
        (Verdict::Silent, Reach::Open, 1, "queued", 1),
        (Verdict::Accept, Reach::Refused, 1, "queued", 0),
        // A first dial is given 3 s.
        (Verdict::Accept, Reach::Silent, 1, "queued", 2),
        (Verdict::Accept, Reach::Silent, 12, "queued", 0),
    ] {
        let mut world = relays([Verdict::Accept, verdict], &[0, 1]);
        world.net.set_reach(&url(1), reach);
        world.run_for(after * SECOND);
        let pending = publish(&mut world, 1, &outbox());
        let result = world.wait(pending).unwrap();
        assert_eq!((statuses(&result), world.time() / SECOND - after), (json!(["accepted", status]), takes));
        assert_eq!(submitted(&mut world), [1, usize::from(reach == Reach::Open)]);
    }
}

#[test]
fn a_queued_event_goes_to_a_relay_that_is_added_unless_it_named_its_own() {
    for (options, expected) in [(outbox(), [0, 1]), (json!({ "outbox": true, "relays": [url(0)] }), [0, 0])] {
        let mut world = relays([Verdict::Accept; 2], &[0]);
        world.net.set_reach(&url(0), Reach::Refused);
        let pending = publish(&mut world, 1, &options);
        assert_eq!(world.wait(pending).unwrap()["queued"], true);
        world.call("addRelay", &json!({ "url": url(1) })).unwrap();
        world.run_for(SECOND);
        assert_eq!(submitted(&mut world), expected);
    }
}

#[test]
fn a_publish_keeps_only_the_relays_that_it_named_connected() {
    for (options, held) in
        [(json!({}), 0), (json!({ "relays": [url(0)] }), 1), (json!({ "relays": [url(1)] }), 1)]
    {
        let mut world = relays([Verdict::Silent; 2], &[0]);
        world.run_for(SECOND);
        publish(&mut world, 1, &options);
        world.call("removeRelay", &json!({ "url": url(0) })).unwrap();
        world.run_for(SECOND);
        assert_eq!(world.net.held(), held, "{options}");
    }
}

/// Two calls that wait for the signer, which answers the second one first.
fn two_drafts() -> (Wire, [Pending; 2]) {
    let mut world = wired(json!({ "signer": true }));
    world.will_sign(&note(1), 50);
    world.will_sign(&note(2), 10);
    let drafts = [1, 2].map(|kind| world.request("publish", &json!({ "event": { "kind": kind } })).unwrap());
    (world, drafts)
}

#[test]
fn each_call_gets_the_event_that_was_signed_for_it() {
    let (mut world, drafts) = two_drafts();
    assert_eq!(drafts.map(|draft| world.wait(draft).unwrap()["event"].clone()), [note(1), note(2)]);
}

#[test]
fn a_call_that_is_cancelled_while_it_is_signed_is_never_sent() {
    let (mut world, [first, _]) = two_drafts();
    world.call("cancel", &json!({ "request": first.id })).unwrap();
    world.beat();
    assert_eq!(world.answer(first).unwrap().unwrap_err().code, ErrorCode::Cancelled);
    assert_eq!(world.heard(), [json!(["EVENT", note(2)])]);
}

#[test]
fn a_call_that_is_cancelled_after_its_send_fails_with_cancelled() {
    for options in [json!({}), outbox()] {
        let mut world = wired(json!({}));
        let pending = publish(&mut world, 1, &options);
        world.beat();
        world.call("cancel", &json!({ "request": pending.id })).unwrap();
        assert_eq!(world.wait(pending).unwrap_err().code, ErrorCode::Cancelled);
    }
}

#[test]
fn closing_ends_a_plain_publish_as_unanswered_and_leaves_an_outbox_event_for_the_next_run() {
    let mut world = wired(json!({}));
    let (plain, stored) = (publish(&mut world, 1, &json!({})), publish(&mut world, 2, &outbox()));
    world.beat();
    world.call("close", &json!({})).unwrap();
    assert_eq!(statuses(&world.wait(plain).unwrap()), json!(["unanswered"]));
    assert_eq!(world.wait(stored).unwrap_err().code, ErrorCode::Closed);
    world.heard();
    world.crash(1);
    world.results(&json!({}), Consume::run(1));
    world.run_for(SECOND);
    assert_eq!(world.heard(), [json!(["EVENT", note(2)])]);
}

#[test]
fn a_relay_that_went_down_after_the_send_may_have_the_event() {
    for (options, status) in [(json!({}), "unanswered"), (outbox(), "queued")] {
        let mut world = relays([Verdict::Accept, Verdict::Silent], &[0, 1]);
        world.run_for(SECOND);
        let pending = publish(&mut world, 1, &options);
        world.run_for(100);
        world.go_down();
        assert_eq!(statuses(&world.wait(pending).unwrap()), json!(["accepted", status]));
    }
}
