//! A publish from the app's call to its result.

use super::Nostr;
use super::event::Event;
use super::relay::Relay;
use super::sending::{Delivery, Status};
use super::signer::{SIGN_TIMEOUT_MS, read_signed};
use crate::connection::LinkId;
use crate::delivery::WriteId;
use crate::error::{Error, ErrorCode, Result};
use crate::io::{Answer, CallId, RequestId};
use crate::json::{Field, Fields, Json, Object, array, quote};
use crate::protocol::{Context, Immediate};

/// How long the outbox keeps an event for a relay that neither takes nor refuses it.
const EXPIRY_MS: u64 = 7 * 86_400_000;
/// After a long time off, or a step of the clock, the relays still get this long.
const LAST_CHANCE_MS: u64 = 600_000;

/// A publish before its event is signed.
pub(super) struct Draft {
    pub request: RequestId,
    pub call: CallId,
    deadline: u64,
    options: PublishOptions,
}

#[derive(Clone)]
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

pub(super) struct Publish {
    pub event: Event,
    options: PublishOptions,
    pub deliveries: Vec<Delivery>,
    /// The monotonic time at which this run took it on.
    begun_at: u64,
    /// How many relays' answers the outbox has on record.
    stored_answers: usize,
}

impl Publish {
    fn new(cx: &Context, event: Event, options: &PublishOptions, answers: Vec<Delivery>) -> Self {
        let (options, begun_at) = (options.clone(), cx.io.now.monotonic_ms);
        Self { event, options, stored_answers: answers.len(), deliveries: answers, begun_at }
    }

    pub fn is_outbox(&self) -> bool {
        self.options.outbox
    }

    pub fn timeout_ms(&self) -> u64 {
        self.options.timeout_ms
    }

    /// Whether the call itself named this relay and still needs it, which keeps it connected.
    pub fn names(&self, link: LinkId) -> bool {
        self.options.relays.is_some() && self.deliveries.iter().any(|delivery| delivery.is_open_on(link))
    }

    fn has(&self, status: Status) -> bool {
        self.deliveries.iter().any(|delivery| delivery.status() == Some(status))
    }

    fn answers(&self) -> impl Iterator<Item = &Delivery> {
        self.deliveries.iter().filter(|it| matches!(it.status(), Some(Status::Accepted | Status::Rejected)))
    }

    /// The client's relays may change while an event sits in the outbox.
    pub fn follow(&mut self, relay: &Relay) {
        if !self.options.outbox || self.options.relays.is_some() || !relay.is_default {
            return;
        }
        match self.deliveries.iter_mut().find(|delivery| delivery.url() == &*relay.url) {
            Some(delivery) => delivery.move_to(relay.link),
            None => self.deliveries.push(Delivery::new(relay, false)),
        }
    }

    /// What the outbox stores.
    fn body(&self) -> String {
        let relays = self.options.relays.as_ref().map(|urls| array(urls.iter().map(|url| quote(url))));
        let answers = array(self.answers().map(|delivery| delivery.to_json(Status::Queued)));
        let body = Object::new()
            .raw("event", &self.event.json)
            .maybe_raw("relays", relays.as_deref())
            .number("timeoutMs", self.options.timeout_ms)
            .flag("outbox", self.options.outbox);
        body.raw("answers", &answers).end()
    }

    /// `otherwise` is the status of each relay that has not answered.
    fn result(&self, otherwise: Status) -> String {
        Object::new()
            .raw("event", &self.event.json)
            .flag("accepted", self.has(Status::Accepted))
            .flag("queued", otherwise == Status::Queued && !self.has(Status::Accepted))
            .raw("relays", &array(self.deliveries.iter().map(|delivery| delivery.to_json(otherwise))))
            .end()
    }

