//! One relay's open feeds: who joins and leaves them, and what follows when one fails.

use std::sync::Arc;

use super::feed::Feed;
use super::plan::Plan;
use crate::api::{Error, ErrorCode, GapReason, Now, SubId};
use crate::collections::Table;
use crate::protocol::nostr::on_relay::OnRelay;
use crate::protocol::nostr::subscription::{Live, Track};
use crate::protocol::nostr::walk::Split;
use crate::protocol::nostr::wire::{Event, GIFT_WRAP, Refusal, ReqId, Scope, wire_part_id};
use crate::storage::Stamp;

/// How long a first page waits for others with its scope to go live, so that they can share it.
const GATHER_MS: u64 = 1000;

#[derive(Default)]
pub(crate) struct Feeds {
    open: Table<Feed>,
    /// It grows whenever a feed opens, closes or stops waiting for its EOSE.
    version: u32,
    /// After a merge that failed, the next waits until then.
    merge_at: u64,
    /// Live REQs start at this date, because an older event is more than the host can hold.
    since: Option<u64>,
}

impl Feeds {
    pub(super) fn table(&self) -> &Table<Feed> {
        &self.open
    }

    pub fn version(&self) -> u32 {
        self.version
    }

    pub(super) fn merge_at(&self) -> u64 {
        self.merge_at
    }

    pub fn contains(&self, id: ReqId) -> bool {
        self.open.contains(id)
    }

    pub fn is_live(&self, id: ReqId) -> bool {
        self.open.get(id).is_some_and(Feed::is_live)
    }

    pub fn awaits_several_eoses(&self, id: ReqId) -> bool {
        self.open.get(id).is_some_and(Feed::awaits_several_eoses)
    }

    pub fn start_all_at(&mut self, date: u64) {
        self.since = Some(date);
    }

    /// Until when a first page should wait, if a subscription with its scope is about to go live.
    pub fn gathering_until(&self, at: &OnRelay, scope: &Scope) -> Option<u64> {
        let is_joining = |sub| at.track(sub).is_some_and(|track| *track.live() == Live::Joining);
        let awaited = self.open.values().filter(|feed| feed.deadline().is_some());
        awaited
            .filter(|feed| feed.audience().members_with(scope).any(is_joining))
            .map(|feed| feed.sent_at() + GATHER_MS)
            .max()
    }

    /// Pins the subscription's holes, which must happen before a feed can move its cursor.
    pub(super) fn begin_recovery(&mut self, at: &mut OnRelay, id: SubId, is_fallback: bool) {
        self.leave(at, id, Live::Joining);
        let (link, relay_time) = (at.link(), at.relay_time());
        let Some(sub) = at.subs.edit(&mut at.cx, id) else { return };
        sub.open_holes(&mut at.cx, link, relay_time);
        sub.track_mut(link).filter(|_| is_fallback).into_iter().for_each(|track| track.set_degraded(true));
        sub.checkpoint(&mut at.cx);
        at.cx.sub(id).set_behind();
    }

    pub(super) fn request(
        &mut self,
        at: &mut OnRelay,
        members: &[SubId],
        is_fallback: bool,
        replaces: Vec<ReqId>,
    ) {
        let requests = Plan::new(members, is_fallback, self.since).requests(at);
        let is_too_many = requests.len() >= at.relay.slots().most().max(2);
        if is_too_many && at.relay.sizes().forget_guess() {
            return self.request(at, members, is_fallback, replaces);
        }
        if is_too_many && replaces.is_empty() {
            let message = "the filters need more REQs than the relay has subscription slots";
            let error = Error::new(ErrorCode::LimitExceeded, message).at(at.relay.url());
            return members.iter().for_each(|&sub| self.refuse(at, sub, error.clone()));
        }
        let id = at.relay.begin_request(&mut at.cx, matches!(&*requests, [only] if only.len() == 1));
        let mut feed = Feed::new(at, members, requests, is_fallback, replaces);
        feed.send_what_may_go(at, id);
        self.open.insert(id, feed);
        self.note_change(at, id);
    }

