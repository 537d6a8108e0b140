//! Which of a client's subscriptions holds a name.

use super::Engine;
use super::requests::DRAIN_MS;
use crate::delivery::Subscription;
use crate::error::{Error, ErrorCode};
use crate::io::SubId;

/// A cancelled task or coroutine closes its subscription a moment after its successor has begun.
const HANDOVER_MS: u64 = 1000;

impl Engine {
    pub(super) fn admit(&mut self, id: SubId, mut sub: Subscription) {
        if let Some(name) = &sub.name {
            self.close_failed_holders(id, name);
            if self.is_held_before(id, name) {
                sub.name_deadline = Some(self.cx.io.deadline(HANDOVER_MS));
            }
        }
        self.cx.subs.insert(id, sub);
    }

    pub(super) fn expire_wait_for_name(&mut self, id: SubId) {
        let Some(sub) = self.cx.subs.get_mut(id).filter(|sub| sub.is_pending()) else { return };
        let expired = sub.name_deadline.take_if(|deadline| self.cx.io.due(*deadline));
        let Some(name) = expired.and_then(|_| sub.name.clone()) else { return };
        if !self.is_held_before(id, &name) {
            return self.close_failed_holders(id, &name);
        }
        let error = Error::because(ErrorCode::StoreLocked, "this client already uses the name", &name);
        if let Some(sub) = self.cx.subs.get_mut(id) {
            sub.break_store(&mut self.cx.io, error);
        }
    }

    /// A name's last holder must finish closing first.
    pub(super) fn is_next_to_open(&self, id: SubId) -> bool {
        let Some(sub) = self.cx.subs.get(id).filter(|sub| sub.is_pending()) else { return false };
        let Some(name) = &sub.name else { return true };
        self.ahead_of(id, name).all(Subscription::is_broken)
    }

    fn is_held_before(&self, id: SubId, name: &str) -> bool {
        self.ahead_of(id, name).any(|other| !other.is_ending() && !other.is_eraser())
    }

    /// Threads can make their calls out of the order of their ids, so whoever has begun is ahead too.
    fn ahead_of<'a>(&'a self, id: SubId, name: &'a str) -> impl Iterator<Item = &'a Subscription> {
        let is_ahead = move |(other, sub): &(SubId, &Subscription)| {
            sub.name.as_deref() == Some(name) && (*other < id || *other > id && !sub.is_pending())
        };
        self.cx.subs.iter().filter(is_ahead).map(|(_, sub)| sub)
    }

    /// One whose store broke holds no lock, and stays so that its consumer sees why it ended.
    fn close_failed_holders(&mut self, id: SubId, name: &str) {
        for (other, sub) in self.cx.subs.iter_mut() {
            let has_failed = sub.failure().is_some() && !sub.is_broken();
            if other != id && sub.name.as_deref() == Some(name) && has_failed {
                sub.close(&mut self.cx.io, DRAIN_MS, None);
            }
        }
    }
}
