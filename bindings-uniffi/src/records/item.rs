//! Items on their way to a face, and what the face says became of them.

use restitch_core::json::RawJson;
use restitch_core::{
    CaughtUp, Error, ErrorCode, Gap, Item, ItemKind, Offer, Outcome as NativeOutcome, Position, Response,
    Source as NativeSource, WriteResult,
};

use super::protocol::Speaks;
use crate::bytes::Bytes;

#[uniffi::remote(Enum)]
enum NativeSource {
    Initial,
    Live,
    Replay,
    Refresh,
    Journal,
}

#[uniffi::remote(Enum)]
enum NativeOutcome {
    Ack,
    Discard,
    Retry(String),
    Replay(String),
    Stop(String),
}

/// An item that a consumer holds until its turn.
#[derive(uniffi::Record)]
pub struct NativeItem {
    pub token: i64,
    pub attempt: u32,
    pub source: NativeSource,
    pub redelivered: bool,
    /// Its checkpoint needs no step of an earlier item.
    pub starts_checkpoint: bool,
    /// What its checkpoint adds to that of the item held before it. See [`checkpoint_text`].
    pub checkpoint_step: Bytes,
    pub body: NativeBody,
}

/// What is particular to each kind of item.
#[derive(uniffi::Enum)]
pub enum NativeBody {
    Event { event: NativeEvent },
    Gap { gap: NativeGap },
    CaughtUp { unreachable: Vec<String>, topics: Vec<String> },
    Write { write: NativeWrite },
}

/// No UTF-8 text holds this byte.
const LABEL_SEPARATOR: u8 = 0xff;

/// It crosses as UTF-8 bytes, which a face decodes only when the app reads them.
#[derive(uniffi::Record)]
pub struct NativeEvent {
    /// Its id, server, topic and cursor, with the byte 0xff between them. One that does not apply is empty.
    pub labels: Bytes,
    pub json: Bytes,
}

/// Its bounds are text in every protocol, so that no digit is lost.
#[derive(uniffi::Record)]
pub struct NativeGap {
    pub from: Option<String>,
    pub to: Option<String>,
    /// By name, because the core may add reasons.
    pub reason: String,
    pub suspected: bool,
    pub server: String,
    pub topic: Option<String>,
}

/// How a write ended that no caller was waiting for.
#[derive(uniffi::Record)]
pub struct NativeWrite {
    pub id: String,
    pub partial: bool,
    pub response: Option<Response>,
    pub fault: Option<Error>,
}

/// An item's checkpoint as apps see it, from its step and those before, back to one that starts.
#[uniffi::export]
pub fn checkpoint_text(steps: Vec<Bytes>) -> String {
    let steps: Vec<_> = steps.into_iter().map(|step| step.0).collect();
    restitch_core::checkpoint_text_of_steps(&steps.concat())
}

impl NativeItem {
    /// It fails only on a payload that was damaged in a journal.
    pub(crate) fn new(offer: &Offer, speaks: Speaks) -> Result<Self, Error> {
        let damaged = |cause: serde_json::Error| {
            Error::because(ErrorCode::StoreCorrupt, "an item cannot be read", &cause.to_string())
        };
        let step = offer.checkpoint_step();
        Ok(Self {
            token: offer.token as i64,
            attempt: offer.attempt,
            source: offer.item.source,
            redelivered: offer.redelivered(),
            starts_checkpoint: step.is_start,
            checkpoint_step: Bytes(step.bytes),
            body: body_of(&offer.item, speaks).map_err(damaged)?,
        })
    }
}

impl NativeBody {
    /// It fails only on a payload that was damaged in a journal.
    pub(crate) fn new(item: &Item, speaks: Speaks) -> Result<Self, Error> {
        body_of(item, speaks).map_err(|cause| {
            Error::because(ErrorCode::StoreCorrupt, "an item cannot be read", &cause.to_string())
        })
    }
}

fn body_of(item: &Item, speaks: Speaks) -> serde_json::Result<NativeBody> {
    Ok(match item.kind {
        ItemKind::Event => {
            let labels = [&item.id, &*item.server, &item.topic, &item.cursor]
                .map(str::as_bytes)
                .join(&LABEL_SEPARATOR);
            NativeBody::Event {
                event: NativeEvent { labels: Bytes(labels), json: Bytes(item.payload.clone().into()) },
            }
        }
        ItemKind::Gap => {
            let Gap { from, to, reason, suspected, server, topic } = serde_json::from_str(&item.payload)?;
            let reason = serde_json::from_value(serde_json::to_value(reason)?)?;
            let (from, to) = (from.map(text_of), to.map(text_of));
            NativeBody::Gap { gap: NativeGap { from, to, reason, suspected, server, topic } }
        }
        ItemKind::CaughtUp => {
            let CaughtUp { unreachable, topics } = serde_json::from_str(&item.payload)?;
            NativeBody::CaughtUp { unreachable, topics }
        }
        ItemKind::Result => {
            let WriteResult { id, partial, result, error } = serde_json::from_str(&item.payload)?;
            let response = result.map(|result| response_of(&result, speaks)).transpose()?;
            NativeBody::Write { write: NativeWrite { id, partial, response, fault: error } }
        }
    })
}

fn text_of(position: Position) -> String {
    match position {
        Position::Number(number) => number.to_string(),
        Position::Text(text) => text,
    }
}

fn response_of(result: &RawJson, speaks: Speaks) -> serde_json::Result<Response> {
    match speaks {
        Speaks::Nostr => serde_json::from_str(result.as_str()).map(Response::Published),
        Speaks::Jetstream | Speaks::Custom => serde_json::from_str(result.as_str()).map(Response::Called),
    }
}
