//! One subscription's state on one relay.

use crate::protocol::nostr::relay::Heard;
use std::sync::Arc;

use super::cursor::Cursor;
use super::filter::Filter;
use super::history::History;
use crate::api::{Error, Now};
use crate::protocol::nostr::wire::Event;
use crate::protocol::seam::Context;
use crate::storage::stored::nostr as stored;

/// The state of its live REQ.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Live {
    /// It needs one, from this time on. A fallback also asks for recent stored events.
    Wanted {
        at: u64,
        fallback: bool,
    },
    /// Its REQ is out, and has had no EOSE.
    Joining,
    On,
    /// The buffer filled. Holes are finished as room allows, and then it is wanted again.
    Throttled,
    NeedsAuth {
        deadline: u64,
    },
    Refused(Error),
    /// A query, which only reads pages.
    Never,
}

impl Live {
    pub const NOW: Self = Self::Wanted { at: 0, fallback: false };
    pub const FALLBACK: Self = Self::Wanted { at: 0, fallback: true };
}

pub(crate) struct Track {
    url: Arc<str>,
    cursor: Cursor,
    /// One for each filter.
    histories: Vec<History>,
    live: Live,
    /// Live REQs that failed in a row.
    failures: u32,
    /// When the last one that worked began.
    on_since: u64,
    /// A shared REQ was refused, so this one must go alone to show whose fault that was.
    is_alone: bool,
    /// Pages are failing, and the fallback stands in for them.
    is_degraded: bool,
    /// What a run that crashed may have shown the app has not all been read again.
    is_unclean: bool,
    /// Dedupe has kept no ids for its sake, so its first catch-up may reach below what is known.
    is_late: bool,
    /// When the `audit` option next reads the recent past again.
    reread_at: u64,
}

impl Track {
    pub(super) fn new(url: Arc<str>, cursor: Cursor, histories: Vec<History>) -> Self {
        let (failures, on_since, is_alone, is_degraded, is_unclean, is_late, reread_at) = Default::default();
        Self {
            url,
            cursor,
            histories,
            live: Live::NOW,
            failures,
            on_since,
            is_alone,
            is_degraded,
            is_unclean,
            is_late,
            reread_at,
        }
    }

    pub(super) fn restore((url, position): (Arc<str>, stored::Position)) -> Self {
        Self::new(
            url,
            Cursor::restore(position.cursor),
            position.histories.into_iter().map(History::restore).collect(),
        )
    }

    pub(super) fn to_stored(&self) -> (Arc<str>, stored::Position) {
        let histories = self.histories.iter().map(History::to_stored).collect();
        (self.url.clone(), stored::Position { cursor: self.cursor.to_stored(), histories })
    }

    /// Only its position, for a relay that is no longer in use.
    pub(super) fn parked(mut self) -> Self {
        self.leave_pages();
        Self::new(self.url, self.cursor, self.histories)
    }

    pub fn url(&self) -> &Arc<str> {
        &self.url
    }

    pub fn cursor(&self) -> &Cursor {
        &self.cursor
    }

    pub fn cursor_mut(&mut self) -> &mut Cursor {
        &mut self.cursor
    }

    pub fn histories(&self) -> &[History] {
        &self.histories
    }

    pub fn histories_mut(&mut self) -> &mut [History] {
        &mut self.histories
    }

    pub(super) fn set_histories(&mut self, histories: Vec<History>) {
        self.histories = histories;
    }

    pub fn live(&self) -> &Live {
        &self.live
    }

    pub fn set_live(&mut self, live: Live) {
        self.live = live;
    }

    pub fn refusal(&self) -> Option<&Error> {
        if let Live::Refused(error) = &self.live { Some(error) } else { None }
    }

    pub fn failures(&self) -> u32 {
        self.failures
    }

    pub fn on_since(&self) -> u64 {
        self.on_since
    }

    pub fn is_alone(&self) -> bool {
        self.is_alone
    }

    pub fn set_alone(&mut self) {
        self.is_alone = true;
    }

    pub fn is_degraded(&self) -> bool {
        self.is_degraded
    }

    pub fn set_degraded(&mut self, is_degraded: bool) {
        self.is_degraded = is_degraded;
    }

