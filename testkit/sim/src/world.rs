//! One client, its host and everything around it.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use crate::Engine;
use restitch_bridge::{function_name, reply, to_json};
use restitch_core::{Action, Call, CallId, Error, Input, Now, Outcome, RequestId, Signal, SocketId};
use serde_json::{Value, json};

use crate::app::{Sub, Subscriber};
use crate::clock::{Clock, Monotonic};
use crate::network::{Network, Packet, Server, Socket};
use crate::queue::Queue;
use crate::store::Store;

/// One of the engine's constructors, such as `Engine::nostr`.
pub type Build = fn(Now, u64, &str) -> Result<Engine, Error>;
type Script<S> = Box<dyn FnOnce(&mut World<S>)>;

/// A call by the app, whose answer [`World::answer`] gives once there is one.
#[derive(Clone, Copy, Debug)]
pub struct Pending {
    pub id: RequestId,
}

/// What the client's process has to do. It waits while the device sleeps, and dies in a crash.
pub(crate) enum Task {
    Input(Input),
    Socket(Socket, Input),
    Store(CallId, Call),
    Step(Sub),
    Finish(Sub, usize, Option<Outcome>),
}

/// What the engine told the host, with the time of each.
#[derive(Default)]
pub struct Log {
    pub reports: Vec<(u64, Error)>,
    pub statuses: Vec<(u64, String)>,
    /// What the `log` option got, as JSON.
    pub entries: Vec<String>,
    /// Each callback or fetch: its name and argument.
    pub calls: Vec<(u64, &'static str, String)>,
    pub aborts: Vec<u64>,
    pub timers: Vec<u64>,
    pub crashes: Vec<u64>,
    /// When each run began, by the true time and by the device's wall clock.
    pub starts: Vec<(u64, u64)>,
}

pub struct World<S> {
    pub server: S,
    pub net: Network,
    pub store: Store,
    pub clock: Clock,
    pub log: Log,
    pub subs: Vec<Subscriber>,
    /// The options of `connect`, used again after a restart.
    pub options: Value,
    /// How long the process stays dead after the store's crash point.
    pub restart_ms: u64,
    /// How long a batch of signature checks takes.
    pub check_ms: u64,
    /// A run that takes more steps than this is spinning.
    pub steps_left: u64,
    /// How many restarts there have been.
    pub run: u32,
    pub(crate) engine: Option<Engine>,
    build: Build,
    scripts: Queue<Script<S>>,
    tasks: Queue<Task>,
    /// Input that arrived while the device slept.
    missed: VecDeque<Task>,
    wake_at: Option<u64>,
    last_request: RequestId,
    answers: HashMap<RequestId, (u64, Result<String, Error>)>,
    /// The calls of this run that have had no answer, and when each was made.
    unanswered: BTreeMap<RequestId, (u64, String)>,
    aborted: HashSet<CallId>,
    /// Prints every input and action. `SIM_TRACE` turns it on.
    pub traces: bool,
    /// Before time moves on, wakes every part of the engine, and fails if one finds something to do.
    /// It is on for one seed in 16, and `SIM_WAKES` turns it on for all.
    pub checks_wakes: bool,
}

impl<S: Server> World<S> {
    /// Connects a client. Nothing happens on the network until time passes.
    pub fn new(build: Build, options: Value, server: S, seed: u64) -> Self {
        let mut world = Self {
            server,
            net: Network::new(seed),
            store: Store::default(),
            clock: Clock::default(),
            log: Log::default(),
            subs: Vec::new(),
            options,
            restart_ms: 1000,
            check_ms: 1,
            steps_left: 20_000_000,
            run: 0,
            engine: None,
            build,
            scripts: Queue::default(),
            tasks: Queue::default(),
            missed: VecDeque::new(),
            wake_at: None,
            last_request: 0,
            answers: HashMap::new(),
            unanswered: BTreeMap::new(),
            aborted: HashSet::new(),
            traces: std::env::var_os("SIM_TRACE").is_some(),
            checks_wakes: seed.is_multiple_of(16) || std::env::var_os("SIM_WAKES").is_some(),
        };
        world.start();
        world
    }

    fn start(&mut self) {
        let engine = (self.build)(self.now(), self.net.random.u64(..), &self.options.to_string());
        self.log.starts.push((self.time(), self.now().wall_ms));
        self.engine = Some(engine.expect("the options are valid"));
        self.drain();
        for sub in 0..self.subs.len() {
            if self.subs[sub].wanted {
                self.attach(Sub(sub)).expect("a subscription is accepted again after a restart");
            }
        }
    }

