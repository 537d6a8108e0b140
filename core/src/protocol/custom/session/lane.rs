//! Sending on one socket: its login, its frames, and replacing it without cutting a call short.

use super::requests::{Awaited, Purpose, Requests};
use super::standby::Standby;
use super::trail::Trail;
use crate::api::{Error, ErrorCode, LogEntry, Now, Result};
use crate::collections::{Table, fingerprint};
use crate::protocol::custom::description::{Exchange, Setup, Template, Values, as_values, position_values};
use crate::protocol::custom::parts::{ChannelId, Piece};
use crate::protocol::seam::Context;
use crate::runtime::LinkId;

/// After so many failures in a row, `caughtUp` no longer waits for a topic.
pub(super) const REFUSALS: u32 = 2;
/// A server may explain a failed login first, and then close with a fatal code.
const CLOSE_WAIT_MS: u64 = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// It is down, or has not logged in.
    Out,
    /// It is down for a moment by the client's own choice, so calls wait for it.
    Cycling,
    LoggedIn,
}

/// What became of a request, with the `{id}` that it had.
#[derive(Clone, Copy)]
pub(super) enum Sent {
    /// The wire has no frame for it.
    Nothing,
    Unawaited(u32),
    Awaited(u32),
}

pub(crate) struct Lane {
    link: LinkId,
    /// Otherwise it exists for one topic alone.
    is_shared: bool,
    state: State,
    /// A new socket is needed, as soon as no call is in flight.
    wants_cycle: bool,
    /// When to drop the socket, and why.
    failed_login: Option<(u64, Error)>,
    /// Until when the server may take over its greeting.
    greeting_by: Option<u64>,
    /// When the server last asked for a new connection.
    reconnected_at: Option<Now>,
    requests: Requests,
    /// The topic of each subscribe that is in force, by its `{id}`.
    routes: Table<ChannelId>,
    pub(super) trail: Trail,
    pub(super) standby: Standby,
}

pub(super) fn exchange_for<'a>(setup: &'a Setup, awaited: &Awaited) -> Option<&'a Exchange> {
    match awaited.purpose {
        Purpose::Hello => setup.wire.hello.as_ref(),
        Purpose::Resume => setup.wire.resume.as_ref().or(setup.wire.hello.as_ref()),
        Purpose::Reauth => setup.wire.reauth.as_ref(),
        Purpose::Subscribe(_) => setup.wire.subscribe.as_ref(),
        Purpose::Refresh(_) | Purpose::Call(_) => setup.wire.calls.get(&awaited.call),
    }
}

impl Lane {
    pub(super) fn new(link: LinkId, is_shared: bool) -> Self {
        Self {
            link,
            is_shared,
            state: State::Out,
            wants_cycle: false,
            failed_login: None,
            greeting_by: None,
            reconnected_at: None,
            requests: Requests::default(),
            routes: Table::default(),
            trail: Trail::default(),
            standby: Standby::default(),
        }
    }

    pub fn link(&self) -> LinkId {
        self.link
    }

    pub fn is_shared(&self) -> bool {
        self.is_shared
    }

    pub fn is_logged_in(&self) -> bool {
        self.state == State::LoggedIn
    }

    /// Whether new requests may be sent on it.
    pub fn is_usable(&self) -> bool {
        self.is_logged_in() && !self.wants_cycle
    }

    /// Whether a call is worth holding for it.
    pub fn is_up_or_cycling(&self) -> bool {
        self.state != State::Out
    }

    /// Whether it serves one topic, and has failed to connect more often than this.
    pub(super) fn has_failed_alone(&self, cx: &Context, times: u32) -> bool {
        !self.is_shared && cx.view_link(self.link).is_some_and(|link| link.attempt() > times)
    }

    pub(super) fn requests(&self) -> &Requests {
        &self.requests
    }

    /// Whatever changes them may let the socket go on.
    pub(super) fn edit_requests(&mut self, cx: &mut Context) -> &mut Requests {
        self.wake(cx);
        &mut self.requests
    }

    pub(super) fn take_late(&mut self, cx: &mut Context) -> Option<Awaited> {
        self.requests.take_late(cx)
    }

    pub(super) fn wake(&self, cx: &mut Context) {
        cx.wake(Piece::Socket(self.link).part());
    }

    pub(super) fn route(&self, id: u32) -> Option<ChannelId> {
        self.routes.get(id).copied()
    }

    pub(super) fn reroute(&mut self, old: Option<u32>, new: Option<u32>, channel: ChannelId) {
        old.and_then(|id| self.routes.remove(id));
        new.inspect(|id| self.routes.insert(*id, channel));
    }

