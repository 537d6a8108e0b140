//! Events that have no cursor of their own. A replay may bring them again, so each is known by the cursor
//! before it, its content, and how often that content has come since.

use super::identity::Identity;
use super::outflow::Outflow;
use super::track::Track;
use crate::api::Source;
use crate::collections::{Fingerprints, fingerprint};
use crate::protocol::custom::description::Event;
use crate::storage::stored::custom::Cursor;

/// After so many different events the count starts over, at the same event in every replay.
const MOST_COUNTED: usize = 4096;

#[derive(Default)]
pub(super) struct Tail {
    /// The fingerprint of the latest cursor. Without one, nothing is replayed.
    anchor: Option<u128>,
    counts: Fingerprints,
    rounds: u128,
}

impl Tail {
    /// The events that come next follow this cursor.
    pub fn begin(&mut self, cursor: Option<&Cursor>) {
        *self = Self { anchor: cursor.map(|cursor| fingerprint(&cursor.json)), ..Self::default() };
    }

    pub fn note_cursor(&mut self, cursor: Option<&Cursor>) {
        if self.anchor != cursor.map(|cursor| fingerprint(&cursor.json)) {
            self.begin(cursor);
        }
    }

    fn identify(&mut self, track: &Track, out: &Outflow, event: &Event) -> Option<Identity> {
        if event.id.is_some() {
            return out.identify(track.place(), event);
        }
        let (anchor, content) =
            (self.anchor?, Identity::of_content(track.place(), out.topic_of(event), event));
        if self.counts.len() >= MOST_COUNTED {
            (self.counts, self.rounds) = (Fingerprints::default(), self.rounds + 1);
        }
        let count = self.counts.entry(content.key()).or_default();
        *count += 1;
        Some(content.at(anchor ^ self.rounds << 64 ^ u128::from(*count)))
    }

    pub fn take_event(&mut self, track: &mut Track, out: &mut Outflow, event: &Event) {
        let source = track.source(None);
        let is_replayed = source == Source::Replay || track.replay.is_opening();
        let identity = self.identify(track, out, event).map(|identity| {
            // A server that does not replay such events may simply be saying the same again.
            let is_alike = !is_replayed && event.id.is_none() && out.seen().contains(identity.key());
            if is_alike { identity.at(out.cx().random().u128(..)).doubted() } else { identity }
        });
        track.deliver(out, event, identity, source);
    }
}
