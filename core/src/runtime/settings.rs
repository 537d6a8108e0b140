//! The options that every protocol shares, checked and with their defaults filled in.

use super::check::{count, millis, within};
use super::retry::RetryPolicy;
use crate::api::{ConnectOptions, Result};

/// The size of each subscription's buffer.
#[derive(Clone, Copy)]
pub(crate) struct Capacity {
    pub items: usize,
    pub bytes: usize,
}

/// When silence means that a socket is dead.
#[derive(Clone, Copy)]
pub(crate) struct WatchdogPolicy {
    pub probe_after_ms: u64,
    pub probe_timeout_ms: u64,
    /// The limit where there is no probe to send.
    pub silence_ms: u64,
}

impl WatchdogPolicy {
    /// How long a socket may be silent before it counts as dead.
    pub fn limit_ms(&self, can_probe: bool) -> u64 {
        if can_probe { self.probe_after_ms + self.probe_timeout_ms } else { self.silence_ms }
    }

    /// A probed socket is never silent this long unless the process slept: 70 s by default.
    pub fn sleep_threshold_ms(&self) -> u64 {
        (self.probe_after_ms + self.probe_timeout_ms + 40_000).max(70_000)
    }
}

/// They never change. [`ConnectOptions`] explains each.
pub(crate) struct Settings {
    pub retry: RetryPolicy,
    pub watchdog: WatchdogPolicy,
    pub dial_timeout_ms: u64,
    pub capacity: Capacity,
    pub pause_reads: bool,
    pub max_frame_bytes: usize,
    pub max_remembered_ids: usize,
    pub max_waiting_writes: usize,
    pub commit_interval_ms: u64,
    pub journal: bool,
    pub journal_keep: usize,
    pub leave_open: bool,
    pub has_credentials: bool,
    pub has_transport: bool,
    pub logs_errors: bool,
    pub has_log: bool,
}

impl Settings {
    pub fn new(options: &ConnectOptions) -> Result<Self> {
        let ConnectOptions { buffer, watchdog, .. } = options;
        Ok(Self {
            retry: RetryPolicy::new(&options.retry)?,
            watchdog: WatchdogPolicy {
                probe_after_ms: millis("watchdog.probeAfterMs", watchdog.probe_after_ms, 1, 20_000)?,
                probe_timeout_ms: millis("watchdog.probeTimeoutMs", watchdog.probe_timeout_ms, 1, 10_000)?,
                silence_ms: millis("watchdog.silenceMs", watchdog.silence_ms, 1, 60_000)?,
            },
            dial_timeout_ms: millis("dialTimeoutMs", options.dial_timeout_ms, 1, 10_000)?,
            capacity: Capacity {
                items: count("buffer.maxItems", buffer.max_items, 2, 8192)?,
                bytes: count("buffer.maxBytes", buffer.max_bytes, 1024, 32 << 20)?,
            },
            pause_reads: buffer.pause_reads.unwrap_or(true),
            max_frame_bytes: count("maxFrameBytes", options.max_frame_bytes, 256, 4 << 20)?,
            max_remembered_ids: count("maxRememberedIds", options.max_remembered_ids, 64, 100_000)?,
            max_waiting_writes: count("maxWaitingWrites", options.max_waiting_writes, 1, 4096)?,
            commit_interval_ms: millis("commitIntervalMs", options.commit_interval_ms, 0, 100)?,
            journal: options.journal,
            journal_keep: within("journalKeep", options.journal_keep, 0, 100_000)?.unwrap_or(1000) as usize,
            leave_open: options.leave_open,
            has_credentials: options.has_credentials,
            has_transport: options.has_transport,
            logs_errors: options.log_errors,
            has_log: options.has_log,
        })
    }
}
