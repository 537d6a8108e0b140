//! Finding a feed for each subscription that wants one. They share a feed when they match the same
//! events, or when the relay's slots are few.

use super::feed::Feed;
use super::feeds::Feeds;
use crate::api::{Error, ErrorCode, SubId};
use crate::collections::IdSet;
use crate::protocol::nostr::on_relay::OnRelay;
use crate::protocol::nostr::subscription::{Live, Track};
use crate::protocol::nostr::wire::{Refusal, ReqId};

#[derive(Default)]
pub(crate) struct Opener {
    /// The subscriptions that want a feed now.
    wanted: IdSet,
    /// Those of them that have not been tried on the open feeds.
    untried: IdSet,
    /// The version of the feeds on which the others were tried.
    tried_on: u32,
    /// The subscriptions whose feeds are expected back soon.
    restoring: IdSet,
}

fn wants_fallback(at: &OnRelay, sub: SubId) -> bool {
    at.track(sub).is_some_and(|track| matches!(track.live(), Live::Wanted { fallback: true, .. }))
}

fn can_share(at: &OnRelay, id: SubId) -> bool {
    at.subs.get(id).is_some_and(|sub| sub.filters_on(at.link()).all(|filter| filter.scope().is_decidable()))
        && at.track(id).is_some_and(|track| !track.is_alone())
}

impl Opener {
    pub fn is_restored(&self) -> bool {
        self.restoring.is_empty()
    }

    pub fn forget(&mut self, sub: SubId) {
        [&mut self.wanted, &mut self.untried, &mut self.restoring]
            .into_iter()
            .for_each(|set| _ = set.remove(sub));
    }

    /// Runs a subscription's timers on this relay, and notes whether it wants a feed.
    pub fn review(&mut self, at: &mut OnRelay, feeds: &mut Feeds, sub: SubId) {
        if at.subs.get(sub).is_none_or(|sub| sub.filters().is_empty()) {
            return self.forget(sub);
        }
        let is_wanted = at.relay.is_up(&at.cx) && Self::run_timers(at, feeds, sub).unwrap_or(false);
        self.wanted.set(sub, is_wanted);
        self.untried.set(sub, is_wanted);
        self.restoring.set(sub, at.track(sub).is_some_and(Track::is_restoring));
    }

    /// Returns whether it wants a feed now.
    fn run_timers(at: &mut OnRelay, feeds: &mut Feeds, sub: SubId) -> Option<bool> {
        let track = at.track(sub)?;
        let (is_whole, reread_at) = (track.holes() == 0, track.reread_at());
        match *track.live() {
            Live::Wanted { at: when, .. } => return Some(at.cx.due("another live REQ", when)),
            Live::Throttled if is_whole => {
                at.cx.sub(sub).wants_more().then_some(())?;
                at.edit_track(sub)?.set_live(Live::NOW);
            }
            Live::NeedsAuth { deadline } if !at.relay.auth().is_pending() => {
                if let Some(error) = at.relay.final_error(Refusal::NeedsAuth, "auth-required") {
                    feeds.refuse(at, sub, error);
                } else if at.cx.due("an AUTH challenge", deadline) {
                    feeds.leave_for_a_while(at, sub);
                }
            }
            Live::On if is_whole => {
                let reread_ms =
                    at.config().audit_ms.filter(|_| at.cx.due("the `audit` option", reread_at))?;
                let (link, relay_time) = (at.link(), at.relay_time());
                let sub = at.subs.edit(&mut at.cx, sub)?;
                sub.open_holes(&mut at.cx, link, relay_time);
                let track = sub.track_mut(link)?;
                track.set_reread_at(at.cx.after(reread_ms));
                track.cursor_mut().extend(at.relay.heard());
            }
            _ => {}
        }
        Some(false)
    }

    pub fn run(&mut self, at: &mut OnRelay, feeds: &mut Feeds) {
        // Slots are kept back for pages, which also lets a feed open before two are merged.
        let most = at.relay.slots().most();
        // A limit that was learnt after a feed opened may leave no slot beside it, and then nothing would move.
        if let Some(id) =
            feeds.table().find(|feed| feed.requests() >= most.max(2) && feed.replaces().is_empty())
        {
            feeds.abandon(at, id, Live::NOW);
        }
        let extra_requests: usize = feeds.table().values().map(|feed| feed.requests() - 1).sum();
        let slots = (most - (most / 4).clamp(1, 4)).saturating_sub(extra_requests).max(1);
        let mut next = None;
        // The relay's OK starts every feed over, so one opened now would only spend its rate limit.
        while !at.relay.auth().awaits_verdict() {
            self.join_open_feeds(at, feeds);
            if feeds.table().len() > slots {
                return self.merge(at, feeds);
            }
            if self.wanted.is_empty() || !at.relay.may_request(&mut at.cx) {
                return;
            }
            // Whoever has waited longest goes first, in case the connection ends before all have.
            let longest = || self.wanted.iter().min_by_key(|sub| at.track(*sub).map(Track::on_since));
            let start = *next.get_or_insert_with(|| longest().unwrap_or(0));
            self.open(at, feeds, start, slots.saturating_sub(feeds.table().len()).max(1));
        }
    }

