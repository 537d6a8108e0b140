//! Sockets between the client and the model servers, and what can go wrong with them.

use std::collections::{BTreeMap, VecDeque};

use restitch_core::{Close, HostError, Input, SocketId, Target, Transport};

use crate::clock::EPOCH_MS;
use crate::queue::Queue;

/// A connection as the world knows it. Unlike the engine's ids, these are unique across restarts.
pub type Socket = usize;

/// How long a callback or fetch takes and what it gives. `None` never answers.
pub type Answer = Option<(u64, Result<String, HostError>)>;

/// Every host that the client may reach, and the app's callbacks.
pub trait Server: 'static {
    /// Accepts or refuses a dial. What it sends here arrives after the handshake.
    /// For an event stream, a refusal with a status is a response without a body.
    fn accept(&mut self, net: &mut Network, socket: Socket, target: &Target) -> Result<(), Close>;
    /// A text message arrived.
    fn receive(&mut self, net: &mut Network, socket: Socket, text: &str);
    /// An accepted connection ended, whichever side ended it.
    fn disconnect(&mut self, net: &mut Network, socket: Socket);
    /// The time given to [`Network::alarm`] has come.
    fn alarm(&mut self, _net: &mut Network, _tag: u64) {}
    /// Answers `fetch`, `credentials`, `sign` or `page`.
    fn call(&mut self, _net: &mut Network, name: &str, _argument: &str) -> Answer {
        Some((1, Err(HostError { message: format!("nothing answers {name}"), ..HostError::default() })))
    }
}

/// The app's codec. An error is the words that it throws.
#[derive(Clone, Copy)]
pub struct Codec {
    pub decode: fn(&[u8]) -> Result<Vec<String>, String>,
    pub encode: fn(&str) -> Result<String, String>,
}

/// What a dial meets on its way to a host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    #[default]
    Open,
    Refused,
    /// The dial is never answered.
    Silent,
    /// The handshake succeeds and the connection is reset at once.
    Reset,
    /// Something in front of the host answers the upgrade with this status, and perhaps a `Retry-After`.
    Http(u16, Option<u64>),
}

/// One dial, and what became of it.
pub struct Dial {
    pub at: u64,
    pub target: Target,
    /// When the client let go of it.
    pub released_at: Option<u64>,
    /// What the client sent on it, and when.
    pub sent: Vec<(u64, String)>,
    pub pings: usize,
    /// The bytes that the server sent on it.
    pub downloaded: usize,
    pub(crate) id: SocketId,
    pub(crate) run: u32,
    accepted: bool,
    half_open: bool,
    /// What waits in the kernel while reads are paused.
    unread: Option<VecDeque<Input>>,
    in_flight: usize,
    last_up: u64,
    last_down_us: u64,
}

impl Dial {
    fn is_event_stream(&self) -> bool {
        self.target.transport == Transport::EventStream
    }
}

pub(crate) enum Packet {
    Upgrade(Socket),
    Up(Socket, String),
    Ping(Socket),
    Hangup(Socket),
    Ended(Socket),
    Alarm(u64),
    Down(Socket, Input),
}

/// The wire, as tests and model servers use it.
pub struct Network {
    /// One way.
    pub latency_ms: u64,
    /// Each message takes up to this much longer, but never overtakes another on its socket.
    pub jitter_ms: u64,
    /// The least time between two messages to the client, in microseconds.
    pub frame_us: u64,
    pub can_pause: bool,
    pub can_ping: bool,
    pub answers_pings: bool,
    /// A half-open link swallows the client's hangup too, so only its own timeout tells the server.
    pub loses_hangups: bool,
    /// What the host passes every message through.
    pub codec: Option<Codec>,
    /// The content type of an event stream that a server accepts.
    pub content_type: &'static str,
    /// The host goes on passing input from sockets that the client has let go of.
    pub stale_input: bool,
    /// How many inputs came from such sockets.
    pub stale_inputs: usize,
    pub dials: Vec<Dial>,
    /// The length of the longest message that a server has sent.
    pub largest_frame: u64,
    pub random: fastrand::Rng,
    pub(crate) time: u64,
    pub(crate) packets: Queue<Packet>,
    reach: BTreeMap<String, Reach>,
}

