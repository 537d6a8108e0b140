//! One link of a custom client: it routes each frame, close and timeout to the topic or call that it concerns.

use super::channel::Channel;
use super::channels::Channels;
use super::inbound::{Inbound, classify, keep_house};
use super::lane::{Lane, REFUSALS, exchange_for};
use super::requests::{Awaited, Purpose};
use super::topic_state::Phase;
use super::work::{Shared, Work};
use crate::api::{Answer, Close, Error, ErrorCode, Result, SubId};
use crate::json::{Indexed, Json, quote};
use crate::protocol::custom::description::{Setup, Template};
use crate::protocol::custom::parts::{ChannelId, Piece};
use crate::protocol::custom::recovery::Newcomer;
use crate::protocol::seam::Context;
use crate::runtime::LinkId;

const HTTP_GONE: u16 = 410;

/// What the topics depend on. They all run when it changes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Condition {
    is_logged_in: bool,
    is_usable: bool,
    is_throttled: bool,
    is_unreachable: bool,
    has_failed: bool,
}

pub(crate) struct Socket {
    lane: Lane,
    channels: Channels,
    condition: Condition,
    has_reported_no_data: bool,
}

impl Socket {
    pub fn new(cx: &mut Context, setup: &Setup, is_shared: bool) -> Self {
        let lane = Lane::new(cx.add_link(setup.server.clone(), setup.link_options(cx)), is_shared);
        Self {
            lane,
            channels: Channels::default(),
            condition: Condition::default(),
            has_reported_no_data: false,
        }
    }

    pub fn link(&self) -> LinkId {
        self.lane.link()
    }

    pub(super) fn lane(&self) -> &Lane {
        &self.lane
    }

    pub(super) fn lane_mut(&mut self) -> &mut Lane {
        &mut self.lane
    }

    pub fn channel_of(&self, topic: &str) -> Option<ChannelId> {
        self.channels.of_topic(topic)
    }

    /// The one topic of a socket that is not shared.
    fn owner(&self) -> Option<(ChannelId, &Channel)> {
        self.channels.iter().next().filter(|_| !self.lane.is_shared())
    }

    /// The subscription that it serves alone. Only such a socket may stop reading.
    fn sole_reader(&self, setup: &Setup) -> Option<SubId> {
        let (sub, stream) = self.owner()?.1.members().iter().next()?;
        (setup.wire.calls.0.is_empty() && stream.by_cursor()).then_some(sub)
    }

    fn edit(&mut self, shared: &mut Shared, id: ChannelId, change: impl FnOnce(&mut Channel, &mut Work)) {
        if let Some(channel) = self.channels.edit(&mut shared.cx, id) {
            change(channel, &mut shared.on(&mut self.lane));
        }
    }

    fn edit_all(&mut self, shared: &mut Shared, mut change: impl FnMut(&mut Channel, &mut Work)) {
        self.channels
            .edit_all(&mut shared.cx)
            .for_each(|channel| change(channel, &mut shared.on(&mut self.lane)));
    }

    pub fn join(&mut self, shared: &mut Shared, sub: SubId, newcomer: Newcomer) -> ChannelId {
        let id = self.channel_of(&newcomer.topic).unwrap_or_else(|| {
            let id = shared.cx.fresh_id();
            self.channels.add(id, &newcomer.topic);
            id
        });
        self.edit(shared, id, |channel, work| channel.join(work, sub, newcomer));
        id
    }

    /// Returns true if that was the channel's last member, so that it is gone.
    pub fn leave(&mut self, shared: &mut Shared, sub: SubId, id: ChannelId) -> bool {
        self.edit(shared, id, |channel, work| channel.leave(work, sub));
        let is_gone = self.channels.get_quietly(id).is_some_and(|channel| channel.members().is_empty());
        if is_gone {
            self.channels.remove(id);
        }
        is_gone
    }

    pub fn is_unused(&self) -> bool {
        !self.lane.is_shared() && self.owner().is_none()
    }

    /// Ends every call that awaits an answer, because the client or the socket's topic is closing.
    pub fn close(&mut self, cx: &mut Context) {
        self.lane.close(cx, &Error::closed());
    }

    pub fn dial(&mut self, shared: &mut Shared) {
        let owner = self.owner().map(|(id, _)| id).filter(|_| shared.setup.has_socket_per_topic);
        owner.inspect(|id| self.edit(shared, *id, Channel::choose_cursor));
        let render = |own: &[(&str, &str)]| self.next_url(&shared.cx, shared.setup, own);
        let url = match self.owner().filter(|_| owner.is_some()) {
            Some((_, channel)) => channel.with_values(render),
            None => render(&[]),
        };
        shared.cx.link(self.link()).dial(url);
    }

