//! The two kinds of connection.

/// What carries a server's messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
pub enum Transport {
    /// A WebSocket.
    #[default]
    #[serde(rename = "websocket")]
    WebSocket,
    /// The body of an HTTP `GET`, as Server-Sent Events. The host follows no redirect and reads nothing itself.
    /// While reads are paused, it reports neither bytes nor their end.
    #[serde(rename = "sse")]
    EventStream,
}
