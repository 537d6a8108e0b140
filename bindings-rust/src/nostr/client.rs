//! The calls that only a Nostr client has.

use restitch_core::nostr::{self, Call};
use restitch_core::{Ack, Request, Response};
use serde::Deserialize;

use super::filter::core_filters;
use super::{
    Client, Event, Filter, Item, Nostr, Options, Post, PublishOptions, QueryOptions, RelayResult, Signer,
    SubscribeOptions, Subscription,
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
        Ok(QueryResult { events, next: page.next, complete: page.complete })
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
    pub fn outbox(&self) -> Outbox<'_> {
        Outbox(self.link())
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

    /// Makes this subscription catch up before the others.
    pub fn set_foreground(&self, foreground: bool) -> Result<()> {
        self.line.link.ask(request(Call::SetForeground { sub: self.line.id, foreground })).map(drop)
    }
}
