//! The life of one connection: dial, watch, back off, dial again.

mod asking;
mod pressure;
mod redirect;
mod state;

use std::collections::VecDeque;
use std::sync::Arc;

use self::asking::Renewal;
pub(crate) use self::state::LinkState;
use super::Credentials;
use super::holds::{Holds, asked_wait_ms};
use super::route::Route;
use super::watchdog::{Verdict, Watchdog};
use crate::error::{Error, ErrorCode};
use crate::io::{Action, CallId, Close, Io, SocketId, Target};
use crate::settings::Settings;
use crate::time::Now;

pub(crate) type LinkId = u32;

const NO_CLOSE_FRAME: u16 = 1006;
const RESTART_CODES: [u16; 2] = [1001, 1012];
/// Devices announce one change several times; a dial this young already follows it.
const SAME_CHANGE_MS: u64 = 2000;
/// How long such a dial gets, in case it does not follow the change after all.
const DOUBTED_DIAL_MS: u64 = 3000;

/// What a link needs its protocol to know or do.
pub(crate) enum LinkEvent {
    /// Choose a URL and call [`Link::dial`].
    Dial,
    /// Send something that the server must answer, to test the socket or to keep it open.
    Probe,
    /// The socket is gone. It holds the close when that was a failure, not the client's choice.
    Down(Option<Close>),
    /// There are new credentials for the open socket.
    Renewed,
    /// The link gave up.
    Failed(Error),
}

enum Phase {
    Waiting { until: u64 },
    Asking { call: CallId, deadline: u64 },
    Dialing { socket: SocketId, deadline: u64 },
    Open(Session),
    Failed,
}

struct Session {
    socket: SocketId,
    opened: Now,
    watchdog: Watchdog,
    can_pause: bool,
    reads_paused: bool,
    renewal: Option<Renewal>,
    /// The longest time between two probes, for a server that closes a client that says nothing.
    keepalive_ms: Option<u64>,
    probed: Now,
}

/// One server connection through all of its lives. What is wanted of it is kept apart from what
/// its socket is doing.
pub(crate) struct Link {
    /// The server as the app named it, free of anything that credentials add.
    pub server: Arc<str>,
    pub credentials: Credentials,
    /// Failures since the last stable connection.
    pub attempt: u32,
    pub last_error: Option<Error>,
    /// The protocol has its live subscriptions back.
    pub restored: bool,
    /// The server may rightly be silent, as while it waits for a signature.
    resting: bool,
    pub connections: u64,
    /// Down on purpose until the protocol wants data again.
    suspended: bool,
    paused_by_app: bool,
    offline: bool,
    /// A dial that is still under way at this time is made again, because the network has changed.
    redial_at: Option<u64>,
    /// How long a socket without probes may be silent, where that is more than the watchdog's limit.
    least_silence_ms: u64,
    went_silent: bool,
    /// How many sockets in a row the host gave up because it could not hold a frame.
    oversized_closes: u32,
    last_heard: Now,
    route: Route,
    holds: Holds,
    phase: Phase,
    dialled: Now,
    dropped: Now,
    last_close: Option<Close>,
    events: VecDeque<LinkEvent>,
}

impl Link {
    pub fn new(server: Arc<str>, paused_by_app: bool) -> Self {
        Self {
            server,
            credentials: Credentials::default(),
            attempt: 0,
            last_error: None,
            restored: false,
            resting: false,
            connections: 0,
            suspended: false,
            paused_by_app,
            offline: false,
            redial_at: None,
            least_silence_ms: 0,
            went_silent: false,
            oversized_closes: 0,
            last_heard: Now::default(),
            route: Route::default(),
            holds: Holds::default(),
            phase: Phase::Waiting { until: 0 },
            dialled: Now::default(),
            dropped: Now::default(),
            last_close: None,
            events: VecDeque::new(),
        }
    }

