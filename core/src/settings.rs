use crate::connection::{RetryPolicy, WatchdogPolicy};
use crate::delivery::Capacity;
use crate::error::Result;
use crate::json::Fields;

/// The options that every protocol shares.
pub(crate) struct Settings {
    pub retry: RetryPolicy,
    pub watchdog: WatchdogPolicy,
    pub dial_timeout_ms: u64,
    pub capacity: Capacity,
    /// Whether a full buffer may pause reads, where the socket can.
    pub pause_reads: bool,
    pub max_frame_bytes: usize,
    pub max_remembered_ids: usize,
    pub commit_interval_ms: u64,
    /// How many settled records a journal keeps for `replay()`.
    pub journal_keep: usize,
    /// Whether named subscriptions and writes are journalled.
    pub journal: bool,
    pub has_credentials: bool,
    /// The app lent the socket, so it outlives a reset with the server's state on it.
    pub leave_open: bool,
    /// The app supplies its sockets, perhaps through a proxy that a plain fetch would go around.
    pub has_transport: bool,
    /// The app gave no `onError`, so reports go to the platform's log.
    pub logs_errors: bool,
}

impl Settings {
    pub fn read(options: &mut Fields) -> Result<Self> {
        let mut buffer = options.take("buffer").object()?;
        let capacity = Capacity {
            items: buffer.take("maxItems").count(2, 8192)?,
            bytes: buffer.take("maxBytes").count(1024, 32 << 20)?,
        };
        let pause_reads = buffer.take("pauseReads").flag(true)?;
        buffer.finish()?;
        Ok(Self {
            retry: RetryPolicy::read(options.take("retry").object()?)?,
            watchdog: WatchdogPolicy::read(options.take("watchdog").object()?)?,
            dial_timeout_ms: options.take("dialTimeoutMs").millis(1, 10_000)?,
            capacity,
            pause_reads,
            max_frame_bytes: options.take("maxFrameBytes").count(256, 4 << 20)?,
            max_remembered_ids: options.take("maxRememberedIds").count(64, 100_000)?,
            commit_interval_ms: options.take("commitIntervalMs").millis(0, 100)?,
            journal_keep: options.take("journalKeep").integer(0, 100_000)?.unwrap_or(1000) as usize,
            journal: options.take("journal").flag(false)?,
            has_credentials: options.take("credentials").flag(false)?,
            leave_open: options.take("leaveOpen").flag(false)?,
            has_transport: options.take("transport").flag(false)?,
            logs_errors: options.take("logErrors").flag(false)?,
        })
    }
}
