//! One relay's conversation: each message in its turn, and what AUTH and notices mean for the rest.

use std::sync::Arc;

use super::intake::{Arrival, Inbound, Intake, Next, Verdict, read_frame, read_row, refuse_event};
use super::on_relay::OnRelay;
use super::pieces::{Piece, wake_relay};
use super::publish::{Publisher, RelayNews};
use super::relay::{AuthNews, Condition, CountReply, Doubt, InfoFetch};
use super::requests::Requests;
use super::subscription::{Proviso, Track};
use super::wire::{Event, Hint, Message, Refusal, ReqId};
use crate::api::{Answer, CallId, Close, Error, ErrorCode};
use crate::collections::fingerprint;
use crate::json::Json;
use crate::protocol::seam::Frame;

/// A page's row of this size keeps its text only if someone will be given it.
const LARGE_ROW_BYTES: usize = 4096;

pub(super) struct Session {
    intake: Intake,
    requests: Requests,
    info: InfoFetch,
    /// As the relay's users last saw it.
    condition: Condition,
    is_responsive: bool,
    /// The relay's time to which every cursor was last extended.
    extended_to: Option<u64>,
    /// The link has been told that the live subscriptions are back.
    is_restored: bool,
}

impl Session {
    pub fn new() -> Self {
        let (intake, info, condition, is_responsive, extended_to, is_restored) = Default::default();
        Self { intake, requests: Requests::new(), info, condition, is_responsive, extended_to, is_restored }
    }

    pub fn requests(&mut self) -> &mut Requests {
        &mut self.requests
    }

    pub fn is_open(&self) -> bool {
        self.condition.is_open
    }

    /// Whether `caughtUp` should wait for a track that has not finished.
    pub fn is_worth_waiting_for(&self, track: &Track) -> bool {
        self.condition.is_about_to_connect || self.is_responsive && !track.is_failing()
    }

    /// Runs the relay's timers, and wakes those who use it if its state has changed.
    pub fn run_deadlines(&mut self, at: &mut OnRelay, publisher: &mut Publisher) {
        if at.config().fetch_info {
            self.info.run(
                &mut at.cx,
                Piece::Deadlines(at.relay.link()).part(),
                at.relay.url(),
                at.relay.has_socket(),
            );
        }
        if at.relay.is_up(&at.cx) {
            self.poll_auth(at, publisher);
            self.requests.run_deadlines(at);
        }
        let heard = at.relay.heard().map(|heard| heard.relay_time);
        if std::mem::replace(&mut self.extended_to, heard) != heard {
            self.requests.extend_cursors(at);
        }
        let (condition, is_responsive) =
            (Condition::of(&mut at.cx, at.relay), at.relay.is_responsive(&mut at.cx));
        let before = std::mem::replace(&mut self.condition, condition);
        if std::mem::replace(&mut self.is_responsive, is_responsive) != is_responsive || before != condition {
            self.requests.wake_readers(&mut at.cx);
        }
        if before != condition {
            publisher.wake_all(&mut at.cx);
            wake_relay(&mut at.cx, at.relay.link());
        }
        if before.is_signing != condition.is_signing {
            // A relay that parks requests until AUTH parks probes too.
            at.cx.link(at.relay.link()).set_resting(condition.is_signing);
        }
    }

    pub fn run_pages(&mut self, at: &mut OnRelay) {
        if !at.relay.is_up(&at.cx) {
            return;
        }
        self.requests.read_stored(at);
        if self.requests.is_restored() && !std::mem::replace(&mut self.is_restored, true) {
            at.cx.link(at.relay.link()).set_restored();
        }
    }

    pub fn handle_opened(&mut self, at: &mut OnRelay, publisher: &mut Publisher) {
        if let Some(socket) = at.cx.view_link(at.link()).and_then(|link| link.open_socket()) {
            self.intake.note_opened(at.cx.now());
            self.receive(at, publisher, Inbound::Opened(socket), 0);
        }
    }

    /// What was received before the close is still verified and delivered.
    pub fn handle_down(&mut self, at: &mut OnRelay, publisher: &mut Publisher, failure: Option<Close>) {
        self.receive(at, publisher, Inbound::Down(failure), 0);
    }

