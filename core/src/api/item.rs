//! What a subscription gives the app, and what the app says became of it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::error::Error;
use super::ids::Token;
use super::parsed::KeptFrame;
use crate::json::RawJson;

/// What an item is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ItemKind {
    /// The payload is the event.
    #[default]
    Event,
    /// The payload is a [`Gap`].
    Gap,
    /// The payload is a [`CaughtUp`].
    CaughtUp,
    /// The payload is a [`WriteResult`].
    Result,
}

/// How an event reached the client.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Source {
    /// From the first load.
    Initial,
    /// As it happened.
    #[default]
    Live,
    /// From a catch-up.
    Replay,
    /// A latest value that was read, or a snapshot.
    Refresh,
    /// Consumed in an earlier run, and shown again by `replay()`.
    Journal,
}

/// One thing for the app. Text fields that do not apply are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Item {
    /// What the payload is.
    pub kind: ItemKind,
    /// How it arrived.
    pub source: Source,
    /// The app may have seen it before.
    pub redelivered: bool,
    /// The event's identity.
    pub id: String,
    /// The server that sent it.
    pub server: Arc<str>,
    /// Its topic, in a custom protocol.
    pub topic: String,
    /// Its position, in the protocol's own unit.
    pub cursor: String,
    /// JSON. An event is as the server sent it, where that is possible.
    pub payload: String,
    /// In place of the payload, the frame that the host has parsed. If that is of Jetstream's v2 wire,
    /// `cursor` has its time.
    pub kept: Option<KeptFrame>,
}

impl Item {
    /// The bytes that it counts for in a buffer.
    pub(crate) fn size(&self) -> usize {
        let payload = self.kept.as_ref().map_or(self.payload.len(), |kept| kept.length);
        self.id.len() + self.topic.len() + self.cursor.len() + payload
    }
}

/// A range in which events may be missing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    /// Where it starts, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Position>,
    /// Where it ends, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Position>,
    /// Why it could not be read.
    pub reason: GapReason,
    /// The loss is possible and not proven.
    pub suspected: bool,
    /// The server concerned.
    pub server: String,
    /// The topic concerned, in a custom protocol.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic: Option<String>,
}

impl Gap {
    /// A suspected gap between two numbers, both included.
    pub fn between(from: u64, to: u64, reason: GapReason, server: &str) -> Self {
        let (from, to) = (Some(Position::Number(from)), Some(Position::Number(to)));
        Self { from, to, reason, suspected: true, server: server.to_owned(), topic: None }
    }
}

/// One end of a gap, in the protocol's own unit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Position {
    /// Unix seconds for Nostr, and Unix microseconds for Jetstream.
    Number(u64),
    /// A custom protocol's cursor, as text so that no digit is lost.
    Text(String),
}

/// Why a range could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum GapReason {
    /// The server no longer has what follows the cursor.
    CursorTooOld,
    /// The outage was longer than the app asked to catch up on.
    MaxCatchUp,
    /// One second held more events than the relay will send.
    Crowded,
    /// The server refused to send it.
    Refused,
    /// A frame was damaged or too large.
    Unreadable,
    /// The relay answered a search by relevance, and such an answer cannot be paged.
    Unordered,
    /// The server lost its history and started its cursors over.
    EpochChanged,
    /// The server's sequence has a hole that nothing could fill.
    Skipped,
    /// There was no cursor to resume from.
    NoCursor,
    /// The buffer was full, and the protocol cannot ask again.
    Overflow,
}

/// The subscription has had everything that its servers had.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CaughtUp {
    /// The servers that it did not wait for.
    pub unreachable: Vec<String>,
    /// The topics that it did not wait for, because the server keeps refusing them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub topics: Vec<String>,
}

/// How a write ended that no caller was waiting for. It has either a result or an error.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WriteResult {
    /// The write's id.
    pub id: String,
    /// The call was cancelled, so this is only what was known by then.
    pub partial: bool,
    /// What the call would have returned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<RawJson>,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

/// What a subscription's consumer should do next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Give the app this item from an earlier take.
    Start(Token),
    /// Take a batch of items and step again.
    Take,
    /// Drop the items that were taken and not started, and step again.
    Forget,
    /// Let the host's other work run, and step again.
    Yield,
    /// Step again after [`Action::Ready`](crate::Action::Ready).
    Wait,
    /// The subscription is closed.
    Done,
    /// The subscription has failed.
    Failed(Error),
}

/// What became of a started item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It was used.
    Ack,
    /// It is settled unused.
    Discard,
    /// Its handler threw this message. Run it again after a backoff, holding back only its key.
    Retry(String),
    /// Its handler threw this message. Start over from the first unacknowledged item.
    Replay(String),
    /// Its handler threw this message. Fail the subscription.
    Stop(String),
}
