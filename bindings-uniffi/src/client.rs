//! The calls that a face makes.

use std::sync::Arc;
use std::time::Duration;

use restitch_core::{
    Asked, Close, ConnectOptions, Driver, Error, ErrorCode, Input, Named, Next, Outcome, Response, Signal,
    SubId, Taken,
};
use restitch_store::Session;

use crate::asker::Asker;
use crate::background::Background;
use crate::batch;
use crate::breakdown::{fail_waiters, guarded};
use crate::bytes::Bytes;
use crate::consumers::Pace;
use crate::error::NativeError;
use crate::foreign::{
    NativeAppStore, NativeConsumer, NativeFunctions, NativeLifecycle, NativeListener, NativeSyncWaiter,
    NativeTransport, NativeWaiter,
};
use crate::host::{NativeHost, Parts, Storage, Waiter, locked};
use crate::messages::read_batch;
use crate::records::{NativeBody, NativeHeader, NativeProtocol, NativeReply, NativeRequest, Speaks};
use crate::store::NativeStore;
use crate::sync::Sync;
use crate::turns::{SLICE_FRAMES, Turns};
use crate::worker::Worker;

/// One client. When its `Close` request is answered, its threads end and it lets go of every
/// callback. Its methods stay safe to call after that. Dropping it starts a close.
#[derive(uniffi::Object)]
pub struct NativeClient {
    driver: Arc<Driver<NativeHost>>,
    speaks: Speaks,
    turns: Turns,
    #[cfg(feature = "test-hooks")]
    _counted: crate::census::Counted,
}

#[uniffi::export]
impl NativeClient {
    /// Records go to `app_store`, or else `store`, or else memory. No callback runs before `start`.
    #[uniffi::constructor]
    pub fn new(
        wire: NativeProtocol,
        options: ConnectOptions,
        transport: Arc<dyn NativeTransport>,
        functions: Arc<dyn NativeFunctions>,
        listener: Arc<dyn NativeListener>,
        store: Option<Arc<NativeStore>>,
        app_store: Option<Arc<dyn NativeAppStore>>,
    ) -> Result<Arc<Self>, NativeError> {
        let no_seed = |cause| NativeError::new(ErrorCode::HostFailed, &format!("no randomness: {cause}"));
        let codec = wire.codec();
        let (speaks, engine) = wire.into_engine(getrandom::u64().map_err(no_seed)?, &options)?;
        let lockable = store.clone().filter(|_| app_store.is_none());
        let storage = match app_store {
            Some(store) => Storage::App(store),
            None => {
                let session = Session::open(&store.unwrap_or_else(NativeStore::memory).0);
                Storage::BuiltIn(session, Worker::spawn("restitch-store")?)
            }
        };
        let worker = Worker::spawn("restitch")?;
        let driver = Arc::new_cyclic(|driver| {
            let background = Background::new(Asker(driver.clone()), lockable);
            let (consumers, subs, status) = Default::default();
            let parts = Parts {
                transport,
                codec,
                functions,
                listener,
                storage,
                worker,
                consumers,
                background,
                subs,
                status,
            };
            Driver::new(engine, NativeHost::new(driver.clone(), parts))
        });
        Ok(Arc::new(Self {
            driver,
            speaks,
            turns: Turns::default(),
            #[cfg(feature = "test-hooks")]
            _counted: crate::census::Counted::new(),
        }))
    }

    /// Publishes the first status and starts work. Call it once the callbacks can reach this client.
    pub fn start(&self) {
        self.handle(Input::Timer);
    }

    /// Makes an app's call. An answer that does not come at once goes to the waiter.
    pub fn request(
        &self,
        request: NativeRequest,
        waiter: Option<Arc<dyn NativeWaiter>>,
    ) -> Result<Asked, NativeError> {
        let pauses = matches!(request, NativeRequest::Pause);
        if pauses || matches!(request, NativeRequest::Resume) {
            self.driver.host().parts().inspect(|parts| parts.background.note_app_paused(pauses));
        }
        Ok(make_request(&self.driver, request, waiter)?)
    }

