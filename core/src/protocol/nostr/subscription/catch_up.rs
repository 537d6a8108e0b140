//! Which holes a catch-up opens on one relay.

use super::filter::Filter;
use super::history::History;
use super::track::Track;
use crate::protocol::nostr::config::Lookback;

/// What a subscription knows that decides where its catch-ups start.
pub(super) struct CatchUp<'a> {
    pub filters: &'a [Filter],
    pub lookback: Lookback,
    /// It reads current values, and not the time that was missed.
    pub is_refresh: bool,
    /// Dedupe has let go of the ids below this date.
    pub pruned_below: u64,
    pub now: u64,
}

impl CatchUp<'_> {
    /// Where each filter would resume on this track.
    pub fn floors(&self, track: &Track) -> Vec<u64> {
        let pruned_below = if track.is_late() { 0 } else { self.pruned_below };
        let floor = |(filter, history): (&Filter, &History)| match self.is_refresh {
            _ if !filter.is_on(track.url()) => u64::MAX,
            true => history.lowest(filter),
            false => track.cursor().since(
                self.lookback,
                filter.scope().backdating(),
                history.lowest(filter),
                pruned_below,
                self.now,
            ),
        };
        self.filters.iter().zip(track.histories()).map(floor).collect()
    }

    /// `line` is the oldest date that `maxCatchUp` allows. Returns the range that it has cut off.
    pub fn open_holes(&self, track: &mut Track, line: Option<u64>) -> Option<(u64, u64)> {
        let (floors, live_until) = (self.floors(track), track.cursor().live_until());
        track.leave_pages();
        track.set_late(false);
        let line = line.filter(|line| !self.is_refresh && live_until.is_some_and(|until| until < *line));
        let mut skipped_from = u64::MAX;
        let histories = track.histories_mut().iter_mut().zip(floors).zip(self.filters);
        for ((history, floor), filter) in histories.filter(|((_, floor), _)| *floor < u64::MAX) {
            if filter.scope().until().is_none_or(|until| floor <= until) {
                history.open_hole(floor, live_until.is_none());
            }
            skipped_from =
                line.map_or(skipped_from, |line| skipped_from.min(history.skip_below(filter, line)));
        }
        line.filter(|line| skipped_from < *line).map(|line| (skipped_from, line - 1))
    }
}
