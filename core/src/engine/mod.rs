//! The state machine: routes inputs, and runs one pass over every timer and plan after a change.

mod names;
mod outbox;
mod requests;
mod status;
mod store;

use crate::connection::{LinkEvent, LinkId};
use crate::delivery::{Counters, Offer, Outcome, RESULTS, Step, Subscription, Token, Writes};
use crate::error::Result;
use crate::io::{Action, Answer, CallId, Input, Io, RequestId, Signal, SocketId, SubId};
use crate::json::Fields;
use crate::protocol::{self, Context, Frame, Protocol};
use crate::settings::Settings;
use crate::storage::Committer;
use crate::table::Table;
use crate::time::Now;

type Build = fn(&mut Context, Fields) -> Result<Box<dyn Protocol>>;
/// A call to `pause()`, and the commit of each subscription that it waits for.
type Flush = (RequestId, Option<Vec<(SubId, u64)>>);

/// One client. After any call, carry out what [`Engine::poll_action`] yields until it yields
/// nothing.
pub struct Engine {
    cx: Context,
    protocol: Box<dyn Protocol>,
    committer: Committer,
    /// The link of each current socket, as of the last pass.
    sockets: Table<LinkId>,
    wake_at: Option<u64>,
    status: String,
    connected_waiters: Vec<RequestId>,
    flushes: Vec<Flush>,
    clearings: Vec<outbox::Clearing>,
    /// The calls to `close()` that wait, once there has been one.
    closers: Option<Vec<RequestId>>,
    close_result: Result<()>,
    /// When a closing client stops waiting for running handlers.
    drain_until: u64,
}

impl Engine {
    /// A Nostr client. `options` is the JSON of `connect`, with `true` for each callback given.
    #[cfg(feature = "nostr")]
    pub fn nostr(now: Now, seed: u64, options: &str) -> Result<Self> {
        Self::new(now, seed, options, "nostr", protocol::nostr::build).map(Self::with_writes)
    }

    /// A Jetstream client.
    #[cfg(feature = "jetstream")]
    pub fn jetstream(now: Now, seed: u64, options: &str) -> Result<Self> {
        Self::new(now, seed, options, "jetstream", protocol::jetstream::build)
    }

    /// A client for a protocol that the options describe.
    #[cfg(feature = "custom")]
    pub fn custom(now: Now, seed: u64, options: &str) -> Result<Self> {
        Self::new(now, seed, options, "custom", protocol::custom::build).map(Self::with_writes)
    }

    fn new(now: Now, seed: u64, options: &str, protocol: &'static str, build: Build) -> Result<Self> {
        let mut options = Fields::parse(options)?;
        let settings = Settings::read(&mut options)?;
        let mut cx = Context {
            protocol,
            io: Io::new(now, settings.retry.seed.unwrap_or(seed), settings.logs_errors),
            settings,
            links: Table::default(),
            subs: Table::default(),
            writes: Writes::default(),
            counters: Counters::default(),
            past_reconnects: 0,
            past_failure: None,
            paused: false,
            offline: false,
        };
        Ok(Self {
            protocol: build(&mut cx, options)?,
            cx,
            committer: Committer::default(),
            sockets: Table::default(),
            wake_at: None,
            status: String::new(),
            connected_waiters: Vec::new(),
            flushes: Vec::new(),
            clearings: Vec::new(),
            closers: None,
            close_result: Ok(()),
            drain_until: u64::MAX,
        })
    }

    fn with_writes(mut self) -> Self {
        let mut results = Subscription::for_writes(RESULTS, self.cx.protocol, &self.cx.settings);
        results.peek(&mut self.cx.io);
        self.cx.subs.insert(RESULTS, results);
        self
    }

    /// The next thing for the host to do.
    pub fn poll_action(&mut self) -> Option<Action> {
        self.settle_plans();
        self.cx.io.actions.pop_front()
    }

    fn enter(&mut self, now: Now) {
        self.settle_plans();
        // Threads read the clock before they take turns, so times can arrive slightly out of order.
        let monotonic_ms = now.monotonic_ms.max(self.cx.io.now.monotonic_ms);
        (self.cx.io.now, self.cx.io.woke_by_timer) = (Now { monotonic_ms, ..now }, false);
    }

    /// Tells the engine what happened.
    pub fn handle(&mut self, now: Now, input: Input) {
        self.enter(now);
        let hot = matches!(input, Input::Text { .. } | Input::Heartbeat { .. } | Input::Checked { .. });
        self.cx.io.replan |= !hot;
        match input {
            Input::Opened { socket, can_pause, can_ping } => {
                let Some(id) = self.link_of(socket) else { return };
                let can_probe = can_ping || self.protocol.has_probe();
                let Some(link) = self.cx.links.get_mut(id).filter(|link| link.open_socket().is_none()) else {
                    return;
                };
                let keepalive_ms = self.protocol.keepalive_ms(&self.cx.settings);
                link.handle_opened(now, can_probe, can_pause && self.cx.settings.pause_reads, keepalive_ms);
                self.protocol.handle_opened(&mut self.cx, id);
            }
            Input::Text { socket, text } if text.len() > self.cx.settings.max_frame_bytes => {
                self.handle_frame(socket, Frame::Oversized(text));
            }
            Input::Text { socket, text } => self.handle_frame(socket, Frame::Text(text)),
            Input::Binary { socket } => self.handle_frame(socket, Frame::Binary),
            Input::Heartbeat { socket } => {
                if let Some(id) = self.link_of(socket).filter(|_| !self.protocol.has_probe()) {
                    self.cx.with_link(id, |link, io, _| link.handle_heard(io));
                }
            }
            Input::Closed { socket, close } => {
                let Some(id) = self.link_of(socket) else { return };
                self.cx.with_link(id, |link, io, settings| link.handle_closed(io, settings, close));
            }
            // A host's timer may fire a little early, and is spent either way.
            Input::Timer => (self.wake_at, self.cx.io.woke_by_timer) = (None, true),
            Input::Signal(signal) => self.handle_signal(signal),
            Input::Reply { call, result } => self.handle_reply(call, result),
            Input::Checked { call, valid } => self.protocol.handle_checked(&mut self.cx, call, &valid),
        }
    }

