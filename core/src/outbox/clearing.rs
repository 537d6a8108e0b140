//! One call to `outbox.clear()`, which also drops any record that keeps the outbox shut, or to `outbox.cancel()`.

use super::results::Results;
use super::write::Write;
use crate::api::{ErrorCode, RequestId, Response, Result};
use crate::runtime::{Io, WriteId};
use crate::storage::StoreTimeout;

pub(super) struct Clearing {
    request: RequestId,
    /// Writes from this id on were made after the call, and stay.
    spared_from: WriteId,
    /// The id of the one write to drop.
    only: Option<String>,
    has_found: bool,
    has_erased: bool,
    timeout: StoreTimeout,
}

impl Clearing {
    pub fn new(io: &mut Io, request: RequestId, only: Option<String>) -> Self {
        Self {
            request,
            spared_from: io.fresh_id(),
            only,
            has_found: false,
            has_erased: false,
            timeout: StoreTimeout::for_outbox(io),
        }
    }

    pub fn request(&self) -> RequestId {
        self.request
    }

    /// Whether this write is one to drop.
    pub fn claims(&mut self, id: WriteId, write: &Write) -> bool {
        let is_named = self.only.as_ref().is_none_or(|only| only == write.id());
        let claims = is_named && write.is_stored() && (write.is_restored() || id < self.spared_from);
        self.has_found |= claims && !write.has_ended();
        claims
    }

    pub fn cause(&self) -> &'static str {
        if self.only.is_some() { "the write was cancelled" } else { "the outbox was cleared" }
    }

    pub fn response(&self) -> Response {
        if self.only.is_some() { Response::Found(self.has_found) } else { Response::Done }
    }

    /// Returns whether the store is open, so that writes can be dropped. It erases one that cannot be read.
    pub fn open(&mut self, io: &mut Io, results: &mut Results) -> Result<bool> {
        if let Some(error) = results.store_failure() {
            let is_unreadable = matches!(error.code, ErrorCode::StoreCorrupt | ErrorCode::StoreVersion);
            if !is_unreadable || self.only.is_some() || std::mem::replace(&mut self.has_erased, true) {
                return Err(error.clone());
            }
            results.reopen(io, true);
        }
        if !results.claim().is_open() && self.timeout.is_over(io) {
            return Err(results.opening_error());
        }
        Ok(results.claim().is_open())
    }

    /// Whether what it erased is gone from the disk.
    pub fn is_committed(&self, results: &Results) -> bool {
        !self.has_erased || results.claim().ledger().is_some_and(|ledger| ledger.has_committed())
    }
}
