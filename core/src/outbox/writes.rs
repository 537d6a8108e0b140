//! All of a client's writes: how many may wait, and what a restart, a clearing and a close do to them.

use super::clearing::Clearing;
use super::results::Results;
use super::watchers::{Watchers, Wish};
use super::write::{Progress, Write};
use crate::api::{Ack, Answer, CallId, Error, ErrorCode, RESULTS, RequestId, Response, Result};
use crate::collections::{IdSet, Table};
use crate::runtime::{Io, Owner, WriteId};
use crate::storage::stored::OUTBOX;
use crate::storage::{Restored, decode};

pub(crate) struct Outbox {
    results: Results,
    writes: Table<Write>,
    /// How many of them have no result yet.
    open: usize,
    by_caller: Table<WriteId>,
    /// Those that a commit, or the store's opening, may let go on.
    awaiting_store: IdSet,
    clearings: Vec<Clearing>,
    watchers: Watchers,
    /// Another client has changed what is stored, which is read once the writes in memory have ended.
    is_outdated: bool,
    /// Once the client is closing: when it stops waiting for the handlers of results.
    drain_until: Option<u64>,
}

impl Outbox {
    pub fn new(io: &mut Io, protocol: &'static str) -> Self {
        let (writes, by_caller, awaiting_store, clearings) = Default::default();
        Self {
            results: Results::new(io, protocol),
            writes,
            open: 0,
            by_caller,
            awaiting_store,
            clearings,
            watchers: Watchers::default(),
            is_outdated: false,
            drain_until: None,
        }
    }

    pub fn results(&self) -> &Results {
        &self.results
    }

    pub fn results_mut(&mut self) -> &mut Results {
        &mut self.results
    }

    /// A write that has no result yet.
    pub fn get(&self, id: WriteId) -> Option<&Write> {
        self.writes.get(id).filter(|write| !write.has_ended())
    }

    pub fn of_caller(&self, request: RequestId) -> Option<WriteId> {
        self.by_caller.get(request).copied().filter(|id| self.get(*id).is_some())
    }

    /// Fails if one more write, beside so many that are about to be added, would pass the limit.
    pub fn check_room(&self, io: &Io, coming: usize) -> Result<()> {
        let most = io.settings().max_waiting_writes;
        // Writes whose results are being stored count too, or a slow store would let them pile up.
        if self.open + coming >= most || self.writes.len() / 2 >= most {
            return Err(Error::new(ErrorCode::LimitExceeded, &format!("{most} writes are already waiting")));
        }
        Ok(())
    }

    pub fn add(
        &mut self,
        io: &mut Io,
        caller: RequestId,
        id: String,
        body: String,
        is_stored: bool,
    ) -> Result<WriteId> {
        if is_stored || io.settings().journal {
            self.reopen_if_failed(io);
        }
        self.check_room(io, 0)?;
        let number = io.fresh_id();
        self.writes.insert(number, Write::new(io, number, caller, id, body, is_stored));
        self.by_caller.insert(caller, number);
        self.open += 1;
        self.note_change(io, number);
        io.wake(Owner::Write(number));
        Ok(number)
    }

    /// What the list shows of this write has changed.
    pub fn note_change(&mut self, io: &mut Io, id: WriteId) {
        if self.writes.get(id).is_some_and(Write::is_stored) {
            self.watchers.note_change(io);
        }
    }

    /// The writes that wait in the store, oldest first, and the version of that list.
    pub fn list(&self) -> (u32, impl Iterator<Item = (WriteId, &Write)>) {
        let waiting = |is_restored| {
            self.writes
                .iter()
                .filter(move |(_, it)| it.is_stored() && !it.has_ended() && it.is_restored() == is_restored)
        };
        (self.watchers.version(), waiting(true).chain(waiting(false)))
    }

    pub fn watch(&mut self, io: &mut Io, request: RequestId, wish: Wish) {
        self.reopen_if_failed(io);
        self.watchers.add(io, request, wish);
    }

