//! Recovering from a cursor that a wrong clock put in the instance's future.
//!
//! Such a cursor silently gives the live stream, whose events are older than was asked for. So are
//! those of a replay that starts with its whole segment. Only a replay comes twice, so a second dial,
//! the retest, tells them apart.

use super::plan::Errand;
use super::trail::Trail;
use crate::api::Now;
use crate::protocol::seam::Context;

/// A live event takes less than this to arrive.
const LATENCY_US: u64 = 1_000_000;

/// The first event of a session, which was older than the cursor.
#[derive(Clone, Copy)]
struct Early {
    /// The instance, by whose clock its time is.
    server: u64,
    identity: u128,
    time_us: u64,
    /// The time of the last event of that session.
    last_us: u64,
    /// By the device's clock.
    arrived_us: u64,
}

/// The first event of a retest.
pub(super) struct First {
    pub identity: u128,
    pub time_us: u64,
    /// It is known, or an unreadable frame came before it that may have been.
    pub may_be_had: bool,
}

#[derive(Default)]
pub(super) struct ClockCheck {
    /// This session has begun with it, and has sent nothing since that was asked for.
    suspect: Option<Early>,
    /// The next session shows whether this one comes again.
    retested: Option<Early>,
    /// An early event that did come again.
    replayed: Option<u128>,
    backfill: Option<Errand>,
}

impl ClockCheck {
    pub fn is_retesting(&self) -> bool {
        self.retested.is_some()
    }

    pub fn clear_suspect(&mut self) {
        self.suspect = None;
    }

    /// Notes an unasked event that opened a session.
    pub fn note_early(&mut self, now: Now, server: u64, identity: u128, time_us: u64) {
        if self.replayed != Some(identity) {
            self.suspect =
                Some(Early { server, identity, time_us, last_us: time_us, arrived_us: now.unix_micros() });
        }
    }

    /// Notes an unasked event that followed it.
    pub fn note_unasked(&mut self, time_us: u64) {
        self.suspect.iter_mut().for_each(|early| early.last_us = early.last_us.max(time_us));
    }

    /// Returns true if the session should end for a retest.
    pub fn begin_retest(&mut self) -> bool {
        self.retested = self.suspect.take();
        self.is_retesting()
    }

    /// Takes the first event of a session, or the lack of one. Returns true if the cursor has moved back.
    pub fn end_retest(&mut self, cx: &mut Context, trail: &mut Trail, first: Option<First>) -> bool {
        let Some(early) = self.retested.take() else { return false };
        // A live stream sends only what is later than all that it has sent before.
        let is_replay = |first: First| {
            first.may_be_had || first.identity == early.identity || first.time_us <= early.last_us
        };
        if first.is_some_and(is_replay) {
            self.replayed = Some(early.identity);
            return false;
        }
        let position = trail.position();
        let had_event = position.last().is_some();
        let owed_us =
            early.arrived_us.saturating_add(position.ahead_us()).saturating_sub(position.earliest_us());
        let margin_us = if had_event { trail.instances().rewind_us } else { 0 };
        trail.repeats().set_forgot(had_event);
        trail.restart_at(cx, early.server, early.time_us.saturating_sub(owed_us.saturating_add(margin_us)));
        true
    }

    /// Returns true if this live event is the first of all, and shows that the start must move back.
    /// Nothing has been delivered yet, so the events can still come in order.
    pub fn correct_guessed_start(
        &self,
        cx: &mut Context,
        trail: &mut Trail,
        server: u64,
        time_us: u64,
    ) -> bool {
        let fast_by_us = cx.now().unix_micros().saturating_sub(time_us);
        let is_wrong = fast_by_us > LATENCY_US && trail.seen().len() == 0;
        let Some(start_us) = trail.position().guessed_start_us().filter(|_| is_wrong) else { return false };
        trail.restart_at(cx, server, start_us.saturating_sub(fast_by_us));
        true
    }

    /// A live event shows how fast the device's clock is. Returns the dial for what a start by that clock left out.
    pub fn check_guessed_start(&mut self, now: Now, trail: &mut Trail, time_us: u64) -> Option<Errand> {
        let start_us = trail.position().guessed_start_us()?;
        let fast_by_us = now.unix_micros().saturating_sub(time_us);
        if fast_by_us <= LATENCY_US {
            trail.position_mut().set_guessed_start(None);
            return None;
        }
        self.backfill =
            Some(Errand::Backfill { from_us: start_us.saturating_sub(fast_by_us), to_us: start_us });
        self.backfill
    }

    /// A rewind may have dropped events of the backfill, which no replay from the position brings.
    pub fn owed_backfill(&self, trail: &Trail) -> Option<Errand> {
        self.backfill.filter(|_| trail.position().guessed_start_us().is_some())
    }
}
