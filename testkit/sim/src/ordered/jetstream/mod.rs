//! Model Jetstream instances that carry one stream, each with its own clock and sequence numbers.

mod model;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use restitch_core::{Close, Target};
use serde_json::json;

use super::{History, Model, query, too_deep};
use crate::{Answer, EPOCH_MS, HOUR, Network, SECOND, Server, Socket};

/// The collection of each topic.
pub const COLLECTIONS: [&str; 2] = ["app.bsky.feed.post", "app.bsky.feed.like"];
/// A smaller cursor is a sequence number, except to the legacy server.
const FIRST_TIME: u64 = 1_000_000_000_000_000;
/// How many frames a socket's buffers hold.
const WINDOW: usize = 256;
/// The time of the event with which every instance's history begins. It is the first to expire.
const PAST_US: u64 = (EPOCH_MS - 20 * HOUR) * 1000;
const V2: &str = "network.bsky.jetstream.subscribeEvents";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wire {
    Legacy,
    #[default]
    V1,
    V2,
}

/// How one instance behaves.
#[derive(Clone, Debug, Default)]
pub struct Quirks {
    pub wire: Wire,
    pub clock_ahead_ms: i64,
    /// A time cursor replays from the start of a segment of so many events.
    pub segment: usize,
    /// So many events in one millisecond share their time.
    pub equal_times: usize,
    /// The newest event of a replay overtakes up to three others.
    pub reorders: bool,
    /// The client cannot see the status of a refused upgrade, as in a browser.
    pub hides_status: bool,
    /// A replay sends nothing but a cursor's own event for this long, while it scans for matches.
    pub scan_ms: u64,
}

/// An event that is not an ordinary create.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Oddity {
    TooDeep,
    /// The instance's own `sync` for the repository and revision of this create.
    Sync(usize),
    /// This create, sent again after a `sync`.
    Again(usize),
}

pub struct Instance {
    pub quirks: Quirks,
    /// It accepts connections and sends nothing.
    pub mute: bool,
    /// It has dropped the events before this one.
    pub kept_from: usize,
    /// The sequence number of event 0.
    pub first_seq: u64,
    /// The time of each event.
    pub times: Vec<u64>,
}

struct Reader {
    instance: usize,
    collections: Vec<String>,
    unsent: VecDeque<usize>,
    is_blocked: bool,
    /// When its scan ends, and the event that it can send before then.
    scan: (u64, Option<usize>),
}

#[derive(Default)]
pub struct Jetstream {
    pub instances: Vec<Instance>,
    /// So many of the next frames are damaged on their way.
    pub damaged_frames: u64,
    /// Events that are unreadable however often they are sent.
    pub unreadable: BTreeSet<usize>,
    /// What `credentials` answers, in turn. The last one repeats.
    pub credentials: VecDeque<Answer>,
    pub oddities: BTreeMap<usize, Oddity>,
    /// Events that compaction has removed.
    pub compacted: BTreeSet<usize>,
    /// Connections that are answered with pongs and nothing else.
    stalled: BTreeSet<Socket>,
    /// Events published while the client held a connection that looked quiet and was not.
    withheld: BTreeSet<usize>,
    history: History,
    displaced: BTreeSet<usize>,
    overtaken: BTreeSet<usize>,
    readers: BTreeMap<Socket, Reader>,
}

/// The origin of the instance at this position.
pub fn host(instance: usize) -> String {
    format!("wss://jetstream{instance}.test")
}

/// A time in the first ten days of a world.
fn timestamp(time_us: u64) -> String {
    const EPOCH_IN_MONTH: u64 = (15 * 24 + 8) * 3600;
    let second = time_us / 1_000_000 + EPOCH_IN_MONTH - EPOCH_MS / 1000;
    let (day, hour, minute) = (second / 86_400, second / 3600 % 24, second / 60 % 60);
    format!("2027-01-{day:02}T{hour:02}:{minute:02}:{:02}.{:06}Z", second % 60, time_us % 1_000_000)
}

