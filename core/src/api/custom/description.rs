//! A wire, as data. docs/description.md is the reference.

use serde::{Deserialize, Deserializer, de};

use crate::api::named::{Named, without_nulls};
use crate::api::{CatchUp, Transport};
use crate::json::RawJson;

/// Tests on a frame, any of which may pass. Each is a string that is the whole frame, or an object
/// of JSON pointers and the values that they must have.
pub type Tests = Vec<RawJson>;

/// A wire, as data.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Description {
    /// What carries the messages. The default is a WebSocket.
    pub transport: Option<Transport>,
    /// What to add to the app's URL.
    pub address: Address,
    /// Headers for every dial, with placeholders.
    #[serde(deserialize_with = "without_nulls")]
    pub headers: Named<String>,
    /// The WebSocket subprotocols to offer.
    pub subprotocols: Vec<String>,
    /// A word that the value of each name must contain, for a resume to work.
    #[serde(deserialize_with = "without_nulls")]
    pub resume_needs: Named<String>,
    /// How messages hold frames.
    pub framing: Framing,
    /// Defaults for placeholders. Only these may fill one in an event's pointer or in `address.path`.
    #[serde(deserialize_with = "without_nulls")]
    pub values: Named<RawJson>,
    /// Names for values in the server's frames, and where each is. The latest fills the placeholder of its name.
    #[serde(deserialize_with = "without_nulls")]
    pub remember: Named<String>,
    /// Recognises the frame with which the server begins. The login waits for it.
    pub greeting: Tests,
    /// The login.
    pub hello: Option<Exchange>,
    /// Takes the place of the login when there is a cursor for the whole connection.
    pub resume: Option<Exchange>,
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
    /// How often there must be a sign of life.
    pub heartbeat: Option<Heartbeat>,
    /// Reads a topic's current value.
    pub read: Option<Exchange>,
    /// Writes a topic's value.
    pub write: Option<Exchange>,
    /// The app's other calls.
    #[serde(deserialize_with = "without_nulls")]
    pub calls: Named<Exchange>,
    /// Where a reply carries the `{id}` of its request.
    pub reply_id: Option<String>,
    /// Where each frame of a subscription carries the `{id}` of its subscribe, in place of a topic.
    pub subscribe_id: Option<String>,
    /// What an event looks like. One is required, and of several the first that recognises a frame reads it.
    pub event: Vec<EventShape>,
    /// A frame that has a cursor and no event.
    pub mark: Option<Mark>,
    /// Recognises the frame that ends a replay.
    pub caught_up: Tests,
    /// Recognises the frame after which a topic has no more events.
    pub end: Tests,
    /// Recognises a frame that asks for a new connection.
    pub reconnect: Tests,
    /// What an error looks like.
    pub error: Option<ErrorShape>,
    /// Frames that mean nothing.
    pub ignore: Tests,
    /// Close codes after which no dial can help.
    pub fatal_close_codes: Vec<CloseCodes>,
    /// How subscriptions make up for an outage, unless they choose otherwise.
    pub catch_up: Option<CatchUp>,
    /// What the cursor is.
    pub cursor: CursorShape,
}

/// What a wire adds to the app's URL.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Address {
    /// Takes the place of the URL's path.
    pub path: Option<String>,
    /// The name of the placeholder that stands for the path which the app wrote.
    pub path_as: Option<String>,
    /// Query parameters, with placeholders. The app's URL must not give them other values.
    #[serde(deserialize_with = "without_nulls")]
    pub query: Named<String>,
}

/// How messages hold frames. Several JSON values in a row need nothing here.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Framing {
    /// The text that ends each frame, in both directions.
    pub separator: Option<String>,
    /// What may stand before a frame's JSON. Frames are then read and written as `{ prefix, json }`.
    pub prefixes: Vec<String>,
    /// Where a message may have a list of frames. The empty pointer is the message itself.
    pub list: Option<String>,
    /// The data of a Server-Sent Event stays text even if it is JSON.
    pub text: bool,
}

/// The interval at which the client sends `ping`, or without that, at which the server sends something.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Heartbeat {
    /// The interval, unless the server names one.
    pub interval_ms: Option<u64>,
    /// Where the greeting or the answer to the login names the interval.
    pub interval: Option<String>,
    /// Where it names how late a beat may be.
    pub timeout: Option<String>,
    /// The unit of those two. The default is milliseconds.
    pub unit: Option<TimeUnit>,
    /// The server resumes a session only once it has itself found the old socket dead.
    pub blocks_resume: bool,
}

/// A frame that has a cursor and no event. Both are required.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Mark {
    /// Recognises it.
    pub when: Option<Tests>,
    /// Where its cursor is. The empty string there means that there is no cursor any more.
    pub cursor: Option<String>,
}

/// One close code, or as `[first, last]` a range of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CloseCodes {
    /// The lowest.
    pub first: u64,
    /// The highest.
    pub last: u64,
}

impl From<u64> for CloseCodes {
    fn from(code: u64) -> Self {
        Self { first: code, last: code }
    }
}

impl<'de> Deserialize<'de> for CloseCodes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = RawJson::deserialize(deserializer)?;
        let ends = json.view().items().unwrap_or_else(|| vec![json.view(); 2]);
        match ends.iter().map(|end| end.as_u64()).collect::<Vec<_>>()[..] {
            [Some(first), Some(last)] if first <= last => Ok(Self { first, last }),
            _ => Err(de::Error::custom("must be a close code, or a range of them as [first, last]")),
        }
    }
}

/// A frame that the client sends, and how to read its answer.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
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
    /// Recognises an answer to a subscribe which says that the server keeps no history of the topic.
    pub no_history: Tests,
    /// How long a subscribed topic may be silent before it is subscribed again.
    pub silence_ms: Option<u64>,
}

/// The server's probe, and the client's answer. Both are required.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Pong {
    /// Recognises the probe.
    pub when: Option<Tests>,
    /// The answer.
    pub send: Option<RawJson>,
}

/// What an event looks like. All but `when` and `snapshot` are JSON pointers.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct EventShape {
    /// Recognises an event. Without it, any frame that is nothing else is one.
    pub when: Tests,
    /// Where the frame has a list of events. The other pointers then lead into each. A topic or an epoch
    /// may also be in the frame, and the cursor of a batch is.
    pub each: Option<String>,
    /// Recognises an event that holds a topic's whole state, of which the others are changes.
    pub snapshot: Tests,
    /// The cursor of the change before this one.
    pub previous: Option<String>,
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
#[serde(rename_all = "camelCase")]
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
    /// Recognises an error that may say so. It does if the server takes the same subscribe without the cursor.
    pub maybe_gap: Tests,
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
    /// The cursor of a first run that names none.
    pub first: Option<RawJson>,
    /// What one cursor covers. The default is one event of one topic.
    pub per: Option<CursorScope>,
    /// Some events have no cursor, and are delivered all the same.
    pub optional: bool,
    /// A resume reads the last batch again, to see whether the server still has the same history.
    pub verify: bool,
}

/// What one cursor covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CursorScope {
    /// One event, among those of its topic.
    Topic,
    /// One event, among those of all topics on its connection.
    Connection,
    /// All the events of a topic since the cursor before.
    Batch,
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
    /// They sort as text. This is only for a cursor that covers a batch.
    Text,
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
