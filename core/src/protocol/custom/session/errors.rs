//! Whom an error concerns: one from the server, a missing answer, or a frame that the app's codec threw on.

use super::asked::Blame;
use super::channels::Channels;
use super::inbound::read_id;
use super::login::resumed_channel;
use super::requests::{Awaited, Purpose};
use super::topic_state::Phase;
use super::work::Work;
use crate::api::{Error, ErrorCode};
use crate::collections::fingerprint;
use crate::json::Indexed;

/// `purpose` is that of the request which the error answers.
pub(super) fn handle_error(
    channels: &mut Channels,
    work: &mut Work,
    frame: &Indexed,
    purpose: Option<Purpose>,
) {
    let (setup, shape) = (work.setup, &work.setup.wire.error);
    let is_fatal = shape.fatal.matches(frame);
    let blame = match shape.gap.matches(frame) {
        true => Blame::Certain,
        false if shape.maybe_gap.matches(frame) => Blame::Possible,
        false => Blame::None,
    };
    let code = if is_fatal { ErrorCode::Refused } else { ErrorCode::ServerError };
    let words = shape.message.find(frame).unwrap_or(**frame).to_text();
    let error = Error::because(code, "the server sent an error", &words).at(&setup.server);

    let routed = setup.wire.subscribe_id.find(frame).map(|id| read_id(id).and_then(|id| work.lane.route(id)));
    let named = routed.or_else(|| shape.topic.find(frame).map(|topic| channels.of_topic(&topic.to_text())));
    let is_for_login =
        matches!(purpose, Some(Purpose::Hello | Purpose::Resume)) || purpose.is_none() && named.is_none();
    if let Some(id) = resumed_channel(channels, work).filter(|_| is_for_login && blame != Blame::None) {
        match channels.edit(work, id, |channel, work| channel.blame_cursor(work, blame)) {
            Some(Blame::Certain) => return handle_reconnect(work),
            Some(Blame::Possible) => return work.lane.fail_login(&mut work.cx, setup, error),
            _ if work.lane.is_logged_in() && blame == Blame::Certain => return work.link().reset(error),
            _ => {}
        }
    }
    let alone = channels.owner(work).or(channels.whole().filter(|_| setup.is_per_connection));
    let alone = alone.filter(|_| blame == Blame::Certain && !setup.resumes_at_login);
    match (purpose, named.or(alone.map(Some))) {
        (Some(Purpose::Subscribe(id)), _) | (None, Some(Some(id))) => {
            channels.edit(work, id, |channel, work| channel.handle_error(work, error, blame));
        }
        (Some(Purpose::Refresh(id)), _) => {
            channels.edit(work, id, |channel, work| channel.handle_refreshed(work, Err(&error)));
        }
        (Some(Purpose::Call(caller)), _) => caller.finish(&mut work.cx, Err(error)),
        // It is about a subscribe that is over.
        (None, Some(None)) if routed.is_some() => {}
        (None, Some(None)) => work.cx.report(error),
        // The server may only be unable to renew, and the next login will tell.
        (Some(Purpose::Reauth), _) => work.lane.fail_login(&mut work.cx, setup, error),
        _ if is_fatal => work.link().fail(error),
        (None, None) if work.lane.is_logged_in() => work.cx.report(error),
        _ => work.lane.fail_login(&mut work.cx, setup, error),
    }
}

/// The server asks for a new connection. One that asks again at once gets the usual backoff.
pub(super) fn handle_reconnect(work: &mut Work) {
    match work.lane.note_reconnect(&work.cx) {
        true => work
            .link()
            .reset(Error::new(ErrorCode::ConnectionLost, "the server keeps asking for a new connection")),
        false => work.want_cycle(),
    }
}

pub(super) fn handle_timeout(channels: &mut Channels, work: &mut Work, late: &Awaited) {
    let error = Error::new(ErrorCode::Timeout, "the server did not answer in time");
    match late.purpose {
        // The socket serves other topics, and the watchdog finds out if it is dead.
        Purpose::Subscribe(id) if channels.first_in(Phase::On).is_some() => {
            let error = error.at(&work.setup.server);
            channels.edit(work, id, |channel, work| channel.handle_error(work, error, Blame::None));
        }
        Purpose::Refresh(id) => {
            _ = channels.edit(work, id, |channel, work| channel.handle_refreshed(work, Err(&error)))
        }
        Purpose::Call(_) => late.give_up(&mut work.cx, &error),
        // Many requests that time out together are one failure.
        _ if !work.link().is_open() => {}
        _ => work.link().reset(error),
    }
}

/// The frame was never sent, and would fare no better next time.
pub(super) fn handle_not_encoded(channels: &mut Channels, work: &mut Work, frame: &str, words: &str) {
    let error = Error::because(ErrorCode::HostFailed, "the codec could not encode a frame", words)
        .at(&work.setup.server);
    let sent = Some(fingerprint(frame));
    let id = work.lane.requests().iter().find(|(_, awaited)| awaited.sent == sent).map(|(id, _)| id);
    match id.and_then(|id| work.lane.edit_requests(&mut work.cx).remove(id)).map(|awaited| awaited.purpose) {
        Some(Purpose::Call(caller)) => caller.finish(&mut work.cx, Err(error)),
        Some(Purpose::Refresh(id)) => {
            _ = channels.edit(work, id, |channel, work| channel.handle_refreshed(work, Err(&error)))
        }
        Some(Purpose::Subscribe(id)) => {
            _ = channels.edit(work, id, |channel, work| channel.fail(work, &error))
        }
        Some(Purpose::Hello | Purpose::Resume | Purpose::Reauth) => work.link().fail(error),
        None => work.cx.report(error),
    }
}
