//! A buffer and its one consumer: each item is handed out, and stays until the app has settled it.
//!
//! A subscription has one, and so do the results of writes.

use std::collections::VecDeque;

use super::consumer::{Consumer, Mode};
use super::gaps::{self, Placement};
use super::inbox::{Entry, Inbox, Receipt, State};
use super::offer::Offer;
use super::recorder::Recorder;
use super::stall::StallWatch;
use crate::api::{
    Ack, Action, Answer, CallId, ConsumeOptions, Error, ErrorCode, Gap, Item, ItemKind, Outcome, RESULTS,
    Record, Result, Role, Stats, Step, SubId, Token,
};
use crate::collections::fingerprint;
use crate::runtime::{Io, Owner};
use crate::storage::{Checkpoint, Claim, Loaded, Restored, Stamp};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Life {
    Open,
    /// It gets no more items, so its consumer is done after the last.
    Finished,
    /// It starts no more items, and waits until this time for running handlers.
    Draining {
        until: u64,
    },
    /// It waits only for its last commit.
    Sealed,
}

/// What the store has answered.
pub(crate) enum Opening {
    Peeked(Vec<Record>),
    Opened(Restored),
}

pub(crate) struct Outlet {
    id: SubId,
    inbox: Inbox,
    recorder: Recorder,
    consumer: Option<Consumer>,
    life: Life,
    failure: Option<Error>,
    /// After a handler has failed, nothing starts until the running ones end and this time comes.
    halted_until: Option<u64>,
    stall: StallWatch,
}

impl Outlet {
    pub fn new(io: &Io, id: SubId, recorder: Recorder) -> Self {
        let (inbox, stall) = (Inbox::new(io.settings().capacity), StallWatch::default());
        Self {
            id,
            inbox,
            recorder,
            consumer: None,
            life: Life::Open,
            failure: None,
            halted_until: None,
            stall,
        }
    }

    pub(super) fn inbox(&self) -> &Inbox {
        &self.inbox
    }

    pub(super) fn inbox_mut(&mut self) -> &mut Inbox {
        &mut self.inbox
    }

    pub fn recorder(&self) -> &Recorder {
        &self.recorder
    }

    pub fn recorder_mut(&mut self) -> &mut Recorder {
        &mut self.recorder
    }

    pub fn claim(&self) -> &Claim {
        self.recorder.claim()
    }

    pub fn claim_mut(&mut self) -> &mut Claim {
        self.recorder.claim_mut()
    }

    /// The figures that it knows.
    pub fn stats(&self) -> Stats {
        let (buffered, buffered_bytes) = (self.inbox.len() as u64, self.inbox.bytes() as u64);
        Stats {
            buffered,
            buffered_bytes,
            last_commit_at: self.recorder.last_commit_wall_ms(),
            ..Stats::default()
        }
    }

    pub fn has_consumer(&self) -> bool {
        self.consumer.is_some()
    }

    pub fn has_running_handlers(&self) -> bool {
        self.consumer.as_ref().is_some_and(|consumer| consumer.running() > 0)
    }

    /// Whether the consumer has begun on every item.
    pub(super) fn is_consumer_starved(&mut self) -> bool {
        !self.inbox.has_queued() && self.consumer.as_ref().is_some_and(Consumer::holds_nothing)
    }