    fn next_url(&self, cx: &Context, setup: &Setup, own: &[(&str, &str)]) -> Result<String> {
        let given = cx.view_link(self.link()).and_then(|link| link.credentials().url());
        let given = given.map(|url| Template::url("credentials.url", url));
        let url = given.as_ref().unwrap_or(&setup.url);
        if let Some(name) =
            ["topic", "cursor"].into_iter().find(|name| url.uses(name) != setup.url.uses(name))
        {
            return Err(Error::invalid(
                "credentials.url",
                &["must use {", name, "} just where `url` does"].concat(),
            ));
        }
        url.render_url(&self.lane.values(cx, setup, own))
    }

    pub fn handle_opened(&mut self, shared: &mut Shared) {
        if shared.cx.settings().leave_open
            && shared.cx.view_link(self.link()).is_some_and(|link| link.reconnects() > 0)
        {
            self.edit_all(shared, Channel::send_unsubscribe);
        }
        self.lane.log_in(&mut shared.cx, shared.setup, Purpose::Hello);
    }

    pub fn probe(&self, shared: &mut Shared) {
        if let Some(ping) = &shared.setup.wire.ping {
            self.lane.send_or_fail(&mut shared.cx, shared.setup, &ping.send, &[]);
        }
    }

    pub fn handle_renewed(&mut self, shared: &mut Shared) {
        match self.lane.is_logged_in() && shared.setup.wire.reauth.is_some() {
            true => self.lane.log_in(&mut shared.cx, shared.setup, Purpose::Reauth),
            false => self.lane.want_cycle(&mut shared.cx),
        }
    }

    pub fn handle_down(&mut self, shared: &mut Shared, failure: Option<&Close>) {
        let setup = shared.setup;
        self.lane.close(
            &mut shared.cx,
            &Error::new(ErrorCode::ConnectionLost, "the connection ended").at(&setup.server),
        );
        self.channels.note_new_socket();
        if let Some(close) = failure {
            self.lane.note_failure();
            self.blame_close(shared, close);
        }
        if setup.has_socket_per_topic && failure.is_some_and(|close| close.status == Some(HTTP_GONE)) {
            self.edit_all(shared, Channel::give_up_cursor);
        }
        self.edit_all(shared, |channel, work| channel.handle_down(work, failure.is_some()));
        if let Some(close) = failure.filter(|close| setup.wire.fatal_close_codes.contains(&close.code.into()))
        {
            let what = format!("the server closed with fatal code {}", close.code);
            shared.cx.link(self.link()).fail(Error::because(ErrorCode::Refused, &what, &close.reason));
        }
    }

    /// Keeps the next connection from asking for what may have ended this one.
    fn blame_close(&mut self, shared: &mut Shared, close: &Close) {
        if shared.cx.view_link(self.link()).is_some_and(|link| link.is_blocked_by_a_frame()) {
            self.edit_all(shared, Channel::skip_replay);
        }
        // A bare reset says that the network failed, unless it comes between two topics' answers.
        let is_deliberate = !matches!(close.code, 1001 | 1006 | 1012) || self.first_in(Phase::On).is_some();
        let has_others = self.channels.iter().nth(1).is_some();
        if let Some(suspect) =
            self.first_in(Phase::Asked).filter(|_| has_others && is_deliberate && !close.is_oversized_frame())
        {
            self.edit(shared, suspect, |channel, work| channel.note_suspect_close(&work.cx));
        }
    }

    fn first_in(&self, phase: Phase) -> Option<ChannelId> {
        self.channels.iter().find(|(_, channel)| channel.phase() == phase).map(|(id, _)| id)
    }

    pub fn handle_text(&mut self, shared: &mut Shared, text: &str) {
        let cause = match Json::parse_all(text) {
            Ok(frames) => {
                return frames.into_iter().for_each(|frame| self.handle_json(shared, &Indexed::new(frame)));
            }
            Err(cause) => cause,
        };
        // Plain text, such as `pong`, is matched as the string that it is.
        let (setup, quoted) = (shared.setup, quote(text.trim()));
        let frame = &Indexed::new(Json::parse(&quoted).unwrap_or(Json::NULL));
        if setup.wire.error.when.spells_out(frame)
            || setup.wire.exchanges().any(|it| it.reply.spells_out(frame))
        {
            self.handle_json(shared, frame);
        } else if text.len() > shared.cx.settings().max_frame_bytes {
            shared.cx.oversized_frame(&setup.server);
            self.edit_all(shared, Channel::handle_unreadable);
        } else if !keep_house(&mut shared.cx, setup, &self.lane, frame) {
            shared.cx.bad_frame(&setup.server, cause);
            if text.trim_start().starts_with(['{', '[']) {
                self.edit_all(shared, Channel::handle_unreadable);
            }
        }
    }

