//! One subscription across its relays: its filters, the events that it admits, and its checkpoint.

use std::sync::Arc;

use super::catch_up::CatchUp;
use super::crash::Crash;
use super::cursor::Cursor;
use super::dedupe::Dedupe;
use super::earlier::Earlier;
use super::filter::Filter;
use super::history::{History, Proviso};
use super::lapses::Lapses;
use super::mode::{Admission, Mode};
use super::parts::Change;
use super::reading::read_checkpoint;
use super::routes::{Routes, asks_nothing_new};
use super::shown::Shown;
use super::succession::{OldFilter, Succession};
use super::track::{Live, Track};
use super::tracks::Tracks;
use crate::api::{Gap, GapReason, Item, Result, Source, SubId};
use crate::collections::Table;
use crate::protocol::nostr::config::Lookback;
use crate::protocol::nostr::query::Query;
use crate::protocol::nostr::wire::Event;
use crate::protocol::seam::Context;
use crate::resume::SeenWindow;
use crate::runtime::LinkId;
use crate::storage::stored::nostr::{self as stored, LAPSES, SCOPES};
use crate::storage::{Checkpoint, Restored, Stamp};

/// A checkpoint may lag, since acknowledged ids are stored beside it. That only costs downloads.
const EVENTS_PER_CHECKPOINT: u32 = 256;
const CHECKPOINT_MS: u64 = 1000;

pub(crate) struct Sub {
    id: SubId,
    mode: Mode,
    filters: Vec<Filter>,
    earlier: Arc<Earlier>,
    routes: Routes,
    lapses: Lapses,
    lookback: Lookback,
    is_started: bool,
    is_foreground: bool,
    /// Unix seconds when it was first made.
    made_at: u64,
    tracks: Tracks,
    dedupe: Dedupe,
    shown: Shown,
    crash: Crash,
    /// The next checkpoint is due after so many events, or at this time.
    checkpoint_due: (u32, u64),
}

impl Sub {
    pub fn new(
        cx: &Context,
        id: SubId,
        mode: Mode,
        filters: Vec<Filter>,
        routes: Routes,
        lookback: Lookback,
    ) -> Self {
        let (earlier, is_started, is_foreground, tracks, shown, crash, checkpoint_due) = Default::default();
        let (made_at, dedupe) = (cx.now().unix_seconds(), Dedupe::new(cx.settings().max_remembered_ids));
        Self {
            id,
            mode,
            filters,
            earlier,
            routes,
            lapses: Lapses::default(),
            lookback,
            is_started,
            is_foreground,
            made_at,
            tracks,
            dedupe,
            shown,
            crash,
            checkpoint_due,
        }
    }

    pub fn id(&self) -> SubId {
        self.id
    }

    pub fn filters(&self) -> &[Filter] {
        &self.filters
    }

    /// Those that one relay is asked for.
    pub fn filters_on(&self, link: LinkId) -> impl Iterator<Item = &Filter> + Clone {
        let url = self.tracks().get(link).map(Track::url);
        self.filters.iter().filter(move |filter| url.is_none_or(|url| filter.is_on(url)))
    }

    pub fn routes(&self) -> &Routes {
        &self.routes
    }

    pub fn is_started(&self) -> bool {
        self.is_started
    }

    pub fn set_started(&mut self) {
        self.is_started = true;
    }

    pub fn is_refresh(&self) -> bool {
        matches!(self.mode, Mode::Refresh)
    }

    pub fn is_foreground(&self) -> bool {
        self.is_foreground
    }

    pub fn set_foreground(&mut self, is_foreground: bool) {
        self.is_foreground = is_foreground;
    }

    pub fn query(&self) -> Option<&Query> {
        if let Mode::Query(query) = &self.mode { Some(query) } else { None }
    }

    pub fn query_mut(&mut self) -> Option<&mut Query> {
        if let Mode::Query(query) = &mut self.mode { Some(query) } else { None }
    }

    pub fn seen(&self) -> &SeenWindow {
        self.dedupe.seen()
    }

    pub fn note_audit(&mut self) {
        self.dedupe.note_audit();
    }

