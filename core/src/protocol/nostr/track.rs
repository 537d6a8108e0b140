//! One subscription's state on one relay.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::audit::Schedule;
use super::cursor::Cursor;
use super::event::Event;
use super::filter::{Filter, Scope};
use super::message::ReqId;
use super::parts::{Parts, Survey};
use super::split::Split;
use super::walk::Stage;
use crate::error::Error;
use crate::resume::{Hole, Holes};

/// The furthest that a relay's newest event may pull back a start that the device's clock gave.
pub(super) const LARGEST_CLOCK_ERROR: u64 = 2 * 86_400;

/// Each checkpoint lists these. Beyond so many, a catch-up may bring the rest of that second.
const MOST_EXCLUDED: usize = 5000;

/// One filter's past on a relay.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct History {
    /// The app asked for nothing older.
    pub origin: u64,
    /// How many more events the first load may bring, until `limit` cuts it short.
    /// Zero with nothing read means that the origin is still by the device's clock.
    pub quota: Option<u32>,
    /// The cut has been made, and the rest of that second is being listed in `excluded`.
    pub cutting: bool,
    /// Events of the origin's second that the limit left out.
    pub excluded: Vec<[u8; 32]>,
    pub holes: Holes,
    /// The date after which a fallback or a crashed run has shown the app events, above which the limit must leave no hole.
    #[serde(skip)]
    pub shown_from: Option<u64>,
    #[serde(skip)]
    pub reading: Reading,
    #[serde(skip)]
    pub split: Split,
    #[serde(skip)]
    pub audits: Schedule,
    /// The floor of what was read before AUTH or under a notice, and whether that was the first load.
    #[serde(skip)]
    pub read_provisionally: Option<(u64, bool)>,
}

/// How the first hole is being read on this connection.
#[derive(Clone, Default)]
pub(super) struct Reading {
    pub stage: Stage,
    pub parts: Parts,
    /// The last page was asked for again because of a notice.
    pub was_doubted: bool,
    /// The date of the newest event in the parts that have been asked for an anchor.
    pub newest: Option<u64>,
    pub page: Option<ReqId>,
    /// The page that was read last. Holes take turns by it.
    pub last_page: ReqId,
    pub failures: u32,
    pub retry_at: u64,
    /// How often the page size was halved, for a relay that refuses or overflows it.
    pub halvings: u32,
    /// The last page was too small to prove what it seemed to, and is asked for again with this limit.
    pub least_limit: usize,
    /// A page was refused for want of AUTH.
    pub needs_auth: bool,
    pub tried_reconciling: bool,
    /// The crowded second for which NIP-77 was tried.
    pub reconciled_at: Option<u64>,
}

impl History {
    /// The state before a first load.
    pub fn new(filter: &Filter) -> Self {
        let (load, backdating) = (filter.load, filter.scope.backdating());
        let origin = if load.limit == Some(0) { load.since.max(load.asked_at) } else { load.since };
        // Gift wraps are read from two days back, which covers a wrong clock too.
        let quota = load.limit.filter(|limit| *limit > 0 || backdating == 0);
        let mut history = Self { origin, quota, ..Self::default() };
        history.holes.open(origin.saturating_sub(backdating), true);
        history
    }

    /// A first load for a filter that replaces others, which were owed everything from a floor.
    pub fn succeeding(filter: &Filter, floor: u64) -> Self {
        let mut history = Self::new(filter);
        let floor = floor.max(history.lowest(filter));
        match history.quota {
            Some(_) => history.holes.open_behind(floor),
            None => history.holes.open(floor, true),
        }
        history
    }

    /// The oldest date that a wanted event can have.
    pub fn lowest(&self, filter: &Filter) -> u64 {
        let followed_from = filter.earlier.oldest().map_or(u64::MAX, |oldest| oldest.max(filter.since));
        self.origin.min(followed_from).saturating_sub(filter.scope.backdating())
    }

    /// Whether a stored event is one that the app asked for through this filter.
    pub fn wants(&self, filter: &Filter, event: &Event) -> bool {
        let is_excluded = event.stamp.at == self.origin && self.excluded.contains(&event.stamp.id);
        filter.matches(event)
            && (filter.reaches(event, self.origin) && !is_excluded
                || filter.earlier.has_followed(filter, event))
    }

