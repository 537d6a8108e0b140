//! Keeps what a socket was dialled with out of error messages, in which a platform or a server may quote it.

use crate::api::Target;
use crate::runtime::url;

/// Anything shorter is no token, and would match ordinary words.
const SHORTEST: usize = 8;

/// The parts of one dial that may be a token, the longer before those within them.
#[derive(Default)]
pub(super) struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(target: &Target) -> Self {
        // Some platforms name the same address with `http`.
        let http = url::to_http(&target.url);
        let tokens = target.headers.iter().filter_map(|(_, value)| value.rsplit(' ').next());
        let protocols = target.protocols.iter().map(String::as_str);
        let all = [&target.url, &http, url::split(&target.url).2].into_iter().chain(tokens).chain(protocols);
        Self(all.filter(|secret| secret.len() >= SHORTEST).map(str::to_owned).collect())
    }

    pub fn hide(&self, text: String) -> String {
        self.0.iter().fold(text, |text, secret| text.replace(secret, "[hidden]"))
    }
}
