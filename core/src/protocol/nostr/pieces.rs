//! The pieces of a Nostr client that are woken by themselves.

use crate::api::{RequestId, SubId};
use crate::protocol::seam::Context;
use crate::runtime::{LinkId, Part, WriteId};

/// Those that are awake run in this order.
#[derive(Clone, Copy)]
pub(super) enum Piece {
    /// A relay's AUTH, and the deadlines of its requests.
    Deadlines(LinkId),
    /// The small queries that wait for others to share a request with.
    Merge,
    /// A subscription has changed, and takes its place in each relay's queues.
    Review(SubId),
    /// A publish that waits for the signer.
    Draft(RequestId),
    Publish(WriteId),
    /// A relay's live REQs, which go before its other requests.
    Feeds(LinkId),
    Sends(LinkId),
    Pages(LinkId),
    Count(RequestId),
    /// Whether a subscription has caught up, or a query is over.
    Progress(SubId),
}

impl Piece {
    pub fn part(self) -> Part {
        let (stage, id) = match self {
            Self::Deadlines(id) => (0, id),
            Self::Merge => (1, 0),
            Self::Review(id) => (2, id),
            Self::Draft(id) => (3, id),
            Self::Publish(id) => (4, id),
            Self::Feeds(id) => (5, id),
            Self::Sends(id) => (6, id),
            Self::Pages(id) => (7, id),
            Self::Count(id) => (8, id),
            Self::Progress(id) => (9, id),
        };
        Part { stage, id }
    }

    pub fn of(Part { stage, id }: Part) -> Self {
        match stage {
            0 => Self::Deadlines(id),
            1 => Self::Merge,
            2 => Self::Review(id),
            3 => Self::Draft(id),
            4 => Self::Publish(id),
            5 => Self::Feeds(id),
            6 => Self::Sends(id),
            7 => Self::Pages(id),
            8 => Self::Count(id),
            _ => Self::Progress(id),
        }
    }

    pub fn wake(self, cx: &mut Context) {
        cx.wake(self.part());
    }
}

pub(super) fn wake_relay(cx: &mut Context, link: LinkId) {
    [Piece::Deadlines, Piece::Feeds, Piece::Sends, Piece::Pages]
        .into_iter()
        .for_each(|piece| piece(link).wake(cx));
}

pub(super) fn wake_sub(cx: &mut Context, sub: SubId) {
    Piece::Review(sub).wake(cx);
    Piece::Progress(sub).wake(cx);
}
