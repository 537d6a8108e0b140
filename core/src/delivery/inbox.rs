//! A bounded buffer of items, each with the checkpoint that follows it.

use std::collections::VecDeque;
use std::sync::Arc;

use super::offer::Offer;
use crate::api::{Item, ItemKind, Token};
use crate::collections::Fingerprints;
use crate::runtime::Capacity;
use crate::storage::{Checkpoint, Stamp};

/// Leaves room in front for a journal's history.
const FIRST_TOKEN: Token = 1 << 20;

/// What the store is told when an item is settled.
#[derive(Clone, Copy)]
pub(super) enum Receipt {
    None,
    /// That this event need not come again.
    Stamp(Stamp),
    /// That the journal's item with this number is done.
    Journal(u64),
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
    pub receipt: Receipt,
    /// Items with one key run in order.
    pub key: Option<u64>,

    /// A newer item for the same slot replaces this one while it is queued.
    slot: Option<u128>,
    /// Where to resume once this and everything before it is settled.
    after: Arc<Checkpoint>,
}

/// An item that leaves for another client's buffer.
#[derive(Clone)]
pub(crate) struct Passed {
    pub item: Arc<Item>,
    pub stamp: Option<Stamp>,
    pub slot: Option<u128>,
}

/// An entry leaves when it and all before it are settled. Its checkpoint is then safe to store.
pub(super) struct Inbox {
    capacity: Capacity,
    entries: VecDeque<Entry>,
    first: Token,
    /// Nothing before this is queued, except for a retry.
    next_offer: Token,

    bytes: usize,
    slots: Fingerprints,
    /// The checkpoint of the last entry to leave.
    passed: Arc<Checkpoint>,
}

