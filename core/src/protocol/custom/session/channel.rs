//! One topic on one socket: subscribing it from the earliest cursor that a member needs, and again when one asks.

use super::asked::{Asked, Blame};
use super::lane::{REFUSALS, Sent};
use super::members::Members;
use super::pager::{Page, Pager};
use crate::api::{LogEntry, LogKind};

use super::topic_state::{Phase, TopicState};
use super::work::Work;
use crate::api::{Answer, Error, ErrorCode, SubId};
use crate::json::Indexed;
use crate::protocol::custom::description::{Event, Exchange, Values};
use crate::protocol::custom::parts::{ChannelId, Piece};
use crate::protocol::custom::recovery::{
    Arrival, Flow, Need, Newcomer, Outflow, QUIET_MS, Stream, Subscribed,
};
use crate::protocol::seam::Context;
use crate::storage::stored::custom::Cursor;

pub(super) struct Channel {
    id: ChannelId,
    members: Members,
    state: TopicState,
    asked: Asked,
    /// The epoch that the server announced at login.
    login_epoch: Option<String>,
    /// When the topic will have been silent for long enough to end a replay.
    quiet_at: u64,
    pager: Pager,
    /// A member has been live, in this run or an earlier one.
    has_run: bool,
    /// Why the server last refused or ended it.
    last_error: Option<Error>,
}

impl Channel {
    pub fn new(id: ChannelId, newcomer: &Newcomer, was_subscribed: bool) -> Self {
        Self {
            id,
            members: Members::new(id, &newcomer.topic),
            state: TopicState::new(was_subscribed),
            asked: Asked::new(newcomer.values.clone()),
            login_epoch: None,
            quiet_at: 0,
            pager: Pager::default(),
            has_run: newcomer.place.has_run || newcomer.place.is_exact,
            last_error: None,
        }
    }

    pub fn asked(&self) -> &Asked {
        &self.asked
    }

    pub fn has_run(&self) -> bool {
        self.has_run
    }

    pub fn is_asked(&self) -> bool {
        self.phase() == Phase::Asked
    }

    pub fn members(&self) -> &Members {
        &self.members
    }

    pub fn phase(&self) -> Phase {
        self.state.phase()
    }

    pub fn last_error(&self) -> Option<&Error> {
        self.last_error.as_ref()
    }

    pub fn was_subscribed(&self) -> bool {
        self.state.was_subscribed()
    }

    pub fn needs_refresh(&self) -> bool {
        self.phase() == Phase::On
            && self.members.any(|stream| stream.needs_refresh() && stream.flow() == Flow::On)
    }

    pub fn wake(&self, cx: &mut Context) {
        cx.wake(Piece::Channel(self.id).part());
    }

    pub fn join(&mut self, work: &mut Work, sub: SubId, newcomer: Newcomer) {
        self.members.add(work, sub, newcomer);
    }

    /// Returns whether that was its last member.
    pub fn leave(&mut self, work: &mut Work, sub: SubId) -> bool {
        self.members.remove(work, sub);
        if self.members.is_empty() {
            self.unsubscribe(work);
            self.pager.abort(&mut work.cx);
        }
        self.members.is_empty()
    }

    pub fn set_login_epoch(&mut self, epoch: Option<String>) {
        self.login_epoch = epoch;
    }

    pub fn with_values<T>(&self, render: impl FnOnce(&Values) -> T) -> T {
        self.asked.with_values(self.members.topic(), render)
    }

    /// Chooses the earliest cursor that a member needs, and lets in every member that has room.
    pub fn choose_cursor(&mut self, work: &mut Work) {
        self.members.each(work, Stream::skip_past_max_catch_up);
        self.asked.choose(work, &self.members);
        self.quiet_at = work.cx.after(QUIET_MS);
        if self.asked.is_probing() {
            return;
        }
        // A topic that keeps being refused has been named in a `caughtUp`, and is no news.
        let is_refused = self.state.is_refused() || work.lane.has_failed_alone(&work.cx, REFUSALS);
        self.members.let_in(work, Some(self.asked.resume()), !is_refused);
    }

