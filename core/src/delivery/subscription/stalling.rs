//! Telling the app when it is what holds its subscription up.

use super::Subscription;
use crate::delivery::consumer::Mode;
use crate::delivery::inbox::State;
use crate::error::{Error, ErrorCode};
use crate::io::Io;

/// A consumer often begins a moment after the call to `caughtUp`.
const CONSUMER_WAIT_MS: u64 = 1000;

impl Subscription {
    /// Runs after the protocol, which is what finds that there is no room.
    pub fn tick_stall(&mut self, io: &mut Io) {
        let Some(consumer) = &self.consumer else { return self.expect_consumer(io) };
        let (mode, is_busy, first) = (consumer.mode, !consumer.waiting, self.inbox.first());
        let is_running = self.inbox.get(first).is_some_and(|entry| entry.state == State::Running);
        let held_by_app = (is_running || is_busy).then_some(first);
        let is_over = self.inbox.len() == 0 || self.is_ending();
        if self.stall.look(io, held_by_app, is_over, self.inbox.is_filled_to(7)) {
            let cause = match mode {
                Mode::Run => "its handler has not returned",
                Mode::Manual if is_running => "call ack() or discard() on every item, gaps and caughtUp too",
                _ => "the loop has not asked for the next item",
            };
            let name =
                self.name.as_deref().map_or(String::from("a subscription"), |name| format!("{name:?}"));
            io.report(Error::because(ErrorCode::HandlerStalled, &(name + " is held up by one item"), cause));
        }
        if is_busy && mode != Mode::Run && self.stall.is_stalled_at(first) {
            let message = "the loop has stopped asking for items; do not await caughtUp() inside it";
            self.fail_waiters(io, &Error::new(ErrorCode::HandlerStalled, message));
        }
    }

    /// With no consumer and no room, the rest of a backlog can never come.
    fn expect_consumer(&mut self, io: &mut Io) {
        if !self.awaiting_room || self.caught_up_waiters.is_empty() {
            self.consumer_deadline = None;
        } else if io.due(*self.consumer_deadline.get_or_insert(io.now.after(CONSUMER_WAIT_MS))) {
            let message = "the backlog is larger than the buffer and nothing reads it; \
                start the loop or run() before awaiting caughtUp()";
            self.fail_waiters(io, &Error::new(ErrorCode::InvalidState, message));
        }
    }

    pub(super) fn fail_waiters(&mut self, io: &mut Io, error: &Error) {
        for request in std::mem::take(&mut self.caught_up_waiters) {
            io.done(request, Err(error.clone()));
        }
    }
}
