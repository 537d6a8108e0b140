//! Where a dial leads once the server's redirects are followed.

use super::credentials::Credentials;
use super::dial::DialOptions;
use crate::api::{Close, Error, ErrorCode, Result, Target};
use crate::runtime::Secrets;
use crate::runtime::url;

const REDIRECTS: [u16; 5] = [301, 302, 303, 307, 308];
const MOST_HOPS: u8 = 5;

/// One dial's way to its server. Each new dial starts at the configured URL again.
#[derive(Default)]
pub(super) struct Route {
    first: String,
    latest: String,
    hops: u8,
    options: DialOptions,
}

impl Route {
    pub fn new(url: String, options: DialOptions) -> Self {
        Self { first: url.clone(), latest: url, hops: 0, options }
    }

    pub fn is_event_stream(&self) -> bool {
        self.options.is_event_stream()
    }

    /// What to dial now, and the parts of it that may be secret.
    pub fn target(&self, credentials: &Credentials) -> (Target, Secrets) {
        let (url, is_own_origin) = (self.latest.clone(), !self.has_left_origin());
        let target =
            if is_own_origin { credentials.target(url) } else { Target { url, ..Target::default() } };
        self.options.complete(target, is_own_origin)
    }

    /// The URL that a redirect led to, less its query, which may hold a secret.
    pub fn redirected_to(&self) -> Option<&str> {
        self.latest.split('?').next().filter(|_| self.hops > 0)
    }

    fn has_left_origin(&self) -> bool {
        url::split(&self.first).0 != url::split(&self.latest).0
    }

    /// Moves on to where a redirect leads, or says why not. `None` if the close is no redirect.
    pub fn follow(&mut self, close: &Close, server: &str, credentials: &Credentials) -> Option<Result<()>> {
        let is_redirect = close.status.is_some_and(|status| REDIRECTS.contains(&status));
        let location = close.header("location").filter(|_| is_redirect)?;
        let moved = self.move_to(location, credentials.url().unwrap_or(server)).and_then(|()| {
            let is_safe = !self.has_left_origin() || credentials.values().0.is_empty();
            is_safe.then_some(()).ok_or("the login would take credentials to another origin")
        });
        Some(moved.map_err(|cause| {
            let to = self.redirected_to().map_or(String::new(), |url| [" to ", url].concat());
            Error::because(
                ErrorCode::ConnectionLost,
                &["a redirect", &to, " was not followed"].concat(),
                cause,
            )
        }))
    }

    /// The error for a close that is no redirect.
    pub fn explain(&self, close: &Close, was_open: bool) -> Error {
        let mut what = match close.status {
            _ if close.is_oversized_frame() => {
                return Error::new(ErrorCode::FrameTooLarge, "a frame was too large for the socket to hold");
            }
            Some(200) if self.is_event_stream() => String::from("the response is no event stream"),
            Some(status) if self.is_event_stream() => format!("the server answered with HTTP {status}"),
            None if was_open && self.is_event_stream() => String::from("the stream ended"),
            Some(status) => format!("the server refused the upgrade with HTTP {status}"),
            None if was_open => format!("the connection closed with code {}", close.code),
            None => String::from("the dial failed"),
        };
        what.extend(self.redirected_to().into_iter().flat_map(|url| [" after a redirect to ", url]));
        match close.reason.as_str() {
            "" => Error::new(ErrorCode::ConnectionLost, &what),
            reason => Error::because(ErrorCode::ConnectionLost, &what, reason),
        }
    }

    /// `given` is the URL as the app wrote it.
    fn move_to(&mut self, location: &str, given: &str) -> std::result::Result<(), &'static str> {
        let Ok(next) = url::resolve(&self.latest, location) else {
            return Err("its target is not a WebSocket or HTTP URL");
        };
        let drops_tls = self.latest.starts_with("wss:") && !next.starts_with("wss:");
        (self.latest, self.hops) = (next, self.hops + 1);
        if drops_tls {
            return Err("it leads to a connection without TLS");
        } else if self.hops > MOST_HOPS {
            return Err("there are more than five in a row");
        }
        self.carry_query(given);
        Ok(())
    }

    /// A redirect that drops the cursor or the filter would lose events. What the app wrote in the
    /// query itself may be a key, and stays with its origin.
    fn carry_query(&mut self, given: &str) {
        let pairs = |url| url::split(url).2.split('&').filter(|pair| !pair.is_empty());
        let name = |pair: &str| pair.split('=').next().map(String::from);
        let named: Vec<_> = pairs(&self.latest).map(name).collect();
        let secrets: Vec<_> = pairs(given).filter(|_| self.has_left_origin()).collect();
        let mut url = self.latest.clone();
        for pair in pairs(&self.first).filter(|pair| !named.contains(&name(pair)) && !secrets.contains(pair))
        {
            url.push(if url.contains('?') { '&' } else { '?' });
            url.push_str(pair);
        }
        self.latest = url;
    }
}
