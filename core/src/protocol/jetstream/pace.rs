//! Finds that a stream is live without trusting the device's clock.

use crate::api::Now;

const SPAN_MS: u64 = 2000;
const TOLERANCE_MS: u64 = 250;

/// A replay gains on the present. A live stream's times advance just as fast as time passes.
#[derive(Default)]
pub(super) struct Pace {
    /// An event's time, and the monotonic time of its arrival.
    mark: Option<(u64, u64)>,
}

impl Pace {
    /// Returns true if the stream has kept pace since an event that came a while ago.
    pub fn is_live(&mut self, now: Now, time_us: u64) -> bool {
        let (marked_us, marked_at) = *self.mark.get_or_insert((time_us, now.monotonic_ms));
        let passed_ms = now.monotonic_ms - marked_at;
        if passed_ms < SPAN_MS {
            return false;
        }
        self.mark = Some((time_us, now.monotonic_ms));
        (time_us.saturating_sub(marked_us) / 1000).abs_diff(passed_ms) <= TOLERANCE_MS
    }
}
