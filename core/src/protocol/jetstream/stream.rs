//! One subscription's events: which are new, which are live, and which end their session.

use super::outflow::Outflow;
use std::sync::Arc;

use super::clock::{ClockCheck, First};
use super::dialer::Dialer;
use super::filter::Filter;
use super::frame::{Body, Event};
use super::instances::{Instances, server_id};
use super::liveness::Liveness;
use super::plan::{Errand, Plan};
use super::proof::{Proof, Verdict};
use super::reach::Reach;
use super::redial::SeqTrust;
use super::resyncs::Identity;
use super::trail::Trail;
use super::unreadable::{Range, Remedy, Unreadables};
use crate::api::{Close, Gap, GapReason, Result, Source, SubId};
use crate::delivery::Rewind;
use crate::protocol::seam::Context;
use crate::runtime::{LinkId, Part};
use crate::storage::{Restored, Stamp};

/// What becomes of the socket.
#[derive(PartialEq, Eq)]
pub(super) enum Session {
    GoesOn,
    /// The next dial should follow at once.
    IsOver,
}

impl Session {
    fn over_if(is_over: bool) -> Self {
        if is_over { Self::IsOver } else { Self::GoesOn }
    }
}

pub(super) struct Stream {
    filter: Filter,
    trail: Trail,
    dialer: Dialer,
    reach: Reach,
    clock: ClockCheck,
    unreadables: Unreadables,
    /// Unix microseconds when it was last known to be live.
    live_until_us: u64,
    /// The rest is of the current session.
    plan: Plan,
    proof: Proof,
    liveness: Liveness,
    /// It has sent an event that was asked for, so any older one that follows is news.
    has_reached_floor: bool,
}

impl Stream {
    pub fn new(cx: &Context, sub: SubId, instances: &Arc<Instances>, filter: Filter) -> Self {
        let (start_us, starts_now) =
            (filter.cursor().unwrap_or(cx.now().unix_micros()), filter.cursor().is_none());
        let (mut reach, clock, unreadables, plan, proof, liveness) = <(Reach, _, _, _, _, _)>::default();
        if starts_now {
            reach.anchor(start_us, cx.now());
        }
        let (trail, dialer) = (
            Trail::new(sub, instances.clone(), start_us, starts_now),
            Dialer::new(instances.clone(), starts_now),
        );
        Self {
            filter,
            trail,
            dialer,
            reach,
            clock,
            unreadables,
            live_until_us: 0,
            plan,
            proof,
            liveness,
            has_reached_floor: false,
        }
    }

    pub fn sub(&self) -> SubId {
        self.trail.sub()
    }

    pub fn wake(&self, cx: &mut Context) {
        cx.wake(Part { stage: 0, id: self.sub() });
    }

    pub fn filter(&self) -> &Filter {
        &self.filter
    }

    pub fn server(&self) -> &Arc<str> {
        self.dialer.server()
    }

    /// Whether the next dial is for something else than the stream.
    pub fn has_errand(&self) -> bool {
        self.dialer.has_errand()
    }

    pub fn is_v2(&self) -> bool {
        self.plan.is_v2
    }

    pub fn remembered_ids(&self) -> usize {
        self.trail.seen().len()
    }

    pub fn restore(&mut self, cx: &mut Context, restored: &Restored) -> Result<()> {
        self.trail.restore(cx, restored)?;
        if restored.checkpoint.is_some() {
            self.reach = Reach::default();
            self.dialer.restore(self.trail.position(), self.filter.fingerprint());
        }
        Ok(())
    }

    /// Returns whether the new filter needs another socket.
    pub fn set_filter(&mut self, filter: Filter) -> bool {
        let old = std::mem::replace(&mut self.filter, filter);
        let has_changed = old.fingerprint() != self.filter.fingerprint()
            || old.matches_nothing() != self.filter.matches_nothing();
        if has_changed {
            self.trail.note_new_filter();
            self.dialer.note_new_filter();
            self.reach = Reach::default();
            self.liveness.set_live(false);
        }
        has_changed
    }

    pub fn rewind(&mut self, rewind: &Rewind) {
        self.trail.rewind(rewind);
        // The quiet after the events that are owed again says nothing of them.
        self.reach = Reach::default();
        self.dialer.note_rewind(self.clock.owed_backfill(&self.trail));
        // The gap for a skipped frame may have been dropped with the buffer.
        self.unreadables.forget_gaps();
    }

