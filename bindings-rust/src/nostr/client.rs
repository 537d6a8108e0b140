//! The calls that only a Nostr client has.

use std::collections::HashMap;

use restitch_core::nostr::{self, Call};
use restitch_core::{Ack, Request, Response};
use serde::Deserialize;

use super::filter::core_filters;
use super::{
    Client, CountOptions, CountResult, Event, Filter, Item, Nostr, Options, Post, PublishOptions,
    QueryOptions, RelayResult, Signer, SubscribeOptions, Subscription, UpdateOptions,
};
use crate::host::unexpected;
use crate::outbox::open_results;
use crate::{Outbox, Result, Results, SubscriptionHandle, json};

/// Makes a client, without waiting for the network. Natively it must be called inside a tokio runtime.
pub fn connect(mut options: Options) -> Result<Client> {
    options.own.has_signer = options.setup.functions.sign.is_some();
    Client::connect(options)
}

/// How a publish ended.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct PublishResult {
    /// The signed event.
    pub event: Event,
    /// At least one relay has it.
    pub accepted: bool,
    /// No relay has it yet, and it waits in the outbox.
    pub queued: bool,
    /// Each relay's answer.
    pub relays: Vec<RelayResult>,
}

/// One page of stored events.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueryResult {
    /// The events, newest first.
    pub events: Vec<Event>,
    /// Leads to the next page, as `Before::Next`, if there is one.
    pub next: Option<String>,
    /// Every relay answered in full.
    pub complete: bool,
    /// The relays that did not answer to the end.
    pub unreachable: Vec<String>,
    /// The relays that had each event, by its id.
    pub seen_on: HashMap<String, Vec<String>>,
}

/// An event in the outbox.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WaitingEvent {
    /// The event's id.
    pub id: String,
    /// The Unix milliseconds at which it entered the outbox.
    pub queued_at: u64,
    /// A relay may have it already.
    pub sent: bool,
    /// The signed event.
    pub event: Event,
    /// Its state on each relay.
    pub relays: Vec<RelayResult>,
}

/// A relay's URL as statuses, items and results spell it. It fails for text that is no relay's URL.
pub fn normalize_url(url: &str) -> Result<String> {
    Nostr::normalize_url(url)
}

fn request(call: Call) -> Request<Nostr> {
    Request::Call(call)
}

impl Client {
    /// Subscribes to the events that match any of the filters.
    pub fn subscribe(&self, filters: impl IntoIterator<Item = Filter>) -> Result<Subscription> {
        self.subscribe_with(filters, SubscribeOptions::new())
    }

    /// Like [`subscribe`](Self::subscribe), with options.
    pub fn subscribe_with(
        &self,
        filters: impl IntoIterator<Item = Filter>,
        options: SubscribeOptions,
    ) -> Result<Subscription> {
        self.open(core_filters(filters), options)
    }

    /// Reads one page of stored events from every relay.
    pub async fn query(
        &self,
        filters: impl IntoIterator<Item = Filter>,
        options: QueryOptions,
    ) -> Result<QueryResult> {
        let query = request(Call::Query { filters: core_filters(filters), options });
        let Response::Queried(page) = self.link().call(query).await? else { return Err(unexpected()) };
        let events = page.events.iter().map(|event| json::parse(event.as_str())).collect::<Result<_>>()?;
        let nostr::QueryResult { next, complete, unreachable, seen_on, .. } = page;
        Ok(QueryResult { events, next, complete, unreachable, seen_on: seen_on.0.into_iter().collect() })
    }

    /// Asks each relay how many events match, by NIP-45.
    pub async fn count(
        &self,
        filters: impl IntoIterator<Item = Filter>,
        options: CountOptions,
    ) -> Result<CountResult> {
        match self.link().call(request(Call::Count { filters: core_filters(filters), options })).await? {
            Response::Counted(result) => Ok(result),
            _ => Err(unexpected()),
        }
    }

    /// Sends an [`Event`], or signs and sends an [`EventTemplate`](super::EventTemplate).
    ///
    /// A refusal by every relay is no error, so look at `accepted`.
    pub async fn publish(&self, event: impl Into<Post>) -> Result<PublishResult> {
        self.publish_with(event, PublishOptions::default()).await
    }

    /// Like [`publish`](Self::publish), with options.
    pub async fn publish_with(
        &self,
        event: impl Into<Post>,
        options: PublishOptions,
    ) -> Result<PublishResult> {
        let event = match event.into() {
            Post::Signed(event) => nostr::Post::Signed(json::raw("event", &event)?),
            Post::Template(template) => nostr::Post::Template(template),
        };
        let publish = request(Call::Publish { event, options });
        let Response::Published(sent) = self.link().call(publish).await? else { return Err(unexpected()) };
        let nostr::PublishResult { event, accepted, queued, relays } = sent;
        Ok(PublishResult { event: json::parse(event.as_str())?, accepted, queued, relays })
    }

    /// The results of publishes that no caller was waiting for. `ack` applies to a loop, and not to `run`.
    pub fn results(&self, ack: Ack) -> Result<Results<PublishResult>> {
        open_results(&self.owner, ack)
    }

    /// The events that wait to be sent.
    pub fn outbox(&self) -> Outbox<'_, WaitingEvent, PublishResult> {
        Outbox::new(self.link())
    }

    /// Replaces the signer, as at a login, or removes it.
    pub fn set_signer(&self, signer: Option<Signer>) -> Result<()> {
        let (calls, has_signer) = (self.link().host().calls(), signer.is_some());
        // The core may ask for a signature before it answers.
        let before = calls.replace_signer(signer.map(|signer| signer.0));
        let answer = self.link().ask(request(Call::SetSigner { has_signer }));
        answer.map(drop).inspect_err(|_| drop(calls.replace_signer(before)))
    }

    /// Adds one of the client's relays.
    pub fn add_relay(&self, url: impl Into<String>) -> Result<()> {
        self.link().ask(request(Call::AddRelay { url: url.into() })).map(drop)
    }

    /// Removes one of the client's relays.
    pub fn remove_relay(&self, url: impl Into<String>) -> Result<()> {
        self.link().ask(request(Call::RemoveRelay { url: url.into() })).map(drop)
    }
}

impl SubscriptionHandle<Item> {
    /// Changes what is matched, and keeps the position.
    pub fn update(&self, filters: impl IntoIterator<Item = Filter>) -> Result<()> {
        let update = Request::<Nostr>::Update { sub: self.line.id, filter: core_filters(filters) };
        self.line.link.ask(update).map(drop)
    }

    /// Like [`update`](Self::update), and changes the relays or routes in the same step.
    pub fn update_with(
        &self,
        filters: impl IntoIterator<Item = Filter>,
        options: UpdateOptions,
    ) -> Result<()> {
        let call = Call::Reroute { sub: self.line.id, filters: core_filters(filters), options };
        self.line.link.ask(request(call)).map(drop)
    }

    /// Makes this subscription catch up before the others.
    pub fn set_foreground(&self, foreground: bool) -> Result<()> {
        self.line.link.ask(request(Call::SetForeground { sub: self.line.id, foreground })).map(drop)
    }
}
