//! The engine behind every restitch package: it decides, and the host does the I/O.
//!
//! An [`Engine`] is a state machine. Give it an [`Input`] or an app call together with the time,
//! then carry out every [`Action`] that [`Engine::poll_action`] yields. A [`Driver`] does that on a
//! [`Host`], and is what the bindings use.
//!
//! Bad input, from a server or an app, is an [`Error`] and never a panic.

#![forbid(unsafe_code)]
#![deny(missing_docs)]
// Each wasm build holds one protocol and so leaves some shared helpers unused.
#![cfg_attr(
    not(all(feature = "nostr", feature = "jetstream", feature = "custom")),
    allow(dead_code, unused_imports)
)]

mod connection;
mod delivery;
mod driver;
mod engine;
mod error;
mod fingerprint;
mod io;
mod json;
mod protocol;
mod reports;
mod resume;
mod settings;
mod storage;
mod table;
mod time;
mod url;

pub use delivery::{Item, ItemKind, Offer, Outcome, Source, Step, Token, encode_batch};
pub use driver::{Driver, Host};
pub use engine::Engine;
pub use error::{Error, ErrorCode};
pub use io::{
    Action, Call, CallId, Check, Close, HostError, Input, Record, Reply, RequestId, Signal, SocketId, SubId,
    Target,
};
pub use storage::checkpoint_text;
pub use time::Now;
