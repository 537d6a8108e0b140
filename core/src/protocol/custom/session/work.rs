//! What a socket and its topics borrow while they act.

use super::lane::Lane;
use crate::collections::Table;
use crate::protocol::custom::description::Setup;
use crate::protocol::custom::recovery::Subscriber;
use crate::protocol::seam::{Context, LinkHandle};

/// What all of a client's sockets share.
pub(crate) struct Shared<'a> {
    pub cx: Context<'a>,
    pub setup: &'a Setup,
    pub subs: &'a mut Table<Subscriber>,
}

/// The same, with the socket that a topic is on.
pub(super) struct Work<'a> {
    pub cx: Context<'a>,
    pub setup: &'a Setup,
    pub subs: &'a mut Table<Subscriber>,
    pub lane: &'a mut Lane,
}

impl Shared<'_> {
    pub(super) fn on<'a>(&'a mut self, lane: &'a mut Lane) -> Work<'a> {
        Work { cx: self.cx.reborrow(), setup: self.setup, subs: self.subs, lane }
    }
}

impl Work<'_> {
    pub fn link(&mut self) -> LinkHandle<'_> {
        self.cx.link(self.lane.link())
    }

    pub fn want_cycle(&mut self) {
        self.lane.want_cycle(&mut self.cx);
    }

    pub fn bad_frame(&mut self, cause: &str) {
        self.cx.bad_frame(&self.setup.server, cause);
    }
}
