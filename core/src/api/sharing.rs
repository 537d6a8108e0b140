//! How several clients share one set of sockets, such as those of a site's tabs.
//!
//! One engine is the *hub*, and has the sockets. Each app has an engine that is a *member*, with its own
//! buffers, consumers and stored positions. The host carries bytes between them, and reads none of them.

use super::ids::{Record, SubId};

/// A step in sharing. A *position* and a *parcel* come as [`Response::Bytes`](crate::Response::Bytes).
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Share {
    /// To a member: the position after all that the subscription has had. Answered once it has room.
    Position { sub: SubId },
    /// To a member: the subscription's next parcel. Answered once it has room for another.
    Deliver { sub: SubId, parcel: Vec<u8> },
    /// To a hub: starts a new subscription from a member's position. Those of one `group` ask for the same
    /// events, and are joined once they have met. An empty group joins nothing. Answered at once.
    Follow { sub: SubId, group: String, position: Vec<u8> },
    /// To a hub: the next parcel. An answer without one means that it has fallen too far behind, and must
    /// follow anew.
    Pull { sub: SubId },
    /// To a hub, before an update: the subscription to update, if nobody else reads from it. Answered at once.
    Regroup { sub: SubId, group: String },
    /// To a hub: the member wants no more. Answered at once.
    Leave { sub: SubId },
    /// Takes the writes and unread results of another outbox into this one, which must be open. The keys are
    /// as this one's would be. Answered at once, with whether there were any.
    AdoptOutbox { records: Vec<Record> },
    /// The key of the oldest write in the other outboxes to the same server, if they have any. Where writes go
    /// in order, none is sent until it is this outbox's turn. Answered at once.
    WaitBehind { key: Option<String> },
    /// To a member whose outbox is open: the JSON of a write's result, from the hub. Answered at once.
    AddResult { json: String },
}
