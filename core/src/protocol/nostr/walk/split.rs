//! Cutting a filter that is too large for a relay into scopes that it takes.

use std::sync::Arc;

use crate::api::Now;
use crate::protocol::nostr::wire::Scope;

/// A relay hardly ever refuses a list this short, so those are cut last.
const SHORT_LIST: usize = 5;
const MOST_PARTS: usize = 256;
/// The refusals may have had another cause, so the whole filter is tried again after this.
const KEPT_MS: u64 = 3_600_000;

/// How often a filter's lists are halved for one relay. A refusal does not say which list is too
/// long, so all the long ones are.
#[derive(Clone, Copy, Default)]
pub(crate) struct Split {
    halvings: u32,
    until: u64,
}

/// The longest that each list may be after so many halvings.
fn lengths(scope: &Scope, halvings: u32) -> Vec<usize> {
    let mut lengths = scope.list_lengths();
    for _ in 0..halvings {
        let spared = if lengths.iter().any(|length| *length > SHORT_LIST) { SHORT_LIST } else { 1 };
        lengths.iter_mut().filter(|length| **length > spared).for_each(|length| *length = length.div_ceil(2));
    }
    lengths
}

impl Split {
    fn halvings(&self, now: Now) -> u32 {
        if now.monotonic_ms < self.until { self.halvings } else { 0 }
    }

    pub fn is_in_force(&self, now: Now) -> bool {
        self.halvings(now) > 0
    }

    /// The same with one halving fewer.
    pub fn coarser(self) -> Self {
        Self { halvings: self.halvings.saturating_sub(1), ..self }
    }

    pub fn finer_of(self, other: Self, now: Now) -> Self {
        if other.halvings(now) > self.halvings(now) { other } else { self }
    }

    /// Returns false, and starts over from the whole filter, when there is no finer cut to try.
    pub fn refine(&mut self, now: Now, scope: &Scope, cuts_short_lists: bool) -> bool {
        let halvings = self.halvings(now);
        let least = if cuts_short_lists { 1 } else { SHORT_LIST };
        let counts = scope.list_lengths().into_iter().zip(lengths(scope, halvings + 1));
        let parts = counts.fold(1_usize, |parts, (whole, cut)| parts.saturating_mul(whole.div_ceil(cut)));
        let can = parts <= MOST_PARTS && lengths(scope, halvings).iter().any(|length| *length > least);
        *self =
            if can { Self { halvings: halvings + 1, until: now.after(KEPT_MS) } } else { Self::default() };
        can
    }

    /// Scopes that together match the same events, each of at most so many bytes where it can be.
    pub fn apply(&self, now: Now, scope: &Arc<Scope>, most_bytes: usize) -> Vec<Arc<Scope>> {
        let (mut uncut, mut parts) = (scope.chunks(&lengths(scope, self.halvings(now))), Vec::new());
        while let Some(scope) = uncut.pop() {
            match (scope.bytes() > most_bytes && parts.len() < MOST_PARTS).then(|| scope.halves()).flatten() {
                Some(halves) => uncut.extend(halves),
                None => parts.push(scope),
            }
        }
        parts
    }

    pub fn cuts(&self, now: Now, scope: &Scope, most_bytes: usize) -> bool {
        self.is_in_force(now) || scope.bytes() > most_bytes
    }
}
