//! A model of a team's own server, with topics, a login, history, reads and writes.

mod model;

use std::collections::{BTreeMap, BTreeSet};

use restitch_core::{Close, HostError, Target};
use serde_json::{Value, json};

use super::{History, query};
use crate::{Answer, MINUTE, Network, Server, Socket};

pub const TOPICS: [&str; 2] = ["Pump001.Run", "a \"b\" {topic}&c=d"];
pub const HOST: &str = "wss://plant.test";
const EPOCH_RANKS: u64 = 10_000;
const TOKEN_LIFE_MS: u64 = 2 * MINUTE;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cursors {
    #[default]
    Sequence,
    Number,
    Time,
    Opaque,
}

#[derive(Clone, Debug, Default)]
pub struct Setup {
    pub cursors: Cursors,
    /// The topic and cursor go in the URL, and there is no subscribe frame.
    pub in_url: bool,
    /// It wants a token that expires. Only for a server that takes frames.
    pub login: bool,
    /// The app has a page callback.
    pub pages: bool,
    /// It refuses a sequence number that is too old, as it does other cursors, rather than start later.
    pub refuses_old: bool,
    /// A second subscription shares the first topic.
    pub shared: bool,
    /// It names no epoch, so only its cursors can show that it has lost its history.
    pub hides_epoch: bool,
    /// Each event has an id of its own.
    pub has_ids: bool,
}

struct Row {
    /// Time in milliseconds, or else a number that orders it within its topic and epoch.
    rank: u64,
    epoch: u64,
    /// What follows the event's number in its data.
    extra: String,
}

#[derive(Default)]
struct Session {
    topics: BTreeSet<usize>,
    token_expires: u64,
}

#[derive(Default)]
pub struct Plant {
    pub setup: Setup,
    /// What each topic's sequence starts after.
    pub first_rank: u64,
    /// So many of the next live events are not sent.
    pub drops: u64,
    /// The next live event is sent a moment late.
    pub delays_next: bool,
    pub failing_pages: u64,
    /// How long `credentials` takes.
    pub token_ms: u64,
    /// Topics whose reads are answered this late, with the value as it was. `None` is an error.
    pub slow_reads: BTreeMap<usize, Option<u64>>,
    pub ignores_writes: bool,
    /// It answers a subscribe to the second topic with an error.
    pub refuses_topic: bool,
    /// What the next event has in its data beside its number.
    pub next_extra: String,
    /// Events that were not sent in their place.
    displaced: BTreeSet<usize>,
    /// The value of each write that arrived.
    pub writes: Vec<Value>,
    history: History,
    rows: Vec<Row>,
    epoch: u64,
    kept_from: usize,
    sessions: BTreeMap<Socket, Session>,
    late: Vec<(Socket, String)>,
}

impl Setup {
    /// The description that an app would write for this server.
    pub fn protocol(&self) -> Value {
        let cursor = match self.cursors {
            Cursors::Sequence => json!({ "type": "sequence", "earliest": 0 }),
            Cursors::Number => json!({ "type": "number", "earliest": 0 }),
            Cursors::Time => json!({ "type": "time", "unit": "ms", "earliest": 0 }),
            Cursors::Opaque => json!({ "type": "opaque", "earliest": "c0" }),
        };
        let mut protocol = json!({
            "ping": { "send": { "op": "ping" }, "reply": { "type": "pong" } },
            "read": { "send": { "op": "read", "id": "{id}", "topic": "{topic}" }, "data": "data" },
            "write": { "send": { "op": "write", "id": "{id}", "value": "{value}" }, "data": "data" },
            "replyId": "re",
            "event": { "when": { "type": "event" }, "topic": "topic", "cursor": "cursor", "epoch": "epoch", "data": "data" },
            "error": { "when": { "type": "error" }, "message": "code", "gap": { "code": "tooOld" }, "fatal": { "code": "banned" } },
            "fatalCloseCodes": [4403],
            "catchUp": "cursor",
            "cursor": cursor,
        });
        if !self.in_url {
            let send = json!({ "op": "sub", "id": "{id}", "topic": "{topic}", "after": "{cursor}", "epoch": "{epoch}" });
            protocol["subscribe"] = json!({ "send": send, "head": "head", "epoch": "epoch" });
            protocol["unsubscribe"] = json!({ "send": { "op": "unsub", "topic": "{topic}" } });
        }
        if self.has_ids {
            protocol["event"]["id"] = "/data/n".into();
        }
        if self.hides_epoch {
            protocol["event"]["epoch"] = Value::Null;
            protocol.get_mut("subscribe").into_iter().for_each(|subscribe| subscribe["epoch"] = Value::Null);
        }
        if self.login {
            protocol["hello"] = json!({ "send": { "op": "login", "id": "{id}", "token": "{token}" } });
            protocol["reauth"] = protocol["hello"].clone();
        }
        protocol
    }
}

