//! A protocol that the app describes as data. docs/custom.md has the rules.

mod channel;
mod description;
mod event;
mod guess;
mod head;
mod held;
mod inbound;
mod lane;
mod memory;
mod offer;
mod refresh;
mod repair;
mod resume;
mod standing;
mod stored;
mod sub;
mod template;
mod topics;
mod write;

use std::sync::Arc;

use self::channel::{Channel, Phase, REFUSALS};
use self::description::{CatchUp, CursorKind, Description, read_catch_up};
use self::event::Cursor;
use self::lane::{ChannelId, Lane, Purpose};
use self::stored::Stored;
use self::sub::{Flow, Sub};
use self::template::Template;
use self::write::Outgoing;
use super::{Context, Frame, Immediate, Progress, Protocol, unknown_request};
use crate::connection::{Credentials, LinkId};
use crate::delivery::{Subscription, WriteId};
use crate::error::{Error, ErrorCode, Result};
use crate::fingerprint::Fingerprints;
use crate::io::{Answer, CallId, Close, RequestId, SubId};
use crate::json::{Field, Fields, Json};
use crate::settings::Settings;
use crate::storage::Restored;
use crate::table::Table;

const HTTP_GONE: u16 = 410;

struct Custom {
    description: Description,
    /// The URL as the app wrote it, placeholders and all.
    server: Arc<str>,
    url: Template,
    values: Vec<(String, String)>,
    timeout_ms: u64,
    refresh_timeout_ms: u64,
    has_page: bool,
    has_reported_no_data: bool,
    /// The URL names a topic or a cursor, so each topic needs a socket of its own.
    topic_per_socket: bool,
    /// The server can be asked to start from a cursor.
    can_resume: bool,
    /// The cursor that asks it for everything.
    earliest: Option<Cursor>,
    shared: Option<LinkId>,
    lanes: Table<Lane>,
    channels: Table<Channel>,
    channel_ids: Fingerprints,
    /// Topics that were subscribed on the shared socket, and have no channel now.
    unsubscribed: Fingerprints,
    subs: Table<Sub>,
    outgoing: Vec<Outgoing>,
}

pub(crate) fn build(cx: &mut Context, mut options: Fields) -> Result<Box<dyn Protocol>> {
    let server = options.take("url").required()?.url()?;
    let url = Template::url("url", &server);
    let description = Description::read(options.take("protocol").required()?.object()?)?;
    let (lanes, channels, channel_ids, unsubscribed, subs, outgoing) = Default::default();
    let mut custom = Custom {
        server: server.into(),
        values: Credentials::read_values(options.take("values").object()?),
        timeout_ms: options.take("timeoutMs").millis(1, 10_000)?,
        refresh_timeout_ms: options.take("refreshTimeoutMs").millis(1, 2000)?,
        has_page: options.take("page").flag(false)?,
        has_reported_no_data: false,
        topic_per_socket: url.uses("topic") || url.uses("cursor"),
        can_resume: url.uses("cursor")
            || description.subscribe.as_ref().is_some_and(|subscribe| subscribe.send.uses("cursor")),
        earliest: None,
        shared: None,
        description,
        url,
        lanes,
        channels,
        channel_ids,
        unsubscribed,
        subs,
        outgoing,
    };
    options.finish()?;
    custom.earliest = custom.read_earliest();
    custom.check_catch_up(custom.description.catch_up)?;
    let in_url = (&custom.url, &["topic", "cursor", "epoch"][..]);
    for (template, names) in custom.description.automatic_templates().chain([in_url]) {
        template.check_names(|name| names.contains(&name) || custom.has_value(cx, name))?;
    }
    if !custom.topic_per_socket {
        if custom.description.subscribe.as_ref().is_some_and(|subscribe| subscribe.send.uses("topic")) {
            custom.check_topics_can_share()?;
        }
        let link = cx.add_link(custom.server.clone());
        custom.lanes.insert(link, Lane::default());
        custom.shared = Some(link);
    }
    Ok(Box::new(custom))
}

impl Custom {
    /// What `credentials` will bring cannot be known yet.
    fn has_value(&self, cx: &Context, name: &str) -> bool {
        cx.settings.has_credentials || self.values.iter().any(|value| value.0 == name)
    }

    fn check_catch_up(&self, catch_up: CatchUp) -> Result<()> {
        let can_page = self.has_page && self.description.cursor.kind == CursorKind::Sequence;
        self.description.check_catch_up(catch_up, self.can_resume || can_page)
    }

    fn read_earliest(&self) -> Option<Cursor> {
        let rule = &self.description.cursor;
        Some(Cursor::read(rule, Json::parse(rule.earliest.as_ref().filter(|_| self.can_resume)?).ok()?))
    }