    /// Whether asking for an item settles one.
    pub(super) fn settles_on_step(&self) -> bool {
        self.consumer.as_ref().is_some_and(|consumer| matches!(consumer.mode(), Mode::Auto | Mode::OnNext))
    }

    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref()
    }

    pub fn is_closing(&self) -> bool {
        !matches!(self.life, Life::Open | Life::Finished)
    }

    pub fn is_halted(&self) -> bool {
        self.halted_until.is_some()
    }

    fn wake_holder(&self, io: &mut Io) {
        io.wake(Owner::Holder(self.id));
    }

    pub fn wake_consumer(&mut self, io: &mut Io) {
        if self.consumer.as_mut().is_some_and(Consumer::end_wait) {
            io.act(Action::Ready { sub: self.id });
        }
    }

    /// `erases` makes it delete an earlier run's records, and not read them.
    pub fn handle_store_reply(
        &mut self,
        io: &mut Io,
        call: CallId,
        answer: Answer,
        erases: bool,
    ) -> Option<Opening> {
        let opening = self.claim_mut().handle_reply(io, call, answer).and_then(|loaded| match loaded {
            None => Ok(None),
            Some(Loaded::Peeked(records)) => Ok(Some(Opening::Peeked(records))),
            Some(Loaded::Opened(records)) if erases => {
                self.recorder.erase(io, records);
                Ok(Some(Opening::Opened(Restored::default())))
            }
            Some(Loaded::Opened(records)) => {
                let restored = self.recorder.restore(io, records, &mut self.inbox)?;
                self.wake_consumer(io);
                Ok(Some(Opening::Opened(restored)))
            }
        });
        opening.map_err(|error| self.break_store(io, error)).ok()?
    }

    pub fn handle_commit_started(&mut self) {
        self.recorder.handle_commit_started(self.inbox.end());
    }

    pub fn handle_commit_ended(&mut self, io: &mut Io, result: &Result<()>) {
        match result {
            Err(error) => self.break_store(io, error.clone()),
            Ok(()) if self.recorder.handle_committed(io) => self.wake_consumer(io),
            Ok(()) => {}
        }
        if self.is_closing() {
            self.wake_holder(io);
        }
    }

    /// Fails, and leaves what is stored as it is.
    pub fn break_store(&mut self, io: &mut Io, error: Error) {
        self.claim_mut().release(io);
        self.failure = None;
        self.interrupt(io);
        self.fail(io, error);
    }

    /// The app still gets what is buffered, unless its handler or the store is what failed.
    pub fn fail(&mut self, io: &mut Io, error: Error) {
        if self.failure.is_some() {
            return;
        }
        // A hub's subscription tells its member.
        if self.consumer.is_none() && (io.settings().role != Some(Role::Hub) || self.id == RESULTS) {
            io.report(error.clone());
        }
        self.failure = Some(error);
        self.wake_holder(io);
        self.wake_consumer(io);
    }

    pub(super) fn has_occupant(&self, slot: u128) -> bool {
        self.inbox.occupant(slot).is_some()
    }

    /// Adds an item, or lets it replace the one that waits in its slot. `starts` is how often the app has had it.
    pub(super) fn push(
        &mut self,
        io: &mut Io,
        item: Item,
        stamp: Option<Stamp>,
        slot: Option<u128>,
        starts: u32,
    ) {
        let receipt = self.recorder.receive(io, &item, stamp);
        // Replacing a journalled item in place would hand out its successor before that is stored.
        let slot = slot.filter(|_| !matches!(receipt, Receipt::Journal(_)));
        let entry = match slot.and_then(|slot| self.inbox.occupant(slot)) {
            None => Some(self.inbox.push(item, receipt, slot)),
            Some(token) => {
                let mut entry = self.inbox.replace(token, item);
                if let Some(entry) = &mut entry {
                    self.recorder.settle(io, std::mem::replace(&mut entry.receipt, receipt), true);
                }
                entry
            }
        };
        if let Some(entry) = entry {
            entry.starts = starts;
        }
        if self.consumer.is_some() {
            self.watch_for_stall(io, self.inbox.first());
        }
        self.wake_consumer(io);
    }

    pub(super) fn push_gap(&mut self, io: &mut Io, gap: Gap) {
        match gaps::place(&mut self.inbox, gap) {
            (item, Placement::Append { key }) => {
                self.push(io, item, None, None, 0);
                self.inbox.assign_last(key);
            }
            (item, Placement::Replace(token)) => {
                if let Some(entry) = self.inbox.replace(token, item) {
                    self.recorder.rewrite(io, entry.receipt, &entry.item);
                }
            }
        }
    }

    /// It replaces one that still waits at the end, so that a stalled app's buffer does not grow with every reconnect.
    pub(super) fn push_caught_up(&mut self, io: &mut Io, item: Item) {
        let last = self.inbox.end() - 1;
        let waits = |entry: &Entry| entry.item.kind == ItemKind::CaughtUp && entry.state == State::Queued;
        if self.inbox.get(last).is_some_and(waits) {
            self.inbox.replace(last, item);
        } else {
            self.push(io, item, None, None, 0);
        }
    }

    /// Queues a write's result that is in the journal under this number.
    pub fn push_result(&mut self, io: &mut Io, item: Item, number: u64) {
        // Results that no one reads must not pile up for ever.
        if self.consumer.is_none() && self.inbox.is_full() {
            self.release(io, self.inbox.first(), false);
        }
        self.inbox.push(item, Receipt::Journal(number), None);
    }

    /// Says where to resume once everything pushed so far is settled.
    pub(super) fn advance(&mut self, io: &mut Io, checkpoint: Checkpoint) {
        self.inbox.set_tip(checkpoint);
        self.recorder.save_checkpoint(io, &self.inbox);
    }

    pub(super) fn commit_before_next_item(&mut self, io: &mut Io) {
        self.recorder.commit_before(io, self.inbox.end());
    }

    pub fn attach(&mut self, io: &mut Io, options: &ConsumeOptions, ack: Option<Ack>) -> Result<()> {
        if self.consumer.is_some() {
            let message = "this subscription already has a consumer; subscribe again for another";
            return Err(Error::new(ErrorCode::InvalidState, message));
        }
        let consumer = Consumer::new(options, ack, self.claim().is_named())?;
        if options.replay && !self.recorder.is_journalled() {
            return Err(Error::invalid("journal", "must be true for replay()"));
        }
        self.consumer = Some(consumer);
        self.wake_holder(io);
        Ok(())
    }

    /// Lets another consumer take over the unsettled items.
    pub fn detach(&mut self, io: &mut Io) {
        self.interrupt(io);
        (self.consumer, self.halted_until) = (None, None);
        self.failure.take_if(|error| error.code == ErrorCode::HandlerFailed);
        self.inbox.requeue();
    }

    fn interrupt(&mut self, io: &mut Io) {
        if let Some(consumer) = &mut self.consumer {
            consumer.interrupt();
        }
        io.act(Action::Interrupt { sub: self.id });
    }

    /// Returns the kind of the item that it starts, too.
    pub fn step(&mut self, io: &mut Io) -> (Step, Option<ItemKind>) {
        if self.is_closing() {
            return (self.last_step(), None);
        }
        if let Some(token) = self.consumer.as_mut().and_then(Consumer::take_current) {
            self.finish(io, token, true);
        }
        let is_store_down = self.claim().is_named() && !self.claim().is_open();
        let is_stopped = self.is_halted()
            || self
                .failure
                .as_ref()
                .is_some_and(|error| error.code == ErrorCode::HandlerFailed || is_store_down);
        let Some(consumer) = &mut self.consumer else { return (Step::Done, None) };
        if let Some((history, after)) = self.recorder.take_history()
            && consumer.wants_history()
            && !history.is_empty()
        {
            self.inbox.insert_history(after, history);
        }
        match if is_stopped {
            Step::Wait
        } else {
            consumer.step(io.now(), &mut self.inbox, self.recorder.gate())
        } {
            Step::Start(token) => (Step::Start(token), self.begin(io, token)),
            Step::Wait => {
                consumer.wait();
                let has_more = consumer.running() > 0 || !is_stopped && self.inbox.has_queued();
                if self.life == Life::Finished && self.failure.is_none() && !has_more && !is_stopped {
                    return (Step::Done, None);
                }
                (self.failure.clone().filter(|_| !has_more).map_or(Step::Wait, Step::Failed), None)
            }
            step => (step, None),
        }
    }

    /// What a consumer is told once it will get no more items.
    pub fn last_step(&self) -> Step {
        self.failure.clone().map_or(Step::Done, Step::Failed)
    }

    /// See [`Engine::start_held`](crate::Engine::start_held).
    pub fn start_held(&mut self, io: &mut Io, token: Token) {
        let is_held = self.inbox.get(token).is_some_and(|entry| entry.state == State::Held);
        if let Some(consumer) = self.consumer.as_mut().filter(|_| is_held) {
            consumer.start(token, None, false);
            self.begin(io, token);
        }
    }

    fn begin(&mut self, io: &mut Io, token: Token) -> Option<ItemKind> {
        let entry = self.inbox.get_mut(token)?;
        (entry.state, entry.starts) = (State::Running, entry.starts + 1);
        let kind = entry.item.kind;
        self.watch_for_stall(io, token);
        if self.consumer.as_ref()?.mode() == Mode::Auto {
            self.finish(io, token, true);
        }
        Some(kind)
    }

    pub fn take(&mut self, io: &Io, one_by_one: bool) -> Vec<Offer> {
        let consumer = self.consumer.as_mut().filter(|_| self.halted_until.is_none());
        consumer.map_or(Vec::new(), |consumer| {
            consumer.take(io.now(), &mut self.inbox, self.recorder.gate(), one_by_one)
        })
    }

    pub fn set_key(&mut self, token: Token, key: &str) {
        if let Some(entry) = self.inbox.get_mut(token) {
            entry.key = Some(fingerprint(key) as u64);
        }
    }

    /// Does nothing unless the item is running, so that settling twice is harmless.
    pub fn settle(&mut self, io: &mut Io, token: Token, outcome: &Outcome) {
        let entry = self.inbox.get_mut(token).filter(|entry| entry.state == State::Running);
        let (Some(entry), Some(consumer)) = (entry, &mut self.consumer) else { return };
        let message = match outcome {
            // A handler that was told to stop may have returned with its work undone.
            _ if consumer.is_interrupted() => None,
            Outcome::Ack | Outcome::Discard => return self.release(io, token, *outcome == Outcome::Ack),
            Outcome::Retry(message) | Outcome::Replay(message) | Outcome::Stop(message) => Some(message),
        };
        entry.state = State::Queued;
        match message {
            None => consumer.finish(token),
            Some(message) => self.handle_throw(io, token, outcome, message),
        }
        self.wake_holder(io);
        self.wake_consumer(io);
    }

    fn handle_throw(&mut self, io: &mut Io, token: Token, outcome: &Outcome, message: &str) {
        let (Some(entry), Some(consumer)) = (self.inbox.get(token), &mut self.consumer) else { return };
        let delay_ms = io.backoff_ms(entry.starts);
        let gives_up = matches!(outcome, Outcome::Stop(_)) || entry.starts >= consumer.max_attempts();
        // No server would send a gap or `caughtUp` again, so those are retried in place.
        let is_in_place = matches!(outcome, Outcome::Retry(_)) || entry.item.kind != ItemKind::Event;
        let what = format!("the handler failed on attempt {} at {:?}", entry.starts, entry.item.id);
        let error = Error::because(ErrorCode::HandlerFailed, &what, message);
        if is_in_place && !gives_up && self.halted_until.is_none() {
            consumer.retry(token, io.now().after(delay_ms));
        } else {
            consumer.finish(token);
            self.halt(io, delay_ms);
        }
        if gives_up && !self.is_closing() {
            self.interrupt(io);
            self.fail(io, error);
        } else {
            io.report(error);
        }
    }

    fn finish(&mut self, io: &mut Io, token: Token, delivered: bool) {
        if self.inbox.get(token).is_some_and(|entry| entry.state == State::Running) {
            self.release(io, token, delivered);
        }
    }

    fn release(&mut self, io: &mut Io, token: Token, delivered: bool) {
        let Some(entry) = self.inbox.get_mut(token) else { return };
        entry.state = State::Settled;
        self.recorder.settle(io, entry.receipt, delivered);
        self.inbox.drop_settled();
        self.watch_for_stall(io, self.inbox.first());
        self.recorder.save_checkpoint(io, &self.inbox);
        if let Some(consumer) = &mut self.consumer {
            consumer.finish(token);
        }
        if self.is_closing() || self.is_halted() {
            self.wake_holder(io);
        } else if self.life == Life::Finished {
            self.wake_consumer(io);
        }
    }

    /// Starts nothing more, in order to begin again from the first unacknowledged item after the delay.
    pub(super) fn halt(&mut self, io: &mut Io, delay_ms: u64) {
        self.halted_until = self.halted_until.max(Some(io.now().after(delay_ms)));
        if let Some(consumer) = &mut self.consumer {
            consumer.forget();
        }
        self.wake_holder(io);
    }

    fn end_halt(&mut self, io: &mut Io) -> bool {
        let has_ended = !self.has_running_handlers()
            && self
                .halted_until
                .take_if(|until| io.due("another try after a handler failed", *until))
                .is_some();
        if has_ended {
            self.wake_consumer(io);
        }
        has_ended
    }

    /// Once a halt is over, offers every unsettled item again.
    pub fn requeue_after_halt(&mut self, io: &mut Io) {
        if self.end_halt(io) {
            self.inbox.requeue();
        }
    }

    /// Once a halt is over, removes the items that the protocol will fetch again.
    pub(super) fn drop_after_halt(&mut self, io: &mut Io) -> Option<VecDeque<Entry>> {
        self.end_halt(io).then(|| self.inbox.drop_unstarted())
    }

    fn watch_for_stall(&mut self, io: &mut Io, first: Token) {
        if self.stall.start(io.now(), first) {
            self.wake_holder(io);
        }
    }

    /// Whether a loop has stopped asking for items.
    pub(super) fn is_loop_stalled(&self) -> bool {
        let is_busy = |consumer: &Consumer| !consumer.is_waiting() && consumer.mode() != Mode::Run;
        self.consumer.as_ref().is_some_and(is_busy) && self.stall.is_stalled_at(self.inbox.first())
    }

    /// Runs the timers of the store's load, of handlers that will run again and of a stalled consumer.
    pub fn run_timers(&mut self, io: &mut Io, name: Option<&str>) {
        if let Err(error) = self.claim_mut().watch_load(io) {
            self.break_store(io, error);
        }
        let is_over = self.failure.is_some() || self.is_closing();
        let Some(consumer) = &self.consumer else { return };
        self.stall.look(io, &self.inbox, consumer, is_over, name);
        if consumer.has_due_retry(io) {
            self.wake_consumer(io);
        }
    }

    pub fn is_finished(&self) -> bool {
        self.life == Life::Finished
    }

    pub fn set_finished(&mut self, io: &mut Io, is_finished: bool) {
        let life = if is_finished { Life::Finished } else { Life::Open };
        if !self.is_closing() && std::mem::replace(&mut self.life, life) != life {
            self.wake_consumer(io);
        }
    }

    pub fn close(&mut self, io: &mut Io, drain_ms: u64) {
        let until = io.now().after(drain_ms);
        self.life = match self.life {
            Life::Open | Life::Finished => Life::Draining { until },
            Life::Draining { until: earlier } => Life::Draining { until: until.min(earlier) },
            Life::Sealed => Life::Sealed,
        };
        self.wake_holder(io);
        self.wake_consumer(io);
    }

    /// Returns the outcome of a close once nothing is left to do. `may_repeat` says that a restart
    /// could deliver events which the app has seen and the buffer does not hold.
    pub fn poll_closed(&mut self, io: &mut Io, may_repeat: bool) -> Option<Result<()>> {
        if let Life::Draining { until } = self.life
            && (!self.has_running_handlers() || io.due("running handlers", until))
        {
            self.life = Life::Sealed;
            self.interrupt(io);
            let is_clean = !may_repeat && !self.inbox.has_abandoned_items();
            self.claim_mut().edit(io, |ledger| ledger.set_clean(is_clean));
        }
        if self.life != Life::Sealed || !self.claim().is_settled() {
            return None;
        }
        let has_lost_changes = self.claim().is_released() && self.recorder.last_commit_wall_ms().is_some();
        self.claim_mut().release(io);
        Some(self.failure.clone().filter(|_| has_lost_changes).map_or(Ok(()), Err))
    }
}
