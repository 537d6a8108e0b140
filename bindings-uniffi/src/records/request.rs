//! The app's calls, and how each becomes a request to the core.

use restitch_core::protocol::{Custom, Jetstream, Nostr};
use restitch_core::{
    Ack, Asked, CatchUp, ClientRequest, CloseOptions, ConsumeOptions, Driver, Error, Keep, Request,
    ResultsOptions, Start, SubscribeOptions, custom, jetstream, nostr,
};

use super::json::{NativeValue, read_json, read_values, without_nulls};
use super::nostr::{NativeNostrFilter, NativeQueryOptions, NativeRoute, read_filters, read_routes};
use crate::host::{NativeHost, Waiter};

/// Every protocol's requests in one list, because uniffi has no generic types.
#[derive(uniffi::Enum)]
pub enum NativeRequest {
    Stats {
        sub: Option<u32>,
    },
    /// With `after`, it is answered once the version of the status is another.
    SubscriptionStatus {
        sub: u32,
        after: Option<u32>,
    },
    Connected,
    Pause,
    Resume,
    Forget {
        name: String,
    },
    /// Gives a subscription a loop as its consumer.
    Iterate {
        sub: u32,
        replay: bool,
    },
    /// Gives a subscription handlers as its consumer.
    Run {
        sub: u32,
        concurrency: u64,
        max_attempts: Option<u64>,
    },
    CaughtUp {
        sub: u32,
    },
    Unsubscribe {
        sub: u32,
        drain_ms: Option<u64>,
    },
    OpenResults {
        ack: Option<Ack>,
    },
    ClearOutbox,
    Cancel {
        request: u32,
    },
    /// With `after`, it is answered once the version of the list is another.
    ListOutbox {
        after: Option<u32>,
    },
    CancelWrite {
        id: String,
    },
    AwaitWrite {
        id: String,
    },
    Close {
        drain_ms: Option<u64>,
    },
    Subscribe {
        filter: NativeFilter,
        options: NativeSubscribeOptions,
    },
    Update {
        sub: u32,
        filter: NativeFilter,
    },
    /// The event is signed, and is JSON.
    Publish {
        event: String,
        options: nostr::PublishOptions,
    },
    SignAndPublish {
        template: nostr::EventTemplate,
        options: nostr::PublishOptions,
    },
    Query {
        filters: Vec<NativeNostrFilter>,
        options: NativeQueryOptions,
    },
    Count {
        filters: Vec<NativeNostrFilter>,
        options: nostr::CountOptions,
    },
    Reroute {
        sub: u32,
        filters: Vec<NativeNostrFilter>,
        relays: Option<Vec<String>>,
        routes: Option<Vec<NativeRoute>>,
    },
    AddRelay {
        url: String,
    },
    RemoveRelay {
        url: String,
    },
    SetSigner {
        has_signer: bool,
    },
    SetForeground {
        sub: u32,
        foreground: bool,
    },
    Call {
        name: String,
        values: Vec<NativeValue>,
        options: custom::CallOptions,
    },
}

/// What a subscription asks for.
#[derive(uniffi::Enum)]
pub enum NativeFilter {
    Nostr {
        filters: Vec<NativeNostrFilter>,
    },
    Jetstream {
        collections: Option<Vec<String>>,
        dids: Option<Vec<String>>,
        /// By name, because an app can spell a kind that the core does not know.
        kinds: Option<Vec<String>>,
        cursor: Option<u64>,
    },
    Custom {
        topics: Option<Vec<String>>,
    },
}

/// The options of a subscription. A protocol reads only those that it has.
#[derive(Default, uniffi::Record)]
pub struct NativeSubscribeOptions {
    pub name: Option<String>,
    /// `resume`, `fresh` or a checkpoint.
    pub start: Option<String>,
    pub ack: Option<Ack>,
    pub max_catch_up: Option<u64>,
    pub journal: Option<bool>,
    pub relays: Option<Vec<String>>,
    pub routes: Option<Vec<NativeRoute>>,
    pub catch_up: Option<CatchUp>,
    pub keep: Option<Keep>,
    /// As JSON.
    pub cursor: Option<String>,
    pub values: Vec<NativeValue>,
}

/// The request, in the type that its protocol takes.
enum Typed {
    Nostr(Request<Nostr>),
    Jetstream(Request<Jetstream>),
    Custom(Request<Custom>),
}

impl NativeRequest {
    pub(crate) fn make(self, driver: &Driver<NativeHost>, waiter: Waiter) -> Result<Asked, Error> {
        match self.into_typed()? {
            Typed::Nostr(request) => driver.request(request, Some(waiter)),
            Typed::Jetstream(request) => driver.request(request, Some(waiter)),
            Typed::Custom(request) => driver.request(request, Some(waiter)),
        }
    }

