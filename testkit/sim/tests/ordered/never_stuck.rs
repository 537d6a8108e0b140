//! Waits that end, stalls that are reported, and dials that obey the server.

use restitch_core::{Close, Signal};

use crate::custom_support::*;

fn refusal(status: u16, name: &str, value: &str) -> Close {
    Close { code: 1006, status: Some(status), headers: vec![(name.into(), value.into())], ..Close::default() }
}

#[test]
fn caught_up_awaited_before_the_loop_says_what_to_do_when_the_buffer_fills() {
    let mut world = plant(&Setup::default(), json!({}));
    world.emit(0, 9000);
    let args = json!({ "topics": [TOPICS[0]], "options": { "cursor": world.server.first_rank.to_string() } });
    let id = world.request("subscribe", &args).unwrap().id;
    let error = world.call("caughtUp", &json!({ "sub": id })).unwrap_err();
    assert_eq!(error.code, ErrorCode::InvalidState, "{error}");
}

#[test]
fn a_forgotten_ack_and_a_handler_that_never_returns_are_reported() {
    for (options, consume) in
        [(json!({ "ack": "manual" }), unsettled()), (json!({}), Consume::run(1).taking(DAY))]
    {
        let mut world = plant(&Setup::default(), json!({}));
        follow(&mut world, &options, consume);
        world.emit(0, 9000);
        world.run_for(10 * MINUTE);
        assert_eq!(world.report_codes().iter().filter(|code| **code == "handler-stalled").count(), 1);
    }
}

#[test]
fn a_refusal_with_retry_after_sets_the_next_dial() {
    for status in [429, 503] {
        let mut world = client(json!({}));
        world.server.refusals.push_back(refusal(status, "retry-after", "10"));
        watch(&mut world, "a", json!({}));
        world.run_for(2 * SECOND);
        world.signal(Signal::Online);
        world.run_for(12 * SECOND);
        let waits = Vec::from_iter(world.net.dials.windows(2).map(|pair| (pair[1].at - pair[0].at) / SECOND));
        assert_eq!(waits, [10]);
    }
}

#[test]
fn a_redirect_is_followed_with_credentials_only_within_the_origin() {
    for (location, keeps_them) in [("/moved", true), ("wss://other.test/moved", false)] {
        let mut world = client_with(json!({}), json!({ "credentials": true }));
        let headers = json!({ "headers": { "Authorization": "Bearer secret" } });
        (0..2).for_each(|_| world.will_answer("credentials", &headers));
        world.server.refusals.push_back(refusal(307, "location", location));
        watch(&mut world, "a", json!({}));
        world.run_for(2 * SECOND);
        let [first, second] = &world.net.dials[..] else { panic!("{} dials", world.net.dials.len()) };
        assert!(second.target.url.ends_with(location) && first.target.headers.len() == 1);
        assert_eq!(second.target.headers.len(), usize::from(keeps_them));
    }
}

#[test]
fn a_change_of_network_replaces_a_dial_that_hangs() {
    let mut world = plant(&Setup::default(), json!({}));
    world.net.set_reach("", Reach::Silent);
    world.subscribe(json!({ "topics": [TOPICS[0]] }), Consume::run(1));
    world.run_for(500);
    world.signal(Signal::Offline);
    world.run_for(200);
    come_back(&mut world);
    assert!(world.run_until(5 * SECOND, |world| world.status()["state"] == "connected"));
}

#[test]
fn a_described_ping_is_sent_while_events_flow() {
    let (mut world, _) = live(json!({ "ping": { "send": { "op": "ping" } } }));
    for at in 11..131 {
        emit(&mut world, [at]);
        world.run_for(900);
    }
    let [dial] = &world.net.dials[..] else { panic!("the socket was replaced") };
    let times = Vec::from_iter(dial.sent.iter().map(|sent| sent.0).chain([world.time()]));
    assert!(times.windows(2).all(|pair| pair[1] - pair[0] < 23 * SECOND), "{times:?}");
}

#[test]
fn forget_fails_when_the_client_closes_while_it_waits_for_a_lock() {
    let mut world = plant(&Setup::default(), json!({}));
    world.store.locked_elsewhere = true;
    let pending = world.request("forget", &json!({ "name": "feed" })).unwrap();
    world.call("close", &json!({})).unwrap();
    assert!(matches!(world.answer(pending), Some(Err(_))));
}
