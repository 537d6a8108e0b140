/// A map from ids to values, in id order.
///
/// Ids mostly rise, so sorted vectors are quick. They iterate the same way on every run, and add far
/// less to a wasm build than a `BTreeMap` for each value type.
pub(crate) struct Table<V> {
    /// Apart from the values, so that a search stays within a few cache lines.
    ids: Vec<u32>,
    values: Vec<V>,
}

impl<V> Default for Table<V> {
    fn default() -> Self {
        Self { ids: Vec::new(), values: Vec::new() }
    }
}

impl<V> Table<V> {
    pub fn insert(&mut self, id: u32, value: V) {
        match self.ids.binary_search(&id) {
            Ok(at) => self.values[at] = value,
            Err(at) => {
                self.ids.insert(at, id);
                self.values.insert(at, value);
            }
        }
    }

    pub fn remove(&mut self, id: u32) -> Option<V> {
        let at = self.ids.binary_search(&id).ok()?;
        self.ids.remove(at);
        Some(self.values.remove(at))
    }

    pub fn get(&self, id: u32) -> Option<&V> {
        self.values.get(self.ids.binary_search(&id).ok()?)
    }

    pub fn get_mut(&mut self, id: u32) -> Option<&mut V> {
        self.values.get_mut(self.ids.binary_search(&id).ok()?)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &V)> {
        self.ids.iter().copied().zip(&self.values)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (u32, &mut V)> {
        self.ids.iter().copied().zip(&mut self.values)
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.values.iter()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.values.iter_mut()
    }

    /// A copy of the ids, for loops that change the table.
    pub fn ids(&self) -> Vec<u32> {
        self.ids.clone()
    }

    pub fn find(&self, test: impl Fn(&V) -> bool) -> Option<u32> {
        self.values.iter().position(test).map(|at| self.ids[at])
    }

    pub fn len(&self) -> usize {
        self.ids.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }
}
