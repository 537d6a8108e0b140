//! The wires: how each server behaves, and the description that an app would use for it.

use restitch_bridge::Preset;
use serde_json::{Value, json};

use crate::SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    Sse,
    DurableStreams,
    SocketIo,
    Centrifuge,
    Trpc,
    GraphqlWs,
    /// It greets, names a session to resume, and numbers all the events of that session.
    Gateway,
    /// It ends frames with a separator, sends batches, and drops topics without a word.
    Hub,
    /// An order book: a snapshot and deltas, and no history.
    Book,
}

/// What an event's cursor counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ranks {
    /// It is the event's own number, so it is never used again.
    Unique,
    /// It starts over when the history is lost.
    Counted,
}

/// How a server differs from the others, apart from its frames.
pub(super) struct Manner {
    pub name: &'static str,
    pub url: &'static str,
    pub ranks: Ranks,
    /// One cursor covers all topics.
    pub is_one_stream: bool,
    /// What it sends to show life, and how often.
    pub beat: Option<(&'static str, u64)>,
    /// How soon after a beat it must have heard from the client.
    pub patience_ms: Option<u64>,
}

pub(super) const SEPARATOR: &str = "\u{1e}";
/// Shorter than the watchdog's own times, so only a client that reads it is in time.
pub(super) const NAMED_BEAT_MS: u64 = 9 * SECOND;

impl Wire {
    pub const ALL: [Self; 9] = [
        Self::Sse,
        Self::DurableStreams,
        Self::SocketIo,
        Self::Centrifuge,
        Self::Trpc,
        Self::GraphqlWs,
        Self::Gateway,
        Self::Hub,
        Self::Book,
    ];

    pub(super) fn manner(self) -> Manner {
        use Ranks::{Counted, Unique};
        let (web, socket) = ("https://wire.test/ticks", "wss://wire.test/");
        let (name, url, ranks, is_one_stream, beat, patience_ms) = match self {
            Self::Sse => ("sse", web, Unique, true, Some((":\n\n", 10 * SECOND)), None),
            Self::DurableStreams => ("durable-streams", web, Counted, true, Some(("", 30 * SECOND)), None),
            Self::SocketIo => {
                ("socket-io", socket, Unique, true, Some(("2", 25 * SECOND)), Some(20 * SECOND))
            }
            Self::Centrifuge => {
                ("centrifuge", socket, Counted, false, Some(("{}", 25 * SECOND)), Some(10 * SECOND))
            }
            Self::Trpc => ("trpc", socket, Unique, false, Some(("PING", 30 * SECOND)), Some(5 * SECOND)),
            Self::GraphqlWs => ("graphql-ws", socket, Unique, false, None, None),
            Self::Gateway => ("gateway", socket, Unique, true, Some(("", 15 * SECOND)), Some(14 * SECOND)),
            Self::Hub => ("hub", socket, Counted, false, Some((r#"{"type":"beat"}"#, NAMED_BEAT_MS)), None),
            Self::Book => ("book", socket, Counted, false, None, None),
        };
        Manner { name, url, ranks, is_one_stream, beat, patience_ms }
    }

    pub fn name(self) -> &'static str {
        self.manner().name
    }
}

/// What a WebSocket's messages are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carrier {
    Text,
    Binary,
    /// Binary, and readable only through the app's codec.
    Coded,
}

#[derive(Clone, Debug)]
pub struct Setup {
    pub wire: Wire,
    pub carrier: Carrier,
    pub line_ending: &'static str,
    /// A further subscription shares the first topic.
    pub shared: bool,
    /// Every third Server-Sent Event has no id of its own.
    pub sparse_ids: bool,
    /// A book's cursors rise in steps of any size, and each delta names the one before.
    pub by_previous: bool,
    /// A book's snapshot answers a read, and does not follow the subscribe.
    pub by_read: bool,
}

impl Setup {
    pub fn of(wire: Wire) -> Self {
        let (carrier, line_ending) = (Carrier::Text, "\n");
        Self {
            wire,
            carrier,
            line_ending,
            shared: false,
            sparse_ids: false,
            by_previous: false,
            by_read: false,
        }
    }

    pub fn protocol(&self) -> Value {
        let preset = match self.wire {
            Wire::Sse => Preset::Sse,
            Wire::DurableStreams => Preset::DurableStreams,
            Wire::SocketIo => Preset::SocketIo { path: None },
            Wire::Centrifuge => Preset::Centrifuge,
            Wire::Trpc => Preset::Trpc,
            Wire::GraphqlWs => Preset::GraphqlWs { cursor: Some("/ticks/n"), resume_with: Some("after") },
            Wire::Gateway => return gateway(),
            Wire::Hub => return hub(),
            Wire::Book => return self.book(),
        };
        serde_json::from_str(&preset.to_json()).expect("a preset is JSON")
    }

    fn book(&self) -> Value {
        let mut protocol = json!({
            "subscribe": { "send": { "op": "sub", "id": "{id}", "topic": "{topic}" } },
            "unsubscribe": { "send": { "op": "unsub", "topic": "{topic}" } },
            "ping": { "send": { "op": "ping" }, "reply": { "type": "pong" } },
            "replyId": "re",
            "event": {
                "when": [{ "type": "delta" }, { "type": "snapshot" }],
                "topic": "topic",
                "cursor": "seq",
                "data": "data",
            },
            "error": { "when": { "type": "error" } },
            "catchUp": "snapshot",
            "cursor": { "type": if self.by_previous { "number" } else { "sequence" } },
        });
        if self.by_previous {
            protocol["event"]["previous"] = "previous".into();
        }
        if self.by_read {
            protocol["read"] =
                json!({ "send": { "op": "read", "id": "{id}", "topic": "{topic}" }, "data": "data" });
        } else {
            protocol["event"]["snapshot"] = json!({ "type": "snapshot" });
        }
        protocol
    }
}

fn gateway() -> Value {
    json!({
        "greeting": { "type": "greeting" },
        "remember": { "session": "session" },
        "hello": { "send": { "op": "identify" }, "reply": { "type": "ready" } },
        "resume": {
            "send": { "op": "resume", "session": "{session}", "seq": "{cursor}" },
            "reply": { "type": "resumed" },
        },
        "ping": { "send": { "op": "ping" }, "reply": { "type": "pong" } },
        "heartbeat": { "interval": "beatMs" },
        "event": { "when": { "type": "event" }, "topic": "topic", "cursor": "seq", "data": "data" },
        "caughtUp": { "type": "resumed" },
        "reconnect": { "type": "reconnect" },
        "error": { "when": { "type": "invalid" }, "gap": { "type": "invalid" } },
        "catchUp": "cursor",
        "cursor": { "per": "connection" },
    })
}

fn hub() -> Value {
    json!({
        "framing": { "separator": SEPARATOR },
        "hello": { "send": { "op": "hello", "id": "{id}" } },
        "heartbeat": { "interval": "beatSeconds", "unit": "s" },
        "subscribe": {
            "send": { "op": "sub", "id": "{id}", "topic": "{topic}", "after": "{cursor}", "epoch": "{epoch}" },
            "head": "head",
            "epoch": "epoch",
            "silenceMs": 100 * SECOND,
        },
        "unsubscribe": { "send": { "op": "unsub", "topic": "{topic}" } },
        "replyId": "re",
        "event": { "when": { "type": "batch" }, "each": "rows", "topic": "topic", "cursor": "seq", "data": "data" },
        "error": { "when": { "type": "error" } },
        "ignore": { "type": "beat" },
        "catchUp": "cursor",
        "cursor": { "type": "sequence", "earliest": 0 },
    })
}
