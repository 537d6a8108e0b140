//! One subscription's state on one relay.

use serde::{Deserialize, Serialize};

use super::cursor::Cursor;
use super::event::Event;
use super::filter::Filter;
use super::message::ReqId;
use super::walk::Stage;
use crate::error::Error;
use crate::resume::Holes;

/// One filter's past on a relay.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct History {
    /// The app asked for nothing older.
    pub origin: u64,
    /// How many more events the first load may bring, until `limit` cuts it short.
    pub quota: Option<u32>,
    /// The cut has been made, and the rest of that second is being listed in `excluded`.
    pub cutting: bool,
    /// Events of the origin's second that the limit left out.
    pub excluded: Vec<[u8; 32]>,
    pub holes: Holes,
    /// The oldest date that a fallback has shown the app, above which the limit must leave no hole.
    #[serde(skip)]
    pub shown_from: Option<u64>,
    #[serde(skip)]
    pub reading: Reading,
}

/// How the first hole is being read on this connection.
#[derive(Clone, Default)]
pub(super) struct Reading {
    pub stage: Stage,
    pub page: Option<ReqId>,
    /// The page that was read last. Holes take turns by it.
    pub last_page: ReqId,
    pub failures: u32,
    pub retry_at: u64,
    /// How often the page size was halved, for a relay that refuses or overflows it.
    pub halvings: u32,
    /// A page was refused for want of AUTH.
    pub needs_auth: bool,
    pub tried_reconciling: bool,
    /// The crowded second for which NIP-77 was tried.
    pub reconciled_at: Option<u64>,
}

impl History {
    /// The state before a first load. Events dated after `started` are owed whatever the limit.
    pub fn new(filter: &Filter, started: u64) -> Self {
        let origin = if filter.limit == Some(0) { filter.since.max(started) } else { filter.since };
        let mut history = Self { origin, quota: filter.limit.filter(|limit| *limit > 0), ..Self::default() };
        history.holes.open(history.lowest(filter), true);
        history
    }

    /// The oldest date that a wanted event can have.
    pub fn lowest(&self, filter: &Filter) -> u64 {
        self.origin.saturating_sub(filter.scope.backdating())
    }

    /// Whether a stored event is one that the app asked for through this filter.
    pub fn wants(&self, filter: &Filter, event: &Event) -> bool {
        filter.matches(event)
            && filter.reaches(event, self.origin)
            && !(event.stamp.at == self.origin && self.excluded.contains(&event.stamp.id))
    }

    /// What a changed filter takes over from those that it replaces.
    pub fn inherit(replaced: &[&Self]) -> Self {
        if let [only] = replaced {
            return Self { reading: Reading::default(), ..(*only).clone() };
        }
        let mut history = Self {
            origin: replaced.iter().map(|history| history.origin).min().unwrap_or(0),
            quota: replaced.iter().filter_map(|history| history.quota).max(),
            ..Self::default()
        };
        for hole in replaced.iter().flat_map(|history| history.holes.iter()) {
            history.holes.open(hole.floor, hole.initial);
        }
        history
    }

    pub fn close_hole(&mut self) {
        self.holes.close_first();
        (self.quota, self.cutting) = (None, false);
        self.reading = Reading {
            last_page: self.reading.last_page,
            halvings: self.reading.halvings,
            ..Reading::default()
        };
    }
}

/// The part of a track that is stored.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Position {
    pub cursor: Cursor,
    /// One for each filter.
    pub histories: Vec<History>,
}

impl Position {
    /// Whether a stored event from a fallback goes to the app.
    pub fn shows(&mut self, filters: &[Filter], event: &Event) -> bool {
        let mut histories = filters.iter().zip(&mut self.histories);
        let wanting = histories.find(|(filter, history)| history.wants(filter, event));
        let Some((_, history)) = wanting else { return false };
        // One that two filters match may lie beyond the limit of either.
        if filters.iter().filter(|filter| filter.matches(event)).count() == 1 {
            history.shown_from = Some(history.shown_from.unwrap_or(u64::MAX).min(event.stamp.at));
        }
        true
    }
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Live {
    /// It needs a live REQ, from this time on. A fallback also asks for recent stored events.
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
}

pub(super) struct Track {
    pub position: Position,
    pub live: Live,
    /// Live REQs that failed in a row, and when the last one that worked began.
    pub failures: u32,
    pub on_since: u64,
    /// A shared REQ was refused, so this one must go alone to show whose fault that was.
    pub alone: bool,
    /// Repair is failing, and the fallback stands in for it.
    pub degraded: bool,
    /// What an unclean stop may have shown the app has not all been read again yet.
    pub unclean: bool,
    pub audit_at: u64,
}

impl Track {
    pub fn new(position: Position, live: Live, unclean: bool) -> Self {
        Self { position, live, failures: 0, on_since: 0, alone: false, degraded: false, unclean, audit_at: 0 }
    }

    pub fn holes(&self) -> usize {
        self.position.histories.iter().map(|history| history.holes.len()).sum()
    }

    pub fn has_hole_at(&self, at: u64) -> bool {
        let mut holes = self.position.histories.iter().flat_map(|history| history.holes.iter());
        holes.any(|hole| (hole.floor..=hole.top.unwrap_or(u64::MAX)).contains(&at))
    }

    pub fn is_caught_up(&self) -> bool {
        matches!(self.live, Live::On | Live::Never) && self.holes() == 0
    }

    pub fn may_read_pages(&self) -> bool {
        matches!(self.live, Live::On | Live::Throttled | Live::Never)
    }

    /// Pages asked for before a live REQ say nothing of the time up to its EOSE.
    pub fn leave_pages(&mut self) {
        for history in &mut self.position.histories {
            let Reading { failures, retry_at, halvings, .. } = history.reading;
            history.reading = Reading { failures, retry_at, halvings, ..Reading::default() };
        }
    }
}