    fn skip_to(&mut self, cx: &mut Context, time_us: u64, reason: GapReason) {
        cx.sub(self.sub()).push_gap(Gap::between(
            self.trail.position().newest_us(),
            time_us - 1,
            reason,
            self.server(),
        ));
        self.trail.restart_at(cx, server_id(self.dialer.server()), time_us);
    }

    /// Starts a session.
    pub fn plan_dial(&mut self, cx: &mut Context, is_v2: bool) -> Plan {
        let line = cx
            .sub(self.sub())
            .max_catch_up_ms()
            .map_or(0, |most_ms| cx.now().unix_micros().saturating_sub(most_ms * 1000));
        if self.trail.position().newest_us().max(self.live_until_us) < line {
            self.skip_to(cx, line, GapReason::MaxCatchUp);
        }
        self.trail.repeats().start_session();
        self.clock.clear_suspect();
        self.plan = self.dialer.plan(cx, &mut self.trail, self.filter.fingerprint(), is_v2);
        self.unreadables.start_session(self.plan.is_failover);
        self.proof = Proof::new(
            self.plan,
            self.trail.position(),
            self.dialer.take_sounding(),
            self.reach.presumed_us(cx.now()),
        );
        (self.liveness, self.has_reached_floor) = (Liveness::default(), false);
        self.liveness.set_live(self.plan.starts_live);
        self.plan
    }

    pub fn handle_opened(&mut self, cx: &mut Context, can_ping: bool) -> Session {
        if self.plan.errand == Some(Errand::Check) {
            self.dialer.set_seq_trust(SeqTrust::LastTry);
            return Session::IsOver;
        }
        self.liveness.note_opened(cx.now(), can_ping);
        self.dialer.note_accepted();
        if self.liveness.is_live() {
            self.liveness.go_live(cx, &mut self.trail);
        }
        Session::GoesOn
    }

    /// Records that a live session had nothing to send until it was last heard.
    pub fn note_quiet(&mut self, cx: &mut Context, heard_at: u64, cut_at: Option<u64>) {
        let is_past_scan = self.plan.starts_live || self.liveness.is_past_scan(cut_at.unwrap_or(heard_at));
        let is_read_out = self.liveness.is_live() && is_past_scan && !self.liveness.may_have_backlog();
        if is_read_out && self.proof.allows_quiet() && self.plan.errand.is_none() {
            let until_us =
                self.reach.note_quiet(heard_at, cut_at).max(self.trail.position().quiet_until_us());
            self.trail.position_mut().set_quiet_until(until_us);
            self.trail.save(cx);
        }
    }

    pub fn handle_down(&mut self, cx: &mut Context, id: LinkId, failure: Option<&Close>) {
        let Some(link) = cx.view_link(id) else { return };
        let (now, is_silence) = (cx.now(), link.went_silent() || self.liveness.has_stalled());
        let (heard_at, is_blocked) = (link.last_heard().monotonic_ms, link.is_blocked_by_a_frame());
        if self.liveness.is_live() {
            self.live_until_us = now.unix_micros();
        }
        match is_silence {
            true => self.note_quiet(cx, self.liveness.heard_at(), None),
            false => self.note_quiet(cx, heard_at, (!self.liveness.can_ping()).then_some(now.monotonic_ms)),
        }
        if is_blocked && failure.is_some() && self.plan.errand.is_none() {
            let time_us = self.unreadables.skip_blocking_frame(now, &self.trail);
            self.skip_to(cx, time_us, GapReason::Unreadable);
        }
        if is_silence {
            return self.dialer.handle_silence(cx, id, &self.plan, self.liveness.has_events());
        }
        cx.sub(self.sub()).set_behind();
        let refusal = failure.filter(|close| !self.liveness.has_events() && !close.is_oversized_frame());
        self.dialer.handle_end(cx, id, &self.plan, refusal);
    }

    pub fn note_frame(&mut self, cx: &Context) {
        self.liveness.note_frame(cx.now());
    }

    pub fn note_throttled(&mut self, cx: &Context) {
        self.liveness.note_throttled(cx.now());
    }

