//! A subscription's tracks: those on the relays in use, and those kept for relays that may come back.

use super::track::Track;
use crate::collections::Table;
use crate::runtime::LinkId;

const MOST_PARKED: usize = 32;

#[derive(Default)]
pub(super) struct Tracks {
    in_use: Table<Track>,
    /// Oldest first.
    parked: Vec<Track>,
}

impl Tracks {
    pub fn parked(parked: Vec<Track>) -> Self {
        Self { in_use: Table::default(), parked }
    }

    pub fn in_use(&self) -> &Table<Track> {
        &self.in_use
    }

    pub fn in_use_mut(&mut self) -> &mut Table<Track> {
        &mut self.in_use
    }

    pub fn all(&self) -> impl Iterator<Item = &Track> {
        self.in_use.values().chain(&self.parked)
    }

    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut Track> {
        self.in_use.values_mut().chain(&mut self.parked)
    }

    pub fn unpark(&mut self, url: &str) -> Option<Track> {
        self.parked.iter().position(|track| **track.url() == *url).map(|at| self.parked.remove(at))
    }

    pub fn park(&mut self, link: LinkId) {
        if let Some(track) = self.in_use.remove(link) {
            self.parked.drain(..usize::from(self.parked.len() >= MOST_PARKED));
            self.parked.push(track.parked());
        }
    }

    pub fn is_any_unclean(&self) -> bool {
        self.in_use.values().any(Track::is_unclean)
    }
}
