//! Sending an event to relays and collecting their OKs.

use std::sync::Arc;

use super::Nostr;
use super::event::Event;
use super::message::Refusal;
use super::relay::{AtRelay, Relay};
use super::signer::{SIGN_TIMEOUT_MS, read_signed};
use crate::connection::LinkId;
use crate::delivery::WriteId;
use crate::error::{Error, ErrorCode, Result};
use crate::io::{Answer, CallId, RequestId};
use crate::json::{Field, Fields, Json, Object, array, quote};
use crate::protocol::{Context, Immediate};

/// A publish before its event is signed.
pub(super) struct Draft {
    pub request: RequestId,
    pub call: CallId,
    deadline: u64,
    options: PublishOptions,
}

struct PublishOptions {
    relays: Option<Vec<String>>,
    timeout_ms: u64,
    outbox: bool,
}

impl PublishOptions {
    fn read(options: &mut Fields) -> Result<Self> {
        Ok(Self {
            relays: super::read_relays(&options.take("relays"))?,
            timeout_ms: options.take("timeoutMs").millis(1, 10_000)?,
            outbox: options.take("outbox").flag(false)?,
        })
    }
}

#[derive(PartialEq, Eq)]
enum Progress {
    /// The relay's first dial is under way, and is given a moment.
    Dialing,
    Unsent,
    Sent,
    NeedsAuth,
    /// The status and the relay's text.
    Over(&'static str, String),
}

struct Delivery {
    link: LinkId,
    url: Arc<str>,
    progress: Progress,
    /// Set from the first send, or while the relay is not connected. Pacing does not count.
    deadline: Option<u64>,
    /// On any connection, so the relay may have the event.
    was_sent: bool,
}

impl Delivery {
    fn new(relay: &Relay, progress: Progress) -> Self {
        Self { link: relay.link, url: relay.url.clone(), progress, deadline: None, was_sent: false }
    }
}

pub(super) struct Publish {
    event: Event,
    timeout_ms: u64,
    outbox: bool,
    has_own_relays: bool,
    deliveries: Vec<Delivery>,
}

impl Publish {
    /// Whether the call itself named this relay, which keeps it connected.
    pub fn names(&self, link: LinkId) -> bool {
        self.has_own_relays && self.uses(link)
    }

    fn uses(&self, link: LinkId) -> bool {
        self.deliveries.iter().any(|delivery| delivery.link == link)
    }

    fn is_answered(&self) -> bool {
        self.deliveries
            .iter()
            .any(|delivery| matches!(delivery.progress, Progress::Over("accepted" | "rejected", _)))
    }

    fn reopen(&mut self, link: LinkId) {
        self.deliveries
            .iter_mut()
            .filter(|delivery| delivery.link == link)
            .for_each(|delivery| delivery.progress = Progress::Unsent);
    }

    /// The client's relays may change while an event sits in the outbox.
    fn follow(&mut self, relay: &Relay) {
        if self.outbox && !self.has_own_relays && relay.is_default && !self.uses(relay.link) {
            self.deliveries.push(Delivery::new(relay, Progress::Unsent));
        }
    }

    fn result(&self, unanswered: &'static str) -> String {
        let relays = self.deliveries.iter().map(|delivery| {
            let (status, message) = match &delivery.progress {
                Progress::Over(status, message) => (*status, message.as_str()),
                _ if delivery.was_sent && unanswered == "unreachable" => ("unanswered", ""),
                _ => (unanswered, ""),
            };
            Object::new().text("relay", &delivery.url).text("status", status).text("message", message).end()
        });
        Object::new()
            .raw("event", &self.event.json)
            .flag(
                "accepted",
                self.deliveries
                    .iter()
                    .any(|delivery| matches!(delivery.progress, Progress::Over("accepted", _))),
            )
            .flag("queued", unanswered == "queued")
            .raw("relays", &array(relays))
            .end()
    }
}

/// Checked before the signer is asked, which may prompt a person.
fn read_tags<'a>(field: &Field<'a>) -> Result<&'a str> {
    let items = |field: &Field<'a>| match field.value.and_then(Json::items) {
        Some(_) => Ok(field.list()),
        None => Err(field.wrong("must be a list")),
    };
    let Some(tags) = field.value else { return Ok("[]") };
    for tag in items(field)? {
        items(&tag)?.into_iter().try_for_each(|part| part.required()?.text().map(drop))?;
    }
    Ok(tags.raw())
}

