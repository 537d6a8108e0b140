//! Turns a frame that cannot be read into the range of time in which it must lie.

use super::frame::{LATEST_TIME, salvage_time};
use super::plan::{Errand, Plan};
use super::proof::Proof;
use super::strikes::{Strikes, Verdict};
use super::trail::Trail;
use crate::api::Now;

/// How long a frame of a replay waits for the event after it.
const PLACING_MS: u64 = 400;
/// For this long after a skipped frame, others are taken to be the server's too. To read again for each would stall the stream.
const RUN_MS: u64 = 10_000;

/// A range of time, with both its ends, that needs a gap.
pub(super) type Range = (u64, u64);

pub(super) enum Remedy {
    /// The frame may have been damaged on its way.
    ReadAgain,
    Skip(Option<Range>),
}

/// What the frames of one session have shown.
#[derive(Default)]
struct Session {
    /// The last event, and how many unreadable frames have been skipped since.
    last_event: Option<u128>,
    skipped_since: u128,
    /// The monotonic time of its last skip.
    skipped_at: Option<u64>,
    last_time_us: Option<u64>,
    /// A frame with no time of its own, which may be older than was asked for. The next event tells.
    /// It has the time from which its gap would run, and its deadline.
    unplaced: Option<(u64, u64)>,
}

#[derive(Default)]
pub(super) struct Unreadables {
    session: Session,
    strikes: Strikes,
    /// Where the last gap began. A replay may bring that frame again.
    last_gap_us: Option<u64>,
    /// How far the last skip over a frame that the host cannot hold went.
    skip_us: u64,
    /// From the instance that it reads now.
    has_had_live_event: bool,
}

/// The furthest that the instance's clock may have come. Only a live event shows how slow the device's is.
fn latest_us(now: Now, trail: &Trail, is_live: bool) -> u64 {
    let (position, instances) = (trail.position(), trail.instances());
    let doubt_us =
        if is_live && position.last().is_some() { instances.rewind_us } else { instances.retention_us };
    now.unix_micros().saturating_add(position.ahead_us()).saturating_add(doubt_us)
}

impl Unreadables {
    pub fn start_session(&mut self, is_failover: bool) {
        self.has_had_live_event &= !is_failover;
        if std::mem::take(&mut self.session).unplaced.is_some() {
            self.forget_gaps();
        }
    }

    /// Lets a frame that has had its gap get another.
    pub fn forget_gaps(&mut self) {
        self.strikes.forget_reports();
    }

    /// Whether this session has skipped a frame.
    pub fn has_skipped(&self) -> bool {
        self.session.skipped_at.is_some()
    }

    /// Whether any session may have.
    pub fn may_have_skipped(&self) -> bool {
        self.strikes.may_have_skipped()
    }

    pub fn note_time(&mut self, time_us: u64) {
        self.session.last_time_us = Some(time_us);
    }

    /// Returns true for the first event of the session.
    pub fn note_event(&mut self, identity: u128) -> bool {
        self.session.skipped_since = 0;
        self.session.last_event.replace(identity).is_none()
    }

    /// The stream has moved on, so no frame is blocking it.
    pub fn note_progress(&mut self, is_live: bool) {
        self.has_had_live_event |= is_live;
        self.skip_us = 0;
    }

    /// `is_certain` says that reading the frame again cannot help, and `is_live` that the replay is over.
    pub fn strike(
        &mut self,
        now: Now,
        (trail, plan, proof): (&Trail, &Plan, &mut Proof),
        frame: &str,
        is_certain: bool,
        is_live: bool,
    ) -> Remedy {
        let place = self
            .session
            .last_event
            .or(trail.position().last())
            .unwrap_or(0)
            .wrapping_add(self.session.skipped_since);
        let is_in_run = self.session.skipped_at.is_some_and(|at| now.monotonic_ms < at + RUN_MS);
        let needs_gap = match plan.errand {
            // Nothing reads a backfill twice.
            Some(errand) => matches!(errand, Errand::Backfill { .. }),
            None => match self.strikes.add(place, frame, is_certain || is_in_run) {
                Verdict::ReadAgain => return Remedy::ReadAgain,
                Verdict::Report => true,
                Verdict::Skip => {
                    proof.note_skipped_frame();
                    false
                }
            },
        };
        self.session.skipped_since += 1;
        self.session.skipped_at = Some(now.monotonic_ms);
        let is_replaying = plan.errand.is_some() || proof.is_open() || !is_live;
        Remedy::Skip(needs_gap.then(|| self.locate(now, (trail, plan, proof), frame, is_replaying)).flatten())
    }

