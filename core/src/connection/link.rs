//! One connection through all of its lives: ask for credentials, dial, watch, back off, dial again.

use super::contract::{LinkEvent, LinkOptions};
use super::phase::Phase;
use std::collections::VecDeque;
use std::sync::Arc;

use super::backoff::Backoff;
use super::credentials::{Credentials, Failure};
use super::dial::DialOptions;
use super::response::{BODY_WAIT_MS, NO_CONTENT, Refusal};
use super::route::Route;
use super::session::{Expiry, Session};
use super::watchdog::Verdict;
use crate::api::{
    Action, Answer, Call, CallId, Close, ConnectionState, CredentialsRequest, Error, ErrorCode, Function,
    LogEntry, LogKind, Now, ServerStatus, SocketId,
};
use crate::runtime::Secrets;
use crate::runtime::{Io, LinkId, Owner};

/// Devices announce one change several times, and a dial this young already follows it.
const SAME_CHANGE_MS: u64 = 2000;
/// How long such a dial gets, in case it does not follow the change after all.
const DOUBTED_DIAL_MS: u64 = 3000;

pub(crate) struct Link {
    id: LinkId,
    /// The server as the app named it, free of anything that credentials add.
    server: Arc<str>,
    options: LinkOptions,
    phase: Phase,
    backoff: Backoff,
    credentials: Credentials,
    route: Route,
    secrets: Secrets,
    connections: u64,
    last_error: Option<Error>,
    /// It is down on purpose until the protocol wants data again.
    is_suspended: bool,
    is_paused_by_app: bool,
    /// A dial that is still under way at this time is made again, because the network has changed.
    redial_at: Option<u64>,
    /// How long a socket without probes may be silent, in place of the watchdog's limit.
    silence_ms: Option<u64>,
    /// The dial has been refused, and the reason may be in the body that follows.
    refusal: Option<Refusal>,
    went_silent: bool,
    last_heard: Now,
    dialled: Now,
    dropped: Now,
    events: VecDeque<LinkEvent>,
}

impl Link {
    pub(super) fn new(id: LinkId, server: Arc<str>, options: LinkOptions, is_paused_by_app: bool) -> Self {
        Self {
            id,
            server,
            options,
            phase: Phase::Waiting { until: 0 },
            backoff: Backoff::default(),
            credentials: Credentials::default(),
            route: Route::default(),
            secrets: Secrets::default(),
            connections: 0,
            last_error: None,
            is_suspended: false,
            is_paused_by_app,
            redial_at: None,
            silence_ms: None,
            refusal: None,
            went_silent: false,
            last_heard: Now::default(),
            dialled: Now::default(),
            dropped: Now::default(),
            events: VecDeque::new(),
        }
    }

    fn wake_if(&self, io: &mut Io, has_changed: bool) {
        if has_changed {
            io.wake(Owner::Link(self.id));
        }
    }

    /// Changes the open socket's session, and wakes the link if `change` returns true.
    fn change_session(&mut self, io: &mut Io, change: impl FnOnce(&mut Session, &mut Io) -> bool) {
        let has_changed =
            if let Phase::Open(session) = &mut self.phase { change(session, io) } else { false };
        self.wake_if(io, has_changed);
    }

    pub fn server(&self) -> &Arc<str> {
        &self.server
    }

    /// The next dial goes to another server.
    pub fn move_to(&mut self, io: &mut Io, server: Arc<str>) {
        self.server = server;
        self.wake_if(io, true);
    }

    pub fn credentials(&self) -> &Credentials {
        &self.credentials
    }

    pub fn open_socket(&self) -> Option<SocketId> {
        self.phase.session().map(Session::socket)
    }

    /// When the dial under way began.
    pub fn dialing_since(&self) -> Option<u64> {
        matches!(self.phase, Phase::Asking { .. } | Phase::Dialing { .. })
            .then_some(self.dialled.monotonic_ms)
    }

    /// Whether its dial waits for the app's `credentials`.
    pub fn is_asking(&self) -> bool {
        matches!(self.phase, Phase::Asking { .. })
    }

    pub fn attempt(&self) -> u32 {
        self.backoff.attempt()
    }

    pub fn reconnects(&self) -> u64 {
        self.connections.saturating_sub(1)
    }