    fn note_change(&mut self, at: &mut OnRelay, id: ReqId) {
        let (slots, is_awaited) =
            self.open.get(id).map_or((0, false), |feed| (feed.requests(), feed.deadline().is_some()));
        at.relay.set_use(&mut at.cx, id, slots, is_awaited);
        self.version = self.version.wrapping_add(1);
    }

    /// Puts a subscription on a feed that is open already.
    pub(super) fn join(&mut self, at: &mut OnRelay, id: ReqId, sub: SubId) {
        self.begin_recovery(at, sub, false);
        let Some((feed, member)) = self.open.get_mut(id).zip(at.subs.get(sub)) else { return };
        feed.audience_mut().add(member);
        if feed.is_live() {
            go_live(at, sub);
        }
    }

    /// Takes a subscription off its feeds, and closes those that no one needs any more.
    pub fn leave(&mut self, at: &mut OnRelay, sub: SubId, next: Live) {
        at.extend_cursor(sub);
        at.edit_track(sub).into_iter().for_each(|track| track.set_live(next.clone()));
        let is_deserted = |(id, feed): (ReqId, &mut Feed)| {
            (feed.audience_mut().remove(sub) && feed.audience().is_empty()).then_some(id)
        };
        let deserted: Vec<_> = self.open.iter_mut().filter_map(is_deserted).collect();
        deserted.into_iter().for_each(|id| _ = self.close(at, id));
    }

    fn remove(&mut self, at: &mut OnRelay, id: ReqId) -> Option<Feed> {
        let feed = self.open.remove(id)?;
        self.note_change(at, id);
        Some(feed)
    }

    fn close(&mut self, at: &mut OnRelay, id: ReqId) -> Option<Feed> {
        let feed = self.remove(at, id)?;
        at.relay.send_close(&mut at.cx, id);
        (1..feed.sent_requests()).for_each(|part| {
            at.relay.send(&mut at.cx, ["[\"CLOSE\",", &wire_part_id(id, part), "]"].concat())
        });
        Some(feed)
    }

    /// The caller starts every member over.
    pub fn close_all(&mut self, at: &mut OnRelay) {
        self.open.ids().into_iter().for_each(|id| _ = self.close(at, id));
    }

    pub fn forget_connection(&mut self) {
        self.merge_at = 0;
    }

    /// Whether a member would be given this event, and has not had it.
    pub fn is_news(&self, at: &OnRelay, id: ReqId, event: &Event) -> bool {
        let is_new_to = |sub| {
            at.subs
                .get(sub)
                .is_some_and(|sub| !sub.seen().contains(&event.stamp) && sub.wants(at.link(), event))
        };
        self.open.get(id).is_some_and(|feed| {
            feed.passes(event) && feed.audience().candidates(event).into_iter().any(is_new_to)
        })
    }

    pub fn handle_event(
        &mut self,
        at: &mut OnRelay,
        id: ReqId,
        event: &Arc<Event>,
        is_verified: bool,
        arrived: Now,
    ) {
        let Some(feed) = self.open.get_mut(id).filter(|feed| feed.passes(event)) else { return };
        let members = feed.members_wanting(at, event);
        let shows_time = feed.is_live() && event.kind != GIFT_WRAP && (is_verified || !members.is_empty());
        for full in feed.deliver(at, members, event, is_verified, arrived) {
            self.leave(at, full, Live::Throttled);
        }
        if shows_time && let Some(lead) = at.relay.sample_clock(event.stamp.at, arrived) {
            let members = self.open.values().flat_map(|feed| feed.audience().members());
            members.for_each(|sub| _ = at.heed_fast_clock(sub, lead));
        }
    }

    /// Tells each member of a live event that is too large.
    pub fn handle_too_large(&mut self, at: &mut OnRelay, id: ReqId, stamp: Stamp) {
        for member in self
            .open
            .get(id)
            .filter(|feed| feed.is_live())
            .map_or(Vec::new(), |feed| feed.audience().members())
        {
            match at.subs.edit_quietly(member).filter(|sub| !sub.seen().contains(&stamp)) {
                // A stalled app's buffer must not grow with these either. Its pages meet them again.
                Some(_) if at.cx.sub(member).is_full() => self.leave(at, member, Live::Throttled),
                Some(sub) => sub.skip_event(&mut at.cx, at.relay.link(), stamp),
                None => {}
            }
        }
    }

