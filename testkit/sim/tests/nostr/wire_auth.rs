//! NIP-42, frame by frame.

use crate::wire_support::*;

const WANTED: &str = "auth-required: who are you";

fn proof() -> Value {
    numbered(0xaa, Note::at(START).kind(22_242))
}

fn with_signer() -> Wire {
    wired(json!({ "signer": true, "auth": "eager" }))
}

fn challenge(world: &mut Wire, text: &str, sign_ms: u64) {
    world.will_sign(&proof(), sign_ms);
    world.say(json!(["AUTH", text]));
}

fn accept(world: &mut Wire) {
    world.say(json!(["OK", proof()["id"], true, ""]));
}

fn authenticated() -> Wire {
    let mut world = with_signer();
    challenge(&mut world, "first", 1);
    accept(&mut world);
    world
}

/// The challenge that each prompt was for.
fn prompts(world: &Wire) -> Value {
    world.arguments("sign").iter().map(|template| template["tags"][1][1].clone()).collect()
}

#[test]
fn a_client_without_a_signer_ignores_a_challenge() {
    let mut world = wired(json!({}));
    world.say(json!(["AUTH", "first"]));
    assert_eq!((prompts(&world), world.report_codes()), (json!([]), vec![]));
}

#[test]
fn a_relay_may_be_silent_while_the_signer_is_deciding() {
    let mut world = wired(json!({ "signer": true, "auth": "eager", "watchdog": {} }));
    challenge(&mut world, "first", 45 * SECOND);
    world.run_for(46 * SECOND);
    assert_eq!((world.net.dials.len(), world.sent("AUTH").len()), (1, 1));
}

#[test]
fn a_socket_is_replaced_when_the_signer_or_the_relay_does_not_answer_auth_in_time() {
    for (sign_ms, allowed) in [(HOUR, 60 * SECOND), (1, 25 * SECOND)] {
        let mut world = with_signer();
        challenge(&mut world, "first", sign_ms);
        world.run_for(allowed - SECOND);
        assert!(world.report_codes().is_empty());
        world.run_for(3 * SECOND);
        assert_eq!((world.report_codes(), world.net.dials.len()), (vec!["timeout"], 2));
    }
}

#[test]
fn one_connection_prompts_at_most_three_times() {
    let mut world = with_signer();
    challenge(&mut world, "0", 1);
    for number in 1..6 {
        challenge(&mut world, &number.to_string(), 1);
        world.say(json!(["OK", proof()["id"], false, "invalid: that challenge is stale"]));
    }
    assert_eq!((prompts(&world), world.report_codes()), (json!(["0", "1", "2"]), vec!["auth-failed"]));
}

#[test]
fn each_connection_is_answered_even_if_its_challenge_is_the_same() {
    let mut world = authenticated();
    world.redial();
    challenge(&mut world, "first", 1);
    assert_eq!((prompts(&world), world.sent("AUTH").len()), (json!(["first", "first"]), 1));
}

#[test]
fn after_a_no_the_signer_is_not_prompted_again_until_resume() {
    let mut world = with_signer();
    world.say(json!(["AUTH", "first"]));
    world.redial();
    challenge(&mut world, "second", 1);
    assert_eq!(prompts(&world), json!(["first"]));
    world.call("resume", &json!({})).unwrap();
    world.beat();
    assert_eq!(prompts(&world), json!(["first", "second"]));
}

#[test]
fn a_later_challenge_is_answered_only_once_a_subscription_is_refused() {
    let mut world = authenticated();
    let (sub, live) = world.go_live(notes());
    challenge(&mut world, "second", 1);
    assert_eq!(prompts(&world), json!(["first"]));
    world.refuse(&live, WANTED);
    assert_eq!(prompts(&world), json!(["first", "second"]));
    accept(&mut world);
    assert!(world.req().is_live() && world.sub(sub).failure.is_none());
}

