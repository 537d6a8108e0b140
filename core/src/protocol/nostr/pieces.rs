//! The pieces of a Nostr client that are woken by themselves.

use crate::api::{RequestId, SubId};
use crate::protocol::seam::Context;
use crate::runtime::{LinkId, Part, WriteId};

/// Those that are awake run in this order.
#[derive(Clone, Copy)]
pub(super) enum Piece {
    /// A relay's AUTH, and the deadlines of its requests.
    Deadlines(LinkId),
    /// A subscription has changed, and takes its place in each relay's queues.
    Review(SubId),
    /// A publish that waits for the signer.
    Draft(RequestId),
    Publish(WriteId),
    /// A relay's live REQs, which go before its other requests.
    Feeds(LinkId),
    Sends(LinkId),
    Pages(LinkId),
    /// Whether a subscription has caught up, or a query is over.
    Progress(SubId),
}

impl Piece {
    pub fn part(self) -> Part {
        let (stage, id) = match self {
            Self::Deadlines(id) => (0, id),
            Self::Review(id) => (1, id),
            Self::Draft(id) => (2, id),
            Self::Publish(id) => (3, id),
            Self::Feeds(id) => (4, id),
            Self::Sends(id) => (5, id),
            Self::Pages(id) => (6, id),
            Self::Progress(id) => (7, id),
        };
        Part { stage, id }
    }

    pub fn of(Part { stage, id }: Part) -> Self {
        match stage {
            0 => Self::Deadlines(id),
            1 => Self::Review(id),
            2 => Self::Draft(id),
            3 => Self::Publish(id),
            4 => Self::Feeds(id),
            5 => Self::Sends(id),
            6 => Self::Pages(id),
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
