//! Where a subscription would resume, as a whole or as a step from the checkpoint before.
//!
//! A whole checkpoint grows with the number of topics, and each item needs its own. So an item
//! carries only its step, and the whole is put together when it is committed or the app asks for it.

use std::borrow::Cow;
use std::sync::Arc;

use super::envelope::checkpoint_text;

/// Where a protocol would resume. Only the protocol can read its bytes.
#[derive(Debug, Default)]
pub struct Checkpoint {
    bytes: Vec<u8>,
    /// Set if the bytes are a step from this one.
    previous: Option<Arc<Checkpoint>>,
    keep_from: u64,
    keep_also: Vec<(u64, u64)>,
}

/// The part of an item's checkpoint that its consumer has not had with an earlier item.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CheckpointStep {
    /// It stands alone. Otherwise it follows the steps since the last one that did.
    pub is_start: bool,
    /// Empty if the checkpoint is that of the item before.
    pub bytes: Vec<u8>,
}

impl Checkpoint {
    /// A resume from it may meet events from `keep_from` on again, so the store keeps their stamps.
    pub fn new(bytes: Vec<u8>, keep_from: u64) -> Self {
        Self { bytes, previous: None, keep_from, keep_also: Vec::new() }
    }

    /// The store also keeps the stamps in these ranges, with both their ends.
    #[must_use]
    pub fn keeping_also(mut self, ranges: Vec<(u64, u64)>) -> Self {
        self.keep_also = ranges;
        self
    }

    /// Makes the bytes a step from another checkpoint.
    pub(crate) fn after(mut self, previous: Arc<Self>) -> Self {
        self.previous = Some(previous);
        self
    }

    pub(crate) fn keeps(&self, oldest: u64, newest: u64) -> bool {
        newest >= self.keep_from
            || self.keep_also.iter().any(|&(floor, top)| newest >= floor && oldest <= top)
    }

    pub(super) fn may_differ_from(&self, other: &Self) -> bool {
        self.previous.is_some() || other.previous.is_some() || self.bytes != other.bytes
    }

    /// This one and those that it builds on, newest first.
    fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |checkpoint| checkpoint.previous.as_deref())
    }

    pub(crate) fn whole(&self) -> Cow<'_, [u8]> {
        let mut parts: Vec<_> = self.chain().map(|checkpoint| &checkpoint.bytes[..]).collect();
        parts.reverse();
        join(&parts)
    }

    /// Those that lead from the other checkpoint to this one, oldest first.
    pub(crate) fn since(&self, known: Option<&Self>) -> Vec<&Self> {
        let is_new = |checkpoint: &&Self| !known.is_some_and(|known| std::ptr::eq(known, *checkpoint));
        let mut chain: Vec<_> = self.chain().take_while(is_new).collect();
        chain.reverse();
        chain
    }

    /// Its own bytes, whether they are a step, and the ranges of stamps to keep.
    pub(crate) fn parts(&self) -> (&[u8], bool, u64, &[(u64, u64)]) {
        (&self.bytes, self.previous.is_some(), self.keep_from, &self.keep_also)
    }

    /// What must be added to the other checkpoint to get this one.
    pub(crate) fn step_from(&self, known: Option<&Self>) -> CheckpointStep {
        let mut step = CheckpointStep::default();
        for Self { bytes: part, previous, .. } in self.since(known) {
            step.is_start |= previous.is_none();
            step.bytes.reserve(4 + part.len());
            step.bytes.extend_from_slice(&(part.len() as u32).to_le_bytes());
            step.bytes.extend_from_slice(part);
        }
        step
    }
}

impl Drop for Checkpoint {
    /// Dropping a long chain link by link would overflow the stack.
    fn drop(&mut self) {
        let mut next = self.previous.take();
        while let Some(mut checkpoint) = next.and_then(Arc::into_inner) {
            next = checkpoint.previous.take();
        }
    }
}

/// Only custom protocols make steps. The others' checkpoints are small, or shared by many items.
fn join<'a>(parts: &[&'a [u8]]) -> Cow<'a, [u8]> {
    match parts {
        #[cfg(feature = "custom")]
        [start, steps @ ..] if !steps.is_empty() => {
            Cow::Owned(super::stored::custom::Checkpoint::join(start, steps).unwrap_or_default())
        }
        _ => Cow::Borrowed(parts.first().copied().unwrap_or_default()),
    }
}

/// An item's checkpoint as apps see it, from the bytes of each [`CheckpointStep`] since a start, in order.
pub fn checkpoint_text_of_steps(mut steps: &[u8]) -> String {
    let mut parts = Vec::new();
    while let Some((length, rest)) = steps.split_first_chunk()
        && let Some((part, rest)) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)
    {
        parts.push(part);
        steps = rest;
    }
    checkpoint_text(&join(&parts))
}
