//! Where one subscription stands in one topic, and what an event at or below that cursor is.
//! Only its identity makes an event a duplicate.

use std::cmp::Ordering;

use super::identity::Identity;
use super::memory::Memory;
use crate::protocol::custom::description::{CursorRule, Event};
use crate::storage::stored::custom::{Cursor, Place};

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

pub(super) struct Position {
    place: Place,
    /// How many events in a row were dated well before the cursor.
    backdated: u32,
    has_delivered: bool,
    /// The server refused the cursor less the overlap, which says nothing of the cursor itself.
    overlap_was_refused: bool,
    /// The cursor came without an event, so the event that has it may be still to come.
    is_marked: bool,
}

impl Position {
    pub fn new(place: Place) -> Self {
        Self { place, backdated: 0, has_delivered: false, overlap_was_refused: false, is_marked: false }
    }

    pub fn place(&self) -> &Place {
        &self.place
    }

    pub fn cursor(&self) -> Option<&Cursor> {
        self.place.cursor.as_ref()
    }

    pub fn rank(&self) -> Option<u128> {
        self.cursor()?.rank
    }

    /// The rank of a cursor that is an event's own or a head, so that the next in a sequence is known.
    pub fn exact_rank(&self) -> Option<u128> {
        self.rank().filter(|_| self.place.is_exact)
    }

    /// The rank that a resume starts from, before any overlap.
    pub fn lowest_rank(&self) -> Option<u128> {
        self.place.additions.rewound_to.as_ref().or(self.cursor())?.rank
    }

    pub fn resume_cursor(&self, rule: &CursorRule) -> Option<Cursor> {
        let cursor = self.place.additions.rewound_to.as_ref().unwrap_or(self.cursor()?);
        let Some((overlap, rank)) = rule.overlap().zip(cursor.rank) else { return Some(cursor.clone()) };
        let overlap = if self.overlap_was_refused { overlap.min(1) } else { overlap };
        // One step below the floor suits a server that excludes the cursor's own time.
        Some(cursor.at(rank.saturating_sub(overlap).max(self.place.floor.unwrap_or(0).saturating_sub(1))))
    }

    /// The server has refused this rank. Returns true, once, if the cursor itself may still be good.
    pub fn note_refusal(&mut self, asked: Option<u128>) -> bool {
        let had_overlap = asked.zip(self.rank()).is_some_and(|(asked, rank)| asked + 1 < rank);
        had_overlap && !std::mem::replace(&mut self.overlap_was_refused, true)
    }

    pub fn note_resumed(&mut self) {
        self.overlap_was_refused = false;
    }

    /// Returns whether it had been live before.
    pub fn note_live(&mut self) -> bool {
        std::mem::replace(&mut self.place.has_run, true)
    }

    /// Returns true if this replaces another epoch.
    pub fn note_epoch(&mut self, epoch: &str) -> bool {
        self.place.epoch.as_deref() != Some(epoch) && self.place.epoch.replace(epoch.to_owned()).is_some()
    }

    pub fn note_restart(&mut self) {
        self.place.additions.restarts = self.place.additions.restarts.wrapping_add(1);
    }

    /// Steps over events that will not come.
    pub fn skip_to(&mut self, cursor: Cursor) {
        self.place.cursor = Some(cursor);
    }

    /// Starts after a cursor that the server has named.
    pub fn start_after(&mut self, cursor: Cursor, floor: Option<u128>) {
        (self.place.cursor, self.place.is_exact, self.place.floor) = (Some(cursor), true, floor);
    }

    /// Starts from a cursor that is no event's own. Nothing below the floor is wanted.
    pub fn start_near(&mut self, cursor: Option<Cursor>, floor: Option<u128>) {
        (self.place.cursor, self.place.is_exact, self.place.floor) = (cursor, false, floor);
    }

    /// Returns whether a resume would have started before the cursor.
    pub fn forget_rewind(&mut self) -> bool {
        self.place.additions.rewound_to.take().is_some()
    }

    pub fn rewind_to(&mut self, cursor: Option<Cursor>) {
        self.place.additions.rewound_to = cursor;
    }

    /// Sets the count of a batched topic's delivered events, and the digest of the last.
    pub fn set_delivered(&mut self, count: u128, digest: u32) {
        (self.place.floor, self.place.notes.digest) = (Some(count), digest);
    }

    pub fn set_owed(&mut self, owed: Option<(Option<Cursor>, Cursor)>) {
        self.place.notes.owed = owed;
    }

    pub fn set_moved_at(&mut self, wall_ms: u64) {
        self.place.notes.moved_at_ms = wall_ms;
    }

    /// Returns whether the value is new.
    pub fn remember(&mut self, name: &str, value: &str) -> bool {
        self.place.remember(name, value)
    }

