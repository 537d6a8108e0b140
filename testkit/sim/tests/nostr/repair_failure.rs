//! Pages that are refused, doubted or never answered.

use crate::repair_support::*;

fn end_live_req(world: &mut Scripted) {
    let live = frames(world, "REQ")[0][1].clone();
    world.say(json!(["CLOSED", live, "error: restarting"]));
}

#[test]
fn a_refused_page_is_halved_four_times_before_the_hole_is_a_gap() {
    let mut world = loading(json!({}), &json!({ "kinds": [1], "since": 50 }));
    world.reply(&down_from(100, 10), "");
    for limit in [250, 125, 62, 31] {
        assert_eq!(world.refuse("invalid: limit too large")["limit"], limit);
    }
    assert_eq!(world.refuse("invalid: limit too large"), Value::Null);
    assert_eq!(gaps(&world), [json!(["refused", 50, 91])]);
}

#[test]
fn a_page_that_needs_auth_is_a_gap_at_once_without_a_signer() {
    let mut world = loading(json!({}), &notes());
    assert_eq!(world.refuse("auth-required: members only"), Value::Null);
    assert_eq!(gaps(&world), [json!(["refused", 0, START])]);
}

#[test]
fn a_halved_page_size_is_kept_for_the_next_hole_but_not_for_another_filter() {
    let mut world = loading(json!({}), &notes());
    world.refuse("invalid: limit too large");
    world.reply(&[], "");
    end_live_req(&mut world);
    world.run_for(2 * SECOND);
    assert_eq!(world.reply(&[], "")["limit"], 250);
    world.update(SUB, "filters", json!({ "kinds": [7] }));
    world.beat();
    assert_eq!(world.reply(&[], "")["limit"], 500);
}

#[test]
fn a_refusal_is_a_failure_unless_pacing_or_auth_will_cure_it() {
    for (is_challenged, reason, is_failure) in [
        (false, "rate-limited: slow down", false),
        (false, "error: busy", true),
        (false, "auth-required: who are you", true),
        (true, "auth-required: who are you", false),
        (true, "error: busy", true),
    ] {
        let mut world = loading(json!({ "signer": true }), &notes());
        world.server.answers.entry("sign").or_default().push_back(None);
        if is_challenged {
            world.say(json!(["AUTH", "challenge"]));
        }
        world.refuse(reason);
        assert_eq!(world.report_codes().contains(&"repair-failed"), is_failure, "{is_challenged} {reason}");
    }
}

#[test]
fn no_page_is_asked_for_before_the_live_eose_or_while_auth_is_under_way() {
    let mut world = joining(json!({ "signer": true, "auth": "eager" }), &notes());
    world.run_for(2 * SECOND);
    assert_eq!(frames(&world, "REQ").len(), 1);
    world.reply(&[], "");
    world.server.answers.entry("sign").or_default().push_back(None);
    world.say(json!(["AUTH", "challenge"]));
    assert_eq!(world.reply(&down_from(100, 10), "more"), Value::Null);
}

#[test]
fn a_page_asked_for_before_a_new_live_req_is_closed_and_asked_again() {
    let mut world = loading(json!({}), &notes());
    let page = frames(&world, "REQ")[1].clone();
    end_live_req(&mut world);
    world.run_for(2 * SECOND);
    assert_eq!(world.reply(&[], ""), page[2]);
    assert!(frames(&world, "CLOSE").contains(&json!(["CLOSE", page[1]])));
}

#[test]
fn a_failed_page_keeps_its_backoff_across_a_new_live_req() {
    let mut world = client(json!({ "retry": { "jitter": false } }));
    world.relay(0).spoil(Purpose::Page, 4, Mishap::Close("error: busy"));
    world.follow(notes());
    world.run_for(18 * SECOND);
    let pages: Vec<_> = world.pages().into_iter().filter(|page| page.filters[0].since.is_none()).collect();
    // The fourth failure is the fallback's.
    let waits: Vec<_> = pages.windows(2).map(|pair| (pair[1].at - pair[0].at) / SECOND).collect();
    assert_eq!(waits, [1, 2, 4]);

    let mut world = client(json!({ "retry": { "jitter": false }, "repair": { "page": true } }));
    world.relay(0).set_trouble(|request| request.by_http.then_some(Mishap::Close("")));
    world.follow(notes());
    world.run_for(18 * SECOND);
    let pages: Vec<_> = world.pages().into_iter().filter(|page| page.by_http).collect();
    let waits: Vec<_> = pages.windows(2).map(|pair| (pair[1].at - pair[0].at) / SECOND).collect();
    assert_eq!(waits, [1, 2, 4, 8]);
}

#[test]
fn one_timeout_brings_the_fallback_by_req_but_not_by_http() {
    for by_http in [false, true] {
        let mut world = client(json!({ "repair": { "page": by_http, "timeoutMs": 1000 } }));
        let stored = world.publish_now();
        world.relay(0).spoil(Purpose::Page, 1, Mishap::Ignore);
        world.follow(notes());
        world.run_for(1500);
        assert_eq!(world.has(SUB, &stored), !by_http);
    }
}

#[test]
fn a_rate_limit_notice_repeats_only_a_req_that_has_had_no_row() {
    for (rows, requests) in [(0, 3), (1, 2)] {
        let mut world = loading(json!({}), &notes());
        world.send_rows(&down_from(100, rows));
        world.say(json!(["NOTICE", "rate-limited: retry in 1s"]));
        world.run_for(SECOND);
        assert_eq!(frames(&world, "REQ").len(), requests);
    }
}

#[test]
fn any_notice_puts_an_empty_page_in_doubt_and_one_of_a_failure_is_reported_at_once() {
    for (notice, is_reported) in [("Internal ERROR", true), ("the query failed", true), ("welcome", false)] {
        let mut world = loading(json!({}), &notes());
        world.say(json!(["NOTICE", notice]));
        world.reply(&[], "");
        assert!(!is_caught_up(&world, SUB), "{notice}");
        assert_eq!(world.report_codes().contains(&"repair-failed"), is_reported, "{notice}");
        world.run_for(2 * SECOND);
        world.reply(&[], "");
        assert!(is_caught_up(&world, SUB), "{notice}");
    }
}
