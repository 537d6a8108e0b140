//! One page's rows, and what their number and order prove.

use std::sync::Arc;

use crate::collections::Fingerprints;
use crate::json::Object;
use crate::protocol::nostr::walk::{Ask, Bottom, Paging, SMALLEST_PAGE, Summary, looks_like_a_cap};
use crate::protocol::nostr::wire::{Event, Hint, hex, relay_order};
use crate::storage::Stamp;

const MOST_SEEN_LIVE: usize = 4096;

pub(super) struct Row {
    pub event: Arc<Event>,
    /// If not, every rider knew the id, and the rest is unchecked.
    pub is_verified: bool,
    /// Its place in the relay's own order.
    pub rank: usize,
}

/// Whether rows were dropped to keep memory bounded.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Overflow {
    None,
    /// The relay sent far more than was asked for.
    Rows,
    /// Memory could not hold them, so the page says nothing of the relay's cap.
    Bytes,
}

pub(super) enum Ending {
    Read(Summary),
    /// It proves nothing, and is asked for again in a smaller size.
    Wasted,
    /// The relay looks ids up and ignores the dates, so every page would be this one.
    CannotPageIds,
}

pub(super) struct Page {
    ask: Ask,
    /// It is read by REQ, and not from a source with an id cursor.
    is_by_req: bool,
    since: u64,
    until: Option<u64>,
    /// Valid rows in relay order, each once.
    rows: Vec<Row>,
    /// Every EVENT, usable or not.
    total: usize,
    /// Rows that match but for their dates.
    out_of_bounds: usize,
    bytes: usize,
    /// The date of the valid row that came last.
    last_at: Option<u64>,
    /// A row came twice, or after an older one. Stored events never do.
    is_mixed: bool,
    /// The events that a live REQ brought meanwhile, which the relay may send here too.
    seen_live: Fingerprints,
    overflow: Overflow,
    /// The newest row that made way.
    dropped: Option<Stamp>,
    /// Its later rows are dropped unread, because verification is behind.
    is_shed: bool,
}

impl Page {
    /// `floor` is the lowest among its riders.
    pub fn new(ask: Ask, floor: u64, is_by_req: bool, paging: &Paging) -> Self {
        let since = match ask.bottom {
            Bottom::Floor => floor,
            Bottom::Top => ask.top.unwrap_or(0),
            Bottom::None => 0,
        };
        // Some relays take `until` as exclusive.
        let until = ask.top.map(|top| top.saturating_add((is_by_req && !paging.is_inclusive()).into()));
        let (rows, total, out_of_bounds, bytes, last_at, is_mixed, seen_live, dropped, is_shed) =
            Default::default();
        Self {
            ask,
            is_by_req,
            since,
            until,
            rows,
            total,
            out_of_bounds,
            bytes,
            last_at,
            is_mixed,
            seen_live,
            overflow: Overflow::None,
            dropped,
            is_shed,
        }
    }

    pub fn filter(&self) -> String {
        let json: Object =
            self.ask.scope.to_json().maybe_number("since", Some(self.since).filter(|since| *since > 0));
        let cursor = self.ask.after_id.filter(|_| !self.is_by_req).map(|id| hex(&id));
        json.maybe_number("until", self.until)
            .maybe_text("before_id", cursor.as_deref())
            .number("limit", self.ask.limit as u64)
            .end()
    }

    pub fn ask(&self) -> &Ask {
        &self.ask
    }

