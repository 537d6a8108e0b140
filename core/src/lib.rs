//! The engine behind every restitch package: it decides, and the host does the I/O.
//!
//! An [`Engine`] is a state machine. Give it an [`Input`] or a [`Request`] together with the time,
//! then carry out every [`Action`] that [`Engine::poll_action`] yields. A [`Driver`] does that on a
//! [`Host`], and is what the bindings use. A [`protocol::Protocol`] teaches the engine one wire.
//!
//! Bad input, from a server or an app, is an [`Error`] and never a panic.

#![forbid(unsafe_code)]
#![deny(missing_docs)]
// Each wasm build holds one protocol and so leaves some shared helpers unused.
#![cfg_attr(
    not(all(feature = "nostr", feature = "jetstream", feature = "custom")),
    allow(dead_code, unused_imports)
)]

mod api;
mod collections;
mod connection;
mod delivery;
mod driver;
mod engine;
pub mod json;
mod outbox;
pub mod protocol;
mod resume;
mod runtime;
mod sharing;
mod storage;

pub use api::*;
pub use delivery::Offer;
pub use driver::{Asked, Driver, Host, Next, Taken};
pub use engine::{Engine, Request};
pub use storage::{CheckpointStep, checkpoint_text, checkpoint_text_of_steps};
