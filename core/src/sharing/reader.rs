//! One member's subscription as a hub sees it: how far it has read, and its next parcel.

use std::sync::Arc;

use super::source::{Place, Source, Step};
use super::wire::{Part, State};
use crate::api::{CaughtUp, Item, ItemKind, RequestId, Stats, SubId};
use crate::collections::Fingerprints;
use crate::json::to_json;
use crate::runtime::Capacity;
use crate::storage::stored::Received;
use crate::storage::{Checkpoint, encode};

#[derive(Default)]
pub(super) struct Reader {
    pub source: SubId,
    pub place: Place,
    /// The call that waits for its next parcel.
    pub pull: Option<RequestId>,
    /// Events that it had from its last source, and that this one may still pass on.
    had: Fingerprints,
    /// What it was last told.
    checkpoint: Option<Arc<Checkpoint>>,
    state: Option<State>,
    is_caught_up: bool,
    stats: Stats,
}

impl Reader {
    pub fn new(source: SubId) -> Self {
        Self { source, ..Self::default() }
    }

    pub fn move_to(&mut self, (id, place): (SubId, Place), from: &Source, to: &Source) {
        (self.source, self.place, self.had, self.stats) = (id, place, from.recent_ids(), to.stats());
    }

    /// `None` if there is no news.
    pub fn next_parcel(&mut self, source: &Source, limit: Capacity) -> Option<Vec<u8>> {
        let caught_up;
        let (mut parts, mut items, mut bytes) = (Vec::new(), 0, 0);
        for (place, step) in source.steps_from(self.place) {
            if let Step::Item(passed, _) = step {
                if items >= limit.items || bytes >= limit.bytes {
                    break;
                }
                (items, bytes) = (items + 1, bytes + passed.item.size());
            }
            self.place = place + 1;
            self.add_step(step, &mut parts);
        }
        if let Some(state) = source.state().filter(|_| self.place == source.end())
            && (self.state.replace(state.clone()).as_ref() != Some(state) || state.is_behind && items > 0)
        {
            // It may have come to a source that caught up before.
            if !std::mem::replace(&mut self.is_caught_up, !state.is_behind) && !state.is_behind {
                caught_up = Item {
                    kind: ItemKind::CaughtUp,
                    payload: to_json(&CaughtUp::default()),
                    ..Item::default()
                };
                parts.push(Part::Item { item: Received::new(&caught_up, false), stamp: None, slot: None });
            }
            parts.push(Part::State(state.clone()));
        }
        if parts.is_empty() {
            return None;
        }
        let (old, new) = (std::mem::replace(&mut self.stats, source.stats()), source.stats());
        let pages = (new.pages_read - old.pages_read, new.pages_shared - old.pages_shared);
        parts.push(Part::Counts([new.duplicates - old.duplicates, pages.0, pages.1, new.lag_ms]));
        Some(encode(&parts))
    }

    fn add_step<'a>(&mut self, step: &'a Step, parts: &mut Vec<Part<'a>>) {
        match step {
            Step::Item(_, Some(key)) if self.had.remove(key).is_some() => {}
            Step::Item(passed, _) => {
                // After a gap, a server may use its ids again.
                if passed.item.kind == ItemKind::Gap {
                    self.had.clear();
                }
                self.is_caught_up |= passed.item.kind == ItemKind::CaughtUp;
                let (item, stamp) =
                    (Received::new(&passed.item, false), passed.stamp.map(|it| (it.at, it.id)));
                parts.push(Part::Item { item, stamp, slot: passed.slot });
            }
            Step::Checkpoint(checkpoint) => {
                for link in checkpoint.since(self.checkpoint.replace(checkpoint.clone()).as_deref()) {
                    let (bytes, is_step, keep_from, keep_also) = link.parts();
                    parts.push(Part::Checkpoint { bytes, is_step, keep_from, keep_also: keep_also.to_vec() });
                }
            }
            Step::Records(tap) => {
                parts.extend(
                    tap.records.iter().map(|(key, body)| Part::Record { key, body: body.as_deref() }),
                );
                parts.extend(tap.commits_first.then_some(Part::CommitFirst));
            }
            Step::Start(_) => {}
        }
    }
}
