//! How far back each limited first load has gone, stored before the app sees any of it.
//!
//! A checkpoint waits for acknowledgements. Without this record, a load that a crash cut short would
//! count its limit from the newest event again, and leave a hole above what the app had been shown.

use std::sync::Arc;

use super::filter::Filter;
use crate::delivery::Subscription;
use crate::error::Result;
use crate::io::Io;
use crate::storage::{Restored, decode, encode};

const KEY: &str = "shown";
const MOST_LOADS: usize = 4096;

/// A relay, a scope's fingerprint and the oldest date shown.
#[derive(Default)]
pub(super) struct Shown(Vec<(Arc<str>, u128, u64)>);

impl Shown {
    pub fn restore(restored: &Restored) -> Result<Self> {
        restored.under(KEY).next().map_or(Ok(Vec::new()), |record| decode(record.1)).map(Self)
    }

    pub fn oldest(&self, relay: &str, filter: &Filter) -> Option<u64> {
        self.0.iter().find(|load| *load.0 == *relay && load.1 == filter.scope.fingerprint).map(|load| load.2)
    }

    /// Call before the events are pushed. They then wait for the commit.
    pub fn record(
        &mut self,
        io: &mut Io,
        delivery: &mut Subscription,
        relay: Arc<str>,
        filter: &Filter,
        at: u64,
    ) {
        let is_news = self.oldest(&relay, filter).is_none_or(|oldest| at < oldest);
        let Some(ledger) = delivery.open_ledger().filter(|_| is_news) else { return };
        self.0.retain(|load| load.0 != relay || load.1 != filter.scope.fingerprint);
        self.0.drain(..usize::from(self.0.len() >= MOST_LOADS));
        self.0.push((relay, filter.scope.fingerprint, at));
        ledger.put(KEY, &encode(&self.0));
        delivery.store_before_delivering(io);
    }

    pub fn keep_only(&mut self, filters: &[Filter]) {
        self.0.retain(|load| filters.iter().any(|filter| filter.scope.fingerprint == load.1));
    }
}
