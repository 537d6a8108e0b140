//! Turns a panic into an error for everyone who waits. The engine is never asked again after one.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use restitch_core::{ConnectionState, Driver, Error, ErrorCode, Status};

use crate::host::{NativeHost, Parts, Storage};

/// Every call into the driver goes through here.
pub(crate) fn guarded<T>(
    driver: &Driver<NativeHost>,
    call: impl FnOnce(&Driver<NativeHost>) -> T,
) -> Result<T, Error> {
    let host = driver.host();
    if let Some(error) = host.breakdown.get() {
        return Err(error.clone());
    }
    catch_unwind(AssertUnwindSafe(|| call(driver))).map_err(|panic| {
        // The error is set first, so that a request either sees it or is among those that are failed.
        let error = host.breakdown.get_or_init(|| error_of(&*panic));
        match host.take_parts() {
            Some(parts) => end_everything(driver, &parts, error),
            None => fail_waiters(driver, error),
        }
        error.clone()
    })
}

pub(crate) fn fail_waiters(driver: &Driver<NativeHost>, error: &Error) {
    for face in driver.take_waiters().into_iter().filter_map(|waiter| waiter.face) {
        let _ = face.failed(error.clone());
    }
}

fn error_of(panic: &(dyn Any + Send)) -> Error {
    let words = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
    let message = format!("the client has closed after a bug in restitch: {}", words.unwrap_or("a panic"));
    Error::new(ErrorCode::HostFailed, &message)
}

/// A callback that throws here must not keep the news from the others.
fn end_everything(driver: &Driver<NativeHost>, parts: &Parts, error: &Error) {
    let unfinished = driver.host().outstanding.take();
    for socket in unfinished.sockets {
        let _ = parts.transport.hang_up(socket);
    }
    if let Storage::App(store) = &parts.storage {
        for lock in unfinished.locks {
            let _ = store.abort(lock);
        }
    }
    parts.leave_store();
    let closed =
        Status { state: ConnectionState::Closed, last_error: Some(error.clone()), ..Status::default() };
    let _ = parts.listener.status(closed);
    let _ = parts.listener.report(error.clone());
    fail_waiters(driver, error);
    let _ = parts.listener.broke_down();
}