    /// Gives a subscription its consumer. The request is `Iterate` or `Run`.
    pub fn consume(
        &self,
        request: NativeRequest,
        consumer: Arc<dyn NativeConsumer>,
    ) -> Result<(), NativeError> {
        let (sub, pace) = match request {
            NativeRequest::Iterate { sub, .. } => (sub, Pace::Loop),
            NativeRequest::Run { sub, concurrency: 1, .. } => (sub, Pace::OneHandler),
            NativeRequest::Run { sub, .. } => (sub, Pace::ManyHandlers),
            _ => return Err(Error::invalid("request", "must start a consumer").into()),
        };
        make_request(&self.driver, request, None)?;
        self.driver.host().parts().inspect(|parts| locked(&parts.consumers).attach(sub, consumer, pace));
        Ok(())
    }

    /// What the consumer does next: start the held item with this token, or when it is negative,
    /// -1 yield, -2 wait, -3 done. It may `allow` more. Throws when the subscription has failed.
    pub fn next(&self, sub: u32) -> Result<i64, NativeError> {
        if self.driver.host().parts().is_some_and(|parts| locked(&parts.consumers).take_yield(sub)) {
            return Ok(Next::Yield.to_number());
        }
        let mut held = Ok(());
        let hold = |taken| {
            if held.is_ok() {
                held = self.hold(sub, taken);
            }
        };
        let next =
            self.turns.as_consumer(|| guarded(&self.driver, |driver| driver.next(sub, hold))).flatten()?;
        held.map(|()| next.to_number())
    }

    /// Gives held items, pair by pair, the keys within which handlers keep order. Call it in `hold`.
    pub fn set_keys(&self, sub: u32, tokens: Vec<i64>, keys: Vec<String>) {
        for (token, key) in tokens.into_iter().zip(keys) {
            self.tell(|driver| driver.set_key(sub, token as u64, &key));
        }
    }

    /// Acknowledges a started item, at less cost than `settle`. Ask for the next one afterwards.
    pub fn ack(&self, sub: u32, token: i64) {
        self.settle(sub, token, Outcome::Ack);
    }

    /// The consumer has begun to queue acknowledgements. They are fetched soon, and before any request.
    pub fn expect_acks(&self, sub: u32) {
        self.driver.host().let_ahead(|consumers| consumers.expect_acks(sub));
    }

    /// Says what became of a started item. Ask for the next one afterwards.
    pub fn settle(&self, sub: u32, token: i64, outcome: Outcome) {
        self.turns.as_consumer(|| self.tell(|driver| driver.settle(sub, token as u64, &outcome)));
    }

    /// The device's state changed.
    pub fn signal(&self, signal: Signal) {
        self.handle(Input::Signal(signal));
        match signal {
            Signal::Background => self.enter_background(false),
            Signal::Foreground => _ = self.driver.host().parts().inspect(|parts| parts.background.leave()),
            Signal::Online | Signal::Offline => {}
        }
    }

    /// From now on the client rests this long after the background signal, until the foreground signal.
    pub fn rest_in_background(&self, grace_ms: u64, lifecycle: Arc<dyn NativeLifecycle>) {
        let grace = Duration::from_millis(grace_ms);
        self.driver.host().parts().inspect(|parts| parts.background.set_policy(grace, lifecycle));
    }

    /// Ends the grace and any sync, for when the platform gives no more time.
    pub fn rest_now(&self) {
        self.enter_background(true);
    }

    /// Wakes the client, and waits until its subscriptions have caught up and its outbox is empty, or
    /// the time is nearly up. Then it closes, or else goes back to rest if it is in the background.
    pub fn sync(
        &self,
        timeout_ms: u64,
        closes: bool,
        waiter: Arc<dyn NativeSyncWaiter>,
    ) -> Result<(), NativeError> {
        let sync = Sync::new(Asker(Arc::downgrade(&self.driver)), Duration::from_millis(timeout_ms), closes);
        let worker = Worker::spawn("restitch-sync")?;
        // On this thread, so that a `rest_now` right after this call ends the sync.
        self.driver.host().parts().inspect(|parts| parts.background.begin_sync());
        worker.run(move || sync.run(&*waiter));
        Ok(())
    }

    /// The handshake finished.
    pub fn socket_opened(&self, socket: u32, can_pause: bool, can_ping: bool) {
        self.handle(Input::Opened { socket, can_pause, can_ping });
    }

