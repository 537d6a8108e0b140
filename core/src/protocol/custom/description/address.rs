//! What a wire dials: the app's URL with the description's path and query, and the headers of both.

use super::template::{Template, Values, encode_around_placeholders};
use crate::api::{Error, Named, Result, Transport, custom};
use crate::connection::{DialOptions, check_header};
use crate::runtime::{check, url};

/// A header that has no other placeholder holds no secret.
const POSITION: [&str; 4] = ["topic", "cursor", "epoch", "hasCursor"];

pub(crate) struct Address {
    path: Option<String>,
    /// Each parameter as `name=value`, encoded.
    query: Vec<String>,
    headers: Vec<(String, Template)>,
    /// What is the same for every dial.
    fixed: DialOptions,
}

fn encode_path(path: &str) -> String {
    let segments = path.split('/').filter(|segment| !segment.is_empty());
    segments.map(|segment| ["/", &url::encode(segment)].concat()).collect()
}

impl Address {
    pub(super) fn new(given: &custom::Description, values: &Values, headers: Named<String>) -> Result<Self> {
        let transport = given.transport.unwrap_or_default();
        // An HTTP client sends any text as UTF-8, which a WebSocket may refuse.
        let check_header = |field, name: &str, value: &str| match transport {
            Transport::EventStream => {
                check_header(field, name, &value.replace(|it: char| !it.is_ascii(), ""))
            }
            _ => check_header(field, name, value),
        };
        for (name, value) in &headers.0 {
            check_header("headers", name, value)?;
        }
        let path = given.address.path.as_ref().map(|path| Template::text("protocol.address.path", path));
        let path = path.map(|path| path.render_text(values, encode_path)).transpose()?.flatten();
        let pair = |(name, value): &(String, String)| {
            [url::encode(name), encode_around_placeholders(value)].join("=")
        };
        let header = |(name, value): &(String, String)| {
            check_header("protocol.headers", name, value)?;
            Ok((name.clone(), Template::text(&["protocol.headers.", name].concat(), value)))
        };
        Ok(Self {
            path: path.map(|path| ["/", path.trim_start_matches('/')].concat()),
            query: given.address.query.0.iter().map(pair).collect(),
            headers: given.headers.0.iter().map(header).collect::<Result<_>>()?,
            fixed: DialOptions {
                transport,
                private_headers: headers.0,
                public_headers: Vec::new(),
                protocols: check::distinct("protocol.subprotocols", &given.subprotocols, check::non_empty)?,
                ..DialOptions::default()
            },
        })
    }

    pub fn is_event_stream(&self) -> bool {
        self.fixed.transport == Transport::EventStream
    }

    pub fn header_templates(&self) -> impl Iterator<Item = &Template> {
        self.headers.iter().map(|header| &header.1)
    }

    /// The template for a normalised URL of the app's.
    pub fn complete(&self, field: &str, given: &str) -> Result<Template> {
        let (origin, path, query) = url::split(given);
        let name = |pair: &'_ str| pair.split('=').next().unwrap_or_default().to_owned();
        let is_own = |pair: &&str| !pair.is_empty() && !self.query.iter().any(|added| added == pair);
        let own: Vec<_> = query.split('&').filter(is_own).collect();
        if let Some(pair) = own.iter().find(|pair| self.query.iter().any(|added| name(added) == name(pair))) {
            let problem = ["must not have the parameter ", &name(pair), ", which the protocol sets"].concat();
            return Err(Error::invalid(field, &problem));
        }
        let query: Vec<_> = own.into_iter().chain(self.query.iter().map(String::as_str)).collect();
        let path =
            self.path.as_deref().unwrap_or(if path.is_empty() && !query.is_empty() { "/" } else { path });
        Ok(Template::text(field, &[origin, path, "?", &query.join("&")].concat()))
    }

    pub fn dial_options(&self, values: &Values) -> Result<DialOptions> {
        let mut options = self.fixed.clone();
        for (name, template) in &self.headers {
            let Some(value) = template.render_text(values, str::to_owned)? else { continue };
            if value.bytes().any(|byte| byte.is_ascii_control() && byte != b'\t') {
                return Err(template.error("has a value with a control character, which no header can carry"));
            }
            let is_public = template.uses_only(&POSITION) && !template.uses_only(&[]);
            let headers = if is_public { &mut options.public_headers } else { &mut options.private_headers };
            headers.push((name.clone(), value));
        }
        Ok(options)
    }
}
