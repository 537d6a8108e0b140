//! One client: inputs and requests in, actions out.

use super::diagnosis::Diagnosis;
use super::sharing::Sharing;
use std::any::Any;

use super::commits::Commits;
use super::holders::{Holder, Holders};
use super::listing::run_outbox;
use super::names::{DRAIN_MS, Names};
use super::request::Request;
use super::sockets;
use super::status::{StatusBoard, add_counts, stats};
use super::timers::Timers;
use crate::api::{
    Action, Answer, CallId, ClientRequest, CloseOptions, ConnectOptions, Error, Immediate, Input, Now,
    Outcome, RESULTS, RequestId, Response, Result, Role, Signal, SocketId, Stats, Step, SubId, Token,
};
use crate::collections::Table;
use crate::connection::{LinkEvent, Links};
use crate::delivery::{Eraser, Notice, Offer, Subscription, keep};
use crate::outbox::{MaybeOutbox, Outbox, Wish};
use crate::protocol::{Context, Event, Mechanisms, Protocol};
use crate::runtime::{Io, LinkId, Owner, Settings, check};

/// A client that is closing.
struct Closing {
    /// The calls to `close()` that wait.
    requests: Vec<RequestId>,
    /// The first failure of a last commit.
    outcome: Result<()>,
}

/// One client. After any call, carry out what [`Engine::poll_action`] yields until it yields nothing.
pub struct Engine {
    mechanisms: Mechanisms,
    protocol: Box<dyn Protocol>,
    protocol_name: &'static str,
    erasers: Table<Eraser>,
    names: Names,
    commits: Commits,
    board: StatusBoard,
    diagnosis: Diagnosis,
    sharing: Sharing,
    timers: Timers,
    closing: Option<Closing>,
    /// Every owner that has run.
    #[cfg(feature = "test-hooks")]
    known_owners: std::collections::BTreeSet<u64>,
}

const DONE: Immediate = Ok(Some(Response::Done));
const LATER: Immediate = Ok(None);

fn drain_ms(options: &CloseOptions) -> Result<u64> {
    check::millis("drainMs", options.drain_ms, 0, DRAIN_MS)
}

impl Engine {
    /// A client that speaks `P`. The seed is for jitter and random ids.
    pub fn new<P: Protocol>(now: Now, seed: u64, options: &ConnectOptions, own: P::Options) -> Result<Self> {
        let mut io = Io::new(now, seed, Settings::new(options)?);
        io.wake(Owner::Status);
        let (mut links, subs, stats) = (Links::default(), Table::default(), Stats::default());
        links.set_paused(&mut io, options.role == Some(Role::Member));
        let mut mechanisms = Mechanisms { io, links, subs, outbox: MaybeOutbox::default(), stats };
        Ok(Self {
            protocol: Box::new(P::new(&mut Context::new(&mut mechanisms), own)?),
            protocol_name: P::name(),
            mechanisms,
            erasers: Table::default(),
            names: Names::default(),
            commits: Commits::default(),
            board: StatusBoard::default(),
            diagnosis: Diagnosis::default(),
            sharing: Sharing::default(),
            timers: Timers::default(),
            closing: None,
            #[cfg(feature = "test-hooks")]
            known_owners: std::collections::BTreeSet::new(),
        })
    }

    /// The next thing for the host to do.
    pub fn poll_action(&mut self) -> Option<Action> {
        self.run_awake();
        self.mechanisms.io.next_action()
    }

    /// What the earliest timer waits for, and its monotonic time.
    pub fn next_timer(&self) -> Option<(&'static str, u64)> {
        self.timers.next().map(|(_, deadline)| (deadline.name, deadline.at))
    }

    /// Wakes every owner. If that leads to an action, some change has failed to wake whom it concerned.
    #[cfg(feature = "test-hooks")]
    pub fn wake_everyone(&mut self) {
        // To wake `Changes` is to say that there are some.
        let owners = self.known_owners.iter().map(|key| Owner::from_key(*key));
        owners
            .filter(|owner| !matches!(owner, Owner::Changes(_)))
            .for_each(|owner| self.mechanisms.io.wake(owner));
    }