    /// Returns whether the request was waiting for news.
    pub fn stop_watching(&mut self, request: RequestId) -> bool {
        self.watchers.cancel(request)
    }

    /// The store may have room by now, or its lock be free.
    fn reopen_if_failed(&mut self, io: &mut Io) {
        if self.results.store_failure().is_some() {
            self.results.reopen(io, false);
            self.is_outdated = false;
        }
    }

    /// Does nothing unless the prefix is that of the outbox.
    pub fn read_again(&mut self, io: &mut Io, prefix: &str) {
        match self.results.claim() {
            claim if !claim.is_for(prefix) => {}
            claim if claim.is_dormant() => self.results.claim_mut().peek(io),
            claim => self.is_outdated = claim.is_released(),
        }
    }

    pub fn open_results(&mut self, io: &mut Io, ack: Option<Ack>) {
        self.reopen_if_failed(io);
        self.results.open_for_consumer(io, ack);
    }

    /// Returns the writes that an earlier run left, once the store is open.
    pub fn handle_store_reply(&mut self, io: &mut Io, call: CallId, answer: Answer) -> Vec<WriteId> {
        let Some(restored) = self.results.handle_store_reply(io, call, answer) else { return Vec::new() };
        self.restore(io, &restored)
            .map_err(|error| self.results.outlet_mut().break_store(io, error))
            .unwrap_or_default()
    }

    fn restore(&mut self, io: &mut Io, restored: &Restored) -> Result<Vec<WriteId>> {
        let read = |(key, record)| Ok(Write::restore(key, &decode(record)?));
        let writes: Vec<_> = restored.under(OUTBOX).map(read).collect::<Result<_>>()?;
        self.open += writes.len();
        self.watchers.note_change(io);
        let adopt = |write| {
            let id = io.fresh_id();
            self.writes.insert(id, write);
            id
        };
        Ok(writes.into_iter().map(adopt).collect())
    }

    /// Records that the write is about to be sent, so that a restart does not repeat it, or takes that back.
    pub fn set_sent(&mut self, io: &mut Io, id: WriteId, was_sent: bool) {
        if let Some(write) = self.writes.get_mut(id) {
            write.set_sent(io, was_sent);
            io.wake(Owner::Write(id));
            self.note_change(io, id);
        }
    }

    /// Stores the protocol's progress with a write, so that a restart does not begin it anew.
    pub fn revise(&mut self, io: &mut Io, id: WriteId, body: String) {
        if let Some(write) = self.writes.get_mut(id).filter(|write| !write.has_ended()) {
            write.revise(io, &mut self.results, body);
        }
    }

    /// Answers the caller now, and keeps the write. Its result will go to `results()`.
    pub fn answer_early(&mut self, io: &mut Io, id: WriteId, answer: Result<Response>) {
        if let Some(caller) = self.writes.get_mut(id).and_then(Write::take_caller) {
            self.by_caller.remove(caller);
            io.answer(caller, answer);
        }
    }

    /// `partial` says that its caller gave up. What is known so far is still recorded.
    pub fn end(&mut self, io: &mut Io, id: WriteId, result: Result<Response>, partial: bool) {
        if partial {
            self.answer_early(io, id, Err(Error::cancelled()));
        }
        if let Some(write) = self.writes.get_mut(id).filter(|write| !write.has_ended()) {
            write.end(io, result, partial);
            self.open -= 1;
            io.wake(Owner::Write(id));
            self.note_change(io, id);
        }
    }

    fn remove(&mut self, io: &mut Io, id: WriteId) {
        let Some(write) = self.writes.remove(id) else { return };
        if write.is_stored() {
            let failure = || Err(self.results.store_failure().cloned().unwrap_or_else(Error::closed));
            self.watchers.note_end(io, id, write.id(), write.result().cloned().unwrap_or_else(failure));
        }
        self.open -= usize::from(!write.has_ended());
        write.caller().and_then(|caller| self.by_caller.remove(caller));
    }

