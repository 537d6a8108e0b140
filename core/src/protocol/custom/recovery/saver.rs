//! A subscription's checkpoint. Each item gets only what has changed, so its cost does not grow with the topics.

use crate::api::SubId;
use crate::collections::{IdSet, Table};
use crate::protocol::custom::parts::ChannelId;
use crate::protocol::seam::Context;
use crate::storage::stored::custom::{self as stored, Place, Step};
use crate::storage::{Checkpoint, encode};

/// A whole checkpoint follows this many steps, or as many as there are topics, so that old steps can be freed.
const LEAST_STEPS: usize = 64;

struct Topic {
    name: String,
    place: Place,
    /// Its position in the last whole checkpoint.
    position: u32,
}

#[derive(Default)]
pub(super) struct Saver {
    topics: Table<Topic>,
    /// All but the places.
    whole: stored::Checkpoint,
    changed: IdSet,
    /// The identities since the last checkpoint.
    recent: Vec<[u8; 16]>,
    saved_count: u64,
    /// At zero, the next checkpoint is a whole one.
    steps_left: usize,
}

impl Saver {
    pub fn restore(whole: stored::Checkpoint) -> Self {
        Self { whole, ..Self::default() }
    }

    pub fn topics(&self) -> impl Iterator<Item = (ChannelId, &str)> {
        self.topics.iter().map(|(channel, topic)| (channel, topic.name.as_str()))
    }

    pub fn add(&mut self, channel: ChannelId, name: &str, place: &Place) {
        self.topics.insert(channel, Topic { name: name.to_owned(), place: place.clone(), position: 0 });
        self.steps_left = 0;
    }

    pub fn remove(&mut self, channel: ChannelId) {
        self.topics.remove(channel);
        self.steps_left = 0;
    }

    pub fn note_place(&mut self, channel: ChannelId, place: &Place) {
        if let Some(topic) = self.topics.get_mut(channel).filter(|topic| topic.place != *place) {
            topic.place = place.clone();
            self.changed.insert(channel);
        }
    }

    /// Returns how many events there have been.
    pub fn count_event(&mut self) -> u64 {
        self.whole.count = self.whole.count.saturating_add(1);
        self.whole.count
    }

    pub fn note_identity(&mut self, key: u128) {
        self.whole.add_recent(key.to_le_bytes());
        self.recent.drain(..usize::from(self.recent.len() >= self.whole.recent.len()));
        self.recent.push(key.to_le_bytes());
    }

    /// Makes what has been noted the checkpoint of the newest item.
    pub fn save(&mut self, cx: &mut Context, sub: SubId) {
        let (count, recent) = (self.whole.count, std::mem::take(&mut self.recent));
        let keep_from = count.saturating_sub(cx.settings().max_remembered_ids as u64 / 2);
        let changed =
            std::iter::from_fn(|| self.changed.pop_first()).filter_map(|channel| self.topics.get(channel));
        let places: Vec<_> = changed
            .map(|Topic { position, place, .. }| {
                (*position, place.clone(), place.additions.clone(), place.notes.clone())
            })
            .collect();
        let has_events = std::mem::replace(&mut self.saved_count, count) != count;
        if self.steps_left == 0 {
            self.steps_left = self.topics.len().max(LEAST_STEPS);
            cx.sub(sub).advance(Checkpoint::new(self.whole_bytes(), keep_from));
        } else if has_events || !places.is_empty() {
            self.steps_left -= 1;
            cx.sub(sub).advance_by_step(Checkpoint::new(encode(&Step { count, places, recent }), keep_from));
        }
    }

    fn whole_bytes(&mut self) -> Vec<u8> {
        for (position, topic) in (0..).zip(self.topics.values_mut()) {
            topic.position = position;
            self.whole.places.push((topic.name.clone(), topic.place.clone()));
        }
        let bytes = self.whole.to_bytes();
        self.whole.places = Vec::new();
        bytes
    }
}
