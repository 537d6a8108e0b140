//! What one filter has yet to read on one relay, and how far its walk has come.

use std::sync::Arc;

use super::audit_schedule::AuditSchedule;
use super::filter::Filter;
use crate::api::Now;
use crate::protocol::nostr::walk::{Attempts, Parts, Split, Stage, Survey};
use crate::protocol::nostr::wire::{Event, Scope};
use crate::resume::Holes;
use crate::storage::stored::{Hole, nostr as stored};

/// The furthest that a relay's newest event may pull back a start that the device's clock gave.
pub(crate) const LARGEST_CLOCK_ERROR: u64 = 2 * 86_400;
/// How far ahead of their clocks relays commonly let an event be dated.
pub(super) const AHEAD_SECONDS: u64 = 900;
/// Each checkpoint lists the excluded ids. Beyond so many, a catch-up may bring the rest of that second.
const MOST_EXCLUDED: usize = 5000;

/// Why a relay may be answering in part.
#[derive(Clone, Copy)]
pub(crate) enum Proviso {
    /// It has not accepted AUTH.
    Auth,
    /// It sends a notice that is only presumed to be harmless.
    Notice,
}

/// The walk down the first hole. It ends with the connection.
#[derive(Clone, Default)]
struct Walk {
    stage: Stage,
    parts: Parts,
    /// The date of the newest event in the parts that have been asked for an anchor.
    newest: Option<u64>,
    /// How many pages it has read.
    pages: u32,
}

#[derive(Clone, Default)]
pub(crate) struct History {
    /// The app asked for nothing older.
    origin: u64,
    /// How many more events the first load may bring, until `limit` cuts it short.
    /// Zero with nothing read means that the origin is still by the device's clock.
    quota: Option<u32>,
    /// The cut has been made, and the rest of that second is being listed in `excluded`.
    is_cutting: bool,
    /// Events of the origin's second that the limit left out.
    excluded: Vec<[u8; 32]>,
    holes: Holes,
    /// The app has been shown events from this date on, so the limit must leave no hole above it.
    shown_from: Option<u64>,
    /// For each [`Proviso`], the floor of what was read under it, and whether that was the first load.
    read_provisionally: [Option<(u64, bool)>; 2],
    has_corrected_origin: bool,
    /// It has been away from the relay, so live events have not made up for an origin that was too late.
    was_away: bool,
    walk: Walk,
    attempts: Attempts,
    split: Split,
    audits: AuditSchedule,
}

impl History {
    /// The state before a first load.
    pub(super) fn new(filter: &Filter) -> Self {
        let (load, backdating) = (filter.load(), filter.scope().backdating());
        let origin = if load.limit == Some(0) { load.since.max(load.asked_at) } else { load.since };
        // Gift wraps are read from two days back, which covers a wrong clock too.
        let quota = load.limit.filter(|limit| *limit > 0 || backdating == 0);
        let mut history = Self { origin, quota, ..Self::default() };
        history.holes.open(origin.saturating_sub(backdating), true);
        history
    }

    /// The same on one relay. A filter that is routed to another has nothing to read here, and never loads.
    pub(super) fn on(relay: &str, filter: &Filter) -> Self {
        if filter.is_on(relay) { Self::new(filter) } else { Self { quota: Some(0), ..Self::default() } }
    }

    /// A first load for a filter that replaces others, which were owed everything from a floor.
    pub(super) fn succeeding(filter: &Filter, floor: u64) -> Self {
        let mut history = Self::new(filter);
        let floor = floor.max(history.lowest(filter));
        match history.quota {
            Some(_) => history.holes.open_behind(floor),
            None => history.holes.open(floor, true),
        }
        history
    }

    pub(super) fn restore(
        stored::History { origin, quota, cutting, excluded, holes }: stored::History,
    ) -> Self {
        Self {
            origin,
            quota,
            is_cutting: cutting,
            excluded,
            holes: Holes::restore(holes),
            was_away: true,
            ..Self::default()
        }
    }

    pub(super) fn to_stored(&self) -> stored::History {
        stored::History {
            origin: self.origin,
            quota: self.quota,
            cutting: self.is_cutting,
            excluded: self.excluded.clone(),
            holes: self.holes.iter().cloned().collect(),
        }
    }

    /// The same past, to be walked from the start.
    pub(super) fn restarted(&self) -> Self {
        Self { walk: Walk::default(), attempts: Attempts::default(), ..self.clone() }
    }

    pub fn origin(&self) -> u64 {
        self.origin
    }

    pub fn quota(&self) -> Option<u32> {
        self.quota
    }

    pub fn is_cutting(&self) -> bool {
        self.is_cutting
    }

    pub fn holes(&self) -> &Holes {
        &self.holes
    }

    pub fn pages_walked(&self) -> u32 {
        self.walk.pages
    }

    pub fn stage(&self) -> &Stage {
        &self.walk.stage
    }

    pub fn attempts(&self) -> &Attempts {
        &self.attempts
    }

    pub fn attempts_mut(&mut self) -> &mut Attempts {
        &mut self.attempts
    }

    pub fn audits(&mut self) -> &mut AuditSchedule {
        &mut self.audits
    }

