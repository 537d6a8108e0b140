//! The store's folder for writes, and the stream of results that no caller was waiting for.

use crate::api::{
    Ack, Answer, CallId, ConsumeOptions, Error, ErrorCode, Item, ItemKind, Outcome, RESULTS, Record,
    RequestId, Response, Result, Step, Token,
};
use crate::delivery::{Opening, Outlet, Recorder};
use crate::json::Json;
use crate::runtime::{Io, Owner};
use crate::storage::stored::OUTBOX;
use crate::storage::{Claim, Ledger, Restored};

pub(crate) struct Results {
    protocol: &'static str,
    outlet: Outlet,
    ack: Option<Ack>,
    /// The next opening deletes what is stored, and does not read it.
    erases: bool,
    /// A look without the lock has found no write.
    was_empty: bool,
    /// The outlet whose store failed, kept until the consumer that it had then has heard why and left.
    failed: Option<Box<Outlet>>,
    /// Calls that close `results()`, each with the time until which it waits for running handlers.
    detachers: Vec<(RequestId, u64)>,
}

fn dormant_outlet(io: &Io, protocol: &str) -> Outlet {
    let claim = Claim::dormant(RESULTS, Ledger::new(protocol, None));
    Outlet::new(io, RESULTS, Recorder::new(claim, Some(io.settings().journal_keep)))
}

impl Results {
    /// It takes the lock only once there is something to send or to store, so that several tabs can connect.
    pub(super) fn new(io: &mut Io, protocol: &'static str) -> Self {
        let mut outlet = dormant_outlet(io, protocol);
        outlet.claim_mut().peek(io);
        Self {
            protocol,
            outlet,
            ack: None,
            erases: false,
            was_empty: false,
            failed: None,
            detachers: Vec::new(),
        }
    }

    pub fn outlet(&self) -> &Outlet {
        &self.outlet
    }

    pub fn outlet_mut(&mut self) -> &mut Outlet {
        &mut self.outlet
    }

    pub(super) fn claim(&self) -> &Claim {
        self.outlet.claim()
    }

    pub(super) fn claim_mut(&mut self) -> &mut Claim {
        self.outlet.claim_mut()
    }

    /// Why the store cannot be used, if it has failed.
    pub(super) fn store_failure(&self) -> Option<&Error> {
        self.outlet.failure().filter(|_| self.claim().is_released())
    }

    /// Whether the writes in memory are all that there are.
    pub(super) fn is_read(&self) -> bool {
        self.was_empty || self.claim().is_open()
    }

    /// Why a wait for it to open has run out.
    pub(super) fn opening_error(&self) -> Error {
        match self.claim().is_locking() {
            true => Error::new(ErrorCode::StoreLocked, "another client holds the outbox"),
            false => Error::new(ErrorCode::StoreFailed, "the outbox did not load in time"),
        }
    }

    /// Starts over from what is stored, as a new run would, or else from nothing.
    pub(super) fn reopen(&mut self, io: &mut Io, erases: bool) {
        let failed = std::mem::replace(&mut self.outlet, dormant_outlet(io, self.protocol));
        if failed.has_consumer() {
            self.failed = Some(Box::new(failed));
        }
        (self.erases, self.was_empty) = (erases, false);
        self.claim_mut().want(io);
    }

    /// Returns an earlier run's records once it is open.
    pub(super) fn handle_store_reply(
        &mut self,
        io: &mut Io,
        call: CallId,
        answer: Answer,
    ) -> Option<Restored> {
        match self.outlet.handle_store_reply(io, call, answer, self.erases)? {
            Opening::Opened(restored) => return Some(restored),
            Opening::Peeked(records) if records.iter().any(|record| record.0.contains(OUTBOX)) => {
                self.claim_mut().want(io)
            }
            Opening::Peeked(_) => self.was_empty = true,
        }
        None
    }

    /// Journals a write's result, and returns its number. With `is_unclaimed` it is queued for a consumer too.
    pub(super) fn record(
        &mut self,
        io: &mut Io,
        item: Item,
        partial: bool,
        is_unclaimed: bool,
    ) -> Option<u64> {
        let number = self.outlet.recorder_mut().receive_result(io, &item, partial)?;
        if is_unclaimed {
            self.outlet.push_result(io, item, number);
        }
        Some(number)
    }

    fn check_is_open(&self) -> Result<()> {
        if self.claim().is_open() { Ok(()) } else { Err(self.opening_error()) }
    }

    /// Queues the result of a write that a hub has made for this client.
    pub fn add(&mut self, io: &mut Io, payload: String) -> Result<()> {
        self.check_is_open()?;
        let id = Json::parse(&payload).ok().and_then(|result| Some(result.get("id")?.to_text().into_owned()));
        let item = Item { kind: ItemKind::Result, id: id.unwrap_or_default(), payload, ..Item::default() };
        self.record(io, item, false, true);
        Ok(())
    }

    /// Reads another outbox's records, for this one to take on.
    pub(super) fn read_foreign(&self, records: Vec<Record>) -> Result<Restored> {
        self.check_is_open()?;
        Ledger::new(self.protocol, None).restore(records)
    }

    pub(super) fn open_for_consumer(&mut self, io: &mut Io, ack: Option<Ack>) {
        self.ack = ack;
        self.claim_mut().want(io);
    }

    pub fn attach(&mut self, io: &mut Io, options: &ConsumeOptions) -> Result<()> {
        self.outlet.attach(io, options, self.ack)
    }

    /// Lets another consumer take over. Returns false if the request must wait for running handlers first.
    pub fn detach(&mut self, io: &mut Io, drain_ms: u64, request: RequestId) -> bool {
        if self.failed.is_none() && self.outlet.has_running_handlers() {
            self.detachers.push((request, io.now().after(drain_ms)));
            self.outlet.wake_consumer(io);
            io.wake(Owner::Holder(RESULTS));
            return false;
        }
        self.drop_consumer(io);
        true
    }

    fn drop_consumer(&mut self, io: &mut Io) {
        self.outlet.detach(io);
        self.failed = None;
        self.answer_detachers(io);
    }

    fn answer_detachers(&mut self, io: &mut Io) {
        self.detachers.drain(..).for_each(|(request, _)| io.answer(request, Ok(Response::Done)));
    }

    pub fn step(&mut self, io: &mut Io) -> Step {
        match &mut self.failed {
            Some(failed) => failed.step(io).0,
            None if self.detachers.is_empty() => self.outlet.step(io).0,
            None => self.outlet.last_step(),
        }
    }

    pub fn settle(&mut self, io: &mut Io, token: Token, outcome: &Outcome) {
        self.failed.as_deref_mut().unwrap_or(&mut self.outlet).settle(io, token, outcome);
        if !self.detachers.is_empty() {
            io.wake(Owner::Holder(RESULTS));
        }
    }

    /// Runs its timers. Returns the outcome of a close once nothing is left to do.
    pub(super) fn poll(&mut self, io: &mut Io) -> Option<Result<()>> {
        if self.claim().is_pending() && !self.outlet.is_closing() {
            self.claim_mut().open(io);
        }
        if let Some(deadline) = self.detachers.iter().map(|detacher| detacher.1).min()
            && (!self.outlet.has_running_handlers() || io.due("running handlers", deadline))
        {
            self.drop_consumer(io);
        }
        self.outlet.requeue_after_halt(io);
        self.outlet.run_timers(io, None);
        self.outlet.poll_closed(io, false).inspect(|_| self.answer_detachers(io))
    }
}
