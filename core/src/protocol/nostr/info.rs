//! Fetching a relay's NIP-11 document. Nothing waits for it.

use crate::connection::Later;
use crate::io::{Answer, CallId, Io, text_of};
use crate::json::{Json, Object};
use crate::url;

const TIMEOUT_MS: u64 = 10_000;

/// What a relay says of itself.
pub(super) struct Info {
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
pub(super) struct InfoFetch {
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

    pub fn note_connection(&mut self, io: &Io) {
        self.is_answered &= !self.next.has_come(io.now);
    }

    pub fn tick(&mut self, io: &mut Io, relay: &str, is_connected: bool) {
        if self.call.is_some_and(|(_, deadline)| io.due(deadline)) {
            self.abort(io);
            self.next.postpone(io.now);
        }
        if self.call.is_none() && is_connected && !self.is_answered && io.due(self.next.at()) {
            let headers = Object::new().text("Accept", "application/nostr+json").end();
            let request = Object::new()
                .text("url", &url::to_http(relay))
                .text("method", "GET")
                .raw("headers", &headers);
            self.call = Some((io.call_function("fetch", request.end()), io.deadline(TIMEOUT_MS)));
        }
    }

    pub fn abort(&mut self, io: &mut Io) {
        self.call.take().inspect(|call| io.abort(call.0));
    }

    pub fn handle_reply(&mut self, io: &Io, answer: Answer) -> Option<Info> {
        let answer = text_of(answer);
        let may_pass = |status: u16| matches!(status, 408 | 429 | 500..);
        self.call = None;
        self.is_answered = !answer.as_ref().is_err_and(|error| error.status.is_none_or(may_pass));
        if self.is_answered {
            self.next.postpone_long(io.now)
        } else {
            self.next.postpone(io.now)
        }
        Info::read(&answer.ok()?)
    }
}
