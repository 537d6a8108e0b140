//! Whether the server has one topic subscribed, and how often it has refused.

use super::lane::REFUSALS;
use crate::api::Now;
use crate::connection::Later;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// It may be subscribed from this time on.
    Off {
        at: u64,
    },
    Asked,
    On,
}

pub(super) struct TopicState {
    phase: Phase,
    failures: u32,
    /// It has been subscribed on this socket, so frames from then may still be on their way.
    was_subscribed: bool,
    /// The same, as it was before the latest subscribe.
    may_be_stale: bool,
    /// How many connections in a row ended while it was the next to be answered.
    closes: u32,
    later: Later,
}

impl TopicState {
    pub fn new(was_subscribed: bool) -> Self {
        Self {
            phase: Phase::Off { at: 0 },
            failures: 0,
            was_subscribed,
            may_be_stale: false,
            closes: 0,
            later: Later::default(),
        }
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn is_refused(&self) -> bool {
        self.failures >= REFUSALS
    }

    pub fn was_subscribed(&self) -> bool {
        self.was_subscribed
    }

    /// No frame of an earlier subscribe can be mistaken for one of the next.
    pub fn forget_subscribes(&mut self) {
        self.was_subscribed = false;
    }

    /// Whether a frame that comes now may belong to an earlier subscribe.
    pub fn is_in_doubt(&self) -> bool {
        self.phase == Phase::Asked && self.may_be_stale
    }

    pub fn set_off(&mut self, until: u64) {
        self.phase = Phase::Off { at: until };
    }

    pub fn set_asked(&mut self) {
        (self.phase, self.may_be_stale) = (Phase::Asked, std::mem::replace(&mut self.was_subscribed, true));
    }

    /// Without a confirmation, only an event shows that the server has taken the topic.
    pub fn set_on(&mut self, is_confirmed: bool) {
        (self.phase, self.closes) = (Phase::On, 0);
        self.failures = if is_confirmed { 0 } else { self.failures };
    }

    pub fn note_event(&mut self) {
        match self.phase {
            Phase::On => self.failures = 0,
            // A subscribe that seemed to have failed has not.
            Phase::Off { .. } => self.was_subscribed = true,
            Phase::Asked => {}
        }
    }

    /// Returns how many errors in a row there have been. One does not count if the next request will differ.
    pub fn note_error(&mut self, was_stable: bool, will_differ: bool) -> u32 {
        let failures = if was_stable { 1 } else { self.failures.saturating_add(1) };
        self.failures = failures - u32::from(will_differ);
        failures
    }

    /// The server may be closing the socket over this topic, so the others get it to themselves for a while.
    pub fn note_suspect_close(&mut self, now: Now) {
        self.closes += 1;
        if self.closes >= REFUSALS {
            self.later.postpone(now);
            (self.phase, self.failures) = (Phase::Off { at: self.later.at() }, self.failures.max(REFUSALS));
        }
    }

    pub fn note_down(&mut self) {
        let at = if let Phase::Off { at } = self.phase { at } else { 0 };
        (self.phase, self.was_subscribed) = (Phase::Off { at }, false);
    }
}
