//! The seam between the engine and a wire protocol.

mod context;
#[cfg(feature = "custom")]
pub(crate) mod custom;
#[cfg(feature = "jetstream")]
pub(crate) mod jetstream;
#[cfg(feature = "nostr")]
pub(crate) mod nostr;

pub(crate) use context::Context;

use crate::connection::LinkId;
use crate::delivery::{Subscription, WriteId};
use crate::error::{Error, ErrorCode, Result};
use crate::io::{Answer, CallId, Close, RequestId, SubId};
use crate::json::{Field, Fields};
use crate::settings::Settings;
use crate::storage::Restored;

/// A message from a server.
pub(crate) enum Frame {
    Text(String),
    /// Larger than `maxFrameBytes`. Only its start may be looked at.
    Oversized(String),
    Binary,
}

/// What a request gives at once: JSON, or nothing because it will be answered later.
pub(crate) type Immediate = Result<Option<String>>;

pub(crate) fn done() -> Immediate {
    Ok(Some(String::from("null")))
}

pub(crate) fn unknown_request(name: &str) -> Error {
    Error::because(ErrorCode::InvalidState, "this protocol has no such call", name)
}

/// How a protocol's part of a subscription is doing.
#[derive(Default)]
pub(crate) struct Progress {
    /// It waits for a server's allowance or for AUTH.
    pub waiting: bool,
    /// Its intake is stopped until the app frees room.
    pub throttled: bool,
    /// How many ranges are still to be read.
    pub holes: usize,
    pub remembered_ids: usize,
    pub reconnects: u64,
}

/// Everything particular to one protocol. Work that a change makes possible belongs in `tick`.
pub(crate) trait Protocol: Send {
    /// Checks a new subscription's filter and options. It fetches nothing before `start`.
    fn subscribe(
        &mut self,
        cx: &mut Context,
        id: SubId,
        sub: &mut Subscription,
        filter: &Field,
        options: Fields,
    ) -> Result<()>;
    fn check_checkpoint(&self, checkpoint: &[u8]) -> Result<()>;
    fn start(&mut self, cx: &mut Context, id: SubId, restored: &Restored) -> Result<()>;
    fn update(&mut self, cx: &mut Context, id: SubId, filter: &Field) -> Result<()>;
    /// Leaves a last checkpoint and forgets the subscription. It may be called more than once.
    fn stop(&mut self, cx: &mut Context, id: SubId);
    fn progress(&self, cx: &Context, id: SubId) -> Progress;

    /// The URL for the link's next dial.
    fn target(&mut self, cx: &mut Context, link: LinkId) -> Result<String>;
    /// Whether the protocol has a message of its own that a server must answer. If so, a WebSocket
    /// ping or pong is no sign of life, since a proxy can send those for a server that is gone.
    fn has_probe(&self) -> bool;
    fn probe(&mut self, _cx: &mut Context, _link: LinkId) {}
    /// How often to probe a busy socket too, because servers close a client that sends nothing.
    fn keepalive_ms(&self, _settings: &Settings) -> Option<u64> {
        None
    }
    fn handle_opened(&mut self, cx: &mut Context, link: LinkId);
    fn handle_frame(&mut self, cx: &mut Context, link: LinkId, frame: Frame);
    fn handle_down(&mut self, cx: &mut Context, link: LinkId, failure: Option<&Close>);
    fn handle_failed(&mut self, cx: &mut Context, link: LinkId, error: &Error);
    fn handle_renewed(&mut self, cx: &mut Context, link: LinkId) {
        cx.with_link(link, |link, io, _| link.cycle(io));
    }
    fn handle_reply(&mut self, _cx: &mut Context, _call: CallId, _answer: Answer) {}
    fn handle_checked(&mut self, _cx: &mut Context, _call: CallId, _valid: &[bool]) {}
    /// The app called `resume()`: what had failed for good may be tried again.
    fn handle_resume(&mut self, _cx: &mut Context) {}
    fn tick(&mut self, cx: &mut Context);

    fn request(&mut self, _cx: &mut Context, _id: RequestId, name: &str, _args: Fields) -> Immediate {
        Err(unknown_request(name))
    }
    /// Ends a request that the app gave up on, or with `None` all of them, because it is closing.
    fn cancel(&mut self, _cx: &mut Context, _request: Option<RequestId>) {}
    /// Takes over a write from an earlier run's outbox.
    fn adopt_write(&mut self, _cx: &mut Context, _write: WriteId) {}
}