    pub fn handle_eose(&mut self, at: &mut OnRelay, id: ReqId, is_doubted: bool) {
        let Some(feed) = self.open.get_mut(id) else { return };
        let Some(replaced) = feed.handle_eose(at, is_doubted) else { return };
        let members = feed.audience().members();
        self.note_change(at, id);
        replaced.into_iter().for_each(|id| _ = self.close(at, id));
        members.into_iter().for_each(|sub| go_live(at, sub));
    }

    pub fn handle_closed(&mut self, at: &mut OnRelay, id: ReqId, refusal: Refusal, text: &str) {
        let is_one_req = self.open.get(id).is_some_and(|feed| feed.requests() == 1);
        let Some(feed) = (if is_one_req { self.remove(at, id) } else { self.close(at, id) }) else { return };
        if !feed.replaces().is_empty() {
            self.merge_at = at.cx.after(at.cx.settings().retry.max_delay_ms());
        }
        let error = at.relay.final_error(refusal, text);
        if matches!(refusal, Refusal::Passing | Refusal::Error | Refusal::Duplicate) {
            at.note(Error::because(ErrorCode::ServerError, "the relay ended a subscription", text));
        }
        let may_be_its_size =
            !feed.is_live() && matches!(refusal, Refusal::Final | Refusal::Passing | Refusal::Error);
        for sub in self.stranded_by(&feed) {
            let is_own = at.subs.get(sub).is_some_and(|sub| feed.audience().is_only_for(sub));
            let is_again = error.is_some() || at.track(sub).is_some_and(|track| track.failures() > 0);
            match &error {
                Some(_) if may_be_its_size && feed.has_not_tried(at, sub) => self.leave(at, sub, Live::NOW),
                _ if may_be_its_size && is_again && is_own && self.split_finer(at, sub) => {
                    self.leave(at, sub, Live::NOW)
                }
                Some(error) if is_own => self.refuse(at, sub, error.clone()),
                Some(_) => {
                    self.leave(at, sub, Live::NOW);
                    at.edit_track(sub).into_iter().for_each(Track::set_alone);
                }
                None if refusal == Refusal::NeedsAuth => {
                    self.leave(at, sub, Live::NeedsAuth { deadline: at.deadline() })
                }
                None => {
                    self.leave_for_a_while(at, sub);
                    // A shared REQ may be what the relay finds too much.
                    at.edit_track(sub)
                        .filter(|track| may_be_its_size && track.failures() > 2)
                        .into_iter()
                        .for_each(Track::set_alone);
                }
            }
        }
    }

    /// The members that a feed's end leaves without one. A failed merge leaves most where they were.
    fn stranded_by(&self, feed: &Feed) -> Vec<SubId> {
        let mut members = feed.audience().members();
        members.retain(|sub| {
            !feed
                .replaces()
                .iter()
                .filter_map(|id| self.open.get(*id))
                .any(|old| old.audience().contains(*sub))
        });
        members
    }

    pub(super) fn leave_for_a_while(&mut self, at: &mut OnRelay, sub: SubId) {
        back_off(at, sub).into_iter().for_each(|next| self.leave(at, sub, next));
    }

    /// Gives this relay up for a subscription, with a gap. It fails if no other relay is left.
    pub fn refuse(&mut self, at: &mut OnRelay, id: SubId, error: Error) {
        self.leave(at, id, Live::Refused(error.clone()));
        let (link, relay_time, now) = (at.link(), at.relay_time(), at.cx.now().unix_seconds());
        let Some(sub) = at.subs.edit(&mut at.cx, id) else { return };
        if sub.query().is_some() || sub.tracks().values().all(|track| track.refusal().is_some()) {
            return;
        }
        sub.open_holes(&mut at.cx, link, relay_time);
        let from = sub.tracks().get(link).and_then(Track::lowest_floor).unwrap_or(now);
        sub.gap(&mut at.cx, link, (from, now.max(from)), GapReason::Refused);
        at.note(error);
    }

