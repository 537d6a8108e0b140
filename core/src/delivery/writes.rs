use super::{Item, ItemKind, Subscription};
use crate::error::{Error, ErrorCode, Result};
use crate::io::{Io, RequestId, SubId};
use crate::json::Object;
use crate::settings::Settings;
use crate::storage::{Restored, StoreTimeout, decode, encode};
use crate::table::Table;

pub(crate) type WriteId = u32;

/// The subscription that journals writes, and offers the results that no caller waited for.
pub(crate) const RESULTS: SubId = 0;
pub(super) const OUTBOX: &str = "outbox/";
const MOST_WRITES: usize = 4096;

struct Write {
    /// What results call it.
    id: String,
    /// Everything that the protocol needs to send it, as JSON.
    body: String,
    caller: Option<RequestId>,
    /// Its key in the outbox.
    key: Option<String>,
    /// The commit that must end before the next step, once the journal is open.
    commit: Option<u64>,
    timeout: StoreTimeout,
    /// It comes from an earlier run.
    is_restored: bool,
    /// It may have reached a server.
    sent: bool,
    result: Option<(Result<String>, bool)>,
    /// The journal's number for the result.
    record: Option<u64>,
}

/// Writes from the app's call to their recorded result. The protocol sends them.
#[derive(Default)]
pub(crate) struct Writes {
    writes: Table<Write>,
}

impl Writes {
    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    /// Fails if one more write, beside so many that are about to be added, would pass the limit.
    pub fn check_room(&self, coming: usize) -> Result<()> {
        let is_open = |write: &&Write| write.result.is_none();
        let is_full = |waiting: usize| waiting + coming >= MOST_WRITES;
        let twice_full = self.writes.len() >= 2 * MOST_WRITES;
        if twice_full || is_full(self.writes.len()) && is_full(self.writes.values().filter(is_open).count()) {
            return Err(Error::new(ErrorCode::LimitExceeded, "4096 writes are already waiting"));
        }
        Ok(())
    }

    pub fn add(
        &mut self,
        io: &mut Io,
        caller: RequestId,
        id: String,
        body: String,
        outbox: bool,
    ) -> Result<WriteId> {
        self.check_room(0)?;
        let write = io.fresh_id();
        // Keys sort in call order, and the random tail keeps two runs apart.
        let key =
            outbox.then(|| format!("{OUTBOX}{:012x}{write:08x}{:08x}", io.now.wall_ms, io.random.u32(..)));
        self.writes.insert(write, Write::new(io, id, body, Some(caller), key));
        Ok(write)
    }

    /// Takes over an earlier run's outbox.
    pub fn restore(&mut self, io: &mut Io, restored: &Restored) -> Result<Vec<WriteId>> {
        let mut stored = Vec::new();
        for (key, record) in restored.under(OUTBOX) {
            let (id, body, sent): (String, String, bool) = decode(record)?;
            let write = Write::new(io, id, body, None, Some([OUTBOX, key].concat()));
            stored.push(Write { sent, commit: Some(0), is_restored: true, ..write });
        }
        let adopt = |write| {
            let id = io.fresh_id();
            self.writes.insert(id, write);
            id
        };
        Ok(stored.into_iter().map(adopt).collect())
    }

    /// The body of a write that has no result yet.
    pub fn body(&self, write: WriteId) -> Option<&str> {
        self.writes.get(write).filter(|write| write.result.is_none()).map(|write| &write.body[..])
    }

    pub fn id(&self, write: WriteId) -> &str {
        self.writes.get(write).map_or("", |write| &write.id)
    }

    pub fn is_stored(&self, write: WriteId) -> bool {
        self.writes.get(write).is_some_and(|write| write.key.is_some())
    }

    pub fn was_sent(&self, write: WriteId) -> bool {
        self.writes.get(write).is_some_and(|write| write.sent)
    }

    pub fn has_caller(&self, write: WriteId) -> bool {
        self.writes.get(write).is_some_and(|write| write.caller.is_some())
    }

    pub fn of_caller(&self, request: RequestId) -> Option<WriteId> {
        self.writes.find(|write| write.caller == Some(request) && write.result.is_none())
    }

    /// Whether all that was said of the write is on disk, if it is meant to be.
    pub fn is_ready(&self, results: &Subscription, write: WriteId) -> bool {
        self.writes.get(write).is_some_and(|write| write.key.is_none() || write.is_durable(results))
    }

    /// Records that the write is about to be sent, so that a restart does not repeat it.
    pub fn mark_sent(&mut self, io: &mut Io, write: WriteId) {
        if let Some(write) = self.writes.get_mut(write) {
            (write.sent, write.commit) = (true, None);
            write.timeout = StoreTimeout::for_outbox(io);
        }
    }

    /// Takes the mark back from a write that was not sent after all.
    pub fn mark_unsent(&mut self, io: &mut Io, write: WriteId) {
        if let Some(write) = self.writes.get_mut(write).filter(|write| write.sent) {
            (write.sent, write.commit, io.replan) = (false, None, true);
        }
    }

    /// The Unix milliseconds at which a write entered the outbox.
    pub fn stored_at(&self, write: WriteId) -> Option<u64> {
        let key = self.writes.get(write)?.key.as_ref()?;
        u64::from_str_radix(key.strip_prefix(OUTBOX)?.get(..12)?, 16).ok()
    }

    /// Stores the protocol's progress with a write, so that a restart does not begin it anew.
    pub fn revise(&mut self, results: &mut Subscription, write: WriteId, body: String) {
        let Some(write) = self.writes.get_mut(write).filter(|write| write.result.is_none()) else { return };
        write.body = body;
        if let Some((key, ledger)) = write.key.as_ref().zip(results.open_ledger()) {
            ledger.put(key, &encode(&(&write.id, &write.body, write.sent)));
        }
    }

