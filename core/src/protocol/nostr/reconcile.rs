//! NIP-77: finding missing ids without downloading the events that are known.

use negentropy::{Id, Negentropy, NegentropyStorageVector};

use super::event::hex;
use super::filter::Scope;
use super::message::{ReqId, wire_id};
use super::page::{Page, Via};
use super::relay::{AtRelay, Relay};
use super::sub::Sub;
use super::track::History;
use super::walk::{Stage, looks_like_a_cap};
use crate::connection::Later;
use crate::io::SubId;
use crate::time::Now;

/// With fewer known events than this, a page is as cheap and a round trip quicker.
const WORTHWHILE: usize = 100;
/// A relay without NIP-77 may not answer at all.
const FIRST_ANSWER_MS: u64 = 3000;
/// The least that the library allows.
const SMALLEST_MESSAGE: usize = 4096;
const MOST_ROUNDS: u32 = 64;

/// Whether a relay speaks NIP-77, as far as it has shown.
pub(super) struct Reconciling {
    is_allowed: bool,
    /// Its NIP-11 document lists other NIPs and not this one.
    is_unlisted: bool,
    has_answered: bool,
    retry: Later,
}

impl Reconciling {
    pub fn new(is_allowed: bool) -> Self {
        Self { is_allowed, is_unlisted: false, has_answered: false, retry: Later::default() }
    }

    pub fn set_unlisted(&mut self, is_unlisted: bool) {
        self.is_unlisted = is_unlisted;
    }

    /// The monotonic time from which it may be tried, if ever.
    pub fn next_try(&self) -> Option<u64> {
        (self.is_allowed && !self.is_unlisted).then_some(self.retry.at())
    }

    pub fn is_worth_trying(&self, now: Now) -> bool {
        self.next_try().is_some_and(|at| at <= now.monotonic_ms)
    }

    pub fn note_failure(&mut self, now: Now) {
        self.retry.postpone(now);
    }

    /// From a relay that has answered before, silence means a dying link.
    pub fn note_silence(&mut self, now: Now) {
        if !self.has_answered {
            self.note_failure(now);
        }
    }
}

pub(super) struct Reconciliation {
    exchange: Negentropy<'static, NegentropyStorageVector>,
    known: usize,
    oldest_known: Option<Id>,
    surplus: Vec<Id>,
    missing: Vec<Id>,
    rounds: u32,
}

pub(super) enum Progress {
    Continuing,
    Done,
    /// So much is missing that pages are the better way.
    TooMany,
    Unreadable,
}

impl Reconciliation {
    pub fn is_unanswered(&self) -> bool {
        self.rounds == 0
    }

    pub fn missing(&self) -> Vec<[u8; 32]> {
        self.missing.iter().map(|id| id.to_bytes()).collect()
    }

    /// A relay that caps what it reconciles, or whose query failed, seems to lack the oldest events.
    fn may_be_partial(&self) -> bool {
        let on_relay = (self.known + self.missing.len()).saturating_sub(self.surplus.len());
        let lacks_oldest = self.oldest_known.is_some_and(|id| self.surplus.contains(&id));
        lacks_oldest || looks_like_a_cap(on_relay) && !self.surplus.is_empty()
    }
}

impl Relay {
    pub fn should_reconcile(&self, now: Now, sub: &Sub, history: &History) -> bool {
        let unread = history.holes.first().filter(|hole| hole.top.is_none() && history.quota.is_none());
        self.reconciling.is_worth_trying(now)
            && !history.reading.tried_reconciling
            && history.reading.parts.current().is_none()
            && !sub.refresh
            && unread.is_some_and(|hole| sub.seen.between(hole.floor, u64::MAX).nth(WORTHWHILE).is_some())
    }
}