impl Nostr {
    pub(super) fn publish(&mut self, cx: &mut Context, request: RequestId, mut args: Fields) -> Immediate {
        let mut given = args.take("options").object()?.at_root();
        let options = PublishOptions::read(&mut given)?;
        given.finish()?;
        let event = args.take("event").required()?;
        let mut fields = event.object()?;
        self.check_connected(cx, &options)?;
        if fields.take("sig").is_set() {
            let read = Event::read(event.value.unwrap_or(Json::NULL));
            let event = read.map_err(|cause| event.wrong(&["is not a Nostr event: ", cause].concat()))?;
            self.queue_publish(cx, request, event, &options)?;
        } else if self.options.has_signer {
            let template = Object::new()
                .maybe_number("kind", fields.take("kind").required()?.integer(0, 65_535)?)
                .number(
                    "created_at",
                    super::filter::read_time(&fields.take("created_at"))?.unwrap_or(cx.io.now.unix_seconds()),
                )
                .raw("tags", read_tags(&fields.take("tags"))?)
                .text("content", &fields.take("content").text()?.unwrap_or_default());
            let (call, deadline) =
                (cx.io.call_function("sign", template.end()), cx.io.deadline(SIGN_TIMEOUT_MS));
            self.drafts.push(Draft { request, call, deadline, options });
        } else {
            return Err(event.wrong("has no sig; sign it, or pass a `signer` to connect"));
        }
        Ok(None)
    }

    /// A relay that only this call names is dialled for it, so only known ones can be down.
    fn check_connected(&self, cx: &Context, options: &PublishOptions) -> Result<()> {
        let may_work = |url: &String| {
            self.relays.values().find(|relay| *relay.url == **url).map_or(!cx.paused, |relay| relay.is_up(cx))
        };
        let connected = match &options.relays {
            Some(urls) => urls.iter().any(may_work),
            None => self.relays.values().any(|relay| relay.is_default && relay.is_up(cx)),
        };
        if connected || options.outbox {
            return Ok(());
        }
        let message =
            "no relay is connected; await client.connected(), or pass outbox: true to send it later";
        Err(Error::new(ErrorCode::NotConnected, message))
    }

    pub(super) fn handle_signed_draft(&mut self, cx: &mut Context, draft: &Draft, answer: Answer) {
        if let Err(error) =
            read_signed(answer).and_then(|event| self.queue_publish(cx, draft.request, event, &draft.options))
        {
            cx.io.done(draft.request, Err(error));
        }
    }

    fn queue_publish(
        &mut self,
        cx: &mut Context,
        request: RequestId,
        event: Event,
        options: &PublishOptions,
    ) -> Result<()> {
        let relays = options.relays.as_ref().map(|urls| array(urls.iter().map(|url| quote(url))));
        let body = Object::new()
            .raw("event", &event.json)
            .maybe_raw("relays", relays.as_deref())
            .number("timeoutMs", options.timeout_ms)
            .flag("outbox", options.outbox);
        let write = cx.add_write(request, event.id.clone(), body.end(), options.outbox)?;
        self.begin_publish(cx, write, event, options);
        Ok(())
    }

