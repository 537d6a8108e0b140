//! Dedupe for a stream that has no order.

use std::collections::{BTreeSet, VecDeque};

use crate::storage::Stamp;

/// A store keeps a window of this size whole. Beyond it, only what a resume can meet is worth loading.
const STORED_WHOLE: usize = 4096;
/// Events that arrive already below the line are kept this long for their copies to follow.
const STRAGGLERS: usize = 256;

/// The events seen of a stream that has no order. It forgets none until it reaches its limit, since
/// a server or filter that is added later can bring any of them again.
pub(crate) struct SeenWindow {
    stamps: BTreeSet<Stamp>,
    stragglers: VecDeque<Stamp>,
    limit: usize,
    /// Below this, the store keeps only stamps inside a hole. It never decreases.
    stored_from: u64,
    /// The range that is being read again although the store has let its stamps go.
    unstored: Option<(u64, u64)>,
    /// Below this, only stamps inside a hole are known. It never decreases.
    pruned_below: u64,
    /// The range in which the limit forced out stamps that were still needed.
    forgotten: Option<(u64, u64)>,
}

fn union(range: Option<(u64, u64)>, (oldest, newest): (u64, u64)) -> Option<(u64, u64)> {
    Some(range.map_or((oldest, newest), |range| (range.0.min(oldest), range.1.max(newest))))
}

impl SeenWindow {
    pub fn new(limit: usize) -> Self {
        let (stamps, stragglers) = Default::default();
        Self { stamps, stragglers, limit, stored_from: 0, unstored: None, pruned_below: 0, forgotten: None }
    }

    pub fn restore_limits(&mut self, pruned_below: u64, forgotten: Option<(u64, u64)>) {
        (self.pruned_below, self.forgotten) = (pruned_below, forgotten);
    }

    pub fn pruned_below(&self) -> u64 {
        self.pruned_below
    }

    pub fn forgotten(&self) -> Option<(u64, u64)> {
        self.forgotten
    }

    pub fn len(&self) -> usize {
        self.stamps.len()
    }

    pub fn contains(&self, stamp: &Stamp) -> bool {
        self.stamps.contains(stamp)
    }

    pub fn insert(&mut self, stamp: Stamp, live: bool) {
        self.stamps.insert(stamp);
        if live {
            self.stragglers.drain(..usize::from(self.stragglers.len() >= STRAGGLERS.min(self.limit / 4)));
            self.stragglers.push_back(stamp);
        }
    }

    pub fn between(&self, floor: u64, top: u64) -> impl Iterator<Item = &Stamp> {
        self.stamps.range(Stamp { at: floor, id: [0; 32] }..).take_while(move |stamp| stamp.at <= top)
    }

    /// The date from which no stamp has been let go.
    pub fn whole_from(&self) -> u64 {
        self.pruned_below.max(self.forgotten.map_or(0, |range| range.1.saturating_add(1)))
    }

    pub fn may_have_forgotten(&self, at: u64) -> bool {
        self.forgotten.is_some_and(|(oldest, newest)| (oldest..=newest).contains(&at))
    }

    /// Prepares for a read from this floor. Returns whether it can meet events that are forgotten.
    pub fn reach_back(&mut self, floor: u64) -> bool {
        if floor < self.stored_from {
            self.unstored = union(self.unstored, (floor, self.stored_from - 1));
        }
        if floor < self.pruned_below {
            self.forgotten = union(self.forgotten, (floor, self.pruned_below - 1));
        }
        floor < self.pruned_below
    }

    pub fn outgrows_store(&self) -> bool {
        self.stamps.len() > STORED_WHOLE
    }

    /// Lets the store drop what lies below the line and in no hole.
    pub fn store_from(&mut self, line: u64) {
        let newest_below = self.stamps.range(..Stamp { at: line, id: [0; 32] }).next_back();
        self.stored_from = self.stored_from.max(newest_below.map_or(0, |stamp| stamp.at + 1));
    }

    /// `pruned_below` and `forgotten` as they would be after a restart.
    pub fn as_stored(&self) -> (u64, Option<(u64, u64)>) {
        let forgotten = self.unstored.map_or(self.forgotten, |range| union(self.forgotten, range));
        (self.stored_from.max(self.pruned_below), forgotten)
    }

    pub fn is_due_for_pruning(&self) -> bool {
        self.stamps.len() > self.limit
    }

    /// Drops the oldest of what lies below the line and in no hole. Returns whether the limit forced out more.
    pub fn prune(&mut self, line: u64, holes: &[(u64, u64)]) -> bool {
        let stragglers: Vec<_> = self.stragglers.iter().filter(|stamp| stamp.at < line).collect();
        let mut pruned_below = self.pruned_below;
        let mut excess = self.stamps.len().saturating_sub(self.limit - self.limit / 4);
        self.stamps.retain(|stamp| {
            let needed = stamp.at >= line
                || excess == 0 && stamp.at >= pruned_below
                || holes.iter().any(|&(floor, top)| (floor..=top).contains(&stamp.at))
                || stragglers.contains(&stamp);
            if !needed {
                (pruned_below, excess) = (pruned_below.max(stamp.at + 1), excess.saturating_sub(1));
            }
            needed
        });
        self.pruned_below = pruned_below;

        // Freeing an eighth at once keeps the cost per event flat.
        let target = self.limit - self.limit / 8;
        let forced = self.stamps.len() > target;
        if forced {
            // A walk reads its top second again with the very next page.
            self.evict(target, |at| holes.iter().any(|hole| hole.1 == at));
            self.evict(target, |_| false);
        }
        forced
    }

    fn evict(&mut self, target: usize, spared: impl Fn(u64) -> bool) {
        let excess = self.stamps.len().saturating_sub(target);
        let oldest: Vec<_> =
            self.stamps.iter().filter(|stamp| !spared(stamp.at)).take(excess).copied().collect();
        for stamp in oldest {
            self.stamps.remove(&stamp);
            self.forgotten = union(self.forgotten, (stamp.at, stamp.at));
        }
    }
}
