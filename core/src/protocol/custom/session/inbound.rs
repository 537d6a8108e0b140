//! What a frame from the server is: a ping, an error, an answer or an event.

use super::lane::{Lane, exchange_for};
use super::requests::Awaited;
use crate::json::{Indexed, Json};
use crate::protocol::custom::description::{EventShape, Exchange, Setup};
use crate::protocol::seam::Context;

pub(super) enum Inbound<'a> {
    /// It needs nothing more.
    Handled,
    Greeting,
    /// With the request that it refuses, if it names one.
    Error(Option<Awaited>),
    Answer(Awaited),
    Event(&'a EventShape),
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

/// The `{id}` that a frame names. A template may have put the number inside a string.
pub(super) fn read_id(id: Json) -> Option<u32> {
    id.to_text().trim_matches(|character: char| !character.is_ascii_digit()).parse().ok()
}

/// Takes the request that the frame answers out of those that are awaited.
pub(super) fn classify<'a>(
    cx: &mut Context,
    setup: &'a Setup,
    lane: &mut Lane,
    frame: &Indexed,
) -> Inbound<'a> {
    let wire = &setup.wire;
    let is_greeting = wire.greeting.matches(frame);
    if is_greeting && lane.note_greeting() {
        return Inbound::Greeting;
    } else if keep_house(cx, setup, lane, frame) {
        return Inbound::Handled;
    }
    let (is_error, shape) = (wire.error.when.matches(frame), wire.recognise(frame));
    // An event's own id is no request's, but a snapshot may be the answer to one.
    let reply_id =
        wire.reply_id.find(frame).filter(|_| shape.is_none_or(|shape| shape.snapshot.matches(frame)));
    let request = match reply_id {
        Some(id) => read_id(id),
        None if is_error => None,
        None => oldest_answered_by(setup, lane, frame),
    };
    match (request.and_then(|request| lane.edit_requests(cx).remove(request)), shape) {
        (awaited, _) if is_error => Inbound::Error(awaited),
        (Some(awaited), _) => Inbound::Answer(awaited),
        (None, Some(shape)) => Inbound::Event(shape),
        // It answers something that is no longer waited for.
        _ if reply_id.is_some() || wire.exchanges().any(|exchange| exchange.reply.matches(frame)) => {
            Inbound::Handled
        }
        _ if is_greeting || wire.is_signal(frame) => Inbound::Handled,
        _ => wire.catch_all().map_or(Inbound::Unknown, Inbound::Event),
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
