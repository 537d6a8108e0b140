//! The doubt that a crash leaves once its first catch-up is over.

use crate::error::Result;
use crate::io::Io;
use crate::storage::{Ledger, Restored, decode, encode};

const KEY: &str = "crash";
/// How far ahead of their clocks relays commonly let an event be dated.
const AHEAD_SECONDS: u64 = 900;

#[derive(Default)]
pub(super) struct Crash {
    /// Unix seconds of the latest restart after a crash, or 0.
    restarted_at: u64,
    /// Stored events before this date may have been shown before it, and not read again since.
    doubt_below: u64,
    is_unsaved: bool,
}

impl Crash {
    pub fn restore(&mut self, restored: &Restored) -> Result<()> {
        for (_, body) in restored.under(KEY) {
            (self.restarted_at, self.doubt_below) = decode(body)?;
        }
        Ok(())
    }

    pub fn note_restart(&mut self, now: u64) {
        (self.restarted_at, self.is_unsaved) = (now, true);
    }

    pub fn may_have_shown(&self, at: u64) -> bool {
        at < self.doubt_below
    }

    /// Whether an event is old enough that a run which has crashed may have had it from any relay.
    pub fn is_before_restart(&self, at: u64) -> bool {
        at < self.restarted_at
    }

    pub fn doubt_below(&mut self, at: u64) {
        self.is_unsaved |= at > self.doubt_below;
        self.doubt_below = self.doubt_below.max(at);
    }

    /// For a filter or relay that the crashed run may have used.
    pub fn doubt_source(&mut self) {
        if self.restarted_at > 0 {
            self.doubt_below(self.restarted_at.saturating_add(AHEAD_SECONDS));
        }
    }

    pub fn save(&mut self, io: &mut Io, ledger: &mut Ledger) {
        if std::mem::take(&mut self.is_unsaved) {
            ledger.put(KEY, &encode(&(self.restarted_at, self.doubt_below)));
            io.replan = true;
        }
    }
}
