//! When one filter is next audited on one relay. An audit compares its last day with the relay's by NIP-77.

use crate::api::Now;
use crate::collections::{Fingerprints, fingerprint};

/// A day, and an hour for the time between two audits.
pub(crate) const AUDITED_SECONDS: u64 = 25 * 3600;
const SHORTEST_WAIT_MS: u64 = 15_000;
const LONGEST_WAIT_MS: u64 = 300_000;
/// A catch-up's last events are still on their way to the app.
const AFTER_CATCH_UP_MS: u64 = 1000;

#[derive(Clone, Default)]
pub(crate) struct AuditSchedule {
    /// `None` until the catch-up is over.
    next_at: Option<u64>,
    wait_ms: u64,
    follows_outage: bool,
    /// Ids that the relay lists and that were fetched in vain, such as outdated versions.
    fruitless: Fingerprints,
}

impl AuditSchedule {
    pub(super) fn restart(&mut self, follows_outage: bool) {
        (self.next_at, self.wait_ms, self.follows_outage) = (None, SHORTEST_WAIT_MS, follows_outage);
    }

    /// The first call after a catch-up starts the wait.
    pub fn next_at(&mut self, now: Now) -> u64 {
        *self.next_at.get_or_insert(now.after(if self.follows_outage {
            AFTER_CATCH_UP_MS
        } else {
            SHORTEST_WAIT_MS
        }))
    }

    pub fn is_fruitless(&self, id: [u8; 32]) -> bool {
        self.fruitless.contains_key(&fingerprint(id))
    }

    /// Audits grow rarer while they find nothing.
    pub fn postpone(&mut self, now: Now, has_found: bool, fruitless: Fingerprints) {
        self.wait_ms = if has_found { 0 } else { self.wait_ms * 2 }.clamp(SHORTEST_WAIT_MS, LONGEST_WAIT_MS);
        (self.next_at, self.fruitless) = (Some(now.after(self.wait_ms)), fruitless);
    }
}
