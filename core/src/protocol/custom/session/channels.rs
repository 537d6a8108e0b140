//! The topics on one socket, by id and by name, and whose turn it is to be refreshed.

use super::channel::Channel;
use crate::collections::{Fingerprints, IdSet, Table, fingerprint};
use crate::protocol::custom::parts::ChannelId;
use crate::protocol::seam::Context;

/// Past so many, every topic counts as one that the socket has had.
const MOST_UNSUBSCRIBED: usize = 4096;

#[derive(Default)]
pub(super) struct Channels {
    channels: Table<Channel>,
    by_topic: Fingerprints,
    /// Topics that were subscribed on this socket, and have no channel now.
    unsubscribed: Fingerprints,
    needing_refresh: IdSet,
    last_refreshed: ChannelId,
}

impl Channels {
    pub fn add(&mut self, id: ChannelId, topic: &str) {
        let key = fingerprint(topic);
        let was_subscribed =
            self.unsubscribed.len() >= MOST_UNSUBSCRIBED || self.unsubscribed.contains_key(&key);
        self.by_topic.insert(key, id.into());
        self.channels.insert(id, Channel::new(id, topic, was_subscribed));
    }

    pub fn remove(&mut self, id: ChannelId) {
        let Some(channel) = self.channels.remove(id) else { return };
        let key = fingerprint(channel.members().topic());
        self.by_topic.remove(&key);
        self.needing_refresh.remove(id);
        if channel.was_subscribed() && self.unsubscribed.len() < MOST_UNSUBSCRIBED {
            self.unsubscribed.insert(key, 0);
        }
    }

    pub fn note_new_socket(&mut self) {
        self.unsubscribed.clear();
    }

    pub fn of_topic(&self, topic: &str) -> Option<ChannelId> {
        self.by_topic.get(&fingerprint(topic)).map(|id| *id as ChannelId)
    }

    pub fn iter(&self) -> impl Iterator<Item = (ChannelId, &Channel)> {
        self.channels.iter()
    }

    /// For an event, and for the channel's own run. Both wake it themselves where they must.
    pub fn get_quietly(&mut self, id: ChannelId) -> Option<&mut Channel> {
        self.channels.get_mut(id)
    }

    /// The channel runs after the change.
    pub fn edit(&mut self, cx: &mut Context, id: ChannelId) -> Option<&mut Channel> {
        self.channels.get_mut(id).inspect(|channel| channel.wake(cx))
    }

    pub fn edit_all(&mut self, cx: &mut Context) -> impl Iterator<Item = &mut Channel> + use<'_> {
        self.channels.values().for_each(|channel| channel.wake(cx));
        self.channels.values_mut()
    }

    pub fn note_need_for_refresh(&mut self, id: ChannelId) {
        self.needing_refresh.set(id, self.channels.get(id).is_some_and(Channel::needs_refresh));
    }

    pub fn note_refreshed(&mut self, id: ChannelId) {
        self.last_refreshed = id;
    }

    /// The round goes on where it was cut, so that a link that keeps dropping starves no topic.
    pub fn next_to_refresh(&self) -> Option<ChannelId> {
        self.needing_refresh.first_above(self.last_refreshed).or(self.needing_refresh.first())
    }
}
