//! What a face lends. One client's callbacks come one at a time, in order, on any thread and with
//! no lock held. They must not block, and may call straight back into the client.

use crate::error::{NativeError, NativeFault};

/// One header of an upgrade request, or of its refusal.
#[derive(Clone, Debug, PartialEq, Eq, uniffi::Record)]
pub struct NativeHeader {
    /// Its name.
    pub name: String,
    /// Its value.
    pub value: String,
}

/// A key and its opaque value.
#[derive(Clone, Debug, PartialEq, Eq, uniffi::Record)]
pub struct NativeRecord {
    /// Its key.
    pub key: String,
    /// Its value.
    pub value: Vec<u8>,
}

/// WebSockets. A throw is reported as `host-failed` and ends that connection.
#[uniffi::export(with_foreign)]
pub trait NativeTransport: Send + Sync {
    /// Opens a socket. Its news goes to the client's `socket_*` methods.
    fn dial(
        &self,
        socket: u32,
        url: String,
        headers: Vec<NativeHeader>,
        protocols: Vec<String>,
    ) -> Result<(), NativeError>;
    /// Sends a text message.
    fn send(&self, socket: u32, text: String) -> Result<(), NativeError>;
    /// Sends a ping, if the socket said that it can. The pong is a heartbeat.
    fn ping(&self, socket: u32) -> Result<(), NativeError>;
    /// Stops or resumes reading, if the socket said that it can.
    fn pause_reads(&self, socket: u32, paused: bool) -> Result<(), NativeError>;
    /// Lets go of the socket without waiting for a handshake. It follows every dial.
    fn hang_up(&self, socket: u32) -> Result<(), NativeError>;
}

/// The app's `credentials`, `sign` and `page`, and the platform's `fetch`.
#[uniffi::export(with_foreign)]
pub trait NativeFunctions: Send + Sync {
    /// Starts a function on a JSON argument. Answer with `reply_text` or `reply_failed`, or throw.
    fn start(&self, call: u32, name: String, argument: String) -> Result<(), NativeError>;
    /// The answer is no longer wanted.
    fn abort(&self, call: u32) -> Result<(), NativeError>;
}

/// A store of the app's own. Any call may be answered with `reply_failed`, or throw.
#[uniffi::export(with_foreign)]
pub trait NativeAppStore: Send + Sync {
    /// Answer with `reply_done` once the lock is held, and hold it until `abort`.
    fn lock(&self, call: u32, name: String) -> Result<(), NativeError>;
    /// Answer with `reply_records`: every record whose key starts with the prefix.
    fn load(&self, call: u32, prefix: String) -> Result<(), NativeError>;
    /// Write all or nothing, and answer with `reply_done`.
    fn commit(&self, call: u32, puts: Vec<NativeRecord>, deletes: Vec<String>) -> Result<(), NativeError>;
    /// The answer is no longer wanted. For a lock, release it.
    fn abort(&self, call: u32) -> Result<(), NativeError>;
}

/// News for the face.
#[uniffi::export(with_foreign)]
pub trait NativeListener: Send + Sync {
    /// A consumer that was told to wait should step again. It may come before that step returns.
    fn ready(&self, sub: u32) -> Result<(), NativeError>;
    /// The subscription's running handlers should give up.
    fn interrupt(&self, sub: u32) -> Result<(), NativeError>;
    /// The new status, as JSON.
    fn status(&self, json: String) -> Result<(), NativeError>;
    /// A request has its answer, as JSON. It may come before `request` returns.
    fn done(&self, request: u32, json: String) -> Result<(), NativeError>;
    /// A request has failed. It may come before `request` returns.
    fn failed(&self, request: u32, fault: NativeFault) -> Result<(), NativeError>;
    /// A problem that the client carries on from.
    fn report(&self, fault: NativeFault) -> Result<(), NativeError>;
    /// The client has closed after a panic. Interrupt and wake every consumer: its step will throw.
    fn broke_down(&self) -> Result<(), NativeError>;
}
