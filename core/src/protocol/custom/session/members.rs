//! The subscriptions that share one topic on one socket.

use super::work::Work;
use crate::api::SubId;
use crate::collections::Table;
use crate::protocol::custom::parts::ChannelId;
use crate::protocol::custom::recovery::{Need, Newcomer, Outflow, Stream};

pub(super) struct Members {
    channel: ChannelId,
    topic: String,
    streams: Table<Stream>,
}

impl Members {
    pub fn new(channel: ChannelId, topic: &str) -> Self {
        Self { channel, topic: topic.to_owned(), streams: Table::default() }
    }

    pub fn topic(&self) -> &str {
        &self.topic
    }

    pub fn add(&mut self, work: &mut Work, id: SubId, newcomer: Newcomer) {
        let Some(sub) = work.subs.get_mut(id) else { return };
        sub.join(&mut work.cx, self.channel, &newcomer);
        let mut out = Outflow::new(work.cx.reborrow(), work.setup, sub, self.channel, &self.topic);
        self.streams.insert(id, Stream::new(&mut out, newcomer));
    }

    pub fn remove(&mut self, work: &mut Work, id: SubId) {
        self.streams.remove(id);
        if let Some(sub) = work.subs.get_mut(id) {
            sub.leave(&mut work.cx, self.channel);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.streams.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (SubId, &Stream)> {
        self.streams.iter()
    }

    pub fn any(&self, test: impl Fn(&Stream) -> bool) -> bool {
        self.streams.values().any(test)
    }

    /// Acts on each in turn, until one has a need. Returns that, and whose it is.
    pub fn first_need(
        &mut self,
        work: &mut Work,
        act: &mut dyn FnMut(&mut Stream, &mut Outflow) -> Need,
    ) -> Option<(SubId, Need)> {
        self.streams.iter_mut().find_map(|(id, stream)| {
            let sub = work.subs.get_mut(id)?;
            let need = act(
                stream,
                &mut Outflow::new(work.cx.reborrow(), work.setup, sub, self.channel, &self.topic),
            );
            sub.note_place(self.channel, stream.place());
            (need != Need::Nothing).then_some((id, need))
        })
    }

    pub fn each(&mut self, work: &mut Work, mut act: impl FnMut(&mut Stream, &mut Outflow)) {
        self.first_need(work, &mut |stream, out| {
            act(stream, out);
            Need::Nothing
        });
    }

    /// Acts on all. Returns whether any needs the topic subscribed again.
    pub fn any_restarts(
        &mut self,
        work: &mut Work,
        mut act: impl FnMut(&mut Stream, &mut Outflow) -> Need,
    ) -> bool {
        let mut must_restart = false;
        self.each(work, |stream, out| must_restart |= act(stream, out) == Need::Restart);
        must_restart
    }

    /// Returns whether any was looking at the topic's past.
    pub fn give_up_sampling(&mut self) -> bool {
        self.streams.values_mut().fold(false, |was_sampling, stream| stream.give_up_sampling() | was_sampling)
    }
}
