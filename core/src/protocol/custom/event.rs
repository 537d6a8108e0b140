use super::description::{CursorRule, Description};
use super::template::find;
use crate::json::Json;

/// A place in a topic.
#[derive(Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(super) struct Cursor {
    /// As the server wrote it.
    pub json: String,
    /// Nothing for a cursor that has no order.
    pub rank: Option<u128>,
}

impl Cursor {
    pub fn read(rule: &CursorRule, json: Json) -> Self {
        Self { json: json.raw().to_owned(), rank: rule.rank(json) }
    }

    /// Another number, written as this one is.
    pub fn at(&self, rank: u128) -> Self {
        let quote = if self.json.starts_with('"') { "\"" } else { "" };
        Self { json: [quote, &rank.to_string(), quote].concat(), rank: Some(rank) }
    }

    /// A head may be written otherwise than an event's cursor, as a string or a number.
    pub fn is_same(&self, other: &Self) -> bool {
        self.json.trim_matches('"') == other.json.trim_matches('"')
    }

    /// As apps get it: always text, so that no digit is lost.
    pub fn text(&self) -> String {
        Json::parse(&self.json).map(|json| json.to_text().into()).unwrap_or_default()
    }
}

#[derive(Clone)]
pub(super) struct Event {
    pub topic: Option<String>,
    pub id: Option<String>,
    pub cursor: Option<Cursor>,
    pub epoch: Option<String>,
    pub payload: String,
    /// It is too large or too deep, so a gap takes its place.
    pub is_unreadable: bool,
}

impl Event {
    /// `data` overrides where the payload is, for the reply to a read.
    pub fn read(description: &Description, frame: Json, data: &Option<String>, is_unreadable: bool) -> Self {
        let shape = &description.event;
        let text = |pointer| find(frame, pointer).map(|value| value.to_text().into());
        let payload =
            data.as_ref().or(shape.data.as_ref()).map_or(Some(frame), |pointer| frame.pointer(pointer));
        Self {
            is_unreadable,
            topic: text(&shape.topic),
            id: text(&shape.id),
            cursor: find(frame, &shape.cursor).map(|cursor| Cursor::read(&description.cursor, cursor)),
            epoch: find(frame, &shape.epoch).map(|epoch| epoch.raw().to_owned()),
            payload: payload.filter(|_| !is_unreadable).unwrap_or(Json::NULL).raw().to_owned(),
        }
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.payload.len() + self.id.as_ref().map_or(0, String::len)
    }

    pub fn rank(&self) -> Option<u128> {
        self.cursor.as_ref()?.rank
    }
}
