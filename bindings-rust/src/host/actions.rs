//! Carries out the engine's actions, and owns all that they start.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use restitch_core::{
    Action, ConnectionState, Error, ErrorCode, Host, LogEntry, Now, Response, SocketId, Status, SubId,
    Target, Transport,
};
use tokio::sync::watch;

use super::calls::Calls;
use super::{Link, Mailbox, Setup, locked};
use crate::Result;
use crate::callback::catching;
use crate::codec;
use crate::platform::{self, EventStream, Runtime, Socket};

/// Gets a request's answer.
pub(crate) type Waiter = Box<dyn FnOnce(&ClientHost, Result<Response>) + Send>;

/// What the client's timer task should do.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Alarm {
    #[default]
    Unset,
    /// Wake the engine at this monotonic time.
    At(u64),
    /// The client has closed.
    Ended,
}

/// Dropping it hangs up.
enum Connection {
    Socket(Socket),
    Stream(EventStream),
}

pub(crate) struct ClientHost {
    link: Weak<Link>,
    runtime: Runtime,
    calls: Calls,
    max_frame_bytes: Option<u64>,
    sockets: Mutex<HashMap<SocketId, Connection>>,
    mailboxes: Mutex<HashMap<SubId, Arc<Mailbox>>>,
    status: watch::Sender<Status>,
    alarm: watch::Sender<Alarm>,
}

impl ClientHost {
    pub(super) fn new(link: Weak<Link>, runtime: Runtime, setup: Setup) -> Self {
        Self {
            link,
            runtime,
            calls: Calls::new(setup.functions, setup.store),
            max_frame_bytes: setup.options.max_frame_bytes,
            sockets: Mutex::default(),
            mailboxes: Mutex::default(),
            status: watch::Sender::default(),
            alarm: watch::Sender::default(),
        }
    }

    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    pub fn calls(&self) -> &Calls {
        &self.calls
    }

    pub fn watch_status(&self) -> watch::Receiver<Status> {
        self.status.subscribe()
    }

    pub(super) fn watch_alarm(&self) -> watch::Receiver<Alarm> {
        self.alarm.subscribe()
    }

    pub(super) fn has_ended(&self) -> bool {
        *self.alarm.borrow() == Alarm::Ended
    }

    /// Only the id of the results can be in use already.
    pub fn open_mailbox(&self, sub: SubId) -> Result<Arc<Mailbox>> {
        let mut mailboxes = locked(&self.mailboxes);
        if mailboxes.contains_key(&sub) {
            return Err(Error::new(ErrorCode::InvalidState, "results() is open already; close it first"));
        }
        Ok(Arc::clone(mailboxes.entry(sub).or_default()))
    }

    /// Leaves alone a later mailbox of the same id.
    pub fn remove_mailbox(&self, sub: SubId, mailbox: &Arc<Mailbox>) {
        let mut mailboxes = locked(&self.mailboxes);
        if mailboxes.get(&sub).is_some_and(|listed| Arc::ptr_eq(listed, mailbox)) {
            mailboxes.remove(&sub);
        }
    }

    fn with_mailbox(&self, sub: SubId, tell: fn(&Mailbox)) {
        let mailbox = locked(&self.mailboxes).get(&sub).cloned();
        mailbox.as_deref().map(tell);
    }

    fn with_socket(&self, socket: SocketId, act: impl FnOnce(&Socket)) {
        if let Some(Connection::Socket(socket)) = locked(&self.sockets).get(&socket) {
            act(socket);
        }
    }

    fn dial(&self, link: Arc<Link>, id: SocketId, target: Target) {
        match target.transport {
            Transport::WebSocket => {
                let (socket, task) = Socket::dial(link, id, target, self.max_frame_bytes);
                locked(&self.sockets).insert(id, Connection::Socket(socket));
                self.runtime.spawn(task);
            }
            Transport::EventStream => {
                let (stream, task) = EventStream::dial(link, id, target);
                locked(&self.sockets).insert(id, Connection::Stream(stream));
                self.runtime.spawn(task);
            }
        }
    }

