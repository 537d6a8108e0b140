//! Changing routes: each routed filter is split into parts, so that every author keeps the right past.

use std::sync::Arc;

use super::filter::{Filter, MOST_FILTERS};
use super::lapses::{Lapses, authors_of};
use super::shown::Shown;
use super::track::Track;
use super::tracks::Tracks;
use crate::protocol::nostr::config::Lookback;

/// With more old parts than this, they become one.
const MOST_KEPT: usize = 4;

/// What a subscription had before its filters or routes changed.
pub(super) struct Change<'a> {
    pub old: &'a [&'a Filter],
    pub tracks: &'a Tracks,
    pub shown: &'a Shown,
}

impl Change<'_> {
    /// The new filters, with each routed one in its parts.
    pub fn plan(
        &self,
        filters: Vec<Filter>,
        lapses: &mut Lapses,
        lookback: Lookback,
        now: u64,
    ) -> Vec<Filter> {
        note_lapses(lapses, self.old, self.tracks, lookback, now);
        split_routes(self.old, filters, lapses, &unloaded_relays(self.old, self.tracks, self.shown))
    }
}

/// Notes how far each of the old filters has been read, which are those of the tracks.
fn note_lapses(lapses: &mut Lapses, old: &[&Filter], tracks: &Tracks, lookback: Lookback, now: u64) {
    for (index, filter) in old.iter().enumerate() {
        let Some(relay) = filter.relay() else { continue };
        let (asked_at, backdating) = (filter.load().asked_at, filter.scope().backdating());
        let track = tracks.all().find(|track| track.url() == relay);
        let from = match track.and_then(|track| Some((track.cursor(), track.histories().get(index)?))) {
            Some((cursor, history)) if history.quota().is_none() => {
                let resume = cursor.since(lookback, backdating, history.origin(), 0, now);
                let unread = resume.min(history.holes().lowest_floor().unwrap_or(resume));
                // Only a limit's cut is a true start. A relay that had few events must not lift the limit on another.
                let is_cut = filter.load().limit > Some(0) && history.origin() > filter.load().since;
                let start = if is_cut {
                    history.origin()
                } else {
                    asked_at.min(cursor.live_until().unwrap_or(asked_at))
                };
                unread.saturating_sub(1).max(start)
            }
            Some((_, history)) => history.owed_after(filter),
            None => asked_at,
        };
        lapses.add(relay, filter.scope(), from);
    }
}

/// The relays on which a limited first load has yet to bring anything.
fn unloaded_relays(old: &[&Filter], tracks: &Tracks, shown: &Shown) -> Vec<Arc<str>> {
    let is_unloaded = |track: &&Track| {
        let mut loads = old.iter().zip(track.histories()).filter(|(filter, _)| filter.is_on(track.url()));
        track.cursor().last_seen().is_none()
            && loads.all(|(filter, history)| {
                history.quota() > Some(0) && shown.oldest(track.url(), filter).is_none()
            })
    };
    tracks
        .all()
        .filter(|track| old.iter().any(|filter| filter.is_on(track.url())))
        .filter(is_unloaded)
        .map(|track| track.url().clone())
        .collect()
}

/// The old filters that a routed one contains stay as they are. Its other authors make up to two more parts: those
/// who were followed before, and those who get a plain first load. On an `unloaded` relay they all share one.
fn split_routes(
    old: &[&Filter],
    filters: Vec<Filter>,
    lapses: &mut Lapses,
    unloaded: &[Arc<str>],
) -> Vec<Filter> {
    let mut parts: Vec<_> = filters.iter().flat_map(|filter| split(filter, old, lapses, unloaded)).collect();
    if parts.len() > MOST_FILTERS {
        let whole = |filter: &Filter| part_of(filter, authors_of(filter.scope()), lapses);
        parts = filters.iter().map(whole).collect();
    }
    let is_kept = |part: &&Filter| old.iter().any(|old| old.fingerprint() == part.fingerprint());
    parts.iter().filter(is_kept).for_each(|part| lapses.forget(part));
    parts
}

fn split(filter: &Filter, old: &[&Filter], lapses: &Lapses, unloaded: &[Arc<str>]) -> Vec<Filter> {
    let Some(relay) = filter.relay() else { return vec![filter.clone()] };
    let (mut rest, mut parts) = (authors_of(filter.scope()).to_vec(), Vec::new());
    for old in old.iter().filter(|old| old.relay() == filter.relay() && !filter.loads_more_than(old)) {
        let authors = authors_of(old.scope());
        let is_within = authors.iter().all(|author| rest.binary_search(author).is_ok());
        if is_within && filter.scope().with_list("authors", authors) == *old.scope() {
            rest.retain(|author| authors.binary_search(author).is_err());
            parts.push(filter.with_scope(old.scope().clone()));
        }
    }
    if unloaded.contains(relay) && !rest.is_empty() {
        return vec![part_of(filter, authors_of(filter.scope()), lapses)];
    } else if parts.len() > MOST_KEPT && !rest.is_empty() {
        (rest, parts) = (authors_of(filter.scope()).to_vec(), Vec::new());
    }
    let owed = lapses.owed_from(filter);
    let (known, new): (Vec<_>, Vec<_>) =
        rest.into_iter().partition(|author| owed.contains_key(author.as_str()));
    parts.extend([known, new].iter().filter(|it| !it.is_empty()).map(|it| part_of(filter, it, lapses)));
    parts
}

/// A first load brings all that is dated after it was asked for, so the part counts as asked for when it is owed from.
fn part_of(filter: &Filter, authors: &[String], lapses: &Lapses) -> Filter {
    let (owed, mut part) =
        (lapses.owed_from(filter), filter.with_scope(filter.scope().with_list("authors", authors)));
    let dates = authors.iter().filter_map(|author| owed.get(author.as_str()).copied());
    part.set_asked_at(dates.fold(filter.load().asked_at, u64::min));
    part
}