    fn handle_json(&mut self, shared: &mut Shared, frame: &Indexed) {
        // An earlier frame of the same message may have ended the connection.
        if !shared.cx.link(self.link()).is_open() {
            return;
        }
        match classify(&mut shared.cx, shared.setup, &mut self.lane, frame) {
            Inbound::Handled => {}
            Inbound::Error(awaited) => {
                self.handle_error(shared, frame, awaited.map(|awaited| awaited.purpose))
            }
            Inbound::Answer(awaited) => self.handle_answer(shared, frame, &awaited),
            Inbound::Event => self.handle_event(shared, frame),
            Inbound::Unknown if shared.setup.check_frame(&mut shared.cx, **frame).is_err() => {}
            Inbound::Unknown => {
                let cause = "nothing in the description matches it; add it to `ignore` if it is expected";
                shared.cx.bad_frame(&shared.setup.server, cause);
            }
        }
    }

    fn handle_event(&mut self, shared: &mut Shared, frame: &Indexed) {
        let (setup, owner) = (shared.setup, self.owner().map(|(id, _)| id));
        let event = setup.read_event(&mut shared.cx, frame, None);
        if event.topic.is_none() && setup.wire.event.topic.is_set() && owner.is_none() {
            return shared.cx.bad_frame(&setup.server, "it has no topic where protocol.event.topic points");
        }
        let lacks_data = event.payload == "null" && setup.wire.event.data.select(frame).is_none();
        if lacks_data && !std::mem::replace(&mut self.has_reported_no_data, true) {
            let message = "an event has nothing where protocol.event.data points, and is delivered as null";
            shared.cx.report(Error::new(ErrorCode::BadEvent, message).at(&setup.server));
        }
        let named = match &event.topic {
            Some(topic) if self.lane.is_shared() || !setup.url.uses("topic") => self.channel_of(topic),
            _ => owner,
        };
        for id in [named, self.channel_of("").filter(|all| Some(*all) != named)].into_iter().flatten() {
            if let Some(channel) = self.channels.get_quietly(id) {
                channel.handle_event(&mut shared.on(&mut self.lane), &event);
            }
        }
        if let Some(sub) = self.sole_reader(setup).filter(|sub| !shared.cx.sub(*sub).keeps_latest()) {
            shared.cx.slow_down_for(sub, self.link());
        }
    }

    fn handle_answer(&mut self, shared: &mut Shared, frame: &Indexed, awaited: &Awaited) {
        let Some(exchange) = exchange_for(shared.setup, awaited) else { return };
        match awaited.purpose {
            Purpose::Hello | Purpose::Reauth => {
                let epoch = exchange.epoch.find(frame).map(|epoch| epoch.raw().to_owned());
                self.edit_all(shared, |channel, _| channel.set_login_epoch(epoch.clone()));
                self.lane.set_logged_in(&mut shared.cx);
            }
            Purpose::Subscribe(id) => {
                self.edit(shared, id, |channel, work| channel.handle_subscribed(work, frame))
            }
            Purpose::Refresh(id) => {
                let event = shared.setup.read_event(&mut shared.cx, frame, Some(&exchange.data));
                self.channels.note_refreshed(id);
                self.edit(shared, id, |channel, work| channel.handle_refreshed(work, Ok(&event)));
            }
            Purpose::Call(caller) => match shared.setup.check_frame(&mut shared.cx, **frame) {
                Ok(()) => caller.finish(&mut shared.cx, Ok(exchange.data.select(frame).or(Some(Json::NULL)))),
                Err(error) => caller.give_up(&mut shared.cx, &error),
            },
        }
    }

    fn handle_error(&mut self, shared: &mut Shared, frame: &Indexed, purpose: Option<Purpose>) {
        let (setup, shape) = (shared.setup, &shared.setup.wire.error);
        let (is_fatal, is_gap) = (shape.fatal.matches(frame), shape.gap.matches(frame));
        let code = if is_fatal { ErrorCode::Refused } else { ErrorCode::ServerError };
        let words = shape.message.find(frame).unwrap_or(**frame).to_text();
        let error = Error::because(code, "the server sent an error", &words).at(&setup.server);
        let named = shape.topic.find(frame).map(|topic| self.channel_of(&topic.to_text()));
        match (purpose, named.or(self.owner().filter(|_| is_gap).map(|(id, _)| Some(id)))) {
            (Some(Purpose::Subscribe(id)), _) | (None, Some(Some(id))) => {
                self.edit(shared, id, |channel, work| channel.handle_error(work, error, is_gap));
            }
            (Some(Purpose::Refresh(id)), _) => {
                self.edit(shared, id, |channel, work| channel.handle_refreshed(work, Err(&error)))
            }
            (Some(Purpose::Call(caller)), _) => caller.finish(&mut shared.cx, Err(error)),
            (None, Some(None)) => shared.cx.report(error),
            _ if is_fatal => shared.cx.link(self.link()).fail(error),
            (None, None) if self.lane.is_logged_in() => shared.cx.report(error),
            _ => self.lane.fail_login(&mut shared.cx, setup, error),
        }
    }

