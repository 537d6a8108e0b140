//! One topic of one subscription: what each event, answer and silence on that topic means for it.

use super::absence::Absence;
use super::exchange::{Arrival, Flow, Need, Resume, Subscribed};
use super::guess::{Guess, Step};
use super::identity::Identity;
use super::latest::Latest;
use super::outflow::{Admission, Outflow};
use super::position::{Position, Standing};
use super::promise::{Promise, Verdict};
use super::replay::{Ending, Replay};
use super::sequence::{Hole, Remedy, Sequence};
use super::subscriber::Newcomer;
use crate::api::custom::CursorKind;
use crate::api::{CatchUp, GapReason, Now, Source};
use crate::collections::fingerprint;
use crate::protocol::custom::description::{CursorRule, Event};
use crate::storage::stored::custom::{Cursor, Place};

pub(crate) struct Stream {
    catch_up: CatchUp,
    flow: Flow,
    position: Position,
    replay: Replay,
    sequence: Sequence,
    latest: Latest,
    absence: Absence,
    guess: Option<Guess>,
    /// After an unclean stop, the app may have seen what is replayed before the first live event.
    is_doubted: bool,
}

impl Stream {
    pub fn new(out: &mut Outflow, Newcomer { place, is_guessed, may_have_lost, .. }: Newcomer) -> Self {
        if may_have_lost {
            out.gap([None, None], GapReason::NoCursor);
        }
        let start = place.floor.filter(|_| is_guessed && !place.is_exact);
        Self {
            catch_up: out.catch_up(),
            flow: Flow::Joining,
            replay: Replay::default(),
            sequence: Sequence::default(),
            latest: Latest::default(),
            absence: Absence::new(place.has_run),
            guess: start.and_then(|start| Guess::new(&out.setup().wire.cursor, start, place.has_run)),
            is_doubted: out.may_repeat(),
            position: Position::new(place),
        }
    }

    pub fn flow(&self) -> Flow {
        self.flow
    }

    pub fn place(&self) -> &Place {
        self.position.place()
    }

    pub fn rank(&self) -> Option<u128> {
        self.position.rank()
    }

    pub fn by_cursor(&self) -> bool {
        self.catch_up == CatchUp::Cursor
    }

    /// Whether it has a cursor to resume from.
    pub fn resumes(&self) -> bool {
        self.by_cursor() && self.position.cursor().is_some()
    }

    pub fn is_replaying(&self) -> bool {
        self.replay.is_on()
    }

    pub fn needs_refresh(&self) -> bool {
        self.latest.needs_refresh()
    }

    pub fn has_hole(&self) -> bool {
        self.sequence.is_repairing() || self.needs_refresh()
    }

    /// Whether it is looking at the topic's past only to learn the server's clock.
    pub fn is_sampling(&self) -> bool {
        self.guess.is_some_and(|guess| guess.sample_from().is_some())
    }

    /// Returns whether it was sampling.
    pub fn give_up_sampling(&mut self) -> bool {
        self.guess.as_mut().filter(|guess| guess.sample_from().is_some()).map(Guess::give_up).is_some()
    }

    /// The cursor that it needs the next subscribe to have.
    pub fn wanted_cursor(&self, rule: &CursorRule) -> Option<Cursor> {
        let cursor = self.position.cursor().filter(|_| self.by_cursor() && self.flow != Flow::Throttled)?;
        let sampled = self.guess.and_then(|guess| guess.sample_from()).map(|time| cursor.at(time));
        sampled.or_else(|| self.position.resume_cursor(rule))
    }

    pub fn skip_past_max_catch_up(&mut self, out: &mut Outflow) {
        let Some((most_ms, unit_us)) = out.max_catch_up_ms().zip(out.setup().wire.cursor.unit_us()) else {
            return;
        };
        let line = self.absence.oldest_wanted(out.now(), most_ms, unit_us);
        if let Some(old) =
            self.position.cursor().filter(|it| it.rank.is_some_and(|rank| rank < line)).cloned()
        {
            self.position.start_near(Some(old.at(line)), Some(line));
            self.position.forget_rewind();
            self.guess = None;
            out.gap([Some(&old), Some(&old.at(line))], GapReason::MaxCatchUp);
        }
    }

    /// Starts taking events, after a subscribe for it or on a topic that is subscribed already. Returns whether it did.
    pub fn let_in(&mut self, now: Now, is_subscribe: bool) -> bool {
        let enters = self.flow == Flow::Joining || is_subscribe && self.flow == Flow::On;
        if enters {
            self.flow = Flow::On;
            self.sequence.note_request(self.rank().filter(|_| is_subscribe));
            self.replay.begin(now, self.resumes());
            self.latest = Latest::new(self.catch_up == CatchUp::RefreshLatest);
        }
        enters
    }