    pub fn tracks(&self) -> &Table<Track> {
        self.tracks.in_use()
    }

    pub fn track_mut(&mut self, link: LinkId) -> Option<&mut Track> {
        self.tracks.in_use_mut().get_mut(link)
    }

    /// One filter, with its history on one relay.
    pub fn history(&self, link: LinkId, index: usize) -> Option<(&Filter, &History)> {
        let track = self.tracks().get(link)?;
        self.filters.get(index).filter(|filter| filter.is_on(track.url())).zip(track.histories().get(index))
    }

    pub fn history_mut(&mut self, link: LinkId, index: usize) -> Option<(&Filter, &mut History)> {
        let track = self.tracks.in_use_mut().get_mut(link)?;
        self.filters
            .get(index)
            .filter(|filter| filter.is_on(track.url()))
            .zip(track.histories_mut().get_mut(index))
    }

    pub fn restore(&mut self, cx: &mut Context, restored: &Restored) -> Result<()> {
        self.dedupe.restore(restored)?;
        self.crash.restore(restored)?;
        if cx.sub(self.id).may_repeat() {
            self.crash.note_restart(cx.now().unix_seconds());
        }
        (self.shown, self.lapses) = (Shown::restore(restored)?, Lapses::restore(restored)?);
        if let Some(stored) = restored.checkpoint.as_deref().map(read_checkpoint).transpose()? {
            let (earlier, scopes) = Earlier::restore(restored, stored.followed_from)?;
            let (old, positions) = (OldFilter::all_of(&stored, &scopes, &self.filters), stored.positions);
            (self.made_at, self.earlier) = (positions.started, Arc::new(earlier));
            self.tracks = Tracks::parked(positions.relays.into_iter().map(Track::restore).collect());
            self.dedupe.restore_limits(positions.pruned_below, positions.forgotten);
            let known: Vec<_> = old.iter().map(OldFilter::filter).collect();
            let change = Change { old: &known, tracks: &self.tracks, shown: &self.shown };
            let filters = change.plan(
                std::mem::take(&mut self.filters),
                &mut self.lapses,
                self.lookback,
                cx.now().unix_seconds(),
            );
            self.replace_filters(cx, old, filters);
        }
        self.store_scopes(cx, restored.under(SCOPES).next().map(|record| record.1));
        Ok(())
    }

    /// The filters as an update will leave them. Call it before any track goes.
    pub fn plan_update(&mut self, now: u64, filters: Vec<Filter>) -> Vec<Filter> {
        let old: Vec<_> = self.filters.iter().filter(|_| self.is_started).collect();
        Change { old: &old, tracks: &self.tracks, shown: &self.shown }.plan(
            filters,
            &mut self.lapses,
            self.lookback,
            now,
        )
    }

    /// Whether an update to these filters would ask a relay, or with `None` any, for nothing new.
    pub fn covers(&self, filters: &[Filter], relay: Option<&str>) -> bool {
        self.is_started && asks_nothing_new(&self.filters, filters, relay)
    }

    pub fn set_routes(&mut self, routes: Routes) {
        self.routes = routes;
    }

    pub fn update(&mut self, cx: &mut Context, mut filters: Vec<Filter>) {
        if !self.is_started {
            filters.iter_mut().for_each(|filter| filter.set_asked_at(self.made_at));
            return self.filters = filters;
        }
        let old = self.filters.drain(..).map(OldFilter::new).collect();
        self.replace_filters(cx, old, filters);
        self.store_scopes(cx, None);
        self.checkpoint(cx);
        // A restart that finds no trace of the new filters counts their limits from its own start.
        cx.sub(self.id).commit_before_next_item();
        cx.sub(self.id).set_behind();
    }