    /// Why it has given up, if it has.
    pub fn failure(&self) -> Option<&Error> {
        self.last_error.as_ref().filter(|_| matches!(self.phase, Phase::Failed))
    }

    pub fn is_throttled(&self) -> bool {
        self.is_suspended || self.phase.session().is_some_and(Session::reads_paused)
    }

    /// Whether this server has asked for a wait that is not over.
    pub fn is_held(&self, server: &str, now: Now) -> bool {
        self.backoff.held_until(server) > now.monotonic_ms
    }

    pub fn can_probe(&self) -> bool {
        self.phase.session().is_some_and(|session| session.watchdog().can_probe())
    }

    /// Whether it was the watchdog that ended the last socket.
    pub fn went_silent(&self) -> bool {
        self.went_silent
    }

    pub fn is_blocked_by_a_frame(&self) -> bool {
        self.backoff.is_blocked_by_a_frame()
    }

    /// The latest sign of life on the open socket, or else on the one that went last.
    pub fn last_heard(&self) -> Now {
        self.phase.session().map_or(self.last_heard, |session| session.watchdog().last_heard())
    }

    /// The URL that the current dial was redirected to, without its query.
    pub fn redirected_to(&self) -> Option<&str> {
        self.route.redirected_to()
    }

    pub fn state(&self) -> ConnectionState {
        let was_connected = self.connections > u64::from(self.phase.session().is_some());
        match &self.phase {
            _ if self.is_paused_by_app => ConnectionState::Paused,
            Phase::Failed => ConnectionState::Failed,
            Phase::Open(session) if session.is_restored() => ConnectionState::Connected,
            // Closing for a full buffer is part of a healthy connection's life.
            _ if self.is_suspended && self.attempt() == 0 && self.connections > 0 => {
                ConnectionState::Connected
            }
            _ if self.attempt() > 0 || was_connected => ConnectionState::Reconnecting,
            _ => ConnectionState::Connecting,
        }
    }

    pub fn status(&self) -> ServerStatus {
        let wall_time = |at: u64| self.dropped.wall_ms + at.saturating_sub(self.dropped.monotonic_ms);
        ServerStatus {
            url: self.server.to_string(),
            state: self.state(),
            attempt: self.attempt(),
            next_retry_at: self.next_dial_at().map(wall_time),
            last_error: self.last_error.clone(),
        }
    }

    fn next_dial_at(&self) -> Option<u64> {
        let Phase::Waiting { until } = self.phase else { return None };
        (!self.is_paused_by_app && !self.is_suspended)
            .then(|| until.max(self.backoff.held_until(&self.server)))
    }

    /// Runs the link's timers, and returns what the protocol must handle next.
    pub fn poll(&mut self, io: &mut Io) -> Option<LinkEvent> {
        if self.events.is_empty() && !self.is_paused_by_app && !self.is_suspended {
            self.run_timers(io);
        }
        self.events.pop_front()
    }

    fn run_timers(&mut self, io: &mut Io) {
        if self.dialing_since().is_some() && self.redial_at.is_some_and(|at| io.due("a doubted dial", at)) {
            return self.cycle(io, 0);
        }
        match self.phase {
            Phase::Waiting { .. } if self.next_dial_at().is_some_and(|at| io.due("the next dial", at)) => {
                (self.dialled, self.redial_at, self.went_silent) = (io.now(), None, false);
                if io.settings().has_credentials {
                    let (call, deadline) = self.ask_for_credentials(io);
                    self.phase = Phase::Asking { call, deadline };
                } else {
                    self.events.push_back(LinkEvent::Dial);
                }
            }
            Phase::Asking { deadline, .. } if io.due("the credentials callback", deadline) => {
                self.give_up_asking(io)
            }
            Phase::Dialing { deadline, .. } if io.due("a dial", deadline) => match self.refusal {
                Some(_) => self.handle_closed(io, Close::default()),
                None => self.reset(io, Error::new(ErrorCode::Timeout, "the dial timed out")),
            },
            _ => self.watch(io),
        }
    }

