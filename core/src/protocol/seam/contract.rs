//! What the engine asks of a protocol, and tells it.

use std::any::Any;
use std::sync::Arc;

use super::context::Context;
use crate::api::{
    Answer, CallId, Close, Error, Immediate, Phase, RequestId, Result, SubId, WaitingFor, WaitingWrite,
};
use crate::delivery::Rewind;
use crate::runtime::{LinkId, Part, WriteId};
use crate::storage::Restored;

/// Everything that is particular to one wire.
pub trait Protocol: Any + Send {
    /// Its own options for `connect`.
    type Options
    where
        Self: Sized;
    /// What a subscription asks for.
    type Filter
    where
        Self: Sized;
    /// A subscription's own options.
    type SubscribeOptions
    where
        Self: Sized;
    /// The requests that only it takes.
    type Call
    where
        Self: Sized;

    /// The first folder of its keys in a store. It must never change.
    fn name() -> &'static str
    where
        Self: Sized;

    /// Checks the options, and adds the links that a client has from the start.
    fn new(cx: &mut Context, options: Self::Options) -> Result<Self>
    where
        Self: Sized;

    /// Checks a new subscription's filter and options. It fetches nothing before [`Event::Started`].
    fn subscribe(
        &mut self,
        cx: &mut Context,
        sub: SubId,
        filter: Self::Filter,
        options: Self::SubscribeOptions,
    ) -> Result<()>
    where
        Self: Sized;

    /// Changes a subscription's filter.
    fn update(&mut self, cx: &mut Context, sub: SubId, filter: Self::Filter) -> Result<()>
    where
        Self: Sized;

    /// Takes one of its own requests. It returns the answer, or gives it later through [`Context::answer`].
    fn call(&mut self, cx: &mut Context, request: RequestId, call: Self::Call) -> Immediate
    where
        Self: Sized;

    /// Takes everything else that happens.
    fn handle(&mut self, cx: &mut Context, event: Event);

    /// Fills in what only the protocol knows of a write in the outbox, given the body that it stored.
    fn describe_write(&self, _write: WriteId, _body: &str, _entry: &mut WaitingWrite) {}

    /// How a subscription is doing on each of its servers. It may not have started yet.
    fn footings(&self, _cx: &Context, _sub: SubId) -> Vec<Footing> {
        Vec::new()
    }

    /// A subscription's figures that only the protocol knows.
    fn usage(&self, _cx: &Context, _sub: SubId) -> Usage {
        Usage::default()
    }
}

/// Something that a protocol may have to act on.
#[non_exhaustive]
pub enum Event {
    /// The part's timer has run out, or [`Context::wake`] named it. Only now does [`Context::due`] set its timer.
    Woke(Part),
    /// Choose the link's next URL, and [dial](super::LinkHandle::dial) it.
    Dial(LinkId),
    /// The link's socket is open.
    Opened(LinkId),
    /// A message has arrived.
    Frame(LinkId, Frame),
    /// The next bytes of an event stream have arrived.
    Body(LinkId, Vec<u8>),
    /// The app's codec has read a message as these frames, or has thrown these words.
    Decoded(LinkId, std::result::Result<Vec<String>, String>),
    /// The app's codec has thrown the second text on the first, which was not sent.
    NotEncoded(LinkId, String, String),
    /// Send something that the server must answer.
    Probe(LinkId),
    /// The link's socket or dial has ended. It holds the close if that was a failure, and not the client's choice.
    Down(LinkId, Option<Close>),
    /// There are new credentials for the open socket.
    Renewed(LinkId),
    /// The link has given up.
    Failed(LinkId, Error),
    /// The link may be in another state, or be gone. This follows the events that say why.
    LinkChanged(LinkId),
    /// The subscription may fetch now, from what an earlier run left.
    Started(SubId, Restored),
    /// The subscription has failed or is closing. Leave a last checkpoint, and forget it.
    Stopped(SubId),
    /// The subscription's buffer has room again, or is about to be rewound.
    Flow(SubId),
    /// The subscription's buffer has been dropped, and must be fetched again.
    Rewound(SubId, Rewind),
    /// The answer to the part's [`Context::call`].
    Reply(Part, CallId, Answer),
    /// The verdicts of the part's signature checks.
    Checked(Part, Vec<bool>),
    /// An earlier run left this write in the outbox.
    Adopted(WriteId),
    /// The write may be on disk now, or have been ended by the outbox.
    WriteChanged(WriteId),
    /// The app has called `resume()`, so what had failed for good may be tried again.
    Resumed,
    /// The app has given up on this request.
    Cancelled(RequestId),
    /// The client is closing. End every request, but leave stored writes in the outbox.
    Closing,
}

/// A message from a server.
pub enum Frame {
    /// Text, from a message of either kind.
    Text(String),
    /// Text that is longer than `maxFrameBytes`. It must not reach the app.
    Oversized(String),
    /// Bytes that are not UTF-8.
    Binary,
}

/// A subscription's figures that only its protocol knows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// How many ids its dedupe keeps.
    pub remembered_ids: usize,
    /// How often its links have connected again.
    pub reconnects: u64,
}

/// How a subscription is doing on one server, as far as only its protocol knows.
#[derive(Clone, Debug, Default)]
pub struct Footing {
    /// The server.
    pub server: Arc<str>,
    /// The link that it reads from, once it has one.
    pub link: Option<LinkId>,
    /// Its phase while that link is open. `Failed` counts at any time.
    pub phase: Phase,
    /// What it then waits for.
    pub waiting_for: Option<WaitingFor>,
    /// A problem that concerns this subscription, and not the whole link.
    pub error: Option<Error>,
}
