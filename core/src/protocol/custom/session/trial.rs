//! Finding out whether it is the cursor that a server refuses, where its error does not say.
//!
//! After two errors with one cursor, the topic is subscribed without it, unseen by the app. If that works and the
//! cursor then fails once more, the cursor is to blame. A brief failure passes before that, and costs nothing.

use crate::api::Now;
use crate::protocol::seam::Context;
use crate::storage::stored::custom::Cursor;

const ERRORS_BEFORE_PROBE: u32 = 2;
/// A subscribe has worked if no error comes in this time, or in twice the time that the errors took.
const LEAST_WAIT_MS: u64 = 2000;
const LONGEST_WAIT_MS: u64 = 20_000;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Trusting,
    Probing,
    /// The probe has worked, so the next subscribe is the last chance of the cursor.
    Passed,
    Confirming,
}

#[derive(Default)]
pub(super) struct Trial {
    stage: Stage,
    suspect: Option<Cursor>,
    errors: u32,
    asked_at: Now,
    wait_ms: u64,
    has_had_event: bool,
}

impl Trial {
    pub fn is_probing(&self) -> bool {
        self.stage == Stage::Probing
    }

    pub fn note_request(&mut self, now: Now) {
        (self.asked_at, self.has_had_event) = (now, false);
        match self.stage {
            Stage::Passed => self.stage = Stage::Confirming,
            Stage::Confirming => (self.stage, self.errors) = (Stage::Trusting, 0),
            Stage::Trusting | Stage::Probing => {}
        }
    }

    pub fn note_event(&mut self) {
        self.has_had_event = true;
    }

    /// `cursor` is the one that was sent, if the stream has not moved since. Returns whether it is to blame.
    pub fn note_error(&mut self, now: Now, cursor: Option<&Cursor>) -> bool {
        let (took_ms, before) = (now.since(self.asked_at), std::mem::take(self));
        let Some(cursor) = cursor.filter(|_| !before.is_probing()) else { return false };
        let is_same = before.suspect.as_ref() == Some(cursor);
        if before.stage == Stage::Confirming && is_same && took_ms <= before.wait_ms {
            return true;
        }
        self.errors = if is_same && before.stage == Stage::Trusting { before.errors + 1 } else { 1 };
        self.stage = if self.errors >= ERRORS_BEFORE_PROBE { Stage::Probing } else { Stage::Trusting };
        (self.suspect, self.wait_ms) =
            (Some(cursor.clone()), (2 * took_ms).clamp(LEAST_WAIT_MS, LONGEST_WAIT_MS));
        false
    }

    /// Returns true, once, when the subscribe without the cursor has worked.
    pub fn has_passed(&mut self, cx: &mut Context) -> bool {
        let has_passed = self.has_had_event
            || cx.due("an error for a subscribe without its cursor", self.asked_at.after(self.wait_ms));
        if has_passed {
            self.stage = Stage::Passed;
        }
        has_passed
    }
}
