//! What the app's `credentials` callback returned, checked.

use super::dial::check_header;
use crate::api::{self, Answer, Error, ErrorCode, Named, Now, Reply, Result, Target};
use crate::json::RawJson;
use crate::runtime::{Secrets, check, url};

/// Why a link has no new credentials.
pub(super) enum Failure {
    /// Another try may work.
    Passing(Error),
    Final(Error),
}

#[derive(Default)]
pub(crate) struct Credentials(api::Credentials);

impl Credentials {
    pub(super) fn from_answer(answer: Answer) -> std::result::Result<Self, Failure> {
        match answer {
            Ok(Reply::Credentials(given)) => Self::new(given).map_err(Failure::Final),
            Ok(Reply::Invalid(error)) => Err(Failure::Final(error)),
            Ok(_) => Ok(Self::default()),
            Err(error) if error.code == Some(ErrorCode::Refused) => {
                Err(Failure::Final(Error::because(ErrorCode::Refused, "credentials refused", &error.message)))
            }
            Err(error) => Err(Failure::Passing(Error::because(
                ErrorCode::CredentialsFailed,
                "credentials failed",
                &error.message,
            ))),
        }
    }

    fn new(mut given: api::Credentials) -> Result<Self> {
        given.url = given.url.map(|given| url::normalize("credentials.url", &given)).transpose()?;
        given.protocols = check::distinct("credentials.protocols", &given.protocols, check::non_empty)?;
        for (name, value) in &given.headers.0 {
            check_header("credentials.headers", name, value)?;
        }
        Ok(Self(given))
    }

    pub fn url(&self) -> Option<&str> {
        self.0.url.as_deref()
    }

    pub fn values(&self) -> &Named<RawJson> {
        &self.0.values
    }

    pub(super) fn add_secrets_to(&self, secrets: &mut Secrets) {
        self.url().inspect(|url| secrets.add_url(url));
        secrets.add_handshake(&self.0.headers.0, &self.0.protocols);
        self.0.values.0.iter().for_each(|(_, value)| secrets.add_json(value.view(), true));
    }

    pub(super) fn target(&self, url: String) -> Target {
        Target {
            url,
            headers: self.0.headers.0.clone(),
            protocols: self.0.protocols.clone(),
            ..Target::default()
        }
    }

    /// How long these may be used before asking again.
    pub(super) fn renew_after_ms(&self, now: Now) -> Option<u64> {
        const MARGIN_MS: u64 = 30_000;
        const SOONEST_MS: u64 = 250;
        // Credentials that look expired on arrival mean a wrong clock: renewing would never end.
        let life = self.0.expires_at?.checked_sub(now.wall_ms)?;
        Some((life - MARGIN_MS.min(life / 2)).max(SOONEST_MS))
    }
}
