//! Which relays a subscription or a query reads from, and what each is asked for.

use std::sync::Arc;

use super::filter::{Filter, MOST_FILTERS};
use crate::api::{Error, Named, Result, nostr};
use crate::json::quote;
use crate::protocol::nostr::config::check_relays;
use crate::protocol::seam::Context;
use crate::runtime::url;

#[derive(Clone, Default)]
pub(crate) enum Routes {
    /// The client's relays.
    #[default]
    Own,
    Listed(Vec<String>),
    /// Each relay, with the filter that narrows what it is asked for.
    Narrowed(Vec<(Arc<str>, Filter)>),
}

impl Routes {
    /// Routes come from other people's lists, so one with a bad URL is reported and left out.
    pub fn check(
        cx: &mut Context,
        relays: Option<Vec<String>>,
        routes: Option<Named<nostr::Filter>>,
    ) -> Result<Self> {
        let given = match (check_relays(relays)?, routes) {
            (Some(_), Some(_)) => return Err(Error::invalid("routes", "cannot be given beside relays")),
            (listed, None) => return Ok(listed.map_or(Self::Own, Self::Listed)),
            (None, Some(given)) => given,
        };
        let mut routes = Vec::new();
        for (relay, filter) in given.0 {
            let field = ["relays[", &quote(&relay.chars().take(200).collect::<String>()), "]"].concat();
            match url::normalize(&field, &relay) {
                Ok(relay) => {
                    routes.extend(Filter::check(&field, filter, 0)?.map(|filter| (relay.into(), filter)))
                }
                Err(error) => cx.report(error),
            }
        }
        Ok(Self::Narrowed(routes))
    }

    pub fn narrow(&self, filters: Vec<Filter>) -> Result<Vec<Filter>> {
        let Self::Narrowed(routes) = self else { return Ok(filters) };
        let routed =
            routes.iter().flat_map(|(relay, route)| filters.iter().filter_map(|it| it.routed(relay, route)));
        let routed: Vec<_> = routed.take(MOST_FILTERS + 1).collect();
        if routed.len() > MOST_FILTERS {
            return Err(Error::invalid("relays", "must give at most 256 pairs of a relay and a filter"));
        }
        Ok(routed)
    }

    /// The relays that must be dialled for these filters, which [`Routes::narrow`] gave.
    pub fn named<'a>(&'a self, filters: &'a [Filter]) -> impl Iterator<Item = &'a str> {
        let listed = if let Self::Listed(urls) = self { &urls[..] } else { &[] };
        listed.iter().map(String::as_str).chain(filters.iter().filter_map(|filter| Some(&**filter.relay()?)))
    }

    pub fn uses(&self, filters: &[Filter], url: &str, is_default: bool) -> bool {
        if matches!(self, Self::Own) { is_default } else { self.named(filters).any(|named| named == url) }
    }
}

/// Whether the new filters ask a relay, or with `None` any, only for what the old ones did.
pub(super) fn asks_nothing_new(old: &[Filter], new: &[Filter], relay: Option<&str>) -> bool {
    let is_asked = |filter: &&Filter| relay.is_none_or(|relay| filter.is_on(relay));
    let (old, new) = (old.iter().filter(is_asked), new.iter().filter(is_asked));
    let is_kept =
        |(old, new): (&Filter, &Filter)| old.fingerprint() == new.fingerprint() && !new.loads_more_than(old);
    old.clone().count() == new.clone().count() && old.zip(new).all(is_kept)
}