    fn watch(&mut self, io: &mut Io) {
        let Phase::Open(session) = &mut self.phase else { return };
        // The status shows the count of attempts, so that is reset on time.
        let stable_at = session.stable_at(io);
        if stable_at <= io.now().monotonic_ms
            || self.backoff.attempt() > 0 && io.due("a stable connection", stable_at)
        {
            self.backoff.note_stable();
        }
        let silence_ms = self.silence_ms.unwrap_or(io.settings().watchdog.silence_ms);
        match session.watch(io, self.options.keepalive_ms, silence_ms) {
            Verdict::Alive => {}
            Verdict::Probe if self.options.has_probe => self.events.push_back(LinkEvent::Probe),
            Verdict::Probe => {
                io.act(Action::Ping { socket: session.socket() });
                io.wake(Owner::Link(self.id));
            }
            Verdict::Dead => {
                self.went_silent = true;
                return self.reset(io, Error::new(ErrorCode::Timeout, "the server went silent"));
            }
        }
        match session.watch_expiry(io) {
            Expiry::NotYet => {}
            Expiry::TimedOut => self.give_up_asking(io),
            Expiry::Ask => {
                let (call, deadline) = self.ask_for_credentials(io);
                self.change_session(io, |session, _| {
                    session.await_credentials(call, deadline);
                    true
                });
            }
        }
    }

    /// Returns the call and its deadline.
    fn ask_for_credentials(&self, io: &mut Io) -> (CallId, u64) {
        let (server, attempt, last_close) =
            (self.server.to_string(), self.attempt(), self.backoff.last_close());
        let function = Function::Credentials(CredentialsRequest { server, attempt, last_close });
        self.wake_if(io, true);
        (
            io.call(Owner::Link(self.id), Call::Function(function)),
            io.now().after(io.settings().dial_timeout_ms),
        )
    }

    fn give_up_asking(&mut self, io: &mut Io) {
        self.reset(io, Error::new(ErrorCode::CredentialsFailed, "credentials timed out"));
    }

    pub fn handle_credentials(&mut self, io: &mut Io, answer: Answer) {
        self.credentials = match Credentials::from_answer(answer) {
            Ok(credentials) => credentials,
            Err(Failure::Passing(error)) => return self.reset(io, error),
            Err(Failure::Final(error)) => return self.fail(io, error),
        };
        self.credentials.add_secrets_to(io.secrets());
        self.wake_if(io, true);
        let Phase::Open(session) = &mut self.phase else { return self.events.push_back(LinkEvent::Dial) };
        session.renew_after(io.now(), self.credentials.renew_after_ms(io.now()));
        if self.options.handles_renewal {
            self.events.push_back(LinkEvent::Renewed)
        } else {
            self.cycle(io, 0)
        }
    }

    pub fn dial(&mut self, io: &mut Io, url: String, options: DialOptions) {
        self.route = Route::new(url, options);
        self.open(io);
    }

    fn open(&mut self, io: &mut Io) {
        let target;
        (target, self.secrets) = self.route.target(&self.credentials);
        io.secrets().add_url(&self.server);
        io.log(|| LogEntry::on(LogKind::Dial, &self.server).counting(self.attempt() as usize));
        let deadline = io.now().after(io.settings().dial_timeout_ms);
        self.phase = Phase::Dialing { socket: io.dial(Owner::Link(self.id), target), deadline };
        self.wake_if(io, true);
    }

    /// Returns false if no dial was under way.
    pub fn handle_opened(&mut self, io: &mut Io, can_pause: bool, can_ping: bool) -> bool {
        let Phase::Dialing { socket, .. } = self.phase else { return false };
        let (now, can_pause) = (io.now(), can_pause && io.settings().pause_reads);
        let mut session = Session::new(socket, now, can_ping || self.options.has_probe, can_pause);
        session.renew_after(now, self.credentials.renew_after_ms(now));
        (self.phase, self.connections) = (Phase::Open(session), self.connections + 1);
        io.log(|| LogEntry::on(LogKind::Open, &self.server));
        self.wake_if(io, true);
        true
    }

    pub fn is_event_stream(&self) -> bool {
        self.route.is_event_stream()
    }

    /// Returns whether the response opens an event stream.
    pub fn handle_responded(
        &mut self,
        io: &mut Io,
        status: u16,
        headers: Vec<(String, String)>,
        can_pause: bool,
    ) -> bool {
        let Phase::Dialing { deadline, .. } = &mut self.phase else { return false };
        self.refusal = Refusal::of(status, headers);
        if self.refusal.is_none() {
            return self.handle_opened(io, can_pause, false);
        }
        *deadline = io.now().after(BODY_WAIT_MS);
        self.wake_if(io, true);
        self.handle_body(io, &[])
    }

