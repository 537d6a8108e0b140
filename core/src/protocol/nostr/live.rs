//! Live REQs, from their first event to their end.

use std::sync::Arc;

use super::event::Event;
use super::fallback::FirstRows;
use super::filter::Scope;
use super::message::{Refusal, ReqId, wire_part_id};
use super::relay::AtRelay;
use super::sub::Admission;
use super::track::{History, Live, Reading, Track};
use crate::delivery::Source;
use crate::error::{Error, ErrorCode};
use crate::io::SubId;
use crate::time::Now;

/// A feed that may have failed is replaced this often, and what it should have brought is read.
const RECHECK_MS: u64 = 60_000;

/// One live REQ, or several where its filters are too large for one.
pub(super) struct Feed {
    pub members: Vec<SubId>,
    /// The scopes that it was opened for.
    pub scopes: Vec<Arc<Scope>>,
    /// For its EOSE. Nothing once that has come or been given up on.
    pub deadline: Option<u64>,
    pub has_eose: bool,
    /// A notice came before its EOSE, and no live event has shown that the relay kept it.
    pub recheck_at: Option<u64>,
    pub requests: usize,
    pub awaited_eoses: usize,
    pub first_rows: FirstRows,
    pub sent_at: u64,
    /// It asks for stored events too, because repair is failing.
    pub fallback: bool,
    /// Feeds that stay open until this one's EOSE, so that merging misses nothing.
    pub replaces: Vec<ReqId>,
}

impl Feed {
    pub fn is_live(&self) -> bool {
        self.has_eose
    }

    /// Stored events before the EOSE are left to the repair, which knows what the app asked for.
    pub fn passes(&self, event: &Event) -> bool {
        self.has_eose || self.fallback || event.is_ephemeral()
    }

    pub fn covers(&self, scope: &Scope) -> bool {
        self.scopes.iter().any(|own| own.fingerprint == scope.fingerprint)
    }
}