    fn enter(&mut self, now: Now, woke_by_timer: bool) {
        self.run_awake();
        self.mechanisms.io.set_time(now, woke_by_timer);
        self.timers.follow_clocks(&mut self.mechanisms.io);
    }

    /// Tells the engine what happened.
    pub fn handle(&mut self, now: Now, input: Input) {
        self.enter(now, matches!(input, Input::Timer));
        match input {
            Input::Opened { socket, .. }
            | Input::Responded { socket, .. }
            | Input::Text { socket, .. }
            | Input::Parsed { socket, .. }
            | Input::Binary { socket, .. }
            | Input::Decoded { socket, .. }
            | Input::NotEncoded { socket, .. }
            | Input::Heartbeat { socket }
            | Input::Closed { socket, .. } => self.handle_socket(socket, input),
            Input::Timer => {
                self.timers.note_host_fired(&mut self.mechanisms.io);
                self.timers.wake_due(&mut self.mechanisms.io);
                if !self.mechanisms.io.is_anyone_awake() {
                    self.timers.update_host(&mut self.mechanisms.io);
                }
            }
            Input::Signal(Signal::Background) => self.commits.skip_rest(&mut self.mechanisms.io),
            Input::Signal(signal) => self.mechanisms.links.handle_signal(&mut self.mechanisms.io, signal),
            Input::Reply { call, result } => self.handle_reply(call, result),
            Input::NameLost { prefix } => Holders::new(&mut self.mechanisms, &mut self.erasers).lose(&prefix),
            Input::Checked { call, valid } => {
                if let Some(Owner::Part(part)) = self.mechanisms.io.take_caller(call) {
                    self.tell(Event::Checked(part, valid));
                }
            }
        }
    }

    /// For a host's own words about a socket: hides what that was dialled with. `None` if it has been hung up.
    pub fn hide_secrets(&self, socket: SocketId, text: String) -> Option<String> {
        let Some(Owner::Link(id)) = self.mechanisms.io.owner_of(socket) else { return None };
        Some(self.mechanisms.links.get(id)?.hide_secrets(text))
    }

    /// Input from a socket that has been hung up finds no link, and is ignored.
    fn handle_socket(&mut self, socket: SocketId, input: Input) {
        let Mechanisms { io, links, .. } = &mut self.mechanisms;
        if let Some(Owner::Link(id)) = io.owner_of(socket)
            && let Some(event) = links.get_mut(id).and_then(|link| sockets::handle(id, link, io, input))
        {
            self.tell(event);
        }
    }

    fn handle_reply(&mut self, call: CallId, answer: Answer) {
        let Mechanisms { io, links, subs, outbox, .. } = &mut self.mechanisms;
        match io.take_caller(call) {
            Some(Owner::Part(part)) => self.tell(Event::Reply(part, call, answer)),
            Some(Owner::Link(id)) => {
                if let Some(link) = links.get_mut(id) {
                    link.handle_credentials(io, answer);
                }
            }
            Some(Owner::Commits) => {
                self.commits.handle_reply(io, answer);
                io.wake(Owner::Commits);
                self.commits.poll_flight(&mut Holders::new(&mut self.mechanisms, &mut self.erasers));
            }
            Some(Owner::Holder(id)) => {
                io.wake(Owner::Holder(id));
                if let Some(sub) = subs.get_mut(id) {
                    sub.handle_store_reply(io, call, answer);
                } else if let Some(eraser) = self.erasers.get_mut(id) {
                    eraser.handle_store_reply(io, call, answer);
                } else if let Some(outbox) = outbox.as_mut() {
                    outbox
                        .handle_store_reply(io, call, answer)
                        .into_iter()
                        .for_each(|write| self.tell(Event::Adopted(write)));
                }
            }
            _ => {}
        }
    }

    /// A deadline that the protocol asks about here is no concern of the owner that is running.
    fn tell(&mut self, event: Event) {
        let awaited = self.mechanisms.io.replace_awaited(None);
        self.protocol.handle(&mut Context::new(&mut self.mechanisms), event);
        self.mechanisms.io.replace_awaited(awaited);
    }

