//! Nostr events, and who signs them.

use restitch_core::Reply;
use restitch_core::nostr::EventTemplate;
use serde::{Deserialize, Serialize};

use crate::callback::{Callback, callback};
use crate::{BoxError, MaybeSend, MaybeSync};

/// A signed event, as NIP-01 describes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// Its hash, in hex.
    pub id: String,
    /// Its author's key, in hex.
    pub pubkey: String,
    /// Its date in Unix seconds.
    pub created_at: u64,
    /// Its kind.
    pub kind: u64,
    /// Its tags.
    #[serde(default)]
    pub tags: Vec<Vec<String>>,
    /// Its content.
    #[serde(default)]
    pub content: String,
    /// Its signature, in hex.
    #[serde(default)]
    pub sig: String,
}

/// An event to publish. `publish` takes either kind as it is.
#[derive(Clone, Debug)]
pub enum Post {
    /// One that is ready to send.
    Signed(Event),
    /// One for the client's signer.
    Template(EventTemplate),
}

impl From<Event> for Post {
    fn from(event: Event) -> Self {
        Self::Signed(event)
    }
}

impl From<EventTemplate> for Post {
    fn from(template: EventTemplate) -> Self {
        Self::Template(template)
    }
}

/// Signs your events and your logins to relays. restitch holds no keys.
#[derive(Clone)]
pub struct Signer(pub(super) Callback<EventTemplate, Reply>);

impl Signer {
    /// The template that the function gets always has a `created_at`.
    pub fn new<F>(sign: impl Fn(EventTemplate) -> F + MaybeSend + MaybeSync + 'static) -> Self
    where
        F: Future<Output = Result<Event, BoxError>> + MaybeSend + 'static,
    {
        Self(callback(sign, |event| Ok(Reply::Text(serde_json::to_string(&event)?))))
    }
}

impl std::fmt::Debug for Signer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Signer").finish_non_exhaustive()
    }
}
