//! What dedupe knows an event by.

use super::memory::{ANY_CONTENT, Memory, digest};
use crate::collections::fingerprint;
use crate::json::quote;
use crate::protocol::custom::description::{CursorRule, Event};
use crate::storage::Stamp;
use crate::storage::stored::custom::Place;

#[derive(Clone, Copy)]
pub(super) struct Identity {
    key: u128,
    /// A digest of its payload, where its key is only its cursor.
    content: u32,
    /// The key that it would have had before the server last started over.
    former_key: Option<u128>,
    /// The app may have had it under another key.
    is_doubted: bool,
}

impl Identity {
    /// `by_cursor` lets the cursor stand in for an id.
    pub fn of(rule: &CursorRule, place: &Place, topic: &str, event: &Event, by_cursor: bool) -> Option<Self> {
        let cursor = event.cursor.as_ref();
        // Events can share a time, so without an id only their content tells them apart.
        let fallback = if rule.is_time() { Some(&event.payload) } else { cursor.map(|it| &it.json) };
        let id = event.id.as_ref().or(fallback.filter(|_| by_cursor))?;
        let time = cursor.filter(|_| event.id.is_none()).map_or("", |cursor| &cursor.json);
        let key =
            fingerprint([&quote(topic), place.epoch.as_deref().unwrap_or(""), "\n", time, "\n", id].concat());
        // A server that starts over gives the same cursors to other events.
        let is_by_cursor = by_cursor
            && !rule.is_time()
            && event
                .id
                .as_ref()
                .is_none_or(|id| cursor.is_some_and(|cursor| cursor.json.trim_matches('"') == id));
        let restarts = if is_by_cursor { u128::from(place.additions.restarts) } else { 0 };
        Some(Self {
            key: key ^ restarts,
            content: if is_by_cursor { digest(&event.payload) } else { ANY_CONTENT },
            former_key: restarts.checked_sub(1).map(|restarts| key ^ restarts),
            is_doubted: false,
        })
    }

    fn within(place: &Place, topic: &str, name: &str, content: u32) -> Self {
        let (epoch, restarts) = (place.epoch.as_deref().unwrap_or(""), place.additions.restarts.to_string());
        let key = fingerprint([&quote(topic), epoch, "\r", &restarts, "\r", name].concat());
        Self { key, content, former_key: None, is_doubted: false }
    }

    /// For an event that is known only by the count of those before it.
    pub fn counted(place: &Place, topic: &str, count: u128, payload: &str) -> Self {
        Self::within(place, topic, &count.to_string(), digest(payload))
    }

    /// For an event that is known only by what it says.
    pub fn of_content(place: &Place, topic: &str, event: &Event) -> Self {
        Self::within(place, topic, &event.payload, ANY_CONTENT)
    }

    /// The identity of the same content in one spot among several.
    pub fn at(self, spot: u128) -> Self {
        Self { key: self.key ^ spot, ..self }
    }

    pub fn doubted(self) -> Self {
        Self { is_doubted: true, ..self }
    }

    pub fn key(&self) -> u128 {
        self.key
    }

    pub fn content(&self) -> u32 {
        self.content
    }

    /// Whether the server gave it an id that is more than its cursor.
    pub fn has_own_id(&self) -> bool {
        self.content == ANY_CONTENT
    }

    pub fn differs_from(&self, content: u32) -> bool {
        content != self.content && content != ANY_CONTENT && self.content != ANY_CONTENT
    }

    /// The identity of a second event at one cursor.
    pub fn beside(self) -> Self {
        Self { key: self.key ^ u128::from(self.content) << 64, ..self }
    }

    /// Whether the app had the same content at this cursor before the server seemed to start over.
    pub fn may_be_repeat(&self, memory: &Memory) -> bool {
        let former = self.former_key.and_then(|key| memory.content_of(key));
        self.is_doubted || former.is_some_and(|content| !self.differs_from(content))
    }

    /// Cursors may have no order, so a stamp is placed by the count of events.
    pub fn stamp(&self, count: u64) -> Stamp {
        Stamp::from_fingerprint(count, self.key).with_note(self.content.into())
    }
}
