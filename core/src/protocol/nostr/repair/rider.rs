//! One filter of one subscription, as a reader of pages.

use crate::api::SubId;
use crate::protocol::nostr::on_relay::OnRelay;
use crate::protocol::nostr::subscription::History;
use crate::protocol::nostr::walk::Attempts;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Rider {
    pub sub: SubId,
    /// Which of its filters.
    pub index: usize,
}

impl Rider {
    /// One number, for an index.
    pub fn to_id(self) -> u64 {
        u64::from(self.sub) << 32 | self.index as u64
    }

    pub fn from_id(id: u64) -> Self {
        Self { sub: (id >> 32) as SubId, index: id as u32 as usize }
    }

    pub fn history<'a>(self, at: &'a OnRelay) -> Option<&'a History> {
        at.track(self.sub)?.histories().get(self.index)
    }

    pub fn edit<'a>(self, at: &'a mut OnRelay) -> Option<&'a mut History> {
        at.edit_track(self.sub)?.histories_mut().get_mut(self.index)
    }

    pub fn attempts(self, at: &OnRelay) -> Attempts {
        self.history(at).map(|history| *history.attempts()).unwrap_or_default()
    }

    pub fn edit_attempts<T>(self, at: &mut OnRelay, change: impl FnOnce(&mut Attempts) -> T) -> Option<T> {
        Some(change(self.edit(at)?.attempts_mut()))
    }
}
