//! One topic of one subscription: what each event, answer and silence on that topic means for it.

use super::batches::{Batches, History, retry_verifying};
use super::book::Book;
use super::exchange::{Arrival, Flow, Need, Resume, Subscribed};
use super::guess::{Guess, Step};

use super::latest::Latest;
use super::outflow::Outflow;
use super::position::Standing;

use super::sequence::{Hole, Sequence};
use super::standing::{self, is_for_others, is_mistaken};
use super::subscriber::Newcomer;
use super::tail::Tail;
use super::track::Track;
use super::{clock, holes};
use crate::api::custom::CursorKind;
use crate::api::{CatchUp, GapReason, Now, Source};
use crate::protocol::custom::description::{CursorRule, Event};
use crate::storage::stored::custom::{Cursor, Place};

pub(crate) struct Stream {
    track: Track,
    sequence: Sequence,
    latest: Latest,
    guess: Option<Guess>,
    tail: Tail,
    batches: Option<Batches>,
    book: Option<Book>,
    /// The server has ended the topic, so it ends once it has no hole.
    is_ending: bool,
}

impl Stream {
    pub fn new(out: &mut Outflow, Newcomer { place, is_guessed, may_have_lost, .. }: Newcomer) -> Self {
        if may_have_lost {
            out.gap([None, None], GapReason::NoCursor);
        }
        let (rule, start) = (&out.setup().wire.cursor, place.floor.filter(|_| is_guessed && !place.is_exact));
        Self {
            sequence: Sequence::default(),
            latest: Latest::default(),
            guess: start.and_then(|start| Guess::new(rule, start, place.has_run)),
            tail: Tail::default(),
            batches: (out.catch_up() == CatchUp::Cursor && rule.is_per_batch()).then(Batches::default),
            book: (out.catch_up() == CatchUp::Snapshot).then(Book::default),
            is_ending: false,
            track: Track::new(out, place),
        }
    }

    pub fn flow(&self) -> Flow {
        self.track.flow
    }

    pub fn place(&self) -> &Place {
        self.track.place()
    }

    pub fn by_cursor(&self) -> bool {
        self.track.by_cursor()
    }

    pub fn by_snapshot(&self) -> bool {
        self.book.is_some()
    }

    /// Whether it has a cursor to resume from.
    pub fn resumes(&self) -> bool {
        self.track.resumes()
    }

    pub fn is_replaying(&self) -> bool {
        self.track.replay.is_on()
    }

    /// Its rank, if the server may still be dealing with its cursor.
    pub fn pending_rank(&self) -> Option<Option<u128>> {
        let is_pending = self.is_replaying() || self.resumes() && !self.latest.has_live();
        (is_pending && self.flow() == Flow::On).then(|| self.track.rank())
    }

    pub fn needs_refresh(&self) -> bool {
        self.latest.needs_refresh() || self.book.as_ref().is_some_and(Book::needs_read)
    }

    /// Whether it waits for a current value or a snapshot.
    pub fn is_stale(&self) -> bool {
        self.latest.needs_refresh() || self.book.as_ref().is_some_and(|book| !book.is_whole())
    }

    pub fn has_hole(&self) -> bool {
        self.sequence.is_repairing() || self.is_stale()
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
        let cursor = self.track.cursor().filter(|_| self.by_cursor() && self.flow().wants_events())?;
        let sampled = self.guess.and_then(|guess| guess.sample_from()).map(|time| cursor.at(time));
        sampled.or_else(|| self.track.position.resume_cursor(rule))
    }

    pub fn skip_past_max_catch_up(&mut self, out: &mut Outflow) {
        if self.track.skip_past_max_catch_up(out) {
            self.guess = None;
        }
    }

    /// Starts taking events, after a subscribe for it or on a topic that is subscribed already. Returns whether it did.
    pub fn let_in(&mut self, out: &mut Outflow, is_subscribe: bool) -> bool {
        let track = &mut self.track;
        let enters = track.flow == Flow::Joining || is_subscribe && track.flow == Flow::On;
        if enters {
            (track.flow, self.is_ending) = (Flow::On, false);
            self.sequence.note_request(track.rank().filter(|_| is_subscribe));
            track.replay.begin(out.now(), track.resumes());
            self.latest = Latest::new(track.catch_up == CatchUp::RefreshLatest);
            self.book.iter_mut().for_each(|book| book.begin(out));
            let asked = || track.position.resume_cursor(&out.setup().wire.cursor);
            self.batches.iter_mut().for_each(|batches| batches.begin(track, asked()));
        }
        enters
    }

