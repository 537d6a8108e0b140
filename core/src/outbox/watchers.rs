//! The calls that wait for news of the outbox: its list, a change to that, or one write's result.

use std::collections::VecDeque;

use super::results::Results;
use super::write::Write;
use crate::api::{Error, ErrorCode, RequestId, Response, Result};
use crate::collections::{Index, Table};
use crate::runtime::{Io, Owner, WriteId};
use crate::storage::StoreTimeout;

/// A write may end between its `queued` answer and the call that asks for its result.
const RECENT_RESULTS: usize = 64;

pub(crate) enum Wish {
    /// The list, once its version is not this one.
    List(Option<u32>),
    Result(String),
}

#[derive(Default)]
pub(super) struct Watchers {
    version: u32,
    waiting: Vec<(RequestId, Wish, StoreTimeout)>,
    /// The calls for a result, by their write.
    by_write: Index,
    write_of: Table<WriteId>,
    recent: VecDeque<(String, Result<Response>)>,
}

impl Watchers {
    pub fn version(&self) -> u32 {
        self.version
    }

    pub fn note_change(&mut self, io: &mut Io) {
        self.version = self.version.wrapping_add(1);
        io.wake(Owner::Outbox);
    }

    pub fn add(&mut self, io: &mut Io, request: RequestId, wish: Wish) {
        self.waiting.push((request, wish, StoreTimeout::for_outbox(io)));
        io.wake(Owner::Outbox);
    }

    /// Returns whether the request was waiting here.
    pub fn cancel(&mut self, request: RequestId) -> bool {
        let write = self.write_of.remove(request);
        write.inspect(|write| self.by_write.remove((*write).into(), request.into()));
        self.waiting.extract_if(.., |waiter| waiter.0 == request).count() > 0 || write.is_some()
    }

    /// A stored write has left, with its result or with why there is none in this run.
    pub fn note_end(&mut self, io: &mut Io, id: WriteId, name: &str, result: Result<Response>) {
        for request in self.by_write.ids_of(id.into()).map(|request| request as RequestId).collect::<Vec<_>>()
        {
            self.cancel(request);
            io.answer(request, result.clone());
        }
        self.recent.drain(..usize::from(self.recent.len() >= RECENT_RESULTS));
        self.recent.push_back((name.to_owned(), result));
        self.note_change(io);
    }

    fn recent_result(&self, name: &str) -> Result<Response> {
        let unknown = || {
            Err(Error::new(
                ErrorCode::InvalidState,
                "no write with that id waits in the outbox; see results()",
            ))
        };
        self.recent.iter().rfind(|recent| recent.0 == name).map_or_else(unknown, |recent| recent.1.clone())
    }

    /// Returns the calls that are to be given the list now.
    pub fn run(
        &mut self,
        io: &mut Io,
        results: &Results,
        writes: &Table<Write>,
        is_closing: bool,
    ) -> Vec<RequestId> {
        let mut due = Vec::new();
        for (request, wish, mut timeout) in std::mem::take(&mut self.waiting) {
            let failure = if is_closing { Some(Error::closed()) } else { results.store_failure().cloned() };
            let failure = failure
                .or_else(|| (!results.is_read() && timeout.is_over(io)).then(|| results.opening_error()));
            match (failure, &wish) {
                (Some(error), _) => io.answer(request, Err(error)),
                (None, Wish::List(after)) if results.is_read() && *after != Some(self.version) => {
                    due.push(request)
                }
                (None, Wish::Result(name)) if results.is_read() => {
                    match writes.find(|write| write.is_stored() && write.id() == name) {
                        Some(write) => {
                            self.by_write.insert(write.into(), request.into());
                            self.write_of.insert(request, write);
                        }
                        None => io.answer(request, self.recent_result(name)),
                    }
                }
                (None, _) => self.waiting.push((request, wish, timeout)),
            }
        }
        due
    }
}
