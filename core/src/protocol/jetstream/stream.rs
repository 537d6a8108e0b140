//! One subscription's socket: the cursor to dial with, and what each frame means.

use std::sync::Arc;

use super::Options;
use super::filter::{EARLIEST_TIME, Filter};
use super::frame::{Event, LATEST_TIME};
use super::position::{Position, REORDERED_US, check_stored_times};
use super::strikes::{Strikes, Verdict};
use crate::connection::LinkId;
use crate::delivery::{Gap, Item, Rewind, Source};
use crate::error::{Error, ErrorCode, Result};
use crate::fingerprint::fingerprint;
use crate::io::SubId;
use crate::protocol::Context;
use crate::resume::SeenLog;
use crate::storage::{Checkpoint, Restored, Stamp};

/// How many events back a resume by time looks for a reordered one.
const OVERLAP_EVENTS: usize = 64;
/// How many of the latest events a new instance may have yet to send when it takes over.
const UNMET_EVENTS: usize = 8;

/// One dial, and what it has shown.
#[derive(Default)]
pub(super) struct Session {
    server: u64,
    pub hello: Option<String>,
    pub by_seq: bool,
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
    pub has_opened: bool,
    pub has_frames: bool,
    pub was_told_outdated: bool,
    /// When to look for silence next, and how many looks in a row have found it.
    pub quiet: (u64, u8),
    /// Silence has shown that the replay is over, whatever the clocks say.
    pub fell_silent: bool,
    /// The last event that it sent, and how many unreadable frames have been skipped since.
    behind: (Option<u128>, u128),
}

pub(super) struct Stream {
    pub sub: SubId,
    pub link: Option<LinkId>,
    pub filter: Filter,
    pub server: usize,
    pub session: Session,
    pub seen: SeenLog,
    pub position: Position,
    pub distrusts_seq: bool,
    /// How many instances in a row have called the request a bad one.
    pub refusals: usize,
    /// Unix microseconds when it was last known to be live.
    pub live_until_us: u64,
    /// It starts from now, and has not dialled yet.
    is_new: bool,
    /// After an unclean stop, the app may have seen anything up to this time.
    unclean_until_us: Option<u64>,
    forgotten_us: u64,
    strikes: Strikes,
}

fn server_id(url: &str) -> u64 {
    fingerprint(url) as u64
}

impl Stream {
    pub fn new(cx: &Context, options: &Options, sub: SubId, filter: Filter) -> Self {
        let start_us = filter.cursor.unwrap_or(cx.io.now.unix_micros());
        Self {
            sub,
            link: None,
            server: 0,
            session: Session::default(),
            seen: SeenLog::default(),
            position: Position::at(server_id(&options.urls[0]), start_us),
            distrusts_seq: false,
            refusals: 0,
            live_until_us: 0,
            is_new: filter.cursor.is_none(),
            unclean_until_us: None,
            forgotten_us: 0,
            strikes: Strikes::default(),
            filter,
        }
    }

    pub fn restore(&mut self, cx: &mut Context, options: &Options, restored: &Restored) -> Result<()> {
        check_stored_times(restored.stamps.iter().map(|stamp| stamp.at))?;
        restored.stamps.iter().for_each(|stamp| self.seen.insert(stamp.fingerprint(), stamp.at));
        if let Some(bytes) = &restored.checkpoint {
            self.go_back_to(Position::read(bytes)?);
            self.server =
                options.urls.iter().position(|url| server_id(url) == self.position.server).unwrap_or(0);
            // Earlier events than these were delivered, and their ids not kept.
            self.forgotten_us = self.seen.place_of(self.seen.len().max(1) - 1).unwrap_or(0);
        }
        if cx.subs.get(self.sub).is_some_and(|sub| sub.unclean) {
            self.unclean_until_us = Some(cx.io.now.unix_micros().saturating_add(self.position.ahead_us));
        }
        self.checkpoint(cx, options);
        Ok(())
    }

    fn go_back_to(&mut self, position: Position) {
        position.known().for_each(|(time, identity)| self.seen.insert(identity, time));
        (self.position, self.is_new) = (position, false);
    }

