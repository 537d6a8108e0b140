//! One subscription's buffer, as its protocol sees it. `consuming` and `stalling` have the app's
//! side, and `storing` the store's.

mod consuming;
mod stalling;
mod storing;

use std::sync::Arc;

use super::consumer::{Consumer, Mode};
use super::inbox::{Inbox, State};
use super::journal::Journal;
use super::stall::StallWatch;
use super::{Gap, Item, ItemKind};
use crate::error::{Error, Result};
use crate::fingerprint::Fingerprints;
use crate::io::{Action, Io, RequestId, SubId};
use crate::json::Fields;
use crate::settings::Settings;
use crate::storage::{Checkpoint, Ledger, Stamp, StoreTimeout};
use storing::{Closing, Opening, Start};

/// The last places of a buffer go to gaps that stand for any topic.
const RESERVED_FOR_NOTICES: usize = 8;
/// In a smaller buffer, a gap always keeps its topic.
const MANY_ITEMS: usize = 32;

/// What `stats()` counts.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counters {
    pub delivered: u64,
    pub duplicates: u64,
    pub gaps: u64,
    pub pages_read: u64,
    pub pages_shared: u64,
    pub bad_frames: u64,
    pub bad_events: u64,
}

impl Counters {
    /// Adds a subscription's counts. Bad input is counted for the client alone.
    pub fn add(&mut self, other: &Self) {
        self.delivered += other.delivered;
        self.duplicates += other.duplicates;
        self.gaps += other.gaps;
        self.pages_read += other.pages_read;
        self.pages_shared += other.pages_shared;
    }
}

/// What a protocol must undo before it fetches dropped items again.
pub(crate) struct Rewind {
    pub checkpoint: Arc<Checkpoint>,
    pub unacknowledged: Vec<Stamp>,
}

pub(crate) struct Subscription {
    id: SubId,
    pub name: Option<String>,
    /// Until then it waits for an earlier holder of its name in this client to begin closing.
    pub name_deadline: Option<u64>,
    pub counters: Counters,
    /// How long before its arrival the newest event happened.
    pub lag_ms: u64,
    pub last_commit_wall_ms: Option<u64>,
    /// The app may have seen events that are still to be read again, so a close would not be clean.
    pub unclean: bool,
    /// After a handler fails, the protocol fetches again. Otherwise the buffer is offered again.
    pub refetches: bool,
    pub keep_latest: bool,
    pub max_catch_up_ms: Option<u64>,
    pub ledger: Option<Ledger>,
    inbox: Inbox,
    journal: Option<Journal>,
    ack: Option<Mode>,
    consumer: Option<Consumer>,
    start: Start,
    opening: Opening,
    closing: Option<Closing>,
    failure: Option<Error>,
    /// The outbox as it was before it was opened again, until the consumer it had then has left.
    failed_predecessor: Option<Box<Self>>,
    /// Nothing starts until running handlers end and this time comes.
    halted_until: Option<u64>,
    /// How often each dropped item had been started.
    dropped_starts: Fingerprints,
    awaiting_room: bool,
    /// The protocol has all there is, and the app has been given that news.
    caught_up: (bool, bool),
    caught_up_waiters: Vec<RequestId>,
    /// Where the journal's gate moves when the commit in flight ends.
    gate_in_flight: u64,
    /// What the protocol holds for the buffer, such as events ahead of a hole.
    held_bytes: usize,
    stall: StallWatch,
    /// When to give up on a consumer for the calls to `caughtUp` that need one.
    consumer_deadline: Option<u64>,
    lock_timeout: Option<StoreTimeout>,
    /// Calls that close `results()` once its handlers have ended, or at this time.
    detachers: Vec<(RequestId, u64)>,
}

impl Subscription {
    pub fn new(id: SubId, settings: &Settings) -> Self {
        Self {
            id,
            name: None,
            name_deadline: None,
            counters: Counters::default(),
            lag_ms: 0,
            last_commit_wall_ms: None,
            unclean: false,
            refetches: false,
            keep_latest: false,
            max_catch_up_ms: None,
            ledger: None,
            inbox: Inbox::new(settings.capacity),
            journal: None,
            ack: None,
            consumer: None,
            start: Start::Resume,
            opening: Opening::Pending,
            closing: None,
            failure: None,
            failed_predecessor: None,
            halted_until: None,
            dropped_starts: Fingerprints::default(),
            awaiting_room: false,
            caught_up: (false, false),
            caught_up_waiters: Vec::new(),
            gate_in_flight: 0,
            held_bytes: 0,
            stall: StallWatch::default(),
            consumer_deadline: None,
            lock_timeout: None,
            detachers: Vec::new(),
        }
    }

