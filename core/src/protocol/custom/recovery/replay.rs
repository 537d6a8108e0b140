//! The events that a server sends first after a subscribe with a cursor, and when those are over.

use super::promise::{Promise, Verdict};
use crate::api::Now;
use crate::protocol::custom::description::Setup;
use crate::protocol::seam::Context;
use crate::storage::stored::custom::Cursor;

/// Where nothing marks the end of a replay, this much silence stands for it.
pub(crate) const QUIET_MS: u64 = 500;
/// After the usual silence, this much more ends a replay that is known to be unfinished.
pub(super) const LONG_QUIET_MS: u64 = 3 * QUIET_MS;
/// A busy topic is never quiet.
const LONGEST_UNMARKED_MS: u64 = 10_000;

pub(super) enum Ending {
    NotYet,
    /// It has come to its head, or has gone quiet.
    Over {
        has_arrived: bool,
    },
    /// It has stopped short of its head. That may be a dead socket, so it is asked for once more.
    Short,
    /// It has stopped short again, so the stream goes on from this head.
    Broken(Cursor),
}

#[derive(Default)]
pub(super) struct Replay {
    is_on: bool,
    /// The rank of the head that the server announced.
    head: Option<u128>,
    /// Without a head, it is taken to be over at this time.
    ends_by: u64,
    /// The server may still be sending what it had before the cursor.
    is_opening: bool,
    /// It is known to be, because it was asked to on another subscription's behalf.
    is_overlapping: bool,
    /// The stream has no cursor, and is sent what another subscription's cursor asked for.
    is_borrowed: bool,
    /// The server was not asked for this cursor, so the first event must show that it reaches back to it.
    is_unproven: bool,
    /// It has come to a head that has no rank, or to the frame that ends it.
    has_reached_head: bool,
    promise: Option<Promise>,
}

impl Replay {
    pub fn is_on(&self) -> bool {
        self.is_on
    }

    pub fn is_opening(&self) -> bool {
        self.is_opening
    }

    pub fn begin(&mut self, now: Now, has_cursor: bool) {
        (self.is_on, self.is_opening, self.has_reached_head, self.head) = (has_cursor, true, false, None);
        self.restart_clock(now);
    }

    /// A first event has come. A slow server may be only beginning a replay that was taken to be over,
    /// and then this returns true.
    pub fn begin_late(&mut self, now: Now) -> bool {
        let is_late =
            !self.is_on && self.head.is_none() && !self.has_reached_head && now.monotonic_ms < self.ends_by;
        self.is_on |= is_late;
        is_late
    }

    /// The server says that it is over.
    pub fn note_end(&mut self) {
        (self.has_reached_head, self.head) = (true, None);
        self.end_opening();
    }

    pub fn restart_clock(&mut self, now: Now) {
        self.ends_by = now.after(LONGEST_UNMARKED_MS);
    }

    pub fn note_request(&mut self, is_overlapping: bool, is_untested: bool) {
        (self.is_overlapping, self.is_unproven) = (is_overlapping, self.is_on && is_untested);
        self.is_borrowed = !self.is_on;
    }

    pub fn take_unproven(&mut self) -> bool {
        std::mem::take(&mut self.is_unproven)
    }

    pub fn end_opening(&mut self) {
        (self.is_opening, self.is_overlapping) = (false, false);
    }

    pub fn set_head(&mut self, rank: Option<u128>) {
        self.head = rank;
    }

    /// Whether the stream has come this far, so that the replay may be over.
    pub fn is_reached_by(&self, rank: Option<u128>) -> bool {
        self.is_on && self.head.is_some() && rank >= self.head
    }

    /// Whether an event of this rank belongs to it. `is_late` says that the cursor had passed that rank.
    pub fn includes(&self, rank: Option<u128>, is_late: bool) -> bool {
        is_late && self.is_overlapping
            || self.is_on && self.head.map_or(!self.has_reached_head, |head| rank <= Some(head))
    }

    /// Whether an event of this rank may be from before a subscribe with a cursor, though it is in no replay of
    /// this stream's. After a reorganisation, several share the head's cursor. `is_at_cursor` says that it has the stream's.
    pub fn may_be_earlier(&self, now: Now, rank: Option<u128>, is_at_cursor: bool) -> bool {
        let is_within_head =
            self.head.map_or(self.has_reached_head && is_at_cursor, |head| rank <= Some(head));
        now.monotonic_ms < self.ends_by && (self.is_borrowed || is_within_head)
    }

    pub fn promise(&mut self) -> &mut Option<Promise> {
        &mut self.promise
    }

    /// Ends a promise that has been judged. Returns it if it was broken.
    pub fn settle(&mut self, verdict: &Verdict) -> Option<Promise> {
        if matches!(verdict, Verdict::Open) {
            return None;
        }
        self.has_reached_head = true;
        self.promise.take().filter(|_| matches!(verdict, Verdict::Broken))
    }

    /// `quiet_at` is when the topic will have been silent for [`QUIET_MS`].
    pub fn watch_opening(&mut self, cx: &mut Context, quiet_at: u64) {
        let ends = quiet_at + if self.head.is_some() { 0 } else { LONG_QUIET_MS };
        self.is_opening = self.is_opening && (self.is_overlapping || !cx.due("the start of a replay", ends));
    }

    pub fn watch(&mut self, cx: &mut Context, setup: &Setup, rank: Option<u128>, quiet_at: u64) -> Ending {
        const TIMER: &str = "the end of a replay";
        let (rule, is_marked) = (&setup.wire.cursor, setup.wire.caught_up.is_set() && !self.has_reached_head);
        let ends_by = if self.head.is_some() || is_marked { u64::MAX } else { self.ends_by };
        let quiet_at = quiet_at + if is_marked { setup.timeout_ms } else { 0 };
        // More events may share the head's time.
        let has_arrived = self.has_reached_head
            || self.head.is_some_and(|head| rank >= Some(head + u128::from(rule.is_time())));
        let ending = match &mut self.promise {
            _ if !self.is_on => return Ending::NotYet,
            Some(_) if !cx.due(TIMER, (quiet_at + LONG_QUIET_MS).min(ends_by)) => return Ending::NotYet,
            Some(promise) => match promise.note_silence() {
                None => return Ending::Short,
                Some(head) => Ending::Broken(head),
            },
            None if has_arrived || cx.due(TIMER, quiet_at.min(ends_by)) => Ending::Over { has_arrived },
            None => return Ending::NotYet,
        };
        self.is_on = false;
        ending
    }
}
