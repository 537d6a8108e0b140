use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Token;
use crate::json::{Object, array, quote};
use crate::storage::Checkpoint;

/// What an item is. Journals store the position of a variant, so new ones go last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ItemKind {
    /// The payload is the event.
    #[default]
    Event,
    /// The payload is `{ from?, to?, reason, suspected, server, topic? }`.
    Gap,
    /// The payload is `{ unreachable, topics? }`.
    CaughtUp,
    /// The payload is `{ id, partial, result? , error? }`: how a write ended.
    Result,
}

/// How an event reached the client. Journals store the position of a variant, so new ones go last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    /// From the first load.
    Initial,
    /// As it happened.
    #[default]
    Live,
    /// From a catch-up.
    Replay,
    /// A latest value, read again.
    Refresh,
    /// Consumed in an earlier run, and shown again by `replay()`.
    Journal,
}

/// One thing for the app. Text fields that do not apply are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    /// What the payload is.
    pub kind: ItemKind,
    /// How it arrived.
    pub source: Source,
    /// The app may have seen it before.
    pub redelivered: bool,
    /// The event's identity.
    pub id: String,
    /// The server that sent it.
    pub server: Arc<str>,
    /// Its topic, in a custom protocol.
    pub topic: String,
    /// Its position, in the protocol's own unit.
    pub cursor: String,
    /// JSON, as the server sent it where that is possible.
    pub payload: String,
}

impl Item {
    pub(crate) fn caught_up(unreachable: &[Arc<str>], refused_topics: &[String]) -> Self {
        let servers = array(unreachable.iter().map(|server| quote(server)));
        let topics =
            (!refused_topics.is_empty()).then(|| array(refused_topics.iter().map(|topic| quote(topic))));
        let payload = Object::new().raw("unreachable", &servers).maybe_raw("topics", topics.as_deref());
        Self { kind: ItemKind::CaughtUp, payload: payload.end(), ..Self::default() }
    }

    pub(crate) fn size(&self) -> usize {
        self.id.len() + self.topic.len() + self.cursor.len() + self.payload.len()
    }
}

/// An item on its way to the app.
#[derive(Clone, Debug)]
pub struct Offer {
    /// Names the item in [`Step::Start`](super::Step::Start) and when it is settled.
    pub token: Token,
    /// 1 the first time that a handler gets it.
    pub attempt: u32,
    /// The item.
    pub item: Arc<Item>,
    pub(super) checkpoint: Arc<Checkpoint>,
}

impl Offer {
    /// Whether the app may have seen the item, in this run or an earlier one.
    pub fn redelivered(&self) -> bool {
        self.item.redelivered || self.attempt > 1
    }

    /// Where to resume after this item. [`checkpoint_text`](crate::checkpoint_text) spells it.
    pub fn checkpoint(&self) -> &[u8] {
        &self.checkpoint.bytes
    }
}

/// Packs offers so that they cross a language boundary in one copy.
///
/// Each is little-endian: the token (u64), the attempt (u32), kind, source and redelivered (a byte
/// each), a spare byte, six lengths (u32), then that many bytes of id, server, topic, cursor,
/// checkpoint and payload.
pub fn encode_batch(offers: &[Offer], batch: &mut Vec<u8>) {
    for offer in offers {
        let item = &*offer.item;
        batch.extend_from_slice(&offer.token.to_le_bytes());
        batch.extend_from_slice(&offer.attempt.to_le_bytes());
        batch.extend_from_slice(&[item.kind as u8, item.source as u8, offer.redelivered().into(), 0]);
        let parts = [
            item.id.as_bytes(),
            item.server.as_bytes(),
            item.topic.as_bytes(),
            item.cursor.as_bytes(),
            offer.checkpoint(),
            item.payload.as_bytes(),
        ];
        for part in parts {
            batch.extend_from_slice(&(part.len() as u32).to_le_bytes());
        }
        for part in parts {
            batch.extend_from_slice(part);
        }
    }
}
