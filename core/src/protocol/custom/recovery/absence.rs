//! How long a subscription has been off its topic.

use crate::api::Now;

#[derive(Default)]
pub(super) struct Absence {
    /// It has been off the topic, and nothing has made up for that yet.
    is_unreported: bool,
    /// When it left the topic, if it had caught up by then.
    left_current_at: Option<Now>,
    /// The latest event's rank, and its arrival.
    arrived: Option<(u128, Now)>,
}

impl Absence {
    pub fn new(has_run: bool) -> Self {
        Self { is_unreported: has_run, ..Self::default() }
    }

    pub fn note_event(&mut self, now: Now, rank: Option<u128>) {
        self.arrived = rank.map(|rank| (rank, now));
    }

    pub fn note_leaving(&mut self, now: Now, is_caught_up: bool) {
        self.is_unreported = true;
        if is_caught_up {
            self.left_current_at = Some(now);
        }
    }

    pub fn note_throttled(&mut self) {
        self.left_current_at = None;
    }

    /// Returns whether it has been away since this was last asked.
    pub fn take(&mut self) -> bool {
        std::mem::take(&mut self.is_unreported)
    }

    /// The oldest time, in the cursor's unit, that `maxCatchUp` lets a resume ask for.
    pub fn oldest_wanted(&self, now: Now, most_ms: u64, unit_us: u64) -> u128 {
        // A cursor also ages while its topic is live and quiet.
        if self.left_current_at.is_some_and(|at| now.since(at) <= most_ms) {
            return 0;
        }
        let steps = |duration_ms: u64| u128::from(duration_ms) * 1000 / u128::from(unit_us);
        let by_server = self.left_current_at.and(self.arrived).map(|(rank, at)| rank + steps(now.since(at)));
        steps(now.wall_ms).min(by_server.unwrap_or(u128::MAX)).saturating_sub(steps(most_ms))
    }
}