    /// The login that is about to be sent carries this channel's cursor.
    pub fn ask_at_login(&mut self, work: &mut Work) {
        if !work.setup.has_socket_per_topic {
            self.choose_cursor(work);
        }
        self.login_epoch = None;
        self.state.set_asked();
    }

    /// The login has not resumed the session, but a later one may.
    pub fn stand_by(&mut self, work: &mut Work) {
        self.members.step_out(work);
    }

    /// Gives the old session up for one that has stood by, of which this is the first event.
    pub fn go_on_from(&mut self, work: &mut Work, event: &Event) {
        event.epoch.as_ref().inspect(|epoch| self.note_epoch(work, epoch));
        self.offer(work, event, false);
        self.restart(work);
    }

    fn subscribe(&mut self, work: &mut Work) {
        self.login_epoch.take().inspect(|epoch| self.note_epoch(work, epoch));
        if !work.setup.has_socket_per_topic {
            self.choose_cursor(work);
        }
        self.state.set_asked();
        self.send_subscribe(work);
    }

    pub fn send_subscribe(&mut self, work: &mut Work) {
        match self.asked.subscribe(work, &self.members) {
            Ok(Sent::Awaited(_)) => {}
            Ok(_) => self.set_on(work),
            Err(error) => self.fail(work, &error),
        }
    }

    pub fn fail(&mut self, work: &mut Work, error: &Error) {
        self.asked.set_id(work, None, &self.members);
        self.members.each(work, |_, out| out.fail(error));
    }

    fn set_on(&mut self, work: &mut Work) {
        // `caughtUp` may have gone without this topic, and another must follow.
        let was_left_out = self.state.is_refused() || !work.lane.is_shared();
        // Where an error may follow the confirmation, only an event shows that the server has taken the topic.
        self.state.set_on(work.setup.confirms_subscribes() && !work.setup.wire.error.maybe_gap.is_set());
        (self.quiet_at, self.has_run) = (work.cx.after(QUIET_MS), true);
        let (connection, is_probing) = (work.lane.trail.place().clone(), self.asked.is_probing());
        self.members.each(work, |stream, out| {
            if was_left_out && !is_probing {
                out.set_behind();
            }
            stream.handle_live(out, &connection);
        });
        self.wake(&mut work.cx);
    }

    fn unsubscribe(&mut self, work: &mut Work) {
        if !matches!(self.phase(), Phase::Off { .. }) {
            self.send_unsubscribe(work);
        }
    }

    /// Also for a socket that the app has lent, which comes back with the server's subscriptions still on it.
    pub fn send_unsubscribe(&mut self, work: &mut Work) {
        self.state.set_off(0);
        self.asked.unsubscribe(work, &self.members);
        self.wake(&mut work.cx);
    }

    /// Subscribes again from the members' cursors.
    fn restart(&mut self, work: &mut Work) {
        self.members.step_out(work);
        self.unsubscribe(work);
        self.wake(&mut work.cx);
    }

    /// Acts on every member, and subscribes again if one needs that.
    fn ask_members(&mut self, work: &mut Work, act: impl FnMut(&mut Stream, &mut Outflow) -> Need) {
        if self.members.any_restarts(work, act) {
            self.restart(work);
        }
    }

    /// Whether every member can make up for a new socket without a gap.
    pub fn can_resume(&self) -> bool {
        !self.members.any(|stream| !stream.by_cursor())
    }