    /// True milliseconds since the world began.
    pub fn time(&self) -> u64 {
        self.net.time
    }

    /// The device's clocks.
    pub fn now(&self) -> Now {
        self.clock.read(self.time())
    }

    /// Whether the process is alive and awake, so that the app can make calls.
    pub fn is_running(&self) -> bool {
        self.engine.is_some() && self.time() >= self.clock.asleep_until
    }

    /// Runs the script later, whether or not the client is running then.
    pub fn after(&mut self, delay_ms: u64, script: impl FnOnce(&mut Self) + 'static) {
        self.scripts.push(self.time() + delay_ms, Box::new(script));
    }

    /// Runs the script `count` times, each a period after the last.
    pub fn every(&mut self, period_ms: u64, count: u64, mut script: impl FnMut(&mut Self) + 'static) {
        if count > 0 {
            self.after(period_ms, move |world| {
                script(world);
                world.every(period_ms, count - 1, script);
            });
        }
    }

    pub fn run_for(&mut self, duration_ms: u64) {
        self.run_until(duration_ms, |_| false);
    }

    /// Lets time pass until the condition holds, and says whether it did within the limit.
    pub fn run_until(&mut self, limit_ms: u64, mut condition: impl FnMut(&Self) -> bool) -> bool {
        let end = self.time() + limit_ms;
        while !condition(self) {
            if !self.advance(end) {
                self.net.time = end;
                return false;
            }
        }
        true
    }

    /// Freezes the process from now. It does not let time pass. Returns false if it was not running.
    pub fn freeze(&mut self, duration_ms: u64, monotonic: Monotonic) -> bool {
        let was_running = self.is_running();
        if was_running {
            self.clock.asleep_until = self.time() + duration_ms;
            self.clock.uncounted_ms += if monotonic == Monotonic::Stopped { duration_ms } else { 0 };
        }
        was_running
    }

    /// Kills the process, and starts it again on the same store after a while.
    pub fn crash(&mut self, down_ms: u64) {
        if self.engine.take().is_none() {
            return;
        }
        self.trace(|| "crash".into());
        self.log.crashes.push(self.time());
        (0..self.net.dials.len()).for_each(|socket| self.net.release(socket));
        (self.tasks, self.missed, self.aborted, self.wake_at, self.unanswered) = Default::default();
        self.store.locks.clear();
        self.store.in_flight = None;
        self.run += 1;
        self.after(down_ms.max(self.clock.asleep_until.saturating_sub(self.time())), Self::start);
    }

    pub fn signal(&mut self, signal: Signal) {
        if self.engine.is_some() {
            self.schedule(0, Task::Input(Input::Signal(signal)));
        }
    }

    /// Makes one of the app's calls.
    pub fn request(&mut self, name: &str, args: &Value) -> Result<Pending, Error> {
        assert!(self.is_running(), "a dead or frozen app cannot call {name}");
        self.last_request += 1;
        let (id, now, args) = (self.last_request, self.now(), args.to_string());
        if name != "stats" {
            self.trace(|| format!("request {id} {name} {args}"));
        }
        let answer = self.engine.as_mut().expect("it is running").request(now, id, name, &args);
        if matches!(answer, Ok(None)) {
            self.unanswered.insert(id, (self.time(), name.to_owned()));
        }
        self.drain();
        if let Some(answer) = answer? {
            self.answers.insert(id, (self.time(), Ok(answer)));
        }
        Ok(Pending { id })
    }

    /// The call's result, if it has one yet.
    pub fn answer(&self, pending: Pending) -> Option<Result<Value, Error>> {
        let (_, answer) = self.answers.get(&pending.id)?;
        Some(answer.clone().map(|text| serde_json::from_str(&text).expect("answers are JSON")))
    }

    /// Makes a call and lets time pass until it is answered. No call may take ten minutes.
    pub fn call(&mut self, name: &str, args: &Value) -> Result<Value, Error> {
        let pending = self.request(name, args)?;
        self.wait(pending)
    }

    pub fn wait(&mut self, pending: Pending) -> Result<Value, Error> {
        self.run_until(600_000, |world| world.answers.contains_key(&pending.id));
        self.answer(pending).expect("every wait has a deadline")
    }

    pub(crate) fn value(&mut self, pending: Pending) -> Value {
        let value = self.answer(pending).expect("it answers at once").expect("it succeeds");
        self.answers.remove(&pending.id);
        value
    }