    /// Makes a request under an id that is above zero and never reused.
    pub fn request<P: Protocol>(&mut self, now: Now, id: RequestId, request: Request<P>) -> Immediate {
        self.enter(now, false);
        let mut answer = self.route_request(id, request);
        if let Err(error) = &mut answer {
            self.mechanisms.io.secrets().hide_in_error(error);
        }
        answer
    }

    fn route_request<P: Protocol>(&mut self, id: RequestId, request: Request<P>) -> Immediate {
        let (mechanisms, protocol) = (&mut self.mechanisms, &mut *self.protocol as &mut dyn Any);
        match (request, protocol.downcast_mut::<P>()) {
            (Request::Client(request), _) => self.client_request(id, request),
            _ if self.closing.is_some() => Err(Error::closed()),
            (_, None) => Err(Error::no_such_call(P::name())),
            (Request::Call(call), Some(protocol)) => protocol.call(&mut Context::new(mechanisms), id, call),
            (Request::Update { sub, filter }, Some(protocol)) => {
                mechanisms.subs.get(sub).ok_or_else(Error::closed)?.check_is_running()?;
                protocol.update(&mut Context::new(mechanisms), sub, filter).and(DONE)
            }
            (Request::Subscribe { filter, options, own }, Some(protocol)) => {
                mechanisms.subs.insert(id, Subscription::new(&mechanisms.io, id, P::name(), options)?);
                let accepted = protocol.subscribe(&mut Context::new(mechanisms), id, filter, own);
                accepted.inspect_err(|_| _ = mechanisms.subs.remove(id))?;
                let name = mechanisms.subs.get(id).and_then(Subscription::name).map(str::to_owned);
                self.admit(id, name.as_deref());
                Ok(Some(Response::Subscribed(id)))
            }
        }
    }

    fn admit(&mut self, id: SubId, name: Option<&str>) {
        if let Some(name) = name {
            self.names.add(&mut Holders::new(&mut self.mechanisms, &mut self.erasers), id, name);
        }
        self.mechanisms.io.wake(Owner::Holder(id));
    }

    fn client_request(&mut self, id: RequestId, request: ClientRequest) -> Immediate {
        let Mechanisms { io, links, subs, outbox, .. } = &mut self.mechanisms;
        let outbox: Result<&mut Outbox> =
            outbox.as_mut().ok_or_else(|| Error::no_such_call("results or outbox"));
        match request {
            ClientRequest::Stats { sub } => {
                Ok(Some(Response::Stats(stats(&mut self.mechanisms, &*self.protocol, sub)?)))
            }
            ClientRequest::SubscriptionStatus { sub, after } => {
                let sub = self.sharing.hub.source_of(sub);
                self.diagnosis.request(&mut self.mechanisms, &*self.protocol, id, (sub, after))
            }
            ClientRequest::Close(options) => self.close(id, drain_ms(&options)?),
            ClientRequest::Cancel { request } => self.cancel(request),
            ClientRequest::Unsubscribe { sub, options } => {
                match (drain_ms(&options)?, subs.get_mut(sub), outbox) {
                    (drain_ms, Some(sub), _) => {
                        sub.close(io, drain_ms, Some(id));
                        LATER
                    }
                    (drain_ms, _, Ok(outbox)) if sub == RESULTS => {
                        Ok(outbox.results_mut().detach(io, drain_ms, id).then_some(Response::Done))
                    }
                    _ => DONE,
                }
            }
            // A handler that a close waits for may still keep something.
            ClientRequest::Keep { sub, changes } => {
                keep(io, subs.get_mut(sub).ok_or_else(Error::closed)?.outlet_mut().claim_mut(), &changes);
                DONE
            }
            _ if self.closing.is_some() => Err(Error::closed()),
            ClientRequest::Consume { sub: RESULTS, options } => {
                outbox?.results_mut().attach(io, &options).and(DONE)
            }
            ClientRequest::Consume { sub, options } => {
                subs.get_mut(sub).ok_or_else(Error::closed)?.attach(io, &options).and(DONE)
            }
            ClientRequest::CaughtUp { sub } => {
                subs.get_mut(sub).ok_or_else(Error::closed)?.await_caught_up(io, id)
            }
            ClientRequest::Recall { sub } => subs.get_mut(sub).ok_or_else(Error::closed)?.recall(id),
            ClientRequest::Share(share) => {
                let mut adopted = Vec::new();
                let answer = self.sharing.request(&mut self.mechanisms, id, share, &mut adopted);
                adopted.into_iter().for_each(|write| self.tell(Event::Adopted(write)));
                answer
            }
            ClientRequest::OpenResults(options) => {
                outbox.map(|outbox| outbox.open_results(io, options.ack)).and(DONE)
            }
            ClientRequest::ClearOutbox => outbox.map(|outbox| outbox.clear(io, id, None)).and(LATER),
            ClientRequest::CancelWrite { id: write } => {
                outbox.map(|it| it.clear(io, id, Some(write))).and(LATER)
            }
            ClientRequest::ListOutbox { after } => {
                outbox.map(|it| it.watch(io, id, Wish::List(after))).and(LATER)
            }
            ClientRequest::AwaitWrite { id: write } => {
                outbox.map(|it| it.watch(io, id, Wish::Result(write))).and(LATER)
            }
            ClientRequest::Connected => {
                self.board.await_connected(io, id);
                LATER
            }
            ClientRequest::Forget { name } => {
                self.erasers
                    .insert(id, Eraser::new(id, self.protocol_name, &check::non_empty("name", &name)?));
                self.admit(id, Some(&name));
                LATER
            }
            ClientRequest::Pause => {
                links.set_paused(io, true);
                self.commits.flush(io, id);
                LATER
            }
            ClientRequest::Resume => {
                links.set_paused(io, false);
                self.tell(Event::Resumed);
                DONE
            }
        }
    }