fn topic_of(name: &str) -> usize {
    TOPICS.iter().position(|topic| *topic == name).expect("the client names a topic as the app did")
}

fn rank_of(cursor: &str) -> u64 {
    cursor.trim_matches(['"', 'c']).parse().expect("the client sends a cursor as it came")
}

impl Plant {
    /// The events of a topic in this epoch, served or not.
    fn events(&self, topic: usize) -> impl DoubleEndedIterator<Item = usize> {
        let is_in = move |event: &usize| {
            self.history.topics[*event] == topic && self.rows[*event].epoch == self.epoch
        };
        (0..self.rows.len()).filter(is_in)
    }

    fn head(&self, topic: usize) -> u64 {
        self.events(topic).next_back().map_or(self.first_rank, |event| self.rows[event].rank)
    }

    fn cursor(&self, rank: u64) -> Value {
        if self.setup.cursors == Cursors::Opaque { format!("c{rank}").into() } else { rank.into() }
    }

    /// The frame that carries the event.
    pub fn frame(&self, event: usize) -> String {
        let (topic, Row { rank, epoch, extra }) =
            (json!(TOPICS[self.history.topics[event]]), &self.rows[event]);
        let cursor = self.cursor(*rank);
        format!(
            r#"{{"type":"event","topic":{topic},"cursor":{cursor},"epoch":{epoch},"data":{{"n":{event}{extra}}}}}"#
        )
    }

    /// What follows a cursor, or nothing if it is refused as too old.
    fn replay(&mut self, topic: usize, after: Option<u64>, epoch: Option<u64>) -> Option<Vec<usize>> {
        let after = after.filter(|_| epoch.is_none_or(|epoch| epoch == self.epoch));
        let later =
            self.events(topic).filter(|event| after.is_some_and(|after| self.rows[*event].rank > after));
        let (gone, kept): (Vec<_>, Vec<_>) = later.partition(|event| *event < self.kept_from);
        let refuses = self.setup.refuses_old || self.setup.cursors != Cursors::Sequence;
        if !gone.is_empty() {
            self.history.fired.insert("expiry");
        }
        (gone.is_empty() || !refuses || after == Some(0)).then_some(kept)
    }

    fn follow(&mut self, net: &mut Network, socket: Socket, topic: usize, replay: &[usize]) {
        replay.iter().for_each(|event| net.send(socket, self.frame(*event)));
        self.sessions.entry(socket).or_default().topics.insert(topic);
    }

    fn send_later(&mut self, net: &mut Network, delay_ms: u64, socket: Socket, text: String) {
        net.alarm(delay_ms, self.late.len() as u64);
        self.late.push((socket, text));
    }

    /// Drops all but the newest events.
    pub fn expire(&mut self, keep: usize) {
        self.kept_from = self.kept_from.max(self.rows.len().saturating_sub(keep));
        self.history.unserved.extend(0..self.kept_from);
    }

    /// Restarts with no history.
    pub fn begin_epoch(&mut self, net: &mut Network) {
        self.expire(0);
        self.epoch += 1;
        self.history.fired.insert("new epoch");
        self.sessions.clear();
        net.close_all("", 1012);
    }

    /// Loses its history and counts from lower down, with the sockets left open.
    pub fn forget(&mut self, first_rank: u64) {
        self.expire(0);
        (self.epoch, self.first_rank) = (self.epoch + 1, first_rank);
        self.history.fired.insert("forgetting");
    }

    /// Replaces the newest event of a topic with another at its cursor, as a chain does.
    pub fn reorganise(&mut self, net: &mut Network, topic: usize) {
        let Some(replaced) = self.events(topic).next_back() else { return };
        self.history.superseded.insert(replaced);
        self.history.fired.insert("reorganisation");
        let event = self.add(net, topic, self.rows[replaced].rank);
        self.displaced.insert(event);
        // Only a client that is following the topic is told.
        self.history.superseded.insert(event);
        self.followers(topic).into_iter().for_each(|socket| net.send(socket, self.frame(event)));
    }

    /// Whether a client could see that the history is lost: by a head, or by cursors that have an order.
    fn shows_forgetting(&self) -> bool {
        let Setup { cursors, in_url, has_ids, .. } = self.setup;
        matches!(cursors, Cursors::Sequence | Cursors::Number) && !has_ids
            || cursors == Cursors::Opaque && !in_url && self.sessions.is_empty()
    }

    fn add(&mut self, net: &Network, topic: usize, rank: u64) -> usize {
        self.rows.push(Row { rank, epoch: self.epoch, extra: std::mem::take(&mut self.next_extra) });
        self.history.add(net, topic)
    }

    fn followers(&self, topic: usize) -> Vec<Socket> {
        self.sessions
            .iter()
            .filter(|(_, session)| session.topics.contains(&topic))
            .map(|(socket, _)| *socket)
            .collect()
    }

