//! One hole's pages on this connection: the one in flight, and what the failed ones mean for the next.

use super::paging::SMALLEST_PAGE;
use super::stage::Ask;
use crate::protocol::nostr::wire::ReqId;
use crate::storage::Stamp;

/// A refusal may be of the limit alone, so smaller pages are tried before a gap is reported.
const MOST_HALVINGS: u32 = 4;

/// What starts over with each hole, and with each live REQ.
#[derive(Clone, Copy, Default)]
struct Current {
    page: Option<ReqId>,
    /// The last page was asked for again because of a notice.
    was_doubted: bool,
    /// The last page was out of order, and is asked for again.
    was_ranked: bool,
    /// The last page was too small to prove what it seemed to, and is asked for again with this limit.
    least_limit: usize,
    /// A page was refused for want of AUTH.
    needs_auth: bool,
    has_tried_nip77: bool,
    /// The crowded second for which NIP-77 was tried.
    reconciled_at: Option<u64>,
    /// The last page that found no room: its scope's key and its limit, and the row at which it stopped.
    stopped: Option<((u64, usize), Stamp)>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Attempts {
    current: Current,
    /// The page that was read last. Holes take turns by it.
    last_page: ReqId,
    failures: u32,
    retry_at: u64,
    /// How often the page size was halved.
    halvings: u32,
}

impl Attempts {
    pub fn leave_page(&mut self) {
        self.current = Current::default();
    }

    pub fn start_next_hole(&mut self) {
        (self.current, self.failures, self.retry_at) = Default::default();
    }

    /// Turns go on where they were, so that a link that keeps dropping starves no one.
    pub fn forget_connection(&mut self) {
        *self = Self { last_page: self.last_page, ..Self::default() };
    }

    pub fn page(&self) -> Option<ReqId> {
        self.current.page
    }

    pub fn last_page(&self) -> ReqId {
        self.last_page
    }

    pub fn board(&mut self, page: ReqId) {
        (self.current.page, self.last_page) = (Some(page), page);
    }

    /// Returns whether it was waiting for this page.
    pub fn alight(&mut self, page: ReqId) -> bool {
        self.current.page.take_if(|own| *own == page).is_some()
    }

    pub fn note_success(&mut self) {
        (self.failures, self.current.was_doubted) = (0, false);
    }

    pub fn failures(&self) -> u32 {
        self.failures
    }

    /// Returns how many there have been in a row.
    pub fn note_failure(&mut self, weight: u32) -> u32 {
        self.failures = self.failures.saturating_add(weight);
        self.failures
    }

    pub fn retry_at(&self) -> u64 {
        self.retry_at
    }

    pub fn wait_until(&mut self, retry_at: u64) {
        self.retry_at = retry_at;
    }

    pub fn was_doubted(&self) -> bool {
        self.current.was_doubted
    }

    /// Returns whether the page before was doubted too.
    pub fn note_doubt(&mut self) -> bool {
        std::mem::replace(&mut self.current.was_doubted, true)
    }

    /// Returns whether this page is in order of relevance, and the one before was not.
    pub fn note_order(&mut self, is_ranked: bool) -> bool {
        !std::mem::replace(&mut self.current.was_ranked, is_ranked) && is_ranked
    }

    pub fn needs_auth(&self) -> bool {
        self.current.needs_auth
    }

    pub fn note_auth_required(&mut self) {
        self.current.needs_auth = true;
    }

    pub fn is_halved(&self) -> bool {
        self.halvings > 0
    }

    /// Returns false if pages are as small as they get.
    pub fn halve(&mut self) -> bool {
        let can = self.halvings < MOST_HALVINGS;
        self.halvings += u32::from(can);
        can
    }

    pub fn limit(&self, page_size: usize) -> usize {
        (page_size >> self.halvings).max(SMALLEST_PAGE.min(page_size))
    }

    pub fn least_limit(&self) -> usize {
        self.current.least_limit
    }

    pub fn set_least_limit(&mut self, limit: usize) {
        self.current.least_limit = limit;
    }

    pub fn note_stop(&mut self, ask: &Ask, row: Stamp) {
        self.current.stopped = Some(((ask.scope.key(), ask.limit), row));
    }

    /// Whether this row was taken when the same second was last asked for in the same way.
    pub fn has_passed(&self, ask: &Ask, row: &Stamp) -> bool {
        self.current.stopped.is_some_and(|(asked, stop)| {
            asked == (ask.scope.key(), ask.limit) && row.at == stop.at && row.id < stop.id
        })
    }

    pub fn has_tried_nip77(&self) -> bool {
        self.current.has_tried_nip77
    }

    pub fn note_nip77(&mut self) {
        self.current.has_tried_nip77 = true;
    }

    /// Returns false if NIP-77 has been tried for this crowded second.
    pub fn claim_nip77_for(&mut self, second: Option<u64>) -> bool {
        std::mem::replace(&mut self.current.reconciled_at, second) != second
    }
}
