//! Builds a NIP-01 filter.

use restitch_core::{Named, nostr};
use serde::Serialize;

use crate::setters::strings;
use crate::{Result, json};

/// Which events to read. A list that is left out matches everything, and an empty one nothing.
///
/// ```
/// # let key = "a".repeat(64);
/// let mentions = restitch::nostr::Filter::new().kinds([1]).tag("p", [key]).limit(20);
/// assert_ne!(mentions, restitch::nostr::Filter::new());
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    core: nostr::Filter,
}

impl Filter {
    /// A filter that matches everything.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// Event ids, in hex.
        ids(ids: impl IntoIterator<Item = impl Into<String>>) => core.ids = Some(strings(ids));
        /// Public keys, in hex.
        authors(keys: impl IntoIterator<Item = impl Into<String>>) => core.authors = Some(strings(keys));
        /// Event kinds.
        kinds(kinds: impl IntoIterator<Item = u64>) => core.kinds = Some(kinds.into_iter().collect());
        /// The earliest date.
        since(unix_seconds: u64) => core.since = Some(unix_seconds);
        /// The latest date.
        until(unix_seconds: u64) => core.until = Some(unix_seconds);
        /// How many stored events the first load brings.
        limit(count: u64) => core.limit = Some(count);
        /// A NIP-50 search.
        search(words: impl Into<String>) => core.search = Some(words.into());
    }

    /// The values wanted of a tag, whose name may be given with or without its `#`.
    #[must_use]
    pub fn tag(mut self, name: &str, values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let name = name.strip_prefix('#').unwrap_or(name);
        self.core.tags.0.retain(|(earlier, _)| earlier != name);
        self.core.tags.0.push((name.to_owned(), strings(values)));
        self
    }

    /// Another field whose name starts with `#` or `&`. It goes to the relay as it is.
    pub fn extension(mut self, name: &str, value: impl Serialize) -> Result<Self> {
        self.core.extensions.0.retain(|(earlier, _)| earlier != name);
        self.core.extensions.0.push((name.to_owned(), json::raw(name, &value)?));
        Ok(self)
    }
}

/// Relays, each with a filter that narrows what it is asked for. Make them with [`routes`].
pub type Routes = Named<nostr::Filter>;

/// Routes from pairs of a relay's URL and its filter.
pub fn routes(routes: impl IntoIterator<Item = (impl Into<String>, Filter)>) -> Routes {
    routes.into_iter().map(|(relay, filter)| (relay, filter.core)).collect()
}

pub(super) fn core_filters(filters: impl IntoIterator<Item = Filter>) -> Vec<nostr::Filter> {
    filters.into_iter().map(|filter| filter.core).collect()
}
