//! Which events a run that crashed may have shown the app, once the first catch-up after it is over.

use super::history::{AHEAD_SECONDS, LARGEST_CLOCK_ERROR};
use super::track::Track;
use super::tracks::Tracks;
use crate::api::Result;
use crate::protocol::seam::SubHandle;
use crate::runtime::LinkId;
use crate::storage::stored::nostr::{self as stored, CRASH};
use crate::storage::{Restored, decode, encode};

#[derive(Default)]
pub(super) struct Crash {
    record: stored::Crash,
    is_unsaved: bool,
}

impl Crash {
    pub fn restore(&mut self, restored: &Restored) -> Result<()> {
        for (_, body) in restored.under(CRASH) {
            self.record = decode(body)?;
        }
        Ok(())
    }

    pub fn note_restart(&mut self, now: u64) {
        (self.record.restarted_at, self.is_unsaved) = (now, true);
    }

    /// Takes the date of an event that dedupe does not know, and the relay that has sent it.
    pub fn may_have_shown(&self, tracks: &Tracks, link: LinkId, at: u64, is_live: bool) -> bool {
        let track = tracks.in_use().get(link);
        let is_read_again = || track.is_some_and(Track::is_unclean) || at < self.record.doubt_below;
        // Outside every hole lies only what an audit finds, and a crashed run may have had that live.
        let is_audited = || !is_live && track.is_some_and(|track| !track.has_hole_at(at));
        self.is_before_restart(at) && (tracks.is_any_unclean() || is_audited()) || !is_live && is_read_again()
    }

    /// Whether an event is old enough that a run which has crashed may have had it from any relay.
    pub fn is_before_restart(&self, at: u64) -> bool {
        at < self.record.restarted_at
    }

    pub fn doubt_below(&mut self, at: u64) {
        self.is_unsaved |= at > self.record.doubt_below;
        self.record.doubt_below = self.record.doubt_below.max(at);
    }

    /// For a filter or relay that the crashed run may have used.
    pub fn doubt_source(&mut self) {
        if self.record.restarted_at > 0 {
            self.doubt_below(self.record.restarted_at.saturating_add(AHEAD_SECONDS));
        }
    }

    /// A date that no relay would take yet shows that the device's clock is slow, and so was the restart's.
    /// Returns whether there is anything to save.
    pub fn note_date(&mut self, at: u64, now: u64) -> bool {
        let (restarted_at, ahead) = (self.record.restarted_at, at.saturating_sub(now));
        let doubts_source =
            restarted_at > 0 && self.record.doubt_below >= restarted_at.saturating_add(AHEAD_SECONDS);
        if doubts_source && (AHEAD_SECONDS + 1..LARGEST_CLOCK_ERROR).contains(&ahead) {
            self.doubt_below(restarted_at.saturating_add(ahead + AHEAD_SECONDS));
        }
        self.is_unsaved
    }

    pub fn save(&mut self, sub: &mut SubHandle) {
        if sub.is_stored() && std::mem::take(&mut self.is_unsaved) {
            sub.store(CRASH, Some(&encode(&self.record)));
        }
    }
}
