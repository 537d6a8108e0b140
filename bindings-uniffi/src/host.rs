//! Performs the engine's actions, on this library's threads and on what the face lent.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::{Duration, Instant, SystemTime};

use restitch_core::{
    Action, Call, CallId, Close, Driver, Error, ErrorCode, Host, Input, Now, Reply, RequestId, SocketId,
};

use crate::breakdown::guarded;
use crate::error::{NativeError, Result};
use crate::foreign::{
    NativeAppStore, NativeFunctions, NativeHeader, NativeListener, NativeRecord, NativeTransport,
};
use crate::outstanding::Outstanding;
use crate::store::Session;
use crate::worker::Worker;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
const ABNORMAL_CLOSE: u16 = 1006;

pub(crate) fn now() -> Now {
    let wall = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    Now { monotonic_ms: EPOCH.elapsed().as_millis() as u64, wall_ms: wall.as_millis() as u64 }
}

/// No lock in this crate guards a state that a panic could leave half changed.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) enum Storage {
    BuiltIn(Session),
    App(Arc<dyn NativeAppStore>),
}

/// All that a client holds only until it has closed.
pub(crate) struct Parts {
    pub transport: Arc<dyn NativeTransport>,
    pub functions: Arc<dyn NativeFunctions>,
    pub listener: Arc<dyn NativeListener>,
    pub storage: Storage,
    /// Keeps the timer and checks signatures.
    pub worker: Worker,
}

impl Parts {
    /// A drain still holds the parts when a close is answered, and the file must be free by then.
    pub fn leave_store(&self) {
        if let Storage::BuiltIn(session) = &self.storage {
            session.end();
        }
    }
}

struct Life {
    parts: Option<Arc<Parts>>,
    /// Calls to `close` that have no answer yet.
    closers: HashSet<RequestId>,
    has_closed: bool,
}

pub(crate) struct NativeHost {
    driver: Weak<Driver<Self>>,
    life: Mutex<Life>,
    pub outstanding: Outstanding,
    /// Set by the first panic.
    pub breakdown: OnceLock<Error>,
}

impl NativeHost {
    pub fn new(driver: Weak<Driver<Self>>, parts: Parts) -> Self {
        let life = Life { parts: Some(Arc::new(parts)), closers: HashSet::new(), has_closed: false };
        Self {
            driver,
            life: Mutex::new(life),
            outstanding: Outstanding::default(),
            breakdown: OnceLock::new(),
        }
    }

    fn parts(&self) -> Option<Arc<Parts>> {
        locked(&self.life).parts.clone()
    }

    /// Keeps the listener until this call to `close` is answered. False if it is gone already.
    pub fn add_closer(&self, request: RequestId) -> bool {
        let mut life = locked(&self.life);
        life.parts.is_some() && life.closers.insert(request)
    }

    /// The core has accepted a close, so the store's other clients may wait for this one's names.
    pub fn begin_close(&self) {
        if let Some(Parts { storage: Storage::BuiltIn(session), .. }) = self.parts().as_deref() {
            session.begin_close();
        }
    }

    /// After the last close, drops the threads and the callbacks, which hold the face and so this.
    pub fn remove_closer(&self, request: RequestId, has_closed: bool) {
        let mut life = locked(&self.life);
        if !life.closers.remove(&request) {
            return;
        }
        life.has_closed |= has_closed;
        let is_over = life.has_closed && life.closers.is_empty();
        let parts = life.parts.take_if(|_| is_over);
        drop(life);
        parts.inspect(|parts| parts.leave_store());
    }

