//! All of a client's links, and what the app and the device say to all of them at once.

use super::contract::LinkOptions;
use std::sync::Arc;

use super::link::Link;
use crate::api::{ConnectionState, Error, Signal};
use crate::collections::Table;
use crate::runtime::{Io, LinkId, Owner};

#[derive(Default)]
pub(crate) struct Links {
    links: Table<Link>,
    /// Reconnects of links that are gone.
    past_reconnects: u64,
    /// Why the link that went last had given up. It keeps the status `failed` while there is no other.
    past_failure: Option<Error>,
    is_paused: bool,
    is_offline: bool,
}

impl Links {
    pub fn add(&mut self, io: &mut Io, server: Arc<str>, options: LinkOptions) -> LinkId {
        let id = io.fresh_id();
        let mut link = Link::new(id, server, options, self.is_paused);
        link.set_offline(self.is_offline);
        self.links.insert(id, link);
        self.past_failure = None;
        io.wake(Owner::Link(id));
        id
    }

    pub fn remove(&mut self, io: &mut Io, id: LinkId) {
        if let Some(mut link) = self.links.remove(id) {
            self.past_reconnects += link.reconnects();
            self.past_failure = link.failure().cloned();
            link.cycle(io, 0);
            io.wake(Owner::Link(id));
        }
    }

    pub fn remove_all(&mut self, io: &mut Io) {
        self.links.ids().into_iter().for_each(|id| self.remove(io, id));
    }

    pub fn get(&self, id: LinkId) -> Option<&Link> {
        self.links.get(id)
    }

    pub fn get_mut(&mut self, id: LinkId) -> Option<&mut Link> {
        self.links.get_mut(id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Link> {
        self.links.values()
    }

    pub fn healthiest(&self) -> Option<&Link> {
        self.iter().max_by_key(|link| link.state())
    }

    /// The state of the healthiest link.
    pub fn state(&self) -> ConnectionState {
        match self.healthiest() {
            _ if self.is_paused => ConnectionState::Paused,
            Some(link) => link.state(),
            None if self.past_failure.is_some() => ConnectionState::Failed,
            None => ConnectionState::Idle,
        }
    }

    pub fn past_failure(&self) -> Option<&Error> {
        self.past_failure.as_ref()
    }

    pub fn reconnects(&self) -> u64 {
        self.past_reconnects + self.iter().map(Link::reconnects).sum::<u64>()
    }

    pub fn is_paused(&self) -> bool {
        self.is_paused
    }

    pub fn set_paused(&mut self, io: &mut Io, is_paused: bool) {
        self.is_paused = is_paused;
        self.past_failure.take_if(|_| !is_paused);
        self.links.values_mut().for_each(|link| link.set_paused_by_app(io, is_paused));
        io.wake(Owner::Status);
        io.wake(Owner::Diagnosis);
    }

    pub fn handle_signal(&mut self, io: &mut Io, signal: Signal) {
        let was_offline = self.is_offline && signal == Signal::Online;
        if matches!(signal, Signal::Offline | Signal::Online) {
            self.is_offline = signal == Signal::Offline;
        }
        for link in self.links.values_mut() {
            link.set_offline(self.is_offline);
            if matches!(signal, Signal::Online | Signal::Foreground) {
                link.recheck(io, was_offline);
            }
        }
    }
}
