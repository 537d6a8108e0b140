use std::sync::Arc;

use crate::connection::{Link, LinkId};
use crate::delivery::{Counters, RESULTS, Subscription, WriteId, Writes};
use crate::error::{Error, ErrorCode, Result};
use crate::io::{Io, RequestId};
use crate::settings::Settings;
use crate::table::Table;

/// The mechanisms that a protocol works with.
pub(crate) struct Context {
    pub protocol: &'static str,
    pub io: Io,
    pub settings: Settings,
    pub links: Table<Link>,
    pub subs: Table<Subscription>,
    pub writes: Writes,
    /// What belongs to no open subscription.
    pub counters: Counters,
    /// Reconnects of links that are gone.
    pub past_reconnects: u64,
    /// Why the link that went last had given up. It keeps the status `failed` while there is no other.
    pub past_failure: Option<Error>,
    pub paused: bool,
    pub offline: bool,
}

impl Context {
    pub fn add_link(&mut self, server: Arc<str>) -> LinkId {
        let id = self.io.fresh_id();
        let mut link = Link::new(server, self.paused);
        link.set_offline(self.offline);
        self.links.insert(id, link);
        self.past_failure = None;
        self.io.replan = true;
        id
    }

    pub fn remove_link(&mut self, id: LinkId) {
        if let Some(mut link) = self.links.remove(id) {
            self.past_reconnects += link.connections.saturating_sub(1);
            self.past_failure = link.failure().cloned();
            link.cycle(&mut self.io);
            self.io.replan = true;
        }
    }

    pub fn with_link(&mut self, id: LinkId, act: impl FnOnce(&mut Link, &mut Io, &Settings)) {
        if let Some(link) = self.links.get_mut(id) {
            act(link, &mut self.io, &self.settings);
        }
    }

    pub fn send(&mut self, link: LinkId, text: String) {
        self.with_link(link, |link, io, _| link.send(io, text));
    }

    pub fn backoff_ms(&mut self, failures: u32) -> u64 {
        self.settings.retry.delay_ms(failures, &mut self.io.random)
    }

    /// Counts and reports a frame that cannot be used.
    pub fn bad_frame(&mut self, server: &str, cause: &str) {
        self.counters.bad_frames += 1;
        self.io.report(Error::because(ErrorCode::BadFrame, "a frame was ignored", cause).at(server));
    }

    pub fn oversized_frame(&mut self, server: &str) {
        self.counters.bad_frames += 1;
        let limit = self.settings.max_frame_bytes;
        let message = format!("a frame was refused: it is larger than maxFrameBytes ({limit})");
        self.io.report(Error::new(ErrorCode::FrameTooLarge, &message).at(server));
    }

    pub fn add_write(
        &mut self,
        caller: RequestId,
        id: String,
        body: String,
        outbox: bool,
    ) -> Result<WriteId> {
        if outbox || self.settings.journal {
            self.reopen_failed_outbox();
        }
        self.writes.add(&mut self.io, caller, id, body, outbox)
    }

    pub fn revise_write(&mut self, write: WriteId, body: String) {
        if let Some(results) = self.subs.get_mut(RESULTS) {
            self.writes.revise(results, write, body);
            self.io.replan = true;
        }
    }

    /// The store may have room by now, or its lock be free.
    pub fn reopen_failed_outbox(&mut self) {
        let Some(results) = self.subs.get_mut(RESULTS).filter(|results| results.is_broken()) else { return };
        // This ends the writes that relied on the failed store, which the load would bring a second time.
        self.writes.tick(&mut self.io, &self.settings, results);
        results.reopen_for_writes(&mut self.io, self.protocol, &self.settings);
    }

    /// Whether an earlier run's writes, which go first, have been taken over.
    pub fn is_outbox_loaded(&self) -> bool {
        self.subs.get(RESULTS).is_some_and(Subscription::is_open)
    }

    pub fn is_write_ready(&self, write: WriteId) -> bool {
        self.subs.get(RESULTS).is_some_and(|results| self.writes.is_ready(results, write))
    }
}
