//! The engine's one way out: to the host, and to the other owners that a change concerns.

use super::secrets::Secrets;
use std::collections::VecDeque;

use fastrand::Rng;

use super::owner::Owner;
use super::reports::Causes;
use super::settings::Settings;
use crate::api::{Action, Call, CallId, Error, LogEntry, Now, RequestId, Response, Result, SocketId, Target};
use crate::collections::{Index, Table};

/// A monotonic time that an owner waits for, and what for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Deadline {
    pub name: &'static str,
    pub at: u64,
    /// It has passed, and counts once the host's timer has fired.
    pub needs_turn: bool,
}

/// The time, the settings, the randomness and the outgoing actions.
pub(crate) struct Io {
    now: Now,
    settings: Settings,
    random: Rng,
    actions: VecDeque<Action>,
    awake: Index,
    /// The earliest deadline that the running owner has asked about and not reached.
    awaited: Option<Deadline>,
    /// Who gets the news of each socket, and the answer to each call.
    owners: Table<Owner>,
    /// The latest input was the host's timer, so the host's other work has had its turn.
    woke_by_timer: bool,
    /// Set when reports go to the platform's log, which gets each cause once.
    logged: Option<Causes>,
    secrets: Secrets,
    last_id: u32,
}

impl Io {
    pub fn new(now: Now, seed: u64, settings: Settings) -> Self {
        Self {
            now,
            random: Rng::with_seed(settings.retry.seed().unwrap_or(seed)),
            actions: VecDeque::new(),
            awake: Index::default(),
            awaited: None,
            owners: Table::default(),
            woke_by_timer: false,
            logged: settings.logs_errors.then(Causes::default),
            secrets: Secrets::default(),
            last_id: 0,
            settings,
        }
    }

    pub fn now(&self) -> Now {
        self.now
    }

    /// Threads read the clock before they take turns, so times can arrive slightly out of order.
    pub fn set_time(&mut self, now: Now, woke_by_timer: bool) {
        self.now = Now { monotonic_ms: now.monotonic_ms.max(self.now.monotonic_ms), ..now };
        self.woke_by_timer = woke_by_timer;
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn random(&mut self) -> &mut Rng {
        &mut self.random
    }

    /// The wait after so many failures in a row.
    pub fn backoff_ms(&mut self, failures: u32) -> u64 {
        self.settings.retry.delay_ms(failures, &mut self.random)
    }

    pub fn fresh_id(&mut self) -> u32 {
        self.last_id = self.last_id.wrapping_add(1);
        self.last_id
    }

    pub fn act(&mut self, action: Action) {
        self.actions.push_back(action);
    }

    pub fn next_action(&mut self) -> Option<Action> {
        let mut action = self.actions.pop_front()?;
        self.secrets.hide_in_action(&mut action);
        Some(action)
    }

    pub fn secrets(&mut self) -> &mut Secrets {
        &mut self.secrets
    }

    /// The entry is made only if the app has a log.
    pub fn log(&mut self, entry: impl FnOnce() -> LogEntry) {
        if self.settings.has_log {
            self.add_to_log(entry());
        }
    }

    fn add_to_log(&mut self, entry: LogEntry) {
        self.act(Action::Log(Box::new(LogEntry { at: self.now.wall_ms, ..entry })));
    }

    /// An id under which the host will tell this owner something.
    pub fn expect(&mut self, owner: Owner) -> u32 {
        let id = self.fresh_id();
        self.owners.insert(id, owner);
        id
    }

    pub fn dial(&mut self, owner: Owner, target: Target) -> SocketId {
        let socket = self.expect(owner);
        self.act(Action::Dial { socket, target });
        socket
    }

    /// Whatever the socket still sends finds no owner.
    pub fn hang_up(&mut self, socket: SocketId) {
        self.owners.remove(socket);
        self.act(Action::Close { socket });
    }

    pub fn owner_of(&self, socket: SocketId) -> Option<Owner> {
        self.owners.get(socket).copied()
    }

    pub fn call(&mut self, owner: Owner, request: Call) -> CallId {
        let call = self.expect(owner);
        self.act(Action::Call { call, request });
        call
    }

    pub fn abort(&mut self, call: CallId) {
        self.owners.remove(call);
        self.act(Action::Abort { call });
    }

    /// Who is waiting for this answer. Nobody is for a second one, or after an abort.
    pub fn take_caller(&mut self, call: CallId) -> Option<Owner> {
        self.owners.remove(call)
    }

    pub fn report(&mut self, error: Error) {
        if self.logged.as_mut().is_none_or(|logged| logged.is_new(&error)) {
            self.act(Action::Report(error));
        }
    }

    pub fn answer(&mut self, request: RequestId, result: Result<Response>) {
        self.act(Action::Done { request, result });
    }

    /// Makes the owner run before the engine returns to the host.
    pub fn wake(&mut self, owner: Owner) {
        self.awake.insert(owner.key(), 0);
    }

    pub fn is_anyone_awake(&self) -> bool {
        !self.awake.is_empty()
    }

    pub fn next_awake(&mut self) -> Option<Owner> {
        self.awake.pop_first().map(|(key, _)| Owner::from_key(key))
    }

    /// Whether a deadline has passed. If not, asking sets the running owner's timer, so none can be forgotten.
    pub fn due(&mut self, name: &'static str, at: u64) -> bool {
        let has_passed = at <= self.now.monotonic_ms;
        if !has_passed {
            self.wait_for(Deadline { name, at, needs_turn: false });
        }
        has_passed
    }

    /// Like [`Io::due`], for an answer that cannot arrive while the app keeps the host's thread busy.
    pub fn due_after_a_turn(&mut self, name: &'static str, at: u64) -> bool {
        let has_passed = at <= self.now.monotonic_ms && self.woke_by_timer;
        if !has_passed {
            self.wait_for(Deadline { name, at, needs_turn: at <= self.now.monotonic_ms });
        }
        has_passed
    }

    fn wait_for(&mut self, deadline: Deadline) {
        if self.awaited.is_none_or(|earliest| deadline.at < earliest.at) {
            self.awaited = Some(deadline);
        }
    }

    pub fn replace_awaited(&mut self, deadline: Option<Deadline>) -> Option<Deadline> {
        std::mem::replace(&mut self.awaited, deadline)
    }
}
