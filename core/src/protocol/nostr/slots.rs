//! Opens live REQs. Subscriptions share one when they match the same events or the relay's slots are few.

use super::filter::Scope;
use super::live::Feed;
use super::message::ReqId;
use super::options::PageSource;
use super::relay::AtRelay;
use super::track::Live;
use crate::error::{Error, ErrorCode};
use crate::io::SubId;
use std::sync::Arc;

const FALLBACK_LIMIT: u32 = 500;

impl AtRelay<'_> {
    pub fn join_existing(&mut self, id: SubId) -> bool {
        let Some(sub) = self.subs.get(id) else { return false };
        let alone = sub.tracks.get(self.relay.link).is_some_and(|track| track.alone);
        let replaced: Vec<ReqId> = self.relay.feeds.values().flat_map(|feed| feed.replaces.clone()).collect();
        let serves = |(feed_id, feed): &(ReqId, &Feed)| {
            // A search's events can only be told by the REQ that they answer.
            let is_exact =
                || feed.scopes.iter().all(|scope| sub.filters.iter().any(|filter| filter.scope == *scope));
            !feed.fallback
                && !replaced.contains(feed_id)
                && sub.filters.iter().all(|filter| feed.covers(&filter.scope))
                && (!alone && feed.scopes.iter().all(|scope| scope.is_decidable()) || is_exact())
        };
        let Some((feed_id, _)) = self.relay.feeds.iter().find(serves) else { return false };
        self.begin_recovery(id, false);
        let Some(feed) = self.relay.feeds.get_mut(feed_id) else { return false };
        feed.members.push(id);
        if feed.has_eose {
            self.go_live(id);
        }
        true
    }

    fn can_share(&self, id: SubId) -> bool {
        self.subs.get(id).is_some_and(|sub| {
            sub.filters.iter().all(|filter| filter.scope.is_decidable())
                && sub.tracks.get(self.relay.link).is_some_and(|track| !track.alone)
        })
    }

    /// Opens one feed for the first that wants one, and for up to `share` in all.
    pub fn open_feed(&mut self, wanted: &mut Vec<(SubId, bool)>, share: usize) {
        let (first, fallback) = wanted.remove(0);
        let mut members = vec![first];
        if !fallback && self.can_share(first) {
            let others = wanted.extract_if(.., |&mut (sub, fallback)| !fallback && self.can_share(sub));
            members.extend(others.take(share - 1).map(|(sub, _)| sub));
        }
        members.iter().for_each(|&sub| self.begin_recovery(sub, fallback));
        self.request_feed(members, fallback, Vec::new());
    }

    fn request_feed(&mut self, members: Vec<SubId>, fallback: bool, replaces: Vec<ReqId>) {
        let mut scopes: Vec<Arc<Scope>> = Vec::new();
        for filter in members.iter().filter_map(|sub| self.subs.get(*sub)).flat_map(|sub| &sub.filters) {
            if !scopes.iter().any(|scope| scope.fingerprint == filter.scope.fingerprint) {
                scopes.push(filter.scope.clone());
            }
        }
        let filter = |scope: Arc<Scope>| {
            let json = scope.to_json().maybe_number("until", scope.until.map(|until| until + 1));
            match fallback.then(|| self.fallback_bounds(members[0], &scope)).flatten() {
                Some((since, limit)) => json.number("since", since).number("limit", limit.into()),
                // Only Buzz is known to answer `limit: 0` with a bare EOSE.
                None => json.number("limit", (self.options.source != PageSource::Buzz).into()),
            }
            .end()
        };
        let filters: Vec<_> =
            Scope::cover(&scopes, self.options.max_filters).into_iter().map(filter).collect();
        let id = self.send_req(&filters);
        let (deadline, sent_at) =
            (Some(self.cx.io.deadline(self.options.timeout_ms)), self.cx.io.now.monotonic_ms);
        self.relay
            .feeds
            .insert(id, Feed { members, scopes, deadline, has_eose: false, sent_at, fallback, replaces });
    }

    /// The pinned floor, and as many events as a fallback may ask for.
    fn fallback_bounds(&self, sub: SubId, scope: &Arc<Scope>) -> Option<(u64, u32)> {
        let sub = self.subs.get(sub)?;
        let histories = &sub.tracks.get(self.relay.link)?.position.histories;
        let is_merged = !sub.filters.iter().any(|filter| filter.scope == *scope);
        let own =
            || sub.filters.iter().zip(histories).filter(|(filter, _)| is_merged || filter.scope == *scope);
        let since = own().filter_map(|(_, history)| history.holes.lowest_floor()).min()?;
        let quota = own().filter_map(|(_, history)| history.quota).min();
        Some((since, quota.unwrap_or(FALLBACK_LIMIT).clamp(1, FALLBACK_LIMIT)))
    }

    /// Frees a slot by replacing the two smallest feeds with one.
    pub fn merge_feeds(&mut self, wanted: &[(SubId, bool)]) {
        if self.relay.feeds.values().any(|feed| !feed.replaces.is_empty())
            || !self.cx.io.due(self.relay.merge_at)
        {
            return;
        }
        // A fallback whose EOSE never came cannot be merged, and would hold its slot for ever.
        if let Some(id) = self.relay.feeds.find(|feed| !feed.has_eose && feed.deadline.is_none()) {
            return self.abandon_feed(id, Live::NOW);
        }
        let smallest = |except: Option<ReqId>| {
            let mergeable = |(id, feed): &(ReqId, &Feed)| {
                Some(*id) != except && feed.has_eose && feed.members.iter().all(|sub| self.can_share(*sub))
            };
            self.relay
                .feeds
                .iter()
                .filter(mergeable)
                .min_by_key(|(_, feed)| feed.scopes.len())
                .map(|(id, _)| id)
        };
        let first = smallest(None);
        let Some(pair) = first.zip(smallest(first)).map(<[ReqId; 2]>::from) else {
            if self.relay.feeds.values().all(|feed| feed.has_eose) {
                let message =
                    "the relay's subscription slots are all taken by searches, which cannot be merged";
                let error = Error::new(ErrorCode::LimitExceeded, message).at(&self.relay.url);
                wanted.iter().for_each(|(sub, _)| self.refuse(*sub, error.clone()));
            }
            return;
        };
        if self.relay.feeds.len() >= self.relay.max_subscriptions {
            // With no slot to spare, both close and recover together.
            pair.into_iter().for_each(|id| self.abandon_feed(id, Live::NOW));
        } else if self.may_request() {
            let members =
                pair.iter().filter_map(|id| self.relay.feeds.get(*id)).flat_map(|feed| feed.members.clone());
            self.request_feed(members.collect(), false, pair.to_vec());
        }
    }
}
