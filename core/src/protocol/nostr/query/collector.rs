//! Merging the relays' answers to a query into one page.

use std::sync::Arc;

use super::token;
use crate::api::nostr::{QueryOptions, QueryResult};
use crate::api::{Now, Result};
use crate::json::RawJson;
use crate::protocol::nostr::versions::Versions;
use crate::protocol::nostr::wire::{Event, relay_order};
use crate::runtime::check;
use crate::storage::Stamp;

const DEFAULT_LIMIT: u64 = 500;
const LARGEST_LIMIT: u64 = 5000;

pub(crate) struct Query {
    /// Each with its place in a relay's answer, which counts only for a search ranked by relevance.
    events: Vec<(usize, Arc<Event>)>,
    /// The place of the next event, once a relay has answered by relevance.
    next_rank: Option<usize>,
    /// Every relay answered in full.
    is_complete: bool,
    deadline: u64,
    limit: usize,
    /// The last event of the page before.
    after: Option<Stamp>,
}

impl Query {
    /// `listed_limit` is the largest `limit` among its filters.
    pub fn new(now: Now, options: &QueryOptions, listed_limit: Option<u32>) -> Result<Self> {
        let after = options.before.clone().map(token::read).transpose()?;
        let listed = listed_limit.map(|limit| u64::from(limit).clamp(1, LARGEST_LIMIT));
        let limit =
            check::within("limit", options.limit, 1, LARGEST_LIMIT)?.or(listed).unwrap_or(DEFAULT_LIMIT);
        let deadline = now.after(check::millis("timeoutMs", options.timeout_ms, 1, 30_000)?);
        Ok(Self {
            events: Vec::new(),
            next_rank: None,
            is_complete: true,
            deadline,
            limit: limit as usize,
            after,
        })
    }

    pub fn limit(&self) -> u32 {
        self.limit as u32
    }

    pub fn deadline(&self) -> u64 {
        self.deadline
    }

    /// The newest date that its page can hold.
    pub fn until(&self) -> Option<u64> {
        self.after.map(|after| after.at)
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    /// Whether an event comes after the page before.
    pub fn reaches(&self, stamp: &Stamp) -> bool {
        self.after.is_none_or(|after| relay_order(&after, stamp).is_lt())
    }

    pub fn set_incomplete(&mut self) {
        self.is_complete = false;
    }

    pub fn add(&mut self, event: &Arc<Event>) {
        let rank = self.next_rank.as_mut().map_or(0, |rank| std::mem::replace(rank, *rank + 1));
        let is_ahead = |(other_rank, other): &(usize, Arc<Event>)| {
            other_rank.cmp(&rank).then_with(|| relay_order(&other.stamp, &event.stamp)).is_lt()
        };
        self.events.insert(self.events.partition_point(is_ahead), (rank, event.clone()));
        // One more than the limit shows that there is a next page.
        self.events.truncate(self.limit + 1);
    }

    /// No cursor leads on from a page in order of relevance, so one that left matches out is not complete.
    pub fn begin_ranked_page(&mut self, is_cut: bool) {
        self.next_rank = Some(0);
        self.is_complete &= !is_cut;
    }

    /// Each relay gave its newest `limit` and all of their last second, so the merged newest
    /// `limit` skip nothing. `is_cut` says that a relay had more.
    pub fn result(&self, is_cut: bool) -> QueryResult {
        let (is_ranked, has_surplus) = (self.next_rank.is_some(), self.events.len() > self.limit);
        let page = &self.events[..self.events.len().min(self.limit)];
        let last = page.last().filter(|_| !is_ranked && (is_cut || has_surplus));
        let mut versions = Versions::default();
        let is_newest = |event: &&Arc<Event>| {
            let Some(address) = event.address() else { return true };
            let is_newest = !versions.is_outdated(address, &event.stamp);
            if is_newest {
                versions.record(address, event.stamp, usize::MAX, None);
            }
            is_newest
        };
        QueryResult {
            events: page
                .iter()
                .map(|row| &row.1)
                .filter(is_newest)
                .map(|event| RawJson::trusted(event.json.clone()))
                .collect(),
            next: last.map(|last| token::write(&last.1.stamp)),
            complete: self.is_complete && !(is_ranked && has_surplus),
        }
    }
}
