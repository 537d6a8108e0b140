//! Events that came ahead of a hole in a sequence.

use std::collections::VecDeque;

use crate::collections::Table;
use crate::protocol::custom::description::Event;
use crate::protocol::custom::parts::ChannelId;

const MOST_EVENTS: usize = 1024;

/// One topic's, in order. It is never empty.
#[derive(Default)]
struct Queue {
    events: VecDeque<Event>,
    bytes: usize,
}

/// A subscription's, for all of its topics. An event that is dropped is still below its topic's head, so it is
/// fetched like any other hole.
#[derive(Default)]
pub(super) struct Held {
    queues: Table<Queue>,
    bytes: usize,
}

impl Held {
    pub fn first_rank(&self, channel: ChannelId) -> Option<u128> {
        self.queues.get(channel)?.events.front()?.rank()
    }

    pub fn insert(&mut self, channel: ChannelId, event: &Event) {
        if !self.queues.contains(channel) {
            self.queues.insert(channel, Queue::default());
        }
        let Some(queue) = self.queues.get_mut(channel) else { return };
        if let Err(at) = queue.events.binary_search_by_key(&event.rank(), Event::rank) {
            queue.events.insert(at, event.clone());
            (queue.bytes, self.bytes) = (queue.bytes + event.bytes(), self.bytes + event.bytes());
        }
        if queue.events.len() > MOST_EVENTS {
            self.take(channel, VecDeque::pop_back);
        }
    }

    fn take(
        &mut self,
        channel: ChannelId,
        pop: impl FnOnce(&mut VecDeque<Event>) -> Option<Event>,
    ) -> Option<Event> {
        let queue = self.queues.get_mut(channel)?;
        let event = pop(&mut queue.events)?;
        (queue.bytes, self.bytes) = (queue.bytes - event.bytes(), self.bytes - event.bytes());
        if queue.events.is_empty() {
            self.queues.remove(channel);
        }
        Some(event)
    }

    pub fn take_up_to(&mut self, channel: ChannelId, rank: Option<u128>) -> Option<Event> {
        self.take(channel, |events| events.pop_front_if(|event| event.rank() <= rank))
    }

    pub fn clear(&mut self, channel: ChannelId) {
        self.bytes -= self.queues.remove(channel).map_or(0, |queue| queue.bytes);
    }

    /// Drops the last events of the topics that hold most, down to a limit. Returns the bytes that are left.
    pub fn shrink_to(&mut self, most_bytes: usize) -> usize {
        while self.bytes > most_bytes
            && let Some((largest, _)) = self.queues.iter().max_by_key(|(_, queue)| queue.bytes)
        {
            self.take(largest, VecDeque::pop_back);
        }
        self.bytes
    }
}
