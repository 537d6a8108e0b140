//! One open socket: whether it is alive, whether it is read, and when its credentials expire.

use super::watchdog::{Verdict, Watchdog};
use crate::api::{Action, CallId, Now, SocketId};
use crate::runtime::Io;

#[derive(Clone, Copy)]
enum Renewal {
    Never,
    Due { from: Now, after_ms: u64 },
    Asking { call: CallId, deadline: u64 },
}

/// What the credentials of an open socket need now.
pub(super) enum Expiry {
    NotYet,
    Ask,
    TimedOut,
}

pub(super) struct Session {
    socket: SocketId,
    opened: Now,
    watchdog: Watchdog,
    can_pause: bool,
    reads_paused: bool,
    /// The server may rightly be silent, as while it waits for a signature.
    is_resting: bool,
    /// The protocol has its live subscriptions back.
    is_restored: bool,
    has_had_message: bool,
    renewal: Renewal,
    probed: Now,
}

impl Session {
    pub fn new(socket: SocketId, now: Now, can_probe: bool, can_pause: bool) -> Self {
        Self {
            socket,
            opened: now,
            watchdog: Watchdog::new(now, can_probe),
            can_pause,
            reads_paused: false,
            is_resting: false,
            is_restored: false,
            has_had_message: false,
            renewal: Renewal::Never,
            probed: now,
        }
    }

    pub fn socket(&self) -> SocketId {
        self.socket
    }

    pub fn age_ms(&self, now: Now) -> u64 {
        now.since(self.opened)
    }

    /// Returns whether that ends a wait for an answer.
    pub fn note_message(&mut self, now: Now) -> bool {
        self.has_had_message = true;
        self.watchdog.note_life(now)
    }

    pub fn has_had_message(&self) -> bool {
        self.has_had_message
    }

    pub fn stable_at(&self, io: &Io) -> u64 {
        self.opened.after(io.settings().retry.stable_after_ms())
    }

    pub fn watchdog(&self) -> &Watchdog {
        &self.watchdog
    }

    pub fn watchdog_mut(&mut self) -> &mut Watchdog {
        &mut self.watchdog
    }

    pub fn is_restored(&self) -> bool {
        self.is_restored
    }

    /// Returns whether that is a change, as do the other setters.
    pub fn set_restored(&mut self) -> bool {
        !std::mem::replace(&mut self.is_restored, true)
    }

    pub fn set_resting(&mut self, now: Now, is_resting: bool) -> bool {
        let has_changed = std::mem::replace(&mut self.is_resting, is_resting) != is_resting;
        if has_changed {
            self.watchdog.note_life(now);
        }
        has_changed
    }

    pub fn reads_paused(&self) -> bool {
        self.reads_paused
    }

    pub fn can_pause(&self) -> bool {
        self.can_pause
    }

    /// Does nothing on a socket that cannot pause.
    pub fn set_reads_paused(&mut self, io: &mut Io, paused: bool) -> bool {
        let has_changed = self.can_pause && self.reads_paused != paused;
        if has_changed {
            self.reads_paused = paused;
            self.watchdog.note_life(io.now());
            io.act(Action::PauseReads { socket: self.socket, paused });
        }
        has_changed
    }

    /// `keepalive_ms` is the longest time between two probes, however busy the socket is.
    pub fn watch(&mut self, io: &mut Io, keepalive_ms: Option<u64>, silence_ms: u64) -> Verdict {
        let verdict = if self.reads_paused || self.is_resting {
            self.watchdog.note_life(io.now());
            Verdict::Alive
        } else {
            self.watchdog.check(io, silence_ms)
        };
        match verdict {
            Verdict::Dead => Verdict::Dead,
            Verdict::Alive
                if !keepalive_ms.is_some_and(|ms| io.due("a keepalive", self.probed.after(ms))) =>
            {
                Verdict::Alive
            }
            Verdict::Alive | Verdict::Probe => {
                self.probed = io.now();
                Verdict::Probe
            }
        }
    }

    pub fn renew_after(&mut self, now: Now, after_ms: Option<u64>) {
        self.renewal = after_ms.map_or(Renewal::Never, |after_ms| Renewal::Due { from: now, after_ms });
    }

    pub fn watch_expiry(&self, io: &mut Io) -> Expiry {
        let now = io.now();
        match self.renewal {
            Renewal::Due { from, after_ms }
                if io.due("new credentials", now.after(after_ms.saturating_sub(now.since(from)))) =>
            {
                Expiry::Ask
            }
            Renewal::Asking { deadline, .. } if io.due("the credentials callback", deadline) => {
                Expiry::TimedOut
            }
            _ => Expiry::NotYet,
        }
    }

    pub fn await_credentials(&mut self, call: CallId, deadline: u64) {
        self.renewal = Renewal::Asking { call, deadline };
    }

    pub fn call(&self) -> Option<CallId> {
        if let Renewal::Asking { call, .. } = self.renewal { Some(call) } else { None }
    }
}
