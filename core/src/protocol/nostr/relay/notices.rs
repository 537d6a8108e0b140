//! Which requests a NOTICE may be about.
//!
//! A NOTICE names no request, and some relays answer a failed query with one and then an ordinary
//! EOSE. So a notice casts doubt on every unanswered request, whatever its words, until the relay
//! has shown that it sends the same words beside real answers.

use crate::api::Now;
use crate::collections::{Fingerprints, Table, fingerprint};
use crate::protocol::nostr::wire::ReqId;
use crate::storage::Stamp;

/// A request that was given up may never be answered.
const FORGOTTEN_AFTER_MS: u64 = 60_000;
/// A relay that holds no event can show nothing beside its notice, so this many empty answers stand in.
const EMPTY_PROBES: u32 = 3;
const MOST_KEPT: usize = 256;

/// A notice that came before a request's EOSE.
#[derive(Clone)]
pub(crate) struct Doubt {
    text: String,
    /// No other request was waiting.
    is_sole: bool,
}

impl Doubt {
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether it speaks of a failure, so that even the rows that came prove nothing.
    pub fn is_alarming(&self) -> bool {
        let text = self.text.to_ascii_lowercase();
        text.contains("error") || text.contains("fail")
    }
}

struct Request {
    sent_at: u64,
    is_open: bool,
    /// With several filters, one can fail while another brings rows.
    has_one_filter: bool,
    first_row: Option<u128>,
    doubt: Option<Doubt>,
}

#[derive(Default)]
pub(crate) struct Notices {
    unanswered: Table<Request>,
    /// Notices together with a row that came beside them. A row that comes twice is a stored one.
    beside_rows: Fingerprints,
    harmless: Fingerprints,
    /// A notice that came with an empty answer to a request for any event, and how often in a row.
    beside_nothing: Option<(u128, u32)>,
    /// An answer has come without the notice that was presumed harmless.
    was_presumed_wrongly: bool,
    /// Whether the last request for any event met a notice too, so that no filter is the cause.
    is_general: Option<bool>,
}

impl Notices {
    pub fn note_request(&mut self, now: Now, id: ReqId, has_one_filter: bool) {
        // Requests are in the order of their age, so the search ends at the first that is recent.
        let is_old =
            |(_, request): &(ReqId, &Request)| request.sent_at + FORGOTTEN_AFTER_MS < now.monotonic_ms;
        let stale: Vec<_> = self
            .unanswered
            .iter()
            .take_while(is_old)
            .filter(|(_, request)| !request.is_open)
            .map(|(id, _)| id)
            .collect();
        stale.into_iter().for_each(|id| _ = self.unanswered.remove(id));
        let request = Request {
            sent_at: now.monotonic_ms,
            is_open: true,
            has_one_filter,
            first_row: None,
            doubt: None,
        };
        self.unanswered.insert(id, request);
    }

    /// `None` until a request for any event has been tried.
    pub fn is_general(&self) -> Option<bool> {
        self.is_general
    }

    /// A relay that refuses or ignores such a request leaves this as the answer.
    pub fn presume_specific(&mut self) {
        self.is_general.get_or_insert(false);
    }

    pub fn note_closed(&mut self, id: ReqId) {
        self.unanswered.get_mut(id).into_iter().for_each(|request| request.is_open = false);
    }

    pub fn note_row(&mut self, id: ReqId, stamp: &Stamp) {
        if let Some(request) = self.unanswered.get_mut(id) {
            request.first_row.get_or_insert(stamp.fingerprint());
        }
    }

    pub fn note_notice(&mut self, text: &str) {
        if self.harmless.contains_key(&fingerprint(text)) {
            return;
        }
        let doubt = Doubt { text: text.chars().take(300).collect(), is_sole: self.unanswered.len() == 1 };
        for request in self.unanswered.values_mut() {
            if !request.doubt.as_ref().is_some_and(Doubt::is_alarming) {
                request.doubt = Some(doubt.clone());
            }
        }
    }

    /// The relay has ended a request with something other than an EOSE.
    pub fn forget(&mut self, id: ReqId) {
        self.unanswered.remove(id);
    }

    /// A request has had its EOSE. Returns the notice that may mean that it failed.
    pub fn end(&mut self, id: ReqId, is_probe: bool) -> Option<Doubt> {
        let request = self.unanswered.remove(id)?;
        if is_probe {
            self.is_general = Some(request.doubt.is_some());
        }
        let Some(doubt) = request.doubt else {
            self.was_presumed_wrongly |= self.is_presuming();
            self.beside_nothing = None;
            return None;
        };
        let notice = fingerprint(&doubt.text);
        if is_probe && request.first_row.is_none() && !doubt.is_alarming() {
            let earlier =
                self.beside_nothing.filter(|earlier| earlier.0 == notice).map_or(0, |earlier| earlier.1);
            self.beside_nothing = Some((notice, earlier.saturating_add(1)));
        }
        if let Some(row) =
            request.first_row.filter(|_| request.has_one_filter && doubt.is_sole && !doubt.is_alarming())
        {
            if self.beside_rows.len() >= MOST_KEPT {
                (self.beside_rows, self.harmless) = Default::default();
            }
            if self.beside_rows.insert(notice ^ row, 0).is_some() {
                self.harmless.insert(notice, 0);
                self.beside_nothing.take_if(|presumed| presumed.0 == notice);
            }
        }
        let is_presumed = self.is_presuming() && self.beside_nothing.is_some_and(|it| it.0 == notice);
        (!self.harmless.contains_key(&notice) && !is_presumed).then_some(doubt)
    }

    /// Whether answers are being believed in spite of a notice that may yet turn out to mean failure.
    pub fn is_presuming(&self) -> bool {
        self.beside_nothing.is_some_and(|(_, count)| count >= EMPTY_PROBES)
    }

    /// Returns true once after the notice has stopped, when what was believed must be read again.
    pub fn take_refutation(&mut self) -> bool {
        std::mem::take(&mut self.was_presumed_wrongly)
    }

    pub fn forget_connection(&mut self) {
        self.unanswered = Table::default();
    }
}
