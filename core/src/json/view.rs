//! Reading parts of JSON text without building a tree.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// Apps parse payloads with recursive parsers, which a hostile depth would overflow.
pub(crate) const MAX_DEPTH: usize = 128;

/// One valid JSON value, borrowed and unparsed. Numbers keep every digit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Json<'a>(&'a str);

/// A member of an object: its name and its value.
pub type Member<'a> = (Cow<'a, str>, Json<'a>);

impl<'a> Json<'a> {
    /// JSON's null.
    pub const NULL: Json<'static> = Json("null");

    /// Fails, with the cause, unless the text is JSON that is nested at most 128 deep.
    pub fn parse(text: &'a str) -> Result<Self, &'static str> {
        Self::check_depth(text)?;
        serde_json::from_str(text).map_err(|_| "it is not valid JSON")
    }

    pub(super) fn trusted(text: &'a str) -> Self {
        Self(text)
    }

    /// Parses one value, or several in a row as servers that batch lines send them. The caller
    /// checks each one's depth, so that a deep value does not take the others with it.
    pub fn parse_all(text: &'a str) -> Result<Vec<Self>, &'static str> {
        let values = serde_json::Deserializer::from_str(text).into_iter();
        values.collect::<Result<_, _>>().map_err(|_| "it is not valid JSON")
    }

    /// Parses an array in one pass. The caller checks the depth of each item that it passes on.
    pub fn parse_items(text: &'a str) -> Result<Vec<Self>, &'static str> {
        serde_json::from_str(text).map_err(|_| "it is not a JSON array")
    }

    /// Parses `[first, second, {...}]` in one pass. Returns the three, and the members of the object.
    pub(crate) fn parse_pair_and_object(text: &'a str) -> Option<([Self; 3], Vec<Member<'a>>)> {
        let (first, second, Members(members)): (Self, Self, _) = serde_json::from_str(text).ok()?;
        let after_second = second.0.as_ptr().addr() - text.as_ptr().addr() + second.0.len();
        let object = text[after_second..].trim_ascii().strip_prefix(',')?.strip_suffix(']')?.trim_ascii();
        Some(([first, second, Self(object)], members))
    }

    /// Fails if the text is nested more than 128 deep.
    pub fn check_depth(text: &str) -> Result<(), &'static str> {
        // Counting is far quicker than scanning, and rules out nearly every frame.
        if memchr::memchr2_iter(b'[', b'{', text.as_bytes()).nth(MAX_DEPTH).is_none() {
            return Ok(());
        }
        let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
        for byte in text.bytes() {
            match byte {
                _ if escaped => escaped = false,
                b'\\' => escaped = true,
                b'"' => in_string = !in_string,
                b'[' | b'{' if !in_string => depth += 1,
                b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth > MAX_DEPTH {
                return Err("it is nested more than 128 deep");
            }
        }
        Ok(())
    }

    /// The value as it was written.
    pub fn raw(self) -> &'a str {
        self.0
    }

    /// Whether it is null.
    pub fn is_null(self) -> bool {
        self.0 == "null"
    }

    /// Its value, if it is true or false.
    pub fn as_bool(self) -> Option<bool> {
        self.0.parse().ok()
    }

    /// Its value, if it is a whole number that is not negative.
    pub fn as_u64(self) -> Option<u64> {
        self.0.parse().ok()
    }

    /// Its value, if it is a number.
    pub fn as_f64(self) -> Option<f64> {
        serde_json::from_str(self.0).ok()
    }

    /// Its content, if it is a string of valid Unicode.
    pub fn as_str(self) -> Option<Cow<'a, str>> {
        let inner = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if !inner.contains('\\') {
            return Some(Cow::Borrowed(inner));
        }
        String::from_utf8(self.as_bytes()?.into_owned()).ok().map(Cow::Owned)
    }

    /// A string's content, in which half of a surrogate pair is three bytes as in WTF-8.
    pub fn as_bytes(self) -> Option<Cow<'a, [u8]>> {
        serde_json::from_str::<Bytes>(self.0).ok().filter(|_| self.0.starts_with('"')).map(|bytes| bytes.0)
    }