fn abnormal(reason: &str) -> Close {
    Close { code: 1006, reason: reason.to_owned(), ..Close::default() }
}

impl Network {
    pub(crate) fn new(seed: u64) -> Self {
        Self {
            latency_ms: 20,
            jitter_ms: 0,
            frame_us: 0,
            can_pause: false,
            can_ping: false,
            answers_pings: true,
            loses_hangups: false,
            codec: None,
            content_type: "text/event-stream",
            stale_input: true,
            stale_inputs: 0,
            dials: Vec::new(),
            largest_frame: 0,
            random: fastrand::Rng::with_seed(seed),
            time: 0,
            packets: Queue::default(),
            reach: BTreeMap::new(),
        }
    }

    /// True milliseconds since the world began.
    pub fn time(&self) -> u64 {
        self.time
    }

    /// The true Unix time.
    pub fn unix_ms(&self) -> u64 {
        EPOCH_MS + self.time
    }

    /// Asks for a call to [`Server::alarm`].
    pub fn alarm(&mut self, delay_ms: u64, tag: u64) {
        self.packets.push(self.time + delay_ms, Packet::Alarm(tag));
    }

    /// Sends a text message to the client.
    pub fn send(&mut self, socket: Socket, text: String) {
        self.send_message(socket, text.len(), Input::Text { socket: self.dials[socket].id, text });
    }

    /// Sends a binary message, or the next chunk of an event stream.
    pub fn send_bytes(&mut self, socket: Socket, bytes: Vec<u8>) {
        self.send_message(socket, bytes.len(), Input::Binary { socket: self.dials[socket].id, bytes });
    }

    /// Sends a binary message that is not UTF-8.
    pub fn send_binary(&mut self, socket: Socket) {
        self.down(socket, Input::Binary { socket: self.dials[socket].id, bytes: vec![0xff, 0xfe] });
    }

    fn send_message(&mut self, socket: Socket, size: usize, message: Input) {
        if !self.dials[socket].accepted {
            return;
        }
        self.dials[socket].downloaded += size;
        self.largest_frame = self.largest_frame.max(size as u64);
        let input = match (self.codec, &message) {
            (Some(codec), Input::Text { socket, text }) => {
                Input::Decoded { socket: *socket, frames: (codec.decode)(text.as_bytes()) }
            }
            (Some(codec), Input::Binary { socket, bytes }) => {
                Input::Decoded { socket: *socket, frames: (codec.decode)(bytes) }
            }
            _ => message,
        };
        self.down(socket, input);
    }

    /// Sends the client's frame to the server. Returns what the engine is told if the codec throws on it.
    pub(crate) fn send_up(&mut self, socket: Socket, text: String) -> Option<Input> {
        assert!(!self.dials[socket].is_event_stream(), "the engine sent {text} on an event stream");
        let message = match self.codec.map(|codec| (codec.encode)(&text)) {
            Some(Err(cause)) => {
                return Some(Input::NotEncoded { socket: self.dials[socket].id, text, cause });
            }
            Some(Ok(encoded)) => encoded,
            None => text,
        };
        self.dials[socket].sent.push((self.time, message.clone()));
        self.up(socket, Packet::Up(socket, message));
        None
    }

    pub fn send_ping(&mut self, socket: Socket) {
        self.down(socket, Input::Heartbeat { socket: self.dials[socket].id });
    }

    /// Ends a connection from the server's side, after what was sent before.
    pub fn close(&mut self, socket: Socket, code: u16, reason: &str) {
        if std::mem::take(&mut self.dials[socket].accepted) {
            // A response ends in good order or breaks off, and has no other close codes.
            let is_whole = self.dials[socket].is_event_stream() && code != Close::NO_CODE;
            let code = if is_whole { Close::NORMAL } else { code };
            let close = Close { code, reason: reason.to_owned(), ..Close::default() };
            self.down(socket, Input::Closed { socket: self.dials[socket].id, close });
            self.packets.push(self.time, Packet::Ended(socket));
        }
    }