    pub fn note_request(&mut self, out: &Outflow, Resume { asked, wanted }: Resume) {
        let (setup, asked_rank) = (out.setup(), asked.and_then(|cursor| cursor.rank));
        let is_overlapping =
            asked_rank.is_some() && asked_rank < self.rank() && self.place().additions.rewound_to.is_none();
        // No server refuses the earliest cursor, so asking for it tests no other.
        let is_untested = asked.is_some() && asked == setup.earliest() && asked != self.position.cursor();
        self.replay.note_request(is_overlapping, is_untested && !setup.wire.cursor.is_sequence());
        if asked.is_none() {
            self.sequence.note_refused(wanted);
        }
    }

    /// The topic is live. A stream that could not ask for what happened meanwhile says so.
    pub fn handle_live(&mut self, out: &mut Outflow) {
        if self.flow != Flow::On {
            return;
        }
        let (had_run, was_away) = (self.position.note_live(), self.absence.take());
        if had_run && was_away && self.catch_up != CatchUp::RefreshLatest && !self.is_replaying() {
            out.gap([None, None], GapReason::NoCursor);
        } else if !had_run {
            out.save(self.place());
        }
    }

    /// Stops taking events until the topic is subscribed again.
    pub fn step_out(&mut self, now: Now) {
        if self.flow == Flow::On {
            self.flow = Flow::Joining;
            self.absence.note_leaving(now, !self.is_replaying());
        }
    }

    pub fn handle_down(&mut self, out: &mut Outflow, has_failed: bool) {
        let has_run = self.place().has_run;
        let step = self
            .guess
            .as_mut()
            .map(|guess| if has_failed { guess.note_outage(has_run) } else { guess.note_break() });
        self.follow_guess(out, step.unwrap_or(Step::None));
        self.step_out(out.now());
    }

    pub fn restart_clock(&mut self, now: Now) {
        self.replay.restart_clock(now);
    }

    fn throttle(&mut self, out: &mut Outflow) {
        self.flow = Flow::Throttled;
        self.absence.note_throttled();
        out.set_behind();
        out.wake_channel();
    }

    /// Asks to come back in once the buffer has room.
    pub fn relieve(&mut self, out: &mut Outflow) {
        if self.flow == Flow::Throttled && out.wants_more() {
            self.flow = Flow::Joining;
            if self.catch_up != CatchUp::RefreshLatest && !self.resumes() {
                self.absence.take();
                out.gap([None, None], GapReason::Overflow);
            }
        }
    }

    /// Reports that what follows the cursor may be lost, and starts afresh from another.
    pub fn lose_place(&mut self, out: &mut Outflow, next: Option<&Cursor>, reason: GapReason) {
        let (from, channel) = (self.position.lose(next.cloned()), out.channel());
        self.sequence.forget_head();
        (*self.replay.promise(), self.guess) = (None, None);
        out.held().clear(channel);
        out.limit_held();
        out.gap([from.as_ref(), None], reason);
        out.save(self.place());
        out.wake_channel();
    }

    /// The server has given this stream's cursors to other events.
    fn start_over(&mut self, out: &mut Outflow) -> Need {
        self.position.note_restart();
        self.lose_place(out, out.setup().earliest(), GapReason::EpochChanged);
        Need::restart_if(out.setup().earliest().is_some())
    }

    pub fn note_epoch(&mut self, out: &mut Outflow, epoch: &str) -> Need {
        let has_changed = self.position.note_epoch(epoch) && self.by_cursor();
        if has_changed {
            self.lose_place(out, out.setup().earliest(), GapReason::EpochChanged);
        }
        Need::restart_if(has_changed && out.setup().earliest().is_some())
    }

    /// The server no longer has the rank that was asked for, on behalf of the streams at `refused`.
    pub fn handle_cursor_refused(
        &mut self,
        out: &mut Outflow,
        asked: Option<u128>,
        refused: Option<Option<u128>>,
        next: Option<&Cursor>,
    ) {
        let may_retry = self.position.note_refusal(asked);
        if self.is_replaying() && Some(self.rank()) == refused && !may_retry {
            self.lose_place(out, next, GapReason::CursorTooOld);
        }
    }

    /// A frame could not be read. A sequence will show if it was this topic's, and other cursors cannot.
    pub fn handle_unreadable(&mut self, out: &mut Outflow) {
        if self.flow != Flow::On || self.by_cursor() && out.setup().wire.cursor.is_sequence() {
            return;
        }
        if out.is_full() {
            self.throttle(out)
        } else {
            out.gap([self.position.cursor(), None], GapReason::Unreadable)
        }
    }