    /// Events dated after this are delivered whatever the limit.
    pub fn owed_after(&self, filter: &Filter) -> u64 {
        self.shown_from.unwrap_or(u64::MAX).min(filter.load.asked_at)
    }

    /// Whether the origin is a time by the device's clock that the relay has yet to bear out.
    pub fn needs_anchor(&self) -> bool {
        self.quota == Some(0) && self.holes.first().is_some_and(|hole| hole.top.is_none())
    }

    /// If the device's clock is fast, the origin lies in the future. Just after the relay's newest
    /// event is a start that leaves out the same past.
    pub fn anchor(&mut self, filter: &Filter, newest: Option<u64>) {
        let earliest = self.origin.saturating_sub(LARGEST_CLOCK_ERROR).max(filter.load.since);
        let anchor = newest.map_or(0, |newest| newest + 1).max(earliest);
        let is_empty = anchor <= self.origin;
        (self.origin, self.quota) = (self.origin.min(anchor), None);
        if is_empty && self.holes.first().is_some_and(|hole| hole.floor >= anchor) {
            self.close_hole();
        }
    }

    /// Ends a first load at this date. What lies below is not asked for.
    pub fn cut_load(&mut self, filter: &Filter, origin: u64) {
        self.origin = self.origin.max(origin);
        self.holes.first_mut().into_iter().for_each(|hole| hole.floor = self.origin);
        self.holes.clip_unread(self.lowest(filter));
        self.quota = None;
    }

    /// Leaves an event of the origin's second out of later catch-ups.
    pub fn exclude(&mut self, id: [u8; 32]) {
        if self.excluded.len() < MOST_EXCLUDED && !self.excluded.contains(&id) {
            self.excluded.push(id);
        }
    }

    /// The hole that is being walked: the first, or one part of it.
    pub fn hole(&self) -> Option<&Hole> {
        self.reading.parts.current().map(|part| &part.hole).or(self.holes.first())
    }

    pub fn walk(&mut self) -> Option<(&mut Hole, &mut Stage)> {
        let hole = self.reading.parts.current_mut().map(|part| &mut part.hole).or(self.holes.first_mut())?;
        Some((hole, &mut self.reading.stage))
    }

    pub fn walked_scope<'a>(&'a self, filter: &'a Filter) -> &'a Arc<Scope> {
        self.reading.parts.current().map_or(&filter.scope, |part| &part.scope)
    }

    /// Moves on after a page. Returns the survey of a split first load once that is complete.
    pub fn end_step(&mut self, is_walk_done: bool) -> Option<Survey> {
        let Reading { stage, parts, .. } = &mut self.reading;
        let next = match parts.current() {
            None if !is_walk_done => return None,
            None => None,
            Some(_) => parts.rotate(Some(std::mem::take(stage)).filter(|_| !is_walk_done)),
        };
        let Some(next) = next else {
            let survey = parts.take_survey();
            if survey.is_none() {
                self.close_hole();
            }
            return survey;
        };
        *stage = next;
        if let Some((hole, part)) =
            self.holes.first_mut().zip(parts.current()).filter(|_| !parts.is_surveying())
        {
            hole.top = part.hole.top;
        }
        None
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
    /// Whether a stored event from a fallback goes to the app at once. One that counts against a
    /// limit does not.
    pub fn shows(&self, filters: &[Filter], event: &Event) -> bool {
        filters.iter().zip(&self.histories).any(|(filter, history)| {
            history.wants(filter, event)
                && (history.quota.is_none_or(|quota| quota == 0)
                    || event.stamp.at > history.owed_after(filter))
        })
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
    /// Dedupe has kept no ids for its sake, so its first catch-up may reach below what is known.
    pub is_late: bool,
}

impl Track {
    pub fn new(position: Position, live: Live, unclean: bool) -> Self {
        Self {
            position,
            live,
            failures: 0,
            on_since: 0,
            alone: false,
            degraded: false,
            unclean,
            audit_at: 0,
            is_late: false,
        }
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
            let Reading { failures, retry_at, halvings, last_page, .. } = history.reading;
            history.reading = Reading { failures, retry_at, halvings, last_page, ..Reading::default() };
        }
    }
}
