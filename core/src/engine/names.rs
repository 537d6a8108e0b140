//! Which of a client's subscriptions and erasers may use a name, and which must wait for it.

use super::holders::{Holder, Holders};
use crate::api::{Error, ErrorCode, SubId};
use crate::collections::{Index, Table, fingerprint};
use crate::runtime::{Io, Owner};

/// A cancelled task or coroutine closes its subscription a moment after its successor has begun.
const HANDOVER_MS: u64 = 1000;
/// How long a close waits for running handlers, unless the app says otherwise.
pub(super) const DRAIN_MS: u64 = 10_000;

struct User {
    name: String,
    /// Until then it waits for an earlier user of its name to begin closing.
    deadline: Option<u64>,
}

#[derive(Default)]
pub(super) struct Names {
    users: Table<User>,
    by_name: Index,
}

fn key_of(name: &str) -> u64 {
    fingerprint(name) as u64
}

impl Names {
    pub fn add(&mut self, holders: &mut Holders, id: SubId, name: &str) {
        self.by_name.insert(key_of(name), id.into());
        self.users.insert(id, User { name: name.to_owned(), deadline: None });
        self.close_failed_users(holders, id);
        let deadline = self.is_taken(holders, id).then(|| holders.io().now().after(HANDOVER_MS));
        self.users.insert(id, User { name: name.to_owned(), deadline });
    }

    /// Call when a holder has let go of its name, or never will take it.
    pub fn remove(&mut self, io: &mut Io, id: SubId) {
        self.others(id).for_each(|other| io.wake(Owner::Holder(other)));
        if let Some(user) = self.users.remove(id) {
            self.by_name.remove(key_of(&user.name), id.into());
        }
    }

    /// Whether it is a waiting holder's turn. One that has waited in vain fails.
    pub fn may_open(&mut self, holders: &mut Holders, id: SubId) -> bool {
        let Some(user) = self.users.get_mut(id) else { return true };
        if user.deadline.take_if(|deadline| holders.io().due("a name's handover", *deadline)).is_some() {
            let error =
                Error::because(ErrorCode::StoreLocked, "this client already uses the name", &user.name);
            if self.is_taken(holders, id) {
                holders
                    .get(id)
                    .into_iter()
                    .for_each(|(mut holder, io)| holder.break_store(io, error.clone()));
                return false;
            }
            self.close_failed_users(holders, id);
        }
        !self.is_anyone_ahead(holders, id, |_| true)
    }

    fn others(&self, id: SubId) -> impl Iterator<Item = SubId> {
        let ids = self.users.get(id).into_iter().flat_map(|user| self.by_name.ids_of(key_of(&user.name)));
        ids.map(|other| other as SubId).filter(move |other| *other != id)
    }

    fn is_taken(&self, holders: &mut Holders, id: SubId) -> bool {
        self.is_anyone_ahead(holders, id, |holder| holder.is_staying())
    }

    /// Threads can make their calls out of the order of their ids, so whoever has begun is ahead too.
    fn is_anyone_ahead(&self, holders: &mut Holders, id: SubId, test: fn(&Holder) -> bool) -> bool {
        self.others(id).any(|other| {
            holders.get(other).is_some_and(|(mut holder, _)| {
                (other < id || !holder.claim().is_pending() || holder.is_closing()) && test(&holder)
            })
        })
    }

    /// A subscription that has failed keeps its name only until another wants it.
    fn close_failed_users(&self, holders: &mut Holders, id: SubId) {
        for other in self.others(id) {
            if let Some((Holder::Outlet(outlet), io)) = holders.get(other)
                && outlet.failure().is_some()
            {
                outlet.close(io, DRAIN_MS);
            }
        }
    }
}
