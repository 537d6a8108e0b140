//! Carries out an engine's actions on a host, from any thread and under re-entrant calls.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::delivery::{Offer, Outcome, Step, Token};
use crate::engine::Engine;
use crate::error::Error;
use crate::io::{Action, CallId, Check, Input, RequestId, SubId};
use crate::time::Now;

/// Signature checks give the host's thread back within 8 ms: runs aim at this much, and no run
/// starts later than this into a slice.
const RUN_MS: u64 = 3;
const LONGEST_RUN: usize = 64;

/// A run that ended with its batch was shorter than allowed, so its speed proves nothing.
fn next_run_length(length: usize, took_ms: u64, was_full: bool) -> usize {
    if took_ms > RUN_MS + 1 {
        (length * 3 / 4).max(1)
    } else if took_ms < RUN_MS && was_full {
        (length + 1).min(LONGEST_RUN)
    } else {
        length
    }
}

/// What a platform lends to restitch. The driver never holds a lock while it calls these, and
/// never makes two `perform` calls at once, so they may call straight back into the driver.
pub trait Host {
    /// Reads both clocks.
    fn now(&self) -> Now;
    /// Does one thing, without blocking. It never gets [`Action::Check`].
    fn perform(&self, action: Action);
    /// Asks for a call to [`Driver::run_checks`] soon, after waiting I/O has had its turn.
    fn defer(&self);
}

struct State {
    engine: Engine,
    draining: bool,
    checks: Vec<(CallId, Box<dyn Check>)>,
    /// A call to `run_checks` is promised or under way.
    checking: bool,
    /// How many signatures this device checks in [`RUN_MS`].
    run_length: usize,
}

/// An engine and its host.
///
/// A call changes the engine under a short lock, which fixes the order of inputs. Whoever finds no
/// drain under way then performs the queued actions, in order and unlocked; any other call just
/// leaves its actions to that drainer.
pub struct Driver<H: Host> {
    host: H,
    state: Mutex<State>,
}

impl<H: Host> Driver<H> {
    /// Performs nothing until the first call, so that the host can be given the driver first.
    pub fn new(engine: Engine, host: H) -> Self {
        let state = State { engine, draining: false, checks: Vec::new(), checking: false, run_length: 4 };
        Self { host, state: Mutex::new(state) }
    }

    /// The host.
    pub fn host(&self) -> &H {
        &self.host
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn enter<T>(&self, change: impl FnOnce(&mut Engine, Now) -> T) -> T {
        let now = self.host.now();
        let mut state = self.lock();
        let result = change(&mut state.engine, now);
        self.drain(state);
        result
    }

    fn drain<'a>(&'a self, mut state: MutexGuard<'a, State>) {
        if std::mem::replace(&mut state.draining, true) {
            return;
        }
        // Another thread's panic may have left the engine half changed, and that must not be committed.
        while !self.state.is_poisoned()
            && let Some(action) = state.engine.poll_action()
        {
            if let Action::Abort { call } = action {
                state.checks.retain(|(waiting, _)| *waiting != call);
            }
            if let Action::Check { call, check } = action {
                state.checks.push((call, check));
                if std::mem::replace(&mut state.checking, true) {
                    continue;
                }
                drop(state);
                self.host.defer();
            } else {
                drop(state);
                self.host.perform(action);
            }
            state = self.lock();
        }
        state.draining = false;
    }

    /// See [`Engine::handle`].
    pub fn handle(&self, input: Input) {
        self.enter(|engine, now| engine.handle(now, input));
    }

    /// Handles several inputs as one, so that the consumer wakes once for all of them.
    pub fn handle_all(&self, inputs: impl IntoIterator<Item = Input>) {
        self.enter(|engine, now| inputs.into_iter().for_each(|input| engine.handle(now, input)));
    }

    /// See [`Engine::request`]. The answer may come before this returns.
    pub fn request(&self, id: RequestId, name: &str, args: &str) -> Result<Option<String>, Error> {
        self.enter(|engine, now| engine.request(now, id, name, args))
    }

    /// See [`Engine::step`]. After [`Step::Wait`], the `Ready` may come before this returns.
    pub fn step(&self, sub: SubId) -> Step {
        self.enter(|engine, now| engine.step(now, sub))
    }

    /// See [`Engine::take`].
    pub fn take(&self, sub: SubId) -> Vec<Offer> {
        self.lock().engine.take(sub)
    }

    /// See [`Engine::set_key`].
    pub fn set_key(&self, sub: SubId, token: Token, key: &str) {
        self.lock().engine.set_key(sub, token, key);
    }

    /// See [`Engine::settle`].
    pub fn settle(&self, sub: SubId, token: Token, outcome: &Outcome) {
        self.enter(|engine, now| engine.settle(now, sub, token, outcome));
    }

    /// Checks signatures for one slice of time, after [`Host::defer`].
    pub fn run_checks(&self) {
        let mut first_started = None;
        loop {
            let started = self.host.now().monotonic_ms;
            let mut state = self.lock();
            if state.checks.is_empty() {
                state.checking = false;
                return;
            }
            if started > first_started.get_or_insert(started).saturating_add(RUN_MS) {
                drop(state);
                return self.host.defer();
            }
            let ((call, mut check), run_length) = (state.checks.remove(0), state.run_length);
            drop(state);

            let verdicts = check.run(run_length);
            let took = self.host.now().monotonic_ms.saturating_sub(started);
            let mut state = self.lock();
            state.run_length = next_run_length(run_length, took, verdicts.is_none());
            match verdicts {
                None => state.checks.push((call, check)),
                Some(valid) => {
                    drop(state);
                    self.handle(Input::Checked { call, valid });
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_grows_slowly_while_it_is_quick_and_shrinks_fast_when_it_is_slow() {
        assert_eq!([2, 3, 4, 5].map(|took_ms| next_run_length(20, took_ms, true)), [21, 20, 20, 15]);
        assert_eq!(next_run_length(20, 0, false), 20);
        assert_eq!((next_run_length(1, 9, true), next_run_length(LONGEST_RUN, 0, true)), (1, LONGEST_RUN));
    }
}
