use std::collections::VecDeque;

use super::inbox::{Inbox, State};
use super::{ItemKind, Offer, Token};
use crate::error::{Error, Result};
use crate::io::Io;
use crate::json::Fields;

/// How many items a binding may hold ahead of the app.
const BATCH_ITEMS: usize = 128;
const BATCH_BYTES: usize = 256 << 10;
/// Handlers that never really wait would starve a single-threaded host's sockets and timers.
const SLICE_MS: u64 = 8;

/// What a binding should do next for a subscription's consumer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Give the app this item from an earlier take.
    Start(Token),
    /// Take a batch of items and step again.
    Take,
    /// Drop the items taken and not started, and step again.
    Forget,
    /// Let the host's other work run, and step again.
    Yield,
    /// Step again after [`Action::Ready`](crate::Action::Ready).
    Wait,
    /// The subscription is closed.
    Done,
    /// The subscription has failed.
    Failed(Error),
}

impl Step {
    /// How a step crosses a language boundary: the token to start, or -1 to -5 for `Take` to `Done`.
    pub fn into_number(self) -> Result<i64> {
        Ok(match self {
            Self::Start(token) => token as i64,
            Self::Take => -1,
            Self::Forget => -2,
            Self::Yield => -3,
            Self::Wait => -4,
            Self::Done => -5,
            Self::Failed(error) => return Err(error),
        })
    }
}

/// What became of a started item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It was used.
    Ack,
    /// It is settled unused.
    Discard,
    /// Its handler threw this message. Run it again after a backoff, holding back only its key.
    Retry(String),
    /// Its handler threw this message. Start over from the first unacknowledged item.
    Replay(String),
    /// Its handler threw this message. Fail the subscription.
    Stop(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// An item is acknowledged as it is handed over.
    Auto,
    /// An item is acknowledged when the next is asked for.
    OnNext,
    Manual,
    Run,
}

/// A handler that is running, or waiting to run again.
struct Lane {
    token: Token,
    key: Option<u64>,
    /// Gaps and `caughtUp` speak of all that came before, so nothing runs beside them.
    alone: bool,
    retry_at: Option<u64>,
}

/// Decides which item the app gets next.
pub(crate) struct Consumer {
    pub(super) mode: Mode,
    /// Its handlers have been told to stop.
    pub(super) interrupted: bool,
    concurrency: usize,
    pub(super) max_attempts: u32,
    /// The journal's history should come first.
    pub(super) wants_history: bool,
    held: VecDeque<Token>,
    lanes: Vec<Lane>,
    /// The item that the next step acknowledges.
    pub(super) current: Option<Token>,
    must_forget: bool,
    pub(super) waiting: bool,
    slice_ends: Option<u64>,
}

impl Consumer {
    pub(super) fn read_ack(options: &mut Fields) -> Result<Option<Mode>> {
        options.take("ack").choice([("manual", Mode::Manual), ("onNext", Mode::OnNext)])
    }

    pub(super) fn read(mut options: Fields, ack: Option<Mode>, stored: bool) -> Result<Self> {
        let mode = match (options.take("run").flag(false)?, ack) {
            (true, _) => Mode::Run,
            (false, Some(mode)) => mode,
            (false, None) if !stored => Mode::Auto,
            (false, None) => {
                let problem = "must be \"manual\" or \"onNext\" to iterate a named subscription or results()";
                return Err(Error::invalid("ack", &[problem, "; or use run()"].concat()));
            }
        };
        let consumer = Self {
            mode,
            interrupted: false,
            concurrency: options.take("concurrency").integer(1, 4096)?.unwrap_or(1) as usize,
            max_attempts: options.take("maxAttempts").count(1, 5)? as u32,
            wants_history: options.take("replay").flag(false)?,
            held: VecDeque::new(),
            lanes: Vec::new(),
            current: None,
            must_forget: false,
            waiting: false,
            slice_ends: None,
        };
        options.finish()?;
        Ok(consumer)
    }

    pub(super) fn running(&self) -> usize {
        self.lanes.iter().filter(|lane| lane.retry_at.is_none()).count()
    }

    pub(super) fn holds_nothing(&self) -> bool {
        self.held.is_empty()
    }

    pub(super) fn has_due_retry(&self, io: &mut Io) -> bool {
        self.lanes.iter().filter_map(|lane| lane.retry_at).any(|at| io.due(at))
    }

    fn due_retry(&self, io: &Io) -> Option<usize> {
        self.lanes.iter().position(|lane| lane.retry_at.is_some_and(|at| at <= io.now.monotonic_ms))
    }

    pub(super) fn step(&mut self, io: &Io, inbox: &mut Inbox) -> Step {
        if std::mem::take(&mut self.must_forget) {
            return Step::Forget;
        }
        if let Some(lane) = self.due_retry(io) {
            let token = self.lanes[lane].token;
            if inbox.get(token).is_some_and(|entry| entry.state == State::Queued) {
                return Step::Take;
            }
            self.lanes[lane].retry_at = None;
            return Step::Start(token);
        }
        if self.lanes.len() >= self.concurrency || self.lanes.iter().any(|lane| lane.alone) {
            return Step::Wait;
        }
        let Some((position, lane)) = self.choose(inbox) else {
            if self.held.len() < BATCH_ITEMS.max(self.concurrency) && inbox.can_offer() {
                return Step::Take;
            }
            if self.lanes.is_empty() {
                self.slice_ends = None;
            }
            return Step::Wait;
        };
        if io.now.monotonic_ms >= *self.slice_ends.get_or_insert(io.now.after(SLICE_MS)) {
            self.slice_ends = None;
            return Step::Yield;
        }
        self.held.remove(position);
        let token = lane.token;
        match self.mode {
            Mode::Run => self.lanes.push(lane),
            Mode::OnNext => self.current = Some(token),
            Mode::Auto | Mode::Manual => {}
        }
        Step::Start(token)
    }

    /// The first held item that overtakes nothing which it must follow.
    fn choose(&self, inbox: &mut Inbox) -> Option<(usize, Lane)> {
        for (position, &token) in self.held.iter().enumerate() {
            let entry = inbox.get(token)?;
            let (key, alone) = (entry.key, entry.item.kind != ItemKind::Event);
            if alone && !self.lanes.is_empty() {
                return None;
            }
            if key.is_none() || self.lanes.iter().all(|lane| lane.key != key) {
                return Some((position, Lane { token, key, alone, retry_at: None }));
            }
        }
        None
    }

    pub(super) fn take(&mut self, io: &Io, inbox: &mut Inbox, one_by_one: bool) -> Vec<Offer> {
        if let Some(lane) = self.due_retry(io) {
            return inbox.offer(self.lanes[lane].token).into_iter().collect();
        }
        let most = if one_by_one { 1 } else { BATCH_ITEMS };
        let (mut offers, mut bytes) = (Vec::new(), 0);
        while offers.len() < most
            && bytes < BATCH_BYTES
            && let Some(offer) = inbox.offer_next()
        {
            bytes += offer.item.size();
            self.held.push_back(offer.token);
            offers.push(offer);
        }
        offers
    }

    pub(super) fn finish(&mut self, token: Token) {
        self.lanes.retain(|lane| lane.token != token);
    }

    pub(super) fn retry(&mut self, token: Token, at: u64) {
        for lane in self.lanes.iter_mut().filter(|lane| lane.token == token) {
            lane.retry_at = Some(at);
        }
    }

    /// Lets go of everything that is not running.
    pub(super) fn forget(&mut self) {
        self.lanes.retain(|lane| lane.retry_at.is_none());
        self.held.clear();
        self.must_forget = true;
    }
}
