//! Items on their way to a face, and what the face says became of them.

use restitch_core::json::RawJson;
use restitch_core::{
    CaughtUp, Error, ErrorCode, Gap, Item, ItemKind, Outcome as NativeOutcome, Position, Response,
    WriteResult,
};

use super::protocol::Speaks;
use crate::bytes::Bytes;

#[uniffi::remote(Enum)]
enum NativeOutcome {
    Ack,
    Discard,
    Retry(String),
    Replay(String),
    Stop(String),
}

/// What is particular to each kind of item but an event, which crosses as bytes.
#[derive(uniffi::Enum)]
pub enum NativeBody {
    Gap { gap: NativeGap },
    CaughtUp { unreachable: Vec<String>, topics: Vec<String> },
    Write { write: NativeWrite },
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

impl NativeBody {
    /// It fails only on a payload that was damaged in a journal.
    pub(crate) fn of(item: &Item, speaks: Speaks) -> Result<Option<Self>, Error> {
        body_of(item, speaks).map_err(|cause| {
            Error::because(ErrorCode::StoreCorrupt, "an item cannot be read", &cause.to_string())
        })
    }
}

fn body_of(item: &Item, speaks: Speaks) -> serde_json::Result<Option<NativeBody>> {
    Ok(Some(match item.kind {
        ItemKind::Event => return Ok(None),
        ItemKind::Gap => NativeBody::Gap { gap: serde_json::from_str::<Gap>(&item.payload)?.into() },
        ItemKind::CaughtUp => {
            let CaughtUp { unreachable, topics } = serde_json::from_str(&item.payload)?;
            NativeBody::CaughtUp { unreachable, topics }
        }
        ItemKind::Result => {
            let WriteResult { id, partial, result, error } = serde_json::from_str(&item.payload)?;
            let response = result.map(|result| response_of(&result, speaks)).transpose()?;
            NativeBody::Write { write: NativeWrite { id, partial, response, fault: error } }
        }
    }))
}

impl From<Gap> for NativeGap {
    fn from(Gap { from, to, reason, suspected, server, topic }: Gap) -> Self {
        let reason = serde_json::json!(reason).as_str().unwrap_or_default().to_owned();
        Self { from: from.map(text_of), to: to.map(text_of), reason, suspected, server, topic }
    }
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
