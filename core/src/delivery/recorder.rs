//! What the store is told of a buffer's items, and which items must wait until it has been.

use super::inbox::{Inbox, Receipt};
use super::journal::Journal;
use crate::api::{Item, ItemKind, Record, Result, Token};
use crate::runtime::Io;
use crate::storage::{Claim, Ledger, Need, Restored, Stamp};

pub(crate) struct Recorder {
    claim: Claim,
    journal: Option<Journal>,
    /// Also for a journal that turns up in the store.
    keeps_newest: bool,
    /// The unit of the protocol's gaps in microseconds, if that is a time.
    gap_unit_us: Option<u64>,
    /// Items from this token on wait for a commit.
    gate: Token,
    /// Where the gate moves when the commit in flight ends.
    next_gate: Token,
    last_commit_wall_ms: Option<u64>,
}

impl Recorder {
    /// `journal_keep` is how many settled items its journal keeps, if it has one.
    pub fn new(claim: Claim, journal_keep: Option<usize>) -> Self {
        // A named buffer's first commit marks it as running, so a crash can never look like a clean close.
        let gate = if claim.is_named() { 0 } else { Token::MAX };
        let journal = journal_keep.map(Journal::new);
        Self {
            claim,
            journal,
            keeps_newest: false,
            gap_unit_us: None,
            gate,
            next_gate: 0,
            last_commit_wall_ms: None,
        }
    }

    pub fn claim(&self) -> &Claim {
        &self.claim
    }

    pub fn claim_mut(&mut self) -> &mut Claim {
        &mut self.claim
    }

    pub fn is_journalled(&self) -> bool {
        self.journal.is_some()
    }

    pub fn journal_newest(&mut self) {
        self.keeps_newest = true;
        self.journal.iter_mut().for_each(Journal::keep_newest);
    }

    pub fn set_gap_unit(&mut self, unit_us: u64) {
        self.gap_unit_us = Some(unit_us);
    }

    pub fn last_commit_wall_ms(&self) -> Option<u64> {
        self.last_commit_wall_ms
    }

    pub(super) fn gate(&self) -> Token {
        self.gate
    }

    pub(super) fn erase(&mut self, io: &mut Io, records: Vec<Record>) {
        self.claim.edit(io, |ledger| {
            ledger.erase(records);
            ledger.set_clean(false);
        });
    }

    /// Reads an earlier run's records, and puts what its journal left unsettled in the buffer.
    pub(super) fn restore(
        &mut self,
        io: &mut Io,
        records: Vec<Record>,
        inbox: &mut Inbox,
    ) -> Result<Restored> {
        let restored = self.claim.edit(io, |ledger| ledger.restore(records)).transpose()?.unwrap_or_default();
        self.claim.edit(io, |ledger| ledger.set_clean(false));
        let wants_journal = self.is_journalled();
        let mut journal = self.journal.take().unwrap_or_else(|| Journal::new(io.settings().journal_keep));
        if self.keeps_newest {
            journal.keep_newest();
        }
        let unsettled = journal.restore(&restored);
        let was_stored = journal.is_stored();
        // A run that left a name's journal out would make a hole in its history.
        self.journal = (wants_journal || was_stored).then_some(journal);
        for (number, item) in unsettled? {
            inbox.push(item, Receipt::Journal(number), None);
        }
        if !was_stored && restored.checkpoint.is_some() {
            let now = self.gap_unit_us.map(|unit_us| io.now().unix_micros() / unit_us);
            self.edit_journal(io, |journal, ledger| journal.begin_late(ledger, now));
        }
        Ok(restored)
    }

    /// The journal's history, and how many restored items go ahead of it. It is given only once.
    pub(super) fn take_history(&mut self) -> Option<(Vec<Item>, usize)> {
        self.journal.as_mut().filter(|_| self.claim.is_open()).map(Journal::take_history)
    }

    fn edit_journal<T>(
        &mut self,
        io: &mut Io,
        change: impl FnOnce(&mut Journal, &mut Ledger) -> T,
    ) -> Option<T> {
        let journal = self.journal.as_mut()?;
        self.claim.edit(io, |ledger| change(journal, ledger))
    }

    /// Takes note of a new item. Returns what to record once it is settled.
    pub(super) fn receive(&mut self, io: &mut Io, item: &Item, stamp: Option<Stamp>) -> Receipt {
        let number = self.edit_journal(io, |journal, ledger| {
            // The journal now answers for this event, so the server need not send it again.
            stamp.inspect(|stamp| ledger.acknowledge(*stamp));
            ledger.set_clean(false);
            (item.kind != ItemKind::CaughtUp).then(|| journal.receive(ledger, item, false))
        });
        number.flatten().map(Receipt::Journal).or(stamp.map(Receipt::Stamp)).unwrap_or(Receipt::None)
    }

    /// Journals a write's result, and returns its number.
    pub fn receive_result(&mut self, io: &mut Io, item: &Item, partial: bool) -> Option<u64> {
        self.edit_journal(io, |journal, ledger| journal.receive(ledger, item, partial))
    }

    pub fn settle_result(&mut self, io: &mut Io, number: u64) {
        self.settle(io, Receipt::Journal(number), true);
    }

    /// A waiting item has changed.
    pub(super) fn rewrite(&mut self, io: &mut Io, receipt: Receipt, item: &Item) {
        if let Receipt::Journal(number) = receipt {
            self.claim.edit(io, |ledger| Journal::write(ledger, number, item, false));
        }
    }

    pub(super) fn settle(&mut self, io: &mut Io, receipt: Receipt, delivered: bool) {
        match receipt {
            Receipt::None => None,
            Receipt::Stamp(stamp) => self.claim.edit(io, |ledger| ledger.acknowledge(stamp)),
            Receipt::Journal(number) => {
                self.edit_journal(io, |journal, ledger| journal.settle(ledger, number, delivered))
            }
        };
    }

    /// A journal holds the buffered items, so its checkpoint need not wait for the app.
    pub(super) fn save_checkpoint(&mut self, io: &mut Io, inbox: &Inbox) {
        let checkpoint = if self.journal.is_some() { inbox.tip() } else { inbox.passed() };
        self.claim.edit(io, |ledger| ledger.set_checkpoint(checkpoint));
        if self.journal.as_ref().is_some_and(|journal| !journal.is_stored()) && !checkpoint.whole().is_empty()
        {
            self.edit_journal(io, Journal::mark);
        }
    }

    /// Commits what has changed at once, and keeps items from this token on back until that is done.
    pub(super) fn commit_before(&mut self, io: &mut Io, token: Token) {
        if self.claim.ledger().is_some_and(|ledger| ledger.need() > Need::Nothing) {
            self.claim.edit(io, Ledger::hurry);
            (self.gate, self.next_gate) = (self.gate.min(token), self.next_gate.min(token));
        }
    }

    /// `end` is the token of the first item that the commit does not know.
    pub(super) fn handle_commit_started(&mut self, end: Token) {
        self.next_gate = if self.journal.is_some() { end } else { Token::MAX };
    }

    /// Returns whether the gate has moved.
    pub(super) fn handle_committed(&mut self, io: &mut Io) -> bool {
        self.claim.edit(io, Ledger::finish_commit);
        self.last_commit_wall_ms = Some(io.now().wall_ms);
        std::mem::replace(&mut self.gate, self.next_gate) != self.next_gate
    }
}
