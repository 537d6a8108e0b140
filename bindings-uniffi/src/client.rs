//! The calls that a face makes.

use std::sync::Arc;

use restitch_core::{
    Close, Driver, Engine, ErrorCode, HostError, Input, Outcome, Reply, Signal, encode_batch,
};

use crate::batch::Batch;
use crate::breakdown::guarded;
use crate::census::Counted;
use crate::error::NativeError;
use crate::foreign::{
    NativeAppStore, NativeFunctions, NativeHeader, NativeListener, NativeRecord, NativeTransport,
};
use crate::host::{NativeHost, Parts, Storage, now};
use crate::store::{NativeStore, Session};
use crate::worker::Worker;

/// What the client speaks.
#[derive(Clone, Copy, Debug, uniffi::Enum)]
pub enum NativeProtocol {
    /// Nostr relays.
    Nostr,
    /// Bluesky's Jetstream.
    Jetstream,
    /// A protocol that the options describe.
    Custom,
}

/// A change in the device.
#[derive(Clone, Copy, Debug, uniffi::Enum)]
pub enum NativeSignal {
    /// There is no network.
    Offline,
    /// The network came back or its path changed.
    Online,
    /// The app is visible again.
    Foreground,
    /// The app may be frozen or ended next.
    Background,
}

/// What became of an item that was not acknowledged.
#[derive(Clone, Copy, Debug, uniffi::Enum)]
pub enum NativeOutcome {
    /// It is settled unused.
    Discard,
    /// Its handler threw: run it again.
    Retry,
    /// Its handler threw: start over from the first unacknowledged item.
    Replay,
    /// Its handler threw: fail the subscription.
    Stop,
}

/// Spells the checkpoint bytes of a taken item as the string that apps see.
#[uniffi::export]
pub fn checkpoint_text(checkpoint: Vec<u8>) -> String {
    restitch_core::checkpoint_text(&checkpoint)
}

/// One client. When its `close` request is answered, its threads end and it lets go of every
/// callback. Its methods stay safe to call after that. Dropping it starts a close.
#[derive(uniffi::Object)]
pub struct NativeClient {
    driver: Arc<Driver<NativeHost>>,
    _counted: Counted,
}

#[uniffi::export]
impl NativeClient {
    /// `options` is the JSON of `connect`, with `true` for each callback given. Records go to
    /// `app_store`, or else `store`, or else memory. No callback runs before `start`.
    #[uniffi::constructor]
    pub fn new(
        speaks: NativeProtocol,
        options: String,
        transport: Arc<dyn NativeTransport>,
        functions: Arc<dyn NativeFunctions>,
        listener: Arc<dyn NativeListener>,
        store: Option<Arc<NativeStore>>,
        app_store: Option<Arc<dyn NativeAppStore>>,
    ) -> Result<Arc<Self>, NativeError> {
        let no_seed = |cause| NativeError::new(ErrorCode::HostFailed, &format!("no randomness: {cause}"));
        let seed = getrandom::u64().map_err(no_seed)?;
        let engine = match speaks {
            NativeProtocol::Nostr => Engine::nostr(now(), seed, &options),
            NativeProtocol::Jetstream => Engine::jetstream(now(), seed, &options),
            NativeProtocol::Custom => Engine::custom(now(), seed, &options),
        }?;
        let storage = match app_store {
            Some(store) => Storage::App(store),
            None => Storage::BuiltIn(Session::open(&store.unwrap_or_else(NativeStore::memory))?),
        };
        let parts = Parts { transport, functions, listener, storage, worker: Worker::spawn("restitch")? };
        let driver = Arc::new_cyclic(|driver| Driver::new(engine, NativeHost::new(driver.clone(), parts)));
        Ok(Arc::new(Self { driver, _counted: Counted::new() }))
    }

    /// Publishes the first status and starts work. Call it once the callbacks can reach this client.
    pub fn start(&self) {
        self.handle(Input::Timer);
    }

    /// Makes an app's call under an id that is above zero and never reused. Returns JSON, or
    /// nothing when the listener's `done` or `failed` will answer.
    pub fn request(&self, id: u32, name: String, args: String) -> Result<Option<String>, NativeError> {
        let host = self.driver.host();
        let is_done_already = match name.as_str() {
            "close" => !host.add_closer(id),
            "unsubscribe" | "cancel" => host.breakdown.get().is_some(),
            _ => false,
        };
        if is_done_already {
            return Ok(Some(String::from("null")));
        }
        host.outstanding.expect_answer(id);
        let answer = guarded(&self.driver, |driver| driver.request(id, &name, &args)).flatten();
        match answer {
            Ok(None) if name == "close" => host.begin_close(),
            Ok(None) => {}
            _ => {
                host.outstanding.answered(id);
                host.remove_closer(id, false);
            }
        }
        Ok(answer?)
    }

    /// What the consumer does next: start the item with this token, or when it is negative,
    /// -1 take, -2 forget, -3 yield, -4 wait, -5 done. Throws when the subscription has failed.
    pub fn step(&self, sub: u32) -> Result<i64, NativeError> {
        Ok(guarded(&self.driver, |driver| driver.step(sub))?.into_number()?)
    }