    /// Nothing is performed after this.
    pub fn take_parts(&self) -> Option<Arc<Parts>> {
        locked(&self.life).parts.take()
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

    fn answer(&self, call: CallId) -> impl FnOnce(Result<Reply>) + Send + use<> {
        self.later(move |driver, result: Result<Reply>| {
            driver.handle(Input::Reply { call, result: result.map_err(Into::into) });
        })
    }

    fn call(&self, parts: &Parts, call: CallId, request: Call) -> Result<()> {
        match (request, &parts.storage) {
            (Call::Function { name, argument }, _) => parts.functions.start(call, name.into(), argument)?,
            (Call::Lock { name }, Storage::App(store)) => store.lock(call, name)?,
            (Call::Load { prefix }, Storage::App(store)) => store.load(call, prefix)?,
            (Call::Commit { puts, deletes }, Storage::App(store)) => {
                let puts = puts.into_iter().map(|(key, value)| NativeRecord { key, value });
                store.commit(call, puts.collect(), deletes)?;
            }
            (Call::Lock { name }, Storage::BuiltIn(store)) => store.lock(call, name, self.answer(call)),
            (Call::Load { prefix }, Storage::BuiltIn(store)) => store.load(prefix, self.answer(call)),
            (Call::Commit { puts, deletes }, Storage::BuiltIn(store)) => {
                store.commit(puts, deletes, self.answer(call));
            }
        }
        Ok(())
    }

    /// A socket that threw is in an unknown state, so its connection ends.
    fn on_socket(&self, socket: SocketId, result: Result<()>) -> Result<()> {
        let Err(error) = result else { return Ok(()) };
        let reason = self.outstanding.hide_secrets(socket, error.into_fault().message);
        let error = NativeError::new(ErrorCode::HostFailed, &reason);
        if let Some(driver) = self.driver.upgrade() {
            driver.handle(Input::Closed {
                socket,
                close: Close { code: ABNORMAL_CLOSE, reason, ..Close::default() },
            });
        }
        Err(error)
    }

    fn try_perform(&self, parts: &Parts, action: Action) -> Result<()> {
        let Parts { transport, functions, listener, storage, worker } = parts;
        match action {
            Action::Dial { socket, target } => {
                let headers = target.headers.into_iter().map(|(name, value)| NativeHeader { name, value });
                let dialled = transport.dial(socket, target.url, headers.collect(), target.protocols);
                self.on_socket(socket, dialled)
            }
            Action::Send { socket, text } => self.on_socket(socket, transport.send(socket, text)),
            Action::Ping { socket } => self.on_socket(socket, transport.ping(socket)),
            Action::PauseReads { socket, paused } => {
                self.on_socket(socket, transport.pause_reads(socket, paused))
            }
            Action::Close { socket } => transport.hang_up(socket),
            Action::Call { call, request } => {
                self.call(parts, call, request).unwrap_or_else(|error| self.answer(call)(Err(error)));
                Ok(())
            }
            // Call ids are unique across both, and each ignores an id that it does not know.
            Action::Abort { call } => functions.abort(call).and(match storage {
                Storage::App(store) => store.abort(call),
                Storage::BuiltIn(store) => {
                    store.unlock(call);
                    Ok(())
                }
            }),
            Action::WakeAt(at) => {
                let at = at.and_then(|at| EPOCH.checked_add(Duration::from_millis(at)));
                let ring = self.later(|driver, ()| driver.handle(Input::Timer));
                worker.set_alarm(at, || ring(()));
                Ok(())
            }
            Action::Ready { sub } => listener.ready(sub),
            Action::Interrupt { sub } => listener.interrupt(sub),
            Action::Status(json) => listener.status(json),
            Action::Done { request, result } => {
                self.remove_closer(request, true);
                match result {
                    Ok(json) => listener.done(request, json),
                    Err(error) => listener.failed(request, error.into()),
                }
            }
            Action::Report(error) => listener.report(error.into()),
            // The driver keeps these, and asks through `defer`.
            Action::Check { .. } => Ok(()),
        }
    }
}

impl Host for NativeHost {
    fn now(&self) -> Now {
        now()
    }

    fn perform(&self, action: Action) {
        let Some(parts) = self.parts() else { return };
        self.outstanding.note(&action);
        if let Err(error) = self.try_perform(&parts, action) {
            let message = format!("a callback threw: {}", error.into_fault().message);
            // If reporting throws too, there is nobody left to tell.
            let _ = parts.listener.report(Error::new(ErrorCode::HostFailed, &message).into());
        }
    }

    fn defer(&self) {
        let check = self.later(|driver, ()| driver.run_checks());
        self.parts().inspect(|parts| parts.worker.run(|| check(())));
    }
}
