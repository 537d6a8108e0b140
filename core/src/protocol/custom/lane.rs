//! One socket: its login, its requests that await a reply, and who may use it.

use super::Custom;
use super::channel::Phase;
use super::description::Exchange;
use super::template::{Template, Values};
use crate::connection::LinkId;
use crate::delivery::WriteId;
use crate::error::{Error, ErrorCode, Result};
use crate::io::RequestId;
use crate::protocol::Context;
use crate::table::Table;

pub(super) type ChannelId = u32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Hello,
    Reauth,
    Subscribe(ChannelId),
    Refresh(ChannelId),
    /// The app's own `read`.
    Read(RequestId),
    Write(WriteId),
}

pub(super) struct Awaited {
    pub purpose: Purpose,
    /// The call's name, for those that have one.
    pub call: String,
    pub topic: Option<String>,
    pub deadline: u64,
}

#[derive(Default)]
pub(super) struct Lane {
    /// It exists for this channel alone.
    pub owner: Option<ChannelId>,
    /// It is open and logged in.
    pub is_ready: bool,
    /// A topic can only be restarted on a new socket. That waits for the writes in flight.
    pub wants_cycle: bool,
    /// It is down for a moment by our own choice, so writes wait for it.
    pub is_cycling: bool,
    /// When to drop the socket, and why.
    pub failed_login: Option<(u64, Error)>,
    /// By the `{id}` that each was sent with.
    pub awaited: Table<Awaited>,
    pub last_refreshed: ChannelId,
}

impl Custom {
    pub(super) fn render(
        &self,
        cx: &Context,
        link: LinkId,
        template: &Template,
        own: &Values,
        as_url: bool,
    ) -> Result<String> {
        let given =
            cx.links.get(link).into_iter().flat_map(|link| &link.credentials.values).chain(&self.values);
        let values: Vec<_> =
            own.iter().copied().chain(given.map(|(name, value)| (&name[..], &value[..]))).collect();
        if as_url { template.render_url(&values) } else { template.render(&values) }
    }

    /// Sends a frame, and returns the `{id}` that it had.
    pub(super) fn send(
        &self,
        cx: &mut Context,
        link: LinkId,
        template: &Template,
        own: &Values,
    ) -> Result<u32> {
        let id = cx.io.fresh_id();
        let frame = self.render(cx, link, template, &[&[("id", &*id.to_string())], own].concat(), false)?;
        cx.send(link, frame);
        Ok(id)
    }

    /// For the frames that keep a connection going. One that cannot be written never will be.
    pub(super) fn send_or_fail(
        &self,
        cx: &mut Context,
        link: LinkId,
        template: &Template,
        own: &Values,
    ) -> Option<u32> {
        self.send(cx, link, template, own)
            .map_err(|error| cx.with_link(link, |link, io, _| link.fail(io, error)))
            .ok()
    }

    pub(super) fn exchange_for(&self, awaited: &Awaited) -> Option<&Exchange> {
        match awaited.purpose {
            Purpose::Hello => self.description.hello.as_ref(),
            Purpose::Reauth => self.description.reauth.as_ref(),
            Purpose::Subscribe(_) => self.description.subscribe.as_ref(),
            Purpose::Refresh(_) | Purpose::Read(_) | Purpose::Write(_) => {
                self.description.call(&awaited.call)
            }
        }
    }

    /// Sends the exchange for a purpose. Returns whether a reply is now awaited.
    pub(super) fn ask(
        &mut self,
        cx: &mut Context,
        link: LinkId,
        awaited: Awaited,
        own: &Values,
    ) -> Result<bool> {
        let Some(exchange) = self.exchange_for(&awaited) else { return Ok(false) };
        let id = self.send(cx, link, &exchange.send, own)?;
        let awaits = self.description.awaits(exchange);
        if let Some(lane) = self.lanes.get_mut(link).filter(|_| awaits) {
            lane.awaited.insert(id, awaited);
        }
        Ok(awaits)
    }

