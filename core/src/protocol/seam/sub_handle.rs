//! What a protocol may do to one subscription.

use crate::api::{CaughtUp, Error, Gap, Item, Keep, Result};
use crate::delivery::{Progress, Subscription};
use crate::runtime::Io;
use crate::storage::{Checkpoint, Stamp};

/// One subscription. If there is none, or a hub reads for it, it has room for anything and keeps nothing.
pub struct SubHandle<'a> {
    io: &'a mut Io,
    sub: Option<&'a mut Subscription>,
}

impl<'a> SubHandle<'a> {
    pub(super) fn new(io: &'a mut Io, sub: Option<&'a mut Subscription>) -> Self {
        Self { io, sub }
    }

    fn with<T>(&mut self, act: impl FnOnce(&mut Subscription, &mut Io) -> T) -> Option<T> {
        Some(act(self.sub.as_mut().filter(|sub| !sub.is_mirror())?, self.io))
    }

    fn is(&self, test: impl FnOnce(&Subscription) -> bool) -> bool {
        self.sub.as_deref().filter(|sub| !sub.is_mirror()).is_some_and(test)
    }

    /// Refuses a new subscription whose `start` is a checkpoint that `read` cannot read.
    pub fn check_start<T>(&self, read: impl FnOnce(&[u8]) -> Result<T>) -> Result<()> {
        match self.sub.as_ref().and_then(|sub| sub.start_checkpoint()).map(read) {
            Some(Err(_)) => Err(Error::invalid("start", "is a checkpoint of another protocol")),
            _ => Ok(()),
        }
    }

    /// Applies a new subscription's `keep` option.
    pub fn set_keep(&mut self, keep: Option<Keep>) {
        if keep == Some(Keep::Latest) {
            self.with(|sub, _| sub.keep_latest());
        }
    }

    /// For a new subscription whose cursors are dates and whose events come in any order. Its journal
    /// then keeps the newest events, and not the last to be handled.
    pub fn journal_newest(&mut self) {
        self.with(|sub, _| sub.outlet_mut().recorder_mut().journal_newest());
    }

    /// Says that its gaps are ranges of time, in units of so many microseconds.
    pub fn set_gap_unit(&mut self, unit_us: u64) {
        self.with(|sub, _| sub.outlet_mut().recorder_mut().set_gap_unit(unit_us));
    }

    /// Whether a newer value replaces one that waits in its slot.
    pub fn keeps_latest(&self) -> bool {
        self.is(Subscription::keeps_latest)
    }

    /// After a handler fails, drop the buffer and send an [`Event::Rewound`](super::Event::Rewound).
    pub fn refetch_after_failures(&mut self) {
        self.with(|sub, _| sub.refetch_after_failures());
    }

    /// Rewinds after a delay, as after a handler's failure. Returns false if it does not refetch.
    pub fn rewind_after(&mut self, delay_ms: u64) -> bool {
        self.is(Subscription::refetches) && self.with(|sub, io| sub.rewind_after(io, delay_ms)).is_some()
    }

    /// Whether the buffer is about to be dropped.
    pub fn is_rewinding(&self) -> bool {
        self.is(Subscription::is_rewinding)
    }

    /// The longest outage that the app wants to catch up on.
    pub fn max_catch_up_ms(&self) -> Option<u64> {
        self.sub.as_ref()?.max_catch_up_ms()
    }

    /// Whether the app may have seen events that are still to be read again, as after a crash.
    pub fn may_repeat(&self) -> bool {
        self.is(Subscription::may_repeat)
    }

    /// While this is true, the next run is told that it follows an unclean stop.
    pub fn set_may_repeat(&mut self, may_repeat: bool) {
        self.with(|sub, _| sub.set_may_repeat(may_repeat));
    }

    /// Whether the buffer is at one of its limits.
    pub fn is_full(&self) -> bool {
        self.is(Subscription::is_full)
    }

    /// Whether an event can be taken now. A full buffer still takes one that replaces another in its slot.
    pub fn accepts(&self, slot: Option<u128>) -> bool {
        !self.is(|sub| !sub.accepts(slot))
    }

    /// Whether to fetch more. A no is followed by an [`Event::Flow`](super::Event::Flow) when that changes.
    pub fn wants_more(&mut self) -> bool {
        self.with(Subscription::wants_more).unwrap_or(true)
    }