    fn replace_filters(&mut self, cx: &mut Context, old: Vec<OldFilter>, filters: Vec<Filter>) {
        let (succession, now) = (Succession::new(old, &filters), cx.now().unix_seconds());
        if succession.has_new_filters() {
            self.crash.doubt_source();
            succession.add_gone_scopes(Arc::make_mut(&mut self.earlier), &self.tracks);
        }
        self.filters = succession.inherit(filters, &self.earlier, now);
        for (_, filter) in self.filters.iter().enumerate().filter(|(index, _)| succession.is_new(*index)) {
            self.dedupe.reach_back(cx, History::new(filter).lowest(filter));
        }
        for track in self.tracks.all_mut() {
            succession.carry_over(
                track,
                &self.filters,
                self.lookback,
                self.dedupe.seen().pruned_below(),
                now,
            );
        }
        self.shown.keep_only(&self.filters);
    }

    /// `stored` is the record as it stands, where that is known.
    fn store_scopes(&self, cx: &mut Context, stored: Option<&[u8]>) {
        let record = cx
            .sub(self.id)
            .is_stored()
            .then(|| self.earlier.to_record(self.filters.iter().map(Filter::scope)));
        if let Some(record) = record.filter(|record| stored != Some(record)) {
            cx.sub(self.id).store(SCOPES, Some(&record));
            self.lapses.to_record().inspect(|record| cx.sub(self.id).store(LAPSES, Some(record)));
        }
    }

    /// Call before a limited first load shows the app events from this date on.
    pub fn record_shown(&mut self, cx: &mut Context, link: LinkId, index: usize, at: u64) {
        let (relay, filter) = (self.url_of(link), &self.filters[index]);
        self.shown.record(cx.sub(self.id), relay, filter, at.min(filter.load().asked_at));
    }

    pub fn uses(&self, url: &str, is_default: bool) -> bool {
        self.routes.uses(&self.filters, url, is_default)
    }

    /// `is_late` means that the subscription has been running without this relay.
    pub fn add_track(&mut self, cx: &mut Context, link: LinkId, url: &Arc<str>, is_late: bool) {
        let parked = self.tracks.unpark(url);
        let is_new = parked.is_none();
        let is_unclean = parked.as_ref().is_some_and(|track| self.is_unread_since_crash(track))
            || cx.sub(self.id).may_repeat();
        if is_new && !is_unclean {
            self.crash.doubt_source();
        }
        let fresh = || {
            Track::new(
                url.clone(),
                Cursor::default(),
                self.filters.iter().map(|it| History::on(url, it)).collect(),
            )
        };
        let mut track = parked.unwrap_or_else(fresh);
        for (history, filter) in track.histories_mut().iter_mut().zip(&self.filters) {
            history.set_shown_from(self.shown.oldest(url, filter).map(|oldest| oldest.saturating_sub(1)));
        }
        let was_left_behind =
            track.cursor().live_until().is_some_and(|until| until < self.seen().pruned_below());
        track.set_live(if self.query().is_some() { Live::Never } else { Live::NOW });
        track.set_unclean(is_unclean);
        track.set_late(is_late || is_new || was_left_behind);
        if track.is_late() {
            let floors = self.catch_up(cx).0.floors(&track).into_iter().chain(track.lowest_floor());
            floors.min().inspect(|floor| self.dedupe.reach_back(cx, *floor));
        }
        self.tracks.in_use_mut().insert(link, track);
    }

    pub fn remove_track(&mut self, link: LinkId) {
        if self.tracks().get(link).is_some_and(Track::is_unclean) {
            self.crash.doubt_source();
        }
        self.tracks.park(link);
    }

    fn is_unread_since_crash(&self, track: &Track) -> bool {
        self.crash.is_before_restart(track.cursor().live_until().unwrap_or(0))
    }

    fn url_of(&self, link: LinkId) -> Arc<str> {
        self.tracks().get(link).map(|track| track.url().clone()).unwrap_or_default()
    }

    /// What decides where a catch-up starts, and the tracks that it may change.
    fn catch_up(&mut self, cx: &Context) -> (CatchUp<'_>, &mut Table<Track>) {
        let catch_up = CatchUp {
            filters: &self.filters,
            lookback: self.lookback,
            is_refresh: self.is_refresh(),
            pruned_below: self.seen().pruned_below(),
            now: cx.now().unix_seconds(),
        };
        (catch_up, self.tracks.in_use_mut())
    }

