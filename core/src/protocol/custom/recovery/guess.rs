//! Replacing a first cursor that came from the device's clock with one that the server gave.
//!
//! If the clock is fast, that cursor lies in the server's future, and a resume from it skips
//! events. A head or an event anchors it. On a quiet topic without a head, the last hour is
//! read once, unseen by the app, for the time of its newest event.

use crate::api::Now;
use crate::protocol::custom::description::CursorRule;

const SAMPLED_MS: u64 = 3_600_000;
/// A live event takes less than this to arrive.
const LATENCY_MS: u64 = 1000;
/// A live event that came while the past was being read lies this close to the start.
const SAMPLING_MS: u64 = 30_000;

#[derive(Clone, Copy)]
enum Stage {
    Listening,
    /// An event older than the cursor came: its fingerprint, and the start if it was live. Only a
    /// replay brings it again.
    Retesting(u128, u128),
    Sampling,
    /// Only a live event can still show that the clock is fast.
    Waiting {
        is_anchored: bool,
    },
}

pub(super) enum Step {
    None,
    /// Subscribe again.
    Repeat,
    /// Take this as the start.
    Settle(u128),
    /// Take this as the start, and subscribe again from it.
    GoBack(u128),
}

#[derive(Clone, Copy)]
pub(super) struct Guess {
    start: u128,
    unit_us: u64,
    stage: Stage,
    /// The newest time among the events that were older than the start.
    newest: Option<u128>,
    was_away: bool,
    /// A dial failed before the first subscribe, so the newest event of the past may be a missed one.
    began_away: bool,
}

impl Guess {
    /// `has_run` means that the topic has been live, so its past may hold missed events.
    pub fn new(rule: &CursorRule, start: u128, has_run: bool) -> Option<Self> {
        let stage = if has_run { Stage::Waiting { is_anchored: false } } else { Stage::Listening };
        Some(Self {
            start,
            unit_us: rule.unit_us()?,
            stage,
            newest: None,
            was_away: has_run,
            began_away: false,
        })
    }

    fn steps(&self, duration_ms: u64) -> u128 {
        (duration_ms * 1000).div_ceil(self.unit_us).into()
    }

    /// The start on the server's clock, if this event is live.
    fn start_by(&self, now: Now, time: u128) -> u128 {
        self.start.saturating_sub(u128::from(now.unix_micros() / self.unit_us).saturating_sub(time))
    }

    fn after_sample(&self) -> u128 {
        self.newest.map_or(self.start.saturating_sub(self.steps(SAMPLED_MS)), |newest| newest + 1)
    }

    pub fn is_new(&self) -> bool {
        matches!(self.stage, Stage::Listening)
    }

    /// The time to subscribe from in place of the cursor.
    pub fn sample_from(&self) -> Option<u128> {
        matches!(self.stage, Stage::Sampling).then(|| self.start.saturating_sub(self.steps(SAMPLED_MS)))
    }

    /// The start once a head, or the lack of one on an empty topic, is known.
    /// Returns the guess too if it is still needed.
    pub fn start_after(mut self, head: Option<u128>) -> (u128, Option<Self>) {
        (self.newest, self.stage) = (head, Stage::Waiting { is_anchored: false });
        (self.after_sample(), self.began_away.then_some(self))
    }

    pub fn give_up(&mut self) {
        self.stage = Stage::Waiting { is_anchored: false };
    }

    /// An event of a replay was older than the start.
    pub fn note_old(&mut self, now: Now, fingerprint: u128, time: u128) -> Step {
        match self.stage {
            Stage::Listening => {
                self.stage = Stage::Retesting(fingerprint, self.start_by(now, time));
                return Step::Repeat;
            }
            Stage::Retesting(first, start) if first != fingerprint => return self.go_back(start),
            Stage::Retesting(..) => self.stage = Stage::Sampling,
            Stage::Sampling | Stage::Waiting { .. } => {}
        }
        self.newest = self.newest.max(Some(time));
        Step::None
    }

    /// An event was not older than the start, or came after the replay. Returns whether the guess is over too.
    pub fn note_event(&mut self, now: Now, time: u128, is_live: bool, floor: u128) -> (Step, bool) {
        let is_anchored = match self.stage {
            Stage::Retesting(_, start) => return (self.go_back(start), false),
            Stage::Waiting { is_anchored } => is_anchored,
            Stage::Listening | Stage::Sampling => false,
        };
        self.stage = Stage::Waiting { is_anchored };
        let start = self.start_by(now, time);
        let may_lack = self.was_away && !is_anchored
            || self.newest.is_some() && floor <= start + self.steps(SAMPLING_MS);
        // However short the failed dial was, the floor may lie above what it missed.
        let line = if self.began_away && start < floor { self.start } else { floor };
        let goes_back = is_live && may_lack && start + self.steps(LATENCY_MS) < line;
        let step = match goes_back {
            true => Step::GoBack(start),
            // A full buffer may turn this event away, and the resume must then reach back to it.
            false if is_live && time < floor => Step::Settle(time),
            false => Step::None,
        };
        (step, is_live)
    }

    fn go_back(&mut self, start: u128) -> Step {
        (self.stage, self.newest) = (Stage::Waiting { is_anchored: true }, None);
        Step::GoBack(start)
    }

    pub fn note_replay_end(&mut self) -> Step {
        match self.stage {
            Stage::Listening => {
                self.stage = Stage::Sampling;
                Step::Repeat
            }
            Stage::Retesting(_, start) => self.go_back(start),
            Stage::Sampling => self.settle(),
            Stage::Waiting { .. } => Step::None,
        }
    }

    /// The client let the connection go, as for a pause.
    pub fn note_break(&mut self) -> Step {
        self.was_away = true;
        Step::None
    }

    /// The connection failed. Before the past has been read, all of it may be what was missed.
    pub fn note_outage(&mut self, was_subscribed: bool) -> Step {
        self.was_away = true;
        match self.stage {
            Stage::Retesting(_, start) => self.go_back(start),
            Stage::Listening if !was_subscribed => {
                self.began_away = true;
                Step::None
            }
            Stage::Listening | Stage::Sampling => self.settle(),
            Stage::Waiting { .. } => Step::None,
        }
    }

    fn settle(&mut self) -> Step {
        self.stage = Stage::Waiting { is_anchored: self.newest.is_some() && !self.began_away };
        Step::Settle(self.after_sample())
    }
}