impl AtRelay<'_> {
    /// Sends NEG-OPEN for the subscription's events in a range. Returns the deadline of its answer too.
    pub fn open_reconciliation(
        &mut self,
        sub: SubId,
        scope: &Scope,
        (since, top): (u64, Option<u64>),
    ) -> Option<(ReqId, Box<Reconciliation>, u64)> {
        // One second more suits a relay with an exclusive `until` as well.
        let until = top.map(|top| top.saturating_add(1));
        let mut storage = NegentropyStorageVector::new();
        let stamps = || {
            self.subs.get(sub).into_iter().flat_map(|sub| sub.seen.between(since, until.unwrap_or(u64::MAX)))
        };
        let known =
            stamps().filter(|stamp| storage.insert(stamp.at, Id::from_byte_array(stamp.id)).is_ok()).count();
        let oldest_known = stamps().next().map(|stamp| Id::from_byte_array(stamp.id));
        // Hex doubles a message.
        let most_bytes = (self.filter_bytes() / 2).max(SMALLEST_MESSAGE);
        let mut exchange =
            storage.seal().and_then(|()| Negentropy::owned(storage, most_bytes as u64)).ok()?;
        let message = hex(&exchange.initiate().ok()?);

        let id = self.cx.io.fresh_id();
        let filter = scope.to_json().number("since", since).maybe_number("until", until).end();
        self.relay.notices.note_request(self.cx.io.now, id, false);
        self.send_paced(
            id.into(),
            ["[\"NEG-OPEN\",", &wire_id(id), ",", &filter, ",\"", &message, "\"]"].concat(),
        );
        let (surplus, missing) = Default::default();
        let state = Reconciliation { exchange, known, oldest_known, surplus, missing, rounds: 0 };
        Some((id, Box::new(state), self.cx.io.deadline(FIRST_ANSWER_MS.min(self.options.timeout_ms))))
    }

    /// Reads the relay's message, and sends the next.
    pub fn continue_reconciliation(
        &mut self,
        id: ReqId,
        state: &mut Reconciliation,
        payload: &str,
    ) -> Progress {
        let mut message = vec![0; payload.len() / 2];
        let reply = (faster_hex::hex_decode(payload.as_bytes(), &mut message).ok()).and_then(|()| {
            state.exchange.reconcile_with_ids(&message, &mut state.surplus, &mut state.missing).ok()
        });
        let Some(reply) = reply else { return Progress::Unreadable };
        state.rounds += 1;
        (self.relay.reconciling.has_answered, self.relay.reconciling.retry) = (true, Later::default());
        // Fetching by id keeps every id of the range, where a walk forgets what it has passed.
        let most = self.cx.settings.max_remembered_ids / 4;
        if state.missing.len() > most || state.surplus.len() > 2 * state.known || state.rounds > MOST_ROUNDS {
            return Progress::TooMany;
        }
        let Some(reply) = reply else { return Progress::Done };
        let frame = ["[\"NEG-MSG\",", &wire_id(id), ",\"", &hex(&reply), "\"]"].concat();
        self.relay.sizes.note_sent(id.into(), frame.len());
        self.send(frame);
        Progress::Continuing
    }

    pub fn close_reconciliation(&mut self, id: ReqId) {
        self.relay.notices.note_closed(id);
        // A relay without NIP-77 would answer with another notice.
        if self.relay.reconciling.has_answered || self.relay.reconciling.is_worth_trying(self.cx.io.now) {
            self.send(["[\"NEG-CLOSE\",", &wire_id(id), "]"].concat());
        }
    }

    pub fn start_reconciling(&mut self, mut page: Page) {
        let rider = page.riders[0];
        if let Some(history) = self.history(rider) {
            (history.reading.stage, history.reading.tried_reconciling) = (Stage::Descend, true);
        }
        if let Some((id, state, deadline)) =
            self.open_reconciliation(rider.0, &page.ask.scope, (page.since, page.ask.top))
        {
            (page.via, page.deadline) = (Via::Reconciling(state), deadline);
            self.board(id, page);
        }
    }

    pub fn handle_reconcile(&mut self, id: ReqId, payload: &str) {
        let Some(mut page) = self.relay.pages.remove(id) else {
            return self.handle_audit_message(id, payload);
        };
        let Via::Reconciling(state) = &mut page.via else { return self.relay.pages.insert(id, page) };
        let progress = self.continue_reconciliation(id, state, payload);
        let ids = (matches!(progress, Progress::Done) && !state.may_be_partial()).then(|| state.missing());
        page.deadline = self.cx.io.deadline(self.options.timeout_ms);
        self.relay.pages.insert(id, page);
        match progress {
            Progress::Continuing => return,
            Progress::Unreadable => return self.give_up_reconciling(id),
            Progress::Done | Progress::TooMany => {}
        }
        let rider = self.take_page(id).and_then(|page| page.riders.first().copied());
        match rider.and_then(|rider| self.history(rider)).zip(ids) {
            Some((history, ids)) if ids.is_empty() => history.close_hole(),
            Some((history, ids)) => history.reading.stage = Stage::Fetch { ids },
            None => {}
        }
    }

    pub fn unanswered_reconciliation(&self) -> Option<ReqId> {
        let page = self
            .relay
            .pages
            .find(|page| matches!(&page.via, Via::Reconciling(state) if state.is_unanswered()));
        page.or(self.relay.audit.as_ref().and_then(|audit| audit.unanswered()))
    }

    /// Pages instead, for a while.
    pub fn give_up_reconciling(&mut self, id: ReqId) {
        let is_page = matches!(self.relay.pages.get(id), Some(Page { via: Via::Reconciling(_), .. }));
        if is_page || self.is_audit(id) {
            self.relay.reconciling.note_failure(self.cx.io.now);
            if is_page { drop(self.take_page(id)) } else { self.end_audit() }
        }
    }
}
