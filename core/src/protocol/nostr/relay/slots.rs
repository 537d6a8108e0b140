//! How many REQs a relay lets one connection have open, and how many are.

use crate::api::Now;
use crate::collections::Table;
use crate::protocol::nostr::wire::ReqId;

/// Few relays allow fewer, and many that allow no more do not say so.
const ASSUMED: usize = 20;
/// A limit that a refusal showed may have been a passing one.
const LEARNT_LIMIT_MS: u64 = 3_600_000;
/// An audit and a probe each keep one slot under these ids, whatever their requests.
pub(crate) const AUDIT_SLOT: ReqId = ReqId::MAX;
pub(super) const PROBE_SLOT: ReqId = ReqId::MAX - 1;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Use {
    slots: usize,
    /// A subscription waits for its answer.
    is_awaited: bool,
}

pub(crate) struct Slots {
    most: usize,
    /// The limit as the app or the relay states it.
    stated: usize,
    /// Until then, the limit that a refusal showed beats the stated one.
    learnt_until: Option<u64>,
    uses: Table<Use>,
    in_use: usize,
    awaited: usize,
}

impl Slots {
    pub(super) fn new(stated: Option<usize>) -> Self {
        let stated = stated.unwrap_or(ASSUMED);
        Self { most: stated, stated, learnt_until: None, uses: Table::default(), in_use: 0, awaited: 0 }
    }

    pub fn most(&self) -> usize {
        self.most
    }

    pub fn in_use(&self) -> usize {
        self.in_use
    }

    /// Whether the relay owes an answer.
    pub fn is_awaited(&self) -> bool {
        self.awaited > 0
    }

    /// How many were in use when the relay refused the last REQ of this request.
    pub fn used_before(&self, id: ReqId) -> usize {
        let earlier = self.uses.iter().take_while(|(other, _)| *other <= id);
        earlier.map(|(other, it)| if other < id { it.slots } else { it.slots.saturating_sub(1) }).sum()
    }

    pub(super) fn set(&mut self, id: ReqId, slots: usize, is_awaited: bool) {
        let (old, new) = (self.uses.remove(id).unwrap_or_default(), Use { slots, is_awaited });
        self.in_use = self.in_use + slots - old.slots;
        self.awaited = self.awaited + usize::from(is_awaited) - usize::from(old.is_awaited);
        if new != Use::default() {
            self.uses.insert(id, new);
        }
    }

    pub(super) fn set_stated(&mut self, stated: Option<usize>) {
        self.stated = stated.unwrap_or(ASSUMED);
        if self.learnt_until.is_none() {
            self.most = self.stated;
        }
    }

    pub(super) fn learn(&mut self, now: Now, allowed: usize) {
        (self.most, self.learnt_until) = (self.most.min(allowed).max(2), Some(now.after(LEARNT_LIMIT_MS)));
    }

    pub(super) fn forget_old_limit(&mut self, now: Now) {
        if self.learnt_until.take_if(|until| *until <= now.monotonic_ms).is_some() {
            self.most = self.stated;
        }
    }
}