    pub fn note_request(&mut self, out: &Outflow, Resume { asked, wanted }: Resume) {
        self.track.note_request(out, asked);
        self.tail.begin(asked);
        if asked.is_none() {
            self.sequence.note_refused(wanted);
        }
    }

    /// The topic is live. `connection` is where the connection stands, for a stream that has no place yet.
    pub fn handle_live(&mut self, out: &mut Outflow, connection: &Place) {
        if self.flow() == Flow::On && self.by_cursor() && self.track.position.adopt(connection) {
            self.tail.begin(self.track.cursor());
            out.save_before_next_item(self.place());
        }
        self.track.handle_live(out);
    }

    /// Keeps one of the server's values, to send it back on a resume.
    pub fn remember(&mut self, out: &mut Outflow, name: &str, value: &str) {
        if self.flow() == Flow::On && self.track.position.remember(name, value) {
            out.save(self.place());
        }
    }

    /// Stops taking events until the topic is subscribed again.
    pub fn step_out(&mut self, now: Now) {
        self.track.step_out(now);
    }

    pub fn handle_down(&mut self, out: &mut Outflow, has_failed: bool) {
        let has_run = self.place().has_run;
        let step = self
            .guess
            .as_mut()
            .map(|guess| if has_failed { guess.note_outage(has_run) } else { guess.note_break() });
        clock::follow(&mut self.track, out, step.unwrap_or(Step::None));
        self.step_out(out.now());
    }

    pub fn restart_clock(&mut self, now: Now) {
        self.track.replay.restart_clock(now);
    }

    /// Asks to come back in once the buffer has room.
    pub fn relieve(&mut self, out: &mut Outflow) {
        self.track.relieve(out);
    }

    /// Reports that what follows the cursor may be lost, and starts afresh from another.
    fn lose_place(&mut self, out: &mut Outflow, next: Option<&Cursor>, reason: GapReason) {
        if let Some(batches) = &mut self.batches {
            batches.note_loss(&self.track, out);
        }
        // A server that has lost its history may give the old cursors to new events.
        if self.batches.is_some() || reason == GapReason::CursorTooOld && next.is_none() {
            self.track.position.note_restart();
        }
        // The second restart keeps a new session's events from being taken for repeats of the old one's.
        if out.setup().resumes_at_login && reason == GapReason::CursorTooOld && next.is_none() {
            self.track.position.note_restart();
        }
        let from = self.track.position.lose(next.cloned());
        self.sequence.forget_head();
        self.tail.begin(None);
        (*self.track.replay.promise(), self.guess, self.track.turned_away) = (None, None, None);
        self.track.position.set_owed(None);
        out.drop_held();
        out.gap([from.as_ref(), None], reason);
        out.save(self.place());
        out.wake_channel();
    }

    pub fn skip_replay(&mut self, out: &mut Outflow) {
        if self.is_replaying() {
            self.lose_place(out, None, GapReason::Unreadable);
        }
    }

    /// The server has given this stream's cursors to other events.
    fn start_over(&mut self, out: &mut Outflow) -> Need {
        if self.batches.is_none() {
            self.track.position.note_restart();
        }
        self.lose_place(out, out.setup().earliest(), GapReason::EpochChanged);
        Need::restart_if(out.setup().earliest().is_some())
    }

    fn follow_history(&mut self, out: &mut Outflow, history: History) -> Need {
        match history {
            History::Same => Need::Nothing,
            History::Unsure => Need::restart_if(self.track.position.forget_rewind()),
            History::Replaced => self.start_over(out),
        }
    }

    pub fn note_epoch(&mut self, out: &mut Outflow, epoch: &str) -> Need {
        // A login without a cursor always begins a new session.
        let is_news = if out.setup().resumes_at_login { self.resumes() } else { self.by_cursor() };
        let is_replaced = self.track.position.note_epoch(epoch);
        self.track.turned_away.take_if(|_| is_replaced);
        let has_changed = is_replaced && is_news;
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
        let was_verifying = self.batches.is_some() && retry_verifying(&mut self.track, out);
        let may_retry = was_verifying || self.batches.is_none() && self.track.position.note_refusal(asked);
        if refused.is_some() && self.pending_rank() == refused && !may_retry {
            self.lose_place(out, next, GapReason::CursorTooOld);
        }
    }

    /// A frame could not be read. A sequence will show if it was this topic's, and other cursors cannot.
    pub fn handle_unreadable(&mut self, out: &mut Outflow) {
        if self.flow() != Flow::On || self.by_cursor() && out.setup().wire.cursor.is_sequence() {
            return;
        }
        self.batches.iter_mut().for_each(Batches::note_unreadable);
        match &mut self.book {
            Some(book) if book.is_whole() => book.break_off(out),
            Some(_) => {}
            None if out.is_full() => self.track.throttle(out),
            None => out.gap([self.track.cursor(), None], GapReason::Unreadable),
        }
    }

