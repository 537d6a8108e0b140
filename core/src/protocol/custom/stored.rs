//! A subscription's checkpoint, in each stored format.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::event::Cursor;
use crate::error::Result;
use crate::storage::{decode_tagged, encode_tagged};

const FORMAT_1_TAG: u8 = b'c';
const TAG: u8 = b'C';

/// The part of a stream that is stored.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Place {
    pub cursor: Option<Cursor>,
    /// The cursor is an event's own or the server's head, so the next in a sequence is known.
    pub is_exact: bool,
    /// Nothing older than this was asked for, whatever the overlap.
    pub floor: Option<u128>,
    pub epoch: Option<String>,
    /// It has been live, so from now on a time without a connection may hide events.
    pub has_run: bool,
    /// Format 2 stores these after the rest.
    #[serde(skip)]
    pub additions: Additions,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Additions {
    /// How often the server has started its cursors over without naming a new epoch.
    pub restarts: u32,
    /// The cursor of the latest event, if that was below an earlier one. A resume starts there.
    pub rewound_to: Option<Cursor>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    pub count: u64,
    pub places: Vec<(String, Place)>,
    pub recent: VecDeque<[u8; 16]>,
}

impl Stored {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        if bytes.first() == Some(&FORMAT_1_TAG) {
            return decode_tagged(FORMAT_1_TAG, bytes);
        }
        let (mut stored, additions): (Self, Vec<Additions>) = decode_tagged(TAG, bytes)?;
        stored.places.iter_mut().zip(additions).for_each(|(place, additions)| place.1.additions = additions);
        Ok(stored)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let additions: Vec<_> = self.places.iter().map(|place| &place.1.additions).collect();
        encode_tagged(TAG, &(self, additions))
    }
}
