//! The core's status and figures, and the device's signals.

use restitch_core::{
    CatchUpStatus as NativeCatchUpStatus, ConnectionState as NativeConnectionState, Error,
    ServerStatus as NativeServerStatus, Signal as NativeSignal, Stats as NativeStats, Status as NativeStatus,
};

#[uniffi::remote(Record)]
struct NativeStatus {
    state: NativeConnectionState,
    attempt: u32,
    next_retry_at: Option<u64>,
    last_error: Option<Error>,
    catch_up: NativeCatchUpStatus,
    servers: Vec<NativeServerStatus>,
}

#[uniffi::remote(Record)]
struct NativeServerStatus {
    url: String,
    state: NativeConnectionState,
    attempt: u32,
    next_retry_at: Option<u64>,
    last_error: Option<Error>,
}

#[uniffi::remote(Enum)]
enum NativeConnectionState {
    Closed,
    Idle,
    Failed,
    Paused,
    Reconnecting,
    Connecting,
    Connected,
}

#[uniffi::remote(Record)]
struct NativeCatchUpStatus {
    behind: u32,
    waiting: u32,
    throttled: u32,
    holes: u32,
}

#[uniffi::remote(Record)]
struct NativeStats {
    reconnects: u64,
    events: u64,
    duplicates: u64,
    gaps: u64,
    pages_read: u64,
    pages_shared: u64,
    bad_frames: u64,
    bad_events: u64,
    lag_ms: u64,
    buffered: u64,
    buffered_bytes: u64,
    remembered_ids: u64,
    last_commit_at: Option<u64>,
}

#[uniffi::remote(Enum)]
enum NativeSignal {
    Offline,
    Online,
    Foreground,
    Background,
}