    /// How many bytes the protocol may hold beside the buffer.
    pub fn spare_bytes(&self) -> usize {
        self.sub.as_ref().map_or(usize::MAX, |sub| sub.spare_bytes())
    }

    /// Says how many bytes the protocol holds beside the buffer.
    pub fn set_held_bytes(&mut self, bytes: usize) {
        self.with(|sub, _| sub.set_held_bytes(bytes));
    }

    /// Adds an event. Its stamp is stored once the app has settled it, and `slot` names the value
    /// that it is the newest of.
    pub fn push_event(&mut self, item: Item, stamp: Option<Stamp>, slot: Option<u128>) {
        self.with(|sub, io| sub.push_event(io, item, stamp, slot));
    }

    /// Adds a gap in the place of one event, which is fetched again like any other after a rewind.
    pub fn push_unreadable(&mut self, gap: &Gap, stamp: Option<Stamp>) {
        self.with(|sub, io| sub.push_unreadable(io, gap, stamp));
    }

    /// Adds a gap. In a buffer that is filling up, it joins a waiting one of its kind.
    pub fn push_gap(&mut self, gap: Gap) {
        self.with(|sub, io| sub.push_gap(io, gap));
    }

    /// Tells the app that it has had everything, unless it knows.
    pub fn push_caught_up(&mut self, caught_up: &CaughtUp) {
        self.with(|sub, io| sub.push_caught_up(io, caught_up));
    }

    /// Whether the app has been told that it has had everything.
    pub fn is_caught_up(&self) -> bool {
        self.is(|sub| !sub.is_behind())
    }

    /// Says that a server may have events which are not in the buffer.
    pub fn set_behind(&mut self) {
        // An update that asks for more does so at the hub too, and `caughtUp()` must wait from now.
        self.sub.iter_mut().for_each(|sub| sub.set_behind(self.io));
    }

    /// Says what the status shows of it.
    pub fn set_progress(&mut self, progress: Progress) {
        self.with(|sub, io| sub.set_progress(io, progress));
    }

    /// Counts an event that was dropped as a repeat.
    pub fn count_duplicate(&mut self) {
        self.with(|sub, _| sub.counters().duplicates += 1);
    }

    /// Says how long before its arrival the newest event happened.
    pub fn set_lag(&mut self, lag_ms: u64) {
        self.with(|sub, _| sub.counters().lag_ms = lag_ms);
    }

    /// Says where to resume once everything pushed so far is settled.
    pub fn advance(&mut self, checkpoint: Checkpoint) {
        self.with(|sub, io| sub.advance(io, checkpoint, false));
    }

    /// The same, with bytes that are a step from the checkpoint before.
    pub(crate) fn advance_by_step(&mut self, step: Checkpoint) {
        self.with(|sub, io| sub.advance(io, step, true));
    }

    /// Whether its records are kept, as those of a named one are.
    pub fn is_stored(&self) -> bool {
        self.is(Subscription::is_stored)
    }

    /// Whether its events go to a journal or to another client, so that none can stay with the host.
    pub fn needs_text(&self) -> bool {
        self.is(Subscription::needs_text)
    }

    /// Stores a record of the protocol's own with the next commit, or with `None` deletes it.
    pub fn store(&mut self, key: &str, body: Option<&[u8]>) {
        self.with(|sub, io| sub.store(io, key, body));
    }

    /// Commits at once, and keeps later items from the app until that is done.
    pub fn commit_before_next_item(&mut self) {
        self.with(Subscription::commit_before_next_item);
    }

    /// Says whether the server will send it nothing more. Its consumer is then done after the last item.
    pub fn set_finished(&mut self, is_finished: bool) {
        self.with(|sub, io| sub.set_finished(io, is_finished));
    }

    /// Ends it. The app still gets what is buffered.
    pub fn fail(&mut self, error: Error) {
        self.with(|sub, io| sub.outlet_mut().fail(io, error));
    }

    /// Ends it because what was stored cannot be read, and leaves that as it is.
    pub fn fail_to_restore(&mut self, error: Error) {
        self.with(|sub, io| sub.outlet_mut().break_store(io, error));
    }
}
