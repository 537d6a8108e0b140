//! A page from its request to its last row.

use std::sync::Arc;

use super::event::{Event, relay_order};
use super::message::{Hint, ReqId};
use super::notices::Doubt;
use super::reconcile::Reconciliation;
use super::relay::AtRelay;
use super::track::History;
use super::walk::{Ask, Summary, looks_like_a_cap};
use crate::error::{Error, ErrorCode};
use crate::fingerprint::Fingerprints;
use crate::io::{CallId, SubId};
use crate::storage::Stamp;

/// A subscription, and which of its filters.
pub(super) type Rider = (SubId, usize);

/// With more mixed pages in a row and no live event to blame, it is the relay that keeps no order.
const MOST_MIXED_PAGES: u32 = 3;
const MOST_SEEN_LIVE: usize = 4096;
pub(super) const SMALLEST_PAGE: usize = 10;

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
    /// Its place in the relay's own order.
    pub rank: usize,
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
    pub total: usize,
    /// The date of the valid row that came last.
    last_at: Option<u64>,
    /// A row came twice, or after an older one. Stored events never do.
    mixed: bool,
    /// The events that a live REQ brought meanwhile, which the relay may send here too.
    seen_live: Fingerprints,
    /// Rows below this date are live events that slipped in.
    lowest_stored: Option<u64>,
    bytes: usize,
    /// Rows were dropped to keep memory bounded.
    overflowed: bool,
    /// It was for their bytes, so the page says nothing of the relay's cap.
    pub lacked_room: bool,
    /// The newest row that made way.
    dropped: Option<Stamp>,
    /// Rows that match but for their dates.
    out_of_bounds: usize,
    /// Its later rows are dropped unread, because verification is behind.
    pub is_shed: bool,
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
            lowest_stored: None,
            bytes: 0,
            overflowed: false,
            lacked_room: false,
            dropped: None,
            out_of_bounds: 0,
            is_shed: false,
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

    /// A row within the bounds shows how far down the page got, even one that matches only by the
    /// relay's looser rules.
    fn is_answered_by(&self, event: &Event) -> bool {
        let cursor = self.until.zip(self.ask.after_id).filter(|_| !self.holds_slot());
        (self.since..=self.until.unwrap_or(u64::MAX)).contains(&event.stamp.at)
            && cursor.is_none_or(|(at, id)| relay_order(&Stamp { at, id }, &event.stamp).is_lt())
    }

    /// Whether it answers a search in another order than by date.
    pub fn is_ranked(&self) -> bool {
        let is_overtaken = |(newer, older): (&Row, &Row)| {
            newer.event.stamp.at > older.event.stamp.at && newer.rank > older.rank
        };
        self.ask.scope.is_search() && self.stored().zip(self.stored().skip(1)).any(is_overtaken)
    }

    pub fn note_live(&mut self, event: &Event) {
        let has_room = matches!(self.via, Via::Req) && self.seen_live.len() < MOST_SEEN_LIVE;
        if has_room && self.is_answered_by(event) && self.ask.scope.matches(event) {
            self.seen_live.insert(event.stamp.fingerprint(), 0);
        }
    }

    /// A backdated live event that comes after the stored ones breaks no order, so only its twin shows it.
    fn check_last_rows(&mut self) {
        let oldest_stored = self.stored().next_back().map(|row| row.event.stamp.at);
        if oldest_stored > self.last_at {
            (self.mixed, self.last_at) = (true, oldest_stored);
        }
    }

    /// The rows that surely took a place under the relay's cap.
    fn stored(&self) -> impl DoubleEndedIterator<Item = &Row> {
        self.rows.iter().filter(|row| !self.seen_live.contains_key(&row.event.stamp.fingerprint()))
    }

    pub fn summary(&self, hint: Hint) -> Summary {
        let span = self.rows.last().zip(self.rows.first()).map(|(oldest, newest)| {
            (oldest.event.stamp.at.max(self.lowest_stored.unwrap_or(0)), newest.event.stamp.at)
        });
        Summary { limit: self.ask.limit, total: self.total, valid: self.rows.len(), span, hint, mixed: false }
    }
}

