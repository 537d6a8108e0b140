//! Checking the last day against a relay by NIP-77, while the connection is healthy.
//!
//! That finds what no cursor can: a live frame that the relay dropped, and an event dated further
//! back than a catch-up reads.

use std::sync::Arc;

use super::reconciliation::{Outcome, Reconciliation};
use super::rider::Rider;
use crate::api::{Source, SubId};
use crate::collections::{Fingerprints, Index, Table, fingerprint};
use crate::protocol::nostr::on_relay::OnRelay;

use crate::protocol::nostr::relay::AUDIT_SLOT;
use crate::protocol::nostr::subscription::{AUDITED_SECONDS, Admission, Live};
use crate::protocol::nostr::walk::ids_within;
use crate::protocol::nostr::wire::{Event, ReqId, Scope};
use crate::storage::Stamp;

/// The first message of an exchange shares the frame with the filter.
const FIRST_MESSAGE_BYTES: usize = 2048;

enum Step {
    Idle,
    Reconciling(Box<Reconciliation>),
    Fetching { id: ReqId, ids: Vec<[u8; 32]>, has_rows: bool },
}

/// One filter's audit, while it is under way.
struct Audit {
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
    fn new(at: &OnRelay, rider: Rider) -> Option<Self> {
        let (filter, history) = at.subs.get(rider.sub)?.history(at.link(), rider.index)?;
        let most_bytes = at.filter_bytes().saturating_sub(FIRST_MESSAGE_BYTES).max(at.filter_bytes() / 2);
        let (scope, parts) =
            (filter.scope().clone(), history.split().apply(at.cx.now(), filter.scope(), most_bytes));
        let (missing, fruitless, has_found, deadline) = Default::default();
        Some(Self { rider, scope, parts, missing, fruitless, has_found, step: Step::Idle, deadline })
    }

    fn request(&self) -> Option<ReqId> {
        match &self.step {
            Step::Idle => None,
            Step::Reconciling(state) => Some(state.id()),
            Step::Fetching { id, .. } => Some(*id),
        }
    }

    fn is_unanswered(&self) -> bool {
        matches!(&self.step, Step::Reconciling(state) if state.is_unanswered())
    }

    /// Whether its subscription is live, and still has the filter that is being checked.
    fn is_wanted(&self, at: &OnRelay) -> bool {
        let filter = at.subs.get(self.rider.sub).and_then(|sub| sub.filters().get(self.rider.index));
        filter.is_some_and(|filter| Arc::ptr_eq(filter.scope(), &self.scope))
            && at.track(self.rider.sub).is_some_and(|track| track.is_caught_up())
    }

    /// Sends the next request. Returns `None` when there is none.
    fn send_next(&mut self, at: &mut OnRelay) -> Option<()> {
        if !self.missing.is_empty() {
            let ids =
                self.missing.split_off(self.missing.len().saturating_sub(ids_within(at.filter_bytes())));
            let filter = self.scope.only(&ids).to_json().number("limit", ids.len() as u64).end();
            let id = at.relay.send_req(&mut at.cx, filter);
            (self.step, self.deadline) = (Step::Fetching { id, ids, has_rows: false }, at.deadline());
            return Some(());
        }
        let (part, sub) = (self.parts.pop()?, at.subs.get(self.rider.sub)?);
        let (filter, history) = sub.history(at.link(), self.rider.index)?;
        let day = at.relay_time().saturating_sub(AUDITED_SECONDS + part.backdating());
        let since = day.max(history.lowest(filter)).max(sub.seen().whole_from());
        part.until().is_none_or(|until| since <= until).then_some(())?;
        let (state, deadline) = Reconciliation::open(at, self.rider.sub, &part, since, part.until())?;
        (self.step, self.deadline) = (Step::Reconciling(state), deadline);
        Some(())
    }

    fn end_step(&mut self, at: &mut OnRelay) {
        match std::mem::replace(&mut self.step, Step::Idle) {
            Step::Idle => {}
            Step::Reconciling(state) => state.close(at),
            Step::Fetching { id, .. } => at.relay.send_close(&mut at.cx, id),
        }
    }

    /// Returns `None` for a row that it did not ask for.
    fn take_row(&mut self, at: &mut OnRelay, event: &Arc<Event>, is_verified: bool) -> Option<Admission> {
        let Step::Fetching { ids, has_rows, .. } = &mut self.step else { return None };
        ids.swap_remove(ids.iter().position(|id| *id == event.stamp.id)?);
        *has_rows = true;
        let (link, sub) = (at.link(), at.subs.edit_quietly(self.rider.sub)?);
        let (filter, history) = sub.history(link, self.rider.index)?;
        let is_wanted = history.wants(filter, event) && event.stamp.at >= sub.seen().whole_from();
        let source = if sub.is_refresh() { Source::Refresh } else { Source::Replay };
        let admission = if is_wanted {
            sub.admit(&mut at.cx, link, event, is_verified, source)
        } else {
            Admission::Known
        };
        self.has_found |= !matches!(admission, Admission::Known);
        match admission {
            Admission::New => sub.checkpoint_if_due(&mut at.cx),
            Admission::Known => _ = self.fruitless.insert(fingerprint(event.stamp.id), 0),
            Admission::Full => {}
        }
        Some(admission)
    }
}

/// One relay's audits, which run one at a time.
#[derive(Default)]
pub(crate) struct Audits {
    current: Option<Audit>,
    /// Each subscription's next audit: its time and its rider.
    next: Table<(u64, Rider)>,
    by_time: Index,
}

