//! Recovering from a cursor that a wrong clock put in the instance's future.
//!
//! Such a cursor silently gives the live stream, whose events are older than was asked for. So are
//! those of a replay that starts with its whole segment, but only a replay comes twice.

use super::{Errand, Stream};
use crate::protocol::Context;
use crate::protocol::jetstream::Options;
use crate::protocol::jetstream::position::Position;

/// A live event takes less than this to arrive.
const LATENCY_US: u64 = 1_000_000;

/// The first event of a session, which was older than the cursor.
#[derive(Clone, Copy)]
pub(super) struct Early {
    identity: u128,
    time_us: u64,
    /// By the device's clock.
    arrived_us: u64,
}

#[derive(Default)]
pub(super) struct EarlyEvents {
    /// The next session shows whether this one comes again.
    retested: Option<Early>,
    /// It did.
    replayed: Option<u128>,
    backfill: Option<Errand>,
}

impl Stream {
    pub fn is_retesting(&self) -> bool {
        self.early.retested.is_some()
    }

    /// Notes an unasked event that opened a session. Returns true if the session should end for a retest.
    pub(super) fn note_early(&mut self, cx: &Context, identity: u128, time_us: u64) -> bool {
        if self.early.replayed != Some(identity) {
            self.session.early = Some(Early { identity, time_us, arrived_us: cx.io.now.unix_micros() });
        }
        // A replay that reaches a known event needs no retest, so with one to look for there is time.
        self.position.last().is_none() && self.begin_retest()
    }

    /// Returns false if the session has not begun with an event that needs one.
    pub(super) fn begin_retest(&mut self) -> bool {
        self.early.retested = self.session.early.take();
        self.early.retested.is_some()
    }

    /// Takes the first event of a session, or its lack. Returns true if the cursor has moved back.
    pub(super) fn end_retest(
        &mut self,
        cx: &mut Context,
        options: &Options,
        first: Option<(u128, bool)>,
    ) -> bool {
        let Some(early) = self.early.retested.take() else { return false };
        if first.is_some_and(|(identity, is_known)| is_known || identity == early.identity) {
            self.early.replayed = Some(early.identity);
            return false;
        }
        let had_event = self.position.last().is_some();
        let owed_us = early
            .arrived_us
            .saturating_add(self.position.ahead_us)
            .saturating_sub(self.position.earliest_us());
        let margin_us = if had_event { options.rewind_us } else { 0 };
        let start_us = early.time_us.saturating_sub(owed_us.saturating_add(margin_us));
        self.position = Position::at(self.session.server, start_us);
        (self.remembered_from_us, self.repeats.forgot) = (u64::MAX, had_event);
        self.is_start_guessed = false;
        self.checkpoint(cx, options);
        true
    }

    /// The stream is live, so this event shows how fast the device's clock is. Returns true if a
    /// start by that clock has left something out, which the next session fetches.
    pub(super) fn check_guessed_start(&mut self, cx: &Context, time_us: u64) -> bool {
        let Some(start_us) = self.position.evidence.guessed_start_us else { return false };
        let fast_by_us = cx.io.now.unix_micros().saturating_sub(time_us);
        if fast_by_us > LATENCY_US {
            self.errand =
                Some(Errand::Backfill { from_us: start_us.saturating_sub(fast_by_us), to_us: start_us });
            self.early.backfill = self.errand;
        } else {
            self.position.evidence.guessed_start_us = None;
        }
        self.errand.is_some()
    }

    /// A rewind may have dropped events of the backfill, which no replay from the position brings.
    pub(super) fn repeat_backfill(&mut self) {
        let is_owed = self.position.evidence.guessed_start_us.is_some();
        self.errand = self.errand.or(self.early.backfill.filter(|_| is_owed));
    }

    pub(super) fn end_backfill(&mut self, cx: &mut Context, options: &Options) {
        (self.errand, self.position.evidence.guessed_start_us) = (None, None);
        self.checkpoint(cx, options);
    }
}
