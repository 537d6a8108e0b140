//! One-shot reads and scroll-back: a first load that never goes live.

use std::sync::Arc;

use super::Nostr;
use super::event::{Event, LATEST_TIME, hex, relay_order, unhex};
use super::filter::{Filter, Load, read_time};
use super::sub::Sub;
use super::versions::Versions;
use crate::error::Result;
use crate::io::RequestId;
use crate::json::{Field, Fields, Json, Object, array};
use crate::protocol::{Context, Immediate};
use crate::storage::Stamp;

const DEFAULT_LIMIT: u64 = 500;
const LARGEST_LIMIT: u64 = 5000;

pub(super) struct Query {
    /// Each with its place in a relay's answer, which counts only for a search ranked by relevance.
    events: Vec<(usize, Arc<Event>)>,
    /// The place of the next event, once a relay has answered by relevance.
    next_rank: Option<usize>,
    /// Every relay answered in full.
    pub complete: bool,
    pub deadline: u64,
    limit: usize,
    /// The last event of the page before.
    after: Option<Stamp>,
}

impl Query {
    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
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

    /// No cursor leads on from such a page, so one that left matches out is not complete.
    pub fn begin_ranked_page(&mut self, is_cut: bool) {
        self.next_rank = Some(0);
        self.complete &= !is_cut;
    }

    pub fn reaches(&self, stamp: &Stamp) -> bool {
        self.after.is_none_or(|after| relay_order(&after, stamp).is_lt())
    }

    /// Each relay gave its newest `limit` and all of their last second, so the merged newest
    /// `limit` skip nothing. `cut` says that a relay had more.
    pub fn result(self, cut: bool) -> String {
        let mut sorted: Vec<_> = self.events.into_iter().map(|(_, event)| event).collect();
        let is_ranked = self.next_rank.is_some();
        let complete = self.complete && !(is_ranked && sorted.len() > self.limit);
        let has_more = !is_ranked && (cut || sorted.len() > self.limit);
        sorted.truncate(self.limit);
        let next = sorted
            .last()
            .filter(|_| has_more)
            .map(|last| format!("{}:{}", last.stamp.at, hex(&last.stamp.id)));
        let mut versions = Versions::default();
        sorted.retain(|event| {
            let Some(address) = event.address() else { return true };
            let is_newest = !versions.is_outdated(address, &event.stamp);
            if is_newest {
                versions.record(address, event.stamp, usize::MAX, None);
            }
            is_newest
        });
        Object::new()
            .raw("events", &array(sorted.iter().map(|event| &event.json)))
            .maybe_text("next", next.as_deref())
            .flag("complete", complete)
            .end()
    }
}

/// A result's `next`, or a time, which leaves out that whole second.
fn read_before(field: &Field) -> Result<Option<Stamp>> {
    let Some(text) = field.value.and_then(Json::as_str) else {
        return Ok(read_time(field)?.map(|at| Stamp { at, id: [0xff; 32] }));
    };
    let read = |(at, id): (&str, &str)| {
        Some(Stamp { at: at.parse().ok().filter(|at| *at <= LATEST_TIME)?, id: unhex(id)? })
    };
    let stamp = text.split_once(':').and_then(read);
    stamp.map(Some).ok_or_else(|| field.wrong("must be a result's `next` or a Unix time in seconds"))
}

impl Nostr {
    pub(super) fn query(&mut self, cx: &mut Context, id: RequestId, mut args: Fields) -> Immediate {
        let mut filters = self.read_filters(&args.take_filter())?;
        let mut options = args.take("options").object()?.at_root();
        let after = read_before(&options.take("before"))?;
        let listed = filters
            .iter()
            .filter_map(|filter| filter.load.limit)
            .max()
            .map(|limit| u64::from(limit).clamp(1, LARGEST_LIMIT));
        let limit = options.take("limit").integer(1, LARGEST_LIMIT)?.or(listed).unwrap_or(DEFAULT_LIMIT);
        let deadline = cx.io.deadline(options.take("timeoutMs").millis(1, 30_000)?);
        let only_relays = super::read_relays(&options.take("relays"))?;
        options.finish()?;

        for filter in &mut filters {
            filter.scope = after.map_or(filter.scope.clone(), |after| filter.scope.ending_by(after.at));
        }
        filters.retain(|filter| {
            filter.scope.until.is_none_or(|until| until + filter.scope.backdating() >= filter.since)
        });
        let mut sub = Sub::new(cx, id, filters, self.options.lookback);
        let load =
            |filter: &Filter| Load { since: filter.since, limit: Some(limit as u32), asked_at: u64::MAX };
        sub.filters.iter_mut().for_each(|filter| filter.load = load(filter));
        sub.only_relays = only_relays;
        sub.query = Some(Query {
            events: Vec::new(),
            next_rank: None,
            complete: true,
            deadline,
            limit: limit as usize,
            after,
        });
        self.subs.insert(id, sub);
        self.activate(cx, id);
        Ok(None)
    }
}