    fn channels_on(&self, link: LinkId) -> Vec<ChannelId> {
        self.channels.iter().filter(|(_, channel)| channel.link == link).map(|(id, _)| id).collect()
    }

    /// The subscription that a socket serves alone. Only such a socket may stop reading.
    fn sole_reader(&self, link: LinkId) -> Option<SubId> {
        let channel = self.channels.get(self.lanes.get(link)?.owner?)?;
        let member = *channel.members.first()?;
        (self.description.calls.is_empty() && self.subs.get(member)?.catch_up == CatchUp::Cursor)
            .then_some(member)
    }

    fn apply_pressure(&self, cx: &mut Context, link: LinkId) {
        let sub = self.sole_reader(link).and_then(|sub| cx.subs.get(sub)).filter(|sub| !sub.keep_latest);
        if let Some((link, sub)) = cx.links.get_mut(link).zip(sub) {
            link.apply_pressure(&mut cx.io, sub.is_nearly_full(), sub.is_full());
        }
    }

    /// Keeps the next connection from asking for what may have ended this one.
    fn blame_close(&mut self, cx: &mut Context, link: LinkId, close: &Close) {
        let channels = self.channels_on(link);
        if cx.links.get(link).is_some_and(|link| link.is_blocked_by_a_frame()) {
            for &id in &channels {
                self.each_member(id, |sub, _| {
                    if sub.streams.get(id).is_some_and(|stream| stream.is_replaying) {
                        sub.lose_place(cx, id, None, "unreadable");
                    }
                });
            }
        }
        let in_phase = |phase| self.channels.find(|channel| channel.link == link && channel.phase == phase);
        // A bare reset says that the network failed, unless it comes between two topics' answers.
        let is_deliberate = !matches!(close.code, 1001 | 1006 | 1012) || in_phase(Phase::On).is_some();
        let suspect = in_phase(Phase::Asked)
            .filter(|_| channels.len() > 1 && is_deliberate && !close.is_oversized_frame());
        suspect
            .and_then(|id| self.channels.get_mut(id))
            .into_iter()
            .for_each(|channel| channel.note_close(cx));
    }

    fn tick_caught_up(&mut self, cx: &mut Context) {
        for (id, sub) in self.subs.iter_mut() {
            if sub.wants_checkpoint {
                sub.checkpoint(cx);
            }
            let Some(delivery) =
                cx.subs.get_mut(id).filter(|delivery| delivery.is_open() && !delivery.is_caught_up())
            else {
                continue;
            };
            let (mut refused, mut is_over, mut has_answer) = (Vec::new(), true, sub.streams.is_empty());
            for (channel, stream) in sub.streams.iter() {
                let Some(channel) = self.channels.get(channel) else { continue };
                let is_on = channel.phase == Phase::On && stream.flow == Flow::On;
                let has_own_socket = Some(channel.link) != self.shared;
                let is_unreachable = has_own_socket
                    && cx
                        .links
                        .get(channel.link)
                        .is_some_and(|link| link.open_socket().is_none() && link.attempt > REFUSALS);
                let is_ready = self.lanes.get(channel.link).is_some_and(|lane| lane.is_ready);
                has_answer |= is_on || is_ready;
                if !is_on && (channel.is_refused() || is_unreachable) {
                    refused.push(stream.topic.clone());
                } else if !is_on || stream.is_replaying || stream.needs_refresh {
                    is_over = false;
                    break;
                }
            }
            if is_over && has_answer {
                delivery.unclean &= !refused.is_empty();
                delivery.push_caught_up(&mut cx.io, &[], &refused);
            }
        }
    }
}

impl Protocol for Custom {
    fn subscribe(
        &mut self,
        _cx: &mut Context,
        id: SubId,
        delivery: &mut Subscription,
        filter: &Field,
        mut options: Fields,
    ) -> Result<()> {
        let topics = self.read_topics(filter)?;
        let catch_up = read_catch_up(&options.take("catchUp"))?.unwrap_or(self.description.catch_up);
        self.check_catch_up(catch_up)?;
        let (rule, given) = (&self.description.cursor, options.take("cursor"));
        // Apps hold cursors as text, and a numeric one goes back to the server as a number.
        let cursor = given.value.map(|json| match Cursor::read(rule, json) {
            Cursor { rank: Some(rank), .. } if json.to_text() == rank.to_string() => {
                Cursor { json: rank.to_string(), rank: Some(rank) }
            }
            cursor => cursor,
        });
        if cursor.as_ref().is_some_and(|cursor| {
            catch_up != CatchUp::Cursor || cursor.rank.is_none() && rule.kind != CursorKind::Opaque
        }) {
            return Err(given.wrong("must be of the type of protocol.cursor, and needs catchUp: \"cursor\""));
        }
        if delivery.max_catch_up_ms.is_some() && rule.unit_us.is_none() {
            return Err(Error::invalid("maxCatchUp", "needs a cursor that is a numeric time"));
        }
        delivery.read_keep(&mut options)?;
        options.finish()?;
        self.subs.insert(id, Sub::new(id, self.server.clone(), catch_up, topics, cursor));
        Ok(())
    }