    pub fn is_by_req(&self) -> bool {
        self.is_by_req
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    pub fn total(&self) -> usize {
        self.total
    }

    pub fn lacked_room(&self) -> bool {
        self.overflow == Overflow::Bytes
    }

    pub fn is_shed(&self) -> bool {
        self.is_shed
    }

    pub fn shed(&mut self) {
        self.is_shed = true;
    }

    /// A row within the bounds shows how far down the page got, even one that matches only by the
    /// relay's looser rules.
    fn is_answered_by(&self, event: &Event) -> bool {
        let cursor = self.until.zip(self.ask.after_id).filter(|_| !self.is_by_req);
        (self.since..=self.until.unwrap_or(u64::MAX)).contains(&event.stamp.at)
            && cursor.is_none_or(|(at, id)| relay_order(&Stamp { at, id }, &event.stamp).is_lt())
    }

    /// The rows that surely took a place under the relay's cap.
    fn stored(&self) -> impl DoubleEndedIterator<Item = &Row> {
        self.rows.iter().filter(|row| !self.seen_live.contains_key(&row.event.stamp.fingerprint()))
    }

    pub fn live_rows(&self) -> usize {
        self.rows.len() - self.stored().count()
    }

    /// Whether it answers a search in another order than by date.
    pub fn is_ranked(&self) -> bool {
        let is_overtaken = |(newer, older): (&Row, &Row)| {
            newer.event.stamp.at > older.event.stamp.at && newer.rank > older.rank
        };
        self.ask.scope.is_search() && self.stored().zip(self.stored().skip(1)).any(is_overtaken)
    }

    pub fn note_live(&mut self, event: &Event) {
        if self.seen_live.len() < MOST_SEEN_LIVE
            && self.is_answered_by(event)
            && self.ask.scope.matches(event)
        {
            self.seen_live.insert(event.stamp.fingerprint(), 0);
        }
    }

    pub fn count_unusable_row(&mut self) {
        self.total += 1;
    }

    pub fn add_row(&mut self, event: &Arc<Event>, is_verified: bool, page_size: usize, most_bytes: usize) {
        self.total += 1;
        if !self.is_answered_by(event) {
            self.out_of_bounds += usize::from(self.ask.scope.matches(event));
            return;
        }
        let place = self.rows.binary_search_by(|row| relay_order(&row.event.stamp, &event.stamp));
        let previous = self.last_at.replace(event.stamp.at);
        self.is_mixed |= place.is_ok() || previous.is_some_and(|at| at < event.stamp.at);
        let Err(at) = place else { return };
        // A smaller row that still fits would leave a hole where the larger one was.
        if self.dropped.is_some_and(|dropped| relay_order(&dropped, &event.stamp).is_lt()) {
            return;
        }
        self.rows.insert(at, Row { event: event.clone(), is_verified, rank: self.total });
        self.bytes += event.json.len();
        // The oldest rows make way, as if the relay's cap had cut them.
        let most_rows = self.ask.limit.max(page_size) * 2;
        while (self.bytes > most_bytes || self.rows.len() > most_rows)
            && self.rows.len() > 2
            && let Some(row) = self.rows.pop()
        {
            self.overflow =
                self.overflow.max(if self.rows.len() < most_rows { Overflow::Bytes } else { Overflow::Rows });
            self.bytes -= row.event.json.len();
            self.dropped = Some(row.event.stamp);
        }
    }

    fn summary(&self, hint: Hint) -> Summary {
        let span = self
            .rows
            .last()
            .zip(self.rows.first())
            .map(|(oldest, newest)| (oldest.event.stamp.at, newest.event.stamp.at));
        Summary { limit: self.ask.limit, total: self.total, valid: self.rows.len(), span, hint, mixed: false }
    }

    /// Whether a relay that had failed the query could have sent this.
    pub fn may_be_a_failure(&self) -> bool {
        let would_end_walk = self.summary(Hint::None).span.is_none_or(|(oldest, newest)| oldest == newest)
            && (self.total < self.ask.limit || self.total < SMALLEST_PAGE);
        // Such a relay may still send it live events.
        would_end_walk || self.is_mixed && !self.is_ranked() || !self.seen_live.is_empty()
    }

    /// Whether it has a version of each replaceable event that it asked for, so that any further row is outdated.
    fn has_every_address(&self) -> bool {
        let Some(count) = self.ask.scope.address_count().filter(|_| !self.is_shed && !self.is_mixed) else {
            return false;
        };
        let rows = self.stored().filter(|row| self.ask.scope.matches(&row.event));
        rows.filter_map(|row| Some((row.event.address()?, 0))).collect::<Fingerprints>().len() == count
    }

    /// Judges the page after its last row, and notes what it shows of the relay.
    pub fn finish(&mut self, hint: Hint, paging: &mut Paging, page_size: usize) -> Ending {
        let ids = self.ask.scope.id_count().filter(|_| self.is_by_req && !self.is_shed);
        let has_all = ids.is_some_and(|count| self.rows.len() + self.out_of_bounds >= count)
            || self.has_every_address();
        let ignores_dates = ids.is_some() && self.out_of_bounds > 0;
        if ignores_dates && !has_all && (self.total == self.ask.limit || looks_like_a_cap(self.total)) {
            return Ending::CannotPageIds;
        }
        if self.is_shed {
            self.overflow = Overflow::Bytes;
        }
        let fitted = self.rows.len().max(SMALLEST_PAGE);
        // What was dropped may be newer than what came, unless that came in order.
        if self.is_shed && (self.is_mixed || self.rows.len() < 2) && !self.is_ranked() {
            paging.note_end(Some((self.ask.limit / 2).max(2).min(fitted)), page_size);
            return Ending::Wasted;
        }
        paging.note_end(self.lacked_room().then_some(fitted), page_size);
        let hint = match self.overflow {
            Overflow::None if has_all || ignores_dates => Hint::Finish,
            Overflow::None => hint,
            Overflow::Rows | Overflow::Bytes => Hint::More,
        };
        if hint != Hint::Finish && self.overflow == Overflow::None {
            self.drop_rows_past_limit();
        }
        Ending::Read(self.allow_for_live_rows(hint, paging))
    }

    /// Rows past the limit show that live events slipped in, and the last of them may lie below the stored ones.
    fn drop_rows_past_limit(&mut self) {
        let is_by_date = self.is_by_req && !self.is_ranked() && self.ask.limit >= SMALLEST_PAGE;
        if let Some(last) = self.rows.get(self.ask.limit.saturating_sub(1)).filter(|_| is_by_date) {
            let oldest = last.event.stamp.at;
            self.rows.retain(|row| row.event.stamp.at >= oldest);
        }
    }

    fn allow_for_live_rows(&mut self, hint: Hint, paging: &mut Paging) -> Summary {
        let (is_ranked, stored_rows) = (self.is_ranked(), self.stored().count());
        // A backdated live event that comes after the stored ones breaks no order, so only its twin shows it.
        let oldest_stored = self.stored().next_back().map(|row| row.event.stamp.at);
        if oldest_stored > self.last_at {
            (self.is_mixed, self.last_at) = (true, oldest_stored);
        }
        // Within one second a live event breaks no order, and there the page's length is all we have.
        self.is_mixed |= self.summary(hint).is_one_second() && stored_rows < self.rows.len();
        let is_disordered = self.is_mixed && !is_ranked;
        let is_suspect =
            paging.note_order(is_disordered && self.seen_live.is_empty()) && is_disordered && self.is_by_req;
        let mixed = is_suspect && !self.summary(hint).is_short(paging);
        if mixed {
            // A backdated live event may lie far below where the cap ended the stored ones.
            self.rows.retain(|row| Some(row.event.stamp.at) >= self.last_at);
        } else if !is_suspect {
            paging.note_length(stored_rows.min(self.ask.limit));
        }
        if self.rows.first().is_some_and(|row| Some(row.event.stamp.at) == self.until) {
            paging.note_inclusive();
        }
        // The walk goes on below a short page too, and must not take a live event's date for its end.
        let lowest = self.last_at.filter(|_| is_suspect).unwrap_or(0);
        let summary = self.summary(hint);
        Summary { mixed, span: summary.span.map(|(oldest, newest)| (oldest.max(lowest), newest)), ..summary }
    }
}