    /// The generation check: input from a retired socket finds no link.
    fn link_of(&self, socket: SocketId) -> Option<LinkId> {
        let id = *self.sockets.get(socket)?;
        (self.cx.links.get(id)?.socket() == Some(socket)).then_some(id)
    }

    fn handle_frame(&mut self, socket: SocketId, frame: Frame) {
        let Some(id) = self.link_of(socket) else { return };
        let Some(link) = self.cx.links.get_mut(id).filter(|link| link.open_socket().is_some()) else {
            return;
        };
        link.handle_heard(&mut self.cx.io);
        self.protocol.handle_frame(&mut self.cx, id, frame);
    }

    fn handle_signal(&mut self, signal: Signal) {
        let cx = &mut self.cx;
        let was_offline = cx.offline && signal == Signal::Online;
        if matches!(signal, Signal::Offline | Signal::Online) {
            cx.offline = signal == Signal::Offline;
        }
        for link in cx.links.values_mut() {
            link.set_offline(cx.offline);
            if matches!(signal, Signal::Online | Signal::Foreground) {
                link.recheck(&mut cx.io, was_offline);
            }
        }
        if signal == Signal::Background {
            self.committer.rest_until = 0;
        }
    }

    fn handle_reply(&mut self, call: CallId, answer: Answer) {
        if let Some(id) = self.cx.links.find(|link| link.call() == Some(call)) {
            self.cx.with_link(id, |link, io, settings| link.handle_credentials(io, settings, answer));
        } else if let Some(answer) = self.handle_store_reply(call, answer) {
            self.protocol.handle_reply(&mut self.cx, call, answer);
        }
    }

    /// What the subscription's consumer should do next.
    pub fn step(&mut self, now: Now, sub: SubId) -> Step {
        self.enter(now);
        self.cx.subs.get_mut(sub).map_or(Step::Done, |sub| sub.step(&mut self.cx.io))
    }

    /// The next batch of items, after [`Step::Take`].
    pub fn take(&mut self, sub: SubId) -> Vec<Offer> {
        self.cx.subs.get_mut(sub).map_or(Vec::new(), |sub| sub.take(&self.cx.io))
    }

    /// Gives a taken item the key within which handlers keep order.
    pub fn set_key(&mut self, sub: SubId, token: Token, key: &str) {
        if let Some(sub) = self.cx.subs.get_mut(sub) {
            sub.set_key(token, key);
        }
    }

    /// Says what became of a started item. Step again afterwards.
    pub fn settle(&mut self, now: Now, sub: SubId, token: Token, outcome: &Outcome) {
        self.enter(now);
        if let Some(sub) = self.cx.subs.get_mut(sub) {
            sub.settle(&mut self.cx.io, &self.cx.settings, token, outcome);
        }
    }

    /// Repeats the pass until it changes nothing, so that the last one has met every deadline.
    fn settle_plans(&mut self) {
        if !self.cx.io.replan {
            return;
        }
        while std::mem::take(&mut self.cx.io.replan) {
            self.cx.io.wake_at = None;
            self.tick_subscriptions();
            self.tick_links();
            self.tick_clearings();
            if let Some(results) = self.cx.subs.get_mut(RESULTS) {
                self.cx.writes.tick(&mut self.cx.io, &self.cx.settings, results);
            }
            self.protocol.tick(&mut self.cx);
            self.tick_store();
        }
        self.publish_status();
        self.finish_close();
        if self.wake_at != self.cx.io.wake_at {
            self.wake_at = self.cx.io.wake_at;
            self.cx.io.act(Action::WakeAt(self.wake_at));
        }
    }

    fn tick_links(&mut self) {
        self.sockets = Table::default();
        for id in self.cx.links.ids() {
            while let Some(link) = self.cx.links.get_mut(id)
                && let Some(event) = link.poll(&mut self.cx.io, &self.cx.settings)
            {
                self.handle_link_event(id, event);
                self.cx.io.replan = true;
            }
            if let Some(socket) = self.cx.links.get(id).and_then(|link| link.socket()) {
                self.sockets.insert(socket, id);
            }
        }
    }

    fn handle_link_event(&mut self, id: LinkId, event: LinkEvent) {
        let (protocol, cx) = (&mut self.protocol, &mut self.cx);
        match event {
            LinkEvent::Dial => {
                let url = protocol.target(cx, id);
                cx.with_link(id, |link, io, settings| match url {
                    Ok(url) => link.dial(io, settings, url),
                    Err(error) => link.fail(io, error),
                });
            }
            LinkEvent::Probe if protocol.has_probe() => protocol.probe(cx, id),
            LinkEvent::Probe => cx.with_link(id, |link, io, _| {
                link.open_socket().inspect(|&socket| io.act(Action::Ping { socket }));
            }),
            LinkEvent::Down(failure) => protocol.handle_down(cx, id, failure.as_ref()),
            LinkEvent::Renewed => protocol.handle_renewed(cx, id),
            LinkEvent::Failed(error) => protocol.handle_failed(cx, id, &error),
        }
    }
}