    fn into_typed(self) -> Result<Typed, Error> {
        // Every engine takes these, whichever protocol's type they come in.
        let client = |request: ClientRequest| Typed::Nostr(request.into());
        let nostr = |call: nostr::Call| Typed::Nostr(Request::Call(call));
        Ok(match self {
            Self::Stats { sub } => client(ClientRequest::Stats { sub }),
            Self::SubscriptionStatus { sub, after } => {
                client(ClientRequest::SubscriptionStatus { sub, after })
            }
            Self::Connected => client(ClientRequest::Connected),
            Self::Pause => client(ClientRequest::Pause),
            Self::Resume => client(ClientRequest::Resume),
            Self::Forget { name } => client(ClientRequest::Forget { name }),
            Self::Iterate { sub, replay } => client(ClientRequest::Consume {
                sub,
                options: ConsumeOptions { replay, ..Default::default() },
            }),
            Self::Run { sub, concurrency, max_attempts } => {
                let options =
                    ConsumeOptions { run: true, concurrency: Some(concurrency), max_attempts, replay: false };
                client(ClientRequest::Consume { sub, options })
            }
            Self::CaughtUp { sub } => client(ClientRequest::CaughtUp { sub }),
            Self::Unsubscribe { sub, drain_ms } => {
                client(ClientRequest::Unsubscribe { sub, options: CloseOptions { drain_ms } })
            }
            Self::OpenResults { ack } => client(ClientRequest::OpenResults(ResultsOptions { ack })),
            Self::ClearOutbox => client(ClientRequest::ClearOutbox),
            Self::ListOutbox { after } => client(ClientRequest::ListOutbox { after }),
            Self::CancelWrite { id } => client(ClientRequest::CancelWrite { id }),
            Self::AwaitWrite { id } => client(ClientRequest::AwaitWrite { id }),
            Self::Cancel { request } => client(ClientRequest::Cancel { request }),
            Self::Close { drain_ms } => client(ClientRequest::Close(CloseOptions { drain_ms })),
            Self::Subscribe { filter, options } => subscribe(filter.read()?, options)?,
            Self::Update { sub, filter } => match filter.read()? {
                Filter::Nostr(filter) => Typed::Nostr(Request::Update { sub, filter }),
                Filter::Jetstream(filter) => Typed::Jetstream(Request::Update { sub, filter }),
                Filter::Custom(filter) => Typed::Custom(Request::Update { sub, filter }),
            },
            Self::Publish { event, options } => nostr(nostr::Call::Publish {
                event: nostr::Post::Signed(read_json("event", &event)?),
                options,
            }),
            Self::SignAndPublish { template, options } => {
                nostr(nostr::Call::Publish { event: nostr::Post::Template(template), options })
            }
            Self::Query { filters, options } => {
                nostr(nostr::Call::Query { filters: read_filters(filters), options: options.into() })
            }
            Self::Count { filters, options } => {
                nostr(nostr::Call::Count { filters: read_filters(filters), options })
            }
            Self::Reroute { sub, filters, relays, routes } => {
                let options = nostr::UpdateOptions { relays, routes: routes.map(read_routes) };
                nostr(nostr::Call::Reroute { sub, filters: read_filters(filters), options })
            }
            Self::AddRelay { url } => nostr(nostr::Call::AddRelay { url }),
            Self::RemoveRelay { url } => nostr(nostr::Call::RemoveRelay { url }),
            Self::SetSigner { has_signer } => nostr(nostr::Call::SetSigner { has_signer }),
            Self::SetForeground { sub, foreground } => nostr(nostr::Call::SetForeground { sub, foreground }),
            Self::Call { name, values, options } => {
                let values = read_values(values, |name| format!("values.{name}"))?;
                Typed::Custom(Request::Call(custom::Call { name, values, options }))
            }
        })
    }
}

fn subscribe(filter: Filter, given: NativeSubscribeOptions) -> Result<Typed, Error> {
    let NativeSubscribeOptions {
        name,
        start,
        ack,
        max_catch_up,
        journal,
        relays,
        routes,
        catch_up,
        keep,
        cursor,
        values,
    } = given;
    let options = SubscribeOptions { name, start: start.map(Start::from), ack, max_catch_up, journal };
    Ok(match filter {
        Filter::Nostr(filter) => {
            let own = nostr::SubscribeOptions { relays, routes: routes.map(read_routes), catch_up, keep };
            Typed::Nostr(Request::Subscribe { filter, options, own })
        }
        Filter::Jetstream(filter) => Typed::Jetstream(Request::Subscribe { filter, options, own: () }),
        Filter::Custom(filter) => {
            let cursor =
                cursor.filter(|json| json != "null").map(|json| read_json("cursor", &json)).transpose()?;
            let values = without_nulls(read_values(values, |name| format!("values.{name}"))?);
            let own = custom::SubscribeOptions { catch_up, cursor, keep, values };
            Typed::Custom(Request::Subscribe { filter, options, own })
        }
    })
}

/// The filter, in the type that its protocol takes.
enum Filter {
    Nostr(Vec<nostr::Filter>),
    Jetstream(jetstream::Filter),
    Custom(Option<Vec<String>>),
}

impl NativeFilter {
    fn read(self) -> Result<Filter, Error> {
        Ok(match self {
            Self::Nostr { filters } => Filter::Nostr(read_filters(filters)),
            Self::Jetstream { collections, dids, kinds, cursor } => {
                let kinds =
                    kinds.map(|names| names.iter().enumerate().map(read_kind).collect()).transpose()?;
                Filter::Jetstream(jetstream::Filter { collections, dids, kinds, cursor })
            }
            Self::Custom { topics } => Filter::Custom(topics),
        })
    }
}

fn read_kind((at, name): (usize, &String)) -> Result<jetstream::Kind, Error> {
    let known = jetstream::Kind::ALL;
    known.into_iter().find(|kind| kind.name() == name).ok_or_else(|| {
        let names = known.map(jetstream::Kind::name).join(", ");
        Error::invalid(&format!("filter.kinds[{at}]"), &format!("must be one of {names}"))
    })
}
