//! Nostr relays: subscribe, publish and query.
//!
//! ```
//! use restitch::nostr::{Filter, Options, QueryOptions};
//!
//! # mod relay { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/relay.rs")); }
//! # #[tokio::main]
//! # async fn main() -> restitch::Result<()> {
//! # let relay = relay::Relay::start(3).await;
//! # let url = &relay.url;
//! let options = Options::new([url]);
//! # let options = options.verify(false);
//! let client = restitch::nostr::connect(options)?;
//! let page = client.query([Filter::new().kinds([1])], QueryOptions::default()).await?;
//! assert_eq!(page.events.len(), 3);
//! # Ok(())
//! # }
//! ```

mod client;
mod event;
mod filter;
mod options;

pub use client::{PublishResult, QueryResult, WaitingEvent, connect, normalize_url};
pub use event::{Event, Post, Signer};
pub use filter::{Filter, Routes, routes};
pub use restitch_core::nostr::{
    AuthPolicy, Backdating, Before, CountOptions, CountResult, CountStatus, EventTemplate, PageRequest,
    PublishOptions, PublishStatus, QueryOptions, RelayCount, RelayLimits, RelayResult, RepairSource,
    ResumeOptions, UpdateOptions,
};
pub use restitch_core::protocol::Nostr;

/// A client of some relays.
pub type Client = crate::Client<Nostr>;
/// The options of [`connect`].
pub type Options = crate::ClientOptions<Nostr>;
/// The options of a subscription.
pub type SubscribeOptions = crate::SubscribeOptions<Nostr>;
/// The events that match some filters.
pub type Subscription = crate::Subscription<Item>;
/// What a subscription yields. A gap's range is in Unix seconds.
pub type Item = crate::Item<Event>;
