//! The waits that servers ask for with `Retry-After`.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use crate::io::Close;
use crate::time::Now;

/// A mistaken header must not end a stream for days.
const LONGEST_MS: u64 = 3_600_000;

/// The monotonic time before which each server wants no dial.
#[derive(Default)]
pub(super) struct Holds(Vec<(Arc<str>, u64)>);

impl Holds {
    pub fn until(&self, server: &str) -> u64 {
        self.0.iter().find(|hold| *hold.0 == *server).map_or(0, |hold| hold.1)
    }

    pub fn set(&mut self, server: &Arc<str>, until: u64) {
        self.0.retain(|hold| hold.0 != *server);
        self.0.push((server.clone(), until));
    }
}

/// How long a refused upgrade asks the client to wait. A date counts from the server's own clock.
pub(super) fn asked_wait_ms(close: &Close, now: Now) -> Option<u64> {
    let text = close.header("retry-after")?;
    let date = |text| httpdate::parse_http_date(text).ok()?.duration_since(UNIX_EPOCH).ok();
    let wait = text.parse().ok().map(Duration::from_secs).or_else(|| {
        let sent = close.header("date").and_then(date).unwrap_or(Duration::from_millis(now.wall_ms));
        date(text)?.checked_sub(sent)
    })?;
    Some(wait.as_millis().min(LONGEST_MS.into()) as u64)
}
