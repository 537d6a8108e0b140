//! Performs the engine's actions, on this library's threads and on what the face lent.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::{Duration, Instant, SystemTime};

use restitch_core::{
    Action, Answer, Call, CallId, Close, Driver, Engine, Error, ErrorCode, Host, Input, Now, Response,
    SocketId, Status, SubId, Token, Transport,
};
use restitch_store::{Job, Session};

use crate::background::Background;
use crate::breakdown::guarded;
use crate::consumers::{Consumers, RECALL_AFTER};
use crate::error::{NativeError, Result};
use crate::foreign::{
    NativeAppStore, NativeCodec, NativeFunctions, NativeListener, NativeTransport, NativeWaiter,
};
use crate::messages::NativeMessage;
use crate::outstanding::Outstanding;
use crate::records::{NativeHeader, NativeRecord};
use crate::worker::{Alarm, Worker};

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

pub(crate) fn now() -> Now {
    let wall = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    Now { monotonic_ms: EPOCH.elapsed().as_millis() as u64, wall_ms: wall.as_millis() as u64 }
}

/// No lock in this crate guards a state that a panic could leave half changed.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) enum Storage {
    /// Its loads and commits run in order, on a thread of their own.
    BuiltIn(Session, Worker),
    App(Arc<dyn NativeAppStore>),
}

/// All that a client holds only until it has closed.
pub(crate) struct Parts {
    pub transport: Arc<dyn NativeTransport>,
    pub codec: Option<Arc<dyn NativeCodec>>,
    pub functions: Arc<dyn NativeFunctions>,
    pub listener: Arc<dyn NativeListener>,
    pub storage: Storage,
    /// Keeps the timer and checks signatures.
    pub worker: Worker,
    pub consumers: Mutex<Consumers>,
    pub background: Background,
    /// The open subscriptions and the latest status, for a sync.
    pub subs: Mutex<BTreeSet<SubId>>,
    pub status: Mutex<Status>,
}

impl Parts {
    /// A drain still holds the parts when a close is answered, and the file must be free by then.
    pub fn leave_store(&self) {
        if let Storage::BuiltIn(session, _) = &self.storage {
            session.end();
        }
        self.background.handle_closed();
    }

    /// If reporting throws too, there is nobody left to tell.
    fn report_throw(&self, thrown: NativeError) {
        let message = format!("a callback threw: {}", thrown.into_fault().message);
        let _ = self.listener.report(Error::new(ErrorCode::HostFailed, &message));
    }
}

/// Whom a request's answer concerns.
pub(crate) struct Waiter {
    pub face: Option<Arc<dyn NativeWaiter>>,
    /// Its answer ends the client.
    pub is_close: bool,
}

pub(crate) struct NativeHost {
    driver: Weak<Driver<Self>>,
    parts: Mutex<Option<Arc<Parts>>>,
    pub outstanding: Outstanding,
    /// Set by the first panic.
    pub breakdown: OnceLock<Error>,
}

impl NativeHost {
    pub fn new(driver: Weak<Driver<Self>>, parts: Parts) -> Self {
        let parts = Mutex::new(Some(Arc::new(parts)));
        Self { driver, parts, outstanding: Outstanding::default(), breakdown: OnceLock::new() }
    }

    /// `None` once the client has closed.
    pub fn parts(&self) -> Option<Arc<Parts>> {
        locked(&self.parts).clone()
    }

    /// Nothing is performed after this.
    pub fn take_parts(&self) -> Option<Arc<Parts>> {
        locked(&self.parts).take()
    }

    /// The core has accepted a close, so the store's other clients may wait for this one's names.
    pub fn begin_close(&self) {
        if let Some(Parts { storage: Storage::BuiltIn(session, _), .. }) = self.parts().as_deref() {
            session.begin_close();
        }
    }

    /// After this change a face may be ahead of the engine, which must not last.
    pub fn let_ahead(&self, change: impl FnOnce(&mut Consumers)) {
        let Some(parts) = self.parts() else { return };
        let mut consumers = locked(&parts.consumers);
        change(&mut consumers);
        if consumers.claim_alarm() {
            let recall = self.later(|driver, ()| {
                driver.host().parts().inspect(|parts| locked(&parts.consumers).note_alarm_rang());
                driver.handle(Input::Timer);
            });
            parts.worker.set_alarm(Alarm::Recall, Some(Instant::now() + RECALL_AFTER), || recall(()));
        }
    }

    /// A job for another thread, which does nothing once the client is gone.
    fn later<T, F>(&self, job: F) -> impl FnOnce(T) + Send + use<T, F>
    where
        F: FnOnce(&Driver<Self>, T) + Send,
    {
        let driver = self.driver.clone();
        move |value| {
            if let Some(driver) = driver.upgrade() {
                // A panic has reached everyone who waits.
                let _ = guarded(&driver, |driver| job(driver, value));
            }
        }
    }

    fn replier(&self, call: CallId) -> impl FnOnce(Answer) + Send + use<> {
        self.later(move |driver, result| driver.handle(Input::Reply { call, result }))
    }

    fn run_store_job(&self, worker: &Worker, call: CallId, job: Job) {
        let reply = self.replier(call);
        worker.run(|| reply(job()));
    }

    fn call(&self, parts: &Parts, call: CallId, request: Call) -> Result<()> {
        match (request, &parts.storage) {
            (Call::Function(function), _) => parts.functions.start(call, function)?,
            (Call::Lock { name }, Storage::App(store)) => store.lock(call, name)?,
            (Call::Load { prefix }, Storage::App(store)) => store.load(call, prefix)?,
            (Call::Commit { puts, deletes }, Storage::App(store)) => {
                let puts = puts.into_iter().map(|(key, value)| NativeRecord { key, value });
                store.commit(call, puts.collect(), deletes)?;
            }
            (Call::Lock { name }, Storage::BuiltIn(session, _)) => {
                session.lock(call, name, self.replier(call))
            }
            (Call::Load { prefix }, Storage::BuiltIn(session, worker)) => {
                self.run_store_job(worker, call, session.load(prefix));
            }
            (Call::Commit { puts, deletes }, Storage::BuiltIn(session, worker)) => {
                self.run_store_job(worker, call, session.commit(puts, deletes));
            }
        }
        Ok(())
    }

