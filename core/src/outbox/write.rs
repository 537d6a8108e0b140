//! One write. What is said of it is on disk before it is sent, and its result before the caller hears it.

use super::results::Results;
use crate::api::{Error, Item, ItemKind, RequestId, Response, Result, WriteResult};
use crate::json::{RawJson, to_json};
use crate::runtime::{Io, WriteId};
use crate::storage::stored::{OUTBOX, OutboxEntry};
use crate::storage::{StoreTimeout, encode};

/// How far the store is with the write's latest state.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Saving {
    /// It has to be put in the ledger, once that is open.
    Unsaved(StoreTimeout),
    /// It is on disk once this commit has ended.
    InCommit(u64),
    Saved,
}

struct Ending {
    result: Result<Response>,
    /// The caller gave up, so the result is only what was known by then.
    partial: bool,
    /// The journal's number for it.
    number: Option<u64>,
}

pub(super) enum Progress {
    AwaitsStore,
    /// The protocol may go on with it.
    Ready,
    Over,
}

pub(crate) struct Write {
    /// What its result calls it.
    id: String,
    /// Everything that the protocol needs to send it, as JSON.
    body: String,
    caller: Option<RequestId>,
    /// Its key, if it is kept in the store.
    key: Option<String>,
    is_restored: bool,
    was_sent: bool,
    saving: Saving,
    ending: Option<Ending>,
}

impl Write {
    pub(super) fn new(
        io: &mut Io,
        number: WriteId,
        caller: RequestId,
        id: String,
        body: String,
        is_stored: bool,
    ) -> Self {
        // Keys sort in call order, and the random tail keeps two runs apart.
        let key = is_stored
            .then(|| format!("{OUTBOX}{:012x}{number:08x}{:08x}", io.now().wall_ms, io.random().u32(..)));
        let saving = Saving::Unsaved(StoreTimeout::for_outbox(io));
        Self {
            id,
            body,
            caller: Some(caller),
            key,
            is_restored: false,
            was_sent: false,
            saving,
            ending: None,
        }
    }

    pub(super) fn restore(key: &str, entry: &OutboxEntry) -> Self {
        let (id, body, key) = (entry.id.into(), entry.body.into(), Some([OUTBOX, key].concat()));
        Self {
            id,
            body,
            caller: None,
            key,
            is_restored: true,
            was_sent: entry.sent,
            saving: Saving::Saved,
            ending: None,
        }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn body(&self) -> &str {
        &self.body
    }

    pub fn caller(&self) -> Option<RequestId> {
        self.caller
    }

    pub fn is_stored(&self) -> bool {
        self.key.is_some()
    }

    /// Whether it comes from an earlier run.
    pub fn is_restored(&self) -> bool {
        self.is_restored
    }

    /// Whether it may have reached a server.
    pub fn was_sent(&self) -> bool {
        self.was_sent
    }

    pub fn has_ended(&self) -> bool {
        self.ending.is_some()
    }

    pub(super) fn result(&self) -> Option<&Result<Response>> {
        self.ending.as_ref().map(|ending| &ending.result)
    }

    /// Whether all that was said of it is on disk, if it is meant to be.
    pub fn is_ready(&self) -> bool {
        self.key.is_none() || self.saving == Saving::Saved
    }

    /// The Unix milliseconds at which it entered the outbox.
    pub fn stored_at(&self) -> Option<u64> {
        u64::from_str_radix(self.key.as_ref()?.strip_prefix(OUTBOX)?.get(..12)?, 16).ok()
    }

    pub(super) fn set_sent(&mut self, io: &Io, was_sent: bool) {
        if std::mem::replace(&mut self.was_sent, was_sent) != was_sent {
            self.saving = Saving::Unsaved(StoreTimeout::for_outbox(io));
        }
    }

    /// Nothing waits for the new body to be stored.
    pub(super) fn revise(&mut self, io: &mut Io, results: &mut Results, body: String) {
        self.body = body;
        if let Some(key) = &self.key {
            results.claim_mut().edit(io, |ledger| ledger.put(key, &self.to_record()));
        }
    }

    fn to_record(&self) -> Vec<u8> {
        encode(&OutboxEntry { id: &self.id, body: &self.body, sent: self.was_sent })
    }

    pub(super) fn take_caller(&mut self) -> Option<RequestId> {
        self.caller.take()
    }

    pub(super) fn end(&mut self, io: &Io, result: Result<Response>, partial: bool) {
        self.ending = Some(Ending { result, partial, number: None });
        self.saving = Saving::Unsaved(StoreTimeout::for_outbox(io));
    }

    pub(super) fn advance(&mut self, io: &mut Io, results: &mut Results) -> Progress {
        if self.key.is_none() && !(io.settings().journal && self.has_ended()) {
            return if self.has_ended() { self.answer(io, None) } else { Progress::Ready };
        }
        results.claim_mut().want(io);
        if let Some(error) = results.store_failure() {
            return self.answer(io, Some(error.clone()));
        }
        if let Saving::Unsaved(timeout) = &mut self.saving {
            if !results.claim().is_open() && timeout.is_over(io) {
                return self.answer(io, Some(results.opening_error()));
            }
            self.save(io, results);
        }
        if matches!((self.saving, results.claim().ledger()), (Saving::InCommit(commit), Some(ledger)) if ledger.is_durable(commit))
        {
            self.saving = Saving::Saved;
        }
        let Some(ending) = self.ending.as_ref().filter(|_| self.saving == Saving::Saved) else {
            return if self.saving == Saving::Saved { Progress::Ready } else { Progress::AwaitsStore };
        };
        if let Some(number) = ending.number.filter(|_| self.caller.is_some()) {
            results.outlet_mut().recorder_mut().settle_result(io, number);
        }
        self.answer(io, None)
    }

    /// Does nothing until the ledger is open.
    fn save(&mut self, io: &mut Io, results: &mut Results) {
        if !results.claim().is_open() {
            return;
        }
        if let Some(ending) = &mut self.ending {
            let mut error = ending.result.as_ref().err().cloned();
            error.iter_mut().for_each(|error| io.secrets().hide_in_error(error));
            let payload = to_json(&WriteResult {
                id: self.id.clone(),
                partial: ending.partial,
                result: ending.result.as_ref().ok().map(|result| RawJson::trusted(to_json(result))),
                error,
            });
            let item = Item { kind: ItemKind::Result, id: self.id.clone(), payload, ..Item::default() };
            ending.number = results.record(io, item, ending.partial, self.caller.is_none());
        }
        let commit = results.claim_mut().edit(io, |ledger| {
            match &self.key {
                Some(key) if self.has_ended() => ledger.delete(key),
                Some(key) => ledger.put(key, &self.to_record()),
                None => {}
            }
            ledger.hurry()
        });
        self.saving = commit.map_or(self.saving, Saving::InCommit);
    }

    /// A result that is known matters more to the caller than the failure to record it.
    fn answer(&mut self, io: &mut Io, store_error: Option<Error>) -> Progress {
        let result = self.ending.as_ref().map(|ending| ending.result.clone()).or(store_error.map(Err));
        if let Some((caller, result)) = self.caller.zip(result) {
            io.answer(caller, result);
        }
        Progress::Over
    }
}