    /// A string's content, with replacement characters for half of a surrogate pair.
    pub fn as_lossy_str(self) -> Option<Cow<'a, str>> {
        self.as_str().or_else(|| Some(lossy(self.as_bytes()?)))
    }

    /// A string's content, or any other value as it was written.
    pub fn to_text(self) -> Cow<'a, str> {
        self.as_str().unwrap_or(Cow::Borrowed(self.0))
    }

    /// Its items, if it is an array.
    pub fn items(self) -> Option<Vec<Self>> {
        self.0.starts_with('[').then(|| serde_json::from_str(self.0).ok())?
    }

    /// Its members, if it is an object.
    pub fn members(self) -> Option<Vec<Member<'a>>> {
        let members = self.0.starts_with('{').then(|| serde_json::from_str::<Members>(self.0))?;
        members.ok().map(|members| members.0)
    }

    /// The last member of that name, as `JSON.parse` would choose.
    pub fn get(self, name: &str) -> Option<Self> {
        let found = self.members()?.into_iter().rfind(|member| member.0 == name)?;
        Some(found.1)
    }

    /// Follows an RFC 6901 pointer, in which `-1` is the last item of an array.
    pub fn pointer(self, pointer: &str) -> Option<Self> {
        pointer.split('/').skip(1).try_fold(self, |value, step| match value.items() {
            Some(items) if step == "-1" => items.last().copied(),
            Some(items) => items.get(step.parse::<usize>().ok()?).copied(),
            None if step.contains('~') => value.get(&step.replace("~1", "/").replace("~0", "~")),
            None => value.get(step),
        })
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Json<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(|raw| Json(raw.get()))
    }
}

fn lossy(bytes: Cow<[u8]>) -> Cow<str> {
    match bytes {
        Cow::Borrowed(bytes) => String::from_utf8_lossy(bytes),
        Cow::Owned(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned()),
    }
}

/// A string that is copied only when it holds escapes. JSON allows some that are not Unicode.
struct Bytes<'a>(Cow<'a, [u8]>);

impl<'de> Deserialize<'de> for Bytes<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct BytesVisitor;
        impl<'de> Visitor<'de> for BytesVisitor {
            type Value = Bytes<'de>;
            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a string")
            }
            fn visit_borrowed_bytes<E: de::Error>(self, bytes: &'de [u8]) -> Result<Bytes<'de>, E> {
                Ok(Bytes(Cow::Borrowed(bytes)))
            }
            fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Bytes<'de>, E> {
                Ok(Bytes(Cow::Owned(bytes.to_owned())))
            }
        }
        deserializer.deserialize_bytes(BytesVisitor)
    }
}

struct Members<'a>(Vec<Member<'a>>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct MembersVisitor;
        impl<'de> Visitor<'de> for MembersVisitor {
            type Value = Members<'de>;
            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("an object")
            }
            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Members<'de>, A::Error> {
                let mut members = Vec::with_capacity(8);
                while let Some((name, value)) = map.next_entry::<Bytes, Json>()? {
                    members.push((lossy(name.0), value));
                }
                Ok(Members(members))
            }
        }
        deserializer.deserialize_map(MembersVisitor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pointers_keep_large_numbers_and_read_escapes() {
        let json = Json::parse(r#" {"a/b":[{"n":123456789012345678901234}], "s":"x\"y"} "#).unwrap();
        assert_eq!(json.pointer("/a~1b/0/n").unwrap().raw(), "123456789012345678901234");
        assert_eq!(json.pointer("/s").unwrap().to_text(), "x\"y");
        assert_eq!(json.pointer("/a~1b/1"), None);
    }

    #[test]
    fn depth_counts_structure_and_not_text() {
        let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
        assert!(Json::parse(&nested(MAX_DEPTH)).is_ok());
        assert!(Json::parse(&nested(MAX_DEPTH + 1)).is_err());
        assert!(Json::parse(&format!(r#""\"{}""#, "{".repeat(500))).is_ok());
    }
}
