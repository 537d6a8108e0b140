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