    pub fn run_write(&mut self, io: &mut Io, id: WriteId) {
        let Some(write) = self.writes.get_mut(id) else { return };
        let progress = write.advance(io, &mut self.results);
        self.awaiting_store.set(id, matches!(progress, Progress::AwaitsStore));
        if matches!(progress, Progress::Over) {
            self.remove(io, id);
        }
        io.wake(Owner::Outbox);
    }

    /// Wakes what waits for the store. Returns the outcome of a close once nothing is left to do.
    pub fn run_results(&mut self, io: &mut Io) -> Option<Result<()>> {
        let outcome = self.results.poll(io);
        if self.results.store_failure().is_some() {
            // A new load would bring the stored writes a second time, so they end here.
            self.writes.iter().for_each(|(id, _)| io.wake(Owner::Write(id)));
        } else if self.results.claim().is_open() {
            self.awaiting_store.iter().for_each(|id| io.wake(Owner::Write(id)));
        }
        io.wake(Owner::Outbox);
        outcome
    }

    /// Drops every write, or those with one id.
    pub fn clear(&mut self, io: &mut Io, request: RequestId, only: Option<String>) {
        self.reopen_if_failed(io);
        self.results.claim_mut().want(io);
        self.clearings.push(Clearing::new(io, request, only));
        io.wake(Owner::Outbox);
    }

    pub fn close(&mut self, io: &mut Io, drain_ms: u64) {
        self.drain_until = Some(self.drain_until.unwrap_or(u64::MAX).min(io.now().after(drain_ms)));
        io.wake(Owner::Outbox);
    }

    /// Returns the calls that are to be given the list now.
    pub fn run(&mut self, io: &mut Io) -> Vec<RequestId> {
        // Every stored write has ended by now, since writes run first.
        if self.is_outdated && self.drain_until.is_none() {
            self.reopen_if_failed(io);
        }
        self.run_clearings(io);
        self.watchers.run(io, &self.results, &self.writes, self.drain_until.is_some())
    }

    /// Goes on with clearings, and with a close once those are over.
    fn run_clearings(&mut self, io: &mut Io) {
        for mut clearing in std::mem::take(&mut self.clearings) {
            match clearing.open(io, &mut self.results) {
                Ok(true) if self.drop_stored(io, &mut clearing) && clearing.is_committed(&self.results) => {
                    io.answer(clearing.request(), Ok(clearing.response()));
                }
                Ok(_) => self.clearings.push(clearing),
                Err(error) => io.answer(clearing.request(), Err(error)),
            }
        }
        let is_open = !self.results.outlet().is_closing();
        let Some(drain_until) = self.drain_until.filter(|_| is_open && self.clearings.is_empty()) else {
            return;
        };
        self.leave_stored(io);
        if self.writes.is_empty() {
            self.results.outlet_mut().close(io, drain_until.saturating_sub(io.now().monotonic_ms));
            io.wake(Owner::Holder(RESULTS));
        }
    }

    /// Cancels the writes that the clearing is for. Returns true once they are erased.
    fn drop_stored(&mut self, io: &mut Io, clearing: &mut Clearing) -> bool {
        let dropped: Vec<_> =
            self.writes.iter().filter(|(id, write)| clearing.claims(*id, write)).map(|(id, _)| id).collect();
        for &id in &dropped {
            let Some(write) = self.get(id) else { continue };
            let code = if write.was_sent() { ErrorCode::OutcomeUnknown } else { ErrorCode::Cancelled };
            self.end(io, id, Err(Error::new(code, clearing.cause())), true);
        }
        dropped.is_empty()
    }

    /// The next run finds these in the store.
    fn leave_stored(&mut self, io: &mut Io) {
        for id in self.writes.ids() {
            if self.get(id).is_some_and(|write| write.is_stored() && write.is_ready()) {
                let message = "the client closed; the write stays in the outbox";
                self.answer_early(io, id, Err(Error::new(ErrorCode::Closed, message)));
                self.remove(io, id);
            }
        }
    }
}
