//! What may cross threads: in a page, nothing needs to.

use std::any::Any;
use std::pin::Pin;

use crate::{BoxError, ErrorChoice};

/// `Send`, except on wasm, where it asks nothing.
pub trait MaybeSend {}
impl<T: ?Sized> MaybeSend for T {}

/// `Sync`, except on wasm, where it asks nothing.
pub trait MaybeSync {}
impl<T: ?Sized> MaybeSync for T {}

pub(crate) type Task<T> = Pin<Box<dyn Future<Output = T>>>;
pub(crate) type SharedFn<A, R> = dyn Fn(A) -> R;
pub(crate) type KeyFn<E> = dyn FnMut(&E) -> Result<String, BoxError>;
pub(crate) type ChoiceFn<I> = dyn FnMut(&BoxError, &I) -> ErrorChoice;
/// A value that is kept only to be dropped.
pub(crate) type Held = Box<dyn Any>;
