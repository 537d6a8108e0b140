//! The options that every protocol shares.

use std::sync::Arc;

use restitch_core::protocol::Protocol;
use restitch_core::{
    Ack, BufferOptions, CredentialsRequest, Error, LogEntry, RetryOptions, Start, WatchdogOptions,
};
use serde_json::Value;

use crate::callback::callback;
use crate::host::Setup;
use crate::{BoxError, Credentials, MaybeSend, MaybeSync, Store};

/// How a client connects, buffers and stores. Each protocol's module calls this `Options`.
///
/// `connect` checks the values. `docs/options.md` gives their defaults and ranges.
pub struct ClientOptions<P: Protocol> {
    pub(crate) setup: Setup,
    pub(crate) own: P::Options,
    /// A custom protocol's JSON.
    pub(crate) description: String,
    /// For a custom protocol's placeholders.
    pub(crate) values: Vec<(String, Value)>,
}

impl<P: Protocol> ClientOptions<P> {
    pub(crate) fn of(own: P::Options) -> Self {
        Self { setup: Setup::default(), own, description: String::new(), values: Vec::new() }
    }

    setters! {
        /// Where named subscriptions and queued writes are kept. The default is memory.
        store(store: Store) => setup.store = Some(store);
        /// How long to wait before another dial.
        retry(retry: RetryOptions) => setup.options.retry = retry;
        /// When silence means that a socket is dead.
        watchdog(watchdog: WatchdogOptions) => setup.options.watchdog = watchdog;
        /// How much each subscription holds for the app.
        buffer(buffer: BufferOptions) => setup.options.buffer = buffer;
        /// How long a dial, or the `credentials` function, may take.
        dial_timeout_ms(ms: u64) => setup.options.dial_timeout_ms = Some(ms);
        /// A larger message is refused.
        max_frame_bytes(bytes: u64) => setup.options.max_frame_bytes = Some(bytes);
        /// How many ids each subscription keeps to recognise repeats.
        max_remembered_ids(count: u64) => setup.options.max_remembered_ids = Some(count);
        /// How many writes may wait for their results.
        max_waiting_writes(count: u64) => setup.options.max_waiting_writes = Some(count);
        /// The least time between two commits that nothing waits for.
        commit_interval_ms(ms: u64) => setup.options.commit_interval_ms = Some(ms);
        /// Whether named subscriptions and writes are journalled.
        journal(is_on: bool) => setup.options.journal = is_on;
        /// How many settled items a journal keeps for `replay`.
        journal_keep(count: u64) => setup.options.journal_keep = Some(count);
        /// Hears of each problem that the client carries on from. It must not block.
        ///
        /// Without it, each cause goes once to the `log` crate. If that has no logger, it goes to standard
        /// error or to the browser's console.
        on_error(listener: impl Fn(Error) + MaybeSend + MaybeSync + 'static) =>
            setup.functions.on_error = Some(Arc::new(listener));
        /// Gets an entry for each dial, request, page, gap and commit. It must not block.
        log(listener: impl Fn(LogEntry) + MaybeSend + MaybeSync + 'static) =>
            setup.functions.log = Some(Arc::new(listener));
    }

    /// Runs before each attempt to connect. An error counts as a failed attempt, and an [`Error`] with
    /// the code `Refused` ends the retries.
    #[must_use]
    pub fn credentials<F>(
        mut self,
        function: impl Fn(CredentialsRequest) -> F + MaybeSend + MaybeSync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Credentials, BoxError>> + MaybeSend + 'static,
    {
        self.setup.functions.credentials = Some(callback(function, |given| Ok(given.into_reply())));
        self
    }
}

/// Where a subscription starts, and what it stores. Each protocol's module has an alias of this name.
pub struct SubscribeOptions<P: Protocol> {
    pub(crate) common: restitch_core::SubscribeOptions,
    pub(crate) own: P::SubscribeOptions,
    /// For a custom protocol.
    pub(crate) cursor: Option<Value>,
    /// For a custom protocol's placeholders.
    pub(crate) values: Vec<(String, Value)>,
}

impl<P: Protocol<SubscribeOptions: Default>> Default for SubscribeOptions<P> {
    fn default() -> Self {
        Self { common: Default::default(), own: Default::default(), cursor: None, values: Vec::new() }
    }
}

impl<P: Protocol<SubscribeOptions: Default>> SubscribeOptions<P> {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// The name under which its position is stored.
        name(name: impl Into<String>) => common.name = Some(name.into());
        /// Where it starts.
        start(start: Start) => common.start = Some(start);
        /// When a loop's items count as handled. A loop over a named subscription needs it.
        ack(ack: Ack) => common.ack = Some(ack);
        /// The longest outage to catch up on. Anything older becomes a gap.
        max_catch_up_ms(ms: u64) => common.max_catch_up = Some(ms);
        /// Whether each item is stored before the app gets it.
        journal(is_on: bool) => common.journal = Some(is_on);
    }
}