    /// Messages sent on the socket that the client has not read.
    pub fn backlog(&self, socket: Socket) -> usize {
        let dial = &self.dials[socket];
        dial.in_flight + dial.unread.as_ref().map_or(0, VecDeque::len)
    }

    /// The connections that the server holds for URLs with this prefix.
    pub fn connections(&self, prefix: &str) -> Vec<Socket> {
        let is_open = |dial: &Dial| dial.accepted && dial.target.url.starts_with(prefix);
        (0..self.dials.len()).filter(|socket| is_open(&self.dials[*socket])).collect()
    }

    /// Whether the client holds a socket under the prefix that is dead without its knowing.
    pub fn is_half_open(&self, prefix: &str) -> bool {
        self.dials.iter().any(|it| {
            it.half_open && it.accepted && it.released_at.is_none() && it.target.url.starts_with(prefix)
        })
    }

    /// Closes every connection under the prefix, and says how many there were.
    pub fn close_all(&mut self, prefix: &str, code: u16) -> usize {
        self.connections(prefix).into_iter().map(|socket| self.close(socket, code, "")).count()
    }

    /// Like [`Network::close_all`] with no close frame, and what was on its way is lost.
    pub fn cut(&mut self, prefix: &str) -> usize {
        let sockets = self.connections(prefix);
        for &socket in &sockets {
            let dial = &mut self.dials[socket];
            if !std::mem::replace(&mut dial.half_open, true) {
                let closed = Input::Closed { socket: dial.id, close: abnormal("") };
                dial.in_flight += 1;
                self.packets.push(self.time, Packet::Down(socket, closed));
            }
            dial.accepted = false;
            self.packets.push(self.time, Packet::Ended(socket));
        }
        sockets.len()
    }

    /// Makes every connection under the prefix swallow all traffic, with neither side told.
    pub fn half_open(&mut self, prefix: &str) -> usize {
        self.connections(prefix).into_iter().map(|socket| self.dials[socket].half_open = true).count()
    }

    /// Decides what new dials under the prefix meet. The longest prefix wins; `""` is every host.
    pub fn set_reach(&mut self, prefix: &str, reach: Reach) {
        self.reach.retain(|other, _| !other.starts_with(prefix));
        self.reach.insert(prefix.to_owned(), reach);
    }

    pub fn reach(&self, url: &str) -> Reach {
        self.reach.iter().rfind(|(prefix, _)| url.starts_with(*prefix)).map_or(Reach::Open, |rule| *rule.1)
    }

    /// How many sockets the client has dialled and not let go of.
    pub fn held(&self) -> usize {
        self.dials.iter().filter(|dial| dial.released_at.is_none()).count()
    }

    fn arrival(&mut self) -> u64 {
        self.time + self.latency_ms + self.random.u64(0..=self.jitter_ms)
    }

    fn down(&mut self, socket: Socket, input: Input) {
        let arrival_us = self.arrival() * 1000;
        let dial = &mut self.dials[socket];
        if !dial.half_open {
            dial.last_down_us = arrival_us.max(dial.last_down_us + self.frame_us);
            dial.in_flight += 1;
            self.packets.push(dial.last_down_us / 1000, Packet::Down(socket, input));
        }
    }

    pub(crate) fn up(&mut self, socket: Socket, packet: Packet) {
        let arrival = self.arrival();
        let dial = &mut self.dials[socket];
        dial.last_up = arrival.max(dial.last_up);
        self.packets.push(dial.last_up, packet);
    }

    pub(crate) fn dial(&mut self, run: u32, id: SocketId, target: Target) {
        self.dials.push(Dial {
            at: self.time,
            target,
            released_at: None,
            sent: Vec::new(),
            pings: 0,
            downloaded: 0,
            id,
            run,
            accepted: false,
            half_open: false,
            unread: None,
            in_flight: 0,
            last_up: 0,
            last_down_us: 0,
        });
        self.up(self.dials.len() - 1, Packet::Upgrade(self.dials.len() - 1));
    }

