//! One model server that speaks nine wires: the six presets, and three that use the other members.

mod answers;
mod frames;
mod model;
mod oracle;
mod table;

use std::collections::{BTreeMap, BTreeSet};

use restitch_core::{Close, Target};
use serde_json::Value;
pub use table::{Carrier, Setup, Wire};

use super::History;
use crate::{Network, Server, Socket};
use table::Ranks;

/// Each loss of history moves a book's cursors this far down, so that they never meet the old ones.
const BOOK_EPOCH_RANKS: u64 = 10_000;

struct Row {
    /// Its cursor, as a number. A snapshot has that of the last delta in it.
    rank: u64,
    /// The cursor of the event before it.
    previous: u64,
    epoch: u64,
    /// How much text it has beside its number.
    padding: usize,
    is_snapshot: bool,
}

/// One subscribe, or a whole connection that has no subscribe.
#[derive(Clone)]
struct Follower {
    /// `None` is every topic.
    topic: Option<usize>,
    /// The id under which the client asked.
    id: Value,
}

#[derive(Default)]
struct Peer {
    followers: Vec<Follower>,
    has_logged_in: bool,
    /// Its place in [`Broker::sessions`].
    session: Option<usize>,
    /// When it last sent something.
    heard_at: u64,
}

/// What outlives a socket, on a wire that resumes whole connections.
struct Session {
    epoch: u64,
    /// The number of the first event after its start.
    first_event: usize,
    /// When the server last found its socket gone.
    left_at: Option<u64>,
}

enum Alarm {
    Beat(Socket),
    /// Closes the socket unless it has been heard since this time.
    Expect(Socket, u64),
    Send(Socket, String),
}

pub struct Broker {
    pub setup: Setup,
    /// So many of the next live events are not sent.
    drops: u64,
    /// Until this time, a subscribe to the second topic fails whatever its cursor.
    failing_until: u64,
    /// Events before this one have expired.
    kept_from: usize,
    epoch: u64,
    /// It has refused a cursor for good.
    has_refused: bool,
    /// The latest epoch in which a stream was read from its start.
    read_from_start_in: u64,
    /// Events before this one were lost when a stream was made again, and no read could show that.
    unverifiable_before: usize,
    history: History,
    rows: Vec<Row>,
    peers: BTreeMap<Socket, Peer>,
    sessions: Vec<Session>,
    alarms: BTreeMap<u64, Alarm>,
    last_alarm: u64,
}

impl Broker {
    fn new(setup: Setup) -> Self {
        Self {
            history: History { fired: BTreeSet::from([setup.wire.name()]), ..History::default() },
            setup,
            drops: 0,
            failing_until: 0,
            kept_from: 0,
            epoch: 0,
            has_refused: false,
            read_from_start_in: 0,
            unverifiable_before: 0,
            rows: Vec::new(),
            peers: BTreeMap::new(),
            sessions: Vec::new(),
            alarms: BTreeMap::new(),
            last_alarm: 0,
        }
    }

    /// The topics that share a cursor with this one. `None` is all of them.
    fn stream_of(&self, topic: usize) -> Option<usize> {
        (!self.setup.wire.manner().is_one_stream).then_some(topic)
    }

