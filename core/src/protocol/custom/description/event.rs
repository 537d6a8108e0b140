//! One event, as read from a frame or a page.

use crate::storage::stored::custom::Cursor;

#[derive(Clone)]
pub(crate) struct Event {
    pub topic: Option<String>,
    pub id: Option<String>,
    pub cursor: Option<Cursor>,
    pub epoch: Option<String>,
    pub payload: String,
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
