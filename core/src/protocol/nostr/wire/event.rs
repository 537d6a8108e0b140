//! A NIP-01 event.

use std::borrow::Cow;

use crate::api::Error;
use crate::collections::fingerprint;
use crate::json::{Json, Member};
use crate::storage::Stamp;

pub(crate) const GIFT_WRAP: u16 = 1059;
/// The last second of the year 9999, so that sums of times cannot overflow.
pub(crate) const LATEST_TIME: u64 = 253_402_300_799;

pub(crate) fn hex(bytes: &[u8]) -> String {
    faster_hex::hex_string(bytes)
}

pub(crate) fn unhex<const N: usize>(text: &str) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    (text.len() == 2 * N && faster_hex::hex_decode(text.as_bytes(), &mut bytes).is_ok()).then_some(bytes)
}

/// Checks a date that the app gave.
pub(crate) fn check_time(field: &str, time: Option<u64>) -> Result<Option<u64>, Error> {
    match time {
        Some(time) if time > LATEST_TIME => {
            Err(Error::invalid(field, "must be a Unix time in seconds, not milliseconds"))
        }
        time => Ok(time),
    }
}

/// Every field of an event, borrowed from its JSON.
pub(crate) struct Parts<'a> {
    pub id: [u8; 32],
    pub pubkey: Cow<'a, str>,
    pub created_at: u64,
    pub kind: u16,
    pub tags: Vec<Vec<Json<'a>>>,
    pub content: Json<'a>,
    pub sig: Option<Json<'a>>,
}

impl<'a> Parts<'a> {
    pub fn read(members: Vec<Member<'a>>) -> Result<Self, &'static str> {
        const NAMES: [&str; 7] = ["id", "pubkey", "created_at", "kind", "tags", "content", "sig"];
        let mut found = [None; 7];
        for (name, value) in members {
            let slot = NAMES.iter().position(|known| *known == name);
            // Parsers disagree on which of two wins, so the app might not see what was verified.
            if slot.is_some_and(|slot| found[slot].replace(value).is_some()) {
                return Err("it has a field twice");
            }
        }
        let [id, pubkey, created_at, kind, tags, content, sig] = found;
        let is_string = |value: &Json| value.raw().starts_with('"');
        let tag = |tag: Json<'a>| tag.items().filter(|items| items.iter().all(is_string));
        Ok(Self {
            id: (id.and_then(Json::as_str).filter(|id| !id.bytes().any(|byte| byte.is_ascii_uppercase())))
                .and_then(|id| unhex(&id))
                .ok_or("its id is not 64 lower-case hex digits")?,
            pubkey: pubkey.and_then(Json::as_str).ok_or("its pubkey is not a string")?,
            created_at: (created_at.and_then(Json::as_u64).filter(|at| *at <= LATEST_TIME))
                .ok_or("its created_at is not a time in whole seconds")?,
            kind: (kind.and_then(Json::as_u64).and_then(|kind| kind.try_into().ok()))
                .ok_or("its kind is not a number from 0 to 65535")?,
            tags: (tags.and_then(Json::items).and_then(|tags| tags.into_iter().map(tag).collect()))
                .ok_or("its tags are not lists of strings")?,
            content: content.filter(is_string).ok_or("its content is not a string")?,
            sig,
        })
    }
}

/// What the engine needs of an event, beside its JSON as it came.
#[derive(Debug)]
pub(crate) struct Event {
    pub stamp: Stamp,
    pub id: String,
    pub pubkey: String,
    pub kind: u16,
    /// The kind as filters list it.
    pub kind_text: String,
    /// The tags that filters can name: one letter, and the first value.
    pub tags: Vec<(u8, String)>,
    pub json: String,
}

impl Event {
    pub fn read(json: Json) -> Result<Self, &'static str> {
        Self::from_members(json, json.members().ok_or("it is not an object")?)
    }

    /// For an object whose members have been parsed already.
    pub fn from_members(json: Json, members: Vec<Member>) -> Result<Self, &'static str> {
        Json::check_depth(json.raw())?;
        let parts = Parts::read(members)?;
        let indexed = |tag: &Vec<Json>| match tag.first()?.as_str()?.as_bytes() {
            [letter] => {
                Some((*letter, tag.get(1).and_then(|value| value.as_lossy_str()).unwrap_or_default().into()))
            }
            _ => None,
        };
        Ok(Self {
            stamp: Stamp { at: parts.created_at, id: parts.id },
            id: hex(&parts.id),
            kind: parts.kind,
            kind_text: parts.kind.to_string(),
            tags: parts.tags.iter().filter_map(indexed).collect(),
            pubkey: parts.pubkey.into(),
            json: json.raw().to_owned(),
        })
    }

    pub fn is_ephemeral(&self) -> bool {
        (20_000..30_000).contains(&self.kind)
    }

    /// What a replaceable event is a version of.
    pub fn address(&self) -> Option<u128> {
        let d_tag = match self.kind {
            0 | 3 | 10_000..20_000 => "",
            30_000..40_000 => self.tags.iter().find(|tag| tag.0 == b'd').map_or("", |tag| &tag.1),
            _ => return None,
        };
        Some(fingerprint([&self.kind_text, ":", &self.pubkey, ":", d_tag].concat()))
    }
}

/// Sorts as relays do: newest first, then lowest id. For versions, the first wins.
pub(crate) fn relay_order(a: &Stamp, b: &Stamp) -> std::cmp::Ordering {
    b.at.cmp(&a.at).then_with(|| a.id.cmp(&b.id))
}
