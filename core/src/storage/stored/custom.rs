//! A custom subscription's checkpoint, and a write in the outbox.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::api::{Named, Result};
use crate::json::{Json, RawJson};
use crate::storage::envelope::{decode, decode_tagged, encode, encode_tagged};

const FORMAT_1_TAG: u8 = b'c';
const TAG: u8 = b'C';
/// How many identities a checkpoint lists.
const RECENT: usize = 32;

/// A place in a topic.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cursor {
    /// As the server wrote it.
    pub json: String,
    /// A number that orders it: its own, or the client's count of the events up to it. `None` if it has neither.
    pub rank: Option<u128>,
}

impl Cursor {
    pub fn number(rank: u128) -> Self {
        Self { json: rank.to_string(), rank: Some(rank) }
    }

    /// Another number, written as this one is.
    pub fn at(&self, rank: u128) -> Self {
        let quote = if self.json.starts_with('"') { "\"" } else { "" };
        Self { json: [quote, &rank.to_string(), quote].concat(), rank: Some(rank) }
    }

    /// A head may be written otherwise than an event's cursor, as a string or a number.
    pub fn is_same(&self, other: &Self) -> bool {
        self.json.trim_matches('"') == other.json.trim_matches('"')
    }

    /// As apps get it: always text, so that no digit is lost.
    pub fn text(&self) -> String {
        Json::parse(&self.json).map(|json| json.to_text().into()).unwrap_or_default()
    }
}

/// Where one topic stands.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Place {
    pub cursor: Option<Cursor>,
    /// The cursor is an event's own or the server's head, so the next in a sequence is known.
    pub is_exact: bool,
    /// Nothing older than this was asked for, whatever the overlap. With batches, the count of events delivered.
    pub floor: Option<u128>,
    pub epoch: Option<String>,
    /// The topic has been live, so from now on a time without a connection may hide events.
    pub has_run: bool,
    /// Format 2 stores these after all of format 1.
    #[serde(skip)]
    pub additions: Additions,
    /// These are stored last, and only if there are any.
    #[serde(skip)]
    pub notes: Notes,
}

/// What only some wires need.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Notes {
    /// The server's values that a resume sends back, as names and their JSON, in the order of the names.
    pub remembered: Vec<(String, String)>,
    /// With batches, the digest of the latest event that was delivered.
    pub digest: u32,
    /// The wall time at which the cursor last moved, where the server may hold on to a session.
    pub moved_at_ms: u64,
    /// The cursor that an unfinished replay began from, and the head that it must still come to.
    pub owed: Option<(Option<Cursor>, Cursor)>,
}

impl Place {
    /// Returns whether the value is new.
    pub fn remember(&mut self, name: &str, value: &str) -> bool {
        let values = &mut self.notes.remembered;
        if values.iter().any(|own| own.0 == name && own.1 == value) {
            return false;
        }
        values.retain(|own| own.0 != name);
        values
            .insert(values.partition_point(|own| own.0.as_str() < name), (name.to_owned(), value.to_owned()));
        true
    }
}

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Additions {
    /// How often the server has started its cursors over without naming a new epoch.
    pub restarts: u32,
    /// The cursor of the latest event, if that was below an earlier one. A resume starts there.
    pub rewound_to: Option<Cursor>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    /// How many events there have been.
    pub count: u64,
    pub places: Vec<(String, Place)>,
    /// The latest identities, for cursors that several events can share.
    pub recent: VecDeque<[u8; 16]>,
}

/// What has changed since the checkpoint before. A step is never stored: it is applied first.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Step {
    pub count: u64,
    /// Each by its position in the checkpoint.
    pub places: Vec<(u32, Place, Additions, Notes)>,
    pub recent: Vec<[u8; 16]>,
}

impl Checkpoint {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        if bytes.first() == Some(&FORMAT_1_TAG) {
            return decode_tagged(FORMAT_1_TAG, bytes);
        }
        let (mut stored, additions): (Self, Vec<Additions>) = decode_tagged(TAG, bytes)?;
        stored.places.iter_mut().zip(additions).for_each(|(place, additions)| place.1.additions = additions);
        if let Ok((_, _, notes)) = decode_tagged::<(Self, Vec<Additions>, Vec<Notes>)>(TAG, bytes) {
            stored.places.iter_mut().zip(notes).for_each(|(place, notes)| place.1.notes = notes);
        }
        Ok(stored)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let additions: Vec<_> = self.places.iter().map(|place| &place.1.additions).collect();
        let mut bytes = encode_tagged(TAG, &(self, additions));
        let notes: Vec<_> = self.places.iter().map(|place| &place.1.notes).collect();
        if notes.iter().any(|notes| **notes != Notes::default()) {
            bytes.extend(encode(&notes));
        }
        bytes
    }

    pub fn add_recent(&mut self, identity: [u8; 16]) {
        self.recent.drain(..usize::from(self.recent.len() >= RECENT));
        self.recent.push_back(identity);
    }

    /// The bytes of a checkpoint after these steps.
    pub fn join(start: &[u8], steps: &[&[u8]]) -> Result<Vec<u8>> {
        let mut whole = Self::read(start)?;
        for step in steps {
            let Step { count, places, recent } = decode(step)?;
            whole.count = count;
            for (at, place, additions, notes) in places {
                if let Some(entry) = whole.places.get_mut(at as usize) {
                    entry.1 = Place { additions, notes, ..place };
                }
            }
            recent.into_iter().for_each(|identity| whole.add_recent(identity));
        }
        Ok(whole.to_bytes())
    }
}

/// The JSON body of an outbox entry.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Write {
    pub name: String,
    pub id: String,
    #[serde(default)]
    pub values: Named<RawJson>,
    pub timeout_ms: Option<u64>,
}
