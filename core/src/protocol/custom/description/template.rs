//! Frames and URLs with `{name}` placeholders.

use crate::api::{Error, Result};
use crate::json::{Json, Object, RawJson, array, quote};
use crate::runtime::{check, url};

/// Names and their JSON. The first of a name wins.
pub(crate) type Values<'a> = [(&'a str, &'a str)];

/// These may have no value yet. The member or query parameter that holds one is then left out.
const OPTIONAL: [&str; 2] = ["cursor", "epoch"];

/// Splits at the first placeholder: the text before it, its name, and the rest.
fn split_placeholder(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices('{').find_map(|(at, _)| {
        let (name, rest) = text[at + 1..].split_once('}')?;
        let is_name =
            !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        is_name.then_some((&text[..at], name, rest))
    })
}

fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(split_placeholder(text), |(_, _, rest)| split_placeholder(rest))
        .map(|found| found.1)
}

#[derive(Clone)]
pub(crate) struct Template {
    /// The option that it came from, for errors.
    path: String,
    /// JSON, or a URL.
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

    pub fn url(path: &str, url: &str) -> Self {
        Self { path: path.to_owned(), text: url.to_owned() }
    }

    pub fn uses(&self, name: &str) -> bool {
        placeholders(&self.text).any(|used| used == name)
    }

    fn missing(&self, name: &str) -> Error {
        Error::invalid(&self.path, &["uses {", name, "}, which has no value"].concat())
    }

    pub fn check_names(&self, is_known: impl Fn(&str) -> bool) -> Result<()> {
        placeholders(&self.text).find(|name| !is_known(name)).map_or(Ok(()), |name| Err(self.missing(name)))
    }

    fn value<'a>(&self, name: &str, values: &Values<'a>) -> Result<Option<&'a str>> {
        match values.iter().find(|value| value.0 == name) {
            None if !OPTIONAL.contains(&name) => Err(self.missing(name)),
            value => Ok(value.map(|value| value.1)),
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
        let mut object = Object::new();
        for (name, value) in members {
            if let Some((name, value)) =
                self.fill(&name, values, str::to_owned)?.zip(self.render_value(value, values)?)
            {
                object = object.raw(&name, &value);
            }
        }
        Ok(Some(object.end()))
    }

    pub fn render(&self, values: &Values) -> Result<String> {
        let json = Json::parse(&self.text).unwrap_or(Json::NULL);
        json.as_str()
            .map_or_else(|| Ok(self.render_value(json, values)?.unwrap_or_default()), |text| Ok(text.into()))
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

        let url = Template::url("url", "ws://h/{topic}/ws?since={cursor}&t={topic}");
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