    /// Returns whether the bytes belong to an open event stream.
    pub fn handle_body(&mut self, io: &mut Io, bytes: &[u8]) -> bool {
        let Some(refusal) = &mut self.refusal else { return self.handle_frame(io) };
        refusal.add_body(bytes);
        if !refusal.wants_body() {
            self.handle_closed(io, Close::default());
        }
        false
    }

    /// Returns false if the socket is not open.
    pub fn handle_frame(&mut self, io: &mut Io) -> bool {
        self.change_session(io, |session, io| session.note_message(io.now()));
        self.phase.session().is_some()
    }

    pub fn handle_heartbeat(&mut self, io: &mut Io) {
        if !self.options.has_probe {
            self.handle_frame(io);
        }
    }

    /// Replaces each part of the latest dial that may be a secret.
    pub fn hide_secrets(&self, text: String) -> String {
        self.secrets.hide(&text)
    }

    pub fn handle_closed(&mut self, io: &mut Io, close: Close) {
        let mut close = self.refusal.take().map_or(close, Refusal::into_close);
        close.reason = self.secrets.hide(&close.reason);
        if self.phase.session().is_some_and(Session::reads_paused) {
            // Servers drop a reader that stops reading, which is no failure.
            return self.suspend(io);
        }
        if self.is_event_stream() {
            let ended = self.phase.session().filter(|it| close.code == Close::NORMAL && it.has_had_message());
            if let Some(lasted_ms) = ended.map(|session| session.age_ms(io.now())) {
                let delay_ms = self.backoff.note_orderly_end(io, lasted_ms);
                return self.drop_socket(io, None, None, delay_ms);
            } else if close.status == Some(NO_CONTENT) {
                let delay_ms = self.backoff.note_orderly_end(io, 0);
                return self.drop_socket(io, Some(close), None, delay_ms);
            }
        }
        if let Phase::Dialing { socket, .. } = self.phase
            && let Some(redirect) = self.route.follow(&close, &self.server, &self.credentials)
        {
            return match redirect {
                Ok(()) => {
                    io.hang_up(socket);
                    self.open(io);
                }
                Err(error) => self.back_off(io, error, close),
            };
        }
        self.backoff.obey_retry_after(io, &self.server, &close);
        self.back_off(io, self.route.explain(&close, self.phase.session().is_some()), close);
    }

    /// Drops the socket for a fault that the client noticed, and backs off.
    pub fn reset(&mut self, io: &mut Io, error: Error) {
        let close = Close { code: Close::NO_CODE, reason: error.message.clone(), ..Close::default() };
        self.back_off(io, error, close);
    }

    fn back_off(&mut self, io: &mut Io, error: Error, close: Close) {
        let was_stable =
            self.phase.session().is_some_and(|session| session.stable_at(io) <= io.now().monotonic_ms);
        let delay_ms = self.backoff.note_failure(io, &close, was_stable);
        self.drop_socket(io, Some(close), Some(&error), delay_ms);
        if io.settings().retry.gives_up_after(self.attempt()) {
            let what = format!("gave up after {} attempts", self.attempt());
            return self.fail(io, Error::because(ErrorCode::RetriesExhausted, &what, &error.message));
        }
        self.note(io, error);
    }

    /// Reports a problem on this server and shows it in the status.
    pub fn note(&mut self, io: &mut Io, error: Error) {
        let error = error.at(&self.server);
        io.report(error.clone());
        self.last_error = Some(error);
        io.wake(Owner::Status);
        io.wake(Owner::Diagnosis);
    }

    fn drop_socket(&mut self, io: &mut Io, failure: Option<Close>, error: Option<&Error>, delay_ms: u64) {
        if let Some(call) = self.phase.call() {
            io.abort(call);
        }
        self.events.retain(|event| matches!(event, LinkEvent::Down(_) | LinkEvent::Failed(_)));
        (self.last_heard, self.refusal) = (self.last_heard(), None);
        if let Some(socket) = self.phase.socket() {
            io.hang_up(socket);
            io.log(|| LogEntry { error: error.cloned(), ..LogEntry::on(LogKind::Close, &self.server) });
            self.events.push_back(LinkEvent::Down(failure));
        }
        (self.phase, self.dropped) = (Phase::Waiting { until: io.now().after(delay_ms) }, io.now());
        self.wake_if(io, true);
    }

