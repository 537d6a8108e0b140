//! What a link's failures mean for the time of its next dial.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use crate::api::{Close, LastClose, Now};
use crate::runtime::Io;

const RESTART_CODES: [u16; 2] = [1001, 1012];
/// A mistaken `Retry-After` header must not end a stream for days.
const LONGEST_HOLD_MS: u64 = 3_600_000;

#[derive(Default)]
pub(super) struct Backoff {
    /// Failures since the last stable connection.
    attempt: u32,
    /// How many sockets in a row the host gave up because it could not hold a frame.
    oversized_closes: u32,
    last_close: Option<Close>,
    /// The monotonic time before which each server wants no dial.
    holds: Vec<(Arc<str>, u64)>,
    is_offline: bool,
    /// The least wait after a connection, which an event stream can set.
    asked_delay_ms: u64,
}

impl Backoff {
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    pub fn set_offline(&mut self, is_offline: bool) {
        self.is_offline = is_offline;
    }

    pub fn set_asked_delay(&mut self, delay_ms: u64) {
        self.asked_delay_ms = delay_ms.min(LONGEST_HOLD_MS);
    }

    /// The wait after a response that ended in good order, as servers end them every so often.
    pub fn note_orderly_end(&mut self, io: &mut Io, lasted_ms: u64) -> u64 {
        self.note_success();
        self.asked_delay_ms.max(io.backoff_ms(1).saturating_sub(lasted_ms))
    }

    /// The server was reached, and the client chose to leave.
    pub fn note_success(&mut self) {
        self.attempt = 0;
    }

    pub fn note_stable(&mut self) {
        (self.attempt, self.oversized_closes) = (0, 0);
    }

    pub fn start_over(&mut self) {
        (self.attempt, self.holds) = (0, Vec::new());
    }

    /// Returns how long to wait. `was_stable` says that the connection had lasted long enough.
    pub fn note_failure(&mut self, io: &mut Io, close: &Close, was_stable: bool) -> u64 {
        self.attempt = if was_stable { 0 } else { self.attempt.saturating_add(1) };
        self.oversized_closes += u32::from(close.is_oversized_frame());
        self.last_close = Some(close.clone());
        if RESTART_CODES.contains(&close.code) {
            let retry = io.settings().retry;
            return retry.restart_delay_ms(self.attempt, io.random());
        }
        let failures = if self.is_offline && self.attempt > 0 { u32::MAX } else { self.attempt };
        io.backoff_ms(failures).max(self.asked_delay_ms)
    }

    pub fn last_close(&self) -> Option<LastClose> {
        let Close { code, reason, status, .. } = self.last_close.clone()?;
        Some(LastClose { code, reason, status })
    }

    /// Whether a replay has brought again a frame that the host cannot hold.
    pub fn is_blocked_by_a_frame(&self) -> bool {
        self.oversized_closes > 1 && self.last_close.as_ref().is_some_and(Close::is_oversized_frame)
    }

    pub fn held_until(&self, server: &str) -> u64 {
        self.holds.iter().find(|hold| *hold.0 == *server).map_or(0, |hold| hold.1)
    }

    pub fn obey_retry_after(&mut self, io: &mut Io, server: &Arc<str>, close: &Close) {
        let Some(wait_ms) = asked_wait_ms(close, io.now()) else { return };
        let retry = io.settings().retry;
        self.holds.retain(|hold| hold.0 != *server);
        self.holds.push((server.clone(), io.now().after(retry.spread_ms(wait_ms, io.random()))));
    }
}

/// How long a refused upgrade asks the client to wait. A date counts from the server's own clock.
fn asked_wait_ms(close: &Close, now: Now) -> Option<u64> {
    let text = close.header("retry-after")?;
    let date = |text| httpdate::parse_http_date(text).ok()?.duration_since(UNIX_EPOCH).ok();
    let wait = text.parse().ok().map(Duration::from_secs).or_else(|| {
        let sent = close.header("date").and_then(date).unwrap_or(Duration::from_millis(now.wall_ms));
        date(text)?.checked_sub(sent)
    })?;
    Some(wait.as_millis().min(LONGEST_HOLD_MS.into()) as u64)
}
