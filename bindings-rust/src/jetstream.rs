//! Jetstream, the JSON firehose of the AT Protocol.
//!
//! ```no_run
//! use restitch::jetstream::{Filter, Item, Options};
//!
//! # #[tokio::main]
//! # async fn main() -> restitch::Result<()> {
//! let client = restitch::jetstream::connect(Options::new(["wss://jetstream.example"]))?;
//! let mut posts = client.subscribe(Filter::new().collections(["app.bsky.feed.post"]))?;
//! while let Some(item) = posts.next().await {
//!     if let Item::Event(event) = item? {
//!         println!("{}", event.parse()?.did);
//!     }
//! }
//! # Ok(())
//! # }
//! ```

pub use restitch_core::jetstream::{Kind, Wire, Zstd};
pub use restitch_core::protocol::Jetstream;
use restitch_core::{Request, jetstream};
use serde::Deserialize;
use serde_json::Value;

use crate::setters::strings;
use crate::{Result, SubscriptionHandle};

/// A client of the instances of one stream.
pub type Client = crate::Client<Jetstream>;
/// The options of [`connect`].
pub type Options = crate::ClientOptions<Jetstream>;
/// The options of a subscription.
pub type SubscribeOptions = crate::SubscribeOptions<Jetstream>;
/// The events that match a filter.
pub type Subscription = crate::Subscription<Item>;
/// What a subscription yields. A gap's range is in Unix microseconds.
pub type Item = crate::Item<Event>;

/// Makes a client, without waiting for the network. Natively it must be called inside a tokio runtime.
pub fn connect(options: Options) -> Result<Client> {
    Client::connect(options)
}

impl Options {
    /// The defaults, for these instances. They are tried in order.
    pub fn new(urls: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::of(jetstream::Options { urls: strings(urls), ..Default::default() })
    }

    setters! {
        /// The wire to speak to a URL that has no path.
        wire(wire: Wire) => own.wire = Some(wire);
        /// How far back to read on another instance, whose clock may differ.
        failover_rewind_ms(ms: u64) => own.failover_rewind_ms = Some(ms);
        /// How long the instances keep events.
        retention_ms(ms: u64) => own.retention_ms = Some(ms);
        /// Asks for compressed frames. It needs the `zstd` feature.
        compression(zstd: Zstd) => own.compression = Some(zstd);
    }
}

impl Client {
    /// Subscribes to the events that match the filter.
    pub fn subscribe(&self, filter: Filter) -> Result<Subscription> {
        self.subscribe_with(filter, SubscribeOptions::new())
    }

    /// Like [`subscribe`](Self::subscribe), with options.
    pub fn subscribe_with(&self, filter: Filter, options: SubscribeOptions) -> Result<Subscription> {
        self.open(filter.core, options)
    }
}

impl SubscriptionHandle<Item> {
    /// Changes what is matched, and keeps the position.
    pub fn update(&self, filter: Filter) -> Result<()> {
        self.line.link.ask(Request::<Jetstream>::Update { sub: self.line.id, filter: filter.core }).map(drop)
    }
}

/// Which events to read. A list that is left out matches everything, and an empty one nothing.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    core: jetstream::Filter,
}

impl Filter {
    /// A filter that matches everything.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// NSIDs, or prefixes that end in `.*`. They restrict only commits.
        collections(names: impl IntoIterator<Item = impl Into<String>>) => core.collections = Some(strings(names));
        /// The repositories.
        dids(dids: impl IntoIterator<Item = impl Into<String>>) => core.dids = Some(strings(dids));
        /// The kinds of event.
        kinds(kinds: impl IntoIterator<Item = Kind>) => core.kinds = Some(kinds.into_iter().collect());
        /// Where a new subscription starts, or 0 for all that is kept. The default is now.
        cursor(unix_micros: u64) => core.cursor = Some(unix_micros);
    }
}

/// An event, in the same shape on every wire. It has the member that its `kind` names.
///
/// To read a commit's record as a type of yours, use `parse_as::<Event<YourRecord>>()`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Event<R = Value> {
    /// The repository.
    pub did: String,
    /// When the instance saw it, in Unix microseconds.
    pub time_us: u64,
    /// The instance's sequence number, where it has one.
    pub cursor: Option<u64>,
    /// `commit`, `identity`, `account` or `sync`. A newer server may have other kinds.
    pub kind: String,
    /// A record was created, updated or deleted.
    pub commit: Option<Commit<R>>,
    /// A handle or DID document changed.
    pub identity: Option<Identity>,
    /// An account's status changed.
    pub account: Option<Account>,
    /// The repository must be read anew.
    pub sync: Option<Resync>,
}

/// A change to one record.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Commit<R = Value> {
    /// The repository's revision.
    #[serde(default)]
    pub rev: String,
    /// `create`, `update` or `delete`.
    pub operation: String,
    /// The record's NSID.
    pub collection: String,
    /// The record's key.
    pub rkey: String,
    /// The record, unless it was deleted.
    pub record: Option<R>,
    /// The record's CID, unless it was deleted.
    pub cid: Option<String>,
}

/// A change of handle or DID document.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Identity {
    /// The relay's sequence number.
    pub seq: u64,
    /// When it happened, in RFC 3339.
    pub time: String,
    /// The new handle.
    pub handle: Option<String>,
}

/// A change of an account's status.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Account {
    /// The relay's sequence number.
    pub seq: u64,
    /// When it happened, in RFC 3339.
    pub time: String,
    /// Whether the account is in use.
    pub active: bool,
    /// Why it is not.
    pub status: Option<String>,
}

/// A repository has diverged. Commits that create its records follow.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Resync {
    /// The relay's sequence number.
    pub seq: u64,
    /// When it happened, in RFC 3339.
    pub time: String,
    /// The repository's new revision.
    pub rev: Option<String>,
}