    pub fn handle_frame(&mut self, at: &mut OnRelay, publisher: &mut Publisher, frame: Frame) {
        if !self.intake.may_go_on(&at.cx) {
            return at.cx.link(at.relay.link()).cycle(0);
        }
        match read_frame(&mut at.cx, at.relay.url(), frame) {
            Some((Message::Event(id, event), bytes))
                if self.requests.is_page(id) && !at.relay.is_probe(id) =>
            {
                self.receive_row(at, publisher, id, event, bytes)
            }
            Some((message, bytes)) => self.receive(at, publisher, Inbound::Socket(message), bytes),
            None => {}
        }
    }

    fn receive_row(
        &mut self,
        at: &mut OnRelay,
        publisher: &mut Publisher,
        id: ReqId,
        mut event: Arc<Event>,
        bytes: usize,
    ) {
        at.relay.note_stored_row(&mut at.cx, id);
        let pages = self.requests.pages();
        if !pages.takes_rows(id) {
            return;
        }
        // Stored events can come faster than they are verified. The page then ends here, as at a cap.
        if self.intake.is_behind(&at.cx) {
            pages.shed(id);
            return self.receive(at, publisher, Inbound::Socket(Message::Eose(id, Hint::More)), 0);
        }
        if bytes >= LARGE_ROW_BYTES
            && !pages.may_deliver(at, id, &event)
            && let Some(unshared) = Arc::get_mut(&mut event)
        {
            unshared.json = String::new();
            self.intake.push(at.cx.now(), Inbound::Socket(Message::Event(id, event)), 0, Verdict::Unneeded);
            return self.drain(at, publisher);
        }
        self.receive(at, publisher, Inbound::Socket(Message::Event(id, event)), bytes);
    }

    fn receive(&mut self, at: &mut OnRelay, publisher: &mut Publisher, inbound: Inbound, bytes: usize) {
        self.intake.push(
            at.cx.now(),
            inbound,
            bytes,
            if at.config().verify { Verdict::Unchecked } else { Verdict::Valid },
        );
        self.drain(at, publisher);
    }

    pub fn handle_checked(&mut self, at: &mut OnRelay, publisher: &mut Publisher, valid: &[bool]) {
        self.intake.handle_checked(valid);
        self.drain(at, publisher);
    }

    fn drain(&mut self, at: &mut OnRelay, publisher: &mut Publisher) {
        loop {
            match self.intake.pop(|id, event| self.requests.needs_check(at, id, event)) {
                Next::Ready(arrival) => self.process(at, publisher, arrival),
                Next::Check(check) => {
                    return at.cx.check(Piece::Deadlines(at.relay.link()).part(), Box::new(check));
                }
                Next::Nothing => return,
            }
        }
    }

    fn process(
        &mut self,
        at: &mut OnRelay,
        publisher: &mut Publisher,
        Arrival { inbound, at: arrived, verdict, .. }: Arrival,
    ) {
        let (now, link) = (at.cx.now(), at.link());
        // An event changes nothing that the relay's queues wait for, unless the relay had seemed slow.
        if !self.is_responsive
            || !matches!(inbound, Inbound::Socket(Message::Event(..) | Message::Unusable(_)))
        {
            wake_relay(&mut at.cx, link);
        }
        let (mut message, is_by_socket) = match inbound {
            Inbound::Opened(socket) => {
                self.info.note_connection(now);
                return at.relay.handle_opened(now, socket);
            }
            Inbound::Down(failure) => return self.handle_end(at, publisher, failure),
            Inbound::Socket(message) => (message, true),
            Inbound::Fetched(message) => (message, false),
        };
        if let (Message::Event(id, _), Verdict::Invalid) = (&message, verdict) {
            message = refuse_event(&mut at.cx, at.relay.url(), *id, "its id or signature is wrong");
        }
        at.relay.note_activity(now);
        let shows_health =
            is_by_socket && matches!(message, Message::Event(..) | Message::Eose(..) | Message::Ok { .. });
        // An event must be delivered before a cursor may pass its arrival.
        if shows_health && !matches!(message, Message::Event(..)) {
            at.relay.set_heard(Some(arrived));
        }
        if shows_health || matches!(message, Message::Closed(..) | Message::Count(..)) {
            at.relay.auth_mut().note_answer();
        }
        let doubt = self.note_answer(at, &message);
        match message {
            Message::Event(id, event) => {
                self.requests.handle_event(at, id, &event, verdict == Verdict::Valid, arrived)
            }
            Message::Unusable(id) => self.requests.pages().count_unusable_row(id),
            Message::TooLarge(id, stamp) => self.requests.handle_too_large(at, id, stamp),
            Message::Eose(id, _) | Message::Closed(id, _) if at.relay.is_probe(id) => {
                at.relay.end_probe(&mut at.cx)
            }
            Message::Eose(id, hint) => self.requests.handle_eose(at, id, hint, doubt),
            Message::Count(id, count, is_approximate) => {
                at.relay.counts().note_reply(id, CountReply::Counted { count, is_approximate });
            }
            Message::Closed(id, text)
                if at.relay.counts().note_reply(id, CountReply::Closed(text.clone())) =>
            {
                at.relay.heed(now, Refusal::of(&text));
            }
            Message::Closed(id, text) => self.requests.handle_closed(at, id, &text),
            Message::Notice(text) => self.handle_notice(at, publisher, &text),
            Message::Auth(challenge) => {
                if at.relay.auth_mut().note_challenge(challenge) {
                    self.poll_auth(at, publisher);
                }
            }
            Message::Ok { id, accepted, text } => self.handle_ok(at, publisher, &id, accepted, &text),
            Message::Reconcile(id, payload) => self.requests.handle_nip77(at, id, &payload),
            Message::ReconcileFailed(id) => _ = self.requests.give_up_nip77(at, id),
        }
        if shows_health {
            at.relay.set_heard(Some(arrived));
        }
    }

