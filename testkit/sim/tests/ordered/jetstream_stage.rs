//! A Jetstream client whose server says only what the test makes it say.

pub use restitch_core::{Close, Signal};
pub use restitch_sim::Engine;

pub use crate::support::*;

pub type Stage = World<Puppet>;

pub const ONE: &str = "wss://one.example";
pub const TWO: &str = "wss://two.example";
pub const DID: &str = "did:plc:alice";

/// A client of one instance and with no jitter, unless the options say otherwise.
pub fn client(mut options: Value) -> Stage {
    if options["urls"].is_null() {
        options["urls"] = ONE.into();
    }
    options["retry"]["jitter"] = false.into();
    World::puppet(Engine::jetstream, options)
}

/// Subscribes, and lets the dial be answered.
pub fn listen_with(world: &mut Stage, filter: Value, options: Value, consume: Consume) -> Sub {
    let sub = world.subscribe(json!({ "filter": filter, "options": options }), consume);
    world.beat();
    sub
}

pub fn listen(world: &mut Stage, filter: Value) -> Sub {
    listen_with(world, filter, json!({}), Consume::run(1))
}

pub fn listen_as(world: &mut Stage, name: &str) -> Sub {
    listen_with(world, json!({}), json!({ "name": name }), Consume::run(1))
}

/// A handler that gives this outcome to its first item of the kind, and acknowledges the rest.
pub fn throws_once(kind: ItemKind, takes_ms: u64, outcome: fn(String) -> Outcome) -> Consume {
    let mut thrown = Some(outcome("it threw".into()));
    Consume::run(1).with(move |offer| match thrown.take_if(|_| offer.item.kind == kind) {
        None => Work::ack_after(0),
        outcome => Work { takes_ms, outcome },
    })
}

/// So many milliseconds after the world began, in Unix microseconds.
pub fn at(time_ms: u64) -> u64 {
    (EPOCH_MS + time_ms) * 1000
}

/// An event as the legacy server sends it.
pub fn post(number: u64, time_us: u64) -> Value {
    let (rkey, collection) = (number.to_string(), "app.bsky.feed.post");
    let commit = json!({ "rev": "r", "operation": "delete", "collection": collection, "rkey": rkey });
    json!({ "did": DID, "time_us": time_us, "kind": "commit", "commit": commit })
}

/// An event whose sequence number is 100 more than its own.
pub fn numbered(number: u64, time_us: u64) -> Value {
    let mut event = post(number, time_us);
    event["cursor"] = (100 + number).into();
    event
}

pub fn info(name: &str) -> Value {
    let payload = json!({ "$type": "network.bsky.jetstream.subscribeEvents#info", "name": name });
    json!({ "$type": "message", "payload": payload })
}

/// Sends frames a millisecond apart, and lets them arrive.
pub fn say_all(world: &mut Stage, frames: impl IntoIterator<Item = Value>) {
    for frame in frames {
        world.net.send(world.net.dials.len() - 1, frame.to_string());
        world.run_for(1);
    }
    world.beat();
}

/// Starts a replay with frames that are also the oldest that the instance has, when the client looks.
pub fn say_as_oldest(world: &mut Stage, frames: &[Value]) {
    for _ in 0..3 {
        world.beat();
        say_all(world, frames.to_vec());
    }
}

/// The number of each post that the app was given.
pub fn posts(world: &Stage, sub: Sub) -> Vec<u64> {
    let read = |had: &Delivery| had.payload()["commit"]["rkey"].as_str().unwrap().parse().unwrap();
    world.sub(sub).events().map(read).collect()
}

/// The reason and range of each gap.
pub fn gaps(world: &Stage, sub: Sub) -> Vec<Value> {
    world.sub(sub).gaps().iter().map(|gap| json!([gap["reason"], gap["from"], gap["to"]])).collect()
}

pub fn gap_reasons(world: &Stage, sub: Sub) -> Vec<Value> {
    world.sub(sub).gaps().iter().map(|gap| gap["reason"].clone()).collect()
}

pub fn url(world: &Stage) -> &str {
    &world.net.dials.last().expect("there was a dial").target.url
}

pub fn cursor_of(url: &str) -> Option<u64> {
    query(url, "cursor").first().map(|cursor| cursor.parse().unwrap())
}

/// The cursor of the latest dial.
pub fn cursor(world: &Stage) -> Option<u64> {
    cursor_of(url(world))
}

pub fn refusal(status: Option<u16>) -> Close {
    Close { code: 1006, reason: String::new(), status, ..Close::default() }
}

/// Waits for another dial, and lets it be answered.
pub fn next_dial(world: &mut Stage) {
    let dials = world.net.dials.len();
    assert!(world.run_until(2 * MINUTE, |world| world.net.dials.len() > dials), "no dial came");
    world.beat();
}

/// Cuts every connection and refuses new ones.
pub fn unplug(world: &mut Stage) {
    world.net.set_reach("", Reach::Refused);
    world.net.cut("");
    world.beat();
}

pub fn redial(world: &mut Stage) {
    world.net.cut("");
    next_dial(world);
}

/// Makes this the only instance that can be reached, and waits until the client is on it.
pub fn move_to(world: &mut Stage, instance: &str) {
    world.net.set_reach("", Reach::Refused);
    world.net.set_reach(instance, Reach::Open);
    world.net.cut("");
    assert!(world.run_until(2 * MINUTE, |world| !world.net.connections(instance).is_empty()));
    world.beat();
}

/// Closes the client, and starts another on the same store.
pub fn restart(world: &mut Stage) {
    world.call("close", &json!({})).unwrap();
    world.crash(0);
    world.beat();
}

/// Starts another process from the checkpoint of the latest event.
pub fn restart_from_checkpoint(world: &mut Stage, sub: Sub) {
    let saved = world.sub(sub).events().next_back().unwrap().checkpoint();
    world.subs[sub.0].args["options"]["start"] = saved.into();
    world.crash(0);
    world.beat();
}

/// Subscribes on a socket that can ping, and waits until the connection counts as stable.
pub fn listen_until_stable(world: &mut Stage) -> Sub {
    world.net.can_ping = true;
    let sub = listen(world, json!({}));
    world.run_for(MINUTE);
    sub
}