impl Audits {
    pub fn contains(&self, id: ReqId) -> bool {
        self.current.as_ref().is_some_and(|audit| audit.request() == Some(id))
    }

    pub fn unanswered_reconciliation(&self) -> Option<ReqId> {
        self.current.as_ref().filter(|audit| audit.is_unanswered())?.request()
    }

    fn wanted(&mut self, at: &OnRelay) -> Option<&mut Audit> {
        self.current.as_mut().filter(|audit| audit.is_wanted(at))
    }

    pub fn forget(&mut self, sub: SubId) {
        self.next.remove(sub).inspect(|(time, rider)| self.by_time.remove(*time, rider.to_id()));
    }

    /// Schedules the subscription's next audit, if it has caught up.
    pub fn review(&mut self, at: &mut OnRelay, id: SubId) {
        self.forget(id);
        if !at.track(id).is_some_and(|track| *track.live() == Live::On && track.holes() == 0) {
            return;
        }
        let (now, link) = (at.cx.now(), at.link());
        let Some(sub) = at.subs.edit_quietly(id) else { return };
        let filters = 0..sub.filters().len();
        let time_of = |index| {
            let (_, history) =
                sub.history_mut(link, index).filter(|(filter, _)| !filter.scope().is_search())?;
            Some((history.audits().next_at(now), index))
        };
        if let Some((time, index)) = filters.filter_map(time_of).min() {
            self.by_time.insert(time, Rider { sub: id, index }.to_id());
            self.next.insert(id, (time, Rider { sub: id, index }));
        }
    }

    /// `may_start` says that no page is being read.
    pub fn run(&mut self, at: &mut OnRelay, may_start: bool) {
        if self.current.is_none() && may_start && !at.relay.auth().is_pending() {
            self.current = self.start(at);
        }
        let Some(audit) = &mut self.current else { return };
        let is_late = audit.request().is_some_and(|id| at.relay.is_late(&mut at.cx, id, audit.deadline));
        if is_late && audit.is_unanswered() {
            at.relay.nip77().note_silence(at.cx.now());
        }
        let is_over = is_late
            || !audit.is_wanted(at)
            || audit.request().is_none() && at.relay.may_send(&mut at.cx) && audit.send_next(at).is_none();
        if is_over {
            self.end(at);
        }
    }

    fn start(&self, at: &mut OnRelay) -> Option<Audit> {
        let (earliest, (time, rider)) = (at.relay.nip77().next_try()?, self.by_time.first()?);
        (at.cx.due("an audit", time.max(earliest)) && at.relay.may_request(&mut at.cx)).then_some(())?;
        let audit = Audit::new(at, Rider::from_id(rider))?;
        at.relay.set_use(&mut at.cx, AUDIT_SLOT, 1, false);
        Some(audit)
    }

    /// Returns false if the message cannot be read.
    pub fn handle_nip77(&mut self, at: &mut OnRelay, payload: &str) -> bool {
        let Some(audit) = self.wanted(at) else { return true };
        let Step::Reconciling(state) = &mut audit.step else { return false };
        audit.deadline = at.deadline();
        match state.handle_message(at, payload) {
            Outcome::Continuing => return true,
            Outcome::Unreadable => return false,
            Outcome::Done | Outcome::TooMany => {}
        }
        let schedule = audit.rider.edit(at).map(|history| history.audits());
        for id in state.missing() {
            match schedule.as_ref().is_some_and(|schedule| schedule.is_fruitless(id)) {
                true => _ = audit.fruitless.insert(fingerprint(id), 0),
                false => audit.missing.push(id),
            }
        }
        at.subs.edit_quietly(audit.rider.sub).into_iter().for_each(|sub| sub.note_audit());
        audit.end_step(at);
        true
    }

    pub fn handle_event(&mut self, at: &mut OnRelay, event: &Arc<Event>, is_verified: bool) {
        if let Some(Admission::Full) =
            self.wanted(at).and_then(|audit| audit.take_row(at, event, is_verified))
        {
            self.end(at);
        }
    }

    pub fn handle_too_large(&mut self, at: &mut OnRelay, stamp: Stamp) {
        if let Some(sub) = self.wanted(at).and_then(|audit| at.subs.edit_quietly(audit.rider.sub)) {
            sub.skip_event(&mut at.cx, at.relay.link(), stamp);
        }
    }

    pub fn handle_eose(&mut self, at: &mut OnRelay, is_doubted: bool) {
        let Some(audit) = &mut self.current else { return };
        let Step::Fetching { ids, has_rows, .. } = &mut audit.step else { return };
        match *has_rows {
            // The relay's cap may have cut the rest.
            true => audit.missing.append(ids),
            false if is_doubted => {}
            false => audit.fruitless.extend(ids.iter().map(|id| (fingerprint(id), 0))),
        }
        audit.end_step(at);
    }

    pub fn end(&mut self, at: &mut OnRelay) {
        let Some(mut audit) = self.current.take() else { return };
        audit.end_step(at);
        at.relay.release(&mut at.cx, AUDIT_SLOT);
        let (now, is_wanted) = (at.cx.now(), audit.is_wanted(at));
        if let Some(history) = audit.rider.edit(at).filter(|_| is_wanted) {
            history.audits().postpone(now, audit.has_found, audit.fruitless);
        }
    }
}
