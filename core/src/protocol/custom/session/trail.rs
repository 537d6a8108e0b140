//! Where a connection stands: its epoch, the server's values, and its cursor if it has one for all topics.

use crate::api::Now;
use crate::protocol::custom::description::{Event, Setup};
use crate::storage::stored::custom::{Cursor, Place};

#[derive(Default)]
pub(super) struct Trail {
    place: Place,
}

impl Trail {
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// A new socket goes on from what was asked for.
    pub fn begin(&mut self, asked: &Place) {
        (self.place.cursor, self.place.epoch) = (asked.cursor.clone(), asked.epoch.clone());
        self.place.notes.moved_at_ms = asked.notes.moved_at_ms;
        asked.notes.remembered.iter().for_each(|(name, value)| self.remember(name, value));
    }

    pub fn remember(&mut self, name: &str, value: &str) {
        self.place.remember(name, value);
    }

    /// Returns whether that ends the session of the cursor that was asked for.
    pub fn set_epoch(&mut self, epoch: Option<String>) -> bool {
        let has_changed = self.place.epoch != epoch;
        self.place.epoch = epoch;
        self.place.cursor.take_if(|_| has_changed).is_some()
    }

    pub fn set_cursor(&mut self, setup: &Setup, cursor: &mut Option<Cursor>) {
        if let Some(cursor) = cursor.as_mut().filter(|_| setup.counts_cursors()) {
            cursor.rank = Some(self.place.cursor.as_ref().and_then(|last| last.rank).unwrap_or(0) + 1);
        }
        self.place.cursor.clone_from(cursor);
    }

    pub fn note_event(&mut self, setup: &Setup, now: Now, event: &mut Event) {
        // Where only some events end with a cursor, the last part of the others is their data.
        let is_data = |cursor: &Cursor| {
            self.place.epoch.is_none()
                || !cursor.json.starts_with('"')
                || cursor.json == event.payload
                || Some(cursor.text()) == event.topic
        };
        if setup.counts_cursors()
            && setup.wire.cursor.is_optional()
            && event.cursor.as_ref().is_some_and(is_data)
        {
            event.cursor = None;
        }
        if event.cursor.is_some() {
            self.set_cursor(setup, &mut event.cursor);
            if setup.wire.heartbeat.blocks_resume() {
                self.place.notes.moved_at_ms = now.wall_ms;
            }
        }
    }
}
