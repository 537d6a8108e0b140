//! Heartbeats, at a fixed interval or at one that the server names.

use crate::custom_support::*;

fn beating(protocol: Value) -> Client {
    let mut world = client_of(merged(json!({ "event": { "when": { "n": "*" } } }), protocol), json!({}));
    world.beat();
    world
}

fn ping() -> Value {
    json!({ "send": "ping", "reply": "pong" })
}

/// How many pings the client sends in 10 s, while the server is never silent.
fn pings_in_ten_seconds(mut world: Client) -> usize {
    world.heard();
    world.every(500, 20, |world| world.net.send(0, "pong".into()));
    world.run_for(10 * SECOND);
    world.heard().len()
}

#[test]
fn the_client_pings_at_a_fixed_interval() {
    let world = beating(json!({ "ping": ping(), "heartbeat": { "intervalMs": 3000 } }));
    assert_eq!(pings_in_ten_seconds(world), 3);
}

#[test]
fn the_interval_that_the_server_names_takes_the_place_of_the_fixed_one() {
    let heartbeat = json!({ "intervalMs": 3000, "interval": "every", "unit": "s" });
    let (greeting, hello) = (json!({ "hi": true }), json!({ "send": "hi", "reply": { "hi": true } }));
    for named_by in [json!({ "greeting": greeting }), json!({ "hello": hello })] {
        for (every, pings) in [(json!(1.5), 6), (json!(0), 3), (Value::Null, 3)] {
            let mut world =
                beating(merged(json!({ "ping": ping(), "heartbeat": heartbeat }), named_by.clone()));
            world.say(json!({ "hi": true, "every": every }));
            assert_eq!(pings_in_ten_seconds(world), pings, "{named_by} {every}");
        }
    }
}

#[test]
fn without_a_ping_the_server_must_beat_in_the_time_that_it_named() {
    let heartbeat = json!({ "interval": "every", "timeout": "late" });
    let mut world =
        beating(json!({ "greeting": { "every": "*" }, "heartbeat": heartbeat, "ignore": "beat" }));
    world.say(json!({ "every": 80_000, "late": 5000 }));
    world.run_for(84 * SECOND);
    world.say("beat");
    world.run_for(84 * SECOND);
    assert_eq!((world.net.dials.len(), world.heard()), (1, vec![]));
    world.run_for(3 * SECOND);
    assert_eq!(world.net.dials.len(), 2);
}
