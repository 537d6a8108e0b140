//! The three wires, read into one shape.

use crate::api::KeptFrame;
use serde::Deserialize;

use crate::api::jetstream::Kind;
use crate::collections::fingerprint;
use crate::json::{Json, Object};
use crate::protocol::timestamp::parse_timestamp;

/// Keeps times exact as JavaScript numbers.
pub(super) const LATEST_TIME: u64 = (1 << 53) - 1;

pub(super) struct Event {
    /// The same on every instance, unlike its time and sequence number.
    pub id: String,
    /// `None` for a kind that is newer than this library.
    pub kind: Option<Kind>,
    pub time_us: u64,
    pub seq: Option<u64>,
    /// A v2 event in the v1 shape. A v1 frame is passed on as it came.
    pub reshaped: Option<String>,
    /// Only its position can be used.
    pub is_unreadable: bool,
    /// For a `sync`, the repository and revision that it announces.
    pub revision: Option<u128>,
}

impl Event {
    /// The repository and revision of a create.
    pub fn created_in(&self) -> Option<u128> {
        let (path, rev) = self.id.strip_suffix(":create")?.rsplit_once('@')?;
        Some(revision(path.split('/').next()?, rev))
    }

    /// The id that format 1 stored for an event which the instance made itself.
    pub fn format_1_id(&self) -> Option<&str> {
        self.id.rsplit_once('@').map(|parts| parts.0).filter(|id| id.ends_with(":0") && id.contains('#'))
    }
}

pub(super) fn commit_id(parts: [&str; 5]) -> String {
    let [did, collection, rkey, rev, operation] = parts;
    let mut id = String::with_capacity(parts.iter().map(|part| part.len() + 1).sum());
    for (part, mark) in [(did, '/'), (collection, '/'), (rkey, '@'), (rev, ':')] {
        id.push_str(part);
        id.push(mark);
    }
    id + operation
}

/// The frame that an event came in.
pub(super) enum Body {
    Text(String),
    Kept(KeptFrame),
}

/// The text that the app gets for the event in a frame, which on v2 is not the frame's own.
pub(super) fn event_text(frame: &str) -> String {
    match Message::read(frame) {
        Ok(Message::Event(Event { reshaped: Some(text), .. })) => text,
        _ => frame.to_owned(),
    }
}

fn kind_named(name: &str) -> Option<Kind> {
    Kind::ALL.into_iter().find(|kind| kind.name() == name)
}

fn revision(did: &str, rev: &str) -> u128 {
    fingerprint([did, "@", rev].concat())
}

/// The time in a frame that cannot be parsed.
pub(super) fn salvage_time(text: &str) -> Option<u64> {
    let value = |key: &str| Some(text.split_once(key)?.1.split_once([',', '}'])?.0.trim());
    let time = value("\"time_us\":").and_then(|time| time.parse().ok());
    time.or_else(|| parse_timestamp(value("\"time\":")?.trim_matches('"')))
        .filter(|time| *time <= LATEST_TIME)
}

pub(super) enum Message {
    Event(Event),
    /// The server started later than the cursor asked.
    Outdated,
    Error(String),
    /// It is no event, so nothing is lost by ignoring it.
    Unknown,
}

/// The few fields that the engine needs of any object in a frame. The rest is skipped unparsed.
#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Fields<'a> {
    #[serde(rename = "$type")]
    tag: Option<Json<'a>>,
    did: Option<Json<'a>>,
    kind: Option<Json<'a>>,
    time_us: Option<Json<'a>>,
    time: Option<Json<'a>>,
    cursor: Option<Json<'a>>,
    seq: Option<Json<'a>>,
    rev: Option<Json<'a>>,
    operation: Option<Json<'a>>,
    collection: Option<Json<'a>>,
    rkey: Option<Json<'a>>,
    record: Option<Json<'a>>,
    cid: Option<Json<'a>>,
    #[serde(alias = "payload")]
    commit: Option<Box<Fields<'a>>>,
    #[serde(alias = "account", alias = "sync")]
    identity: Option<Json<'a>>,
    #[serde(alias = "error")]
    name: Option<Json<'a>>,
}

