//! All that one relay has been asked on a subscription's behalf, and whose each answer is.

use std::sync::Arc;

use super::live::{Feeds, Opener};
use super::on_relay::OnRelay;
use super::pieces::wake_sub;
use super::relay::Doubt;
use super::repair::{Audits, Pages};
use super::subscription::{Live, Proviso};
use super::wire::{Event, Hint, Refusal, ReqId};
use crate::api::{Answer, CallId, Close, Now, SubId};
use crate::collections::IdSet;
use crate::json::Json;
use crate::protocol::seam::Context;
use crate::storage::Stamp;

pub(super) struct Requests {
    /// The subscriptions that have a track on this relay.
    readers: IdSet,
    feeds: Feeds,
    opener: Opener,
    pages: Pages,
    audits: Audits,
}

impl Requests {
    pub fn new() -> Self {
        let (readers, feeds, opener, audits) = Default::default();
        Self { readers, feeds, opener, pages: Pages::new(), audits }
    }

    pub fn feeds(&self) -> &Feeds {
        &self.feeds
    }

    pub fn pages(&mut self) -> &mut Pages {
        &mut self.pages
    }

    pub fn has_readers(&self) -> bool {
        !self.readers.is_empty()
    }

    pub fn wake_readers(&self, cx: &mut Context) {
        self.readers.iter().for_each(|sub| wake_sub(cx, sub));
    }

    pub fn extend_cursors(&self, at: &mut OnRelay) {
        self.readers.iter().for_each(|sub| at.extend_cursor(sub));
    }

    /// Whether every live subscription is back.
    pub fn is_restored(&self) -> bool {
        self.opener.is_restored()
    }

    pub fn is_page(&self, id: ReqId) -> bool {
        !self.feeds.contains(id) && !self.audits.contains(id)
    }

    /// Puts a subscription that has changed in its place in each queue.
    pub fn review(&mut self, at: &mut OnRelay, sub: SubId) {
        self.readers.insert(sub);
        let is_private = at
            .subs
            .get(sub)
            .is_some_and(|sub| sub.filters_on(at.relay.link()).any(|filter| filter.scope().is_private()));
        at.relay.auth_mut().set_private_reader(sub, is_private);
        let failure = at.cx.link(at.relay.link()).failure();
        if let Some(error) = failure.filter(|_| at.track(sub).is_some_and(|track| track.refusal().is_none()))
        {
            self.feeds.refuse(at, sub, error);
        }
        at.extend_cursor(sub);
        self.opener.review(at, &mut self.feeds, sub);
        self.pages.review(at, &self.feeds, sub);
        self.audits.review(at, sub);
    }

    /// Takes a subscription off its feeds. A relay that refused it gets another chance.
    pub fn restart(&mut self, at: &mut OnRelay, sub: SubId) {
        let is_throttled = at.track(sub).is_some_and(|track| *track.live() == Live::Throttled);
        self.feeds.leave(at, sub, if is_throttled { Live::Throttled } else { Live::NOW });
    }

    /// Call before the subscription's track goes.
    pub fn forget(&mut self, at: &mut OnRelay, sub: SubId) {
        self.restart(at, sub);
        self.readers.remove(sub);
        at.relay.auth_mut().set_private_reader(sub, false);
        self.opener.forget(sub);
        self.pages.forget(sub);
        self.audits.forget(sub);
    }

    pub fn run_deadlines(&mut self, at: &mut OnRelay) {
        self.feeds.run_deadlines(at);
        self.pages.run_deadlines(at, &mut self.feeds);
    }

    pub fn open_feeds(&mut self, at: &mut OnRelay) {
        self.opener.run(at, &mut self.feeds);
    }

    pub fn read_stored(&mut self, at: &mut OnRelay) {
        self.pages.run(at, &self.feeds);
        self.audits.run(at, self.pages.is_idle());
    }

    /// A known id skips verification, and so does an event that no one would be given.
    pub fn needs_check(&self, at: &OnRelay, id: ReqId, event: &Event) -> bool {
        self.feeds.is_news(at, id, event) || self.pages.is_news(at, id, event) || self.audits.contains(id)
    }

    pub fn handle_event(
        &mut self,
        at: &mut OnRelay,
        id: ReqId,
        event: &Arc<Event>,
        is_verified: bool,
        arrived: Now,
    ) {
        if self.feeds.contains(id) {
            if self.feeds.is_live(id) {
                self.pages.note_live(event);
            }
            return self.feeds.handle_event(at, id, event, is_verified, arrived);
        }
        at.relay.note_stored_row(&mut at.cx, id);
        match self.audits.contains(id) {
            true => self.audits.handle_event(at, event, is_verified),
            false => self.pages.add_row(at, id, event, is_verified),
        }
    }

    pub fn handle_too_large(&mut self, at: &mut OnRelay, id: ReqId, stamp: Stamp) {
        self.feeds.handle_too_large(at, id, stamp);
        self.pages.handle_too_large(at, id, stamp);
        if self.audits.contains(id) {
            self.audits.handle_too_large(at, stamp);
        }
    }

