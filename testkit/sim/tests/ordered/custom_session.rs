//! Resuming a whole connection: the greeting, remembered values, and one cursor for all topics.

use crate::custom_support::*;

fn tick(topic: &str, seq: u64) -> Value {
    json!({ "type": "event", "topic": topic, "seq": seq, "data": seq })
}

fn greet(world: &mut Client) -> Vec<Value> {
    world.say(json!({ "type": "greeting" }));
    world.heard()
}

/// A subscription to `a` in the session `s1`, which has had event 1 of `a` and event 2 of `b`.
fn in_session() -> (Client, Sub) {
    let mut world = client_of(wires::Setup::of(wires::Wire::Gateway).protocol(), json!({}));
    let sub = watch(&mut world, "a", json!({ "name": "feed" }));
    world.beat();
    assert!(world.heard().is_empty(), "the login waits for the greeting");
    assert_eq!(greet(&mut world), [json!({ "op": "identify" })]);
    world.say(json!({ "type": "ready", "session": "s1" }));
    world.say(tick("a", 1));
    world.say(tick("b", 2));
    (world, sub)
}

#[test]
fn a_resume_has_the_remembered_value_and_the_cursor_of_any_topic_in_its_own_type() {
    let interruptions: [fn(&mut Client); 3] =
        [reconnect, restart, |world| world.say(json!({ "type": "reconnect" }))];
    for interrupt in interruptions {
        let (mut world, sub) = in_session();
        world.run_for(10 * SECOND);
        world.say(json!({ "type": "pong" }));
        interrupt(&mut world);
        world.beat();
        assert_eq!(greet(&mut world), [json!({ "op": "resume", "session": "s1", "seq": 2 })]);
        world.say(tick("a", 3));
        world.say(json!({ "type": "resumed" }));
        world.say(tick("a", 4));
        let story = story(&world, sub).replace("caught up, ", "");
        assert_eq!((&*story, world.net.dials.len()), ("1, replay 3, 4", 2));
    }
}

#[test]
fn a_refused_resume_is_a_gap_and_a_new_login() {
    let (mut world, sub) = in_session();
    reconnect(&mut world);
    greet(&mut world);
    world.say(json!({ "type": "invalid" }));
    world.run_for(2 * SECOND);
    let login = if world.net.dials.len() > 2 { greet(&mut world) } else { world.heard() };
    assert_eq!(login, [json!({ "op": "identify" })]);
    world.say(json!({ "type": "ready", "session": "s2" }));
    world.say(tick("a", 1));
    assert_eq!((payloads(&world, sub), gap_reasons(&world, sub)), (json!([1, 1]), json!(["cursorTooOld"])));
    reconnect(&mut world);
    assert_eq!(greet(&mut world), [json!({ "op": "resume", "session": "s2", "seq": 1 })]);
}

#[test]
fn a_greeting_that_never_comes_costs_the_socket() {
    let mut world = client_of(wires::Setup::of(wires::Wire::Gateway).protocol(), json!({}));
    watch(&mut world, "a", json!({}));
    world.run_for(15 * SECOND);
    assert_eq!((world.net.dials.len(), world.report_codes()), (2, vec!["timeout"]));
}

#[test]
fn a_session_that_a_half_open_socket_still_holds_is_tried_again_before_any_gap() {
    let mut world = wires::Broker::world(&wires::Setup::of(wires::Wire::SocketIo), json!({}), 1);
    let sub = follow(&mut world, &json!({}), Consume::run(1));
    send(&mut world, 1);
    world.net.half_open("");
    send(&mut world, 1);
    world.signal(restitch_core::Signal::Online);
    world.run_for(10 * SECOND);
    send(&mut world, 1);
    world.run_for(65 * SECOND);
    assert!(world.server.history().fired.contains("early resume"));
    assert_eq!((numbers(world.sub(sub)), world.sub(sub).gaps()), (vec![0, 1, 2], vec![]));
}