    /// The only socket whose inputs count.
    pub fn socket(&self) -> Option<SocketId> {
        match &self.phase {
            Phase::Dialing { socket, .. } => Some(*socket),
            _ => self.open_socket(),
        }
    }

    pub fn open_socket(&self) -> Option<SocketId> {
        match &self.phase {
            Phase::Open(session) => Some(session.socket),
            _ => None,
        }
    }

    pub fn call(&self) -> Option<CallId> {
        match &self.phase {
            Phase::Asking { call, .. }
            | Phase::Open(Session { renewal: Some(Renewal::Asking { call, .. }), .. }) => Some(*call),
            _ => None,
        }
    }

    /// When the dial under way began.
    pub fn dialing_since(&self) -> Option<u64> {
        let dialing = matches!(self.phase, Phase::Asking { .. } | Phase::Dialing { .. });
        dialing.then_some(self.dialled.monotonic_ms)
    }

    /// Runs the link's timers, and returns what the protocol must handle next.
    pub fn poll(&mut self, io: &mut Io, settings: &Settings) -> Option<LinkEvent> {
        if self.events.is_empty() && !self.paused_by_app && !self.suspended {
            self.run_timers(io, settings);
        }
        self.events.pop_front()
    }

    fn run_timers(&mut self, io: &mut Io, settings: &Settings) {
        if self.dialing_since().is_some() && self.redial_at.is_some_and(|at| io.due(at)) {
            return self.cycle(io);
        }
        match &mut self.phase {
            Phase::Waiting { until } if io.due(self.holds.until(&self.server).max(*until)) => {
                (self.dialled, self.redial_at, self.went_silent) = (io.now, None, false);
                if settings.has_credentials {
                    let deadline = io.deadline(settings.dial_timeout_ms);
                    self.phase = Phase::Asking { call: self.ask(io), deadline };
                } else {
                    self.events.push_back(LinkEvent::Dial);
                }
            }
            Phase::Asking { deadline, .. } if io.due(*deadline) => self.give_up_asking(io, settings),
            Phase::Dialing { deadline, .. } if io.due(*deadline) => {
                self.reset(io, settings, Error::new(ErrorCode::Timeout, "the dial timed out"));
            }
            Phase::Open(_) => self.watch(io, settings),
            _ => {}
        }
    }

    fn watch(&mut self, io: &mut Io, settings: &Settings) {
        let Phase::Open(session) = &mut self.phase else { return };
        if io.now.monotonic_ms >= session.opened.after(settings.retry.stable_after_ms) {
            (self.attempt, self.oversized_closes) = (0, 0);
        }
        let mut probes = session.keepalive_ms.is_some_and(|every_ms| io.due(session.probed.after(every_ms)));
        if session.reads_paused || self.resting {
            session.watchdog.heard(io);
        } else {
            match session.watchdog.check(io, &settings.watchdog, self.least_silence_ms) {
                Verdict::Alive => {}
                Verdict::Probe => probes = true,
                Verdict::Dead => {
                    self.went_silent = true;
                    return self.reset(
                        io,
                        settings,
                        Error::new(ErrorCode::Timeout, "the server went silent"),
                    );
                }
            }
        }
        if probes {
            session.probed = io.now;
            self.events.push_back(LinkEvent::Probe);
        }
        self.watch_renewal(io, settings);
    }

    pub fn dial(&mut self, io: &mut Io, settings: &Settings, url: String) {
        self.route = Route::new(&url);
        self.open(io, settings, self.credentials.target(url));
    }

    fn open(&mut self, io: &mut Io, settings: &Settings, target: Target) {
        let socket = io.fresh_id();
        self.phase = Phase::Dialing { socket, deadline: io.deadline(settings.dial_timeout_ms) };
        io.act(Action::Dial { socket, target });
    }

