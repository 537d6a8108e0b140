//! One subscription across its relays: filters, dedupe and the stored checkpoint.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::crash::Crash;
use super::event::Event;
use super::filter::Filter;
use super::options::Lookback;
use super::query::Query;
use super::track::{History, Live, Position, Track};
use super::versions::Versions;
use crate::connection::LinkId;
use crate::delivery::{Gap, Item, Source};
use crate::error::{Error, ErrorCode, Result};
use crate::io::SubId;
use crate::protocol::Context;
use crate::resume::SeenWindow;
use crate::storage::{Checkpoint, Restored, decode_tagged, encode_tagged};
use crate::table::Table;

const TAG: u8 = b'n';
/// A checkpoint may lag, since acknowledged ids are stored beside it. That only costs downloads.
const EVENTS_PER_CHECKPOINT: u32 = 256;
const CHECKPOINT_MS: u64 = 1000;
const MOST_PARKED: usize = 32;

#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    started: u64,
    pruned_below: u64,
    forgotten: Option<(u64, u64)>,
    /// Each filter's scope fingerprint and `since`.
    filters: Vec<(u128, u64)>,
    relays: Vec<(Arc<str>, Position)>,
}

impl Stored {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let stored: Self = decode_tagged(TAG, bytes)?;
        let is_time = |time: u64| time <= super::event::LATEST_TIME + 1;
        let fits = |position: &Position| {
            position.histories.len() == stored.filters.len() && position.cursor.last_seen.is_none_or(is_time)
        };
        match stored.relays.iter().all(|relay| fits(&relay.1)) {
            true => Ok(stored),
            false => Err(Error::new(ErrorCode::StoreCorrupt, "a stored cursor is damaged")),
        }
    }
}

pub(super) enum Admission {
    Taken,
    /// The buffer has no room for it.
    Full,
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
    pub started: u64,
    pub seen: SeenWindow,
    pub tracks: Table<Track>,
    names: Table<Arc<str>>,
    /// Positions on relays that are not in use now.
    parked: Vec<(Arc<str>, Position)>,
    versions: Versions,
    lookback: Lookback,
    unclean: bool,
    crash: Crash,
    checkpoint_due: (u32, u64),
}

impl Sub {
    pub fn new(cx: &Context, id: SubId, filters: Vec<Filter>, lookback: Lookback) -> Self {
        Self {
            id,
            filters,
            only_relays: None,
            active: false,
            foreground: false,
            refresh: false,
            query: None,
            started: cx.io.now.unix_seconds(),
            seen: SeenWindow::new(cx.settings.max_remembered_ids),
            tracks: Table::default(),
            names: Table::default(),
            parked: Vec::new(),
            versions: Versions::default(),
            lookback,
            unclean: false,
            crash: Crash::default(),
            checkpoint_due: (0, 0),
        }
    }

    pub fn restore(&mut self, cx: &mut Context, restored: &Restored) -> Result<()> {
        self.versions.restore(restored)?;
        restored.stamps.iter().for_each(|stamp| self.seen.insert(*stamp, false));
        self.unclean = cx.subs.get(self.id).is_some_and(|sub| sub.unclean);
        self.crash.restore(restored)?;
        if self.unclean {
            self.crash.note_restart(cx.io.now.unix_seconds());
        }
        let Some(bytes) = &restored.checkpoint else { return Ok(()) };
        let stored = Stored::read(bytes)?;
        (self.started, self.parked) = (stored.started, stored.relays);
        (self.seen.pruned_below, self.seen.forgotten) = (stored.pruned_below, stored.forgotten);
        let filters = std::mem::take(&mut self.filters);
        self.replace_filters(cx, &stored.filters, filters);
        Ok(())
    }

    fn identities(&self) -> Vec<(u128, u64)> {
        self.filters.iter().map(|filter| (filter.scope.fingerprint, filter.since)).collect()
    }

    pub fn update(&mut self, cx: &Context, filters: Vec<Filter>) {
        self.replace_filters(cx, &self.identities(), filters);
    }

    /// A filter that stays keeps its past. A changed one takes over from those that went, and one
    /// that replaces nothing has its own first load.
    fn replace_filters(&mut self, cx: &Context, old: &[(u128, u64)], mut filters: Vec<Filter>) {
        let mut gone: Vec<usize> = (0..old.len()).collect();
        let mut claim = |filter: &Filter| {
            let at = gone.iter().position(|&index| old[index].0 == filter.scope.fingerprint)?;
            Some(vec![gone.remove(at)])
        };
        let kept: Vec<_> = filters.iter().map(&mut claim).collect();
        if kept.contains(&None) {
            self.crash.doubt_source(None);
        }
        let sources: Vec<_> = kept.into_iter().map(|kept| kept.unwrap_or_else(|| gone.clone())).collect();
        for (filter, sources) in filters.iter_mut().zip(&sources) {
            match sources.iter().map(|&index| old[index].1).min() {
                Some(since) => filter.since = since,
                None if self.seen.pruned_below > 0 => self.seen.mark_forgotten(0, self.seen.pruned_below - 1),
                None => {}
            }
        }
        if old.is_empty() {
            self.started = cx.io.now.unix_seconds();
        }
        let parked = self.parked.iter_mut().map(|parked| &mut parked.1);
        for position in self.tracks.values_mut().map(|track| &mut track.position).chain(parked) {
            let history = |(filter, sources): (&Filter, &Vec<usize>)| {
                let replaced: Vec<_> =
                    sources.iter().filter_map(|&index| position.histories.get(index)).collect();
                if replaced.is_empty() {
                    History::new(filter, self.started)
                } else {
                    History::inherit(&replaced)
                }
            };
            position.histories = filters.iter().zip(&sources).map(history).collect();
        }
        self.filters = filters;
    }

