//! A replay that must reach the head which the server announced, where no sequence shows a hole.

use crate::storage::stored::custom::Cursor;

/// The events that a resume is owed: those up to the head.
pub(super) struct Promise {
    /// The cursor that it began from.
    from: Option<Cursor>,
    head: Cursor,
    /// The head of a later subscribe. The first lies before it, so it must come first.
    later_head: Option<Cursor>,
    /// A subscribe has met silence, with no event since.
    was_silent: bool,
}

pub(super) enum Verdict {
    Open,
    Kept,
    Broken,
}

impl Promise {
    pub fn new(from: Option<Cursor>, head: Cursor) -> Self {
        Self { from, head, later_head: None, was_silent: false }
    }

    pub fn range(&self) -> [Option<&Cursor>; 2] {
        [self.from.as_ref(), Some(self.later_head.as_ref().unwrap_or(&self.head))]
    }

    /// With a rank, the first event past the head shows a loss at once, so there is nothing to store.
    pub fn to_stored(&self) -> Option<(Option<Cursor>, Cursor)> {
        self.head.rank.is_none().then(|| (self.from.clone(), self.head.clone()))
    }

    /// The topic was subscribed again, from `cursor`.
    pub fn note_head(&mut self, head: &Cursor, cursor: Option<&Cursor>) -> Verdict {
        self.later_head = (!head.is_same(&self.head)).then(|| head.clone());
        if self.later_head.is_some() && cursor.is_some_and(|cursor| cursor.is_same(head)) {
            Verdict::Broken
        } else {
            Verdict::Open
        }
    }

    pub fn note_event(&mut self, cursor: &Cursor) -> Verdict {
        self.was_silent = false;
        if cursor.is_same(&self.head) {
            let Some(later) = self.later_head.take() else { return Verdict::Kept };
            self.from = Some(std::mem::replace(&mut self.head, later));
        } else if cursor.rank > self.head.rank
            || self.later_head.as_ref().is_some_and(|later| later.is_same(cursor))
        {
            return Verdict::Broken;
        }
        Verdict::Open
    }

    /// Silence may be a dead socket's, so it is believed only the second time. Returns where to go on from then.
    pub fn note_silence(&mut self) -> Option<Cursor> {
        std::mem::replace(&mut self.was_silent, true)
            .then(|| self.later_head.clone().unwrap_or_else(|| self.head.clone()))
    }
}
