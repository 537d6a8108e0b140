//! What the app can observe.

use serde::Serialize;

use super::error::Error;

/// The state of a client or of one server. A server's states are ordered from worst to best.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ConnectionState {
    /// The client has closed.
    Closed,
    /// Nothing needs a connection.
    #[default]
    Idle,
    /// It has given up, until the app resumes it.
    Failed,
    /// The app has paused it.
    Paused,
    /// It was connected or has failed to connect, and is trying again.
    Reconnecting,
    /// Its first dial is under way.
    Connecting,
    /// It is connected, and has its live subscriptions.
    Connected,
}

impl ConnectionState {
    /// The name that apps see.
    pub fn name(self) -> &'static str {
        match self {
            Self::Closed => "closed",
            Self::Idle => "idle",
            Self::Failed => "failed",
            Self::Paused => "paused",
            Self::Reconnecting => "reconnecting",
            Self::Connecting => "connecting",
            Self::Connected => "connected",
        }
    }
}

/// A client's status. The first four fields are those of the healthiest server.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// What it is doing.
    pub state: ConnectionState,
    /// Failures since the last stable connection.
    pub attempt: u32,
    /// The Unix milliseconds of the next dial, while backing off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_retry_at: Option<u64>,
    /// The latest problem.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<Error>,
    /// How far the subscriptions are from having everything.
    pub catch_up: CatchUpStatus,
    /// One entry for each connection.
    pub servers: Vec<ServerStatus>,
}

/// One connection's status.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ServerStatus {
    /// The server as the app named it, less any token in its query.
    pub url: String,
    /// What it is doing.
    pub state: ConnectionState,
    /// Failures since the last stable connection.
    pub attempt: u32,
    /// The Unix milliseconds of the next dial, while backing off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_retry_at: Option<u64>,
    /// The latest problem.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<Error>,
}

/// How far the subscriptions are from having everything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct CatchUpStatus {
    /// Subscriptions that have not caught up.
    pub behind: u32,
    /// Subscriptions that wait for a name's lock, a server's allowance or AUTH.
    pub waiting: u32,
    /// Subscriptions that take nothing in until the app frees room.
    pub throttled: u32,
    /// Ranges that are still to be read.
    pub holes: u32,
}

/// The figures of a client or a subscription.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stats {
    /// Connections after the first.
    pub reconnects: u64,
    /// Events put in the buffer.
    pub events: u64,
    /// Repeats that were dropped.
    pub duplicates: u64,
    /// Gaps reported.
    pub gaps: u64,
    /// Pages downloaded for a catch-up.
    pub pages_read: u64,
    /// Pages that another subscription had asked for too.
    pub pages_shared: u64,
    /// Frames that could not be used.
    pub bad_frames: u64,
    /// Events that were malformed or wrongly signed.
    pub bad_events: u64,
    /// How old the latest event was when it arrived.
    pub lag_ms: u64,
    /// Items in the buffer.
    pub buffered: u64,
    /// Their size.
    pub buffered_bytes: u64,
    /// Ids kept to recognise repeats.
    pub remembered_ids: u64,
    /// The Unix milliseconds of the latest commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_commit_at: Option<u64>,
}
