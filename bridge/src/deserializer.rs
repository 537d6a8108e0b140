//! Hands a [`Field`] to serde, leniently.

use std::borrow::Cow;

use restitch_core::json::{Json, Member};
use serde::de::value::{StrDeserializer, U32Deserializer};
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Unexpected, Visitor};

use crate::field::Field;
use crate::mistake::{Mistake, Read};

// These stay outside the generic methods, so that the wasm holds each of them once.

fn text<'a>(field: &Field<'a>) -> Read<Cow<'a, str>> {
    let value = field.required()?;
    value.as_str().ok_or_else(|| match value.raw().starts_with('"') {
        true => Mistake::new("holds half of a surrogate pair; was an emoji cut in two?"),
        false => Mistake::new("must be a string"),
    })
}

/// A fraction is rounded down, as in `Date.now() / 1000`.
fn whole_number(field: &Field) -> Read<u64> {
    let value = field.required()?;
    let rounded = || value.as_f64().filter(|number| *number >= 0.0).map(|number| number as u64);
    value.as_u64().or_else(rounded).ok_or_else(|| Mistake::new("must be a number that is not negative"))
}

fn position_among(field: &Field, words: &'static [&'static str]) -> Read<u32> {
    let given = field.required()?.as_str();
    let at = words.iter().position(|word| given.as_deref() == Some(word));
    at.map(|at| at as u32).ok_or_else(|| Mistake::unknown_variant("", words))
}

impl<'a> Deserializer<'a> for &mut Field<'a> {
    type Error = Mistake;

    /// For a value of several possible types. None of those is a list or an object.
    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        let Some(value) = self.value() else { return visitor.visit_unit() };
        if let Some(flag) = value.as_bool() {
            visitor.visit_bool(flag)
        } else if let Some(number) = value.as_f64() {
            visitor.visit_f64(number)
        } else if let Some(text) = value.as_str() {
            visitor.visit_str(&text)
        } else {
            Err(Mistake::invalid_type(Unexpected::Unit, &visitor))
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        if self.value().is_some() { visitor.visit_some(self) } else { visitor.visit_none() }
    }

    /// `()` is a protocol's options when it has none, so it takes no member.
    fn deserialize_unit<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        let flag = self.value().map_or(Some(false), Json::as_bool);
        visitor.visit_bool(flag.ok_or_else(|| Mistake::new("must be true or false"))?)
    }

    fn deserialize_u64<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        visitor.visit_u64(whole_number(self)?)
    }

    fn deserialize_f64<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        visitor.visit_f64(self.required()?.as_f64().ok_or_else(|| Mistake::new("must be a number"))?)
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        visitor.visit_str(&text(self)?)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        words: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        visitor.visit_enum(U32Deserializer::new(position_among(self, words)?))
    }

    /// The only newtype is raw JSON, which only serde_json can hand over.
    fn deserialize_newtype_struct<V: Visitor<'a>>(self, name: &'static str, visitor: V) -> Read<V::Value> {
        let mut raw = serde_json::Deserializer::from_str(self.required()?.raw());
        raw.deserialize_newtype_struct(name, visitor).map_err(|_| Mistake::new("must be JSON"))
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        visitor.visit_seq(Items(self.items().into_iter()))
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        let members = std::mem::take(self.members()?).into_iter();
        visitor.visit_map(Entries { object: self, members, value: None })
    }

    /// Fields go by position, which leaves serde's code for matching names out of the wasm.
    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        visitor.visit_seq(StructFields { object: self, names: names.iter() })
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        i8 i16 i32 i64 u8 u16 u32 f32 char str bytes byte_buf unit_struct tuple tuple_struct identifier ignored_any
    }
}

struct Items<'a>(std::vec::IntoIter<Field<'a>>);

impl<'a> SeqAccess<'a> for Items<'a> {
    type Error = Mistake;

    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        let Some(item) = self.0.next() else { return Ok(None) };
        // A null filter must not pass for an empty one, which matches everything.
        item.required()?;
        item.read_seed(seed).map(Some)
    }
}

struct StructFields<'f, 'a> {
    object: &'f mut Field<'a>,
    names: std::slice::Iter<'static, &'static str>,
}

impl<'a> SeqAccess<'a> for StructFields<'_, 'a> {
    type Error = Mistake;

    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        // serde asks once for each name.
        let name = self.names.next().unwrap_or(&"");
        self.object.take(name)?.read_seed(seed).map(Some)
    }
}

struct Entries<'f, 'a> {
    object: &'f Field<'a>,
    members: std::vec::IntoIter<Member<'a>>,
    /// That of the latest key.
    value: Option<Field<'a>>,
}

impl<'a> MapAccess<'a> for Entries<'_, 'a> {
    type Error = Mistake;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        let Some((name, value)) = self.members.next() else { return Ok(None) };
        self.value = Some(self.object.member(&name, value));
        seed.deserialize(StrDeserializer::new(&name)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Read<S::Value> {
        self.value.take().ok_or_else(|| Mistake::new("is required"))?.read_seed(seed)
    }
}
