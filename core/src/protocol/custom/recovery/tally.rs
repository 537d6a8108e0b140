//! The sum of a subscription's topics, kept up as each changes, so that no change has to visit them all.

use crate::collections::Table;
use crate::delivery::Progress;
use crate::protocol::custom::parts::ChannelId;

/// How one topic is doing.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Share {
    /// `caughtUp` must wait for it.
    pub is_behind: bool,
    /// The server keeps refusing it, so `caughtUp` names it and does not wait.
    pub is_refused: bool,
    /// Its server has answered something.
    pub has_answer: bool,
    pub is_throttled: bool,
    pub has_hole: bool,
    pub has_ended: bool,
}

#[derive(Default)]
pub(super) struct Tally {
    shares: Table<Share>,
    behind: usize,
    answered: usize,
    throttled: usize,
    holes: usize,
    ended: usize,
}

impl Tally {
    /// `None` takes the topic out. Returns whether anything has changed.
    pub fn set(&mut self, channel: ChannelId, share: Option<Share>) -> bool {
        let before = self.shares.get(channel).copied();
        match share {
            Some(share) => self.shares.insert(channel, share),
            None => _ = self.shares.remove(channel),
        }
        let (old, new) = (before.unwrap_or_default(), share.unwrap_or_default());
        let adjust =
            |total: &mut usize, old: bool, new: bool| *total = *total + usize::from(new) - usize::from(old);
        adjust(&mut self.behind, old.is_behind, new.is_behind);
        adjust(&mut self.answered, old.has_answer, new.has_answer);
        adjust(&mut self.throttled, old.is_throttled, new.is_throttled);
        adjust(&mut self.holes, old.has_hole, new.has_hole);
        adjust(&mut self.ended, old.has_ended, new.has_ended);
        before != share
    }

    pub fn is_caught_up(&self) -> bool {
        self.behind == 0 && (self.answered > 0 || self.shares.is_empty())
    }

    pub fn has_ended(&self) -> bool {
        self.ended > 0 && self.ended == self.shares.len()
    }

    pub fn is_refused(&self, channel: ChannelId) -> bool {
        self.shares.get(channel).is_some_and(|share| share.is_refused)
    }

    pub fn progress(&self) -> Progress {
        Progress {
            waiting: false,
            throttled: self.throttled > 0,
            holes: self.holes,
            is_one_stream: self.shares.len() == 1,
        }
    }
}
