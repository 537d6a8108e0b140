use crate::error::{Error, ErrorCode, Result};
use crate::io::{Answer, Call, CallId, HostError, Io, SubId};
use crate::settings::Settings;

const TRIES: u32 = 3;

/// Keeps a store's own typed error, and makes anything else `store-failed`.
pub(crate) fn store_error(what: &str, error: &HostError) -> Error {
    let typed = [ErrorCode::StoreLocked, ErrorCode::StoreCorrupt, ErrorCode::StoreVersion];
    let code = typed.into_iter().find(|code| error.is(*code));
    Error::because(code.unwrap_or(ErrorCode::StoreFailed), what, &error.message)
}

/// A wait for the store, counted in steps so that a frozen or busy process uses up only one of them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct StoreTimeout {
    step_ms: u64,
    step_ends: u64,
    steps_left: u8,
}

impl StoreTimeout {
    /// 30 s, for a load or a commit.
    pub fn new(io: &mut Io) -> Self {
        Self::in_steps(io, 6, 5000)
    }

    /// 10 s, for an outbox whose lock another process may hold.
    pub fn for_outbox(io: &mut Io) -> Self {
        Self::in_steps(io, 4, 2500)
    }

    /// 1 s, for a lock that a closing client still waits for.
    pub fn for_closing(io: &mut Io) -> Self {
        Self::in_steps(io, 2, 500)
    }

    fn in_steps(io: &mut Io, steps_left: u8, step_ms: u64) -> Self {
        Self { step_ms, step_ends: io.deadline(step_ms), steps_left }
    }

    pub fn is_over(&mut self, io: &mut Io) -> bool {
        if self.steps_left > 0 && io.due_after_a_turn(self.step_ends) {
            (self.step_ends, self.steps_left) = (io.deadline(self.step_ms), self.steps_left - 1);
        }
        self.steps_left == 0
    }
}

/// The one commit in flight. It is repeated or given up, never skipped.
#[derive(Default)]
pub(crate) struct Committer {
    flight: Option<Flight>,
    /// The earliest time for a commit that nothing waits for.
    pub rest_until: u64,
}

struct Flight {
    commit: Call,
    subs: Vec<SubId>,
    /// Empty while waiting to try again.
    call: Option<(CallId, StoreTimeout)>,
    retry_at: u64,
    tries: u32,
}

pub(crate) type Finished = (Vec<SubId>, Result<()>);

impl Committer {
    pub fn is_idle(&self) -> bool {
        self.flight.is_none()
    }

    pub fn call(&self) -> Option<CallId> {
        Some(self.flight.as_ref()?.call?.0)
    }

    pub fn start(&mut self, io: &mut Io, settings: &Settings, commit: Call, subs: Vec<SubId>) {
        self.rest_until = io.now.after(settings.commit_interval_ms);
        self.flight = Some(Flight { commit, subs, call: None, retry_at: io.deadline(0), tries: 0 });
    }

    pub fn poll(&mut self, io: &mut Io) -> Option<Finished> {
        let flight = self.flight.as_mut().filter(|flight| io.due(flight.retry_at))?;
        if let Some((call, timeout)) = &mut flight.call {
            let call = timeout.is_over(io).then_some(*call)?;
            // A second commit could overtake this one, so there is no retry.
            io.abort(call);
            return self.finish(Err(Error::new(ErrorCode::StoreFailed, "a commit timed out")));
        }
        flight.call = Some((io.call(flight.commit.clone()), StoreTimeout::new(io)));
        flight.tries += 1;
        None
    }

    pub fn handle_reply(&mut self, io: &mut Io, settings: &Settings, answer: Answer) -> Option<Finished> {
        let flight = self.flight.as_mut()?;
        let Err(error) = answer else { return self.finish(Ok(())) };
        let error = store_error("a commit failed", &error);
        if flight.tries >= TRIES || error.code != ErrorCode::StoreFailed {
            return self.finish(Err(error));
        }
        io.report(error);
        let delay = settings.retry.delay_ms(flight.tries, &mut io.random);
        (flight.call, flight.retry_at) = (None, io.deadline(delay));
        None
    }

    fn finish(&mut self, result: Result<()>) -> Option<Finished> {
        self.flight.take().map(|flight| (flight.subs, result))
    }
}