    pub(super) fn is_unclean(&self) -> bool {
        self.is_unclean
    }

    pub(super) fn set_unclean(&mut self, is_unclean: bool) {
        self.is_unclean = is_unclean;
    }

    pub(super) fn is_late(&self) -> bool {
        self.is_late
    }

    pub(super) fn set_late(&mut self, is_late: bool) {
        self.is_late = is_late;
    }

    pub fn reread_at(&self) -> u64 {
        self.reread_at
    }

    pub fn set_reread_at(&mut self, at: u64) {
        self.reread_at = at;
    }

    pub fn holes(&self) -> usize {
        self.histories.iter().map(|history| history.holes().len()).sum()
    }

    /// The first and last date of each hole.
    pub(super) fn hole_ranges(&self) -> impl Iterator<Item = (u64, u64)> {
        let holes = self.histories.iter().flat_map(|history| history.holes().iter());
        holes.map(|hole| (hole.floor, hole.top.unwrap_or(u64::MAX)))
    }

    pub fn lowest_floor(&self) -> Option<u64> {
        self.hole_ranges().map(|range| range.0).min()
    }

    pub fn has_hole_at(&self, at: u64) -> bool {
        self.hole_ranges().any(|(floor, top)| (floor..=top).contains(&at))
    }

    pub fn is_caught_up(&self) -> bool {
        matches!(self.live, Live::On | Live::Never) && self.holes() == 0
    }

    pub fn may_read_pages(&self) -> bool {
        matches!(self.live, Live::On | Live::Throttled | Live::Never)
    }

    /// Whether its live REQ is expected back soon, which keeps the status from being `connected`.
    pub fn is_restoring(&self) -> bool {
        matches!(self.live, Live::NOW | Live::Joining | Live::NeedsAuth { .. }) && !self.is_degraded
    }

    /// Whether the relay has refused it, or its last live REQ or page has failed.
    pub fn is_failing(&self) -> bool {
        match self.live {
            Live::Wanted { at, .. } => at > 0,
            Live::Refused(_) => true,
            _ => self.is_degraded || self.histories.iter().any(|history| history.attempts().failures() > 0),
        }
    }

    /// Whether a stored event from a fallback goes to the app at once. One that counts against a limit does not.
    pub fn shows(&self, filters: &[Filter], event: &Event) -> bool {
        filters.iter().zip(&self.histories).any(|(filter, history)| {
            filter.is_on(&self.url)
                && history.wants(filter, event)
                && (history.quota().is_none_or(|quota| quota == 0)
                    || event.stamp.at > history.owed_after(filter))
        })
    }

    /// Its live REQ has had its EOSE. `heard` is the relay's time, if that counts for the cursor.
    pub fn go_live(&mut self, now: Now, heard: Option<Heard>, reread_ms: Option<u64>) {
        (self.live, self.is_alone, self.on_since) = (Live::On, false, now.monotonic_ms);
        let follows_outage = self.cursor.live_until().is_some();
        self.histories.iter_mut().for_each(|history| history.audits().restart(follows_outage));
        self.cursor.extend(heard);
        self.reread_at = now.after(reread_ms.unwrap_or(0));
    }

    /// Counts a live REQ that failed, and returns the state in which to wait for the next.
    pub fn back_off(&mut self, cx: &mut Context) -> Live {
        let stable_since = cx.now().monotonic_ms.checked_sub(cx.settings().retry.stable_after_ms());
        let was_stable = self.live == Live::On && stable_since.is_some_and(|since| self.on_since <= since);
        self.failures = if was_stable { 1 } else { self.failures.saturating_add(1) };
        let delay_ms = cx.backoff_ms(self.failures);
        Live::Wanted { at: cx.after(delay_ms), fallback: false }
    }

    /// Pages asked for before a live REQ say nothing of the time up to its EOSE.
    pub(super) fn leave_pages(&mut self) {
        self.histories.iter_mut().for_each(History::leave_page);
    }

    pub(super) fn forget_connection(&mut self) {
        if !matches!(self.live, Live::Throttled | Live::Refused(_) | Live::Never) {
            self.live = Live::NOW;
        }
        self.is_degraded = false;
        self.histories.iter_mut().for_each(History::forget_connection);
    }
}