    fn cancel(&mut self, request: RequestId) -> Immediate {
        self.tell(Event::Cancelled(request));
        let Mechanisms { io, subs, outbox, .. } = &mut self.mechanisms;
        if self.board.cancel(request)
            || self.diagnosis.cancel(request)
            || outbox.as_mut().is_some_and(|outbox| outbox.stop_watching(request))
            || self.commits.cancel(request)
            || subs.values_mut().any(|sub| sub.cancel(request))
        {
            io.answer(request, Err(Error::cancelled()));
        }
        DONE
    }

    fn close(&mut self, request: RequestId, drain_ms: u64) -> Immediate {
        self.closing.get_or_insert(Closing { requests: Vec::new(), outcome: Ok(()) }).requests.push(request);
        self.tell(Event::Closing);
        // Each subscription leaves its last checkpoint while it still has its links.
        for id in self.mechanisms.subs.ids() {
            if let Some(sub) = self.mechanisms.subs.get_mut(id) {
                sub.close(&mut self.mechanisms.io, drain_ms, None);
            }
            self.tell_notices(id);
        }
        let Mechanisms { io, links, outbox, .. } = &mut self.mechanisms;
        self.erasers.values_mut().for_each(|eraser| eraser.handle_client_closing(io));
        outbox.as_mut().into_iter().for_each(|outbox| outbox.close(io, drain_ms));
        links.remove_all(io);
        io.wake(Owner::Status);
        LATER
    }

    /// What the subscription's consumer should do next.
    pub fn step(&mut self, now: Now, sub: SubId) -> Step {
        self.enter(now, false);
        let Mechanisms { io, subs, outbox, .. } = &mut self.mechanisms;
        let mut step = match (subs.get_mut(sub), outbox.as_mut()) {
            (Some(sub), _) => sub.step(io),
            (_, Some(outbox)) if sub == RESULTS => outbox.results_mut().step(io),
            _ => Step::Done,
        };
        if let Step::Failed(error) = &mut step {
            io.secrets().hide_in_error(error);
        }
        step
    }

