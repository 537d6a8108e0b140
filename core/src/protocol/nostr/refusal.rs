//! What a relay's CLOSED and NOTICE frames say of its limits.

use super::message::{Refusal, ReqId};
use super::relay::AtRelay;
use crate::error::{Error, ErrorCode};

impl AtRelay<'_> {
    pub fn handle_closed(&mut self, id: ReqId, text: &str) {
        let is_feed = self.relay.feeds.get(id).is_some();
        if !is_feed && self.relay.pages.get(id).is_none() && !self.is_audit(id) {
            return;
        }
        let refusal = Refusal::of(text);
        match refusal {
            Refusal::TooManySubscriptions => {
                let feeds = self.relay.feeds.iter().filter(|feed| feed.0 <= id);
                let feeds: usize = feeds
                    .map(|(other, feed)| if other < id { feed.requests } else { feed.requests - 1 })
                    .sum();
                let pages = self.relay.pages.iter().filter(|page| page.0 < id).count();
                self.relay.learn_subscription_limit(self.cx.io.now, feeds + pages);
                // Filters may be taking several slots for a size limit that the relay does not have.
                self.relay.sizes.forget_guess();
            }
            Refusal::TooFast { wait_ms } => self.relay.pacer.slow_down(&mut self.cx.io, wait_ms),
            Refusal::NeedsAuth => self.relay.auth.demand(),
            _ => {}
        }
        if is_feed {
            self.handle_feed_closed(id, refusal, text)
        } else if self.is_audit(id) {
            self.give_up_reconciling(id)
        } else {
            self.handle_page_closed(id, refusal, text)
        }
    }

    /// A NOTICE does not say which request it is about.
    pub fn handle_notice(&mut self, text: &str) {
        let error = Error::because(ErrorCode::ServerError, "the relay sent a notice", text);
        match Refusal::of(text) {
            Refusal::TooManySubscriptions => {
                // The refused REQ may even have had its EOSE, so none can be trusted.
                let allowed = self.relay.max_subscriptions.min(self.relay.open_requests()) / 2;
                self.relay.learn_subscription_limit(self.cx.io.now, allowed);
                return self.reset(error);
            }
            Refusal::TooFast { wait_ms } => {
                self.relay.pacer.slow_down(&mut self.cx.io, wait_ms);
                self.retry_unanswered_feeds();
                self.retry_unanswered_pages();
                self.retry_unanswered_publishes();
                self.end_audit();
            }
            _ => {
                self.relay.notices.note_notice(text);
                // That is how a relay without NIP-77 answers, and no concern of the app's.
                if let Some(id) = self.unanswered_reconciliation() {
                    self.relay.notices.forget(id);
                    return self.give_up_reconciling(id);
                }
            }
        }
        self.cx.io.report(error.at(&self.relay.url));
    }
}
