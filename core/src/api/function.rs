//! The app's callbacks and the platform's HTTP client, as the engine calls them.

use serde::{Deserialize, Serialize};

use super::named::{Named, without_nulls};
use super::{custom, nostr};
use crate::json::RawJson;

/// A function to run, with its argument. It serialises as that argument.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Function {
    /// The app's `credentials`. Answer with [`Reply::Credentials`](crate::Reply::Credentials).
    Credentials(CredentialsRequest),
    /// The app's signer. Answer with the signed event, as JSON text.
    Sign(nostr::EventTemplate),
    /// The app's `auth` function. Answer with [`Reply::AuthPolicy`](crate::Reply::AuthPolicy).
    Auth { relay: String },
    /// The app's `repair.page`. Answer with the events, as the text of a JSON array.
    NostrPage(nostr::PageRequest),
    /// The app's `page`. Answer with the rows, as the text of a JSON array.
    CustomPage(custom::PageRequest),
    /// An HTTP request that follows no redirect. Answer with the text of a 2xx response.
    Fetch(HttpRequest),
}

/// What the `credentials` callback is told.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CredentialsRequest {
    /// The server as the app named it.
    pub server: String,
    /// Failures since the last stable connection.
    pub attempt: u32,
    /// How the last connection or dial failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_close: Option<LastClose>,
}

/// How a connection or dial failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct LastClose {
    /// The WebSocket close code, or 1006 when there was none.
    pub code: u16,
    /// The close reason, the host's error message or the body of a refused upgrade.
    pub reason: String,
    /// The HTTP status of a refused upgrade.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
}

/// What the `credentials` callback returns.
#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Credentials {
    /// The URL to dial in place of the configured one.
    pub url: Option<String>,
    /// Extra headers for the upgrade.
    #[serde(deserialize_with = "without_nulls")]
    pub headers: Named<String>,
    /// Subprotocols to offer.
    pub protocols: Vec<String>,
    /// Values for a custom protocol's placeholders.
    #[serde(deserialize_with = "without_nulls")]
    pub values: Named<RawJson>,
    /// The Unix milliseconds at which they expire. The callback runs again shortly before.
    pub expires_at: Option<u64>,
}

/// Shows nothing, since any part may be a secret.
impl std::fmt::Debug for Credentials {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Credentials").finish_non_exhaustive()
    }
}

/// A request for the platform's HTTP client.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct HttpRequest {
    /// An `http` or `https` URL.
    pub url: String,
    /// `GET` or `POST`.
    pub method: String,
    /// The request's headers.
    pub headers: Named<String>,
    /// The body of a `POST`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
}
