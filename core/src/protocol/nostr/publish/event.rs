//! One signed event, with its attempt on each relay: when its caller is answered, and when it is over.

use super::attempt::Attempt;
use super::request::Terms;
use crate::api::nostr::{PublishOptions, PublishResult, PublishStatus, RelayResult};
use crate::api::{Error, Now, Response, Result, WaitingWrite};
use crate::collections::{Table, fingerprint};
use crate::json::{RawJson, to_json};
use crate::protocol::nostr::relay::Relay;
use crate::protocol::nostr::wire::Event;
use crate::protocol::seam::Context;
use crate::runtime::{LinkId, WriteId};
use crate::storage::stored::{nostr as stored, read_body};

/// How long the outbox keeps an event for a relay that neither takes nor refuses it.
const EXPIRY_MS: u64 = 7 * 86_400_000;
/// After a long time off, or a step of the clock, the relays still get this long.
const LAST_CHANCE_MS: u64 = 600_000;

pub(super) struct Publish {
    id: String,
    json: String,
    terms: Terms,
    attempts: Vec<Attempt>,
    /// The monotonic time at which this run took it on.
    begun_at: u64,
    /// How many relays' answers the outbox has on record.
    stored_answers: usize,
    /// The fingerprint of what the list of the outbox last showed.
    shown: u128,
}

impl Publish {
    pub fn new(now: Now, Event { id, json, .. }: Event, terms: Terms) -> Self {
        Self {
            id,
            json,
            terms,
            attempts: Vec::new(),
            begun_at: now.monotonic_ms,
            stored_answers: 0,
            shown: 0,
        }
    }

    /// Sending an event twice is harmless, so an earlier run's goes to each relay whose answer is not stored.
    pub fn restore(now: Now, body: &str) -> Result<Self> {
        let stored::Publish { event, relays, timeout_ms, outbox, answers } = read_body(body)?;
        let event = Event::read(event.view()).map_err(|cause| Error::invalid("event", cause))?;
        let publish =
            Self::new(now, event, Terms::check(PublishOptions { relays, timeout_ms, outbox, wait: false })?);
        Ok(Self {
            stored_answers: answers.len(),
            attempts: answers.into_iter().map(Attempt::restore).collect(),
            ..publish
        })
    }