impl AtRelay<'_> {
    pub fn history(&mut self, (sub, filter): Rider) -> Option<&mut History> {
        self.track(sub)?.position.histories.get_mut(filter)
    }

    pub fn is_aboard(&mut self, id: ReqId, rider: Rider) -> bool {
        self.history(rider).is_some_and(|history| history.reading.page == Some(id))
    }

    /// Ends a page's request, and returns it with the riders that were still waiting for it.
    pub fn take_page(&mut self, id: ReqId) -> Option<Page> {
        let mut page = self.relay.pages.remove(id)?;
        match page.via {
            Via::Req => self.send_close(id),
            Via::Reconciling(_) => self.close_reconciliation(id),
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
            page.out_of_bounds += usize::from(page.ask.scope.matches(event));
            return;
        }
        let place = page.rows.binary_search_by(|row| relay_order(&row.event.stamp, &event.stamp));
        let previous = page.last_at.replace(event.stamp.at);
        page.mixed |= place.is_ok() || previous.is_some_and(|at| at < event.stamp.at);
        let Err(at) = place else { return };
        // A smaller row that still fits would leave a hole where the larger one was.
        if page.dropped.is_some_and(|dropped| relay_order(&dropped, &event.stamp).is_lt()) {
            return;
        }
        page.rows.insert(at, Row { event: event.clone(), verified, rank: page.total });
        page.bytes += event.json.len();
        // The oldest rows make way, as if the relay's cap had cut them.
        let most_rows = page.ask.limit.max(self.options.page_size) * 2;
        while (page.bytes > self.cx.settings.capacity.bytes.max(8 << 20) || page.rows.len() > most_rows)
            && page.rows.len() > 2
            && let Some(row) = page.rows.pop()
        {
            page.lacked_room |= page.rows.len() < most_rows;
            page.bytes -= row.event.json.len();
            (page.overflowed, page.dropped) = (true, Some(row.event.stamp));
        }
    }

    pub fn handle_page_end(&mut self, id: ReqId, hint: Hint, doubt: Option<Doubt>) {
        if matches!(self.relay.pages.get(id), Some(Page { via: Via::Reconciling(_), .. })) {
            return;
        }
        let Some(mut page) = self.take_page(id) else { return };
        let is_ranked = page.is_ranked();
        let would_end_walk = page.summary(hint).span.is_none_or(|(oldest, newest)| oldest == newest)
            && (page.total < page.ask.limit || page.total < SMALLEST_PAGE);
        // A relay that has failed a query may still send it live events.
        let may_all_be_live = page.mixed && !is_ranked || !page.seen_live.is_empty();
        if let Some(doubt) = doubt.filter(|doubt| doubt.is_alarming() || would_end_walk || may_all_be_live) {
            return self.handle_doubted_page(&page, &doubt);
        }
        // Some relays look ids up and ignore the dates, so every page is the same one.
        let is_lookup = page.ask.scope.id_count().filter(|_| page.holds_slot() && !page.is_shed);
        let has_all = is_lookup.is_some_and(|count| page.rows.len() + page.out_of_bounds >= count);
        let ignores_dates = is_lookup.is_some() && page.out_of_bounds > 0;
        if ignores_dates && !has_all && (page.total == page.ask.limit || looks_like_a_cap(page.total)) {
            let error = Error::new(ErrorCode::RepairFailed, "the relay cannot page a list of ids");
            return self.split_or_fail(&page, &error, 1);
        }
        let hint = if has_all || ignores_dates { Hint::Finish } else { hint };
        (page.lacked_room, page.overflowed) =
            (page.lacked_room || page.is_shed, page.overflowed || page.is_shed);
        let paging = &mut self.relay.paging;
        paging.cut_pages = 0;
        paging.budget = match page.lacked_room {
            true => Some(page.rows.len().max(SMALLEST_PAGE)),
            false => paging.budget.map(|rows| rows + rows / 2).filter(|rows| *rows < self.options.page_size),
        };
        // What was dropped may be newer than what came, unless that came in order.
        if page.is_shed && (page.mixed || page.rows.len() < 2) && !is_ranked {
            paging.budget = Some((page.ask.limit / 2).max(2).min(page.rows.len().max(SMALLEST_PAGE)));
            return;
        }
        page.check_last_rows();
        let stored_rows = page.stored().count();
        // Within one second a live event breaks no order, and there the page's length is all we have.
        let is_one_second = page.summary(hint).is_one_second();
        page.mixed |= is_one_second && stored_rows < page.rows.len();
        let paging = &mut self.relay.paging;
        let hint = if page.overflowed { Hint::More } else { hint };
        let is_unexplained = !is_ranked && page.mixed && page.seen_live.is_empty();
        paging.mixed_pages = if is_unexplained { paging.mixed_pages.saturating_add(1) } else { 0 };
        let suspect = !is_ranked && page.mixed && page.holds_slot() && paging.mixed_pages <= MOST_MIXED_PAGES;
        let mixed = suspect && !page.summary(hint).is_short(paging);
        if mixed {
            // A backdated live event may lie far below where the cap ended the stored ones.
            let last_at = page.last_at;
            page.rows.retain(|row| Some(row.event.stamp.at) >= last_at);
        } else if suspect {
            // The walk goes on below a short page too, and must not take a live event's date for its end.
            page.lowest_stored = page.last_at;
        } else {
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
}
