//! Opens live REQs. Subscriptions share one when they match the same events or the relay's slots are few.

use super::fallback::FirstRows;
use super::filter::Scope;
use super::live::Feed;
use super::message::ReqId;
use super::options::PageSource;
use super::relay::AtRelay;
use super::split::Split;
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

    /// Cuts the subscription's filters finer, unless the relay has too few slots for the parts.
    pub fn split_live_finer(&mut self, id: SubId) -> bool {
        let (now, mut is_finer) = (self.cx.io.now, false);
        // Pages have cut them finer than the slots allow, so the refused feed was whole. Start over.
        if self.plan_requests(&[id], false, true).len() > self.relay.max_subscriptions / 2 {
            self.forget_splits(id);
        }
        let Some(sub) = self.subs.get_mut(id) else { return false };
        let histories =
            sub.tracks.get_mut(self.relay.link).into_iter().flat_map(|it| &mut it.position.histories);
        for (history, filter) in histories.zip(&sub.filters) {
            // One that cannot be cut finer stays as it is, or the filters would take turns at being whole.
            let mut finer = history.split;
            if finer.refine(now, &filter.scope, false) {
                (history.split, is_finer) = (finer, true);
            }
        }
        if is_finer && self.plan_requests(&[id], false, true).len() > self.relay.max_subscriptions / 2 {
            self.forget_splits(id);
            return false;
        }
        is_finer
    }

    fn forget_splits(&mut self, id: SubId) {
        let histories = self.track(id).into_iter().flat_map(|track| &mut track.position.histories);
        histories.for_each(|history| history.split = Split::default());
    }

    /// Each scope of these subscriptions once, with how it must be split.
    fn scopes_of(&self, members: &[SubId]) -> Vec<(Arc<Scope>, Split)> {
        let mut scopes: Vec<(Arc<Scope>, Split)> = Vec::new();
        for sub in members.iter().filter_map(|sub| self.subs.get(*sub)) {
            let histories =
                sub.tracks.get(self.relay.link).into_iter().flat_map(|track| &track.position.histories);
            for (filter, history) in sub.filters.iter().zip(histories) {
                if !scopes.iter().any(|scope| scope.0.fingerprint == filter.scope.fingerprint) {
                    scopes.push((filter.scope.clone(), history.split));
                }
            }
        }
        scopes
    }

    /// The filters of each REQ that a feed takes.
    fn plan_requests(&self, members: &[SubId], fallback: bool, cuts_lists: bool) -> Vec<Vec<String>> {
        let (now, most_bytes) = (self.cx.io.now, self.filter_bytes());
        let mut scopes = self.scopes_of(members);
        let mut cut: Vec<_> =
            scopes.extract_if(.., |it| cuts_lists && it.1.cuts(now, &it.0, usize::MAX)).collect();
        let whole: Vec<_> = scopes.into_iter().map(|scope| scope.0).collect();
        cut.extend(
            Scope::cover(&whole, self.options.max_filters).into_iter().map(|scope| (scope, Split::default())),
        );

        let (mut requests, mut bytes): (Vec<Vec<String>>, _) = (Vec::new(), 0);
        for (scope, split) in cut {
            let bounds = fallback.then(|| self.fallback_bounds(members[0], &scope)).flatten();
            // Only Buzz is known to answer `limit: 0` with a bare EOSE.
            let limit = bounds.map_or((self.options.source != PageSource::Buzz).into(), |bounds| bounds.1);
            let since = bounds.map(|bounds| bounds.0).max(self.relay.live_since);
            for part in split.apply(now, &scope, most_bytes) {
                let json = part.to_json().maybe_number("until", part.until.map(|until| until + 1));
                let filter = json.maybe_number("since", since).number("limit", limit.into()).end();
                bytes += filter.len();
                match requests
                    .last_mut()
                    .filter(|last| last.len() < self.options.max_filters && bytes <= most_bytes)
                {
                    Some(last) => last.push(filter),
                    None => {
                        bytes = filter.len();
                        requests.push(vec![filter]);
                    }
                }
            }
        }
        requests
    }

    fn request_feed(&mut self, members: Vec<SubId>, fallback: bool, replaces: Vec<ReqId>) {
        let mut parts = self.plan_requests(&members, fallback, true);
        // Lists that only stored events were refused for can stay whole here.
        if parts.len() > self.relay.max_subscriptions / 2 {
            parts = self.plan_requests(&members, fallback, false);
        }
        let is_too_many = parts.len() >= self.relay.max_subscriptions.max(2);
        if is_too_many && self.relay.sizes.forget_guess() {
            return self.request_feed(members, fallback, replaces);
        }
        if is_too_many && replaces.is_empty() {
            let message = "the filters need more REQs than the relay has subscription slots";
            let error = Error::new(ErrorCode::LimitExceeded, message).at(&self.relay.url);
            return members.into_iter().for_each(|sub| self.refuse(sub, error.clone()));
        }
        let id = self.send_reqs(&parts);
        let feed = Feed {
            scopes: self.scopes_of(&members).into_iter().map(|scope| scope.0).collect(),
            members,
            deadline: Some(self.cx.io.deadline(self.options.timeout_ms)),
            has_eose: false,
            recheck_at: None,
            requests: parts.len(),
            awaited_eoses: parts.len(),
            first_rows: FirstRows::default(),
            sent_at: self.cx.io.now.monotonic_ms,
            fallback,
            replaces,
        };
        self.relay.feeds.insert(id, feed);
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
        let feeds = pair.iter().filter_map(|id| self.relay.feeds.get(*id));
        let members: Vec<_> = feeds.flat_map(|feed| feed.members.clone()).collect();
        if self.relay.feeds.values().map(|feed| feed.requests).sum::<usize>() >= self.relay.max_subscriptions
        {
            // With no slot to spare, both close and recover together.
            if self.relay.pacer.has_room(&mut self.cx.io) {
                members.iter().for_each(|&sub| self.begin_recovery(sub, false));
                self.request_feed(members, false, Vec::new());
            }
        } else if self.may_request() {
            self.request_feed(members, false, pair.to_vec());
        }
    }
}
