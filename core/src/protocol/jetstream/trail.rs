//! What the app has had of a stream: its position, and the identities that make a repeat a repeat.

use std::sync::Arc;

use super::frame::Event;
use super::instances::{Instances, server_id};
use super::plan::Plan;
use super::position::{Position, REORDERED_US, check_stored_times};
use super::repeats::Repeats;
use super::resyncs::{Identity, Resyncs};
use crate::api::{Result, SubId};
use crate::delivery::Rewind;
use crate::protocol::seam::Context;
use crate::resume::SeenLog;
use crate::storage::{Checkpoint, Restored, Stamp};

/// How many events back a resume by time looks for a reordered one.
const OVERLAP_EVENTS: usize = 64;
/// How many of the latest events a new instance may have yet to send when it takes over.
const UNMET_EVENTS: usize = 8;

pub(super) struct Trail {
    sub: SubId,
    instances: Arc<Instances>,
    position: Position,
    seen: SeenLog,
    resyncs: Resyncs,
    repeats: Repeats,
    /// Its start is a time by the device's clock.
    is_start_guessed: bool,
    /// The time of the newest event whose identity has been let go.
    forgotten_us: u64,
    /// Every matching event after this time has been had, unless it is forgotten.
    remembered_from_us: Option<u64>,
}

impl Trail {
    pub fn new(sub: SubId, instances: Arc<Instances>, start_us: u64, is_start_guessed: bool) -> Self {
        let position = Position::at(server_id(&instances.urls[0]), start_us, 0);
        let (seen, resyncs, repeats) = Default::default();
        Self {
            sub,
            instances,
            position,
            seen,
            resyncs,
            repeats,
            is_start_guessed,
            forgotten_us: 0,
            remembered_from_us: None,
        }
    }

    pub fn sub(&self) -> SubId {
        self.sub
    }

    pub fn instances(&self) -> &Instances {
        &self.instances
    }

    pub fn position(&self) -> &Position {
        &self.position
    }

    pub fn position_mut(&mut self) -> &mut Position {
        &mut self.position
    }

    pub fn repeats(&mut self) -> &mut Repeats {
        &mut self.repeats
    }

    pub fn seen(&self) -> &SeenLog {
        &self.seen
    }

    pub fn forgotten_us(&self) -> u64 {
        self.forgotten_us
    }

    /// Whether it has had no event since a start by the device's clock.
    pub fn rests_on_a_guess(&self) -> bool {
        self.is_start_guessed && self.position.last().is_none()
    }

    pub fn restore(&mut self, cx: &mut Context, restored: &Restored) -> Result<()> {
        check_stored_times(restored.stamps.iter().map(|stamp| stamp.at))?;
        restored.stamps.iter().for_each(|stamp| self.seen.insert(stamp.fingerprint(), stamp.at));
        for stamp in restored.stamps.iter().filter(|stamp| stamp.note() != 0) {
            self.resyncs.add(stamp.note(), stamp.fingerprint(), stamp.at, stamp.at);
        }
        if let Some(bytes) = &restored.checkpoint {
            self.go_back_to(Position::read(bytes)?);
            // Earlier events than these were delivered, and their ids not kept.
            self.forgotten_us = self.seen.place_of(self.seen.len().max(1) - 1).unwrap_or(0);
        }
        if cx.sub(self.sub).may_repeat() {
            self.repeats.note_unclean_stop(cx.now().unix_micros().saturating_add(self.position.ahead_us()));
        }
        self.save(cx);
        Ok(())
    }

    fn go_back_to(&mut self, position: Position) {
        position.known().for_each(|(time, identity)| self.seen.insert(identity, time));
        self.position = position;
    }

    pub fn rewind(&mut self, rewind: &Rewind) {
        self.seen.forget(rewind.unacknowledged.iter().map(Stamp::fingerprint));
        if let Ok(position) = Position::read(&rewind.checkpoint) {
            self.go_back_to(position);
        }
    }

    /// What the old filter showed, and its silence, say nothing of the new one.
    pub fn note_new_filter(&mut self) {
        self.remembered_from_us = None;
        self.position.set_quiet_until(0);
    }

    /// Gives the position up for a time on this instance's clock.
    pub fn restart_at(&mut self, cx: &mut Context, server: u64, start_us: u64) {
        (self.position, self.remembered_from_us, self.is_start_guessed) =
            (Position::at(server, start_us, 0), None, false);
        self.save(cx);
    }

