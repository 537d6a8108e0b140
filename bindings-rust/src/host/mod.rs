//! Runs the core's engine on a platform's sockets, timers and tasks.

mod actions;
mod calls;
mod link;
mod mailbox;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use actions::{ClientHost, Waiter};
pub(crate) use calls::Functions;
pub(crate) use link::{Link, Owner};
pub(crate) use mailbox::Mailbox;
use restitch_core::{ConnectOptions, Error, ErrorCode};

use crate::Store;

/// What a client of any protocol is made from.
#[derive(Default)]
pub(crate) struct Setup {
    pub options: ConnectOptions,
    pub store: Option<Store>,
    pub functions: Functions,
}

/// No lock is held while the app's code runs, so none can be left half changed.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The error for an answer of another kind than its request has.
pub(crate) fn unexpected() -> Error {
    Error::new(ErrorCode::HostFailed, "a bug in restitch gave a call the wrong kind of answer")
}
