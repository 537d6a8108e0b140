//! A protocol from a description: one of [`protocols`](crate::protocols), or your own as `docs/custom.md` explains.
//!
//! ```
//! use restitch::custom::{Description, Options};
//!
//! # #[tokio::main]
//! # async fn main() -> restitch::Result<()> {
//! let description = Description::parse(r#"{
//!     "subscribe": { "send": { "op": "subscribe", "topic": "{topic}" } },
//!     "event": { "when": { "type": "update" }, "topic": "topic", "data": "value" }
//! }"#)?;
//! # let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
//! # let url = format!("ws://{}", server.local_addr().unwrap());
//! let client = restitch::custom::connect(Options::new(url, description))?;
//! let orders = client.subscribe(["orders"])?;
//! assert_eq!(orders.stats()?.events, 0);
//! # Ok(())
//! # }
//! ```

use std::fmt;
use std::sync::Arc;

use restitch_bridge::{Paths, Preset};
pub use restitch_core::custom::{CallOptions, PageRequest};
use restitch_core::json::RawJson;
pub use restitch_core::protocol::Custom;
use restitch_core::{Ack, CatchUp, Error, Keep, Reply, Request, Response, custom};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::callback::callback;
pub use crate::codec::{Codec, Message};
use crate::host::unexpected;
use crate::outbox::open_results;
use crate::setters::strings;
use crate::{BoxError, MaybeSend, MaybeSync, Outbox, Result, Results, SubscriptionHandle, json};

/// A client of one server.
pub type Client = crate::Client<Custom>;
/// The options of [`connect`].
pub type Options = crate::ClientOptions<Custom>;
/// The options of a subscription.
pub type SubscribeOptions = crate::SubscribeOptions<Custom>;
/// The events of some topics.
pub type Subscription = crate::Subscription<Item>;
/// What a subscription yields. Read an event as your own type with `parse_as`.
pub type Item = crate::Item<Value>;

/// A wire, as data. It prints as its JSON.
#[derive(Clone, Debug)]
pub struct Description(String);

impl Description {
    /// Reads the JSON that every language uses. This checks its shape, and [`connect`] checks the rest.
    pub fn parse(json: &str) -> Result<Self> {
        restitch_bridge::read::<custom::Description>("protocol", json, &Paths::default())?;
        Ok(Self(json.to_owned()))
    }

    pub(crate) fn of(preset: Preset) -> Self {
        Self(preset.to_json())
    }

    /// Its JSON, to change and [`parse`](Self::parse) again.
    pub fn to_value(&self) -> Value {
        serde_json::from_str(&self.0).unwrap_or_default()
    }
}

impl fmt::Display for Description {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// Makes a client, without waiting for the network. Natively it must be called inside a tokio runtime.
pub fn connect(mut options: Options) -> Result<Client> {
    let paths = Paths::default();
    options.own.protocol = Some(restitch_bridge::read("protocol", &options.description, &paths)?);
    options.own.values = json::placeholders(&options.values)?;
    Client::connect(options).map_err(|error| paths.restore(error))
}

impl Options {
    /// The defaults, for this server. The URL may hold placeholders.
    pub fn new(url: impl Into<String>, protocol: Description) -> Self {
        Self {
            description: protocol.0,
            ..Self::of(custom::Options { url: url.into(), ..Default::default() })
        }
    }

    setters! {
        /// How long an answer may take.
        timeout_ms(ms: u64) => own.timeout_ms = Some(ms);
        /// How long the read of a latest value may take.
        refresh_timeout_ms(ms: u64) => own.refresh_timeout_ms = Some(ms);
    }

    /// Fills a placeholder in the URL and the templates.
    #[must_use]
    pub fn value(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.values.push((name.into(), value.into()));
        self
    }

    /// Adds a header to every dial.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.own.headers.0.push((name.into(), value.into()));
        self
    }

    /// For a WebSocket whose messages are not JSON.
    #[must_use]
    pub fn codec(mut self, codec: impl Codec) -> Self {
        self.own.has_codec = true;
        self.setup.functions.codec = Some(Arc::new(codec));
        self
    }

    /// Fetches the missing events of a sequence, each as the frame that the socket would have sent.
    #[must_use]
    pub fn page<Row, F>(mut self, page: impl Fn(PageRequest) -> F + MaybeSend + MaybeSync + 'static) -> Self
    where
        Row: Serialize + 'static,
        F: Future<Output = Result<Vec<Row>, BoxError>> + MaybeSend + 'static,
    {
        self.own.has_page = true;
        let page = callback(page, |rows| Ok(Reply::Text(serde_json::to_string(&rows)?)));
        self.setup.functions.custom_page = Some(page);
        self
    }
}

impl SubscribeOptions {
    setters! {
        /// How it makes up for an outage.
        catch_up(catch_up: CatchUp) => own.catch_up = Some(catch_up);
        /// The cursor after which a new subscription starts.
        cursor(cursor: impl Into<Value>) => cursor = Some(cursor.into());
        /// Which of a topic's values the buffer keeps.
        keep(keep: Keep) => own.keep = Some(keep);
    }

