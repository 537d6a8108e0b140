//! Signature checks that wait their turn, and how many this device can do without holding its thread.

use std::collections::VecDeque;

use crate::api::{CallId, Check};

/// Checks give the host's thread back within 8 ms: runs aim at this much, and no run starts later
/// than this into a slice.
pub(super) const RUN_MS: u64 = 3;
const LONGEST_RUN: usize = 128;

/// A run that ended with its batch was shorter than allowed, so its speed proves nothing.
fn next_run_length(length: usize, took_ms: u64, was_full: bool) -> usize {
    if took_ms > RUN_MS + 1 {
        (length * 3 / 4).max(1)
    } else if took_ms < RUN_MS && was_full {
        (length + 1).min(LONGEST_RUN)
    } else {
        length
    }
}

pub(super) struct Checks {
    waiting: VecDeque<(CallId, Box<dyn Check>)>,
    /// The host has been asked to run them, or is doing so.
    is_scheduled: bool,
    /// How many units of a check this device does in [`RUN_MS`].
    run_length: usize,
}

impl Checks {
    pub fn new() -> Self {
        Self { waiting: VecDeque::new(), is_scheduled: false, run_length: 4 }
    }

    /// Returns true if the host must be asked to run them.
    pub fn add(&mut self, call: CallId, check: Box<dyn Check>) -> bool {
        self.waiting.push_back((call, check));
        !std::mem::replace(&mut self.is_scheduled, true)
    }

    /// Returns true if none is left, which ends the host's task.
    pub fn end_if_empty(&mut self) -> bool {
        self.is_scheduled = !self.waiting.is_empty();
        self.waiting.is_empty()
    }

    /// The next to run, and for how many units.
    pub fn take(&mut self) -> Option<(CallId, Box<dyn Check>, usize)> {
        self.waiting.pop_front().map(|(call, check)| (call, check, self.run_length))
    }

    pub fn note_run(&mut self, took_ms: u64, was_full: bool) {
        self.run_length = next_run_length(self.run_length, took_ms, was_full);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_grows_slowly_while_it_is_quick_and_shrinks_fast_when_it_is_slow() {
        assert_eq!([2, 3, 4, 5].map(|took_ms| next_run_length(20, took_ms, true)), [21, 20, 20, 15]);
        assert_eq!(next_run_length(20, 0, false), 20);
        assert_eq!((next_run_length(1, 9, true), next_run_length(LONGEST_RUN, 0, true)), (1, LONGEST_RUN));
    }
}
