//! Turns a panic into an error for everyone who waits. The engine is never asked again after one.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use restitch_core::{Driver, Error, ErrorCode};

use crate::host::{NativeHost, Parts, Storage};
use crate::outstanding::Unfinished;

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
        // The error is set first, so that a request either sees it or is among those that are taken.
        let error = host.breakdown.get_or_init(|| error_of(&*panic));
        if let Some(parts) = host.take_parts() {
            end_everything(&parts, host.outstanding.take(), error);
        }
        error.clone()
    })
}

fn error_of(panic: &(dyn Any + Send)) -> Error {
    let words = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
    let message = format!("the client has closed after a bug in restitch: {}", words.unwrap_or("a panic"));
    Error::new(ErrorCode::HostFailed, &message)
}

/// A callback that throws here must not keep the news from the others.
fn end_everything(parts: &Parts, unfinished: Unfinished, error: &Error) {
    for socket in unfinished.sockets.into_keys() {
        let _ = parts.transport.hang_up(socket);
    }
    if let Storage::App(store) = &parts.storage {
        for lock in unfinished.locks {
            let _ = store.abort(lock);
        }
    }
    parts.leave_store();
    let _ = parts.listener.status(closed_status(error));
    let _ = parts.listener.report(error.clone().into());
    for request in unfinished.requests {
        let _ = parts.listener.failed(request, error.clone().into());
    }
    let _ = parts.listener.broke_down();
}

fn closed_status(error: &Error) -> String {
    let catch_up = r#"{"behind":0,"waiting":0,"throttled":0,"holes":0}"#;
    let error = error.to_json();
    format!(r#"{{"state":"closed","attempt":0,"lastError":{error},"catchUp":{catch_up},"servers":[]}}"#)
}
