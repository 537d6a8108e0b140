//! One link of a custom client: its dial, its topics, its timers, and how fast it is read.

use super::channel::Channel;
use super::channels::Channels;
use super::lane::{Lane, REFUSALS};
use super::topic_state;
use super::work::{Shared, Work};
use super::{closes, errors, login, messages};
use crate::api::{Answer, Close, Error, Phase, Result, SubId, WaitingFor};
use crate::connection::DialOptions;
use crate::protocol::custom::description::{EventStream, Setup, Values};
use crate::protocol::custom::parts::{ChannelId, Piece};
use crate::protocol::custom::recovery::{Flow, Newcomer};
use crate::protocol::seam::{Context, Footing, Frame};
use crate::runtime::LinkId;

/// A host that is told to pause may still have this much of an event stream on its way.
const LARGEST_READ: usize = 4 << 20;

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
    body: EventStream,
}

impl Socket {
    pub fn new(cx: &mut Context, setup: &Setup, is_shared: bool) -> Self {
        let lane = Lane::new(cx.add_link(setup.server.clone(), setup.link_options(cx)), is_shared);
        Self {
            lane,
            channels: Channels::default(),
            condition: Condition::default(),
            body: EventStream::default(),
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

    pub fn can_take(&self, setup: &Setup, newcomer: &Newcomer) -> bool {
        let channel = self.channels.of_topic(&newcomer.topic).and_then(|id| self.channels.get(id));
        channel.is_none_or(|it| {
            it.asked().has_values(&newcomer.values) && it.members().can_take(setup, newcomer)
        })
    }

    pub fn join(&mut self, shared: &mut Shared, sub: SubId, newcomer: Newcomer) -> ChannelId {
        let work = &mut shared.on(&mut self.lane);
        let id =
            self.channels.of_topic(&newcomer.topic).unwrap_or_else(|| self.channels.add(work, &newcomer));
        self.channels.edit(work, id, |channel, work| channel.join(work, sub, newcomer));
        id
    }

    /// Returns true if that was the channel's last member, so that it is gone.
    pub fn leave(&mut self, shared: &mut Shared, sub: SubId, id: ChannelId) -> bool {
        let work = &mut shared.on(&mut self.lane);
        let is_gone = self.channels.edit(work, id, |channel, work| channel.leave(work, sub)) == Some(true);
        if is_gone {
            if self.channels.whole() == Some(id) {
                work.lane.standby.finish();
            }
            self.channels.remove(id);
        }
        is_gone
    }

    /// How one of a subscription's topics is doing.
    pub fn footing(&self, setup: &Setup, id: ChannelId, is_behind: bool) -> Option<Footing> {
        let channel = self.channels.get(id)?;
        let (phase, waiting_for) = match channel.phase() {
            _ if has_ended_topic(channel) => (Phase::Live, None),
            _ if !self.lane.is_logged_in() => {
                let is_greeted = setup.wire.hello.is_some() && !self.lane.awaits_greeting();
                (Phase::Subscribing, Some(if is_greeted { WaitingFor::Auth } else { WaitingFor::Answer }))
            }
            topic_state::Phase::Off { .. } if channel.last_error().is_some() => {
                (Phase::Subscribing, Some(WaitingFor::Retry))
            }
            topic_state::Phase::On if is_behind => (Phase::CatchingUp, Some(WaitingFor::Answer)),
            topic_state::Phase::On => (Phase::Live, None),
            _ => (Phase::Subscribing, Some(WaitingFor::Answer)),
        };
        let (server, error) = (setup.server.clone(), channel.last_error().cloned());
        Some(Footing { server, link: Some(self.link()), phase, waiting_for, error })
    }

    pub fn is_unused(&self) -> bool {
        !self.lane.is_shared() && self.channels.iter().next().is_none()
    }

    /// Ends every call that awaits an answer, because the client or the socket's topic is closing.
    pub fn close(&mut self, cx: &mut Context) {
        self.lane.close(cx, &Error::closed());
    }

    pub fn dial(&mut self, shared: &mut Shared) {
        let work = &mut shared.on(&mut self.lane);
        let owner = self.channels.owner(work).filter(|_| work.setup.has_socket_per_topic);
        owner.and_then(|id| self.channels.edit(work, id, Channel::choose_cursor));
        let dial = match owner.and_then(|id| self.channels.get(id)) {
            Some(channel) => channel.with_values(|own| next_dial(work, own)),
            None => next_dial(work, &[]),
        };
        work.link().dial_with(dial);
    }

    pub fn handle_opened(&mut self, shared: &mut Shared) {
        login::handle_opened(&mut self.channels, &mut shared.on(&mut self.lane));
    }

    pub fn probe(&self, shared: &mut Shared) {
        if let Some(ping) = &shared.setup.wire.ping {
            self.lane.send_or_fail(&mut shared.cx, shared.setup, &ping.send, &[]);
        }
    }

    pub fn handle_renewed(&mut self, shared: &mut Shared) {
        login::handle_renewed(&mut shared.on(&mut self.lane));
    }

    pub fn handle_down(&mut self, shared: &mut Shared, failure: Option<&Close>) {
        self.body = EventStream::default();
        closes::handle_down(&mut self.channels, &mut shared.on(&mut self.lane), failure);
    }

    pub fn handle_message(&mut self, shared: &mut Shared, message: &Frame) {
        let (channels, work) = (&mut self.channels, &mut shared.on(&mut self.lane));
        match message {
            Frame::Text(text) | Frame::Oversized(text) => messages::handle_text(channels, work, text),
            Frame::Binary => {
                messages::handle_unreadable(channels, work, "it is binary, and not UTF-8; give a `codec`")
            }
        }
    }

    pub fn handle_decoded(&mut self, shared: &mut Shared, decoded: std::result::Result<Vec<String>, String>) {
        let (channels, work) = (&mut self.channels, &mut shared.on(&mut self.lane));
        match decoded {
            Ok(frames) => frames.iter().for_each(|frame| messages::handle_part(channels, work, frame)),
            Err(words) => {
                messages::handle_unreadable(channels, work, &["the codec threw: ", &words].concat())
            }
        }
    }

    pub fn handle_not_encoded(&mut self, shared: &mut Shared, frame: &str, words: &str) {
        errors::handle_not_encoded(&mut self.channels, &mut shared.on(&mut self.lane), frame, words);
    }

    /// What follows a full buffer stays unparsed, so one large chunk cannot overflow it.
    pub fn handle_body(&mut self, shared: &mut Shared, bytes: &[u8]) {
        self.body.push(bytes);
        let work = &mut shared.on(&mut self.lane);
        let (most_bytes, keeps_text) =
            (work.cx.settings().max_frame_bytes, work.setup.wire.framing.keeps_text());
        while !work.link().is_throttled()
            && let Some(block) = self.body.next(most_bytes, keeps_text)
        {
            messages::handle_block(&mut self.channels, work, block);
        }
        if self.body.unread_bytes() > work.cx.settings().capacity.bytes.max(LARGEST_READ) {
            work.link().suspend();
        }
    }

    pub fn handle_page_reply(&mut self, shared: &mut Shared, id: ChannelId, answer: Answer) {
        self.channels.edit(&mut shared.on(&mut self.lane), id, |channel, work| {
            channel.handle_page_reply(work, answer)
        });
    }

    pub fn run_channel(&mut self, shared: &mut Shared, id: ChannelId) {
        let work = &mut shared.on(&mut self.lane);
        let Some(channel) = self.channels.get_quietly(id) else { return };
        if channel.run(work) {
            let is_sampling = channel.members().any(|stream| stream.is_sampling());
            let needs_socket =
                is_sampling && (work.setup.wire.unsubscribe.is_none() || work.setup.has_socket_per_topic);
            let can_all_resume =
                needs_socket && self.channels.iter().all(|(_, channel)| channel.can_resume());
            self.channels.edit(work, id, |channel, work| channel.subscribe_again(work, can_all_resume));
        }
        if let Some(channel) = self.channels.get_quietly(id) {
            channel.report_shares(work);
        }
        self.channels.note_need_for_refresh(id);
        work.lane.wake(&mut work.cx);
    }

    pub fn run(&mut self, shared: &mut Shared) {
        let (channels, work) = (&mut self.channels, &mut shared.on(&mut self.lane));
        work.cx.wake(Piece::Calls.part());
        if work.lane.watch_login(&mut work.cx) {
            return;
        }
        let mut has_timeouts = false;
        while let Some(late) = work.lane.take_late(&mut work.cx) {
            errors::handle_timeout(channels, work, &late);
            has_timeouts = true;
        }
        if work.lane.standby.is_due(&mut work.cx) {
            work.want_cycle();
        }
        work.lane.cycle_if_wanted(&mut work.cx);
        if has_ended(channels, work) {
            work.link().suspend();
        }
        // What follows must see the topics as they are after these changes.
        let condition = condition(work);
        if std::mem::replace(&mut self.condition, condition) != condition {
            channels.edit_all(work, |_, _| {});
            work.cx.review_footings();
            return work.lane.wake(&mut work.cx);
        } else if has_timeouts {
            return work.lane.wake(&mut work.cx);
        }
        if work.lane.is_usable()
            && !work.lane.requests().has_subscribes_or_refreshes()
            && let Some(id) = channels.next_to_refresh()
        {
            channels.edit(work, id, Channel::refresh);
        }
        if work.lane.is_logged_in() && !work.lane.requests().has_subscribes() {
            work.link().set_restored();
        }
        if condition.is_throttled && !has_ended(channels, work) && has_room(channels, work) {
            work.link().read_on();
            channels.edit_all(work, Channel::restart_silence);
            self.handle_body(shared, &[]);
        }
    }
}

fn next_dial(work: &Work, own: &Values) -> Result<(String, DialOptions)> {
    const FIELD: &str = "credentials.url";
    let (cx, setup) = (&work.cx, work.setup);
    let given = cx.view_link(work.lane.link()).and_then(|link| link.credentials().url());
    let given = given.map(|url| setup.address.complete(FIELD, url)).transpose()?;
    let url = given.as_ref().unwrap_or(&setup.url);
    if let Some(name) = ["topic", "cursor"].into_iter().find(|name| url.uses(name) != setup.url.uses(name)) {
        return Err(Error::invalid(FIELD, &["must use {", name, "} just where `url` does"].concat()));
    }
    let values = work.lane.values(cx, setup, own);
    Ok((url.render_url(&values)?, setup.address.dial_options(&values)?))
}

/// Whether the socket serves one topic, and the server has ended that.
fn has_ended(channels: &Channels, work: &Work) -> bool {
    let owner = channels.owner(work).and_then(|id| channels.get(id));
    owner.is_some_and(has_ended_topic)
}

fn has_ended_topic(channel: &Channel) -> bool {
    !channel.members().any(|stream| stream.flow() != Flow::Ended)
}

fn has_room(channels: &Channels, work: &mut Work) -> bool {
    let (reader, owner) = (channels.sole_reader(work), channels.owner(work));
    let reader = reader.and_then(|sub| work.subs.get_mut(sub));
    reader.zip(owner).is_none_or(|(sub, channel)| sub.wants_more(&mut work.cx, channel))
}

fn condition(work: &mut Work) -> Condition {
    let has_failed = work.link().failure().is_some();
    if has_failed {
        work.lane.note_failure();
    }
    Condition {
        is_logged_in: work.lane.is_logged_in(),
        is_usable: work.lane.is_usable(),
        is_throttled: work.link().is_throttled(),
        is_unreachable: work.lane.has_failed_alone(&work.cx, REFUSALS) && !work.link().is_open(),
        has_failed,
    }
}
