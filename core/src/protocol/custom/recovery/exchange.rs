//! What a stream and the channel that carries its topic tell each other.

use super::sequence::Hole;
use crate::json::{Indexed, Json};
use crate::protocol::custom::description::{Event, Exchange, Setup};
use crate::protocol::seam::Context;
use crate::storage::stored::custom::Cursor;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flow {
    /// It takes nothing until its topic is subscribed for it.
    Joining,
    On,
    /// The buffer filled, and events are passing it by.
    Throttled,
    /// The server has said that the topic has no more events, and it has had them all.
    Ended,
}

impl Flow {
    pub fn wants_events(self) -> bool {
        matches!(self, Self::Joining | Self::On)
    }
}

/// How an event came.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arrival {
    Paged,
    /// On the socket, before the server had confirmed the subscribe.
    Early,
    Subscribed,
}

/// What a stream needs of its channel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    Nothing,
    /// A new subscribe, from the cursors as they are now.
    Restart,
    /// The same after a silence, which may be only for a look at the topic's past.
    SubscribeAgain,
    Page(Hole),
}

impl Need {
    pub(super) fn restart_if(must_restart: bool) -> Self {
        if must_restart { Self::Restart } else { Self::Nothing }
    }
}

/// What a channel has asked the server for.
#[derive(Clone, Copy)]
pub(crate) struct Resume<'a> {
    pub asked: Option<&'a Cursor>,
    /// The rank of the member that is furthest behind, which was not asked for if the server had refused it.
    pub wanted: Option<u128>,
}

/// The server's answer to a subscribe.
pub(crate) struct Subscribed {
    pub head: Option<Cursor>,
    /// The description says where the head is, so an answer without one is of an empty topic.
    pub is_head_described: bool,
    pub has_events: bool,
    pub could_not_resume: bool,
    pub has_no_history: bool,
    /// The rank that the subscribe asked for.
    pub asked: Option<u128>,
}

impl Subscribed {
    /// Returns the events in the answer too.
    pub fn read(cx: &mut Context, setup: &Setup, exchange: &Exchange, frame: &Indexed) -> (Self, Vec<Event>) {
        let rows = exchange.events.find(frame).and_then(Json::items).unwrap_or_default();
        let events: Vec<_> =
            rows.into_iter().map(|row| setup.read_row(cx, &Indexed::new(row), None)).collect();
        let head = exchange.head.find(frame).map(|head| setup.wire.cursor.read(head));
        // Some servers name the cursor that they resumed from in place of the head.
        let last = events.last().and_then(|event| event.cursor.clone()).filter(|_| exchange.head.is_set());
        let answer = Self {
            head: last.filter(|last| last.rank > head.as_ref().and_then(|head| head.rank)).or(head),
            is_head_described: exchange.head.is_set(),
            has_events: !events.is_empty(),
            could_not_resume: exchange.gap.matches(frame),
            has_no_history: exchange.no_history.matches(frame),
            asked: None,
        };
        (answer, events)
    }
}