    /// Pins what a recovery must read, before anything can move the cursor.
    pub fn open_holes(&mut self, cx: &mut Context, link: LinkId, relay_now: u64) {
        let line =
            cx.sub(self.id).max_catch_up_ms().map(|most| relay_now.saturating_sub(most.div_ceil(1000)));
        let (catch_up, tracks) = self.catch_up(cx);
        if let Some(skipped) = tracks.get_mut(link).and_then(|track| catch_up.open_holes(track, line)) {
            self.gap(cx, link, skipped, GapReason::MaxCatchUp);
        }
    }

    /// Opens the holes that the relay may have answered in part, before AUTH or under a notice.
    pub fn reopen_provisional_reads(&mut self, cx: &mut Context, link: LinkId, proviso: Proviso) {
        let is_query = self.query().is_some();
        let Some(track) = self.tracks.in_use_mut().get_mut(link).filter(|_| !is_query) else { return };
        let last_seen = track.cursor().last_seen();
        let histories = track.histories_mut().iter_mut().zip(&self.filters);
        let lowest = histories
            .filter_map(|(history, filter)| history.reopen_provisional_read(proviso, filter, last_seen))
            .min();
        self.dedupe.reach_back(cx, lowest.unwrap_or(u64::MAX));
    }

    /// Reads what a start by the device's clock has left out. Returns whether there may be any.
    pub fn correct_origins(&mut self, cx: &mut Context, link: LinkId, lead: u64) -> bool {
        let (mut has_corrected, relay_now) = (false, cx.now().unix_seconds().saturating_sub(lead) + 2);
        for index in 0..self.filters.len() {
            let Some((filter, history)) = self.history_mut(link, index) else { continue };
            let Some(start) = history.corrected_origin(filter, lead, relay_now) else { continue };
            history.correct_origin(start);
            self.dedupe.reach_back(cx, start);
            has_corrected = true;
        }
        has_corrected
    }

    /// Starts over on a relay, because the connection or the identity on it has changed.
    pub fn forget_connection(&mut self, cx: &mut Context, link: LinkId) {
        self.track_mut(link).into_iter().for_each(Track::forget_connection);
        self.checkpoint(cx);
        if !self.filters.is_empty() && !self.tracks().values().any(Track::is_caught_up) {
            cx.sub(self.id).set_behind();
        }
    }

    /// Gives the relays that refused it another chance.
    pub fn forget_refusals(&mut self) {
        let refused = self.tracks.in_use_mut().values_mut().filter(|track| track.refusal().is_some());
        refused.for_each(|track| track.set_live(Live::NOW));
    }

    pub fn gap(&mut self, cx: &mut Context, link: LinkId, (from, to): (u64, u64), reason: GapReason) {
        if self.tracks.is_any_unclean() {
            self.crash.doubt_below(to.saturating_add(1));
        }
        match self.query_mut() {
            Some(query) => query.set_incomplete(),
            None => cx.sub(self.id).push_gap(Gap::between(from, to, reason, &self.url_of(link))),
        }
    }

    /// Reports an event that is too large, once however often it is read.
    pub fn skip_event(&mut self, cx: &mut Context, link: LinkId, stamp: Stamp) {
        if !self.seen().contains(&stamp) {
            self.dedupe.remember(stamp, false);
            self.gap(cx, link, (stamp.at, stamp.at), GapReason::Unreadable);
        }
    }

    pub fn wants(&self, link: LinkId, event: &Event) -> bool {
        self.filters_on(link).any(|filter| filter.matches(event))
    }

