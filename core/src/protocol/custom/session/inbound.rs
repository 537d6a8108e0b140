//! What a frame from the server is: a ping, an error, an answer or an event.

use super::lane::{Lane, exchange_for};
use super::requests::Awaited;
use crate::json::Indexed;
use crate::protocol::custom::description::{Exchange, Setup};
use crate::protocol::seam::Context;

pub(super) enum Inbound {
    /// It needs nothing more.
    Handled,
    /// With the request that it refuses, if it names one.
    Error(Option<Awaited>),
    Answer(Awaited),
    Event,
    /// Nothing in the description matches it.
    Unknown,
}

/// Answers the server's ping. Returns false if the frame is more than a sign of life.
pub(super) fn keep_house(cx: &mut Context, setup: &Setup, lane: &Lane, frame: &Indexed) -> bool {
    let wire = &setup.wire;
    if let Some((_, pong)) = wire.pong.as_ref().filter(|(ping, _)| ping.matches(frame)) {
        lane.send_or_fail(cx, setup, pong, &[]);
        return true;
    }
    wire.ignore.matches(frame) || wire.ping.as_ref().is_some_and(|ping| ping.reply.matches(frame))
}

/// Takes the request that the frame answers out of those that are awaited.
pub(super) fn classify(cx: &mut Context, setup: &Setup, lane: &mut Lane, frame: &Indexed) -> Inbound {
    let wire = &setup.wire;
    if keep_house(cx, setup, lane, frame) {
        return Inbound::Handled;
    }
    let (is_error, is_marked_event) = (wire.error.when.matches(frame), wire.event.when.matches(frame));
    let reply_id = wire.reply_id.find(frame).filter(|_| !is_marked_event);
    let request = match reply_id {
        // A template may put the number inside a string.
        Some(id) => id.to_text().trim_matches(|character: char| !character.is_ascii_digit()).parse().ok(),
        None if is_error => None,
        None => oldest_answered_by(setup, lane, frame),
    };
    match request.and_then(|request| lane.edit_requests(cx).remove(request)) {
        awaited if is_error => Inbound::Error(awaited),
        Some(awaited) => Inbound::Answer(awaited),
        None if is_marked_event => Inbound::Event,
        // It answers something that is no longer waited for.
        None if reply_id.is_some() || wire.exchanges().any(|exchange| exchange.reply.matches(frame)) => {
            Inbound::Handled
        }
        None if wire.event.when.is_set() => Inbound::Unknown,
        None => Inbound::Event,
    }
}

/// Each exchange reads the frame once, however many requests are waiting.
fn oldest_answered_by(setup: &Setup, lane: &Lane, frame: &Indexed) -> Option<u32> {
    let _ = lane.requests().iter().next()?;
    let fits = setup.wire.exchanges().map(|exchange| (exchange, exchange.reply.fit(frame)));
    let fits: Vec<_> = fits.filter(|(_, fit)| fit.is_possible()).collect();
    let is_answered = |awaited: &Awaited| {
        let is_own =
            |exchange: &Exchange| exchange_for(setup, awaited).is_some_and(|own| std::ptr::eq(own, exchange));
        fits.iter().any(|(exchange, fit)| is_own(exchange) && fit.answers(awaited.topic.as_deref()))
    };
    lane.requests()
        .iter()
        .take_while(|_| !fits.is_empty())
        .find(|(_, awaited)| is_answered(awaited))
        .map(|(id, _)| id)
}
