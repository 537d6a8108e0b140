//! Events that came ahead of a hole in a sequence.

use std::collections::VecDeque;

use super::event::Event;

const MOST_EVENTS: usize = 1024;

/// In order. What is dropped from its end is still below the head, so it is fetched like any other hole.
#[derive(Default)]
pub(super) struct Held {
    events: VecDeque<Event>,
    bytes: usize,
}

impl Held {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn first_rank(&self) -> Option<u128> {
        self.events.front()?.rank()
    }

    pub fn insert(&mut self, event: &Event) {
        if let Err(at) = self.events.binary_search_by_key(&event.rank(), Event::rank) {
            self.events.insert(at, event.clone());
            self.bytes += event.bytes();
        }
        if self.events.len() > MOST_EVENTS {
            self.drop_last();
        }
    }

    pub fn take_up_to(&mut self, rank: Option<u128>) -> Option<Event> {
        let event = self.events.pop_front_if(|event| event.rank() <= rank)?;
        self.bytes -= event.bytes();
        Some(event)
    }

    /// Returns how many bytes that frees.
    pub fn drop_last(&mut self) -> Option<usize> {
        let bytes = self.events.pop_back()?.bytes();
        self.bytes -= bytes;
        Some(bytes)
    }
}