    /// The next items, packed as `restitch_core::encode_batch` describes.
    pub fn take(&self, sub: u32) -> Batch {
        let mut batch = Vec::new();
        self.tell(|driver| encode_batch(&driver.take(sub), &mut batch));
        Batch(batch)
    }

    /// Gives taken items, pair by pair, the keys within which handlers keep order.
    pub fn set_keys(&self, sub: u32, tokens: Vec<i64>, keys: Vec<String>) {
        for (token, key) in tokens.into_iter().zip(keys) {
            self.tell(|driver| driver.set_key(sub, token as u64, &key));
        }
    }

    /// Acknowledges a started item. Step again afterwards.
    pub fn ack(&self, sub: u32, token: i64) {
        self.tell(|driver| driver.settle(sub, token as u64, &Outcome::Ack));
    }

    /// Settles a started item otherwise, with what its handler threw. Step again afterwards.
    pub fn settle(&self, sub: u32, token: i64, outcome: NativeOutcome, message: String) {
        let outcome = match outcome {
            NativeOutcome::Discard => Outcome::Discard,
            NativeOutcome::Retry => Outcome::Retry(message),
            NativeOutcome::Replay => Outcome::Replay(message),
            NativeOutcome::Stop => Outcome::Stop(message),
        };
        self.tell(|driver| driver.settle(sub, token as u64, &outcome));
    }

    /// The device's state changed.
    pub fn signal(&self, signal: NativeSignal) {
        self.handle(Input::Signal(match signal {
            NativeSignal::Offline => Signal::Offline,
            NativeSignal::Online => Signal::Online,
            NativeSignal::Foreground => Signal::Foreground,
            NativeSignal::Background => Signal::Background,
        }));
    }

    /// The handshake finished.
    pub fn socket_opened(&self, socket: u32, can_pause: bool, can_ping: bool) {
        self.handle(Input::Opened { socket, can_pause, can_ping });
    }

    /// Messages arrived. Each is its length (u32, little-endian) and then that many bytes of
    /// UTF-8. Bytes that are not UTF-8, such as a lone 0xFF, stand for a binary message.
    pub fn socket_frames(&self, socket: u32, batch: Batch) {
        let mut inputs = Vec::new();
        let mut rest = batch.0.as_slice();
        while let Some((length, tail)) = rest.split_first_chunk()
            && let Some((frame, tail)) = tail.split_at_checked(u32::from_le_bytes(*length) as usize)
        {
            inputs.push(match str::from_utf8(frame) {
                Ok(text) => Input::Text { socket, text: text.to_owned() },
                Err(_) => Input::Binary { socket },
            });
            rest = tail;
        }
        self.tell(|driver| driver.handle_all(inputs));
    }

    /// A ping or pong arrived.
    pub fn socket_heartbeat(&self, socket: u32) {
        self.handle(Input::Heartbeat { socket });
    }

    /// The dial failed or the connection ended: with code 1006 when there was none, and for a
    /// refused upgrade with its HTTP status and headers, and its body as the reason.
    pub fn socket_closed(
        &self,
        socket: u32,
        code: u16,
        reason: String,
        status: Option<u16>,
        headers: Vec<NativeHeader>,
    ) {
        let reason = self.driver.host().outstanding.hide_secrets(socket, reason);
        let headers = headers.into_iter().map(|header| (header.name, header.value)).collect();
        self.handle(Input::Closed { socket, close: Close { code, reason, status, headers } });
    }

    /// Answers a function with JSON, or `fetch` with the body of a 2xx response.
    pub fn reply_text(&self, call: u32, text: String) {
        self.reply(call, Ok(Reply::Text(text)));
    }

    /// Answers a lock or a commit.
    pub fn reply_done(&self, call: u32) {
        self.reply(call, Ok(Reply::Done));
    }

    /// Answers a load.
    pub fn reply_records(&self, call: u32, records: Vec<NativeRecord>) {
        let records = records.into_iter().map(|record| (record.key, record.value));
        self.reply(call, Ok(Reply::Records(records.collect())));
    }

    /// Fails a call, with the code of a `RestitchError` that the app threw, or an HTTP status.
    pub fn reply_failed(&self, call: u32, message: String, code: Option<String>, status: Option<u16>) {
        self.reply(call, Err(HostError { message, code, status }));
    }
}

impl NativeClient {
    /// For a call without an answer. A panic in it reaches those who wait for one.
    fn tell(&self, call: impl FnOnce(&Driver<NativeHost>)) {
        let _ = guarded(&self.driver, call);
    }

    fn handle(&self, input: Input) {
        self.tell(|driver| driver.handle(input));
    }

    fn reply(&self, call: u32, result: Result<Reply, HostError>) {
        self.handle(Input::Reply { call, result });
    }
}

impl Drop for NativeClient {
    /// Hangs up the sockets and starts the last commit, if the face never closed.
    fn drop(&mut self) {
        let _ = self.request(u32::MAX, "close".into(), r#"{"options":{"drainMs":0}}"#.into());
    }
}