    fn handle_timeout(&mut self, shared: &mut Shared, purpose: Purpose) {
        let error = Error::new(ErrorCode::Timeout, "the server did not answer in time");
        match purpose {
            // The socket serves other topics, and the watchdog finds out if it is dead.
            Purpose::Subscribe(id) if self.first_in(Phase::On).is_some() => {
                self.edit(shared, id, |channel, work| {
                    channel.handle_error(work, error.at(&work.setup.server), false)
                });
            }
            Purpose::Refresh(id) => {
                self.edit(shared, id, |channel, work| channel.handle_refreshed(work, Err(&error)))
            }
            Purpose::Call(caller) => caller.give_up(&mut shared.cx, &error),
            // Many requests that time out together are one failure.
            _ if !shared.cx.link(self.link()).is_open() => {}
            Purpose::Hello | Purpose::Reauth | Purpose::Subscribe(_) => {
                shared.cx.link(self.link()).reset(error)
            }
        }
    }

    pub fn handle_page_reply(&mut self, shared: &mut Shared, id: ChannelId, answer: Answer) {
        self.edit(shared, id, |channel, work| channel.handle_page_reply(work, answer));
    }

    pub fn run_channel(&mut self, shared: &mut Shared, id: ChannelId) {
        let Some(channel) = self.channels.get_quietly(id) else { return };
        if channel.run(&mut shared.on(&mut self.lane)) {
            let is_sampling = channel.members().any(|stream| stream.is_sampling());
            let needs_socket =
                is_sampling && (shared.setup.wire.unsubscribe.is_none() || shared.setup.has_socket_per_topic);
            let can_all_resume =
                needs_socket && self.channels.iter().all(|(_, channel)| channel.can_resume());
            self.edit(shared, id, |channel, work| channel.subscribe_again(work, can_all_resume));
        }
        if let Some(channel) = self.channels.get_quietly(id) {
            channel.report_shares(&mut shared.on(&mut self.lane));
        }
        self.channels.note_need_for_refresh(id);
        self.lane.wake(&mut shared.cx);
    }

    pub fn run(&mut self, shared: &mut Shared) {
        let link = self.link();
        shared.cx.wake(Piece::Calls.part());
        if self.lane.watch_login(&mut shared.cx) {
            return;
        }
        let mut has_timeouts = false;
        while let Some(late) = self.lane.take_late(&mut shared.cx) {
            self.handle_timeout(shared, late.purpose);
            has_timeouts = true;
        }
        self.lane.cycle_if_wanted(&mut shared.cx);
        // What follows must see the topics as they are after these changes.
        if self.note_condition(shared) || has_timeouts {
            return self.lane.wake(&mut shared.cx);
        }
        if self.lane.is_usable()
            && !self.lane.requests().has_subscribes_or_refreshes()
            && let Some(id) = self.channels.next_to_refresh()
        {
            self.edit(shared, id, Channel::refresh);
        }
        if self.lane.is_logged_in() && !self.lane.requests().has_subscribes() {
            shared.cx.link(link).set_restored();
        }
        if self.condition.is_throttled && self.has_room(shared) {
            shared.cx.link(link).read_on();
            self.edit_all(shared, Channel::restart_silence);
        }
    }

    fn has_room(&self, shared: &mut Shared) -> bool {
        let reader = self.sole_reader(shared.setup).and_then(|sub| shared.subs.get_mut(sub));
        reader.zip(self.owner()).is_none_or(|(sub, (channel, _))| sub.wants_more(&mut shared.cx, channel))
    }

    /// Returns whether it has changed.
    fn note_condition(&mut self, shared: &mut Shared) -> bool {
        let has_failed_alone = self.lane.has_failed_alone(&shared.cx, REFUSALS);
        let link = shared.cx.link(self.link());
        let condition = Condition {
            is_logged_in: self.lane.is_logged_in(),
            is_usable: self.lane.is_usable(),
            is_throttled: link.is_throttled(),
            is_unreachable: has_failed_alone && !link.is_open(),
            has_failed: link.failure().is_some(),
        };
        if condition.has_failed {
            self.lane.note_failure();
        }
        let has_changed = std::mem::replace(&mut self.condition, condition) != condition;
        if has_changed {
            self.edit_all(shared, |_, _| {});
        }
        has_changed
    }
}