    pub fn rewind(&mut self, rewind: &Rewind) {
        self.seen.forget(rewind.unacknowledged.iter().map(Stamp::fingerprint));
        Position::read(&rewind.checkpoint.bytes).into_iter().for_each(|position| self.go_back_to(position));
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

    fn skip_past_max_catch_up(&mut self, cx: &mut Context, options: &Options) {
        let Some(most_ms) = cx.subs.get(self.sub).and_then(|sub| sub.max_catch_up_ms) else { return };
        let (line, newest) =
            (cx.io.now.unix_micros().saturating_sub(most_ms * 1000), self.position.newest_us());
        if newest.max(self.live_until_us) < line {
            let url = &options.urls[self.server];
            self.gap(cx, &Gap::between(newest, line - 1, "maxCatchUp", url));
            self.position = Position::at(server_id(url), line);
            self.checkpoint(cx, options);
        }
    }

    /// Starts a session, and returns its cursor.
    pub fn plan(&mut self, cx: &mut Context, options: &Options) -> Option<u64> {
        self.skip_past_max_catch_up(cx, options);
        let (position, now_us) = (&self.position, cx.io.now.unix_micros());
        let (server, newest) = (server_id(&options.urls[self.server]), position.newest_us());
        let session = &mut self.session;
        *session =
            Session { server, live_from_us: now_us.saturating_add(position.ahead_us), ..Session::default() };
        // A time cursor can make the server replay a whole segment, so a start from now sends none.
        if std::mem::take(&mut self.is_new) && now_us.saturating_sub(newest) < 1_000_000 {
            session.is_live = true;
            return None;
        }
        session.unproven_us = Some(newest).filter(|newest| *newest > 0);
        session.expects_known = position.last().is_some() && position.filter == self.filter.fingerprint;
        session.is_failover = position.server != server;
        if session.is_failover {
            session.floor_us = position.earliest_us().saturating_sub(options.rewind_us);
            if self.forgotten_us.saturating_add(options.rewind_us) >= session.floor_us
                && self.forgotten_us > 0
            {
                session.doubtful_us = self.forgotten_us.saturating_add(options.rewind_us);
                let message =
                    "a failover rewinds past the ids that are kept; events may repeat, flagged redelivered";
                cx.io.report(Error::new(ErrorCode::DedupeLimit, message));
            }
        } else if session.expects_known && !self.distrusts_seq && position.seq.is_some() {
            session.by_seq = true;
            return position.seq;
        } else {
            let may_reorder = position.last().is_some() && position.seq.is_none();
            let latest = self.seen.latest().take(OVERLAP_EVENTS).map(|had| had.1);
            let near = latest
                .filter(|time| may_reorder && time + REORDERED_US >= newest && *time > self.forgotten_us);
            session.floor_us = near.fold(position.earliest_us(), u64::min);
        }
        if session.is_failover || session.unproven_us.is_some() {
            let ahead_us = if session.is_failover { 0 } else { position.ahead_us };
            session.successor.insert(Position::at(server, session.floor_us)).ahead_us = ahead_us;
        }
        Some(session.floor_us.max(EARLIEST_TIME))
    }

    /// Whether the cursor is older than servers keep, so that an empty replay is no surprise.
    pub fn has_expired(&self, cx: &Context, options: &Options) -> bool {
        self.session.was_told_outdated
            || cx.io.now.unix_micros().saturating_sub(self.position.newest_us()) > options.retention_us
    }

    /// Reports a gap if the replay has passed what we had without touching it.
    fn prove(&mut self, cx: &mut Context, options: &Options, event: &Event, identity: u128) {
        let (Some(newest), time_us) = (self.session.unproven_us, event.time_us) else { return };
        let (session, oldest) = (&mut self.session, self.position.oldest_us());
        // One that was acknowledged out of order says nothing of those before it.
        let had_at = self.seen.find(identity);
        let touches = had_at.is_some_and(|had_at| self.position.is_reached_by(identity, had_at));
        // Another instance's times prove nothing until they are a whole rewind later.
        let may_be_old = had_at.is_some() || time_us <= newest || self.strikes.may_have_skipped();
        session.is_undecided |= session.is_failover && may_be_old;
        let is_patient = session.expects_known && (session.is_undecided || session.doubtful_us > 0);
        // The event that we have may follow others of its time: any, or those with lower numbers.
        let may_precede = session.expects_known
            && time_us == oldest
            && self.position.seq.is_none_or(|last| event.seq.is_some_and(|seq| seq < last));
        if !touches && (may_precede || is_patient && time_us.saturating_sub(options.rewind_us) <= newest) {
            return;
        }
        session.unproven_us = None;
        let session = &self.session;
        // Lost events may share their time with the first that is left.
        let starts_late = match session.expects_known {
            true => time_us >= oldest,
            false => time_us > newest && self.has_expired(cx, options),
        };
        if !touches && starts_late {
            let suspected = !(session.expects_known && session.was_told_outdated);
            let from = if self.position.seq.is_some() { oldest } else { self.position.earliest_us() };
            let gap = Gap::between(from, time_us, "cursorTooOld", &options.urls[self.server]);
            self.gap(cx, &Gap { suspected, ..gap });
        } else if !session.is_failover {
            self.session.successor.take_if(|successor| successor.last().is_none());
        }
    }

    /// Returns false if the sequence number turned out to mean something else on this server.
    pub fn accept(&mut self, cx: &mut Context, options: &Options, mut event: Event, frame: String) -> bool {
        let (identity, time_us, now_us) = (fingerprint(&event.id), event.time_us, cx.io.now.unix_micros());
        if self.session.by_seq && self.session.unproven_us.is_some() && self.position.last() != Some(identity)
        {
            return false;
        }
        self.session.behind = (Some(identity), 0);
        let is_known = self.seen.contains(identity);
        self.prove(cx, options, &event, identity);
        if is_known || time_us < self.session.floor_us {
            cx.subs.get_mut(self.sub).into_iter().for_each(|sub| sub.counters.duplicates += 1);
            let is_asked_for = time_us >= self.session.floor_us;
            if let Some(successor) = self.session.successor.as_mut().filter(|_| is_asked_for) {
                successor.pass(self.filter.fingerprint, &event, identity, now_us);
            }
            // It was acknowledged out of order, so the position has yet to pass it.
            let is_ahead = is_known
                && self.session.successor.is_none()
                && time_us >= self.position.newest_us()
                && event.seq >= self.position.seq
                && !self.position.lists(identity);
            if is_ahead {
                self.position.pass(self.filter.fingerprint, &event, identity, now_us);
                self.checkpoint(cx, options);
            }
            return true;
        }
        if self.position.last().is_none()
            && time_us < self.position.start_us
            && self.position.server == self.session.server
        {
            // The server's clock is behind ours, and a replay from our start would miss this event.
            self.position.start_us = time_us;
            self.checkpoint(cx, options);
        }
        if time_us >= self.session.live_from_us {
            self.go_live(cx);
        }
        let place = self.pass(&event, identity, now_us);
        self.remember(cx, options, identity, place);

        let server: &Arc<str> = &options.urls[self.server];
        if event.kind.is_none() {
            cx.bad_frame(server, "its kind is unknown");
        }
        if let Some(sub) =
            cx.subs.get_mut(self.sub).filter(|_| event.kind.is_some_and(|kind| self.filter.wants(kind)))
        {
            // The server's clock may be further ahead than it was seen to be.
            let margin_us = if self.session.fell_silent { 0 } else { options.rewind_us };
            self.unclean_until_us
                .take_if(|until| self.session.is_live && time_us > until.saturating_add(margin_us));
            let item = Item {
                source: if self.session.is_live { Source::Live } else { Source::Replay },
                redelivered: self.unclean_until_us.is_some() || time_us <= self.session.doubtful_us,
                payload: event.reshaped.take().unwrap_or(frame),
                id: event.id,
                server: server.clone(),
                ..Item::default()
            };
            sub.lag_ms = now_us.saturating_sub(time_us) / 1000;
            sub.push_event(&mut cx.io, item, Some(Stamp::from_fingerprint(place, identity)), None);
        }
        self.checkpoint(cx, options);
        true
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
            self.position = successor;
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
        self.distrusts_seq = false;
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
        self.session.is_live = true;
        if let Some(sub) = cx.subs.get_mut(self.sub).filter(|sub| !sub.is_caught_up()) {
            sub.unclean = false;
            sub.push_caught_up(&mut cx.io, &[], &[]);
        }
    }

    /// Returns how many times in a row the place has been unreadable, while a replay may still help.
    pub fn strike(
        &mut self,
        cx: &mut Context,
        options: &Options,
        frame: &str,
        is_certain: bool,
    ) -> Option<u32> {
        let (after, skipped) = self.session.behind;
        let place = after.or(self.position.last()).unwrap_or(0).wrapping_add(skipped);
        match self.strikes.add(place, frame, is_certain) {
            Verdict::ReadAgain(strikes) => return Some(strikes),
            Verdict::Report => {
                let from = self.position.earliest_us();
                let ahead_us = self.position.ahead_us.saturating_add(options.rewind_us);
                let to = from.max(cx.io.now.unix_micros().saturating_add(ahead_us)).min(LATEST_TIME);
                self.gap(cx, &Gap::between(from, to, "unreadable", &options.urls[self.server]));
                // The frame may have been the proof, and this gap covers all that a proof would.
                self.session.unproven_us.take_if(|_| !self.session.by_seq);
            }
            Verdict::Skip => self.session.is_undecided = true,
        }
        self.session.behind.1 += 1;
        None
    }
}
