//! What the end of a socket or a refused dial means for the topics on it.

use super::asked::Blame;
use super::channel::Channel;
use super::channels::Channels;
use super::topic_state::Phase;
use super::work::Work;
use crate::api::{Close, Error, ErrorCode};

const NO_CONTENT: u16 = 204;
const GONE: u16 = 410;

/// `failure` is the close, unless the client chose it.
pub(super) fn handle_down(channels: &mut Channels, work: &mut Work, failure: Option<&Close>) {
    let is_known_to_server = failure.is_some_and(|close| close.code != Close::NO_CODE);
    let heard = work.cx.view_link(work.lane.link()).map(|link| link.last_heard());
    work.lane.standby.note_down(work.lane.trail.place().epoch.clone(), heard.filter(|_| !is_known_to_server));
    let error = Error::new(ErrorCode::ConnectionLost, "the connection ended").at(&work.setup.server);
    work.lane.close(&mut work.cx, &error);
    channels.note_new_socket();
    let refusal = failure.and_then(|close| {
        work.lane.note_failure();
        blame_close(channels, work, close);
        weigh_status(channels, work, close).or_else(|| fatal_close(work, close))
    });
    channels.edit_all(work, |channel, work| channel.handle_down(work, failure.is_some()));
    if let Some(error) = refusal {
        work.link().fail(error);
    }
}

fn fatal_close(work: &Work, close: &Close) -> Option<Error> {
    let what = work
        .setup
        .wire
        .is_fatal_close(close.code)
        .then(|| format!("the server closed with fatal code {}", close.code))?;
    Some(Error::because(ErrorCode::Refused, &what, &close.reason))
}

/// Keeps the next connection from asking for what may have ended this one.
fn blame_close(channels: &mut Channels, work: &mut Work, close: &Close) {
    if work.cx.view_link(work.lane.link()).is_some_and(|link| link.is_blocked_by_a_frame()) {
        channels.edit_all(work, Channel::skip_replay);
    }
    // A bare reset says that the network failed, unless it comes between two topics' answers.
    let is_deliberate = !matches!(close.code, 1001 | 1006 | 1012) || channels.first_in(Phase::On).is_some();
    let has_others = channels.iter().nth(1).is_some();
    if let Some(suspect) =
        channels.first_in(Phase::Asked).filter(|_| has_others && is_deliberate && !close.is_oversized_frame())
    {
        channels.edit(work, suspect, |channel, work| channel.note_suspect_close(&work.cx));
    }
}

/// Acts on the HTTP status of a dial that was for one topic. Returns an error if no later dial can do better.
fn weigh_status(channels: &mut Channels, work: &mut Work, close: &Close) -> Option<Error> {
    let (status, owner) = (close.status?, channels.owner(work).filter(|_| work.setup.has_socket_per_topic)?);
    let is_event_stream = work.setup.address.is_event_stream();
    let blame = match status {
        GONE => Blame::Certain,
        _ if !is_event_stream => return None,
        NO_CONTENT => return channels.edit(work, owner, Channel::handle_end).and(None),
        401 | 403 if work.cx.settings().has_credentials => return None,
        408 | 425 | 429 | 500.. => return None,
        401 | 403 | ..=399 => Blame::None,
        _ => Blame::Possible,
    };
    if channels.edit(work, owner, |channel, work| channel.blame_cursor(work, blame))? == Blame::Certain {
        work.link().hurry();
        return None;
    }
    // A server that has served this subscription may only be starting up, or be behind a captive portal.
    let has_run = channels.get(owner)?.has_run();
    let what = format!("the server answered with HTTP {status} in place of an event stream");
    (is_event_stream && !has_run).then(|| Error::because(ErrorCode::Refused, &what, &close.reason))
}
