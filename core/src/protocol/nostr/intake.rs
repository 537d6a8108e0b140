//! A relay's frames, in order, each after its signature check.

use std::collections::VecDeque;
use std::sync::Arc;

use super::event::{Event, GIFT_WRAP};
use super::message::{Hint, Message, ReqId, Unreadable};
use super::notices::Doubt;
use super::relay::AtRelay;
use super::track::Live;
use super::verify::Verification;
use super::walk::Paging;
use crate::error::{Error, ErrorCode};
use crate::fingerprint::fingerprint;
use crate::io::{Action, CallId, Close, SocketId};
use crate::protocol::Frame;
use crate::storage::Stamp;
use crate::time::Now;

/// Above this, checks are not keeping up. The connection is replaced, and holes cover the rest.
const MOST_WAITING: usize = 16_384;
const EVENTS_PER_CHECK: usize = 128;
/// A page's row of this size keeps its text only if someone will be given it.
const LARGE_ROW_BYTES: usize = 4096;
/// Matches no event: no one has the preimage of this id.
const PROBE: &str =
    r#"{"ids":["0000000000000000000000000000000000000000000000000000000000000000"],"limit":1}"#;

pub(super) enum Inbound {
    Opened(SocketId),
    /// With how the socket ended, if that was a failure.
    Down(Option<Close>),
    Socket(Message),
    /// A row or the end of a page that came by HTTP, which says nothing about the socket.
    Fetched(Message),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Unchecked,
    Checking,
    Valid,
    Invalid,
    /// No one needs more of it than its id and date.
    Unneeded,
}

struct Waiting {
    inbound: Inbound,
    arrived: Now,
    bytes: usize,
    verdict: Verdict,
}