    /// Stops for good, until the app calls `resume()`.
    pub fn fail(&mut self, io: &mut Io, error: Error) {
        self.drop_socket(io, None, Some(&error), 0);
        self.phase = Phase::Failed;
        self.events.push_back(LinkEvent::Failed(error.clone().at(&self.server)));
        self.note(io, error);
    }

    /// Replaces a socket that has not failed.
    pub fn cycle(&mut self, io: &mut Io, delay_ms: u64) {
        if self.phase.socket().is_some() || self.phase.call().is_some() {
            self.drop_socket(io, None, None, delay_ms);
        }
    }

    /// Dials without waiting out the backoff, because the next dial will differ.
    pub fn hurry(&mut self, io: &mut Io) {
        if let Phase::Waiting { until } = &mut self.phase {
            *until = io.now().monotonic_ms;
            self.wake_if(io, true);
        }
    }

    /// Does nothing unless the socket is open.
    pub fn send(&self, io: &mut Io, text: String) {
        if let Some(socket) = self.open_socket() {
            io.act(Action::Send { socket, text });
        }
    }

    pub fn set_restored(&mut self, io: &mut Io) {
        self.change_session(io, |session, _| session.set_restored());
    }

    pub fn set_resting(&mut self, io: &mut Io, is_resting: bool) {
        self.change_session(io, |session, io| session.set_resting(io.now(), is_resting));
    }

    pub fn limit_silence(&mut self, io: &mut Io, silence_ms: u64) {
        let has_changed = self.silence_ms.replace(silence_ms) != Some(silence_ms);
        self.wake_if(io, has_changed);
    }

    pub fn probe_every(&mut self, io: &mut Io, interval_ms: u64) {
        self.options.keepalive_ms = Some(interval_ms);
        self.wake_if(io, true);
    }

    pub fn set_asked_delay(&mut self, delay_ms: u64) {
        self.backoff.set_asked_delay(delay_ms);
    }

    pub fn can_pause(&self) -> bool {
        self.phase.session().is_some_and(Session::can_pause)
    }

    pub fn pause_reads(&mut self, io: &mut Io) {
        self.change_session(io, |session, io| session.set_reads_paused(io, true));
    }

    /// Disconnects until [`Link::read_on`].
    pub fn suspend(&mut self, io: &mut Io) {
        if self.phase.session().is_some() {
            self.backoff.note_success();
        }
        self.cycle(io, 0);
        let has_changed = !std::mem::replace(&mut self.is_suspended, true);
        self.wake_if(io, has_changed);
    }

    /// Ends a pause in reading, or a suspension.
    pub fn read_on(&mut self, io: &mut Io) {
        let has_changed = std::mem::take(&mut self.is_suspended);
        self.wake_if(io, has_changed);
        self.change_session(io, |session, io| session.set_reads_paused(io, false));
    }

    pub(super) fn set_paused_by_app(&mut self, io: &mut Io, is_paused: bool) {
        self.is_paused_by_app = is_paused;
        if is_paused {
            self.cycle(io, 0);
        } else if matches!(self.phase, Phase::Waiting { .. } | Phase::Failed) {
            self.backoff.start_over();
            self.phase = Phase::Waiting { until: io.now().monotonic_ms };
        }
        self.wake_if(io, true);
    }

    pub(super) fn set_offline(&mut self, is_offline: bool) {
        self.backoff.set_offline(is_offline);
    }

    /// The device came back, so neither a socket nor a backoff can be trusted.
    pub(super) fn recheck(&mut self, io: &mut Io, was_offline: bool) {
        let is_news = was_offline || io.now().since(self.dialled) >= SAME_CHANGE_MS;
        match &mut self.phase {
            Phase::Open(session) if is_news || session.watchdog().can_probe() => {
                session.watchdog_mut().doubt(io.now())
            }
            Phase::Asking { .. } | Phase::Dialing { .. } if is_news => self.cycle(io, 0),
            Phase::Asking { .. } | Phase::Dialing { .. } => {
                self.redial_at = Some(self.dialled.after(DOUBTED_DIAL_MS))
            }
            Phase::Waiting { until } if is_news => *until = 0,
            Phase::Waiting { until } => *until = self.dialled.after(SAME_CHANGE_MS).min(*until),
            _ => {}
        }
        self.wake_if(io, true);
    }
}