    /// Restarts a topic that has gone quiet. One that only looks at its past does so on the socket that it
    /// has, or where a new socket costs no topic a gap.
    pub fn subscribe_again(&mut self, work: &mut Work, can_all_resume: bool) {
        let keeps_socket = work.setup.wire.unsubscribe.is_some() && !work.setup.has_socket_per_topic;
        let is_sampling = self.members.any(Stream::is_sampling);
        if is_sampling && !(if keeps_socket { self.can_resume() } else { can_all_resume }) {
            self.members.give_up_sampling();
            return;
        }
        self.restart(work);
        if is_sampling && keeps_socket {
            self.state.forget_subscribes();
        }
    }

    /// Runs its timers and its members'. Returns true if the socket must call [`Channel::subscribe_again`].
    pub fn run(&mut self, work: &mut Work) -> bool {
        if let Some(error) = work.cx.link(work.lane.link()).failure() {
            self.members.each(work, |_, out| out.fail(&error));
        }
        self.members.each(work, Stream::relieve);
        if !work.lane.is_usable() || work.lane.standby.is_waiting() {
            return false;
        }
        let is_joining = |stream: &Stream| stream.flow() == Flow::Joining;
        let (can_resume, has_snapshots) = (work.setup.can_resume, work.setup.wire.has_snapshot_frames());
        let needs_subscribe = |it: &Stream| can_resume && it.resumes() || has_snapshots && it.by_snapshot();
        match self.phase() {
            _ if !self.members.any(|stream| stream.flow().wants_events()) => self.unsubscribe(work),
            Phase::Off { at } if !work.cx.due("another subscribe", at) => {}
            Phase::Off { .. } if self.members.need_new_socket(work.setup, self.was_subscribed()) => {
                work.lane.want_cycle(&mut work.cx)
            }
            Phase::Off { .. } => self.subscribe(work),
            Phase::On if self.asked.is_probing() && self.asked.trial().has_passed(&mut work.cx) => {
                self.restart(work)
            }
            _ if self.asked.is_probing() => {}
            _ if self.members.any(|it| is_joining(it) && needs_subscribe(it)) => self.restart(work),
            Phase::Asked => self.members.let_in(work, None, true),
            Phase::On if self.members.any(is_joining) => {
                self.members.let_in(work, None, true);
                self.set_on(work);
            }
            Phase::On => return self.watch_members(work),
        }
        false
    }

    fn watch_members(&mut self, work: &mut Work) -> bool {
        if let Some(page) = self.pager.watch(&mut work.cx, work.setup) {
            self.take_page(work, &page);
        }
        if self.pager.is_reading() || work.cx.link(work.lane.link()).is_throttled() {
            return false;
        }
        if work
            .setup
            .silence_ms()
            .is_some_and(|ms| work.cx.due("a silent topic", self.quiet_at - QUIET_MS + ms))
        {
            self.restart(work);
            if !work.setup.has_socket_per_topic {
                self.state.forget_subscribes();
            }
            return false;
        }
        let (quiet_at, pager) = (self.quiet_at, &self.pager);
        let need = self.members.first_need(work, &mut |stream, out| match stream.watch(out, quiet_at) {
            Need::Page(_) if !pager.may_read(out.cx()) => Need::Nothing,
            need => need,
        });
        match need {
            Some((_, Need::SubscribeAgain)) => return true,
            Some((_, Need::Restart)) => self.restart(work),
            Some((reader, Need::Page(hole))) => {
                self.members.count_page(work, reader, hole);
                let part = Piece::Channel(self.id).part();
                self.pager.read(&mut work.cx, work.setup, part, self.members.topic(), hole);
                self.wake(&mut work.cx);
            }
            _ => {}
        }
        false
    }

    /// Tells each member's subscription how this topic is doing.
    pub fn report_shares(&mut self, work: &mut Work) {
        self.members.report_shares(work, self.phase() == Phase::On, self.state.is_refused());
    }

    /// Time with reads paused is no sign that a replay is over.
    pub fn restart_silence(&mut self, work: &mut Work) {
        let now = work.cx.now();
        self.quiet_at = now.after(QUIET_MS);
        self.members.each(work, |stream, _| stream.restart_clock(now));
    }