    /// Sending an event twice is harmless, so an earlier run's is simply sent.
    pub(super) fn adopt_publish(&mut self, cx: &mut Context, write: WriteId) -> Result<()> {
        let body = cx.writes.body(write).unwrap_or_default().to_owned();
        let mut fields = Fields::parse(&body)?;
        let event = fields.take("event");
        let event = Event::read(event.value.unwrap_or(Json::NULL)).map_err(|cause| event.wrong(cause))?;
        self.begin_publish(cx, write, event, &PublishOptions::read(&mut fields)?);
        Ok(())
    }

    fn begin_publish(&mut self, cx: &mut Context, write: WriteId, event: Event, options: &PublishOptions) {
        let known = self.relays.ids();
        options.relays.iter().flatten().for_each(|url| _ = self.ensure_relay(cx, url));
        let chosen = self.relays.values().filter(|relay| match &options.relays {
            Some(urls) => urls.iter().any(|url| **url == *relay.url),
            None => relay.is_default,
        });
        let deliveries = chosen.map(|relay| {
            let is_down = known.contains(&relay.link) && !relay.is_up(cx) && !options.outbox;
            Delivery::new(relay, if is_down { Progress::Dialing } else { Progress::Unsent })
        });
        let publish = Publish {
            event,
            timeout_ms: options.timeout_ms,
            outbox: options.outbox,
            has_own_relays: options.relays.is_some(),
            deliveries: deliveries.collect(),
        };
        self.publishes.insert(write, publish);
    }

    pub(super) fn settle_publishes(&mut self, cx: &mut Context) {
        for draft in self.drafts.extract_if(.., |draft| cx.io.due(draft.deadline)).collect::<Vec<_>>() {
            cx.io.abort(draft.call);
            cx.io.done(draft.request, Err(Error::new(ErrorCode::Timeout, "the signer did not answer")));
        }
        for write in self.publishes.ids() {
            let Some(publish) = self.publishes.get_mut(write) else { continue };
            let is_over = |delivery: &Delivery| matches!(delivery.progress, Progress::Over(..));
            let is_up =
                |delivery: &Delivery| self.relays.get(delivery.link).is_some_and(|relay| relay.is_up(cx));
            let is_dialing = |delivery: &Delivery| {
                cx.links
                    .get(delivery.link)
                    .is_some_and(|link| link.attempt == 0 && link.dialing_since().is_some())
            };
            let is_gone = |delivery: &Delivery| self.relays.get(delivery.link).is_none();
            let finished = match publish.outbox {
                true => {
                    publish.is_answered()
                        && publish.deliveries.iter().all(|d| is_over(d) || !is_up(d) && !is_dialing(d))
                }
                false => publish.deliveries.iter().all(|delivery| is_over(delivery) || is_gone(delivery)),
            };
            let is_stalled = publish.outbox && !publish.deliveries.iter().any(is_up);
            if finished || cx.writes.body(write).is_none() {
                cx.writes.finish(&mut cx.io, write, Ok(publish.result("unreachable")));
                self.publishes.remove(write);
                cx.io.replan = true;
            } else if is_stalled && cx.is_write_ready(write) {
                cx.writes.answer_early(&mut cx.io, write, Ok(publish.result("queued")));
            }
        }
    }

    /// With no request, the client is closing, and what is in the outbox stays there.
    pub(super) fn cancel_publishes(&mut self, cx: &mut Context, request: Option<RequestId>) {
        for draft in
            self.drafts.extract_if(.., |draft| request.is_none_or(|request| request == draft.request))
        {
            cx.io.abort(draft.call);
            cx.io.done(draft.request, Err(request.map_or_else(Error::closed, |_| Error::cancelled())));
        }
        let writes = request
            .map_or(self.publishes.ids(), |request| cx.writes.of_caller(request).into_iter().collect());
        for write in writes {
            match self.publishes.remove(write) {
                Some(publish) if request.is_some() => {
                    cx.writes.cancel(&mut cx.io, write, Ok(publish.result("unanswered")))
                }
                Some(publish) if !publish.outbox => {
                    cx.writes.finish(&mut cx.io, write, Ok(publish.result("unanswered")))
                }
                _ => {}
            }
        }
    }
}

