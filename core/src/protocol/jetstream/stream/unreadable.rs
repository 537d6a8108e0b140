//! Turns a frame that cannot be read into a gap over the time in which it must lie.

use super::{Errand, Stream};
use crate::delivery::Gap;
use crate::protocol::Context;
use crate::protocol::jetstream::Options;
use crate::protocol::jetstream::frame::{LATEST_TIME, salvage_time};
use crate::protocol::jetstream::strikes::Verdict;

/// How long a frame of a replay waits for the event after it.
const PLACING_MS: u64 = 400;

/// A frame with no time of its own, which may be older than was asked for. The next event tells.
pub(super) struct Unplaced {
    from_us: u64,
    deadline: u64,
}

impl Stream {
    /// Returns true if reading the stream again may help.
    pub fn strike(&mut self, cx: &mut Context, options: &Options, frame: &str, is_certain: bool) -> bool {
        let (after, skipped) = self.session.behind;
        let place = after.or(self.position.last()).unwrap_or(0).wrapping_add(skipped);
        match self.session.errand {
            // Nothing reads a backfill twice.
            Some(Errand::Backfill { .. }) => self.skip_unreadable(cx, options, frame),
            Some(_) => {}
            None => match self.strikes.add(place, frame, is_certain) {
                Verdict::ReadAgain => return true,
                Verdict::Report => self.skip_unreadable(cx, options, frame),
                Verdict::Skip => self.session.is_undecided = true,
            },
        }
        self.session.behind.1 += 1;
        self.session.has_skipped = true;
        false
    }

    fn asked_from_us(&self) -> u64 {
        match self.session.errand {
            Some(Errand::Backfill { from_us, .. }) => from_us,
            _ => self.session.floor_us,
        }
    }

    fn skip_unreadable(&mut self, cx: &mut Context, options: &Options, frame: &str) {
        let (session, earliest_us) = (&self.session, self.position.earliest_us());
        let is_replaying = session.errand.is_some() || session.unproven_us.is_some() || !session.is_live;
        match salvage_time(frame) {
            Some(time_us) if time_us < self.asked_from_us() => {}
            // Before the replay has proved itself, the gap also stands for a proof that the frame may have been.
            Some(time_us) => {
                let from_us = if session.unproven_us.is_some() { earliest_us.min(time_us) } else { time_us };
                self.report_unreadable(cx, options, from_us, time_us);
            }
            None if is_replaying || session.last_time_us.unwrap_or(0) < session.floor_us => {
                let from_us =
                    session.last_time_us.unwrap_or(self.asked_from_us().min(self.unreadable_from_us));
                let from_us = if session.by_seq { earliest_us } else { from_us.min(earliest_us) };
                let deadline = cx.io.deadline(PLACING_MS);
                self.session.unplaced.get_or_insert(Unplaced { from_us, deadline });
            }
            None => {
                let from_us = earliest_us.min(session.last_time_us.unwrap_or(u64::MAX));
                self.report_unreadable(cx, options, from_us, self.latest_us(cx, options));
            }
        }
    }

    /// The furthest that the instance's clock may have come.
    fn latest_us(&self, cx: &Context, options: &Options) -> u64 {
        let doubt_us = if self.position.last().is_some() { options.rewind_us } else { options.retention_us };
        cx.io.now.unix_micros().saturating_add(self.position.ahead_us).saturating_add(doubt_us)
    }

    /// Takes the time of the event that followed an unplaced frame and whether it is known, or its lack.
    pub(super) fn place_unreadable(
        &mut self,
        cx: &mut Context,
        options: &Options,
        next: Option<(u64, bool)>,
    ) {
        let Some(Unplaced { mut from_us, .. }) = self.session.unplaced.take() else { return };
        let is_guessed = self.is_start_guessed && self.position.last().is_none();
        if is_guessed && self.session.last_time_us.is_none() {
            from_us = from_us.saturating_sub(options.retention_us);
        }
        let to_us = match next {
            Some((time_us, _)) if time_us < self.asked_from_us() => return,
            Some((time_us, true)) if !self.session.is_failover && time_us < self.position.earliest_us() => {
                return;
            }
            Some((time_us, _)) => time_us.saturating_add(options.rewind_us),
            None => self.latest_us(cx, options),
        };
        self.report_unreadable(cx, options, from_us, to_us);
    }

    pub fn expire_unplaced(&mut self, cx: &mut Context, options: &Options) {
        if self.session.unplaced.as_ref().is_some_and(|unplaced| cx.io.due(unplaced.deadline)) {
            self.place_unreadable(cx, options, None);
        }
    }

    fn report_unreadable(&mut self, cx: &mut Context, options: &Options, from_us: u64, to_us: u64) {
        let to_us = to_us.max(from_us).min(LATEST_TIME);
        self.gap(cx, &Gap::between(from_us, to_us, "unreadable", &options.urls[self.server]));
        self.unreadable_from_us = from_us;
        self.session.unproven_us.take_if(|_| !self.session.by_seq);
    }

    /// Steps over a frame that ends the socket and whose time is not known, further each time.
    pub fn skip_blocking_frame(&mut self, cx: &mut Context, options: &Options) {
        self.skip_us = (self.skip_us * 16).max(1_000_000);
        let (newest, now_us) =
            (self.position.newest_us(), cx.io.now.unix_micros().saturating_add(self.position.ahead_us));
        self.skip_to(
            cx,
            options,
            (newest + self.skip_us).min(now_us).clamp(newest + 1, 2 * LATEST_TIME + 1),
            "unreadable",
        );
        self.skip_us = self.skip_us.min(options.retention_us);
    }
}
