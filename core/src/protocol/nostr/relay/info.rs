//! Fetching a relay's NIP-11 document. Nothing waits for it.

use crate::api::{Answer, CallId, Function, HttpRequest, Now, Reply};
use crate::connection::Later;
use crate::json::Json;
use crate::protocol::seam::Context;
use crate::runtime::{Part, url};

const TIMEOUT_MS: u64 = 10_000;

/// What a relay says of itself.
pub(crate) struct Info {
    pub max_subscriptions: Option<usize>,
    pub max_limit: Option<usize>,
    pub max_message_length: Option<usize>,
    pub lacks_reconciling: bool,
}

impl Info {
    fn read(text: &str) -> Option<Self> {
        let info = Json::parse(text).ok()?;
        let limit = |name: &str| {
            let limit = info.get("limitation")?.get(name)?.as_u64().filter(|limit| *limit >= 2)?;
            Some(limit.min(1 << 20) as usize)
        };
        let nips = info.get("supported_nips").and_then(Json::items);
        Some(Self {
            max_subscriptions: limit("max_subscriptions"),
            max_limit: limit("max_limit"),
            max_message_length: limit("max_message_length"),
            lacks_reconciling: nips.is_some_and(|nips| nips.iter().all(|nip| nip.to_text() != "77")),
        })
    }
}

#[derive(Default)]
pub(crate) struct InfoFetch {
    /// The call under way, and its deadline.
    call: Option<(CallId, u64)>,
    next: Later,
    /// The relay has answered, so only a new connection is a reason to ask again.
    is_answered: bool,
}

impl InfoFetch {
    pub fn call(&self) -> Option<CallId> {
        self.call.map(|call| call.0)
    }

    pub fn note_connection(&mut self, now: Now) {
        self.is_answered &= !self.next.has_come(now);
    }

    pub fn run(&mut self, cx: &mut Context, part: Part, relay: &str, is_connected: bool) {
        if self.call.is_some_and(|(_, deadline)| cx.due("a NIP-11 document", deadline)) {
            self.abort(cx);
            self.next.postpone(cx.now());
        }
        if self.call.is_none()
            && is_connected
            && !self.is_answered
            && cx.due("another NIP-11 request", self.next.at())
        {
            let headers = [("Accept", String::from("application/nostr+json"))].into_iter().collect();
            let request = HttpRequest { url: url::to_http(relay), method: "GET".into(), headers, body: None };
            self.call = Some((cx.call(part, Function::Fetch(request)), cx.after(TIMEOUT_MS)));
            cx.wake(part);
        }
    }

    pub fn abort(&mut self, cx: &mut Context) {
        self.call.take().inspect(|call| cx.abort(call.0));
    }

    pub fn handle_reply(&mut self, now: Now, answer: Answer) -> Option<Info> {
        let answer = answer.map(Reply::into_text);
        let may_pass = |status: u16| matches!(status, 408 | 429 | 500..);
        self.call = None;
        self.is_answered = !answer.as_ref().is_err_and(|error| error.status.is_none_or(may_pass));
        if self.is_answered {
            self.next.postpone_long(now)
        } else {
            self.next.postpone(now)
        }
        Info::read(&answer.ok()?)
    }
}
