//! The state of a relay's connection, as far as subscriptions and publishes wait on it.

use super::connection::Relay;
use crate::protocol::seam::Context;

/// Everyone who uses the relay is woken when this changes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Condition {
    /// The link has an open socket.
    pub is_open: bool,
    /// Every frame of earlier sockets has been read, so requests may go.
    pub is_up: bool,
    pub has_failed: bool,
    /// Its first dial began only a moment ago.
    pub is_about_to_connect: bool,
    /// AUTH waits for the app or its user.
    pub is_signing: bool,
    pub awaits_verdict: bool,
}

impl Condition {
    pub fn of(cx: &mut Context, relay: &Relay) -> Self {
        Self {
            is_open: cx.link(relay.link()).is_open(),
            is_up: relay.is_up(cx),
            has_failed: cx.view_link(relay.link()).is_some_and(|link| link.failure().is_some()),
            is_about_to_connect: relay.is_about_to_connect(cx),
            is_signing: relay.auth().is_signing(),
            awaits_verdict: relay.auth().awaits_verdict(),
        }
    }
}
