//! A Nostr subscription's checkpoint and records, and a publish in the outbox. Times are Unix seconds.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::records::Hole;
use crate::api::Result;
use crate::api::nostr::RelayResult;
use crate::json::RawJson;
use crate::storage::envelope::{decode_tagged, encode_tagged};

const FORMAT_1_TAG: u8 = b'n';
const TAG: u8 = b'N';

pub(crate) const CRASH: &str = "crash";
pub(crate) const LAPSES: &str = "lapses";
pub(crate) const SCOPES: &str = "scopes";
pub(crate) const SHOWN: &str = "shown";
pub(crate) const VERSIONS: &str = "version/";

#[derive(Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub positions: Positions,
    /// One for each filter. Format 1 has none.
    pub loads: Vec<Load>,
    /// The date from which filters that have been replaced were followed.
    pub followed_from: Option<u64>,
}

impl Checkpoint {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        if bytes.first() != Some(&FORMAT_1_TAG) {
            return decode_tagged(TAG, bytes);
        }
        Ok(Self { positions: decode_tagged(FORMAT_1_TAG, bytes)?, loads: Vec::new(), followed_from: None })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        encode_tagged(TAG, self)
    }
}

/// All of format 1.
#[derive(Serialize, Deserialize)]
pub(crate) struct Positions {
    /// When the subscription was first made.
    pub started: u64,
    /// Below this date, only the ids inside a hole are kept.
    pub pruned_below: u64,
    /// The dates between which ids that were still needed had to go.
    pub forgotten: Option<(u64, u64)>,
    /// Each filter's scope fingerprint and `since`.
    pub filters: Vec<(u128, u64)>,
    pub relays: Vec<(Arc<str>, Position)>,
}

/// A subscription's place on one relay.
#[derive(Serialize, Deserialize)]
pub(crate) struct Position {
    pub cursor: Cursor,
    /// One for each filter.
    pub histories: Vec<History>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Cursor {
    /// The relay's time when it was last heard while this subscription was live.
    pub live_until: Option<u64>,
    /// The newest date seen, but never later than its arrival.
    pub last_seen: Option<u64>,
    /// When that date was first seen, on the same clock as `live_until`.
    pub last_seen_at: u64,
}

/// What one filter has yet to read on one relay.
#[derive(Serialize, Deserialize)]
pub(crate) struct History {
    pub origin: u64,
    pub quota: Option<u32>,
    pub cutting: bool,
    pub excluded: Vec<[u8; 32]>,
    pub holes: Vec<Hole>,
}

/// What a filter's first load brings.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Load {
    pub since: u64,
    pub limit: Option<u32>,
    /// When the app asked. Events dated later are delivered whatever the limit.
    pub asked_at: u64,
}

/// Under `crash`.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Crash {
    /// The latest restart after a crash, or 0.
    pub restarted_at: u64,
    /// Stored events before this date may have been shown before the crash, and not read again since.
    pub doubt_below: u64,
}

/// Under `scopes`. Each scope is its JSON.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Scopes {
    pub current: Vec<String>,
    /// Each with the date from which it was followed.
    pub earlier: Vec<(String, u64)>,
}

/// A list of these is under `lapses`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Lapse {
    pub relay: Arc<str>,
    pub scope: String,
    /// The oldest date that an event which the relay has not sent can have.
    pub from: u64,
}

/// A list of these is under `shown`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Shown {
    pub relay: Arc<str>,
    pub scope: u128,
    /// The oldest date that a first load has shown the app.
    pub oldest: u64,
}

/// Under `version/<address>`: the newest version of a replaceable event.
#[derive(Serialize, Deserialize)]
pub(crate) struct Version {
    pub address: u128,
    pub at: u64,
    pub id: [u8; 32],
}

/// The JSON body of an outbox entry.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Publish {
    pub event: RawJson,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relays: Option<Vec<String>>,
    pub timeout_ms: Option<u64>,
    #[serde(default)]
    pub outbox: bool,
    /// The relays that have accepted or rejected it. Format 1 has none.
    #[serde(default)]
    pub answers: Vec<RelayResult>,
}
