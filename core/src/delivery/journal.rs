//! Keeps items that no server can be asked for again, and the order in which the app used them.

use std::collections::{BTreeMap, VecDeque};

use crate::api::{Item, Result, Source};
use crate::storage::stored::{RECEIVED, Received, SETTLED, Settled, number_of, numbered};
use crate::storage::{Ledger, Restored, decode, encode};

#[derive(Default)]
pub(super) struct Journal {
    keep: usize,
    next_number: u64,
    next_position: u64,
    /// The position and number of each settled item that is still stored.
    settled: VecDeque<(u64, u64)>,
    /// What `replay()` shows before anything new.
    history: Vec<Item>,
    /// How many restored items are results of cancelled calls. Those go ahead of the history, since
    /// nothing in it could have depended on their place.
    partial: usize,
}

/// The items that another journal had received and never settled.
pub(crate) fn unsettled_items(restored: &Restored) -> Result<Vec<Item>> {
    Ok(Journal::default().restore(restored)?.into_iter().map(|(_, item)| item).collect())
}

impl Journal {
    pub fn new(keep: usize) -> Self {
        Self { keep, ..Self::default() }
    }

    /// Returns the items that were received and never settled, with their numbers.
    pub fn restore(&mut self, restored: &Restored) -> Result<Vec<(u64, Item)>> {
        let mut received = BTreeMap::new();
        for (key, body) in restored.under(RECEIVED) {
            self.next_number = number_of(key)?.saturating_add(1);
            received.insert(key.to_owned(), Some(body.to_vec()));
        }
        for (key, body) in restored.under(SETTLED) {
            let (position, Settled { number, delivered }) = (number_of(key)?, decode(body)?);
            self.settled.push_back((position, number));
            self.next_position = position.saturating_add(1);
            let body = received.get_mut(&numbered("", number)).and_then(Option::take);
            if let Some(body) = body.filter(|_| delivered) {
                let item = decode::<Received>(&body)?.to_item()?;
                self.history.push(Item { source: Source::Journal, redelivered: true, ..item });
            }
        }
        let mut unsettled = Vec::new();
        for (key, body) in &received {
            let Some(body) = body else { continue };
            let record: Received = decode(body)?;
            let mut item = record.to_item()?;
            item.redelivered |= restored.unclean;
            unsettled
                .insert(if record.partial { self.partial } else { unsettled.len() }, (number_of(key)?, item));
            self.partial += usize::from(record.partial);
        }
        Ok(unsettled)
    }

    /// The history, and how many restored items go ahead of it.
    pub fn take_history(&mut self) -> (Vec<Item>, usize) {
        (std::mem::take(&mut self.history), self.partial)
    }

    pub fn receive(&mut self, ledger: &mut Ledger, item: &Item, partial: bool) -> u64 {
        let number = self.next_number;
        self.next_number = number.saturating_add(1);
        Self::write(ledger, number, item, partial);
        number
    }

    pub fn write(ledger: &mut Ledger, number: u64, item: &Item, partial: bool) {
        ledger.put(&numbered(RECEIVED, number), &encode(&Received::new(item, partial)));
        ledger.hurry();
    }

    pub fn settle(&mut self, ledger: &mut Ledger, number: u64, delivered: bool) {
        ledger.put(&numbered(SETTLED, self.next_position), &encode(&Settled { number, delivered }));
        self.settled.push_back((self.next_position, number));
        self.next_position = self.next_position.saturating_add(1);
        while self.settled.len() > self.keep
            && let Some((position, number)) = self.settled.pop_front()
        {
            ledger.delete(&numbered(SETTLED, position));
            ledger.delete(&numbered(RECEIVED, number));
        }
    }
}
