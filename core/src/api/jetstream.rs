//! The options and filters of a Jetstream client. `None` means the default.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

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
    /// Asks for compressed frames. It needs the `zstd` feature.
    pub compression: Option<Zstd>,
}

/// Jetstream's compression, which takes a dictionary.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Zstd {
    /// The server's dictionary. A v2 server is asked for its own if this is missing or is another.
    #[serde(deserialize_with = "from_base64")]
    pub dictionary: Option<Vec<u8>>,
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<u8>>, D::Error> {
    let decode = |text: String| BASE64_STANDARD.decode(text).map_err(|_| D::Error::custom("must be base64"));
    Option::deserialize(deserializer)?.map(decode).transpose()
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
