use std::sync::Arc;

use super::frame::{KINDS, LATEST_TIME};
use crate::error::Result;
use crate::fingerprint::fingerprint;
use crate::json::{Field, Object, array, quote};
use crate::url::{self, append_query};

const V1_PATH: &str = "/subscribe";
const V2_PATH: &str = "/xrpc/network.bsky.jetstream.subscribeEvents";
/// Servers and proxies refuse long request lines, so longer lists go in a first frame.
const LONGEST_QUERY: usize = 4000;
/// Go's HTTP server refuses a URL with more.
const MOST_PARAMETERS: usize = 10_000;
/// The new server reads a smaller cursor as a sequence number.
pub(super) const EARLIEST_TIME: u64 = 1_000_000_000_000_000;

/// Checks a server's URL, and gives a bare host its wire's path.
pub(super) fn endpoint(address: &str, is_v2: bool) -> std::result::Result<String, &'static str> {
    let (origin, path, query) = url::split(address);
    if query
        .split('&')
        .any(|pair| pair.starts_with("cursor=") || pair == "compress=true" || pair.starts_with("zstd"))
    {
        return Err("must not set a cursor or compression; a first cursor belongs in the filter");
    }
    for (name, value) in query.split('&').filter_map(|pair| pair.split_once('=')) {
        match name {
            "maxMessageSizeBytes" if !matches!(value, "" | "0") => {
                return Err(
                    "must not set maxMessageSizeBytes, with which the server skips events without a word; \
                    maxFrameBytes reports them",
                );
            }
            "requireHello" if value != "false" => {
                return Err("must not set requireHello; the filter is sent for you");
            }
            _ => {}
        }
    }
    let path = match path.trim_end_matches('/') {
        "" if is_v2 => V2_PATH,
        "" => V1_PATH,
        path => path,
    };
    Ok([origin, path, if query.is_empty() { "" } else { "?" }, query].concat())
}

pub(super) fn is_v2(endpoint: &str) -> bool {
    endpoint.contains("/xrpc/")
}

pub(super) struct Filter {
    collections: Vec<String>,
    dids: Vec<String>,
    /// By position in [`KINDS`].
    kinds: Option<[bool; 4]>,
    pub matches_nothing: bool,
    pub cursor: Option<u64>,
    pub fingerprint: u64,
}

impl Filter {
    pub fn read(field: &Field, endpoints: &[Arc<str>]) -> Result<Self> {
        let mut fields = field.object()?;
        let [collections, dids, kinds, cursor] =
            ["collections", "dids", "kinds", "cursor"].map(|name| fields.take(name));
        fields.finish()?;
        let mut wanted = [false; 4];
        for kind in kinds.list() {
            wanted[kind.required()?.choice([0, 1, 2, 3].map(|at| (KINDS[at], at)))?.unwrap_or(0)] = true;
        }
        let mut filter = Self {
            collections: collections.distinct(read_collection)?,
            dids: dids.distinct(read_did)?,
            kinds: kinds.is_set().then_some(wanted),
            matches_nothing: [&collections, &dids, &kinds]
                .iter()
                .any(|list| list.is_set() && list.list().is_empty()),
            cursor: match cursor.integer(0, LATEST_TIME) {
                Ok(time @ (None | Some(0 | EARLIEST_TIME..))) => time,
                _ => {
                    return Err(
                        cursor.wrong("must be a Unix time in microseconds, or 0 for all that is kept")
                    );
                }
            },
            fingerprint: 0,
        };
        for (list, length, most) in
            [(collections, filter.collections.len(), 100), (dids.clone(), filter.dids.len(), 10_000)]
        {
            if length > most {
                return Err(list.wrong(&format!("must hold at most {most} entries")));
            }
        }
        // A resume adds a cursor, so a URL that is just short enough at first would never connect again.
        let parameters = endpoints.iter().map(|endpoint| filter.url(endpoint).0.split('&').count() + 1).max();
        if let Some(excess) = parameters.and_then(|count| count.checked_sub(MOST_PARAMETERS + 1)) {
            let most = filter.dids.len().saturating_sub(excess + 1);
            return Err(dids.wrong(&format!(
                "must hold at most {most} entries on the v2 wire, whose URL has no room for more"
            )));
        }
        filter.fingerprint = fingerprint(filter.url(V2_PATH).0) as u64;
        Ok(filter)
    }

    pub fn wants(&self, kind: usize) -> bool {
        self.kinds.is_none_or(|kinds| kinds[kind])
    }

    /// The URL without a cursor, and the frame to send first, if any.
    pub fn url(&self, endpoint: &str) -> (String, Option<String>) {
        let mut url = endpoint.to_owned();
        let is_v2 = is_v2(endpoint);
        let [collections, dids] =
            if is_v2 { ["collections", "dids"] } else { ["wantedCollections", "wantedDids"] };
        // v2 refuses collections beside kinds that leave commits out.
        for collection in self.collections.iter().filter(|_| !is_v2 || self.wants(0)) {
            append_query(&mut url, collections, collection);
        }
        self.dids.iter().for_each(|did| append_query(&mut url, dids, did));
        for kind in (0..KINDS.len()).filter(|kind| is_v2 && self.kinds.is_some() && self.wants(*kind)) {
            append_query(&mut url, "kinds", KINDS[kind]);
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

fn read_collection(field: &Field) -> Result<String> {
    let text = field.non_empty_text()?.trim().to_owned();
    let (name, least) = text.strip_suffix(".*").map_or((&text[..], 3), |prefix| (prefix, 2));
    let is_segment = |segment: &str| {
        !segment.is_empty() && segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    match name.split('.').all(is_segment) && name.split('.').count() >= least {
        true => Ok(text),
        false => {
            Err(field
                .wrong("must be an NSID such as app.bsky.feed.post, or a prefix such as app.bsky.feed.*"))
        }
    }
}

fn read_did(field: &Field) -> Result<String> {
    let text = field.non_empty_text()?.trim().to_owned();
    let is_did = text
        .strip_prefix("did:")
        .is_some_and(|rest| rest.contains(':') && rest.bytes().all(|byte| byte.is_ascii_graphic()));
    if is_did {
        Ok(text)
    } else {
        Err(field.wrong("must be a DID such as did:plc:abc; resolve a handle first"))
    }
}