    /// Makes the position the checkpoint of the newest item.
    pub fn save(&self, cx: &mut Context) {
        let for_failover = self.position.newest_us().saturating_sub(3 * self.instances.rewind_us);
        let at_limit = self.seen.place_of(cx.settings().max_remembered_ids / 2 - 1).unwrap_or(0);
        let keep_from = for_failover.max(at_limit).min(self.position.earliest_us());
        cx.sub(self.sub).advance(Checkpoint::new(self.position.to_bytes(), keep_from));
    }

    /// `may_follow_sync` says that this session has missed a frame, which may have been a `sync`.
    pub fn identify(&self, event: &Event, may_follow_sync: bool) -> Identity {
        self.resyncs.identify(&self.seen, event, may_follow_sync && self.instances.urls.len() == 1)
    }

    /// Whether the position is past all that an instance sends before this event.
    pub fn has_passed(&self, identity: &Identity, time_us: u64) -> bool {
        let is_last = self.position.seq().is_some() && self.position.last() == Some(identity.own);
        is_last || identity.is_known && time_us < self.position.earliest_us()
    }

    /// Whether an instance that still has this event has all that are owed from this time on.
    pub fn is_before(&self, event: &Event, identity: &Identity, owed_from_us: u64, server: u64) -> bool {
        // Events that share a time expire one by one.
        let is_passed = event.seq.zip(self.position.seq()).is_some_and(|(seq, last)| seq <= last);
        let is_had = self.position.lists(identity.own) || is_passed && self.position.server() == server;
        event.time_us < owed_from_us + u64::from(is_had)
    }

    /// Whether dedupe would know an event of this time if the app had had it.
    pub fn would_know(&self, time_us: u64) -> bool {
        let margin_us = self.instances.clock_margin_us();
        self.remembered_from_us
            .is_some_and(|from_us| time_us > from_us.max(self.forgotten_us).saturating_add(margin_us))
    }

    /// Where a resume by time on the same instance starts.
    pub fn resume_time_us(&self) -> u64 {
        let (position, newest) = (&self.position, self.position.newest_us());
        let may_reorder = position.last().is_some() && position.seq().is_none();
        let latest = self.seen.latest().take(OVERLAP_EVENTS).map(|had| had.1);
        let near =
            latest.filter(|time| may_reorder && time + REORDERED_US >= newest && *time > self.forgotten_us);
        near.fold(position.earliest_us(), u64::min)
    }

    /// Lowers the start to a first event that is older, which shows that the instance's clock is behind the device's.
    pub fn follow_slow_clock(&mut self, cx: &mut Context, plan: &Plan, time_us: u64) {
        if self.position.last().is_none()
            && time_us < self.position.start_us()
            && self.position.server() == plan.server
        {
            self.position.set_start(time_us);
            self.save(cx);
        }
    }

    /// Moves the position past a new event. A successor is a position by the current replay alone, which takes over.
    pub fn pass(
        &mut self,
        filter: u64,
        event: &Event,
        identity: u128,
        now_us: u64,
        successor: Option<Position>,
    ) {
        let takes_over = successor.is_some();
        if let Some(mut successor) = successor {
            successor.set_guessed_start(self.position.guessed_start_us());
            self.position = successor;
        }
        let was_overtaken = event.time_us < self.position.start_us();
        self.position.pass(filter, event, identity, now_us);
        if takes_over {
            self.seen.latest().take(UNMET_EVENTS).for_each(|had| self.position.note_stray(had.0));
        }
        if was_overtaken {
            // A resume now starts at this event, among others that the position had let go.
            let since = self.seen.latest().take(OVERLAP_EVENTS).filter(|had| had.1 >= event.time_us);
            since.for_each(|had| self.position.note_stray(had.0));
        }
    }

    /// From a new event of the stream itself on, nothing is had that dedupe does not know.
    pub fn note_first_event(&mut self, time_us: u64) {
        self.remembered_from_us.get_or_insert(time_us);
    }

    /// Keeps enough ids for a failover from the oldest event that a rewind could return to.
    pub fn remember(&mut self, cx: &Context, event: &Event, identity: &Identity, place: u64) {
        self.seen.insert(identity.own, place);
        self.resyncs.note_new(event, identity, place);
        let buffered = cx.settings().capacity.items + OVERLAP_EVENTS;
        let Some(oldest_buffered) = self.seen.place_of(buffered) else { return };
        while self.seen.len() > buffered {
            let is_over = self.seen.len() > cx.settings().max_remembered_ids / 2;
            let line = match self.position.guessed_start_us() {
                _ if is_over => u64::MAX,
                // A backfill may yet bring the oldest of them again.
                Some(_) => return,
                None => oldest_buffered.saturating_sub(3 * self.instances.rewind_us),
            };
            let Some(time_us) = self.seen.drop_oldest_below(line) else { return };
            self.forgotten_us = self.forgotten_us.max(time_us);
        }
    }
}
