//! How far each route had been read when it was changed or dropped.
//!
//! A new route gets a first load, which its `limit` cuts short. Authors who were followed before, on this relay or
//! another, must lose nothing to that cut.

use std::sync::Arc;

use foldhash::HashMap;

use super::filter::Filter;
use crate::api::Result;
use crate::protocol::nostr::wire::Scope;
use crate::storage::stored::nostr::{self as stored, LAPSES};
use crate::storage::{Restored, decode, encode};

const MOST_LAPSES: usize = 1024;
/// A scope that lists no authors counts as having this one.
const ANYONE: &[String] = &[String::new()];

pub(super) fn authors_of(scope: &Scope) -> &[String] {
    scope.list("authors").map_or(ANYONE, Vec::as_slice)
}

/// What is equal among scopes that differ only in their authors.
pub(super) fn family_of(scope: &Scope) -> u128 {
    scope.with_list("authors", &[]).fingerprint()
}

struct Lapse {
    relay: Arc<str>,
    scope: Arc<Scope>,
    family: u128,
    from: u64,
}

/// Oldest first.
#[derive(Default)]
pub(super) struct Lapses(Vec<Lapse>);

impl Lapses {
    pub fn restore(restored: &Restored) -> Result<Self> {
        let record = restored.under(LAPSES).next().map_or(Ok(Vec::new()), |record| decode(record.1))?;
        let read = |stored::Lapse { relay, scope, from }| {
            Scope::from_text(&scope).map(|scope| Lapse { relay, family: family_of(&scope), scope, from })
        };
        Ok(Self(record.into_iter().filter_map(read).collect()))
    }

    pub fn to_record(&self) -> Option<Vec<u8>> {
        let write =
            |it: &Lapse| stored::Lapse { relay: it.relay.clone(), scope: it.scope.to_text(), from: it.from };
        (!self.0.is_empty()).then(|| encode(&self.0.iter().map(write).collect::<Vec<_>>()))
    }

    /// This takes the place of what was known of its authors on that relay.
    pub fn add(&mut self, relay: &Arc<str>, scope: &Arc<Scope>, from: u64) {
        let (family, authors) = (family_of(scope), authors_of(scope));
        self.0.retain_mut(|old| {
            if old.relay != *relay || old.family != family {
                return true;
            }
            let others =
                authors_of(&old.scope).iter().filter(|author| authors.binary_search(author).is_err());
            let others: Vec<_> = others.cloned().collect();
            old.scope = old.scope.with_list("authors", &others);
            !others.is_empty()
        });
        self.0.drain(..usize::from(self.0.len() >= MOST_LAPSES));
        self.0.push(Lapse { relay: relay.clone(), scope: scope.clone(), family, from });
    }

    /// A route that stays keeps its own position.
    pub fn forget(&mut self, kept: &Filter) {
        self.0.retain(|lapse| Some(&lapse.relay) != kept.relay() || lapse.scope != *kept.scope());
    }

    /// The date from which each author who was followed before is owed. It is that of the filter's own relay, or else
    /// of the relay that had got furthest, since one that is dead would have everything read again.
    pub fn owed_from(&self, filter: &Filter) -> HashMap<&str, u64> {
        let (family, mut owed) = (family_of(filter.scope()), HashMap::<_, (bool, u64)>::default());
        for lapse in self.0.iter().filter(|lapse| lapse.family == family) {
            for author in authors_of(&lapse.scope) {
                let best = owed.entry(author.as_str()).or_default();
                *best = (Some(&lapse.relay) == filter.relay(), lapse.from).max(*best);
            }
        }
        owed.into_iter().map(|(author, (_, from))| (author, from)).collect()
    }
}
