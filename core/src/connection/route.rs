//! Where a dial leads once the server's redirects are followed.

use crate::io::Close;
use crate::url;

const REDIRECTS: [u16; 5] = [301, 302, 303, 307, 308];
const MOST_HOPS: u8 = 5;

/// One dial's way to its server. Each new dial starts at the configured URL again.
#[derive(Default)]
pub(super) struct Route {
    first: String,
    latest: String,
    hops: u8,
}

impl Route {
    pub fn new(url: &str) -> Self {
        Self { first: url.to_owned(), latest: url.to_owned(), hops: 0 }
    }

    /// The URL that a redirect led to, less its query, which may hold a secret.
    pub fn redirected_to(&self) -> Option<&str> {
        self.latest.split('?').next().filter(|_| self.hops > 0)
    }

    pub fn has_left_origin(&self) -> bool {
        url::split(&self.first).0 != url::split(&self.latest).0
    }

    /// The URL to dial next, or why the redirect is not followed. Nothing if this is no redirect.
    /// `given` is the URL as the app wrote it.
    pub fn follow(&mut self, close: &Close, given: &str) -> Option<Result<String, &'static str>> {
        let is_redirect = close.status.is_some_and(|status| REDIRECTS.contains(&status));
        let location = close.header("location").filter(|_| is_redirect)?;
        let Ok(next) = url::resolve(&self.latest, location) else {
            return Some(Err("its target is not a WebSocket or HTTP URL"));
        };
        let drops_tls = self.latest.starts_with("wss:") && !next.starts_with("wss:");
        (self.latest, self.hops) = (next, self.hops + 1);
        if drops_tls {
            return Some(Err("it leads to a connection without TLS"));
        } else if self.hops > MOST_HOPS {
            return Some(Err("there are more than five in a row"));
        }
        self.carry_query(given);
        Some(Ok(self.latest.clone()))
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
