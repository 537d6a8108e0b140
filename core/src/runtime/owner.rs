//! Who can be woken, and in what order.

use crate::api::SubId;

/// One connection to a server, through all of its sockets.
pub type LinkId = u32;
/// One write, from the app's call to its result.
pub type WriteId = u32;

/// A piece of a protocol that is woken by itself and has its own timer, such as one topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    /// What kind of piece it is. When several are awake, a lower stage runs first.
    pub stage: u8,
    /// Which one of that kind.
    pub id: u32,
}

/// The owner of a timer, a socket or a call to the host. Those that are awake run in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    /// A subscription, an eraser or the results of writes: whatever holds a name in the store.
    Holder(SubId),
    Link(LinkId),
    Write(WriteId),
    /// The work on all writes at once: clearing them, and leaving them at a close.
    Outbox,
    Part(Part),
    /// A subscription's share of the status.
    Tally(SubId),
    /// A holder has something new to commit.
    Changes(SubId),
    Commits,
    Status,
    /// The statuses of all subscriptions, after a change to something that they share.
    Diagnosis,
}

impl Owner {
    /// A number that sorts owners in the order in which they run.
    pub fn key(self) -> u64 {
        let (kind, stage, id): (u64, u8, u32) = match self {
            Self::Holder(id) => (0, 0, id),
            Self::Link(id) => (1, 0, id),
            Self::Write(id) => (2, 0, id),
            Self::Outbox => (3, 0, 0),
            Self::Part(Part { stage, id }) => (4, stage, id),
            Self::Tally(id) => (5, 0, id),
            Self::Changes(id) => (6, 0, id),
            Self::Commits => (7, 0, 0),
            Self::Status => (8, 0, 0),
            Self::Diagnosis => (9, 0, 0),
        };
        kind << 40 | u64::from(stage) << 32 | u64::from(id)
    }

    pub fn from_key(key: u64) -> Self {
        let (stage, id) = ((key >> 32) as u8, key as u32);
        match key >> 40 {
            0 => Self::Holder(id),
            1 => Self::Link(id),
            2 => Self::Write(id),
            3 => Self::Outbox,
            4 => Self::Part(Part { stage, id }),
            5 => Self::Tally(id),
            6 => Self::Changes(id),
            7 => Self::Commits,
            8 => Self::Status,
            _ => Self::Diagnosis,
        }
    }
}
