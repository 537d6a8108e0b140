//! Keeps items that no server can be asked for again, and the order in which the app used them.

use std::collections::BTreeMap;

use super::gaps;
use crate::api::{Gap, GapReason, Item, Position, Result, Source};
use crate::storage::stored::{RECEIVED, Received, SETTLED, Settled, number_of, numbered};
use crate::storage::{Ledger, Restored, decode, encode};

/// An empty record that stands for a journal which has had no item yet.
const MARKER: &str = "journal";

#[derive(Default)]
pub(super) struct Journal {
    keep: usize,
    next_number: u64,
    next_position: u64,
    /// The number of each settled item that is still stored, by rank and position. The first goes first.
    settled: BTreeMap<(u64, u64), u64>,
    /// Where cursors are dates and events come in any order: that of each unsettled event, by its number.
    dates: Option<BTreeMap<u64, u64>>,
    /// A gap has no date, and ranks with the event that was used before it.
    last_date: u64,
    /// What `replay()` shows before anything new.
    history: Vec<Item>,
    /// How many restored items are results of cancelled calls. Those go ahead of the history, since
    /// nothing in it could have depended on their place.
    partial: usize,
    has_marker: bool,
}

/// The items that another journal had received and never settled.
pub(crate) fn unsettled_items(restored: &Restored) -> Result<Vec<Item>> {
    Ok(Journal::default().restore(restored)?.into_iter().map(|(_, item)| item).collect())
}

impl Journal {
    pub fn new(keep: usize) -> Self {
        Self { keep, ..Self::default() }
    }

    /// Makes it keep the newest events, and not those that were settled last.
    pub fn keep_newest(&mut self) {
        self.dates = Some(BTreeMap::new());
    }

    /// Whether the store shows that this name has a journal.
    pub fn is_stored(&self) -> bool {
        self.has_marker || self.next_number > 0
    }

    pub fn mark(&mut self, ledger: &mut Ledger) {
        ledger.put(MARKER, &[]);
        self.has_marker = true;
    }

    /// Begins the history with a gap, for what the app used before the name had a journal. `now` is in the
    /// unit of the protocol's gaps, if that is a time.
    pub fn begin_late(&mut self, ledger: &mut Ledger, now: Option<u64>) {
        if self.keep == 0 {
            return;
        }
        let item = gaps::to_item(&Gap {
            from: now.map(|_| Position::Number(0)),
            to: now.map(Position::Number),
            reason: GapReason::NoCursor,
            suspected: true,
            server: String::new(),
            topic: None,
        });
        let number = self.receive(ledger, &item, false);
        self.settle(ledger, number, true);
        self.history.push(Item { source: Source::Journal, redelivered: true, ..item });
    }

    fn note_date(&mut self, number: u64, item: &Item) {
        if let (Some(dates), Ok(date)) = (&mut self.dates, item.cursor.parse()) {
            dates.insert(number, date);
        }
    }

    /// Without dates every rank is 0, which leaves the order of settling.
    fn note_settled(&mut self, position: u64, number: u64, delivered: bool) {
        let date = self.dates.as_mut().and_then(|dates| dates.remove(&number));
        self.last_date = date.filter(|_| delivered).unwrap_or(self.last_date);
        self.settled.insert((if delivered { self.last_date } else { 0 }, position), number);
        self.next_position = position.saturating_add(1);
    }

    /// Returns the items that were received and never settled, with their numbers.
    pub fn restore(&mut self, restored: &Restored) -> Result<Vec<(u64, Item)>> {
        self.has_marker = restored.records.iter().any(|(key, _)| key == MARKER);
        let mut received = BTreeMap::new();
        for (key, body) in restored.under(RECEIVED) {
            self.next_number = number_of(key)?.saturating_add(1);
            received.insert(key.to_owned(), Some(body.to_vec()));
        }
        for (key, body) in restored.under(SETTLED) {
            let (position, Settled { number, delivered }) = (number_of(key)?, decode(body)?);
            let body = received.get_mut(&numbered("", number)).and_then(Option::take);
            if let Some(body) = body.filter(|_| delivered) {
                let item = decode::<Received>(&body)?.to_item()?;
                self.note_date(number, &item);
                self.history.push(Item { source: Source::Journal, redelivered: true, ..item });
            }
            self.note_settled(position, number, delivered);
        }
        let mut unsettled = Vec::new();
        for (key, body) in &received {
            let Some(body) = body else { continue };
            let record: Received = decode(body)?;
            let mut item = record.to_item()?;
            item.redelivered |= restored.unclean;
            self.note_date(number_of(key)?, &item);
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
        if std::mem::take(&mut self.has_marker) {
            ledger.delete(MARKER);
        }
        let number = self.next_number;
        self.next_number = number.saturating_add(1);
        self.note_date(number, item);
        Self::write(ledger, number, item, partial);
        number
    }

    pub fn write(ledger: &mut Ledger, number: u64, item: &Item, partial: bool) {
        ledger.put(&numbered(RECEIVED, number), &encode(&Received::new(item, partial)));
        ledger.hurry();
    }

    pub fn settle(&mut self, ledger: &mut Ledger, number: u64, delivered: bool) {
        ledger.put(&numbered(SETTLED, self.next_position), &encode(&Settled { number, delivered }));
        self.note_settled(self.next_position, number, delivered);
        while self.settled.len() > self.keep
            && let Some(((_, position), number)) = self.settled.pop_first()
        {
            ledger.delete(&numbered(SETTLED, position));
            ledger.delete(&numbered(RECEIVED, number));
        }
    }
}
