//! Changing a subscription's filters, by `update` or by a restart with others.
//!
//! A filter that stays keeps its past. Any other gets a first load, and beside it what the filters
//! that went were still owed.

use std::sync::Arc;

use super::earlier::Earlier;
use super::filter::{Filter, fingerprint_of};
use super::history::History;
use super::lapses::family_of;
use super::track::Track;
use super::tracks::Tracks;
use crate::protocol::nostr::config::Lookback;
use crate::protocol::nostr::wire::Scope;
use crate::storage::stored::nostr::{Checkpoint, Load};

/// A filter from before the change. Its scope matches everything if only the fingerprint is known.
pub(super) struct OldFilter {
    fingerprint: u128,
    filter: Filter,
}

impl OldFilter {
    pub fn new(filter: Filter) -> Self {
        Self { fingerprint: filter.fingerprint(), filter }
    }

    pub fn filter(&self) -> &Filter {
        &self.filter
    }

    /// `scopes` are those that the store still has, and `filters` those that the app gives now.
    pub fn all_of(stored: &Checkpoint, scopes: &[Arc<Scope>], filters: &[Filter]) -> Vec<Self> {
        let read = |(index, &(fingerprint, since)): (usize, &(u128, u64))| {
            let same = filters.iter().find(|filter| filter.fingerprint() == fingerprint);
            let known = same.map(|filter| (filter.scope(), filter.relay())).or_else(|| {
                let mut relays =
                    [None].into_iter().chain(stored.positions.relays.iter().map(|relay| Some(&relay.0)));
                relays.find_map(|relay| {
                    let own = fingerprint_of(fingerprint, relay.map(|relay| &**relay));
                    Some((scopes.iter().find(|scope| scope.fingerprint() == own)?, relay))
                })
            });
            let unrecorded = Load {
                since,
                limit: same.and_then(|filter| filter.load().limit),
                asked_at: stored.positions.started,
            };
            let load = stored.loads.get(index).copied().unwrap_or(unrecorded);
            let (scope, relay) =
                known.map_or((Scope::everything(), None), |it| (it.0.clone(), it.1.cloned()));
            Self { fingerprint, filter: Filter::new(scope, since, load, relay) }
        };
        stored.positions.filters.iter().enumerate().map(read).collect()
    }
}

/// Which new filters are old ones that stay, and which old ones go.
pub(super) struct Succession {
    old: Vec<OldFilter>,
    /// For each new filter, the index of the old one that it is.
    kept: Vec<Option<usize>>,
    gone: Vec<usize>,
}

impl Succession {
    pub fn new(old: Vec<OldFilter>, filters: &[Filter]) -> Self {
        let mut gone: Vec<usize> = (0..old.len()).collect();
        let claim = |filter: &Filter| {
            let is_kept = |old: &OldFilter| {
                old.fingerprint == filter.fingerprint() && !filter.loads_more_than(&old.filter)
            };
            gone.iter().position(|&index| is_kept(&old[index])).map(|at| gone.remove(at))
        };
        let kept = filters.iter().map(claim).collect();
        // What a route's authors are owed goes with them into the new routes.
        let families: Vec<_> =
            filters.iter().filter(|it| it.relay().is_some()).map(|it| family_of(it.scope())).collect();
        gone.retain(|&index| {
            old[index].filter.relay().is_none() || !families.contains(&family_of(old[index].filter.scope()))
        });
        Self { old, kept, gone }
    }

    pub fn is_new(&self, index: usize) -> bool {
        self.kept[index].is_none()
    }

    pub fn has_new_filters(&self) -> bool {
        self.kept.contains(&None)
    }

    /// Adds the scopes that go, each with the date from which it has had every event on every relay.
    pub fn add_gone_scopes(&self, earlier: &mut Earlier, tracks: &Tracks) {
        for &index in &self.gone {
            let loaded = |track: &Track| {
                track.histories().get(index).filter(|history| history.quota().is_none()).map(History::origin)
            };
            let (filter, load) = (&self.old[index].filter, self.old[index].filter.load());
            let from =
                tracks.all().filter_map(loaded).max().unwrap_or(u64::MAX).min(load.asked_at).max(load.since);
            earlier.add(filter.scope(), from);
        }
    }

    /// The new filters, with what each takes over.
    pub fn inherit(&self, filters: Vec<Filter>, earlier: &Arc<Earlier>, now: u64) -> Vec<Filter> {
        let gone_since =
            self.gone.iter().map(|&index| self.old[index].filter.since()).min().unwrap_or(u64::MAX);
        let inherit = |(filter, kept): (&Filter, &Option<usize>)| {
            let (since, load) = match kept.map(|index| &self.old[index].filter) {
                Some(old) => (old.since(), old.load()),
                None if filter.relay().is_some() => (filter.since().min(gone_since), filter.load()),
                None => (filter.since().min(gone_since), Load { asked_at: now, ..filter.load() }),
            };
            filter.with_past(since, load, earlier.clone())
        };
        filters.iter().zip(&self.kept).map(inherit).collect()
    }

    /// Gives a track one history for each new filter.
    pub fn carry_over(
        &self,
        track: &mut Track,
        filters: &[Filter],
        lookback: Lookback,
        pruned_below: u64,
        now: u64,
    ) {
        let unread =
            self.gone.iter().filter_map(|&index| track.histories().get(index)?.holes().lowest_floor()).min();
        let has_gone = self.gone.iter().any(|&index| self.old[index].filter.is_on(track.url()));
        let history = |(filter, kept): (&Filter, &Option<usize>)| {
            let resume = track.cursor().since(lookback, filter.scope().backdating(), 0, pruned_below, now);
            match kept.and_then(|index| track.histories().get(index)) {
                Some(history) => history.restarted(),
                None if !has_gone || !filter.is_on(track.url()) => History::on(track.url(), filter),
                None => History::succeeding(filter, resume.min(unread.unwrap_or(u64::MAX))),
            }
        };
        let histories = filters.iter().zip(&self.kept).map(history).collect();
        track.set_histories(histories);
    }
}