    pub fn uses(&self, url: &str, is_default: bool) -> bool {
        self.only_relays.as_ref().map_or(is_default, |urls| urls.iter().any(|listed| listed == url))
    }

    /// `late` means that dedupe did not keep ids for this relay's sake.
    pub fn add_track(&mut self, link: LinkId, url: &Arc<str>, late: bool) {
        let parked =
            self.parked.iter().position(|parked| parked.0 == *url).map(|at| self.parked.remove(at).1);
        let late = late || parked.is_none();
        let mut position = parked.unwrap_or_else(|| Position {
            histories: self.filters.iter().map(|filter| History::new(filter, self.started)).collect(),
            ..Position::default()
        });
        for history in position.histories.iter_mut().filter(|_| late) {
            history.holes.clip(self.seen.pruned_below);
        }
        if !self.unclean {
            self.crash.doubt_source(position.cursor.live_until);
        }
        let live = if self.query.is_some() { Live::Never } else { Live::NOW };
        self.tracks.insert(link, Track::new(position, live, self.unclean));
        self.names.insert(link, url.clone());
    }

    pub fn remove_track(&mut self, link: LinkId) {
        if let Some((url, mut track)) = self.names.remove(link).zip(self.tracks.remove(link)) {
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
                self.seen.pruned_below,
                now,
            ),
        };
        self.filters.iter().zip(&track.position.histories).map(floor).collect()
    }

    /// Pins what a recovery must read, before anything can move the cursor.
    pub fn open_holes(&mut self, cx: &mut Context, link: LinkId) {
        let now = cx.io.now.unix_seconds();
        let floors = self.tracks.get(link).map_or(Vec::new(), |track| self.floors(track, now));
        let max_catch_up_ms =
            cx.subs.get(self.id).and_then(|sub| sub.max_catch_up_ms).filter(|_| !self.refresh);
        let Some(track) = self.tracks.get_mut(link) else { return };
        track.leave_pages();
        let cursor = track.position.cursor;
        let line = max_catch_up_ms.map(|most| now.saturating_sub(most.div_ceil(1000)));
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
            }
        }
        if let Some(line) = line.filter(|line| skipped_from < *line) {
            self.gap(cx, link, (skipped_from, line - 1), "maxCatchUp");
        }
    }

    pub fn gap(&mut self, cx: &mut Context, link: LinkId, (from, to): (u64, u64), reason: &'static str) {
        if self.unclean {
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
            query.events.push(event.clone());
        }
        let Some(sub) = cx.subs.get_mut(self.id) else { return Admission::Taken };
        let address = event.address();
        if known || address.is_some_and(|address| self.versions.is_outdated(address, &event.stamp)) {
            sub.counters.duplicates += 1;
            return Admission::Taken;
        }
        if !sub.accepts(address) {
            return Admission::Full;
        }
        let (at, live) = (event.stamp.at, source == Source::Live);
        let item = Item {
            source,
            redelivered: self.seen.may_have_forgotten(at)
                || if live { at < self.seen.pruned_below } else { self.crash.may_have_shown(at) },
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
        Admission::Taken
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
        if self.seen.is_due_for_pruning() {
            let now = cx.io.now.unix_seconds();
            let line = self.tracks.values().flat_map(|track| self.floors(track, now)).min().unwrap_or(0);
            let was_whole = self.seen.forgotten.is_none();
            if self.seen.prune(line, &holes) && was_whole {
                let message = "more ids are needed than maxRememberedIds allows; older events may repeat, flagged redelivered";
                cx.io.report(Error::new(ErrorCode::DedupeLimit, message));
            }
        }
        let in_use = self.tracks.iter().map(|(link, track)| (self.name_of(link), track.position.clone()));
        let stored = Stored {
            started: self.started,
            pruned_below: self.seen.pruned_below,
            forgotten: self.seen.forgotten,
            filters: self.identities(),
            relays: in_use.chain(self.parked.iter().cloned()).collect(),
        };
        self.checkpoint_due = (EVENTS_PER_CHECKPOINT, cx.io.now.after(CHECKPOINT_MS));
        if let Some(sub) = cx.subs.get_mut(self.id) {
            if let Some(ledger) = sub.open_ledger() {
                self.crash.save(&mut cx.io, ledger);
            }
            let bytes = encode_tagged(TAG, &stored);
            sub.advance(
                &mut cx.io,
                Checkpoint { bytes, keep_from: self.seen.pruned_below, keep_also: holes },
            );
        }
    }

    /// Ends the `redelivered` flag once every relay has been read again.
    pub fn note_recovery(&mut self, cx: &mut Context) {
        if !self.unclean {
            return;
        }
        for track in self.tracks.values_mut() {
            track.unclean &= !track.is_caught_up() && !matches!(track.live, Live::Refused(_));
        }
        self.unclean = self.tracks.values().any(|track| track.unclean);
        // What a limit left out now, a later change of filters can still bring.
        let histories = self.tracks.values().flat_map(|track| &track.position.histories);
        histories.for_each(|history| self.crash.doubt_below(history.origin.saturating_add(1)));
        if let Some(sub) = cx.subs.get_mut(self.id) {
            sub.unclean = self.unclean;
        }
    }
}
