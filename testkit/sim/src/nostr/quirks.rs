//! The ways in which relays differ.

use serde_json::Value;

use super::event::Filter;

/// How a relay says no to a REQ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refuses {
    ByClosed,
    ByNotice,
}

/// What becomes of a request before AUTH.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Auth {
    Parks,
    Closes,
    /// It sends a challenge, and serves everyone.
    Offers,
}

/// The answer to NEG-OPEN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nip77 {
    Supported,
    Errs,
    Notices,
    Silent,
}

/// The answer to EVENT.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Accept,
    Reject(&'static str),
    Silent,
}

/// What a request is for, as far as a relay can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Probe,
    /// It asks for next to no history.
    Live,
    Page,
}

impl Purpose {
    pub fn of(filters: &[Filter]) -> Self {
        let is_live =
            |filter: &Filter| filter.limit <= Some(1) && filter.until.is_none() && filter.ids.is_none();
        match filters {
            [Filter { ids: Some(ids), .. }] if *ids == ["0".repeat(64)] => Self::Probe,
            _ if filters.iter().all(is_live) => Self::Live,
            _ => Self::Page,
        }
    }
}

/// A departure from serving one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    Ignore,
    /// CLOSED with this text, or an HTTP error.
    Close(&'static str),
    /// An error notice and then an ordinary EOSE.
    FailQuietly,
    NoEose,
    /// The EOSE comes this late, even if the request was closed meanwhile.
    LateEose(u64),
}

#[derive(Clone, Debug)]
pub struct Quirks {
    /// The most stored events per filter. Nothing says so.
    pub cap: usize,
    pub exclusive_until: bool,
    /// Events of one second come newest arrival first, and not by id.
    pub ties_by_arrival: bool,
    /// NIP-67.
    pub hints: bool,
    /// How long a query takes. Live events pass it meanwhile.
    pub query_ms: u64,
    pub max_subscriptions: usize,
    /// How many REQ and EVENT frames may come in any 5 s.
    pub max_frames: usize,
    pub refuses: Refuses,
    pub auth: Option<Auth>,
    pub accepts_auth: bool,
    pub nip77: Nip77,
    /// NIP-45.
    pub counts: bool,
    /// NIP-11.
    pub info: Option<Value>,
    /// A forged copy goes ahead of each event.
    pub forges: bool,
    pub verdict: Verdict,
    /// A filter with a longer list is refused: by CLOSED, or by a notice and an ordinary EOSE.
    pub longest_list: Option<(usize, Refuses)>,
    /// A longer message closes the socket with this code.
    pub longest_message: Option<(usize, u16)>,
    /// So many in a hundred stored rows count against the limit and are then left out.
    pub hidden_percent: u8,
    /// Stored events match whatever their tags, as where tags are matched by substring.
    pub loose_tags: bool,
    /// A limit above the cap gives a quarter of it.
    pub quarters_large_limits: bool,
    /// The filters of a REQ share the cap.
    pub shares_cap: bool,
    /// A search is answered in an order that has nothing to do with dates.
    pub ranks_searches: bool,
    /// It sends this notice with each answer.
    pub remark: Option<&'static str>,
    /// It closes a client that has sent nothing for this long.
    pub idle_ms: Option<u64>,
    /// It goes before each CLOSED text.
    pub refusal_prefix: &'static str,
}

impl Default for Quirks {
    fn default() -> Self {
        Self {
            cap: 500,
            exclusive_until: false,
            ties_by_arrival: false,
            hints: false,
            query_ms: 5,
            max_subscriptions: usize::MAX,
            max_frames: usize::MAX,
            refuses: Refuses::ByClosed,
            auth: None,
            accepts_auth: true,
            nip77: Nip77::Notices,
            counts: true,
            info: None,
            forges: false,
            verdict: Verdict::Accept,
            longest_list: None,
            longest_message: None,
            hidden_percent: 0,
            loose_tags: false,
            quarters_large_limits: false,
            shares_cap: false,
            ranks_searches: false,
            remark: None,
            idle_ms: None,
            refusal_prefix: "",
        }
    }
}
