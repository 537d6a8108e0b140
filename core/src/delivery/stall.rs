//! Telling the app when one item holds its subscription up.

use super::consumer::{Consumer, Mode};
use super::inbox::{Inbox, State};
use crate::api::{Error, ErrorCode, Now, Token};
use crate::runtime::Io;

const LOOK_MS: u64 = 5000;
/// A stall is counted in looks, so that a device's sleep is only one of them.
const LOOKS: u8 = 6;
const LOOKS_WHEN_FULL: u8 = 2;

#[derive(Default)]
pub(super) struct StallWatch {
    /// The oldest item at the last look.
    first: Token,
    looks: u8,
    next_look: Option<u64>,
    is_stalled: bool,
}

impl StallWatch {
    /// Call when an item enters or leaves the buffer. Returns true if that needs a timer.
    pub fn start(&mut self, now: Now, first: Token) -> bool {
        let starts = self.next_look.is_none() && !self.is_stalled_at(first);
        if starts {
            *self = Self { first, next_look: Some(now.after(LOOK_MS)), ..Self::default() };
        }
        starts
    }

    pub fn is_stalled_at(&self, first: Token) -> bool {
        self.is_stalled && self.first == first
    }

    /// Reports each stall once. `is_over` says that the subscription is ending.
    pub fn look(
        &mut self,
        io: &mut Io,
        inbox: &Inbox,
        consumer: &Consumer,
        is_over: bool,
        name: Option<&str>,
    ) {
        const TIMER: &str = "a look for a stalled consumer";
        if self.next_look.take_if(|at| io.due(TIMER, *at)).is_none() || inbox.len() == 0 || is_over {
            return;
        }
        let is_running = inbox.get(inbox.first()).is_some_and(|entry| entry.state == State::Running);
        let held_by_app = (is_running || !consumer.is_waiting()).then_some(inbox.first());
        self.looks = if held_by_app == Some(self.first) { self.looks + 1 } else { 0 };
        self.first = held_by_app.unwrap_or(0);
        self.is_stalled = self.looks >= if inbox.is_nearly_full() { LOOKS_WHEN_FULL } else { LOOKS };
        if !self.is_stalled {
            io.due(TIMER, *self.next_look.insert(io.now().after(LOOK_MS)));
            return;
        }
        let cause = match consumer.mode() {
            Mode::Run => "its handler has not returned",
            Mode::Manual if is_running => "call ack() or discard() on every item, gaps and caughtUp too",
            _ => "the loop has not asked for the next item",
        };
        let name = name.map_or(String::from("a subscription"), |name| format!("{name:?}"));
        io.report(Error::because(ErrorCode::HandlerStalled, &(name + " is held up by one item"), cause));
    }
}
