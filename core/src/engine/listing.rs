//! The list of the outbox, which the outbox and the protocol each know a part of.

use crate::api::{OutboxList, Response, WaitingWrite};
use crate::outbox::Outbox;
use crate::protocol::Protocol;
use crate::runtime::Io;

/// Runs the outbox, and answers the calls whose list is due.
pub(super) fn run_outbox(io: &mut Io, outbox: &mut Outbox, protocol: &dyn Protocol) {
    for request in outbox.run(io) {
        let (version, waiting) = outbox.list();
        let writes = waiting.map(|(id, write)| {
            let (queued_at, sent) = (write.stored_at().unwrap_or(0), write.was_sent());
            let mut entry =
                WaitingWrite { id: write.id().to_owned(), queued_at, sent, ..WaitingWrite::default() };
            protocol.describe_write(id, write.body(), &mut entry);
            entry
        });
        io.answer(request, Ok(Response::Listed(OutboxList { version, writes: writes.collect() })));
    }
}
