//! Frames and URLs with `{name}` placeholders.

use crate::api::{Error, Named, Result};
use crate::json::{Json, Object, RawJson, array, quote};
use crate::runtime::{check, url};
use crate::storage::stored::custom::Place;

/// Names and their JSON. The first of a name wins, and empty text says that it has no value yet.
pub(crate) type Values<'a> = [(&'a str, &'a str)];

/// These may have no value yet, as may any `{name?}`. What holds one is then left out.
const OPTIONAL: [&str; 3] = ["cursor", "epoch", "hasCursor"];
/// The name of a member whose own members take its place.
const SPREAD: &str = "...";

/// Splits at the first placeholder: the text before it, its name with any `?`, and the rest.
fn split_placeholder(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices('{').find_map(|(at, _)| {
        let (name, rest) = text[at + 1..].split_once('}')?;
        let is_in_name = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        (!bare(name).is_empty() && bare(name).bytes().all(is_in_name)).then_some((&text[..at], name, rest))
    })
}

fn bare(name: &str) -> &str {
    name.strip_suffix('?').unwrap_or(name)
}

fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(split_placeholder(text), |(_, _, rest)| split_placeholder(rest))
        .map(|found| found.1)
}

pub(crate) fn as_values(named: &Named<RawJson>) -> impl Iterator<Item = (&str, &str)> {
    named.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
}

/// The values of `{cursor}`, `{hasCursor}` and `{epoch}`.
pub(crate) fn position_values(place: &Place) -> [(&str, &str); 3] {
    [
        ("cursor", place.cursor.as_ref().map_or("", |cursor| &cursor.json)),
        ("hasCursor", if place.cursor.is_some() { "true" } else { "" }),
        ("epoch", place.epoch.as_deref().unwrap_or("")),
    ]
}

/// Makes text safe as a query value, and leaves its placeholders.
pub(super) fn encode_around_placeholders(mut text: &str) -> String {
    let mut encoded = String::new();
    while let Some((before, name, rest)) = split_placeholder(text) {
        encoded.extend([&url::encode(before), "{", name, "}"]);
        text = rest;
    }
    encoded + &url::encode(text)
}

#[derive(Clone)]
pub(crate) struct Template {
    /// The option that it came from, for errors.
    path: String,
    /// JSON, or the text of a URL, a header or a pointer.
    text: String,
}

impl Template {
    pub fn new(path: String, json: Option<RawJson>) -> Result<Self> {
        let json = check::required(&path, json)?;
        if json.view().as_str().is_some_and(|text| placeholders(&text).next().is_some()) {
            return Err(Error::invalid(
                &path,
                "is plain text, in which a value cannot be encoded; write it as an object or array",
            ));
        }
        Ok(Self { path, text: json.into() })
    }

    pub fn text(path: &str, text: &str) -> Self {
        Self { path: path.to_owned(), text: text.to_owned() }
    }

    /// Whether it has no placeholder but these.
    pub fn uses_only(&self, names: &[&str]) -> bool {
        placeholders(&self.text).all(|used| names.contains(&bare(used)))
    }

    /// Whether the placeholder is in a member that is sent, given which names have values.
    pub fn sends(&self, name: &str, has_value: &dyn Fn(&str) -> bool) -> bool {
        fn reaches(json: Json, name: &str, has_value: &dyn Fn(&str) -> bool) -> bool {
            let Some(members) = json.members() else {
                return placeholders(json.raw()).any(|used| bare(used) == name);
            };
            members.iter().any(|(key, value)| {
                placeholders(key).all(|used| used.strip_suffix('?').is_none_or(has_value))
                    && reaches(*value, name, has_value)
            })
        }
        reaches(Json::parse(&self.text).unwrap_or(Json::NULL), name, has_value)
    }

    pub fn uses(&self, name: &str) -> bool {
        placeholders(&self.text).any(|used| bare(used) == name)
    }

    fn missing(&self, name: &str) -> Error {
        Error::invalid(&self.path, &["uses {", name, "}, which has no value"].concat())
    }

    pub fn check_names(&self, is_known: impl Fn(&str) -> bool) -> Result<()> {
        placeholders(&self.text)
            .find(|name| !name.ends_with('?') && !is_known(name))
            .map_or(Ok(()), |name| Err(self.missing(name)))
    }

