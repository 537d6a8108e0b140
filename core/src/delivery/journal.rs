use std::collections::{BTreeMap, VecDeque};

use super::{Item, Source};
use crate::error::Result;
use crate::storage::{Ledger, Restored, decode, encode};

/// The host has the item: `received/<number>` holds it.
const RECEIVED: &str = "received/";
/// The app has settled it: `settled/<position>` holds its number and whether it was delivered.
const SETTLED: &str = "settled/";

/// Keeps items that no server can be asked for again, and the order in which the app used them.
pub(super) struct Journal {
    keep: usize,
    next_number: u64,
    next_position: u64,
    /// The position and number of each marker that is still stored.
    markers: VecDeque<(u64, u64)>,
    /// What `replay()` shows before anything new.
    pub history: Vec<Item>,
    /// Results of cancelled calls. Nothing recorded could have depended on their place.
    partial: Vec<u64>,
}

impl Journal {
    pub fn new(keep: usize) -> Self {
        let (markers, history, partial) = Default::default();
        Self { keep, next_number: 0, next_position: 0, markers, history, partial }
    }

    /// Returns the crash window: items received and never settled, with their numbers.
    pub fn restore(&mut self, restored: &Restored) -> Result<Vec<(u64, Item)>> {
        let mut received = BTreeMap::new();
        for (key, body) in restored.under(RECEIVED) {
            self.next_number = Ledger::number_of(key)?.saturating_add(1);
            received.insert(key.to_owned(), Some(body.to_vec()));
        }
        for (key, body) in restored.under(SETTLED) {
            let position = Ledger::number_of(key)?;
            let (number, delivered): (u64, bool) = decode(body)?;
            self.markers.push_back((position, number));
            self.next_position = position.saturating_add(1);
            let body = received.get_mut(&Ledger::numbered("", number)).and_then(Option::take);
            if let Some(body) = body.filter(|_| delivered) {
                let (_, item): (bool, Item) = decode(&body)?;
                self.history.push(Item { source: Source::Journal, redelivered: true, ..item });
            }
        }
        let mut unsettled = Vec::new();
        for (key, body) in &received {
            let Some(body) = body else { continue };
            let (partial, item): (bool, Item) = decode(body)?;
            let number = Ledger::number_of(key)?;
            let item = Item { redelivered: item.redelivered || restored.unclean, ..item };
            if partial {
                unsettled.insert(self.partial.len(), (number, item));
                self.partial.push(number);
            } else {
                unsettled.push((number, item));
            }
        }
        Ok(unsettled)
    }

    /// How many of the restored items go ahead of the history.
    pub fn deliverable_at_once(&self) -> usize {
        self.partial.len()
    }

    pub fn receive(&mut self, ledger: &mut Ledger, item: &Item, partial: bool) -> u64 {
        let number = self.next_number;
        self.next_number = number.saturating_add(1);
        Self::write(ledger, number, item, partial);
        number
    }

    pub fn write(ledger: &mut Ledger, number: u64, item: &Item, partial: bool) {
        ledger.put(&Ledger::numbered(RECEIVED, number), &encode(&(partial, item)));
        ledger.hurry();
    }

    pub fn settle(&mut self, ledger: &mut Ledger, number: u64, delivered: bool) {
        ledger.put(&Ledger::numbered(SETTLED, self.next_position), &encode(&(number, delivered)));
        self.markers.push_back((self.next_position, number));
        self.next_position = self.next_position.saturating_add(1);
        while self.markers.len() > self.keep
            && let Some((position, number)) = self.markers.pop_front()
        {
            ledger.delete(&Ledger::numbered(SETTLED, position));
            ledger.delete(&Ledger::numbered(RECEIVED, number));
        }
    }
}
