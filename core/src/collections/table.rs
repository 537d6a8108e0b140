//! Maps and sets of ids, in id order.

use std::cell::Cell;
use std::collections::VecDeque;

/// The place of an id in a sorted list, or the place where it would go.
fn search(ids: &VecDeque<u32>, id: u32) -> Result<usize, usize> {
    let (front, back) = ids.as_slices();
    let (part, start) =
        if back.first().is_some_and(|first| *first <= id) { (back, front.len()) } else { (front, 0) };
    // The standard search is several calls deep in a wasm build that is optimised for size.
    let (mut low, mut high) = (0, part.len());
    while low < high {
        let middle = (low + high) / 2;
        if part[middle] < id { low = middle + 1 } else { high = middle }
    }
    if low < part.len() && part[low] == id { Ok(start + low) } else { Err(start + low) }
}

/// A sorted set of ids. New ids are the highest and old ones go first, and a deque is quick at both ends.
#[derive(Clone, Default)]
pub(crate) struct IdSet(VecDeque<u32>);

impl IdSet {
    /// Adds or removes the id. Returns whether that changed the set.
    pub fn set(&mut self, id: u32, is_member: bool) -> bool {
        match (search(&self.0, id), is_member) {
            (Err(at), true) => self.0.insert(at, id),
            (Ok(at), false) => _ = self.0.remove(at),
            _ => return false,
        }
        true
    }

    pub fn insert(&mut self, id: u32) -> bool {
        self.set(id, true)
    }

    pub fn remove(&mut self, id: u32) -> bool {
        self.set(id, false)
    }

    pub fn contains(&self, id: u32) -> bool {
        search(&self.0, id).is_ok()
    }

    pub fn first(&self) -> Option<u32> {
        self.0.front().copied()
    }

    pub fn first_above(&self, id: u32) -> Option<u32> {
        self.0.get(self.0.partition_point(|other| *other <= id)).copied()
    }

    pub fn pop_first(&mut self) -> Option<u32> {
        self.0.pop_front()
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.0.iter().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// A table's ids, in order. Work comes in runs on one id, so the place of the last is remembered.
#[derive(Default)]
struct Keys {
    sorted: VecDeque<u32>,
    /// An id, and its place.
    last: Cell<Option<(u32, usize)>>,
}

impl Keys {
    fn find(&self, id: u32) -> Result<usize, usize> {
        match self.last.get() {
            Some((last, at)) if last == id => Ok(at),
            _ => search(&self.sorted, id).inspect(|at| self.last.set(Some((id, *at)))),
        }
    }

    fn insert(&mut self, at: usize, id: u32) {
        self.sorted.insert(at, id);
        self.last.set(Some((id, at)));
    }

    fn remove(&mut self, at: usize) {
        self.sorted.remove(at);
        self.last.set(None);
    }
}

/// A map from ids to values. It adds far less to a wasm build than a `BTreeMap` for each value type.
pub(crate) struct Table<V> {
    ids: Keys,
    /// Boxed, so that a change in the middle moves only pointers.
    values: VecDeque<Box<V>>,
}

impl<V> Default for Table<V> {
    fn default() -> Self {
        Self { ids: Keys::default(), values: VecDeque::new() }
    }
}

impl<V> Table<V> {
    pub fn insert(&mut self, id: u32, value: V) {
        match self.ids.find(id) {
            Ok(at) => *self.values[at] = value,
            Err(at) => {
                self.ids.insert(at, id);
                self.values.insert(at, Box::new(value));
            }
        }
    }

    pub fn remove(&mut self, id: u32) -> Option<V> {
        let at = self.ids.find(id).ok()?;
        self.ids.remove(at);
        self.values.remove(at).map(|value| *value)
    }

    pub fn contains(&self, id: u32) -> bool {
        self.ids.find(id).is_ok()
    }

    pub fn get(&self, id: u32) -> Option<&V> {
        Some(&self.values[self.ids.find(id).ok()?])
    }

    pub fn get_mut(&mut self, id: u32) -> Option<&mut V> {
        Some(&mut self.values[self.ids.find(id).ok()?])
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &V)> {
        self.ids.sorted.iter().copied().zip(self.values())
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (u32, &mut V)> {
        self.ids.sorted.iter().copied().zip(self.values.iter_mut().map(|value| &mut **value))
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.values.iter().map(|value| &**value)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.values.iter_mut().map(|value| &mut **value)
    }

    /// A copy of the ids, for loops that change the table.
    pub fn ids(&self) -> Vec<u32> {
        self.ids.sorted.iter().copied().collect()
    }

    pub fn find(&self, test: impl Fn(&V) -> bool) -> Option<u32> {
        self.values().position(test).map(|at| self.ids.sorted[at])
    }

    pub fn len(&self) -> usize {
        self.ids.sorted.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ids.sorted.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::Table;

    #[test]
    fn a_table_behaves_as_a_sorted_map() {
        let (mut random, mut table, mut map) =
            (fastrand::Rng::with_seed(1), Table::default(), BTreeMap::new());
        for step in 0..20_000 {
            let id = random.u32(..40);
            match random.u8(..3) {
                0 => {
                    table.insert(id, step);
                    map.insert(id, step);
                }
                1 => assert_eq!(table.remove(id), map.remove(&id)),
                _ => assert_eq!(table.get(id), map.get(&id)),
            }
            assert!(table.iter().eq(map.iter().map(|(id, value)| (*id, value))));
        }
    }
}
