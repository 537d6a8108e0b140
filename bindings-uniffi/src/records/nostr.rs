//! Nostr's filters, and what holds them.

use restitch_core::protocol::Nostr;
use restitch_core::{Named, nostr};

use crate::error::NativeError;

/// A NIP-01 filter.
#[derive(Default, uniffi::Record)]
pub struct NativeNostrFilter {
    pub ids: Option<Vec<String>>,
    pub authors: Option<Vec<String>>,
    pub kinds: Option<Vec<u64>>,
    pub tags: Vec<NativeTag>,
    pub since: Option<u64>,
    pub until: Option<u64>,
    pub limit: Option<u64>,
    pub search: Option<String>,
}

/// The values wanted of one tag, whose name has no `#`.
#[derive(uniffi::Record)]
pub struct NativeTag {
    pub name: String,
    pub values: Vec<String>,
}

/// A relay, and the filter that narrows what it is asked for.
#[derive(uniffi::Record)]
pub struct NativeRoute {
    pub relay: String,
    pub filter: NativeNostrFilter,
}

#[derive(Default, uniffi::Record)]
pub struct NativeQueryOptions {
    pub before: Option<nostr::Before>,
    pub limit: Option<u64>,
    pub timeout_ms: Option<u64>,
    pub relays: Option<Vec<String>>,
    pub routes: Option<Vec<NativeRoute>>,
}

#[uniffi::export]
pub fn normalize_url(url: &str) -> Result<String, NativeError> {
    Ok(Nostr::normalize_url(url)?)
}

pub(super) fn read_filters(filters: Vec<NativeNostrFilter>) -> Vec<nostr::Filter> {
    filters.into_iter().map(Into::into).collect()
}

pub(super) fn read_routes(routes: Vec<NativeRoute>) -> Named<nostr::Filter> {
    routes.into_iter().map(|route| (route.relay, route.filter.into())).collect()
}

impl From<NativeQueryOptions> for nostr::QueryOptions {
    fn from(NativeQueryOptions { before, limit, timeout_ms, relays, routes }: NativeQueryOptions) -> Self {
        Self { before, limit, timeout_ms, relays, routes: routes.map(read_routes) }
    }
}

impl From<NativeNostrFilter> for nostr::Filter {
    fn from(filter: NativeNostrFilter) -> Self {
        let NativeNostrFilter { ids, authors, kinds, tags, since, until, limit, search } = filter;
        let tags = tags.into_iter().map(|tag| (tag.name, tag.values)).collect();
        Self { ids, authors, kinds, tags, since, until, limit, search, extensions: Named::default() }
    }
}
