use std::collections::VecDeque;
use std::sync::Arc;

use super::{Item, Offer};
use crate::fingerprint::Fingerprints;
use crate::storage::{Checkpoint, Stamp};

/// An item's place in its subscription's buffer. Never reused.
pub type Token = u64;

/// Leaves room in front for a journal's history.
const FIRST_TOKEN: Token = 1 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Capacity {
    pub items: usize,
    pub bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Queued,
    /// The binding has a copy, and the app has not seen it.
    Held,
    Running,
    Settled,
}

pub(super) struct Entry {
    pub item: Arc<Item>,
    pub state: State,
    /// How often the app has been given it.
    pub starts: u32,
    pub stamp: Option<Stamp>,
    /// Items with one key run in order.
    pub key: Option<u64>,
    /// Its number in the journal.
    pub record: Option<u64>,
    /// A newer item for the same slot replaces this one while it is queued.
    pub slot: Option<u128>,
    /// Where to resume once this and everything before it is settled.
    after: Arc<Checkpoint>,
}

/// A subscription's bounded buffer. An entry leaves when it and all before it are settled, which is
/// how checkpoints travel through.
pub(super) struct Inbox {
    capacity: Capacity,
    entries: VecDeque<Entry>,
    first: Token,
    /// Nothing before this is queued, except for a retry.
    next_offer: Token,
    /// Items from here on wait for a commit.
    pub gate: Token,
    bytes: usize,
    slots: Fingerprints,
    /// The checkpoint of the last entry to leave.
    pub passed: Arc<Checkpoint>,
}