    /// The events of a stream in this epoch, expired or not.
    fn events(&self, stream: Option<usize>) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.rows.len()).filter(move |&event| {
            let row = &self.rows[event];
            row.epoch == self.epoch
                && !row.is_snapshot
                && stream.is_none_or(|topic| self.history.topics[event] == topic)
        })
    }

    fn head(&self, stream: Option<usize>) -> u64 {
        let start = if self.setup.wire == Wire::Book { (20 - self.epoch) * BOOK_EPOCH_RANKS } else { 0 };
        self.events(stream).next_back().map_or(start, |event| self.rows[event].rank)
    }

    /// The events that follow a cursor: those that have expired, and those that are kept.
    fn after(&self, stream: Option<usize>, rank: u64) -> (Vec<usize>, Vec<usize>) {
        let later = self.events(stream).filter(|event| self.rows[*event].rank > rank);
        later.partition(|event| *event < self.kept_from)
    }

    /// What follows an event's own number, if the server knows that event and has all the rest.
    fn after_event(&self, stream: Option<usize>, event: usize) -> Option<Vec<usize>> {
        let (gone, kept) = self.after(stream, event as u64);
        (self.rows[event].epoch == self.epoch && gone.is_empty()).then_some(kept)
    }

    fn add(&mut self, net: &Network, topic: usize, padding: usize) -> usize {
        let (event, previous) = (self.rows.len() as u64, self.head(self.stream_of(topic)));
        let rank = match self.setup.wire {
            wire if wire.manner().ranks == Ranks::Unique => event,
            Wire::DurableStreams => previous + 8 + event % 3 + padding as u64,
            Wire::Book if self.setup.by_previous => previous + 1 + event % 4,
            _ => previous + 1,
        };
        self.rows.push(Row { rank, previous, epoch: self.epoch, padding, is_snapshot: false });
        self.history.add(net, topic)
    }

    /// Each snapshot that is sent counts as an event, which a client is free to leave out.
    fn add_snapshot(&mut self, net: &Network, topic: usize) -> usize {
        let rank = self.head(Some(topic));
        self.rows.push(Row { rank, previous: rank, epoch: self.epoch, padding: 0, is_snapshot: true });
        self.history.superseded.insert(self.rows.len() - 1);
        self.history.add(net, topic)
    }

    fn publish_padded(&mut self, net: &mut Network, topic: usize, padding: usize) -> usize {
        let event = self.add(net, topic, padding);
        if self.setup.wire == Wire::Book {
            self.history.unserved.insert(event);
        }
        let followers = self.followers(topic);
        if self.drops > 0 && !followers.is_empty() {
            self.drops -= 1;
            self.history.fired.insert("dropped frame");
            return event;
        }
        for (socket, follower) in followers {
            self.send(net, socket, self.frames(socket, &follower, &[event]));
        }
        event
    }

    fn followers(&self, topic: usize) -> Vec<(Socket, Follower)> {
        let all =
            self.peers.iter().flat_map(|(socket, peer)| peer.followers.iter().map(move |it| (socket, it)));
        let of_topic = all.filter(|(_, follower)| follower.topic.is_none_or(|followed| followed == topic));
        of_topic.map(|(socket, follower)| (*socket, follower.clone())).collect()
    }

    fn peer(&mut self, socket: Socket) -> &mut Peer {
        self.peers.entry(socket).or_default()
    }

    /// Adds a follower, and returns the frames of its replay.
    fn follow(&mut self, socket: Socket, topic: Option<usize>, id: &Value, replay: &[usize]) -> Vec<String> {
        let follower = Follower { topic, id: id.clone() };
        let frames = self.frames(socket, &follower, replay);
        self.peer(socket).followers.push(follower);
        frames
    }

    fn refuse_cursor(&mut self) {
        self.has_refused = true;
        self.history.fired.insert("refused cursor");
    }

    /// A client whose cursor was refused has no way to ask for what came before its new start.
    fn start_from_now(&mut self, stream: Option<usize>) {
        if self.has_refused {
            self.history.unserved.extend(Vec::from_iter(self.events(stream)));
        }
    }

    /// Drops all but the newest events.
    fn expire(&mut self, keep: usize) {
        self.kept_from = self.kept_from.max(self.rows.len().saturating_sub(keep));
        self.history.unserved.extend(0..self.kept_from);
    }

    /// Restarts with no history.
    fn begin_epoch(&mut self, net: &mut Network) {
        self.expire(0);
        self.epoch += 1;
        self.peers.clear();
        net.close_all("", 1012);
    }

    fn set_alarm(&mut self, net: &mut Network, delay_ms: u64, alarm: Alarm) {
        self.last_alarm += 1;
        self.alarms.insert(self.last_alarm, alarm);
        net.alarm(delay_ms, self.last_alarm);
    }

    fn beat(&mut self, net: &mut Network, socket: Socket) {
        let manner = self.setup.wire.manner();
        let (Some(peer), Some((frame, every_ms))) = (self.peers.get(&socket), manner.beat) else { return };
        let frames = match self.setup.wire {
            Wire::DurableStreams => vec![self.control(self.head(None), true)],
            Wire::Gateway => vec![],
            Wire::Trpc if net.time() < peer.heard_at + every_ms => {
                return self.set_alarm(net, peer.heard_at + every_ms - net.time(), Alarm::Beat(socket));
            }
            _ => vec![frame.to_owned()],
        };
        self.send(net, socket, frames);
        self.set_alarm(net, every_ms, Alarm::Beat(socket));
        if let Some(patience_ms) = manner.patience_ms {
            self.set_alarm(net, patience_ms, Alarm::Expect(socket, net.time()));
        }
    }
}

impl Server for Broker {
    fn accept(&mut self, net: &mut Network, socket: Socket, target: &Target) -> Result<(), Close> {
        let refusal = |status| Close { code: Close::NO_CODE, status: Some(status), ..Close::default() };
        let frames = self.answer_dial(socket, target).map_err(refusal)?;
        self.peer(socket).heard_at = net.time();
        self.send(net, socket, frames);
        if let Some((_, every_ms)) = self.setup.wire.manner().beat {
            self.set_alarm(net, every_ms, Alarm::Beat(socket));
        }
        Ok(())
    }

    fn receive(&mut self, net: &mut Network, socket: Socket, text: &str) {
        self.peer(socket).heard_at = net.time();
        match self.answer(net, socket, &self.unpack(text)) {
            Ok(frames) => self.send(net, socket, frames),
            Err(code) => net.close(socket, code, ""),
        }
    }

    fn disconnect(&mut self, net: &mut Network, socket: Socket) {
        if let Some(session) = self.peers.remove(&socket).and_then(|peer| peer.session) {
            self.sessions[session].left_at = Some(net.time());
        }
    }

    fn alarm(&mut self, net: &mut Network, tag: u64) {
        match self.alarms.remove(&tag).expect("each alarm rings once") {
            Alarm::Beat(socket) => self.beat(net, socket),
            Alarm::Expect(socket, since) if self.peers.get(&socket).is_some_and(|it| it.heard_at < since) => {
                let is_held = net.dials[socket].released_at.is_none();
                self.history.fired.extend(is_held.then_some("missed heartbeat"));
                net.close(socket, Close::NO_CODE, "");
            }
            Alarm::Expect(..) => {}
            Alarm::Send(socket, frame) => self.send(net, socket, vec![frame]),
        }
    }
}
