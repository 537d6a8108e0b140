//! Checking the last day against a relay by NIP-77, while the connection is healthy.
//!
//! That finds what no cursor can: a live frame that the relay dropped, and an event dated further
//! back than a catch-up reads.

use std::sync::Arc;

use super::event::Event;
use super::filter::Scope;
use super::message::ReqId;
use super::page::Rider;
use super::reconcile::{Progress, Reconciliation};
use super::relay::AtRelay;
use super::sub::Admission;
use super::track::Live;
use super::walk::ids_within;
use crate::delivery::Source;
use crate::fingerprint::{Fingerprints, fingerprint};
use crate::time::Now;

/// A day, and an hour for the time between two checks.
pub(super) const WINDOW_SECONDS: u64 = 25 * 3600;
const SHORTEST_WAIT_MS: u64 = 15_000;
const LONGEST_WAIT_MS: u64 = 300_000;
/// A catch-up's last events are still on their way to the app.
const AFTER_CATCH_UP_MS: u64 = 1000;

/// When one filter is next checked on one relay.
#[derive(Clone, Default)]
pub(super) struct Schedule {
    /// Nothing until the catch-up is over.
    next_at: Option<u64>,
    wait_ms: u64,
    follows_outage: bool,
    /// Ids that the relay lists and that were fetched in vain, such as outdated versions.
    fruitless: Arc<Fingerprints>,
}

impl Schedule {
    pub fn restart(&mut self, follows_outage: bool) {
        (self.next_at, self.wait_ms, self.follows_outage) = (None, SHORTEST_WAIT_MS, follows_outage);
    }

    fn next_at(&mut self, now: Now) -> u64 {
        *self.next_at.get_or_insert(now.after(if self.follows_outage {
            AFTER_CATCH_UP_MS
        } else {
            SHORTEST_WAIT_MS
        }))
    }

    /// Checks grow rarer while they find nothing.
    fn postpone(&mut self, now: Now, has_found: bool) {
        self.wait_ms = if has_found { 0 } else { self.wait_ms * 2 }.clamp(SHORTEST_WAIT_MS, LONGEST_WAIT_MS);
        self.next_at = Some(now.after(self.wait_ms));
    }
}

enum Step {
    Idle,
    Reconciling(ReqId, Box<Reconciliation>),
    /// The REQ, the ids that it asks for, and whether any has come.
    Fetching(ReqId, Vec<[u8; 32]>, bool),
}

/// The one check under way on a relay.
pub(super) struct Audit {
    rider: Rider,
    scope: Arc<Scope>,
    /// The parts of the scope that are still to be checked.
    parts: Vec<Arc<Scope>>,
    missing: Vec<[u8; 32]>,
    fruitless: Fingerprints,
    has_found: bool,
    step: Step,
    deadline: u64,
}

impl Audit {
    fn request(&self) -> Option<ReqId> {
        match self.step {
            Step::Idle => None,
            Step::Reconciling(id, _) | Step::Fetching(id, ..) => Some(id),
        }
    }

    pub fn unanswered(&self) -> Option<ReqId> {
        self.request().filter(|_| matches!(&self.step, Step::Reconciling(_, state) if state.is_unanswered()))
    }
}

