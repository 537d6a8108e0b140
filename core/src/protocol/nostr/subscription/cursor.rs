//! Where to resume on a relay. docs/recovery.md explains each term.

use crate::api::Now;
use crate::protocol::nostr::config::Lookback;
use crate::protocol::nostr::relay::Heard;
use crate::storage::stored::nostr as stored;

const OVERLAP_SECONDS: u64 = 5;
/// Relays drop live frames silently under load, and a quiet hour is cheap to read again.
const QUIET_SECONDS: u64 = 3600;

#[derive(Clone, Copy, Default)]
pub(crate) struct Cursor {
    stored: stored::Cursor,
    /// The monotonic time by which the second of the newest event is over, if that came in this run.
    second_ends: u64,
}

impl Cursor {
    pub fn restore(stored: stored::Cursor) -> Self {
        Self { stored, second_ends: 0 }
    }

    pub fn to_stored(self) -> stored::Cursor {
        self.stored
    }

    /// The relay's time when it was last heard while the subscription was live.
    pub fn live_until(&self) -> Option<u64> {
        self.stored.live_until
    }

    /// Takes the relay's time at its latest frame, if there is one that counts.
    pub fn extend(&mut self, heard: Option<Heard>) {
        let Some(Heard { relay_time, monotonic_ms }) = heard else { return };
        self.stored.live_until = Some(relay_time);
        // A wall clock that steps ahead must not make it look as if that second had been outlived.
        if monotonic_ms < self.second_ends && relay_time > self.stored.last_seen_at + 1 {
            self.stored.last_seen_at = relay_time;
        }
    }

    /// The newest date seen, but never later than its arrival.
    pub fn last_seen(&self) -> Option<u64> {
        self.stored.last_seen
    }

    pub fn saw(&mut self, created_at: u64, relay_now: u64, now: Now) {
        let date = Some(created_at.min(relay_now));
        if date > self.stored.last_seen {
            (self.stored.last_seen, self.stored.last_seen_at) = (date, relay_now);
            self.second_ends = now.after(1000);
        }
    }

    /// The oldest date that an event missed from now on can have. `backdating` is for gift wraps.
    pub fn since(
        &self,
        lookback: Lookback,
        backdating: u64,
        origin: u64,
        pruned_below: u64,
        now: u64,
    ) -> u64 {
        let lowest = origin.max(pruned_below);
        let (Some(live_until), Some(last_seen)) = (self.stored.live_until, self.stored.last_seen) else {
            return lowest;
        };
        let horizon = live_until.saturating_sub(lookback.horizon_seconds + backdating);
        let quiet = horizon.min(now.saturating_sub(QUIET_SECONDS));
        let busy = last_seen.min(live_until).saturating_sub(OVERLAP_SECONDS);
        // However wrong the clock, the newest event's second is whole once we have outlived it.
        let unseen = last_seen + u64::from(live_until > self.stored.last_seen_at.saturating_add(1));
        if lookback.ignore_backdating && backdating == 0 {
            return lowest.max(busy).max(quiet.min(unseen));
        }
        let wanted = busy.min(horizon).max(quiet);
        // Reading from just after the newest event costs nothing, and needs no clock.
        lowest.max(wanted.min(unseen))
    }
}
