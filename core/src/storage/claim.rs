//! One holder's use of a name in the store: lock it, load it, change it and let it go.

use super::failure::{StoreTimeout, store_error};
use super::ledger::Ledger;
use crate::api::{Answer, Call, CallId, Error, ErrorCode, Record, Reply, Result, SubId};
use crate::runtime::{Io, Owner};

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// It is not opened until something needs it.
    Dormant,
    /// It is reading the records without the lock, to see whether they need it opened.
    Peeking {
        call: CallId,
    },
    /// It is wanted, and has not asked for the lock yet.
    Pending,
    /// A lock has no deadline: waiting for another tab to close is what it is for.
    Locking {
        lock: CallId,
    },
    Loading {
        lock: CallId,
        call: CallId,
        timeout: StoreTimeout,
    },
    Open {
        lock: Option<CallId>,
    },
    /// The store has failed, or the holder is done. Nothing more is written.
    Released,
}

/// What a load has brought.
pub(crate) enum Loaded {
    /// The claim is dormant again.
    Peeked(Vec<Record>),
    /// The claim is open.
    Opened(Vec<Record>),
}

/// A claim without a name has no ledger, and opens at once.
pub(crate) struct Claim {
    holder: SubId,
    ledger: Option<Ledger>,
    state: State,
}

impl Claim {
    pub fn new(holder: SubId, ledger: Option<Ledger>) -> Self {
        Self { holder, ledger, state: State::Pending }
    }

    pub fn dormant(holder: SubId, ledger: Ledger) -> Self {
        Self { holder, ledger: Some(ledger), state: State::Dormant }
    }

    pub fn is_named(&self) -> bool {
        self.ledger.is_some()
    }

    pub fn is_pending(&self) -> bool {
        self.state == State::Pending
    }

    pub fn is_locking(&self) -> bool {
        matches!(self.state, State::Locking { .. })
    }

    pub fn is_open(&self) -> bool {
        matches!(self.state, State::Open { .. })
    }

    pub fn is_released(&self) -> bool {
        self.state == State::Released
    }

    /// Whether it has read, or is reading, the records under this prefix.
    pub fn relies_on(&self, prefix: &str) -> bool {
        let has_lock = matches!(self.state, State::Loading { .. } | State::Open { .. });
        has_lock && self.is_for(prefix)
    }

    pub fn is_for(&self, prefix: &str) -> bool {
        self.ledger.as_ref().is_some_and(|ledger| ledger.prefix() == prefix)
    }

    pub fn is_dormant(&self) -> bool {
        self.state == State::Dormant
    }

    /// The ledger, while it may be written.
    pub fn ledger(&self) -> Option<&Ledger> {
        self.ledger.as_ref().filter(|_| self.is_open())
    }

    /// Changes the ledger if it may be written. The first change after a commit schedules the next.
    pub fn edit<T>(&mut self, io: &mut Io, change: impl FnOnce(&mut Ledger) -> T) -> Option<T> {
        let is_open = self.is_open();
        let ledger = self.ledger.as_mut().filter(|_| is_open)?;
        let before = ledger.need();
        let result = change(ledger);
        if ledger.need() > before {
            io.wake(Owner::Changes(self.holder));
        }
        Some(result)
    }

    fn prefix(&self) -> String {
        self.ledger.as_ref().map(|ledger| ledger.prefix().to_owned()).unwrap_or_default()
    }

    fn call(&self, io: &mut Io, request: Call) -> CallId {
        io.call(Owner::Holder(self.holder), request)
    }

    pub fn peek(&mut self, io: &mut Io) {
        self.state = State::Peeking { call: self.call(io, Call::Load { prefix: self.prefix() }) };
    }

    /// Ends a dormant claim's rest.
    pub fn want(&mut self, io: &mut Io) {
        if matches!(self.state, State::Dormant | State::Peeking { .. }) {
            self.state = State::Pending;
            io.wake(Owner::Holder(self.holder));
        }
    }

    pub fn open(&mut self, io: &mut Io) {
        self.state = match self.ledger {
            Some(_) => State::Locking { lock: self.call(io, Call::Lock { name: self.prefix() }) },
            None => State::Open { lock: None },
        };
    }

    pub fn handle_reply(&mut self, io: &mut Io, call: CallId, answer: Answer) -> Result<Option<Loaded>> {
        let is_awaited = matches!(self.state,
            State::Peeking { call: awaited } | State::Locking { lock: awaited } | State::Loading { call: awaited, .. }
            if awaited == call);
        let records = match answer {
            _ if !is_awaited => return Ok(None),
            Ok(Reply::Records(records)) => records,
            Ok(_) => Vec::new(),
            Err(error) => return Err(store_error(&["cannot open ", &self.prefix()].concat(), &error)),
        };
        let loaded;
        (self.state, loaded) = match self.state {
            State::Locking { lock } => {
                let call = self.call(io, Call::Load { prefix: self.prefix() });
                (State::Loading { lock, call, timeout: StoreTimeout::new(io) }, None)
            }
            State::Loading { lock, .. } => (State::Open { lock: Some(lock) }, Some(Loaded::Opened(records))),
            _ => (State::Dormant, Some(Loaded::Peeked(records))),
        };
        Ok(loaded)
    }

    /// Fails once a load has taken too long.
    pub fn watch_load(&mut self, io: &mut Io) -> Result<()> {
        let is_late =
            if let State::Loading { timeout, .. } = &mut self.state { timeout.is_over(io) } else { false };
        if is_late { Err(Error::new(ErrorCode::StoreFailed, "a load timed out")) } else { Ok(()) }
    }

    /// Whether nothing is left to commit.
    pub fn is_settled(&self) -> bool {
        self.ledger().is_none_or(Ledger::is_settled)
    }

    /// Lets go of the name for good, and leaves what is stored as it is.
    pub fn release(&mut self, io: &mut Io) {
        match std::mem::replace(&mut self.state, State::Released) {
            State::Loading { lock, call, .. } => [call, lock].into_iter().for_each(|call| io.abort(call)),
            State::Peeking { call } | State::Locking { lock: call } | State::Open { lock: Some(call) } => {
                io.abort(call)
            }
            _ => {}
        }
    }
}
