//! The store's side of a subscription: lock, load, commit and the clean close.

use super::Subscription;
use crate::delivery::inbox::State;
use crate::delivery::journal::Journal;
use crate::delivery::{Consumer, Item, Token};
use crate::error::{Error, ErrorCode, Result};
use crate::io::{Answer, Call, CallId, Io, Record, Reply, RequestId, SubId};
use crate::json::Field;
use crate::settings::Settings;
use crate::storage::{Ledger, Restored, StoreTimeout, read_checkpoint_text, store_error};

pub(super) enum Start {
    Resume,
    Fresh,
    At(Vec<u8>),
    /// Not a subscription at all: `forget(name)` locks, erases and closes.
    Erase(RequestId),
}

impl Start {
    pub fn read(field: &Field) -> Result<Self> {
        Ok(match field.text()?.as_deref() {
            None | Some("resume") => Self::Resume,
            Some("fresh") => Self::Fresh,
            Some(text) => Self::At(read_checkpoint_text(text, field)?),
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Opening {
    /// Not to be opened until something needs it.
    Dormant,
    /// Looking, without the lock, for records that need it opened.
    Peeking {
        call: CallId,
    },
    Pending,
    /// A lock has no deadline: waiting for another tab to close is what it is for.
    Locking {
        lock: CallId,
    },
    Loading {
        lock: CallId,
        call: CallId,
        timeout: StoreTimeout,
    },
    Open {
        lock: Option<CallId>,
    },
    /// The store failed. Nothing more is written.
    Broken,
}

pub(super) struct Closing {
    /// When to stop waiting for running handlers.
    drain_until: u64,
    sealed: bool,
    requests: Vec<RequestId>,
}

impl Subscription {
    pub fn eraser(id: RequestId, protocol: &str, settings: &Settings, name: String) -> Self {
        let ledger = Some(Ledger::new(protocol, Some(&name)));
        Self { ledger, name: Some(name), start: Start::Erase(id), ..Self::new(id, settings) }
    }

    /// The journal of the client's writes.
    pub fn for_writes(id: SubId, protocol: &str, settings: &Settings) -> Self {
        Self {
            ledger: Some(Ledger::new(protocol, None)),
            journal: Some(Journal::new(settings.journal_keep)),
            opening: Opening::Dormant,
            ..Self::new(id, settings)
        }
    }

    /// Starts over from what is stored, as a new run would.
    pub fn reopen_for_writes(&mut self, io: &mut Io, protocol: &str, settings: &Settings) {
        let detachers = std::mem::take(&mut self.detachers);
        let fresh = Self { ack: self.ack, detachers, ..Self::for_writes(self.id, protocol, settings) };
        let failed = std::mem::replace(self, fresh);
        self.failed_predecessor =
            if failed.consumer.is_some() { Some(Box::new(failed)) } else { failed.failed_predecessor };
        self.ensure_opening(io);
    }

    pub fn peek(&mut self, io: &mut Io) {
        if let Some(ledger) = &self.ledger {
            self.opening = Opening::Peeking { call: io.call(Call::Load { prefix: ledger.prefix.clone() }) };
        }
    }

    pub fn ensure_opening(&mut self, io: &mut Io) {
        if matches!(self.opening, Opening::Dormant | Opening::Peeking { .. }) {
            self.opening = Opening::Pending;
            io.replan = true;
        }
    }

    pub fn is_pending(&self) -> bool {
        self.opening == Opening::Pending && self.closing.is_none()
    }

    /// Why a wait for the outbox to open has run out.
    pub fn opening_error(&self) -> Error {
        match self.opening {
            Opening::Locking { .. } => Error::new(ErrorCode::StoreLocked, "another client holds the outbox"),
            _ => Error::new(ErrorCode::StoreFailed, "the outbox did not load in time"),
        }
    }

    pub fn erase_on_opening(&mut self) {
        self.start = Start::Fresh;
    }

    /// A lock may be held for ever, and a closing client cannot wait that long.
    pub fn limit_wait_for_lock(&mut self, io: &mut Io) {
        self.lock_timeout.get_or_insert_with(|| StoreTimeout::for_closing(io));
    }

    pub fn is_open(&self) -> bool {
        matches!(self.opening, Opening::Open { .. })
    }

    pub fn is_broken(&self) -> bool {
        self.opening == Opening::Broken
    }

    pub fn is_eraser(&self) -> bool {
        matches!(self.start, Start::Erase(_))
    }

    pub fn starts_at_checkpoint(&self) -> Option<&[u8]> {
        match &self.start {
            Start::At(checkpoint) => Some(checkpoint),
            _ => None,
        }
    }

    pub fn store_call(&self) -> Option<CallId> {
        match self.opening {
            Opening::Peeking { call } | Opening::Loading { call, .. } => Some(call),
            Opening::Locking { lock } => Some(lock),
            _ => None,
        }
    }

    /// Asks for the lock. A subscription without a name is open at once.
    pub fn open(&mut self, io: &mut Io) -> Option<Restored> {
        let Some(ledger) = &self.ledger else {
            self.opening = Opening::Open { lock: None };
            self.inbox.gate = Token::MAX;
            return Some(self.without_history());
        };
        self.opening = Opening::Locking { lock: io.call(Call::Lock { name: ledger.prefix.clone() }) };
        None
    }

    fn without_history(&mut self) -> Restored {
        let checkpoint = self.starts_at_checkpoint().map(<[u8]>::to_vec);
        self.unclean = checkpoint.is_some();
        Restored { unclean: self.unclean, checkpoint, ..Restored::default() }
    }

    /// Returns what the protocol should start from, once that is known.
    pub fn handle_store_reply(&mut self, io: &mut Io, answer: Answer) -> Option<Restored> {
        let prefix = self.ledger.as_ref()?.prefix.clone();
        let records = match answer {
            Ok(Reply::Records(records)) => records,
            Ok(_) => Vec::new(),
            Err(error) => {
                self.break_store(io, store_error(&["cannot open ", &prefix].concat(), &error));
                return None;
            }
        };
        match self.opening {
            Opening::Peeking { .. } if Self::needs_opening(&records) => self.opening = Opening::Pending,
            Opening::Peeking { .. } => self.opening = Opening::Dormant,
            Opening::Locking { lock } => {
                let timeout = StoreTimeout::new(io);
                self.opening = Opening::Loading { lock, call: io.call(Call::Load { prefix }), timeout };
            }
            Opening::Loading { lock, .. } => {
                self.opening = Opening::Open { lock: Some(lock) };
                return self
                    .restore(io, records)
                    .inspect_err(|error| self.break_store(io, error.clone()))
                    .ok()?;
            }
            _ => {}
        }
        None
    }

    fn needs_opening(records: &[Record]) -> bool {
        records.iter().any(|record| record.0.contains(crate::delivery::writes::OUTBOX))
    }

    fn restore(&mut self, io: &mut Io, records: Vec<Record>) -> Result<Option<Restored>> {
        let Some(ledger) = &mut self.ledger else { return Ok(None) };
        if !matches!(self.start, Start::Resume) {
            ledger.erase(records);
            if let Start::Erase(request) = self.start {
                self.closing = Some(Closing { drain_until: 0, sealed: true, requests: vec![request] });
                return Ok(None);
            }
            ledger.set_clean(false);
            return Ok(Some(self.without_history()));
        }
        let restored = ledger.restore(records)?;
        // The gate stays shut until this is stored, so a crash can never look like a clean close.
        ledger.set_clean(false);
        // What a journal left unsettled is delivered even if this run keeps no journal.
        if self.journal.is_none() && !Journal::new(0).restore(&restored)?.is_empty() {
            self.journal = Some(Journal::new(0));
            self.refetches = false;
        }
        match &mut self.journal {
            Some(journal) => {
                for (number, item) in journal.restore(&restored)? {
                    self.inbox.push(item, None).record = Some(number);
                }
            }
            None => self.unclean = restored.unclean,
        }
        self.wake(io);
        Ok(Some(restored))
    }

    /// Fails the subscription, and leaves what is stored as it is.
    pub fn break_store(&mut self, io: &mut Io, error: Error) {
        self.unlock(io);
        self.opening = Opening::Broken;
        if let Start::Erase(request) = self.start {
            self.close(io, 0, (self.closing.is_none()).then_some(request));
        }
        self.failure = None;
        self.interrupt(io);
        self.fail(io, error);
    }

    fn unlock(&mut self, io: &mut Io) {
        match self.opening {
            Opening::Loading { lock, call, .. } => [call, lock].into_iter().for_each(|call| io.abort(call)),
            Opening::Peeking { call }
            | Opening::Locking { lock: call }
            | Opening::Open { lock: Some(call) } => {
                io.abort(call);
            }
            _ => {}
        }
    }

    /// The first change after a commit needs a pass, which schedules the next commit.
    pub fn will_change_store(&mut self, io: &mut Io) {
        io.replan |= self.ledger.as_ref().is_some_and(|ledger| !ledger.is_dirty());
    }

    pub(super) fn store_checkpoint(&mut self, io: &mut Io) {
        if let Some(ledger) = &mut self.ledger {
            let was_dirty = ledger.is_dirty();
            let journalled = self.journal.is_some();
            ledger.set_checkpoint(if journalled { self.inbox.tip() } else { &self.inbox.passed });
            io.replan |= ledger.is_dirty() && !was_dirty;
        }
    }

    /// Commits at once, and keeps later items back until that is done.
    pub fn store_before_delivering(&mut self, io: &mut Io) {
        let Some(ledger) = self.open_ledger().filter(|ledger| ledger.is_dirty()) else { return };
        ledger.hurry();
        self.inbox.gate = self.inbox.gate.min(self.inbox.end());
        self.gate_in_flight = self.gate_in_flight.min(self.inbox.end());
        io.replan = true;
    }

    /// The ledger, while it may be written.
    pub fn open_ledger(&mut self) -> Option<&mut Ledger> {
        let open = self.is_open();
        self.ledger.as_mut().filter(|_| open)
    }

    pub fn handle_commit_started(&mut self) {
        self.gate_in_flight = if self.journal.is_some() { self.inbox.end() } else { Token::MAX };
    }

    pub fn handle_committed(&mut self, io: &mut Io) {
        if let Some(ledger) = &mut self.ledger {
            ledger.finish_commit();
        }
        self.last_commit_wall_ms = Some(io.now.wall_ms);
        if std::mem::replace(&mut self.inbox.gate, self.gate_in_flight) != self.gate_in_flight {
            self.wake(io);
        }
    }

    /// Journals a write's result. With `offer`, it is queued for a consumer too.
    pub fn record_result(&mut self, io: &mut Io, item: Item, partial: bool, offer: bool) -> Option<u64> {
        io.replan = true;
        let number = self.journal.as_mut()?.receive(self.ledger.as_mut()?, &item, partial);
        if offer {
            // Results that no one reads must not pile up for ever.
            if self.consumer.is_none() && self.is_full() {
                self.release(io, self.inbox.first(), false);
            }
            self.inbox.push(item, None).record = Some(number);
        }
        Some(number)
    }

    pub fn mark_delivered(&mut self, io: &mut Io, number: u64) {
        if let (Some(journal), Some(ledger)) = (&mut self.journal, &mut self.ledger) {
            journal.settle(ledger, number, true);
            io.replan = true;
        }
    }

    pub fn close(&mut self, io: &mut Io, drain_ms: u64, request: Option<RequestId>) {
        let drain_until = io.deadline(drain_ms);
        let fresh = Closing { drain_until, sealed: false, requests: Vec::new() };
        let closing = self.closing.get_or_insert(fresh);
        closing.drain_until = closing.drain_until.min(drain_until);
        closing.requests.extend(request);
        self.fail_waiters(io, &Error::closed());
        self.wake(io);
    }

    pub fn is_closing(&self) -> bool {
        self.closing.is_some()
    }

    /// Runs the store's deadlines and the close. Returns the outcome once nothing is left to do.
    pub fn poll_closed(&mut self, io: &mut Io) -> Option<Result<()>> {
        if let Opening::Loading { timeout, .. } = &mut self.opening
            && timeout.is_over(io)
        {
            self.break_store(io, Error::new(ErrorCode::StoreFailed, "a load timed out"));
        }
        let is_locking = matches!(self.opening, Opening::Locking { .. });
        if is_locking && self.lock_timeout.as_mut().is_some_and(|timeout| timeout.is_over(io)) {
            let message = "the client closed while another held the name, so nothing was erased";
            self.break_store(io, Error::new(ErrorCode::Closed, message));
        }
        let closing = self.closing.as_mut()?;
        if !closing.sealed {
            let running = self.consumer.as_ref().map_or(0, Consumer::running);
            if running > 0 && !io.due(closing.drain_until) {
                return None;
            }
            closing.sealed = true;
            self.interrupt(io);
            let abandoned = self
                .inbox
                .entries()
                .any(|entry| entry.state != State::Settled && (entry.starts > 0 || entry.item.redelivered));
            let clean = !abandoned && !self.unclean && self.dropped_starts.is_empty();
            if let Some(ledger) = self.open_ledger() {
                ledger.set_clean(clean);
            }
            io.replan = true;
        }
        if self.open_ledger().is_some_and(|ledger| !ledger.is_settled()) {
            return None;
        }
        self.unlock(io);
        self.detachers.drain(..).for_each(|(request, _)| io.done(request, Ok(String::from("null"))));
        let broken = self.is_broken() && (self.is_eraser() || self.last_commit_wall_ms.is_some());
        let outcome = self.failure.clone().filter(|_| broken).map_or(Ok(()), Err);
        for request in self.closing.take().into_iter().flat_map(|closing| closing.requests) {
            io.done(request, outcome.clone().map(|()| String::from("null")));
        }
        Some(outcome)
    }
}
