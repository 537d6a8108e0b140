//! Slowing a link down for a consumer that is behind.

use super::{Link, Phase};
use crate::io::{Action, Io};

impl Link {
    /// Disconnects until [`Link::unsuspend`].
    pub fn suspend(&mut self, io: &mut Io) {
        if self.open_socket().is_some() {
            self.attempt = 0;
        }
        self.cycle(io);
        io.replan |= !std::mem::replace(&mut self.suspended, true);
    }

    /// For a socket that serves one buffer: pause reads where that is possible, else close.
    pub fn apply_pressure(&mut self, io: &mut Io, is_nearly_full: bool, is_full: bool) {
        if is_full {
            self.suspend(io);
        } else if is_nearly_full {
            self.set_reads_paused(io, true);
        }
    }

    /// Reads on, or dials with no backoff.
    pub fn unsuspend(&mut self, io: &mut Io) {
        io.replan |= std::mem::take(&mut self.suspended);
        self.set_reads_paused(io, false);
    }

    pub fn is_throttled(&self) -> bool {
        self.suspended || self.reads_paused()
    }

    pub(super) fn reads_paused(&self) -> bool {
        matches!(&self.phase, Phase::Open(session) if session.reads_paused)
    }

    /// Does nothing on a socket that cannot pause.
    fn set_reads_paused(&mut self, io: &mut Io, paused: bool) {
        if let Phase::Open(session) = &mut self.phase
            && session.can_pause
            && session.reads_paused != paused
        {
            session.reads_paused = paused;
            session.watchdog.heard(io);
            io.replan = true;
            io.act(Action::PauseReads { socket: session.socket, paused });
        }
    }
}