impl Inbox {
    pub fn new(capacity: Capacity) -> Self {
        Self {
            capacity,
            entries: VecDeque::new(),
            first: FIRST_TOKEN,
            next_offer: FIRST_TOKEN,
            gate: 0,
            bytes: 0,
            slots: Fingerprints::default(),
            passed: Arc::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn capacity(&self) -> Capacity {
        self.capacity
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn first(&self) -> Token {
        self.first
    }

    pub fn end(&self) -> Token {
        self.first + self.entries.len() as Token
    }

    /// Whether it holds at least so many eighths of either limit.
    pub fn is_filled_to(&self, eighths: u64) -> bool {
        let reaches = |used: usize, limit: usize| used as u64 * 8 >= limit as u64 * eighths;
        reaches(self.len(), self.capacity.items) || reaches(self.bytes, self.capacity.bytes)
    }

    pub fn get(&mut self, token: Token) -> Option<&mut Entry> {
        self.entries.get_mut(usize::try_from(token.checked_sub(self.first)?).ok()?)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter()
    }

    /// The checkpoint of the newest entry.
    pub fn tip(&self) -> &Arc<Checkpoint> {
        self.entries.back().map_or(&self.passed, |entry| &entry.after)
    }

    pub fn set_tip(&mut self, checkpoint: Arc<Checkpoint>) {
        *self.entries.back_mut().map_or(&mut self.passed, |entry| &mut entry.after) = checkpoint;
    }

    fn entry(&mut self, item: Item, after: Arc<Checkpoint>) -> Entry {
        self.bytes += item.size();
        let (item, state) = (Arc::new(item), State::Queued);
        Entry { item, state, starts: 0, stamp: None, key: None, record: None, slot: None, after }
    }

    pub fn push(&mut self, item: Item, slot: Option<u128>) -> &mut Entry {
        if let Some(slot) = slot {
            self.slots.insert(slot, self.end());
        }
        let entry = Entry { slot, ..self.entry(item, self.tip().clone()) };
        let last = self.entries.len();
        self.entries.push_back(entry);
        &mut self.entries[last]
    }

    /// Makes the newest entry the occupant of a slot.
    pub fn assign_last(&mut self, slot: u128) {
        let token = self.end() - 1;
        if let Some(entry) = self.get(token) {
            entry.slot = Some(slot);
            self.slots.insert(slot, token);
        }
    }

    /// Puts items ahead of all but the first `after`. Only for a buffer that has offered nothing.
    pub fn insert_history(&mut self, after: usize, items: Vec<Item>) {
        self.first -= items.len() as Token;
        self.next_offer = self.first;
        for item in items.into_iter().rev() {
            let entry = self.entry(item, self.passed.clone());
            self.entries.insert(after.min(self.len()), entry);
        }
    }

    /// The queued entry that a new item for this slot would replace.
    pub fn occupant(&mut self, slot: u128) -> Option<Token> {
        let token = *self.slots.get(&slot)?;
        self.get(token).is_some_and(|entry| entry.state == State::Queued).then_some(token)
    }

    pub fn replace(&mut self, token: Token, item: Item) -> Option<&mut Entry> {
        let replaced = self.get(token)?.item.size();
        self.bytes = self.bytes + item.size() - replaced;
        let entry = self.get(token)?;
        (entry.item, entry.starts) = (Arc::new(item), 0);
        Some(entry)
    }

    pub fn has_queued(&mut self) -> bool {
        while self.get(self.next_offer).is_some_and(|entry| entry.state != State::Queued) {
            self.next_offer += 1;
        }
        self.next_offer < self.end()
    }

    pub fn can_offer(&mut self) -> bool {
        self.has_queued() && self.next_offer < self.gate
    }

    pub fn offer_next(&mut self) -> Option<Offer> {
        self.can_offer().then(|| self.offer(self.next_offer))?
    }

    pub fn offer(&mut self, token: Token) -> Option<Offer> {
        let entry = self.get(token).filter(|entry| entry.state == State::Queued)?;
        entry.state = State::Held;
        let (item, checkpoint) = (entry.item.clone(), entry.after.clone());
        Some(Offer { token, attempt: entry.starts + 1, item, checkpoint })
    }

    /// Lets the settled entries at the front go.
    pub fn advance(&mut self) {
        while let Some(entry) = self.entries.pop_front_if(|entry| entry.state == State::Settled) {
            if let Some(slot) = entry.slot
                && self.slots.get(&slot) == Some(&self.first)
            {
                self.slots.remove(&slot);
            }
            self.bytes -= entry.item.size();
            self.first += 1;
            self.passed = entry.after;
        }
        self.next_offer = self.next_offer.max(self.first);
    }

    /// Queues every unsettled entry again.
    pub fn requeue(&mut self) {
        for entry in self.entries.iter_mut().filter(|entry| entry.state != State::Settled) {
            entry.state = State::Queued;
        }
        self.next_offer = self.first;
    }

    /// Removes everything from the first entry that the app is not working on.
    pub fn drop_unstarted(&mut self) -> VecDeque<Entry> {
        let unstarted = |entry: &Entry| matches!(entry.state, State::Queued | State::Held);
        let kept = self.entries.iter().position(unstarted).unwrap_or(self.len());
        let (dropped, end) = (self.entries.split_off(kept), self.end());
        self.slots.retain(|_, token| *token < end);
        self.bytes -= dropped.iter().map(|entry| entry.item.size()).sum::<usize>();
        if kept == 0 {
            self.first += dropped.len() as Token;
        }
        self.next_offer = self.end();
        dropped
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holding(slots: &[Option<u128>]) -> Inbox {
        let mut inbox = Inbox::new(Capacity { items: 8, bytes: 1024 });
        slots.iter().for_each(|slot| _ = inbox.push(Item::default(), *slot));
        inbox
    }

    fn settle_first(inbox: &mut Inbox) {
        inbox.get(inbox.first()).unwrap().state = State::Settled;
        inbox.advance();
    }

    #[test]
    fn a_slot_is_kept_until_its_newest_item_leaves() {
        let mut inbox = holding(&[Some(7), Some(7)]);
        settle_first(&mut inbox);
        assert_eq!(inbox.occupant(7), Some(inbox.first()));
        settle_first(&mut inbox);
        assert!(inbox.slots.is_empty());
    }

    #[test]
    fn tokens_go_on_rising_after_the_whole_buffer_is_dropped() {
        let mut inbox = holding(&[None, None]);
        let end = inbox.end();
        assert_eq!(inbox.drop_unstarted().len(), 2);
        assert_eq!(inbox.end(), end);
    }
}
