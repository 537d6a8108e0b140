//! Whether a subscription has caught up, and the calls to `caughtUp()` that wait for it.

use crate::api::{Error, ErrorCode, RequestId, Response, Result};
use crate::runtime::Io;

/// A consumer often begins a moment after the call to `caughtUp()`.
const CONSUMER_WAIT_MS: u64 = 1000;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    /// A server may have events that are not in the buffer yet.
    #[default]
    Behind,
    /// A `caughtUp` item is in the buffer.
    Queued,
    /// That item has reached the consumer.
    Reached,
}

#[derive(Default)]
pub(super) struct CatchUpWatch {
    state: State,
    waiters: Vec<RequestId>,
    /// When to stop waiting for a consumer.
    consumer_deadline: Option<u64>,
}

impl CatchUpWatch {
    pub fn is_behind(&self) -> bool {
        self.state == State::Behind
    }

    pub fn set_behind(&mut self) {
        self.state = State::Behind;
    }

    pub fn set_queued(&mut self) {
        self.state = State::Queued;
    }

    /// The consumer has been given a `caughtUp`. The subscription may have fallen behind again since.
    pub fn reach(&mut self, io: &mut Io) {
        if self.state == State::Queued {
            self.state = State::Reached;
        }
        self.answer(io, &Ok(Response::Done));
    }

    /// Returns false if there is nothing to wait for.
    pub fn wait(&mut self, request: RequestId) -> bool {
        self.waiters.extend((self.state != State::Reached).then_some(request));
        self.state != State::Reached
    }

    /// Returns whether the request was waiting here.
    pub fn cancel(&mut self, request: RequestId) -> bool {
        self.waiters.extract_if(.., |waiter| *waiter == request).count() > 0
    }

    pub fn answer(&mut self, io: &mut Io, result: &Result<Response>) {
        self.waiters.drain(..).for_each(|request| io.answer(request, result.clone()));
    }

    /// `is_blocked` says that the buffer is full and has no consumer, so that the rest can never come.
    pub fn expect_consumer(&mut self, io: &mut Io, is_blocked: bool) {
        if !is_blocked || self.waiters.is_empty() {
            self.consumer_deadline = None;
        } else if io
            .due("a consumer", *self.consumer_deadline.get_or_insert(io.now().after(CONSUMER_WAIT_MS)))
        {
            let message = "the backlog is larger than the buffer and nothing reads it; \
                           start the loop or run() before awaiting caughtUp()";
            self.answer(io, &Err(Error::new(ErrorCode::InvalidState, message)));
        }
    }
}
