//! An engine and its host: the one drain, the matching of answers to requests, and a consumer's loop.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::checks::{Checks, RUN_MS};
use super::host::Host;
use crate::api::{Action, Input, Now, Outcome, RequestId, Response, Result, SocketId, Step, SubId, Token};
use crate::collections::Table;
use crate::delivery::Offer;
use crate::engine::{Engine, Request};
use crate::protocol::Protocol;

/// What a request gives at once.
#[derive(Debug)]
pub enum Asked {
    /// Its answer. The waiter has been dropped.
    Answered(Response),
    /// The id with which to cancel it. The waiter gets the answer, perhaps before this is returned.
    Waiting(RequestId),
}

/// What a consumer should do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Give the app this item, which an earlier [`Taken`] has brought.
    Item(Token),
    /// Let the host's other work run, and ask again.
    Yield,
    /// Ask again after [`Action::Ready`], which may come before this is returned.
    Wait,
    /// The subscription is closed.
    Done,
}

impl Next {
    /// How it crosses a language boundary: the token, or -1 to yield, -2 to wait and -3 for done.
    pub fn to_number(self) -> i64 {
        match self {
            Self::Item(token) => token as i64,
            Self::Yield => -1,
            Self::Wait => -2,
            Self::Done => -3,
        }
    }
}

/// A change to the items that a consumer holds ahead of the app.
#[derive(Debug)]
pub struct Taken {
    /// Drop those that it holds already.
    pub forgets: bool,
    /// Hold these, by their tokens.
    pub offers: Vec<Offer>,
}

struct State<W> {
    engine: Engine,
    is_draining: bool,
    checks: Checks,
    waiters: Table<W>,
    last_request: RequestId,
}

/// An engine and its host.
///
/// A call changes the engine under a short lock, which fixes the order of inputs. Whoever finds no
/// drain under way then performs the queued actions, in order and unlocked. Any other call just
/// leaves its actions to that drainer.
pub struct Driver<H: Host> {
    host: H,
    state: Mutex<State<H::Waiter>>,
}

type Guard<'a, H> = MutexGuard<'a, State<<H as Host>::Waiter>>;

impl<H: Host> Driver<H> {
    /// Performs nothing until the first call, so that the host can be given the driver first.
    pub fn new(engine: Engine, host: H) -> Self {
        let state = State {
            engine,
            is_draining: false,
            checks: Checks::new(),
            waiters: Table::default(),
            last_request: 0,
        };
        Self { host, state: Mutex::new(state) }
    }

    /// The host.
    pub fn host(&self) -> &H {
        &self.host
    }

    fn lock(&self) -> Guard<'_, H> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// With `sub`, the change concerns only that subscription's consumer.
    fn enter<T>(&self, sub: Option<SubId>, change: impl FnOnce(&mut State<H::Waiter>, Now) -> T) -> T {
        let now = self.host.now();
        let mut state = self.lock();
        self.host.catch_up(&mut state.engine, now, sub);
        let result = change(&mut state, now);
        self.drain(state);
        result
    }