    /// Fills a placeholder in its own frames and URLs, before any other value of that name.
    #[must_use]
    pub fn value(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.values.push((name.into(), value.into()));
        self
    }
}

/// A write or a call in the outbox.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WaitingCall {
    /// The write's id.
    pub id: String,
    /// The Unix milliseconds at which it entered the outbox.
    pub queued_at: u64,
    /// The server may have it already.
    pub sent: bool,
    /// `write`, or the name of one of the description's `calls`.
    pub name: String,
    /// Its values. Those of a `write` are `topic` and `value`.
    pub values: serde_json::Map<String, serde_json::Value>,
}

/// The answer to a read, a write or a call.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct CallResult {
    /// The write's id. It is empty for a read.
    pub id: String,
    /// The write waits in the outbox.
    pub queued: bool,
    reply: Option<RawJson>,
}

impl CallResult {
    /// The JSON of the server's answer, if there is one.
    pub fn raw(&self) -> Option<&str> {
        self.reply.as_ref().map(RawJson::as_str)
    }

    /// The server's answer, or JSON's null if there is none. It fails with `BadFrame` if that does not fit.
    pub fn reply<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        json::parse(self.raw().unwrap_or("null"))
    }
}

impl Client {
    /// Subscribes to some topics.
    pub fn subscribe(&self, topics: impl IntoIterator<Item = impl Into<String>>) -> Result<Subscription> {
        self.subscribe_with(topics, SubscribeOptions::new())
    }

    /// Like [`subscribe`](Self::subscribe), with options.
    pub fn subscribe_with(
        &self,
        topics: impl IntoIterator<Item = impl Into<String>>,
        options: SubscribeOptions,
    ) -> Result<Subscription> {
        self.open_topics(Some(strings(topics)), options)
    }

    /// Subscribes to everything that the socket carries.
    pub fn subscribe_all(&self, options: SubscribeOptions) -> Result<Subscription> {
        self.open_topics(None, options)
    }

    fn open_topics(
        &self,
        topics: Option<Vec<String>>,
        mut options: SubscribeOptions,
    ) -> Result<Subscription> {
        let cursor = options.cursor.take().filter(|cursor| !cursor.is_null());
        options.own.cursor = cursor.map(|cursor| json::raw("cursor", &cursor)).transpose()?;
        options.own.values = json::placeholders(&options.values)?;
        self.open(topics, options)
    }

    /// Sends the description's `read` for a topic.
    pub async fn read(&self, topic: &str, options: CallOptions) -> Result<CallResult> {
        self.send("read", vec![("topic".into(), json::raw("topic", &topic)?)], options).await
    }

    /// Sends the description's `write`, at most once.
    pub async fn write(
        &self,
        topic: &str,
        value: impl Serialize,
        options: CallOptions,
    ) -> Result<CallResult> {
        let (topic, value) = (json::raw("topic", &topic)?, json::raw("value", &value)?);
        self.send("write", vec![("topic".into(), topic), ("value".into(), value)], options).await
    }

    /// Sends one of the description's `calls`, at most once. The members of `values`, which is a struct
    /// or a map, fill its placeholders. Pass `()` for none.
    pub async fn call(&self, name: &str, values: impl Serialize, options: CallOptions) -> Result<CallResult> {
        let text = json::raw("values", &values)?;
        let members: Option<restitch_core::Named<Option<RawJson>>> =
            serde_json::from_str(text.as_str()).map_err(|_| Error::invalid("values", "must be an object"))?;
        let given =
            members.unwrap_or_default().0.into_iter().filter_map(|(name, value)| Some((name, value?)));
        self.send(name, given.collect(), options).await
    }

    async fn send(
        &self,
        name: &str,
        values: Vec<(String, RawJson)>,
        options: CallOptions,
    ) -> Result<CallResult> {
        let call = custom::Call { name: name.to_owned(), values: restitch_core::Named(values), options };
        match self.link().call(Request::<Custom>::Call(call)).await? {
            Response::Called(custom::CallResult { id, queued, reply, .. }) => {
                Ok(CallResult { id, queued, reply })
            }
            _ => Err(unexpected()),
        }
    }

    /// The results of writes that no caller was waiting for. `ack` applies to a loop, and not to `run`.
    pub fn results(&self, ack: Ack) -> Result<Results<CallResult>> {
        open_results(&self.owner, ack)
    }

    /// The writes that wait to be sent.
    pub fn outbox(&self) -> Outbox<'_, WaitingCall, CallResult> {
        Outbox::new(self.link())
    }
}

impl SubscriptionHandle<Item> {
    /// Changes the topics. Those that stay keep their positions.
    pub fn update(&self, topics: impl IntoIterator<Item = impl Into<String>>) -> Result<()> {
        let update = Request::<Custom>::Update { sub: self.line.id, filter: Some(strings(topics)) };
        self.line.link.ask(update).map(drop)
    }
}
