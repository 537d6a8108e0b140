//! What a link and its protocol tell each other.

use crate::api::{Close, Error};

/// What a link must know of its protocol.
#[derive(Clone, Copy, Debug, Default)]
pub struct LinkOptions {
    /// The protocol has a message of its own that a server must answer. A WebSocket pong is then no
    /// sign of life, since a proxy can send it for a server that is gone.
    pub has_probe: bool,
    /// How often to probe a busy socket too, because the server closes a client that sends nothing.
    pub keepalive_ms: Option<u64>,
    /// The protocol passes new credentials on by itself. Otherwise they cost a new socket.
    pub handles_renewal: bool,
}

/// What a link's protocol must know or do. [`Event`](crate::protocol::Event) explains each.
pub(crate) enum LinkEvent {
    Dial,
    Probe,
    Down(Option<Close>),
    Downloaded(Vec<u8>),
    Renewed,
    Failed(Error),
}
