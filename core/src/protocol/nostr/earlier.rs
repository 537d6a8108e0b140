//! The filters that a subscription had before its updates.
//!
//! A changed filter gets a first load of its own, which its `limit` cuts short. Events that the old
//! filter was following must not fall to that cut.

use std::sync::Arc;

use super::event::Event;
use super::filter::{Filter, Scope};
use crate::error::Result;
use crate::storage::{Restored, decode, encode};

pub(super) const KEY: &str = "scopes";
const MOST_SCOPES: usize = 4;

type Record = (Vec<String>, Vec<(String, u64)>);

/// Each replaced scope, oldest first, and the date from which it was followed.
#[derive(Clone, Default)]
pub(super) struct Earlier(Vec<(Arc<Scope>, u64)>);

impl Earlier {
    pub fn add(&mut self, scope: &Arc<Scope>, from: u64) {
        self.0.push((scope.clone(), from));
        if self.0.len() > MOST_SCOPES {
            let (oldest, from) = self.0.remove(0);
            self.0[0] = (self.0[0].0.widened(&oldest), self.0[0].1.min(from));
        }
    }

    pub fn oldest(&self) -> Option<u64> {
        self.0.iter().map(|followed| followed.1).min()
    }

    pub fn has_followed(&self, filter: &Filter, event: &Event) -> bool {
        self.0.iter().any(|(scope, from)| filter.reaches(event, *from) && scope.matches(event))
    }

    /// Scopes are too large for a checkpoint, which each item carries, so they have their own record.
    pub fn to_record(&self, filters: &[Filter]) -> Vec<u8> {
        let current = filters.iter().map(|filter| filter.scope.to_text()).collect();
        let record: Record = (current, self.0.iter().map(|(scope, from)| (scope.to_text(), *from)).collect());
        encode(&record)
    }

    /// Returns it with the scopes that were in use. `oldest` comes from the checkpoint, and stands
    /// for any event where the record does not go back as far.
    pub fn restore(restored: &Restored, oldest: Option<u64>) -> Result<(Self, Vec<Arc<Scope>>)> {
        let (current, earlier): Record =
            restored.under(KEY).next().map_or(Ok(Record::default()), |it| decode(it.1))?;
        let read = |(text, from): &(String, u64)| Some((Scope::from_text(text)?, *from));
        let mut earlier = Self(earlier.iter().filter_map(read).collect());
        if let Some(oldest) = oldest.filter(|oldest| earlier.oldest().is_none_or(|known| known > *oldest)) {
            earlier.add(&Scope::everything(), oldest);
        }
        let mut scopes: Vec<_> = current.iter().filter_map(|text| Scope::from_text(text)).collect();
        scopes.extend(earlier.0.iter().map(|followed| followed.0.clone()));
        Ok((earlier, scopes))
    }
}
