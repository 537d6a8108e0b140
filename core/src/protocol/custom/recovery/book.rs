//! A topic that is a snapshot and the changes after it. A change reaches the app only if it has all before it.

use super::exchange::{Arrival, Flow, Need};
use super::outflow::Outflow;
use super::track::Track;
use crate::api::{Error, ErrorCode, GapReason, Source};
use crate::json::quote;
use crate::protocol::custom::description::{CursorRule, Event};
use crate::storage::stored::custom::Cursor;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    /// The channel is to read a snapshot.
    #[default]
    Reading,
    /// A subscribe is to bring one by this time.
    Awaited { by: u64 },
    /// One is to be asked for at this time.
    Broken { ask_at: u64 },
    /// The app has the server's state.
    Whole { has_changed: bool },
}

#[derive(Default)]
pub(super) struct Book {
    stage: Stage,
    /// The newest rank among the changes that have waited for a snapshot.
    newest: Option<u128>,
    /// The latest subscribe has had its snapshot, so a further one is the server's own idea.
    is_answered: bool,
    failures: u32,
}

impl Book {
    pub fn is_whole(&self) -> bool {
        matches!(self.stage, Stage::Whole { .. })
    }

    pub fn needs_read(&self) -> bool {
        self.stage == Stage::Reading
    }

    /// The topic is being subscribed for it.
    pub fn begin(&mut self, out: &mut Outflow) {
        let by = out.now().after(out.setup().timeout_ms);
        self.stage =
            if out.setup().wire.has_snapshot_frames() { Stage::Awaited { by } } else { Stage::Reading };
        (self.newest, self.is_answered) = (None, false);
        out.drop_held();
    }

    /// Asks for a new snapshot, after a wait that grows while none of them lasts.
    pub fn break_off(&mut self, out: &mut Outflow) {
        self.failures = self.failures.saturating_add(1);
        self.stage = Stage::Broken { ask_at: out.now().after(out.cx().backoff_ms(self.failures)) };
        out.set_behind();
        out.wake_channel();
    }

    pub fn watch(&mut self, out: &mut Outflow) -> Need {
        match self.stage {
            Stage::Awaited { by } if out.cx().due("a snapshot", by) => {
                let message = ["no snapshot of ", &quote(out.topic()), " came in time"].concat();
                let error = Error::new(ErrorCode::Timeout, &message).at(&out.setup().server);
                out.cx().report(error);
                self.break_off(out);
            }
            Stage::Broken { ask_at } if out.cx().due("the request for a snapshot", ask_at) => {
                if out.setup().wire.has_snapshot_frames() {
                    return Need::Restart;
                }
                self.stage = Stage::Reading;
            }
            _ => {}
        }
        Need::Nothing
    }

    pub fn take_snapshot(&mut self, track: &mut Track, out: &mut Outflow, event: &Event, arrival: Arrival) {
        if out.is_full() {
            return track.throttle(out);
        }
        let (rule, channel) = (&out.setup().wire.cursor, out.channel());
        let is_routine = self.is_whole() && self.is_answered;
        if track.position.note_live() {
            report_missed(out, rule, [track.cursor(), event.cursor.as_ref()], is_routine);
        }
        track.position.start_near(event.cursor.clone(), None);
        track.is_doubted = false;
        track.deliver(out, event, None, Source::Refresh);
        out.save(track.place());
        if event.is_unreadable {
            return self.break_off(out);
        }
        self.stage = Stage::Whole { has_changed: false };
        self.is_answered |= arrival != Arrival::Early;
        out.wake_channel();
        while self.is_whole()
            && track.flow == Flow::On
            && let Some(change) = out.held().take_up_to(channel, Some(u128::MAX))
        {
            self.take_change(track, out, &change);
        }
        out.limit_held();
        // Some of the changes that waited may have been dropped for want of room.
        if self.is_whole() && track.flow == Flow::On && self.newest.take() > track.rank() {
            self.break_off(out);
        }
    }

    pub fn take_change(&mut self, track: &mut Track, out: &mut Outflow, event: &Event) {
        let Stage::Whole { has_changed } = self.stage else { return self.hold(out, event) };
        let ranks = track.rank().zip(event.rank());
        if ranks.is_some_and(|(last, rank)| rank <= last && !has_changed)
            || has_changed
                && !out.setup().wire.cursor.is_time()
                && ranks.is_some_and(|(last, rank)| rank == last)
        {
            return out.count_duplicate();
        }
        if !follows(&out.setup().wire.cursor, track.cursor(), event, has_changed) {
            self.break_off(out);
            return self.hold(out, event);
        }
        if track.deliver(out, event, None, Source::Live) {
            track.position.start_near(event.cursor.clone().or(track.cursor().cloned()), None);
            out.save(track.place());
            (self.stage, self.failures) = (Stage::Whole { has_changed: true }, 0);
            if event.is_unreadable {
                self.break_off(out);
            }
        }
    }

    /// Only its rank can show whether a change is already in the snapshot that follows it.
    fn hold(&mut self, out: &mut Outflow, event: &Event) {
        if event.rank().is_some() {
            let channel = out.channel();
            self.newest = self.newest.max(event.rank());
            out.held().insert(channel, event);
            out.limit_held();
        }
    }
}

/// Whether no change lies between the last and this one. The first after a snapshot may begin inside that.
fn follows(rule: &CursorRule, last: Option<&Cursor>, event: &Event, has_changed: bool) -> bool {
    let Some(last) = last else { return true };
    match (&event.previous, last.rank.zip(event.rank())) {
        (Some(previous), _) => previous.is_same(last) || !has_changed && previous.rank < last.rank,
        (None, Some((last, rank))) if rule.is_sequence() => rank == last + 1,
        (None, Some((last, rank))) => rank > last || rule.is_time(),
        (None, None) => true,
    }
}

/// Reports the changes between the app's state and a snapshot. A routine one may take a number of its own.
fn report_missed(out: &mut Outflow, rule: &CursorRule, range: [Option<&Cursor>; 2], is_routine: bool) {
    let both = range[0].zip(range[1]);
    match both.and_then(|(last, new)| Some((last, last.rank?, new.rank?))) {
        _ if both.is_some_and(|(last, new)| last.is_same(new)) => {}
        Some((_, last, new)) if new < last => out.gap(range, GapReason::EpochChanged),
        Some((cursor, last, new)) if rule.is_sequence() && new > last + u128::from(is_routine) => {
            out.gap([Some(&cursor.at(last + 1)), range[1]], GapReason::Skipped);
        }
        _ if is_routine => {}
        _ => out.gap(range, GapReason::NoCursor),
    }
}