    /// The next batch of items, after [`Step::Take`].
    pub fn take(&mut self, sub: SubId) -> Vec<Offer> {
        let Mechanisms { io, subs, outbox, .. } = &mut self.mechanisms;
        match (subs.get_mut(sub), outbox.as_mut()) {
            (Some(sub), _) => sub.take(io),
            (_, Some(outbox)) if sub == RESULTS => outbox.results_mut().outlet_mut().take(io, false),
            _ => Vec::new(),
        }
    }

    /// Starts a taken item that the consumer began on its own, before it could hear of a halt.
    pub fn start_held(&mut self, sub: SubId, token: Token) {
        let Mechanisms { io, subs, .. } = &mut self.mechanisms;
        subs.get_mut(sub).into_iter().for_each(|sub| sub.outlet_mut().start_held(io, token));
    }

    /// Gives a taken item the key within which handlers keep order.
    pub fn set_key(&mut self, sub: SubId, token: Token, key: &str) {
        if let Some((Holder::Outlet(outlet), _)) =
            Holders::new(&mut self.mechanisms, &mut self.erasers).get(sub)
        {
            outlet.set_key(token, key);
        }
    }

    /// Says what became of a started item. Step again afterwards.
    pub fn settle(&mut self, now: Now, sub: SubId, token: Token, outcome: &Outcome) {
        self.enter(now, false);
        let Mechanisms { io, subs, outbox, .. } = &mut self.mechanisms;
        match (subs.get_mut(sub), outbox.as_mut()) {
            (Some(sub), _) => sub.settle(io, token, outcome),
            (_, Some(outbox)) if sub == RESULTS => outbox.results_mut().settle(io, token, outcome),
            _ => {}
        }
    }

    /// Runs those who are awake, and those whom that wakes, until all are at rest.
    fn run_awake(&mut self) {
        if !self.mechanisms.io.is_anyone_awake() {
            return;
        }
        self.timers.wake_due(&mut self.mechanisms.io);
        while let Some(owner) = self.mechanisms.io.next_awake() {
            #[cfg(feature = "test-hooks")]
            self.known_owners.insert(owner.key());
            self.mechanisms.io.replace_awaited(None);
            self.run(owner);
            self.timers.set(owner, self.mechanisms.io.replace_awaited(None));
        }
        self.finish_closing();
        self.timers.update_host(&mut self.mechanisms.io);
    }

    fn run(&mut self, owner: Owner) {
        let Mechanisms { io, subs, outbox, .. } = &mut self.mechanisms;
        match owner {
            Owner::Holder(RESULTS) => {
                if let Some(outcome) = outbox.as_mut().and_then(|outbox| outbox.run_results(io)) {
                    outbox.set(None);
                    self.note_closed(outcome);
                }
            }
            Owner::Holder(id) => self.run_holder(id),
            Owner::Link(id) => self.run_link(id),
            Owner::Write(id) => {
                outbox.as_mut().into_iter().for_each(|outbox| outbox.run_write(io, id));
                self.tell(Event::WriteChanged(id));
            }
            Owner::Outbox => {
                outbox.as_mut().into_iter().for_each(|outbox| run_outbox(io, outbox, &*self.protocol))
            }
            Owner::Part(part) => {
                self.protocol.handle(&mut Context::new(&mut self.mechanisms), Event::Woke(part))
            }
            Owner::Tally(id) => {
                self.board.recount(io, id, subs.get(id));
                self.diagnosis.review(&mut self.mechanisms, &*self.protocol, id);
                self.sharing.run(&mut self.mechanisms, id);
            }
            Owner::Diagnosis => self.diagnosis.review_all(&mut self.mechanisms, &*self.protocol),
            Owner::Changes(id) => {
                self.commits.note_changes(&mut Holders::new(&mut self.mechanisms, &mut self.erasers), id)
            }
            Owner::Commits => self.commits.run(&mut Holders::new(&mut self.mechanisms, &mut self.erasers)),
            Owner::Status => self.board.publish(&mut self.mechanisms, self.closing.is_some()),
        }
    }