    pub fn note_outdated(&mut self, cx: &mut Context) {
        self.proof.note_outdated();
        self.wake(cx);
    }

    /// Returns true if reading the stream again may help. `is_certain` says that it cannot.
    pub fn handle_unreadable(&mut self, cx: &mut Context, frame: &str, is_certain: bool) -> bool {
        if self.plan.by_seq && self.proof.is_open() {
            // The last event was readable, so the sequence number may mean something else now.
            self.dialer.set_seq_trust(SeqTrust::Refused);
            return true;
        }
        let session = (&self.trail, &self.plan, &mut self.proof);
        let Remedy::Skip(range) =
            self.unreadables.strike(cx.now(), session, frame, is_certain, self.liveness.is_live())
        else {
            return true;
        };
        self.report_unreadable(cx, range);
        self.wake(cx);
        false
    }

    fn place_unreadable(&mut self, cx: &mut Context, next: Option<(u64, bool)>) {
        let range = self.unreadables.place(cx.now(), &self.trail, &self.plan, next);
        self.report_unreadable(cx, range);
    }

    fn report_unreadable(&mut self, cx: &mut Context, range: Option<Range>) {
        if let Some((from_us, to_us)) = range {
            cx.sub(self.sub()).push_gap(Gap::between(from_us, to_us, GapReason::Unreadable, self.server()));
            self.proof.waive();
        }
    }

    pub fn handle_event(&mut self, cx: &mut Context, event: Event, frame: Body) -> Session {
        let opens_session = self.liveness.note_event();
        if opens_session {
            self.wake(cx);
        }
        let may_follow_sync = self.unreadables.has_skipped() || self.proof.was_told_outdated();
        let (identity, time_us) = (self.trail.identify(&event, may_follow_sync), event.time_us);
        self.place_unreadable(cx, Some((time_us, self.trail.has_passed(&identity, time_us))));
        self.unreadables.note_time(time_us);
        if opens_session
            && self.heed(cx, self.proof.judge_backfill(time_us, self.dialer.server())) == Session::IsOver
        {
            return Session::IsOver;
        }
        if let Some(errand) = self.plan.errand {
            return self.run_errand(cx, errand, (event, frame), &identity);
        }
        let is_first = self.unreadables.note_event(identity.own);
        if self.check_resume(cx, &event, &identity, is_first) == Session::IsOver {
            return Session::IsOver;
        }
        // The event that a resume starts with comes at once however old it is, so it sets no pace.
        let keeps_pace = !identity.is_known && self.liveness.keeps_pace(cx.now(), time_us);
        self.has_reached_floor |= time_us >= self.plan.floor_us;
        // A replay may start earlier than was asked. Where dedupe reaches, an unseen event is news all the same.
        if !identity.is_known && !self.has_reached_floor && !self.trail.would_know(time_us) {
            return self.skip_unasked(cx, (identity.own, time_us), is_first, keeps_pace);
        }
        self.clock.clear_suspect();
        if identity.is_known {
            self.pass_known(cx, &event, identity.own);
            return Session::GoesOn;
        }
        let is_surely_live = keeps_pace || self.liveness.fell_silent();
        if is_surely_live && self.clock.correct_guessed_start(cx, &mut self.trail, self.plan.server, time_us)
        {
            return Session::IsOver;
        }
        self.take_new(cx, (event, frame), &identity, keeps_pace);
        let backfill = is_surely_live
            .then(|| self.clock.check_guessed_start(cx.now(), &mut self.trail, time_us))
            .flatten();
        self.dialer.set_errand(backfill);
        Session::over_if(backfill.is_some())
    }

