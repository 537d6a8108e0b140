//! Model Nostr relays, an oracle for the promise, and generated fault schedules.

mod archive;
mod event;
mod oracle;
mod quirks;
mod reads;
mod relay;
mod routes;
pub mod schedule;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::Engine;
use restitch_core::{Close, HostError, Target};
use serde_json::{Value, json};

pub use archive::{Archive, Stored};
pub use event::{Event, Filter, Note, pubkey};
pub use oracle::judge;
pub use quirks::{Auth, Mishap, Nip77, Purpose, Quirks, Refuses, Verdict};
pub use relay::{Relay, Request, Tally};

use crate::{Answer, Consume, MINUTE, Network, Pending, Server, Socket, Sub, World};

/// Every relay, and the app's signer.
pub struct Relays {
    pub relays: Vec<Relay>,
    /// How long the signer takes. `None` refuses.
    pub sign_ms: Option<u64>,
    /// What the app's `auth` function answers for each relay.
    pub auth_policies: BTreeMap<String, &'static str>,
    /// The relays that the app has added or removed since it first connected.
    pub changed: BTreeSet<String>,
    /// Each outbox write, with the relays that the client had then.
    pub writes: Vec<(Pending, Rc<Event>, Value)>,
    /// Each query for one filter, with the time at which it was made.
    pub reads: Vec<(Pending, u64, Filter)>,
    /// Events get real ids and signatures, because the client verifies them.
    signs_events: bool,
    made: u64,
    owners: BTreeMap<Socket, usize>,
}

pub type NostrWorld = World<Relays>;

/// The URL of the relay at this position.
pub fn url(relay: usize) -> String {
    format!("wss://relay{relay}.test")
}

fn failure(message: &str, status: Option<u16>) -> HostError {
    HostError { message: message.to_owned(), code: None, status }
}

impl Relays {
    fn find(&self, address: &str) -> Option<usize> {
        let host = |url: &str| url.split('/').nth(2).map(String::from);
        self.relays.iter().position(|relay| host(&relay.url) == host(address))
    }

    fn read_page(&mut self, net: &Network, address: &str, filter: &Value) -> Answer {
        let at = self.find(address)?;
        let relay = &mut self.relays[at];
        let result = match relay.read_by_http(net.time(), filter) {
            Ok(rows) => Ok(rows),
            Err(Mishap::Close(_) | Mishap::FailQuietly) => Err(failure("unavailable", Some(503))),
            Err(_) => return None,
        };
        Some((2 * net.latency_ms + relay.quirks.query_ms, result))
    }
}

impl Server for Relays {
    fn accept(&mut self, net: &mut Network, socket: Socket, target: &Target) -> Result<(), Close> {
        let unknown = || Close { code: 1006, reason: "no such host".into(), ..Close::default() };
        let at = self.find(&target.url).ok_or_else(unknown)?;
        self.owners.insert(socket, at);
        self.relays[at].accept(net, socket);
        Ok(())
    }

    fn receive(&mut self, net: &mut Network, socket: Socket, text: &str) {
        self.relays[self.owners[&socket]].receive_text(net, socket, text);
    }

    fn disconnect(&mut self, _net: &mut Network, socket: Socket) {
        self.owners.remove(&socket).into_iter().for_each(|at| self.relays[at].disconnect(socket));
    }

    fn alarm(&mut self, net: &mut Network, tag: u64) {
        self.relays.iter_mut().for_each(|relay| relay.alarm(net, tag));
    }

    fn call(&mut self, net: &mut Network, name: &str, argument: &str) -> Answer {
        let argument: Value = serde_json::from_str(argument).expect("arguments are JSON");
        match name {
            "sign" => Some(match self.sign_ms {
                Some(takes_ms) => (takes_ms, Ok(self.make(net, Note::read(&argument)).json.clone())),
                None => (1, Err(failure("the user said no", None))),
            }),
            "auth" => Some((1, Ok(json!(self.auth_policies.get(argument["relay"].as_str()?)).to_string()))),
            "page" => self.read_page(net, argument["relay"].as_str()?, &argument["filter"]),
            "fetch" if argument["method"] == "POST" => {
                let proof = argument["headers"]["Authorization"].as_str().unwrap_or_default();
                assert!(proof.starts_with("Nostr "), "a query has no NIP-98 header");
                let body: Value = serde_json::from_str(argument["body"].as_str()?).expect("the body is JSON");
                self.read_page(net, argument["url"].as_str()?, &body[0])
            }
            "fetch" => {
                let info = self.relays[self.find(argument["url"].as_str()?)?].quirks.info.as_ref();
                let result = info.map(Value::to_string).ok_or_else(|| failure("not found", Some(404)));
                Some((4 * net.latency_ms, result))
            }
            _ => panic!("the client called {name}, which the app did not give it"),
        }
    }
}

