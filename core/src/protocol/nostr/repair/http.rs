//! Pages that come by HTTP: from the app's callback, or from Buzz's `POST /query`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};

use crate::api::nostr::PageRequest;
use crate::api::{Answer, CallId, Error, ErrorCode, Function, HttpRequest, Result};
use crate::connection::Pacer;
use crate::json::{RawJson, array};
use crate::protocol::nostr::config::PageSource;
use crate::protocol::nostr::on_relay::OnRelay;
use crate::protocol::nostr::pieces::Piece;
use crate::protocol::nostr::wire::{Refusal, hex, read_signed, sign};
use crate::runtime::url;

const HTTP_AUTH: u16 = 27_235;

/// A call to the host on a page's behalf.
pub(super) struct Fetch {
    call: CallId,
    /// The request's body, while it waits for the signature that Buzz wants on it.
    unsigned_body: Option<String>,
}

impl Fetch {
    pub fn call(&self) -> CallId {
        self.call
    }
}

pub(super) fn page_failed(cause: &str) -> Error {
    Error::because(ErrorCode::RepairFailed, "a page failed", cause)
}

fn query_url(at: &OnRelay) -> String {
    url::to_http(url::split(at.relay.url()).0) + "/query"
}

/// Starts fetches, within Buzz's rate limit.
pub(super) struct Http {
    pacer: Pacer,
}

impl Http {
    pub fn new() -> Self {
        Self { pacer: Pacer::new(300, 60_000) }
    }

    pub fn may_fetch(&mut self, at: &mut OnRelay) -> bool {
        at.config().source == PageSource::Callback
            || at.cx.due("Buzz's rate limit", self.pacer.free_at(at.cx.now()))
    }

    pub fn start(&mut self, at: &mut OnRelay, filter: String) -> Fetch {
        let part = Piece::Pages(at.link()).part();
        if at.config().source == PageSource::Callback {
            let request = PageRequest { relay: at.relay.url().to_string(), filter: RawJson::trusted(filter) };
            return Fetch { call: at.cx.call(part, Function::NostrPage(request)), unsigned_body: None };
        }
        self.pacer.spend(at.cx.now());
        let body = array([filter]);
        // Buzz accepts each NIP-98 event once, and two equal requests in a second would be one event.
        let nonce = hex(&at.cx.random().u128(..).to_le_bytes());
        let tags = [
            ("u", &*query_url(at)),
            ("method", "POST"),
            ("payload", &hex(&Sha256::digest(&body))),
            ("nonce", &nonce),
        ];
        Fetch { call: sign(&mut at.cx, part, HTTP_AUTH, &tags), unsigned_body: Some(body) }
    }

    /// Returns the page's text, or `None` if the fetch goes on with another call.
    pub fn handle_reply(
        &mut self,
        at: &mut OnRelay,
        fetch: &mut Fetch,
        answer: Answer,
    ) -> Result<Option<String>> {
        if let Some(body) = fetch.unsigned_body.take() {
            let proof = ["Nostr ", &STANDARD.encode(read_signed(answer)?.json)].concat();
            let headers =
                [("Authorization", proof), ("Content-Type", "application/json".into())].into_iter().collect();
            let request =
                HttpRequest { url: query_url(at), method: "POST".into(), headers, body: Some(body) };
            fetch.call = at.cx.call(Piece::Pages(at.relay.link()).part(), Function::Fetch(request));
            return Ok(None);
        }
        let error = match answer {
            Ok(reply) => return Ok(Some(reply.into_text())),
            Err(error) => error,
        };
        if error.status == Some(429) {
            let wait_ms = match error.message.find("rate-limited").map(|at| Refusal::of(&error.message[at..]))
            {
                Some(Refusal::TooFast { wait_ms: Some(wait_ms) }) => wait_ms,
                _ => 5000,
            };
            self.pacer.slow_down(at.cx.now(), Some(wait_ms));
        }
        Err(page_failed(&error.message))
    }
}
