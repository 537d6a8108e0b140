//! Which events a subscription has had, so that none is delivered twice.

use super::audit_schedule::AUDITED_SECONDS;
use crate::api::{Error, ErrorCode, Result};
use crate::protocol::nostr::versions::Versions;
use crate::protocol::seam::{Context, SubHandle};
use crate::resume::SeenWindow;
use crate::storage::{Restored, Stamp};

pub(super) struct Dedupe {
    seen: SeenWindow,
    versions: Versions,
    most_ids: usize,
    /// A relay has audited its last day, so the store keeps that day's ids.
    is_audited: bool,
}

impl Dedupe {
    pub fn new(most_ids: usize) -> Self {
        Self { seen: SeenWindow::new(most_ids), versions: Versions::default(), most_ids, is_audited: false }
    }

    pub fn restore(&mut self, restored: &Restored) -> Result<()> {
        restored.stamps.iter().for_each(|stamp| self.seen.insert(*stamp, false));
        self.versions.restore(restored)
    }

    pub fn restore_limits(&mut self, pruned_below: u64, forgotten: Option<(u64, u64)>) {
        self.seen.restore_limits(pruned_below, forgotten);
    }

    pub fn seen(&self) -> &SeenWindow {
        &self.seen
    }

    /// Whether the app has had a newer version of a replaceable event.
    pub fn is_outdated(&self, address: u128, stamp: &Stamp) -> bool {
        self.versions.is_outdated(address, stamp)
    }

    pub fn remember(&mut self, stamp: Stamp, is_live: bool) {
        self.seen.insert(stamp, is_live);
    }

    pub fn remember_version(&mut self, sub: SubHandle, address: u128, stamp: Stamp) {
        self.versions.record(address, stamp, self.most_ids, Some(sub));
    }

    pub fn note_audit(&mut self) {
        self.is_audited = true;
    }

    /// Prepares for a read from a date for which no ids were kept.
    pub fn reach_back(&mut self, cx: &mut Context, floor: u64) {
        self.warn_if_lossy(cx, |seen| seen.reach_back(floor));
    }

    pub fn holds_too_many(&self) -> bool {
        self.seen.is_due_for_pruning() || self.seen.outgrows_store()
    }

    /// Forgets ids that lie below every cursor and in no hole.
    pub fn let_ids_go(&mut self, cx: &mut Context, line: u64, holes: &[(u64, u64)]) {
        self.warn_if_lossy(cx, |seen| seen.is_due_for_pruning() && seen.prune(line, holes));
        if self.seen.outgrows_store() {
            self.seen.store_from(line.saturating_sub(if self.is_audited { AUDITED_SECONDS } else { 0 }));
        }
    }

    /// The app is told the first time that a change leaves needed ids forgotten.
    fn warn_if_lossy(&mut self, cx: &mut Context, change: impl FnOnce(&mut SeenWindow) -> bool) {
        let was_whole = self.seen.forgotten().is_none();
        if change(&mut self.seen) && was_whole {
            let message =
                "more ids are needed than dedupe keeps; older events may repeat, flagged redelivered";
            cx.report(Error::new(ErrorCode::DedupeLimit, message));
        }
    }
}
