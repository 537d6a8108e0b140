use crate::error::Result;
use crate::io::Io;
use crate::json::Fields;
use crate::time::Now;

/// How long a probe may take when the device has just said that the network changed.
const URGENT_PROBE_MS: u64 = 3000;
/// A timer this late was held up, and so were the frames that it would miss.
const LATE_TIMER_MS: u64 = 1000;

/// When silence means that a socket is dead.
pub(crate) struct WatchdogPolicy {
    pub probe_after_ms: u64,
    probe_timeout_ms: u64,
    /// The limit where there is no probe to send.
    silence_ms: u64,
}

impl WatchdogPolicy {
    pub fn read(mut options: Fields) -> Result<Self> {
        let policy = Self {
            probe_after_ms: options.take("probeAfterMs").millis(1, 20_000)?,
            probe_timeout_ms: options.take("probeTimeoutMs").millis(1, 10_000)?,
            silence_ms: options.take("silenceMs").millis(1, 60_000)?,
        };
        options.finish()?;
        Ok(policy)
    }

    /// How long a socket may be silent before it counts as dead.
    pub fn limit_ms(&self, can_probe: bool) -> u64 {
        if can_probe { self.probe_after_ms + self.probe_timeout_ms } else { self.silence_ms }
    }

    /// A probed socket is never silent this long unless the process slept: 70 s by default.
    pub fn sleep_threshold_ms(&self) -> u64 {
        (self.probe_after_ms + self.probe_timeout_ms + 40_000).max(70_000)
    }
}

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

    pub fn heard(&mut self, io: &mut Io) {
        io.replan |= self.answer_by.is_some();
        *self = Self::new(io.now, self.can_probe);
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

    /// `least_silence_ms` raises the limit of a socket that cannot be probed.
    pub fn check(&mut self, io: &mut Io, policy: &WatchdogPolicy, least_silence_ms: u64) -> Verdict {
        if let Some(deadline) = self.answer_by {
            return if io.due(deadline) { self.condemn(io, deadline) } else { Verdict::Alive };
        }
        let limit =
            if self.can_probe { policy.probe_after_ms } else { policy.silence_ms.max(least_silence_ms) };
        let silence = io.now.since(self.last_heard);
        if silence < limit && !self.doubted {
            io.due(io.now.after(limit - silence));
            return Verdict::Alive;
        }
        if !self.can_probe && !self.doubted {
            return self.condemn(io, self.last_heard.after(limit));
        }
        let wait = if self.doubted { URGENT_PROBE_MS } else { u64::MAX };
        self.answer_by = Some(io.deadline(wait.min(policy.probe_timeout_ms)));
        if self.can_probe { Verdict::Probe } else { Verdict::Alive }
    }

    fn condemn(&mut self, io: &mut Io, deadline: u64) -> Verdict {
        let late = io.now.monotonic_ms > deadline + LATE_TIMER_MS;
        if !late || self.forgave {
            return Verdict::Dead;
        }
        self.forgave = true;
        self.answer_by = Some(io.deadline(LATE_TIMER_MS));
        Verdict::Alive
    }
}
