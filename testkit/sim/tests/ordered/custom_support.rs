//! A small described protocol, whose server says only what the test tells it.

use restitch_core::{Close, Error};
use restitch_sim::Engine;

pub use crate::support::*;

pub type Client = World<Puppet>;

pub const URL: &str = "wss://api.test/stream";
pub const NOTHING: [&str; 0] = [];
/// How long [`stalling`] takes over its first event.
pub const STALL_MS: u64 = 5 * SECOND;

/// Lays the changes over the value, member by member. Null removes a member that is there.
pub fn merged(mut value: Value, changes: Value) -> Value {
    let (Some(members), Some(changed)) = (value.as_object_mut(), changes.as_object()) else { return changes };
    for (name, change) in changed.clone() {
        match members.remove(&name) {
            Some(_) if change.is_null() => {}
            old => drop(members.insert(name, merged(old.unwrap_or_default(), change))),
        }
    }
    value
}

/// A protocol with a sequence. A dropped socket is dialled again at once, and backoffs are exact.
pub fn options(protocol: Value, others: Value) -> Value {
    let usual = json!({
        "subscribe": {
            "send": { "op": "sub", "id": "{id}", "topic": "{topic}", "since": "{cursor}" },
            "head": "head",
        },
        "unsubscribe": { "send": { "op": "unsub", "topic": "{topic}" } },
        "read": { "send": { "op": "read", "id": "{id}", "topic": "{topic}" }, "data": "value" },
        "write": { "send": { "op": "write", "id": "{id}", "topic": "{topic}", "value": "{value}" } },
        "replyId": "re",
        "event": { "when": { "type": "event" }, "topic": "topic", "cursor": "at", "data": "value" },
        "error": {
            "when": { "type": "error" },
            "message": "message",
            "topic": "topic",
            "fatal": { "fatal": true },
            "gap": { "gap": true },
        },
        "catchUp": "cursor",
        "cursor": { "type": "sequence" },
    });
    let retry = json!({ "jitter": false, "stableAfterMs": 1 });
    merged(json!({ "url": URL, "protocol": merged(usual, protocol), "retry": retry }), others)
}

pub fn client_with(protocol: Value, others: Value) -> Client {
    World::puppet(Engine::custom, options(protocol, others))
}

pub fn client(protocol: Value) -> Client {
    client_with(protocol, json!({}))
}

/// The change to a protocol that gives it this type of cursor. A time is in seconds.
pub fn cursors(kind: &str) -> Value {
    json!({ "cursor": { "type": kind, "unit": (kind == "time").then_some("s") } })
}

/// The same, for a server that replays everything when asked for 0.
pub fn cursors_from_zero(kind: &str) -> Value {
    merged(cursors(kind), json!({ "cursor": { "earliest": 0 } }))
}

pub fn hello() -> Value {
    json!({ "hello": { "send": { "op": "hello", "id": "{id}" } } })
}

/// Subscribes, and lets no time pass.
pub fn watch(world: &mut Client, topic: &str, options: Value) -> Sub {
    world.subscribe(json!({ "topics": [topic], "options": options }), Consume::run(1))
}

/// Subscribes to `a`, whose newest cursor is 10.
pub fn live_with(world: &mut Client, options: Value, consume: Consume) -> Sub {
    let sub = world.subscribe(json!({ "topics": ["a"], "options": options }), consume);
    world.beat();
    answer(world, json!({ "head": 10 }));
    world.heard();
    sub
}

pub fn live(protocol: Value) -> (Client, Sub) {
    let mut world = client(protocol);
    let sub = live_with(&mut world, json!({}), Consume::run(1));
    (world, sub)
}

