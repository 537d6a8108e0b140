//! A subscription's filter, and how each wire asks for it.

use std::sync::Arc;

use super::frame::LATEST_TIME;
use super::instances::{V2_PATH, is_v2};
use crate::api::jetstream::{self, Kind};
use crate::api::{Error, Result};
use crate::collections::fingerprint;
use crate::json::{Object, array, quote};
use crate::runtime::check;
use crate::runtime::url::append_query;

/// Servers and proxies refuse long request lines, so longer lists go in a first frame.
const LONGEST_QUERY: usize = 4000;
/// Go's HTTP server refuses a URL with more.
const MOST_PARAMETERS: usize = 10_000;
/// The new server reads a smaller cursor as a sequence number.
pub(super) const EARLIEST_TIME: u64 = 1_000_000_000_000_000;

pub(super) struct Filter {
    collections: Vec<String>,
    dids: Vec<String>,
    kinds: Option<Vec<Kind>>,
    matches_nothing: bool,
    cursor: Option<u64>,
    fingerprint: u64,
}

type ReadEntry = fn(&str, &str) -> Result<String>;

fn read_list(field: &str, list: Option<&[String]>, read: ReadEntry, most: usize) -> Result<Vec<String>> {
    let entries = check::distinct(field, list.unwrap_or_default(), read)?;
    if entries.len() > most {
        return Err(Error::invalid(field, &format!("must hold at most {most} entries")));
    }
    Ok(entries)
}

impl Filter {
    pub fn new(given: jetstream::Filter, endpoints: &[Arc<str>]) -> Result<Self> {
        let jetstream::Filter { collections, dids, kinds, cursor } = given;
        if !matches!(cursor, None | Some(0 | EARLIEST_TIME..=LATEST_TIME)) {
            return Err(Error::invalid(
                "filter.cursor",
                "must be a Unix time in microseconds, or 0 for all that is kept",
            ));
        }
        let mut filter = Self {
            matches_nothing: [&collections, &dids].into_iter().flatten().any(Vec::is_empty)
                || kinds.as_ref().is_some_and(Vec::is_empty),
            collections: read_list("filter.collections", collections.as_deref(), read_collection, 100)?,
            dids: read_list("filter.dids", dids.as_deref(), read_did, 10_000)?,
            kinds,
            cursor,
            fingerprint: 0,
        };
        // A resume adds a cursor, so a URL that is just short enough at first would never connect again.
        let parameters = endpoints.iter().map(|endpoint| filter.url(endpoint).0.split('&').count() + 1).max();
        if let Some(excess) = parameters.and_then(|count| count.checked_sub(MOST_PARAMETERS + 1)) {
            let most = filter.dids.len().saturating_sub(excess + 1);
            return Err(Error::invalid(
                "filter.dids",
                &format!("must hold at most {most} entries on the v2 wire, whose URL has no room for more"),
            ));
        }
        filter.fingerprint = fingerprint(filter.url(V2_PATH).0) as u64;
        Ok(filter)
    }

    pub fn cursor(&self) -> Option<u64> {
        self.cursor
    }

    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    pub fn matches_nothing(&self) -> bool {
        self.matches_nothing
    }

    pub fn wants(&self, kind: Kind) -> bool {
        self.kinds.as_ref().is_none_or(|kinds| kinds.contains(&kind))
    }

    /// The URL without a cursor, and the frame to send first, if any.
    pub fn url(&self, endpoint: &str) -> (String, Option<String>) {
        let mut url = endpoint.to_owned();
        let is_v2 = is_v2(endpoint);
        let [collections, dids] =
            if is_v2 { ["collections", "dids"] } else { ["wantedCollections", "wantedDids"] };
        // v2 refuses collections beside kinds that leave commits out.
        for collection in self.collections.iter().filter(|_| !is_v2 || self.wants(Kind::Commit)) {
            append_query(&mut url, collections, collection);
        }
        self.dids.iter().for_each(|did| append_query(&mut url, dids, did));
        for kind in Kind::ALL.into_iter().filter(|kind| is_v2 && self.kinds.is_some() && self.wants(*kind)) {
            append_query(&mut url, "kinds", kind.name());
        }
        if is_v2 || url.len() - endpoint.len() <= LONGEST_QUERY {
            return (url, None);
        }
        url.truncate(endpoint.len());
        append_query(&mut url, "requireHello", "true");
        let list = |values: &[String]| array(values.iter().map(|value| quote(value)));
        let payload = Object::new().raw(collections, &list(&self.collections)).raw(dids, &list(&self.dids));
        (url, Some(Object::new().text("type", "options_update").raw("payload", &payload.end()).end()))
    }
}

fn read_collection(field: &str, text: &str) -> Result<String> {
    let text = text.trim().to_owned();
    let (name, least) = text.strip_suffix(".*").map_or((&text[..], 3), |prefix| (prefix, 2));
    let is_segment = |segment: &str| {
        !segment.is_empty() && segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    match name.split('.').all(is_segment) && name.split('.').count() >= least {
        true => Ok(text),
        false => Err(Error::invalid(
            field,
            "must be an NSID such as app.bsky.feed.post, or a prefix such as app.bsky.feed.*",
        )),
    }
}

fn read_did(field: &str, text: &str) -> Result<String> {
    let text = text.trim().to_owned();
    let is_did = text
        .strip_prefix("did:")
        .is_some_and(|rest| rest.contains(':') && rest.bytes().all(|byte| byte.is_ascii_graphic()));
    if is_did {
        Ok(text)
    } else {
        Err(Error::invalid(field, "must be a DID such as did:plc:abc; resolve a handle first"))
    }
}
