//! What one dial asks for.

/// A dial that is not for the stream itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Errand {
    /// With no cursor, to see whether the instance is up.
    Check,
    /// With no filter, to see whether the instance still has events from this time.
    Sound { owed_from_us: u64 },
    /// For what a start by a fast clock left out.
    Backfill { from_us: u64, to_us: u64 },
}

/// It is fixed before the dial. Times are Unix microseconds on the instance's clock.
#[derive(Clone, Copy, Default)]
pub(super) struct Plan {
    /// The instance, as a checkpoint names it.
    pub server: u64,
    pub is_v2: bool,
    pub errand: Option<Errand>,
    /// The cursor in the URL.
    pub cursor: Option<u64>,
    /// That cursor is a sequence number, and not a time.
    pub by_seq: bool,
    /// It asks for no past at all.
    pub starts_live: bool,
    /// The position is another instance's.
    pub is_failover: bool,
    /// Servers replay from the start of a segment, so older events than this were not asked for.
    pub floor_us: u64,
    /// The newest time that the app has had, which the replay must show that it reaches back to.
    pub must_reach_us: Option<u64>,
    /// A replay that reaches back must hold an event that the app has had.
    pub expects_known: bool,
    /// Events up to this time may be ones that dedupe had to forget.
    pub doubtful_us: u64,
    /// An event from this time on happened after the dial.
    pub live_from_us: u64,
}

impl Plan {
    /// The time from which it asks for events.
    pub fn asked_from_us(&self) -> u64 {
        if let Some(Errand::Backfill { from_us, .. }) = self.errand { from_us } else { self.floor_us }
    }
}
