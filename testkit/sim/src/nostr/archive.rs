//! What one relay has stored.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::event::{Event, Filter};

#[derive(Clone)]
pub struct Stored {
    pub event: Rc<Event>,
    /// When the relay got it.
    pub since: u64,
}

/// Each second's events, in the order that they came.
#[derive(Default)]
pub struct Archive(BTreeMap<u64, Vec<Stored>>);

impl Archive {
    /// Returns whether the event is news.
    pub(super) fn insert(&mut self, event: &Rc<Event>, time: u64) -> bool {
        if (20_000..30_000).contains(&event.kind) {
            return true;
        }
        if let Some(address) = event.address() {
            let rank = |event: &Event| (event.at, Reverse(event.id.clone()));
            let is_version = |stored: &Stored| stored.event.address() == Some(address);
            if self.iter().any(|stored| is_version(stored) && rank(&stored.event) >= rank(event)) {
                return false;
            }
            self.0.values_mut().for_each(|second| second.retain(|stored| !is_version(stored)));
        }
        let second = self.0.entry(event.at).or_default();
        let is_new = second.iter().all(|stored| stored.event.id != event.id);
        second.extend(is_new.then(|| Stored { event: event.clone(), since: time }));
        is_new
    }

    pub(super) fn count_at(&self, second: u64) -> usize {
        self.0.get(&second).map_or(0, Vec::len)
    }

    pub(super) fn clear_second(&mut self, second: u64) {
        self.0.remove(&second);
    }

    /// Oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Stored> {
        self.0.values().flatten()
    }

    /// The newest matches, and whether there are more.
    pub fn newest(&self, filter: &Filter, most: usize, ties_by_arrival: bool) -> (Vec<Rc<Event>>, bool) {
        let mut rows: Vec<Rc<Event>> = Vec::new();
        if filter.dates().is_empty() {
            return (rows, false);
        }
        let follows_cursor = |event: &Event| {
            Some(event.at) != filter.until || filter.before_id.as_ref().is_none_or(|id| event.id > *id)
        };
        for (_, second) in self.0.range(filter.dates()).rev() {
            let start = rows.len();
            let events = second.iter().rev().map(|stored| &stored.event);
            rows.extend(events.filter(|event| filter.matches(event) && follows_cursor(event)).cloned());
            if !ties_by_arrival {
                rows[start..].sort_by(|a, b| a.id.cmp(&b.id));
            }
            if rows.len() > most {
                rows.truncate(most);
                return (rows, true);
            }
        }
        (rows, false)
    }
}
