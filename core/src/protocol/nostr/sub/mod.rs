//! One subscription across its relays: filters, dedupe and the stored checkpoint.

mod filters;

use std::sync::Arc;

use self::filters::OldFilter;
use super::audit;
use super::crash::Crash;
use super::earlier::{self, Earlier};
use super::event::Event;
use super::filter::{Filter, Load};
use super::options::Lookback;
use super::query::Query;
use super::shown::Shown;
use super::stored::{Positions, Stored};
use super::track::{History, Live, Position, Track};
use super::versions::Versions;
use crate::connection::LinkId;
use crate::delivery::{Gap, Item, Source};
use crate::error::{Error, ErrorCode, Result};
use crate::io::SubId;
use crate::protocol::Context;
use crate::resume::SeenWindow;
use crate::storage::{Checkpoint, Restored};
use crate::table::Table;

/// A checkpoint may lag, since acknowledged ids are stored beside it. That only costs downloads.
const EVENTS_PER_CHECKPOINT: u32 = 256;
const CHECKPOINT_MS: u64 = 1000;
const MOST_PARKED: usize = 32;

pub(super) enum Admission {
    New,
    /// The app has had it, or a newer version of it.
    Known,
    /// The buffer has no room for it.
    Full,
}

fn report_dedupe_limit(cx: &mut Context) {
    let message = "more ids are needed than dedupe keeps; older events may repeat, flagged redelivered";
    cx.io.report(Error::new(ErrorCode::DedupeLimit, message));
}

pub(super) struct Sub {
    id: SubId,
    pub filters: Vec<Filter>,
    /// The relays that the app chose for it, if not all of the client's.
    pub only_relays: Option<Vec<String>>,
    pub active: bool,
    pub foreground: bool,
    /// Every catch-up reads current values, not a range of time.
    pub refresh: bool,
    pub query: Option<Query>,
    /// Unix seconds when it was first made.
    started: u64,
    /// A relay has checked its last day by NIP-77, so the store keeps that day's ids.
    pub is_audited: bool,
    pub seen: SeenWindow,
    pub tracks: Table<Track>,
    names: Table<Arc<str>>,
    /// Positions on relays that are not in use now.
    parked: Vec<(Arc<str>, Position)>,
    versions: Versions,
    lookback: Lookback,
    earlier: Arc<Earlier>,
    shown: Shown,
    crash: Crash,
    checkpoint_due: (u32, u64),
}

impl Sub {
    pub fn new(cx: &Context, id: SubId, mut filters: Vec<Filter>, lookback: Lookback) -> Self {
        let started = cx.io.now.unix_seconds();
        filters.iter_mut().for_each(|filter| filter.load.asked_at = started);
        Self {
            id,
            filters,
            only_relays: None,
            active: false,
            foreground: false,
            refresh: false,
            query: None,
            started,
            is_audited: false,
            seen: SeenWindow::new(cx.settings.max_remembered_ids),
            tracks: Table::default(),
            names: Table::default(),
            parked: Vec::new(),
            versions: Versions::default(),
            lookback,
            earlier: Arc::default(),
            shown: Shown::default(),
            crash: Crash::default(),
            checkpoint_due: (0, 0),
        }
    }

    pub fn restore(&mut self, cx: &mut Context, restored: &Restored) -> Result<()> {
        self.versions.restore(restored)?;
        restored.stamps.iter().for_each(|stamp| self.seen.insert(*stamp, false));
        self.crash.restore(restored)?;
        if cx.subs.get(self.id).is_some_and(|sub| sub.unclean) {
            self.crash.note_restart(cx.io.now.unix_seconds());
        }
        self.shown = Shown::restore(restored)?;
        if let Some(stored) = restored.checkpoint.as_deref().map(Stored::read).transpose()? {
            let (earlier, scopes) = Earlier::restore(restored, stored.followed_from)?;
            let (old, positions) = (OldFilter::all_of(&stored, &scopes, &self.filters), stored.positions);
            (self.started, self.parked, self.earlier) =
                (positions.started, positions.relays, Arc::new(earlier));
            (self.seen.pruned_below, self.seen.forgotten) = (positions.pruned_below, positions.forgotten);
            let filters = std::mem::take(&mut self.filters);
            self.replace_filters(cx, &old, filters);
        }
        self.store_scopes(cx, restored.under(earlier::KEY).next().map(|record| record.1));
        Ok(())
    }