impl Instance {
    /// The frame that carries the event.
    pub fn frame(&self, event: usize, topic: usize, oddity: Option<Oddity>) -> String {
        let key =
            if let Some(Oddity::Sync(create) | Oddity::Again(create)) = oddity { create } else { event };
        let extra = if oddity == Some(Oddity::TooDeep) {
            format!(r#","deep":{}"#, too_deep())
        } else {
            String::new()
        };
        let (time_us, seq, collection) =
            (self.times[event], self.first_seq + event as u64, COLLECTIONS[topic]);
        let did = format!(r#""did":"did:plc:user{}""#, key % 3);
        let commit = format!(
            r#""rev":"r{key}","operation":"create","collection":"{collection}","rkey":"k{key}","record":{{"n":{event}{extra}}},"cid":"c""#
        );
        let cursor = match self.quirks.wire {
            Wire::Legacy => String::new(),
            Wire::V1 => format!(r#""cursor":{seq},"#),
            Wire::V2 => {
                let time = timestamp(time_us);
                let (kind, body) = match oddity {
                    Some(Oddity::Sync(_)) => {
                        ("sync", format!(r#""sync":{{{did},"seq":0,"rev":"r{key}","n":{event}}}"#))
                    }
                    _ => ("commit", commit),
                };
                return format!(
                    r#"{{"$type":"message","payload":{{"$type":"{V2}#{kind}","seq":{seq},{did},"time":"{time}",{body}}}}}"#
                );
            }
        };
        format!(r#"{{{did},"time_us":{time_us},{cursor}"kind":"commit","commit":{{{commit}}}}}"#)
    }
}

/// An event from before the world began. A real instance is never empty, and one that is cannot be
/// told from one whose events have expired.
fn past_frame() -> String {
    let commit =
        json!({ "rev": "r", "operation": "delete", "collection": "app.bsky.graph.follow", "rkey": "k" });
    json!({ "did": "did:plc:user0", "time_us": PAST_US, "kind": "commit", "commit": commit }).to_string()
}

impl Jetstream {
    /// The first event to replay.
    fn seek(&mut self, net: &mut Network, socket: Socket, at: usize, cursor: u64) -> Result<usize, Close> {
        let (Instance { quirks, kept_from, first_seq, times, .. }, fired) =
            (&self.instances[at], &mut self.history.fired);
        let by_seq = cursor < FIRST_TIME && quirks.wire != Wire::Legacy;
        let asked = match by_seq {
            true => (cursor.saturating_sub(*first_seq) as usize).min(times.len()),
            false => times.partition_point(|time| *time < cursor),
        };
        if asked >= *kept_from {
            let has_segments = !by_seq && quirks.wire != Wire::Legacy && asked < times.len();
            let start = if has_segments { asked - asked % quirks.segment.max(1) } else { asked };
            fired.extend((start < asked).then_some("segment replay"));
            return Ok(start.max(*kept_from));
        }
        if quirks.wire != Wire::V2 {
            fired.insert("silent clamp");
        } else if by_seq {
            fired.insert(if quirks.hides_status { "hidden 400" } else { "visible 400" });
            let (status, reason) = if quirks.hides_status { (None, "") } else { (Some(400), "CursorTooOld") };
            return Err(Close { code: 1006, reason: reason.into(), status, ..Close::default() });
        } else {
            fired.insert("OutdatedCursor");
            let info = json!({ "$type": format!("{V2}#info"), "name": "OutdatedCursor" });
            net.send(socket, json!({ "$type": "message", "payload": info }).to_string());
        }
        Ok(*kept_from)
    }

    fn pump(&mut self, net: &mut Network, socket: Socket) {
        let Some(reader) = self.readers.get_mut(&socket).filter(|reader| !reader.is_blocked) else { return };
        let instance = &self.instances[reader.instance];
        while let Some(&event) = reader.unsent.front() {
            let scan_ms = reader.scan.0.saturating_sub(net.time()) * u64::from(reader.scan.1 != Some(event));
            if net.backlog(socket) >= WINDOW || scan_ms > 0 {
                reader.is_blocked = true;
                self.history.fired.extend((scan_ms > 0).then_some("slow scan"));
                return net.alarm(scan_ms.max(10), socket as u64);
            }
            reader.unsent.pop_front();
            let mut frame =
                instance.frame(event, self.history.topics[event], self.oddities.get(&event).copied());
            let is_damaged = self.damaged_frames > 0;
            if is_damaged || self.unreadable.contains(&event) {
                self.damaged_frames -= u64::from(is_damaged);
                self.history.fired.insert(if is_damaged { "damaged frame" } else { "unreadable event" });
                self.history.unserved.insert(event);
                frame.truncate(frame.len() / 2);
            }
            net.send(socket, frame);
        }
    }

    /// The instance stops sending on the connections that it has, and goes on answering their pings.
    pub fn stall(&mut self, instance: usize) {
        let stalled = self.readers.extract_if(.., |_, reader| reader.instance == instance);
        for (socket, reader) in stalled {
            self.stalled.insert(socket);
            self.withheld.extend(reader.unsent);
            self.history.fired.insert("stall");
        }
    }

    /// Publishes an event that is not an ordinary create, on the first topic.
    pub fn publish_odd(&mut self, net: &mut Network, oddity: Oddity) -> usize {
        let event = self.history.topics.len();
        self.oddities.insert(event, oddity);
        self.history.unserved.extend((oddity == Oddity::TooDeep).then_some(event));
        self.publish(net, 0)
    }

    /// Removes the newest event, as if a later one had replaced it.
    pub fn compact(&mut self) {
        let newest =
            self.history.topics.len().checked_sub(1).filter(|event| !self.oddities.contains_key(event));
        self.compacted.extend(newest);
        self.history.superseded.extend(newest);
    }

    /// Every instance drops all but its newest events.
    pub fn expire(&mut self, keep: usize) {
        let mut kept_from = self.history.topics.len().saturating_sub(keep);
        // No client can notice the loss of an overtaken event whose overtaker is still served.
        while self.overtaken.contains(&kept_from.wrapping_sub(1)) {
            kept_from -= 1;
        }
        self.instances.iter_mut().for_each(|instance| instance.kept_from = instance.kept_from.max(kept_from));
        self.history.unserved.extend(0..kept_from);
    }
}

impl Reader {
    fn wants(&self, topic: usize) -> bool {
        self.collections.is_empty() || self.collections.iter().any(|name| name == COLLECTIONS[topic])
    }
}

impl Server for Jetstream {
    fn accept(&mut self, net: &mut Network, socket: Socket, target: &Target) -> Result<(), Close> {
        let url = &target.url;
        let at = (0..self.instances.len()).find(|at| url.starts_with(&host(*at))).expect("a known host");
        if self.instances[at].mute {
            self.history.fired.insert("mute");
            self.stalled.insert(socket);
            return Ok(());
        }
        self.history.fired.extend((at > 0).then_some("failover"));
        let (end, quirks) = (self.history.topics.len(), self.instances[at].quirks.clone());
        let cursor = query(url, "cursor").first().map(|cursor| cursor.parse().expect("cursors are numbers"));
        let start = cursor.map_or(Ok(end), |cursor| self.seek(net, socket, at, cursor))?;
        let collections =
            query(url, if quirks.wire == Wire::V2 { "collections" } else { "wantedCollections" });
        let reaches_past = cursor.is_some_and(|cursor| (FIRST_TIME..=PAST_US).contains(&cursor));
        if reaches_past
            && collections.is_empty()
            && quirks.wire != Wire::V2
            && self.instances[at].kept_from == 0
        {
            net.send(socket, past_frame());
        }
        // An instance scans faster than events happened, so only a quiet stretch is slow.
        let ahead = &self.instances[at].times[start.min(end)..end];
        let quiet_ms = ahead.get(1).map_or(u64::MAX, |next| next.saturating_sub(ahead[0]) / 1000);
        let is_slow = start < end && !collections.is_empty() && quiet_ms > SECOND;
        let scan = (net.time() + if is_slow { quirks.scan_ms } else { 0 }, Some(start));
        let reader = Reader { instance: at, collections, unsent: VecDeque::new(), is_blocked: false, scan };
        let is_served =
            |event: &usize| reader.wants(self.history.topics[*event]) && !self.compacted.contains(event);
        let mut replay: Vec<_> = (start..end).filter(is_served).collect();
        let (times, switch) = (&self.instances[at].times, replay.len().saturating_sub(4).max(1));
        if let Some(tail @ [_, _, ..]) = replay.get_mut(switch..)
            && quirks.reorders
            && times[tail[tail.len() - 1]] - times[tail[0]] < 1_000_000
        {
            tail.rotate_right(1);
            self.displaced.insert(tail[0]);
            self.overtaken.extend(tail[1]..tail[0]);
            self.history.fired.insert("reordering");
        }
        self.readers.insert(socket, Reader { unsent: replay.into(), ..reader });
        self.pump(net, socket);
        Ok(())
    }

    fn receive(&mut self, _net: &mut Network, _socket: Socket, text: &str) {
        panic!("a short filter needs no frame from the client, which sent {text}");
    }

    fn disconnect(&mut self, _net: &mut Network, socket: Socket) {
        self.readers.remove(&socket);
        self.stalled.remove(&socket);
    }

    fn alarm(&mut self, net: &mut Network, tag: u64) {
        self.readers.entry(tag as Socket).and_modify(|reader| reader.is_blocked = false);
        self.pump(net, tag as Socket);
    }

    fn call(&mut self, _net: &mut Network, _name: &str, _argument: &str) -> Answer {
        if self.credentials.len() > 1 { self.credentials.pop_front()? } else { self.credentials[0].clone() }
    }
}
