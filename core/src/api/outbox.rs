//! What the app can see of the writes that wait.

use serde::Serialize;

use super::nostr::RelayResult;
use crate::json::RawJson;

/// The writes in the outbox, oldest first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct OutboxList {
    /// It grows with each change.
    pub version: u32,
    /// The writes.
    pub writes: Vec<WaitingWrite>,
}

/// One write in the outbox. A protocol fills only the fields that it has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WaitingWrite {
    /// What its result calls it. For Nostr this is the event's id.
    pub id: String,
    /// The Unix milliseconds at which it entered the outbox.
    pub queued_at: u64,
    /// A server may have it already.
    pub sent: bool,
    /// The Nostr event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<RawJson>,
    /// Its state on each relay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relays: Option<Vec<RelayResult>>,
    /// The name of the custom call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// An object of that call's values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<RawJson>,
}