impl Waiting {
    fn event(&self) -> Option<(ReqId, &Arc<Event>)> {
        match &self.inbound {
            Inbound::Socket(Message::Event(id, event)) | Inbound::Fetched(Message::Event(id, event)) => {
                Some((*id, event))
            }
            _ => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Intake {
    waiting: VecDeque<Waiting>,
    bytes: usize,
    pub check: Option<CallId>,
    last_frame: Now,
}

impl AtRelay<'_> {
    pub fn handle_opened(&mut self, socket: SocketId) {
        self.relay.intake.last_frame = self.cx.io.now;
        self.receive(Inbound::Opened(socket), 0);
    }

    /// What was received before the close is still verified and delivered.
    pub fn handle_down(&mut self, failure: Option<&Close>) {
        self.receive(Inbound::Down(failure.cloned()), 0);
    }

    pub fn handle_frame(&mut self, frame: Frame) {
        let now = self.cx.io.now;
        let silence = now.since(std::mem::replace(&mut self.relay.intake.last_frame, now));
        let slept = silence > self.cx.settings.watchdog.sleep_threshold_ms();
        let intake = &self.relay.intake;
        // After a sleep this frame may be old, and the relay may have dropped others since.
        if slept
            || intake.waiting.len() >= MOST_WAITING
            || intake.bytes / 2 >= self.cx.settings.capacity.bytes.max(16 << 20)
        {
            return self.cx.with_link(self.relay.link, |link, io, _| link.cycle(io));
        }
        let (message, bytes) = match frame {
            Frame::Binary => return self.cx.bad_frame(&self.relay.url, "it is binary"),
            Frame::Oversized(text) => {
                self.cx.oversized_frame(&self.relay.url);
                (Message::salvage_oversized(&text), 0)
            }
            Frame::Text(text) => match Message::read(&text) {
                Ok(message) => (Some(message), text.len()),
                Err(Unreadable::Event(id, cause)) => (Some(self.refuse_event(id, cause)), 0),
                Err(Unreadable::Frame(cause)) => {
                    self.cx.bad_frame(&self.relay.url, cause);
                    (Message::salvage(&text), 0)
                }
            },
        };
        match message {
            Some(Message::Event(id, event)) if !self.is_live_request(id) => {
                self.receive_row(id, event, bytes)
            }
            Some(message) => self.receive(Inbound::Socket(message), bytes),
            None => {}
        }
    }

    fn is_live_request(&self, id: ReqId) -> bool {
        self.relay.feeds.get(id).is_some() || self.relay.probe == Some(id) || self.is_audit(id)
    }

    /// Stored events can come faster than they are verified. The page then ends here, as at a cap.
    fn receive_row(&mut self, id: ReqId, mut event: Arc<Event>, bytes: usize) {
        self.relay.note_stored_row(self.cx.io.now, id, self.options.timeout_ms);
        let Some(page) = self.relay.pages.get_mut(id).filter(|page| !page.is_shed) else { return };
        let intake = &self.relay.intake;
        if intake.bytes >= self.cx.settings.capacity.bytes.max(16 << 20)
            || intake.waiting.len() >= MOST_WAITING / 2
        {
            page.is_shed = true;
            return self.receive(Inbound::Socket(Message::Eose(id, Hint::More)), 0);
        }
        let is_known = |sub| self.subs.get(sub).is_none_or(|sub| sub.seen.contains(&event.stamp));
        if bytes >= LARGE_ROW_BYTES
            && (page.riders.iter().all(|rider| is_known(rider.0)) || !page.ask.scope.matches(&event))
            && let Some(unshared) = Arc::get_mut(&mut event)
        {
            unshared.json = String::new();
            return self.enqueue(Inbound::Socket(Message::Event(id, event)), 0, Verdict::Unneeded);
        }
        self.receive(Inbound::Socket(Message::Event(id, event)), bytes);
    }

    pub fn refuse_event(&mut self, id: ReqId, cause: &str) -> Message {
        self.cx.counters.bad_events += 1;
        self.cx
            .io
            .report(Error::because(ErrorCode::BadEvent, "an event was ignored", cause).at(&self.relay.url));
        Message::Unusable(id)
    }

    pub fn receive(&mut self, inbound: Inbound, bytes: usize) {
        self.enqueue(inbound, bytes, if self.options.verify { Verdict::Unchecked } else { Verdict::Valid });
    }

    fn enqueue(&mut self, inbound: Inbound, bytes: usize, verdict: Verdict) {
        self.relay.intake.bytes += bytes;
        self.relay.intake.waiting.push_back(Waiting { inbound, arrived: self.cx.io.now, bytes, verdict });
        self.drain_intake();
    }

    pub fn handle_checked(&mut self, valid: &[bool]) {
        self.relay.intake.check = None;
        let checked =
            self.relay.intake.waiting.iter_mut().filter(|waiting| waiting.verdict == Verdict::Checking);
        for (waiting, valid) in checked.zip(valid) {
            waiting.verdict = if *valid { Verdict::Valid } else { Verdict::Invalid };
        }
        self.drain_intake();
    }

    fn drain_intake(&mut self) {
        while self.relay.intake.check.is_none()
            && let Some(first) = self.relay.intake.waiting.front()
        {
            if self.needs_check(first) {
                return self.start_check();
            }
            let Some(waiting) = self.relay.intake.waiting.pop_front() else { return };
            self.relay.intake.bytes -= waiting.bytes;
            self.process(waiting);
        }
    }

    /// A known id skips verification, and so does an event that no one would be given.
    fn needs_check(&self, waiting: &Waiting) -> bool {
        let Some((id, event)) = waiting.event().filter(|_| waiting.verdict == Verdict::Unchecked) else {
            return false;
        };
        let is_new_to = |sub| self.subs.get(sub).is_some_and(|sub| !sub.seen.contains(&event.stamp));
        if let Some(page) = self.relay.pages.get(id) {
            return page.riders.iter().any(|rider| is_new_to(rider.0));
        }
        if self.is_audit(id) {
            return true;
        }
        let wants = |sub| self.subs.get(sub).is_some_and(|sub| sub.wants(event));
        (self.relay.feeds.get(id).filter(|feed| feed.passes(event)))
            .is_some_and(|feed| feed.members.iter().any(|&sub| wants(sub) && is_new_to(sub)))
    }

    fn start_check(&mut self) {
        let mut events = Vec::new();
        for at in 0..self.relay.intake.waiting.len().min(EVENTS_PER_CHECK) {
            if self.needs_check(&self.relay.intake.waiting[at]) {
                let waiting = &mut self.relay.intake.waiting[at];
                waiting.verdict = Verdict::Checking;
                events.extend(waiting.event().map(|(_, event)| event.clone()));
            }
        }
        let call = self.cx.io.fresh_id();
        self.relay.intake.check = Some(call);
        self.cx.io.act(Action::Check { call, check: Box::new(Verification::new(events)) });
    }

    fn process(&mut self, waiting: Waiting) {
        let Waiting { inbound, arrived, verdict, .. } = waiting;
        let (message, by_socket) = match inbound {
            Inbound::Opened(socket) => {
                self.cx.io.replan = true;
                self.relay.info.note_connection(&self.cx.io);
                self.relay.forget_old_subscription_limit(self.cx.io.now);
                return self.relay.socket = Some(socket);
            }
            Inbound::Down(failure) => return self.learn_from_close(failure.as_ref()),
            Inbound::Socket(message) => (message, true),
            Inbound::Fetched(message) => (message, false),
        };
        let message = match message {
            Message::Event(id, _) if verdict == Verdict::Invalid => {
                self.refuse_event(id, "its id or signature is wrong")
            }
            message => message,
        };
        self.relay.active = self.cx.io.now;
        self.cx.io.replan |= !matches!(message, Message::Event(..) | Message::Unusable(_));
        let shows_health =
            by_socket && matches!(message, Message::Event(..) | Message::Eose(..) | Message::Ok { .. });
        if shows_health && !matches!(message, Message::Event(..)) {
            self.relay.heard = Some(self.relay.clock.read(arrived));
        }
        if shows_health || matches!(message, Message::Closed(..)) {
            self.relay.auth.note_answer();
        }
        let doubt = self.note_answer(&message);
        match message {
            Message::Event(id, event) => self.handle_event(id, &event, verdict == Verdict::Valid, arrived),
            Message::Unusable(id) => self.count_unusable_row(id),
            Message::TooLarge(id, stamp) => self.handle_too_large(id, stamp),
            Message::Eose(id, _) | Message::Closed(id, _) if self.relay.probe == Some(id) => self.end_probe(),
            Message::Eose(id, _) if self.relay.feeds.get(id).is_some() => {
                self.handle_feed_eose(id, doubt.is_some())
            }
            Message::Eose(id, _) if self.is_audit(id) => self.handle_audit_eose(doubt.is_some()),
            Message::Eose(id, hint) => self.handle_page_end(id, hint, doubt),
            Message::Closed(id, text) => self.handle_closed(id, &text),
            Message::Notice(text) => self.handle_notice(&text),
            Message::Auth(challenge) => self.handle_challenge(challenge),
            Message::Ok { id, accepted, text } if self.relay.auth.awaits(&id) => {
                self.handle_auth_verdict(accepted, &text)
            }
            Message::Ok { id, accepted, text } => self.handle_publish_verdict(&id, accepted, &text),
            Message::Reconcile(id, payload) => self.handle_reconcile(id, &payload),
            Message::ReconcileFailed(id) => self.give_up_reconciling(id),
        }
        if shows_health {
            self.relay.heard = Some(self.relay.clock.read(arrived));
        }
    }

    /// Returns the notice that casts doubt on the request which this message ends.
    fn note_answer(&mut self, message: &Message) -> Option<Doubt> {
        match message {
            Message::Event(id, event) => self.relay.notices.note_row(*id, &event.stamp),
            Message::Ok { id, .. } => self.relay.sizes.note_answer(fingerprint(id)),
            Message::Eose(id, _) if self.relay.feeds.get(*id).is_some_and(|feed| feed.awaited_eoses > 1) => {}
            Message::Closed(id, _) | Message::Reconcile(id, _) | Message::ReconcileFailed(id) => {
                self.relay.sizes.note_answer((*id).into());
                self.relay.notices.forget(*id);
            }
            Message::Eose(id, _) => {
                self.relay.sizes.note_answer((*id).into());
                let doubt = self.relay.notices.end(*id, self.relay.probe == Some(*id));
                if self.relay.notices.take_refutation() {
                    self.reopen_provisional_reads();
                    self.drop_feeds();
                }
                return doubt;
            }
            _ => {}
        }
        None
    }

    fn handle_event(&mut self, id: ReqId, event: &Arc<Event>, verified: bool, arrived: Now) {
        let Some(feed) = self.relay.feeds.get(id) else {
            self.relay.note_stored_row(self.cx.io.now, id, self.options.timeout_ms);
            return match self.is_audit(id) {
                true => drop(self.handle_audit_event(event, verified)),
                false => self.add_row(id, event, verified),
            };
        };
        let is_live = feed.is_live();
        if feed.passes(event)
            && self.route(id, event, verified, arrived)
            && is_live
            && event.kind != GIFT_WRAP
        {
            self.relay.clock.sample(event.stamp.at, arrived);
        }
    }

    /// Tells whoever the event was sent for, once however often it is read.
    fn handle_too_large(&mut self, id: ReqId, stamp: Stamp) {
        self.count_unusable_row(id);
        let feed = self.relay.feeds.get(id).filter(|feed| feed.is_live());
        let (feed_is_live, mut subs) = (feed.is_some(), feed.map_or(Vec::new(), |feed| feed.members.clone()));
        for rider in self.relay.pages.get(id).map_or(Vec::new(), |page| page.riders.clone()) {
            let floor = self.history(rider).and_then(|history| history.holes.lowest_floor());
            subs.extend(floor.filter(|floor| *floor <= stamp.at).map(|_| rider.0));
        }
        subs.extend(self.audited().filter(|_| self.is_audit(id)).map(|rider| rider.0));
        for id in subs {
            let has_room = self.cx.subs.get(id).is_none_or(|delivery| !delivery.is_full());
            match self.subs.get_mut(id).filter(|sub| !sub.seen.contains(&stamp)) {
                // A stalled app's buffer must not grow with these either. Its repair meets them again.
                Some(_) if !has_room && feed_is_live => self.leave(id, Live::Throttled),
                Some(sub) => {
                    sub.seen.insert(stamp, false);
                    sub.gap(self.cx, self.relay.link, (stamp.at, stamp.at), "unreadable");
                }
                None => {}
            }
        }
    }

    pub fn send_probe(&mut self) {
        self.end_probe();
        self.relay.probe = Some(self.send_req(PROBE.to_owned()));
    }

    /// Shows whether the relay sends its notice beside real answers too.
    pub fn ask_for_any_event(&mut self) {
        if self.relay.probe.is_none() && self.may_request() {
            self.relay.probe = Some(self.send_req(String::from(r#"{"limit":1}"#)));
        }
    }

    fn end_probe(&mut self) {
        if let Some(id) = self.relay.probe.take() {
            self.send_close(id);
        }
    }

    /// The same requests would end the next connection in the same way.
    fn learn_from_close(&mut self, failure: Option<&Close>) {
        let now = self.cx.io.now;
        self.relay.sizes.note_close(now, failure);
        if failure.is_some() {
            self.shrink_cut_pages();
            self.count_cut_publishes();
            if self.unanswered_reconciliation().is_some() {
                self.relay.reconciling.note_silence(now);
            }
        }
        let is_blocked = self.cx.links.get(self.relay.link).is_some_and(|link| link.is_blocked_by_a_frame());
        if is_blocked && failure.is_some_and(Close::is_oversized_frame) {
            self.skip_stored_events();
        }
        self.forget_connection();
    }

    /// Ends every wait on the connection that has gone.
    pub fn forget_connection(&mut self) {
        self.relay.socket = None;
        self.drop_feeds();
        self.relay.notices.forget_connection();
        self.relay.pages.ids().into_iter().for_each(|id| _ = self.take_page(id));
        self.relay.auth.forget_connection(&mut self.cx.io);
        self.retry_unanswered_publishes();
        // The relay may come back configured otherwise.
        let Paging { largest_ever, stated_cap, budget, cut_pages, .. } = self.relay.paging;
        self.relay.paging = Paging { largest_ever, stated_cap, budget, cut_pages, ..Paging::default() };
        (self.relay.probe, self.relay.heard, self.relay.merge_at) = (None, None, 0);
        self.cx.io.replan = true;
    }
}
