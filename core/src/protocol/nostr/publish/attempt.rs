//! One event on its way to one relay.

use std::sync::Arc;

use crate::api::nostr::{PublishStatus, RelayResult};
use crate::connection::Later;
use crate::protocol::nostr::relay::Relay;
use crate::protocol::nostr::wire::Refusal;
use crate::protocol::seam::Context;
use crate::runtime::LinkId;

/// After so many failures the waits grow past the retry policy's, to an hour.
const QUICK_RETRIES: u32 = 6;
/// An event that was in flight when so many connections ended may be their cause. It goes alone,
/// and after one more it waits.
const SUSPECT_AFTER_CUTS: u32 = 2;
/// Once a relay has accepted an event, another has this long to answer, or three times that to connect.
const GRACE_MS: u64 = 1000;
const TOO_LARGE: &str = "invalid: the relay closes the connection over a message of this size";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    /// The relay's first dial is under way, and is given a moment.
    Dialing,
    Unsent,
    Sent,
    NeedsAuth,
    /// A try has failed, and the next may go at this time.
    Resting(u64),
    Over(PublishStatus),
}

pub(super) struct Attempt {
    link: LinkId,
    url: Arc<str>,
    progress: Progress,
    /// The relay's latest words on it.
    message: String,
    /// Set from the first send, or while the relay is not connected. Pacing does not count.
    deadline: Option<u64>,
    /// On any connection, so the relay may have the event.
    was_sent: bool,
    /// It has had no answer since it was last sent. AUTH may have put it back in the queue meanwhile.
    is_unanswered: bool,
    /// The caller has waited for it as long as it should.
    is_overdue: bool,
    /// When it will be, since another relay has accepted the event.
    grace_ends: Option<u64>,
    failures: u32,
    /// How many connections ended while it was in flight.
    cuts: u32,
    later: Later,
}

impl Attempt {
    pub fn new(relay: &Relay, is_dialing: bool) -> Self {
        Self::with(
            relay.link(),
            relay.url().clone(),
            if is_dialing { Progress::Dialing } else { Progress::Unsent },
        )
    }

    /// An answer that an earlier run stored.
    pub fn restore(RelayResult { relay, status, message }: RelayResult) -> Self {
        Self { message, ..Self::with(0, relay.into(), Progress::Over(status)) }
    }

    fn with(link: LinkId, url: Arc<str>, progress: Progress) -> Self {
        let (message, deadline, was_sent, is_overdue, failures, cuts, later) = Default::default();
        Self {
            link,
            url,
            progress,
            message,
            deadline,
            was_sent,
            is_unanswered: false,
            is_overdue,
            grace_ends: None,
            failures,
            cuts,
            later,
        }
    }

    /// `otherwise` is its status if the relay has not answered.
    pub fn result(&self, otherwise: PublishStatus) -> RelayResult {
        let status = match self.status() {
            None if self.was_sent && otherwise == PublishStatus::Unreachable => PublishStatus::Unanswered,
            status => status.unwrap_or(otherwise),
        };
        RelayResult { relay: self.url.to_string(), status, message: self.message.clone() }
    }

