//! One event on its way to one relay.

use std::sync::Arc;

use super::message::Refusal;
use super::publish::Publish;
use super::relay::{AtRelay, Relay};
use crate::connection::{Later, LinkId};
use crate::delivery::WriteId;
use crate::error::Result;
use crate::fingerprint::fingerprint;
use crate::json::{Field, Object};
use crate::protocol::Context;

/// After so many failures the waits grow past the retry policy's, to an hour.
const QUICK_RETRIES: u32 = 6;
/// An event that was in flight when so many connections ended may be their cause. It goes alone,
/// and after one more it waits.
const SUSPECT_AFTER_CUTS: u32 = 2;
const TOO_LARGE: &str = "invalid: the relay closes the connection over a message of this size";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Accepted,
    Rejected,
    Unanswered,
    Unreachable,
    Queued,
}

const STATUSES: [(&str, Status); 5] = [
    ("accepted", Status::Accepted),
    ("rejected", Status::Rejected),
    ("unanswered", Status::Unanswered),
    ("unreachable", Status::Unreachable),
    ("queued", Status::Queued),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    /// The relay's first dial is under way, and is given a moment.
    Dialing,
    Unsent,
    Sent,
    NeedsAuth,
    /// A try has failed, and the next may go at this time.
    Resting(u64),
    Over(Status),
}

pub(super) struct Delivery {
    link: LinkId,
    url: Arc<str>,
    progress: Progress,
    /// The relay's latest words on it.
    message: String,
    /// Set from the first send, or while the relay is not connected. Pacing does not count.
    deadline: Option<u64>,
    /// On any connection, so the relay may have the event.
    was_sent: bool,
    /// The caller has waited for it as long as it should.
    is_overdue: bool,
    failures: u32,
    cuts: u32,
    later: Later,
}

impl Delivery {
    pub fn new(relay: &Relay, is_dialing: bool) -> Self {
        Self::with(
            relay.link,
            relay.url.clone(),
            if is_dialing { Progress::Dialing } else { Progress::Unsent },
        )
    }

    fn with(link: LinkId, url: Arc<str>, progress: Progress) -> Self {
        let (message, deadline, was_sent, is_overdue, failures, cuts, later) = Default::default();
        Self { link, url, progress, message, deadline, was_sent, is_overdue, failures, cuts, later }
    }

    /// Reads an answer as [`Delivery::to_json`] wrote it.
    pub fn read(field: &Field) -> Result<Self> {
        let mut fields = field.object()?;
        let progress = fields.take("status").choice(STATUSES)?.map_or(Progress::Unsent, Progress::Over);
        let message = fields.take("message").text()?.unwrap_or_default();
        Ok(Self { message, ..Self::with(0, fields.take("relay").non_empty_text()?.into(), progress) })
    }

    pub fn to_json(&self, otherwise: Status) -> String {
        let status = match self.status() {
            None if self.was_sent && otherwise == Status::Unreachable => Status::Unanswered,
            status => status.unwrap_or(otherwise),
        };
        let name = STATUSES.iter().find(|named| named.1 == status).map_or("", |named| named.0);
        Object::new().text("relay", &self.url).text("status", name).text("message", &self.message).end()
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

    pub fn status(&self) -> Option<Status> {
        if let Progress::Over(status) = self.progress { Some(status) } else { None }
    }

    pub fn is_open_on(&self, link: LinkId) -> bool {
        self.link == link && self.status().is_none()
    }

    /// Whether the call should wait for it, on a relay that is connected.
    pub fn may_answer_soon(&self, is_accepted_elsewhere: bool) -> bool {
        !(self.is_overdue || is_accepted_elsewhere && self.failures > 0)
    }

    fn rest(&mut self, cx: &mut Context) {
        self.failures += 1;
        let delay_ms = cx.backoff_ms(self.failures);
        if self.failures > QUICK_RETRIES || self.cuts > SUSPECT_AFTER_CUTS {
            self.later.postpone(cx.io.now);
        }
        self.progress = Progress::Resting(cx.io.deadline(delay_ms).max(self.later.at()));
    }

    /// The relay has had its time. Only the outbox goes on trying.
    fn time_out(&mut self, cx: &mut Context, is_outbox: bool, is_up: bool) {
        (self.is_overdue, cx.io.replan) = (true, true);
        match self.progress {
            _ if !is_outbox => {
                self.progress = Progress::Over(if is_up || self.was_sent {
                    Status::Unanswered
                } else {
                    Status::Unreachable
                });
            }
            Progress::Sent if self.failures == 0 => (self.progress, self.failures) = (Progress::Unsent, 1),
            Progress::Sent | Progress::NeedsAuth => self.rest(cx),
            _ => {}
        }
    }
}

impl AtRelay<'_> {
    fn deliveries(&mut self) -> impl Iterator<Item = &mut Delivery> {
        let link = self.relay.link;
        self.publishes
            .values_mut()
            .flat_map(|publish| &mut publish.deliveries)
            .filter(move |it| it.is_open_on(link))
    }

