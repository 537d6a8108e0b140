//! The options and filters of a Jetstream client. `None` means the default.

use serde::Deserialize;

/// Where a Jetstream client connects.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    /// The instances, in the order in which they are tried.
    pub urls: Vec<String>,
    /// The wire to speak to a URL that has no path.
    pub wire: Option<Wire>,
    /// How far back to read on another instance, whose clock may differ.
    pub failover_rewind_ms: Option<u64>,
    /// How long the instances keep events.
    pub retention_ms: Option<u64>,
}

/// A version of Jetstream's wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Wire {
    /// The first server, at `/subscribe`.
    Legacy,
    /// The new server, at `/subscribe`.
    V1,
    /// The new server, at its XRPC path.
    V2,
}

/// Which events a subscription wants. A list that is left out matches everything, and an empty one nothing.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Filter {
    /// NSIDs, or prefixes that end in `.*`.
    pub collections: Option<Vec<String>>,
    /// The repositories.
    pub dids: Option<Vec<String>>,
    /// The kinds of event.
    pub kinds: Option<Vec<Kind>>,
    /// The Unix microseconds at which a new subscription starts, or 0 for all that is kept.
    pub cursor: Option<u64>,
}

/// A kind of event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    /// A record was created, updated or deleted.
    Commit,
    /// A handle or DID document changed.
    Identity,
    /// An account's status changed.
    Account,
    /// A repository must be read anew.
    Sync,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 4] = [Self::Commit, Self::Identity, Self::Account, Self::Sync];

    /// Its name on the wire.
    pub fn name(self) -> &'static str {
        ["commit", "identity", "account", "sync"][self as usize]
    }
}