    fn pause_reads(&self, socket: SocketId, is_paused: bool) {
        match locked(&self.sockets).get(&socket) {
            Some(Connection::Socket(socket)) => socket.pause_reads(is_paused),
            Some(Connection::Stream(stream)) => stream.pause_reads(is_paused),
            None => {}
        }
    }

    pub fn report(&self, error: Error) {
        let Some(listener) = self.calls.functions().on_error else { return log_error(&error) };
        if let Err(panic) = catching(|| listener(error)) {
            log_error(&Error::because(ErrorCode::HostFailed, "on_error failed", &panic.to_string()));
        }
    }

    fn log(&self, entry: LogEntry) {
        if let Some(Err(panic)) = self.calls.functions().log.map(|log| catching(|| log(entry))) {
            self.report(Error::because(ErrorCode::HostFailed, "log failed", &panic.to_string()));
        }
    }

    /// Tells the app that the client can do no more.
    pub(super) fn announce_failure(&self, error: &Error) {
        let last_error = Some(error.clone());
        self.status.send_replace(Status { state: ConnectionState::Closed, last_error, ..Status::default() });
        self.interrupt_consumers();
    }

    fn interrupt_consumers(&self) {
        let mailboxes: Vec<_> = locked(&self.mailboxes).values().cloned().collect();
        mailboxes.iter().for_each(|mailbox| mailbox.interrupt());
    }

    /// Lets go of the sockets, the store and the timer.
    pub(super) fn end(&self) {
        self.alarm.send_replace(Alarm::Ended);
        locked(&self.sockets).clear();
        self.calls.end();
        self.interrupt_consumers();
    }
}

fn log_error(error: &Error) {
    let server = error.server.as_ref().map_or(String::new(), |server| format!(" ({server})"));
    if log::max_level() == log::LevelFilter::Off {
        platform::warn(&format!("restitch: {error}{server}"));
    } else {
        log::warn!(target: "restitch", "{error}{server}");
    }
}

impl Host for ClientHost {
    type Waiter = Waiter;

    fn now(&self) -> Now {
        self.runtime.now()
    }

    fn perform(&self, action: Action) {
        let Some(link) = self.link.upgrade() else { return };
        match action {
            Action::Dial { socket, target } => self.dial(link, socket, target),
            Action::Send { socket, text } => {
                match codec::to_send(self.calls.codec().as_deref(), socket, text) {
                    Ok(message) => self.with_socket(socket, |socket| socket.send(message)),
                    Err(not_encoded) => link.handle(not_encoded),
                }
            }
            Action::Ping { socket } => self.with_socket(socket, Socket::ping),
            Action::PauseReads { socket, paused } => self.pause_reads(socket, paused),
            Action::Close { socket } => _ = locked(&self.sockets).remove(&socket),
            Action::Call { call, request } => self.calls.start(link, call, request),
            Action::Abort { call } => self.calls.abort(call),
            Action::WakeAt(at) => self.alarm.send_modify(|alarm| {
                if *alarm != Alarm::Ended {
                    *alarm = at.map_or(Alarm::Unset, Alarm::At);
                }
            }),
            Action::Ready { sub } => self.with_mailbox(sub, Mailbox::wake),
            Action::Interrupt { sub } => self.with_mailbox(sub, Mailbox::interrupt),
            Action::Status(status) if link.failure().is_none() => _ = self.status.send_replace(status),
            Action::Report(error) => self.report(error),
            Action::Log(entry) => self.log(*entry),
            Action::Status(_) | Action::Check { .. } | Action::Done { .. } => {}
        }
    }

    fn answer(&self, waiter: Waiter, result: Result<Response>) {
        waiter(self, result);
    }

    fn defer(&self) {
        let Some(link) = self.link.upgrade() else { return };
        self.runtime.spawn(async move {
            platform::next_turn().await;
            _ = link.enter(|driver| driver.run_checks());
        });
    }
}
