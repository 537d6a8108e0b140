//! Logging in, renewing credentials, probing, and calls while a socket is being replaced.

use restitch_core::HostError;
use restitch_sim::Engine;

use crate::custom_support::*;

/// Its first token is due for renewal after a second. The next two last.
fn renewing(protocol: Value) -> Client {
    let mut server = Puppet::default();
    let tokens =
        [("old", Some(EPOCH_MS + 2 * SECOND)), ("new", None), ("new", None)].map(|(token, expires_at)| {
            Some((1, Ok(json!({ "values": { "token": token }, "expiresAt": expires_at }).to_string())))
        });
    server.answers.insert("credentials", tokens.into());
    let mut world = World::new(Engine::custom, options(protocol, json!({ "credentials": true })), server, 1);
    world.beat();
    world
}

/// The client has just begun to replace its socket, and the dial meets this.
fn replacing(reach: Reach) -> Client {
    let mut world = renewing(json!({}));
    world.net.set_reach("", reach);
    assert!(world.run_until(2 * SECOND, |world| world.net.dials.len() == 2));
    world
}

#[test]
fn the_client_is_connected_once_it_is_logged_in_and_its_topics_are_answered() {
    let mut world = client(hello());
    watch(&mut world, "a", json!({}));
    world.beat();
    for request in ["hello", "sub a"] {
        assert_eq!(
            (asked(&mut world), &world.status()["state"]),
            (vec![request.into()], &json!("connecting"))
        );
        answer(&mut world, json!({}));
    }
    assert_eq!(world.status()["state"], "connected");
    watch(&mut world, "b", json!({}));
    world.beat();
    assert_eq!(world.status()["state"], "connected", "a later topic does not take that back");
}

#[test]
fn renewed_credentials_are_sent_as_reauth_or_else_on_a_new_socket() {
    let reauth = json!({ "send": { "op": "reauth", "token": "{token}" } });
    let cases = [
        (reauth.clone(), true, "reauth new", 1),
        (reauth, false, "hello new", 2),
        (Value::Null, true, "hello new", 2),
    ];
    for (reauth, is_logged_in, request, dials) in cases {
        let login = json!({ "hello": { "send": { "token": "{token}" } }, "reauth": reauth });
        let mut world = renewing(merged(hello(), login));
        if is_logged_in {
            answer(&mut world, json!({}));
        }
        world.run_for(2 * SECOND);
        assert_eq!(asked(&mut world), ["hello old", request]);
        assert_eq!(world.net.dials.len(), dials);
    }
}

#[test]
fn a_call_waits_for_a_socket_that_the_client_itself_is_replacing() {
    for call in [read("a"), write("a", 1)] {
        let mut world = replacing(Reach::Open);
        let pending = world.request("call", &call).unwrap();
        world.beat();
        answer(&mut world, json!({}));
        assert!(world.answer(pending).unwrap().is_ok(), "{call}");
    }
}

#[test]
fn a_call_that_waits_for_a_new_socket_fails_unsent_if_none_comes() {
    for call in [read("a"), write("a", 1)] {
        for (reach, code) in [(Reach::Refused, ErrorCode::NotConnected), (Reach::Silent, ErrorCode::Timeout)]
        {
            let mut world = replacing(reach);
            let call = merged(call.clone(), json!({ "options": { "timeoutMs": 500 } }));
            let pending = world.request("call", &call).unwrap();
            world.run_for(500);
            assert_eq!(failure(&world, pending), Some(code), "{call}");
        }
    }
}

#[test]
fn a_cancelled_read_that_waited_for_a_new_socket_is_never_sent() {
    let mut world = replacing(Reach::Open);
    let [cancelled, _] = ["a", "b"].map(|topic| world.request("call", &read(topic)).unwrap());
    world.call("cancel", &json!({ "request": cancelled.id })).unwrap();
    world.beat();
    assert_eq!(failure(&world, cancelled), Some(ErrorCode::Cancelled));
    assert_eq!(asked(&mut world), ["read b"]);
}

#[test]
fn nothing_waits_for_a_new_socket_once_credentials_are_refused() {
    let mut world = renewing(json!({}));
    let refusal = HostError { code: Some(ErrorCode::Refused), ..HostError::default() };
    world.server.answers.get_mut("credentials").unwrap()[1] = Some((1, Err(refusal)));
    world.run_for(2 * SECOND);
    assert_eq!(world.status()["state"], "failed");
    assert_eq!(world.request("call", &write("a", 1)).unwrap_err().code, ErrorCode::NotConnected);
}

#[test]
fn a_value_that_credentials_did_not_bring_fails_the_call_that_needs_it() {
    let mut world = renewing(json!({ "write": { "send": { "account": "{account}" } } }));
    let result = world.call("call", &write("a", 1));
    assert_eq!(wrong_field(result).as_deref(), Some("protocol.write.send"));
}

#[test]
fn the_watchdog_probes_with_the_described_ping_or_else_the_sockets_own() {
    let ping = json!({ "send": { "op": "ping" } });
    // This server answers the socket's pings, and never the described one.
    let cases = [(ping, true, Some(30)), (Value::Null, true, None), (Value::Null, false, Some(60))];
    for (ping, can_ping, dropped_after) in cases {
        let mut world = client(json!({ "ping": ping }));
        world.net.can_ping = can_ping;
        if can_ping {
            world.every(7 * SECOND, 3, |world| world.net.send_ping(0));
        }
        world.run_for(2 * MINUTE);
        assert_eq!(world.net.dials[0].released_at.map(|at| at / SECOND), dropped_after, "{ping} {can_ping}");
    }
}

#[test]
fn a_lent_socket_that_comes_back_has_its_topics_unsubscribed_first() {
    let mut world = client_with(json!({}), json!({ "leaveOpen": true }));
    watch(&mut world, "a", json!({}));
    world.beat();
    assert_eq!(asked(&mut world), ["sub a"]);
    for _ in 0..2 {
        reconnect(&mut world);
        assert_eq!(asked(&mut world), ["unsub a", "sub a"]);
    }
}
