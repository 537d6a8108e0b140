//! What an event at or below its topic's cursor is. Only identity makes it a duplicate.

use std::cmp::Ordering;

use super::description::{CursorKind, CursorRule};
use super::event::Event;
use super::memory::{ANY_CONTENT, Memory, digest};
use super::sub::Stream;
use crate::fingerprint::fingerprint;
use crate::json::quote;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    /// The cursor has yet to pass it.
    Ahead,
    Duplicate,
    /// The server has reordered or replaced something.
    Late,
    /// The server has started its cursors over.
    Restarted,
}

/// What dedupe knows an event by.
#[derive(Clone, Copy)]
pub(super) struct Identity {
    pub key: u128,
    pub content: u32,
    /// The key that it would have had before the server last started over.
    pub former_key: Option<u128>,
}

impl Identity {
    /// `by_cursor` lets the cursor stand in for an id.
    pub fn of(
        rule: &CursorRule,
        stream: &Stream,
        topic: &str,
        event: &Event,
        by_cursor: bool,
    ) -> Option<Self> {
        let cursor = event.cursor.as_ref();
        // Events can share a time, so without an id only their content tells them apart.
        let fallback =
            if rule.kind == CursorKind::Time { Some(&event.payload) } else { cursor.map(|it| &it.json) };
        let id = event.id.as_ref().or(fallback.filter(|_| by_cursor))?;
        let time = cursor.filter(|_| event.id.is_none()).map_or("", |cursor| &cursor.json);
        let key = fingerprint(
            [&quote(topic), stream.place.epoch.as_deref().unwrap_or(""), "\n", time, "\n", id].concat(),
        );
        // A server that starts over gives the same cursors to other events.
        let is_by_cursor = by_cursor
            && rule.kind != CursorKind::Time
            && event
                .id
                .as_ref()
                .is_none_or(|id| cursor.is_some_and(|cursor| cursor.json.trim_matches('"') == id));
        let restarts = if is_by_cursor { u128::from(stream.place.additions.restarts) } else { 0 };
        Some(Self {
            key: key ^ restarts,
            content: if is_by_cursor { digest(&event.payload) } else { ANY_CONTENT },
            former_key: restarts.checked_sub(1).map(|restarts| key ^ restarts),
        })
    }

    fn differs_from(&self, content: u32) -> bool {
        content != self.content && content != ANY_CONTENT && self.content != ANY_CONTENT
    }

    /// The identity of a second event at one cursor.
    pub fn beside(self) -> Self {
        Self { key: self.key ^ u128::from(self.content) << 64, ..self }
    }

    /// Whether the app had the same content at this cursor before the server seemed to start over.
    pub fn may_be_repeat(&self, memory: &Memory) -> bool {
        self.former_key
            .and_then(|key| memory.content_of(key))
            .is_some_and(|content| !self.differs_from(content))
    }
}

impl Stream {
    /// Returns the identity to remember the event by, too. Not for a time, which may go back at will.
    pub fn judge(
        &self,
        rule: &CursorRule,
        memory: &Memory,
        event: &Event,
        identity: Identity,
    ) -> (Standing, Identity) {
        let remembered = memory.content_of(identity.key);
        let order = match rule.kind {
            CursorKind::Opaque if event.cursor == self.place.cursor => Ordering::Equal,
            CursorKind::Opaque if remembered.is_some() => Ordering::Less,
            CursorKind::Opaque => Ordering::Greater,
            _ => event.rank().cmp(&self.rank()),
        };
        let is_equal = order == Ordering::Equal;
        let standing = match remembered {
            _ if order == Ordering::Greater => Standing::Ahead,
            Some(content) if !identity.differs_from(content) => Standing::Duplicate,
            Some(_) if memory.contains(identity.beside().key) => Standing::Duplicate,
            // A server that resumes with the cursor's own event may wrap it otherwise.
            Some(_) if is_equal && self.is_opening => Standing::Duplicate,
            Some(_) if is_equal => return (Standing::Late, identity.beside()),
            Some(_) => Standing::Restarted,
            None => self.judge_unknown(rule, memory, event, identity, is_equal),
        };
        (standing, identity)
    }

    fn judge_unknown(
        &self,
        rule: &CursorRule,
        memory: &Memory,
        event: &Event,
        identity: Identity,
        is_equal: bool,
    ) -> Standing {
        let has_own_id = identity.content == ANY_CONTENT;
        let would_remember = !memory.has_forgotten()
            && (rule.kind == CursorKind::Opaque && self.has_delivered
                || self.place.floor.is_some_and(|floor| event.rank() > Some(floor)));
        // An id may equal its cursor by chance.
        let is_new_id = event.id.is_some() && would_remember;
        if is_equal && !has_own_id && !is_new_id || self.is_opening && !would_remember {
            return Standing::Duplicate;
        }
        let is_first_number = rule.kind == CursorKind::Sequence && event.rank() <= Some(1) && !is_equal;
        let has_restarted = if has_own_id { is_first_number } else { !would_remember };
        if has_restarted { Standing::Restarted } else { Standing::Late }
    }
}