    pub(crate) fn release(&mut self, socket: Socket) {
        if self.dials[socket].released_at.is_none() {
            self.dials[socket].released_at = Some(self.time);
            self.dials[socket].unread = None;
            self.up(socket, Packet::Hangup(socket));
        }
    }

    pub(crate) fn pause_reads(&mut self, socket: Socket, paused: bool) {
        let unread = &mut self.dials[socket].unread;
        if paused {
            unread.get_or_insert_default();
        } else if let Some(waiting) = unread.take() {
            self.dials[socket].in_flight += waiting.len();
            self.packets.push_first(self.time, waiting.into_iter().map(|input| Packet::Down(socket, input)));
        }
    }

    fn upgrade(&mut self, server: &mut impl Server, socket: Socket) {
        let (id, target) = (self.dials[socket].id, self.dials[socket].target.clone());
        let is_stream = self.dials[socket].is_event_stream();
        let closed = |close| Input::Closed { socket: id, close };
        let can_pause = self.can_pause;
        let responded = |status, headers| Input::Responded { socket: id, status, headers, can_pause };
        let opened = match is_stream {
            true => responded(200, vec![("content-type".into(), self.content_type.into())]),
            false => Input::Opened { socket: id, can_pause, can_ping: self.can_ping },
        };
        let refusal = |close: Close| match close.status.filter(|_| is_stream) {
            Some(status) => {
                vec![
                    responded(status, close.headers),
                    closed(Close { code: Close::NORMAL, ..Close::default() }),
                ]
            }
            None => vec![closed(close)],
        };
        match self.reach(&target.url) {
            Reach::Silent => {}
            Reach::Refused => self.down(socket, closed(abnormal("connection refused"))),
            Reach::Http(status, wait) => {
                let headers = Vec::from_iter(wait.map(|seconds| ("Retry-After".into(), seconds.to_string())));
                for input in refusal(Close { status: Some(status), headers, ..abnormal("") }) {
                    self.down(socket, input);
                }
            }
            Reach::Reset => {
                self.down(socket, opened);
                self.down(socket, closed(abnormal("connection reset")));
            }
            Reach::Open => {
                // The handshake's answer must be ahead of the server's first frames, whatever it is.
                let answered_at = self.time + self.latency_ms;
                let dial = &mut self.dials[socket];
                (dial.accepted, dial.last_down_us) = (true, answered_at * 1000);
                let verdict = server.accept(self, socket, &target);
                let dial = &mut self.dials[socket];
                dial.accepted &= verdict.is_ok();
                let answer = verdict.map_or_else(refusal, |()| vec![opened]);
                dial.in_flight += answer.len();
                self.packets.push_first(answered_at, answer.into_iter().map(|it| Packet::Down(socket, it)));
            }
        }
    }

    /// Carries the next packet. Returns it when it is for the client.
    pub(crate) fn carry(&mut self, server: &mut impl Server) -> Option<(Socket, Input)> {
        let flows = |dial: &Dial| dial.accepted && !dial.half_open;
        match self.packets.pop()? {
            Packet::Upgrade(socket) => self.upgrade(server, socket),
            Packet::Up(socket, text) if flows(&self.dials[socket]) => server.receive(self, socket, &text),
            Packet::Ping(socket) if flows(&self.dials[socket]) && self.answers_pings => {
                self.send_ping(socket)
            }
            Packet::Up(..) | Packet::Ping(_) => {}
            Packet::Hangup(socket) if self.loses_hangups && self.dials[socket].half_open => {}
            Packet::Hangup(socket) => self.close(socket, 1005, ""),
            Packet::Ended(socket) => server.disconnect(self, socket),
            Packet::Alarm(tag) => server.alarm(self, tag),
            Packet::Down(socket, input) => {
                let dial = &mut self.dials[socket];
                dial.in_flight -= 1;
                let is_reset = matches!(&input, Input::Closed { close, .. } if close.code == 1006);
                let jumps_queue = is_reset && !dial.is_event_stream();
                match &mut dial.unread {
                    _ if dial.half_open && !is_reset => {}
                    Some(unread) if !jumps_queue => unread.push_back(input),
                    _ => return Some((socket, input)),
                }
            }
        }
        None
    }
}
