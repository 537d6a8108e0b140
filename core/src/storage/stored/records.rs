//! The records and keys that every protocol shares.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::api::{Error, ErrorCode, Item, ItemKind, Result, Source};
use crate::storage::envelope::corrupt;
use crate::storage::stamp::Stamp;

pub(crate) const STATE: &str = "state";
pub(crate) const SEEN: &str = "seen/";
pub(crate) const RECEIVED: &str = "received/";
pub(crate) const SETTLED: &str = "settled/";
pub(crate) const OUTBOX: &str = "outbox/";
pub(crate) const KEPT: &str = "kept/";

/// A record stores the position of a kind or a source in these lists.
const KINDS: [ItemKind; 4] = [ItemKind::Event, ItemKind::Gap, ItemKind::CaughtUp, ItemKind::Result];
const SOURCES: [Source; 5] =
    [Source::Initial, Source::Live, Source::Replay, Source::Refresh, Source::Journal];

pub(crate) fn numbered(folder: &str, number: u64) -> String {
    format!("{folder}{number:016x}")
}

pub(crate) fn number_of(key: &str) -> Result<u64> {
    u64::from_str_radix(key, 16)
        .map_err(|_| Error::because(ErrorCode::StoreCorrupt, "a stored key is damaged", key))
}

/// Under `state`.
#[derive(Serialize, Deserialize)]
pub(crate) struct State<'a> {
    /// False while the subscription runs, so that a crash shows.
    pub clean: bool,
    pub checkpoint: &'a [u8],
}

/// Under `received/<number>`: an item that a journal has taken on.
#[derive(Serialize, Deserialize)]
pub(crate) struct Received<'a> {
    /// It is the result of a cancelled call.
    pub partial: bool,
    kind: u8,
    source: u8,
    redelivered: bool,
    id: &'a str,
    server: &'a str,
    topic: &'a str,
    cursor: &'a str,
    payload: &'a str,
}

impl<'a> Received<'a> {
    pub fn new(item: &'a Item, partial: bool) -> Self {
        let Item { kind, source, redelivered, id, server, topic, cursor, payload, kept: _ } = item;
        let kind = KINDS.iter().take_while(|other| *other != kind).count() as u8;
        let source = SOURCES.iter().take_while(|other| *other != source).count() as u8;
        Self { partial, kind, source, redelivered: *redelivered, id, server, topic, cursor, payload }
    }

    pub fn to_item(&self) -> Result<Item> {
        Ok(Item {
            kept: None,
            kind: *KINDS.get(usize::from(self.kind)).ok_or_else(corrupt)?,
            source: *SOURCES.get(usize::from(self.source)).ok_or_else(corrupt)?,
            redelivered: self.redelivered,
            id: self.id.into(),
            server: Arc::from(self.server),
            topic: self.topic.into(),
            cursor: self.cursor.into(),
            payload: self.payload.into(),
        })
    }
}

/// Under `settled/<position>`: the app has finished with `received/<number>`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Settled {
    pub number: u64,
    /// False if it was discarded.
    pub delivered: bool,
}

/// Under `outbox/<time and id>`: a write that waits.
#[derive(Serialize, Deserialize)]
pub(crate) struct OutboxEntry<'a> {
    pub id: &'a str,
    /// What the protocol needs to send it, as JSON.
    pub body: &'a str,
    /// It may have reached a server.
    pub sent: bool,
}

/// Reads the JSON body of an outbox entry.
pub(crate) fn read_body<'a, T: Deserialize<'a>>(body: &'a str) -> Result<T> {
    serde_json::from_str(body).map_err(|_| Error::new(ErrorCode::StoreCorrupt, "a stored write is damaged"))
}

/// A range, with both its ends, that may hold missed events. It is read from the top down.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Hole {
    pub floor: u64,
    /// `None` until the first page is read, which means that the hole reaches to the present.
    pub top: Option<u64>,
    /// The last id read at `top`, for a source that can resume within it.
    pub after_id: Option<[u8; 32]>,
    /// It is a first load, not an outage.
    pub initial: bool,
}

/// For `seen/<number>`: one byte for the width of an id, then each stamp's place and id.
pub(crate) fn encode_stamps(stamps: &[Stamp]) -> Vec<u8> {
    let width = if stamps.iter().all(|stamp| stamp.id[16..] == [0; 16]) { 16 } else { 32 };
    let mut body = vec![width as u8];
    for stamp in stamps {
        body.extend(stamp.at.to_le_bytes());
        body.extend(&stamp.id[..width]);
    }
    body
}

pub(crate) fn decode_stamps(body: &[u8]) -> Result<Vec<Stamp>> {
    match body {
        [width @ (16 | 32), rows @ ..] if rows.len() % (8 + usize::from(*width)) == 0 => {
            let stamps = rows.chunks_exact(8 + usize::from(*width)).map(|row| Stamp {
                at: u64::from_le_bytes(std::array::from_fn(|at| row[at])),
                id: std::array::from_fn(|at| row.get(8 + at).copied().unwrap_or(0)),
            });
            Ok(stamps.collect())
        }
        _ => Err(Error::new(ErrorCode::StoreCorrupt, "a stored list of ids is damaged")),
    }
}
