//! The three kinds of thing that hold a name in the store, behind one id.

use crate::api::{Error, ErrorCode, RESULTS, Result, SubId};
use crate::collections::Table;
use crate::delivery::{Eraser, Outlet};
use crate::protocol::Mechanisms;
use crate::runtime::{Io, Owner};
use crate::storage::Claim;

pub(super) enum Holder<'a> {
    /// A subscription's, or that of the results of writes.
    Outlet(&'a mut Outlet),
    Eraser(&'a mut Eraser),
}

/// Finds a holder, and lends the way out beside it.
pub(super) struct Holders<'a> {
    mechanisms: &'a mut Mechanisms,
    erasers: &'a mut Table<Eraser>,
}

impl<'a> Holders<'a> {
    pub fn new(mechanisms: &'a mut Mechanisms, erasers: &'a mut Table<Eraser>) -> Self {
        Self { mechanisms, erasers }
    }

    pub fn io(&mut self) -> &mut Io {
        &mut self.mechanisms.io
    }

    pub fn ids(&self) -> Vec<SubId> {
        [&[RESULTS][..], &self.mechanisms.subs.ids(), &self.erasers.ids()].concat()
    }

    /// Stops whoever holds this prefix from writing there.
    pub fn lose(&mut self, prefix: &str) {
        let error = Error::because(ErrorCode::StoreLocked, "another client has taken over", prefix);
        for id in self.ids() {
            if let Some((mut holder, io)) = self.get(id)
                && holder.claim().relies_on(prefix)
            {
                holder.break_store(io, error.clone());
            }
        }
        let Mechanisms { io, outbox, .. } = self.mechanisms;
        outbox.iter_mut().for_each(|outbox| outbox.read_again(io, prefix));
    }

    pub fn get(&mut self, id: SubId) -> Option<(Holder<'_>, &mut Io)> {
        let Mechanisms { io, subs, outbox, .. } = self.mechanisms;
        let holder = match subs.get_mut(id) {
            Some(sub) => Holder::Outlet(sub.outlet_mut()),
            None if id == RESULTS => Holder::Outlet(outbox.as_mut()?.results_mut().outlet_mut()),
            None => Holder::Eraser(self.erasers.get_mut(id)?),
        };
        Some((holder, io))
    }
}

impl Holder<'_> {
    pub fn claim(&mut self) -> &mut Claim {
        match self {
            Self::Outlet(outlet) => outlet.claim_mut(),
            Self::Eraser(eraser) => eraser.claim_mut(),
        }
    }

    pub fn failure(&self) -> Option<&Error> {
        if let Self::Outlet(outlet) = self { outlet.failure() } else { None }
    }

    /// Whether it will keep its name until the app says otherwise.
    pub fn is_staying(&self) -> bool {
        matches!(self, Self::Outlet(outlet) if outlet.failure().is_none() && !outlet.is_closing())
    }

    pub fn is_closing(&self) -> bool {
        matches!(self, Self::Outlet(outlet) if outlet.is_closing())
    }

    pub fn break_store(&mut self, io: &mut Io, error: Error) {
        match self {
            Self::Outlet(outlet) => outlet.break_store(io, error),
            Self::Eraser(eraser) => eraser.fail(io, error),
        }
    }

    pub fn handle_commit_started(&mut self) {
        if let Self::Outlet(outlet) = self {
            outlet.handle_commit_started();
        }
    }

    pub fn handle_commit_ended(&mut self, io: &mut Io, id: SubId, result: &Result<()>) {
        match self {
            Self::Outlet(outlet) => outlet.handle_commit_ended(io, result),
            Self::Eraser(eraser) => eraser.handle_commit_ended(io, result),
        }
        // Writes wait for commits.
        if id == RESULTS {
            io.wake(Owner::Holder(id));
        }
    }
}