    pub(super) fn awaited(&self, cx: &mut Context, purpose: Purpose) -> Awaited {
        Awaited { purpose, call: String::new(), topic: None, deadline: cx.io.deadline(self.timeout_ms) }
    }

    pub(super) fn log_in(&mut self, cx: &mut Context, link: LinkId, purpose: Purpose) {
        let awaited = self.awaited(cx, purpose);
        match self.ask(cx, link, awaited, &[]) {
            Ok(true) => {}
            Ok(false) => self.set_ready(link),
            Err(error) => cx.with_link(link, |link, io, _| link.fail(io, error)),
        }
    }

    pub(super) fn set_ready(&mut self, link: LinkId) {
        if let Some(lane) = self.lanes.get_mut(link) {
            (lane.is_ready, lane.is_cycling) = (true, false);
        }
    }

    pub(super) fn tick_lane(&mut self, cx: &mut Context, link: LinkId) {
        let Some(lane) = self.lanes.get_mut(link) else { return };
        if let Some((_, error)) = lane.failed_login.take_if(|(at, _)| cx.io.due(*at)) {
            return cx.with_link(link, |link, io, settings| link.reset(io, settings, error));
        }
        let is_late = |id: &u32| lane.awaited.get(*id).is_some_and(|awaited| cx.io.due(awaited.deadline));
        let late: Vec<_> = lane.awaited.ids().into_iter().filter(is_late).collect();
        for awaited in late.into_iter().filter_map(|id| lane.awaited.remove(id)).collect::<Vec<_>>() {
            self.handle_unanswered(
                cx,
                link,
                &awaited,
                &Error::new(ErrorCode::Timeout, "the server did not answer in time"),
            );
        }

        let Some(lane) = self.lanes.get_mut(link) else { return };
        let is_apps = |awaited: &Awaited| matches!(awaited.purpose, Purpose::Write(_) | Purpose::Read(_));
        if lane.wants_cycle && !lane.awaited.values().any(is_apps) {
            (lane.wants_cycle, lane.is_cycling, lane.is_ready) = (false, true, false);
            cx.with_link(link, |link, io, _| link.cycle(io));
        }
    }

    pub(super) fn handle_unanswered(
        &mut self,
        cx: &mut Context,
        link: LinkId,
        awaited: &Awaited,
        error: &Error,
    ) {
        cx.io.replan = true;
        match awaited.purpose {
            // The socket serves other topics, and the watchdog finds out if it is dead.
            Purpose::Subscribe(id)
                if self.channels.values().any(|it| it.link == link && it.phase == Phase::On) =>
            {
                self.handle_topic_error(cx, id, error.clone().at(&self.server), false);
            }
            Purpose::Hello | Purpose::Reauth | Purpose::Subscribe(_) => {
                cx.with_link(link, |link, io, settings| link.reset(io, settings, error.clone()));
            }
            Purpose::Refresh(channel) => self.skip_refresh(cx, channel, error),
            Purpose::Read(request) => cx.io.done(request, Err(error.clone())),
            Purpose::Write(write) => {
                cx.writes.finish(&mut cx.io, write, Err(super::write::outcome_unknown(&error.message)))
            }
        }
    }

    /// Ends every wait on a socket that has gone.
    pub(super) fn close_lane(&mut self, cx: &mut Context, link: LinkId, error: &Error) {
        let Some(lane) = self.lanes.get_mut(link) else { return };
        (lane.is_ready, lane.wants_cycle) = (false, false);
        lane.failed_login.take().into_iter().for_each(|(_, error)| cx.io.report(error));
        for awaited in std::mem::take(&mut lane.awaited).values() {
            if matches!(awaited.purpose, Purpose::Read(_) | Purpose::Write(_)) {
                self.handle_unanswered(cx, link, awaited, error);
            }
        }
    }
}
