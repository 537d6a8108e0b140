//! One call to `outbox.clear()`: drop the writes that wait, and any record that keeps the outbox shut.

use super::results::Results;
use crate::api::{ErrorCode, RequestId, Result};
use crate::runtime::{Io, WriteId};
use crate::storage::StoreTimeout;

pub(super) struct Clearing {
    request: RequestId,
    /// Writes from this id on were made after the call, and stay.
    spared_from: WriteId,
    has_erased: bool,
    timeout: StoreTimeout,
}

impl Clearing {
    pub fn new(io: &mut Io, request: RequestId) -> Self {
        Self { request, spared_from: io.fresh_id(), has_erased: false, timeout: StoreTimeout::for_outbox(io) }
    }

    pub fn request(&self) -> RequestId {
        self.request
    }

    pub fn spared_from(&self) -> WriteId {
        self.spared_from
    }

    /// Returns whether the store is open, so that writes can be dropped. It erases one that cannot be read.
    pub fn open(&mut self, io: &mut Io, results: &mut Results) -> Result<bool> {
        if let Some(error) = results.store_failure() {
            let is_unreadable = matches!(error.code, ErrorCode::StoreCorrupt | ErrorCode::StoreVersion);
            if !is_unreadable || std::mem::replace(&mut self.has_erased, true) {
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
