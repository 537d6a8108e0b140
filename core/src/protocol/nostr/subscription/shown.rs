//! How far back each limited first load has gone, stored before the app sees any of it.
//!
//! A checkpoint waits for acknowledgements. Without this record, a load that a crash cut short would
//! count its limit from the newest event again, and leave a hole above what the app had been shown.

use std::sync::Arc;

use super::filter::Filter;
use crate::api::Result;
use crate::protocol::seam::SubHandle;
use crate::storage::stored::nostr::{self as stored, SHOWN};
use crate::storage::{Restored, decode, encode};

const MOST_LOADS: usize = 4096;

#[derive(Default)]
pub(super) struct Shown(Vec<stored::Shown>);

impl Shown {
    pub fn restore(restored: &Restored) -> Result<Self> {
        restored.under(SHOWN).next().map_or(Ok(Vec::new()), |record| decode(record.1)).map(Self)
    }

    pub fn oldest(&self, relay: &str, filter: &Filter) -> Option<u64> {
        let scope = filter.scope().fingerprint();
        self.0.iter().find(|load| *load.relay == *relay && load.scope == scope).map(|load| load.oldest)
    }

    /// Call before the events are pushed. They then wait for the commit.
    pub fn record(&mut self, mut sub: SubHandle, relay: Arc<str>, filter: &Filter, oldest: u64) {
        if !sub.is_stored() || self.oldest(&relay, filter).is_some_and(|known| known <= oldest) {
            return;
        }
        let scope = filter.scope().fingerprint();
        self.0.retain(|load| load.relay != relay || load.scope != scope);
        self.0.drain(..usize::from(self.0.len() >= MOST_LOADS));
        self.0.push(stored::Shown { relay, scope, oldest });
        sub.store(SHOWN, Some(&encode(&self.0)));
        sub.commit_before_next_item();
    }

    pub fn keep_only(&mut self, filters: &[Filter]) {
        self.0.retain(|load| filters.iter().any(|filter| filter.scope().fingerprint() == load.scope));
    }
}
