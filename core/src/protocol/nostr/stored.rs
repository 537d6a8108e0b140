//! A subscription's checkpoint, in each stored format.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::event::LATEST_TIME;
use super::filter::Load;
use super::track::Position;
use crate::error::{Error, ErrorCode, Result};
use crate::storage::{decode_tagged, encode_tagged};

const FORMAT_1_TAG: u8 = b'n';
const TAG: u8 = b'N';

/// All of format 1.
#[derive(Serialize, Deserialize)]
pub(super) struct Positions {
    pub started: u64,
    pub pruned_below: u64,
    pub forgotten: Option<(u64, u64)>,
    /// Each filter's scope fingerprint and `since`.
    pub filters: Vec<(u128, u64)>,
    pub relays: Vec<(Arc<str>, Position)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    pub positions: Positions,
    /// One for each filter. Format 1 has none.
    pub loads: Vec<Load>,
    /// The date from which filters that have been replaced were followed.
    pub followed_from: Option<u64>,
}

impl Stored {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let stored = match bytes.first() {
            Some(&FORMAT_1_TAG) => Self {
                positions: decode_tagged(FORMAT_1_TAG, bytes)?,
                loads: Vec::new(),
                followed_from: None,
            },
            _ => decode_tagged(TAG, bytes)?,
        };
        let fits = |position: &Position| {
            position.histories.len() == stored.positions.filters.len()
                && position.cursor.last_seen.is_none_or(|time| time <= LATEST_TIME + 1)
        };
        match stored.positions.relays.iter().all(|relay| fits(&relay.1)) {
            true => Ok(stored),
            false => Err(Error::new(ErrorCode::StoreCorrupt, "a stored cursor is damaged")),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        encode_tagged(TAG, self)
    }
}
