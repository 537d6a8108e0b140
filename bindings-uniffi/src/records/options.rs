//! The core's options, as records. `None` means the default.

use restitch_core::custom::CallOptions as NativeCallOptions;
use restitch_core::jetstream::{Options as NativeJetstreamOptions, Wire as NativeWire, Zstd as NativeZstd};
use restitch_core::nostr::{
    Auth as NativeAuth, AuthPolicy as NativeAuthPolicy, Backdating as NativeBackdating,
    Before as NativeBefore, CountOptions as NativeCountOptions, Options as NativeNostrOptions,
    PublishOptions as NativePublishOptions, RelayLimits as NativeRelayLimits,
    RepairOptions as NativeRepairOptions, RepairSource as NativeRepairSource,
    ResumeOptions as NativeResumeOptions,
};
use restitch_core::{
    Ack as NativeAck, BufferOptions as NativeBufferOptions, CatchUp as NativeCatchUp,
    ConnectOptions as NativeConnectOptions, Keep as NativeKeep, RetryOptions as NativeRetryOptions,
    Role as NativeRole, WatchdogOptions as NativeWatchdogOptions,
};

#[uniffi::remote(Record)]
struct NativeConnectOptions {
    retry: NativeRetryOptions,
    watchdog: NativeWatchdogOptions,
    buffer: NativeBufferOptions,
    dial_timeout_ms: Option<u64>,
    max_frame_bytes: Option<u64>,
    max_remembered_ids: Option<u64>,
    max_waiting_writes: Option<u64>,
    commit_interval_ms: Option<u64>,
    journal: bool,
    journal_keep: Option<u64>,
    leave_open: bool,
    has_credentials: bool,
    has_transport: bool,
    log_errors: bool,
    has_log: bool,
    /// Only a browser's tabs have one.
    #[uniffi(default = None)]
    role: Option<NativeRole>,
}

#[uniffi::remote(Enum)]
enum NativeRole {
    Hub,
    Member,
}

#[uniffi::remote(Record)]
struct NativeRetryOptions {
    initial_delay_ms: Option<u64>,
    multiplier: Option<f64>,
    max_delay_ms: Option<u64>,
    jitter: Option<f64>,
    max_attempts: Option<u64>,
    restart_spread_ms: Option<u64>,
    stable_after_ms: Option<u64>,
    seed: Option<u64>,
}

#[uniffi::remote(Record)]
struct NativeWatchdogOptions {
    probe_after_ms: Option<u64>,
    probe_timeout_ms: Option<u64>,
    silence_ms: Option<u64>,
}

#[uniffi::remote(Record)]
struct NativeBufferOptions {
    max_items: Option<u64>,
    max_bytes: Option<u64>,
    pause_reads: Option<bool>,
}

#[uniffi::remote(Enum)]
enum NativeAck {
    Manual,
    OnNext,
}

#[uniffi::remote(Enum)]
enum NativeCatchUp {
    None,
    Cursor,
    RefreshLatest,
    Snapshot,
}

#[uniffi::remote(Enum)]
enum NativeKeep {
    All,
    Latest,
}

#[uniffi::remote(Record)]
struct NativeJetstreamOptions {
    urls: Vec<String>,
    wire: Option<NativeWire>,
    failover_rewind_ms: Option<u64>,
    retention_ms: Option<u64>,
    compression: Option<NativeZstd>,
}

#[uniffi::remote(Record)]
struct NativeZstd {
    dictionary: Option<Vec<u8>>,
}

#[uniffi::remote(Enum)]
enum NativeWire {
    Legacy,
    V1,
    V2,
}

#[uniffi::remote(Record)]
struct NativeNostrOptions {
    relays: Option<Vec<String>>,
    verify: Option<bool>,
    has_signer: bool,
    auth: Option<NativeAuth>,
    resume: NativeResumeOptions,
    repair: NativeRepairOptions,
    audit: Option<u64>,
    limits: NativeRelayLimits,
}

#[uniffi::remote(Enum)]
enum NativeAuth {
    Policy(NativeAuthPolicy),
    AskTheApp,
}

#[uniffi::remote(Enum)]
enum NativeAuthPolicy {
    OnDemand,
    Eager,
    Never,
}

#[uniffi::remote(Record)]
struct NativeResumeOptions {
    horizon_seconds: Option<u64>,
    backdating: Option<NativeBackdating>,
}

#[uniffi::remote(Enum)]
enum NativeBackdating {
    Cover,
    Ignore,
}

#[uniffi::remote(Record)]
struct NativeRepairOptions {
    source: Option<NativeRepairSource>,
    has_page: bool,
    page_size: Option<u64>,
    timeout_ms: Option<u64>,
    reconcile: Option<bool>,
}

#[uniffi::remote(Enum)]
enum NativeRepairSource {
    Req,
    Buzz,
}

#[uniffi::remote(Record)]
struct NativeRelayLimits {
    max_subscriptions: Option<u64>,
    max_filters: Option<u64>,
    max_frames: Option<u64>,
    frame_window_ms: Option<u64>,
    fetch: Option<bool>,
}

#[uniffi::remote(Record)]
struct NativePublishOptions {
    relays: Option<Vec<String>>,
    timeout_ms: Option<u64>,
    outbox: bool,
    #[uniffi(default = false)]
    wait: bool,
}

#[uniffi::remote(Record)]
struct NativeCountOptions {
    timeout_ms: Option<u64>,
    relays: Option<Vec<String>>,
}

#[uniffi::remote(Enum)]
enum NativeBefore {
    Next(String),
    Time(u64),
}

#[uniffi::remote(Record)]
struct NativeCallOptions {
    outbox: Option<bool>,
    id: Option<String>,
    timeout_ms: Option<u64>,
}
