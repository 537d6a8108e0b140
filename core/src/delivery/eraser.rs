//! One call to `forget(name)`: take the name, delete its records and let it go.

use crate::api::{Answer, CallId, Error, ErrorCode, RequestId, Result};
use crate::runtime::{Io, Owner};
use crate::storage::{Claim, Ledger, Loaded, StoreTimeout};

pub(crate) struct Eraser {
    request: RequestId,
    claim: Claim,
    failure: Option<Error>,
    /// A lock may be held for ever, and a closing client cannot wait that long.
    lock_timeout: Option<StoreTimeout>,
}

impl Eraser {
    pub fn new(request: RequestId, protocol: &str, name: &str) -> Self {
        let claim = Claim::new(request, Some(Ledger::new(protocol, Some(name))));
        Self { request, claim, failure: None, lock_timeout: None }
    }

    pub fn claim_mut(&mut self) -> &mut Claim {
        &mut self.claim
    }

    pub fn fail(&mut self, io: &mut Io, error: Error) {
        self.claim.release(io);
        io.report(error.clone());
        self.failure = Some(error);
        io.wake(Owner::Holder(self.request));
    }

    pub fn handle_store_reply(&mut self, io: &mut Io, call: CallId, answer: Answer) {
        match self.claim.handle_reply(io, call, answer) {
            Ok(Some(Loaded::Opened(records))) => _ = self.claim.edit(io, |ledger| ledger.erase(records)),
            Ok(_) => {}
            Err(error) => self.fail(io, error),
        }
    }

    pub fn handle_commit_ended(&mut self, io: &mut Io, result: &Result<()>) {
        match result {
            Ok(()) => _ = self.claim.edit(io, Ledger::finish_commit),
            Err(error) => self.fail(io, error.clone()),
        }
        io.wake(Owner::Holder(self.request));
    }

    pub fn handle_client_closing(&mut self, io: &mut Io) {
        self.lock_timeout.get_or_insert(StoreTimeout::for_closing(io));
        io.wake(Owner::Holder(self.request));
    }

    /// Returns the call's outcome once there is one. `opens` says that its turn for the name has come.
    pub fn poll(&mut self, io: &mut Io, opens: bool) -> Option<Result<()>> {
        if opens {
            self.claim.open(io);
        }
        if let Err(error) = self.claim.watch_load(io) {
            self.fail(io, error);
        }
        if self.claim.is_locking() && self.lock_timeout.as_mut().is_some_and(|timeout| timeout.is_over(io)) {
            let message = "the client closed while another held the name, so nothing was erased";
            self.fail(io, Error::new(ErrorCode::Closed, message));
        }
        if self.claim.is_open() && self.claim.is_settled() {
            self.claim.release(io);
            return Some(Ok(()));
        }
        self.failure.take().map(Err)
    }
}
