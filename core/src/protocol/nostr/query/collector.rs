//! Merging the relays' answers to a query into one page.

use std::sync::Arc;

use foldhash::HashMap;

use super::lane::{Lane, Wish};
use super::token;
use crate::api::nostr::{QueryOptions, QueryResult};
use crate::api::{Now, Result};
use crate::collections::IdSet;
use crate::json::RawJson;
use crate::protocol::nostr::versions::Versions;
use crate::protocol::nostr::wire::{Event, relay_order};
use crate::runtime::check;
use crate::storage::Stamp;

const DEFAULT_LIMIT: u64 = 500;
const LARGEST_LIMIT: u64 = 5000;

/// How the relays' part in a query has ended.
#[derive(Default)]
pub(crate) struct Ending {
    /// The positions of the filters for which a relay had more.
    pub cut: Vec<usize>,
    pub unreachable: Vec<String>,
    pub has_refusal: bool,
}

pub(crate) struct Query {
    /// One for each of the app's filters if they have limits of their own, and otherwise one for all.
    lanes: Vec<Lane>,
    seen_on: HashMap<[u8; 32], Vec<Arc<str>>>,
    /// Nothing that a relay has was out of reach.
    is_complete: bool,
    deadline: u64,
}

impl Query {
    pub fn new(now: Now, options: &QueryOptions, wishes: Vec<Wish>) -> Result<Self> {
        let shared_limit = check::within("limit", options.limit, 1, LARGEST_LIMIT)?;
        let has_own_limits = shared_limit.is_none() && wishes.iter().any(|wish| wish.limit.is_some());
        let last_lane = wishes.last().filter(|_| has_own_limits).map_or(0, |wish| wish.origin);
        let mut lanes: Vec<_> = (0..=last_lane).map(|_| Lane::default()).collect();
        for wish in wishes {
            let lane = &mut lanes[wish.origin.min(last_lane)];
            lane.limit =
                shared_limit.or(wish.limit.map(u64::from)).unwrap_or(DEFAULT_LIMIT).clamp(1, LARGEST_LIMIT)
                    as usize;
            lane.wishes.push(wish);
        }
        let starts = options.before.clone().map(|before| token::read(before, lanes.len())).transpose()?;
        for (lane, after) in lanes.iter_mut().zip(starts.unwrap_or_default()) {
            (lane.after, lane.is_over) = (after, after.is_none());
        }
        let deadline = now.after(check::millis("timeoutMs", options.timeout_ms, 1, 30_000)?);
        Ok(Self { lanes, seen_on: HashMap::default(), is_complete: true, deadline })
    }

    /// One that stands for this and others, and reads so many events.
    pub fn for_merging(&self, limit: usize) -> Self {
        let lanes = vec![Lane { limit, ..Lane::default() }];
        Self { lanes, seen_on: HashMap::default(), is_complete: true, deadline: self.deadline }
    }

    fn lane_at(&self, origin: usize) -> usize {
        origin.min(self.lanes.len() - 1)
    }

    /// The newest date and the most events of one filter's page, unless it has none.
    pub fn bounds(&self, origin: usize) -> Option<(Option<u64>, u32)> {
        let lane = &self.lanes[self.lane_at(origin)];
        (!lane.is_over).then(|| (lane.after.map(|after| after.at), lane.limit as u32))
    }

    pub fn deadline(&self) -> u64 {
        self.deadline
    }

    pub fn is_empty(&self) -> bool {
        self.lanes.iter().all(|lane| lane.events.is_empty())
    }

    /// Whether an event comes after one filter's page before.
    pub fn reaches(&self, origin: usize, stamp: &Stamp) -> bool {
        self.lanes[self.lane_at(origin)].reaches(stamp)
    }

    pub fn set_incomplete(&mut self) {
        self.is_complete = false;
    }

    pub fn note_relay(&mut self, stamp: &Stamp, relay: &Arc<str>) {
        let relays = self.seen_on.entry(stamp.id).or_default();
        if !relays.contains(relay) {
            relays.push(relay.clone());
        }
    }

    /// Takes a new event, with the positions of the filters that it matches.
    pub fn add(&mut self, event: &Arc<Event>, origins: impl Iterator<Item = usize>) {
        let mut taken = IdSet::default();
        for origin in origins {
            let at = self.lane_at(origin);
            if taken.insert(at as u32) {
                self.lanes[at].add(event);
            }
        }
    }

    /// No cursor leads on from a page in order of relevance, so one that left matches out is not complete.
    pub fn begin_ranked_page(&mut self, origin: usize, is_cut: bool) {
        let at = self.lane_at(origin);
        self.lanes[at].next_rank = Some(0);
        self.is_complete &= !is_cut;
    }

    /// Its result from the page of a query that stood for it and others, unless that page may lack some of its own.
    pub fn result_within(&self, merged: &Self, ending: &Ending) -> Option<QueryResult> {
        let (own, all) = (&self.lanes[0], &merged.lanes[0]);
        let mut part = self.for_merging(own.limit);
        for event in all.page().filter(|event| own.wishes.iter().any(|wish| wish.scope.matches(event))) {
            part.lanes[0].add(event);
            part.seen_on
                .extend(merged.seen_on.get(&event.stamp.id).map(|relays| (event.stamp.id, relays.clone())));
        }
        let is_cut = !ending.cut.is_empty() || all.has_surplus();
        let is_whole =
            merged.is_complete && !ending.has_refusal && (!is_cut || part.lanes[0].events.len() >= own.limit);
        let cut = if is_cut { vec![0] } else { Vec::new() };
        is_whole.then(|| {
            part.result(&Ending { cut, unreachable: ending.unreachable.clone(), has_refusal: false })
        })
    }

    /// The lanes' pages together, each event once, and only the newest version of each.
    fn page(&self) -> Vec<&Arc<Event>> {
        let mut page: Vec<_> = self.lanes[0].page().collect();
        for event in self.lanes[1..].iter().flat_map(Lane::page) {
            if !page.iter().any(|own| own.stamp == event.stamp) {
                page.insert(page.partition_point(|own| relay_order(&own.stamp, &event.stamp).is_lt()), event);
            }
        }
        let mut versions = Versions::default();
        page.retain(|event| {
            let Some(address) = event.address() else { return true };
            let is_newest = !versions.is_outdated(address, &event.stamp);
            if is_newest {
                versions.record(address, event.stamp, usize::MAX, None);
            }
            is_newest
        });
        page.retain(|event| !self.lanes.iter().any(|lane| lane.has_passed(event)));
        page
    }

    pub fn result(&self, ending: &Ending) -> QueryResult {
        let is_cut = |at: usize| ending.cut.iter().any(|origin| self.lane_at(*origin) == at);
        let lasts: Vec<_> = self.lanes.iter().enumerate().map(|(at, lane)| lane.last(is_cut(at))).collect();
        let relays_of =
            |event: &Event| self.seen_on.get(&event.stamp.id).into_iter().flatten().map(|it| it.to_string());
        let (page, is_ranked_cut) =
            (self.page(), self.lanes.iter().any(|it| it.next_rank.is_some() && it.has_surplus()));
        QueryResult {
            events: page.iter().map(|event| RawJson::trusted(event.json.clone())).collect(),
            next: lasts.iter().any(Option::is_some).then(|| token::write(&lasts)),
            complete: self.is_complete && !is_ranked_cut && ending.unreachable.is_empty(),
            unreachable: ending.unreachable.clone(),
            seen_on: page.iter().map(|event| (event.id.clone(), relays_of(event).collect())).collect(),
        }
    }
}
