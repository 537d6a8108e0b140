//! Keeps what was dialled with out of error messages, which a platform or a server may quote it in.

use restitch_core::Target;

/// Anything shorter is no token, and would match ordinary words.
const SHORTEST: usize = 8;

/// The parts of one dial that may be a token, the longer before those within them.
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(target: &Target) -> Self {
        // OkHttp names the same address with `http`.
        let http = target.url.replacen("ws", "http", 1);
        let query = target.url.split_once('?').map_or("", |(_, query)| query);
        let tokens = target.headers.iter().filter_map(|(_, value)| value.rsplit(' ').next());
        let protocols = target.protocols.iter().map(String::as_str);
        let all = [target.url.as_str(), &http, query].into_iter().chain(tokens).chain(protocols);
        Self(all.filter(|secret| secret.len() >= SHORTEST).map(str::to_owned).collect())
    }

    pub fn hide(&self, text: String) -> String {
        self.0.iter().fold(text, |text, secret| text.replace(secret, "[hidden]"))
    }
}
