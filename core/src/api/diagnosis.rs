//! What tells an app why no events arrive: a subscription's status, and the log.

use serde::Serialize;

use super::error::Error;
use super::item::Gap;

/// How far a subscription has come. The phases are ordered from worst to best.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    /// The app has closed it.
    Closed,
    /// It has been refused or has given up.
    Failed,
    /// The app has paused the client.
    Paused,
    /// It is taking its name and reading its position.
    #[default]
    Opening,
    /// There is no connection.
    Connecting,
    /// There is a connection, and the server has not taken the subscription yet.
    Subscribing,
    /// It is reading stored events.
    CatchingUp,
    /// It has had everything, and gets new events as they happen.
    Live,
}

/// What must happen before a subscription can go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum WaitingFor {
    /// Another consumer must let go of its name.
    Lock,
    /// The store must load its position.
    Store,
    /// A dial must succeed.
    Dial,
    /// The signer or the `credentials` function must answer, or the server accept the login.
    Auth,
    /// The server must allow another request.
    Slot,
    /// The server must answer a request.
    Answer,
    /// A request has failed, and the wait before the next must pass.
    Retry,
    /// The app must read items.
    Consumer,
}

/// One subscription's status. Its phase and what it waits for are those of its best server.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SubscriptionStatus {
    /// How far it has come.
    pub phase: Phase,
    /// What it needs next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<WaitingFor>,
    /// Why it has failed, or else the latest problem of its best server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<Error>,
    /// One entry for each connection that it reads from.
    pub servers: Vec<SubscriptionServerStatus>,
}

/// How a subscription is doing on one server.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SubscriptionServerStatus {
    /// The server as the app named it, less any token in its query.
    pub url: String,
    /// How far it has come there.
    pub phase: Phase,
    /// What it needs next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<WaitingFor>,
    /// The latest problem.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<Error>,
}

/// A subscription's status, with the number by which to ask for the next.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct VersionedStatus {
    /// It differs after each change.
    pub version: u32,
    /// The status.
    pub status: SubscriptionStatus,
}

/// What a [`LogEntry`] tells of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum LogKind {
    /// A dial has begun.
    #[default]
    Dial,
    /// A dial has succeeded.
    Open,
    /// A dial or a connection has ended.
    Close,
    /// A request has been sent.
    Request,
    /// A page of stored events has come.
    Page,
    /// A gap has been put in a subscription's buffer.
    Gap,
    /// A commit has ended.
    Commit,
}

/// One thing that the client has done. It holds no secret and no event's content.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct LogEntry {
    /// What has happened.
    #[serde(rename = "type")]
    pub kind: LogKind,
    /// When, in Unix milliseconds.
    pub at: u64,
    /// The server concerned, less any token in its query.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// For a gap: the subscription's name, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subscription: Option<String>,
    /// For a request: its kind, such as `REQ`, `hello` or a call's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// For a request or a page: its id on the wire. For Jetstream, the cursor that is asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// For a dial, the failures before it. For a page, its events. For a commit, its records.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// For a gap: the gap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gap: Option<Gap>,
    /// For a close or a commit that was a failure: why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

impl LogEntry {
    /// An entry about a server.
    pub fn on(kind: LogKind, server: &str) -> Self {
        Self { kind, server: Some(server.to_owned()), ..Self::default() }
    }

    /// The entry for a request.
    pub fn request(server: &str, request: &str, id: Option<String>) -> Self {
        Self { request: Some(request.to_owned()), id, ..Self::on(LogKind::Request, server) }
    }

    /// The same entry with a count.
    #[must_use]
    pub fn counting(self, count: usize) -> Self {
        Self { count: Some(count as u64), ..self }
    }
}
