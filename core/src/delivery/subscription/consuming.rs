//! The app's side of a subscription: stepping, taking and settling.

use super::Subscription;
use crate::delivery::consumer::{Consumer, Mode};
use crate::delivery::inbox::State;
use crate::delivery::{ItemKind, Offer, Outcome, Step, Token};
use crate::error::{Error, ErrorCode, Result};
use crate::fingerprint::fingerprint;
use crate::io::{Action, Io, RequestId};
use crate::json::Fields;
use crate::settings::Settings;

impl Subscription {
    pub fn attach(&mut self, options: Fields) -> Result<()> {
        if self.consumer.is_some() {
            let message = "this subscription already has a consumer; subscribe again for another";
            return Err(Error::new(ErrorCode::InvalidState, message));
        }
        let consumer = Consumer::read(options, self.ack, self.ledger.is_some())?;
        if consumer.wants_history && self.journal.is_none() {
            return Err(Error::invalid("journal", "must be true for replay()"));
        }
        self.consumer = Some(consumer);
        Ok(())
    }

    pub fn set_ack(&mut self, options: &mut Fields) -> Result<()> {
        self.ack = Consumer::read_ack(options)?;
        Ok(())
    }

    /// Lets another consumer take over the unsettled items. Returns false if the request must wait
    /// for running handlers first.
    pub fn detach(&mut self, io: &mut Io, drain_ms: u64, request: RequestId) -> bool {
        if self.failed_predecessor.is_none() && self.consumer.as_ref().is_some_and(|it| it.running() > 0) {
            self.detachers.push((request, io.deadline(drain_ms)));
            self.wake(io);
            return false;
        }
        self.drop_consumer(io);
        true
    }

    pub(super) fn tick_detaching(&mut self, io: &mut Io) {
        let Some(deadline) = self.detachers.iter().map(|detacher| detacher.1).min() else { return };
        if self.consumer.as_ref().is_none_or(|consumer| consumer.running() == 0) || io.due(deadline) {
            self.drop_consumer(io);
        }
    }

    fn drop_consumer(&mut self, io: &mut Io) {
        self.interrupt(io);
        (self.consumer, self.failed_predecessor) = (None, None);
        self.halted_until = None;
        self.failure.take_if(|error| error.code == ErrorCode::HandlerFailed);
        self.inbox.requeue();
        self.detachers.drain(..).for_each(|(request, _)| io.done(request, Ok(String::from("null"))));
    }

    pub(super) fn interrupt(&mut self, io: &mut Io) {
        if let Some(consumer) = &mut self.consumer {
            consumer.interrupted = true;
        }
        io.act(Action::Interrupt { sub: self.id });
    }

    pub fn step(&mut self, io: &mut Io) -> Step {
        if let Some(predecessor) = &mut self.failed_predecessor {
            return predecessor.step(io);
        }
        if self.closing.is_some() || !self.detachers.is_empty() {
            return self.failure.clone().map_or(Step::Done, Step::Failed);
        }
        if let Some(token) = self.consumer.as_mut().and_then(|consumer| consumer.current.take()) {
            self.finish(io, token, true);
        }
        let blocked = self.failure.as_ref().is_some_and(|error| {
            error.code == ErrorCode::HandlerFailed || self.ledger.is_some() && !self.is_open()
        });
        let open = self.is_open();
        let Some(consumer) = &mut self.consumer else { return Step::Done };
        if let Some(journal) = self.journal.as_mut().filter(|_| open) {
            let history = std::mem::take(&mut journal.history);
            if consumer.wants_history && !history.is_empty() {
                self.inbox.insert_history(journal.deliverable_at_once(), history);
            }
        }
        let step = match blocked || self.halted_until.is_some() {
            true => Step::Wait,
            false => consumer.step(io, &mut self.inbox),
        };
        let mode = consumer.mode;
        match step {
            Step::Start(token) => self.begin(io, token, mode),
            Step::Wait => {
                consumer.waiting = true;
                let gated = !blocked && self.halted_until.is_none() && self.inbox.has_queued();
                if let Some(error) = self.failure.as_ref().filter(|_| consumer.running() == 0 && !gated) {
                    return Step::Failed(error.clone());
                }
                io.replan |= self.awaiting_room && self.wants_more();
            }
            _ => {}
        }
        step
    }

    fn begin(&mut self, io: &mut Io, token: Token, mode: Mode) {
        let Some(entry) = self.inbox.get(token) else { return };
        entry.state = State::Running;
        entry.starts += 1;
        self.stall.start(io, token);
        if entry.item.kind == ItemKind::CaughtUp {
            self.announce_caught_up(io);
        }
        if mode == Mode::Auto {
            self.finish(io, token, true);
        }
    }