    pub fn handle_opened(&mut self, now: Now, can_probe: bool, can_pause: bool, keepalive_ms: Option<u64>) {
        let Phase::Dialing { socket, .. } = self.phase else { return };
        self.connections += 1;
        self.phase = Phase::Open(Session {
            socket,
            opened: now,
            watchdog: Watchdog::new(now, can_probe),
            can_pause,
            reads_paused: false,
            renewal: None,
            keepalive_ms,
            probed: now,
        });
        self.schedule_renewal(now);
    }

    pub fn handle_heard(&mut self, io: &mut Io) {
        if let Phase::Open(session) = &mut self.phase {
            session.watchdog.heard(io);
        }
    }

    pub fn handle_closed(&mut self, io: &mut Io, settings: &Settings, close: Close) {
        if self.reads_paused() {
            // Servers drop a reader that stops reading, which is pressure and not failure.
            return self.suspend(io);
        }
        if self.follow_redirect(io, settings, &close) {
            return;
        }
        if close.is_oversized_frame() {
            self.oversized_closes += 1;
            let error = Error::new(ErrorCode::FrameTooLarge, "a frame was too large for the socket to hold");
            return self.back_off(io, settings, error, close);
        }
        if let Some(wait_ms) = asked_wait_ms(&close, io.now) {
            self.holds.set(&self.server, io.now.after(settings.retry.spread_ms(wait_ms, &mut io.random)));
        }
        let mut what = match close.status {
            Some(status) => format!("the server refused the upgrade with HTTP {status}"),
            None if self.open_socket().is_none() => String::from("the dial failed"),
            None => format!("the connection closed with code {}", close.code),
        };
        what.extend(self.redirected_to().into_iter().flat_map(|url| [" after a redirect to ", url]));
        let error = match close.reason.as_str() {
            "" => Error::new(ErrorCode::ConnectionLost, &what),
            reason => Error::because(ErrorCode::ConnectionLost, &what, reason),
        };
        self.back_off(io, settings, error, close);
    }

    /// Drops the socket for a fault that the client noticed, and backs off.
    pub fn reset(&mut self, io: &mut Io, settings: &Settings, error: Error) {
        let close = Close { code: NO_CLOSE_FRAME, reason: error.message.clone(), ..Close::default() };
        self.back_off(io, settings, error, close);
    }

    fn back_off(&mut self, io: &mut Io, settings: &Settings, error: Error, close: Close) {
        let retry = &settings.retry;
        let stable = matches!(&self.phase, Phase::Open(session)
            if io.now.monotonic_ms >= session.opened.after(retry.stable_after_ms));
        self.attempt = if stable { 0 } else { self.attempt.saturating_add(1) };
        let delay = if RESTART_CODES.contains(&close.code) {
            retry.restart_delay_ms(self.attempt, &mut io.random)
        } else {
            let attempt = if self.offline && self.attempt > 0 { u32::MAX } else { self.attempt };
            retry.delay_ms(attempt, &mut io.random)
        };
        self.last_close = Some(close.clone());
        self.drop_socket(io, Some(close), delay);
        if retry.max_attempts.is_some_and(|most| self.attempt >= most) {
            let what = format!("gave up after {} attempts", self.attempt);
            return self.fail(io, Error::because(ErrorCode::RetriesExhausted, &what, &error.message));
        }
        self.note(io, error);
    }

    /// Reports a problem on this server and shows it in the status.
    pub fn note(&mut self, io: &mut Io, error: Error) {
        let error = error.at(&self.server);
        io.report(error.clone());
        self.last_error = Some(error);
    }

    fn drop_socket(&mut self, io: &mut Io, failure: Option<Close>, delay_ms: u64) {
        if let Some(call) = self.call() {
            io.abort(call);
        }
        self.events.retain(|event| matches!(event, LinkEvent::Down(_) | LinkEvent::Failed(_)));
        self.last_heard = self.last_heard();
        if let Some(socket) = self.socket() {
            io.act(Action::Close { socket });
            self.events.push_back(LinkEvent::Down(failure));
        }
        (self.restored, self.resting, self.dropped) = (false, false, io.now);
        self.phase = Phase::Waiting { until: io.deadline(delay_ms) };
    }