    /// Sets the filters of a subscription that has not started.
    pub fn set_filters(&mut self, mut filters: Vec<Filter>) {
        filters.iter_mut().for_each(|filter| filter.load.asked_at = self.started);
        self.filters = filters;
    }

    /// Prepares dedupe for a read that it has kept no ids for.
    pub fn reach_back(&mut self, cx: &mut Context, floor: u64) {
        let was_whole = self.seen.forgotten.is_none();
        if self.seen.reach_back(floor) && was_whole {
            report_dedupe_limit(cx);
        }
    }

    /// Call before a limited first load shows the app events from this date on.
    pub fn record_shown(&mut self, cx: &mut Context, link: LinkId, index: usize, at: u64) {
        let (relay, filter) = (self.name_of(link), &self.filters[index]);
        if let Some(delivery) = cx.subs.get_mut(self.id) {
            self.shown.record(&mut cx.io, delivery, relay, filter, at.min(filter.load.asked_at));
        }
    }

    pub fn uses(&self, url: &str, is_default: bool) -> bool {
        self.only_relays.as_ref().map_or(is_default, |urls| urls.iter().any(|listed| listed == url))
    }

    /// `is_late` means that the subscription has been running without this relay.
    pub fn add_track(&mut self, cx: &mut Context, link: LinkId, url: &Arc<str>, is_late: bool) {
        let parked =
            self.parked.iter().position(|parked| parked.0 == *url).map(|at| self.parked.remove(at).1);
        let was_unread = parked.as_ref().map(|position| self.is_unread_since_crash(position));
        let unclean = was_unread == Some(true) || cx.subs.get(self.id).is_some_and(|sub| sub.unclean);
        if was_unread.is_none() && !unclean {
            self.crash.doubt_source();
        }
        let mut position = parked.unwrap_or_else(|| Position {
            histories: self.filters.iter().map(History::new).collect(),
            ..Position::default()
        });
        for (history, filter) in position.histories.iter_mut().zip(&self.filters) {
            history.shown_from = self.shown.oldest(url, filter).map(|oldest| oldest.saturating_sub(1));
        }
        let was_left_behind = position.cursor.live_until.is_some_and(|until| until < self.seen.pruned_below);
        let mut track =
            Track::new(position, if self.query.is_some() { Live::Never } else { Live::NOW }, unclean);
        track.is_late = is_late || was_unread.is_none() || was_left_behind;
        if track.is_late {
            let unread = track.position.histories.iter().filter_map(|history| history.holes.lowest_floor());
            let floors = unread.chain(self.floors(&track, cx.io.now.unix_seconds()));
            floors.min().inspect(|floor| self.reach_back(cx, *floor));
        }
        self.tracks.insert(link, track);
        self.names.insert(link, url.clone());
    }

    fn is_unread_since_crash(&self, position: &Position) -> bool {
        self.crash.is_before_restart(position.cursor.live_until.unwrap_or(0))
    }

    pub fn remove_track(&mut self, link: LinkId) {
        if let Some((url, mut track)) = self.names.remove(link).zip(self.tracks.remove(link)) {
            if track.unclean {
                self.crash.doubt_source();
            }
            track.leave_pages();
            self.parked.drain(..usize::from(self.parked.len() >= MOST_PARKED));
            self.parked.push((url, track.position));
        }
    }

    pub fn name_of(&self, link: LinkId) -> Arc<str> {
        self.names.get(link).cloned().unwrap_or_default()
    }

    /// Where each filter would resume on this track.
    fn floors(&self, track: &Track, now: u64) -> Vec<u64> {
        let floor = |(filter, history): (&Filter, &History)| match self.refresh {
            true => history.lowest(filter),
            false => track.position.cursor.since(
                self.lookback,
                filter.scope.backdating(),
                history.lowest(filter),
                if track.is_late { 0 } else { self.seen.pruned_below },
                now,
            ),
        };
        self.filters.iter().zip(&track.position.histories).map(floor).collect()
    }

