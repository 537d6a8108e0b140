//! What only a Nostr client can be asked, and the answers.

use std::fmt;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::filter::Filter;
use crate::api::ids::SubId;
use crate::api::named::Named;
use crate::json::RawJson;

/// A request that only a Nostr client takes.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Call {
    /// Answered once the relays have answered, or the event is queued.
    Publish { event: Post, options: PublishOptions },
    /// Reads one page of stored events.
    Query { filters: Vec<Filter>, options: QueryOptions },
    /// Asks each relay how many events match, by NIP-45.
    Count { filters: Vec<Filter>, options: CountOptions },
    /// Changes a subscription's filters and its relays together. Answered at once.
    Reroute { sub: SubId, filters: Vec<Filter>, options: UpdateOptions },
    /// Adds one of the client's relays. Answered at once.
    AddRelay { url: String },
    /// Removes one of the client's relays. Answered at once.
    RemoveRelay { url: String },
    /// The app has replaced its signer, or removed it. Answered at once.
    SetSigner { has_signer: bool },
    /// Makes a subscription catch up before the others. Answered at once.
    SetForeground { sub: SubId, foreground: bool },
}

/// An event to publish.
#[derive(Clone, Debug)]
pub enum Post {
    /// A whole event, which is sent as it is.
    Signed(RawJson),
    /// One for the app's signer.
    Template(EventTemplate),
}

/// An event before it is signed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct EventTemplate {
    /// Its kind.
    pub kind: u64,
    /// Its date in Unix seconds. The default is now, and a signer is always given one.
    pub created_at: Option<u64>,
    /// Its tags.
    pub tags: Vec<Vec<String>>,
    /// Its content.
    pub content: String,
}

/// How an event is published.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PublishOptions {
    /// The relays to use in place of the client's.
    pub relays: Option<Vec<String>>,
    /// How long a relay may take to answer.
    pub timeout_ms: Option<u64>,
    /// The event is stored, and sent until each relay has answered.
    pub outbox: bool,
    /// With `outbox`, the call is answered only with the final result.
    pub wait: bool,
}

/// How a publish ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublishResult {
    /// The signed event.
    pub event: RawJson,
    /// At least one relay has it.
    pub accepted: bool,
    /// No relay has it yet, and it waits in the outbox.
    pub queued: bool,
    /// Each relay's answer.
    pub relays: Vec<RelayResult>,
}

/// One relay's answer to a publish.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RelayResult {
    /// The relay.
    pub relay: String,
    /// What became of the event there.
    pub status: PublishStatus,
    /// The relay's latest words on it.
    pub message: String,
}

/// What became of an event on one relay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PublishStatus {
    /// The relay has it.
    Accepted,
    /// The relay refused it.
    Rejected,
    /// It was sent, so the relay may have it.
    Unanswered,
    /// It was never sent.
    Unreachable,
    /// It waits in the outbox.
    Queued,
}

/// How a page of stored events is read.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QueryOptions {
    /// Where the page starts.
    pub before: Option<Before>,
    /// The most events.
    pub limit: Option<u64>,
    /// How long the relays may take.
    pub timeout_ms: Option<u64>,
    /// The relays to use in place of the client's.
    pub relays: Option<Vec<String>>,
    /// The same, each with a filter that narrows what it is asked for.
    #[serde(skip)]
    pub routes: Option<Named<Filter>>,
}

/// Where a subscription reads from now on. With neither, that stays as it is.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct UpdateOptions {
    /// The relays to use in place of the client's.
    pub relays: Option<Vec<String>>,
    /// The same, each with a filter that narrows what it is asked for.
    #[serde(skip)]
    pub routes: Option<Named<Filter>>,
}

/// How events are counted.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CountOptions {
    /// How long the relays may take.
    pub timeout_ms: Option<u64>,
    /// The relays to use in place of the client's.
    pub relays: Option<Vec<String>>,
}

/// How many events match.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CountResult {
    /// The largest of the relays' counts, if any has counted. Relays share events, so a sum would be too high.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// Each relay's answer.
    pub relays: Vec<RelayCount>,
}

/// One relay's answer to a count.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RelayCount {
    /// The relay.
    pub relay: String,
    /// Whether it has counted.
    pub status: CountStatus,
    /// Its count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// It says that the count is an estimate.
    pub approximate: bool,
    /// Its words, if it has not counted.
    pub message: String,
}

/// What became of a count on one relay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum CountStatus {
    /// It has given a count.
    Counted,
    /// It lacks NIP-45.
    Unsupported,
    /// It will not count these events.
    Refused,
    /// It was asked, and has said nothing.
    Unanswered,
    /// It could not be asked.
    Unreachable,
}

/// Where a page starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Before {
    /// After the page whose `next` this is.
    Next(String),
    /// Before this Unix second.
    Time(u64),
}

struct BeforeVisitor;

impl Visitor<'_> for BeforeVisitor {
    type Value = Before;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a result's `next` or a Unix time in seconds")
    }

    fn visit_str<E: de::Error>(self, next: &str) -> Result<Before, E> {
        Ok(Before::Next(next.to_owned()))
    }

    fn visit_f64<E: de::Error>(self, time: f64) -> Result<Before, E> {
        (time >= 0.0)
            .then_some(Before::Time(time as u64))
            .ok_or_else(|| E::invalid_value(de::Unexpected::Unit, &self))
    }
}

impl<'de> Deserialize<'de> for Before {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(BeforeVisitor)
    }
}

/// One page of stored events.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct QueryResult {
    /// The events, newest first.
    pub events: Vec<RawJson>,
    /// Leads to the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    /// Every relay answered in full.
    pub complete: bool,
    /// The relays that did not answer to the end.
    pub unreachable: Vec<String>,
    /// The relays that had each event, by its id.
    pub seen_on: Named<Vec<String>>,
}

/// What the `repair.page` callback is asked for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PageRequest {
    /// The relay whose events are wanted.
    pub relay: String,
    /// A NIP-01 filter. Its `before_id`, if it has one, is the last id read at `until`.
    pub filter: RawJson,
}
