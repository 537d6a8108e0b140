//! A store that fails or does not answer.

use crate::api::{Error, ErrorCode, HostError};
use crate::runtime::Io;

/// Keeps a store's own typed error, and makes anything else `store-failed`.
pub(super) fn store_error(what: &str, error: &HostError) -> Error {
    use ErrorCode::{StoreCorrupt, StoreFailed, StoreLocked, StoreVersion};
    let code = error.code.filter(|code| matches!(code, StoreLocked | StoreCorrupt | StoreVersion));
    Error::because(code.unwrap_or(StoreFailed), what, &error.message)
}

/// A wait for the store, counted in steps so that a frozen or busy process uses up only one of them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct StoreTimeout {
    step_ms: u64,
    step_ends: u64,
    steps_left: u8,
}

impl StoreTimeout {
    /// 30 s, for a load or a commit.
    pub fn new(io: &Io) -> Self {
        Self::in_steps(io, 6, 5000)
    }

    /// 10 s, for an outbox whose lock another process may hold.
    pub fn for_outbox(io: &Io) -> Self {
        Self::in_steps(io, 4, 2500)
    }

    /// 1 s, for a lock that a closing client still waits for.
    pub fn for_closing(io: &Io) -> Self {
        Self::in_steps(io, 2, 500)
    }

    fn in_steps(io: &Io, steps_left: u8, step_ms: u64) -> Self {
        Self { step_ms, step_ends: io.now().after(step_ms), steps_left }
    }

    pub fn is_over(&mut self, io: &mut Io) -> bool {
        while self.steps_left > 0 && io.due_after_a_turn("the store's answer", self.step_ends) {
            (self.step_ends, self.steps_left) = (io.now().after(self.step_ms), self.steps_left - 1);
        }
        self.steps_left == 0
    }
}
