//! Whether a relay speaks NIP-77, as far as it has shown.

use crate::api::Now;
use crate::connection::Later;

pub(crate) struct Nip77 {
    is_allowed: bool,
    /// Its NIP-11 document lists other NIPs and not this one.
    is_unlisted: bool,
    has_answered: bool,
    retry: Later,
}

impl Nip77 {
    pub fn new(is_allowed: bool) -> Self {
        Self { is_allowed, is_unlisted: false, has_answered: false, retry: Later::default() }
    }

    pub fn set_unlisted(&mut self, is_unlisted: bool) {
        self.is_unlisted = is_unlisted;
    }

    /// The monotonic time from which it may be tried, if ever.
    pub fn next_try(&self) -> Option<u64> {
        (self.is_allowed && !self.is_unlisted).then_some(self.retry.at())
    }

    pub fn is_worth_trying(&self, now: Now) -> bool {
        self.next_try().is_some_and(|at| at <= now.monotonic_ms)
    }

    /// A relay without NIP-77 would answer a NEG-CLOSE with another notice.
    pub fn may_understand_a_close(&self, now: Now) -> bool {
        self.has_answered || self.is_worth_trying(now)
    }

    pub fn note_answer(&mut self) {
        (self.has_answered, self.retry) = (true, Later::default());
    }

    pub fn note_failure(&mut self, now: Now) {
        self.retry.postpone(now);
    }

    /// From a relay that has answered before, silence means a dying link.
    pub fn note_silence(&mut self, now: Now) {
        if !self.has_answered {
            self.note_failure(now);
        }
    }
}
