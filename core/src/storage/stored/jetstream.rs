//! A Jetstream subscription's checkpoint. Times are Unix microseconds on the instance's clock.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::api::Result;
use crate::storage::envelope::{decode_tagged, encode_tagged};

const FORMAT_1_TAG: u8 = b'j';
const TAG: u8 = b'J';

/// All of format 1.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Place {
    /// A fingerprint of the instance that the times and `seq` belong to.
    pub server: u64,
    /// A fingerprint of the filter.
    pub filter: u64,
    /// Every event that the app has had from this time on is in `recent`.
    pub start_us: u64,
    pub seq: Option<u64>,
    /// How far the instance's clock has been seen ahead of the device's.
    pub ahead_us: u64,
    /// The time and identity of the latest events.
    pub recent: VecDeque<(u64, [u8; 16])>,
    /// Events that came out of turn and that a resume can meet. Each is dated by when it was noted.
    pub strays: VecDeque<(u64, [u8; 16])>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub place: Place,
    /// Until this time the stream was connected and had nothing more to send.
    pub quiet_until_us: u64,
    /// A start that was asked for by the device's clock, until the instance's clock confirms it.
    pub guessed_start_us: Option<u64>,
}

impl Checkpoint {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        match bytes.first() {
            Some(&FORMAT_1_TAG) => Ok(Self { place: decode_tagged(FORMAT_1_TAG, bytes)?, ..Self::default() }),
            _ => decode_tagged(TAG, bytes),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        encode_tagged(TAG, self)
    }
}
