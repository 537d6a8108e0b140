//! One subscription, between its protocol and its buffer: where it starts, when it may fetch more,
//! whether it has caught up and how it closes.

use super::catch_up::CatchUpWatch;
use super::gaps;
use super::inbox::{Receipt, State};
use super::offer::Offer;
use super::outlet::{Opening, Outlet};
use super::recorder::Recorder;
use crate::api::{
    Ack, Answer, CallId, CatchUpStatus, CaughtUp, ConsumeOptions, Error, ErrorCode, Gap, Immediate, Item,
    ItemKind, LogEntry, LogKind, Outcome, RequestId, Response, Result, Start, Stats, Step, SubId,
    SubscribeOptions, Token,
};
use crate::collections::Fingerprints;
use crate::json::to_json;
use crate::runtime::{Io, Owner, check};
use crate::storage::{Checkpoint, Claim, Ledger, Restored, Stamp, read_checkpoint_text};

/// How a protocol's part of a subscription is doing. The status sums these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// It waits for a server's allowance or for a login.
    pub waiting: bool,
    /// It takes nothing in until the app frees room.
    pub throttled: bool,
    /// How many ranges are still to be read.
    pub holes: usize,
}

/// What a protocol must undo before it fetches dropped items again.
#[derive(Debug)]
pub struct Rewind {
    /// Where to resume.
    pub checkpoint: Vec<u8>,
    /// The dropped events, which dedupe must let through again.
    pub unacknowledged: Vec<Stamp>,
}

