//! The one commit in flight. It is repeated or given up, never skipped.

use super::failure::{StoreTimeout, store_error};
use crate::api::{Answer, Call, CallId, Error, ErrorCode, LogEntry, LogKind, Result};
use crate::runtime::{Io, Owner};

const TRIES: u32 = 3;

enum Attempt {
    Due { at: u64 },
    Sent { call: CallId, timeout: StoreTimeout },
    Over(Result<()>),
}

/// Writes one commit to the store.
pub(crate) struct Committer {
    commit: Call,
    attempt: Attempt,
    tries: u32,
}

impl Committer {
    pub fn new(commit: Call) -> Self {
        Self { commit, attempt: Attempt::Due { at: 0 }, tries: 0 }
    }

    /// Returns the outcome once there is one.
    pub fn poll(&mut self, io: &mut Io) -> Option<Result<()>> {
        let outcome = self.advance(io)?;
        if let Call::Commit { puts, deletes } = &self.commit {
            let entry =
                || LogEntry { kind: LogKind::Commit, error: outcome.clone().err(), ..LogEntry::default() };
            io.log(|| entry().counting(puts.len() + deletes.len()));
        }
        Some(outcome)
    }

    fn advance(&mut self, io: &mut Io) -> Option<Result<()>> {
        if matches!(self.attempt, Attempt::Due { at } if io.due("another try of a commit", at)) {
            let call = io.call(Owner::Commits, self.commit.clone());
            (self.attempt, self.tries) =
                (Attempt::Sent { call, timeout: StoreTimeout::new(io) }, self.tries + 1);
        }
        match &mut self.attempt {
            Attempt::Due { .. } => None,
            // A second commit could overtake this one, so there is no retry.
            Attempt::Sent { call, timeout } => timeout.is_over(io).then(|| {
                io.abort(*call);
                Err(Error::new(ErrorCode::StoreFailed, "a commit timed out"))
            }),
            Attempt::Over(result) => Some(result.clone()),
        }
    }

    pub fn handle_reply(&mut self, io: &mut Io, answer: Answer) {
        self.attempt = match answer.map_err(|error| store_error("a commit failed", &error)) {
            Err(error) if self.tries < TRIES && error.code == ErrorCode::StoreFailed => {
                io.report(error);
                Attempt::Due { at: io.now().after(io.backoff_ms(self.tries)) }
            }
            result => Attempt::Over(result.map(drop)),
        };
    }
}
