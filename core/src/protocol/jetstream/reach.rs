//! The instance's clock, so that a quiet time can count as one in which nothing was missed.

use crate::api::Now;

/// For an event that was on its way when the socket was last heard.
const MARGIN_US: u64 = 1_000_000;

#[derive(Default)]
pub(super) struct Reach {
    /// A time on the instance's clock that had passed at this monotonic time.
    anchor: Option<(u64, u64)>,
    /// A socket without pings was quiet until it was cut: that time, and until when to believe it.
    presumed: Option<(u64, u64)>,
}

impl Reach {
    pub fn anchor(&mut self, time_us: u64, now: Now) {
        (self.anchor, self.presumed) = (Some((time_us, now.monotonic_ms)), None);
    }

    pub fn has_anchor(&self) -> bool {
        self.anchor.is_some()
    }

    fn time_at(&self, monotonic_ms: u64) -> u64 {
        let passed = |(time_us, at): (u64, u64)| time_us + monotonic_ms.saturating_sub(at) * 1000;
        self.anchor.map_or(0, passed).saturating_sub(MARGIN_US)
    }

    /// Returns the instance's time until which a live session surely had nothing to send. `cut_at` is
    /// when a socket ended that had no pings to be heard by.
    pub fn note_quiet(&mut self, heard_at: u64, cut_at: Option<u64>) -> u64 {
        // The socket may have been dead for all that time, which matters only after a longer outage.
        self.presumed = cut_at.map(|at| (self.time_at(at), at + at.saturating_sub(heard_at)));
        self.time_at(heard_at)
    }

    /// The instance's time until which the last socket is taken to have been quiet, or 0.
    pub fn presumed_us(&self, now: Now) -> u64 {
        self.presumed.filter(|presumed| now.monotonic_ms <= presumed.1).map_or(0, |presumed| presumed.0)
    }
}
