//! Whether a replay reaches back to the position, or leaves a gap.

use super::{Errand, Stream};
use crate::delivery::Gap;
use crate::protocol::Context;
use crate::protocol::jetstream::Options;
use crate::protocol::jetstream::frame::Event;
use crate::time::Now;

/// For an event that was on its way when the socket was last heard.
const MARGIN_US: u64 = 1_000_000;

/// What is known of how far back the instance reaches.
#[derive(Default)]
pub(super) struct Reach {
    /// A time on the instance's clock that had passed at this monotonic time.
    anchor: Option<(u64, u64)>,
    /// A socket without pings was quiet until it was cut: that time, and until when to believe it.
    presumed: Option<(u64, u64)>,
    /// What a look at the instance's oldest event has just shown.
    pub reaches: Option<bool>,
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
}

impl Stream {
    /// Records that a live session had nothing to send until it was last heard. `cut_at` is when a
    /// socket ended that had no pings to be heard by.
    pub fn note_quiet(&mut self, cx: &mut Context, options: &Options, heard_at: u64, cut_at: Option<u64>) {
        let is_whole = self.session.unproven_us.is_none()
            || !self.session.expects_known && !self.session.was_told_outdated;
        if !self.session.is_live || !is_whole || self.session.errand.is_some() {
            return;
        }
        let evidence = &mut self.position.evidence;
        evidence.quiet_until_us = evidence.quiet_until_us.max(self.reach.time_at(heard_at));
        // The socket may have been dead for all that time, which matters only after a longer outage.
        self.reach.presumed = cut_at.map(|at| (self.reach.time_at(at), at + at.saturating_sub(heard_at)));
        self.checkpoint(cx, options);
    }

    /// The instance will not show its oldest event, so nothing speaks against a gap.
    pub fn give_up_sounding(&mut self) {
        (self.errand, self.reach.reaches) = (None, Some(false));
    }

    /// The instance's time until which no event is owed.
    pub(super) fn owed_from_us(&self) -> u64 {
        self.position.newest_us().max(self.position.evidence.quiet_until_us).max(self.session.presumed_us)
    }

    pub(super) fn presumed_us(&self, now: Now) -> u64 {
        self.reach.presumed.filter(|presumed| now.monotonic_ms <= presumed.1).map_or(0, |presumed| presumed.0)
    }

    /// Whether the cursor is older than servers keep, so that an empty replay is no surprise.
    pub fn has_expired(&self, cx: &Context, options: &Options) -> bool {
        self.session.was_told_outdated
            || cx.io.now.unix_micros().saturating_sub(self.position.newest_us()) > options.retention_us
    }

    /// Reports a gap if the replay has passed what we had without touching it. Returns false if the
    /// session must end for a look at the instance's oldest event.
    pub(super) fn prove(
        &mut self,
        cx: &mut Context,
        options: &Options,
        event: &Event,
        identity: u128,
    ) -> bool {
        let (Some(newest), time_us) = (self.session.unproven_us, event.time_us) else { return true };
        let (session, oldest) = (&mut self.session, self.position.oldest_us());
        // One that was acknowledged out of order says nothing of those before it.
        let had_at = self.seen.find(identity);
        let touches = had_at.is_some_and(|had_at| self.position.is_reached_by(identity, had_at));
        // Another instance's times prove nothing until they are a whole rewind later.
        let may_be_old = had_at.is_some() || time_us <= newest || self.strikes.may_have_skipped();
        session.is_undecided |= session.is_failover && may_be_old;
        let is_patient = session.expects_known && (session.is_undecided || session.doubtful_us > 0);
        // The event that we have may follow others of its time: any, or those with lower numbers.
        let may_precede = session.expects_known
            && time_us == oldest
            && self.position.seq.is_none_or(|last| event.seq.is_some_and(|seq| seq < last));
        if !touches && (may_precede || is_patient && time_us.saturating_sub(options.rewind_us) <= newest) {
            return true;
        }
        // Lost events may share their time with the first that is left.
        let starts_late = match session.expects_known {
            true => time_us >= oldest,
            false => time_us > newest && self.has_expired(cx, options),
        };
        let is_whole = if touches || !starts_late {
            Some(true)
        } else {
            self.is_late_start_harmless(cx, options, event)
        };
        let Some(is_whole) = is_whole else {
            // What is owed is known by the last instance's clock.
            let margin_us = if self.session.is_failover { options.rewind_us } else { 0 };
            self.errand = Some(Errand::Sound { owed_from_us: self.owed_from_us().saturating_sub(margin_us) });
            return false;
        };
        self.session.unproven_us = None;
        if !is_whole {
            let is_proven =
                self.session.expects_known && self.session.was_told_outdated && self.owed_from_us() == newest;
            let from = if self.position.seq.is_some() { oldest } else { self.position.earliest_us() };
            let gap = Gap::between(from, time_us, "cursorTooOld", &options.urls[self.server]);
            self.gap(cx, &Gap { suspected: !is_proven, ..gap });
        } else if !self.session.is_failover && (touches || !starts_late) {
            self.session.successor.take_if(|successor| successor.last().is_none());
        }
        true
    }

    /// The last event may be gone because it is old or was superseded, with nothing after it lost.
    /// Nothing means that a look at the instance's oldest event could tell.
    fn is_late_start_harmless(&self, cx: &Context, options: &Options, event: &Event) -> Option<bool> {
        let (session, now_us) = (&self.session, cx.io.now.unix_micros());
        let (newest, owed_from) = (self.position.newest_us(), self.owed_from_us());
        if session.is_v2 && !session.was_told_outdated {
            return Some(true);
        }
        // The session that looked quiet had stalled.
        if event.time_us <= owed_from {
            return Some(false);
        }
        let is_explained = |age_us: u64| now_us.saturating_sub(age_us) > options.retention_us;
        let expired_while_quiet = !session.is_v2 && is_explained(newest) && !is_explained(owed_from);
        match session.reaches {
            Some(reaches) => Some(reaches || expired_while_quiet),
            None if owed_from > newest || !session.is_v2 => None,
            None => Some(false),
        }
    }
}
