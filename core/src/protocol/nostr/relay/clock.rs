//! A relay's apparent time, so that a fast device clock moves no cursor ahead.

use std::collections::VecDeque;

use crate::api::Now;

/// When a relay's frame arrived.
#[derive(Clone, Copy)]
pub(crate) struct Heard {
    pub relay_time: u64,
    pub monotonic_ms: u64,
}

#[derive(Default)]
pub(crate) struct RelayClock {
    /// `created_at` minus arrival, for the latest live events.
    offsets: VecDeque<i64>,
    median: i64,
    /// The offset of the latest events that agree, how many seconds they arrived in, and the last of those.
    steady: (i64, u32, u64),
    /// The distance between the device's two clocks when the offsets were taken.
    device_drift_ms: i64,
}

impl RelayClock {
    const SAMPLES: usize = 9;
    const JUMP_MS: u64 = 30_000;
    /// An event may be dated back, but those of so many seconds are hardly all dated back alike.
    const STEADY_SECONDS: u32 = 3;

    fn drift(now: Now) -> i64 {
        now.wall_ms as i64 - now.monotonic_ms as i64
    }

    pub fn sample(&mut self, created_at: u64, arrival: Now) {
        if Self::drift(arrival).abs_diff(self.device_drift_ms) > Self::JUMP_MS {
            *self = Self { device_drift_ms: Self::drift(arrival), ..Self::default() };
        }
        self.offsets.drain(..usize::from(self.offsets.len() == Self::SAMPLES));
        let (offset, second) = (created_at as i64 - arrival.unix_seconds() as i64, arrival.unix_seconds());
        self.offsets.push_back(offset);
        self.steady = match self.steady {
            (first, seconds, last) if first.abs_diff(offset) <= 1 => {
                (first, seconds.saturating_add(u32::from(second != last)), second)
            }
            _ => (offset, 1, second),
        };
        let has_half_below = |offset: &i64| {
            self.offsets.iter().filter(|other| *other <= offset).count() * 2 >= self.offsets.len()
        };
        self.median = self.offsets.iter().copied().filter(has_half_below).min().unwrap_or(0);
    }

    pub fn steady_seconds(&self) -> u32 {
        self.steady.1
    }

    /// By how many seconds the device's clock is fast, if live events leave little doubt of it.
    pub fn sure_lead(&self) -> Option<u64> {
        let (offset, seconds, _) = self.steady;
        (seconds >= Self::STEADY_SECONDS && offset < -5).then(|| offset.unsigned_abs() + 1)
    }

    /// Never later than the device's own time.
    pub fn read(&self, now: Now) -> u64 {
        // The wall clock may have been stepped ahead since, so that time does not count.
        let stepped =
            if self.offsets.is_empty() { 0 } else { (Self::drift(now) - self.device_drift_ms).max(0) / 1000 };
        now.unix_seconds().saturating_add_signed((self.median - stepped).min(0))
    }
}