impl Relays {
    fn make(&mut self, net: &mut Network, mut note: Note) -> Rc<Event> {
        self.made += 1;
        Rc::new(if self.signs_events {
            note.content += &self.made.to_string();
            note.signed()
        } else {
            note.with_id(std::array::from_fn(|_| net.random.u8(..)))
        })
    }
}

impl World<Relays> {
    /// A client of all these relays unless the options list some. It verifies only if they say so.
    pub fn nostr(relays: impl IntoIterator<Item = Quirks>, mut options: Value, seed: u64) -> Self {
        let relays: Vec<_> = (0..).zip(relays).map(|(at, quirks)| Relay::new(url(at), quirks)).collect();
        let signs_events = options["verify"] == true;
        options["verify"] = signs_events.into();
        if options["relays"].is_null() {
            options["relays"] = relays.iter().map(|relay| relay.url.clone()).collect();
        }
        let (auth_policies, changed, writes, owners) = Default::default();
        let server = Relays {
            relays,
            sign_ms: Some(1),
            auth_policies,
            changed,
            writes,
            reads: Vec::new(),
            signs_events,
            made: 0,
            owners,
        };
        Self::new(Engine::nostr, options, server, seed)
    }

    pub fn relay(&mut self, at: usize) -> &mut Relay {
        &mut self.server.relays[at]
    }

    /// The true Unix time.
    pub fn second(&self) -> u64 {
        self.net.unix_ms() / 1000
    }

    /// Gives the note an id, and publishes it nowhere.
    pub fn make(&mut self, note: Note) -> Rc<Event> {
        self.server.make(&mut self.net, note)
    }

    pub fn publish_to(&mut self, relay: usize, event: &Rc<Event>) {
        // It may reach the client in an HTTP page.
        self.net.largest_frame = self.net.largest_frame.max(event.json.len() as u64);
        self.server.relays[relay].publish(&mut self.net, event);
    }

    /// Someone else publishes the note to every relay.
    pub fn publish(&mut self, note: Note) -> Rc<Event> {
        let event = self.make(note);
        (0..self.server.relays.len()).for_each(|relay| self.publish_to(relay, &event));
        event
    }

    pub fn publish_now(&mut self) -> Rc<Event> {
        self.publish(Note::at(self.second()))
    }

    /// Publishes copies of the note at once, dated evenly over so many seconds up to its own date.
    pub fn publish_many(&mut self, count: u64, seconds: u64, note: &Note) -> Vec<Rc<Event>> {
        let dated = |index| Note { at: note.at - (count - 1 - index) * seconds / count, ..note.clone() };
        (0..count).map(|index| self.publish(dated(index))).collect()
    }

    /// Adds the relay to the client's or removes it, for this run and later ones.
    pub fn set_relay(&mut self, relay: usize, is_used: bool) {
        let url = url(relay);
        self.request(if is_used { "addRelay" } else { "removeRelay" }, &json!({ "url": url }))
            .expect("the URL is valid");
        let listed = self.options["relays"].as_array_mut().expect("the options list the relays");
        listed.retain(|other| *other != *url);
        listed.extend(is_used.then(|| url.clone().into()));
        self.server.changed.insert(url);
    }

    /// The app publishes the note through its outbox.
    pub fn write(&mut self, note: Note) -> (Pending, Rc<Event>) {
        let event = self.make(note);
        let args = json!({ "event": event.value(), "options": { "outbox": true } });
        let pending = self.request("publish", &args).expect("the outbox has room");
        self.server.writes.push((pending, event.clone(), self.options["relays"].clone()));
        (pending, event)
    }

    /// The app queries one filter, and the oracle will judge the answer.
    pub fn read(&mut self, filter: &Value) -> Pending {
        let pending = self.request("query", &json!({ "filters": filter })).expect("the filter is valid");
        self.server.reads.push((pending, self.time(), Filter::read(filter)));
        pending
    }

    /// Subscribes with no options, and iterates.
    pub fn follow(&mut self, filters: Value) -> Sub {
        self.subscribe(json!({ "filters": filters }), Consume::iterate())
    }

    /// Lets two minutes pass, and requires the whole promise of every subscription, with no gap.
    #[track_caller]
    pub fn assert_whole(&mut self) {
        self.run_for(2 * MINUTE);
        assert_eq!(judge(self), Ok(()));
        assert_eq!(self.subs.iter().flat_map(|sub| sub.gaps()).collect::<Vec<_>>(), [] as [Value; 0]);
    }
}
