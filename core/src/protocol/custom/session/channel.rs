//! One topic on one socket: subscribing it from the earliest cursor that a member needs, and again when one asks.

use super::lane::REFUSALS;
use super::members::Members;
use super::pager::{Page, Pager};
use super::requests::{Awaited, Purpose};
use super::topic_state::{Phase, TopicState};
use super::work::Work;
use crate::api::{Answer, Error, ErrorCode, GapReason, SubId};
use crate::json::{Indexed, Json, quote};
use crate::protocol::custom::description::{Event, Setup};
use crate::protocol::custom::parts::{ChannelId, Piece};
use crate::protocol::custom::recovery::{
    Arrival, Flow, Need, Newcomer, QUIET_MS, Resume, Share, Stream, Subscribed,
};
use crate::protocol::seam::Context;
use crate::storage::stored::custom::Cursor;

/// What the latest subscribe asked for.
#[derive(Default)]
struct Asked {
    cursor: Option<Cursor>,
    epoch: Option<String>,
    was_refused: bool,
}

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
}

impl Channel {
    pub fn new(id: ChannelId, topic: &str, was_subscribed: bool) -> Self {
        let (members, state) = (Members::new(id, topic), TopicState::new(was_subscribed));
        Self {
            id,
            members,
            state,
            asked: Asked::default(),
            login_epoch: None,
            quiet_at: 0,
            pager: Pager::default(),
        }
    }

    pub fn members(&self) -> &Members {
        &self.members
    }

