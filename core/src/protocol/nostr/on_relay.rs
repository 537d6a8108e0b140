//! What work on one relay may touch: its connection, and each subscription's track on it.

use super::config::Config;
use super::relay::Heard;
use super::relay::Relay;
use super::subscription::{Live, Sub, Subs, Track};
use crate::api::{Error, SubId};
use crate::protocol::seam::Context;
use crate::runtime::LinkId;

pub(crate) struct OnRelay<'a> {
    pub cx: Context<'a>,
    pub relay: &'a mut Relay,
    pub subs: &'a mut Subs,
}

impl OnRelay<'_> {
    pub fn link(&self) -> LinkId {
        self.relay.link()
    }

    pub fn config(&self) -> Config {
        self.relay.config()
    }

    /// The relay's time now.
    pub fn relay_time(&self) -> u64 {
        self.relay.time_at(self.cx.now())
    }

    /// The monotonic time by which a request that is sent now must be answered.
    pub fn deadline(&self) -> u64 {
        self.cx.after(self.config().timeout_ms)
    }

    pub fn filter_bytes(&self) -> usize {
        self.relay.filter_bytes(self.cx.now())
    }

    pub fn note(&mut self, error: Error) {
        self.cx.link(self.relay.link()).note(error);
    }

    pub fn track(&self, sub: SubId) -> Option<&Track> {
        self.subs.get(sub)?.tracks().get(self.link())
    }

    pub fn edit_track(&mut self, sub: SubId) -> Option<&mut Track> {
        self.subs.edit(&mut self.cx, sub)?.track_mut(self.relay.link())
    }

    /// The relay's time at its latest frame, unless it may be leaving some of the subscription's
    /// events out until AUTH is done.
    pub fn heard_for(&self, sub: SubId) -> Option<Heard> {
        let auth = self.relay.auth();
        let is_held = |sub: &Sub| sub.filters_on(self.link()).any(|filter| auth.holds_back(filter.scope()));
        self.relay.heard().filter(|_| !(auth.is_pending() && self.subs.get(sub).is_some_and(is_held)))
    }

    /// Moves a live subscription's start back once the relay's events show that the device's clock is fast.
    pub fn heed_fast_clock(&mut self, id: SubId, lead: u64) -> Option<()> {
        let link = self.link();
        self.track(id).filter(|track| *track.live() == Live::On)?;
        if self.subs.edit_quietly(id)?.correct_origins(&mut self.cx, link, lead) {
            self.subs.edit(&mut self.cx, id)?.checkpoint(&mut self.cx);
        }
        Some(())
    }

    /// Moves a live subscription's cursor up to the relay's latest frame. With the `audit` option, only its reads do.
    pub fn extend_cursor(&mut self, sub: SubId) {
        let heard = self.heard_for(sub).filter(|_| self.config().audit_ms.is_none());
        let track = self.subs.edit_quietly(sub).and_then(|sub| sub.track_mut(self.relay.link()));
        if let Some(track) = track.filter(|track| *track.live() == Live::On) {
            track.cursor_mut().extend(heard);
        }
    }
}