    pub fn handle_subscribed(&mut self, out: &mut Outflow, answer: &Subscribed) -> Need {
        if !self.by_cursor() || self.flow() != Flow::On {
            return Need::Nothing;
        } else if answer.has_no_history {
            if self.resumes() {
                self.lose_place(out, None, GapReason::NoCursor);
            }
            return Need::Nothing;
        }
        let (kind, head_rank) =
            (out.setup().wire.cursor.kind(), answer.head.as_ref().and_then(|head| head.rank));
        let (rises, mut need) = (matches!(kind, CursorKind::Sequence | CursorKind::Number), Need::Nothing);
        if let Some(guess) = self.guess.take_if(|guess| guess.is_new() && answer.is_head_described) {
            let start;
            (start, self.guess) = guess.start_after(head_rank);
            clock::follow(&mut self.track, out, Step::Settle(start));
        } else if rises
            && self.place().is_exact
            && head_rank.is_some()
            && head_rank < self.track.position.lowest_rank()
        {
            // A head below the cursor is a new epoch by another name.
            need = self.start_over(out);
        } else if answer.could_not_resume
            && kind != CursorKind::Sequence
            && self.is_replaying()
            && self.resumes()
        {
            self.lose_place(out, None, GapReason::CursorTooOld);
        }
        if let Some(head) = answer.head.as_ref().filter(|_| self.batches.is_none()) {
            self.sequence.note_head(head_rank);
            if answer.could_not_resume {
                self.sequence.note_unserved(answer.asked);
            }
            if let Some(promised) = self.track.take_head(out, head, self.latest.has_live()) {
                return Need::restart_if(promised == Need::Restart || need == Need::Restart);
            }
        }
        self.track.take_start(out, answer);
        need
    }

    /// Whether the next event would set where its sequence starts.
    pub fn awaits_first_number(&self, rule: &CursorRule) -> bool {
        self.track.awaits_first_number(rule)
    }

    pub fn take_event(&mut self, out: &mut Outflow, event: &Event, arrival: Arrival) -> Need {
        let (setup, track) = (out.setup(), &mut self.track);
        if track.is_doubted
            && track.resumes()
            && !self.latest.has_live()
            && track.replay.begin_late(out.now())
        {
            out.wake_channel();
        }
        match (&mut self.book, &mut self.batches, &event.cursor) {
            (Some(book), ..) if event.is_snapshot => book.take_snapshot(track, out, event, arrival),
            (Some(book), ..) => book.take_change(track, out, event),
            (_, Some(batches), _) => {
                self.latest.note_live(None);
                let history = batches.take_event(track, out, event);
                return self.follow_history(out, history);
            }
            _ if !track.by_cursor() || !setup.wire.cursor.is_optional() => {
                return self.take_placed(out, event, arrival);
            }
            (.., Some(cursor)) if !is_mistaken(track, out, event) => {
                self.tail.note_cursor(Some(cursor));
                return self.take_placed(out, event, arrival);
            }
            _ if out.wants(event) => {
                self.tail.take_event(track, out, &Event { cursor: None, ..event.clone() })
            }
            _ => {}
        }
        Need::Nothing
    }

    /// Takes an event that has its own cursor, or needs none.
    fn take_placed(&mut self, out: &mut Outflow, event: &Event, arrival: Arrival) -> Need {
        let (rule, is_paged) = (&out.setup().wire.cursor, arrival == Arrival::Paged);
        if is_for_others(&self.track, out, event) {
            return Need::Nothing;
        }
        holes::start_at_head(&self.sequence, &mut self.track, rule, event);
        let mut identity = out.identify(self.place(), event);
        self.track.check_reach(out, event, identity);
        let source = self.track.source(event.rank());
        if self.track.check_promise(out, event.cursor.as_ref()) == Need::Restart {
            return Need::Restart;
        }
        let Some(standing) = standing::judge(
            &mut self.track,
            (&mut self.guess, &self.latest),
            out,
            (event, &mut identity),
            is_paged,
        ) else {
            return Need::Restart;
        };
        match standing {
            Standing::Restarted if !is_paged => {
                if self.start_over(out) == Need::Restart {
                    return Need::Restart;
                }
                identity = out.identify(self.place(), event);
                self.tail.begin(event.cursor.as_ref());
            }
            Standing::Duplicate | Standing::Restarted => {
                out.count_duplicate();
                return Need::Nothing;
            }
            Standing::Ahead if self.by_cursor() && rule.is_sequence() && self.place().is_exact => {
                holes::take_event(&mut self.sequence, &mut self.track, out, event, arrival);
                return Need::Nothing;
            }
            Standing::Ahead | Standing::Late => {}
        }
        self.latest.note_live(event.rank());
        if self.track.replay.is_reached_by(event.rank()) {
            out.wake_channel();
        }
        let is_overlap = standing == Standing::Late && self.track.replay.includes(event.rank(), true);
        self.track.deliver(out, event, identity, if is_overlap { Source::Replay } else { source });
        Need::Nothing
    }

