//! What may cross threads: natively, everything.

use std::any::Any;
use std::pin::Pin;

use crate::{BoxError, ErrorChoice};

/// `Send`, except on wasm, where it asks nothing.
pub trait MaybeSend: Send {}
impl<T: Send + ?Sized> MaybeSend for T {}

/// `Sync`, except on wasm, where it asks nothing.
pub trait MaybeSync: Sync {}
impl<T: Sync + ?Sized> MaybeSync for T {}

pub(crate) type Task<T> = Pin<Box<dyn Future<Output = T> + Send>>;
pub(crate) type SharedFn<A, R> = dyn Fn(A) -> R + Send + Sync;
pub(crate) type KeyFn<E> = dyn FnMut(&E) -> Result<String, BoxError> + Send;
pub(crate) type ChoiceFn<I> = dyn FnMut(&BoxError, &I) -> ErrorChoice + Send;
/// A value that is kept only to be dropped.
pub(crate) type Held = Box<dyn Any + Send>;
