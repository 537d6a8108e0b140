//! What the status shows of a link.

use super::{Link, Phase};
use crate::error::Error;

/// A link as the app sees it, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LinkState {
    Failed,
    Paused,
    Reconnecting,
    Connecting,
    Connected,
}

impl LinkState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Paused => "paused",
            Self::Reconnecting => "reconnecting",
            Self::Connecting => "connecting",
            Self::Connected => "connected",
        }
    }
}

impl Link {
    pub fn failure(&self) -> Option<&Error> {
        self.last_error.as_ref().filter(|_| matches!(self.phase, Phase::Failed))
    }

    pub fn state(&self) -> LinkState {
        match &self.phase {
            _ if self.paused_by_app => LinkState::Paused,
            Phase::Failed => LinkState::Failed,
            Phase::Open(_) if self.restored => LinkState::Connected,
            // Closing for pressure is part of a healthy connection's life.
            _ if self.suspended && self.attempt == 0 && self.connections > 0 => LinkState::Connected,
            _ if self.attempt > 0 || self.connections > u64::from(self.open_socket().is_some()) => {
                LinkState::Reconnecting
            }
            _ => LinkState::Connecting,
        }
    }

    /// The wall time of the next dial, while backing off.
    pub fn retry_wall_ms(&self) -> Option<u64> {
        match self.phase {
            Phase::Waiting { until } if !self.paused_by_app && !self.suspended => {
                let until = until.max(self.holds.until(&self.server));
                Some(self.dropped.wall_ms + until.saturating_sub(self.dropped.monotonic_ms))
            }
            _ => None,
        }
    }
}