    pub fn phase(&self) -> Phase {
        self.state.phase()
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

    pub fn leave(&mut self, work: &mut Work, sub: SubId) {
        self.members.remove(work, sub);
        if self.members.is_empty() {
            self.unsubscribe(work);
            self.pager.abort(&mut work.cx);
        }
    }

    pub fn set_login_epoch(&mut self, epoch: Option<String>) {
        self.login_epoch = epoch;
    }

    /// The values of `{topic}`, `{cursor}` and `{epoch}`, as JSON.
    pub fn with_values<T>(&self, render: impl FnOnce(&[(&str, &str)]) -> T) -> T {
        let (topic, cursor) =
            (quote(self.members.topic()), self.asked.cursor.as_ref().map(|cursor| cursor.json.as_str()));
        let values =
            [("topic", Some(topic.as_str())), ("cursor", cursor), ("epoch", self.asked.epoch.as_deref())];
        render(&values.into_iter().filter_map(|(name, value)| Some((name, value?))).collect::<Vec<_>>())
    }

    /// Chooses the earliest cursor that a member needs, and lets in every member that has room.
    pub fn choose_cursor(&mut self, work: &mut Work) {
        self.members.each(work, Stream::skip_past_max_catch_up);
        let (rule, earliest) = (&work.setup.wire.cursor, work.setup.earliest());
        let wanted = self
            .members
            .iter()
            .filter_map(|(_, stream)| Some((stream.wanted_cursor(rule)?, stream.place().epoch.clone())));
        let wanted = wanted.min_by_key(|(cursor, _)| cursor.rank);
        let wanted_rank = wanted.as_ref().and_then(|(cursor, _)| cursor.rank);
        let refused = self.asked.cursor.take().filter(|_| std::mem::take(&mut self.asked.was_refused));
        (self.asked.cursor, self.asked.epoch) = match wanted {
            Some((cursor, epoch)) if refused.is_none() => (Some(cursor), epoch),
            Some((_, epoch)) if earliest.is_some() && refused.as_ref() != earliest => {
                (earliest.cloned(), epoch)
            }
            _ => (None, None),
        };
        self.quiet_at = work.cx.after(QUIET_MS);
        // A topic that keeps being refused has been named in a `caughtUp`, and is no news.
        let is_refused = self.state.is_refused() || work.lane.has_failed_alone(&work.cx, REFUSALS);
        let (now, resume) =
            (work.cx.now(), Resume { asked: self.asked.cursor.as_ref(), wanted: wanted_rank });
        self.members.each(work, |stream, out| {
            if stream.let_in(now, true) && !is_refused {
                out.set_behind();
            }
            stream.note_request(out, resume);
        });
    }

    fn subscribe(&mut self, work: &mut Work) {
        let epoch = self.login_epoch.take();
        if !work.setup.has_socket_per_topic {
            epoch.inspect(|epoch| self.note_epoch(work, epoch));
            self.choose_cursor(work);
        }
        self.state.set_asked();
        let (topic, deadline) = (Some(self.members.topic().to_owned()), work.cx.after(work.setup.timeout_ms));
        let awaited = Awaited { purpose: Purpose::Subscribe(self.id), call: String::new(), topic, deadline };
        match self.with_values(|values| work.lane.ask(&mut work.cx, work.setup, awaited, values)) {
            Ok(true) => {}
            Ok(false) => self.set_on(work),
            Err(error) => work.cx.link(work.lane.link()).fail(error),
        }
    }

    fn set_on(&mut self, work: &mut Work) {
        // `caughtUp` may have gone without this topic, and another must follow.
        let was_left_out = self.state.is_refused() || !work.lane.is_shared();
        self.state.set_on(work.setup.confirms_subscribes());
        self.quiet_at = work.cx.after(QUIET_MS);
        self.members.each(work, |stream, out| {
            if was_left_out {
                out.set_behind();
            }
            stream.handle_live(out);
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
        let requests = work.lane.edit_requests(&mut work.cx);
        requests.abandon(Purpose::Subscribe(self.id));
        requests.abandon(Purpose::Refresh(self.id));
        if let Some(exchange) = &work.setup.wire.unsubscribe {
            work.lane.send_or_fail(
                &mut work.cx,
                work.setup,
                &exchange.send,
                &[("topic", &quote(self.members.topic()))],
            );
        }
        self.wake(&mut work.cx);
    }

    /// Subscribes again from the members' cursors.
    fn restart(&mut self, work: &mut Work) {
        let now = work.cx.now();
        self.members.each(work, |stream, _| stream.step_out(now));
        self.unsubscribe(work);
        self.wake(&mut work.cx);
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

    /// Frames of an earlier subscribe would be taken for the replay's. Only a sequence shows that, and only a
    /// reply marks where they end.
    fn needs_new_socket(&self, setup: &Setup) -> bool {
        let is_safe = setup.wire.cursor.is_sequence()
            && setup.wire.unsubscribe.is_some()
            && setup.confirms_subscribes();
        self.was_subscribed() && (setup.has_socket_per_topic || !is_safe && self.members.any(Stream::resumes))
    }

    /// Runs its timers and its members'. Returns true if the socket must call [`Channel::subscribe_again`].
    pub fn run(&mut self, work: &mut Work) -> bool {
        if let Some(error) = work.cx.link(work.lane.link()).failure() {
            self.members.each(work, |_, out| out.fail(&error));
        }
        self.members.each(work, Stream::relieve);
        if !work.lane.is_usable() {
            return false;
        }
        let is_joining = |stream: &Stream| stream.flow() == Flow::Joining;
        match self.phase() {
            _ if !self.members.any(|stream| stream.flow() != Flow::Throttled) => self.unsubscribe(work),
            Phase::Off { at } if !work.cx.due("another subscribe", at) => {}
            Phase::Off { .. } if self.needs_new_socket(work.setup) => work.lane.want_cycle(&mut work.cx),
            Phase::Off { .. } => self.subscribe(work),
            _ if work.setup.can_resume && self.members.any(|it| is_joining(it) && it.resumes()) => {
                self.restart(work)
            }
            Phase::Asked => self.let_joiners_in(work),
            Phase::On if self.members.any(is_joining) => {
                self.let_joiners_in(work);
                self.set_on(work);
            }
            Phase::On => return self.watch_members(work),
        }
        false
    }

    fn let_joiners_in(&mut self, work: &mut Work) {
        let now = work.cx.now();
        self.members.each(work, |stream, out| {
            if stream.let_in(now, false) {
                out.set_behind();
            }
        });
    }

    fn watch_members(&mut self, work: &mut Work) -> bool {
        if let Some(page) = self.pager.watch(&mut work.cx, work.setup) {
            self.take_page(work, &page);
        }
        if self.pager.is_reading() || work.cx.link(work.lane.link()).is_throttled() {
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
                self.members.each(work, |stream, out| {
                    if stream.hole(out).is_some_and(|own| own.0 == hole.0) {
                        out.count_page(reader);
                    }
                });
                self.pager.read(
                    &mut work.cx,
                    work.setup,
                    Piece::Channel(self.id).part(),
                    self.members.topic(),
                    hole,
                );
                self.wake(&mut work.cx);
            }
            _ => {}
        }
        false
    }

    /// Tells each member's subscription how this topic is doing.
    pub fn report_shares(&mut self, work: &mut Work) {
        let link = work.cx.link(work.lane.link());
        let (is_open, is_link_throttled) = (link.is_open(), link.is_throttled());
        let is_unreachable = !is_open && work.lane.has_failed_alone(&work.cx, REFUSALS);
        let (phase, is_refused, is_logged_in) =
            (self.phase(), self.state.is_refused() || is_unreachable, work.lane.is_logged_in());
        self.members.each(work, |stream, out| {
            let is_on = phase == Phase::On && stream.flow() == Flow::On;
            out.set_share(Share {
                is_behind: if is_on { stream.is_replaying() || stream.needs_refresh() } else { !is_refused },
                is_refused: !is_on && is_refused,
                has_answer: is_on || is_logged_in,
                is_throttled: stream.flow() == Flow::Throttled || is_link_throttled,
                has_hole: stream.has_hole(),
            });
        });
    }

    /// Time with reads paused is no sign that a replay is over.
    pub fn restart_silence(&mut self, work: &mut Work) {
        let now = work.cx.now();
        self.quiet_at = now.after(QUIET_MS);
        self.members.each(work, |stream, _| stream.restart_clock(now));
    }

    fn note_epoch(&mut self, work: &mut Work, epoch: &str) {
        if self.members.any_restarts(work, |stream, out| stream.note_epoch(out, epoch)) {
            self.restart(work);
        }
    }

    pub fn handle_event(&mut self, work: &mut Work, event: &Event) {
        let is_placed = event.cursor.as_ref().is_some_and(|cursor| work.setup.wire.cursor.fits(cursor));
        if is_placed || !self.members.any(Stream::by_cursor) {
            return self.offer(work, event, false);
        }
        work.cx.bad_frame(
            &work.setup.server,
            "it has no cursor of the described type where protocol.event.cursor points",
        );
        // Without `event.when`, it need not have been an event at all.
        if work.setup.wire.event.when.is_set() {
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
        let (rule, now, is_in_doubt) = (&work.setup.wire.cursor, work.cx.now(), self.state.is_in_doubt());
        let mut needs_new_socket = false;
        let must_restart = self.members.any_restarts(work, |stream, out| {
            if stream.flow() != Flow::On || is_paged && !stream.by_cursor() {
                return Need::Nothing;
            }
            // This frame would set the start, and only a new socket shows that it is the replay's.
            if is_in_doubt && stream.is_replaying() && stream.awaits_first_number(rule) {
                stream.step_out(now);
                needs_new_socket = true;
                return Need::Nothing;
            }
            stream.take_event(out, event, arrival)
        });
        if needs_new_socket {
            work.lane.want_cycle(&mut work.cx);
        }
        if must_restart {
            self.restart(work);
        }
    }

    pub fn handle_page_reply(&mut self, work: &mut Work, answer: Answer) {
        if let Some(page) = self.pager.handle_reply(&mut work.cx, work.setup, answer) {
            self.take_page(work, &page);
        }
    }

    fn take_page(&mut self, work: &mut Work, page: &Page) {
        page.events.iter().for_each(|event| self.offer(work, event, true));
        self.members.each(work, |stream, out| stream.note_page_end(out, page.after));
    }

    pub fn handle_subscribed(&mut self, work: &mut Work, frame: &Indexed) {
        let Some(exchange) = &work.setup.wire.subscribe else { return };
        let rows = exchange.events.find(frame).and_then(Json::items).unwrap_or_default();
        let events: Vec<_> = rows
            .into_iter()
            .map(|row| work.setup.read_event(&mut work.cx, &Indexed::new(row), None))
            .collect();
        let answer = Subscribed {
            head: exchange.head.find(frame).map(|head| work.setup.wire.cursor.read(head)),
            is_head_described: exchange.head.is_set(),
            has_events: !events.is_empty(),
            could_not_resume: exchange.gap.matches(frame) && !self.members.give_up_sampling(),
        };
        exchange.epoch.find(frame).inspect(|epoch| self.note_epoch(work, epoch.raw()));
        if self.members.any_restarts(work, |stream, out| stream.handle_subscribed(out, &answer)) {
            self.restart(work);
        }
        if self.phase() == Phase::Asked {
            self.set_on(work);
            events.iter().for_each(|event| self.handle_event(work, event));
        }
    }

    /// `is_gap` says that the server no longer has the cursor.
    pub fn handle_error(&mut self, work: &mut Work, error: Error, is_gap: bool) {
        let was_asked = self.phase() == Phase::Asked;
        // The server will not show its past, which only a look at its clock had asked for.
        let was_sampling = self.members.give_up_sampling();
        if was_sampling {
            self.restart(work);
        } else if error.code == ErrorCode::Refused {
            return self.members.each(work, |_, out| out.fail(&error));
        } else {
            let stable_from = self.quiet_at + work.cx.settings().retry.stable_after_ms();
            let was_stable = self.phase() == Phase::On && work.cx.now().monotonic_ms > stable_from;
            let drops_cursor = is_gap && self.asked.cursor.is_some();
            let failures = self.state.note_error(was_stable, drops_cursor);
            let delay_ms = if drops_cursor { 0 } else { work.cx.backoff_ms(failures) };
            if drops_cursor {
                self.give_up_cursor(work)
            } else {
                work.cx.report(error)
            }
            self.restart(work);
            self.state.set_off(work.cx.after(delay_ms));
        }
        if (was_sampling || was_asked) && !work.setup.has_socket_per_topic {
            self.state.forget_subscribes();
        }
    }

    /// The server no longer has the cursor that was sent.
    pub fn give_up_cursor(&mut self, work: &mut Work) {
        let rule = &work.setup.wire.cursor;
        if self.members.give_up_sampling() {
            return;
        } else if rule.is_sequence() {
            // The first event that comes will show exactly what is missing.
            self.asked.was_refused = true;
            return;
        }
        let asked = self.asked.cursor.as_ref();
        let next =
            work.setup.earliest().filter(|earliest| asked.is_none_or(|asked| asked.json != earliest.json));
        // The cursor was that of the member furthest behind. The others' may still be good.
        let replaying =
            self.members.iter().filter(|(_, stream)| stream.is_replaying() && stream.flow() == Flow::On);
        let (refused, asked) =
            (replaying.map(|(_, stream)| stream.rank()).min(), asked.and_then(|cursor| cursor.rank));
        self.members.each(work, |stream, out| stream.handle_cursor_refused(out, asked, refused, next));
    }

    /// Reads the topic's current value.
    pub fn refresh(&mut self, work: &mut Work) {
        let (topic, deadline) = (self.members.topic(), work.cx.after(work.setup.refresh_timeout_ms));
        let awaited = Awaited {
            purpose: Purpose::Refresh(self.id),
            call: "read".into(),
            topic: Some(topic.into()),
            deadline,
        };
        if let Err(error) = work.lane.ask(&mut work.cx, work.setup, awaited, &[("topic", &quote(topic))]) {
            self.handle_refreshed(work, Err(&error));
        }
    }

    pub fn handle_refreshed(&mut self, work: &mut Work, value: Result<&Event, &Error>) {
        if let Err(cause) = value {
            let what = ["could not refresh ", &quote(self.members.topic())].concat();
            work.cx.report(
                Error::because(ErrorCode::RepairFailed, &what, &cause.message).at(&work.setup.server),
            );
        }
        self.members.each(work, |stream, out| stream.handle_refreshed(out, value.ok()));
    }

    /// Some frame of the replay ends the socket whenever it is sent, so the replay is given up.
    pub fn skip_replay(&mut self, work: &mut Work) {
        self.members.each(work, |stream, out| {
            if stream.is_replaying() {
                stream.lose_place(out, None, GapReason::Unreadable);
            }
        });
    }

    pub fn note_suspect_close(&mut self, cx: &Context) {
        self.state.note_suspect_close(cx.now());
    }

    pub fn handle_down(&mut self, work: &mut Work, has_failed: bool) {
        let is_refused = self.state.is_refused() || work.lane.has_failed_alone(&work.cx, REFUSALS + 1);
        self.state.note_down();
        self.members.each(work, |stream, out| {
            stream.handle_down(out, has_failed);
            if !is_refused {
                out.set_behind();
            }
        });
    }
}