    pub fn take(&mut self, io: &Io) -> Vec<Offer> {
        // An item that the binding holds can no longer be replaced by a newer one.
        let one_by_one = self.keep_latest;
        let consumer = self.consumer.as_mut().filter(|_| self.halted_until.is_none());
        consumer.map_or(Vec::new(), |consumer| consumer.take(io, &mut self.inbox, one_by_one))
    }

    pub fn set_key(&mut self, token: Token, key: &str) {
        if let Some(entry) = self.inbox.get(token) {
            entry.key = Some(fingerprint(key) as u64);
        }
    }

    /// Does nothing unless the item is running, so that settling twice is harmless.
    pub fn settle(&mut self, io: &mut Io, settings: &Settings, token: Token, outcome: &Outcome) {
        if let Some(predecessor) = &mut self.failed_predecessor {
            return predecessor.settle(io, settings, token, outcome);
        }
        // A handler that was told to stop may return with its work undone.
        if let Some(consumer) = self.consumer.as_mut().filter(|it| it.interrupted && it.mode == Mode::Run) {
            if let Some(entry) = self.inbox.get(token).filter(|entry| entry.state == State::Running) {
                entry.state = State::Queued;
                consumer.finish(token);
                io.replan = true;
            }
            return self.wake(io);
        }
        let message = match outcome {
            Outcome::Ack | Outcome::Discard => {
                return self.finish(io, token, *outcome == Outcome::Ack);
            }
            Outcome::Retry(message) | Outcome::Replay(message) | Outcome::Stop(message) => message,
        };
        let entry = self.inbox.get(token).filter(|entry| entry.state == State::Running);
        let (Some(entry), Some(consumer)) = (entry, &mut self.consumer) else { return };
        entry.state = State::Queued;
        let attempts = entry.starts;
        let delay_ms = settings.retry.delay_ms(attempts, &mut io.random);
        let gives_up = matches!(outcome, Outcome::Stop(_)) || attempts >= consumer.max_attempts;
        // No server would send a gap or `caughtUp` again, so those are retried in place.
        let in_place = matches!(outcome, Outcome::Retry(_)) || entry.item.kind != ItemKind::Event;
        let what = format!("the handler failed on attempt {attempts} at {:?}", entry.item.id);
        let error = Error::because(ErrorCode::HandlerFailed, &what, message);

        if in_place && !gives_up && self.halted_until.is_none() {
            consumer.retry(token, io.deadline(delay_ms));
        } else {
            consumer.finish(token);
            self.halt(io, delay_ms);
        }
        if gives_up && self.closing.is_none() {
            self.interrupt(io);
            self.fail(io, error);
        } else {
            io.report(error);
        }
        self.wake(io);
    }

    fn finish(&mut self, io: &mut Io, token: Token, delivered: bool) {
        if self.inbox.get(token).is_some_and(|entry| entry.state == State::Running) {
            self.release(io, token, delivered);
        }
    }

    pub(super) fn release(&mut self, io: &mut Io, token: Token, delivered: bool) {
        self.will_change_store(io);
        let Some(entry) = self.inbox.get(token) else { return };
        entry.state = State::Settled;
        if let Some(ledger) = &mut self.ledger {
            entry.stamp.inspect(|stamp| ledger.acknowledge(*stamp));
            if let (Some(journal), Some(record)) = (&mut self.journal, entry.record) {
                journal.settle(ledger, record, delivered);
            }
        }
        self.inbox.advance();
        self.stall.start(io, self.inbox.first());
        self.store_checkpoint(io);
        if let Some(consumer) = self.consumer.as_mut().filter(|consumer| consumer.mode == Mode::Run) {
            consumer.finish(token);
        }
        let half_free = !self.inbox.is_filled_to(4) || !self.inbox.has_queued();
        io.replan |= self.closing.is_some() || self.halted_until.is_some() || !self.detachers.is_empty();
        io.replan |= self.awaiting_room && half_free && self.wants_more();
    }

    /// Answers when the app has been given everything that the servers had.
    pub fn await_caught_up(&mut self, request: RequestId) -> Result<bool> {
        match &self.failure {
            Some(error) => return Err(error.clone()),
            None if self.closing.is_some() => return Err(Error::closed()),
            None if self.caught_up.1 => return Ok(true),
            None => self.caught_up_waiters.push(request),
        }
        Ok(false)
    }

    pub fn cancel_caught_up(&mut self, request: RequestId) -> bool {
        self.caught_up_waiters.extract_if(.., |waiter| *waiter == request).count() > 0
    }

    pub(super) fn announce_caught_up(&mut self, io: &mut Io) {
        self.caught_up.1 = self.caught_up.0;
        for request in std::mem::take(&mut self.caught_up_waiters) {
            io.done(request, Ok(String::from("null")));
        }
    }
}