    fn run_link(&mut self, id: LinkId) {
        while let Some(event) =
            self.mechanisms.links.get_mut(id).and_then(|link| link.poll(&mut self.mechanisms.io))
        {
            self.tell(match event {
                LinkEvent::Dial => Event::Dial(id),
                LinkEvent::Probe => Event::Probe(id),
                LinkEvent::Down(failure) => Event::Down(id, failure),
                LinkEvent::Downloaded(body) => Event::Downloaded(id, body),
                LinkEvent::Renewed => Event::Renewed(id),
                LinkEvent::Failed(error) => Event::Failed(id, error),
            });
        }
        self.tell(Event::LinkChanged(id));
        self.mechanisms.io.wake(Owner::Status);
        self.mechanisms.io.wake(Owner::Diagnosis);
    }

    /// Takes a subscription or an eraser from waiting for its name to having let go of it.
    fn run_holder(&mut self, id: SubId) {
        let mut holders = Holders::new(&mut self.mechanisms, &mut self.erasers);
        let is_waiting =
            holders.get(id).is_some_and(|(mut it, _)| it.claim().is_pending() && !it.is_closing());
        let opens = is_waiting && self.names.may_open(&mut holders, id);
        let Mechanisms { io, subs, .. } = &mut self.mechanisms;
        if let Some(eraser) = self.erasers.get_mut(id) {
            if let Some(outcome) = eraser.poll(io, opens) {
                io.answer(id, outcome.map(|()| Response::Done));
                self.erasers.remove(id);
                self.names.remove(io, id);
            }
            return;
        }
        // In a hub, a subscription opens when it is given its member's position.
        if let Some(sub) = subs.get_mut(id).filter(|_| opens && io.settings().role != Some(Role::Hub)) {
            sub.open(io);
        }
        self.tell_notices(id);
        let Mechanisms { io, subs, stats, .. } = &mut self.mechanisms;
        let Some(sub) = subs.get_mut(id) else { return };
        io.wake(Owner::Tally(id));
        let outcome = sub.poll_closed(io);
        if sub.outlet().claim().is_released() {
            self.names.remove(io, id);
        }
        if let Some(outcome) = outcome {
            add_counts(stats, &sub.stats());
            self.diagnosis.remove(&mut self.mechanisms, &*self.protocol, id);
            self.mechanisms.subs.remove(id);
            self.note_closed(outcome);
        }
    }

    fn tell_notices(&mut self, id: SubId) {
        while let Some(notice) =
            self.mechanisms.subs.get_mut(id).and_then(|sub| sub.poll(&mut self.mechanisms.io))
        {
            self.tell_notice(id, notice);
        }
    }

    fn tell_notice(&mut self, id: SubId, notice: Notice) {
        match notice {
            Notice::Started(restored) if self.mechanisms.io.settings().role == Some(Role::Member) => {
                self.sharing.member.note_restored(&self.mechanisms.io, id, &restored);
                self.tell(Event::Started(id, restored));
                self.mechanisms
                    .subs
                    .get_mut(id)
                    .into_iter()
                    .for_each(|sub| self.sharing.member.note_started(id, sub));
            }
            Notice::Started(restored) => self.tell(Event::Started(id, restored)),
            Notice::Stopped => {
                self.diagnosis.note_stop(&mut self.mechanisms, &*self.protocol, id);
                self.tell(Event::Stopped(id));
            }
            Notice::Flow => self.tell(Event::Flow(id)),
            Notice::Rewound(rewind) => self.tell(Event::Rewound(id, rewind)),
        }
    }

    fn note_closed(&mut self, outcome: Result<()>) {
        if let Some(closing) = self.closing.as_mut().filter(|closing| closing.outcome.is_ok()) {
            closing.outcome = outcome;
        }
    }

    fn finish_closing(&mut self) {
        let Mechanisms { io, subs, outbox, .. } = &mut self.mechanisms;
        let is_over =
            subs.is_empty() && outbox.as_ref().is_none() && self.erasers.is_empty() && self.commits.is_idle();
        if let Some(Closing { requests, outcome }) = self.closing.as_mut().filter(|_| is_over) {
            // A timer that is left would keep the app's process alive.
            self.timers.clear();
            requests
                .drain(..)
                .for_each(|request| io.answer(request, outcome.clone().map(|()| Response::Done)));
        }
    }
}
