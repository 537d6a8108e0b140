//! What dedupe remembers of an event.

/// An event's identity, and its place in the protocol's own unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    /// Its place. The store keeps a stamp for as long as a resume can meet that place.
    pub at: u64,
    /// Its identity.
    pub id: [u8; 32],
}

impl Stamp {
    /// A stamp whose identity takes only the first half of `id`.
    pub fn from_fingerprint(at: u64, fingerprint: u128) -> Self {
        let mut id = [0; 32];
        id[..16].copy_from_slice(&fingerprint.to_le_bytes());
        Self { at, id }
    }

    /// The first half of `id`.
    pub fn fingerprint(&self) -> u128 {
        u128::from_le_bytes(std::array::from_fn(|at| self.id[at]))
    }

    /// Puts a second fingerprint in the other half. Zero stands for none.
    pub(crate) fn with_note(mut self, note: u128) -> Self {
        self.id[16..].copy_from_slice(&note.to_le_bytes());
        self
    }

    pub(crate) fn note(&self) -> u128 {
        u128::from_le_bytes(std::array::from_fn(|at| self.id[16 + at]))
    }
}