    /// Reads the options that every protocol shares, and leaves the rest.
    pub fn read(id: SubId, protocol: &str, settings: &Settings, options: &mut Fields) -> Result<Self> {
        let mut sub = Self::new(id, settings);
        let (name, journal) = (options.take("name"), options.take("journal"));
        if name.is_set() {
            sub.name = Some(name.non_empty_text()?);
            sub.ledger = Some(Ledger::new(protocol, sub.name.as_deref()));
        }
        sub.start = Start::read(&options.take("start"))?;
        sub.ack = Consumer::read_ack(options)?;
        sub.max_catch_up_ms = options.take("maxCatchUp").integer(1, u64::MAX / 1000)?;
        if journal.flag(settings.journal && name.is_set())? {
            if !name.is_set() {
                return Err(journal.wrong("needs a subscription with a name"));
            }
            if matches!(sub.start, Start::At(_)) {
                return Err(journal.wrong("must be false when `start` is a checkpoint"));
            }
            sub.journal = Some(Journal::new(settings.journal_keep));
        }
        Ok(sub)
    }

    /// For protocols whose events can be versions of one value.
    pub fn read_keep(&mut self, options: &mut Fields) -> Result<()> {
        self.keep_latest = options.take("keep").choice([("all", false), ("latest", true)])? == Some(true);
        Ok(())
    }

    pub fn is_journalled(&self) -> bool {
        self.journal.is_some()
    }

    pub fn buffered(&self) -> (usize, usize) {
        (self.inbox.len(), self.inbox.bytes() + self.held_bytes)
    }

    /// How many bytes the protocol may hold beside the buffer.
    pub fn spare_bytes(&self) -> usize {
        self.inbox.capacity().bytes.saturating_sub(self.inbox.bytes())
    }

    pub fn set_held_bytes(&mut self, bytes: usize) {
        self.held_bytes = bytes;
    }

    pub fn is_full(&self) -> bool {
        self.inbox.is_filled_to(8)
    }

    /// Pausing takes effect a read later, so it starts while there is room for that read.
    pub fn is_nearly_full(&self) -> bool {
        self.inbox.is_filled_to(7)
    }

    /// Whether an event for this slot can be taken now.
    pub fn accepts(&mut self, slot: Option<u128>) -> bool {
        !self.is_full() || slot.is_some_and(|slot| self.inbox.occupant(slot).is_some())
    }

    /// Whether to fetch more. After a no, a new pass starts as soon as the answer changes.
    pub fn wants_more(&mut self) -> bool {
        // An app that acknowledges in batches may hold over half and still be waiting for items.
        let starved = !self.is_nearly_full()
            && !self.inbox.has_queued()
            && self.consumer.as_ref().is_some_and(Consumer::holds_nothing);
        self.awaiting_room = self.inbox.is_filled_to(4) && !starved;
        !self.awaiting_room
    }

    /// Adds an event. `slot` names the value that it is the newest of, for `keep: "latest"`.
    pub fn push_event(&mut self, io: &mut Io, item: Item, stamp: Option<Stamp>, slot: Option<u128>) {
        self.counters.delivered += 1;
        self.push(io, item, stamp, slot.filter(|_| self.keep_latest));
    }

    /// Adds a gap in the place of one event, which is read again like any other if it is dropped.
    pub fn push_unreadable(&mut self, io: &mut Io, gap: &Gap, stamp: Option<Stamp>) {
        self.counters.gaps += 1;
        self.push(io, gap.to_item(), stamp, None);
    }

    /// In a buffer that is filling up, a gap joins a waiting one of its kind.
    pub fn push_gap(&mut self, io: &mut Io, gap: &Gap) {
        self.counters.gaps += 1;
        let is_last_place = self.inbox.len() + RESERVED_FOR_NOTICES >= self.inbox.capacity().items;
        let has_no_place = is_last_place && self.is_nearly_full() && self.inbox.occupant(gap.key()).is_none();
        let gap = if has_no_place && self.inbox.len() >= MANY_ITEMS { &gap.for_any_topic() } else { gap };
        let waiting = self.is_nearly_full().then(|| self.inbox.occupant(gap.key())).flatten();
        let Some((token, entry)) = waiting.and_then(|token| Some((token, self.inbox.get(token)?))) else {
            self.push(io, gap.to_item(), None, None);
            return self.inbox.assign_last(gap.key());
        };
        let item = gap.joined_with(&entry.item).to_item();
        if let Some((number, ledger)) = entry.record.zip(self.ledger.as_mut()) {
            Journal::write(ledger, number, &item, false);
            io.replan = true;
        }
        self.inbox.replace(token, item);
    }

    /// Does nothing unless the subscription was behind.
    pub fn push_caught_up(&mut self, io: &mut Io, unreachable: &[Arc<str>], refused_topics: &[String]) {
        if self.caught_up.0 {
            return;
        }
        self.caught_up.0 = true;
        io.replan = true;
        // A stalled app's buffer must not grow with every reconnect.
        let item = Item::caught_up(unreachable, refused_topics);
        let last = self.inbox.end() - 1;
        let repeats = self
            .inbox
            .get(last)
            .is_some_and(|entry| entry.item.kind == ItemKind::CaughtUp && entry.state == State::Queued);
        if repeats {
            self.inbox.replace(last, item);
        } else {
            self.push(io, item, None, None);
        }
        if self.consumer.is_none() {
            self.announce_caught_up(io);
        }
    }

