//! What the oracle knows of routes, which here narrow only the authors.

use serde_json::Value;

use super::{Filter, NostrWorld};

/// The authors that a subscription's arguments route to a relay. `None` means that it has no routes.
pub(super) fn routed_authors(args: &Value, url: &str) -> Option<Vec<String>> {
    let routes = args["options"]["relays"].as_object()?;
    let authors = routes.get(url).map(|route| Filter::read(route).authors.expect("a route lists authors"));
    Some(authors.unwrap_or_default())
}

/// The filters as one relay should be asked for them.
pub(super) fn filters_on(args: &Value, url: &str) -> Vec<Filter> {
    let filters = Filter::read_all(&args["filters"]);
    let Some(authors) = routed_authors(args, url) else { return filters };
    let narrow = |filter| Filter { authors: Some(authors.clone()), ..filter };
    filters.into_iter().filter(|_| !authors.is_empty()).map(narrow).collect()
}

/// In a world with routes, no relay hears of an author that was not routed to it.
pub(super) fn authors_kept_private(world: &NostrWorld) -> Result<(), String> {
    for relay in &world.server.relays {
        let asked = world.subs.iter().flat_map(|sub| &sub.asked);
        let routed: Vec<_> = asked.filter_map(|asked| routed_authors(&asked.args, &relay.url)).collect();
        let filters = relay.tally.requests.iter().flat_map(|request| &request.filters);
        let mut heard =
            filters.filter(|_| !routed.is_empty()).flat_map(|filter| filter.authors.iter().flatten());
        if let Some(author) = heard.find(|author| !routed.iter().any(|authors| authors.contains(author))) {
            return Err(format!("{} heard of {author}, who was not routed to it", relay.url));
        }
    }
    Ok(())
}