    fn note_epoch(&mut self, work: &mut Work, epoch: &str) {
        self.ask_members(work, |stream, out| stream.note_epoch(out, epoch));
    }

    pub fn remember(&mut self, work: &mut Work, name: &str, value: &str) {
        self.members.each(work, |stream, out| stream.remember(out, name, value));
    }

    /// `None` says that there is no cursor any more.
    pub fn handle_mark(&mut self, work: &mut Work, mark: Option<&Cursor>) {
        self.quiet_at = work.cx.after(QUIET_MS);
        self.ask_members(work, |stream, out| stream.take_mark(out, mark));
    }

    pub fn handle_caught_up(&mut self, work: &mut Work) {
        self.ask_members(work, Stream::handle_caught_up);
    }

    pub fn handle_end(&mut self, work: &mut Work) {
        self.asked.set_id(work, None, &self.members);
        if self.asked.is_probing() {
            self.asked.trial().note_event();
        } else if !work.lane.standby.is_waiting() {
            self.ask_members(work, Stream::handle_end);
        }
    }

    pub fn handle_event(&mut self, work: &mut Work, event: &Event) {
        let rule = &work.setup.wire.cursor;
        if self.asked.is_probing() {
            self.asked.trial().note_event();
            return self.wake(&mut work.cx);
        } else if event.cursor.as_ref().map_or(rule.is_optional(), |cursor| rule.fits(cursor))
            || !self.members.any(Stream::by_cursor)
        {
            return self.offer(work, event, false);
        }
        work.cx.bad_frame(
            &work.setup.server,
            "it has no cursor of the described type where protocol.event.cursor points",
        );
        // Without `event.when`, a socket's frame need not have been an event at all.
        if work.setup.wire.catch_all().is_none() || work.setup.address.is_event_stream() {
            self.handle_unreadable(work);
        }
    }

    pub fn handle_unreadable(&mut self, work: &mut Work) {
        self.members.each(work, Stream::handle_unreadable);
    }

    /// Hands an event from the socket or a page to every member that is taking them.
    fn offer(&mut self, work: &mut Work, event: &Event, is_paged: bool) {
        event.epoch.as_ref().inspect(|epoch| self.note_epoch(work, epoch));
        self.quiet_at = work.cx.after(QUIET_MS);
        self.pager.note_event(event);
        let arrival = match self.phase() {
            _ if is_paged => Arrival::Paged,
            Phase::On => Arrival::Subscribed,
            _ => Arrival::Early,
        };
        if !is_paged {
            self.state.note_event();
        }
        let is_in_doubt = self.state.is_in_doubt() && !work.setup.wire.subscribe_id.is_set();
        if self.members.offer(work, event, arrival, is_in_doubt) {
            self.restart(work);
        }
    }

    pub fn handle_page_reply(&mut self, work: &mut Work, answer: Answer) {
        if let Some(page) = self.pager.handle_reply(&mut work.cx, work.setup, answer) {
            self.take_page(work, &page);
        }
    }

    fn take_page(&mut self, work: &mut Work, page: &Page) {
        work.cx.log(|| LogEntry::on(LogKind::Page, &work.setup.server).counting(page.events.len()));
        page.events.iter().for_each(|event| self.offer(work, event, true));
        self.members.each(work, |stream, out| stream.note_page_end(out, page.after));
    }

    /// Takes what an answer says of the topic, and returns the events in it.
    fn take_answer(
        &mut self,
        work: &mut Work,
        exchange: &Exchange,
        frame: &Indexed,
        is_refused: bool,
    ) -> Vec<Event> {
        let (mut answer, events) = Subscribed::read(&mut work.cx, work.setup, exchange, frame);
        answer.could_not_resume = (answer.could_not_resume || is_refused) && !self.members.give_up_sampling();
        answer.asked = self.asked.resume().asked.and_then(|cursor| cursor.rank);
        exchange.epoch.find(frame).inspect(|epoch| self.note_epoch(work, epoch.raw()));
        self.ask_members(work, |stream, out| stream.handle_subscribed(out, &answer));
        events
    }