impl AtRelay<'_> {
    pub fn track(&mut self, sub: SubId) -> Option<&mut Track> {
        self.subs.get_mut(sub)?.tracks.get_mut(self.relay.link)
    }

    pub fn subs_where(&self, test: impl Fn(&Track) -> bool) -> Vec<SubId> {
        let tracks = self.subs.iter().filter(|(_, sub)| sub.tracks.get(self.relay.link).is_some_and(&test));
        tracks.map(|(id, _)| id).collect()
    }

    /// Whether the relay may be leaving some of the subscription's events out until AUTH is done.
    fn awaits_auth(&self, sub: SubId) -> bool {
        let auth = &self.relay.auth;
        let mut filters = self.subs.get(sub).into_iter().flat_map(|sub| &sub.filters);
        auth.is_pending() && filters.any(|filter| auth.holds_back(&filter.scope))
    }

    /// Moves `liveUntil` up to the relay's latest frame. With audits on, only an audit does.
    fn extend(&mut self, sub: SubId) {
        let heard = self.relay.heard.filter(|_| self.options.audit_ms.is_none() && !self.awaits_auth(sub));
        if let Some(track) = self.track(sub).filter(|track| track.live == Live::On) {
            track.position.cursor.live_until = heard.or(track.position.cursor.live_until);
        }
    }

    /// Takes a subscription off its feeds, and closes those that no one needs any more.
    pub fn leave(&mut self, sub: SubId, next: Live) {
        self.extend(sub);
        if let Some(track) = self.track(sub) {
            track.live = next;
        }
        for id in self.relay.feeds.ids() {
            let Some(feed) = self.relay.feeds.get_mut(id) else { continue };
            feed.members.retain(|member| *member != sub);
            if feed.members.is_empty() {
                self.close_feed(id);
            }
        }
        self.cx.io.replan = true;
    }

    fn close_feed(&mut self, id: ReqId) -> Option<Feed> {
        let feed = self.relay.feeds.remove(id)?;
        self.send_close(id);
        (1..feed.requests).for_each(|part| self.send(["[\"CLOSE\",", &wire_part_id(id, part), "]"].concat()));
        self.cx.io.replan = true;
        Some(feed)
    }

    /// Opens the holes that the relay may have answered in part, before AUTH or under a notice.
    pub fn reopen_provisional_reads(&mut self) {
        for sub in self.subs.values_mut().filter(|sub| sub.query.is_none()) {
            let Some(track) = sub.tracks.get_mut(self.relay.link) else { continue };
            let mut lowest = u64::MAX;
            for (history, filter) in track.position.histories.iter_mut().zip(&sub.filters) {
                let Some((floor, initial)) = history.read_provisionally.take() else { continue };
                let unread = history.holes.lowest_floor().unwrap_or(u64::MAX);
                // A start that has been anchored stays where it is.
                match initial && filter.load.limit != Some(0) {
                    true => *history = History::succeeding(filter, unread.min(history.lowest(filter))),
                    false if initial => history.holes.open(floor.min(history.origin), false),
                    false => history.holes.open(floor, false),
                }
                lowest = lowest.min(history.holes.lowest_floor().unwrap_or(floor));
            }
            sub.reach_back(self.cx, lowest);
        }
    }

    /// Starts every subscription over, because the connection or the identity on it has changed.
    pub fn drop_feeds(&mut self) {
        self.end_audit();
        self.relay.feeds.ids().into_iter().for_each(|id| _ = self.close_feed(id));
        for id in self.subs_where(|_| true) {
            self.extend(id);
            let Some(sub) = self.subs.get_mut(id) else { continue };
            let Some(track) = sub.tracks.get_mut(self.relay.link) else { continue };
            if !matches!(track.live, Live::Throttled | Live::Refused(_) | Live::Never) {
                track.live = Live::NOW;
            }
            track.degraded = false;
            // Turns go on where they were, so that a link that keeps dropping starves no one.
            for history in &mut track.position.histories {
                history.reading = Reading { last_page: history.reading.last_page, ..Reading::default() };
            }
            sub.checkpoint(self.cx);
            if let Some(delivery) = self.cx.subs.get_mut(id).filter(|_| !sub.filters.is_empty())
                && !sub.tracks.values().any(Track::is_caught_up)
            {
                delivery.set_behind();
            }
        }
    }

    /// Gives an event to the feed's members. Returns whether its date can be believed.
    pub fn route(&mut self, id: ReqId, event: &Arc<Event>, verified: bool, arrived: Now) -> bool {
        let Some(feed) = self.relay.feeds.get_mut(id) else { return false };
        feed.recheck_at.take_if(|_| feed.requests == 1);
        let stored = !feed.has_eose && !event.is_ephemeral();
        if feed.has_eose {
            self.relay.pages.values_mut().for_each(|page| page.note_live(event));
        }
        let wanting = |sub: &&SubId| self.subs.get(**sub).is_some_and(|sub| sub.wants(event));
        let members: Vec<SubId> = feed.members.iter().filter(wanting).copied().collect();
        let (link, relay_now) = (self.relay.link, self.relay.clock.read(arrived));
        for &member in &members {
            self.extend(member);
            let Some(sub) = self.subs.get_mut(member) else { continue };
            let Some(track) = sub.tracks.get_mut(link) else { continue };
            let source = match track.position.cursor.live_until {
                _ if !stored => Source::Live,
                None => Source::Initial,
                Some(_) => Source::Replay,
            };
            // Its id may have been let go, and outside the holes nothing is owed.
            let is_settled = event.stamp.at < sub.seen.pruned_below && !track.has_hole_at(event.stamp.at);
            if stored && (is_settled || !track.position.shows(&sub.filters, event)) {
                if let Some(feed) = self.relay.feeds.get_mut(id).filter(|_| !is_settled) {
                    feed.first_rows.add(&mut self.cx.io, event, verified, self.cx.settings.capacity.bytes);
                }
                continue;
            }

            match sub.admit(self.cx, link, event, verified, source) {
                Admission::Full => self.leave(member, Live::Throttled),
                Admission::New | Admission::Known => {
                    if let Some(track) = sub.tracks.get_mut(link) {
                        track.position.cursor.saw(event.stamp.at, relay_now);
                    }
                    sub.checkpoint_if_due(self.cx);
                }
            }
        }
        verified || !members.is_empty()
    }

    pub fn handle_feed_eose(&mut self, id: ReqId, is_doubted: bool) {
        let Some(feed) = self.relay.feeds.get_mut(id).filter(|feed| !feed.has_eose) else { return };
        feed.awaited_eoses -= 1;
        if feed.awaited_eoses > 0 {
            return;
        }
        (feed.has_eose, feed.deadline) = (true, None);
        feed.recheck_at = is_doubted.then(|| self.cx.io.deadline(RECHECK_MS));
        let (members, replaced) = (feed.members.clone(), std::mem::take(&mut feed.replaces));
        self.show_first_rows(id);
        replaced.into_iter().for_each(|id| _ = self.close_feed(id));
        members.into_iter().for_each(|sub| self.go_live(sub));
    }

    pub fn go_live(&mut self, sub: SubId) {
        let (now, heard, audit_ms) = (self.cx.io.now, self.relay.heard, self.options.audit_ms);
        let heard = heard.filter(|_| !self.awaits_auth(sub));
        if let Some(track) = self.track(sub).filter(|track| track.live != Live::On) {
            (track.live, track.alone, track.on_since) = (Live::On, false, now.monotonic_ms);
            let follows_outage = track.position.cursor.live_until.is_some();
            track.position.histories.iter_mut().for_each(|history| history.audits.restart(follows_outage));
            track.position.cursor.live_until = heard.or(track.position.cursor.live_until);
            track.audit_at = now.after(audit_ms.unwrap_or(0));
        }
    }

    pub fn handle_feed_closed(&mut self, id: ReqId, refusal: Refusal, text: &str) {
        let is_one_req = self.relay.feeds.get(id).is_some_and(|feed| feed.requests == 1);
        let Some(feed) = (if is_one_req { self.relay.feeds.remove(id) } else { self.close_feed(id) }) else {
            return;
        };
        if !feed.replaces.is_empty() {
            self.relay.merge_at = self.cx.io.deadline(self.cx.settings.retry.max_delay_ms);
        }
        let error = self.refusal_error(refusal, text);
        if matches!(refusal, Refusal::Passing | Refusal::Error | Refusal::Duplicate) {
            self.note(Error::because(ErrorCode::ServerError, "the relay ended a subscription", text));
        }
        for sub in self.stranded_by(&feed) {
            let is_own = self.subs.get(sub).is_some_and(|sub| {
                feed.scopes.iter().all(|scope| sub.filters.iter().any(|filter| filter.scope == *scope))
            });
            let may_be_its_size =
                !feed.has_eose && matches!(refusal, Refusal::Final | Refusal::Passing | Refusal::Error);
            let is_again = error.is_some() || self.track(sub).is_some_and(|track| track.failures > 0);
            if may_be_its_size && is_again && is_own && self.split_live_finer(sub) {
                self.leave(sub, Live::NOW);
                continue;
            }
            match error.clone() {
                Some(error) if is_own => self.refuse(sub, error),
                Some(_) => {
                    self.leave(sub, Live::NOW);
                    self.track(sub).into_iter().for_each(|track| track.alone = true);
                }
                None if refusal == Refusal::NeedsAuth => {
                    let deadline = self.cx.io.deadline(self.options.timeout_ms);
                    self.leave(sub, Live::NeedsAuth { deadline });
                }
                None => {
                    let next = self.after_backoff(sub);
                    self.leave(sub, next);
                    // A shared REQ may be what the relay finds too much.
                    self.track(sub)
                        .into_iter()
                        .for_each(|track| track.alone |= may_be_its_size && track.failures > 2);
                }
            }
        }
    }

    /// The members that a feed's end leaves without one. A failed merge leaves most where they were.
    fn stranded_by(&self, feed: &Feed) -> Vec<SubId> {
        let replaced: Vec<_> = feed.replaces.iter().filter_map(|id| self.relay.feeds.get(*id)).collect();
        let stranded = |sub: &SubId| !replaced.iter().any(|feed| feed.members.contains(sub));
        feed.members.iter().copied().filter(stranded).collect()
    }

    /// The error for a refusal that trying again cannot cure.
    pub fn refusal_error(&self, refusal: Refusal, text: &str) -> Option<Error> {
        let error = match refusal {
            Refusal::Final => Error::because(ErrorCode::Refused, "the relay refused the subscription", text),
            Refusal::NeedsAuth => self.relay.auth.dead_end(self.options.has_signer, text)?,
            _ => return None,
        };
        Some(error.at(&self.relay.url))
    }

    fn after_backoff(&mut self, sub: SubId) -> Live {
        let stable_since = self.cx.io.now.monotonic_ms.checked_sub(self.cx.settings.retry.stable_after_ms);
        let failures = self.track(sub).map_or(1, |track| {
            let was_stable =
                track.live == Live::On && stable_since.is_some_and(|since| track.on_since <= since);
            track.failures = if was_stable { 1 } else { track.failures.saturating_add(1) };
            track.failures
        });
        let delay_ms = self.cx.backoff_ms(failures);
        Live::Wanted { at: self.cx.io.deadline(delay_ms), fallback: false }
    }

    /// Gives this relay up for a subscription. It fails if no other is left.
    pub fn refuse(&mut self, id: SubId, error: Error) {
        self.leave(id, Live::Refused(error.clone()));
        let Some(sub) = self.subs.get_mut(id) else { return };
        if sub.query.is_some() || sub.tracks.values().all(|track| matches!(track.live, Live::Refused(_))) {
            return;
        }
        sub.open_holes(self.cx, self.relay.link, self.relay.clock.read(self.cx.io.now));
        let histories =
            sub.tracks.get(self.relay.link).into_iter().flat_map(|track| &track.position.histories);
        let now = self.cx.io.now.unix_seconds();
        let from = histories.filter_map(|history| history.holes.lowest_floor()).min().unwrap_or(now);
        sub.gap(self.cx, self.relay.link, (from, now.max(from)), "refused");
        self.note(error);
    }

    pub fn retry_unanswered_feeds(&mut self) {
        for id in self.relay.feeds.ids() {
            if self.relay.feeds.get(id).is_some_and(|feed| !feed.has_eose) {
                self.abandon_feed(id, Live::NOW);
            }
        }
    }

    /// Replaces the subscription's feed if the relay may have failed it.
    pub fn replace_doubted_feed(&mut self, sub: SubId) {
        let doubted = self.relay.feeds.find(|feed| feed.recheck_at.is_some() && feed.members.contains(&sub));
        doubted.into_iter().for_each(|id| self.abandon_feed(id, Live::NOW));
    }

    pub fn abandon_feed(&mut self, id: ReqId, next: Live) {
        let Some(feed) = self.close_feed(id) else { return };
        self.stranded_by(&feed).into_iter().for_each(|sub| self.leave(sub, next.clone()));
    }

    pub fn tick_live(&mut self) {
        self.expire_feeds();
        let mut wanted = Vec::new();
        for sub in self.subs_where(|_| true) {
            self.extend(sub);
            wanted.extend(self.poll_wanted(sub).map(|fallback| (sub, fallback)));
        }
        // Slots are kept back for pages, which also lets a feed open before two are merged.
        let most = self.relay.max_subscriptions;
        let extra_requests: usize = self.relay.feeds.values().map(|feed| feed.requests - 1).sum();
        let slots = (most - (most / 4).clamp(1, 4)).saturating_sub(extra_requests).max(1);
        // Whoever has waited longest goes first, in case the connection ends before all have.
        let waited = |sub: SubId| {
            self.subs.get(sub).and_then(|sub| sub.tracks.get(self.relay.link)).map(|it| it.on_since)
        };
        let longest = (0..wanted.len()).min_by_key(|at| waited(wanted[*at].0));
        wanted.rotate_left(longest.unwrap_or(0));
        // The relay's OK starts every feed over, so one opened now would only spend its rate limit.
        while !self.relay.auth.awaits_verdict() {
            wanted.retain(|&(sub, fallback)| fallback || !self.join_existing(sub));
            if self.relay.feeds.len() > slots {
                self.merge_feeds(&wanted);
                break;
            }
            if wanted.is_empty() || !self.may_request() {
                break;
            }
            let share = wanted.len().div_ceil(slots.saturating_sub(self.relay.feeds.len()).max(1));
            self.open_feed(&mut wanted, share);
        }

        let restoring = |track: &Track| {
            matches!(track.live, Live::NOW | Live::Joining | Live::NeedsAuth { .. }) && !track.degraded
        };
        let is_idle = |sub: &SubId| self.subs.get(*sub).is_some_and(|sub| sub.filters.is_empty());
        if self.subs_where(restoring).iter().all(is_idle) {
            self.cx.with_link(self.relay.link, |link, _, _| link.restored = true);
        }
    }

    fn expire_feeds(&mut self) {
        for id in self.relay.feeds.ids() {
            if self.relay.feeds.get(id).is_some_and(|feed| feed.first_rows.is_due(&mut self.cx.io)) {
                self.show_first_rows(id);
            }
            if self.relay.feeds.get(id).and_then(|feed| feed.recheck_at).is_some_and(|at| self.cx.io.due(at))
            {
                self.abandon_feed(id, Live::NOW);
            }
            let deadline = self.relay.feeds.get(id).and_then(|feed| feed.deadline);
            let deadline =
                deadline.map(|deadline| self.relay.extended_deadline(id, deadline, self.options.timeout_ms));
            let Some(feed) = self.relay.feeds.get_mut(id) else { continue };
            // A relay may park requests until AUTH, which has its own deadline.
            if self.relay.auth.is_pending() || !deadline.is_some_and(|deadline| self.cx.io.due(deadline)) {
                continue;
            }
            feed.deadline = None;
            let (fallback, members) = (feed.fallback, feed.members.clone());
            self.relay.auth.suspect_parking(&mut self.cx.io);
            self.note(Error::new(ErrorCode::Timeout, "the relay sent no EOSE for a subscription"));
            if !fallback {
                self.abandon_feed(id, Live::Wanted { at: 0, fallback: true });
                continue;
            }
            // It goes on delivering until the next try replaces it.
            for sub in members {
                self.split_live_finer(sub);
                let next = self.after_backoff(sub);
                self.track(sub).into_iter().for_each(|track| track.live = next.clone());
            }
        }
    }

    /// Runs a track's timers. Returns whether it wants a fallback, if it wants a feed now.
    fn poll_wanted(&mut self, id: SubId) -> Option<bool> {
        let sub = self.subs.get_mut(id).filter(|sub| !sub.filters.is_empty())?;
        let track = sub.tracks.get_mut(self.relay.link)?;
        match track.live {
            Live::Wanted { at, fallback } if self.cx.io.due(at) => return Some(fallback),
            Live::Throttled if track.holes() == 0 && self.cx.subs.get_mut(id)?.wants_more() => {
                track.live = Live::NOW;
                return Some(false);
            }
            Live::NeedsAuth { deadline } if !self.relay.auth.is_pending() => {
                if let Some(error) = self.refusal_error(Refusal::NeedsAuth, "auth-required") {
                    self.refuse(id, error);
                } else if self.cx.io.due(deadline) {
                    let next = self.after_backoff(id);
                    self.leave(id, next);
                }
            }
            Live::On
                if self.options.audit_ms.is_some()
                    && track.holes() == 0
                    && self.cx.io.due(track.audit_at) =>
            {
                track.audit_at = self.cx.io.deadline(self.options.audit_ms?);
                sub.open_holes(self.cx, self.relay.link, self.relay.clock.read(self.cx.io.now));
                let cursor = &mut sub.tracks.get_mut(self.relay.link)?.position.cursor;
                cursor.live_until = self.relay.heard.or(cursor.live_until);
            }
            _ => {}
        }
        None
    }

    /// Pins the subscription's holes, which must happen before its feed can move the cursor.
    pub fn begin_recovery(&mut self, id: SubId, fallback: bool) {
        self.leave(id, Live::Joining);
        let Some(sub) = self.subs.get_mut(id) else { return };
        sub.open_holes(self.cx, self.relay.link, self.relay.clock.read(self.cx.io.now));
        sub.tracks.get_mut(self.relay.link).into_iter().for_each(|track| track.degraded |= fallback);
        sub.checkpoint(self.cx);
        self.cx.subs.get_mut(id).into_iter().for_each(|delivery| delivery.set_behind());
    }
}
