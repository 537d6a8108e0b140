//! A page from its request to its end, good or bad.

use std::sync::Arc;

use super::event::{Event, relay_order};
use super::message::{Hint, Refusal, ReqId, wire_id};
use super::options::PageSource;
use super::reconcile::Reconciliation;
use super::relay::AtRelay;
use super::track::{History, Live};
use super::walk::{Ask, Stage, Summary};
use crate::error::{Error, ErrorCode};
use crate::fingerprint::Fingerprints;
use crate::io::{CallId, SubId};
use crate::storage::Stamp;

/// A subscription, and which of its filters.
pub(super) type Rider = (SubId, usize);

const FAILURES_BEFORE_FALLBACK: u32 = 3;
/// A refusal may be of the limit alone, so smaller pages are tried before a gap is reported.
const MOST_HALVINGS: u32 = 4;
/// With more mixed pages in a row and no live event to blame, it is the relay that keeps no order.
const MOST_MIXED_PAGES: u32 = 3;
const MOST_SEEN_LIVE: usize = 4096;

pub(super) enum Via {
    Req,
    Reconciling(Box<Reconciliation>),
    /// Waiting for the signature that Buzz wants on this request body.
    Signing(CallId, String),
    Fetching(CallId),
    /// The reply is in, and its rows are being verified.
    Fetched,
}

pub(super) struct Row {
    pub event: Arc<Event>,
    /// If not, every rider knew the id, and the rest is unchecked.
    pub verified: bool,
}

pub(super) struct Page {
    pub ask: Ask,
    pub since: u64,
    pub until: Option<u64>,
    pub riders: Vec<Rider>,
    pub via: Via,
    pub deadline: u64,
    /// Valid rows in relay order, each once.
    pub rows: Vec<Row>,
    total: usize,
    /// The date of the valid row that came last.
    last_at: Option<u64>,
    /// A row came twice, or after an older one. Stored events never do.
    mixed: bool,
    /// The events that a live REQ brought meanwhile, which the relay may send here too.
    seen_live: Fingerprints,
    bytes: usize,
    /// Rows were dropped to keep memory bounded.
    overflowed: bool,
    /// An error notice came meanwhile. Some relays follow one with an ordinary EOSE.
    doubt: Option<String>,
}

impl Page {
    pub fn new(ask: Ask, since: u64, riders: Vec<Rider>, deadline: u64) -> Self {
        Self {
            ask,
            since,
            until: None,
            riders,
            via: Via::Req,
            deadline,
            rows: Vec::new(),
            total: 0,
            last_at: None,
            mixed: false,
            seen_live: Fingerprints::default(),
            bytes: 0,
            overflowed: false,
            doubt: None,
        }
    }

    pub fn holds_slot(&self) -> bool {
        matches!(self.via, Via::Req | Via::Reconciling(_))
    }

    pub fn call(&self) -> Option<CallId> {
        match self.via {
            Via::Signing(call, _) | Via::Fetching(call) => Some(call),
            _ => None,
        }
    }

    fn is_answered_by(&self, event: &Event) -> bool {
        let cursor = self.until.zip(self.ask.after_id).filter(|_| !self.holds_slot());
        (self.since..=self.until.unwrap_or(u64::MAX)).contains(&event.stamp.at)
            && cursor.is_none_or(|(at, id)| relay_order(&Stamp { at, id }, &event.stamp).is_lt())
            // The second added for an exclusive `until` may lie past the scope's own.
            && (self.ask.scope.matches(event) || self.ask.scope.until.is_some_and(|until| event.stamp.at == until + 1))
    }

    pub fn note_live(&mut self, event: &Event) {
        if matches!(self.via, Via::Req) && self.seen_live.len() < MOST_SEEN_LIVE && self.is_answered_by(event)
        {
            self.seen_live.insert(event.stamp.fingerprint(), 0);
        }
    }

    /// A backdated live event that comes after the stored ones breaks no order, so only its twin shows it.
    fn check_last_rows(&mut self) {
        let mut stamps = self.rows.iter().map(|row| row.event.stamp);
        let oldest_stored = stamps.rfind(|stamp| !self.seen_live.contains_key(&stamp.fingerprint()));
        let oldest_stored = oldest_stored.map(|stamp| stamp.at);
        if oldest_stored > self.last_at {
            (self.mixed, self.last_at) = (true, oldest_stored);
        }
    }

    /// The rows that surely took a place under the relay's cap.
    fn stored_rows(&self) -> usize {
        self.rows.iter().filter(|row| !self.seen_live.contains_key(&row.event.stamp.fingerprint())).count()
    }

    pub fn summary(&self, hint: Hint) -> Summary {
        let span = self
            .rows
            .last()
            .zip(self.rows.first())
            .map(|(oldest, newest)| (oldest.event.stamp.at, newest.event.stamp.at));
        Summary { limit: self.ask.limit, total: self.total, valid: self.rows.len(), span, hint, mixed: false }
    }
}