    pub fn tick_publishes(&mut self) {
        // What was loaded from the outbox is older than a write made during the load, whatever its id.
        let (loaded, made): (Vec<_>, Vec<_>) =
            self.publishes.ids().into_iter().partition(|write| self.cx.writes.is_restored(*write));
        let in_flight =
            || self.publishes.values().flat_map(|it| &it.deliveries).filter(|it| it.link == self.relay.link);
        let mut most_cuts = in_flight().filter(|it| it.progress == Progress::Sent).map(|it| it.cuts).max();
        for write in loaded.into_iter().chain(made) {
            let cuts = self.tick_delivery(write, most_cuts);
            most_cuts = most_cuts.max(cuts);
        }
    }

    /// `most_cuts` is that of the events in flight, if there are any. Returns its own if it is sent.
    fn tick_delivery(&mut self, write: WriteId, most_cuts: Option<u32>) -> Option<u32> {
        let (is_up, publish) = (self.relay.is_up(self.cx), self.publishes.get_mut(write)?);
        publish.follow(self.relay);
        let (is_outbox, timeout_ms) = (publish.is_outbox(), publish.timeout_ms());
        let Publish { event, deliveries, .. } = publish;
        let delivery = deliveries.iter_mut().find(|delivery| delivery.is_open_on(self.relay.link))?;
        match delivery.progress {
            Progress::Dialing if is_up => delivery.progress = Progress::Unsent,
            Progress::Dialing if self.relay.is_about_to_connect(self.cx) => return None,
            Progress::Dialing => delivery.progress = Progress::Over(Status::Unreachable),
            Progress::Resting(until) if self.cx.io.due(until) => delivery.progress = Progress::Unsent,
            // A relay may park the event until AUTH, which has its own deadline.
            Progress::Sent | Progress::NeedsAuth if self.relay.auth.is_pending() => {
                delivery.deadline = None;
                return None;
            }
            _ => {}
        }
        let frame_bytes = event.json.len() + r#"["EVENT",]"#.len();
        if delivery.progress == Progress::Unsent && self.relay.sizes.refuses(self.cx.io.now, frame_bytes) {
            (delivery.progress, delivery.message) = (Progress::Over(Status::Rejected), TOO_LARGE.into());
        }
        if delivery.status().is_some() {
            return None;
        }
        let must_wait = most_cuts.is_some_and(|cuts| cuts.max(delivery.cuts) >= SUSPECT_AFTER_CUTS);
        let sends = is_up
            && delivery.progress == Progress::Unsent
            && !must_wait
            && self.cx.is_write_ready(write)
            && self.relay.pacer.has_room(&mut self.cx.io);
        let is_in_flight = matches!(delivery.progress, Progress::Sent | Progress::NeedsAuth);
        if (sends || is_in_flight || !is_up && !is_outbox) && delivery.deadline.is_none() {
            delivery.deadline = Some(self.cx.io.deadline(timeout_ms));
        }
        if sends {
            (delivery.progress, delivery.was_sent) = (Progress::Sent, true);
            let (cuts, key, frame) =
                (delivery.cuts, fingerprint(&event.id), ["[\"EVENT\",", &event.json, "]"].concat());
            self.send_paced(key, frame);
            self.cx.io.replan = true;
            return Some(cuts);
        }
        if delivery.deadline.take_if(|deadline| self.cx.io.due(*deadline)).is_some() {
            if delivery.progress == Progress::Sent {
                self.relay.auth.suspect_parking(&mut self.cx.io);
            }
            delivery.time_out(self.cx, is_outbox, is_up);
        }
        None
    }