    fn is_expired(&self, cx: &mut Context, write: WriteId) -> bool {
        let Some(stored_at) = cx.writes.stored_at(write) else { return false };
        let left_ms = (stored_at + EXPIRY_MS).saturating_sub(cx.io.now.wall_ms);
        cx.io.due(cx.io.now.after(left_ms).max(self.begun_at + LAST_CHANCE_MS))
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
        self.make_room(cx)?;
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

    /// Events that wait only for a dead relay must not keep new ones out.
    fn make_room(&mut self, cx: &mut Context) -> Result<()> {
        let Err(error) = cx.writes.check_room(self.drafts.len()) else { return Ok(()) };
        let is_spare = |(write, publish): &(WriteId, &Publish)| {
            publish.has(Status::Accepted) && publish.is_outbox() && !cx.writes.has_caller(*write)
        };
        let (write, publish) = self.publishes.iter().find(is_spare).ok_or(error)?;
        cx.writes.finish(&mut cx.io, write, Ok(publish.result(Status::Unreachable)));
        self.publishes.remove(write);
        Ok(())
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
        let publish = Publish::new(cx, event, options, Vec::new());
        let write = cx.add_write(request, publish.event.id.clone(), publish.body(), options.outbox)?;
        self.begin_publish(cx, write, publish);
        Ok(())
    }

    /// Sending an event twice is harmless, so an earlier run's goes to each relay whose answer is not stored.
    pub(super) fn adopt_publish(&mut self, cx: &mut Context, write: WriteId) -> Result<()> {
        let body = cx.writes.body(write).unwrap_or_default().to_owned();
        let mut fields = Fields::parse(&body)?;
        let event = fields.take("event");
        let event = Event::read(event.value.unwrap_or(Json::NULL)).map_err(|cause| event.wrong(cause))?;
        let answers = fields.take("answers").list().iter().map(Delivery::read).collect::<Result<_>>()?;
        let publish = Publish::new(cx, event, &PublishOptions::read(&mut fields)?, answers);
        self.begin_publish(cx, write, publish);
        Ok(())
    }

    fn begin_publish(&mut self, cx: &mut Context, write: WriteId, mut publish: Publish) {
        let known = self.relays.ids();
        let is_answered = |url: &str| publish.deliveries.iter().any(|delivery| delivery.url() == url);
        let named = publish.options.relays.iter().flatten();
        named.filter(|url| !is_answered(url)).for_each(|url| _ = self.ensure_relay(cx, url));
        let is_chosen = |relay: &&Relay| match &publish.options.relays {
            _ if is_answered(&relay.url) => false,
            Some(urls) => urls.iter().any(|url| **url == *relay.url),
            None => relay.is_default,
        };
        let delivery = |relay: &Relay| {
            Delivery::new(relay, known.contains(&relay.link) && !relay.is_up(cx) && !publish.options.outbox)
        };
        let deliveries: Vec<_> = self.relays.values().filter(is_chosen).map(delivery).collect();
        publish.deliveries.extend(deliveries);
        self.publishes.insert(write, publish);
    }

    pub(super) fn settle_publishes(&mut self, cx: &mut Context) {
        for draft in self.drafts.extract_if(.., |draft| cx.io.due(draft.deadline)).collect::<Vec<_>>() {
            cx.io.abort(draft.call);
            cx.io.done(draft.request, Err(Error::new(ErrorCode::Timeout, "the signer did not answer")));
        }
        for write in self.publishes.ids() {
            let Some(publish) = self.publishes.get_mut(write) else { continue };
            let relay_of = |delivery: &Delivery| {
                self.relays.get(delivery.link()).filter(|_| delivery.status().is_none())
            };
            let answers = publish.answers().count();
            // An event that no relay has answered waits in the outbox for one to be added.
            let is_settled = publish.deliveries.iter().all(|delivery| relay_of(delivery).is_none())
                && (answers > 0 || !publish.is_outbox());
            if is_settled || cx.writes.body(write).is_none() || publish.is_expired(cx, write) {
                cx.writes.finish(&mut cx.io, write, Ok(publish.result(Status::Unreachable)));
                self.publishes.remove(write);
                cx.io.replan = true;
                continue;
            }
            if !publish.is_outbox() || !cx.is_write_ready(write) {
                continue;
            }
            let is_accepted = publish.has(Status::Accepted);
            let mut holds_call = |delivery: &Delivery| {
                relay_of(delivery).is_some_and(|relay| match relay.is_up(cx) {
                    true => delivery.may_answer_soon(is_accepted),
                    false => answers > 0 && relay.is_about_to_connect(cx),
                })
            };
            if publish.deliveries.iter().any(&mut holds_call) && cx.writes.has_caller(write) {
                continue;
            }
            if cx.writes.has_caller(write) {
                cx.writes.answer_early(&mut cx.io, write, Ok(publish.result(Status::Queued)));
            }
            if std::mem::replace(&mut publish.stored_answers, answers) != answers {
                cx.revise_write(write, publish.body());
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
                    cx.writes.cancel(&mut cx.io, write, Ok(publish.result(Status::Unanswered)))
                }
                Some(publish) if !publish.is_outbox() => {
                    cx.writes.finish(&mut cx.io, write, Ok(publish.result(Status::Unanswered)))
                }
                _ => {}
            }
        }
    }
}
