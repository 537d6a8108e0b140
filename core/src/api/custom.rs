//! The options, description and calls of a protocol that the app describes. docs/custom.md is the reference.

use serde::{Deserialize, Serialize};

use super::named::{Named, without_nulls};
use super::options::{CatchUp, Keep};
use crate::json::RawJson;

/// Where a custom client connects, and what it speaks.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    /// The server. It may hold placeholders.
    pub url: String,
    /// The wire.
    pub protocol: Option<Description>,
    /// Values for placeholders.
    #[serde(deserialize_with = "without_nulls")]
    pub values: Named<RawJson>,
    /// How long an answer may take.
    pub timeout_ms: Option<u64>,
    /// How long the read of a latest value may take.
    pub refresh_timeout_ms: Option<u64>,
    /// The app has a `page` callback.
    #[serde(rename = "page")]
    pub has_page: bool,
}

/// Tests on a frame, any of which may pass. Each is a string that is the whole frame, or an object
/// of JSON pointers and the values that they must have.
pub type Tests = Vec<RawJson>;

/// A wire, as data.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Description {
    /// The login.
    pub hello: Option<Exchange>,
    /// The login with renewed credentials, on an open socket.
    pub reauth: Option<Exchange>,
    /// Starts a topic.
    pub subscribe: Option<Exchange>,
    /// Ends a topic.
    pub unsubscribe: Option<Exchange>,
    /// The client's probe.
    pub ping: Option<Exchange>,
    /// The answer to the server's probe.
    pub pong: Option<Pong>,
    /// Reads a topic's current value.
    pub read: Option<Exchange>,
    /// Writes a topic's value.
    pub write: Option<Exchange>,
    /// The app's other calls.
    #[serde(deserialize_with = "without_nulls")]
    pub calls: Named<Exchange>,
    /// Where a reply carries the `{id}` of its request.
    pub reply_id: Option<String>,
    /// What an event looks like. It is required.
    pub event: Option<EventShape>,
    /// What an error looks like.
    pub error: Option<ErrorShape>,
    /// Frames that mean nothing.
    pub ignore: Tests,
    /// Close codes after which no dial can help.
    pub fatal_close_codes: Vec<u64>,
    /// How subscriptions make up for an outage, unless they choose otherwise.
    pub catch_up: Option<CatchUp>,
    /// What the cursor is.
    pub cursor: CursorShape,
}

/// A frame that the client sends, and how to read its answer.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Exchange {
    /// The frame, with placeholders. It is required.
    pub send: Option<RawJson>,
    /// Recognises the answer.
    pub reply: Tests,
    /// Where a call's answer has its result.
    pub data: Option<String>,
    /// Where the answer to a login or a subscribe has the server's epoch.
    pub epoch: Option<String>,
    /// Where the answer to a subscribe has the topic's newest cursor.
    pub head: Option<String>,
    /// Where the answer to a subscribe has the missed events.
    pub events: Option<String>,
    /// Recognises an answer to a subscribe which says that the server could not resume.
    pub gap: Tests,
}

/// The server's probe, and the client's answer. Both are required.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Pong {
    /// Recognises the probe.
    pub when: Option<Tests>,
    /// The answer.
    pub send: Option<RawJson>,
}

/// What an event looks like. All but `when` are JSON pointers.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct EventShape {
    /// Recognises an event. Without it, any frame that is nothing else is one.
    pub when: Tests,
    /// Its topic.
    pub topic: Option<String>,
    /// Its identity.
    pub id: Option<String>,
    /// Its cursor.
    pub cursor: Option<String>,
    /// The server's epoch.
    pub epoch: Option<String>,
    /// What the app gets. The default is the whole frame.
    pub data: Option<String>,
}

/// What an error looks like.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct ErrorShape {
    /// Recognises an error. It is required.
    pub when: Option<Tests>,
    /// Where its words are.
    pub message: Option<String>,
    /// Where it names a topic.
    pub topic: Option<String>,
    /// Recognises an error that no retry can cure.
    pub fatal: Tests,
    /// Recognises an error which says that a cursor is too old.
    pub gap: Tests,
}

/// What the cursor is.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CursorShape {
    /// How cursors compare. The default is that they do not.
    #[serde(rename = "type")]
    pub kind: Option<CursorKind>,
    /// The unit of a time.
    pub unit: Option<TimeUnit>,
    /// How far before a numeric time to resume.
    pub overlap_ms: Option<u64>,
    /// The cursor that asks for everything.
    pub earliest: Option<RawJson>,
}

/// How cursors compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CursorKind {
    /// Each event of a topic has the next whole number.
    Sequence,
    /// Each event of a topic has a higher number.
    Number,
    /// Each event has a time, which others may share.
    Time,
    /// They have no order.
    Opaque,
}

/// The unit of a cursor that is a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TimeUnit {
    /// Unix seconds.
    S,
    /// Unix milliseconds.
    Ms,
    /// Unix microseconds.
    Us,
    /// An RFC 3339 timestamp.
    Iso,
}

/// A custom subscription's own options.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SubscribeOptions {
    /// How it makes up for an outage.
    pub catch_up: Option<CatchUp>,
    /// The cursor after which a new subscription starts.
    pub cursor: Option<RawJson>,
    /// Which of a topic's values the buffer keeps.
    pub keep: Option<Keep>,
}

/// A read, a write or one of the description's `calls`.
#[derive(Clone, Debug, Default)]
pub struct Call {
    /// `read`, `write` or a name from `calls`.
    pub name: String,
    /// Values for its placeholders.
    pub values: Named<RawJson>,
    /// How it is sent.
    pub options: CallOptions,
}

/// How a call is sent.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CallOptions {
    /// A write is stored, and sent when there is a connection.
    pub outbox: Option<bool>,
    /// What its result is called. The default is random.
    pub id: Option<String>,
    /// How long its answer may take.
    pub timeout_ms: Option<u64>,
}

/// The answer to a call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallResult {
    /// The write's id. It is empty for a read.
    pub id: String,
    /// The write waits in the outbox.
    pub queued: bool,
    /// The server's answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply: Option<RawJson>,
    /// The same as a string, for languages whose numbers would lose digits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw: Option<String>,
}

/// What the `page` callback is asked for: the events between two numbers of a sequence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PageRequest {
    /// The topic.
    pub topic: String,
    /// The last number that the client has.
    pub after: String,
    /// The first number after the hole.
    pub before: String,
    /// The most rows to return.
    pub limit: u32,
}
