//! The events that a subscription has had: each one's identity, and a digest of its content.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

/// Stands for content that was not stored, which agrees with any.
pub(super) const ANY_CONTENT: u32 = 0;

/// Bytes need no padding, as a `u128` would.
#[derive(Default)]
pub(super) struct Memory {
    contents: HashMap<[u8; 16], u32>,
    order: VecDeque<[u8; 16]>,
    has_forgotten: bool,
}

impl Memory {
    pub fn len(&self) -> usize {
        self.order.len()
    }

    pub fn content_of(&self, identity: u128) -> Option<u32> {
        self.contents.get(&identity.to_le_bytes()).copied()
    }

    pub fn contains(&self, identity: u128) -> bool {
        self.content_of(identity).is_some()
    }

    pub fn insert(&mut self, identity: u128, content: u32, most: usize) {
        if let Entry::Vacant(entry) = self.contents.entry(identity.to_le_bytes()) {
            self.order.push_back(*entry.key());
            entry.insert(content);
        }
        while self.order.len() > most
            && let Some(oldest) = self.order.pop_front()
        {
            self.contents.remove(&oldest);
            self.has_forgotten = true;
        }
    }

    pub fn has_forgotten(&self) -> bool {
        self.has_forgotten
    }

    pub fn set_forgotten(&mut self) {
        self.has_forgotten = true;
    }
}

/// A digest of JSON that ignores spacing and the order of members, since a server may write its
/// replay from a database that keeps neither. Digests are stored, so this function must never change.
pub(super) fn digest(json: &str) -> u32 {
    const START: u32 = 0x811c_9dc5;
    let (mut sum, mut part) = (0_u32, START);
    for byte in json.bytes().chain([b',']) {
        match byte {
            b',' | b'{' | b'}' => {
                (sum, part) = (sum.wrapping_add((part ^ part >> 15).wrapping_mul(0x2c1b_3c6d)), START)
            }
            b' ' | b'\n' | b'\r' | b'\t' => {}
            _ => part = (part ^ u32::from(byte)).wrapping_mul(0x0100_0193),
        }
    }
    sum.max(ANY_CONTENT + 1)
}
