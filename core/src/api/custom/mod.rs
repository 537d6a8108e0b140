//! The options, description and calls of a protocol that the app describes. docs/custom.md is the reference.

mod description;

pub use description::{
    Address, CloseCodes, CursorKind, CursorScope, CursorShape, Description, ErrorShape, EventShape, Exchange,
    Framing, Heartbeat, Mark, Pong, Tests, TimeUnit,
};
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
    /// Headers for every dial.
    #[serde(deserialize_with = "without_nulls")]
    pub headers: Named<String>,
    /// How long an answer may take.
    pub timeout_ms: Option<u64>,
    /// How long the read of a latest value may take.
    pub refresh_timeout_ms: Option<u64>,
    /// The app has a `page` callback.
    #[serde(rename = "page")]
    pub has_page: bool,
    /// The app has a codec, so the host answers each message with [`Input::Decoded`](crate::Input::Decoded).
    #[serde(rename = "codec")]
    pub has_codec: bool,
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
    /// Values for the placeholders of its own frames and URLs.
    #[serde(deserialize_with = "without_nulls")]
    pub values: Named<RawJson>,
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
