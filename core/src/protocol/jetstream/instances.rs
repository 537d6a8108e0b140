//! The instances that a client may dial, and what it assumes of them.

use std::sync::Arc;

use super::inflater::Inflater;
use crate::api::jetstream::{Options, Wire, Zstd};
use crate::api::{Error, Result};
use crate::collections::fingerprint;
use crate::runtime::{check, url};

const V1_PATH: &str = "/subscribe";
pub(super) const V2_PATH: &str = "/xrpc/network.bsky.jetstream.subscribeEvents";

/// [`Options`], checked and with the defaults filled in. They never change.
pub(super) struct Instances {
    pub urls: Vec<Arc<str>>,
    pub wants_v2: bool,
    pub rewind_us: u64,
    pub retention_us: u64,
    pub compression: Option<Zstd>,
}

impl Instances {
    pub fn new(options: &Options) -> Result<Self> {
        let (wants_v2, mut urls) = (options.wire == Some(Wire::V2), Vec::new());
        for (at, given) in options.urls.iter().enumerate() {
            let field = check::entry("urls", at);
            let url = endpoint(&url::normalize(&field, given)?, wants_v2)
                .map_err(|problem| Error::invalid(&field, problem))?
                .into();
            if !urls.contains(&url) {
                urls.push(url);
            }
        }
        if urls.is_empty() {
            return Err(Error::invalid("urls", "must name at least one server"));
        }
        options.compression.iter().try_for_each(|zstd| check_compression(zstd, &urls))?;
        Ok(Self {
            compression: options.compression.clone(),
            urls,
            wants_v2,
            rewind_us: check::millis("failoverRewindMs", options.failover_rewind_ms, 0, 10_000)? * 1000,
            retention_us: check::millis("retentionMs", options.retention_ms, 1, 24 * 3_600_000)? * 1000,
        })
    }

    /// How far a time that the app has had may be from the clock of the instance that is read now.
    pub fn clock_margin_us(&self) -> u64 {
        if self.urls.len() > 1 { self.rewind_us } else { 0 }
    }
}

fn check_compression(zstd: &Zstd, endpoints: &[Arc<str>]) -> Result<()> {
    let wrong = |problem| Err(Error::invalid("compression.dictionary", problem));
    match &zstd.dictionary {
        _ if cfg!(not(feature = "zstd")) => Err(Error::invalid("compression", "needs the zstd feature")),
        Some(dictionary) => Inflater::new(dictionary).map(drop).or_else(wrong),
        None if endpoints.iter().all(|endpoint| is_v2(endpoint)) => Ok(()),
        None => wrong("is required on the v1 wire, whose servers do not give theirs out"),
    }
}

/// How a checkpoint names an instance.
pub(super) fn server_id(url: &str) -> u64 {
    fingerprint(url) as u64
}

/// Checks a server's URL, and gives a bare host its wire's path.
pub(super) fn endpoint(address: &str, is_v2: bool) -> std::result::Result<String, &'static str> {
    let (origin, path, query) = url::split(address);
    if query
        .split('&')
        .any(|pair| pair.starts_with("cursor=") || pair == "compress=true" || pair.starts_with("zstd"))
    {
        return Err(
            "must not set a cursor or compression; a first cursor belongs in the filter, and compression in the options",
        );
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
