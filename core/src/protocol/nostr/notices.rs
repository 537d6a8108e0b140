//! Which requests a NOTICE may be about.
//!
//! A NOTICE names no request, and some relays answer a failed query with one and then an ordinary
//! EOSE. So a notice casts doubt on every unanswered request, whatever its words, until the relay
//! has shown that it sends the same words beside real answers.

use super::message::ReqId;
use crate::fingerprint::{Fingerprints, fingerprint};
use crate::storage::Stamp;
use crate::table::Table;
use crate::time::Now;

/// A request that was given up may never be answered.
const FORGOTTEN_AFTER_MS: u64 = 60_000;
const MOST_KEPT: usize = 256;

/// A notice that came before a request's EOSE.
#[derive(Clone)]
pub(super) struct Doubt {
    pub text: String,
    /// No other request was waiting.
    is_sole: bool,
}

impl Doubt {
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
pub(super) struct Notices {
    unanswered: Table<Request>,
    /// Notices together with a row that came beside them. A row that comes twice is a stored one.
    beside_rows: Fingerprints,
    harmless: Fingerprints,
}

impl Notices {
    pub fn note_request(&mut self, now: Now, id: ReqId, has_one_filter: bool) {
        let is_stale =
            |request: &Request| !request.is_open && request.sent_at + FORGOTTEN_AFTER_MS < now.monotonic_ms;
        while self.unanswered.find(is_stale).and_then(|id| self.unanswered.remove(id)).is_some() {}
        let request = Request {
            sent_at: now.monotonic_ms,
            is_open: true,
            has_one_filter,
            first_row: None,
            doubt: None,
        };
        self.unanswered.insert(id, request);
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

    /// The relay has ended a request. Returns the notice that may mean that it failed.
    pub fn end(&mut self, id: ReqId) -> Option<Doubt> {
        let request = self.unanswered.remove(id)?;
        let doubt = request.doubt?;
        let notice = fingerprint(&doubt.text);
        if let Some(row) =
            request.first_row.filter(|_| request.has_one_filter && doubt.is_sole && !doubt.is_alarming())
        {
            if self.beside_rows.len() >= MOST_KEPT {
                (self.beside_rows, self.harmless) = Default::default();
            }
            if self.beside_rows.insert(notice ^ row, 0).is_some() {
                self.harmless.insert(notice, 0);
            }
        }
        (!self.harmless.contains_key(&notice)).then_some(doubt)
    }

    pub fn forget_connection(&mut self) {
        self.unanswered = Table::default();
    }
}
