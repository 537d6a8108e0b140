//! Subscriptions over WebSockets and Server-Sent Events that survive lost connections.
//!
//! A client reconnects, fetches the events that it missed and drops repeats. What it cannot fetch, it
//! names in a [`Gap`]. It speaks [`nostr`], [`jetstream`], the built-in [`protocols`] or a [`custom`] one
//! that you describe. It runs on tokio, and in a web page on `wasm32-unknown-unknown`.
//!
//! ```
//! use restitch::nostr::{Filter, Item, Options};
//!
//! # mod relay { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/relay.rs")); }
//! # #[tokio::main]
//! # async fn main() -> restitch::Result<()> {
//! # let relay = relay::Relay::start(3).await;
//! # let url = &relay.url;
//! let options = Options::new([url]);
//! # let options = options.verify(false);
//! let client = restitch::nostr::connect(options)?;
//! let mut notes = client.subscribe([Filter::new().kinds([1]).limit(20)])?;
//! while let Some(item) = notes.next().await {
//!     match item? {
//!         Item::Event(event) => println!("{}", event.parse()?.content),
//!         Item::Gap(gap) => println!("may be missing: {:?} to {:?}", gap.from, gap.to),
//!         Item::CaughtUp(_) => break,
//!     }
//! }
//! # assert_eq!(notes.stats()?.events, 3);
//! client.close().await
//! # }
//! ```
//!
//! - A [`Subscription`] is a `Stream` of `Result`s. If it fails, its last item is the error.
//! - A call is a future, and dropping the future cancels it.
//! - Dropping a subscription closes it. A [`Client`] closes when it and its subscriptions are dropped.
//!
//! Each protocol is a cargo feature, and all three are on by default. `docs/rust.md` in the repository
//! shows the usual tasks.

#![forbid(unsafe_code)]
#![deny(missing_docs)]
// A build with fewer protocols leaves some shared helpers unused.
#![cfg_attr(
    not(all(feature = "nostr", feature = "jetstream", feature = "custom")),
    allow(dead_code, unused_imports, unused_macros)
)]
#![cfg_attr(target_family = "wasm", allow(clippy::arc_with_non_send_sync, reason = "a page has one thread"))]

#[macro_use]
mod setters;

mod callback;
mod client;
mod codec;
mod credentials;
#[cfg(feature = "custom")]
pub mod custom;
mod host;
mod item;
#[cfg(feature = "jetstream")]
pub mod jetstream;
mod json;
#[cfg(feature = "nostr")]
pub mod nostr;
mod options;
mod outbox;
mod platform;
#[cfg(feature = "custom")]
pub mod protocols;
mod store;
mod subscription;

pub use callback::BoxError;
pub use client::Client;
pub use credentials::Credentials;
pub use item::{Delivered, EventItem, Item, Payload, StreamItem};
pub use options::{ClientOptions, SubscribeOptions};
pub use outbox::{Outbox, Results, WriteResult};
pub use platform::{MaybeSend, MaybeSync};
pub use restitch_core::{
    Ack, BufferOptions, CatchUp, CatchUpStatus, CaughtUp, CloseOptions, ConnectionState, CredentialsRequest,
    Error, ErrorCode, Gap, GapReason, Keep, LastClose, LogEntry, LogKind, Phase, Position, Record,
    RetryOptions, ServerStatus, Signal, Source, Start, Stats, Status, SubscriptionServerStatus,
    SubscriptionStatus, WaitingFor, WatchdogOptions,
};
pub use serde_json;
pub use store::{CustomStore, Store};
pub use subscription::{ErrorChoice, RunOptions, Subscription, SubscriptionHandle};

/// The result of a call to restitch.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Compiles the manual's samples.
#[cfg(doctest)]
#[doc = include_str!("../../docs/rust.md")]
struct Manual;