    /// What every protocol owes a world that has settled: each call an answer, and memory within the options.
    pub(crate) fn judge_calls_and_memory(&self) -> Result<(), String> {
        // Gaps and `caughtUp` enter a full buffer, and so does the event that fills it.
        const NOTICES: u64 = 6;
        if let Some((at, name)) = self.unanswered.values().next() {
            return Err(format!("the call to {name} at {at} never ended"));
        }
        let limit = |option: &Value, default| option.as_u64().unwrap_or(default);
        let most_items = limit(&self.options["buffer"]["maxItems"], 8192);
        let most_bytes = limit(&self.options["buffer"]["maxBytes"], 32 << 20);
        // Jetstream remembers at least a bufferful.
        let most_ids =
            limit(&self.options["maxRememberedIds"], 100_000).max(most_items) + most_items.min(500);
        for Subscriber { peak_buffered: (items, bytes), peak_ids, .. } in &self.subs {
            if *items > most_items + NOTICES
                || *bytes > most_bytes + self.net.largest_frame + 256 * NOTICES
                || *peak_ids > most_ids
            {
                return Err(format!(
                    "a buffer of {most_items} held {items} items, {bytes} bytes and {peak_ids} ids"
                ));
            }
        }
        Ok(())
    }

    /// The last status that the engine announced.
    pub fn status(&self) -> Value {
        let (_, status) = self.log.statuses.last().expect("an engine announces its status");
        serde_json::from_str(status).expect("a status is JSON")
    }

    pub fn stats(&mut self) -> Value {
        let stats = self.request("stats", &json!({})).expect("stats never fail");
        self.value(stats)
    }

    /// The code of each report so far.
    pub fn report_codes(&self) -> Vec<&'static str> {
        self.log.reports.iter().map(|(_, error)| error.code.name()).collect()
    }

    pub(crate) fn schedule(&mut self, delay_ms: u64, task: Task) {
        self.tasks.push(self.time() + delay_ms, task);
    }

    pub(crate) fn count_step(&mut self) {
        self.steps_left -= 1;
        assert!(self.steps_left > 0, "the step limit was reached at {} ms: something spins", self.time());
    }

    fn trace(&self, line: impl FnOnce() -> String) {
        if self.traces {
            println!("{:>10} {:.400}", self.time(), line().replace("\\\"", "'"));
        }
    }

    /// Does the next thing, unless that is later than `end`.
    fn advance(&mut self, end: u64) -> bool {
        let awake = self.clock.asleep_until;
        // A late timer goes ahead of the frames that waited with it, which is the harder order.
        let times = [
            self.wake_at.map(|at| self.clock.fires_at(at)),
            self.missed.front().map(|_| awake),
            self.tasks.next_time().map(|time| time.max(awake)),
            self.net.packets.next_time(),
            self.scripts.next_time(),
        ];
        let due = (0..).zip(times).filter_map(|(source, time)| Some((time?.max(self.time()), source)));
        let Some((time, source)) = due.min().filter(|(time, _)| *time <= end) else { return false };
        if self.checks_wakes && time > self.time() && self.is_running() && self.check_wakes() {
            return true;
        }
        self.net.time = time;
        self.count_step();
        match source {
            0 => {
                self.wake_at = None;
                self.log.timers.push(time);
                self.input(Input::Timer);
            }
            1 => self.missed.pop_front().into_iter().for_each(|task| self.work(task)),
            2 => self.tasks.pop().into_iter().for_each(|task| self.work(task)),
            3 => match self.net.carry(&mut self.server) {
                Some((socket, input)) if time < awake => self.missed.push_back(Task::Socket(socket, input)),
                Some((socket, input)) => self.work(Task::Socket(socket, input)),
                None => {}
            },
            _ => self.scripts.pop().into_iter().for_each(|script| script(self)),
        }
        true
    }

    /// An input must wake all that it concerns. Returns whether the timer has moved, which is no fault.
    fn check_wakes(&mut self) -> bool {
        let (before, time) = (self.wake_at, self.time());
        // Work that waits for a timer which is late has not been forgotten.
        if before.is_some_and(|at| at <= self.now().monotonic_ms) {
            return false;
        }
        let engine = self.engine.as_mut().expect("it is running");
        engine.wake_everyone();
        while let Some(action) = engine.poll_action() {
            let Action::WakeAt(at) = action else {
                panic!("at {time}, a part that no input woke had to {action:?}")
            };
            assert!(
                at.unwrap_or(u64::MAX) >= self.wake_at.unwrap_or(u64::MAX),
                "at {time}, no timer was set for {:?}",
                engine.next_timer()
            );
            self.wake_at = at;
        }
        self.wake_at != before
    }