    /// Pins what a recovery must read, before anything can move the cursor.
    pub fn open_holes(&mut self, cx: &mut Context, link: LinkId, relay_now: u64) {
        let now = cx.io.now.unix_seconds();
        let floors = self.tracks.get(link).map_or(Vec::new(), |track| self.floors(track, now));
        let max_catch_up_ms =
            cx.subs.get(self.id).and_then(|sub| sub.max_catch_up_ms).filter(|_| !self.refresh);
        let Some(track) = self.tracks.get_mut(link) else { return };
        track.leave_pages();
        track.is_late = false;
        let cursor = track.position.cursor;
        let line = max_catch_up_ms.map(|most| relay_now.saturating_sub(most.div_ceil(1000)));
        let line = line.filter(|line| cursor.live_until.is_some_and(|until| until < *line));
        let mut skipped_from = u64::MAX;
        for ((history, floor), filter) in track.position.histories.iter_mut().zip(floors).zip(&self.filters) {
            if filter.scope.until.is_none_or(|until| floor <= until) {
                history.holes.open(floor, cursor.live_until.is_none());
            }
            if let Some(line) = line {
                skipped_from = skipped_from.min(history.holes.lowest_floor().unwrap_or(line));
                history.holes.clip(line);
                history.origin = history.origin.max(line);
                // The line may come from a clock that is fast.
                if history.holes.len() == 1 && filter.scope.backdating() == 0 {
                    history.quota.get_or_insert(0);
                }
            }
        }
        if let Some(line) = line.filter(|line| skipped_from < *line) {
            self.gap(cx, link, (skipped_from, line - 1), "maxCatchUp");
        }
    }

    pub fn gap(&mut self, cx: &mut Context, link: LinkId, (from, to): (u64, u64), reason: &'static str) {
        if self.is_unclean() {
            self.crash.doubt_below(to.saturating_add(1));
        }
        if let Some(query) = &mut self.query {
            query.complete = false;
        } else if let Some(sub) = cx.subs.get_mut(self.id) {
            sub.push_gap(&mut cx.io, &Gap::between(from, to, reason, &self.name_of(link)));
        }
    }

    pub fn wants(&self, event: &Event) -> bool {
        self.filters.iter().any(|filter| filter.matches(event))
    }

    /// Delivers an event unless it is known. One that skipped verification is only ever counted.
    pub fn admit(
        &mut self,
        cx: &mut Context,
        link: LinkId,
        event: &Arc<Event>,
        verified: bool,
        source: Source,
    ) -> Admission {
        let known = !verified || self.seen.contains(&event.stamp);
        if let Some(query) = self.query.as_mut().filter(|_| !known) {
            self.seen.insert(event.stamp, false);
            query.add(event);
        }
        let Some(sub) = cx.subs.get_mut(self.id) else {
            return if known { Admission::Known } else { Admission::New };
        };
        let address = event.address();
        if known || address.is_some_and(|address| self.versions.is_outdated(address, &event.stamp)) {
            sub.counters.duplicates += 1;
            return Admission::Known;
        }
        if !sub.accepts(address) {
            return Admission::Full;
        }
        let (at, live) = (event.stamp.at, source == Source::Live);
        let item = Item {
            source,
            redelivered: self.may_have_shown(link, at, live),
            id: event.id.clone(),
            server: self.name_of(link),
            cursor: at.to_string(),
            payload: event.json.clone(),
            ..Item::default()
        };
        sub.lag_ms = cx.io.now.wall_ms.saturating_sub(at * 1000);
        sub.push_event(&mut cx.io, item, Some(event.stamp), address);
        if let Some(address) = address {
            self.versions.record(address, event.stamp, cx.settings.max_remembered_ids, sub.open_ledger());
        }
        self.seen.insert(event.stamp, live);
        self.checkpoint_due.0 = self.checkpoint_due.0.saturating_sub(1);
        Admission::New
    }

    fn is_unclean(&self) -> bool {
        self.tracks.values().any(|track| track.unclean)
    }

