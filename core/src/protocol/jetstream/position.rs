//! Where a stream stands. Each item carries one, and it is enough to resume from exactly.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::frame::{Event, LATEST_TIME};
use crate::error::{Error, ErrorCode, Result};
use crate::storage::{decode_tagged, encode_tagged};

const FORMAT_1_TAG: u8 = b'j';
const TAG: u8 = b'J';
/// The legacy server reorders events where replay joins live, so a resume starts a few back.
const REORDERED_EVENTS: usize = 4;
pub(super) const REORDERED_US: u64 = 5_000_000;
const MOST_RECENT: usize = 64;

/// Refuses times that no frame can have led to, since sums of them could overflow.
pub(super) fn check_stored_times(mut times: impl Iterator<Item = u64>) -> Result<()> {
    match times.all(|time| time <= 2 * LATEST_TIME) {
        true => Ok(()),
        false => Err(Error::new(ErrorCode::StoreCorrupt, "a stored cursor is damaged")),
    }
}

fn unpack((time, identity): &(u64, [u8; 16])) -> (u64, u128) {
    (*time, u128::from_le_bytes(*identity))
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Position {
    /// Fingerprints of the instance that the times and `seq` belong to, and of the filter.
    pub server: u64,
    pub filter: u64,
    /// Every event that it has had from this time on is in `recent`.
    pub start_us: u64,
    pub seq: Option<u64>,
    /// How far the instance's clock has been seen ahead of ours.
    pub ahead_us: u64,
    /// The time and identity of the latest events.
    recent: VecDeque<(u64, [u8; 16])>,
    /// Events had out of turn, which a resume can meet. Each is dated by when it was noted.
    strays: VecDeque<(u64, [u8; 16])>,
    /// Format 2 stores these after the rest.
    #[serde(skip)]
    pub evidence: Evidence,
}

/// What is known of the stream beyond its events.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Evidence {
    /// The instance's time until which it was connected, and had nothing more to send.
    pub quiet_until_us: u64,
    /// A start that was asked for by the device's clock, until the instance's clock bears it out.
    pub guessed_start_us: Option<u64>,
}

impl Position {
    pub fn at(server: u64, start_us: u64) -> Self {
        Self { server, start_us, ..Self::default() }
    }

    pub fn read(bytes: &[u8]) -> Result<Self> {
        let position = match bytes.first() {
            Some(&FORMAT_1_TAG) => decode_tagged(FORMAT_1_TAG, bytes)?,
            _ => decode_tagged(TAG, bytes).map(|(position, evidence)| Self { evidence, ..position })?,
        };
        let Evidence { quiet_until_us, guessed_start_us } = position.evidence;
        let times = position.known().map(|event| event.0).chain([
            position.start_us,
            position.ahead_us,
            quiet_until_us,
        ]);
        check_stored_times(times.chain(guessed_start_us)).map(|()| position)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        encode_tagged(TAG, &(self, self.evidence))
    }

    fn recent(&self) -> impl DoubleEndedIterator<Item = (u64, u128)> {
        self.recent.iter().map(unpack)
    }

    /// Every event that a resume from this position alone must recognise.
    pub fn known(&self) -> impl Iterator<Item = (u64, u128)> {
        self.recent().chain(self.strays.iter().map(unpack))
    }

    /// Notes an event that the app has had, and that the position may not have passed.
    pub fn note_stray(&mut self, identity: u128) {
        if self.known().all(|event| event.1 != identity) {
            self.strays.drain(..usize::from(self.strays.len() >= MOST_RECENT));
            self.strays.push_back((self.newest_us() + 1, identity.to_le_bytes()));
        }
    }

    pub fn last(&self) -> Option<u128> {
        self.recent().next_back().map(|event| event.1)
    }

    pub fn lists(&self, identity: u128) -> bool {
        self.recent().any(|event| event.1 == identity)
    }

    pub fn newest_us(&self) -> u64 {
        self.recent().map(|event| event.0).max().unwrap_or(self.start_us)
    }

    /// The time of the oldest event that it lists.
    pub fn oldest_us(&self) -> u64 {
        self.recent().map(|event| event.0).min().unwrap_or(self.start_us)
    }

    /// Whether a replay that holds this known event holds all that the position has yet to pass.
    pub fn is_reached_by(&self, identity: u128, had_at: u64) -> bool {
        // A full list may have dropped earlier events of its oldest time.
        let (oldest, is_full) = (self.oldest_us(), self.recent.len() == MOST_RECENT);
        let vouches = |event: (u64, u128)| event.1 == identity && (self.seq.is_some() || event.0 == oldest);
        had_at < oldest + u64::from(is_full) || self.recent().any(vouches)
    }

    /// An event that was overtaken, and is still to come, is no older than this.
    pub fn earliest_us(&self) -> u64 {
        self.recent().map(|event| event.0).fold(self.start_us, u64::min)
    }

    pub fn pass(&mut self, filter: u64, event: &Event, identity: u128, now_us: u64) {
        (self.filter, self.seq) = (filter, event.seq);
        self.ahead_us = self.ahead_us.max(event.time_us.saturating_sub(now_us));
        self.recent.push_back((event.time_us, identity.to_le_bytes()));

        let reach = if event.seq.is_some() { 1 } else { REORDERED_EVENTS };
        let latest = self.recent().rev().take(reach).map(|event| event.0);
        // After a quiet spell the newest event may have overtaken others that are still to come.
        let by_count = latest.min().filter(|_| self.recent.len() >= reach).unwrap_or(0);
        let line = by_count.max(event.time_us.saturating_sub(REORDERED_US));
        self.recent.retain(|event| event.0 >= line);
        if self.recent.len() > MOST_RECENT
            && let Some((time_us, _)) = self.recent.pop_front()
        {
            self.start_us = self.start_us.max(time_us + 1);
        }
        self.start_us = self.start_us.max(line);
        if !self.strays.is_empty() {
            let earliest = self.earliest_us();
            self.strays.retain(|stray| stray.0 + REORDERED_US >= earliest);
        }
    }
}
