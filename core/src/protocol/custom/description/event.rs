//! One event, and reading it from a frame or a page.

use super::cursor_rule::CursorRule;
use super::matcher::{Match, Pointer};
use super::template::Values;
use crate::api::{Result, custom};
use crate::json::{Indexed, Json};
use crate::storage::stored::custom::Cursor;

#[derive(Clone)]
pub(crate) struct Event {
    pub topic: Option<String>,
    pub id: Option<String>,
    pub cursor: Option<Cursor>,
    /// The cursor of the change before it.
    pub previous: Option<Cursor>,
    pub epoch: Option<String>,
    pub payload: String,
    pub is_snapshot: bool,
    /// It is too large or too deep, so a gap takes its place.
    pub is_unreadable: bool,
}

impl Event {
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.payload.len() + self.id.as_ref().map_or(0, String::len)
    }

    pub fn rank(&self) -> Option<u128> {
        self.cursor.as_ref()?.rank
    }
}

/// A [`custom::EventShape`], checked.
pub(crate) struct EventShape {
    pub when: Match,
    pub each: Pointer,
    pub snapshot: Match,
    pub topic: Pointer,
    id: Pointer,
    pub cursor: Pointer,
    previous: Pointer,
    epoch: Pointer,
    pub data: Pointer,
}

impl EventShape {
    pub(super) fn new(field: &str, given: custom::EventShape, values: &Values) -> Result<Self> {
        let path = |member: &str| [field, ".", member].concat();
        let pointer = |member, text| Pointer::filled(&path(member), text, values);
        Ok(Self {
            when: Match::new(&path("when"), &given.when)?,
            each: pointer("each", given.each)?,
            snapshot: Match::new(&path("snapshot"), &given.snapshot)?,
            topic: pointer("topic", given.topic)?,
            id: pointer("id", given.id)?,
            cursor: pointer("cursor", given.cursor)?,
            previous: pointer("previous", given.previous)?,
            epoch: pointer("epoch", given.epoch)?,
            data: pointer("data", given.data)?,
        })
    }

    /// Reads an event, which is the frame itself or an item of its list. Without a payload it is unreadable.
    pub(super) fn read(
        &self,
        rule: &CursorRule,
        frame: &Indexed,
        item: &Indexed,
        payload: Option<Json>,
    ) -> Event {
        let text = |value: Json| value.to_text().into();
        let cursor = self.cursor.find(item).filter(|_| !rule.is_per_batch());
        Event {
            topic: self.topic.find(item).or_else(|| self.topic.find(frame)).map(text),
            id: self.id.find(item).map(text),
            cursor: cursor.filter(|it| it.raw() != "\"\"" || !rule.is_optional()).map(|it| rule.read(it)),
            previous: self.previous.find(item).map(|cursor| rule.read(cursor)),
            epoch: self.epoch.find(item).or_else(|| self.epoch.find(frame)).map(|it| it.raw().to_owned()),
            payload: payload.unwrap_or(Json::NULL).raw().to_owned(),
            is_snapshot: self.snapshot.matches(item) || self.snapshot.matches(frame),
            is_unreadable: payload.is_none(),
        }
    }
}
