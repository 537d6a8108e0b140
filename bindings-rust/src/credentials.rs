//! What the app's `credentials` function returns.

use restitch_core::Reply;
use serde_json::Value;

use crate::json;

/// The secrets for one attempt to connect.
///
/// ```
/// # let token = "secret";
/// let credentials = restitch::Credentials::new().header("Authorization", format!("Bearer {token}"));
/// assert!(!format!("{credentials:?}").contains(token));
/// ```
#[derive(Clone, Default)]
pub struct Credentials {
    core: restitch_core::Credentials,
    values: Vec<(String, Value)>,
}

impl Credentials {
    /// Credentials that add nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// The URL to dial in place of the configured one. It never appears in a status or an error.
        url(url: impl Into<String>) => core.url = Some(url.into());
        /// The Unix milliseconds at which they expire. The function runs again shortly before.
        expires_at(unix_ms: u64) => core.expires_at = Some(unix_ms);
    }

    /// Adds a header to the handshake. A browser cannot send one.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.core.headers.0.push((name.into(), value.into()));
        self
    }

    /// Offers a WebSocket subprotocol.
    #[must_use]
    pub fn protocol(mut self, protocol: impl Into<String>) -> Self {
        self.core.protocols.push(protocol.into());
        self
    }

    /// Fills a placeholder in a custom protocol's templates.
    #[must_use]
    pub fn value(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.values.push((name.into(), value.into()));
        self
    }

    pub(crate) fn into_reply(self) -> Reply {
        json::placeholders(&self.values).map_or_else(Reply::Invalid, |values| {
            Reply::Credentials(restitch_core::Credentials { values, ..self.core })
        })
    }
}

/// Shows nothing, since any part may be a secret.
impl std::fmt::Debug for Credentials {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.core.fmt(formatter)
    }
}