    /// What the outbox stores.
    pub fn body(&self) -> String {
        to_json(&stored::Publish {
            event: RawJson::trusted(self.json.clone()),
            relays: self.terms.relays.clone(),
            timeout_ms: Some(self.terms.timeout_ms),
            outbox: self.terms.is_outbox,
            answers: self.answers().map(|attempt| attempt.result(PublishStatus::Queued)).collect(),
        })
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    pub fn frame(&self) -> String {
        ["[\"EVENT\",", &self.json, "]"].concat()
    }

    pub fn attempts(&self) -> &[Attempt] {
        &self.attempts
    }

    /// Its attempt on a relay that has not answered.
    pub fn open_attempt(&mut self, link: LinkId) -> Option<&mut Attempt> {
        self.attempts.iter_mut().find(|attempt| attempt.link() == link && attempt.status().is_none())
    }

    fn has_tried(&self, url: &str) -> bool {
        self.attempts.iter().any(|attempt| attempt.url() == url)
    }

    /// The relays that the call named, and that have not answered an earlier run.
    pub fn untried_relays(&self) -> impl Iterator<Item = &String> {
        self.terms.relays.iter().flatten().filter(|url| !self.has_tried(url))
    }

    /// Chooses its relays. `known` were there before it, so they may be down.
    pub fn begin(&mut self, cx: &Context, relays: &Table<Relay>, known: &[LinkId]) {
        for relay in relays.values() {
            let is_named = |urls: &Vec<String>| urls.iter().any(|url| **url == **relay.url());
            if self.terms.relays.as_ref().map_or(relay.is_default(), is_named) && !self.has_tried(relay.url())
            {
                let is_dialing = known.contains(&relay.link()) && !relay.is_up(cx) && !self.terms.is_outbox;
                self.attempts.push(Attempt::new(relay, is_dialing));
            }
        }
    }

    pub fn is_accepted(&self) -> bool {
        self.attempts.iter().any(|attempt| attempt.status() == Some(PublishStatus::Accepted))
    }

    fn answers(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.iter().filter(|attempt| {
            matches!(attempt.status(), Some(PublishStatus::Accepted | PublishStatus::Rejected))
        })
    }

    /// `otherwise` is the status of each relay that has not answered.
    pub fn result(&self, otherwise: PublishStatus) -> Response {
        Response::Published(PublishResult {
            event: RawJson::trusted(self.json.clone()),
            accepted: self.is_accepted(),
            queued: otherwise == PublishStatus::Queued && !self.is_accepted(),
            relays: self.attempts.iter().map(|attempt| attempt.result(otherwise)).collect(),
        })
    }

    pub fn run_timers(&mut self, cx: &mut Context, relays: &mut Table<Relay>) {
        // The client's relays may change while an event sits in the outbox.
        for relay in relays
            .values()
            .filter(|relay| relay.is_default() && self.terms.is_outbox && self.terms.relays.is_none())
        {
            match self.attempts.iter_mut().find(|attempt| attempt.url() == &**relay.url()) {
                Some(attempt) => attempt.move_to(relay.link()),
                None => self.attempts.push(Attempt::new(relay, false)),
            }
        }
        let frame_bytes = self.json.len() + r#"["EVENT",]"#.len();
        for attempt in &mut self.attempts {
            if let Some(relay) = relays.get_mut(attempt.link()) {
                attempt.run_timers(cx, relay, frame_bytes, self.terms.timeout_ms, self.terms.is_outbox);
            }
        }
        if self.is_accepted() {
            for attempt in &mut self.attempts {
                relays.get(attempt.link()).inspect(|relay| attempt.hurry(cx, relay, self.terms.is_outbox));
            }
        }
    }

    fn states(&self) -> (Vec<RelayResult>, bool) {
        let relays = self.attempts.iter().map(|attempt| attempt.result(PublishStatus::Queued)).collect();
        (relays, self.is_accepted() || self.attempts.iter().any(Attempt::was_sent))
    }

    pub fn describe(&self, entry: &mut WaitingWrite) {
        let (relays, sent) = self.states();
        (entry.event, entry.relays, entry.sent) =
            (Some(RawJson::trusted(self.json.clone())), Some(relays), sent);
    }

    /// Whether its description has changed since this was last asked.
    pub fn has_news(&mut self) -> bool {
        let shown = fingerprint(to_json(&self.states()));
        std::mem::replace(&mut self.shown, shown) != shown
    }

    /// Each attempt that can still be answered, with its relay.
    fn open_attempts<'a>(
        &'a self,
        relays: &'a Table<Relay>,
    ) -> impl Iterator<Item = (&'a Attempt, &'a Relay)> {
        let open = self.attempts.iter().filter(|attempt| attempt.status().is_none());
        open.filter_map(|attempt| Some((attempt, relays.get(attempt.link())?)))
    }

    pub fn is_over(&self, cx: &mut Context, relays: &Table<Relay>, stored_at: Option<u64>) -> bool {
        // An event that no relay has answered waits in the outbox for one to be added.
        let is_settled = self.open_attempts(relays).next().is_none()
            && (self.answers().next().is_some() || !self.terms.is_outbox);
        is_settled || stored_at.is_some_and(|stored_at| self.is_expired(cx, stored_at))
    }

    fn is_expired(&self, cx: &mut Context, stored_at: u64) -> bool {
        let left_ms = (stored_at + EXPIRY_MS).saturating_sub(cx.now().wall_ms);
        cx.due("the expiry of a publish", cx.after(left_ms).max(self.begun_at + LAST_CHANCE_MS))
    }

    /// For an event that is safe in the outbox: answers its caller once no relay is about to, and stores new answers.
    pub fn leave_to_outbox(&mut self, cx: &mut Context, relays: &Table<Relay>, write: WriteId) {
        let (answers, is_accepted) = (self.answers().count(), self.is_accepted());
        if !self.terms.waits && cx.view_write(write).is_some_and(|write| write.caller().is_some()) {
            let holds_call = |(attempt, relay): (&Attempt, &Relay)| match relay.is_up(cx) {
                true => attempt.may_answer_soon(is_accepted),
                false => answers > 0 && relay.is_about_to_connect(cx),
            };
            if self.open_attempts(relays).any(holds_call) {
                return;
            }
            cx.write(write).answer_early(self.result(PublishStatus::Queued));
        }
        if std::mem::replace(&mut self.stored_answers, answers) != answers {
            cx.write(write).revise(self.body());
        }
    }
}