    /// Checks that the replay is the one that was asked for, and reports a gap if it starts too late.
    fn check_resume(
        &mut self,
        cx: &mut Context,
        event: &Event,
        identity: &Identity,
        is_first: bool,
    ) -> Session {
        let position = self.trail.position();
        // A create that is sent again after a `sync` has the same key, and another time.
        let is_last = || {
            position.last() == Some(identity.own)
                && position.known().any(|had| had == (event.time_us, identity.own))
        };
        if self.plan.by_seq && self.proof.is_open() && !is_last() {
            // The sequence number means something else on this server.
            self.dialer.set_seq_trust(SeqTrust::Refused);
            return Session::IsOver;
        }
        let may_be_had = identity.is_known || self.unreadables.has_skipped();
        let first = First { identity: identity.own, time_us: event.time_us, may_be_had };
        if is_first && self.clock.end_retest(cx, &mut self.trail, Some(first)) {
            return Session::IsOver;
        }
        if self.plan.by_seq {
            self.dialer.set_seq_trust(SeqTrust::Trusted);
        }
        let may_have_skipped = self.unreadables.may_have_skipped();
        let verdict = self.proof.judge(
            cx.now(),
            &self.trail,
            (event, identity.own),
            may_have_skipped,
            self.dialer.server(),
        );
        self.heed(cx, verdict)
    }

    fn heed(&mut self, cx: &mut Context, verdict: Verdict) -> Session {
        match verdict {
            Verdict::GoOn => {}
            Verdict::Gap(gap) => cx.sub(self.sub()).push_gap(gap),
            Verdict::Ask(sounding) => {
                self.dialer.begin_sounding(sounding);
                return Session::IsOver;
            }
        }
        Session::GoesOn
    }

    /// An event from before the cursor is the start of a segment, or else the live stream after a cursor in the future.
    fn skip_unasked(
        &mut self,
        cx: &mut Context,
        (identity, time_us): (u128, u64),
        is_first: bool,
        keeps_pace: bool,
    ) -> Session {
        cx.sub(self.sub()).count_duplicate();
        if is_first {
            self.clock.note_early(cx.now(), self.plan.server, identity, time_us);
        }
        self.clock.note_unasked(time_us);
        // A replay that reaches a known event needs no retest, so with one to look for there is time.
        let cannot_wait = is_first && self.trail.position().last().is_none() || keeps_pace;
        Session::over_if(cannot_wait && self.clock.begin_retest())
    }

    fn run_errand(
        &mut self,
        cx: &mut Context,
        errand: Errand,
        (event, frame): (Event, Body),
        identity: &Identity,
    ) -> Session {
        match errand {
            Errand::Check => return Session::GoesOn,
            Errand::Sound { owed_from_us } => {
                let is_unclamped = self.plan.is_v2 && !self.proof.was_told_outdated();
                let reaches = self.trail.is_before(&event, identity, owed_from_us, self.plan.server);
                self.dialer.end_sounding(is_unclamped || reaches);
            }
            Errand::Backfill { to_us, .. } if event.time_us >= to_us => {
                self.dialer.set_errand(None);
                self.trail.position_mut().set_guessed_start(None);
                self.trail.save(cx);
            }
            Errand::Backfill { from_us, .. } => {
                if !identity.is_known && event.time_us >= from_us {
                    let (place, redelivered) =
                        (self.trail.position().newest_us() + 1, self.trail.repeats().was_unclean());
                    self.trail.remember(cx, &event, identity, place);
                    self.trail.position_mut().note_stray(identity.own);
                    self.deliver(
                        cx,
                        (event, frame),
                        Stamp::from_fingerprint(place, identity.own),
                        redelivered,
                    );
                }
                return Session::GoesOn;
            }
        }
        Session::IsOver
    }

    fn pass_known(&mut self, cx: &mut Context, event: &Event, identity: u128) {
        let (now_us, filter, position) =
            (cx.now().unix_micros(), self.filter.fingerprint(), self.trail.position());
        cx.sub(self.sub()).count_duplicate();
        if !self.reach.has_anchor() && !self.plan.is_failover {
            self.reach.anchor(event.time_us.max(position.quiet_until_us()), cx.now());
        }
        if event.time_us >= self.plan.floor_us {
            self.proof.pass_successor(filter, event, identity, now_us);
        }
        // It was acknowledged out of order, so the position has yet to pass it.
        let is_ahead =
            event.time_us >= position.newest_us() && event.seq >= position.seq() && !position.lists(identity);
        if is_ahead && !self.proof.has_successor() {
            self.trail.position_mut().pass(filter, event, identity, now_us);
            self.trail.save(cx);
        }
    }

