//! One NIP-77 exchange, which finds missing ids without downloading the events that are known.

use negentropy::{Id, Negentropy, NegentropyStorageVector};

use crate::api::SubId;
use crate::protocol::nostr::on_relay::OnRelay;
use crate::protocol::nostr::walk::looks_like_a_cap;
use crate::protocol::nostr::wire::{ReqId, Scope, hex, wire_id};

/// A relay without NIP-77 may not answer at all.
const FIRST_ANSWER_MS: u64 = 3000;
/// The least that the library allows.
const SMALLEST_MESSAGE: usize = 4096;
const MOST_ROUNDS: u32 = 64;

pub(super) enum Outcome {
    Continuing,
    Done,
    /// So much is missing that pages are the better way.
    TooMany,
    Unreadable,
}

pub(super) struct Reconciliation {
    id: ReqId,
    exchange: Negentropy<'static, NegentropyStorageVector>,
    known: usize,
    oldest_known: Option<Id>,
    surplus: Vec<Id>,
    missing: Vec<Id>,
    rounds: u32,
}

impl Reconciliation {
    /// Sends NEG-OPEN for the subscription's events in a range. Returns the deadline of its answer too.
    pub fn open(
        at: &mut OnRelay,
        sub: SubId,
        scope: &Scope,
        since: u64,
        top: Option<u64>,
    ) -> Option<(Box<Self>, u64)> {
        // One second more suits a relay with an exclusive `until` as well.
        let until = top.map(|top| top.saturating_add(1));
        let (seen, mut storage) = (at.subs.get(sub)?.seen(), NegentropyStorageVector::new());
        let stamps = || seen.between(since, until.unwrap_or(u64::MAX));
        let known =
            stamps().filter(|stamp| storage.insert(stamp.at, Id::from_byte_array(stamp.id)).is_ok()).count();
        let oldest_known = stamps().next().map(|stamp| Id::from_byte_array(stamp.id));
        // Hex doubles a message.
        let most_bytes = (at.filter_bytes() / 2).max(SMALLEST_MESSAGE);
        let mut exchange =
            storage.seal().and_then(|()| Negentropy::owned(storage, most_bytes as u64)).ok()?;
        let (message, id) = (hex(&exchange.initiate().ok()?), at.cx.fresh_id());
        let filter = scope.to_json().number("since", since).maybe_number("until", until).end();
        at.relay.notices().note_request(at.cx.now(), id, false);
        at.relay.send_paced(
            &mut at.cx,
            id.into(),
            ["[\"NEG-OPEN\",", &wire_id(id), ",", &filter, ",\"", &message, "\"]"].concat(),
        );
        let state =
            Self { id, exchange, known, oldest_known, surplus: Vec::new(), missing: Vec::new(), rounds: 0 };
        Some((Box::new(state), at.cx.after(FIRST_ANSWER_MS.min(at.config().timeout_ms))))
    }

    pub fn id(&self) -> ReqId {
        self.id
    }

    pub fn is_unanswered(&self) -> bool {
        self.rounds == 0
    }

    pub fn missing(&self) -> Vec<[u8; 32]> {
        self.missing.iter().map(|id| id.to_bytes()).collect()
    }

    /// A relay that caps what it reconciles, or whose query failed, seems to lack the oldest events.
    pub fn may_be_partial(&self) -> bool {
        let on_relay = (self.known + self.missing.len()).saturating_sub(self.surplus.len());
        let lacks_oldest = self.oldest_known.is_some_and(|id| self.surplus.contains(&id));
        lacks_oldest || looks_like_a_cap(on_relay) && !self.surplus.is_empty()
    }

    /// Reads the relay's message, and sends the next.
    pub fn handle_message(&mut self, at: &mut OnRelay, payload: &str) -> Outcome {
        let mut message = vec![0; payload.len() / 2];
        let reply = (faster_hex::hex_decode(payload.as_bytes(), &mut message).ok()).and_then(|()| {
            self.exchange.reconcile_with_ids(&message, &mut self.surplus, &mut self.missing).ok()
        });
        let Some(reply) = reply else { return Outcome::Unreadable };
        self.rounds += 1;
        at.relay.nip77().note_answer();
        // Fetching by id keeps every id of the range, where a walk forgets what it has passed.
        let most = at.cx.settings().max_remembered_ids / 4;
        if self.missing.len() > most || self.surplus.len() > 2 * self.known || self.rounds > MOST_ROUNDS {
            return Outcome::TooMany;
        }
        let Some(reply) = reply else { return Outcome::Done };
        let frame = ["[\"NEG-MSG\",", &wire_id(self.id), ",\"", &hex(&reply), "\"]"].concat();
        at.relay.sizes().note_sent(self.id.into(), frame.len());
        at.relay.send(&mut at.cx, frame);
        Outcome::Continuing
    }

    pub fn close(&self, at: &mut OnRelay) {
        at.relay.notices().note_closed(self.id);
        if at.relay.nip77().may_understand_a_close(at.cx.now()) {
            at.relay.send(&mut at.cx, ["[\"NEG-CLOSE\",", &wire_id(self.id), "]"].concat());
        }
    }
}
