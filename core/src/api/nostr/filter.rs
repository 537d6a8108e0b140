//! A NIP-01 filter.

use std::fmt;

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::api::named::Named;
use crate::json::RawJson;

/// Which events to read. A list that is left out matches everything, and an empty one nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    /// Event ids, in hex.
    pub ids: Option<Vec<String>>,
    /// Public keys, in hex.
    pub authors: Option<Vec<String>>,
    /// Event kinds.
    pub kinds: Option<Vec<u64>>,
    /// The values wanted of each tag, by the tag's name without its `#`.
    pub tags: Named<Vec<String>>,
    /// The earliest date, in Unix seconds.
    pub since: Option<u64>,
    /// The latest date, in Unix seconds.
    pub until: Option<u64>,
    /// How many stored events the first load brings.
    pub limit: Option<u64>,
    /// A NIP-50 search.
    pub search: Option<String>,
    /// Other fields that start with `#` or `&`, by their whole names. They go to the relay as they are.
    pub extensions: Named<RawJson>,
}

const FIELDS: &[&str] = &["ids", "authors", "kinds", "#<tag>", "since", "until", "limit", "search"];

struct FilterVisitor;

impl<'de> Visitor<'de> for FilterVisitor {
    type Value = Filter;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Filter, A::Error> {
        let mut filter = Filter::default();
        while let Some(name) = map.next_key::<String>()? {
            match name.as_bytes() {
                b"ids" => filter.ids = map.next_value()?,
                b"authors" => filter.authors = map.next_value()?,
                b"kinds" => filter.kinds = map.next_value()?,
                b"since" => filter.since = map.next_value()?,
                b"until" => filter.until = map.next_value()?,
                b"limit" => filter.limit = map.next_value()?,
                b"search" => filter.search = map.next_value()?,
                [b'#', letter] if letter.is_ascii_alphabetic() => {
                    let values: Option<Vec<String>> = map.next_value()?;
                    filter.tags.0.extend(values.map(|values| (name[1..].to_owned(), values)));
                }
                other => match map.next_value::<Option<RawJson>>()? {
                    None => {}
                    Some(value) if matches!(other, [b'#' | b'&', _, ..]) => {
                        filter.extensions.0.push((name, value))
                    }
                    Some(_) => return Err(de::Error::unknown_field(&name, FIELDS)),
                },
            }
        }
        Ok(filter)
    }
}

impl<'de> Deserialize<'de> for Filter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(FilterVisitor)
    }
}
