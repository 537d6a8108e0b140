//! What every way of catching up shares: whether a stream takes events, where it stands, and delivering one.

use super::absence::Absence;
use super::exchange::{Flow, Need, Subscribed};
use super::identity::Identity;
use super::outflow::{Admission, Outflow};
use super::position::Position;
use super::promise::{Promise, Verdict};
use super::replay::Replay;
use crate::api::custom::CursorKind;
use crate::api::{CatchUp, GapReason, Now, Source};
use crate::protocol::custom::description::{CursorRule, Event};
use crate::storage::stored::custom::{Cursor, Place};

pub(super) struct Track {
    pub catch_up: CatchUp,
    pub flow: Flow,
    pub position: Position,
    pub replay: Replay,
    pub absence: Absence,
    /// After an unclean stop, the app may have seen what is replayed before the first live event.
    pub is_doubted: bool,
    /// It was in that doubt when its topic was last subscribed with a cursor.
    was_resumed_in_doubt: bool,
    /// A first event that found the buffer full. Only its cursor can bring back what follows it.
    pub turned_away: Option<Event>,
}

impl Track {
    pub fn new(out: &mut Outflow, place: Place) -> Self {
        let mut replay = Replay::default();
        *replay.promise() = place.notes.owed.clone().map(|(from, head)| Promise::new(from, head));
        Self {
            catch_up: out.catch_up(),
            flow: Flow::Joining,
            replay,
            absence: Absence::new(place.has_run),
            is_doubted: out.may_repeat(),
            was_resumed_in_doubt: false,
            turned_away: None,
            position: Position::new(place),
        }
    }

    pub fn place(&self) -> &Place {
        self.position.place()
    }

    pub fn cursor(&self) -> Option<&Cursor> {
        self.position.cursor()
    }

    pub fn rank(&self) -> Option<u128> {
        self.position.rank()
    }

    pub fn by_cursor(&self) -> bool {
        self.catch_up == CatchUp::Cursor
    }

    /// Whether it has a cursor to resume from.
    pub fn resumes(&self) -> bool {
        self.by_cursor() && self.cursor().is_some()
    }

    /// Whether a fresh value or snapshot makes up for the time that it was away.
    pub fn starts_afresh(&self) -> bool {
        matches!(self.catch_up, CatchUp::RefreshLatest | CatchUp::Snapshot)
    }

    pub fn awaits_first_number(&self, rule: &CursorRule) -> bool {
        self.by_cursor() && rule.is_sequence() && !self.place().is_exact
    }

    /// The topic has been subscribed from this cursor, which may be another stream's.
    pub fn note_request(&mut self, out: &Outflow, asked: Option<&Cursor>) {
        let (setup, asked_rank) = (out.setup(), asked.and_then(|cursor| cursor.rank));
        let is_overlapping =
            asked_rank.is_some() && asked_rank < self.rank() && self.place().additions.rewound_to.is_none();
        // No server refuses the earliest cursor, so asking for it tests no other.
        let is_untested = asked.is_some() && asked == setup.earliest() && asked != self.cursor();
        self.was_resumed_in_doubt = self.is_doubted && asked.is_some();
        self.replay.note_request(is_overlapping, is_untested && !setup.wire.cursor.is_sequence());
    }

    /// Moves to a cursor that came without an event. `None` says that there is no cursor any more.
    pub fn take_mark(&mut self, out: &mut Outflow, mark: Option<&Cursor>) -> Need {
        if self.check_promise(out, mark) == Need::Restart {
            return Need::Restart;
        }
        self.position.pass_mark(mark);
        out.save(self.place());
        Need::Nothing
    }

    /// The topic is live. A stream that could not ask for what happened meanwhile says so.
    pub fn handle_live(&mut self, out: &mut Outflow) {
        if self.flow != Flow::On || self.catch_up == CatchUp::Snapshot {
            return;
        }
        let (had_run, was_away) = (self.position.note_live(), self.absence.take());
        if had_run && was_away && !self.starts_afresh() && !self.replay.is_on() {
            out.gap([None, None], GapReason::NoCursor);
        } else if !had_run {
            out.save(self.place());
        }
    }

    /// Stops taking events until the topic is subscribed again.
    pub fn step_out(&mut self, now: Now) {
        if self.flow == Flow::On {
            self.flow = Flow::Joining;
            self.absence.note_leaving(now, !self.replay.is_on());
        }
    }

    pub fn throttle(&mut self, out: &mut Outflow) {
        self.flow = Flow::Throttled;
        self.absence.note_throttled();
        out.set_behind();
        out.wake_channel();
    }

    /// Asks to come back in once the buffer has room.
    pub fn relieve(&mut self, out: &mut Outflow) {
        if self.flow == Flow::Throttled && out.wants_more() {
            self.flow = Flow::Joining;
            if let Some(event) = self.turned_away.take() {
                self.deliver(out, &event, out.identify(self.place(), &event), Source::Live);
            }
            if !self.starts_afresh() && !self.resumes() {
                self.absence.take();
                out.gap([None, None], GapReason::Overflow);
            }
        }
    }

    /// Returns whether it has moved the cursor.
    pub fn skip_past_max_catch_up(&mut self, out: &mut Outflow) -> bool {
        let Some((most_ms, unit_us)) = out.max_catch_up_ms().zip(out.setup().wire.cursor.unit_us()) else {
            return false;
        };
        let line = self.absence.oldest_wanted(out.now(), most_ms, unit_us);
        let Some(old) = self.cursor().filter(|it| it.rank.is_some_and(|rank| rank < line)).cloned() else {
            return false;
        };
        self.position.start_near(Some(old.at(line)), Some(line));
        self.position.forget_rewind();
        out.gap([Some(&old), Some(&old.at(line))], GapReason::MaxCatchUp);
        true
    }