    /// Takes what it lacks from where its connection stands. Returns whether there was any.
    pub fn adopt(&mut self, connection: &Place) -> bool {
        let (had_cursor, place) = (self.place.cursor.is_some(), &mut self.place);
        let mut is_changed = false;
        for (name, value) in &connection.notes.remembered {
            if !had_cursor || place.notes.remembered.iter().all(|own| own.0 != *name) {
                is_changed |= place.remember(name, value);
            }
        }
        let Some(cursor) = connection.cursor.as_ref().filter(|_| !had_cursor) else { return is_changed };
        place.epoch = connection.epoch.clone().or(place.epoch.take());
        place.notes.moved_at_ms = connection.notes.moved_at_ms;
        self.start_after(cursor.clone(), cursor.rank);
        true
    }

    /// Moves to a cursor that came without an event, unless that is known to lie behind.
    pub fn pass_mark(&mut self, mark: Option<&Cursor>) {
        let Some(mark) = mark else {
            self.forget_rewind();
            return self.start_near(None, None);
        };
        if Some(mark) != self.cursor() && (mark.rank.is_none() || mark.rank > self.rank()) {
            self.start_after(mark.clone(), self.place.floor);
            self.is_marked = true;
        }
    }

    /// Gives the cursor up for another, as if the topic had never been live. Returns the old one.
    pub fn lose(&mut self, next: Option<Cursor>) -> Option<Cursor> {
        let old = self.place.cursor.take();
        self.start_near(next, None);
        (self.place.has_run, self.place.additions.rewound_to) = (false, None);
        old
    }

    /// Moves past an event that has been delivered, now or before.
    pub fn pass(&mut self, rule: &CursorRule, event: &Event, is_known: bool, by_cursor: bool) {
        self.has_delivered |= !is_known;
        if by_cursor {
            self.move_cursor(rule, event, is_known);
        }
        self.place.floor = self.place.floor.map(|floor| event.rank().map_or(floor, |rank| floor.min(rank)));
    }

    fn move_cursor(&mut self, rule: &CursorRule, event: &Event, is_known: bool) {
        let (last, rank, place) = (self.exact_rank(), event.rank(), &mut self.place);
        // A known event with an opaque cursor may be one that this stream is already past.
        let may_advance = event.cursor.is_some() && (!is_known || rank.is_some());
        if let Some((rank, last)) = rank.zip(last).filter(|(rank, last)| rank < last) {
            // One old time is a backdated event. Two in a row may be a clock that was set back.
            let is_far = rule.overlap().is_none_or(|overlap| rank + overlap < last);
            self.backdated = if is_far { self.backdated.saturating_add(u32::from(!is_known)) } else { 0 };
            if !is_known && self.backdated > u32::from(rule.is_time()) {
                place.additions.rewound_to.clone_from(&event.cursor);
            }
        } else if may_advance {
            (place.cursor, place.is_exact, self.backdated) = (event.cursor.clone(), true, 0);
            self.is_marked = false;
            place.additions.rewound_to.take_if(|_| !is_known);
        }
        if !rule.is_time() {
            place.floor = place.floor.or(rank.filter(|_| !is_known));
        }
    }

    /// Returns the identity to remember the event by, too. It is not for a time, which may go back at will.
    /// `is_opening` says that the server may still be sending what it had before the cursor.
    pub fn judge(
        &self,
        rule: &CursorRule,
        memory: &Memory,
        (event, identity): (&Event, Identity),
        is_opening: bool,
    ) -> (Standing, Identity) {
        let remembered = memory.content_of(identity.key());
        let order = match rule.is_opaque() {
            true if event.cursor == self.place.cursor => Ordering::Equal,
            true if remembered.is_some() => Ordering::Less,
            true => Ordering::Greater,
            false => event.rank().cmp(&self.rank()),
        };
        let is_equal = order == Ordering::Equal;
        let standing = match remembered {
            _ if order == Ordering::Greater => Standing::Ahead,
            Some(content) if !identity.differs_from(content) => Standing::Duplicate,
            Some(_) if memory.contains(identity.beside().key()) => Standing::Duplicate,
            // A server that resumes with the cursor's own event may wrap it otherwise, unless events share cursors.
            Some(_) if is_equal && is_opening && !rule.is_optional() => Standing::Duplicate,
            Some(_) if is_equal => return (Standing::Late, identity.beside()),
            Some(_) => Standing::Restarted,
            None if is_equal && self.is_marked => Standing::Ahead,
            None => self.judge_unknown(rule, memory, (event, identity), is_equal, is_opening),
        };
        (standing, identity)
    }

    fn judge_unknown(
        &self,
        rule: &CursorRule,
        memory: &Memory,
        (event, identity): (&Event, Identity),
        is_equal: bool,
        is_opening: bool,
    ) -> Standing {
        let would_remember = !memory.has_forgotten()
            && (rule.is_opaque() && self.has_delivered
                || self.place.floor.is_some_and(|floor| event.rank() > Some(floor)));
        // An id may equal its cursor by chance.
        let is_new_id = event.id.is_some() && would_remember;
        if is_equal && !identity.has_own_id() && !is_new_id || is_opening && !would_remember {
            return Standing::Duplicate;
        }
        let is_first_number = rule.is_sequence() && event.rank() <= Some(1) && !is_equal;
        let has_restarted = if identity.has_own_id() { is_first_number } else { !would_remember };
        if has_restarted { Standing::Restarted } else { Standing::Late }
    }
}
