//! The one table of timers. Each owner has at most one: the earliest deadline that it met when it last ran.

use foldhash::HashMap;

use crate::api::Action;
use crate::collections::Index;
use crate::runtime::{Deadline, Io, Owner};

/// Two readings of the clocks differ by less than this, unless one of them has jumped.
const JUMP_MS: u64 = 10;

#[derive(Default)]
pub(super) struct Timers {
    by_owner: HashMap<u64, Deadline>,
    by_time: Index,
    /// Deadlines that only the host's timer may end. Any other input would wake their owners in vain.
    after_turn: Index,
    /// The time that the host's one timer is set to.
    host_at: Option<u64>,
    /// How far the wall clock was ahead of the monotonic one when the timers were last worked out.
    clock_offset_ms: i64,
}

impl Timers {
    pub fn set(&mut self, owner: Owner, deadline: Option<Deadline>) {
        let key = owner.key();
        let old = match deadline {
            Some(deadline) => self.by_owner.insert(key, deadline),
            None => self.by_owner.remove(&key),
        };
        old.inspect(|old| self.index_of(old).remove(old.at, key));
        deadline.inspect(|new| self.index_of(new).insert(new.at, key));
    }

    fn index_of(&mut self, deadline: &Deadline) -> &mut Index {
        if deadline.needs_turn { &mut self.after_turn } else { &mut self.by_time }
    }

    pub fn clear(&mut self) {
        (self.by_owner, self.by_time, self.after_turn) = Default::default();
    }

    pub fn next(&self) -> Option<(Owner, Deadline)> {
        let (_, key) = self.by_time.first()?;
        Some((Owner::from_key(key), *self.by_owner.get(&key)?))
    }

    pub fn wake_due(&mut self, io: &mut Io) {
        while let Some((owner, _)) = self.next().filter(|(_, deadline)| deadline.at <= io.now().monotonic_ms)
        {
            self.set(owner, None);
            io.wake(owner);
        }
    }

    /// After a sleep or a change of the device's time, every owner of a timer works it out anew. A
    /// deadline that counts sleep, such as the watchdog's, may have passed unseen.
    pub fn follow_clocks(&mut self, io: &mut Io) {
        let offset_ms = io.now().wall_ms.wrapping_sub(io.now().monotonic_ms) as i64;
        if offset_ms.abs_diff(self.clock_offset_ms) >= JUMP_MS {
            self.clock_offset_ms = offset_ms;
            self.by_time.starting_at(0, 0).for_each(|(_, key)| io.wake(Owner::from_key(key)));
        }
    }

    /// A host's timer may fire a little early, and is spent either way.
    pub fn note_host_fired(&mut self, io: &mut Io) {
        self.host_at = None;
        while let Some((_, key)) = self.after_turn.first() {
            self.set(Owner::from_key(key), None);
            io.wake(Owner::from_key(key));
        }
    }

    pub fn update_host(&mut self, io: &mut Io) {
        let at = self.after_turn.first().or(self.by_time.first()).map(|(at, _)| at);
        if std::mem::replace(&mut self.host_at, at) != at {
            io.act(Action::WakeAt(at));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{ConnectOptions, Now};
    use crate::runtime::Settings;

    #[test]
    fn a_deadline_that_needs_a_turn_is_woken_by_the_hosts_timer_alone() {
        let now = Now { monotonic_ms: 5000, wall_ms: 5000 };
        let mut io = Io::new(now, 1, Settings::new(&ConnectOptions::default()).unwrap());
        let mut timers = Timers::default();
        assert!(!io.due_after_a_turn("an answer", 1000));
        timers.set(Owner::Write(1), io.replace_awaited(None));
        timers.wake_due(&mut io);
        timers.update_host(&mut io);
        assert_eq!((io.next_awake(), timers.host_at), (None, Some(1000)));
        timers.note_host_fired(&mut io);
        assert_eq!(io.next_awake(), Some(Owner::Write(1)));
    }
}
