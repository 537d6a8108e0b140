//! Tasks, clocks, sockets and HTTP: tokio's, or the browser's. Both modules export the same names.

mod event_stream;
#[cfg(not(target_family = "wasm"))]
mod native;
mod reply;
#[cfg(target_family = "wasm")]
mod web;

#[cfg(not(target_family = "wasm"))]
use native as current;
#[cfg(target_family = "wasm")]
use web as current;

pub(crate) use current::bounds::{ChoiceFn, Held, KeyFn, SharedFn, Task};
pub use current::bounds::{MaybeSend, MaybeSync};
pub(crate) use current::fetch::fetch;
pub(crate) use current::runtime::{Runtime, next_turn, seed, warn};
pub(crate) use current::socket::Socket;
pub(crate) use current::watch_device;
pub(crate) use event_stream::EventStream;
