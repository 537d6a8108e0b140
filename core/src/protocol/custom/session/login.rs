//! From an open socket to a logged-in one: the greeting, the heartbeat, and the login with or without a cursor.

use super::channel::Channel;
use super::channels::Channels;
use super::lane::Sent;
use super::requests::{Awaited, Purpose};
use super::work::Work;
use crate::json::Indexed;
use crate::protocol::custom::description::{Beat, Exchange, Values};
use crate::protocol::custom::parts::ChannelId;
use crate::storage::stored::custom::Place;

pub(super) fn handle_opened(channels: &mut Channels, work: &mut Work) {
    let is_reused = work.cx.view_link(work.lane.link()).is_some_and(|link| link.reconnects() > 0);
    if work.cx.settings().leave_open && is_reused {
        channels.edit_all(work, Channel::send_unsubscribe);
    }
    keep_beat(work, work.setup.wire.heartbeat.fixed());
    match work.setup.wire.greeting.is_set() {
        true => work.lane.await_greeting(&mut work.cx, work.setup),
        false => log_in(channels, work),
    }
}

pub(super) fn handle_greeting(channels: &mut Channels, work: &mut Work, frame: &Indexed) {
    keep_beat(work, work.setup.wire.heartbeat.read(frame));
    log_in(channels, work);
    work.cx.review_footings();
}

pub(super) fn handle_renewed(work: &mut Work) {
    match work.lane.is_logged_in() && work.setup.wire.reauth.is_some() {
        true => _ = send(work, Purpose::Reauth, &[]),
        false => work.want_cycle(),
    }
}

fn keep_beat(work: &mut Work, beat: Option<Beat>) {
    let Some(Beat { interval_ms, timeout_ms }) = beat else { return };
    let patience_ms = interval_ms + timeout_ms.unwrap_or(work.setup.timeout_ms);
    match work.setup.wire.ping {
        Some(_) => work.link().probe_every(interval_ms),
        None => work.link().expect_life_within(patience_ms),
    }
    if work.setup.wire.heartbeat.blocks_resume() {
        work.lane.standby.set_patience(patience_ms);
    }
}

/// The channel whose cursor goes into the login.
pub(super) fn resumed_channel(channels: &Channels, work: &Work) -> Option<ChannelId> {
    channels.whole().filter(|_| work.setup.resumes_at_login)
}

fn log_in(channels: &mut Channels, work: &mut Work) {
    let resumed = resumed_channel(channels, work);
    if let Some(id) = resumed {
        channels.edit(work, id, Channel::ask_at_login);
    }
    let whole = channels.whole().filter(|_| work.setup.is_per_connection).and_then(|id| channels.get(id));
    let is_asked = resumed.is_some() || work.setup.has_socket_per_topic;
    let asked =
        whole.filter(|_| is_asked).map_or_else(Place::default, |channel| channel.asked().place().clone());
    work.lane.trail.begin(&asked);
    work.lane.standby.note_login(work.cx.now(), &asked);
    let purpose = if resumed.is_some() && asked.cursor.is_some() { Purpose::Resume } else { Purpose::Hello };
    let is_done = match whole.filter(|_| is_asked) {
        Some(channel) => channel.with_values(|values| send(work, purpose, values)),
        None => send(work, purpose, &[]),
    };
    if let Some(id) = resumed.filter(|_| is_done) {
        channels.edit(work, id, Channel::send_subscribe);
    }
}

/// Returns true if the socket is logged in without an answer.
fn send(work: &mut Work, purpose: Purpose, values: &Values) -> bool {
    let awaited = Awaited::new(purpose, "", None, work.cx.after(work.setup.timeout_ms));
    match work.lane.ask(&mut work.cx, work.setup, awaited, values) {
        Ok(Sent::Awaited(_)) => return false,
        Ok(_) => work.lane.set_logged_in(&mut work.cx),
        Err(error) => work.link().fail(error),
    }
    work.link().is_open()
}

pub(super) fn handle_answer(channels: &mut Channels, work: &mut Work, exchange: &Exchange, frame: &Indexed) {
    keep_beat(work, work.setup.wire.heartbeat.read(frame));
    work.lane.set_logged_in(&mut work.cx);
    work.lane.standby.note_answer();
    let epoch = exchange.epoch.find(frame).map(|epoch| epoch.raw().to_owned());
    let is_new_session = exchange.epoch.is_set() && work.lane.trail.set_epoch(epoch.clone());
    if exchange.gap.matches(frame) {
        work.lane.trail.set_cursor(work.setup, &mut None);
    }
    let resumed = resumed_channel(channels, work)
        .and_then(|id| channels.get(id).filter(|it| it.is_asked()).and(Some(id)));
    let Some(id) = resumed else {
        return channels.edit_all(work, |channel, _| channel.set_login_epoch(epoch.clone()));
    };
    channels.edit(work, id, |channel, work| {
        if is_new_session && work.lane.standby.note_refusal() {
            return channel.stand_by(work);
        }
        match work.lane.standby.finish().filter(|_| is_new_session) {
            Some(spare) => channel.go_on_from(work, &spare),
            None => channel.handle_logged_in(work, exchange, frame, is_new_session && epoch.is_none()),
        }
    });
}
