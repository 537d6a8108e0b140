//! When a file has enough unused space to be worth compacting.

/// A small file is mostly redb's own pages, which no compaction frees.
const SLACK_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub(crate) struct Space {
    /// The bytes of all keys and values.
    stored: u64,
    /// The bytes that have been added or removed since the last compaction, if there was one.
    changed: Option<u64>,
}

impl Space {
    pub fn new(stored: u64) -> Self {
        Self { stored, changed: None }
    }

    pub fn note_commit(&mut self, added: u64, removed: u64) {
        self.stored = (self.stored + added).saturating_sub(removed);
        self.changed = self.changed.map(|changed| changed + added + removed);
    }

    pub fn note_compaction(&mut self) {
        self.changed = Some(0);
    }

    /// Pages are half full and the file grows by doubling, so four times the records is no waste.
    /// Waiting for changes keeps the cost of compacting in proportion to that of writing.
    pub fn is_wasteful_in_use(&self, file_bytes: u64) -> bool {
        file_bytes > 4 * self.stored + SLACK_BYTES
            && self.changed.is_none_or(|changed| changed > file_bytes / 8)
    }

    /// A file that is being closed needs no room to grow.
    pub fn is_wasteful_at_rest(&self, file_bytes: u64) -> bool {
        file_bytes > 2 * self.stored + SLACK_BYTES && self.changed != Some(0)
    }
}
