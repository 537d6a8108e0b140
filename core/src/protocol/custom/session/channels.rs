//! The topics on one socket, by id and by name, and whose turn it is to be refreshed.

use super::channel::Channel;
use super::topic_state::Phase;
use super::work::Work;
use crate::api::SubId;
use crate::collections::{Fingerprints, IdSet, Table, fingerprint};
use crate::protocol::custom::parts::ChannelId;
use crate::protocol::custom::recovery::Newcomer;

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
    has_lacked_data: bool,
}

impl Channels {
    /// Where frames name their subscribe, each subscription has channels of its own, which no topic leads to.
    pub fn add(&mut self, work: &mut Work, newcomer: &Newcomer) -> ChannelId {
        let (id, key) = (work.cx.fresh_id(), fingerprint(&newcomer.topic));
        let was_subscribed =
            self.unsubscribed.len() >= MOST_UNSUBSCRIBED || self.unsubscribed.contains_key(&key);
        if !work.setup.wire.subscribe_id.is_set() || work.setup.is_per_connection {
            self.by_topic.insert(key, id.into());
        }
        let mut channel = Channel::new(id, newcomer, was_subscribed);
        channel.set_login_epoch(work.lane.trail.place().epoch.clone().filter(|_| work.lane.is_logged_in()));
        self.channels.insert(id, channel);
        id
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

    /// The channel of the subscriptions to everything.
    pub fn whole(&self) -> Option<ChannelId> {
        self.of_topic("")
    }

    /// The one topic of a socket that is not shared.
    pub fn owner(&self, work: &Work) -> Option<ChannelId> {
        self.iter().next().filter(|_| !work.lane.is_shared()).map(|(id, _)| id)
    }

    /// The subscription that the socket serves alone. Only such a socket may stop reading.
    pub fn sole_reader(&self, work: &Work) -> Option<SubId> {
        let (sub, stream) = self.get(self.owner(work)?)?.members().iter().next()?;
        (work.setup.wire.calls.0.is_empty() && (stream.by_cursor() || work.setup.address.is_event_stream()))
            .then_some(sub)
    }

    /// An event had no data. Returns whether it is the first.
    pub fn note_lack_of_data(&mut self) -> bool {
        !std::mem::replace(&mut self.has_lacked_data, true)
    }

    pub fn first_in(&self, phase: Phase) -> Option<ChannelId> {
        self.iter().find(|(_, channel)| channel.phase() == phase).map(|(id, _)| id)
    }

    pub fn get(&self, id: ChannelId) -> Option<&Channel> {
        self.channels.get(id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (ChannelId, &Channel)> {
        self.channels.iter()
    }

    /// For an event, and for the channel's own run. Both wake it themselves where they must.
    pub fn get_quietly(&mut self, id: ChannelId) -> Option<&mut Channel> {
        self.channels.get_mut(id)
    }

    /// The channel runs after the change.
    pub fn edit<T>(
        &mut self,
        work: &mut Work,
        id: ChannelId,
        change: impl FnOnce(&mut Channel, &mut Work) -> T,
    ) -> Option<T> {
        let channel = self.channels.get_mut(id)?;
        channel.wake(&mut work.cx);
        Some(change(channel, work))
    }

    pub fn edit_all(&mut self, work: &mut Work, mut change: impl FnMut(&mut Channel, &mut Work)) {
        for channel in self.channels.values_mut() {
            channel.wake(&mut work.cx);
            change(channel, work);
        }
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
