//! One subscription's socket: the cursor to dial with, and what each frame means.

mod clock;
mod dial;
mod proof;
mod repeats;
mod unreadable;

use self::clock::{Early, EarlyEvents};
use self::proof::Reach;
use self::repeats::Repeats;
use self::unreadable::Unplaced;
use super::Options;
use super::filter::Filter;
use super::frame::Event;
use super::pace::Pace;
use super::position::{Position, check_stored_times};
use super::redial::{Patience, SeqTrust};
use super::resyncs::{Identity, Resyncs};
use super::strikes::Strikes;
use crate::connection::LinkId;
use crate::delivery::{Gap, Item, Rewind, Source};
use crate::error::Result;
use crate::fingerprint::fingerprint;
use crate::io::SubId;
use crate::protocol::Context;
use crate::resume::SeenLog;
use crate::storage::{Checkpoint, Restored, Stamp};

/// How many events back a resume by time looks for a reordered one.
const OVERLAP_EVENTS: usize = 64;
/// How many of the latest events a new instance may have yet to send when it takes over.
const UNMET_EVENTS: usize = 8;
/// What the app saw before an unclean stop comes first in a replay, and takes less than this.
const DOUBTED_REPLAY_MS: u64 = 10_000;

/// A dial that is not for the stream itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Errand {
    /// With no cursor, to see whether the instance is up.
    Check,
    /// With no filter, to see whether the instance still has events from this time.
    Sound { owed_from_us: u64 },
    /// For what a start by a fast clock left out.
    Backfill { from_us: u64, to_us: u64 },
}

/// One dial, and what it has shown.
#[derive(Default)]
pub(super) struct Session {
    server: u64,
    pub hello: Option<String>,
    pub by_seq: bool,
    pub is_v2: bool,
    pub errand: Option<Errand>,
    /// What the errand before it showed of how far back the instance reaches.
    reaches: Option<bool>,
    presumed_us: u64,
    /// It has sent an event that was asked for, so any older one that follows is news.
    has_reached_floor: bool,
    early: Option<Early>,
    pub pace: Pace,
    pub can_ping: bool,
    /// It was ended for sending no frames, though it answered pings.
    pub has_stalled: bool,
    /// The monotonic time of its latest frame, or of its opening.
    pub heard_at: u64,
    /// Servers replay from the start of a segment, so older events than this were not asked for.
    floor_us: u64,
    /// The position by this replay alone. After a failover or a gap it takes over at the first new event.
    successor: Option<Position>,
    /// The newest time had before the dial, until the replay shows whether it reaches back to it.
    unproven_us: Option<u64>,
    /// The replay must hold an event that we have, if it reaches back.
    pub expects_known: bool,
    /// It has begun with events that show neither that nor the opposite.
    is_undecided: bool,
    is_failover: bool,
    /// Events up to this time may be ones that dedupe had to forget.
    doubtful_us: u64,
    /// An event from this time on happened after the dial.
    live_from_us: u64,
    pub is_live: bool,
    pub has_frames: bool,
    pub was_told_outdated: bool,
    /// When to look for silence next, and how many looks in a row have found it.
    pub quiet: (u64, u8),
    /// Silence has shown that the replay is over, whatever the clocks say.
    pub fell_silent: bool,
    /// The last event that it sent, and how many unreadable frames have been skipped since.
    behind: (Option<u128>, u128),
    last_time_us: Option<u64>,
    first_new_at: Option<u64>,
    unplaced: Option<Unplaced>,
    has_skipped: bool,
}