impl AtRelay<'_> {
    fn deliveries(&mut self) -> impl Iterator<Item = (&Event, &mut Delivery)> {
        let link = self.relay.link;
        self.publishes.values_mut().filter_map(move |publish| {
            let delivery = publish.deliveries.iter_mut().find(|delivery| delivery.link == link)?;
            (!matches!(delivery.progress, Progress::Over(..))).then_some((&publish.event, delivery))
        })
    }

    pub fn tick_publishes(&mut self) {
        let is_up = self.relay.is_up(self.cx);
        // What was loaded from the outbox is older than a write made during the load, whatever its id.
        let (loaded, made): (Vec<_>, Vec<_>) =
            self.publishes.ids().into_iter().partition(|write| self.cx.writes.is_restored(*write));
        for write in loaded.into_iter().chain(made) {
            let Some(publish) = self.publishes.get_mut(write) else { continue };
            publish.follow(self.relay);
            let open = |delivery: &&mut Delivery| {
                delivery.link == self.relay.link && !matches!(delivery.progress, Progress::Over(..))
            };
            let Some(delivery) = publish.deliveries.iter_mut().find(open) else { continue };
            if delivery.progress == Progress::Dialing {
                if !is_up {
                    if !self.relay.is_about_to_connect(self.cx) {
                        delivery.progress = Progress::Over("unreachable", String::new());
                    }
                    continue;
                }
                delivery.progress = Progress::Unsent;
            }
            // A relay may park the event until AUTH, which has its own deadline.
            if delivery.progress != Progress::Unsent && self.relay.auth.is_pending() {
                delivery.deadline = None;
                continue;
            }
            let sends = is_up
                && delivery.progress == Progress::Unsent
                && self.cx.is_write_ready(write)
                && self.relay.pacer.has_room(&mut self.cx.io);
            let waits_on_relay = sends || delivery.progress != Progress::Unsent || !is_up && !publish.outbox;
            if waits_on_relay && delivery.deadline.is_none() {
                delivery.deadline = Some(self.cx.io.deadline(publish.timeout_ms));
            }
            if sends {
                (delivery.progress, delivery.was_sent) = (Progress::Sent, true);
                let frame = ["[\"EVENT\",", &publish.event.json, "]"].concat();
                self.send_paced(frame);
            } else if delivery.deadline.take_if(|deadline| self.cx.io.due(*deadline)).is_some() {
                self.cx.io.replan = true;
                let status = if is_up || delivery.was_sent { "unanswered" } else { "unreachable" };
                delivery.progress = Progress::Over(status, String::new());
                if publish.outbox && !publish.is_answered() {
                    publish.reopen(self.relay.link);
                    self.cx.writes.answer_early(&mut self.cx.io, write, Ok(publish.result("queued")));
                }
            }
        }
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
        for (_, delivery) in self
            .deliveries()
            .filter(|(event, delivery)| event.id == id && delivery.progress == Progress::Sent)
        {
            delivery.progress = match refusal {
                _ if accepted || refusal == Refusal::Duplicate => Progress::Over("accepted", text.to_owned()),
                Refusal::NeedsAuth if can_auth => Progress::NeedsAuth,
                Refusal::TooFast { .. } => Progress::Unsent,
                _ => Progress::Over("rejected", text.to_owned()),
            };
        }
    }

    pub fn retry_publishes_that_need_auth(&mut self) {
        let refused = self.deliveries().filter(|(_, delivery)| delivery.progress == Progress::NeedsAuth);
        refused.for_each(|(_, delivery)| delivery.progress = Progress::Unsent);
    }

    pub fn retry_unanswered_publishes(&mut self) {
        let begun = self.deliveries().filter(|(_, delivery)| delivery.progress != Progress::Dialing);
        begun.for_each(|(_, delivery)| delivery.progress = Progress::Unsent);
    }
}
