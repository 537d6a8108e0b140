//! How large a message a relay takes, as it says or as its closes show.

use crate::api::{Close, Now};

/// Just under the limit that most relays have.
const USUAL_BYTES: usize = 120_000;
/// A relay that closes over less has another reason.
const SMALLEST_LIMIT: usize = 256;
/// Without the close code, only a message this large is suspected.
const SMALLEST_SUSPECT: usize = 8192;
/// Room for the frame around a filter, with its bounds and limit.
const ENVELOPE_BYTES: usize = 128;
/// Operators raise limits.
const KEPT_MS: u64 = 3_600_000;

#[derive(Default)]
pub(crate) struct Sizes {
    stated: Option<usize>,
    /// The largest message on this connection that has had no answer: what answers name it by, and its length.
    unanswered: Option<(u128, usize)>,
    /// The length of that message when the last connection ended.
    suspect: Option<usize>,
    /// A length that was too much, whether the relay said so, and until when to believe it.
    fatal: Option<(usize, bool, u64)>,
}

impl Sizes {
    pub fn set_stated(&mut self, bytes: Option<usize>) {
        self.stated = bytes.filter(|bytes| *bytes >= 4 * SMALLEST_LIMIT);
    }

    pub fn note_sent(&mut self, key: u128, bytes: usize) {
        if self.unanswered.is_none_or(|largest| largest.1 < bytes) {
            self.unanswered = Some((key, bytes));
        }
    }

    pub fn note_answer(&mut self, key: u128) {
        self.unanswered.take_if(|largest| largest.0 == key);
    }

    /// Some relays drop the socket without a close code, so the same message twice counts too.
    pub fn note_close(&mut self, now: Now, close: Option<&Close>) {
        let largest = self.unanswered.take().map(|largest| largest.1);
        let Some(close) = close.filter(|close| !close.is_oversized_frame()) else { return };
        let is_said = close.code == Close::TOO_LARGE;
        let bytes = largest.filter(|bytes| *bytes >= if is_said { SMALLEST_LIMIT } else { SMALLEST_SUSPECT });
        let earlier = std::mem::replace(&mut self.suspect, bytes);
        let is_again = |bytes: usize| earlier.is_some_and(|earlier| earlier.abs_diff(bytes) < ENVELOPE_BYTES);
        if let Some(bytes) = bytes.filter(|bytes| is_said || is_again(*bytes))
            && self.fatal(now).is_none_or(|known| bytes < known.0 || is_said && !known.1)
        {
            self.fatal = Some((bytes, is_said, now.after(KEPT_MS)));
        }
    }

    /// Drops a limit that the relay did not state. Returns whether there was one.
    pub fn forget_guess(&mut self) -> bool {
        self.fatal.take_if(|fatal| !fatal.1).is_some()
    }

    fn fatal(&self, now: Now) -> Option<(usize, bool, u64)> {
        self.fatal.filter(|fatal| now.monotonic_ms < fatal.2)
    }

    /// The most bytes of filters to put in one request.
    pub fn filter_bytes(&self, now: Now) -> usize {
        let learnt = self.fatal(now).map_or(usize::MAX, |fatal| fatal.0 * 2 / 3);
        self.stated.unwrap_or(USUAL_BYTES).min(learnt).saturating_sub(ENVELOPE_BYTES)
    }

    /// Whether the relay has said of a message no longer than this that it is too large.
    pub fn refuses(&self, now: Now, bytes: usize) -> bool {
        self.fatal(now).is_some_and(|(fatal, is_said, _)| is_said && bytes >= fatal)
    }
}
