//! Keeps tokens out of errors, statuses and the log, where a platform or a server may quote them.

use super::url;
use crate::api::{Action, Error, Target};
use crate::json::Json;

const HIDDEN: &str = "[hidden]";
/// Anything shorter is no token, and would match ordinary words.
const SHORTEST: usize = 8;
/// Each dial may bring new tokens, so the oldest are forgotten.
const MOST_PASSING: usize = 256;
const TELLING_NAMES: [&str; 7] = ["token", "auth", "key", "secret", "pass", "jwt", "ticket"];

/// Texts that may be tokens.
#[derive(Default)]
pub(crate) struct Secrets {
    /// Those of the client's options come first, and are never forgotten.
    texts: Vec<String>,
    lasting: usize,
}

/// A placeholder, as in `cursor={cursor}`, is no secret.
fn is_secret_parameter(name: &str, value: &str) -> bool {
    !value.is_empty()
        && !value.starts_with('{')
        && (value.len() >= SHORTEST || Secrets::is_named_as_one(name))
}

/// Hides each value that may be a token in the queries of a text's URLs.
fn hide_parameters(text: &str) -> String {
    let (mut hidden, mut is_in_query) = (String::new(), false);
    for part in text.split_inclusive(['?', '&', ' ', '"', ',']) {
        let pair = part.trim_end_matches(['&', ' ', '"', ',']);
        match pair.split_once('=').filter(|(name, value)| is_in_query && is_secret_parameter(name, value)) {
            Some((name, _)) => hidden.extend([name, "=", HIDDEN, &part[pair.len()..]]),
            None => hidden.push_str(part),
        }
        is_in_query = part.ends_with('?') || is_in_query && part.ends_with('&');
    }
    hidden
}

impl Secrets {
    /// The parts of one dial, which a socket's own errors quote whole.
    pub fn of(target: &Target) -> Self {
        let mut secrets = Self::default();
        // Some platforms name the same address with `http`.
        [&target.url, &url::to_http(&target.url), url::split(&target.url).2]
            .into_iter()
            .for_each(|text| secrets.add(text));
        secrets.add_handshake(&target.headers, &target.protocols);
        secrets
    }

    pub fn is_named_as_one(name: &str) -> bool {
        let name = name.to_ascii_lowercase();
        TELLING_NAMES.iter().any(|word| name.contains(word))
    }

    fn add(&mut self, text: &str) {
        if text.len() < SHORTEST || self.texts[..self.lasting].iter().any(|known| known == text) {
            return;
        }
        self.texts.retain(|known| known != text);
        if self.texts.len() >= self.lasting + MOST_PASSING {
            self.texts.remove(self.lasting);
        }
        self.texts.push(text.to_owned());
    }

    /// What has been added so far is kept for good.
    pub fn keep(&mut self) {
        self.lasting = self.texts.len();
    }

    pub fn add_url(&mut self, url: &str) {
        let pairs = url::split(url).2.split('&').filter_map(|pair| pair.split_once('='));
        for (_, value) in pairs.filter(|(name, value)| is_secret_parameter(name, value)) {
            self.add(value);
            self.add(&percent_encoding::percent_decode_str(value).decode_utf8_lossy());
        }
    }

    pub fn add_handshake(&mut self, headers: &[(String, String)], protocols: &[String]) {
        headers.iter().filter_map(|(_, value)| value.rsplit(' ').next()).for_each(|token| self.add(token));
        protocols.iter().for_each(|protocol| self.add(protocol));
    }

    /// Adds a header or a parameter of a description, if its name tells of a secret and it is no template.
    pub fn add_named(&mut self, name: &str, value: &str) {
        if Self::is_named_as_one(name) && !value.contains('{') {
            self.add(value.rsplit(' ').next().unwrap_or_default());
        }
    }

    /// Adds the strings in a value. Unless all are secret, only those under a name such as `token` are.
    pub fn add_json(&mut self, value: Json, is_secret: bool) {
        if let Some(text) = value.as_str().filter(|text| is_secret && !text.contains('{')) {
            self.add(text.rsplit(' ').next().unwrap_or_default());
        }
        value.items().into_iter().flatten().for_each(|item| self.add_json(item, is_secret));
        for (name, member) in value.members().into_iter().flatten() {
            self.add_json(member, is_secret || Self::is_named_as_one(&name));
        }
    }

    pub fn hide(&self, text: &str) -> String {
        let found = self.texts.iter().filter(|secret| text.contains(secret.as_str()));
        // A secret may lie within a longer one, which must go first.
        match found.max_by_key(|secret| secret.len()) {
            Some(secret) => {
                text.split(secret.as_str()).map(|part| self.hide(part)).collect::<Vec<_>>().join(HIDDEN)
            }
            None => hide_parameters(text),
        }
    }

    /// A server's name stays one by which the app can know it, whatever else has the same words.
    pub fn hide_in_url(url: &mut String) {
        *url = hide_parameters(url);
    }

    pub fn hide_in_error(&self, error: &mut Error) {
        error.message = self.hide(&error.message);
        error.field.iter_mut().chain(&mut error.server).for_each(Self::hide_in_url);
    }

    /// Hides them in whatever the action shows the app of problems and servers.
    pub fn hide_in_action(&self, action: &mut Action) {
        let hide = |error: &mut Option<Error>| error.iter_mut().for_each(|error| self.hide_in_error(error));
        match action {
            Action::Report(error) | Action::Done { result: Err(error), .. } => self.hide_in_error(error),
            Action::Status(status) => {
                hide(&mut status.last_error);
                for server in &mut status.servers {
                    Self::hide_in_url(&mut server.url);
                    hide(&mut server.last_error);
                }
            }
            Action::Log(entry) => {
                let gap_server = entry.gap.iter_mut().map(|gap| &mut gap.server);
                entry.server.iter_mut().chain(gap_server).for_each(Self::hide_in_url);
                hide(&mut entry.error);
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_values_that_may_be_tokens_leave_a_url() {
        let text =
            "no answer from wss://a/?key=k1&mode=all&c={cursor}, wss://b/?x=0123456789 and y=0123456789";
        assert_eq!(
            hide_parameters(text),
            "no answer from wss://a/?key=[hidden]&mode=all&c={cursor}, wss://b/?x=[hidden] and y=0123456789"
        );
    }

    #[test]
    fn a_frames_literals_are_secret_only_under_a_telling_name() {
        let mut secrets = Secrets::default();
        let hello =
            r#"{"type":"connection_init","payload":{"Authorization":"Bearer abcdefgh","token":"{token}"}}"#;
        secrets.add_json(Json::parse(hello).unwrap(), false);
        assert_eq!(secrets.hide("connection_init: abcdefgh, {token}"), "connection_init: [hidden], {token}");
    }

    #[test]
    fn the_options_tokens_outlast_any_number_of_dials() {
        let mut secrets = Secrets::default();
        secrets.add("lasting-token");
        secrets.keep();
        (0..1000).for_each(|dial| secrets.add(&format!("ticket-{dial:04}")));
        assert_eq!(secrets.hide("lasting-token ticket-0999"), "[hidden] [hidden]");
        assert_eq!(secrets.texts.len(), 1 + MOST_PASSING);
    }
}
