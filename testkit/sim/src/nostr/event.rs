//! Events and filters as NIP-01 has them.

use std::ops::RangeInclusive;

use faster_hex::hex_string;
use k256::schnorr::SigningKey;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// An event before it has an id.
#[derive(Clone, Debug)]
pub struct Note {
    pub at: u64,
    pub kind: u64,
    /// Picks the key. Not zero.
    pub author: u8,
    pub tags: Vec<(String, String)>,
    pub content: String,
}

#[derive(Debug)]
pub struct Event {
    pub id: String,
    pub at: u64,
    pub kind: u64,
    pub pubkey: String,
    pub tags: Vec<(String, String)>,
    pub json: String,
}

impl Note {
    /// A text note with this date.
    pub fn at(at: u64) -> Self {
        Self { at, kind: 1, author: 1, tags: Vec::new(), content: String::new() }
    }

    pub fn kind(self, kind: u64) -> Self {
        Self { kind, ..self }
    }

    pub fn by(self, author: u8) -> Self {
        Self { author, ..self }
    }

    pub fn tag(mut self, name: &str, value: &str) -> Self {
        self.tags.push((name.to_owned(), value.to_owned()));
        self
    }

    /// With a made-up id and no valid signature, for a client that does not verify.
    pub fn with_id(self, id: [u8; 32]) -> Event {
        let pubkey = pubkey(self.author);
        self.seal(hex_string(&id), pubkey, &"0".repeat(128))
    }

    pub fn signed(self) -> Event {
        let key = SigningKey::from_slice(&[self.author; 32]).expect("the author is not zero");
        let pubkey = hex_string(&key.verifying_key().to_bytes());
        let id = Sha256::digest(json!([0, pubkey, self.at, self.kind, self.tags, self.content]).to_string());
        let signature = key.sign_raw(&id, &[0; 32]).expect("a digest can be signed");
        self.seal(hex_string(&id), pubkey, &hex_string(&signature.to_bytes()))
    }

    fn seal(self, id: String, pubkey: String, sig: &str) -> Event {
        let Self { at, kind, tags, content, .. } = self;
        let json = format!(
            r#"{{"id":"{id}","pubkey":"{pubkey}","created_at":{at},"kind":{kind},"tags":{},"content":{},"sig":"{sig}"}}"#,
            json!(tags),
            json!(content),
        );
        Event { id, at, kind, pubkey, tags, json }
    }

    /// Reads an event or a template for one.
    pub fn read(event: &Value) -> Self {
        Self {
            at: event["created_at"].as_u64().expect("an event has a date"),
            kind: event["kind"].as_u64().expect("an event has a kind"),
            author: 1,
            tags: serde_json::from_value(event["tags"].clone()).expect("model tags are pairs"),
            content: text(&event["content"]),
        }
    }
}

/// The key of an author whose events are not signed.
pub fn pubkey(author: u8) -> String {
    hex_string(&[author; 32])
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().expect("the client sent a string here").to_owned()
}

impl Event {
    pub fn read(event: &Value) -> Self {
        Note::read(event).seal(text(&event["id"]), text(&event["pubkey"]), &text(&event["sig"]))
    }

    pub fn value(&self) -> Value {
        serde_json::from_str(&self.json).expect("an event is JSON")
    }

    /// The same id and signature over other content.
    pub fn forged_json(&self) -> String {
        self.json.replace(r#""content":""#, r#""content":"forged"#)
    }

    pub fn tag(&self, name: &str) -> Option<&str> {
        self.tags.iter().find(|tag| tag.0 == name).map(|tag| &*tag.1)
    }

    /// What it is a version of, if it is replaceable.
    pub(super) fn address(&self) -> Option<(u64, &str, Option<&str>)> {
        match self.kind {
            0 | 3 | 10_000..20_000 => Some((self.kind, &self.pubkey, None)),
            30_000..40_000 => Some((self.kind, &self.pubkey, self.tag("d"))),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub ids: Option<Vec<String>>,
    pub authors: Option<Vec<String>>,
    pub kinds: Option<Vec<u64>>,
    pub tags: Vec<(String, Vec<String>)>,
    pub since: Option<u64>,
    pub until: Option<u64>,
    pub limit: Option<usize>,
    pub before_id: Option<String>,
    /// Every model event matches every search.
    pub is_search: bool,
}

impl Filter {
    pub fn read(json: &Value) -> Self {
        let texts = |list: &Value| Some(list.as_array()?.iter().map(text).collect::<Vec<_>>());
        let members = json.as_object().expect("a filter is an object");
        let tag = |(name, list): (&String, &Value)| Some((name.strip_prefix('#')?.to_owned(), texts(list)?));
        Self {
            ids: texts(&json["ids"]),
            authors: texts(&json["authors"]),
            kinds: json["kinds"].as_array().map(|kinds| kinds.iter().filter_map(Value::as_u64).collect()),
            tags: members.iter().filter_map(tag).collect(),
            since: json["since"].as_u64(),
            until: json["until"].as_u64(),
            limit: json["limit"].as_u64().map(|limit| limit as usize),
            is_search: json["search"].is_string(),
            before_id: json["before_id"].as_str().map(String::from),
        }
    }

    /// Reads one filter or a list.
    pub fn read_all(json: &Value) -> Vec<Self> {
        json.as_array().map_or_else(|| vec![Self::read(json)], |list| list.iter().map(Self::read).collect())
    }

    pub fn longest_list(&self) -> usize {
        let lists = self.tags.iter().map(|tag| tag.1.len()).chain(self.authors.as_ref().map(Vec::len));
        lists.chain(self.kinds.as_ref().map(Vec::len)).max().unwrap_or(0)
    }

    pub fn dates(&self) -> RangeInclusive<u64> {
        self.since.unwrap_or(0)..=self.until.unwrap_or(u64::MAX)
    }

    pub fn matches(&self, event: &Event) -> bool {
        let has_tag = |(name, values): &(String, Vec<String>)| {
            event.tags.iter().any(|tag| tag.0 == *name && values.contains(&tag.1))
        };
        self.dates().contains(&event.at)
            && self.kinds.as_ref().is_none_or(|kinds| kinds.contains(&event.kind))
            && self.authors.as_ref().is_none_or(|authors| authors.contains(&event.pubkey))
            && self.tags.iter().all(has_tag)
            && self.ids.as_ref().is_none_or(|ids| ids.contains(&event.id))
    }
}
