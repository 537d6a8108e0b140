//! Dedupe for a stream that has an order.

use std::collections::VecDeque;

use foldhash::HashSet;

/// The events seen of an ordered stream, by identity alone: another server may date them otherwise.
#[derive(Default)]
pub(crate) struct SeenLog {
    identities: HashSet<u128>,
    /// Each identity and its place. Bytes need no padding, as a `u128` would.
    order: VecDeque<([u8; 16], u64)>,
}

impl SeenLog {
    pub fn len(&self) -> usize {
        self.order.len()
    }

    pub fn contains(&self, identity: u128) -> bool {
        self.identities.contains(&identity)
    }

    /// The place of a known event, which takes a search.
    pub fn find(&self, identity: u128) -> Option<u64> {
        let mut entries = self.latest().take_while(|_| self.contains(identity));
        entries.find(|entry| entry.0 == identity).map(|entry| entry.1)
    }

    /// Does nothing for an event that is known already.
    pub fn insert(&mut self, identity: u128, at: u64) {
        if self.identities.insert(identity) {
            self.order.push_back((identity.to_le_bytes(), at));
        }
    }

    pub fn forget(&mut self, identities: impl Iterator<Item = u128>) {
        for identity in identities {
            self.identities.remove(&identity);
        }
        self.order.retain(|entry| self.identities.contains(&u128::from_le_bytes(entry.0)));
    }

    /// Each identity and its place, newest first.
    pub fn latest(&self) -> impl Iterator<Item = (u128, u64)> {
        self.order.iter().rev().map(|entry| (u128::from_le_bytes(entry.0), entry.1))
    }

    /// The place of the event that came `back` before the newest.
    pub fn place_of(&self, back: usize) -> Option<u64> {
        self.order.get(self.order.len().checked_sub(back + 1)?).map(|entry| entry.1)
    }

    /// Drops the oldest event if it lies below the line, and returns its place.
    pub fn drop_oldest_below(&mut self, line: u64) -> Option<u64> {
        let (identity, at) = self.order.pop_front_if(|entry| entry.1 < line)?;
        self.identities.remove(&u128::from_le_bytes(identity));
        Some(at)
    }
}