    fn check_checkpoint(&self, checkpoint: &[u8]) -> Result<()> {
        Stored::read(checkpoint).map(drop)
    }

    fn start(&mut self, cx: &mut Context, id: SubId, restored: &Restored) -> Result<()> {
        self.subs.get_mut(id).map_or(Ok(()), |sub| sub.restore(restored))?;
        self.sync_topics(cx, id, restored.unclean);
        Ok(())
    }

    fn update(&mut self, cx: &mut Context, id: SubId, filter: &Field) -> Result<()> {
        let topics = self.read_topics(filter)?;
        self.subs.get_mut(id).into_iter().for_each(|sub| sub.topics.clone_from(&topics));
        if cx.subs.get(id).is_some_and(Subscription::is_open) {
            self.sync_topics(cx, id, false);
        }
        Ok(())
    }

    fn stop(&mut self, cx: &mut Context, id: SubId) {
        let Some(sub) = self.subs.get_mut(id) else { return };
        if !sub.streams.is_empty() {
            sub.checkpoint(cx);
        }
        sub.streams.ids().into_iter().for_each(|channel| self.leave(cx, id, channel));
        self.subs.remove(id);
    }

    fn progress(&self, cx: &Context, id: SubId) -> Progress {
        let mut progress = Progress::default();
        let Some(sub) = self.subs.get(id) else { return progress };
        progress.remembered_ids = sub.seen.len();
        for (channel, stream) in sub.streams.iter() {
            let Some(link) = self.channels.get(channel).and_then(|channel| cx.links.get(channel.link)) else {
                continue;
            };
            progress.throttled |= stream.flow == Flow::Throttled || link.is_throttled();
            progress.holes += usize::from(stream.repair_at.is_some() || stream.needs_refresh);
            progress.reconnects = progress.reconnects.max(link.connections.saturating_sub(1));
        }
        progress
    }

    fn target(&mut self, cx: &mut Context, link: LinkId) -> Result<String> {
        let owner = self.lanes.get(link).and_then(|lane| lane.owner).filter(|_| self.topic_per_socket);
        owner.inspect(|id| self.choose_cursor(cx, *id));
        let values = owner.map_or(Vec::new(), |id| self.topic_values(id));
        let values: Vec<_> = values.iter().map(|(name, value)| (*name, &value[..])).collect();
        let given = cx
            .links
            .get(link)
            .and_then(|link| link.credentials.url.as_ref())
            .map(|url| Template::url("credentials.url", url));
        let url = given.as_ref().unwrap_or(&self.url);
        if let Some(name) = ["topic", "cursor"].into_iter().find(|name| url.uses(name) != self.url.uses(name))
        {
            return Err(Error::invalid(
                "credentials.url",
                &["must use {", name, "} just where `url` does"].concat(),
            ));
        }
        self.render(cx, link, url, &values, true)
    }

    fn has_probe(&self) -> bool {
        self.description.ping.is_some()
    }

    fn probe(&mut self, cx: &mut Context, link: LinkId) {
        self.description.ping.as_ref().inspect(|ping| _ = self.send_or_fail(cx, link, &ping.send, &[]));
    }

    fn keepalive_ms(&self, settings: &Settings) -> Option<u64> {
        self.has_probe().then_some(settings.watchdog.probe_after_ms)
    }

    fn handle_opened(&mut self, cx: &mut Context, link: LinkId) {
        // A lent socket comes back with the server's subscriptions still on it.
        if cx.settings.leave_open && cx.links.get(link).is_some_and(|link| link.connections > 1) {
            for id in self.channels_on(link) {
                self.channels.get_mut(id).into_iter().for_each(|channel| channel.phase = Phase::On);
                self.unsubscribe(cx, id);
            }
        }
        self.log_in(cx, link, Purpose::Hello);
    }

    fn handle_frame(&mut self, cx: &mut Context, link: LinkId, frame: Frame) {
        match frame {
            Frame::Text(text) | Frame::Oversized(text) => self.handle_text(cx, link, &text),
            Frame::Binary => cx.bad_frame(&self.server, "it is binary"),
        }
    }