    fn drain<'a>(&'a self, mut state: Guard<'a, H>) {
        if std::mem::replace(&mut state.is_draining, true) {
            return;
        }
        // Another thread's panic may have left the engine half changed, and that must not be committed.
        while !self.state.is_poisoned()
            && let Some(action) = state.engine.poll_action()
        {
            match action {
                Action::Check { call, check } => {
                    if !state.checks.add(call, check) {
                        continue;
                    }
                    drop(state);
                    self.host.defer();
                }
                Action::Done { request, result } => {
                    let Some(waiter) = state.waiters.remove(request) else { continue };
                    drop(state);
                    self.host.answer(waiter, result);
                }
                action => {
                    drop(state);
                    self.host.perform(action);
                }
            }
            state = self.lock();
        }
        state.is_draining = false;
    }

    /// See [`Engine::handle`].
    pub fn handle(&self, input: Input) {
        self.enter(None, |state, now| state.engine.handle(now, input));
    }

    /// Handles several of a socket's inputs as one, so that the consumer wakes once for all of them.
    pub fn handle_all(&self, inputs: impl IntoIterator<Item = Input>) {
        let now = self.host.now();
        let mut state = self.lock();
        self.host.catch_up_for_frames(&mut state.engine, now);
        inputs.into_iter().for_each(|input| state.engine.handle(now, input));
        self.drain(state);
    }

    /// Makes a request. An answer that does not come at once goes to the waiter, if there is one.
    pub fn request<P: Protocol>(&self, request: Request<P>, mut waiter: Option<H::Waiter>) -> Result<Asked> {
        // A waiter that is not needed is dropped after the lock, since dropping it may run the app's code.
        self.enter(None, |state, now| {
            state.last_request += 1;
            let id = state.last_request;
            if let Some(response) = state.engine.request(now, id, request)? {
                return Ok(Asked::Answered(response));
            }
            waiter.take().into_iter().for_each(|waiter| state.waiters.insert(id, waiter));
            Ok(Asked::Waiting(id))
        })
    }

    /// Takes everyone who still waits for an answer, for a host that will not ask the engine again.
    pub fn take_waiters(&self) -> Vec<H::Waiter> {
        let mut waiters = std::mem::take(&mut self.lock().waiters);
        waiters.ids().into_iter().filter_map(|id| waiters.remove(id)).collect()
    }

    /// What a subscription's consumer should do next. It fails when the subscription has failed.
    ///
    /// Items cross in batches, ahead of their turns. `hold` gets those, with no lock held, and may
    /// call [`Driver::set_key`] for them.
    pub fn next(&self, sub: SubId, mut hold: impl FnMut(Taken)) -> Result<Next> {
        loop {
            let mut offers = Vec::new();
            let step = self.enter(Some(sub), |state, now| {
                let step = state.engine.step(now, sub);
                if step == Step::Take {
                    offers = state.engine.take(sub);
                } else if let Step::Start(token) = step {
                    self.host.started(sub, token);
                }
                step
            });
            match step {
                Step::Take | Step::Forget => hold(Taken { forgets: step == Step::Forget, offers }),
                Step::Start(token) => return Ok(Next::Item(token)),
                Step::Yield => return Ok(Next::Yield),
                Step::Wait => return Ok(Next::Wait),
                Step::Done => return Ok(Next::Done),
                Step::Failed(error) => return Err(error),
            }
        }
    }

    /// See [`Engine::hide_secrets`].
    pub fn hide_secrets(&self, socket: SocketId, text: String) -> Option<String> {
        self.lock().engine.hide_secrets(socket, text)
    }

    /// See [`Engine::set_key`].
    pub fn set_key(&self, sub: SubId, token: Token, key: &str) {
        self.lock().engine.set_key(sub, token, key);
    }

    /// See [`Engine::settle`].
    pub fn settle(&self, sub: SubId, token: Token, outcome: &Outcome) {
        self.enter(Some(sub), |state, now| state.engine.settle(now, sub, token, outcome));
    }

    /// Checks signatures for one slice of time, after [`Host::defer`].
    pub fn run_checks(&self) {
        let mut first_started = None;
        loop {
            let started = self.host.now().monotonic_ms;
            let mut state = self.lock();
            if state.checks.end_if_empty() {
                return;
            }
            let has_time = started <= first_started.get_or_insert(started).saturating_add(RUN_MS);
            let next = has_time.then(|| state.checks.take()).flatten();
            drop(state);
            let Some((call, mut check, run_length)) = next else { return self.host.defer() };
            let verdicts = check.run(run_length);
            let took_ms = self.host.now().monotonic_ms.saturating_sub(started);
            self.lock().checks.note_run(took_ms, verdicts.is_none());
            match verdicts {
                None => _ = self.lock().checks.add(call, check),
                Some(valid) => self.handle(Input::Checked { call, valid }),
            }
        }
    }
}
