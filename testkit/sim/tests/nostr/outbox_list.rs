//! What the app can see of the outbox, and take back from it.

use crate::support::*;

fn listed(world: &mut NostrWorld) -> Vec<Value> {
    world.call("listOutbox", &json!({})).unwrap()["writes"].as_array().unwrap().clone()
}

fn queue(world: &mut NostrWorld, options: Value) -> (Pending, Rc<Event>) {
    let event = world.make(Note::at(world.second()));
    let args = json!({ "event": event.value(), "options": options });
    (world.request("publish", &args).unwrap(), event)
}

fn statuses(result: &Value) -> Value {
    result["relays"].as_array().unwrap().iter().map(|relay| relay["status"].clone()).collect()
}

#[test]
fn posts_are_listed_after_a_restart_and_a_cancelled_one_is_never_sent() {
    let mut world = NostrWorld::nostr(vec![Quirks::default(); 2], json!({}), 1);
    world.go_down();
    let posts: Vec<_> = (0..3).map(|_| queue(&mut world, json!({ "outbox": true })).1).collect();
    world.run_for(SECOND);
    world.crash(SECOND);
    world.run_until(MINUTE, NostrWorld::is_running);
    let list = listed(&mut world);
    assert_eq!(
        Vec::from_iter(list.iter().map(|it| it["event"].clone())),
        Vec::from_iter(posts.iter().map(|it| it.value()))
    );
    assert_eq!((statuses(&list[0]), &list[0]["sent"]), (json!(["queued", "queued"]), &json!(false)));
    for was_waiting in [true, false] {
        assert_eq!(world.call("cancelWrite", &json!({ "id": posts[1].id })).unwrap(), was_waiting);
    }
    world.crash(SECOND);
    world.run_until(MINUTE, NostrWorld::is_running);
    let awaited = world.request("awaitWrite", &json!({ "id": posts[2].id })).unwrap();
    world.come_back();
    assert_eq!(statuses(&world.wait(awaited).unwrap()), json!(["accepted", "accepted"]));
    for relay in &world.server.relays {
        assert_eq!(relay.tally.submitted, [&*posts[0].id, &*posts[2].id]);
    }
    assert_eq!(listed(&mut world).len(), 0);
}

#[test]
fn a_watcher_hears_of_each_relays_answer_and_of_the_close() {
    let mut world = NostrWorld::nostr(vec![Quirks::default(); 2], json!({}), 1);
    world.go_down();
    queue(&mut world, json!({ "outbox": true }));
    world.run_for(SECOND);
    let watch = |world: &mut NostrWorld| {
        let version = world.call("listOutbox", &json!({})).unwrap()["version"].clone();
        world.request("listOutbox", &json!({ "after": version })).unwrap()
    };
    let change = watch(&mut world);
    world.run_for(MINUTE);
    assert!(world.answer(change).is_none());
    world.net.set_reach(&url(0), Reach::Open);
    world.wait(change).unwrap();
    world.run_for(SECOND);
    assert_eq!(statuses(&listed(&mut world)[0]), json!(["accepted", "queued"]));
    let change = watch(&mut world);
    world.call("close", &json!({})).unwrap();
    assert_eq!(world.answer(change).unwrap().unwrap_err().code, ErrorCode::Closed);
}

#[test]
fn a_caller_can_wait_for_the_final_result() {
    let mut world = client(json!({}));
    world.go_down();
    let (waiting, event) = queue(&mut world, json!({ "outbox": true, "wait": true }));
    world.run_for(MINUTE);
    assert!(world.answer(waiting).is_none());
    world.come_back();
    assert_eq!(world.wait(waiting).unwrap()["accepted"], true);
    assert_eq!(world.call("awaitWrite", &json!({ "id": event.id })).unwrap()["accepted"], true);
    assert_eq!(
        world.call("awaitWrite", &json!({ "id": "other" })).unwrap_err().code,
        ErrorCode::InvalidState
    );
}

#[test]
fn a_silent_relay_does_not_hold_up_what_another_has_accepted() {
    for (outbox, status) in [(false, "unanswered"), (true, "queued")] {
        let silent = Quirks { verdict: Verdict::Silent, ..Quirks::default() };
        let mut world = NostrWorld::nostr([Quirks::default(), silent], json!({}), 1);
        world.run_for(SECOND);
        let (pending, _) = queue(&mut world, json!({ "outbox": outbox }));
        assert_eq!(statuses(&world.wait(pending).unwrap()), json!(["accepted", status]));
        assert!(world.time() < 2200);
    }
}

#[test]
fn a_write_that_a_relay_has_not_answered_is_listed_as_sent() {
    let mut world =
        NostrWorld::nostr([Quirks { verdict: Verdict::Silent, ..Quirks::default() }], json!({}), 1);
    world.write(Note::at(world.second()));
    world.run_for(SECOND);
    assert_eq!(world.relay(0).tally.submitted.len(), 1);
    assert_eq!(listed(&mut world)[0]["sent"], true);
}