    pub fn handle_publish_verdict(&mut self, id: &str, accepted: bool, text: &str) {
        let refusal = Refusal::of(text);
        match refusal {
            _ if accepted => {}
            Refusal::TooFast { wait_ms } => self.relay.pacer.slow_down(&mut self.cx.io, wait_ms),
            Refusal::NeedsAuth => self.relay.auth.demand(),
            _ => {}
        }
        let can_auth = self.relay.auth.dead_end(self.options.has_signer, text).is_none();
        let may_sign_in = self.relay.auth.may_be_answered_later();
        let message: String = text.chars().take(1000).collect();
        for publish in self.publishes.values_mut().filter(|publish| publish.event.id == id) {
            let is_outbox = publish.is_outbox();
            let is_answered = |it: &&mut Delivery| {
                it.is_open_on(self.relay.link) && (it.progress == Progress::Sent || accepted && it.was_sent)
            };
            let Some(delivery) = publish.deliveries.iter_mut().find(is_answered) else { continue };
            // Words with no known prefix are final once they come a second time.
            let may_pass = refusal == Refusal::Error
                || refusal == Refusal::Passing && (delivery.failures == 0 || delivery.message != message);
            (delivery.message, delivery.cuts) = (message.clone(), 0);
            match refusal {
                _ if accepted || refusal == Refusal::Duplicate => {
                    delivery.progress = Progress::Over(Status::Accepted)
                }
                Refusal::NeedsAuth if can_auth => delivery.progress = Progress::NeedsAuth,
                Refusal::NeedsAuth if is_outbox && may_sign_in => {
                    delivery.is_overdue = true;
                    delivery.rest(self.cx);
                }
                Refusal::TooFast { .. } => delivery.progress = Progress::Unsent,
                _ if is_outbox && may_pass => delivery.rest(self.cx),
                _ => delivery.progress = Progress::Over(Status::Rejected),
            }
        }
    }

    /// The connection has failed, perhaps over one of the events in flight.
    pub fn count_cut_publishes(&mut self) {
        let deliveries = self.publishes.values_mut().flat_map(|publish| &mut publish.deliveries);
        for delivery in deliveries.filter(|it| it.link == self.relay.link && it.progress == Progress::Sent) {
            delivery.cuts += 1;
            if delivery.cuts > SUSPECT_AFTER_CUTS {
                delivery.rest(self.cx);
            }
        }
    }

    pub fn retry_publishes_that_need_auth(&mut self) {
        let refused = self.deliveries().filter(|delivery| delivery.progress == Progress::NeedsAuth);
        refused.for_each(|delivery| delivery.progress = Progress::Unsent);
    }

    /// Ends every wait, because the relay may now take what it refused.
    pub fn retry_resting_publishes(&mut self) {
        let resting = self.deliveries().filter(|delivery| matches!(delivery.progress, Progress::Resting(_)));
        resting.for_each(|delivery| delivery.progress = Progress::Unsent);
    }

    pub fn retry_unanswered_publishes(&mut self) {
        let begun =
            self.deliveries().filter(|it| matches!(it.progress, Progress::Sent | Progress::NeedsAuth));
        begun.for_each(|delivery| delivery.progress = Progress::Unsent);
    }
}