pub(super) struct Stream {
    pub sub: SubId,
    pub link: Option<LinkId>,
    pub filter: Filter,
    pub server: usize,
    pub session: Session,
    pub seen: SeenLog,
    pub position: Position,
    pub seq_trust: SeqTrust,
    pub patience: Patience,
    pub errand: Option<Errand>,
    /// An instance has accepted this filter, so a refusal is not the filter's fault.
    pub has_been_accepted: bool,
    /// How many dials in a row have called the request a bad one.
    pub refusals: usize,
    /// Unix microseconds when it was last known to be live.
    pub live_until_us: u64,
    /// It starts from now, and has not dialled yet.
    is_new: bool,
    repeats: Repeats,
    /// Its start is a time by the device's clock.
    is_start_guessed: bool,
    forgotten_us: u64,
    /// Every event after this time that the filter matches has been had, unless it is forgotten.
    remembered_from_us: u64,
    /// How far the next skip over a frame that the host cannot hold goes.
    skip_us: u64,
    early: EarlyEvents,
    reach: Reach,
    resyncs: Resyncs,
    strikes: Strikes,
    /// Where the last gap for an unreadable frame began. A replay may bring that frame again.
    unreadable_from_us: u64,
}

fn server_id(url: &str) -> u64 {
    fingerprint(url) as u64
}

impl Stream {
    pub fn new(cx: &Context, options: &Options, sub: SubId, filter: Filter) -> Self {
        let start_us = filter.cursor.unwrap_or(cx.io.now.unix_micros());
        let mut reach = Reach::default();
        if filter.cursor.is_none() {
            reach.anchor(start_us, cx.io.now);
        }
        Self {
            sub,
            link: None,
            server: 0,
            session: Session::default(),
            seen: SeenLog::default(),
            position: Position::at(server_id(&options.urls[0]), start_us),
            seq_trust: SeqTrust::default(),
            patience: Patience::default(),
            errand: None,
            has_been_accepted: false,
            refusals: 0,
            live_until_us: 0,
            is_new: filter.cursor.is_none(),
            repeats: Repeats::default(),
            is_start_guessed: filter.cursor.is_none(),
            forgotten_us: 0,
            remembered_from_us: u64::MAX,
            skip_us: 0,
            early: EarlyEvents::default(),
            reach,
            resyncs: Resyncs::default(),
            strikes: Strikes::default(),
            unreadable_from_us: u64::MAX,
            filter,
        }
    }

    pub fn restore(&mut self, cx: &mut Context, options: &Options, restored: &Restored) -> Result<()> {
        check_stored_times(restored.stamps.iter().map(|stamp| stamp.at))?;
        restored.stamps.iter().for_each(|stamp| self.seen.insert(stamp.fingerprint(), stamp.at));
        for stamp in restored.stamps.iter().filter(|stamp| stamp.note() != 0) {
            self.resyncs.add(stamp.note(), stamp.fingerprint(), stamp.at, stamp.at);
        }
        if let Some(bytes) = &restored.checkpoint {
            self.reach = Reach::default();
            self.go_back_to(Position::read(bytes)?);
            self.has_been_accepted = self.position.filter == self.filter.fingerprint;
            self.server =
                options.urls.iter().position(|url| server_id(url) == self.position.server).unwrap_or(0);
            // Earlier events than these were delivered, and their ids not kept.
            self.forgotten_us = self.seen.place_of(self.seen.len().max(1) - 1).unwrap_or(0);
        }
        if cx.subs.get(self.sub).is_some_and(|sub| sub.unclean) {
            self.repeats.note_unclean_stop(cx.io.now.unix_micros().saturating_add(self.position.ahead_us));
        }
        self.checkpoint(cx, options);
        Ok(())
    }

    /// Returns whether the new filter needs another socket.
    pub fn set_filter(&mut self, filter: Filter) -> bool {
        let old = std::mem::replace(&mut self.filter, filter);
        let has_changed =
            (old.fingerprint, old.matches_nothing) != (self.filter.fingerprint, self.filter.matches_nothing);
        if has_changed {
            (self.remembered_from_us, self.has_been_accepted) = (u64::MAX, false);
            // The old filter's silence says nothing of the new one.
            (self.position.evidence.quiet_until_us, self.reach) = Default::default();
            self.session.is_live = false;
        }
        has_changed
    }

    fn go_back_to(&mut self, position: Position) {
        position.known().for_each(|(time, identity)| self.seen.insert(identity, time));
        (self.position, self.is_new) = (position, false);
    }

