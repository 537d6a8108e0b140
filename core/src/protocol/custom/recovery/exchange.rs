//! What a stream and the channel that carries its topic tell each other.

use super::sequence::Hole;
use crate::storage::stored::custom::Cursor;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flow {
    /// It takes nothing until its topic is subscribed for it.
    Joining,
    On,
    /// The buffer filled, and events are passing it by.
    Throttled,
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
}
