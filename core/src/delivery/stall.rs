//! Notices that the oldest item of a buffer is not moving.

use super::Token;
use crate::io::Io;

const LOOK_MS: u64 = 5000;
/// Counted in looks, so that a device's sleep is only one of them.
const LOOKS: u8 = 6;
const LOOKS_WHEN_FULL: u8 = 2;

#[derive(Default)]
pub(super) struct StallWatch {
    first: Token,
    looks: u8,
    next_look: Option<u64>,
    is_stalled: bool,
}

impl StallWatch {
    /// Call when an item enters or leaves the buffer. It costs a pass only once for each look.
    pub fn start(&mut self, io: &mut Io, first: Token) {
        if self.next_look.is_none() && !self.is_stalled_at(first) {
            *self = Self { first, next_look: Some(io.deadline(LOOK_MS)), ..Self::default() };
        }
    }

    pub fn is_stalled_at(&self, first: Token) -> bool {
        self.is_stalled && self.first == first
    }

    /// `first` is the oldest item, if the app is what it waits for. Returns true once for each stall.
    pub fn look(&mut self, io: &mut Io, first: Option<Token>, is_empty: bool, is_full: bool) -> bool {
        if self.next_look.take_if(|at| io.due(*at)).is_none() || is_empty {
            return false;
        }
        self.looks = if first == Some(self.first) { self.looks + 1 } else { 0 };
        self.first = first.unwrap_or(0);
        self.is_stalled = self.looks >= if is_full { LOOKS_WHEN_FULL } else { LOOKS };
        self.next_look = (!self.is_stalled).then(|| io.deadline(LOOK_MS));
        self.is_stalled
    }
}
