//! When to try something optional again after it has failed.

use crate::api::Now;

const FIRST_WAIT_MS: u64 = 60_000;
const LONGEST_WAIT_MS: u64 = 3_600_000;

/// A wait that starts at a minute and doubles with each failure in a row, up to an hour.
#[derive(Clone, Copy, Default)]
pub(crate) struct Later {
    wait_ms: u64,
    at: u64,
}

impl Later {
    /// The monotonic time from which the next try may go.
    pub fn at(&self) -> u64 {
        self.at
    }

    pub fn has_come(&self, now: Now) -> bool {
        self.at <= now.monotonic_ms
    }

    pub fn postpone(&mut self, now: Now) {
        self.wait_ms = (self.wait_ms * 2).clamp(FIRST_WAIT_MS, LONGEST_WAIT_MS);
        self.at = now.after(self.wait_ms);
    }

    /// Waits again, half as long, since nothing has failed meanwhile.
    pub fn repeat(&mut self, now: Now) {
        self.wait_ms /= 4;
        self.postpone(now);
    }

    /// For a no that is unlikely to change soon.
    pub fn postpone_long(&mut self, now: Now) {
        self.wait_ms = LONGEST_WAIT_MS;
        self.postpone(now);
    }
}