    fn work(&mut self, task: Task) {
        match task {
            Task::Input(input) => self.input(input),
            Task::Socket(socket, input) => {
                let dial = &self.net.dials[socket];
                let stale = dial.released_at.is_some();
                if dial.run == self.run && (!stale || self.net.stale_input) {
                    self.net.stale_inputs += usize::from(stale);
                    self.input(input);
                }
            }
            Task::Store(call, Call::Lock { .. }) if self.aborted.contains(&call) => {}
            Task::Store(call, request) => match self.store.serve(self.time(), call, request) {
                Ok(result) => self.input(Input::Reply { call, result }),
                Err(_) => self.crash(self.restart_ms),
            },
            Task::Step(sub) => self.step_consumer(sub),
            Task::Finish(sub, position, outcome) => self.finish_work(sub, position, outcome),
        }
    }

    fn input(&mut self, input: Input) {
        self.trace(|| match &input {
            Input::Binary { socket, bytes } => format!("<- {socket} {:?}", String::from_utf8_lossy(bytes)),
            other => format!("<- {other:?}"),
        });
        let now = self.now();
        if let Some(engine) = &mut self.engine {
            engine.handle(now, input);
            self.drain();
        }
    }

    pub(crate) fn drain(&mut self) {
        while let Some(action) = self.engine.as_mut().and_then(|engine| engine.poll_action()) {
            self.trace(|| format!("-> {action:?}"));
            self.count_step();
            self.perform(action);
        }
    }

    fn socket(&self, id: SocketId) -> Socket {
        let dials = &self.net.dials;
        let socket = dials.iter().rposition(|dial| dial.id == id).expect("the engine dialled this socket");
        assert!(dials[socket].released_at.is_none(), "the engine used a socket that it had closed");
        socket
    }

    fn perform(&mut self, action: Action) {
        let time = self.time();
        match action {
            Action::Dial { socket, target } => self.net.dial(self.run, socket, target),
            Action::Send { socket, text } => {
                if let Some(not_encoded) = self.net.send_up(self.socket(socket), text) {
                    self.schedule(0, Task::Input(not_encoded));
                }
            }
            Action::Ping { socket } => {
                let socket = self.socket(socket);
                self.net.dials[socket].pings += 1;
                self.net.up(socket, Packet::Ping(socket));
            }
            Action::PauseReads { socket, paused } => self.net.pause_reads(self.socket(socket), paused),
            Action::Close { socket } => self.net.release(self.socket(socket)),
            Action::Call { call, request: Call::Function(function) } => {
                let (name, argument) = (function_name(&function), to_json(&function));
                // An aborted call is answered all the same, as a careless host would.
                if let Some((takes_ms, result)) = self.server.call(&mut self.net, name, &argument) {
                    self.schedule(
                        takes_ms,
                        Task::Input(Input::Reply { call, result: result.map(|text| reply(name, text)) }),
                    );
                }
                self.log.calls.push((time, name, argument));
            }
            Action::Call { call, request } => {
                if matches!(request, Call::Commit { .. }) {
                    self.store.in_flight.get_or_insert((self.run, time));
                }
                self.schedule(self.store.delay_ms, Task::Store(call, request));
            }
            Action::Abort { call } => {
                self.store.locks.remove(&call);
                self.aborted.insert(call);
                self.log.aborts.push(time);
            }
            Action::Check { call, mut check } => {
                let valid = std::iter::repeat_with(|| check.run(7)).flatten().next().expect("checks end");
                self.schedule(self.check_ms, Task::Input(Input::Checked { call, valid }));
            }
            Action::WakeAt(at) => self.wake_at = at,
            Action::Ready { sub } => {
                if let Some(sub) = self.subs.iter().rposition(|app| app.id == sub) {
                    self.schedule(0, Task::Step(Sub(sub)));
                }
            }
            Action::Interrupt { .. } => {}
            Action::Status(status) => self.log.statuses.push((time, to_json(&status))),
            Action::Done { request, result } => {
                self.unanswered.remove(&request);
                let earlier = self.answers.insert(request, (time, result.map(|response| to_json(&response))));
                assert!(earlier.is_none(), "request {request} was answered twice");
            }
            Action::Report(error) => self.log.reports.push((time, error)),
            Action::Log(entry) => self.log.entries.push(to_json(&entry)),
        }
    }
}