    /// Delivers an event unless it is known. One that skipped verification is only ever counted.
    pub fn admit(
        &mut self,
        cx: &mut Context,
        link: LinkId,
        event: &Arc<Event>,
        is_verified: bool,
        source: Source,
    ) -> Admission {
        let (stamp, address) = (event.stamp, event.address());
        let is_known = !is_verified || self.seen().contains(&stamp);
        if let (Mode::Query(query), Some(track)) = (&mut self.mode, self.tracks.in_use().get(link)) {
            query.note_relay(&stamp, track.url());
            if !is_known {
                query.add(
                    event,
                    self.filters.iter().filter(|filter| filter.matches(event)).map(Filter::origin),
                );
                self.dedupe.remember(stamp, false);
                return Admission::New;
            }
        }
        if self.crash.note_date(stamp.at, cx.now().unix_seconds()) {
            self.crash.save(&mut cx.sub(self.id));
        }
        let lag_ms = cx.now().wall_ms.saturating_sub(stamp.at * 1000);
        let mut sub = cx.sub(self.id);
        if is_known || address.is_some_and(|address| self.dedupe.is_outdated(address, &stamp)) {
            sub.count_duplicate();
            return Admission::Known;
        }
        if !sub.accepts(address) {
            return Admission::Full;
        }
        let is_live = source == Source::Live;
        let item = Item {
            source,
            redelivered: self.seen().may_have_forgotten(stamp.at)
                || is_live && stamp.at < self.seen().pruned_below()
                || self.crash.may_have_shown(&self.tracks, link, stamp.at, is_live),
            id: event.id.clone(),
            server: self.url_of(link),
            cursor: stamp.at.to_string(),
            payload: event.json.clone(),
            ..Item::default()
        };
        sub.set_lag(lag_ms);
        sub.push_event(item, Some(stamp), address);
        address.inspect(|address| self.dedupe.remember_version(sub, *address, stamp));
        self.dedupe.remember(stamp, is_live);
        self.checkpoint_due.0 = self.checkpoint_due.0.saturating_sub(1);
        Admission::New
    }

    /// Call only when cursors and holes account for every event admitted.
    pub fn checkpoint_if_due(&mut self, cx: &mut Context) {
        let (events_left, deadline) = self.checkpoint_due;
        if events_left == 0 || deadline <= cx.now().monotonic_ms || self.seen().is_due_for_pruning() {
            self.checkpoint(cx);
        }
    }

    pub fn checkpoint(&mut self, cx: &mut Context) {
        if !self.is_started || self.query().is_some() {
            return;
        }
        let holes: Vec<_> = self.tracks().values().flat_map(Track::hole_ranges).collect();
        if self.dedupe.holds_too_many() {
            let (catch_up, tracks) = self.catch_up(cx);
            let line = tracks.values().flat_map(|track| catch_up.floors(track)).min();
            self.dedupe.let_ids_go(cx, line.unwrap_or(0), &holes);
        }
        let (pruned_below, forgotten) = self.seen().as_stored();
        let stored = stored::Checkpoint {
            positions: stored::Positions {
                started: self.made_at,
                pruned_below,
                forgotten,
                filters: self.filters.iter().map(|filter| (filter.fingerprint(), filter.since())).collect(),
                relays: self.tracks.all().map(Track::to_stored).collect(),
            },
            loads: self.filters.iter().map(Filter::load).collect(),
            followed_from: self.earlier.oldest(),
        };
        self.checkpoint_due = (EVENTS_PER_CHECKPOINT, cx.after(CHECKPOINT_MS));
        let mut sub = cx.sub(self.id);
        self.crash.save(&mut sub);
        sub.advance(Checkpoint::new(stored.to_bytes(), pruned_below).keeping_also(holes));
    }

    /// Ends the `redelivered` flag on each relay that has been read again since a crash.
    pub fn note_recovery(&mut self, cx: &mut Context) {
        let mut sub = cx.sub(self.id);
        if !self.tracks.is_any_unclean() && !sub.may_repeat() {
            return;
        }
        for track in self.tracks.in_use_mut().values_mut().filter(|track| track.is_unclean()) {
            track.set_unclean(!track.is_caught_up());
            // What a limit left out now, a later change of filters can still bring.
            track
                .histories()
                .iter()
                .for_each(|history| self.crash.doubt_below(history.origin().saturating_add(1)));
        }
        // The next run sees for itself that a relay has not been reached since the crash.
        sub.set_may_repeat(
            self.tracks().values().any(|track| track.is_unclean() && !self.is_unread_since_crash(track)),
        );
        self.crash.save(&mut sub);
    }
}
