//! Following a refused upgrade to the URL that it names.

use super::{Link, Phase};
use crate::error::{Error, ErrorCode};
use crate::io::{Action, Close, Io, Target};
use crate::settings::Settings;

impl Link {
    /// The URL that the current dial was redirected to, without its query.
    pub fn redirected_to(&self) -> Option<&str> {
        self.route.redirected_to()
    }

    /// Returns false if the close is no redirect.
    pub(super) fn follow_redirect(&mut self, io: &mut Io, settings: &Settings, close: &Close) -> bool {
        let Phase::Dialing { socket: refused, .. } = self.phase else { return false };
        let given = self.credentials.url.as_deref().unwrap_or(&self.server);
        let Some(next) = self.route.follow(close, given) else { return false };
        let is_foreign = self.route.has_left_origin();
        let url = match next {
            Ok(_) if is_foreign && !self.credentials.values.is_empty() => {
                Err("the login would take credentials to another origin")
            }
            next => next,
        };
        match url {
            Ok(url) => {
                io.act(Action::Close { socket: refused });
                let target = if is_foreign {
                    Target { url, ..Target::default() }
                } else {
                    self.credentials.target(url)
                };
                self.open(io, settings, target);
            }
            Err(cause) => {
                let to = self.redirected_to().map_or(String::new(), |url| [" to ", url].concat());
                let what = ["a redirect", &to, " was not followed"].concat();
                self.back_off(
                    io,
                    settings,
                    Error::because(ErrorCode::ConnectionLost, &what, cause),
                    close.clone(),
                );
            }
        }
        true
    }
}