    pub fn retry_unanswered(&mut self, at: &mut OnRelay) {
        while let Some(id) = self.open.find(|feed| !feed.is_live()) {
            self.abandon(at, id, Live::NOW);
        }
    }

    /// Replaces the subscription's feed if the relay may have failed it.
    pub fn replace_if_doubted(&mut self, at: &mut OnRelay, sub: SubId) {
        let doubted = self.open.find(|feed| feed.is_doubted() && feed.audience().contains(sub));
        doubted.into_iter().for_each(|id| self.abandon(at, id, Live::NOW));
    }

    pub(super) fn abandon(&mut self, at: &mut OnRelay, id: ReqId, next: Live) {
        let Some(feed) = self.close(at, id) else { return };
        self.stranded_by(&feed).into_iter().for_each(|sub| self.leave(at, sub, next.clone()));
    }

    pub fn run_deadlines(&mut self, at: &mut OnRelay) {
        for id in self.open.ids() {
            let Some(feed) = self.open.get_mut(id) else { continue };
            feed.show_first_rows_if_due(at);
            if feed.send_what_may_go(at, id) {
                continue;
            }
            // A relay may park requests until AUTH, which has its own deadline.
            let deadline = feed.deadline().filter(|_| !at.relay.auth().is_pending());
            if feed.is_due_for_replacement(&mut at.cx) {
                self.abandon(at, id, Live::NOW);
            } else if deadline.is_some_and(|deadline| at.relay.is_late(&mut at.cx, id, deadline)) {
                self.time_out(at, id);
            }
        }
    }

    fn time_out(&mut self, at: &mut OnRelay, id: ReqId) {
        at.relay.auth_mut().suspect_parking(&mut at.cx);
        at.note(Error::new(ErrorCode::Timeout, "the relay sent no EOSE for a subscription"));
        let Some(feed) = self.open.get_mut(id).filter(|feed| feed.is_fallback()) else {
            return self.abandon(at, id, Live::FALLBACK);
        };
        // A fallback goes on delivering until the next try replaces it.
        feed.set_overdue();
        for sub in feed.audience().members() {
            self.split_finer(at, sub);
            back_off(at, sub)
                .zip(at.edit_track(sub))
                .into_iter()
                .for_each(|(next, track)| track.set_live(next));
        }
        self.note_change(at, id);
    }

    /// Cuts the subscription's filters finer, unless the relay has too few slots for the parts.
    fn split_finer(&self, at: &mut OnRelay, id: SubId) -> bool {
        let (members, now, link) = ([id], at.cx.now(), at.link());
        let plan = Plan::new(&members, false, self.since);
        // Pages have cut them finer than the slots allow, so the refused feed was whole. Start over.
        if plan.is_cut_too_fine(at) {
            forget_splits(at, id);
        }
        let Some(sub) = at.subs.edit(&mut at.cx, id) else { return false };
        let mut is_finer = false;
        for index in 0..sub.filters().len() {
            let Some((filter, history)) = sub.history_mut(link, index) else { continue };
            // One that cannot be cut finer stays as it is, or the filters would take turns at being whole.
            let mut finer = history.split();
            if finer.refine(now, filter.scope(), false) {
                history.set_split(finer);
                is_finer = true;
            }
        }
        if is_finer && plan.is_cut_too_fine(at) {
            forget_splits(at, id);
            return false;
        }
        is_finer
    }
}

fn go_live(at: &mut OnRelay, sub: SubId) {
    if at.track(sub).is_some_and(|track| *track.live() != Live::On) {
        let (now, heard, reread_ms) = (at.cx.now(), at.heard_for(sub), at.config().audit_ms);
        at.edit_track(sub).into_iter().for_each(|track| track.go_live(now, heard, reread_ms));
    }
}

fn back_off(at: &mut OnRelay, sub: SubId) -> Option<Live> {
    Some(at.subs.edit(&mut at.cx, sub)?.track_mut(at.relay.link())?.back_off(&mut at.cx))
}

fn forget_splits(at: &mut OnRelay, sub: SubId) {
    at.edit_track(sub)
        .into_iter()
        .flat_map(Track::histories_mut)
        .for_each(|history| history.set_split(Split::default()));
}