    fn handle_down(&mut self, cx: &mut Context, link: LinkId, failure: Option<&Close>) {
        self.close_lane(
            cx,
            link,
            &Error::new(ErrorCode::ConnectionLost, "the connection ended").at(&self.server),
        );
        self.lanes.get_mut(link).into_iter().for_each(|lane| lane.is_cycling &= failure.is_none());
        if Some(link) == self.shared {
            self.unsubscribed.clear();
        }
        if let Some(close) = failure {
            self.blame_close(cx, link, close);
        }
        for id in self.channels_on(link) {
            if self.topic_per_socket && failure.is_some_and(|close| close.status == Some(HTTP_GONE)) {
                self.give_up_cursor(cx, id);
            }
            let is_refused = self.channels.get(id).is_some_and(Channel::is_refused)
                || Some(link) != self.shared
                    && cx.links.get(link).is_some_and(|link| link.attempt > REFUSALS + 1);
            if let Some(channel) = self.channels.get_mut(id) {
                let at = if let Phase::Off { at } = channel.phase { at } else { 0 };
                (channel.phase, channel.was_subscribed) = (Phase::Off { at }, false);
            }
            self.each_member(id, |sub, member| {
                let guess =
                    sub.streams.get_mut(id).and_then(|it| Some((it.guess.as_mut()?, it.place.has_run)));
                let step = guess.map(|(guess, has_run)| match failure {
                    Some(_) => guess.note_outage(has_run),
                    None => guess.note_break(),
                });
                step.into_iter().for_each(|step| _ = sub.take_step(cx, id, step));
                sub.step_out(cx.io.now, id);
                cx.subs
                    .get_mut(member)
                    .into_iter()
                    .filter(|_| !is_refused)
                    .for_each(Subscription::set_behind);
            });
        }
        if let Some(close) = failure.filter(|close| self.description.fatal_close_codes.contains(&close.code))
        {
            let error = Error::because(
                ErrorCode::Refused,
                &format!("the server closed with fatal code {}", close.code),
                &close.reason,
            );
            cx.with_link(link, |link, io, _| link.fail(io, error));
        }
    }

    fn handle_failed(&mut self, cx: &mut Context, link: LinkId, error: &Error) {
        self.lanes.get_mut(link).into_iter().for_each(|lane| lane.is_cycling = false);
        for id in self.channels_on(link) {
            self.each_member(id, |_, member| {
                cx.subs.get_mut(member).into_iter().for_each(|sub| sub.fail(&mut cx.io, error.clone()))
            });
        }
    }

    fn handle_renewed(&mut self, cx: &mut Context, link: LinkId) {
        match self.lanes.get_mut(link) {
            Some(lane) if lane.is_ready && self.description.reauth.is_some() => {
                self.log_in(cx, link, Purpose::Reauth)
            }
            Some(lane) => lane.wants_cycle = true,
            None => {}
        }
    }

    fn handle_reply(&mut self, cx: &mut Context, call: CallId, answer: Answer) {
        if let Some(id) = self.channels.find(|channel| channel.page.call == Some(call)) {
            self.handle_page(cx, id, answer);
        }
    }

    fn tick(&mut self, cx: &mut Context) {
        self.channels.ids().into_iter().for_each(|id| self.tick_channel(cx, id));
        for id in self.lanes.ids() {
            self.tick_lane(cx, id);
            self.tick_refresh(cx, id);
            let is_ready = self.lanes.get(id).is_some_and(|lane| lane.is_ready);
            let is_restoring = |channel: &Channel| channel.link == id && channel.phase == Phase::Asked;
            let Some(link) = cx.links.get_mut(id) else { continue };
            link.restored |= is_ready && (link.restored || !self.channels.values().any(is_restoring));
            if link.is_throttled()
                && self
                    .sole_reader(id)
                    .and_then(|sub| cx.subs.get_mut(sub))
                    .is_none_or(Subscription::wants_more)
            {
                link.unsuspend(&mut cx.io);
                self.restart_silence(cx, id);
            }
            // A subscription made after the link gave up would wait for ever.
            let failure = cx.links.get(id).and_then(|link| link.failure().cloned());
            failure.inspect(|error| self.handle_failed(cx, id, error));
        }
        self.tick_outgoing(cx);
        self.tick_caught_up(cx);
    }

    fn request(&mut self, cx: &mut Context, id: RequestId, name: &str, args: Fields) -> Immediate {
        if name == "call" { self.call(cx, id, args) } else { Err(unknown_request(name)) }
    }

    fn cancel(&mut self, cx: &mut Context, request: Option<RequestId>) {
        self.cancel_calls(cx, request);
    }

    fn adopt_write(&mut self, cx: &mut Context, write: WriteId) {
        if let Err(error) = self.adopt(cx, write) {
            cx.writes.finish(&mut cx.io, write, Err(error));
        }
    }
}
