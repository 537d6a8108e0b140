//! The options that every protocol shares. `None` means the default, which docs/options.md gives.

use std::fmt;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer};

/// How a client connects, buffers and stores.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConnectOptions {
    /// How long to wait before another dial.
    pub retry: RetryOptions,
    /// When silence means that a socket is dead.
    pub watchdog: WatchdogOptions,
    /// How much each subscription holds for the app.
    pub buffer: BufferOptions,
    /// How long a dial, or the `credentials` callback, may take.
    pub dial_timeout_ms: Option<u64>,
    /// A larger frame is refused.
    pub max_frame_bytes: Option<u64>,
    /// How many ids each subscription keeps to recognise repeats.
    pub max_remembered_ids: Option<u64>,
    /// How many writes may wait for their results.
    pub max_waiting_writes: Option<u64>,
    /// The least time between two commits that nothing waits for.
    pub commit_interval_ms: Option<u64>,
    /// Whether named subscriptions and writes are journalled.
    pub journal: bool,
    /// How many settled items a journal keeps for `replay()`.
    pub journal_keep: Option<u64>,
    /// The app lends its socket, which stays open when the client lets go of it.
    pub leave_open: bool,
    /// The app has a `credentials` callback.
    #[serde(rename = "credentials")]
    pub has_credentials: bool,
    /// The app supplies its sockets, perhaps through a proxy that a plain fetch would go around.
    #[serde(rename = "transport")]
    pub has_transport: bool,
    /// Reports go to the platform's log, which gets each cause only once.
    pub log_errors: bool,
    /// The app has a `log` callback.
    #[serde(rename = "log")]
    pub has_log: bool,
}

/// How long to wait before another dial, or another try of a handler or a page.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RetryOptions {
    /// The first wait.
    pub initial_delay_ms: Option<u64>,
    /// How much longer each wait is than the last.
    pub multiplier: Option<f64>,
    /// The longest wait.
    pub max_delay_ms: Option<u64>,
    /// The share of a wait, from 0 to 1, by which chance may shorten or lengthen it.
    #[serde(deserialize_with = "read_jitter")]
    pub jitter: Option<f64>,
    /// How many dials in a row may fail.
    pub max_attempts: Option<u64>,
    /// The time over which clients spread their dials after a server says that it restarts.
    pub restart_spread_ms: Option<u64>,
    /// A connection that lasts this long resets the count of attempts.
    pub stable_after_ms: Option<u64>,
    /// Makes the waits repeatable.
    pub seed: Option<u64>,
}

/// `true` stands for the default, and `false` for none.
fn read_jitter<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    struct Jitter;

    impl Visitor<'_> for Jitter {
        type Value = Option<f64>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("true, false or a number from 0 to 1")
        }

        fn visit_unit<E: de::Error>(self) -> Result<Option<f64>, E> {
            Ok(None)
        }

        fn visit_bool<E: de::Error>(self, is_on: bool) -> Result<Option<f64>, E> {
            Ok((!is_on).then_some(0.0))
        }

        fn visit_f64<E: de::Error>(self, share: f64) -> Result<Option<f64>, E> {
            Ok(Some(share))
        }
    }

    deserializer.deserialize_any(Jitter)
}

/// When silence means that a socket is dead.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WatchdogOptions {
    /// The silence after which the server is probed.
    pub probe_after_ms: Option<u64>,
    /// How long a probe's answer may take.
    pub probe_timeout_ms: Option<u64>,
    /// The longest silence on a socket that cannot be probed.
    pub silence_ms: Option<u64>,
}

/// How much each subscription holds for the app.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BufferOptions {
    /// The most items.
    pub max_items: Option<u64>,
    /// The most bytes.
    pub max_bytes: Option<u64>,
    /// Whether a full buffer may pause reads, where the socket can.
    pub pause_reads: Option<bool>,
}

/// The options of a subscription in any protocol.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SubscribeOptions {
    /// The name under which its position is stored.
    pub name: Option<String>,
    /// Where it starts.
    pub start: Option<Start>,
    /// When a loop's items count as handled.
    pub ack: Option<Ack>,
    /// The longest outage, in milliseconds, to catch up on. Anything older becomes a gap.
    pub max_catch_up: Option<u64>,
    /// Whether each item is stored before the app gets it.
    pub journal: Option<bool>,
}

/// Where a subscription starts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "String")]
pub enum Start {
    /// From what is stored under its name.
    #[default]
    Resume,
    /// From nothing. What is stored under its name is erased.
    Fresh,
    /// From an item's checkpoint.
    Checkpoint(String),
}

impl From<String> for Start {
    fn from(text: String) -> Self {
        match text.as_str() {
            "resume" => Self::Resume,
            "fresh" => Self::Fresh,
            _ => Self::Checkpoint(text),
        }
    }
}

/// When a loop's item counts as handled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Ack {
    /// When the app acknowledges it.
    Manual,
    /// When the app asks for the next item.
    OnNext,
}

/// How a subscription makes up for an outage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CatchUp {
    /// It does not, and reports a gap.
    None,
    /// It asks for everything after its cursor.
    Cursor,
    /// It reads the current values.
    RefreshLatest,
    /// It starts again from a snapshot, after a gap if it has missed something.
    Snapshot,
}

/// Which versions of one value a buffer keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Keep {
    /// Every one.
    All,
    /// Only the newest of those that the app has not begun on.
    Latest,
}

/// How the app reads a subscription.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConsumeOptions {
    /// It runs a handler for each item, and not a loop.
    pub run: bool,
    /// How many handlers may run at once.
    pub concurrency: Option<u64>,
    /// How often a handler may fail on one item.
    pub max_attempts: Option<u64>,
    /// The journal's history comes first.
    pub replay: bool,
}

/// How the app reads the results of writes.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct ResultsOptions {
    /// When a loop's items count as handled.
    pub ack: Option<Ack>,
}

/// How a client or a subscription closes.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CloseOptions {
    /// How long running handlers may take to end.
    pub drain_ms: Option<u64>,
}
