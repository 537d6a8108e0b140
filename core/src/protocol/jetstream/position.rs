//! Where a stream stands. It lists only the latest few events, so each item carries one whole.

use super::frame::{Event, LATEST_TIME};
use crate::api::{Error, ErrorCode, Result};
use crate::storage::stored::jetstream::{Checkpoint, Place};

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

pub(super) struct Position(Checkpoint);

impl Position {
    pub fn at(server: u64, start_us: u64, ahead_us: u64) -> Self {
        Self(Checkpoint {
            place: Place { server, start_us, ahead_us, ..Place::default() },
            ..Checkpoint::default()
        })
    }

    pub fn read(bytes: &[u8]) -> Result<Self> {
        let position = Self(Checkpoint::read(bytes)?);
        let others = [position.0.place.start_us, position.ahead_us(), position.quiet_until_us()];
        check_stored_times(
            position.known().map(|event| event.0).chain(others).chain(position.guessed_start_us()),
        )?;
        Ok(position)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    pub fn server(&self) -> u64 {
        self.0.place.server
    }

    pub fn filter(&self) -> u64 {
        self.0.place.filter
    }

    pub fn seq(&self) -> Option<u64> {
        self.0.place.seq
    }

    pub fn start_us(&self) -> u64 {
        self.0.place.start_us
    }

    pub fn set_start(&mut self, start_us: u64) {
        self.0.place.start_us = start_us;
    }

    pub fn ahead_us(&self) -> u64 {
        self.0.place.ahead_us
    }

    pub fn quiet_until_us(&self) -> u64 {
        self.0.quiet_until_us
    }

    pub fn set_quiet_until(&mut self, time_us: u64) {
        self.0.quiet_until_us = time_us;
    }

    pub fn guessed_start_us(&self) -> Option<u64> {
        self.0.guessed_start_us
    }

    pub fn set_guessed_start(&mut self, start_us: Option<u64>) {
        self.0.guessed_start_us = start_us;
    }

    fn recent(&self) -> impl DoubleEndedIterator<Item = (u64, u128)> {
        self.0.place.recent.iter().map(unpack)
    }

    /// Every event that a resume from this position alone must recognise.
    pub fn known(&self) -> impl Iterator<Item = (u64, u128)> {
        self.recent().chain(self.0.place.strays.iter().map(unpack))
    }

    /// Notes an event that the app has had, and that the position may not have passed.
    pub fn note_stray(&mut self, identity: u128) {
        if self.known().all(|event| event.1 != identity) {
            let (noted_us, strays) = (self.newest_us() + 1, &mut self.0.place.strays);
            strays.drain(..usize::from(strays.len() >= MOST_RECENT));
            strays.push_back((noted_us, identity.to_le_bytes()));
        }
    }

    pub fn last(&self) -> Option<u128> {
        self.recent().next_back().map(|event| event.1)
    }

    pub fn lists(&self, identity: u128) -> bool {
        self.recent().any(|event| event.1 == identity)
    }

    pub fn newest_us(&self) -> u64 {
        self.recent().map(|event| event.0).max().unwrap_or(self.0.place.start_us)
    }

    /// The time of the oldest event that it lists.
    pub fn oldest_us(&self) -> u64 {
        self.recent().map(|event| event.0).min().unwrap_or(self.0.place.start_us)
    }

    /// Whether a replay that holds this known event holds all that the position has yet to pass.
    pub fn is_reached_by(&self, identity: u128, had_at: u64) -> bool {
        // A full list may have dropped earlier events of its oldest time.
        let (oldest, is_full) = (self.oldest_us(), self.0.place.recent.len() == MOST_RECENT);
        let vouches =
            |event: (u64, u128)| event.1 == identity && (self.0.place.seq.is_some() || event.0 == oldest);
        had_at < oldest + u64::from(is_full) || self.recent().any(vouches)
    }

    /// An event that was overtaken, and is still to come, is no older than this.
    pub fn earliest_us(&self) -> u64 {
        self.recent().map(|event| event.0).fold(self.0.place.start_us, u64::min)
    }

    pub fn pass(&mut self, filter: u64, event: &Event, identity: u128, now_us: u64) {
        (self.0.place.filter, self.0.place.seq) = (filter, event.seq);
        self.0.place.ahead_us = self.0.place.ahead_us.max(event.time_us.saturating_sub(now_us));
        self.0.place.recent.push_back((event.time_us, identity.to_le_bytes()));

        let reach = if event.seq.is_some() { 1 } else { REORDERED_EVENTS };
        let latest = self.recent().rev().take(reach).map(|event| event.0);
        // After a quiet spell the newest event may have overtaken others that are still to come.
        let by_count = latest.min().filter(|_| self.0.place.recent.len() >= reach).unwrap_or(0);
        let line = by_count.max(event.time_us.saturating_sub(REORDERED_US));
        self.0.place.recent.retain(|event| event.0 >= line);
        if self.0.place.recent.len() > MOST_RECENT
            && let Some((time_us, _)) = self.0.place.recent.pop_front()
        {
            self.0.place.start_us = self.0.place.start_us.max(time_us + 1);
        }
        self.0.place.start_us = self.0.place.start_us.max(line);
        if !self.0.place.strays.is_empty() {
            let earliest = self.earliest_us();
            self.0.place.strays.retain(|stray| stray.0 + REORDERED_US >= earliest);
        }
    }
}