    fn value<'a>(&self, name: &str, values: &Values<'a>) -> Result<Option<&'a str>> {
        match values.iter().find(|value| value.0 == bare(name)) {
            None if !OPTIONAL.contains(&name) && !name.ends_with('?') => Err(self.missing(name)),
            value => Ok(value.map(|value| value.1).filter(|value| !value.is_empty())),
        }
    }

    /// Values are never scanned for placeholders themselves.
    fn fill(&self, mut text: &str, values: &Values, encode: fn(&str) -> String) -> Result<Option<String>> {
        let mut filled = String::new();
        while let Some((before, name, rest)) = split_placeholder(text) {
            let Some(value) = self.value(name, values)? else { return Ok(None) };
            filled.extend([before, &encode(&Json::parse(value).unwrap_or(Json::NULL).to_text())]);
            text = rest;
        }
        Ok(Some(filled + text))
    }

    fn render_value(&self, json: Json, values: &Values) -> Result<Option<String>> {
        if let Some(text) = json.as_str() {
            return match split_placeholder(&text) {
                // On its own, a placeholder keeps its value's type.
                Some(("", name, "")) => Ok(self.value(name, values)?.map(String::from)),
                _ => Ok(self.fill(&text, values, str::to_owned)?.map(|text| quote(&text))),
            };
        }
        if let Some(items) = json.items() {
            let rendered: Result<Vec<_>> =
                items.into_iter().map(|item| self.render_value(item, values)).collect();
            return Ok(Some(array(rendered?.iter().map(|item| item.as_deref().unwrap_or("null")))));
        }
        let Some(members) = json.members() else { return Ok(Some(json.raw().to_owned())) };
        let mut filled: Vec<(String, String)> = Vec::new();
        let mut set = |name: String, value: String| {
            filled.retain(|member| member.0 != name);
            filled.push((name, value));
        };
        for (name, value) in members {
            let Some(value) = self.render_value(value, values)? else { continue };
            if name == SPREAD {
                let spread = Json::parse(&value).ok().and_then(Json::members);
                let problem = || Error::invalid(&self.path, "spreads a value that is not an object");
                spread
                    .ok_or_else(problem)?
                    .into_iter()
                    .for_each(|(name, it)| set(name.into(), it.raw().into()));
            } else if let Some(name) = self.fill(&name, values, str::to_owned)? {
                set(name, value);
            }
        }
        Ok(Some(filled.iter().fold(Object::new(), |object, (name, value)| object.raw(name, value)).end()))
    }

    /// The frame as JSON, in which plain text is a string.
    pub fn render(&self, values: &Values) -> Result<String> {
        Ok(self.render_value(Json::parse(&self.text).unwrap_or(Json::NULL), values)?.unwrap_or_default())
    }

    /// `None` if it is left out for want of a value.
    pub fn render_text(&self, values: &Values, encode: fn(&str) -> String) -> Result<Option<String>> {
        self.fill(&self.text, values, encode)
    }

    pub fn error(&self, problem: &str) -> Error {
        Error::invalid(&self.path, problem)
    }

    pub fn render_url(&self, values: &Values) -> Result<String> {
        let (origin, path, query) = url::split(&self.text);
        let path = self.fill(path, values, url::encode)?.ok_or_else(|| self.missing("cursor"))?;
        // URL parsers resolve these even when they are percent-encoded.
        if path.split('/').any(|segment| segment == "." || segment == "..") {
            return Err(Error::invalid(&self.path, "cannot have . or .. as a path segment"));
        }
        let mut url = [origin, &path].concat();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            if let Some(pair) = self.fill(pair, values, url::encode)? {
                url.push(if url.contains('?') { '&' } else { '?' });
                url.push_str(&pair);
            }
        }
        Ok(url)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NASTY: &str = r#""a\"}&b={cursor}/é""#;

    fn template(json: &str) -> Template {
        Template::new("send".into(), RawJson::parse(json).ok()).unwrap()
    }

    #[test]
    fn values_stay_text_in_frames_and_urls() {
        let frame = template(r#"{"t":"{topic}","u":"x.{topic}","{topic}":1,"since":"{cursor}"}"#);
        let expected = format!(r#"{{"t":{NASTY},"u":"x.{},{NASTY}:1}}"#, &NASTY[1..]);
        assert_eq!(frame.render(&[("topic", NASTY)]).unwrap(), expected);

        let url = Template::text("url", "ws://h/{topic}/ws?since={cursor}&t={topic}");
        let encoded = "a%22%7D%26b%3D%7Bcursor%7D%2F%C3%A9";
        assert_eq!(url.render_url(&[("topic", NASTY)]).unwrap(), format!("ws://h/{encoded}/ws?t={encoded}"));
        assert!(url.render_url(&[("topic", "\"..\"")]).is_err());
    }

    #[test]
    fn a_lone_placeholder_keeps_every_digit() {
        let rendered = template(r#"["{cursor}"]"#).render(&[("cursor", "18446744073709551617")]);
        assert_eq!(rendered.unwrap(), "[18446744073709551617]");
    }

    #[test]
    fn a_missing_value_names_its_template() {
        let error = template(r#"{"token":"{token}"}"#).render(&[]).unwrap_err();
        assert_eq!(error.message, "send uses {token}, which has no value");
    }
}
