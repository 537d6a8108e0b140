//! Which instance each dial goes to, and the cursor that it asks for.

use std::sync::Arc;

use super::filter::EARLIEST_TIME;
use super::instances::{Instances, server_id};
use super::plan::{Errand, Plan};
use super::position::Position;
use super::redial::{Patience, SeqTrust, is_bad_request};
use super::trail::Trail;
use crate::api::{Close, Error, ErrorCode};
use crate::protocol::seam::Context;
use crate::runtime::LinkId;

pub(super) struct Dialer {
    instances: Arc<Instances>,
    /// Its place among the instances.
    current: usize,
    seq_trust: SeqTrust,
    patience: Patience,
    /// What the next dials are for, if not the stream.
    errand: Option<Errand>,
    /// The errand that goes on after a look at the instance's oldest event.
    interrupted: Option<Errand>,
    /// What a look at the instance's oldest event has just shown.
    reaches: Option<bool>,
    /// It starts from now, and has not dialled yet.
    is_new: bool,
    /// An instance has accepted this filter, so a refusal is not the filter's fault.
    has_been_accepted: bool,
    /// How many dials in a row have called the request a bad one.
    refusals: usize,
}

impl Dialer {
    pub fn new(instances: Arc<Instances>, is_new: bool) -> Self {
        let (seq_trust, patience, errand, reaches) = Default::default();
        Self {
            instances,
            current: 0,
            seq_trust,
            patience,
            errand,
            interrupted: None,
            reaches,
            is_new,
            has_been_accepted: false,
            refusals: 0,
        }
    }

    pub fn server(&self) -> &Arc<str> {
        &self.instances.urls[self.current]
    }

    /// Goes on with the instance of a stored position.
    pub fn restore(&mut self, position: &Position, filter: u64) {
        (self.is_new, self.has_been_accepted) = (false, position.filter() == filter);
        self.current =
            self.instances.urls.iter().position(|url| server_id(url) == position.server()).unwrap_or(0);
    }

    pub fn note_rewind(&mut self, backfill: Option<Errand>) {
        (self.is_new, self.errand) = (false, self.errand.or(backfill));
    }

    pub fn note_new_filter(&mut self) {
        (self.has_been_accepted, self.reaches) = (false, None);
    }

    pub fn note_accepted(&mut self) {
        self.has_been_accepted = true;
    }

    pub fn patience(&mut self) -> &mut Patience {
        &mut self.patience
    }

    pub fn set_seq_trust(&mut self, seq_trust: SeqTrust) {
        self.seq_trust = seq_trust;
    }

    pub fn has_errand(&self) -> bool {
        self.errand.is_some() || self.seq_trust == SeqTrust::Checking
    }

    pub fn set_errand(&mut self, errand: Option<Errand>) {
        self.errand = errand;
    }

    pub fn begin_sounding(&mut self, sounding: Errand) {
        self.interrupted = self.errand.replace(sounding);
    }

    /// The look at the instance's oldest event is over.
    pub fn end_sounding(&mut self, reaches: bool) {
        (self.errand, self.reaches) = (self.interrupted.take(), Some(reaches));
    }

    pub fn take_sounding(&mut self) -> Option<bool> {
        self.reaches.take()
    }

    pub fn plan(&mut self, cx: &mut Context, trail: &mut Trail, filter: u64, is_v2: bool) -> Plan {
        let (position, now_us, server) = (trail.position(), cx.now().unix_micros(), server_id(self.server()));
        let is_checking = self.seq_trust == SeqTrust::Checking && position.server() == server;
        let errand = match self.errand.or(is_checking.then_some(Errand::Check)) {
            Some(Errand::Backfill { from_us, to_us }) if position.server() != server => {
                let rewind_us = self.instances.rewind_us;
                Some(Errand::Backfill {
                    from_us: from_us.saturating_sub(rewind_us),
                    to_us: to_us + rewind_us,
                })
            }
            errand => errand,
        };
        let plan = Plan {
            server,
            is_v2,
            errand,
            live_from_us: now_us.saturating_add(position.ahead_us()),
            ..Plan::default()
        };
        let from = |time_us: u64| Plan { cursor: Some(time_us.max(EARLIEST_TIME)), ..plan };
        match errand {
            Some(Errand::Check) => plan,
            // Only v2 says when a cursor is too old. The others start at their oldest event.
            Some(Errand::Sound { owed_from_us }) => from(if is_v2 { owed_from_us } else { 0 }),
            Some(Errand::Backfill { from_us, .. }) => from(from_us),
            // A time cursor can make the server replay a whole segment, so a start from now sends none.
            None if std::mem::take(&mut self.is_new)
                && now_us.saturating_sub(position.newest_us()) < 1_000_000 =>
            {
                Plan { starts_live: true, ..plan }
            }
            None => self.plan_resume(cx, trail, filter, plan),
        }
    }

