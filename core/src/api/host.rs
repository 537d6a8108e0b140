//! Everything that crosses between the engine and its host.

use super::diagnosis::LogEntry;
use std::fmt;

use super::error::{Error, ErrorCode, Result};
use super::function::{Credentials, Function};
use super::ids::{CallId, Record, RequestId, SocketId, SubId};
use super::nostr::AuthPolicy;
use super::parsed::{Fields, ParsedFrame};
use super::request::Response;
use super::status::Status;
use super::transport::Transport;

/// Something that happened on the host.
#[derive(Debug)]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Input {
    /// The handshake finished. The flags say whether this socket can pause reads and send pings.
    Opened { socket: SocketId, can_pause: bool, can_ping: bool },
    /// A text message arrived.
    Text { socket: SocketId, text: String },
    /// A text message arrived, and the host has parsed it for the dial's [`Target::fields`].
    Parsed { socket: SocketId, frame: ParsedFrame },
    /// A binary message arrived, or the next part of a response's body.
    Binary { socket: SocketId, bytes: Vec<u8> },
    /// The status and headers that answer a [`Transport::EventStream`] dial, whatever they are.
    Responded { socket: SocketId, status: u16, headers: Vec<(String, String)>, can_pause: bool },
    /// The app's codec has turned a message into frames of JSON, or has thrown these words.
    Decoded { socket: SocketId, frames: std::result::Result<Vec<String>, String> },
    /// The app's codec has thrown on the text of an [`Action::Send`], which was therefore not sent.
    NotEncoded { socket: SocketId, text: String, cause: String },
    /// A WebSocket ping or pong arrived.
    Heartbeat { socket: SocketId },
    /// The dial failed or the connection ended. A response whose body is whole ends with [`Close::NORMAL`].
    Closed { socket: SocketId, close: Close },
    /// The time of the last [`Action::WakeAt`] has come.
    Timer,
    /// The device's state changed.
    Signal(Signal),
    /// The answer to an [`Action::Call`].
    Reply { call: CallId, result: Answer },
    /// Another client has taken or changed the records under this prefix, so nothing more may be written there.
    /// A subscription that holds it fails with `store-locked`, and the outbox is read anew.
    NameLost { prefix: String },
    /// The verdicts of an [`Action::Check`], in order.
    Checked { call: CallId, valid: Vec<bool> },
}

/// A change in the device that makes a socket doubtful or a retry worthwhile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// There is no network.
    Offline,
    /// The network came back or its path changed.
    Online,
    /// The app is visible again.
    Foreground,
    /// The app may be frozen or ended next.
    Background,
}

/// How a connection or dial ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Close {
    /// The WebSocket close code, or 1006 when there was none.
    pub code: u16,
    /// The close reason, the host's error message or the body of a refused upgrade.
    pub reason: String,
    /// The HTTP status of a refused upgrade, where the host can see it.
    pub status: Option<u16>,
    /// The response headers of a refused upgrade, where the host can see them.
    pub headers: Vec<(String, String)>,
}

impl Close {
    /// The close code for a connection that ended in good order.
    pub const NORMAL: u16 = 1000;
    /// The close code for a connection that ended without one.
    pub const NO_CODE: u16 = 1006;
    /// The close code for a message that is too large for whoever received it.
    pub(crate) const TOO_LARGE: u16 = 1009;

    /// How a host reports a message that it cannot hold.
    pub fn oversized_frame() -> Self {
        Self { code: Self::TOO_LARGE, reason: ErrorCode::FrameTooLarge.name().into(), ..Self::default() }
    }

    pub(crate) fn is_oversized_frame(&self) -> bool {
        self.code == Self::TOO_LARGE && self.reason == ErrorCode::FrameTooLarge.name()
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|header| header.0.eq_ignore_ascii_case(name)).map(|header| header.1.trim())
    }
}

