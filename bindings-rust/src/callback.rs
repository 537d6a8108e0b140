//! The app's functions, whose errors and panics become values.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures_util::FutureExt;
use restitch_core::{Error, HostError};

use crate::platform::{MaybeSend, MaybeSync, SharedFn, Task};

/// Any error that a callback or a handler may return.
///
/// restitch reads the code of an [`Error`] inside it, such as the `Refused` that ends a client's retries.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// An asynchronous function of the app's.
pub(crate) type Callback<A, R> = Arc<SharedFn<A, Task<Result<R, BoxError>>>>;

/// Hides a function's type, and converts what it returns.
pub(crate) fn callback<A, T: 'static, R: 'static, F>(
    function: impl Fn(A) -> F + MaybeSend + MaybeSync + 'static,
    convert: fn(T) -> Result<R, BoxError>,
) -> Callback<A, R>
where
    F: Future<Output = Result<T, BoxError>> + MaybeSend + 'static,
{
    Arc::new(move |argument| Box::pin(function(argument).map(move |result| result.and_then(convert))))
}

pub(crate) fn describe_panic(panic: &(dyn Any + Send)) -> String {
    let words = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
    format!("panicked: {}", words.unwrap_or("with no message"))
}

pub(crate) fn catching<T>(function: impl FnOnce() -> T) -> Result<T, BoxError> {
    catch_unwind(AssertUnwindSafe(function)).map_err(|panic| describe_panic(&*panic).into())
}

pub(crate) async fn catching_async<T>(future: impl Future<Output = T>) -> Result<T, BoxError> {
    AssertUnwindSafe(future).catch_unwind().await.map_err(|panic| describe_panic(&*panic).into())
}

pub(crate) fn host_error(error: BoxError) -> HostError {
    match error.downcast::<Error>() {
        Ok(typed) => HostError::from(*typed),
        Err(other) => HostError { message: other.to_string(), ..HostError::default() },
    }
}