    fn follow_guess(&mut self, out: &mut Outflow, step: Step) -> Need {
        if let Step::Settle(start) | Step::GoBack(start) = step
            && let Some(cursor) = self.position.cursor().filter(|_| self.place().floor > Some(start))
        {
            self.position.start_near(Some(cursor.at(start)), Some(start));
            out.save_before_next_item(self.place());
        }
        Need::restart_if(matches!(step, Step::Repeat | Step::GoBack(_)))
    }

    /// Reports a gap if the replay has passed its head without sending it, and asks for what the server still has.
    fn settle_promise(&mut self, out: &mut Outflow, verdict: &Verdict) -> Need {
        if !matches!(verdict, Verdict::Open) {
            out.wake_channel();
        }
        let Some(promise) = self.replay.settle(verdict) else { return Need::Nothing };
        let earliest = out.setup().earliest();
        earliest.inspect(|earliest| self.position.start_near(Some((*earliest).clone()), None));
        out.gap(promise.range(), GapReason::CursorTooOld);
        out.save(self.place());
        Need::restart_if(earliest.is_some())
    }

    pub fn handle_subscribed(&mut self, out: &mut Outflow, answer: &Subscribed) -> Need {
        if !self.by_cursor() || self.flow != Flow::On {
            return Need::Nothing;
        }
        let (kind, head_rank) =
            (out.setup().wire.cursor.kind(), answer.head.as_ref().and_then(|head| head.rank));
        let (rises, mut need) = (matches!(kind, CursorKind::Sequence | CursorKind::Number), Need::Nothing);
        if let Some(guess) = self.guess.take_if(|guess| guess.is_new() && answer.is_head_described) {
            let start;
            (start, self.guess) = guess.start_after(head_rank);
            self.follow_guess(out, Step::Settle(start));
        } else if rises
            && self.place().is_exact
            && head_rank.is_some()
            && head_rank < self.position.lowest_rank()
        {
            // A head below the cursor is a new epoch by another name.
            need = self.start_over(out);
        } else if answer.could_not_resume && kind != CursorKind::Sequence && self.is_replaying() {
            self.lose_place(out, None, GapReason::CursorTooOld);
        }
        if let Some(head) = &answer.head {
            self.sequence.note_head(head_rank);
            self.replay.set_head(head_rank);
            if let Some(promise) = self.replay.promise() {
                let verdict = promise.note_head(head, self.position.cursor());
                return Need::restart_if(
                    self.settle_promise(out, &verdict) == Need::Restart || need == Need::Restart,
                );
            } else if self.is_owed(kind, head) {
                *self.replay.promise() = Some(Promise::new(self.position.cursor().cloned(), head.clone()));
                return need;
            }
        }
        // A topic without a head is empty, so whatever it holds later is new.
        let start = answer.head.as_ref().or(out.setup().earliest().filter(|_| answer.is_head_described));
        if let Some(start) = start.filter(|_| self.position.cursor().is_none() && !answer.has_events) {
            self.position.start_after(start.clone(), head_rank.filter(|_| rises));
            out.save_before_next_item(self.place());
        }
        need
    }

    /// Whether the replay must come to this head. A sequence shows its own holes, and a time proves nothing.
    fn is_owed(&self, kind: CursorKind, head: &Cursor) -> bool {
        let is_ahead = match kind {
            CursorKind::Number => head.rank > self.rank(),
            // Events that came ahead of this answer may have passed its head.
            CursorKind::Opaque => {
                !self.latest.has_live() && self.position.cursor().is_some_and(|it| !it.is_same(head))
            }
            CursorKind::Sequence | CursorKind::Time => false,
        };
        is_ahead && self.is_replaying() && self.place().is_exact
    }

    /// Whether the next event would set where its sequence starts.
    pub fn awaits_first_number(&self, rule: &CursorRule) -> bool {
        self.by_cursor() && rule.is_sequence() && !self.place().is_exact
    }