#[test]
fn a_later_challenge_is_answered_once_a_publish_is_refused() {
    let (mut world, event) = (authenticated(), numbered(1, Note::at(START)));
    challenge(&mut world, "second", 1);
    let pending = world.request("publish", &json!({ "event": event })).unwrap();
    world.say(json!(["OK", event["id"], false, WANTED]));
    accept(&mut world);
    world.say(json!(["OK", event["id"], true, ""]));
    assert_eq!(world.wait(pending).unwrap()["accepted"], true);
    assert_eq!((prompts(&world), world.sent("EVENT").len()), (json!(["first", "second"]), 2));
}

#[test]
fn a_relay_that_still_wants_auth_with_no_new_challenge_fails_the_subscription() {
    let mut world = authenticated();
    let (sub, live) = world.ask(notes());
    challenge(&mut world, "first", 1);
    world.refuse(&live, WANTED);
    assert_eq!(world.sub(sub).failure.as_ref().unwrap().code, ErrorCode::AuthFailed);
    assert_eq!(prompts(&world), json!(["first"]));
}

#[test]
fn a_refused_subscription_waits_for_a_slow_signer_and_is_then_asked_for_again() {
    let mut world = with_signer();
    let (_, live) = world.ask(notes());
    challenge(&mut world, "first", 40 * SECOND);
    world.refuse(&live, WANTED);
    world.run_for(41 * SECOND);
    assert!(world.reqs().is_empty());
    assert_eq!(world.status()["catchUp"]["waiting"], 1);
    accept(&mut world);
    assert!(world.req().is_live());
    assert_eq!(world.status()["catchUp"]["waiting"], 0);
}

#[test]
fn a_refused_subscription_is_tried_again_after_the_timeout_if_no_challenge_comes() {
    let mut world = with_signer();
    let (_, live) = world.ask(notes());
    world.refuse(&live, WANTED);
    world.run_for(25 * SECOND);
    assert!(world.reqs().is_empty());
    world.run_for(2 * SECOND);
    assert!(world.req().is_live());
}

#[test]
fn a_page_that_is_refused_while_auth_can_be_given_is_no_failure() {
    for mut world in [with_signer(), authenticated()] {
        let (_, live) = world.ask(notes());
        world.eose(&live);
        let page = world.req();
        challenge(&mut world, "second", SECOND);
        world.refuse(&page, WANTED);
        world.run_for(SECOND);
        accept(&mut world);
        assert_eq!(world.serve().iter().map(Req::is_live).collect::<Vec<_>>(), [true, false]);
        assert_eq!(world.report_codes(), [] as [&str; 0]);
    }
}

#[test]
fn a_page_that_is_refused_with_no_challenge_to_answer_fails_and_backs_off() {
    let mut world = with_signer();
    let (_, live) = world.ask(notes());
    world.eose(&live);
    let page = world.req();
    world.refuse(&page, WANTED);
    assert_eq!((world.reqs().len(), world.report_codes()), (0, vec!["repair-failed"]));
    world.run_for(SECOND);
    assert!(!world.req().is_live());
}

#[test]
fn a_publish_is_sent_while_the_signer_decides_and_its_timeout_waits() {
    let (mut world, event) = (with_signer(), numbered(1, Note::at(START)));
    challenge(&mut world, "first", 20 * SECOND);
    let pending = world.request("publish", &json!({ "event": event })).unwrap();
    world.run_for(21 * SECOND);
    assert_eq!(world.sent("EVENT").len(), 1);
    accept(&mut world);
    world.say(json!(["OK", event["id"], true, ""]));
    assert_eq!(world.wait(pending).unwrap()["accepted"], true);
}

#[test]
fn a_publish_that_needs_auth_is_rejected_without_a_signer_and_unanswered_without_a_challenge() {
    for (signer, status) in [(false, "rejected"), (true, "unanswered")] {
        let (mut world, event) = (wired(json!({ "signer": signer })), numbered(1, Note::at(START)));
        let pending = world.request("publish", &json!({ "event": event })).unwrap();
        world.say(json!(["OK", event["id"], false, WANTED]));
        assert_eq!(world.wait(pending).unwrap()["relays"][0]["status"], status);
    }
}