    /// Takes a cursor that came without an event. `None` says that there is no cursor any more.
    pub fn take_mark(&mut self, out: &mut Outflow, mark: Option<&Cursor>) -> Need {
        let (rule, track) = (&out.setup().wire.cursor, &mut self.track);
        if !track.by_cursor() || track.flow != Flow::On {
            return Need::Nothing;
        }
        match (mark, &mut self.batches) {
            (Some(mark), Some(batches)) => {
                let history = batches.take_mark(track, out, mark);
                return self.follow_history(out, history);
            }
            (None, Some(_)) => {}
            // The numbers up to it are owed, like those up to a head.
            (Some(mark), None) if rule.is_sequence() && track.place().is_exact => {
                self.sequence.note_event(mark.rank, false);
                out.wake_channel();
            }
            (mark, None) => {
                self.tail.note_cursor(mark);
                return track.take_mark(out, mark);
            }
        }
        Need::Nothing
    }

    /// The server says that its replay is over.
    pub fn handle_caught_up(&mut self, out: &mut Outflow) -> Need {
        if self.flow() != Flow::On {
            return Need::Nothing;
        }
        self.track.replay.note_end();
        let history = self.batches.as_mut().map(|batches| batches.handle_caught_up(&self.track, out));
        self.follow_history(out, history.unwrap_or(History::Same))
    }

    /// The server says that the topic has no more events. A stream that lacks some asks for them first.
    pub fn handle_end(&mut self, out: &mut Outflow) -> Need {
        if self.flow() == Flow::Throttled && !self.resumes() {
            out.gap([None, None], GapReason::Overflow);
            self.track.flow = Flow::Ended;
        }
        if self.flow() == Flow::Joining || self.handle_caught_up(out) == Need::Restart {
            return Need::Restart;
        }
        self.is_ending = true;
        if self.flow() == Flow::On && self.hole(out).is_none() {
            self.track.flow = Flow::Ended;
        }
        Need::Nothing
    }

    pub fn hole(&self, out: &mut Outflow) -> Option<Hole> {
        holes::find(&self.sequence, &self.track, out)
    }

    /// Runs its timers on a topic that is live. `quiet_at` is when that will have been silent for a moment.
    pub fn watch(&mut self, out: &mut Outflow, quiet_at: u64) -> Need {
        if self.flow() != Flow::On {
            return Need::Nothing;
        } else if let Some(book) = &mut self.book {
            return book.watch(out);
        }
        self.track.replay.watch_opening(out.cx(), quiet_at);
        match self.hole(out) {
            Some(hole) => return holes::watch(&mut self.sequence, &mut self.track, out, hole, quiet_at),
            None if self.is_ending => {
                self.track.flow = Flow::Ended;
                out.wake_channel();
            }
            None if clock::watch_replay(&mut self.guess, &mut self.track, out, quiet_at) != Need::Nothing => {
                return Need::SubscribeAgain;
            }
            None => {}
        }
        Need::Nothing
    }

    pub fn note_page_end(&mut self, out: &mut Outflow, after: u128) {
        let has_hole = self.hole(out).is_some();
        self.sequence.note_page_end(after, self.track.rank(), has_hole);
    }

    /// Takes the topic's current value, or `None` if that could not be read.
    pub fn handle_refreshed(&mut self, out: &mut Outflow, event: Option<&Event>) {
        let (is_on, doubted_until) =
            (self.flow() == Flow::On, out.now().after(out.setup().refresh_timeout_ms));
        match (self.book.as_mut().filter(|book| is_on && book.needs_read()), event) {
            (Some(book), Some(event)) => book.take_snapshot(&mut self.track, out, event, Arrival::Subscribed),
            (Some(book), None) => book.break_off(out),
            (None, None) => self.latest.skip_refresh(),
            (None, Some(event)) => {
                let is_shown = is_on && self.latest.note_read(event.rank(), doubted_until);
                if is_shown && self.track.deliver(out, event, None, Source::Refresh) {
                    self.track.is_doubted = false;
                }
            }
        }
    }
}
