//! Changing a subscription's filters, by `update` or by a restart with others.

use std::sync::Arc;

use super::Sub;
use crate::protocol::Context;
use crate::protocol::nostr::earlier::{self, Earlier};
use crate::protocol::nostr::filter::{Filter, Scope};
use crate::protocol::nostr::stored::Stored;
use crate::protocol::nostr::track::{History, Position};

/// A filter from before the change. Its scope matches everything if only the fingerprint is known.
pub(super) struct OldFilter {
    fingerprint: u128,
    filter: Filter,
}

impl OldFilter {
    /// `scopes` are those that the store still has.
    pub fn all_of(stored: &Stored, scopes: &[Arc<Scope>], filters: &[Filter]) -> Vec<Self> {
        let read = |(index, &(fingerprint, since)): (usize, &(u128, u64))| {
            let same = filters.iter().find(|filter| filter.scope.fingerprint == fingerprint);
            let scope =
                same.map(|filter| &filter.scope).or(scopes.iter().find(|it| it.fingerprint == fingerprint));
            let limit = same.and_then(|filter| filter.load.limit);
            let unrecorded = super::Load { since, limit, asked_at: stored.positions.started };
            let load = stored.loads.get(index).copied().unwrap_or(unrecorded);
            let scope = scope.cloned().unwrap_or_else(Scope::everything);
            Self { fingerprint, filter: Filter { scope, since, load, earlier: Arc::default() } }
        };
        stored.positions.filters.iter().enumerate().map(read).collect()
    }
}

impl Sub {
    /// Whether an update to these filters would ask for nothing new.
    pub fn covers(&self, filters: &[Filter]) -> bool {
        let is_kept =
            |(old, new): (&Filter, &Filter)| old.scope == new.scope && !new.load.reaches_beyond(&old.load);
        self.filters.len() == filters.len() && self.filters.iter().zip(filters).all(is_kept)
    }

    pub fn update(&mut self, cx: &mut Context, filters: Vec<Filter>) {
        let old = |filter: Filter| OldFilter { fingerprint: filter.scope.fingerprint, filter };
        let old: Vec<_> = std::mem::take(&mut self.filters).into_iter().map(old).collect();
        self.replace_filters(cx, &old, filters);
        self.store_scopes(cx, None);
    }

    /// A filter that stays keeps its past. Any other gets a first load, and beside it what the
    /// filters that went were still owed.
    pub(super) fn replace_filters(&mut self, cx: &mut Context, old: &[OldFilter], mut filters: Vec<Filter>) {
        let mut gone: Vec<usize> = (0..old.len()).collect();
        let mut claim = |filter: &Filter| {
            let is_kept = |old: &OldFilter| {
                old.fingerprint == filter.scope.fingerprint && !filter.load.reaches_beyond(&old.filter.load)
            };
            gone.iter().position(|&index| is_kept(&old[index])).map(|at| gone.remove(at))
        };
        let kept: Vec<_> = filters.iter().map(&mut claim).collect();
        let now = cx.io.now.unix_seconds();
        if kept.contains(&None) {
            self.crash.doubt_source();
            let mut earlier = Earlier::clone(&self.earlier);
            gone.iter().for_each(|&index| {
                earlier.add(&old[index].filter.scope, self.followed_from(&old[index], index))
            });
            self.earlier = Arc::new(earlier);
        }
        let gone_since = gone.iter().map(|&index| old[index].filter.since).min().unwrap_or(u64::MAX);
        for (filter, kept) in filters.iter_mut().zip(&kept) {
            (filter.earlier, filter.load.asked_at) = (self.earlier.clone(), now);
            match kept {
                Some(index) => {
                    (filter.since, filter.load) = (old[*index].filter.since, old[*index].filter.load)
                }
                None => {
                    filter.since = filter.since.min(gone_since);
                    self.reach_back(cx, History::new(filter).lowest(filter));
                }
            }
        }
        let (lookback, pruned_below) = (self.lookback, self.seen.pruned_below);
        let parked = self.parked.iter_mut().map(|parked| &mut parked.1);
        for position in self.tracks.values_mut().map(|track| &mut track.position).chain(parked) {
            let unread =
                gone.iter().filter_map(|&index| position.histories.get(index)?.holes.lowest_floor()).min();
            let history = |(filter, kept): (&Filter, &Option<usize>)| {
                let resume = position.cursor.since(lookback, filter.scope.backdating(), 0, pruned_below, now);
                match kept.and_then(|index| position.histories.get(index)) {
                    Some(history) => History { reading: Default::default(), ..history.clone() },
                    None if gone.is_empty() => History::new(filter),
                    None => History::succeeding(filter, resume.min(unread.unwrap_or(u64::MAX))),
                }
            };
            position.histories = filters.iter().zip(&kept).map(history).collect();
        }
        self.shown.keep_only(&filters);
        self.filters = filters;
    }

    /// The date from which a filter has had every event on every relay.
    fn followed_from(&self, old: &OldFilter, index: usize) -> u64 {
        let positions =
            self.tracks.values().map(|track| &track.position).chain(self.parked.iter().map(|it| &it.1));
        let loaded = |position: &Position| {
            position
                .histories
                .get(index)
                .filter(|history| history.quota.is_none())
                .map(|history| history.origin)
        };
        let load = old.filter.load;
        positions.filter_map(loaded).max().unwrap_or(u64::MAX).min(load.asked_at).max(load.since)
    }

    /// `stored` is the record as it stands, where that is known.
    pub(super) fn store_scopes(&self, cx: &mut Context, stored: Option<&[u8]>) {
        if let Some(ledger) = cx.subs.get_mut(self.id).and_then(|delivery| delivery.open_ledger()) {
            let record = self.earlier.to_record(&self.filters);
            if stored != Some(&record) {
                ledger.put(earlier::KEY, &record);
            }
        }
    }
}
