//! `outbox.clear()`: dropping the writes that wait, and any record that keeps the outbox shut.

use super::Engine;
use crate::delivery::{RESULTS, WriteId};
use crate::error::{ErrorCode, Result};
use crate::io::RequestId;
use crate::protocol::{Context, Immediate, unknown_request};
use crate::storage::StoreTimeout;

/// One call to `clear`.
pub(super) struct Clearing {
    request: RequestId,
    /// Writes from this id on were made after the call, and stay.
    spared_from: WriteId,
    has_erased: bool,
    timeout: StoreTimeout,
}

impl Clearing {
    /// Returns the outcome once there is one.
    fn advance(&mut self, cx: &mut Context) -> Option<Result<()>> {
        let results = cx.subs.get_mut(RESULTS)?;
        if let Some(error) = results.failure().filter(|_| results.is_broken()).cloned() {
            let is_unreadable = matches!(error.code, ErrorCode::StoreCorrupt | ErrorCode::StoreVersion);
            if !is_unreadable || std::mem::replace(&mut self.has_erased, true) {
                return Some(Err(error));
            }
            results.reopen_for_writes(&mut cx.io, cx.protocol, &cx.settings);
            results.erase_on_opening();
            return None;
        }
        if !results.is_open() {
            return self.timeout.is_over(&mut cx.io).then(|| Err(results.opening_error()));
        }
        let are_gone = cx.writes.drop_stored(&mut cx.io, self.spared_from);
        (are_gone && (!self.has_erased || results.open_ledger()?.has_committed())).then_some(Ok(()))
    }
}

impl Engine {
    pub(super) fn clear_outbox(&mut self, request: RequestId) -> Immediate {
        let cx = &mut self.cx;
        cx.reopen_failed_outbox();
        cx.subs.get_mut(RESULTS).ok_or_else(|| unknown_request("outbox.clear"))?.ensure_opening(&mut cx.io);
        let (spared_from, timeout) = (cx.io.fresh_id(), StoreTimeout::for_outbox(&mut cx.io));
        self.clearings.push(Clearing { request, spared_from, has_erased: false, timeout });
        Ok(None)
    }

    pub(super) fn tick_clearings(&mut self) {
        self.clearings.retain_mut(|clearing| {
            let Some(outcome) = clearing.advance(&mut self.cx) else { return true };
            self.cx.io.done(clearing.request, outcome.map(|()| String::from("null")));
            self.cx.io.replan = true;
            false
        });
    }
}
