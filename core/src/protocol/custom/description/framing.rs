//! How frames are packed into a WebSocket's messages.

use std::borrow::Cow;

use super::matcher::Pointer;
use crate::api::{Error, Result, custom};
use crate::json::{Indexed, Json, Object};
use crate::runtime::check;

const JSON_STARTS: [char; 3] = ['{', '[', '"'];

pub(crate) struct Framing {
    separator: Option<String>,
    prefixes: Vec<String>,
    list: Pointer,
    keeps_text: bool,
}

impl Framing {
    pub(super) fn new(given: custom::Framing) -> Result<Self> {
        // JSON escapes these inside its strings, so no value can end a frame early.
        if given.separator.as_ref().is_some_and(|it| it.is_empty() || it.bytes().any(|byte| byte >= b' ')) {
            let problem = "must be one or more control characters, such as \\n or \\u001e";
            return Err(Error::invalid("protocol.framing.separator", problem));
        }
        Ok(Self {
            separator: given.separator,
            prefixes: check::distinct("protocol.framing.prefixes", &given.prefixes, check::non_empty)?,
            list: Pointer::new("protocol.framing.list", given.list)?,
            keeps_text: given.text,
        })
    }

    /// Whether it changes a message's text, and not only its JSON.
    pub fn is_textual(&self) -> bool {
        self.separator.is_some() || self.has_prefixes()
    }

    pub fn has_prefixes(&self) -> bool {
        !self.prefixes.is_empty()
    }

    pub fn keeps_text(&self) -> bool {
        self.keeps_text
    }

    /// Takes the first part off a message, with any prefix turned into JSON.
    pub fn next_part<'a>(&self, message: &mut &'a str) -> Option<Cow<'a, str>> {
        let parts = self.separator.as_ref().and_then(|separator| message.split_once(separator));
        let part;
        (part, *message) = parts.unwrap_or((message, ""));
        if part.is_empty() && message.is_empty() {
            return None;
        }
        let prefix = self.prefixes.iter().filter(|it| part.starts_with(*it)).max_by_key(|it| it.len());
        let Some(prefix) = prefix else { return Some(part.into()) };
        let rest = &part[prefix.len()..];
        let (label, json) = rest.split_at(rest.find(JSON_STARTS).unwrap_or(rest.len()));
        let [label, json] = [label, json].map(|text| Some(text).filter(|text| !text.is_empty()));
        Some(
            Object::new()
                .text("prefix", prefix)
                .maybe_text("label", label)
                .maybe_raw("json", json)
                .end()
                .into(),
        )
    }

    /// The frames in a value that is a list of them.
    pub fn unpack<'a>(&self, value: &Indexed<'a>) -> Option<Vec<Json<'a>>> {
        self.list.find(value)?.items()
    }

    /// The message for a frame. It fails, with the cause, if a value would change the framing.
    pub fn write(&self, frame: String) -> std::result::Result<String, &'static str> {
        let is_plain = frame.starts_with('"');
        let Some(json) = (is_plain || self.is_textual()).then(|| Json::parse(&frame).ok()).flatten() else {
            return Ok(frame);
        };
        let separator = self.separator.as_deref().unwrap_or("");
        if let Some(text) = json.as_str() {
            return Ok([&text, separator].concat());
        }
        let (prefix, json) = match json.get("prefix").filter(|_| self.has_prefixes()) {
            Some(prefix) => (prefix.to_text(), json.get("json").map_or("", Json::raw)),
            None => ("".into(), json.raw()),
        };
        if prefix.contains(JSON_STARTS) || prefix.contains(char::is_control) {
            return Err("has a prefix with a bracket, a quote or a control character in it");
        }
        // The app's own JSON may be laid out over several lines.
        Ok([&prefix, &*json.replace(['\n', '\r', '\t'], " "), separator].concat())
    }
}