    /// Whether the replay must come to this head. A sequence shows its own holes, and a time proves nothing.
    /// `has_had_event` says that events came ahead of the head, and so may have passed it.
    fn is_owed(&self, kind: CursorKind, head: &Cursor, has_had_event: bool) -> bool {
        let is_ahead = match kind {
            CursorKind::Number => head.rank > self.rank(),
            CursorKind::Opaque => !has_had_event && self.cursor().is_some_and(|it| !it.is_same(head)),
            CursorKind::Sequence | CursorKind::Time | CursorKind::Text => false,
        };
        is_ahead && self.replay.is_on() && self.place().is_exact
    }

    /// Takes the head from the answer to a subscribe. Returns `None` unless the replay is held to it.
    pub fn take_head(&mut self, out: &mut Outflow, head: &Cursor, has_had_event: bool) -> Option<Need> {
        self.replay.set_head(head.rank);
        if let Some(promise) = self.replay.promise() {
            let verdict = promise.note_head(head, self.position.cursor());
            return Some(self.settle_promise(out, &verdict));
        }
        self.is_owed(out.setup().wire.cursor.kind(), head, has_had_event).then(|| {
            *self.replay.promise() = Some(Promise::new(self.cursor().cloned(), head.clone()));
            Need::Nothing
        })
    }

    /// Starts at the head, if it has no cursor. A topic without a head is empty, so whatever it holds later is new.
    pub fn take_start(&mut self, out: &mut Outflow, answer: &Subscribed) {
        let rule = &out.setup().wire.cursor;
        let start = answer.head.as_ref().or(out.setup().earliest().filter(|_| answer.is_head_described));
        let is_unconfirmed = answer.head.is_none() || !self.place().is_exact;
        let is_at_start =
            rule.is_sequence() && is_unconfirmed && self.cursor() == start && !answer.could_not_resume;
        if let Some(start) = start.filter(|_| (self.cursor().is_none() || is_at_start) && !answer.has_events)
        {
            let floor = answer.head.as_ref().and_then(|head| head.rank).filter(|_| !rule.is_time());
            self.position.start_after(start.clone(), floor);
            out.save_before_next_item(self.place());
        }
    }

    /// Holds a cursor that has come against the head that the replay must reach.
    pub fn check_promise(&mut self, out: &mut Outflow, cursor: Option<&Cursor>) -> Need {
        let verdict = self.replay.promise().as_mut().zip(cursor).map(|(it, cursor)| it.note_event(cursor));
        verdict.map_or(Need::Nothing, |verdict| self.settle_promise(out, &verdict))
    }

    /// Reports a gap if the replay has passed its head without sending it, and asks for what the server still has.
    pub fn settle_promise(&mut self, out: &mut Outflow, verdict: &Verdict) -> Need {
        if !matches!(verdict, Verdict::Open) {
            out.wake_channel();
        }
        let broken = self.replay.settle(verdict);
        // An event moves the stored cursor before it is known to be part of the replay.
        self.position.set_owed(self.replay.promise().as_ref().and_then(Promise::to_stored));
        let Some(promise) = broken else { return Need::Nothing };
        let earliest = out.setup().earliest();
        earliest.inspect(|earliest| self.position.start_near(Some((*earliest).clone()), None));
        out.gap(promise.range(), GapReason::CursorTooOld);
        out.save(self.place());
        Need::restart_if(earliest.is_some())
    }

    /// Reports a gap if a replay that was not asked for this cursor starts after it.
    pub fn check_reach(&mut self, out: &mut Outflow, event: &Event, identity: Option<Identity>) {
        let is_known = || identity.is_some_and(|identity| out.seen().contains(identity.key()));
        let reaches = || {
            event.rank() < self.position.rank()
                || event.rank() == self.position.rank() && (is_known() || !out.setup().wire.cursor.is_time())
        };
        if self.replay.take_unproven() && !reaches() {
            out.gap([self.cursor(), event.cursor.as_ref()], GapReason::CursorTooOld);
        }
    }

    /// The source of an event that has this rank.
    pub fn source(&self, rank: Option<u128>) -> Source {
        if self.replay.includes(rank, false) { Source::Replay } else { Source::Live }
    }

    /// Returns false, and stops taking events, if there is no room.
    pub fn deliver(
        &mut self,
        out: &mut Outflow,
        event: &Event,
        identity: Option<Identity>,
        source: Source,
    ) -> bool {
        let is_earlier = self.was_resumed_in_doubt
            && self.replay.may_be_earlier(
                out.now(),
                event.rank(),
                event.cursor.is_some() && event.cursor.as_ref() == self.cursor(),
            );
        let is_doubted = self.is_doubted && source != Source::Live;
        let admission = out.admit(event, identity, source, is_doubted || is_earlier);
        if admission == Admission::Full {
            let is_first = self.by_cursor() && self.cursor().is_none() && event.cursor.is_some();
            self.turned_away = (is_first && out.may_set_aside(event)).then(|| event.clone());
            self.throttle(out);
            return false;
        }
        self.position.pass(&out.setup().wire.cursor, event, admission == Admission::Known, self.by_cursor());
        if admission == Admission::New {
            self.is_doubted = is_doubted;
            self.absence.note_event(out.now(), event.rank());
        }
        if admission != Admission::Known && self.by_cursor() {
            if out.setup().wire.heartbeat.blocks_resume() {
                self.position.set_moved_at(out.now().wall_ms);
            }
            out.save(self.place());
        }
        true
    }
}