    fn join_open_feeds(&mut self, at: &mut OnRelay, feeds: &mut Feeds) {
        if std::mem::replace(&mut self.tried_on, feeds.version()) != feeds.version() {
            self.untried = self.wanted.clone();
        }
        let replaced: Vec<ReqId> = feeds.table().values().flat_map(Feed::replaces).copied().collect();
        while let Some(id) = self.untried.pop_first() {
            let Some(sub) = at.subs.get(id).filter(|_| self.wanted.contains(id) && !wants_fallback(at, id))
            else {
                continue;
            };
            let is_alone = at.track(id).is_some_and(Track::is_alone);
            let serves = |(feed_id, feed): &(ReqId, &Feed)| {
                let audience = feed.audience();
                !feed.is_fallback()
                    && sub.filters_on(at.link()).all(|filter| audience.covers(filter.scope()))
                    && !replaced.contains(feed_id)
                    && (!is_alone && !audience.has_search() || audience.is_only_for(sub))
            };
            let found = feeds.table().iter().find(serves).map(|feed| feed.0);
            if let Some(feed) = found {
                self.wanted.remove(id);
                feeds.join(at, feed, id);
            }
        }
    }

    /// Opens one feed for the first from `start` on, and for its share of the others.
    fn open(&mut self, at: &mut OnRelay, feeds: &mut Feeds, start: SubId, free_slots: usize) {
        let (earlier, later): (Vec<_>, Vec<_>) = self.wanted.iter().partition(|sub| *sub < start);
        let share = (earlier.len() + later.len()).div_ceil(free_slots);
        let mut in_turn = later.into_iter().chain(earlier);
        let Some(first) = in_turn.next() else { return };
        let (is_fallback, mut members) = (wants_fallback(at, first), vec![first]);
        if !is_fallback && can_share(at, first) {
            members.extend(
                in_turn.filter(|sub| !wants_fallback(at, *sub) && can_share(at, *sub)).take(share - 1),
            );
        }
        for &sub in &members {
            self.wanted.remove(sub);
            feeds.begin_recovery(at, sub, is_fallback);
        }
        feeds.request(at, &members, is_fallback, Vec::new());
    }

    /// Frees a slot by replacing the two smallest feeds with one.
    fn merge(&mut self, at: &mut OnRelay, feeds: &mut Feeds) {
        let open = feeds.table();
        if open.values().any(|feed| !feed.replaces().is_empty())
            || !at.cx.due("another merge", feeds.merge_at())
        {
            return;
        }
        // A fallback whose EOSE never came cannot be merged, and would hold its slot for ever.
        if let Some(id) = open.find(Feed::is_overdue) {
            return feeds.abandon(at, id, Live::NOW);
        }
        let has_spare_slot = open.values().map(Feed::requests).sum::<usize>() < at.relay.slots().most();
        if !(if has_spare_slot { at.relay.may_request(&mut at.cx) } else { at.relay.may_send(&mut at.cx) }) {
            return;
        }
        let is_mergeable = |feed: &Feed| {
            feed.is_live() && feed.audience().members().into_iter().all(|sub| can_share(at, sub))
        };
        let smallest = |except: Option<ReqId>| {
            let mut best: Option<(ReqId, usize)> = None;
            for (id, feed) in open.iter().filter(|feed| Some(feed.0) != except) {
                let size = feed.audience().scope_count();
                if best.is_none_or(|best| size < best.1) && is_mergeable(feed) {
                    best = Some((id, size));
                }
            }
            best.map(|best| best.0)
        };
        let first = smallest(None);
        let Some(pair) = first.zip(smallest(first)).map(<[ReqId; 2]>::from) else {
            if open.values().all(Feed::is_live) {
                let message =
                    "the relay's subscription slots are all taken by searches, which cannot be merged";
                let error = Error::new(ErrorCode::LimitExceeded, message).at(at.relay.url());
                std::mem::take(&mut self.wanted).iter().for_each(|sub| feeds.refuse(at, sub, error.clone()));
            }
            return;
        };

        let members: Vec<_> =
            pair.iter().filter_map(|id| open.get(*id)).flat_map(|feed| feed.audience().members()).collect();
        if has_spare_slot {
            return feeds.request(at, &members, false, pair.to_vec());
        }
        // With no slot to spare, both close and recover together.
        members.iter().for_each(|&sub| feeds.begin_recovery(at, sub, false));
        feeds.request(at, &members, false, Vec::new());
    }
}