    /// Returns the notice that casts doubt on the request which this message ends.
    fn note_answer(&mut self, at: &mut OnRelay, message: &Message) -> Option<Doubt> {
        match *message {
            Message::Event(id, ref event) => at.relay.notices().note_row(id, &event.stamp),
            Message::Ok { ref id, .. } => at.relay.sizes().note_answer(fingerprint(id)),
            Message::Closed(id, _)
            | Message::Count(id, ..)
            | Message::Reconcile(id, _)
            | Message::ReconcileFailed(id) => {
                at.relay.sizes().note_answer(id.into());
                at.relay.notices().forget(id);
            }
            Message::Eose(id, _) if !self.requests.feeds().awaits_several_eoses(id) => {
                at.relay.sizes().note_answer(id.into());
                let is_probe = at.relay.is_probe(id);
                let doubt = at.relay.notices().end(id, is_probe);
                if at.relay.notices().take_refutation() {
                    self.requests.reopen_provisional_reads(at, Proviso::Notice);
                    self.requests.start_over(at);
                }
                return doubt;
            }
            _ => {}
        }
        None
    }

    /// A NOTICE does not say which request it is about.
    fn handle_notice(&mut self, at: &mut OnRelay, publisher: &mut Publisher, text: &str) {
        let (error, now) =
            (Error::because(ErrorCode::ServerError, "the relay sent a notice", text), at.cx.now());
        match Refusal::of(text) {
            Refusal::TooManySubscriptions => {
                // The refused REQ may even have had its EOSE, so none can be trusted.
                at.relay.learn_subscription_limit(
                    now,
                    at.relay.slots().most().min(at.relay.slots().in_use()) / 2,
                );
                return at.relay.reset(&mut at.cx, error);
            }
            refusal @ Refusal::TooFast { .. } => {
                at.relay.heed(now, refusal);
                self.requests.retry_unanswered(at);
                publisher.handle_news(&mut at.cx, at.relay.link(), RelayNews::AnswersLost);
            }
            _ => {
                at.relay.notices().note_notice(text);
                let may_be_for_count = at.relay.counts().note_notice(text, now.monotonic_ms);
                // That is how a relay without NIP-77 answers, and no concern of the app's.
                if let Some(id) = self.requests.unanswered_nip77() {
                    at.relay.notices().forget(id);
                    self.requests.give_up_nip77(at, id);
                    return;
                } else if may_be_for_count {
                    return;
                }
            }
        }
        at.cx.report(error.at(at.relay.url()));
    }