    /// Stops for good, until the app calls `resume()`.
    pub fn fail(&mut self, io: &mut Io, error: Error) {
        self.drop_socket(io, None, 0);
        self.phase = Phase::Failed;
        self.events.push_back(LinkEvent::Failed(error.clone().at(&self.server)));
        self.note(io, error);
    }

    /// Replaces a healthy socket at once.
    pub fn cycle(&mut self, io: &mut Io) {
        self.cycle_after(io, 0);
    }

    pub fn cycle_after(&mut self, io: &mut Io, delay_ms: u64) {
        if self.socket().is_some() || self.call().is_some() {
            self.drop_socket(io, None, delay_ms);
        }
    }

    /// Dials without waiting out the backoff, because the next dial will differ.
    pub fn hurry(&mut self, io: &mut Io) {
        if let Phase::Waiting { until } = &mut self.phase {
            *until = io.deadline(0);
        }
    }

    pub fn pause(&mut self, io: &mut Io) {
        self.cycle(io);
        self.paused_by_app = true;
    }

    pub fn resume(&mut self, io: &mut Io) {
        self.paused_by_app = false;
        if matches!(self.phase, Phase::Waiting { .. } | Phase::Failed) {
            (self.attempt, self.holds) = (0, Holds::default());
            self.phase = Phase::Waiting { until: io.deadline(0) };
        }
    }

    pub fn set_resting(&mut self, io: &mut Io, resting: bool) {
        if std::mem::replace(&mut self.resting, resting) != resting {
            self.handle_heard(io);
            io.replan = true;
        }
    }

    /// Whether this server has asked for a wait that is not over.
    pub fn is_held(&self, server: &str, now: Now) -> bool {
        self.holds.until(server) > now.monotonic_ms
    }

    pub fn can_probe(&self) -> bool {
        matches!(&self.phase, Phase::Open(session) if session.watchdog.can_probe())
    }

    pub fn tolerate_silence(&mut self, silence_ms: u64) {
        self.least_silence_ms = silence_ms;
    }

    /// Whether it was the watchdog that ended the last socket.
    pub fn went_silent(&self) -> bool {
        self.went_silent
    }

    /// Whether a replay has brought again a frame that the host cannot hold.
    pub fn is_blocked_by_a_frame(&self) -> bool {
        self.oversized_closes > 1 && self.last_close.as_ref().is_some_and(Close::is_oversized_frame)
    }

    /// The latest sign of life on the open socket, or else on the one that went last.
    pub fn last_heard(&self) -> Now {
        if let Phase::Open(session) = &self.phase { session.watchdog.last_heard() } else { self.last_heard }
    }

    pub fn set_offline(&mut self, offline: bool) {
        self.offline = offline;
    }

    /// The device came back, so neither a socket nor a backoff can be trusted.
    pub fn recheck(&mut self, io: &mut Io, was_offline: bool) {
        let settled = was_offline || io.now.since(self.dialled) >= SAME_CHANGE_MS;
        match &mut self.phase {
            Phase::Open(session) if settled || session.watchdog.can_probe() => {
                session.watchdog.doubt(io.now);
            }
            Phase::Asking { .. } | Phase::Dialing { .. } if settled => self.cycle(io),
            Phase::Asking { .. } | Phase::Dialing { .. } => {
                self.redial_at = Some(self.dialled.after(DOUBTED_DIAL_MS));
            }
            Phase::Waiting { until } => {
                let soonest = if settled { 0 } else { self.dialled.after(SAME_CHANGE_MS) };
                *until = soonest.min(*until);
            }
            _ => {}
        }
    }

    /// Does nothing unless the socket is open.
    pub fn send(&self, io: &mut Io, text: String) {
        if let Some(socket) = self.open_socket() {
            io.act(Action::Send { socket, text });
        }
    }
}
