//! Ids in the order of a key.

use std::collections::BTreeSet;

/// A sorted set of `(key, id)` pairs. Every user shares this one type, because each further kind of
/// B-tree adds kilobytes to a wasm build.
#[derive(Default)]
pub(crate) struct Index(BTreeSet<(u64, u64)>);

impl Index {
    pub fn insert(&mut self, key: u64, id: u64) {
        self.0.insert((key, id));
    }

    pub fn remove(&mut self, key: u64, id: u64) {
        self.0.remove(&(key, id));
    }

    pub fn first(&self) -> Option<(u64, u64)> {
        self.0.first().copied()
    }

    pub fn pop_first(&mut self) -> Option<(u64, u64)> {
        self.0.pop_first()
    }

    /// The pairs from this one on.
    pub fn starting_at(&self, key: u64, id: u64) -> impl Iterator<Item = (u64, u64)> {
        self.0.range((key, id)..).copied()
    }

    /// The ids that have this key.
    pub fn ids_of(&self, key: u64) -> impl Iterator<Item = u64> {
        self.starting_at(key, 0).take_while(move |pair| pair.0 == key).map(|pair| pair.1)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
