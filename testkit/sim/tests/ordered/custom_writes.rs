//! Reads, writes and calls: their checks, their answers, and cancelling them.

use crate::custom_support::*;

fn connected(protocol: Value, others: Value) -> Client {
    let mut world = client_with(protocol, others);
    world.beat();
    world
}

fn stored(value: u64) -> Value {
    merged(write("a", value), json!({ "options": { "outbox": true } }))
}

fn cancel(world: &mut Client, pending: Pending) {
    world.call("cancel", &json!({ "request": pending.id })).unwrap();
    world.beat();
}

#[test]
fn a_call_that_is_not_described_names_where_it_would_be() {
    let mut world = connected(json!({ "read": null, "write": null }), json!({}));
    for (name, field) in
        [("read", "protocol.read"), ("write", "protocol.write"), ("poke", "protocol.calls.poke")]
    {
        assert_eq!(wrong_field(world.request("call", &json!({ "name": name }))).as_deref(), Some(field));
    }
}

#[test]
fn a_write_that_lacks_a_value_is_refused_before_it_is_stored() {
    let mut world = client(json!({}));
    let result = world.request("call", &merged(stored(1), json!({ "values": { "topic": null } })));
    assert_eq!(wrong_field(result).as_deref(), Some("protocol.write.send"));
}

#[test]
fn a_call_with_no_answer_described_resolves_once_sent() {
    let unanswered = json!({ "send": { "id": null } });
    let mut world = connected(json!({ "read": unanswered, "write": unanswered }), json!({}));
    for (call, request) in [(read("a"), "read a"), (write("a", 1), "write a 1")] {
        let pending = world.request("call", &call).unwrap();
        world.beat();
        let result = world.answer(pending).unwrap().unwrap();
        assert_eq!((&result["queued"], result.get("reply")), (&json!(false), None));
        assert_eq!(asked(&mut world), [request]);
    }
}

#[test]
fn an_answer_without_an_id_goes_to_the_call_about_its_topic() {
    let mut world = connected(json!({ "read": { "reply": { "about": "{topic}" } } }), json!({}));
    let reads = ["a", "b"].map(|topic| world.request("call", &read(topic)).unwrap());
    world.say(json!({ "about": "b", "value": 2 }));
    world.say(json!({ "about": "a", "value": 1 }));
    assert_eq!(reads.map(|read| world.answer(read).unwrap().unwrap()["reply"].clone()), [1, 2]);
}

#[test]
fn cancelling_a_read_fails_it_alone_and_only_while_it_is_open() {
    let mut world = connected(json!({}), json!({}));
    let [kept, cancelled] = ["a", "b"].map(|topic| world.request("call", &read(topic)).unwrap());
    cancel(&mut world, cancelled);
    assert_eq!(failure(&world, cancelled), Some(ErrorCode::Cancelled));
    answer_about(&mut world, "a", json!({ "value": 1 }));
    answer_about(&mut world, "b", json!({ "value": 2 }));
    cancel(&mut world, kept);
    assert_eq!(world.answer(kept).unwrap().unwrap()["reply"], 1);
}

#[test]
fn a_cancelled_write_has_an_unknown_outcome_only_if_it_was_sent() {
    // The second write is still waiting for the answer to the first.
    for (cancelled, code) in [(0, "outcome-unknown"), (1, "cancelled")] {
        let mut world = connected(json!({}), json!({}));
        let results = world.results(&json!({}), Consume::run(1));
        let writes = [1, 2].map(|value| world.request("call", &stored(value)).unwrap());
        world.run_for(SECOND);
        cancel(&mut world, writes[cancelled]);
        world.run_for(SECOND);
        let result = world.sub(results).of_kind(ItemKind::Result).next().unwrap().payload();
        assert_eq!(result["error"]["code"], code);
    }
}

#[test]
fn a_crash_does_not_cost_the_write_that_was_waiting_behind_an_unanswered_one() {
    let mut world = connected(json!({}), json!({}));
    [1, 2].into_iter().for_each(|value| _ = world.request("call", &stored(value)).unwrap());
    world.run_for(SECOND);
    assert_eq!(asked(&mut world), ["write a 1"]);
    restart(&mut world);
    world.run_for(SECOND);
    assert_eq!(asked(&mut world), ["write a 2"]);
}