    pub fn split(&self) -> Split {
        self.split
    }

    pub fn set_split(&mut self, split: Split) {
        self.split = split;
    }

    /// The oldest date that a wanted event can have.
    pub fn lowest(&self, filter: &Filter) -> u64 {
        self.origin
            .min(filter.followed_from().unwrap_or(u64::MAX))
            .saturating_sub(filter.scope().backdating())
    }

    /// Whether a stored event is one that the app asked for through this filter.
    pub fn wants(&self, filter: &Filter, event: &Event) -> bool {
        let is_excluded = event.stamp.at == self.origin && self.excluded.contains(&event.stamp.id);
        filter.matches(event)
            && (filter.reaches(event, self.origin) && !is_excluded || filter.was_following(event))
    }

    /// Events dated after this are delivered whatever the limit.
    pub fn owed_after(&self, filter: &Filter) -> u64 {
        self.shown_from.unwrap_or(u64::MAX).min(filter.load().asked_at)
    }

    pub fn set_shown_from(&mut self, at: Option<u64>) {
        self.shown_from = at;
    }

    pub fn lower_shown_from(&mut self, at: u64) {
        self.shown_from = Some(self.shown_from.unwrap_or(u64::MAX).min(at));
    }

    pub(super) fn open_hole(&mut self, floor: u64, is_initial: bool) {
        self.was_away |= !is_initial;
        self.holes.open(floor, is_initial);
    }

    /// Reads from this date up once more, when the holes that it has are done.
    pub fn read_again_from(&mut self, floor: u64) {
        self.holes.open_behind(floor);
    }

    /// Gives up everything below the line that `maxCatchUp` draws. Returns the lowest date that was unread.
    pub(super) fn skip_below(&mut self, filter: &Filter, line: u64) -> u64 {
        let lowest = self.holes.lowest_floor().unwrap_or(line);
        self.holes.clip(line);
        self.raise_origin(line);
        // The line may come from a clock that is fast, so it is anchored like any start.
        if self.holes.len() == 1 && filter.scope().backdating() == 0 {
            self.quota.get_or_insert(0);
        }
        lowest
    }

    pub fn raise_origin(&mut self, origin: u64) {
        self.origin = self.origin.max(origin);
    }

    /// Whether the origin is a time by the device's clock that the relay has yet to bear out.
    pub fn needs_anchor(&self) -> bool {
        self.quota == Some(0) && self.holes.first().is_some_and(|hole| hole.top.is_none())
    }

    /// Takes the date of the relay's newest event. If the device's clock is fast, the origin lies in
    /// the future, and just after that event is a start that leaves out the same past.
    pub fn anchor(&mut self, filter: &Filter, newest: Option<u64>) {
        // A search may be ranked, so its first row says nothing.
        self.walk.newest =
            if filter.scope().is_search() { Some(self.origin) } else { self.walk.newest.max(newest) };
        // Each part of a split filter has a newest event, and only that of all will do.
        if self.walk.parts.rotate(None).is_some() {
            return;
        }
        let earliest = self.origin.saturating_sub(LARGEST_CLOCK_ERROR).max(filter.load().since);
        let anchor = self.walk.newest.take().map_or(0, |newest| newest + 1).max(earliest);
        let is_empty = anchor <= self.origin;
        (self.origin, self.quota) = (self.origin.min(anchor), None);
        if is_empty && self.holes.first().is_some_and(|hole| hole.floor >= anchor) {
            self.close_hole();
        }
    }

    /// A first load starts no later than it was asked for. Returns that time on the relay's clock, if an event
    /// that was dated ahead has put the origin after it, and so hidden that the device's clock is this fast.
    pub(super) fn corrected_origin(&self, filter: &Filter, lead: u64, relay_now: u64) -> Option<u64> {
        let load = filter.load();
        let start = load.asked_at.saturating_sub(lead.min(LARGEST_CLOCK_ERROR)).max(load.since);
        let is_settled = self.quota.is_none() && !self.is_cutting && !self.has_corrected_origin;
        let may_have_missed = self.was_away && (start + 2..=start + AHEAD_SECONDS).contains(&self.origin);
        let is_late = self.origin > start.max(relay_now) || may_have_missed;
        (is_settled && is_late && self.origin <= load.asked_at).then_some(start)
    }

    pub(super) fn correct_origin(&mut self, start: u64) {
        (self.origin, self.excluded, self.has_corrected_origin) = (start, Vec::new(), true);
        self.holes.open_behind(start);
    }

    /// The origin for a first load whose oldest event has this date, and which leaves out one dated `next`.
    pub fn origin_between(&self, filter: &Filter, oldest: u64, next: u64) -> u64 {
        // The oldest may be dated ahead, and a fast clock hides that. Any date after `next` leaves out the same past.
        let surely_past = filter.load().asked_at.saturating_sub(AHEAD_SECONDS);
        oldest.min(self.owed_after(filter)).min(surely_past.max(next + 1))
    }

    pub fn spend_quota(&mut self, events: u32) {
        self.quota = self.quota.map(|quota| quota.saturating_sub(events));
    }

