//! A commit's position and identity, from the few fields of a frame that the host has parsed.

use super::frame::{Event, LATEST_TIME, commit_id};
use crate::api::jetstream::Kind;
use crate::api::{Fields, ParsedFrame};
use crate::json::MAX_DEPTH;
use crate::protocol::timestamp::parse_timestamp;

/// One UTF-16 unit is at most so many bytes of UTF-8.
const BYTES_IN_A_UNIT: usize = 3;

const V1: Fields = Fields {
    texts: &["$type", "kind", "did", "commit.collection", "commit.rkey", "commit.rev", "commit.operation"],
    numbers: ["cursor", "time_us"],
};

const V2: Fields = Fields {
    texts: &[
        "$type",
        "payload.$type",
        "payload.did",
        "payload.collection",
        "payload.rkey",
        "payload.rev",
        "payload.operation",
        "payload.time",
    ],
    numbers: ["payload.seq", "time_us"],
};

pub(super) fn fields(is_v2: bool) -> &'static Fields {
    if is_v2 { &V2 } else { &V1 }
}

fn whole(number: f64) -> Option<u64> {
    Some(number as u64).filter(|whole| *whole as f64 == number && *whole <= LATEST_TIME)
}

/// The texts are so short that `str::split` takes longer to start than this to finish.
fn split(mut texts: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (text, rest) = texts.split_at(texts.bytes().position(|byte| byte == ParsedFrame::SEPARATOR)?);
        texts = &rest[1..];
        Some(text)
    })
}

/// `None` unless it is surely a commit that is within the limits. Any other frame is read from its text.
pub(super) fn commit(frame: &ParsedFrame, is_v2: bool, most_bytes: usize) -> Option<Event> {
    if frame.brackets > MAX_DEPTH || frame.kept.length > most_bytes / BYTES_IN_A_UNIT {
        return None;
    }
    let mut texts = split(&frame.texts);
    let tag = texts.next()?;
    let mut next = || texts.next().filter(|text| !text.is_empty());
    let (kind, id) = (next()?, commit_id([next()?, next()?, next()?, next()?, next()?]));
    let [seq, time_us] = frame.numbers;
    let time_us = match is_v2 {
        true if !matches!(tag, "" | "error") && kind.ends_with("#commit") => parse_timestamp(next()?)?,
        false if tag.is_empty() && kind == "commit" => whole(time_us)?,
        _ => return None,
    };
    let seq = if seq.is_nan() { None } else { Some(whole(seq)?) };
    // A text that holds the separator has moved those after it.
    (texts.next().is_none() && time_us <= LATEST_TIME).then_some(Event {
        id,
        kind: Some(Kind::Commit),
        time_us,
        seq,
        reshaped: None,
        is_unreadable: false,
        revision: None,
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::api::{HostFrame, KeptFrame};

    struct NeverRead;

    impl HostFrame for NeverRead {
        fn text(&self) -> String {
            panic!("a commit needs only its fields")
        }
    }

    fn parsed(texts: &[&str], numbers: [f64; 2]) -> ParsedFrame {
        let texts = texts.iter().flat_map(|text| [text, "\u{1f}"]).collect();
        ParsedFrame {
            texts,
            numbers,
            brackets: 3,
            kept: KeptFrame { frame: Arc::new(NeverRead), length: 300 },
        }
    }

    fn read(frame: &ParsedFrame, is_v2: bool, most_bytes: usize) -> Option<(String, u64, Option<u64>)> {
        commit(frame, is_v2, most_bytes).map(|event| (event.id, event.time_us, event.seq))
    }

    #[test]
    fn a_commit_on_either_wire_is_read_from_its_fields() {
        let v1 = parsed(&["", "commit", "did", "posts", "key", "rev", "create"], [9.0, 1_000_001.0]);
        let time = "1970-01-01T00:00:01.000001Z";
        let v2 =
            parsed(&["message", "x#commit", "did", "posts", "key", "rev", "create", time], [9.0, f64::NAN]);
        let expected = Some(("did/posts/key@rev:create".into(), 1_000_001, Some(9)));
        assert_eq!(read(&v1, false, 900), expected);
        assert_eq!(read(&v2, true, 900), expected);
    }

    #[test]
    fn a_frame_that_its_fields_do_not_explain_is_left_to_its_text() {
        let v1 = |kind, rkey, time_us| {
            parsed(&["", kind, "did", "posts", rkey, "rev", "create"], [f64::NAN, time_us])
        };
        assert!(read(&v1("commit", "key", 1.0), false, 900).is_some());
        for frame in [
            v1("account", "key", 1.0),
            v1("commit", "", 1.0),
            v1("commit", "k\u{1f}y", 1.0),
            v1("commit", "key", 1.5),
            ParsedFrame { brackets: MAX_DEPTH + 1, ..v1("commit", "key", 1.0) },
        ] {
            assert_eq!(read(&frame, false, 900), None, "{frame:?}");
        }
        assert_eq!(read(&v1("commit", "key", 1.0), false, 899), None);
    }
}
