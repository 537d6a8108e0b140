//! Whether one replay reaches back to the position, or leaves a gap.

use super::frame::Event;
use super::plan::{Errand, Plan};
use super::position::Position;
use super::trail::Trail;
use crate::api::{Gap, GapReason, Now};

pub(super) enum Verdict {
    /// Nothing is missing, or that cannot be said yet.
    GoOn,
    Gap(Gap),
    /// Only this dial, for the instance's oldest event, can tell.
    Ask(Errand),
}

#[derive(Default)]
pub(super) struct Proof {
    plan: Plan,
    /// The newest time had before the dial, until the replay shows whether it reaches back to it.
    unproven_us: Option<u64>,
    /// The position by this replay alone. After a failover or a gap it takes over at the first new event.
    successor: Option<Position>,
    /// The replay has begun with events that show neither that it reaches back nor the opposite.
    is_undecided: bool,
    was_told_outdated: bool,
    /// Whether the instance still has events from the time that is owed, if the dial before has looked.
    reaches: Option<bool>,
    /// The last socket is taken to have been quiet until this time.
    presumed_us: u64,
}

impl Proof {
    pub fn new(plan: Plan, position: &Position, reaches: Option<bool>, presumed_us: u64) -> Self {
        let needs_successor = !plan.by_seq && (plan.is_failover || plan.must_reach_us.is_some());
        let ahead_us = if plan.is_failover { 0 } else { position.ahead_us() };
        let successor = needs_successor.then(|| Position::at(plan.server, plan.floor_us, ahead_us));
        Self { plan, unproven_us: plan.must_reach_us, successor, reaches, presumed_us, ..Self::default() }
    }

    pub fn is_open(&self) -> bool {
        self.unproven_us.is_some()
    }

    /// Whether a quiet session can be believed to have sent everything.
    pub fn allows_quiet(&self) -> bool {
        !self.is_open() || !self.plan.expects_known && !self.was_told_outdated
    }

    pub fn was_told_outdated(&self) -> bool {
        self.was_told_outdated
    }

    pub fn note_outdated(&mut self) {
        self.was_told_outdated = true;
    }

    /// A frame was skipped, and it may have been the event that would prove the replay.
    pub fn note_skipped_frame(&mut self) {
        self.is_undecided = true;
    }

    /// A gap for an unreadable frame covers whatever the proof could have found.
    pub fn waive(&mut self) {
        self.unproven_us.take_if(|_| !self.plan.by_seq);
    }

    /// Whether the cursor is older than servers keep, so that an empty replay is no surprise.
    pub fn has_expired(&self, now: Now, trail: &Trail) -> bool {
        self.was_told_outdated
            || now.unix_micros().saturating_sub(trail.position().newest_us()) > trail.instances().retention_us
    }

    /// The instance's time until which no event is owed.
    fn owed_from_us(&self, position: &Position) -> u64 {
        position.newest_us().max(position.quiet_until_us()).max(self.presumed_us)
    }

    pub fn has_successor(&self) -> bool {
        self.successor.is_some()
    }

    pub fn pass_successor(&mut self, filter: u64, event: &Event, identity: u128, now_us: u64) {
        if let Some(successor) = &mut self.successor {
            successor.pass(filter, event, identity, now_us);
        }
    }

    /// The newest time had before the dial, while the old position must stand because a successor is unproven.
    pub fn standing_us(&self) -> Option<u64> {
        self.unproven_us.filter(|_| self.has_successor())
    }

    pub fn take_successor(&mut self) -> Option<Position> {
        self.successor.take()
    }