    pub fn rewind(&mut self, rewind: &Rewind) {
        self.seen.forget(rewind.unacknowledged.iter().map(Stamp::fingerprint));
        Position::read(&rewind.checkpoint.bytes).into_iter().for_each(|position| self.go_back_to(position));
        self.repeat_backfill();
        // The gap for a skipped frame may have been dropped with the buffer.
        self.strikes.forget_reports();
    }

    fn checkpoint(&self, cx: &mut Context, options: &Options) {
        let for_failover = self.position.newest_us().saturating_sub(3 * options.rewind_us);
        let at_limit = self.seen.place_of(cx.settings.max_remembered_ids / 2 - 1).unwrap_or(0);
        let keep_from = for_failover.max(at_limit).min(self.position.earliest_us());
        if let Some(sub) = cx.subs.get_mut(self.sub) {
            sub.advance(
                &mut cx.io,
                Checkpoint { bytes: self.position.to_bytes(), keep_from, keep_also: Vec::new() },
            );
        }
    }

    fn gap(&self, cx: &mut Context, gap: &Gap) {
        if let Some(sub) = cx.subs.get_mut(self.sub) {
            sub.push_gap(&mut cx.io, gap);
        }
    }

    /// Returns false if the session is over, and the next dial should follow at once.
    pub fn accept(&mut self, cx: &mut Context, options: &Options, event: Event, frame: String) -> bool {
        let may_follow_sync = self.session.has_skipped && options.urls.len() == 1;
        let (identity, time_us) = (self.resyncs.identify(&self.seen, &event, may_follow_sync), event.time_us);
        self.place_unreadable(cx, options, Some((time_us, identity.is_known)));
        self.session.last_time_us = Some(time_us);
        if let Some(errand) = self.session.errand {
            return self.run_errand(cx, options, errand, (event, frame), &identity);
        }
        let is_first = self.session.behind.0.replace(identity.own).is_none();
        self.session.behind.1 = 0;
        // A create that is sent again after a `sync` has the same key, and another time.
        let is_last = || {
            self.position.last() == Some(identity.own)
                && self.position.known().any(|had| had == (time_us, identity.own))
        };
        if self.session.by_seq && self.session.unproven_us.is_some() && !is_last() {
            // The sequence number means something else on this server.
            self.seq_trust = SeqTrust::Refused;
            return false;
        }
        if is_first && self.end_retest(cx, options, Some((identity.own, identity.is_known))) {
            return false;
        }
        if self.session.by_seq {
            self.seq_trust = SeqTrust::Trusted;
        }
        if !self.prove(cx, options, &event, identity.own) {
            return false;
        }
        let keeps_pace = self.session.pace.is_live(cx.io.now, time_us);
        self.session.has_reached_floor |= time_us >= self.session.floor_us;
        if identity.is_known || self.session.has_reached_floor {
            self.session.early = None;
        }
        if identity.is_known {
            self.pass_known(cx, options, &event, identity.own);
            return true;
        }
        // A replay may start earlier than was asked. Where dedupe reaches, an unseen event is news all the same.
        let margin_us = if options.urls.len() > 1 { options.rewind_us } else { 0 };
        let remembered_from_us = self.remembered_from_us.max(self.forgotten_us).saturating_add(margin_us);
        if !self.session.has_reached_floor && time_us <= remembered_from_us {
            cx.subs.get_mut(self.sub).into_iter().for_each(|sub| sub.counters.duplicates += 1);
            return !(is_first && self.note_early(cx, identity.own, time_us)
                || keeps_pace && self.begin_retest());
        }
        self.session.early = None;
        self.take_new(cx, options, (event, frame), &identity, keeps_pace);
        !((keeps_pace || self.session.fell_silent) && self.check_guessed_start(cx, time_us))
    }