    fn take_new(
        &mut self,
        cx: &mut Context,
        (event, frame): (Event, Body),
        identity: &Identity,
        keeps_pace: bool,
    ) {
        let time_us = event.time_us;
        self.trail.follow_slow_clock(cx, &self.plan, time_us);
        if self.liveness.doubt_silence(cx.now(), &mut self.trail, time_us) {
            self.wake(cx);
        }
        self.liveness.take_new_event(cx, &mut self.trail, time_us >= self.plan.live_from_us, keeps_pace);
        if self.dialer.patience().note_event() {
            self.wake(cx);
        }
        let place = self.pass_new(&event, identity.own, cx.now().unix_micros());
        self.trail.remember(cx, &event, identity, place);
        self.trail.note_first_event(time_us);
        self.reach.anchor(time_us, cx.now());
        // A slow clock makes a replay look live, so the times alone show nothing.
        self.unreadables.note_progress(self.plan.starts_live || keeps_pace || self.liveness.fell_silent());
        if self.liveness.fell_silent() {
            self.trail.repeats().set_forgot(false);
        }
        let earliest_elsewhere_us = time_us.saturating_sub(self.trail.instances().rewind_us);
        let redelivered = self.trail.repeats().may_include(earliest_elsewhere_us, keeps_pace)
            || time_us <= self.plan.doubtful_us
            || time_us < self.plan.floor_us.min(self.trail.forgotten_us());
        let stamp = Stamp::from_fingerprint(place, identity.own).with_note(event.revision.unwrap_or(0));
        self.deliver(cx, (event, frame), stamp, redelivered);
    }

    /// Moves the position past a new event, and returns the time to remember it by.
    fn pass_new(&mut self, event: &Event, identity: u128, now_us: u64) -> u64 {
        let filter = self.filter.fingerprint();
        // Until a failover has met what the app has had, the old position stands, and this event is ahead of it.
        if let Some(newest_us) = self.proof.standing_us() {
            self.proof.pass_successor(filter, event, identity, now_us);
            self.trail.position_mut().note_stray(identity);
            return event.time_us.max(newest_us + 1);
        }
        self.trail.pass(filter, event, identity, now_us, self.proof.take_successor());
        self.dialer.set_seq_trust(SeqTrust::Trusted);
        event.time_us
    }

    fn deliver(&self, cx: &mut Context, arrival: (Event, Body), stamp: Stamp, redelivered: bool) {
        let outflow =
            Outflow { sub: self.sub(), server: self.server(), filter: &self.filter, is_v2: self.plan.is_v2 };
        let source = if self.liveness.is_live() { Source::Live } else { Source::Replay };
        outflow.push(cx, arrival, stamp, source, redelivered);
        self.trail.save(cx);
    }

    /// Runs the timers of an open socket.
    pub fn watch(&mut self, cx: &mut Context, link: LinkId) -> Session {
        if self
            .unreadables
            .placing_deadline()
            .is_some_and(|at| cx.due("the event after an unreadable frame", at))
        {
            self.place_unreadable(cx, None);
        }
        let is_over = self.watch_for_quiet(cx) == Session::IsOver;
        let owes_a_frame = self.plan.by_seq || self.plan.errand.is_some();
        let has_stalled =
            self.liveness.watch_for_stall(cx, link, &self.trail, self.dialer.patience(), owes_a_frame);
        Session::over_if(has_stalled || is_over)
    }

    /// Takes a short silence for the end of the replay.
    fn watch_for_quiet(&mut self, cx: &mut Context) -> Session {
        // A replay that owes a known event and sends nothing is stuck, until other dials find no more.
        let may_be_over = self.liveness.has_events()
            || !self.plan.expects_known
            || self.clock.is_retesting()
            || self.dialer.patience().is_exhausted()
            || self.proof.has_expired(cx.now(), &self.trail);
        if self.liveness.is_live()
            || self.plan.errand.is_some()
            || !may_be_over
            || !self.liveness.look_for_quiet(cx)
        {
            return Session::GoesOn;
        }
        let is_over = match self.liveness.has_events() {
            true => self.clock.begin_retest(),
            false => self.clock.end_retest(cx, &mut self.trail, None),
        };
        if !is_over {
            self.liveness.note_silence();
            self.liveness.go_live(cx, &mut self.trail);
            self.wake(cx);
        }
        Session::over_if(is_over)
    }
}
