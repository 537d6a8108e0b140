//! Pages that come by HTTP: from the app's callback, or from Buzz's `POST /query`.

use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};

use super::event::{Event, hex};
use super::intake::Inbound;
use super::message::{Hint, Message, Refusal, ReqId};
use super::options::PageSource;
use super::page::Via;
use super::relay::AtRelay;
use super::signer::{read_signed, sign};
use crate::error::{Error, ErrorCode};
use crate::io::{Answer, text_of};
use crate::json::{Json, Object, array};
use crate::url;

const HTTP_AUTH: u16 = 27_235;

impl AtRelay<'_> {
    fn query_url(&self) -> String {
        url::to_http(url::split(&self.relay.url).0) + "/query"
    }

    pub fn start_fetching(&mut self, filter: &str) -> Via {
        self.expect_answer();
        if self.options.source == PageSource::Callback {
            let request = Object::new().text("relay", &self.relay.url).raw("filter", filter);
            return Via::Fetching(self.cx.io.call_function("page", request.end()));
        }
        self.relay.http_pacer.spend(&self.cx.io);
        let body = array([filter]);
        // Buzz accepts each NIP-98 event once, and two equal requests in a second would be one event.
        let nonce = hex(&self.cx.io.random.u128(..).to_le_bytes());
        let tags = [
            ("u", &*self.query_url()),
            ("method", "POST"),
            ("payload", &hex(&Sha256::digest(&body))),
            ("nonce", &nonce),
        ];
        Via::Signing(sign(&mut self.cx.io, HTTP_AUTH, &tags), body)
    }

    pub fn handle_page_reply(&mut self, id: ReqId, answer: Answer) {
        let url = self.query_url();
        let Some(page) = self.relay.pages.get_mut(id) else { return };
        let failed = |cause: &str| Error::because(ErrorCode::RepairFailed, "a page failed", cause);
        if let Via::Signing(_, body) = std::mem::replace(&mut page.via, Via::Fetched) {
            let proof = match read_signed(answer) {
                Ok(event) => ["Nostr ", &STANDARD.encode(event.json)].concat(),
                Err(error) => return self.fail_page(id, &error),
            };
            let headers =
                Object::new().text("Authorization", &proof).text("Content-Type", "application/json").end();
            let request = Object::new()
                .text("url", &url)
                .text("method", "POST")
                .raw("headers", &headers)
                .text("body", &body);
            page.via = Via::Fetching(self.cx.io.call_function("fetch", request.end()));
            page.deadline = self.cx.io.deadline(self.options.timeout_ms);
            return;
        }
        let text = match text_of(answer) {
            Ok(text) => text,
            Err(error) if error.status == Some(429) => {
                let wait_ms = error.message.find("rate-limited").and_then(|at| {
                    match Refusal::of(&error.message[at..]) {
                        Refusal::TooFast { wait_ms } => wait_ms,
                        _ => None,
                    }
                });
                self.relay.http_pacer.slow_down(&mut self.cx.io, wait_ms.or(Some(5000)));
                return self.fail_page(id, &failed(&error.message));
            }
            Err(error) => return self.fail_page(id, &failed(&error.message)),
        };
        match Json::parse_items(&text) {
            Ok(rows) => self.receive_rows(id, &rows),
            Err(cause) => self.fail_page(id, &failed(cause)),
        }
    }

    fn receive_rows(&mut self, id: ReqId, rows: &[Json]) {
        let mut messages = Vec::new();
        for row in rows {
            messages.push(if row.raw().len() > self.cx.settings.max_frame_bytes {
                self.cx.oversized_frame(&self.relay.url);
                Message::oversized(id, row.raw())
            } else {
                Event::read(*row).map_or_else(
                    |cause| self.refuse_event(id, cause),
                    |event| Message::Event(id, Arc::new(event)),
                )
            });
        }
        messages.push(Message::Eose(id, Hint::None));
        messages.into_iter().for_each(|message| self.receive(Inbound::Fetched(message), 0));
    }
}