    pub fn link(&self) -> LinkId {
        self.link
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// A relay that is removed and added again has a new link.
    pub fn move_to(&mut self, link: LinkId) {
        self.link = link;
    }

    pub fn status(&self) -> Option<PublishStatus> {
        if let Progress::Over(status) = self.progress { Some(status) } else { None }
    }

    pub fn is_unsent(&self) -> bool {
        self.progress == Progress::Unsent
    }

    pub fn is_in_flight(&self) -> bool {
        self.progress == Progress::Sent
    }

    pub fn is_suspect(&self) -> bool {
        self.cuts >= SUSPECT_AFTER_CUTS
    }

    /// Whether the call should wait for it, on a relay that is connected.
    pub fn may_answer_soon(&self, is_accepted_elsewhere: bool) -> bool {
        !(self.is_overdue || is_accepted_elsewhere && self.failures > 0)
    }

    pub fn note_sent(&mut self) {
        (self.progress, self.was_sent, self.is_unanswered) = (Progress::Sent, true, true);
        self.grace_ends = None;
    }

    pub fn was_sent(&self) -> bool {
        self.was_sent
    }

    /// Another relay has the event, so the caller no longer waits long for this one.
    pub fn hurry(&mut self, cx: &mut Context, relay: &Relay, is_outbox: bool) {
        let is_up = relay.is_up(cx);
        if self.status().is_some()
            || self.is_overdue
            || is_up && (!self.is_in_flight() || relay.auth().is_pending())
        {
            return self.grace_ends = None;
        }
        let ends = *self.grace_ends.get_or_insert(cx.after(if is_up { GRACE_MS } else { 3 * GRACE_MS }));
        if cx.due("the other relays' answers to a publish", ends) {
            self.is_overdue = true;
            if !is_outbox {
                self.time_out(cx, false, is_up);
            }
        }
    }

    pub fn run_timers(
        &mut self,
        cx: &mut Context,
        relay: &mut Relay,
        frame_bytes: usize,
        timeout_ms: u64,
        is_outbox: bool,
    ) {
        let is_up = relay.is_up(cx);
        match self.progress {
            Progress::Dialing if is_up => self.progress = Progress::Unsent,
            Progress::Dialing if relay.is_about_to_connect(cx) => return,
            Progress::Dialing => self.progress = Progress::Over(PublishStatus::Unreachable),
            Progress::Resting(until) if cx.due("another try of a publish", until) => {
                self.progress = Progress::Unsent
            }
            // A relay may park the event until AUTH, which has its own deadline.
            Progress::Sent | Progress::NeedsAuth if relay.auth().is_pending() => return self.deadline = None,
            _ => {}
        }
        if self.is_unsent() && relay.sizes().refuses(cx.now(), frame_bytes) {
            (self.progress, self.message) = (Progress::Over(PublishStatus::Rejected), TOO_LARGE.into());
        }
        if self.status().is_some() {
            return;
        }
        if matches!(self.progress, Progress::Sent | Progress::NeedsAuth) || !is_up && !is_outbox {
            self.deadline.get_or_insert(cx.after(timeout_ms));
        }
        if self.deadline.take_if(|deadline| cx.due("a relay's answer to a publish", *deadline)).is_some() {
            if self.is_in_flight() {
                relay.auth_mut().suspect_parking(cx);
            }
            self.time_out(cx, is_outbox, is_up);
            self.run_timers(cx, relay, frame_bytes, timeout_ms, is_outbox);
        }
    }

    fn rest(&mut self, cx: &mut Context) {
        self.failures += 1;
        let delay_ms = cx.backoff_ms(self.failures);
        if self.failures > QUICK_RETRIES || self.cuts > SUSPECT_AFTER_CUTS {
            self.later.postpone(cx.now());
        }
        self.progress = Progress::Resting(cx.after(delay_ms).max(self.later.at()));
    }

    /// The relay has had its time. Only the outbox goes on trying.
    fn time_out(&mut self, cx: &mut Context, is_outbox: bool, is_up: bool) {
        self.is_overdue = true;
        match self.progress {
            _ if !is_outbox && (is_up || self.was_sent) => {
                self.progress = Progress::Over(PublishStatus::Unanswered)
            }
            _ if !is_outbox => self.progress = Progress::Over(PublishStatus::Unreachable),
            Progress::Sent if self.failures == 0 => (self.progress, self.failures) = (Progress::Unsent, 1),
            Progress::Sent | Progress::NeedsAuth => self.rest(cx),
            _ => {}
        }
    }

    /// Takes the relay's OK.
    pub fn handle_verdict(
        &mut self,
        cx: &mut Context,
        relay: &Relay,
        is_accepted: bool,
        text: &str,
        is_outbox: bool,
    ) {
        self.is_unanswered = false;
        if !(self.is_in_flight() || is_accepted && self.was_sent) {
            return;
        }
        let (refusal, message): (_, String) = (Refusal::of(text), text.chars().take(1000).collect());
        // Words with no known prefix are final once they come a second time.
        let may_pass = refusal == Refusal::Error
            || refusal == Refusal::Passing && (self.failures == 0 || self.message != message);
        (self.message, self.cuts) = (message, 0);
        match refusal {
            _ if is_accepted || refusal == Refusal::Duplicate => {
                self.progress = Progress::Over(PublishStatus::Accepted)
            }
            Refusal::NeedsAuth if relay.auth().dead_end(text).is_none() => {
                self.progress = Progress::NeedsAuth
            }
            Refusal::NeedsAuth if is_outbox && relay.auth().may_be_answered_later() => {
                self.is_overdue = true;
                self.rest(cx);
            }
            Refusal::TooFast { .. } => self.progress = Progress::Unsent,
            _ if is_outbox && may_pass => self.rest(cx),
            _ => self.progress = Progress::Over(PublishStatus::Rejected),
        }
    }

    /// Returns whether the news changed it.
    pub fn handle_news(&mut self, cx: &mut Context, news: RelayNews) -> bool {
        match (news, self.progress) {
            (RelayNews::Cut, Progress::Sent | Progress::Unsent) if self.is_unanswered => {
                (self.cuts, self.is_unanswered) = (self.cuts + 1, false);
                if self.cuts > SUSPECT_AFTER_CUTS {
                    self.rest(cx);
                }
            }
            (RelayNews::AnswersLost, Progress::Sent | Progress::NeedsAuth)
            | (RelayNews::AuthDeclined, Progress::NeedsAuth)
            | (RelayNews::Resumed, Progress::Resting(_)) => self.progress = Progress::Unsent,
            _ => return false,
        }
        true
    }
}

/// Something that concerns every event on its way to one relay.
#[derive(Clone, Copy)]
pub(crate) enum RelayNews {
    /// The connection has failed, perhaps over one of the events in flight.
    Cut,
    /// No answer will come for what has been sent.
    AnswersLost,
    /// The app's policy does not let AUTH begin.
    AuthDeclined,
    /// The app has called `resume()` or set a signer, so the relay may now take what it refused.
    Resumed,
}
