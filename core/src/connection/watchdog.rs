//! Deciding when a silent socket is dead.

use crate::api::Now;
use crate::runtime::Io;

/// How long a probe may take when the device has just said that the network changed.
const URGENT_PROBE_MS: u64 = 3000;
/// A timer this late was held up, and so were the frames that it would miss.
const LATE_TIMER_MS: u64 = 1000;

pub(super) enum Verdict {
    Alive,
    Probe,
    Dead,
}

/// Watches one open socket.
pub(super) struct Watchdog {
    can_probe: bool,
    last_heard: Now,
    /// When the socket counts as dead unless something arrives.
    answer_by: Option<u64>,
    /// The device's state changed, so the socket must prove itself now.
    doubted: bool,
    /// One late timer is forgiven per silence, so that always-late timers still find a dead socket.
    forgave: bool,
}

impl Watchdog {
    pub fn new(now: Now, can_probe: bool) -> Self {
        Self { can_probe, last_heard: now, answer_by: None, doubted: false, forgave: false }
    }

    /// Returns whether that ends a wait for an answer.
    pub fn note_life(&mut self, now: Now) -> bool {
        std::mem::replace(self, Self::new(now, self.can_probe)).answer_by.is_some()
    }

    pub fn last_heard(&self) -> Now {
        self.last_heard
    }

    pub fn can_probe(&self) -> bool {
        self.can_probe
    }

    pub fn doubt(&mut self, now: Now) {
        match &mut self.answer_by {
            Some(deadline) => *deadline = (*deadline).min(now.after(URGENT_PROBE_MS)),
            None => self.doubted = true,
        }
    }

    /// `silence_ms` is the limit of a socket that cannot be probed.
    pub fn check(&mut self, io: &mut Io, silence_ms: u64) -> Verdict {
        let (now, policy) = (io.now(), io.settings().watchdog);
        if let Some(deadline) = self.answer_by {
            return if io.due("a sign of life", deadline) {
                self.condemn(io, deadline)
            } else {
                Verdict::Alive
            };
        }
        let limit = if self.can_probe { policy.probe_after_ms } else { silence_ms };
        let silence = now.since(self.last_heard);
        if silence < limit && !self.doubted {
            io.due("a silence", now.after(limit - silence));
            return Verdict::Alive;
        }
        if !self.can_probe && !self.doubted {
            return self.condemn(io, self.last_heard.after(limit));
        }
        let wait = if self.doubted { URGENT_PROBE_MS } else { u64::MAX };
        self.await_life(io, wait.min(policy.probe_timeout_ms));
        if self.can_probe { Verdict::Probe } else { Verdict::Alive }
    }

    fn await_life(&mut self, io: &mut Io, wait_ms: u64) {
        io.due("a sign of life", *self.answer_by.insert(io.now().after(wait_ms)));
    }

    fn condemn(&mut self, io: &mut Io, deadline: u64) -> Verdict {
        let late = io.now().monotonic_ms > deadline + LATE_TIMER_MS;
        if !late || self.forgave {
            return Verdict::Dead;
        }
        self.forgave = true;
        self.await_life(io, LATE_TIMER_MS);
        Verdict::Alive
    }
}
