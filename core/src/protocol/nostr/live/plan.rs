//! Which filters a feed sends, and in how many REQs.

use std::sync::Arc;

use crate::api::SubId;
use crate::collections::Fingerprints;
use crate::protocol::nostr::config::PageSource;
use crate::protocol::nostr::on_relay::OnRelay;
use crate::protocol::nostr::subscription::LARGEST_CLOCK_ERROR;
use crate::protocol::nostr::walk::Split;
use crate::protocol::nostr::wire::Scope;

const FALLBACK_LIMIT: u32 = 500;

pub(super) struct Plan<'a> {
    members: &'a [SubId],
    is_fallback: bool,
    /// The date at which every live REQ on this relay must start.
    since: Option<u64>,
}

impl<'a> Plan<'a> {
    pub fn new(members: &'a [SubId], is_fallback: bool, since: Option<u64>) -> Self {
        Self { members, is_fallback, since }
    }

    /// The filters of each REQ.
    pub fn requests(&self, at: &OnRelay) -> Vec<Vec<String>> {
        let mut scopes = self.scopes(at);
        loop {
            let requests = self.pack(at, scopes.clone());
            // Pages may have cut the lists finer than a live REQ needs, and than the slots allow.
            if requests.len() <= at.relay.slots().most() / 2
                || !scopes.iter().any(|(_, split)| split.is_in_force(at.cx.now()))
            {
                return requests;
            }
            scopes.iter_mut().for_each(|(_, split)| *split = split.coarser());
        }
    }

    /// Whether the members' cut filters would take more than half of the relay's slots.
    pub fn is_cut_too_fine(&self, at: &OnRelay) -> bool {
        self.pack(at, self.scopes(at)).len() > at.relay.slots().most() / 2
    }

    /// Each scope of the members once, with the finest split that any of them has needed.
    fn scopes(&self, at: &OnRelay) -> Vec<(Arc<Scope>, Split)> {
        let (mut places, mut scopes) = (Fingerprints::default(), Vec::<(_, Split)>::new());
        for (sub, track) in self.members.iter().filter_map(|sub| at.subs.get(*sub).zip(at.track(*sub))) {
            let histories = sub.filters().iter().zip(track.histories());
            for (filter, history) in histories.filter(|(filter, _)| filter.is_on(track.url())) {
                let place = *places.entry(filter.scope().fingerprint()).or_insert(scopes.len() as u64);
                match scopes.get_mut(place as usize) {
                    Some((_, split)) => *split = split.finer_of(history.split(), at.cx.now()),
                    None => scopes.push((filter.scope().clone(), history.split())),
                }
            }
        }
        scopes
    }

    fn pack(&self, at: &OnRelay, mut scopes: Vec<(Arc<Scope>, Split)>) -> Vec<Vec<String>> {
        let (now, most_bytes, config) = (at.cx.now(), at.filter_bytes(), at.config());
        let mut cut: Vec<_> =
            scopes.extract_if(.., |(scope, split)| split.cuts(now, scope, usize::MAX)).collect();
        let whole: Vec<_> = scopes.into_iter().map(|scope| scope.0).collect();
        cut.extend(
            Scope::cover(&whole, config.max_filters).into_iter().map(|scope| (scope, Split::default())),
        );
        let (mut requests, mut bytes): (Vec<Vec<String>>, _) = (Vec::new(), 0);
        for (scope, split) in cut {
            let bounds = self.is_fallback.then(|| self.fallback_bounds(at, &scope)).flatten();
            // Only Buzz is known to answer `limit: 0` with a bare EOSE.
            let limit = bounds.map_or((config.source != PageSource::Buzz).into(), |bounds| bounds.1);
            let since = bounds.map(|bounds| bounds.0).max(self.since);
            for part in split.apply(now, &scope, most_bytes) {
                let json = part.to_json().maybe_number("until", part.until().map(|until| until + 1));
                let filter = json.maybe_number("since", since).number("limit", limit.into()).end();
                bytes += filter.len();
                match requests
                    .last_mut()
                    .filter(|last| last.len() < config.max_filters && bytes <= most_bytes)
                {
                    Some(last) => last.push(filter),
                    None => {
                        bytes = filter.len();
                        requests.push(vec![filter]);
                    }
                }
            }
        }
        requests
    }

    /// The floor of the holes, and as many events as a fallback may ask for. A fallback has one member.
    fn fallback_bounds(&self, at: &OnRelay, scope: &Arc<Scope>) -> Option<(u64, u32)> {
        let member = *self.members.first()?;
        let (filters, histories) = (at.subs.get(member)?.filters(), at.track(member)?.histories());
        let here = || filters.iter().zip(histories).filter(|(filter, _)| filter.is_on(at.relay.url()));
        let is_merged = !here().any(|(filter, _)| filter.scope() == scope);
        let own = || here().filter(|(filter, _)| is_merged || filter.scope() == scope);
        let since = own().filter_map(|(_, history)| history.holes().lowest_floor()).min()?;
        // A floor by a fast device clock would keep every live event back.
        let shown = at.track(member)?.cursor().last_seen();
        let surely_past = at.cx.now().unix_seconds().saturating_sub(LARGEST_CLOCK_ERROR);
        let since = since.min(surely_past.max(shown.unwrap_or(0)));
        let quota = own().filter_map(|(_, history)| history.quota()).min();
        Some((since, quota.unwrap_or(FALLBACK_LIMIT).clamp(1, FALLBACK_LIMIT)))
    }
}
