//! Whether one session's replay is over, and whether the session has stalled. No frame says either.

use super::pace::Pace;
use super::redial::Patience;
use super::trail::Trail;
use crate::api::{CaughtUp, Now};
use crate::protocol::seam::Context;
use crate::runtime::LinkId;

/// Silence at two looks this far apart stands for the end of a replay. One look could follow a stall of our own.
const QUIET_MS: u64 = 500;
/// A replay can be silent for this long while the instance scans its history for matches.
const SCAN_MS: u64 = 120_000;
/// What the app saw before an unclean stop comes first in a replay, and takes less than this.
const DOUBTED_REPLAY_MS: u64 = 10_000;
/// With one instance, a socket that answers pings is replaced only after this much silence.
const LONE_SILENCE_MS: u64 = 300_000;

#[derive(Default)]
pub(super) struct Liveness {
    is_live: bool,
    /// Silence has shown that the replay is over, whatever the clocks say.
    fell_silent: bool,
    has_events: bool,
    can_ping: bool,
    /// It was ended for sending no frames, though it answered pings.
    has_stalled: bool,
    /// The monotonic time of its latest frame, or of its opening.
    heard_at: u64,
    opened_at: u64,
    /// No frame has come since the client last stopped reading, so some may be waiting.
    may_have_backlog: bool,
    next_look: u64,
    quiet_looks: u8,
    pace: Pace,
    /// The monotonic time of its first new event.
    first_new_at: Option<u64>,
}

impl Liveness {
    pub fn is_live(&self) -> bool {
        self.is_live
    }

    pub fn set_live(&mut self, is_live: bool) {
        self.is_live = is_live;
    }

    pub fn fell_silent(&self) -> bool {
        self.fell_silent
    }

    pub fn note_silence(&mut self) {
        self.fell_silent = true;
    }

    pub fn has_events(&self) -> bool {
        self.has_events
    }

    /// Whether its silence until this monotonic time is the stream's, and not that of a slow scan.
    pub fn is_past_scan(&self, at: u64) -> bool {
        self.first_new_at.is_some() || at.saturating_sub(self.opened_at) >= SCAN_MS
    }

    pub fn may_have_backlog(&self) -> bool {
        self.may_have_backlog
    }

    pub fn can_ping(&self) -> bool {
        self.can_ping
    }

    pub fn has_stalled(&self) -> bool {
        self.has_stalled
    }

    pub fn heard_at(&self) -> u64 {
        self.heard_at
    }

    pub fn note_opened(&mut self, now: Now, can_ping: bool) {
        self.opened_at = now.monotonic_ms;
        (self.heard_at, self.next_look, self.can_ping) = (now.monotonic_ms, now.after(QUIET_MS), can_ping);
    }

    pub fn note_frame(&mut self, now: Now) {
        (self.heard_at, self.may_have_backlog) = (now.monotonic_ms, false);
    }

    /// Returns true for the session's first event.
    pub fn note_event(&mut self) -> bool {
        self.quiet_looks = 0;
        !std::mem::replace(&mut self.has_events, true)
    }

    /// Time in which the client does not read is no silence of the server's.
    pub fn note_throttled(&mut self, now: Now) {
        self.may_have_backlog = true;
        (self.quiet_looks, self.pace, self.heard_at) = (0, Pace::default(), now.monotonic_ms);
    }

    pub fn keeps_pace(&mut self, now: Now, time_us: u64) -> bool {
        self.pace.is_live(now, time_us)
    }

    pub fn go_live(&mut self, cx: &mut Context, trail: &mut Trail) {
        self.is_live = true;
        trail.repeats().note_replay_end();
        let mut sub = cx.sub(trail.sub());
        if !sub.is_caught_up() {
            sub.set_may_repeat(false);
            sub.push_caught_up(&CaughtUp::default());
        }
    }

    /// After a crash, a first event that is not dated now shows that the silence before it may have been a slow scan.
    /// Returns true if the replay is then taken to be on again.
    pub fn doubt_silence(&mut self, now: Now, trail: &mut Trail, time_us: u64) -> bool {
        let off_by_us = now.unix_micros().saturating_add(trail.position().ahead_us()).abs_diff(time_us);
        let is_doubted = off_by_us > trail.instances().rewind_us
            && self.fell_silent
            && !self.is_past_scan(now.monotonic_ms)
            && trail.repeats().is_in_doubt();
        if is_doubted {
            self.is_live = false;
            trail.repeats().start_session();
        }
        is_doubted
    }

    /// `is_after_dial` says that it is dated after this session was dialled.
    pub fn take_new_event(
        &mut self,
        cx: &mut Context,
        trail: &mut Trail,
        is_after_dial: bool,
        keeps_pace: bool,
    ) {
        let now_ms = cx.now().monotonic_ms;
        let replayed_ms = now_ms - *self.first_new_at.get_or_insert(now_ms);
        let trusts_time = replayed_ms > DOUBTED_REPLAY_MS || !trail.repeats().awaits_replay_end();
        if is_after_dial && trusts_time || keeps_pace {
            self.go_live(cx, trail);
        } else if !self.is_live {
            // What looked like a quiet stream may not have been.
            cx.sub(trail.sub()).set_behind();
        }
    }

    /// Returns true if the session has been silent for long enough to end its replay.
    pub fn look_for_quiet(&mut self, cx: &mut Context) -> bool {
        let mut has_looked = false;
        while cx.due("a look for the end of a replay", self.next_look) {
            (self.next_look, self.quiet_looks, has_looked) =
                (cx.after(QUIET_MS), self.quiet_looks.saturating_add(1), true);
        }
        has_looked && self.quiet_looks > 2
    }

    /// Returns true if the session has sent nothing for too long, though its socket answers pings.
    /// `owes_a_frame` says that its dial asked for an event which must exist.
    pub fn watch_for_stall(
        &mut self,
        cx: &mut Context,
        link: LinkId,
        trail: &Trail,
        patience: &Patience,
        owes_a_frame: bool,
    ) -> bool {
        let limit_ms = cx.settings().watchdog.limit_ms(self.can_ping);
        if !self.can_ping {
            cx.link(link).tolerate_silence(patience.wait_ms(limit_ms));
            return false;
        }
        let may_be_quiet = trail.instances().urls.len() == 1 && (self.has_events || !owes_a_frame);
        let first_ms = if may_be_quiet { limit_ms.max(LONE_SILENCE_MS) } else { limit_ms };
        self.has_stalled |=
            cx.due("a frame from a stalled instance", self.heard_at + patience.wait_ms(first_ms));
        self.has_stalled
    }
}
