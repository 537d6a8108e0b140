//! Which events of a connection with one cursor concern a stream, and which of their cursors are real.

use super::outflow::Outflow;
use super::track::Track;
use crate::protocol::custom::description::Event;

/// Whether it is replayed for another subscription, from before this one's cursor or start.
pub(super) fn is_for_others(track: &Track, out: &Outflow, event: &Event) -> bool {
    let is_passed = out.setup().is_per_connection && event.rank().is_some() && event.rank() <= track.rank();
    is_passed && (!out.wants(event) || out.setup().counts_cursors() && event.rank() <= track.place().floor)
}

/// A session uses no cursor twice, so a live event that repeats one has only data in its place.
pub(super) fn is_mistaken(track: &Track, out: &Outflow, event: &Event) -> bool {
    out.setup().counts_cursors()
        && !track.replay.includes(None, false)
        && out.identify(track.place(), event).is_some_and(|identity| out.seen().contains(identity.key()))
}
