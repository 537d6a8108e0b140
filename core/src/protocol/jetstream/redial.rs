//! What the next dial does differently, after a silence or a refusal.

use crate::api::Close;

const LONGEST_SILENCE_MS: u64 = 900_000;
/// So many failed dials in a row may be refusals of a sequence number that the socket does not show.
const HIDDEN_REFUSALS: u32 = 4;

/// A stall, a quiet filter and a slow scan look alike, so each fruitless silence doubles the next wait.
#[derive(Default)]
pub(super) struct Patience {
    fruitless: u32,
}

impl Patience {
    pub fn wait_ms(&self, first_ms: u64) -> u64 {
        (first_ms << self.fruitless.min(20)).min(first_ms.max(LONGEST_SILENCE_MS))
    }

    pub fn note_silence(&mut self) {
        self.fruitless = self.fruitless.saturating_add(1).min(20);
    }

    /// Returns whether the wait has become shorter.
    pub fn note_event(&mut self) -> bool {
        let was_longer = self.fruitless > 0;
        self.fruitless /= 2;
        was_longer
    }

    /// Whether more than one dial has found nothing to send.
    pub fn is_exhausted(&self) -> bool {
        self.fruitless > 1
    }
}

/// Whether the instance takes the last sequence number. A time costs the replay of a whole segment.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum SeqTrust {
    #[default]
    Trusted,
    /// A dial with no cursor will show whether the server is up at all.
    Checking,
    /// The server is up, or has just said no, so another failure is the number's.
    LastTry,
    Refused,
}

impl SeqTrust {
    /// A dial by sequence number has failed. Returns whether the next should go at once.
    pub fn note_failure(&mut self, close: &Close, attempt: u32) -> bool {
        let is_refusal = is_bad_request(close);
        let names_cursor = is_refusal && close.reason.to_ascii_lowercase().contains("cursor");
        let may_be_refusal = is_refusal || close.status.is_none();
        *self = match *self {
            _ if names_cursor => Self::Refused,
            Self::LastTry if may_be_refusal => Self::Refused,
            _ if is_refusal => Self::LastTry,
            _ if may_be_refusal && attempt >= HIDDEN_REFUSALS => Self::Checking,
            _ => Self::Trusted,
        };
        matches!(self, Self::Refused | Self::LastTry)
    }
}

/// Whether the upgrade was refused for what it asked, or for its length.
pub(super) fn is_bad_request(close: &Close) -> bool {
    matches!(close.status, Some(400 | 414 | 431))
}
