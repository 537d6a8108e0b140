//! A relay whose pages the test writes, and short readings of a model relay.

use restitch_sim::Engine;

pub use crate::support::*;

pub type Scripted = World<Puppet>;

/// The first subscription of a world.
pub const SUB: Sub = Sub(0);
/// The Unix time at which every world starts.
pub const START: u64 = EPOCH_MS / 1000;

/// A client of one scripted relay, with one subscription whose live REQ has no answer yet.
pub fn joining(mut options: Value, filter: &Value) -> Scripted {
    (options["relays"], options["verify"]) = (url(0).into(), false.into());
    options["limits"]["fetch"] = false.into();
    let mut world = World::puppet(Engine::nostr, options);
    world.subscribe(json!({ "filters": filter }), Consume::iterate());
    world.beat();
    world
}

/// The same once it is live, and waits for its first page.
pub fn loading(options: Value, filter: &Value) -> Scripted {
    let mut world = joining(options, filter);
    world.reply(&[], "");
    world
}

pub fn pages_of(size: u64) -> Value {
    json!({ "repair": { "pageSize": size } })
}

/// The note with an id that sorts by `number` within its second.
pub fn numbered(note: Note, number: u64) -> Value {
    let mut id = [1; 32];
    id[..8].copy_from_slice(&note.at.to_be_bytes());
    id[8..16].copy_from_slice(&number.to_be_bytes());
    note.with_id(id).value()
}

/// One note for each of these dates.
pub fn dated(dates: impl IntoIterator<Item = u64>) -> Vec<Value> {
    dates.into_iter().map(|at| numbered(Note::at(at), 0)).collect()
}

/// One note a second, from this date down.
pub fn down_from(newest: u64, count: u64) -> Vec<Value> {
    dated((0..count).map(|back| newest - back))
}

pub fn crowd(note: &Note, count: u64) -> Vec<Value> {
    (0..count).map(|number| numbered(note.clone(), note.kind * 1000 + number)).collect()
}

pub trait Script {
    /// The filter of the latest REQ, or null if the client has closed that.
    fn asked(&self) -> Value;
    fn send_rows(&mut self, rows: &[Value]);
    /// Answers the latest REQ, with a NIP-67 hint unless that is empty. Returns what is asked next.
    fn reply(&mut self, rows: &[Value], hint: &str) -> Value;
    /// Ends the latest REQ with CLOSED. Returns what is asked next.
    fn refuse(&mut self, reason: &str) -> Value;
}

fn latest_req(world: &Scripted) -> Value {
    frames(world, "REQ").pop().expect("the client has asked for something")
}

impl Script for Scripted {
    fn asked(&self) -> Value {
        let req = latest_req(self);
        if frames(self, "CLOSE").iter().any(|close| close[1] == req[1]) {
            Value::Null
        } else {
            req[2].clone()
        }
    }

    fn send_rows(&mut self, rows: &[Value]) {
        let (socket, id) = (self.net.dials.len() - 1, latest_req(self)[1].to_string());
        rows.iter().for_each(|row| self.net.send(socket, format!("[\"EVENT\",{id},{row}]")));
    }

    fn reply(&mut self, rows: &[Value], hint: &str) -> Value {
        self.send_rows(rows);
        let id = &latest_req(self)[1];
        self.say(if hint.is_empty() { json!(["EOSE", id]) } else { json!(["EOSE", id, [hint]]) });
        self.asked()
    }

    fn refuse(&mut self, reason: &str) -> Value {
        self.say(json!(["CLOSED", latest_req(self)[1], reason]));
        self.asked()
    }
}

/// Every frame of this type that the client has sent.
pub fn frames<S>(world: &World<S>, kind: &str) -> Vec<Value> {
    let start = format!("[\"{kind}\"");
    let sent = world.net.dials.iter().flat_map(|dial| &dial.sent).filter(|sent| sent.1.starts_with(&start));
    sent.map(|sent| serde_json::from_str(&sent.1).expect("the client sends JSON")).collect()
}

/// Each gap of the first subscription, as `[reason, from, to]`.
pub fn gaps<S>(world: &World<S>) -> Vec<Value> {
    world.subs[0].gaps().iter().map(|gap| json!([gap["reason"], gap["from"], gap["to"]])).collect()
}

pub fn is_caught_up<S>(world: &World<S>, sub: Sub) -> bool {
    world.subs[sub.0].of_kind(ItemKind::CaughtUp).next().is_some()
}

pub fn capped(cap: usize) -> Quirks {
    Quirks { cap, ..Quirks::default() }
}

/// Cuts the connection, lets things happen meanwhile, and gives the client two seconds to catch up.
/// Returns the first filter of each page that the first relay is asked for in that time.
pub fn outage(world: &mut NostrWorld, meanwhile: impl FnOnce(&mut NostrWorld)) -> Vec<Filter> {
    world.go_down();
    meanwhile(world);
    let before = world.pages().len();
    world.come_back();
    world.run_for(2 * SECOND);
    world.pages()[before..].iter().map(|page| page.filters[0].clone()).collect()
}
