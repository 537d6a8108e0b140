//! Replaceable events, of which the app never gets a version after a newer one.

use std::collections::{BTreeMap, VecDeque};

use super::wire::relay_order;
use crate::api::Result;
use crate::protocol::seam::SubHandle;
use crate::storage::stored::nostr::{VERSIONS, Version};
use crate::storage::stored::numbered;
use crate::storage::{Restored, Stamp, decode, encode};

/// The newest version seen of each replaceable event.
#[derive(Default)]
pub(super) struct Versions {
    newest: BTreeMap<u128, Stamp>,
    /// Addresses by first sight, so that the oldest can make way at the limit.
    order: VecDeque<u128>,
}

impl Versions {
    fn key(address: u128) -> String {
        [numbered(VERSIONS, (address >> 64) as u64), numbered("", address as u64)].concat()
    }

    pub fn restore(&mut self, restored: &Restored) -> Result<()> {
        for (_, body) in restored.under(VERSIONS) {
            let Version { address, at, id } = decode(body)?;
            self.newest.insert(address, Stamp { at, id });
            self.order.push_back(address);
        }
        Ok(())
    }

    pub fn is_outdated(&self, address: u128, stamp: &Stamp) -> bool {
        self.newest.get(&address).is_some_and(|newest| relay_order(newest, stamp).is_lt())
    }

    pub fn record(&mut self, address: u128, stamp: Stamp, limit: usize, sub: Option<SubHandle>) {
        if self.newest.insert(address, stamp).is_none() {
            self.order.push_back(address);
        }
        let evicted = (self.order.len() > limit).then(|| self.order.pop_front()).flatten();
        evicted.inspect(|address| _ = self.newest.remove(address));
        if let Some(mut sub) = sub.filter(SubHandle::is_stored) {
            sub.store(&Self::key(address), Some(&encode(&Version { address, at: stamp.at, id: stamp.id })));
            evicted.inspect(|address| sub.store(&Self::key(*address), None));
        }
    }
}
