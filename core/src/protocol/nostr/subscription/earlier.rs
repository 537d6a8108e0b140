//! The scopes that a subscription followed before its filters changed.
//!
//! A changed filter gets a first load of its own, which its `limit` cuts short. Events that the old
//! filter was following must not fall to that cut.

use std::sync::Arc;

use crate::api::Result;
use crate::protocol::nostr::wire::Scope;
use crate::storage::stored::nostr::{SCOPES, Scopes};
use crate::storage::{Restored, decode, encode};

const MOST_SCOPES: usize = 4;

/// Each replaced scope, oldest first, and the date from which it was followed.
#[derive(Clone, Default)]
pub(super) struct Earlier(Vec<(Arc<Scope>, u64)>);

impl Earlier {
    pub fn add(&mut self, scope: &Arc<Scope>, from: u64) {
        self.0.push((scope.clone(), from));
        if self.0.len() > MOST_SCOPES {
            let (oldest, from) = self.0.remove(0);
            self.0[0] = (self.0[0].0.widened_by([&oldest].into_iter()), self.0[0].1.min(from));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Arc<Scope>, u64)> {
        self.0.iter()
    }

    pub fn oldest(&self) -> Option<u64> {
        self.0.iter().map(|followed| followed.1).min()
    }

    /// Scopes are too large for a checkpoint, so they have a record of their own.
    pub fn to_record<'a>(&self, current: impl Iterator<Item = &'a Arc<Scope>>) -> Vec<u8> {
        encode(&Scopes {
            current: current.map(|scope| scope.to_text()).collect(),
            earlier: self.0.iter().map(|(scope, from)| (scope.to_text(), *from)).collect(),
        })
    }

    /// Returns it with every scope that the record has. `oldest` comes from the checkpoint, and
    /// stands for any event where the record does not go back as far.
    pub fn restore(restored: &Restored, oldest: Option<u64>) -> Result<(Self, Vec<Arc<Scope>>)> {
        let record =
            restored.under(SCOPES).next().map_or(Ok(Scopes::default()), |record| decode(record.1))?;
        let read = |(text, from): &(String, u64)| Some((Scope::from_text(text)?, *from));
        let mut earlier = Self(record.earlier.iter().filter_map(read).collect());
        if let Some(oldest) = oldest.filter(|oldest| earlier.oldest().is_none_or(|known| known > *oldest)) {
            earlier.add(&Scope::everything(), oldest);
        }
        let mut scopes: Vec<_> = record.current.iter().filter_map(|text| Scope::from_text(text)).collect();
        scopes.extend(earlier.0.iter().map(|followed| followed.0.clone()));
        Ok((earlier, scopes))
    }
}