    fn run_errand(
        &mut self,
        cx: &mut Context,
        options: &Options,
        errand: Errand,
        (event, frame): (Event, String),
        identity: &Identity,
    ) -> bool {
        match errand {
            Errand::Check => return true,
            Errand::Sound { owed_from_us } => {
                let is_unclamped = self.session.is_v2 && !self.session.was_told_outdated;
                (self.errand, self.reach.reaches) =
                    (None, Some(is_unclamped || event.time_us <= owed_from_us));
            }
            Errand::Backfill { to_us, .. } if event.time_us >= to_us => self.end_backfill(cx, options),
            Errand::Backfill { from_us, .. } => {
                if !identity.is_known && event.time_us >= from_us {
                    let place = self.position.newest_us() + 1;
                    self.remember(cx, options, identity.own, place);
                    self.resyncs.note_new(&event, identity, place);
                    self.position.note_stray(identity.own);
                    self.deliver(
                        cx,
                        options,
                        (event, frame),
                        Stamp::from_fingerprint(place, identity.own),
                        self.repeats.was_unclean,
                    );
                    self.checkpoint(cx, options);
                }
                return true;
            }
        }
        false
    }

    /// The session has fallen silent. Returns false if it is over.
    pub fn handle_quiet(&mut self, cx: &mut Context, options: &Options) -> bool {
        let is_over =
            if self.session.has_frames { self.begin_retest() } else { self.end_retest(cx, options, None) };
        if is_over {
            return false;
        }
        self.session.fell_silent = true;
        self.go_live(cx);
        true
    }

    fn pass_known(&mut self, cx: &mut Context, options: &Options, event: &Event, identity: u128) {
        let now_us = cx.io.now.unix_micros();
        cx.subs.get_mut(self.sub).into_iter().for_each(|sub| sub.counters.duplicates += 1);
        if !self.reach.has_anchor() && !self.session.is_failover {
            self.reach.anchor(event.time_us.max(self.position.evidence.quiet_until_us), cx.io.now);
        }
        let is_asked_for = event.time_us >= self.session.floor_us;
        if let Some(successor) = self.session.successor.as_mut().filter(|_| is_asked_for) {
            successor.pass(self.filter.fingerprint, event, identity, now_us);
        }
        // It was acknowledged out of order, so the position has yet to pass it.
        let is_ahead = self.session.successor.is_none()
            && event.time_us >= self.position.newest_us()
            && event.seq >= self.position.seq
            && !self.position.lists(identity);
        if is_ahead {
            self.position.pass(self.filter.fingerprint, event, identity, now_us);
            self.checkpoint(cx, options);
        }
    }

    fn take_new(
        &mut self,
        cx: &mut Context,
        options: &Options,
        (event, frame): (Event, String),
        identity: &Identity,
        keeps_pace: bool,
    ) {
        let time_us = event.time_us;
        if self.position.last().is_none()
            && time_us < self.position.start_us
            && self.position.server == self.session.server
        {
            // The server's clock is behind ours, and a replay from our start would miss this event.
            self.position.start_us = time_us;
            self.checkpoint(cx, options);
        }
        let first_at = *self.session.first_new_at.get_or_insert(cx.io.now.monotonic_ms);
        let trusts_time =
            !self.repeats.awaits_replay_end() || cx.io.now.monotonic_ms > first_at + DOUBTED_REPLAY_MS;
        if time_us >= self.session.live_from_us && trusts_time || keeps_pace {
            self.go_live(cx);
        } else if let Some(sub) =
            cx.subs.get_mut(self.sub).filter(|sub| !self.session.is_live && sub.is_caught_up())
        {
            // What looked like a quiet stream was not.
            sub.set_behind();
            cx.io.replan = true;
        }
        cx.io.replan |= self.patience.note_event();
        let place = self.pass(&event, identity.own, cx.io.now.unix_micros());
        self.remember(cx, options, identity.own, place);
        self.resyncs.note_new(&event, identity, place);
        self.reach.anchor(time_us, cx.io.now);
        if self.remembered_from_us == u64::MAX {
            self.remembered_from_us = time_us;
        }
        self.skip_us = 0;

        self.repeats.forgot &= !self.session.fell_silent;
        let redelivered = self.repeats.may_include(time_us.saturating_sub(options.rewind_us), keeps_pace)
            || time_us <= self.session.doubtful_us
            || time_us < self.session.floor_us.min(self.forgotten_us);
        let stamp = Stamp::from_fingerprint(place, identity.own).with_note(event.revision.unwrap_or(0));
        self.deliver(cx, options, (event, frame), stamp, redelivered);
        self.checkpoint(cx, options);
    }