    /// These values, then the server's, those of the credentials, and the client's.
    pub(super) fn values<'a>(
        &'a self,
        cx: &'a Context,
        setup: &'a Setup,
        own: &Values<'a>,
    ) -> Vec<(&'a str, &'a str)> {
        let place = self.trail.place();
        let position = position_values(place).into_iter().filter(|_| setup.is_per_connection);
        let remembered = place.notes.remembered.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let given =
            cx.view_link(self.link).into_iter().flat_map(|link| as_values(link.credentials().values()));
        let not_yet = setup.wire.remember.iter().map(|(name, _)| (name.as_str(), ""));
        own.iter()
            .copied()
            .chain(position)
            .chain(remembered)
            .chain(given)
            .chain(as_values(&setup.values))
            .chain(not_yet)
            .collect()
    }

    /// Sends a frame. Returns the `{id}` that it had, and its fingerprint if it goes through a codec.
    fn send(
        &self,
        cx: &mut Context,
        setup: &Setup,
        template: &Template,
        own: &Values,
    ) -> Result<(u32, Option<u128>)> {
        let id = cx.fresh_id();
        let frame = template.render(&self.values(cx, setup, &[&[("id", &*id.to_string())], own].concat()))?;
        let sent = setup.has_codec.then(|| fingerprint(&frame));
        let message = if setup.has_codec { Ok(frame) } else { setup.wire.framing.write(frame) };
        cx.link(self.link).send(message.map_err(|problem| template.error(problem))?);
        Ok((id, sent))
    }

    /// For the frames that keep a connection going. One that cannot be written never will be.
    pub(super) fn send_or_fail(&self, cx: &mut Context, setup: &Setup, template: &Template, own: &Values) {
        if let Err(error) = self.send(cx, setup, template, own) {
            cx.link(self.link).fail(error);
        }
    }

    /// Sends the exchange for a purpose.
    pub(super) fn ask(
        &mut self,
        cx: &mut Context,
        setup: &Setup,
        awaited: Awaited,
        own: &Values,
    ) -> Result<Sent> {
        let Some(exchange) = exchange_for(setup, &awaited) else { return Ok(Sent::Nothing) };
        let (id, sent) = self.send(cx, setup, &exchange.send, own)?;
        cx.log(|| LogEntry::request(&setup.server, awaited.name(), Some(id.to_string())));
        let is_unanswered = !exchange.is_awaited;
        if is_unanswered && !(setup.has_codec && matches!(awaited.purpose, Purpose::Call(_))) {
            return Ok(Sent::Unawaited(id));
        }
        let deadline = if is_unanswered { cx.after(1) } else { awaited.deadline };
        self.edit_requests(cx).insert(id, Awaited { sent, is_unanswered, deadline, ..awaited });
        Ok(Sent::Awaited(id))
    }

    pub(super) fn await_greeting(&mut self, cx: &mut Context, setup: &Setup) {
        self.greeting_by = Some(cx.after(setup.timeout_ms));
        self.wake(cx);
    }

    pub(super) fn awaits_greeting(&self) -> bool {
        self.greeting_by.is_some()
    }

    /// Returns whether it was awaited.
    pub(super) fn note_greeting(&mut self) -> bool {
        self.greeting_by.take().is_some()
    }

    pub(super) fn set_logged_in(&mut self, cx: &mut Context) {
        self.state = State::LoggedIn;
        self.wake(cx);
    }

    pub(super) fn fail_login(&mut self, cx: &mut Context, setup: &Setup, error: Error) {
        let wait_ms = if setup.wire.fatal_close_codes.is_empty() { 0 } else { CLOSE_WAIT_MS };
        self.failed_login.get_or_insert((cx.after(wait_ms), error));
        self.wake(cx);
    }

    /// Drops the socket once a failed login or a missing greeting has had its time. Returns whether it did.
    pub(super) fn watch_login(&mut self, cx: &mut Context) -> bool {
        let failed = self.failed_login.take_if(|(at, _)| cx.due("the close after a failed login", *at));
        let is_late = self.greeting_by.take_if(|at| cx.due("the server's greeting", *at)).is_some();
        let late =
            is_late.then(|| Error::new(ErrorCode::Timeout, "the server's greeting did not come in time"));
        failed.map(|(_, error)| error).or(late).map(|error| cx.link(self.link).reset(error)).is_some()
    }

    /// The server asks for a new connection. Returns whether it has only just had one.
    pub(super) fn note_reconnect(&mut self, cx: &Context) -> bool {
        let before = self.reconnected_at.replace(cx.now());
        !self.wants_cycle
            && before.is_some_and(|at| cx.now().since(at) < cx.settings().retry.stable_after_ms())
    }

    pub(super) fn want_cycle(&mut self, cx: &mut Context) {
        self.wants_cycle = true;
        self.wake(cx);
    }

    pub(super) fn cycle_if_wanted(&mut self, cx: &mut Context) {
        if self.wants_cycle && !self.requests.has_calls() {
            (self.wants_cycle, self.state) = (false, State::Cycling);
            cx.link(self.link).cycle(0);
        }
    }

    /// Ends every wait on a socket that has gone.
    pub(super) fn close(&mut self, cx: &mut Context, error: &Error) {
        (self.wants_cycle, self.greeting_by) = (false, None);
        if self.is_logged_in() {
            self.state = State::Out;
        }
        if let Some((_, error)) = self.failed_login.take() {
            cx.report(error);
        }
        for (_, awaited) in std::mem::take(self.edit_requests(cx)).iter() {
            awaited.give_up(cx, error);
        }
    }

    /// The socket is not coming straight back.
    pub(super) fn note_failure(&mut self) {
        if self.state == State::Cycling {
            self.state = State::Out;
        }
    }
}
