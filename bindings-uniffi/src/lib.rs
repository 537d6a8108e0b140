//! The restitch driver for Swift and Kotlin. Apps never see these types: a face wraps them.
//!
//! Clocks, timers, signature checks and the built-in stores are done here, once. A face lends
//! sockets, HTTP, the app's functions and perhaps the app's store, and listens for news. Every method may
//! be called from any thread, and from inside any callback.
//!
//! A call that carries text or bytes costs a JVM tens of microseconds. So frames and items cross
//! in batches, and a consumer goes through a row of events with no call at all.

#![deny(missing_docs)]

mod asker;
mod background;
mod batch;
mod breakdown;
mod bytes;
#[cfg(feature = "test-hooks")]
mod census;
mod client;
mod consumers;
mod error;
mod foreign;
mod host;
mod messages;
mod outstanding;
mod records;
mod store;
mod sync;
mod turns;
mod worker;

pub use bytes::Bytes;
#[cfg(feature = "test-hooks")]
pub use census::live_objects;
pub use client::NativeClient;
pub use error::NativeError;
pub use foreign::{
    NativeAppStore, NativeCodec, NativeConsumer, NativeFunctions, NativeLifecycle, NativeListener,
    NativeSyncWaiter, NativeTransport, NativeWaiter,
};
pub use messages::NativeMessage;
pub use records::*;
pub use store::NativeStore;
pub use sync::NativeSynced;

uniffi::setup_scaffolding!();
