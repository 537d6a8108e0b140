//! Keeping requests within a server's allowance of so many in a window of time.

use std::collections::VecDeque;

use super::later::Later;
use crate::api::Now;

pub(crate) struct Pacer {
    allowance: usize,
    full_allowance: usize,
    /// When a lowered allowance is doubled again.
    recovery: Later,
    window_ms: u64,
    sent_at: VecDeque<u64>,
    hold_until: u64,
}

impl Pacer {
    pub fn new(allowance: usize, window_ms: u64) -> Self {
        // The network bunches frames, so the server sees them closer together than they left.
        let window_ms = window_ms + window_ms / 10;
        let (recovery, sent_at) = Default::default();
        Self { allowance, full_allowance: allowance, recovery, window_ms, sent_at, hold_until: 0 }
    }

    /// The monotonic time at which to ask again. If it has come, a request may go.
    pub fn free_at(&mut self, now: Now) -> u64 {
        if self.allowance < self.full_allowance && self.recovery.has_come(now) {
            self.allowance = (self.allowance * 2).min(self.full_allowance);
            self.recovery.repeat(now);
        }
        while self.sent_at.len() >= self.allowance {
            if self.sent_at[0] + self.window_ms > now.monotonic_ms {
                let rises_at =
                    if self.allowance < self.full_allowance { self.recovery.at() } else { u64::MAX };
                return rises_at.min(self.sent_at[0] + self.window_ms);
            }
            self.sent_at.pop_front();
        }
        self.hold_until
    }

    /// The same for a request that must leave so many fifths of the allowance to others.
    pub fn spare_at(&self, fifths: usize) -> u64 {
        let oldest = self.sent_at.len().checked_sub(self.allowance - self.allowance / 5 * fifths);
        oldest.map_or(0, |oldest| self.sent_at[oldest] + self.window_ms)
    }

    pub fn spend(&mut self, now: Now) {
        self.sent_at.drain(..usize::from(self.sent_at.len() >= self.full_allowance));
        self.sent_at.push_back(now.monotonic_ms);
    }

    /// The server refused a request for coming too fast.
    pub fn slow_down(&mut self, now: Now, wait_ms: Option<u64>) {
        const SLOWEST: usize = 4;
        // One burst draws many refusals, which should halve the allowance only once.
        if self.hold_until <= now.monotonic_ms {
            self.allowance = (self.allowance / 2).max(SLOWEST.min(self.allowance));
            self.recovery.postpone(now);
        }
        self.hold_until = now.after(wait_ms.unwrap_or(self.window_ms));
    }
}
