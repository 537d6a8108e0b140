//! One call for a background job: catch up, send the outbox and commit, by a deadline.

use std::sync::Arc;
use std::sync::mpsc::channel;
use std::thread;
use std::time::{Duration, Instant};

use restitch_core::{ConnectionState, Error, ErrorCode, Response};

use crate::asker::{Asker, LOOK_INTERVAL};
use crate::background::Background;
use crate::foreign::NativeSyncWaiter;
use crate::host::{Parts, locked};
use crate::records::NativeRequest;

/// The last commit gets a fifth of the time, up to this much.
const LONGEST_COMMIT: Duration = Duration::from_secs(2);
const LONGEST_SYNC: Duration = Duration::from_secs(365 * 24 * 3600);

/// How far a sync came.
#[derive(Clone, Copy, Debug, PartialEq, Eq, uniffi::Record)]
pub struct NativeSynced {
    /// Every open subscription has had all that its servers had, and no server was out of reach.
    pub caught_up: bool,
    /// How many writes still wait in the outbox.
    pub unsent: u32,
}

pub(crate) struct Sync {
    asker: Asker,
    closes: bool,
    /// When to stop waiting for servers.
    give_up_at: Instant,
    deadline: Instant,
}

impl Sync {
    pub fn new(asker: Asker, timeout: Duration, closes: bool) -> Self {
        let deadline = Instant::now() + timeout.min(LONGEST_SYNC);
        Self { asker, closes, give_up_at: deadline - (timeout / 5).min(LONGEST_COMMIT), deadline }
    }

    /// Blocks until it has told the waiter. The caller has told the background policy to stay awake.
    pub fn run(&self, waiter: &dyn NativeSyncWaiter) {
        let _ = match self.sync_and_end() {
            Ok(synced) => waiter.done(synced),
            Err(fault) => waiter.failed(fault),
        };
    }

    fn parts(&self) -> Result<Arc<Parts>, Error> {
        self.asker.parts().ok_or_else(Error::closed)
    }

    fn must_give_up(&self) -> bool {
        Instant::now() >= self.give_up_at || self.parts().is_ok_and(|parts| parts.background.is_out_of_time())
    }

    fn sync_and_end(&self) -> Result<NativeSynced, Error> {
        let synced = self.sync();
        let ended = if self.closes { self.close() } else { self.commit_and_rest() };
        synced.and_then(|synced| ended.map(|()| synced))
    }

    fn sync(&self) -> Result<NativeSynced, Error> {
        self.await_review(&self.parts()?.background, self.give_up_at);
        while self.parts()?.background.is_resting() {
            if self.must_give_up() {
                return Err(Error::new(ErrorCode::StoreLocked, "another process has kept the store open"));
            }
            thread::sleep(LOOK_INTERVAL);
        }
        self.parts()?.background.note_app_paused(false);
        self.asker.ask(NativeRequest::Resume)?;
        let unsent = self.send_outbox()?;
        Ok(NativeSynced { caught_up: self.catch_up()?, unsent })
    }

    fn send_outbox(&self) -> Result<u32, Error> {
        let mut list = match self
            .asker
            .ask_until(NativeRequest::ListOutbox { after: None }, || Instant::now() >= self.deadline)
        {
            Ok(Response::Listed(list)) => list,
            // The protocol has no outbox.
            Ok(_) | Err(Error { code: ErrorCode::InvalidState, .. }) => return Ok(0),
            Err(error) => return Err(error),
        };
        while !list.writes.is_empty() {
            let after = Some(list.version);
            match self.asker.ask_until(NativeRequest::ListOutbox { after }, || self.must_give_up()) {
                Ok(Response::Listed(next)) => list = next,
                Ok(_) | Err(Error { code: ErrorCode::Timeout, .. }) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(list.writes.len() as u32)
    }

    fn catch_up(&self) -> Result<bool, Error> {
        let subs = locked(&self.parts()?.subs).clone();
        let mut is_whole = true;
        for sub in subs {
            let answer = self.asker.ask_until(NativeRequest::CaughtUp { sub }, || self.must_give_up());
            is_whole &= answer.is_ok() || !locked(&self.parts()?.subs).contains(&sub);
        }
        // `caughtUp` does not wait for a server that is out of reach.
        loop {
            let status = locked(&self.parts()?.status).clone();
            let has = |state| status.servers.iter().any(|server| server.state == state);
            let is_busy = has(ConnectionState::Connecting)
                || has(ConnectionState::Reconnecting)
                || status.catch_up.behind + status.catch_up.holes > 0;
            if !is_whole
                || has(ConnectionState::Failed)
                || has(ConnectionState::Paused)
                || is_busy && self.must_give_up()
            {
                return Ok(false);
            } else if !is_busy {
                return Ok(true);
            }
            thread::sleep(LOOK_INTERVAL);
        }
    }

    fn close(&self) -> Result<(), Error> {
        self.parts()?.background.unlock_at_close();
        let drain = self.deadline.saturating_duration_since(Instant::now()).min(LONGEST_COMMIT) / 2;
        let close = NativeRequest::Close { drain_ms: Some(drain.as_millis() as u64) };
        self.asker.ask_until(close, || Instant::now() >= self.deadline).map(drop)
    }

    /// A client that is in the background goes back to rest. Any other commits on its own.
    fn commit_and_rest(&self) -> Result<(), Error> {
        let parts = self.parts()?;
        parts.background.end_sync();
        self.await_review(&parts.background, self.deadline);
        Ok(())
    }

    fn await_review(&self, background: &Background, until: Instant) {
        let (reviewed, wait) = channel();
        background.after_review(move || _ = reviewed.send(()));
        let _ = wait.recv_timeout(until.saturating_duration_since(Instant::now()));
    }
}
