//! The events that count against one limit: those of one filter, or of all.

use std::sync::Arc;

use crate::protocol::nostr::wire::{Event, Scope, relay_order};
use crate::storage::Stamp;

/// One filter of a query.
pub(crate) struct Wish {
    /// Its position among the filters as the app gave them.
    pub origin: usize,
    pub scope: Arc<Scope>,
    pub since: u64,
    pub limit: Option<u32>,
}

#[derive(Default)]
pub(super) struct Lane {
    pub wishes: Vec<Wish>,
    pub limit: usize,
    /// The last event of the page before.
    pub after: Option<Stamp>,
    /// An earlier page has had its oldest event.
    pub is_over: bool,
    /// Each with its place in a relay's answer, which counts only for a search ranked by relevance.
    pub events: Vec<(usize, Arc<Event>)>,
    /// The place of the next event, once a relay has answered by relevance.
    pub next_rank: Option<usize>,
}

impl Lane {
    /// Whether an event comes after the page before.
    pub fn reaches(&self, stamp: &Stamp) -> bool {
        !self.is_over && self.after.is_none_or(|after| relay_order(&after, stamp).is_lt())
    }

    /// Whether an earlier page has had the event for this lane.
    pub fn has_passed(&self, event: &Event) -> bool {
        !self.reaches(&event.stamp)
            && self.wishes.iter().any(|it| it.since <= event.stamp.at && it.scope.matches(event))
    }

    pub fn add(&mut self, event: &Arc<Event>) {
        if !self.reaches(&event.stamp) {
            return;
        }
        let rank = self.next_rank.as_mut().map_or(0, |rank| std::mem::replace(rank, *rank + 1));
        let is_ahead = |(other_rank, other): &(usize, Arc<Event>)| {
            other_rank.cmp(&rank).then_with(|| relay_order(&other.stamp, &event.stamp)).is_lt()
        };
        self.events.insert(self.events.partition_point(is_ahead), (rank, event.clone()));
        // One more than the limit shows that there is a next page.
        self.events.truncate(self.limit + 1);
    }

    pub fn page(&self) -> impl DoubleEndedIterator<Item = &Arc<Event>> {
        self.events.iter().take(self.limit).map(|row| &row.1)
    }

    pub fn has_surplus(&self) -> bool {
        self.events.len() > self.limit
    }

    /// Where its next page starts. Each relay gave its newest `limit` and all of their last second, so the merged
    /// newest `limit` skip nothing. `is_cut` says that a relay had more.
    pub fn last(&self, is_cut: bool) -> Option<Stamp> {
        let has_next = self.next_rank.is_none() && (is_cut || self.has_surplus());
        self.page().next_back().filter(|_| has_next).map(|event| event.stamp)
    }
}