pub fn stalling() -> Consume {
    let mut stall_ms = STALL_MS;
    Consume::run(1).with(move |offer| {
        Work::ack_after(if offer.item.kind == ItemKind::Event { std::mem::take(&mut stall_ms) } else { 0 })
    })
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// What the server has heard since the last call, such as `sub a 10`.
pub fn asked(world: &mut Client) -> Vec<String> {
    let words = |frame: &Value| {
        let members = ["op", "topic", "since", "value", "token"].map(|name| frame.get(name).map(text));
        Vec::from_iter(members.into_iter().flatten()).join(" ")
    };
    world.heard().iter().map(words).collect()
}

fn answer_latest(world: &mut Client, is_it: impl Fn(&Value) -> bool, body: Value) {
    let sent = world.net.dials.last().unwrap().sent.iter().rev();
    let mut frames = sent.map(|(_, text)| serde_json::from_str::<Value>(text).unwrap());
    let request = frames.find(|frame| frame["id"].is_number() && is_it(frame)).expect("a request was sent");
    world.say(merged(body, json!({ "re": request["id"] })));
}

/// Answers the latest request on the newest socket.
pub fn answer(world: &mut Client, body: Value) {
    answer_latest(world, |_| true, body);
}

pub fn answer_about(world: &mut Client, topic: &str, body: Value) {
    answer_latest(world, |frame| frame["topic"] == topic, body);
}

pub fn event(topic: &str, at: impl Into<Value>) -> Value {
    json!({ "type": "event", "topic": topic, "at": at.into(), "value": 0 })
}

/// Sends events with these cursors on `a`, in a burst, and lets them arrive.
pub fn emit(world: &mut Client, cursors: impl IntoIterator<Item = impl Into<Value>>) {
    for at in cursors {
        world.net.send(world.net.dials.len() - 1, event("a", at).to_string());
    }
    world.beat();
}

/// Drops the socket, and waits for the first frames on the next.
pub fn reconnect(world: &mut Client) {
    world.heard();
    world.net.cut("");
    world.beat();
}

/// Kills the process, and waits for the first frames of the next.
pub fn restart(world: &mut Client) {
    world.run_for(SECOND);
    world.heard();
    world.crash(SECOND);
    world.run_for(SECOND + 100);
}

/// All that the app was given. An event is its cursor, after its source unless it is live. A gap is its
/// reason and range, with a question mark if it is only suspected.
pub fn story(world: &Client, sub: Sub) -> String {
    let tell = |had: &Delivery| match (had.item.kind, had.item.source) {
        (ItemKind::CaughtUp, _) => String::from("caught up"),
        (ItemKind::Gap, _) => {
            let gap = had.payload();
            let [reason, from, to] = ["reason", "from", "to"].map(|name| gap[name].as_str().unwrap_or(""));
            format!("{reason}{} {from}..{to}", if gap["suspected"] == true { "?" } else { "" })
        }
        (_, Source::Live) => had.item.cursor.clone(),
        (_, source) => format!("{source:?} {}", had.item.cursor).to_lowercase(),
    };
    Vec::from_iter(world.sub(sub).deliveries.iter().map(tell)).join(", ")
}

pub fn read(topic: &str) -> Value {
    json!({ "name": "read", "values": { "topic": topic } })
}

pub fn write(topic: &str, value: u64) -> Value {
    json!({ "name": "write", "values": { "topic": topic, "value": value } })
}

/// The code that a call has failed with so far.
pub fn failure(world: &Client, pending: Pending) -> Option<ErrorCode> {
    world.answer(pending)?.err().map(|error| error.code)
}

/// The field that an `invalid-argument` names.
pub fn wrong_field<T>(result: Result<T, Error>) -> Option<String> {
    let error = result.err()?;
    assert_eq!(error.code, ErrorCode::InvalidArgument, "{error}");
    Some(error.field.expect("it names a field"))
}

/// A client of this whole description, whose backoffs are exact.
pub fn client_of(protocol: Value, others: Value) -> Client {
    let retry = json!({ "jitter": false, "stableAfterMs": 1 });
    World::puppet(Engine::custom, merged(json!({ "url": URL, "protocol": protocol, "retry": retry }), others))
}

/// Subscribes to all that the connection carries, and lets it open.
pub fn watch_all(world: &mut Client, options: Value) -> Sub {
    let sub = world.subscribe(json!({ "options": options }), Consume::run(1));
    world.beat();
    sub
}

/// What each event holds, in order and with any repeats.
pub fn payloads(world: &Client, sub: Sub) -> Value {
    world.sub(sub).events().map(Delivery::payload).collect()
}

pub fn gap_reasons(world: &Client, sub: Sub) -> Value {
    world.sub(sub).gaps().iter().map(|gap| gap["reason"].clone()).collect()
}

/// The value of a header of the newest dial.
pub fn header<'a>(world: &'a Client, name: &str) -> Option<&'a str> {
    let mut headers = world.net.dials.last()?.target.headers.iter();
    headers.find(|header| header.0.eq_ignore_ascii_case(name)).map(|header| &*header.1)
}

/// Makes the next dial get this HTTP status.
pub fn will_refuse(world: &mut Client, status: u16) {
    world.server.refusals.push_back(Close { code: Close::NO_CODE, status: Some(status), ..Close::default() });
}