impl Fields<'_> {
    /// `commit` holds the commit's own fields, which v1 nests and v2 does not.
    fn identify(&self, kind: &str, commit: Option<&Self>, time_us: u64) -> Option<String> {
        let did = self.did?.as_str()?;
        if kind != "commit" {
            let upstream = self.identity.and_then(|inner| inner.get("seq")).or(self.time_us).or(self.seq)?;
            let id = [&did, "#", kind, ":", upstream.raw()].concat();
            if upstream.raw() != "0" {
                return Some(id);
            }
            // What an instance makes itself has no upstream number, so only its time and revision tell two apart.
            let rev = self.identity.and_then(|inner| inner.get("rev")?.as_str()).unwrap_or_default();
            return Some(format!("{id}@{time_us}/{rev}"));
        }
        let Self { collection, rkey, rev, operation, .. } = commit?;
        let [collection, rkey, rev, operation] =
            [collection, rkey, rev, operation].map(|field| field.and_then(Json::as_str));
        Some(commit_id([&did, &collection?, &rkey?, &rev?, &operation?]))
    }

    fn event(
        &self,
        kind: &str,
        commit: Option<&Self>,
        time_us: Option<u64>,
        seq: Option<Json>,
    ) -> Option<Event> {
        let time_us = time_us.filter(|time| *time <= LATEST_TIME)?;
        let announced = || Some(revision(&self.did?.as_str()?, &self.identity?.get("rev")?.as_str()?));
        Some(Event {
            id: self.identify(kind, commit, time_us)?,
            kind: kind_named(kind),
            time_us,
            seq: seq.and_then(Json::as_u64),
            reshaped: None,
            is_unreadable: false,
            revision: if kind == "sync" { announced() } else { None },
        })
    }

    fn v2_event(&self, kind: &str) -> Option<Event> {
        let event = self.event(kind, Some(self), parse_timestamp(&self.time?.as_str()?), self.seq)?;
        let body = match self.identity {
            Some(inner) => inner.raw().to_owned(),
            None => [
                ("rev", self.rev),
                ("operation", self.operation),
                ("collection", self.collection),
                ("rkey", self.rkey),
                ("record", self.record),
                ("cid", self.cid),
            ]
            .into_iter()
            .fold(Object::new(), |commit, (name, value)| commit.maybe_raw(name, value.map(Json::raw)))
            .end(),
        };
        let reshaped = Object::new()
            .raw("did", self.did?.raw())
            .number("time_us", event.time_us)
            .maybe_number("cursor", event.seq)
            .text("kind", kind)
            .raw(kind, &body);
        Some(Event { reshaped: Some(reshaped.end()), ..event })
    }
}

impl Message {
    /// An error means that the frame may have been an event, and its position cannot be read.
    pub fn read(text: &str) -> Result<Self, &'static str> {
        const NO_POSITION: &str = "it has no readable identity and time";
        let frame: Fields = serde_json::from_str(text).map_err(|_| "it is not a JSON object")?;
        let Some(tag) = frame.tag.map(Json::to_text) else {
            let Some(kind) = frame.kind.map(Json::to_text) else {
                return if frame.did.is_some() { Err(NO_POSITION) } else { Ok(Self::Unknown) };
            };
            let time_us = frame.time_us.and_then(Json::as_u64);
            return frame
                .event(&kind, frame.commit.as_deref(), time_us, frame.cursor)
                .map(Self::Event)
                .ok_or(NO_POSITION);
        };
        if tag == "error" {
            return Ok(Self::Error(frame.name.unwrap_or(Json::NULL).to_text().into()));
        }
        let Some(payload) = frame.commit else { return Ok(Self::Unknown) };
        match payload.tag.unwrap_or(Json::NULL).to_text().rsplit('#').next().unwrap_or_default() {
            "info" if payload.name.is_some_and(|name| name.to_text() == "OutdatedCursor") => {
                Ok(Self::Outdated)
            }
            kind if kind_named(kind).is_some() => payload.v2_event(kind).map(Self::Event).ok_or(NO_POSITION),
            _ => Ok(Self::Unknown),
        }
    }
}
