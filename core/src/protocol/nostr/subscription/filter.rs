//! One of a subscription's filters: its scope, where it starts, and what its first load brings.

use crate::collections::fingerprint;
use std::sync::Arc;

use super::earlier::Earlier;
use crate::api::{Error, Result, nostr};
use crate::protocol::nostr::query::{Query, Wish};
use crate::protocol::nostr::wire::{Event, GIFT_WRAP, Scope, check_time};
use crate::runtime::check;
use crate::storage::stored::nostr::Load;

pub(super) const MOST_FILTERS: usize = 256;

#[derive(Clone)]
pub(crate) struct Filter {
    scope: Arc<Scope>,
    /// The lowest `since` that it, or a filter that it replaced, has had.
    since: u64,
    load: Load,
    /// What the subscription followed before an update, and is still owed whatever this one's load.
    earlier: Arc<Earlier>,
    /// The one relay that is asked for it, if it is routed.
    relay: Option<Arc<str>>,
    /// The position of the app's filter that it comes from.
    origin: usize,
}

/// What a checkpoint knows a filter by.
pub(super) fn fingerprint_of(scope: u128, relay: Option<&str>) -> u128 {
    scope ^ relay.map_or(0, fingerprint)
}

impl Filter {
    pub(super) fn new(scope: Arc<Scope>, since: u64, load: Load, relay: Option<Arc<str>>) -> Self {
        Self { scope, since, load, earlier: Arc::default(), relay, origin: 0 }
    }

    pub(super) fn with_past(&self, since: u64, load: Load, earlier: Arc<Earlier>) -> Self {
        Self { since, load, earlier, ..self.clone() }
    }

    pub fn with_scope(&self, scope: Arc<Scope>) -> Self {
        Self { scope, ..self.clone() }
    }

    /// What one relay is asked for. `None` means nothing.
    pub(super) fn routed(&self, relay: &Arc<str>, route: &Self) -> Option<Self> {
        let since = self.since.max(route.since);
        let scope = self
            .scope
            .narrowed(&route.scope)
            .filter(|scope| scope.until().is_none_or(|until| until >= since))?;
        let limit = self.load.limit.into_iter().chain(route.load.limit).min();
        Some(Self {
            scope,
            since,
            load: Load { since, limit, ..self.load },
            relay: Some(relay.clone()),
            ..self.clone()
        })
    }

    pub fn relay(&self) -> Option<&Arc<str>> {
        self.relay.as_ref()
    }

    pub fn is_on(&self, relay: &str) -> bool {
        self.relay.as_deref().is_none_or(|own| own == relay)
    }

    pub fn origin(&self) -> usize {
        self.origin
    }

    pub(super) fn fingerprint(&self) -> u128 {
        fingerprint_of(self.scope.fingerprint(), self.relay.as_deref())
    }

    /// What a query must know of it.
    pub fn as_wish(&self) -> Wish {
        Wish { origin: self.origin, scope: self.scope.clone(), since: self.since, limit: self.load.limit }
    }

    /// Checks the filters that the app gave at `asked_at`. Those that can match nothing are left out.
    pub fn check_all(given: Vec<nostr::Filter>, asked_at: u64, one_per_channel: bool) -> Result<Vec<Self>> {
        let mut filters = Vec::new();
        for (at, given) in given.into_iter().enumerate() {
            let Some(filter) = Self::check(&check::entry("filters", at), given, asked_at)? else { continue };
            let filter = Self { origin: at, ..filter };
            match one_per_channel.then(|| filter.scope.by_channel(MOST_FILTERS + 1)).flatten() {
                Some(scopes) => {
                    filters.extend(scopes.into_iter().map(|scope| Self { scope, ..filter.clone() }))
                }
                None => filters.push(filter),
            }
            if filters.len() > MOST_FILTERS {
                return Err(Error::invalid("filters", "must hold at most 256 filters"));
            }
        }
        Ok(filters)
    }

    pub(super) fn check(path: &str, given: nostr::Filter, asked_at: u64) -> Result<Option<Self>> {
        let field = |name: &str| [path, ".", name].concat();
        let since = check_time(&field("since"), given.since)?.unwrap_or(0);
        let is_empty = check_time(&field("until"), given.until)?.is_some_and(|until| until < since);
        let limit =
            check::within(&field("limit"), given.limit, 0, u32::MAX.into())?.map(|limit| limit as u32);
        let scope = Scope::of(path, given)?.filter(|_| !is_empty);
        Ok(scope.map(|scope| Self::new(scope, since, Load { since, limit, asked_at }, None)))
    }

    /// Narrows it to a query's page. `None` means that the page lies before its start.
    pub fn for_query(self, query: &Query) -> Option<Self> {
        let (until, limit) = query.bounds(self.origin)?;
        let scope = until.map_or(self.scope.clone(), |until| self.scope.ending_by(until));
        let load = Load { since: self.since, limit: Some(limit), asked_at: u64::MAX };
        let is_within = scope.until().is_none_or(|until| until + scope.backdating() >= self.since);
        is_within.then_some(Self { scope, load, ..self })
    }

    pub fn scope(&self) -> &Arc<Scope> {
        &self.scope
    }

    pub fn since(&self) -> u64 {
        self.since
    }

    pub fn load(&self) -> Load {
        self.load
    }

    pub(super) fn set_asked_at(&mut self, asked_at: u64) {
        self.load.asked_at = asked_at;
    }

    /// Whether its first load would bring events that the other's did not.
    pub(super) fn loads_more_than(&self, other: &Self) -> bool {
        let limit = |filter: &Self| filter.load.limit.unwrap_or(u32::MAX);
        self.load.since < other.load.since || limit(self) > limit(other)
    }

    pub fn matches(&self, event: &Event) -> bool {
        self.reaches(event, self.since) && self.scope.matches(event)
    }

    /// Whether the event may have been made at or after a time, whatever its date says.
    pub(super) fn reaches(&self, event: &Event, time: u64) -> bool {
        event.stamp.at >= time || event.kind == GIFT_WRAP && event.stamp.at + self.scope.backdating() >= time
    }

    /// The oldest date from which the filters that it replaced were followed.
    pub(super) fn followed_from(&self) -> Option<u64> {
        self.earlier.oldest().map(|oldest| oldest.max(self.since))
    }

    /// Whether a filter that it replaced was following this event.
    pub(super) fn was_following(&self, event: &Event) -> bool {
        self.earlier.iter().any(|(scope, from)| self.reaches(event, *from) && scope.matches(event))
    }
}
