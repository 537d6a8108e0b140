//! A topic whose cursors stand between batches. Its events are counted: a cursor's rank is the count before it,
//! and the floor is the count that the app has had. A replay starts at a cursor, and must repeat the rest exactly.

use foldhash::HashSet;

use super::identity::Identity;
use super::memory::ANY_CONTENT;
use super::outflow::Outflow;
use super::track::Track;
use crate::protocol::custom::description::Event;
use crate::storage::stored::custom::Cursor;

/// A larger batch is not read again just to verify it.
const MOST_VERIFIED_BYTES: usize = 1 << 20;

/// Whether the server still has the history that the app has read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum History {
    Same,
    /// Its start has moved, as it also does when old events expire. A replay from the cursor itself will tell.
    Unsure,
    Replaced,
}

#[derive(Default)]
pub(super) struct Batches {
    /// The count of the latest event that came.
    count: u128,
    /// The cursor that the replay began after.
    asked: Option<Cursor>,
    /// How much has come since the stream's cursor.
    bytes: usize,
    /// Digests of what the app had before it lost its place, which may come again under other counts.
    former: HashSet<u32>,
    /// The digest of this replay's first event.
    first: Option<u32>,
    /// The digest of the server's oldest event, if that was a new one. It must then be the next after the cursor.
    oldest: Option<u32>,
}

fn delivered(track: &Track) -> u128 {
    track.place().floor.unwrap_or(0)
}

/// The digests of the events that the app has had, the newest first.
fn had<'a>(track: &'a Track, out: &'a Outflow) -> impl Iterator<Item = u32> + 'a {
    let key = |count| Identity::counted(track.place(), out.topic(), count, "").key();
    // A checkpoint has the digest of the last event alone.
    let last = (delivered(track) > 0).then_some(track.place().notes.digest);
    last.into_iter()
        .chain((1..delivered(track)).rev().map_while(move |count| out.seen().content_of(key(count))))
}

/// The server has refused a resume that started a batch early. Returns whether this was one.
///
/// If a part of that batch is left, the server's oldest event can stand in for it.
pub(super) fn retry_verifying(track: &mut Track, out: &Outflow) -> bool {
    let Some(start) = &track.place().additions.rewound_to else { return false };
    let size = start.rank.map(|rank| delivered(track).saturating_sub(rank) as usize);
    let knows_batch = size.is_some_and(|size| {
        had(track, out).take(size).filter(|digest| *digest != ANY_CONTENT).count() == size
    });
    track.position.rewind_to(out.setup().earliest().filter(|_| knows_batch).cloned());
    true
}

impl Batches {
    pub fn begin(&mut self, track: &Track, asked: Option<Cursor>) {
        self.count = asked.as_ref().map_or(delivered(track), |cursor| cursor.rank.unwrap_or(0));
        (self.asked, self.bytes, self.first) = (asked, 0, None);
    }

    /// The replay is not what the app has had.
    fn judge_difference(&mut self, track: &Track, out: &Outflow) -> History {
        if track.place().additions.rewound_to.as_ref().is_none_or(|start| start.rank.is_some()) {
            return History::Replaced;
        }
        let is_later_event = |first: &u32| {
            had(track, out)
                .position(|digest| digest == *first)
                .is_some_and(|back| (back as u128) + 1 < delivered(track))
        };
        self.oldest = self.first.filter(|first| !is_later_event(first));
        History::Unsure
    }

    /// The stream is about to give up its cursor, and to count from zero.
    pub fn note_loss(&mut self, track: &Track, out: &Outflow) {
        *self = Self { former: had(track, out).collect(), ..Self::default() };
    }

    /// It is not known how many events the frame had, so this batch cannot be verified.
    pub fn note_unreadable(&mut self) {
        self.bytes = usize::MAX;
    }

    pub fn take_event(&mut self, track: &mut Track, out: &mut Outflow, event: &Event) -> History {
        self.count += 1;
        let identity = Identity::counted(track.place(), out.topic(), self.count, &event.payload);
        let (before, digest) = (delivered(track), track.place().notes.digest);
        let known = if self.count == before { Some(digest) } else { out.seen().content_of(identity.key()) };
        self.first.get_or_insert(identity.content());
        if self.oldest.take().into_iter().chain(known).any(|content| identity.differs_from(content)) {
            return self.judge_difference(track, out);
        }
        if Some(self.count) > track.rank() {
            self.bytes = self.bytes.saturating_add(event.payload.len());
        }
        if self.count <= before {
            out.count_duplicate();
            return History::Same;
        }
        let identity = if self.former.contains(&identity.content()) { identity.doubted() } else { identity };
        track.position.set_delivered(self.count, identity.content());
        if !track.deliver(out, event, Some(identity), track.source(None)) {
            track.position.set_delivered(before, digest);
        }
        History::Same
    }

    pub fn take_mark(&mut self, track: &mut Track, out: &mut Outflow, mark: &Cursor) -> History {
        let rule = &out.setup().wire.cursor;
        let own = track.cursor().cloned();
        if let Some(own) = own.as_ref().filter(|_| track.place().is_exact) {
            let is_short = Some(self.count) < own.rank;
            let has_reached = mark.is_same(own) || rule.sorts_before(own, mark);
            let has_gone_back =
                rule.sorts_before(mark, if is_short { self.asked.as_ref().unwrap_or(own) } else { own });
            if has_gone_back || is_short && has_reached {
                return self.judge_difference(track, out);
            } else if is_short || mark.is_same(own) {
                return History::Same;
            }
        } else if own
            .as_ref()
            .is_some_and(|own| own.json.len() == mark.json.len() && rule.sorts_before(mark, own))
        {
            // The app's own first cursor may be a word, such as `now`, and only one like the mark can be compared.
            return History::Replaced;
        }
        if self.count > own.as_ref().and_then(|own| own.rank).unwrap_or(0) || self.bytes > 0 {
            let is_verified = rule.verifies() && self.bytes <= MOST_VERIFIED_BYTES;
            track.position.rewind_to(
                own.filter(|own| (own.rank.is_some() || Some(own) == rule.earliest()) && is_verified),
            );
        }
        self.bytes = 0;
        track.position.start_after(Cursor { rank: Some(self.count), ..mark.clone() }, track.place().floor);
        out.save(track.place());
        History::Same
    }

    /// The server has sent all that it has.
    pub fn handle_caught_up(&mut self, track: &Track, out: &Outflow) -> History {
        self.former = HashSet::default();
        if self.count < delivered(track) || self.oldest.take().is_some() {
            self.judge_difference(track, out)
        } else {
            History::Same
        }
    }
}