    fn locate(
        &mut self,
        now: Now,
        (trail, plan, proof): (&Trail, &Plan, &Proof),
        frame: &str,
        is_replaying: bool,
    ) -> Option<Range> {
        let (earliest_us, last_time_us) = (trail.position().earliest_us(), self.session.last_time_us);
        match salvage_time(frame) {
            Some(time_us) if time_us < plan.asked_from_us() => self.pass_unasked(),
            // The frame may have been the one that would prove the replay, so the gap stands for that too.
            Some(time_us) if proof.is_open() => self.range(earliest_us.min(time_us), time_us),
            Some(time_us) => self.range(time_us, time_us),
            None if is_replaying || last_time_us.unwrap_or(0) < plan.floor_us => {
                let from_us =
                    last_time_us.unwrap_or(plan.asked_from_us().min(self.last_gap_us.unwrap_or(u64::MAX)));
                let from_us = if plan.by_seq { earliest_us } else { from_us.min(earliest_us) };
                self.session.unplaced.get_or_insert((from_us, now.after(PLACING_MS)));
                None
            }
            None => self.range(
                earliest_us.min(last_time_us.unwrap_or(u64::MAX)),
                latest_us(now, trail, self.has_had_live_event),
            ),
        }
    }

    /// When a frame that waits for the event after it gets its gap without one.
    pub fn placing_deadline(&self) -> Option<u64> {
        self.session.unplaced.map(|(_, deadline)| deadline)
    }

    /// Takes the time of the next event and whether the position has passed it, or the lack of one.
    pub fn place(
        &mut self,
        now: Now,
        trail: &Trail,
        plan: &Plan,
        next: Option<(u64, bool)>,
    ) -> Option<Range> {
        let (mut from_us, _) = self.session.unplaced.take()?;
        if trail.rests_on_a_guess() && self.session.last_time_us.is_none() {
            from_us = from_us.min(plan.asked_from_us().saturating_sub(trail.instances().retention_us));
        }
        match next {
            Some((time_us, _)) if time_us < plan.asked_from_us() => self.pass_unasked(),
            Some((_, true)) if !plan.is_failover && plan.errand.is_none() => None,
            Some((time_us, _)) => self.range(from_us, time_us.saturating_add(trail.instances().rewind_us)),
            None => self.range(from_us, latest_us(now, trail, self.has_had_live_event)),
        }
    }

    fn pass_unasked(&mut self) -> Option<Range> {
        self.strikes.withdraw_report();
        None
    }

    fn range(&mut self, from_us: u64, to_us: u64) -> Option<Range> {
        self.last_gap_us = Some(from_us);
        Some((from_us, to_us.max(from_us).min(LATEST_TIME)))
    }

    /// The time at which to go on after a frame that ends the socket. Its own is not known, so each skip goes further.
    pub fn skip_blocking_frame(&mut self, now: Now, trail: &Trail) -> u64 {
        let skip_us = (self.skip_us * 16).max(1_000_000);
        self.skip_us = skip_us.min(trail.instances().retention_us);
        let (newest, now_us) =
            (trail.position().newest_us(), now.unix_micros().saturating_add(trail.position().ahead_us()));
        (newest + skip_us).min(now_us).clamp(newest + 1, 2 * LATEST_TIME + 1)
    }
}
