//! Tells a frame that was damaged on its way from one that the server will never send readably.

use crate::collections::{Fingerprints, fingerprint};

/// A frame that is unreadable this often at one place is the server's. So is the same text twice.
const STRIKES: u64 = 3;
const MOST_PLACES: usize = 256;

pub(super) enum Verdict {
    /// A replay may still help.
    ReadAgain,
    /// Skip the frame, with a gap.
    Report,
    /// An earlier gap covers the frame.
    Skip,
}

#[derive(Default)]
pub(super) struct Strikes {
    by_place: Fingerprints,
    last_text: u128,
    /// A later replay may bring another frame at the same place, so these go by text as well.
    reported: Fingerprints,
}

impl Strikes {
    /// `is_certain` says that reading the frame again cannot help.
    pub fn add(&mut self, place: u128, frame: &str, is_certain: bool) -> Verdict {
        if self.by_place.len().max(self.reported.len()) >= MOST_PLACES {
            *self = Self::default();
        }
        let strikes = self.by_place.entry(place).or_insert(0);
        *strikes += 1;
        let text = place ^ fingerprint(frame);
        if std::mem::replace(&mut self.last_text, text) == text {
            *strikes = STRIKES;
        }
        if *strikes < STRIKES && !is_certain {
            return Verdict::ReadAgain;
        }
        match self.reported.insert(text, 0) {
            None => Verdict::Report,
            Some(_) => Verdict::Skip,
        }
    }

    /// If so, an event that is not known may still be older than the position.
    pub fn may_have_skipped(&self) -> bool {
        !self.by_place.is_empty()
    }

    /// The last frame got no gap after all, so it still needs one if it is ever asked for.
    pub fn withdraw_report(&mut self) {
        self.reported.remove(&self.last_text);
    }

    pub fn forget_reports(&mut self) {
        self.reported.clear();
    }
}
