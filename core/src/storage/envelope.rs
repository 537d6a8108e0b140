//! The envelope around every stored value: a format version, the body and a checksum.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use crate::api::{Error, ErrorCode, Result};
use crate::collections::fingerprint;

const FORMAT: u8 = 2;

pub(super) fn corrupt() -> Error {
    Error::new(ErrorCode::StoreCorrupt, "a stored record is damaged; nothing was changed")
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    // Only sequences of unknown length fail to encode, and no record has one.
    postcard::to_extend(value, Vec::with_capacity(160)).unwrap_or_default()
}

pub(crate) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|_| corrupt())
}

/// A checkpoint starts with its protocol's tag, so that another protocol cannot misread it.
pub(super) fn encode_tagged(tag: u8, value: &impl Serialize) -> Vec<u8> {
    encode(&(tag, value))
}

pub(super) fn decode_tagged<'a, T: Deserialize<'a>>(tag: u8, bytes: &'a [u8]) -> Result<T> {
    decode(bytes.strip_prefix(&[tag]).ok_or_else(corrupt)?)
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    (fingerprint(bytes) as u32).to_le_bytes()
}

pub(super) fn seal(body: &[u8]) -> Vec<u8> {
    let mut record = [&[FORMAT], body].concat();
    record.extend(checksum(&record));
    record
}

pub(super) fn unseal(record: &[u8]) -> Result<&[u8]> {
    match record.split_last_chunk::<4>() {
        Some((signed, sum)) if checksum(signed) != *sum => Err(corrupt()),
        // A body that has changed since format 1 says so by its own tag.
        Some(([1..=FORMAT, body @ ..], _)) => Ok(body),
        Some(([format, ..], _)) if *format > FORMAT => Err(Error::new(
            ErrorCode::StoreVersion,
            &format!("the store is in format {format}, from a newer restitch; nothing was changed"),
        )),
        _ => Err(corrupt()),
    }
}

/// An item's checkpoint as the string that apps keep and pass back as `start`.
pub fn checkpoint_text(checkpoint: &[u8]) -> String {
    URL_SAFE_NO_PAD.encode(seal(checkpoint))
}

pub(crate) fn read_checkpoint_text(text: &str) -> Result<Vec<u8>> {
    let record = URL_SAFE_NO_PAD.decode(text.trim()).unwrap_or_default();
    match unseal(&record) {
        Err(error) if error.code == ErrorCode::StoreCorrupt => {
            Err(Error::invalid("start", "must be \"resume\", \"fresh\" or an item's checkpoint"))
        }
        body => body.map(<[u8]>::to_vec),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_sound_record_of_a_later_format_is_blamed_on_a_newer_release() {
        let codes = [0, FORMAT + 1, FORMAT + 2].map(|format| {
            let record = [&[format][..], &checksum(&[format])].concat();
            let as_start = read_checkpoint_text(&URL_SAFE_NO_PAD.encode(&record));
            (unseal(&record).unwrap_err().code, as_start.unwrap_err().code)
        });
        let newer = (ErrorCode::StoreVersion, ErrorCode::StoreVersion);
        assert_eq!(codes, [(ErrorCode::StoreCorrupt, ErrorCode::InvalidArgument), newer, newer]);
    }
}
