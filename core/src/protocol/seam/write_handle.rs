//! What a protocol may do to one write.

use crate::api::{Response, Result};
use crate::outbox::Outbox;
use crate::runtime::{Io, WriteId};

/// One write. If that is over, every method does nothing.
pub struct WriteHandle<'a> {
    io: &'a mut Io,
    outbox: Option<&'a mut Outbox>,
    id: WriteId,
}

impl<'a> WriteHandle<'a> {
    pub(super) fn new(io: &'a mut Io, outbox: Option<&'a mut Outbox>, id: WriteId) -> Self {
        Self { io, outbox, id }
    }

    fn with(self, act: impl FnOnce(&mut Outbox, &mut Io, WriteId)) {
        if let Some(outbox) = self.outbox {
            act(outbox, self.io, self.id);
        }
    }

    /// Records that it is about to be sent, so that a restart does not repeat it, or takes that back.
    pub fn set_sent(self, was_sent: bool) {
        self.with(|outbox, io, id| outbox.set_sent(io, id, was_sent));
    }

    /// Stores a new body, so that a restart does not begin it anew.
    pub fn revise(self, body: String) {
        self.with(|outbox, io, id| outbox.revise(io, id, body));
    }

    /// Says that [`Protocol::describe_write`](super::Protocol::describe_write) now gives something else.
    pub fn note_change(self) {
        self.with(Outbox::note_change);
    }

    /// Answers its caller now. Its result will go to `results()`.
    pub fn answer_early(self, answer: Response) {
        self.with(|outbox, io, id| outbox.answer_early(io, id, Ok(answer)));
    }

    /// Gives it its result.
    pub fn finish(self, result: Result<Response>) {
        self.with(|outbox, io, id| outbox.end(io, id, result, false));
    }

    /// Ends it because its caller gave up. What is known so far is still recorded.
    pub fn cancel(self, partial: Result<Response>) {
        self.with(|outbox, io, id| outbox.end(io, id, partial, true));
    }
}