    /// Ends a first load at this date. What lies below is not asked for.
    pub fn cut_load(&mut self, filter: &Filter, origin: u64) {
        self.raise_origin(origin);
        self.holes.first_mut().into_iter().for_each(|hole| hole.floor = self.origin);
        self.holes.clip_unread(self.lowest(filter));
        self.quota = None;
    }

    /// The same, with the rest of the origin's second still to be listed.
    pub fn begin_cutting(&mut self, filter: &Filter, origin: u64) {
        self.cut_load(filter, origin);
        self.is_cutting = true;
    }

    /// Leaves an event of the origin's second out of later catch-ups.
    pub fn exclude(&mut self, id: [u8; 32]) {
        if self.excluded.len() < MOST_EXCLUDED && !self.excluded.contains(&id) {
            self.excluded.push(id);
        }
    }

    /// Leaves that whole second out, since it cannot be listed.
    pub fn exclude_origin(&mut self) {
        self.origin += 1;
        self.excluded.clear();
    }

    /// The hole that is being walked: the first, or one part of it.
    pub fn hole(&self) -> Option<&Hole> {
        self.walk.parts.current().map(|part| &part.hole).or(self.holes.first())
    }

    pub fn walk(&mut self) -> Option<(&mut Hole, &mut Stage)> {
        let hole = self.walk.parts.current_mut().map(|part| &mut part.hole).or(self.holes.first_mut())?;
        Some((hole, &mut self.walk.stage))
    }

    /// Returns the stage that it was at.
    pub fn replace_stage(&mut self, stage: Stage) -> Stage {
        std::mem::replace(&mut self.walk.stage, stage)
    }

    pub fn walked_scope<'a>(&'a self, filter: &'a Filter) -> &'a Arc<Scope> {
        self.walk.parts.current().map_or(filter.scope(), |part| &part.scope)
    }

    pub fn is_in_parts(&self) -> bool {
        self.walk.parts.current().is_some()
    }

    pub fn survey(&mut self) -> Option<&mut Survey> {
        self.walk.parts.survey()
    }

    /// Walks the hole in parts from now on, if the filter is too large for the relay.
    pub fn divide_if_needed(&mut self, now: Now, filter: &Filter, most_bytes: usize) {
        let is_whole = self.attempts.page().is_none() && !self.is_in_parts();
        if let Some(hole) =
            self.holes.first().filter(|_| is_whole && self.split.cuts(now, filter.scope(), most_bytes))
        {
            // A load that has counted to its end has only the cut left to make.
            let limit = self.quota.map(|quota| quota.max(u32::from(!self.needs_anchor())));
            self.walk.parts = Parts::new(self.split.apply(now, filter.scope(), most_bytes), hole, limit);
            self.walk.stage = Stage::Descend;
        }
    }

    /// Returns false if the filter cannot be cut any finer.
    pub fn split_finer(&mut self, now: Now, filter: &Filter, cuts_short_lists: bool) -> bool {
        let is_finer = self.split.refine(now, filter.scope(), cuts_short_lists);
        if is_finer || self.is_in_parts() {
            (self.walk.parts, self.walk.stage) = Default::default();
        }
        is_finer
    }

    /// Moves on after a page. Returns the survey of a split first load once that is complete.
    pub fn end_step(&mut self, is_walk_done: bool) -> Option<Survey> {
        self.walk.pages += 1;
        let Walk { stage, parts, .. } = &mut self.walk;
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
        (self.quota, self.is_cutting, self.walk) = Default::default();
        self.attempts.start_next_hole();
    }

    pub(super) fn leave_page(&mut self) {
        self.walk = Walk::default();
        self.attempts.leave_page();
    }

    pub(super) fn forget_connection(&mut self) {
        self.walk = Walk::default();
        self.attempts.forget_connection();
    }

    pub fn note_provisional_read(&mut self, proviso: Proviso) {
        let read = &mut self.read_provisionally[proviso as usize];
        *read = read.or(self.holes.first().map(|hole| (hole.floor, hole.initial)));
    }

    /// Opens again what was read provisionally, and returns its floor. `last_seen` is the newest date that has come.
    pub(super) fn reopen_provisional_read(
        &mut self,
        proviso: Proviso,
        filter: &Filter,
        last_seen: Option<u64>,
    ) -> Option<u64> {
        let (floor, is_initial) = self.read_provisionally[proviso as usize].take()?;
        let unread = self.holes.lowest_floor().unwrap_or(u64::MAX);
        // A start that has been anchored stays where it is.
        match is_initial && filter.load().limit != Some(0) {
            true => {
                // All that followed a finished load is owed, though a fast clock dates it before the load.
                let followed_from = last_seen.map(|seen| seen.min(unread)).filter(|_| self.quota.is_none());
                let shown_from = self.shown_from.into_iter().chain(followed_from).min();
                *self = Self { shown_from, ..Self::succeeding(filter, unread.min(self.lowest(filter))) };
            }
            false if is_initial => self.holes.open(floor.min(self.origin), false),
            false => self.holes.open(floor, false),
        }
        Some(self.holes.lowest_floor().unwrap_or(floor))
    }
}
