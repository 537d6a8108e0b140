//! A subscription's status, and the entries of the log.

use restitch_core::{
    Error, LogEntry, LogKind as NativeLogKind, Phase as NativePhase,
    SubscriptionServerStatus as NativeSubscriptionServerStatus,
    SubscriptionStatus as NativeSubscriptionStatus, VersionedStatus as NativeVersionedStatus,
    WaitingFor as NativeWaitingFor,
};

use super::item::NativeGap;

#[uniffi::remote(Enum)]
enum NativePhase {
    Closed,
    Failed,
    Paused,
    Opening,
    Connecting,
    Subscribing,
    CatchingUp,
    Live,
}

#[uniffi::remote(Enum)]
enum NativeWaitingFor {
    Lock,
    Store,
    Dial,
    Auth,
    Slot,
    Answer,
    Retry,
    Consumer,
}

#[uniffi::remote(Record)]
struct NativeSubscriptionStatus {
    phase: NativePhase,
    waiting_for: Option<NativeWaitingFor>,
    last_error: Option<Error>,
    servers: Vec<NativeSubscriptionServerStatus>,
}

#[uniffi::remote(Record)]
struct NativeSubscriptionServerStatus {
    url: String,
    phase: NativePhase,
    waiting_for: Option<NativeWaitingFor>,
    last_error: Option<Error>,
}

#[uniffi::remote(Record)]
struct NativeVersionedStatus {
    version: u32,
    status: NativeSubscriptionStatus,
}

#[uniffi::remote(Enum)]
enum NativeLogKind {
    Dial,
    Open,
    Close,
    Request,
    Page,
    Gap,
    Commit,
}

#[derive(uniffi::Record)]
pub struct NativeLogEntry {
    pub kind: NativeLogKind,
    pub at: u64,
    pub server: Option<String>,
    pub subscription: Option<String>,
    pub request: Option<String>,
    pub id: Option<String>,
    pub count: Option<u64>,
    pub gap: Option<NativeGap>,
    pub fault: Option<Error>,
}

impl From<LogEntry> for NativeLogEntry {
    fn from(LogEntry { kind, at, server, subscription, request, id, count, gap, error }: LogEntry) -> Self {
        Self { kind, at, server, subscription, request, id, count, gap: gap.map(Into::into), fault: error }
    }
}