    /// Judges the replay by its next event. `may_have_skipped` says that some frame has been unreadable.
    pub fn judge(
        &mut self,
        now: Now,
        trail: &Trail,
        (event, identity): (&Event, u128),
        may_have_skipped: bool,
        server: &str,
    ) -> Verdict {
        let (Some(newest), time_us) = (self.unproven_us, event.time_us) else { return Verdict::GoOn };
        let (plan, position, rewind_us) = (self.plan, trail.position(), trail.instances().rewind_us);
        let oldest = position.oldest_us();
        // An event that was acknowledged out of order says nothing of those before it.
        let had_at = trail.seen().find(identity);
        // A create that is sent again after a `sync` has a known key and a later time.
        let is_sent_again = self.was_told_outdated && !plan.is_failover && time_us > newest;
        let touches = !is_sent_again && had_at.is_some_and(|had_at| position.is_reached_by(identity, had_at));
        // Another instance's times prove nothing until they are a whole rewind later.
        self.is_undecided |= plan.is_failover && (had_at.is_some() || time_us <= newest || may_have_skipped);
        let is_patient = plan.expects_known && (self.is_undecided || plan.doubtful_us > 0);
        // The known event may follow others of its time: any, or those with lower numbers.
        let may_precede = plan.expects_known
            && time_us == oldest
            && position.seq().is_none_or(|last| event.seq.is_some_and(|seq| seq < last));
        if !touches && (may_precede || is_patient && time_us.saturating_sub(rewind_us) <= newest) {
            return Verdict::GoOn;
        }
        // Lost events may share their time with the first that is left.
        let starts_late = !touches
            && if plan.expects_known {
                time_us >= oldest
            } else {
                time_us > newest && self.has_expired(now, trail)
            };
        let was_quiet_until_us = self.owed_from_us(position);
        // An event from within that time shows that the session which looked quiet had stalled.
        let owed_from_us = match time_us {
            // Lost events may share the time of those that are listed, so only an older one vouches for them.
            _ if time_us <= newest => position.earliest_us(),
            _ if time_us <= was_quiet_until_us => newest,
            _ => was_quiet_until_us,
        };
        let Some(is_whole) = (if starts_late {
            self.is_late_start_harmless(now, trail, time_us, owed_from_us)
        } else {
            Some(true)
        }) else {
            // What is owed is known by the last instance's clock.
            let margin_us = if plan.is_failover { rewind_us } else { 0 };
            return Verdict::Ask(Errand::Sound { owed_from_us: owed_from_us.saturating_sub(margin_us) });
        };
        self.unproven_us = None;
        if is_whole {
            self.successor
                .take_if(|successor| !plan.is_failover && !starts_late && successor.last().is_none());
            return Verdict::GoOn;
        }
        let is_proven = plan.expects_known && self.was_told_outdated && was_quiet_until_us == newest;
        let from = if position.seq().is_some() { oldest } else { position.earliest_us() };
        Verdict::Gap(Gap {
            suspected: !is_proven,
            ..Gap::between(from, time_us, GapReason::CursorTooOld, server)
        })
    }

    /// Judges a backfill by its first event. Only v2 says when it starts late, so the others need a look.
    pub fn judge_backfill(&self, first_us: u64, server: &str) -> Verdict {
        let Some(Errand::Backfill { from_us, .. }) = self.plan.errand else { return Verdict::GoOn };
        let reaches = if self.plan.is_v2 { Some(!self.was_told_outdated) } else { self.reaches };
        match reaches {
            _ if first_us < from_us => Verdict::GoOn,
            Some(true) => Verdict::GoOn,
            Some(false) => Verdict::Gap(Gap::between(from_us, first_us, GapReason::CursorTooOld, server)),
            None => Verdict::Ask(Errand::Sound { owed_from_us: from_us }),
        }
    }

    /// The last event may be gone because it is old or was superseded, with nothing after it lost.
    /// `None` means that a look at the instance's oldest event could tell.
    fn is_late_start_harmless(&self, now: Now, trail: &Trail, first_us: u64, owed_from: u64) -> Option<bool> {
        let newest = trail.position().newest_us();
        if self.plan.is_v2 && !self.was_told_outdated {
            return Some(true);
        }
        if first_us <= newest {
            return if self.plan.is_v2 { Some(false) } else { self.reaches };
        }
        let has_expired =
            |time_us: u64| now.unix_micros().saturating_sub(time_us) > trail.instances().retention_us;
        let expired_while_quiet = !self.plan.is_v2 && has_expired(newest) && !has_expired(owed_from);
        match self.reaches {
            Some(reaches) => Some(reaches || expired_while_quiet),
            None if owed_from > newest || !self.plan.is_v2 => None,
            None => Some(false),
        }
    }
}