    fn plan_resume(&self, cx: &mut Context, trail: &mut Trail, filter: u64, mut plan: Plan) -> Plan {
        let (position, rewind_us) = (trail.position(), self.instances.rewind_us);
        plan.must_reach_us = Some(position.newest_us()).filter(|newest| *newest > 0);
        plan.expects_known = position.last().is_some() && position.filter() == filter;
        plan.is_failover = position.server() != plan.server;
        if plan.is_failover {
            plan.floor_us = position.earliest_us().saturating_sub(rewind_us);
            let doubtful_us = trail.forgotten_us().saturating_add(rewind_us);
            if trail.forgotten_us() > 0 && doubtful_us >= plan.floor_us {
                plan.doubtful_us = doubtful_us;
                let message =
                    "a failover rewinds past the ids that are kept; events may repeat, flagged redelivered";
                cx.report(Error::new(ErrorCode::DedupeLimit, message));
            }
        } else if plan.expects_known && self.seq_trust != SeqTrust::Refused && position.seq().is_some() {
            return Plan { by_seq: true, cursor: position.seq(), ..plan };
        } else {
            plan.floor_us = trail.resume_time_us();
        }
        if trail.rests_on_a_guess() {
            let start_us = position.earliest_us();
            trail.position_mut().set_guessed_start(Some(start_us));
        }
        Plan { cursor: Some(plan.floor_us.max(EARLIEST_TIME)), ..plan }
    }

    /// A session has ended for its silence. The next tries another instance or kind of cursor, and waits longer.
    pub fn handle_silence(&mut self, cx: &mut Context, link: LinkId, plan: &Plan, had_events: bool) {
        self.refusals = 0;
        self.patience.note_silence();
        if plan.by_seq && !had_events {
            self.seq_trust = SeqTrust::Refused;
        }
        match self.errand {
            // The instance will not show its oldest event, so nothing speaks against a gap.
            Some(Errand::Sound { .. }) => self.end_sounding(false),
            _ => self.fail_over(cx, link),
        }
    }

    /// A session has ended otherwise. `refusal` is its close, if it failed before any event.
    pub fn handle_end(&mut self, cx: &mut Context, link: LinkId, plan: &Plan, refusal: Option<&Close>) {
        let earlier_refusals = std::mem::take(&mut self.refusals);
        let Some((close, attempt)) = refusal.zip(cx.view_link(link).map(|link| link.attempt())) else {
            return;
        };
        match plan.errand {
            Some(Errand::Check) => self.seq_trust = SeqTrust::Trusted,
            Some(Errand::Sound { .. }) if close.status.is_some() || attempt > 3 => self.end_sounding(false),
            _ => {}
        }
        if plan.by_seq && self.seq_trust.note_failure(close, attempt) {
            // A time cursor is never refused: the server starts later, and says so.
            return cx.link(link).hurry();
        }
        if is_bad_request(close) && !self.has_been_accepted {
            // One refusal may be a proxy's.
            self.refusals = earlier_refusals + 1;
            if self.refusals == 2 * self.instances.urls.len() {
                return cx.link(link).fail(Error::because(
                    ErrorCode::Refused,
                    "the server refused the subscription",
                    &close.reason,
                ));
            }
        }
        self.fail_over(cx, link);
    }

    /// Moves on to the next instance that has not asked for a wait.
    fn fail_over(&mut self, cx: &mut Context, link: LinkId) {
        let urls = &self.instances.urls;
        let is_free = |at: &usize| cx.view_link(link).is_some_and(|link| !link.is_held(&urls[*at], cx.now()));
        let free = (1..=urls.len()).map(|step| (self.current + step) % urls.len()).find(is_free);
        self.current = free.unwrap_or((self.current + 1) % urls.len());
        cx.link(link).move_to(self.server().clone());
    }
}