    fn may_have_shown(&self, link: LinkId, at: u64, live: bool) -> bool {
        let is_read_again =
            || self.tracks.get(link).is_some_and(|track| track.unclean) || self.crash.may_have_shown(at);
        // Outside every hole lies only what an audit finds, and a crashed run may have had that live.
        let is_audited = || !live && self.tracks.get(link).is_some_and(|track| !track.has_hole_at(at));
        self.seen.may_have_forgotten(at)
            || self.crash.is_before_restart(at) && (self.is_unclean() || is_audited())
            || if live { at < self.seen.pruned_below } else { is_read_again() }
    }

    fn hole_ranges(&self) -> Vec<(u64, u64)> {
        let holes = self
            .tracks
            .values()
            .flat_map(|track| &track.position.histories)
            .flat_map(|history| history.holes.iter());
        holes.map(|hole| (hole.floor, hole.top.unwrap_or(u64::MAX))).collect()
    }

    /// Call only when cursors and holes account for every event admitted.
    pub fn checkpoint_if_due(&mut self, cx: &mut Context) {
        let (events_left, deadline) = self.checkpoint_due;
        if events_left == 0 || deadline <= cx.io.now.monotonic_ms || self.seen.is_due_for_pruning() {
            self.checkpoint(cx);
        }
    }

    pub fn checkpoint(&mut self, cx: &mut Context) {
        if !self.active || self.query.is_some() {
            return;
        }
        let holes = self.hole_ranges();
        if self.seen.is_due_for_pruning() || self.seen.outgrows_store() {
            self.let_ids_go(cx, &holes);
        }
        let in_use = self.tracks.iter().map(|(link, track)| (self.name_of(link), track.position.clone()));
        let (pruned_below, forgotten) = self.seen.as_stored();
        let stored = Stored {
            positions: Positions {
                started: self.started,
                pruned_below,
                forgotten,
                filters: self.filters.iter().map(|filter| (filter.scope.fingerprint, filter.since)).collect(),
                relays: in_use.chain(self.parked.iter().cloned()).collect(),
            },
            loads: self.filters.iter().map(|filter| filter.load).collect(),
            followed_from: self.earlier.oldest(),
        };
        self.checkpoint_due = (EVENTS_PER_CHECKPOINT, cx.io.now.after(CHECKPOINT_MS));
        if let Some(sub) = cx.subs.get_mut(self.id) {
            if let Some(ledger) = sub.open_ledger() {
                self.crash.save(&mut cx.io, ledger);
            }
            sub.advance(
                &mut cx.io,
                Checkpoint { bytes: stored.to_bytes(), keep_from: pruned_below, keep_also: holes },
            );
        }
    }

    fn let_ids_go(&mut self, cx: &mut Context, holes: &[(u64, u64)]) {
        let now = cx.io.now.unix_seconds();
        let line = self.tracks.values().flat_map(|track| self.floors(track, now)).min().unwrap_or(0);
        let was_whole = self.seen.forgotten.is_none();
        if self.seen.is_due_for_pruning() && self.seen.prune(line, holes) && was_whole {
            report_dedupe_limit(cx);
        }
        if self.seen.outgrows_store() {
            let audited = if self.is_audited { audit::WINDOW_SECONDS } else { 0 };
            self.seen.store_from(line.saturating_sub(audited));
        }
    }

    /// Ends the `redelivered` flag on each relay that has been read again.
    pub fn note_recovery(&mut self, cx: &mut Context) {
        if !self.is_unclean() && cx.subs.get(self.id).is_none_or(|sub| !sub.unclean) {
            return;
        }
        for track in self.tracks.values_mut().filter(|track| track.unclean) {
            track.unclean = !track.is_caught_up();
            // What a limit left out now, a later change of filters can still bring.
            let histories = track.position.histories.iter();
            histories.for_each(|history| self.crash.doubt_below(history.origin.saturating_add(1)));
        }
        // The next run sees for itself that a relay has not been reached since the crash.
        let is_half_read = |track: &Track| track.unclean && !self.is_unread_since_crash(&track.position);
        let unclean = self.tracks.values().any(is_half_read);
        if let Some(sub) = cx.subs.get_mut(self.id) {
            sub.unclean = unclean;
            if let Some(ledger) = sub.open_ledger() {
                self.crash.save(&mut cx.io, ledger);
            }
        }
    }
}