    fn page(&mut self, request: &Value) -> Result<String, HostError> {
        if self.failing_pages > 0 {
            self.failing_pages -= 1;
            self.history.fired.insert("failed page");
            return Err(HostError { message: "the page failed".into(), ..HostError::default() });
        }
        self.history.fired.insert("page");
        let text = |name| request[name].as_str().expect("a page request holds text");
        let hole = rank_of(text("after")) + 1..rank_of(text("before"));
        let is_served = |event: &usize| *event >= self.kept_from && hole.contains(&self.rows[*event].rank);
        // A silent cap makes a long hole take several pages.
        let rows = self.events(topic_of(text("topic"))).filter(is_served).take(4);
        Ok(format!("[{}]", rows.map(|event| self.frame(event)).collect::<Vec<_>>().join(",")))
    }
}

impl Server for Plant {
    fn accept(&mut self, net: &mut Network, socket: Socket, target: &Target) -> Result<(), Close> {
        let read = |name| query(&target.url, name).pop();
        let Some(topic) = read("topic").map(|name| topic_of(&name)) else { return Ok(()) };
        let [after, epoch] = ["after", "epoch"].map(|name| read(name).map(|text| rank_of(&text)));
        let gone = Close { code: 1006, reason: String::new(), status: Some(410), ..Close::default() };
        // With no reply to carry a new epoch, its events do.
        let after = if epoch.is_some_and(|epoch| epoch != self.epoch) { Some(0) } else { after };
        let replay = self.replay(topic, after, None).ok_or(gone)?;
        self.follow(net, socket, topic, &replay);
        Ok(())
    }

    fn receive(&mut self, net: &mut Network, socket: Socket, text: &str) {
        let frame: Value = serde_json::from_str(text).expect("the client sends JSON");
        let ok = |mut reply: Value| {
            reply["re"] = frame["id"].clone();
            reply.to_string()
        };
        let error = |code: &str| ok(json!({ "type": "error", "code": code }));
        let topic = frame["topic"].as_str().map_or(0, topic_of);
        let session = self.sessions.entry(socket).or_default();
        match frame["op"].as_str().expect("each frame has an op") {
            "login" if frame["token"].as_u64() <= Some(net.unix_ms()) => {
                net.send(socket, error("expired"));
            }
            "login" => {
                self.history.fired.extend((session.token_expires > 0).then_some("token renewal"));
                session.token_expires = frame["token"].as_u64().unwrap_or(0);
                net.send(socket, ok(json!({})));
            }
            _ if self.setup.login && session.token_expires <= net.unix_ms() => {
                self.history.fired.insert("token expiry");
                net.close(socket, 4401, "the token has expired");
            }
            "ping" => net.send(socket, json!({ "type": "pong" }).to_string()),
            "unsub" => _ = session.topics.remove(&topic),
            "sub" if self.refuses_topic && topic == 1 => {
                self.history.fired.insert("refused topic");
                net.send(socket, error("busy"));
            }
            "sub" => {
                let after = frame.get("after").map(|cursor| rank_of(&cursor.to_string()));
                let Some(replay) = self.replay(topic, after, frame["epoch"].as_u64()) else {
                    return net.send(socket, error("tooOld"));
                };
                net.send(socket, ok(json!({ "head": self.cursor(self.head(topic)), "epoch": self.epoch })));
                self.follow(net, socket, topic, &replay);
            }
            "read" => {
                let value = json!({ "n": self.events(topic).next_back() });
                let reply = ok(json!({ "cursor": self.cursor(self.head(topic)), "data": value }));
                match self.slow_reads.get(&topic).copied().unwrap_or(Some(0)) {
                    Some(delay_ms) => self.send_later(net, delay_ms, socket, reply),
                    None => net.send(socket, error("unreadable")),
                }
            }
            _ => {
                self.writes.push(frame["value"].clone());
                if !self.ignores_writes {
                    net.send(socket, ok(json!({ "data": { "wrote": frame["value"] } })));
                }
            }
        }
    }

    fn disconnect(&mut self, _net: &mut Network, socket: Socket) {
        self.sessions.remove(&socket);
    }

    fn alarm(&mut self, net: &mut Network, tag: u64) {
        let (socket, text) = std::mem::take(&mut self.late[tag as usize]);
        net.send(socket, text);
    }

    fn call(&mut self, net: &mut Network, name: &str, argument: &str) -> Answer {
        if name == "page" {
            return Some((60, self.page(&serde_json::from_str(argument).expect("arguments are JSON"))));
        }
        // A token is its own expiry.
        let expires = net.unix_ms() + TOKEN_LIFE_MS;
        Some((self.token_ms, Ok(json!({ "values": { "token": expires }, "expiresAt": expires }).to_string())))
    }
}
