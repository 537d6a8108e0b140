//! How a Nostr client and its subscriptions behave.

use super::filter::Filter;
use crate::api::named::Named;
use std::fmt;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer};

use crate::api::options::{CatchUp, Keep};

/// A Nostr client's own options.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Options {
    /// The client's relays. There may be none.
    pub relays: Option<Vec<String>>,
    /// Whether each event's id and signature are checked.
    pub verify: Option<bool>,
    /// The app has a signer.
    #[serde(rename = "signer")]
    pub has_signer: bool,
    /// When a relay learns the user's key.
    pub auth: Option<Auth>,
    /// How far back a catch-up reads.
    pub resume: ResumeOptions,
    /// How a catch-up reads.
    pub repair: RepairOptions,
    /// Reads the recent past again this often, in milliseconds, while connected.
    pub audit: Option<u64>,
    /// What relays allow.
    pub limits: RelayLimits,
}

/// Who decides when a relay learns the user's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Auth {
    /// One policy for every relay.
    Policy(AuthPolicy),
    /// The app's function, for each relay. JSON writes this as `true`.
    AskTheApp,
}

/// When a relay's NIP-42 challenge is answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AuthPolicy {
    /// When the relay withholds something, or a filter asks for private messages.
    OnDemand,
    /// At once.
    Eager,
    /// Never.
    Never,
}

struct AuthVisitor;

impl Visitor<'_> for AuthVisitor {
    type Value = Auth;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(r#""onDemand", "eager", "never" or a function"#)
    }

    fn visit_bool<E: de::Error>(self, is_function: bool) -> Result<Auth, E> {
        is_function
            .then_some(Auth::AskTheApp)
            .ok_or_else(|| E::invalid_value(de::Unexpected::Bool(false), &self))
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Auth, E> {
        AuthPolicy::deserialize(de::value::StrDeserializer::new(name)).map(Auth::Policy)
    }
}

impl<'de> Deserialize<'de> for Auth {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AuthVisitor)
    }
}

/// How far back a catch-up reads.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResumeOptions {
    /// How long before an outage a missed event may be dated.
    pub horizon_seconds: Option<u64>,
    /// Whether to read that far back at all.
    pub backdating: Option<Backdating>,
}

/// What a catch-up does about events that are dated earlier than they were published.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Backdating {
    /// It reads back to the horizon.
    Cover,
    /// It reads back only to the newest event seen.
    Ignore,
}

/// How a catch-up reads.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RepairOptions {
    /// Where pages come from.
    pub source: Option<RepairSource>,
    /// Pages come from the app's callback.
    #[serde(rename = "page")]
    pub has_page: bool,
    /// The most events in one page.
    pub page_size: Option<u64>,
    /// How long an answer may take.
    pub timeout_ms: Option<u64>,
    /// Whether NIP-77 is used where a relay has it.
    pub reconcile: Option<bool>,
}

/// Where pages come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RepairSource {
    /// REQs on the socket.
    Req,
    /// Buzz's `POST /query`.
    Buzz,
}

/// What relays allow.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RelayLimits {
    /// Open REQs on one connection.
    pub max_subscriptions: Option<u64>,
    /// Filters in one REQ.
    pub max_filters: Option<u64>,
    /// Requests in one window.
    pub max_frames: Option<u64>,
    /// The length of that window.
    pub frame_window_ms: Option<u64>,
    /// Whether each relay's NIP-11 document is fetched.
    pub fetch: Option<bool>,
}

/// A Nostr subscription's own options.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SubscribeOptions {
    /// The relays to use in place of the client's.
    pub relays: Option<Vec<String>>,
    /// The relays to use in place of the client's, each with a filter that narrows what it is asked for.
    #[serde(skip)]
    pub routes: Option<Named<Filter>>,
    /// How it makes up for an outage. [`CatchUp::None`] and [`CatchUp::Snapshot`] are refused.
    pub catch_up: Option<CatchUp>,
    /// Which versions of a replaceable event the buffer keeps.
    pub keep: Option<Keep>,
}