    pub fn handle_subscribed(&mut self, work: &mut Work, exchange: &Exchange, frame: &Indexed) {
        let events = self.take_answer(work, exchange, frame, false);
        if self.is_asked() {
            self.set_on(work);
            events.iter().for_each(|event| self.handle_event(work, event));
        }
    }

    /// Takes the answer to a login that was sent for it. `is_refused` says that its session is gone.
    pub fn handle_logged_in(
        &mut self,
        work: &mut Work,
        exchange: &Exchange,
        frame: &Indexed,
        is_refused: bool,
    ) {
        let events = self.take_answer(work, exchange, frame, is_refused);
        if self.is_asked() {
            self.send_subscribe(work);
            for mut event in events {
                work.lane.trail.note_event(work.setup, work.cx.now(), &mut event);
                self.handle_event(work, &event);
            }
        }
    }

    /// Gives the cursor up if the error shows that the server no longer has it. Returns how things stand.
    pub fn blame_cursor(&mut self, work: &mut Work, blame: Blame) -> Blame {
        let blame = self.asked.weigh(work, &self.members, blame);
        if blame == Blame::Certain {
            self.asked.give_up(work, &mut self.members);
        }
        blame
    }

    pub fn handle_error(&mut self, work: &mut Work, mut error: Error, blame: Blame) {
        let was_asked = self.is_asked();
        // The server will not show its past, which only a look at its clock had asked for.
        let was_sampling = self.members.give_up_sampling();
        let is_fatal = error.code == ErrorCode::Refused;
        if was_sampling {
            self.restart(work);
        } else {
            let blame = self
                .blame_cursor(work, if is_fatal && blame == Blame::Certain { Blame::None } else { blame });
            if is_fatal && blame == Blame::None {
                return self.fail(work, &error);
            } else if is_fatal {
                error.code = ErrorCode::ServerError;
            }
            let stable_from = self.quiet_at + work.cx.settings().retry.stable_after_ms();
            let was_stable = self.phase() == Phase::On && work.cx.now().monotonic_ms > stable_from;
            let failures = self.state.note_error(was_stable, blame == Blame::Certain);
            let delay_ms = if blame == Blame::Certain { 0 } else { work.cx.backoff_ms(failures) };
            if blame != Blame::Certain {
                self.last_error = Some(error.clone());
                work.cx.review_footings();
                work.cx.report(error);
            }
            self.restart(work);
            self.state.set_off(work.cx.after(delay_ms));
        }
        if (was_sampling || was_asked) && !work.setup.has_socket_per_topic {
            self.state.forget_subscribes();
        }
    }

    /// Reads the topic's current value.
    pub fn refresh(&mut self, work: &mut Work) {
        if let Err(error) = self.asked.read(work, &self.members) {
            self.handle_refreshed(work, Err(&error));
        }
    }

    pub fn handle_refreshed(&mut self, work: &mut Work, value: Result<&Event, &Error>) {
        self.members.handle_refreshed(work, value);
    }

    /// Some frame of the replay ends the socket whenever it is sent, so the replay is given up.
    pub fn skip_replay(&mut self, work: &mut Work) {
        self.members.each(work, Stream::skip_replay);
    }

    pub fn note_suspect_close(&mut self, cx: &Context) {
        self.state.note_suspect_close(cx.now());
    }

    pub fn handle_down(&mut self, work: &mut Work, has_failed: bool) {
        let is_refused = self.state.is_refused() || work.lane.has_failed_alone(&work.cx, REFUSALS + 1);
        self.state.note_down();
        self.asked.set_id(work, None, &self.members);
        self.members.each(work, |stream, out| {
            stream.handle_down(out, has_failed);
            if !is_refused {
                out.set_behind();
            }
        });
    }
}