    pub fn set_behind(&mut self) {
        self.caught_up = (false, false);
    }

    pub fn is_caught_up(&self) -> bool {
        self.caught_up.0
    }

    fn push(&mut self, io: &mut Io, item: Item, stamp: Option<Stamp>, slot: Option<u128>) {
        self.will_change_store(io);
        let mut record = None;
        if let (Some(journal), Some(ledger)) = (&mut self.journal, &mut self.ledger) {
            io.replan |= !ledger.urgent;
            if item.kind != ItemKind::CaughtUp {
                record = Some(journal.receive(ledger, &item, false));
            }
            // The journal now answers for this event, so the server need not send it again.
            stamp.inspect(|stamp| ledger.acknowledge(*stamp));
            ledger.set_clean(false);
        }
        // Replacing a journalled entry in place would let its successor past the gate.
        let occupant = slot.filter(|_| record.is_none()).and_then(|slot| self.inbox.occupant(slot));
        let entry = match occupant {
            Some(token) => self.inbox.replace(token, item),
            None => Some(self.inbox.push(item, slot.filter(|_| record.is_none()))),
        };
        if let Some(entry) = entry {
            let replaced = std::mem::replace(&mut entry.stamp, stamp.filter(|_| record.is_none()));
            if let (Some(stamp), Some(ledger)) = (replaced, &mut self.ledger) {
                ledger.acknowledge(stamp);
            }
            entry.record = record;
            if let Some(stamp) = stamp.filter(|_| !self.dropped_starts.is_empty()) {
                entry.starts = self.dropped_starts.remove(&stamp.fingerprint()).unwrap_or(0) as u32;
            }
        }
        if self.consumer.is_some() {
            self.stall.start(io, self.inbox.first());
        }
        self.wake(io);
    }

    /// Says where to resume once everything pushed so far is settled.
    pub fn advance(&mut self, io: &mut Io, checkpoint: Checkpoint) {
        self.inbox.set_tip(Arc::new(checkpoint));
        self.store_checkpoint(io);
    }

    fn wake(&mut self, io: &mut Io) {
        if self.consumer.as_mut().is_some_and(|consumer| std::mem::take(&mut consumer.waiting)) {
            io.act(Action::Ready { sub: self.id });
        }
    }

    /// Ends the subscription. The app still gets what is buffered, unless its handler or the store
    /// is what failed.
    pub fn fail(&mut self, io: &mut Io, error: Error) {
        if self.failure.is_some() {
            return;
        }
        self.fail_waiters(io, &error);
        if self.consumer.is_none() {
            io.report(error.clone());
        }
        self.failure = Some(error);
        io.replan = true;
        self.wake(io);
    }

    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref()
    }

    /// Whether the protocol should stop fetching for good.
    pub fn is_ending(&self) -> bool {
        self.failure.is_some() || self.closing.is_some()
    }

    pub fn is_halted(&self) -> bool {
        self.halted_until.is_some()
    }

    /// Starts nothing more, to begin again from the first unacknowledged item after the delay.
    pub fn halt(&mut self, io: &mut Io, delay_ms: u64) {
        self.halted_until = self.halted_until.max(Some(io.deadline(delay_ms)));
        if let Some(consumer) = &mut self.consumer {
            consumer.forget();
        }
    }

    fn end_halt(&mut self, io: &mut Io) -> bool {
        let drained = self.consumer.as_ref().is_none_or(|consumer| consumer.running() == 0);
        let ended = drained && self.halted_until.take_if(|until| io.due(*until)).is_some();
        if ended {
            io.replan = true;
            self.wake(io);
        }
        ended
    }

    /// For a protocol that refetches: drops the buffer once a halt is over.
    pub fn poll_rewind(&mut self, io: &mut Io) -> Option<Rewind> {
        if !self.refetches || self.failure.is_some() || !self.end_halt(io) {
            return None;
        }
        let mut unacknowledged = Vec::new();
        for entry in self.inbox.drop_unstarted() {
            let Some(stamp) = entry.stamp.filter(|_| entry.state != State::Settled) else { continue };
            if entry.starts > 0 {
                self.dropped_starts.insert(stamp.fingerprint(), entry.starts.into());
            }
            self.counters.delivered -= u64::from(entry.item.kind == ItemKind::Event);
            unacknowledged.push(stamp);
        }
        self.set_behind();
        Some(Rewind { checkpoint: self.inbox.tip().clone(), unacknowledged })
    }

    /// Runs the subscription's own timers.
    pub fn tick(&mut self, io: &mut Io) {
        self.tick_detaching(io);
        if !self.refetches && self.end_halt(io) {
            self.inbox.requeue();
        }
        if self.consumer.as_ref().is_some_and(|consumer| consumer.has_due_retry(io)) {
            self.wake(io);
        }
    }
}