    pub fn take_event(&mut self, out: &mut Outflow, event: &Event, arrival: Arrival) -> Need {
        let (rule, is_paged) = (&out.setup().wire.cursor, arrival == Arrival::Paged);
        // When a replay from the earliest cursor was empty, the announced head shows which event is next.
        let head =
            self.sequence.head().filter(|head| self.rank() <= Some(*head) && event.rank() > Some(*head));
        if let Some((cursor, head)) =
            self.position.cursor().zip(head).filter(|_| self.awaits_first_number(rule))
        {
            self.position.start_after(cursor.at(head), self.place().floor);
        }
        let mut identity = out.identify(self.place(), event);
        self.check_reach(out, event, identity);
        let was_replayed = self.replay.includes(event.rank(), false);
        let verdict = self
            .replay
            .promise()
            .as_mut()
            .zip(event.cursor.as_ref())
            .map(|(it, cursor)| it.note_event(cursor));
        if verdict.is_some_and(|verdict| self.settle_promise(out, &verdict) == Need::Restart) {
            return Need::Restart;
        }
        let Some(standing) = self.judge(out, event, &mut identity, is_paged) else { return Need::Restart };
        match standing {
            Standing::Restarted if !is_paged => {
                if self.start_over(out) == Need::Restart {
                    return Need::Restart;
                }
                identity = out.identify(self.place(), event);
            }
            Standing::Duplicate | Standing::Restarted => {
                out.count_duplicate();
                return Need::Nothing;
            }
            Standing::Ahead if self.by_cursor() && rule.is_sequence() && self.place().is_exact => {
                let had_hole = self.hole(out).is_some();
                self.sequence.note_event(event.rank(), arrival == Arrival::Subscribed);
                let channel = out.channel();
                out.held().insert(channel, event);
                self.release_held(out, is_paged);
                // The wait for a hole changes with each event while some are held, and ends when the hole closes.
                if self.sequence.is_repairing() || had_hole && self.hole(out).is_none() {
                    out.wake_channel();
                }
                return Need::Nothing;
            }
            Standing::Ahead | Standing::Late => {}
        }
        self.latest.note_live(event.rank());
        if self.replay.is_reached_by(event.rank()) {
            out.wake_channel();
        }
        let is_replayed =
            was_replayed || standing == Standing::Late && self.replay.includes(event.rank(), true);
        self.deliver(out, event, identity, if is_replayed { Source::Replay } else { Source::Live });
        Need::Nothing
    }

    /// Reports a gap if a replay that was not asked for this cursor starts after it.
    fn check_reach(&mut self, out: &mut Outflow, event: &Event, identity: Option<Identity>) {
        let is_known = || identity.is_some_and(|identity| out.seen().contains(identity.key()));
        let reaches = || {
            event.rank() < self.position.rank()
                || event.rank() == self.position.rank() && (is_known() || !out.setup().wire.cursor.is_time())
        };
        if self.replay.take_unproven() && !reaches() {
            out.gap([self.position.cursor(), event.cursor.as_ref()], GapReason::CursorTooOld);
        }
    }

    /// `None` means that the topic must be subscribed again, from another start.
    fn judge(
        &mut self,
        out: &mut Outflow,
        event: &Event,
        identity: &mut Option<Identity>,
        is_paged: bool,
    ) -> Option<Standing> {
        let rule = &out.setup().wire.cursor;
        let is_old = if !self.by_cursor() {
            self.latest.is_overtaken(out.now(), event.rank())
        } else if rule.is_time() {
            self.is_before_start(out, event)?
        } else if let Some(own) = identity.filter(|_| self.place().is_exact) {
            let (standing, own) =
                self.position.judge(rule, out.seen(), (event, own), self.replay.is_opening());
            *identity = Some(own);
            if !is_paged && (standing == Standing::Ahead || event.cursor.as_ref() == self.position.cursor()) {
                self.replay.end_opening();
                self.position.note_resumed();
            }
            return Some(standing);
        } else {
            false
        };
        Some(if is_old { Standing::Duplicate } else { Standing::Ahead })
    }

    /// Whether a replayed event is older than was asked for. `None` is as for [`Stream::judge`].
    fn is_before_start(&mut self, out: &mut Outflow, event: &Event) -> Option<bool> {
        let Some((time, floor)) = event.rank().zip(self.place().floor) else { return Some(false) };
        let is_old = self.is_replaying() && time < floor;
        let (step, is_over) = match &mut self.guess {
            None => (Step::None, false),
            Some(guess) if is_old => {
                (guess.note_old(out.now(), fingerprint(&event.payload) ^ time, time), false)
            }
            Some(guess) => guess.note_event(out.now(), time, !self.replay.is_on(), floor),
        };
        self.guess.take_if(|_| is_over);
        (self.follow_guess(out, step) == Need::Nothing).then_some(is_old)
    }

