//! A Nostr client's [`Options`], checked and with the defaults filled in. They never change.

use crate::api::nostr::{Auth, AuthPolicy, Backdating, Options, RepairSource};
use crate::api::{Error, Result};
use crate::runtime::check::{count, distinct, millis, within};
use crate::runtime::url;

/// Where pages come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PageSource {
    Req,
    /// The app's `repair.page` callback.
    Callback,
    /// Buzz's `POST /query`.
    Buzz,
}

/// How far back a resume reads.
#[derive(Clone, Copy)]
pub(crate) struct Lookback {
    pub horizon_seconds: u64,
    pub ignore_backdating: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Config {
    pub verify: bool,
    /// `None` when the app decides for each relay.
    pub auth: Option<AuthPolicy>,
    pub lookback: Lookback,
    pub source: PageSource,
    pub page_size: usize,
    pub timeout_ms: u64,
    pub reconcile: bool,
    pub audit_ms: Option<u64>,
    pub fetch_info: bool,
    pub max_subscriptions: Option<usize>,
    pub max_filters: usize,
    pub max_frames: usize,
    pub frame_window_ms: u64,
}

impl Config {
    pub fn new(options: &Options, has_transport: bool) -> Result<Self> {
        let Options { repair, resume, limits, .. } = options;
        let source = match (repair.source, repair.has_page) {
            (Some(_), true) => {
                return Err(Error::invalid("repair.source", "cannot be given beside repair.page"));
            }
            (None, true) => PageSource::Callback,
            (Some(RepairSource::Buzz), false) => PageSource::Buzz,
            (Some(RepairSource::Req) | None, false) => PageSource::Req,
        };
        // 900 s of backdating and 60 s of skew. Buzz adds 900 s of dating ahead and a margin.
        let horizon = if source == PageSource::Req { 960 } else { 1865 };
        let config = Self {
            auth: match options.auth {
                Some(Auth::AskTheApp) => None,
                Some(Auth::Policy(policy)) => Some(policy),
                // Buzz closes a socket that has not authenticated, and its pages are signed anyway.
                None if source == PageSource::Buzz => Some(AuthPolicy::Eager),
                None => Some(AuthPolicy::OnDemand),
            },
            verify: options.verify.unwrap_or(true),
            lookback: Lookback {
                horizon_seconds: count("resume.horizonSeconds", resume.horizon_seconds, 0, horizon)? as u64,
                ignore_backdating: resume.backdating == Some(Backdating::Ignore),
            },
            source,
            page_size: within("repair.pageSize", repair.page_size, 10, 5000)?.unwrap_or(500) as usize,
            timeout_ms: millis("repair.timeoutMs", repair.timeout_ms, 1, 25_000)?,
            reconcile: repair.reconcile.unwrap_or(true) && source == PageSource::Req,
            audit_ms: within("audit", options.audit, 100, i32::MAX as u64)?,
            fetch_info: limits.fetch.unwrap_or(!has_transport),
            max_subscriptions: within("limits.maxSubscriptions", limits.max_subscriptions, 2, 100_000)?
                .map(|most| most as usize),
            max_filters: within("limits.maxFilters", limits.max_filters, 1, 32)?.unwrap_or(10) as usize,
            max_frames: count("limits.maxFrames", limits.max_frames, 1, 50)?,
            frame_window_ms: millis("limits.frameWindowMs", limits.frame_window_ms, 1, 5000)?,
        };
        config.check_signer(options.has_signer).map(|()| config)
    }

    pub fn check_signer(&self, has_signer: bool) -> Result<()> {
        if self.source == PageSource::Buzz && !has_signer {
            return Err(Error::invalid("signer", "is required when repair.source is \"buzz\""));
        }
        Ok(())
    }
}

/// Checks the relays that one call names in place of the client's.
pub(super) fn check_relays(relays: Option<Vec<String>>) -> Result<Option<Vec<String>>> {
    if relays.as_ref().is_some_and(Vec::is_empty) {
        return Err(Error::invalid("relays", "must name at least one relay"));
    }
    relays.map(|urls| distinct("relays", &urls, url::normalize)).transpose()
}
