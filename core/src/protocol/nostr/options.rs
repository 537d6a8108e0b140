use super::auth::Policy;
use crate::error::Result;
use crate::json::Fields;

/// Where pages come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PageSource {
    Req,
    /// The app's `repair.page` callback.
    Callback,
    /// Buzz's `POST /query`.
    Buzz,
}

/// How far back a resume reads.
#[derive(Clone, Copy)]
pub(super) struct Lookback {
    pub horizon_seconds: u64,
    pub ignore_backdating: bool,
}

pub(super) struct Options {
    pub verify: bool,
    pub has_signer: bool,
    /// Nothing when the app decides for each relay.
    pub auth: Option<Policy>,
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

impl Options {
    pub fn read(options: &mut Fields, has_transport: bool) -> Result<Self> {
        let mut repair = options.take("repair").object()?;
        let mut resume = options.take("resume").object()?;
        let mut limits = options.take("limits").object()?;
        let (signer, named_source) = (options.take("signer"), repair.take("source"));
        let named = named_source.choice([("req", PageSource::Req), ("buzz", PageSource::Buzz)])?;
        let source = match (named, repair.take("page").flag(false)?) {
            (Some(_), true) => return Err(named_source.wrong("cannot be given beside repair.page")),
            (None, true) => PageSource::Callback,
            (named, false) => named.unwrap_or(PageSource::Req),
        };
        let has_signer = signer.flag(false)?;
        if source == PageSource::Buzz && !has_signer {
            return Err(signer.wrong("is required when repair.source is \"buzz\""));
        }
        // 900 s of backdating and 60 s of skew. Buzz adds 900 s of dating ahead and a margin.
        let horizon = if source == PageSource::Req { 960 } else { 1865 };
        let auth = options.take("auth");
        // Buzz closes a socket that has not authenticated, and its pages are signed anyway.
        let usual = if source == PageSource::Buzz { Policy::Eager } else { Policy::OnDemand };
        let read = Self {
            auth: if auth.flag(false) == Ok(true) {
                None
            } else {
                Some(Policy::read(&auth)?.unwrap_or(usual))
            },
            verify: options.take("verify").flag(true)?,
            has_signer,
            lookback: Lookback {
                horizon_seconds: resume.take("horizonSeconds").count(0, horizon)? as u64,
                ignore_backdating: resume
                    .take("backdating")
                    .choice([("cover", false), ("ignore", true)])?
                    .unwrap_or(false),
            },
            source,
            page_size: repair.take("pageSize").integer(10, 5000)?.unwrap_or(500) as usize,
            timeout_ms: repair.take("timeoutMs").millis(1, 25_000)?,
            reconcile: repair.take("reconcile").flag(true)? && source == PageSource::Req,
            audit_ms: options.take("audit").integer(100, i32::MAX as u64)?,
            fetch_info: limits.take("fetch").flag(!has_transport)?,
            max_subscriptions: limits.take("maxSubscriptions").integer(2, 100_000)?.map(|most| most as usize),
            max_filters: limits.take("maxFilters").integer(1, 32)?.unwrap_or(10) as usize,
            max_frames: limits.take("maxFrames").count(1, 50)?,
            frame_window_ms: limits.take("frameWindowMs").millis(1, 5000)?,
        };
        [repair, resume, limits].into_iter().try_for_each(Fields::finish)?;
        Ok(read)
    }
}
