use std::collections::VecDeque;

use super::Later;
use crate::io::Io;

/// Keeps requests within a server's allowance of so many per window.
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

    /// Whether a request may go now. If not, the timer is set for when one may.
    pub fn has_room(&mut self, io: &mut Io) -> bool {
        if self.allowance < self.full_allowance && self.recovery.has_come(io.now) {
            self.allowance = (self.allowance * 2).min(self.full_allowance);
            self.recovery.repeat(io.now);
        }
        while self.sent_at.len() >= self.allowance {
            if !io.due(self.sent_at[0] + self.window_ms) {
                return false;
            }
            self.sent_at.pop_front();
        }
        io.due(self.hold_until)
    }

    pub fn spend(&mut self, io: &Io) {
        self.sent_at.drain(..usize::from(self.sent_at.len() >= self.full_allowance));
        self.sent_at.push_back(io.now.monotonic_ms);
    }

    /// The server refused a request for coming too fast.
    pub fn slow_down(&mut self, io: &mut Io, wait_ms: Option<u64>) {
        const SLOWEST: usize = 4;
        // One burst draws many refusals, which are one lesson.
        if self.hold_until <= io.now.monotonic_ms {
            self.allowance = (self.allowance / 2).max(SLOWEST.min(self.allowance));
            self.recovery.postpone(io.now);
        }
        self.hold_until = io.deadline(wait_ms.unwrap_or(self.window_ms));
    }
}