    pub fn handle_eose(&mut self, at: &mut OnRelay, id: ReqId, hint: Hint, doubt: Option<Doubt>) {
        match id {
            _ if self.feeds.contains(id) => self.feeds.handle_eose(at, id, doubt.is_some()),
            _ if self.audits.contains(id) => self.audits.handle_eose(at, doubt.is_some()),
            _ => self.pages.handle_end(at, &mut self.feeds, id, hint, doubt),
        }
    }

    pub fn handle_closed(&mut self, at: &mut OnRelay, id: ReqId, text: &str) {
        if self.is_page(id) && !self.pages.contains(id) {
            return;
        }
        let (refusal, now) = (Refusal::of(text), at.cx.now());
        at.relay.heed(now, refusal);
        if refusal == Refusal::TooManySubscriptions {
            at.relay.learn_subscription_limit(now, at.relay.slots().used_before(id));
            // Filters may be taking several slots for a size limit that the relay does not have.
            at.relay.sizes().forget_guess();
        }
        if self.feeds.contains(id) {
            self.feeds.handle_closed(at, id, refusal, text);
        } else if !self.give_up_nip77(at, id) {
            self.pages.handle_closed(at, &mut self.feeds, id, refusal, text);
        }
    }

    pub fn handle_nip77(&mut self, at: &mut OnRelay, id: ReqId, payload: &str) {
        let is_readable = if self.audits.contains(id) {
            self.audits.handle_nip77(at, payload)
        } else {
            self.pages.handle_nip77(at, id, payload)
        };
        if !is_readable {
            self.give_up_nip77(at, id);
        }
    }

    pub fn unanswered_nip77(&self) -> Option<ReqId> {
        self.pages.unanswered_reconciliation().or(self.audits.unanswered_reconciliation())
    }

    /// Reads pages instead, for a while. Returns false if the request is neither NIP-77 nor an audit's.
    pub fn give_up_nip77(&mut self, at: &mut OnRelay, id: ReqId) -> bool {
        let is_page = self.pages.is_reconciling(id);
        if !is_page && !self.audits.contains(id) {
            return false;
        }
        at.relay.nip77().note_failure(at.cx.now());
        if is_page {
            self.pages.cancel(at, id)
        } else {
            self.audits.end(at)
        }
        true
    }

    /// Gives `read` the rows of a page that has come by HTTP.
    pub fn handle_page_reply<T>(
        &mut self,
        at: &mut OnRelay,
        call: CallId,
        answer: Answer,
        read: impl FnOnce(&mut OnRelay, ReqId, Vec<Json>) -> T,
    ) -> Option<T> {
        let (id, text) = self.pages.handle_reply(at, &mut self.feeds, call, answer)?;
        let rows = Json::parse_items(&text)
            .map_err(|cause| self.pages.handle_unreadable_text(at, &mut self.feeds, id, cause));
        Some(read(at, id, rows.ok()?))
    }

    /// The relay has said that requests come too fast, but not which it dropped.
    pub fn retry_unanswered(&mut self, at: &mut OnRelay) {
        self.feeds.retry_unanswered(at);
        self.pages.retry_unanswered(at);
        self.audits.end(at);
    }

    /// Opens the holes that the relay may have answered in part, before AUTH or under a notice.
    pub fn reopen_provisional_reads(&mut self, at: &mut OnRelay, proviso: Proviso) {
        for sub in self.readers.iter() {
            at.subs
                .edit(&mut at.cx, sub)
                .into_iter()
                .for_each(|sub| sub.reopen_provisional_reads(&mut at.cx, at.relay.link(), proviso));
        }
    }

    /// Starts every subscription over, because the connection or the identity on it has changed.
    pub fn start_over(&mut self, at: &mut OnRelay) {
        self.audits.end(at);
        self.feeds.close_all(at);
        for sub in self.readers.iter() {
            at.extend_cursor(sub);
            at.subs
                .edit(&mut at.cx, sub)
                .into_iter()
                .for_each(|sub| sub.forget_connection(&mut at.cx, at.relay.link()));
        }
    }

    /// The same requests would end the next connection in the same way.
    pub fn learn_from_failure(&mut self, at: &mut OnRelay, failure: &Close) {
        self.pages.note_cut();
        if self.unanswered_nip77().is_some() {
            at.relay.nip77().note_silence(at.cx.now());
        }
        if failure.is_oversized_frame()
            && at.cx.view_link(at.link()).is_some_and(|link| link.is_blocked_by_a_frame())
        {
            let next_second = at.relay_time() + 1;
            self.feeds.start_all_at(next_second);
            self.pages.abandon_all_before(at, next_second);
        }
    }

    pub fn forget_connection(&mut self, at: &mut OnRelay) {
        self.start_over(at);
        self.pages.forget_connection(at);
        self.feeds.forget_connection();
    }
}