    /// Cancels the outbox's writes, but for this run's from an id on. Returns true once they are erased.
    pub fn drop_stored(&mut self, io: &mut Io, spared_from: WriteId) -> bool {
        let is_dropped =
            |(id, write): &(WriteId, &Write)| write.key.is_some() && (write.is_restored || *id < spared_from);
        let dropped: Vec<_> =
            self.writes.iter().filter(is_dropped).map(|(id, write)| (id, write.sent)).collect();
        for &(write, was_sent) in &dropped {
            let code = if was_sent { ErrorCode::OutcomeUnknown } else { ErrorCode::Cancelled };
            if self.body(write).is_some() {
                self.cancel(io, write, Err(Error::new(code, "the outbox was cleared")));
            }
        }
        dropped.is_empty()
    }

    pub fn is_restored(&self, write: WriteId) -> bool {
        self.writes.get(write).is_some_and(|write| write.is_restored)
    }

    /// Answers the caller now, and keeps the write. Its result will go to `results()`.
    pub fn answer_early(&mut self, io: &mut Io, write: WriteId, answer: Result<String>) {
        if let Some(caller) = self.writes.get_mut(write).and_then(|write| write.caller.take()) {
            io.done(caller, answer);
        }
    }

    pub fn finish(&mut self, io: &mut Io, write: WriteId, result: Result<String>) {
        self.set_result(io, write, result, false);
    }

    /// Ends a write whose caller gave up. What is known so far is still recorded.
    pub fn cancel(&mut self, io: &mut Io, write: WriteId, partial: Result<String>) {
        self.answer_early(io, write, Err(Error::cancelled()));
        self.set_result(io, write, partial, true);
    }

    fn set_result(&mut self, io: &mut Io, write: WriteId, result: Result<String>, partial: bool) {
        if let Some(write) = self.writes.get_mut(write).filter(|write| write.result.is_none()) {
            (write.result, write.commit) = (Some((result, partial)), None);
            write.timeout = StoreTimeout::for_outbox(io);
        }
    }

    /// Lets go of stored writes at close. The next run finds them in the outbox.
    pub fn leave_stored(&mut self, io: &mut Io, results: &Subscription) {
        for id in self.writes.ids() {
            if self.is_stored(id) && self.body(id).is_some() && self.is_ready(results, id) {
                let message = "the client closed; the write stays in the outbox";
                self.answer_early(io, id, Err(Error::new(ErrorCode::Closed, message)));
                self.writes.remove(id);
            }
        }
    }

    pub fn tick(&mut self, io: &mut Io, settings: &Settings, results: &mut Subscription) {
        for id in self.writes.ids() {
            let Some(write) = self.writes.get_mut(id) else { continue };
            if write.advance(io, settings, results) {
                self.writes.remove(id);
                io.replan = true;
            }
        }
    }
}

impl Write {
    fn new(io: &mut Io, id: String, body: String, caller: Option<RequestId>, key: Option<String>) -> Self {
        let (timeout, is_restored) = (StoreTimeout::for_outbox(io), false);
        Self {
            id,
            body,
            caller,
            key,
            commit: None,
            timeout,
            is_restored,
            sent: false,
            result: None,
            record: None,
        }
    }

    fn is_durable(&self, results: &Subscription) -> bool {
        self.commit.zip(results.ledger.as_ref()).is_some_and(|(commit, ledger)| ledger.is_durable(commit))
    }

    /// Returns true when the write is over.
    fn advance(&mut self, io: &mut Io, settings: &Settings, results: &mut Subscription) -> bool {
        if self.key.is_none() && !(settings.journal && self.result.is_some()) {
            return self.result.is_some() && self.answer(io, None);
        }
        results.ensure_opening(io);
        if results.is_broken() {
            return self.answer(io, results.failure().cloned());
        }
        if !results.is_open() {
            return self.timeout.is_over(io) && self.answer(io, Some(results.opening_error()));
        }
        if self.commit.is_none() {
            self.store(io, results);
        }
        if self.result.is_none() || !self.is_durable(results) {
            return false;
        }
        if let Some(record) = self.record.filter(|_| self.caller.is_some()) {
            results.mark_delivered(io, record);
        }
        self.answer(io, None)
    }

    fn store(&mut self, io: &mut Io, results: &mut Subscription) {
        if let Some((result, partial)) = &self.result {
            let payload = Object::new().text("id", &self.id).flag("partial", *partial);
            let payload = match result {
                Ok(json) => payload.raw("result", json),
                Err(error) => payload.raw("error", &error.to_json()),
            };
            let item = Item {
                kind: ItemKind::Result,
                id: self.id.clone(),
                payload: payload.end(),
                ..Item::default()
            };
            self.record = results.record_result(io, item, *partial, self.caller.is_none());
        }
        let Some(ledger) = results.open_ledger() else { return };
        match &self.key {
            Some(key) if self.result.is_some() => ledger.delete(key),
            Some(key) => ledger.put(key, &encode(&(&self.id, &self.body, self.sent))),
            None => {}
        }
        self.commit = Some(ledger.hurry());
        io.replan = true;
    }

    /// A result that is known beats the failure to record it.
    fn answer(&mut self, io: &mut Io, store_error: Option<Error>) -> bool {
        let result = self.result.take().map(|result| result.0).or(store_error.map(Err));
        if let Some((caller, result)) = self.caller.take().zip(result) {
            io.done(caller, result);
        }
        true
    }
}