    /// A socket that threw is in an unknown state, so its connection ends.
    fn on_socket(&self, socket: SocketId, result: Result<()>) -> Result<()> {
        let (Err(thrown), Some(driver)) = (result, self.driver.upgrade()) else { return Ok(()) };
        let hidden = driver.hide_secrets(socket, thrown.into_fault().message);
        let reason = hidden.unwrap_or_else(|| String::from("on a socket that was no longer wanted"));
        let error = NativeError::new(ErrorCode::HostFailed, &reason);
        driver.handle(Input::Closed {
            socket,
            close: Close { code: Close::NO_CODE, reason, ..Close::default() },
        });
        Err(error)
    }

    fn send(&self, Parts { transport, codec, .. }: &Parts, socket: SocketId, text: String) -> Result<()> {
        let Some(codec) = codec else { return transport.send(socket, text) };
        match codec.encode(text.clone()) {
            Ok(NativeMessage::Text { text }) => transport.send(socket, text),
            Ok(NativeMessage::Binary { bytes }) => transport.send_bytes(socket, bytes),
            Err(thrown) => {
                let not_encoded = Input::NotEncoded { socket, text, cause: thrown.into_fault().message };
                self.later(|driver, input| driver.handle(input))(not_encoded);
                Ok(())
            }
        }
    }

    fn try_perform(&self, parts: &Parts, action: Action) -> Result<()> {
        let Parts { transport, functions, listener, storage, worker, .. } = parts;
        match action {
            Action::Dial { socket, target } => {
                let headers = target.headers.into_iter().map(|(name, value)| NativeHeader { name, value });
                let dialled = match target.transport {
                    Transport::WebSocket => transport.dial(
                        socket,
                        target.url,
                        headers.collect(),
                        target.protocols,
                        !target.refuses_deflate,
                    ),
                    Transport::EventStream => transport.open_stream(socket, target.url, headers.collect()),
                };
                self.on_socket(socket, dialled)
            }
            Action::Send { socket, text } => self.on_socket(socket, self.send(parts, socket, text)),
            Action::Ping { socket } => self.on_socket(socket, transport.ping(socket)),
            Action::PauseReads { socket, paused } => {
                self.on_socket(socket, transport.pause_reads(socket, paused))
            }
            Action::Close { socket } => transport.hang_up(socket),
            Action::Call { call, request } => {
                self.call(parts, call, request)
                    .unwrap_or_else(|error| self.replier(call)(Err(error.into_fault().into())));
                Ok(())
            }
            // Call ids are unique across both, and each ignores an id that it does not know.
            Action::Abort { call } => functions.abort(call).and(match storage {
                Storage::App(store) => store.abort(call),
                Storage::BuiltIn(session, _) => {
                    session.unlock(call);
                    Ok(())
                }
            }),
            Action::WakeAt(at) => {
                let at = at.and_then(|at| EPOCH.checked_add(Duration::from_millis(at)));
                let ring = self.later(|driver, ()| driver.handle(Input::Timer));
                worker.set_alarm(Alarm::Engine, at, || ring(()));
                Ok(())
            }
            Action::Ready { sub } => listener.ready(sub),
            Action::Interrupt { sub } => listener.interrupt(sub),
            Action::Status(status) => {
                locked(&parts.status).clone_from(&status);
                listener.status(status)
            }
            Action::Report(error) => listener.report(error),
            Action::Log(entry) => listener.log((*entry).into()),
            // The driver keeps these, and calls `defer` or `answer`.
            Action::Check { .. } | Action::Done { .. } => Ok(()),
        }
    }
}

impl Host for NativeHost {
    type Waiter = Waiter;

    fn now(&self) -> Now {
        now()
    }

    fn perform(&self, action: Action) {
        let Some(parts) = self.parts() else { return };
        self.outstanding.note(&action);
        if let Err(thrown) = self.try_perform(&parts, action) {
            parts.report_throw(thrown);
        }
    }

    fn answer(&self, waiter: Waiter, result: std::result::Result<Response, Error>) {
        // A close drops the threads and the callbacks, which hold the face and so this.
        let parts = if waiter.is_close {
            self.take_parts().inspect(|parts| parts.leave_store())
        } else {
            self.parts()
        };
        let Some(face) = waiter.face else { return };
        let told = match result {
            Ok(response) => face.done(response),
            Err(error) => face.failed(error),
        };
        if let (Err(thrown), Some(parts)) = (told, parts) {
            parts.report_throw(thrown);
        }
    }

    fn defer(&self) {
        let check = self.later(|driver, ()| driver.run_checks());
        self.parts().inspect(|parts| parts.worker.run(|| check(())));
    }

    fn started(&self, sub: SubId, token: Token) {
        self.let_ahead(|consumers| consumers.allow_after(sub, token));
    }

    fn catch_up_for_frames(&self, engine: &mut Engine, now: Now) {
        self.parts().inspect(|parts| locked(&parts.consumers).catch_up(engine, now, |_| false));
    }

    fn catch_up(&self, engine: &mut Engine, now: Now, sub: Option<SubId>) {
        self.parts().inspect(|parts| {
            locked(&parts.consumers).catch_up(engine, now, |other| sub.is_none_or(|sub| sub == other))
        });
    }
}
