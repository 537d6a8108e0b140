//! A hole in a topic whose events are numbered one by one: how long to wait, whom to ask, and when to give up.

use super::replay::LONG_QUIET_MS;
use crate::api::Now;
use crate::protocol::custom::description::Setup;

/// An event that is only out of order arrives within this.
const REORDER_MS: u64 = 100;

/// The last rank that the app has had, and the first one after the hole that follows it.
pub(crate) type Hole = (u128, u128);

/// What the server was asked to replay.
#[derive(Clone, Copy)]
struct Resumed {
    from: u128,
    /// The newest rank that it had by then. A hole above this one has not been asked for.
    to: Option<u128>,
    /// It has sent something later than `from`, so what it left out is gone.
    is_answered: bool,
    /// It has said that it cannot.
    is_unserved: bool,
    /// The lowest rank that it has sent. That event may have been dropped for want of room, and is not gone.
    first: Option<u128>,
}

pub(super) enum Remedy {
    ReadPage,
    SubscribeAgain,
    /// Report the hole up to this rank as a gap.
    SkipTo(u128),
}

#[derive(Default)]
pub(super) struct Sequence {
    /// The newest rank that the server is known to have.
    head: Option<u128>,
    /// When to act on a hole that has events behind it.
    repair_at: Option<u64>,
    resumed: Option<Resumed>,
    /// The rank from which a resume has met only silence.
    silent_from: Option<u128>,
    /// The rank from which pages have been asked for in vain.
    paged_from: Option<u128>,
    is_paging: bool,
}

impl Sequence {
    pub fn head(&self) -> Option<u128> {
        self.head
    }

    pub fn is_repairing(&self) -> bool {
        self.repair_at.is_some()
    }

    pub fn forget_head(&mut self) {
        (self.head, self.repair_at) = (None, None);
    }

    /// `first_held` is the rank of the first event that has come ahead of its turn.
    pub fn hole(&self, last: u128, first_held: Option<u128>) -> Option<Hole> {
        let next = first_held.or(self.head.map(|head| head + 1))?;
        (next > last + 1).then_some((last, next))
    }

    /// The server has been asked for everything after this rank, or for no past at all.
    pub fn note_request(&mut self, from: Option<u128>) {
        self.resumed = from.map(|from| Resumed {
            from,
            to: self.head,
            is_answered: false,
            is_unserved: false,
            first: None,
        });
    }

    /// The request had no cursor, because this one was refused. A later one may still be good.
    pub fn note_refused(&mut self, refused: Option<u128>) {
        self.resumed.take_if(|resumed| Some(resumed.from) != refused);
    }

    /// The server says that it cannot resume from this rank. A later one may still be good.
    pub fn note_unserved(&mut self, asked: Option<u128>) {
        self.note_refused(asked);
        if let Some(resumed) = &mut self.resumed {
            (resumed.is_answered, resumed.is_unserved) = (true, true);
        }
    }

    pub fn note_head(&mut self, rank: Option<u128>) {
        self.head = rank.or(self.head);
        if let Some(resumed) = &mut self.resumed {
            resumed.to = self.head;
        }
    }

    /// `answers_request` says that it came on the socket after the subscribe had been confirmed.
    pub fn note_event(&mut self, rank: Option<u128>, answers_request: bool) {
        if let Some(resumed) = &mut self.resumed {
            resumed.is_answered |= answers_request;
            resumed.first = resumed.first.into_iter().chain(rank.filter(|_| answers_request)).min();
        }
        self.head = self.head.max(rank);
    }

    /// An event has filled a part of the hole, so the rest gets more time. A page's rest needs none.
    pub fn note_progress(&mut self, now: Now, is_paged: bool) {
        self.repair_at = self.repair_at.map(|_| now.after(if is_paged { 0 } else { REORDER_MS }));
    }

    /// Says whether events are held behind a hole. Returns whether that is a change.
    pub fn set_holding(&mut self, now: Now, is_holding: bool) -> bool {
        let has_changed = self.repair_at.is_some() != is_holding;
        self.repair_at = is_holding.then(|| self.repair_at.unwrap_or(now.after(REORDER_MS)));
        has_changed
    }

    fn request_for(&self, hole: Hole) -> Option<Resumed> {
        self.resumed.filter(|resumed| resumed.from == hole.0 && resumed.to > Some(hole.0))
    }

    /// Whether the replay that fills the hole may simply still be on its way.
    fn is_awaited(&self, setup: &Setup, hole: Hole) -> bool {
        setup.can_resume && self.request_for(hole).is_some_and(|resumed| !resumed.is_answered)
    }

    pub fn act_at(&self, setup: &Setup, hole: Hole, quiet_at: u64) -> u64 {
        let is_paging = self.is_paging && self.paged_from.is_none();
        let at = self.repair_at.filter(|_| !self.is_awaited(setup, hole));
        let is_unserved = self.request_for(hole).is_some_and(|resumed| resumed.is_unserved);
        at.unwrap_or(if is_paging || is_unserved { 0 } else { quiet_at + LONG_QUIET_MS })
    }

    pub fn remedy(&mut self, setup: &Setup, hole: Hole) -> Remedy {
        if setup.has_page && self.paged_from != Some(hole.0) {
            self.is_paging = true;
            return Remedy::ReadPage;
        }
        // Silence may be a dead socket's, so it is believed only the second time.
        let is_first_silence =
            self.is_awaited(setup, hole) && self.silent_from.replace(hole.0) != Some(hole.0);
        let gone_to = |resumed: Resumed| resumed.to.min(resumed.first.map(|first| first - 1).or(resumed.to));
        match self.request_for(hole).and_then(gone_to).filter(|gone_to| *gone_to > hole.0) {
            _ if !setup.can_resume => Remedy::SkipTo(hole.1),
            Some(gone_to) if !is_first_silence => Remedy::SkipTo(hole.1.min(gone_to + 1)),
            _ => Remedy::SubscribeAgain,
        }
    }

    /// A stream that is still where the page began has had all that pages can give.
    pub fn note_page_end(&mut self, after: u128, rank: Option<u128>, has_hole: bool) {
        self.paged_from = rank.filter(|rank| *rank == after || Some(*rank) == self.paged_from);
        self.is_paging &= has_hole;
    }
}
