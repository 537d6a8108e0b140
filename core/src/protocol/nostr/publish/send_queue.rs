//! Which events wait to go to one relay, and which goes next.

use crate::collections::{IdSet, Index};
use crate::runtime::WriteId;

/// Where one event stands with the relay.
#[derive(Clone, Copy, Default)]
pub(super) struct Standing {
    pub is_ready: bool,
    pub is_in_flight: bool,
    /// It may be what ends the relay's connections, so it must go alone.
    pub is_suspect: bool,
    /// Its call named the relay, and still needs it.
    pub is_named: bool,
    /// It was loaded from the outbox, so it is older than a write made during the load, whatever its id.
    pub is_restored: bool,
}

#[derive(Default)]
pub(super) struct SendQueue {
    ready: Index,
    ready_suspects: Index,
    in_flight: IdSet,
    suspects_in_flight: IdSet,
    named: IdSet,
}

impl SendQueue {
    pub fn set(&mut self, write: WriteId, standing: Standing) {
        for age in [0, 1] {
            self.ready.remove(age, write.into());
            self.ready_suspects.remove(age, write.into());
        }
        if standing.is_ready {
            let queue = if standing.is_suspect { &mut self.ready_suspects } else { &mut self.ready };
            queue.insert((!standing.is_restored).into(), write.into());
        }
        self.in_flight.set(write, standing.is_in_flight);
        self.suspects_in_flight.set(write, standing.is_in_flight && standing.is_suspect);
        self.named.set(write, standing.is_named);
    }

    pub fn next(&self) -> Option<WriteId> {
        let suspect = self.ready_suspects.first().filter(|_| self.in_flight.is_empty());
        let first = self
            .ready
            .first()
            .into_iter()
            .chain(suspect)
            .min()
            .filter(|_| self.suspects_in_flight.is_empty());
        first.map(|(_, write)| write as WriteId)
    }

    /// Whether a publish keeps the relay connected.
    pub fn is_named(&self) -> bool {
        !self.named.is_empty()
    }
}
