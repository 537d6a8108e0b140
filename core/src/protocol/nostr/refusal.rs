//! What a relay's CLOSED and NOTICE frames say of its limits.

use super::message::{Refusal, ReqId};
use super::relay::AtRelay;
use crate::error::{Error, ErrorCode};

impl AtRelay<'_> {
    pub fn handle_closed(&mut self, id: ReqId, text: &str) {
        let is_feed = self.relay.feeds.get(id).is_some();
        if !is_feed && self.relay.pages.get(id).is_none() {
            return;
        }
        let refusal = Refusal::of(text);
        match refusal {
            Refusal::TooManySubscriptions => {
                let earlier = |ids: Vec<ReqId>| ids.into_iter().filter(|other| *other < id).count();
                self.learn_limit(earlier(self.relay.feeds.ids()) + earlier(self.relay.pages.ids()));
            }
            Refusal::TooFast { wait_ms } => self.relay.pacer.slow_down(&mut self.cx.io, wait_ms),
            Refusal::NeedsAuth => self.relay.auth.demand(),
            _ => {}
        }
        if is_feed {
            self.handle_feed_closed(id, refusal, text)
        } else {
            self.handle_page_closed(id, refusal, text)
        }
    }

    fn learn_limit(&mut self, allowed: usize) {
        self.relay.max_subscriptions = self.relay.max_subscriptions.min(allowed).max(2);
        self.relay.learnt_limit = true;
    }

    /// A NOTICE does not say which request it is about.
    pub fn handle_notice(&mut self, text: &str) {
        let error = Error::because(ErrorCode::ServerError, "the relay sent a notice", text);
        match Refusal::of(text) {
            Refusal::TooManySubscriptions => {
                // The refused REQ may even have had its EOSE, so none can be trusted.
                self.learn_limit(self.relay.max_subscriptions.min(self.relay.open_requests()) / 2);
                return self.reset(error);
            }
            Refusal::TooFast { wait_ms } => {
                self.relay.pacer.slow_down(&mut self.cx.io, wait_ms);
                self.retry_unanswered_feeds();
                self.retry_unanswered_pages();
                self.retry_unanswered_publishes();
            }
            _ => {
                self.doubt_pages(text);
                // That is how a relay without NIP-77 answers, and no concern of the app's.
                if let Some(id) = self.unanswered_reconciliation() {
                    return self.give_up_reconciling(id);
                }
            }
        }
        self.cx.io.report(error.at(&self.relay.url));
    }
}