    fn handle_ok(
        &mut self,
        at: &mut OnRelay,
        publisher: &mut Publisher,
        id: &str,
        is_accepted: bool,
        text: &str,
    ) {
        if at.relay.auth().awaits(id) {
            let url = at.relay.url().clone();
            let news = at.relay.auth_mut().handle_verdict(is_accepted, text, &url);
            return self.handle_auth_news(at, publisher, news);
        }
        if !is_accepted {
            at.relay.heed(at.cx.now(), Refusal::of(text));
        }
        publisher.handle_verdict(&mut at.cx, at.relay, id, is_accepted, text);
    }

    fn poll_auth(&mut self, at: &mut OnRelay, publisher: &mut Publisher) {
        let url = at.relay.url().clone();
        let news = at.relay.auth_mut().poll(&mut at.cx, &url);
        self.handle_auth_news(at, publisher, news);
    }

    fn handle_auth_news(&mut self, at: &mut OnRelay, publisher: &mut Publisher, news: AuthNews) {
        let link = at.link();
        match news {
            AuthNews::Nothing => {}
            AuthNews::Probe => at.relay.send_probe(&mut at.cx),
            AuthNews::Send(frame) => at.relay.send(&mut at.cx, frame),
            AuthNews::Reset(error) => at.relay.reset(&mut at.cx, error),
            AuthNews::PolicyChosen => {
                self.poll_auth(at, publisher);
                if !at.relay.auth().is_pending() {
                    publisher.handle_news(&mut at.cx, link, RelayNews::AuthDeclined);
                }
            }
            AuthNews::Accepted => {
                // What was asked anonymously may have been refused or quietly narrowed, so ask again.
                at.relay.set_heard(None);
                self.requests.start_over(at);
                self.requests.reopen_provisional_reads(at, Proviso::Auth);
                publisher.handle_news(&mut at.cx, link, RelayNews::AnswersLost);
            }
            AuthNews::GaveUp(error) => {
                at.note(error);
                self.requests.wake_readers(&mut at.cx);
                publisher.handle_news(&mut at.cx, link, RelayNews::AnswersLost);
            }
        }
    }

    /// Takes the host's answer for AUTH, the NIP-11 document or a page.
    pub fn handle_reply(
        &mut self,
        at: &mut OnRelay,
        publisher: &mut Publisher,
        call: CallId,
        answer: Answer,
    ) {
        wake_relay(&mut at.cx, at.relay.link());
        if at.relay.auth().call() == Some(call) {
            let (url, deadline) = (at.relay.url().clone(), at.deadline());
            let news = at.relay.auth_mut().handle_reply(answer, &url, deadline);
            return self.handle_auth_news(at, publisher, news);
        }
        if self.info.call() == Some(call) {
            let Some(info) = self.info.handle_reply(at.cx.now(), answer) else { return };
            at.relay.apply_info(&info);
            return self.requests.pages().set_stated_cap(info.max_limit);
        }
        let read = |at: &mut OnRelay, id, rows: Vec<Json>| -> Vec<_> {
            let rows = rows.into_iter().map(|row| read_row(&mut at.cx, at.relay.url(), id, row));
            rows.chain([Message::Eose(id, Hint::None)]).collect()
        };
        for message in self.requests.handle_page_reply(at, call, answer, read).unwrap_or_default() {
            self.receive(at, publisher, Inbound::Fetched(message), 0);
        }
    }

    fn handle_end(&mut self, at: &mut OnRelay, publisher: &mut Publisher, failure: Option<Close>) {
        at.relay.sizes().note_close(at.cx.now(), failure.as_ref());
        if let Some(failure) = failure {
            at.relay.note_failure();
            publisher.handle_news(&mut at.cx, at.relay.link(), RelayNews::Cut);
            self.requests.learn_from_failure(at, &failure);
        }
        self.forget_connection(at, publisher);
    }

    fn forget_connection(&mut self, at: &mut OnRelay, publisher: &mut Publisher) {
        at.relay.forget_socket();
        self.requests.forget_connection(at);
        at.relay.forget_connection(&mut at.cx);
        publisher.handle_news(&mut at.cx, at.relay.link(), RelayNews::AnswersLost);
        self.is_restored = false;
    }

    /// Ends every wait, because the relay is no longer in use.
    pub fn end(&mut self, at: &mut OnRelay, publisher: &mut Publisher) {
        self.forget_connection(at, publisher);
        self.info.abort(&mut at.cx);
    }
}