impl Inbox {
    pub fn new(capacity: Capacity) -> Self {
        Self {
            capacity,
            entries: VecDeque::new(),
            first: FIRST_TOKEN,
            next_offer: FIRST_TOKEN,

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
    fn is_filled_to(&self, eighths: u64) -> bool {
        let reaches = |used: usize, limit: usize| used as u64 * 8 >= limit as u64 * eighths;
        reaches(self.len(), self.capacity.items) || reaches(self.bytes, self.capacity.bytes)
    }

    pub fn is_full(&self) -> bool {
        self.is_filled_to(8)
    }

    /// Pausing takes effect a read later, so it starts while there is room for that read.
    pub fn is_nearly_full(&self) -> bool {
        self.is_filled_to(7)
    }

    pub fn is_half_full(&self) -> bool {
        self.is_filled_to(4)
    }

    pub fn get(&self, token: Token) -> Option<&Entry> {
        self.entries.get(usize::try_from(token.checked_sub(self.first)?).ok()?)
    }

    pub fn get_mut(&mut self, token: Token) -> Option<&mut Entry> {
        self.entries.get_mut(usize::try_from(token.checked_sub(self.first)?).ok()?)
    }

    /// Whether the app has seen an item that it has not settled.
    pub fn has_abandoned_items(&self) -> bool {
        self.entries
            .iter()
            .any(|entry| entry.state != State::Settled && (entry.starts > 0 || entry.item.redelivered))
    }

    pub fn passed(&self) -> &Arc<Checkpoint> {
        &self.passed
    }

    /// The checkpoint of the newest entry.
    pub fn tip(&self) -> &Arc<Checkpoint> {
        self.entries.back().map_or(&self.passed, |entry| &entry.after)
    }

    pub fn set_tip(&mut self, checkpoint: Checkpoint) {
        *self.entries.back_mut().map_or(&mut self.passed, |entry| &mut entry.after) = Arc::new(checkpoint);
    }

    fn entry(&mut self, item: Item, after: Arc<Checkpoint>) -> Entry {
        self.bytes += item.size();
        let (item, state) = (Arc::new(item), State::Queued);
        Entry { item, state, starts: 0, receipt: Receipt::None, key: None, slot: None, after }
    }

    pub fn push(&mut self, item: Item, receipt: Receipt, slot: Option<u128>) -> &mut Entry {
        let at = self.spent_place(&item).unwrap_or(self.len());
        let token = self.first + at as Token;
        if let Some(slot) = slot {
            self.slots.insert(slot, token);
        }
        let entry = Entry { receipt, slot, ..self.entry(item, self.tip().clone()) };
        match self.entries.get_mut(at) {
            Some(spent) => {
                self.bytes -= spent.item.size();
                spent.slot.inspect(|slot| self.slots.retain(|key, held| key != slot || *held != token));
                (*spent, self.next_offer) = (entry, self.next_offer.min(token));
            }
            None => self.entries.push_back(entry),
        }
        &mut self.entries[at]
    }

    /// Gaps and `caughtUp` enter a full buffer. Each takes the place of a settled one at its end, or those
    /// would pile up behind an event that the app is stuck on.
    fn spent_place(&self, item: &Item) -> Option<usize> {
        let is_notice = |item: &Item| matches!(item.kind, ItemKind::Gap | ItemKind::CaughtUp);
        if !is_notice(item) || !self.is_full() {
            return None;
        }
        let spent = self
            .entries
            .iter()
            .rev()
            .take_while(|entry| entry.state == State::Settled && is_notice(&entry.item));
        Some(self.len() - spent.count())
    }

    /// Makes the newest queued entry the occupant of a slot.
    pub fn assign_last(&mut self, slot: u128) {
        if let Some(at) = self.entries.iter().rposition(|entry| entry.state == State::Queued) {
            self.entries[at].slot = Some(slot);
            self.slots.insert(slot, self.first + at as Token);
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
    pub fn occupant(&self, slot: u128) -> Option<Token> {
        let token = *self.slots.get(&slot)?;
        self.get(token).is_some_and(|entry| entry.state == State::Queued).then_some(token)
    }

    pub fn replace(&mut self, token: Token, item: Item) -> Option<&mut Entry> {
        let replaced = self.get(token)?.item.size();
        self.bytes = self.bytes + item.size() - replaced;
        let entry = self.get_mut(token)?;
        (entry.item, entry.starts) = (Arc::new(item), 0);
        Some(entry)
    }

    pub fn has_queued(&mut self) -> bool {
        while self.get(self.next_offer).is_some_and(|entry| entry.state != State::Queued) {
            self.next_offer += 1;
        }
        self.next_offer < self.end()
    }

    /// Items from the gate on wait for a commit.
    pub fn can_offer(&mut self, gate: Token) -> bool {
        self.has_queued() && self.next_offer < gate
    }

    pub fn offer_next(&mut self, gate: Token) -> Option<Offer> {
        self.can_offer(gate).then(|| self.offer(self.next_offer))?
    }

    pub fn offer(&mut self, token: Token) -> Option<Offer> {
        let entry = self.get_mut(token).filter(|entry| entry.state == State::Queued)?;
        entry.state = State::Held;
        let (item, checkpoint) = (entry.item.clone(), entry.after.clone());
        Some(Offer { token, attempt: entry.starts + 1, item, checkpoint, previous: None })
    }

    /// Lets the settled entries at the front go.
    pub fn drop_settled(&mut self) {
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

    /// Lets the first entry go without a consumer.
    pub fn pass(&mut self) -> Option<Passed> {
        let entry = self.entries.front_mut()?;
        entry.state = State::Settled;
        let stamp = if let Receipt::Stamp(stamp) = entry.receipt { Some(stamp) } else { None };
        let passed = Passed { item: entry.item.clone(), stamp, slot: entry.slot };
        self.drop_settled();
        Some(passed)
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
        slots.iter().for_each(|slot| _ = inbox.push(Item::default(), Receipt::None, *slot));
        inbox
    }

    fn settle_first(inbox: &mut Inbox) {
        inbox.get_mut(inbox.first()).unwrap().state = State::Settled;
        inbox.drop_settled();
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
    fn settled_notices_do_not_pile_up_behind_an_event_that_is_not() {
        let mut inbox = holding(&[None; 8]);
        (0..8).for_each(|_| _ = inbox.offer_next(Token::MAX));
        for _ in 0..5 {
            for kind in [ItemKind::Gap, ItemKind::CaughtUp] {
                inbox.push(Item { kind, ..Item::default() }, Receipt::None, None);
            }
            for kind in [ItemKind::Gap, ItemKind::CaughtUp] {
                let offer = inbox.offer_next(Token::MAX).unwrap();
                assert!(offer.item.kind == kind);
                inbox.get_mut(offer.token).unwrap().state = State::Settled;
            }
        }
        assert_eq!(inbox.len(), 10);
    }

    #[test]
    fn tokens_go_on_rising_after_the_whole_buffer_is_dropped() {
        let mut inbox = holding(&[None, None]);
        let end = inbox.end();
        assert_eq!(inbox.drop_unstarted().len(), 2);
        assert_eq!(inbox.end(), end);
    }
}
