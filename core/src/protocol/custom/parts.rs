//! The pieces of a custom client that are woken by themselves.

use crate::api::SubId;
use crate::runtime::{LinkId, Part};

/// One topic on one socket.
pub(super) type ChannelId = u32;

/// Those that are awake run in this order.
#[derive(Clone, Copy)]
pub(super) enum Piece {
    Channel(ChannelId),
    Socket(LinkId),
    Calls,
    Subscriber(SubId),
}

impl Piece {
    pub fn part(self) -> Part {
        let (stage, id) = match self {
            Self::Channel(id) => (0, id),
            Self::Socket(id) => (1, id),
            Self::Calls => (2, 0),
            Self::Subscriber(id) => (3, id),
        };
        Part { stage, id }
    }

    pub fn of(Part { stage, id }: Part) -> Self {
        match stage {
            0 => Self::Channel(id),
            1 => Self::Socket(id),
            2 => Self::Calls,
            _ => Self::Subscriber(id),
        }
    }
}