    /// Messages arrived. Each is its length (u32, little-endian, with the top bit set if it is binary)
    /// and then its bytes. Text that is not UTF-8, such as a lone 0xFF, stands for a binary message
    /// whose bytes the transport has kept to itself.
    pub fn socket_frames(&self, socket: u32, batch: Bytes) {
        let codec = self.driver.host().parts().and_then(|parts| parts.codec.clone());
        let mut inputs = read_batch(socket, &batch.0, codec.as_deref()).into_iter();
        while inputs.len() > 0 {
            self.turns.let_consumers_in();
            let slice: Vec<_> = inputs.by_ref().take(SLICE_FRAMES).collect();
            self.tell(|driver| driver.handle_all(slice));
        }
    }

    /// An event stream's request has its answer, whatever the status.
    pub fn stream_responded(&self, socket: u32, status: u16, headers: Named<String>, can_pause: bool) {
        self.handle(Input::Responded { socket, status, headers: headers.0, can_pause });
    }

    /// The next part of that answer's body arrived.
    pub fn stream_bytes(&self, socket: u32, bytes: Bytes) {
        self.handle(Input::Binary { socket, bytes: bytes.0 });
    }

    /// A ping or pong arrived.
    pub fn socket_heartbeat(&self, socket: u32) {
        self.handle(Input::Heartbeat { socket });
    }

    /// The dial failed or the connection ended: with code 1006 when there was none, and for a
    /// refused upgrade with its HTTP status and headers, and its body as the reason. An event stream
    /// whose body is whole ends with 1000.
    pub fn socket_closed(
        &self,
        socket: u32,
        code: u16,
        reason: String,
        status: Option<u16>,
        headers: Vec<NativeHeader>,
    ) {
        let headers = headers.into_iter().map(|header| (header.name, header.value)).collect();
        self.handle(Input::Closed { socket, close: Close { code, reason, status, headers } });
    }

    /// Answers a call to a function or to the app's store.
    pub fn reply(&self, call: u32, reply: NativeReply) {
        self.handle(Input::Reply { call, result: reply.into() });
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

    fn enter_background(&self, at_once: bool) {
        if let Some(parts) = self.driver.host().parts()
            && let Err(error) = parts.background.enter(at_once)
        {
            let _ = parts.listener.report(error.into_fault());
        }
    }

    fn hold(&self, sub: SubId, taken: Taken) -> Result<(), NativeError> {
        let parts = self.driver.host().parts();
        // Without a consumer the subscription is closing, and the next step says so.
        let Some(consumer) = parts.and_then(|parts| locked(&parts.consumers).note_taken(sub, &taken)) else {
            return Ok(());
        };
        let bodies =
            taken.offers.iter().filter_map(|offer| NativeBody::of(&offer.item, self.speaks).transpose());
        consumer.hold(taken.forgets, batch::encode(&taken.offers), bodies.collect::<Result<_, Error>>()?)
    }
}

/// Every request comes through here, the library's own too.
pub(crate) fn make_request(
    driver: &Driver<NativeHost>,
    request: NativeRequest,
    face: Option<Arc<dyn NativeWaiter>>,
) -> Result<Asked, Error> {
    let (host, parts) = (driver.host(), driver.host().parts());
    let is_close = matches!(request, NativeRequest::Close { .. });
    let leaving = if let NativeRequest::Unsubscribe { sub, .. } = request { Some(sub) } else { None };
    let is_cleanup = leaving.is_some() || matches!(request, NativeRequest::Cancel { .. });
    if is_close && parts.is_none() || is_cleanup && host.breakdown.get().is_some() {
        return Ok(Asked::Answered(Response::Done));
    }
    if let Some(parts) = parts.as_ref().filter(|_| is_close || leaving.is_some()) {
        locked(&parts.consumers).expect_acks_of(leaving);
    }
    let asked = guarded(driver, |driver| request.make(driver, Waiter { face, is_close })).flatten()?;
    match (parts, leaving, &asked) {
        (Some(parts), Some(sub), _) => {
            locked(&parts.subs).remove(&sub);
            let _dropped_unlocked = locked(&parts.consumers).detach(sub);
        }
        (Some(parts), _, Asked::Answered(Response::Subscribed(sub))) => _ = locked(&parts.subs).insert(*sub),
        _ if is_close => host.begin_close(),
        _ => {}
    }
    // Another thread's panic may have failed the waiters just before this one joined them.
    if let Some(error) = host.breakdown.get() {
        fail_waiters(driver, error);
    }
    Ok(asked)
}

impl Drop for NativeClient {
    /// Hangs up the sockets and starts the last commit, if the face never closed.
    fn drop(&mut self) {
        let _ = self.request(NativeRequest::Close { drain_ms: Some(0) }, None);
    }
}
