//! All of a client's subscriptions and queries.

use super::sub::Sub;
use crate::api::SubId;
use crate::collections::Table;
use crate::protocol::nostr::pieces::wake_sub;
use crate::protocol::seam::Context;

#[derive(Default)]
pub(crate) struct Subs(Table<Sub>);

impl Subs {
    pub fn insert(&mut self, sub: Sub) {
        self.0.insert(sub.id(), sub);
    }

    pub fn remove(&mut self, id: SubId) -> Option<Sub> {
        self.0.remove(id)
    }

    pub fn ids(&self) -> Vec<SubId> {
        self.0.ids()
    }

    pub fn get(&self, id: SubId) -> Option<&Sub> {
        self.0.get(id)
    }

    /// Lends it for a change, and wakes it so that it takes its new place in each relay's queues.
    pub fn edit(&mut self, cx: &mut Context, id: SubId) -> Option<&mut Sub> {
        let sub = self.0.get_mut(id)?;
        wake_sub(cx, id);
        Some(sub)
    }

    /// Lends it for a change that no queue depends on, such as one more live event.
    pub fn edit_quietly(&mut self, id: SubId) -> Option<&mut Sub> {
        self.0.get_mut(id)
    }
}