impl AtRelay<'_> {
    pub fn is_audit(&self, id: ReqId) -> bool {
        self.relay.audit.as_ref().is_some_and(|audit| audit.request() == Some(id))
    }

    /// The check's subscription, while it is live and has the filter that is being checked.
    pub fn audited(&self) -> Option<Rider> {
        let audit = self.relay.audit.as_ref()?;
        let sub = self.subs.get(audit.rider.0)?;
        let is_same =
            sub.filters.get(audit.rider.1).is_some_and(|filter| Arc::ptr_eq(&filter.scope, &audit.scope));
        (is_same && sub.tracks.get(self.relay.link)?.is_caught_up()).then_some(audit.rider)
    }

    pub fn tick_audit(&mut self) {
        if self.relay.audit.is_none() && self.relay.pages.is_empty() && !self.relay.auth.is_pending() {
            self.relay.audit = self.next_audit();
        }
        let Some(audit) = &self.relay.audit else { return };
        let deadline = audit
            .request()
            .map(|id| self.relay.extended_deadline(id, audit.deadline, self.options.timeout_ms));
        let is_late = deadline.is_some_and(|deadline| self.cx.io.due(deadline));
        if is_late && audit.unanswered().is_some() {
            self.relay.reconciling.note_silence(self.cx.io.now);
        }
        let is_over = is_late
            || self.audited().is_none()
            || deadline.is_none()
                && self.relay.pacer.has_room(&mut self.cx.io)
                && self.step_audit().is_none();
        if is_over {
            self.end_audit();
        }
    }

    fn next_audit(&mut self) -> Option<Audit> {
        let (earliest, now) = (self.relay.reconciling.next_try()?, self.cx.io.now);
        let mut due: Option<(u64, Rider)> = None;
        for (id, sub) in self.subs.iter_mut() {
            let track = sub.tracks.get_mut(self.relay.link);
            let Some(track) = track.filter(|track| track.live == Live::On && track.holes() == 0) else {
                continue;
            };
            for (index, history) in track.position.histories.iter_mut().enumerate() {
                let at = history.audits.next_at(now);
                if !sub.filters[index].scope.is_search() && due.is_none_or(|due| at < due.0) {
                    due = Some((at, (id, index)));
                }
            }
        }
        let (_, rider) = due.filter(|due| self.cx.io.due(due.0.max(earliest)) && self.may_request())?;
        let scope = self.subs.get(rider.0)?.filters[rider.1].scope.clone();
        // The first message of an exchange shares the frame with the filter.
        let most_bytes = self.filter_bytes().saturating_sub(2048).max(self.filter_bytes() / 2);
        let parts = self.history(rider)?.split.apply(now, &scope, most_bytes);
        let (missing, fruitless) = Default::default();
        Some(Audit {
            rider,
            scope,
            parts,
            missing,
            fruitless,
            has_found: false,
            step: Step::Idle,
            deadline: 0,
        })
    }

    /// Sends the next request. Returns nothing when there is none.
    fn step_audit(&mut self) -> Option<()> {
        let most_ids = ids_within(self.filter_bytes());
        let audit = self.relay.audit.as_mut()?;
        let (step, deadline) = if audit.missing.is_empty() {
            let (part, (id, index)) = (audit.parts.pop()?, audit.rider);
            let sub = self.subs.get(id)?;
            let lowest =
                sub.tracks.get(self.relay.link)?.position.histories[index].lowest(&sub.filters[index]);
            let window =
                self.relay.clock.read(self.cx.io.now).saturating_sub(WINDOW_SECONDS + part.backdating());
            let since = window.max(lowest).max(sub.seen.whole_from());
            let range = (part.until.is_none_or(|until| since <= until)).then_some((since, part.until))?;
            let (id, state, deadline) = self.open_reconciliation(id, &part, range)?;
            (Step::Reconciling(id, state), deadline)
        } else {
            let ids = audit.missing.split_off(audit.missing.len().saturating_sub(most_ids));
            let filter = audit.scope.only(&ids).to_json().number("limit", ids.len() as u64).end();
            (Step::Fetching(self.send_req(filter), ids, false), self.cx.io.deadline(self.options.timeout_ms))
        };
        self.relay.audit.as_mut().map(|audit| (audit.step, audit.deadline) = (step, deadline))
    }

    pub fn handle_audit_message(&mut self, id: ReqId, payload: &str) {
        let Some(rider) = self.audited().filter(|_| self.is_audit(id)) else { return };
        let Some(mut audit) = self.relay.audit.take() else { return };
        let progress = match &mut audit.step {
            Step::Reconciling(_, state) => self.continue_reconciliation(id, state, payload),
            _ => Progress::Unreadable,
        };
        audit.deadline = self.cx.io.deadline(self.options.timeout_ms);
        if let (Step::Reconciling(_, state), Progress::Done | Progress::TooMany) = (&audit.step, &progress) {
            let known =
                self.history(rider).map(|history| history.audits.fruitless.clone()).unwrap_or_default();
            for id in state.missing() {
                match known.contains_key(&fingerprint(id)) {
                    true => drop(audit.fruitless.insert(fingerprint(id), 0)),
                    false => audit.missing.push(id),
                }
            }
            audit.step = Step::Idle;
            self.close_reconciliation(id);
            self.subs.get_mut(rider.0).into_iter().for_each(|sub| sub.is_audited = true);
        }
        self.relay.audit = Some(audit);
        if matches!(progress, Progress::Unreadable) {
            self.give_up_reconciling(id);
        }
    }

    pub fn handle_audit_event(&mut self, event: &Arc<Event>, verified: bool) -> Option<()> {
        let (id, index) = self.audited()?;
        let (sub, audit) = (self.subs.get_mut(id)?, self.relay.audit.as_mut()?);
        let Step::Fetching(_, ids, has_rows) = &mut audit.step else { return None };
        ids.swap_remove(ids.iter().position(|id| *id == event.stamp.id)?);
        *has_rows = true;
        let history = &sub.tracks.get(self.relay.link)?.position.histories[index];
        let is_wanted = history.wants(&sub.filters[index], event) && event.stamp.at >= sub.seen.whole_from();
        let source = if sub.refresh { Source::Refresh } else { Source::Replay };
        match is_wanted.then(|| sub.admit(self.cx, self.relay.link, event, verified, source)) {
            Some(Admission::New) => {
                audit.has_found = true;
                sub.checkpoint_if_due(self.cx);
            }
            Some(Admission::Full) => {
                audit.has_found = true;
                self.end_audit();
            }
            _ => drop(audit.fruitless.insert(fingerprint(event.stamp.id), 0)),
        }
        Some(())
    }

    pub fn handle_audit_eose(&mut self, is_doubted: bool) {
        let Some(audit) = &mut self.relay.audit else { return };
        let Step::Fetching(id, ids, has_rows) = &mut audit.step else { return };
        match *has_rows {
            // The relay's cap may have cut the rest.
            true => audit.missing.append(ids),
            false if is_doubted => {}
            false => audit.fruitless.extend(ids.iter().map(|id| (fingerprint(id), 0))),
        }
        let id = *id;
        audit.step = Step::Idle;
        self.send_close(id);
    }

    pub fn end_audit(&mut self) {
        let (rider, now) = (self.audited(), self.cx.io.now);
        let Some(audit) = self.relay.audit.take() else { return };
        match audit.step {
            Step::Idle => {}
            Step::Reconciling(id, _) => self.close_reconciliation(id),
            Step::Fetching(id, ..) => self.send_close(id),
        }
        if let Some(history) = rider.and_then(|rider| self.history(rider)) {
            history.audits.postpone(now, audit.has_found);
            history.audits.fruitless = Arc::new(audit.fruitless);
        }
        self.cx.io.replan = true;
    }
}
