//! Which item the app gets next.

use std::collections::VecDeque;
use std::sync::Arc;

use super::inbox::{Inbox, State};
use super::offer::Offer;
use crate::api::{Ack, ConsumeOptions, Error, ItemKind, Now, Result, Step, Token};
use crate::runtime::{Io, check};
use crate::storage::Checkpoint;

/// How many items a binding may hold ahead of the app.
const BATCH_ITEMS: usize = 128;
const BATCH_BYTES: usize = 256 << 10;
/// Handlers that never really wait would starve a single-threaded host's sockets and timers.
const SLICE_MS: u64 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// An item is acknowledged as it is handed over.
    Auto,
    /// An item is acknowledged when the next is asked for.
    OnNext,
    /// The app acknowledges each item.
    Manual,
    /// An item is acknowledged when its handler returns.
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

pub(super) struct Consumer {
    mode: Mode,
    concurrency: usize,
    max_attempts: u32,
    /// The journal's history should come first.
    wants_history: bool,
    /// The items that it has taken and not started.
    held: VecDeque<Token>,
    lanes: Vec<Lane>,
    /// The item that the next step acknowledges.
    current: Option<Token>,
    /// The checkpoint of the item that it took last.
    last_checkpoint: Option<Arc<Checkpoint>>,
    must_forget: bool,
    is_waiting: bool,
    is_interrupted: bool,
    slice_ends: Option<u64>,
}

impl Consumer {
    pub fn new(options: &ConsumeOptions, ack: Option<Ack>, is_stored: bool) -> Result<Self> {
        let mode = match ack {
            _ if options.run => Mode::Run,
            Some(Ack::Manual) => Mode::Manual,
            Some(Ack::OnNext) => Mode::OnNext,
            None if !is_stored => Mode::Auto,
            None => {
                let problem = "must be \"manual\" or \"onNext\" to iterate a named subscription or results()";
                return Err(Error::invalid("ack", &[problem, "; or use run()"].concat()));
            }
        };
        Ok(Self {
            mode,
            concurrency: check::within("concurrency", options.concurrency, 1, 4096)?.unwrap_or(1) as usize,
            max_attempts: check::count("maxAttempts", options.max_attempts, 1, 5)? as u32,
            wants_history: options.replay,
            held: VecDeque::new(),
            lanes: Vec::new(),
            current: None,
            last_checkpoint: None,
            must_forget: false,
            is_waiting: false,
            is_interrupted: false,
            slice_ends: None,
        })
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn max_attempts(&self) -> u32 {
        self.max_attempts
    }

    pub fn wants_history(&self) -> bool {
        self.wants_history
    }

    pub fn take_current(&mut self) -> Option<Token> {
        self.current.take()
    }

    pub fn is_waiting(&self) -> bool {
        self.is_waiting
    }

    pub fn wait(&mut self) {
        self.is_waiting = true;
    }

    /// Returns whether it was waiting.
    pub fn end_wait(&mut self) -> bool {
        std::mem::take(&mut self.is_waiting)
    }

    /// Whether it has handlers, and those have been told to stop.
    pub fn is_interrupted(&self) -> bool {
        self.is_interrupted
    }

    pub fn interrupt(&mut self) {
        self.is_interrupted = self.mode == Mode::Run;
    }

    pub fn running(&self) -> usize {
        self.lanes.iter().filter(|lane| lane.retry_at.is_none()).count()
    }

    pub fn holds_nothing(&self) -> bool {
        self.held.is_empty()
    }

    pub fn has_due_retry(&self, io: &mut Io) -> bool {
        // Each lane is asked, so that one which is due does not keep the others' timers from being set.
        let is_due = |at: &u64| io.due("another try of a handler", *at);
        self.lanes.iter().filter_map(|lane| lane.retry_at).filter(is_due).count() > 0
    }

    fn due_retry(&self, now: Now) -> Option<usize> {
        self.lanes.iter().position(|lane| lane.retry_at.is_some_and(|at| at <= now.monotonic_ms))
    }

    pub fn step(&mut self, now: Now, inbox: &mut Inbox, gate: Token) -> Step {
        if std::mem::take(&mut self.must_forget) {
            return Step::Forget;
        }
        if let Some(lane) = self.due_retry(now) {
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
            // Nothing overtakes a gap or `caughtUp`, and those behind it can be joined only while they are queued.
            let is_barred = self
                .held
                .iter()
                .filter_map(|token| inbox.get(*token))
                .any(|entry| entry.item.kind != ItemKind::Event);
            if !is_barred && self.held.len() < BATCH_ITEMS.max(self.concurrency) && inbox.can_offer(gate) {
                return Step::Take;
            }
            if self.lanes.is_empty() {
                self.slice_ends = None;
            }
            return Step::Wait;
        };
        if now.monotonic_ms >= *self.slice_ends.get_or_insert(now.after(SLICE_MS)) {
            self.slice_ends = None;
            return Step::Yield;
        }
        self.held.remove(position);
        self.start(lane.token, lane.key, lane.alone);
        Step::Start(lane.token)
    }

    pub fn start(&mut self, token: Token, key: Option<u64>, alone: bool) {
        match self.mode {
            Mode::Run => self.lanes.push(Lane { token, key, alone, retry_at: None }),
            Mode::OnNext => self.current = Some(token),
            Mode::Auto | Mode::Manual => {}
        }
    }

    /// The first held item that overtakes nothing which it must follow.
    fn choose(&self, inbox: &Inbox) -> Option<(usize, Lane)> {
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

    pub fn take(&mut self, now: Now, inbox: &mut Inbox, gate: Token, one_by_one: bool) -> Vec<Offer> {
        let mut offers = match self.due_retry(now) {
            Some(lane) => inbox.offer(self.lanes[lane].token).into_iter().collect(),
            None => self.take_new(inbox, gate, if one_by_one { 1 } else { BATCH_ITEMS }),
        };
        for offer in &mut offers {
            offer.previous = self.last_checkpoint.replace(offer.checkpoint.clone());
        }
        offers
    }

    fn take_new(&mut self, inbox: &mut Inbox, gate: Token, most: usize) -> Vec<Offer> {
        let (mut offers, mut bytes) = (Vec::new(), 0);
        while offers.len() < most
            && bytes < BATCH_BYTES
            && let Some(offer) = inbox.offer_next(gate)
        {
            bytes += offer.item.size();
            self.held.push_back(offer.token);
            offers.push(offer);
        }
        offers
    }

    pub fn finish(&mut self, token: Token) {
        self.lanes.retain(|lane| lane.token != token);
    }

    pub fn retry(&mut self, token: Token, at: u64) {
        for lane in self.lanes.iter_mut().filter(|lane| lane.token == token) {
            lane.retry_at = Some(at);
        }
    }

    /// Lets go of everything that is not running.
    pub fn forget(&mut self) {
        self.lanes.retain(|lane| lane.retry_at.is_none());
        self.held.clear();
        self.must_forget = true;
    }
}
