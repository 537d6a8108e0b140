//! The ranges that a catch-up has yet to read.

use crate::storage::stored::Hole;

/// Holes, oldest first. Only the first is ever part-read and unread ones merge, so there are at most
/// two, however often the link flaps.
#[derive(Clone, Debug, Default)]
pub(crate) struct Holes(Vec<Hole>);

impl Holes {
    pub fn restore(holes: Vec<Hole>) -> Self {
        Self(holes)
    }

    /// Opens a hole up to the present. It never raises a floor and never restarts a walk.
    pub fn open(&mut self, floor: u64, initial: bool) {
        match self.0.last_mut().filter(|hole| hole.top.is_none()) {
            Some(unread) => unread.floor = unread.floor.min(floor),
            None => self.0.push(Hole { floor, top: None, after_id: None, initial }),
        }
    }

    /// Adds a hole that stays apart from a first load, whose floor its limit may raise.
    pub fn open_behind(&mut self, floor: u64) {
        self.0.push(Hole { floor, top: None, after_id: None, initial: false });
    }

    pub fn first(&self) -> Option<&Hole> {
        self.0.first()
    }

    pub fn first_mut(&mut self) -> Option<&mut Hole> {
        self.0.first_mut()
    }

    pub fn close_first(&mut self) {
        self.0.drain(..self.0.len().min(1));
    }

    pub fn iter(&self) -> impl Iterator<Item = &Hole> {
        self.0.iter()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn lowest_floor(&self) -> Option<u64> {
        self.0.iter().map(|hole| hole.floor).min()
    }

    /// Raises the floor of the hole that waits behind the first.
    pub fn clip_unread(&mut self, line: u64) {
        self.0.iter_mut().skip(1).for_each(|hole| hole.floor = hole.floor.max(line));
    }

    /// Gives up everything below a line.
    pub fn clip(&mut self, line: u64) {
        self.0.retain_mut(|hole| {
            hole.floor = hole.floor.max(line);
            hole.top.is_none_or(|top| top >= hole.floor)
        });
    }
}
