//! The hash that is an event's id.

use sha2::{Digest, Sha256};

use crate::json::{Json, array, quote};
use crate::protocol::nostr::wire::event::Parts;

fn escape(text: &str, raw_controls: bool, escaped: &mut String) {
    let is_kept_raw =
        |character: char| raw_controls && character < ' ' && !"\n\r\t\x08\x0c".contains(character);
    for run in text.split_inclusive(is_kept_raw) {
        let plain = run.trim_end_matches(is_kept_raw);
        let quoted = quote(plain);
        escaped.extend([&quoted[1..quoted.len() - 1], &run[plain.len()..]]);
    }
}

/// The id that an event's fields hash to. NIP-01 leaves rare control characters raw, and
/// `JSON.stringify` escapes them; signers of both kinds exist.
pub(super) fn hash_id(parts: &Parts, raw_controls: bool) -> Option<[u8; 32]> {
    let canonical = |text: &Json| -> Option<String> {
        if !text.raw().contains('\\') {
            return Some(text.raw().to_owned());
        }
        let (bytes, mut quoted) = (text.as_bytes()?, String::from('"'));
        let mut rest = &bytes[..];
        while let Some(chunk) = rest.utf8_chunks().next() {
            escape(chunk.valid(), raw_controls, &mut quoted);
            rest = &rest[chunk.valid().len()..];
            // What is not UTF-8 is half of a surrogate pair, which `JSON.stringify` writes as an escape.
            if let Some(([_, high, low], after)) = rest.split_first_chunk() {
                let unit = 0xd000 | u16::from(high & 0x3f) << 6 | u16::from(low & 0x3f);
                quoted.push_str(&format!("\\u{unit:04x}"));
                rest = after;
            } else {
                break;
            }
        }
        Some(quoted + "\"")
    };
    let tag = |tag: &Vec<Json>| tag.iter().map(canonical).collect::<Option<Vec<_>>>().map(array);
    let serialized = array([
        String::from("0"),
        quote(&parts.pubkey),
        parts.created_at.to_string(),
        parts.kind.to_string(),
        array(parts.tags.iter().map(tag).collect::<Option<Vec<_>>>()?),
        canonical(&parts.content)?,
    ]);
    Some(Sha256::digest(serialized).into())
}