/// What a subscription has to tell its protocol. [`Event`](crate::protocol::Event) explains each.
pub(crate) enum Notice {
    Started(Restored),
    Stopped,
    Flow,
    Rewound(Rewind),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Room {
    Enough,
    /// The protocol has been told that there is none.
    Awaited,
    /// There is some again, and the protocol has yet to hear of it.
    Freed,
}

/// The app's `start`, checked.
#[derive(PartialEq, Eq)]
enum Origin {
    Store,
    Nothing,
    Checkpoint(Vec<u8>),
}

/// Where a subscription stands with its protocol.
enum Stage {
    /// It is waiting for its name and records.
    Opening,
    Opened(Restored),
    Running,
    /// A handler has failed, and the buffer is about to be dropped.
    Rewinding,
    Stopped,
}

pub(crate) struct Subscription {
    id: SubId,
    name: Option<String>,
    origin: Origin,
    ack: Option<Ack>,
    max_catch_up_ms: Option<u64>,
    keeps_latest: bool,
    /// After a handler fails, the protocol fetches again. Otherwise the buffer is offered again.
    refetches: bool,
    outlet: Outlet,
    stage: Stage,
    room: Room,
    catch_up: CatchUpWatch,
    progress: Progress,
    /// The app may have seen events that are still to be read again.
    may_repeat: bool,
    /// The app has asked for its status, which shows more than its progress does.
    is_watched: bool,
    /// How often the app had been given each event that a rewind dropped.
    dropped_starts: Fingerprints,
    /// What the protocol holds for the buffer, such as events ahead of a hole.
    held_bytes: usize,
    stats: Stats,
    closers: Vec<RequestId>,
}

impl Subscription {
    pub fn new(io: &Io, id: SubId, protocol: &str, options: SubscribeOptions) -> Result<Self> {
        let name = options.name.map(|name| check::non_empty("name", &name)).transpose()?;
        let origin = match options.start.unwrap_or_default() {
            Start::Resume => Origin::Store,
            Start::Fresh => Origin::Nothing,
            Start::Checkpoint(text) => Origin::Checkpoint(read_checkpoint_text(&text)?),
        };
        let is_journalled = options.journal.unwrap_or(io.settings().journal && name.is_some());
        if is_journalled && name.is_none() {
            return Err(Error::invalid("journal", "needs a subscription with a name"));
        } else if is_journalled && matches!(origin, Origin::Checkpoint(_)) {
            return Err(Error::invalid("journal", "must be false when `start` is a checkpoint"));
        }
        let claim = Claim::new(id, name.as_deref().map(|name| Ledger::new(protocol, Some(name))));
        Ok(Self {
            id,
            name,
            origin,
            ack: options.ack,
            max_catch_up_ms: check::within("maxCatchUp", options.max_catch_up, 1, u64::MAX / 1000)?,
            keeps_latest: false,
            refetches: false,
            outlet: Outlet::new(
                io,
                id,
                Recorder::new(claim, is_journalled.then_some(io.settings().journal_keep)),
            ),
            stage: Stage::Opening,
            room: Room::Enough,
            catch_up: CatchUpWatch::default(),
            progress: Progress::default(),
            may_repeat: false,
            is_watched: false,
            dropped_starts: Fingerprints::default(),
            held_bytes: 0,
            stats: Stats::default(),
            closers: Vec::new(),
        })
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    pub fn outlet(&self) -> &Outlet {
        &self.outlet
    }

    pub fn outlet_mut(&mut self) -> &mut Outlet {
        &mut self.outlet
    }

    /// Whether it has failed or is closing.
    pub fn is_ending(&self) -> bool {
        self.outlet.failure().is_some() || self.outlet.is_closing()
    }

    pub fn check_is_running(&self) -> Result<()> {
        if self.is_ending() {
            Err(self.outlet.failure().cloned().unwrap_or_else(Error::closed))
        } else {
            Ok(())
        }
    }

    pub fn start_checkpoint(&self) -> Option<&[u8]> {
        if let Origin::Checkpoint(bytes) = &self.origin { Some(bytes) } else { None }
    }

    pub fn max_catch_up_ms(&self) -> Option<u64> {
        self.max_catch_up_ms
    }

    pub fn keeps_latest(&self) -> bool {
        self.keeps_latest
    }

    pub fn keep_latest(&mut self) {
        self.keeps_latest = true;
    }

    pub fn refetch_after_failures(&mut self) {
        self.refetches = true;
    }

    /// A journal has the items, so it needs no server to send them again.
    pub fn refetches(&self) -> bool {
        self.refetches && !self.outlet.recorder().is_journalled()
    }

    pub fn may_repeat(&self) -> bool {
        self.may_repeat
    }

    pub fn set_may_repeat(&mut self, may_repeat: bool) {
        self.may_repeat = may_repeat;
    }

    pub fn counters(&mut self) -> &mut Stats {
        &mut self.stats
    }

    pub fn stats(&self) -> Stats {
        let Stats { buffered, buffered_bytes, last_commit_at, .. } = self.outlet.stats();
        Stats {
            buffered,
            buffered_bytes: buffered_bytes + self.held_bytes as u64,
            last_commit_at,
            ..self.stats
        }
    }

    /// Its share of the client's status.
    pub fn tally(&self) -> CatchUpStatus {
        if self.is_ending() {
            return CatchUpStatus::default();
        }
        CatchUpStatus {
            behind: self.catch_up.is_behind().into(),
            waiting: (self.progress.waiting || !self.outlet.claim().is_open()).into(),
            throttled: self.progress.throttled.into(),
            holes: self.progress.holes as u32,
        }
    }

    pub fn set_watched(&mut self) {
        self.is_watched = true;
    }

    /// Whether it is the app that must act next, by reading.
    pub fn awaits_consumer(&self) -> bool {
        self.room == Room::Awaited || self.progress.throttled || self.outlet.is_halted()
    }

    pub fn set_progress(&mut self, io: &mut Io, progress: Progress) {
        if std::mem::replace(&mut self.progress, progress) != progress || self.is_watched {
            io.wake(Owner::Tally(self.id));
        }
    }

    /// Asks for its name's lock. Without a name it is open at once.
    pub fn open(&mut self, io: &mut Io) {
        self.outlet.claim_mut().open(io);
        if self.outlet.claim().is_open() {
            self.handle_opened(Restored::default());
        }
    }

    pub fn handle_store_reply(&mut self, io: &mut Io, call: CallId, answer: Answer) {
        if let Some(Opening::Opened(restored)) =
            self.outlet.handle_store_reply(io, call, answer, self.origin != Origin::Store)
        {
            self.handle_opened(restored);
        }
    }

    fn handle_opened(&mut self, mut restored: Restored) {
        if let Some(checkpoint) = self.start_checkpoint() {
            (restored.checkpoint, restored.unclean) = (Some(checkpoint.to_vec()), true);
        }
        self.may_repeat = restored.unclean && !self.outlet.recorder().is_journalled();
        if matches!(self.stage, Stage::Opening) {
            self.stage = Stage::Opened(restored);
        }
    }

    /// Runs its timers, and returns what the protocol must handle next.
    pub fn poll(&mut self, io: &mut Io) -> Option<Notice> {
        self.outlet.run_timers(io, self.name.as_deref());
        self.watch_waiters(io);
        if !self.refetches() {
            self.outlet.requeue_after_halt(io);
        }
        let notice;
        (self.stage, notice) = match std::mem::replace(&mut self.stage, Stage::Stopped) {
            Stage::Stopped => (Stage::Stopped, None),
            _ if self.is_ending() => (Stage::Stopped, Some(Notice::Stopped)),
            Stage::Opening => (Stage::Opening, None),
            Stage::Opened(restored) => (Stage::Running, Some(Notice::Started(restored))),
            Stage::Running if self.is_rewinding() => (Stage::Rewinding, Some(Notice::Flow)),
            Stage::Running if self.room == Room::Freed => {
                self.room = Room::Enough;
                (Stage::Running, Some(Notice::Flow))
            }
            Stage::Running => (Stage::Running, None),
            Stage::Rewinding => match self.poll_rewind(io) {
                Some(rewind) => (Stage::Running, Some(Notice::Rewound(rewind))),
                None => (Stage::Rewinding, None),
            },
        };
        notice
    }

    fn watch_waiters(&mut self, io: &mut Io) {
        if let Some(error) = self.outlet.failure() {
            self.catch_up.answer(io, &Err(error.clone()));
        } else if self.outlet.is_loop_stalled() {
            let message = "the loop has stopped asking for items; do not await caughtUp() inside it";
            self.catch_up.answer(io, &Err(Error::new(ErrorCode::HandlerStalled, message)));
        }
        self.catch_up.expect_consumer(io, self.room == Room::Awaited && !self.outlet.has_consumer());
    }

    fn poll_rewind(&mut self, io: &mut Io) -> Option<Rewind> {
        let dropped = self.outlet.drop_after_halt(io)?;
        let mut unacknowledged = Vec::new();
        for entry in dropped.into_iter().filter(|entry| entry.state != State::Settled) {
            let Receipt::Stamp(stamp) = entry.receipt else { continue };
            if entry.starts > 0 {
                self.dropped_starts.insert(stamp.fingerprint(), entry.starts.into());
            }
            self.stats.events -= u64::from(entry.item.kind == ItemKind::Event);
            unacknowledged.push(stamp);
        }
        self.set_behind(io);
        Some(Rewind { checkpoint: self.outlet.inbox().tip().whole().into(), unacknowledged })
    }

    /// Whether the buffer is about to be dropped and fetched again.
    pub fn is_rewinding(&self) -> bool {
        self.refetches() && self.outlet.is_halted()
    }

    pub fn rewind_after(&mut self, io: &mut Io, delay_ms: u64) {
        self.outlet.halt(io, delay_ms);
    }

    pub fn is_full(&self) -> bool {
        self.outlet.inbox().is_full()
    }

    pub fn is_nearly_full(&self) -> bool {
        self.outlet.inbox().is_nearly_full()
    }

    /// Whether an event for this slot can be taken now.
    pub fn accepts(&self, slot: Option<u128>) -> bool {
        !self.is_full() || slot.is_some_and(|slot| self.outlet.has_occupant(slot))
    }

    /// Whether to fetch more. After a no, the protocol is told when the answer changes.
    pub fn wants_more(&mut self, io: &mut Io) -> bool {
        // An app that acknowledges in batches may hold over half and still be waiting for items.
        let has_room = !self.outlet.inbox().is_half_full()
            || !self.is_nearly_full() && self.outlet.is_consumer_starved();
        if has_room == (self.room == Room::Awaited) {
            self.room = if has_room { Room::Freed } else { Room::Awaited };
            io.wake(Owner::Holder(self.id));
        }
        has_room
    }

    /// How many bytes the protocol may hold beside the buffer.
    pub fn spare_bytes(&self) -> usize {
        self.outlet.inbox().capacity().bytes.saturating_sub(self.outlet.inbox().bytes())
    }

    pub fn set_held_bytes(&mut self, bytes: usize) {
        self.held_bytes = bytes;
    }

    pub fn push_event(&mut self, io: &mut Io, item: Item, stamp: Option<Stamp>, slot: Option<u128>) {
        self.stats.events += 1;
        self.push(io, item, stamp, slot.filter(|_| self.keeps_latest));
    }

    pub fn push_unreadable(&mut self, io: &mut Io, gap: &Gap, stamp: Option<Stamp>) {
        self.count_gap(io, gap);
        self.push(io, gaps::to_item(gap), stamp, None);
    }

    fn push(&mut self, io: &mut Io, item: Item, stamp: Option<Stamp>, slot: Option<u128>) {
        let dropped = stamp.filter(|_| !self.dropped_starts.is_empty());
        let starts = dropped.and_then(|stamp| self.dropped_starts.remove(&stamp.fingerprint()));
        self.outlet.push(io, item, stamp, slot, starts.unwrap_or(0) as u32);
    }

    pub fn push_gap(&mut self, io: &mut Io, gap: Gap) {
        self.count_gap(io, &gap);
        self.outlet.push_gap(io, gap);
    }

    fn count_gap(&mut self, io: &mut Io, gap: &Gap) {
        self.stats.gaps += 1;
        let entry = || LogEntry::on(LogKind::Gap, &gap.server);
        io.log(|| LogEntry { subscription: self.name.clone(), gap: Some(gap.clone()), ..entry() });
    }

    /// Does nothing unless the subscription was behind.
    pub fn push_caught_up(&mut self, io: &mut Io, caught_up: &CaughtUp) {
        if !self.catch_up.is_behind() {
            return;
        }
        self.catch_up.set_queued();
        io.wake(Owner::Tally(self.id));
        self.outlet.push_caught_up(
            io,
            Item { kind: ItemKind::CaughtUp, payload: to_json(caught_up), ..Item::default() },
        );
        if !self.outlet.has_consumer() {
            self.catch_up.reach(io);
        }
    }

    pub fn is_behind(&self) -> bool {
        self.catch_up.is_behind()
    }

    pub fn set_behind(&mut self, io: &mut Io) {
        if !self.catch_up.is_behind() {
            self.catch_up.set_behind();
            io.wake(Owner::Tally(self.id));
        }
    }

    /// `is_step` says that the checkpoint's bytes are a step from the one before.
    pub fn advance(&mut self, io: &mut Io, checkpoint: Checkpoint, is_step: bool) {
        let checkpoint =
            if is_step { checkpoint.after(self.outlet.inbox().tip().clone()) } else { checkpoint };
        self.outlet.advance(io, checkpoint);
    }

    pub fn commit_before_next_item(&mut self, io: &mut Io) {
        self.outlet.commit_before_next_item(io);
    }

    pub fn attach(&mut self, io: &mut Io, options: &ConsumeOptions) -> Result<()> {
        self.outlet.attach(io, options, self.ack)
    }

    pub fn step(&mut self, io: &mut Io) -> Step {
        let (step, started) = self.outlet.step(io);
        if started == Some(ItemKind::CaughtUp) {
            self.catch_up.reach(io);
        }
        if step == Step::Wait || self.outlet.settles_on_step() {
            self.look_for_room(io);
        }
        step
    }

    /// An item that the consumer holds can no longer be replaced, so the latest values go one at a time.
    pub fn take(&mut self, io: &Io) -> Vec<Offer> {
        self.outlet.take(io, self.keeps_latest)
    }

    pub fn settle(&mut self, io: &mut Io, token: Token, outcome: &Outcome) {
        self.outlet.settle(io, token, outcome);

        self.look_for_room(io);
    }

    fn look_for_room(&mut self, io: &mut Io) {
        if self.room == Room::Awaited {
            self.wants_more(io);
        }
    }

    pub fn await_caught_up(&mut self, io: &mut Io, request: RequestId) -> Immediate {
        self.check_is_running()?;
        io.wake(Owner::Holder(self.id));
        Ok((!self.catch_up.wait(request)).then_some(Response::Done))
    }

    /// Returns whether the request was waiting here.
    pub fn cancel(&mut self, request: RequestId) -> bool {
        self.catch_up.cancel(request)
    }

    pub fn close(&mut self, io: &mut Io, drain_ms: u64, request: Option<RequestId>) {
        self.closers.extend(request);
        self.catch_up.answer(io, &Err(Error::closed()));
        self.outlet.close(io, drain_ms);
    }

    /// Returns the outcome of a close once nothing is left to do.
    pub fn poll_closed(&mut self, io: &mut Io) -> Option<Result<()>> {
        let outcome = self.outlet.poll_closed(io, self.may_repeat || !self.dropped_starts.is_empty())?;
        self.closers
            .drain(..)
            .for_each(|request| io.answer(request, outcome.clone().map(|()| Response::Done)));
        Some(outcome)
    }
}