impl AtRelay<'_> {
    pub fn history(&mut self, (sub, filter): Rider) -> Option<&mut History> {
        self.track(sub)?.position.histories.get_mut(filter)
    }

    fn is_aboard(&mut self, id: ReqId, rider: Rider) -> bool {
        self.history(rider).is_some_and(|history| history.reading.page == Some(id))
    }

    /// Ends a page's request, and returns it with the riders that were still waiting for it.
    pub fn take_page(&mut self, id: ReqId) -> Option<Page> {
        let mut page = self.relay.pages.remove(id)?;
        match page.via {
            Via::Req => self.send_close(id),
            // It would answer a NEG-CLOSE with another notice.
            Via::Reconciling(_) if !self.relay.reconciles && !self.relay.has_reconciled => {}
            Via::Reconciling(_) => self.send(["[\"NEG-CLOSE\",", &wire_id(id), "]"].concat()),
            Via::Signing(call, _) | Via::Fetching(call) => self.cx.io.abort(call),
            Via::Fetched => {}
        }
        page.riders.retain(|rider| {
            self.history(*rider)
                .is_some_and(|history| history.reading.page.take_if(|page| *page == id).is_some())
        });
        self.cx.io.replan = true;
        Some(page)
    }

    pub fn count_unusable_row(&mut self, id: ReqId) {
        self.relay.pages.get_mut(id).into_iter().for_each(|page| page.total += 1);
    }

    pub fn add_row(&mut self, id: ReqId, event: &Arc<Event>, verified: bool) {
        let Some(page) = self.relay.pages.get_mut(id) else { return };
        page.total += 1;
        if !page.is_answered_by(event) {
            return;
        }
        let place = page.rows.binary_search_by(|row| relay_order(&row.event.stamp, &event.stamp));
        let previous = page.last_at.replace(event.stamp.at);
        page.mixed |= place.is_ok() || previous.is_some_and(|at| at < event.stamp.at);
        let Err(at) = place else { return };
        page.rows.insert(at, Row { event: event.clone(), verified });
        page.bytes += event.json.len();
        // The oldest rows make way, as if the relay's cap had cut them.
        let most_rows = page.ask.limit.max(self.options.page_size) * 2;
        while (page.bytes > self.cx.settings.capacity.bytes.max(8 << 20) || page.rows.len() > most_rows)
            && page.rows.len() > 2
            && let Some(row) = page.rows.pop()
        {
            page.bytes -= row.event.json.len();
            page.overflowed = true;
        }
    }

    pub fn handle_page_end(&mut self, id: ReqId, hint: Hint) {
        if matches!(self.relay.pages.get(id), Some(Page { via: Via::Reconciling(_), .. })) {
            return;
        }
        let Some(mut page) = self.take_page(id) else { return };
        // Rows prove nothing then: they may be live events that slipped in.
        if let Some(notice) = &page.doubt {
            return self.fail_riders(
                &page.riders,
                &Error::because(ErrorCode::RepairFailed, "a page came after an error notice", notice),
                1,
            );
        }
        page.check_last_rows();
        let stored_rows = page.stored_rows();
        // Within one second a live event breaks no order, and there the page's length is all we have.
        let is_one_second = page.summary(hint).span.is_some_and(|(oldest, newest)| oldest == newest);
        page.mixed |= is_one_second && stored_rows < page.rows.len();
        let paging = &mut self.relay.paging;
        let hint = if page.overflowed { Hint::More } else { hint };
        let is_unexplained = page.mixed && page.seen_live.is_empty();
        paging.mixed_pages = if is_unexplained { paging.mixed_pages.saturating_add(1) } else { 0 };
        let suspect = page.mixed && page.holds_slot() && paging.mixed_pages <= MOST_MIXED_PAGES;
        let mixed = suspect && !page.summary(hint).is_short(paging);
        if mixed {
            // A backdated live event may lie far below where the cap ended the stored ones.
            let last_at = page.last_at;
            page.rows.retain(|row| Some(row.event.stamp.at) >= last_at);
        } else if !suspect {
            paging.largest = paging.largest.max(stored_rows.min(page.ask.limit));
            paging.largest_ever = paging.largest_ever.max(paging.largest);
        }
        paging.inclusive |= page.rows.first().is_some_and(|row| Some(row.event.stamp.at) == page.until);
        let summary = Summary { mixed, ..page.summary(hint) };
        for (seat, &rider) in page.riders.iter().enumerate() {
            let counters =
                self.cx.subs.get_mut(rider.0).map_or(&mut self.cx.counters, |sub| &mut sub.counters);
            *(if seat == 0 { &mut counters.pages_read } else { &mut counters.pages_shared }) += 1;
            self.apply_page(rider, &page, &summary);
        }
    }

    pub fn handle_page_closed(&mut self, id: ReqId, refusal: Refusal, text: &str) {
        if matches!(self.relay.pages.get(id), Some(Page { via: Via::Reconciling(_), .. })) {
            return self.give_up_reconciling(id);
        }
        let Some(page) = self.take_page(id) else { return };
        let error = Error::because(ErrorCode::RepairFailed, "the relay refused a page", text);
        match self.refusal_error(refusal, text) {
            Some(error) => page.riders.iter().for_each(|rider| self.handle_final_refusal(*rider, &error)),
            // The pacer or AUTH now holds the next try back.
            None if matches!(refusal, Refusal::TooFast { .. }) => {}
            None if refusal == Refusal::NeedsAuth && self.relay.auth.can_answer() => {
                for rider in page.riders {
                    self.history(rider).into_iter().for_each(|history| history.reading.needs_auth = true);
                }
            }
            None => self.fail_riders(&page.riders, &error, 1),
        }
    }

    fn handle_final_refusal(&mut self, rider: Rider, error: &Error) {
        let query = self.subs.get(rider.0).and_then(|sub| sub.query.as_ref());
        let is_empty_query = query.is_some_and(|query| query.events.is_empty());
        let Some(history) = self.history(rider) else { return };
        match std::mem::take(&mut history.reading.stage) {
            Stage::Fetch { .. } | Stage::Reconcile => {}
            Stage::Descend
                if error.code == ErrorCode::Refused && history.reading.halvings < MOST_HALVINGS =>
            {
                history.reading.halvings += 1
            }
            Stage::Descend => {
                self.note(error.clone());
                match is_empty_query {
                    true => self.refuse(rider.0, error.clone()),
                    false => self.abandon_hole(rider, "refused"),
                }
            }
            _ => self.skip_crowded_second(rider),
        }
    }

    pub fn fail_page(&mut self, id: ReqId, error: &Error) {
        if let Some(page) = self.take_page(id) {
            self.fail_riders(&page.riders, error, 1);
        }
    }

    /// Keeps each hole as it is, for a later try.
    pub fn fail_riders(&mut self, riders: &[Rider], error: &Error, weight: u32) {
        self.note(error.clone());
        let mut delay_ms = None;
        for &rider in riders {
            let refresh = self.subs.get(rider.0).is_some_and(|sub| sub.refresh);
            let Some(history) = self.history(rider) else { continue };
            if refresh {
                history.close_hole();
                continue;
            }
            history.reading.failures = history.reading.failures.saturating_add(weight);
            let failures = history.reading.failures;
            // One delay for all keeps them on one walk.
            let delay_ms = *delay_ms.get_or_insert_with(|| self.cx.backoff_ms(failures));
            let retry_at = self.cx.io.deadline(delay_ms);
            self.history(rider).into_iter().for_each(|history| history.reading.retry_at = retry_at);
            if failures >= FAILURES_BEFORE_FALLBACK
                && let Some(track) = self.track(rider.0)
                && !std::mem::replace(&mut track.degraded, true)
                && track.live == Live::On
            {
                self.leave(rider.0, Live::Wanted { at: 0, fallback: true });
            }
        }
    }

    pub fn expire_pages(&mut self) {
        for id in self.relay.pages.ids() {
            let Some(page) = self.relay.pages.get(id) else { continue };
            let (riders, deadline) = (page.riders.clone(), page.deadline);
            let (reconciling, verifying) =
                (matches!(page.via, Via::Reconciling(_)), matches!(page.via, Via::Fetched));
            if !riders.into_iter().any(|rider| self.is_aboard(id, rider)) {
                self.take_page(id);
            } else if verifying || !self.cx.io.due(deadline) {
                continue;
            } else if reconciling && self.relay.has_reconciled {
                // From a relay that has answered before, silence means a dying link.
                self.take_page(id);
            } else if reconciling {
                self.give_up_reconciling(id);
            } else if let Some(page) = self.take_page(id) {
                let weight =
                    if self.options.source == PageSource::Req { FAILURES_BEFORE_FALLBACK } else { 1 };
                self.fail_riders(
                    &page.riders,
                    &Error::new(ErrorCode::RepairFailed, "a page timed out"),
                    weight,
                );
            }
        }
    }

    pub fn retry_unanswered_pages(&mut self) {
        while let Some(id) = self.relay.pages.find(|page| page.holds_slot() && page.total == 0) {
            self.take_page(id);
        }
    }

    pub fn doubt_pages(&mut self, notice: &str) {
        let text = notice.to_ascii_lowercase();
        if text.contains("error") || text.contains("fail") {
            let asked = self.relay.pages.values_mut().filter(|page| matches!(page.via, Via::Req));
            asked.for_each(|page| page.doubt = Some(notice.to_owned()));
        }
    }
}