    fn deliver(
        &self,
        cx: &mut Context,
        options: &Options,
        (event, frame): (Event, String),
        stamp: Stamp,
        redelivered: bool,
    ) {
        let server = &options.urls[self.server];
        let Some(kind) = event.kind else { return cx.bad_frame(server, "its kind is unknown") };
        let Some(sub) = cx.subs.get_mut(self.sub).filter(|_| self.filter.wants(kind)) else { return };
        sub.lag_ms = cx.io.now.unix_micros().saturating_sub(event.time_us) / 1000;
        if event.is_unreadable {
            let gap =
                Gap { suspected: false, ..Gap::between(event.time_us, event.time_us, "unreadable", server) };
            return sub.push_unreadable(&mut cx.io, &gap, Some(stamp));
        }
        let item = Item {
            source: if self.session.is_live { Source::Live } else { Source::Replay },
            redelivered,
            payload: event.reshaped.unwrap_or(frame),
            id: event.id,
            server: server.clone(),
            ..Item::default()
        };
        sub.push_event(&mut cx.io, item, Some(stamp), None);
    }

    /// Moves the position past a new event, and returns the time to remember it by.
    fn pass(&mut self, event: &Event, identity: u128, now_us: u64) -> u64 {
        let session = &mut self.session;
        // Until a failover has met what we had, the old position stands, and this event is ahead of it.
        if let Some((newest, successor)) = session.unproven_us.zip(session.successor.as_mut()) {
            successor.pass(self.filter.fingerprint, event, identity, now_us);
            self.position.note_stray(identity);
            return event.time_us.max(newest + 1);
        }
        let takes_over = session.successor.is_some();
        if let Some(successor) = session.successor.take() {
            let guessed_start_us = self.position.evidence.guessed_start_us;
            self.position = successor;
            self.position.evidence.guessed_start_us = guessed_start_us;
        }
        let was_overtaken = event.time_us < self.position.start_us;
        self.position.pass(self.filter.fingerprint, event, identity, now_us);
        if takes_over {
            self.seen.latest().take(UNMET_EVENTS).for_each(|had| self.position.note_stray(had.0));
        }
        if was_overtaken {
            // A resume now starts at this event, among others that the position had let go.
            let since = self.seen.latest().take(OVERLAP_EVENTS).filter(|had| had.1 >= event.time_us);
            since.for_each(|had| self.position.note_stray(had.0));
        }
        self.seq_trust = SeqTrust::Trusted;
        event.time_us
    }

    /// Keeps enough ids for a failover from the oldest event that a rewind could return to.
    fn remember(&mut self, cx: &Context, options: &Options, identity: u128, time_us: u64) {
        self.seen.insert(identity, time_us);
        let buffered = cx.settings.capacity.items + OVERLAP_EVENTS;
        let Some(oldest_buffered) = self.seen.place_of(buffered) else { return };
        while self.seen.len() > buffered {
            let is_over = self.seen.len() > cx.settings.max_remembered_ids / 2;
            let line = if is_over { u64::MAX } else { oldest_buffered.saturating_sub(3 * options.rewind_us) };
            let Some(time_us) = self.seen.drop_oldest_below(line) else { return };
            self.forgotten_us = self.forgotten_us.max(time_us);
        }
    }

    pub fn go_live(&mut self, cx: &mut Context) {
        (self.session.is_live, self.repeats.is_past_replay) = (true, true);
        if let Some(sub) = cx.subs.get_mut(self.sub).filter(|sub| !sub.is_caught_up()) {
            sub.unclean = false;
            sub.push_caught_up(&mut cx.io, &[], &[]);
        }
    }
}
