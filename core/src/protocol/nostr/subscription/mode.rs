//! What a subscription reads, and what becomes of an event that it is offered.

use crate::protocol::nostr::query::Query;

pub(crate) enum Admission {
    New,
    /// The app has had it, or a newer version of it.
    Known,
    /// The buffer has no room for it.
    Full,
}

pub(crate) enum Mode {
    /// A catch-up reads the time that was missed.
    Follow,
    /// A catch-up reads current values.
    Refresh,
    Query(Query),
}
