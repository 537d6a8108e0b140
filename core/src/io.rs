//! Everything that crosses between the engine and its host.

use std::collections::VecDeque;
use std::fmt;

use crate::error::{Error, ErrorCode, Result};
use crate::reports::Causes;
use crate::time::Now;

/// One dial and the connection that follows. Ids are never reused, so each is a generation.
pub type SocketId = u32;
/// One asynchronous question to the host. Never reused.
pub type CallId = u32;
/// One call by the app. The binding picks it: above zero and never reused.
pub type RequestId = u32;
/// A subscription, named by the request that made it.
pub type SubId = u32;

/// Something that happened on the host.
#[derive(Debug)]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Input {
    /// The handshake finished. The flags say whether this socket can pause reads and send pings.
    Opened { socket: SocketId, can_pause: bool, can_ping: bool },
    /// A text message arrived.
    Text { socket: SocketId, text: String },
    /// A binary message arrived. No protocol reads them.
    Binary { socket: SocketId },
    /// A WebSocket ping or pong arrived.
    Heartbeat { socket: SocketId },
    /// The dial failed or the connection ended.
    Closed { socket: SocketId, close: Close },
    /// The time of the last [`Action::WakeAt`] has come.
    Timer,
    /// The device's state changed.
    Signal(Signal),
    /// The answer to an [`Action::Call`].
    Reply { call: CallId, result: std::result::Result<Reply, HostError> },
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
    /// The close code for a message that is too large for whoever received it.
    pub(crate) const TOO_LARGE: u16 = 1009;

    /// A host reports a message that it cannot hold as this close.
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
    /// A `ws` or `wss` URL.
    pub url: String,
    /// Extra headers for the upgrade.
    pub headers: Vec<(String, String)>,
    /// Subprotocols to offer.
    pub protocols: Vec<String>,
}

/// A key and its opaque value in the store.
pub type Record = (String, Vec<u8>);

/// A question for the host, answered by one [`Input::Reply`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Call {
    /// Run the app's callback of this name (`credentials`, `sign`, `auth` or `page`), or `fetch`, on a JSON
    /// argument. Answer with JSON text, or for `fetch` the body of a 2xx response.
    Function { name: &'static str, argument: String },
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
    /// For a function.
    Text(String),
    /// For a load.
    Records(Vec<Record>),
}

/// Why the host could not do something.
#[derive(Clone, Debug, Default)]
pub struct HostError {
    /// The host's own words.
    pub message: String,
    /// The name of an [`ErrorCode`], when the host threw a typed error.
    pub code: Option<String>,
    /// The HTTP status of a failed fetch.
    pub status: Option<u16>,
}

impl HostError {
    pub(crate) fn is(&self, code: ErrorCode) -> bool {
        self.code.as_deref() == Some(code.name())
    }
}

pub(crate) type Answer = std::result::Result<Reply, HostError>;

pub(crate) fn text_of(answer: Answer) -> std::result::Result<String, HostError> {
    answer.map(|reply| match reply {
        Reply::Text(text) => text,
        _ => String::from("null"),
    })
}

/// Signature checks, which the driver runs in short slices with the engine unlocked.
pub trait Check: Send + fmt::Debug {
    /// Checks up to `count` more signatures. Returns every verdict once none is left.
    fn run(&mut self, count: usize) -> Option<Vec<bool>>;
}

/// Something for the host to do, in order.
#[derive(Debug)]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Action {
    /// Open a WebSocket.
    Dial { socket: SocketId, target: Target },
    /// Send a text message.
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
    /// The new status, as JSON.
    Status(String),
    /// A request that had no answer at once has one now.
    Done { request: RequestId, result: Result<String> },
    /// A problem that the client carries on from.
    Report(Error),
}

/// The time, the randomness and the outgoing actions, as every part of the engine shares them.
pub(crate) struct Io {
    pub now: Now,
    pub random: fastrand::Rng,
    pub actions: VecDeque<Action>,
    /// Something changed that calls for a pass over all timers and plans.
    pub replan: bool,
    /// The earliest deadline that the current pass has met.
    pub wake_at: Option<u64>,
    /// The latest input was the host's timer, so the host's other work has had its turn.
    pub woke_by_timer: bool,
    /// Set when reports go to the platform's log, which gets each cause once.
    logged: Option<Causes>,
    last_id: u32,
}

impl Io {
    pub fn new(now: Now, seed: u64, logs_errors: bool) -> Self {
        Self {
            now,
            random: fastrand::Rng::with_seed(seed),
            actions: VecDeque::new(),
            replan: true,
            wake_at: None,
            woke_by_timer: false,
            logged: logs_errors.then(Causes::default),
            last_id: 0,
        }
    }

    pub fn fresh_id(&mut self) -> u32 {
        self.last_id = self.last_id.wrapping_add(1);
        self.last_id
    }

    pub fn act(&mut self, action: Action) {
        self.actions.push_back(action);
    }

    pub fn call(&mut self, request: Call) -> CallId {
        let call = self.fresh_id();
        self.act(Action::Call { call, request });
        call
    }

    pub fn call_function(&mut self, name: &'static str, argument: String) -> CallId {
        self.call(Call::Function { name, argument })
    }

    pub fn abort(&mut self, call: CallId) {
        self.act(Action::Abort { call });
    }

    pub fn report(&mut self, error: Error) {
        if self.logged.as_mut().is_none_or(|logged| logged.is_new(&error)) {
            self.act(Action::Report(error));
        }
    }

    pub fn done(&mut self, request: RequestId, result: Result<String>) {
        self.act(Action::Done { request, result });
    }

    /// Whether a deadline has passed. Asking is what sets the timer, so none can be forgotten.
    pub fn due(&mut self, deadline: u64) -> bool {
        let passed = deadline <= self.now.monotonic_ms;
        if !passed && self.wake_at.is_none_or(|earliest| deadline < earliest) {
            self.wake_at = Some(deadline);
        }
        passed
    }

    /// Like [`Io::due`], for an answer that cannot arrive while the app keeps the host's thread busy.
    pub fn due_after_a_turn(&mut self, deadline: u64) -> bool {
        let passed = self.due(deadline);
        if passed && !self.woke_by_timer {
            self.wake_at = Some(self.wake_at.map_or(deadline, |earliest| earliest.min(deadline)));
        }
        passed && self.woke_by_timer
    }

    /// A deadline this far ahead. The pass that it asks for will set the timer.
    pub fn deadline(&mut self, delay_ms: u64) -> u64 {
        self.replan = true;
        self.now.after(delay_ms)
    }
}
