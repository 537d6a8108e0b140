//! Waiting for a server that resumes a session only once it has itself found the old socket dead.
//!
//! A resume that comes too early gets a new session. That one stands by until the old can be tried again, and
//! its first event is kept, since only that event's cursor can bring the rest back if the old is gone.

use crate::api::Now;
use crate::protocol::custom::description::Event;
use crate::protocol::seam::Context;
use crate::storage::stored::custom::Place;

/// The server's timers and the client's do not start at the same moment.
const MARGIN_MS: u64 = 2000;
/// A stored cursor that is older than so many waits is taken to have expired anyway.
const YOUNG_WAITS: u64 = 3;

#[derive(Default)]
pub(super) struct Standby {
    /// How long the server takes to find a socket dead.
    patience_ms: Option<u64>,
    /// The epoch of a session that the server may still hold, and the last sign of life on its socket.
    held: Option<(String, Now)>,
    /// The latest epoch that this socket has had or has asked for.
    known: Option<String>,
    /// The latest login may have been too early, and would not be from this time on.
    retry_at: Option<u64>,
    /// The open socket has had an answer to its login.
    has_session: bool,
    /// The open socket has a session that only stands by.
    is_waiting: bool,
    /// The first event of such a session, with that session's epoch.
    spare: Option<Event>,
}

impl Standby {
    pub fn is_waiting(&self) -> bool {
        self.is_waiting
    }

    pub fn set_patience(&mut self, patience_ms: u64) {
        self.patience_ms = Some(patience_ms + MARGIN_MS);
    }

    /// `heard` is the last sign of life on the socket, if the server may take that to be open still.
    pub fn note_down(&mut self, epoch: Option<String>, heard: Option<Now>) {
        if std::mem::take(&mut self.has_session) & !std::mem::take(&mut self.is_waiting) {
            (self.known, self.held) = (epoch.clone(), epoch.zip(heard));
        }
    }

    pub fn note_login(&mut self, now: Now, asked: &Place) {
        let (epoch, age_ms) = (asked.epoch.as_deref(), now.wall_ms.abs_diff(asked.notes.moved_at_ms));
        let is_stored = std::mem::replace(&mut self.known, asked.epoch.clone()) != asked.epoch;
        // An earlier run may have ended while its socket was cut off.
        if is_stored && self.patience_ms.is_some_and(|patience_ms| age_ms < YOUNG_WAITS * patience_ms) {
            self.held = asked.epoch.clone().map(|epoch| (epoch, now));
        }
        let held = self.held.as_ref().filter(|held| Some(&*held.0) == epoch).zip(self.patience_ms);
        let left_ms = held.and_then(|((_, heard), patience_ms)| patience_ms.checked_sub(now.since(*heard)));
        self.retry_at = left_ms.filter(|left_ms| *left_ms > 0).map(|left_ms| now.after(left_ms));
    }

    pub fn note_answer(&mut self) {
        self.has_session = true;
    }

    /// The server has begun a new session. Returns whether the old one is worth waiting for.
    pub fn note_refusal(&mut self) -> bool {
        self.is_waiting = self.retry_at.is_some();
        self.is_waiting
    }

    pub fn note_event(&mut self, epoch: Option<&String>, event: Event) {
        if self.spare.is_none() && event.cursor.is_some() {
            self.spare = Some(Event { epoch: epoch.cloned(), ..event });
        }
    }

    /// Ends the wait, and returns the spare event.
    pub fn finish(&mut self) -> Option<Event> {
        (self.held, self.retry_at, self.is_waiting) = (None, None, false);
        self.spare.take()
    }

    /// Returns true, once, when it is time to try the old session again.
    pub fn is_due(&mut self, cx: &mut Context) -> bool {
        let is_due =
            self.retry_at.take_if(|at| self.is_waiting && cx.due("another try of a session", *at)).is_some();
        self.held.take_if(|_| is_due);
        is_due
    }
}
