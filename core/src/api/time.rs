//! The host's clocks.

/// Both of the host's clocks, read at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Now {
    /// Never goes back, but may stand still while the device sleeps.
    pub monotonic_ms: u64,
    /// Unix time. It counts sleep, but may be wrong and may jump.
    pub wall_ms: u64,
}

impl Now {
    /// The larger of the two differences, so that neither a sleep nor a clock set back hides time.
    pub(crate) fn since(self, earlier: Now) -> u64 {
        let wall = self.wall_ms.saturating_sub(earlier.wall_ms);
        wall.max(self.monotonic_ms.saturating_sub(earlier.monotonic_ms))
    }

    /// The monotonic time that lies this far ahead.
    pub fn after(self, delay_ms: u64) -> u64 {
        self.monotonic_ms.saturating_add(delay_ms)
    }

    pub(crate) fn unix_seconds(self) -> u64 {
        self.wall_ms / 1000
    }

    pub(crate) fn unix_micros(self) -> u64 {
        self.wall_ms.saturating_mul(1000)
    }
}
