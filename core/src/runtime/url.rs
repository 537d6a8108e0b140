//! The little URL handling that dialling needs. A full parser would double the wasm's size; the
//! host's socket does the final check.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::api::{Error, Result};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Makes text safe as one path segment or query value.
pub(crate) fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).collect()
}

/// The one spelling of a WebSocket URL: `ws` or `wss`, a lower-case host, no default port, no
/// fragment and no bare trailing slash.
pub(crate) fn normalize(field: &str, text: &str) -> Result<String> {
    let wrong = |problem| Err(Error::invalid(field, problem));
    let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
    let (scheme, default_port) = match scheme.to_ascii_lowercase().as_str() {
        "ws" | "http" => ("ws://", ":80"),
        "wss" | "https" => ("wss://", ":443"),
        _ => return wrong("must be a URL that starts with wss://, ws://, https:// or http://"),
    };
    if rest.bytes().any(|byte| byte <= b' ') {
        return wrong("must not contain spaces or control characters");
    }
    let rest = rest.split('#').next().unwrap_or_default();
    let (authority, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    if authority.contains('@') {
        return wrong("must not hold a user name or password; pass them through `credentials`");
    }
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, port.parse::<u16>().ok()),
        _ => (authority, Some(1)),
    };
    let in_host = |byte: u8| byte.is_ascii_alphanumeric() || byte > 127 || b"-._".contains(&byte);
    let is_ipv6 = host.starts_with('[') && host.ends_with(']');
    if host.is_empty() || !(is_ipv6 || host.bytes().all(in_host)) || port.unwrap_or(0) == 0 {
        return wrong("has no valid host and port");
    }
    let authority = authority.to_ascii_lowercase();
    let authority = authority.strip_suffix(default_port).unwrap_or(&authority);
    let tail = if tail.bytes().all(|byte| byte == b'/') { "" } else { tail };
    let slash = if tail.starts_with('?') { "/" } else { "" };
    Ok([scheme, authority, slash, tail].concat())
}

/// The normalised URL that a `Location` header names.
pub(crate) fn resolve(base: &str, location: &str) -> Result<String> {
    let (origin, path, _) = split(base);
    let has_scheme = location.split(['/', '?']).next().is_some_and(|start| start.contains(':'));
    let start = match location.as_bytes() {
        _ if has_scheme => "",
        [b'/', b'/', ..] => origin.split("//").next().unwrap_or_default(),
        [b'/', ..] => origin,
        [b'?', ..] => &[origin, path].concat(),
        _ => &[origin, path.rsplit_once('/').unwrap_or_default().0, "/"].concat(),
    };
    normalize("Location", &[start, location].concat())
}

/// Splits a normalised URL into its origin, path and query (without the `?`).
pub(crate) fn split(url: &str) -> (&str, &str, &str) {
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let path_at = base.match_indices('/').nth(2).map_or(base.len(), |(at, _)| at);
    (&base[..path_at], &base[path_at..], query)
}

pub(crate) fn append_query(url: &mut String, name: &str, value: &str) {
    url.push(if url.contains('?') { '&' } else { '?' });
    url.push_str(&[&encode(name), "=", &encode(value)].concat());
}

/// The HTTP address of the same resource.
pub(crate) fn to_http(url: &str) -> String {
    ["http", url.strip_prefix("ws").unwrap_or(url)].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_server_agree() {
        for text in [" HTTPS://Relay.Example/ ", "wss://relay.example:443", "wss://relay.example#x"] {
            assert_eq!(normalize("url", text).unwrap(), "wss://relay.example");
        }
        assert_eq!(normalize("url", "http://[::1]:70/A/?b=C").unwrap(), "ws://[::1]:70/A/?b=C");
        assert_eq!(normalize("url", "ws://[::1]?b").unwrap(), "ws://[::1]/?b");
    }

    #[test]
    fn a_wrong_url_names_its_field() {
        for text in ["", "relay.example", "ftp://a", "ws://", "ws://a b", "ws://a:99999", "ws://u@a"] {
            let error = normalize("relays[2]", text).unwrap_err();
            assert_eq!(error.field.as_deref(), Some("relays[2]"), "{text}");
        }
    }

    #[test]
    fn query_values_stay_text() {
        let mut url = String::from("ws://a/b");
        append_query(&mut url, "topic", "x&y=\"{z}\"");
        assert_eq!(url, "ws://a/b?topic=x%26y%3D%22%7Bz%7D%22");
    }
}