    /// Returns false, and stops taking events, if there is no room.
    fn deliver(
        &mut self,
        out: &mut Outflow,
        event: &Event,
        identity: Option<Identity>,
        source: Source,
    ) -> bool {
        let is_doubted = self.is_doubted && source != Source::Live;
        let admission = out.admit(event, identity, source, is_doubted);
        if admission == Admission::Full {
            self.throttle(out);
            return false;
        }
        self.position.pass(&out.setup().wire.cursor, event, admission == Admission::Known, self.by_cursor());
        if admission == Admission::New {
            self.is_doubted = is_doubted;
            self.absence.note_event(out.now(), event.rank());
            if self.by_cursor() {
                out.save(self.position.place());
            }
        }
        true
    }

    /// Delivers the held events that are next in the sequence.
    fn release_held(&mut self, out: &mut Outflow, is_paged: bool) {
        let channel = out.channel();
        while let Some(event) = out.held().take_up_to(channel, self.rank().map(|rank| rank + 1)) {
            self.sequence.note_progress(out.now(), is_paged);
            let source = if is_paged || self.replay.includes(event.rank(), false) {
                Source::Replay
            } else {
                Source::Live
            };
            let identity = out.identify(self.place(), &event);
            if event.rank() > self.rank() && !self.deliver(out, &event, identity, source) {
                return out.limit_held();
            }
        }
        let is_holding = out.held().first_rank(channel).is_some();
        if self.sequence.set_holding(out.now(), is_holding)
            || !is_holding && self.replay.is_reached_by(self.rank())
        {
            out.wake_channel();
        }
        out.limit_held();
    }

    pub fn hole(&self, out: &mut Outflow) -> Option<Hole> {
        let (last, channel) = (self.position.exact_rank().filter(|_| self.flow == Flow::On)?, out.channel());
        self.sequence.hole(last, out.held().first_rank(channel))
    }

    /// Runs its timers on a topic that is live. `quiet_at` is when that will have been silent for a moment.
    pub fn watch(&mut self, out: &mut Outflow, quiet_at: u64) -> Need {
        let setup = out.setup();
        if self.flow != Flow::On {
            return Need::Nothing;
        }
        self.replay.watch_opening(out.cx(), quiet_at);
        let Some(hole) = self.hole(out).filter(|_| setup.wire.cursor.is_sequence()) else {
            return if self.watch_replay(out, quiet_at) == Need::Nothing {
                Need::Nothing
            } else {
                Need::SubscribeAgain
            };
        };
        if !out.cx().due("the events in a hole", self.sequence.act_at(setup, hole, quiet_at))
            || !out.wants_more()
        {
            return Need::Nothing;
        }
        match self.sequence.remedy(setup, hole) {
            Remedy::ReadPage => return Need::Page(hole),
            Remedy::SubscribeAgain => return Need::Restart,
            Remedy::SkipTo(next) => self.skip_hole(out, (hole.0, next)),
        }
        Need::Nothing
    }

    fn watch_replay(&mut self, out: &mut Outflow, quiet_at: u64) -> Need {
        let rule = &out.setup().wire.cursor;
        match self.replay.watch(out.cx(), rule, self.position.rank(), quiet_at) {
            Ending::NotYet => Need::Nothing,
            Ending::Short => Need::Restart,
            Ending::Broken(head) => {
                self.position.skip_to(head);
                self.settle_promise(out, &Verdict::Broken)
            }
            Ending::Over { has_arrived } => {
                self.is_doubted &= !has_arrived;
                let step = self.guess.as_mut().map_or(Step::None, Guess::note_replay_end);
                self.follow_guess(out, step)
            }
        }
    }

    fn skip_hole(&mut self, out: &mut Outflow, (last, next): Hole) {
        let Some((from, to)) =
            self.position.cursor().map(|cursor| (cursor.at(last + 1), cursor.at(next - 1)))
        else {
            return;
        };
        out.gap([Some(&from), Some(&to)], GapReason::Skipped);
        self.position.skip_to(to);
        out.save(self.place());
        self.release_held(out, false);
        out.wake_channel();
    }

    pub fn note_page_end(&mut self, out: &mut Outflow, after: u128) {
        let has_hole = self.hole(out).is_some();
        self.sequence.note_page_end(after, self.rank(), has_hole);
    }

    /// Takes the topic's current value, or `None` if that could not be read.
    pub fn handle_refreshed(&mut self, out: &mut Outflow, event: Option<&Event>) {
        let Some(event) = event else { return self.latest.skip_refresh() };
        let doubted_until = out.now().after(out.setup().refresh_timeout_ms);
        if self.flow == Flow::On
            && self.latest.note_read(event.rank(), doubted_until)
            && self.deliver(out, event, None, Source::Refresh)
        {
            self.is_doubted = false;
        }
    }
}
