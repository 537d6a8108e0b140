//! What a face lends. One client's callbacks come one at a time, in order, on any thread and with
//! no lock held. They must not block, and may call straight back into the client.

use restitch_core::{Error, Function, Response, Status};

use crate::bytes::Bytes;
use crate::error::NativeError;
use crate::messages::NativeMessage;
use crate::records::{NativeBody, NativeHeader, NativeLogEntry, NativeRecord};
use crate::sync::NativeSynced;

/// WebSockets and event streams. A throw is reported as `host-failed` and ends that connection.
#[uniffi::export(with_foreign)]
pub trait NativeTransport: Send + Sync {
    /// Opens a socket. Its news goes to the client's `socket_*` methods.
    fn dial(
        &self,
        socket: u32,
        url: String,
        headers: Vec<NativeHeader>,
        protocols: Vec<String>,
        deflate: bool,
    ) -> Result<(), NativeError>;
    /// Starts a `GET` that follows no redirect and can be paused. Its news goes to the client's
    /// `stream_*` methods, and its end to `socket_closed`.
    fn open_stream(&self, socket: u32, url: String, headers: Vec<NativeHeader>) -> Result<(), NativeError>;
    /// Sends a text message.
    fn send(&self, socket: u32, text: String) -> Result<(), NativeError>;
    /// Sends a binary message.
    fn send_bytes(&self, socket: u32, bytes: Bytes) -> Result<(), NativeError>;
    /// Sends a ping, if the socket said that it can. The pong is a heartbeat.
    fn ping(&self, socket: u32) -> Result<(), NativeError>;
    /// Stops or resumes reading, if the socket said that it can.
    fn pause_reads(&self, socket: u32, paused: bool) -> Result<(), NativeError>;
    /// Lets go of the socket without waiting for a handshake. It follows every dial.
    fn hang_up(&self, socket: u32) -> Result<(), NativeError>;
}

/// The app's codec. Unlike the others, `decode` runs inside each socket's own call to `socket_frames`.
#[uniffi::export(with_foreign)]
pub trait NativeCodec: Send + Sync {
    /// The JSON of each frame in a message.
    fn decode(&self, message: NativeMessage) -> Result<Vec<String>, NativeError>;
    /// The message for a frame's JSON.
    fn encode(&self, frame: String) -> Result<NativeMessage, NativeError>;
}

/// The app's callbacks, and the platform's HTTP client.
#[uniffi::export(with_foreign)]
pub trait NativeFunctions: Send + Sync {
    /// Starts a function. Answer with the client's `reply`, or throw.
    fn start(&self, call: u32, function: Function) -> Result<(), NativeError>;
    /// The answer is no longer wanted.
    fn abort(&self, call: u32) -> Result<(), NativeError>;
}

/// A store of the app's own. Answer each call with the client's `reply`, or throw.
#[uniffi::export(with_foreign)]
pub trait NativeAppStore: Send + Sync {
    /// Answer with `Done` once the lock is held, and hold it until `abort`.
    fn lock(&self, call: u32, name: String) -> Result<(), NativeError>;
    /// Answer with `Records`: every record whose key starts with the prefix.
    fn load(&self, call: u32, prefix: String) -> Result<(), NativeError>;
    /// Write all or nothing, and answer with `Done`.
    fn commit(&self, call: u32, puts: Vec<NativeRecord>, deletes: Vec<String>) -> Result<(), NativeError>;
    /// The answer is no longer wanted. For a lock, release it.
    fn abort(&self, call: u32) -> Result<(), NativeError>;
}

/// Whoever waits for one request. Its answer may come before `request` returns.
#[uniffi::export(with_foreign)]
pub trait NativeWaiter: Send + Sync {
    /// The request has its answer.
    fn done(&self, response: Response) -> Result<(), NativeError>;
    /// The request has failed.
    fn failed(&self, fault: Error) -> Result<(), NativeError>;
}

/// Whoever waits for a sync.
#[uniffi::export(with_foreign)]
pub trait NativeSyncWaiter: Send + Sync {
    /// The sync has ended, perhaps at its deadline.
    fn done(&self, synced: NativeSynced) -> Result<(), NativeError>;
    /// The client or its store has failed.
    fn failed(&self, fault: Error) -> Result<(), NativeError>;
}

/// The reader of one subscription.
///
/// All but `hold` run under the client's lock. They must not call the client, nor wait for a lock
/// that is held during such a call.
#[uniffi::export(with_foreign)]
pub trait NativeConsumer: Send + Sync {
    /// Hold these items until their turns. If `forgets`, first drop those held already. `batch.rs` has
    /// the layout, and `bodies` are those of the items that are not events.
    ///
    /// It runs inside the consumer's own call to `next`, which fails if it throws.
    fn hold(&self, forgets: bool, batch: Bytes, bodies: Vec<NativeBody>) -> Result<(), NativeError>;
    /// After the token that `next` is about to return, start up to this many of the following tokens in
    /// turn, without asking. For a handler, going on acknowledges the item before, so do it only after a success.
    fn allow(&self, count: u32) -> Result<(), NativeError>;
    /// Start no more without asking. Returns how many were started since `allow`.
    fn recall(&self) -> Result<u32, NativeError>;
    /// Hand over the acknowledgements that were announced with `expect_acks`.
    fn take_acks(&self) -> Result<Vec<i64>, NativeError>;
}

/// News of the background policy. It comes on a thread of its own, so it may block.
#[uniffi::export(with_foreign)]
pub trait NativeLifecycle: Send + Sync {
    /// The client has paused, committed and unlocked its file. The platform may suspend the app.
    fn rested(&self) -> Result<(), NativeError>;
}

/// News for the face.
#[uniffi::export(with_foreign)]
pub trait NativeListener: Send + Sync {
    /// A consumer that was told to wait should ask again. It may come before `next` returns.
    fn ready(&self, sub: u32) -> Result<(), NativeError>;
    /// The subscription's running handlers should give up.
    fn interrupt(&self, sub: u32) -> Result<(), NativeError>;
    /// The status has changed.
    fn status(&self, status: Status) -> Result<(), NativeError>;
    /// A problem that the client carries on from.
    fn report(&self, fault: Error) -> Result<(), NativeError>;
    /// An entry for the app's `log`.
    fn log(&self, entry: NativeLogEntry) -> Result<(), NativeError>;
    /// The client has closed after a panic. Interrupt and wake every consumer: its `next` will throw.
    fn broke_down(&self) -> Result<(), NativeError>;
}