/// Where to dial.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target {
    /// What to open.
    pub transport: Transport,
    /// A `ws` or `wss` URL, or for an event stream an `http` or `https` one.
    pub url: String,
    /// Extra headers for the request. A value that is not ASCII is sent as UTF-8.
    pub headers: Vec<(String, String)>,
    /// Subprotocols to offer.
    pub protocols: Vec<String>,
    /// The socket should not offer permessage-deflate, if it has the choice.
    pub refuses_deflate: bool,
    /// The host may give text messages as [`Input::Parsed`], with these.
    pub fields: Option<&'static Fields>,
}

/// A question for the host, answered by one [`Input::Reply`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Call {
    /// Run one of the app's callbacks, or an HTTP request.
    Function(Function),
    /// Take a store lock, and hold it until this call is aborted. It may wait.
    Lock { name: String },
    /// Read every record whose key starts with the prefix.
    Load { prefix: String },
    /// Write all of this or none of it.
    Commit { puts: Vec<Record>, deletes: Vec<String> },
}

/// A successful answer.
#[derive(Clone, Debug)]
pub enum Reply {
    /// For a lock or a commit.
    Done,
    /// For a function that answers with JSON or a response's body.
    Text(String),
    /// For [`Function::Credentials`].
    Credentials(Credentials),
    /// For [`Function::Auth`]. `None` means the default.
    AuthPolicy(Option<AuthPolicy>),
    /// The function returned something of the wrong shape.
    Invalid(Error),
    /// For a load.
    Records(Vec<Record>),
}

/// Why the host could not do something.
#[derive(Clone, Debug, Default)]
pub struct HostError {
    /// The host's own words.
    pub message: String,
    /// The code, when the host threw a typed error.
    pub code: Option<ErrorCode>,
    /// The HTTP status of a failed fetch.
    pub status: Option<u16>,
}

impl Reply {
    /// The text of a function's answer. Any other reply reads as JSON's null.
    pub fn into_text(self) -> String {
        match self {
            Self::Text(text) => text,
            _ => String::from("null"),
        }
    }
}

impl From<Error> for HostError {
    fn from(error: Error) -> Self {
        Self { message: error.message, code: Some(error.code), status: None }
    }
}

/// What the host makes of a [`Call`].
pub type Answer = std::result::Result<Reply, HostError>;

/// Signature checks, which the driver runs in short slices with the engine unlocked.
pub trait Check: Send + fmt::Debug {
    /// Does about so many units of work. A signature takes two or three. Returns every verdict once none is left.
    fn run(&mut self, units: usize) -> Option<Vec<bool>>;
}

/// Something for the host to do, in order.
#[derive(Debug)]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Action {
    /// Open a WebSocket or an event stream.
    Dial { socket: SocketId, target: Target },
    /// Send a text message. With a codec, it is the JSON of the frame to encode.
    Send { socket: SocketId, text: String },
    /// Send a WebSocket ping.
    Ping { socket: SocketId },
    /// Stop or resume reading.
    PauseReads { socket: SocketId, paused: bool },
    /// Let go of the socket now, without waiting for a close handshake. It follows every dial.
    Close { socket: SocketId },
    /// Start a call.
    Call { call: CallId, request: Call },
    /// The call's answer is no longer wanted. For a lock, release it.
    Abort { call: CallId },
    /// Verify signatures and answer with [`Input::Checked`].
    Check { call: CallId, check: Box<dyn Check> },
    /// Set the one timer to this monotonic time, or clear it.
    WakeAt(Option<u64>),
    /// A consumer that was told to wait should step again.
    Ready { sub: SubId },
    /// Tell the subscription's running handlers to give up.
    Interrupt { sub: SubId },
    /// The status has changed.
    Status(Status),
    /// A request that had no answer at once has one now.
    Done { request: RequestId, result: Result<Response> },
    /// A problem that the client carries on from.
    Report(Error),
    /// Something for the app's `log`, if it has one.
    Log(Box<LogEntry>),
}
