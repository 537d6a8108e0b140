//! A host that answers at once, so that a target only has to say what the server sends.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use restitch_bridge::{Bridged, Preset, connect, perform};
use restitch_core::protocol::{Custom, Jetstream, Nostr};
use restitch_core::{
    Action, Call, Close, Engine, HostError, Input, Now, Record, Reply, Response, SocketId, Step, SubId,
    Transport,
};

const START: Now = Now { monotonic_ms: 0, wall_ms: 1_800_000_000_000 };
/// More actions than this from one input mean that the engine spins.
const MOST_ACTIONS: usize = 100_000;
pub const PLANT: &str = include_str!("../../testkit/scenarios/plant.json");

/// An engine's constructor, its options and the arguments of its one subscription.
pub struct Protocol {
    open: fn(&Protocol) -> Option<(Engine, SubId)>,
    options: String,
    filter: &'static str,
}

/// An engine with one subscription that is being consumed. Nothing if it refuses the arguments.
fn open<P: Bridged>(protocol: &Protocol) -> Option<(Engine, SubId)> {
    let mut engine = connect::<P>(START, 1, &protocol.options).ok()?;
    let mut request =
        |id, name, args: String| perform::<P, _>(name, &args, |it| engine.request(START, id, it));
    let args = format!(r#"{{{},"options":{{"name":"n","ack":"onNext"}}}}"#, protocol.filter);
    let Some(Response::Subscribed(sub)) = request(1, "subscribe", args).ok()? else {
        panic!("subscribe is answered at once");
    };
    request(2, "consume", format!(r#"{{"sub":{sub}}}"#)).ok()?;
    Some((engine, sub))
}

impl Protocol {
    pub fn nostr() -> Self {
        let options = r#"{"relays":"wss://a.test","verify":false,"signer":true}"#.into();
        Self {
            open: open::<Nostr>,
            options,
            filter: r#""filters":[{"kinds":[0,1],"limit":3},{"kinds":[1059]}]"#,
        }
    }

    pub fn jetstream() -> Self {
        let options = r#"{"urls":["wss://a.test","wss://b.test"],"buffer":{"maxItems":4}}"#.into();
        Self { open: open::<Jetstream>, options, filter: r#""filter":{}"# }
    }

    /// Its limit is low, so that a short input can pass it.
    pub fn compressed(dictionary: &[u8]) -> Self {
        let compression = format!(r#"{{"dictionary":"{}"}}"#, BASE64_STANDARD.encode(dictionary));
        let options =
            format!(r#"{{"urls":"wss://a.test","maxFrameBytes":1024,"compression":{compression}}}"#);
        Self { open: open::<Jetstream>, options, filter: r#""filter":{}"# }
    }

    pub fn custom(description: &str) -> Self {
        let options = format!(r#"{{"url":"wss://a.test","protocol":{description}}}"#);
        Self { open: open::<Custom>, options, filter: r#""topics":["a","b"]"# }
    }

    /// Its limit is low, so that a short input can pass it.
    pub fn event_stream(preset: Preset) -> Self {
        let options =
            format!(r#"{{"url":"https://a.test","maxFrameBytes":256,"protocol":{}}}"#, preset.to_json());
        Self { open: open::<Custom>, options, filter: r#""topics":null"# }
    }
}

pub struct Client {
    engine: Engine,
    sub: SubId,
    now: Now,
    socket: SocketId,
    wake_at: Option<u64>,
    records: Vec<Record>,
}

impl Client {
    /// Nothing if the options are refused.
    pub fn start(protocol: &Protocol, records: Vec<Record>) -> Option<Self> {
        let (engine, sub) = (protocol.open)(protocol)?;
        let mut client = Self { engine, sub, now: START, socket: 0, wake_at: None, records };
        client.drain();
        Some(client)
    }

    /// Each line is a frame, except that `-` cuts the socket and an empty line waits for the timer.
    pub fn play(&mut self, script: &str) {
        for line in script.split('\n') {
            self.play_part(line.as_bytes(), Input::Text { socket: self.socket, text: line.into() });
        }
    }

    /// A binary message or a chunk of a body, with the same two exceptions.
    pub fn play_bytes(&mut self, bytes: &[u8]) {
        self.play_part(bytes, Input::Binary { socket: self.socket, bytes: bytes.into() });
    }

    fn play_part(&mut self, part: &[u8], message: Input) {
        let socket = self.socket;
        let input = match part {
            b"-" => Input::Closed { socket, close: Close { code: Close::NO_CODE, ..Close::default() } },
            b"" => {
                let waited = self.wake_at.take().map_or(0, |at| at.saturating_sub(self.now.monotonic_ms));
                self.now =
                    Now { monotonic_ms: self.now.monotonic_ms + waited, wall_ms: self.now.wall_ms + waited };
                Input::Timer
            }
            _ => message,
        };
        self.engine.handle(self.now, input);
        self.drain();
    }

    fn drain(&mut self) {
        for _ in 0..MOST_ACTIONS {
            if let Some(action) = self.engine.poll_action() {
                self.answer(action).into_iter().for_each(|input| self.engine.handle(self.now, input));
                continue;
            }
            match self.engine.step(self.now, self.sub) {
                Step::Take => drop(self.engine.take(self.sub)),
                Step::Start(_) | Step::Forget | Step::Yield => {}
                Step::Wait | Step::Done | Step::Failed(_) => return,
            }
        }
        panic!("the engine spins");
    }

    fn answer(&mut self, action: Action) -> Option<Input> {
        match action {
            Action::Dial { socket, target } => {
                self.socket = socket;
                let headers = vec![("content-type".into(), "text/event-stream".into())];
                Some(match target.transport {
                    Transport::WebSocket => Input::Opened { socket, can_pause: false, can_ping: false },
                    Transport::EventStream => {
                        Input::Responded { socket, status: 200, headers, can_pause: true }
                    }
                })
            }
            Action::Call { call, request } => {
                let result = match request {
                    Call::Load { .. } => Ok(Reply::Records(self.records.clone())),
                    Call::Function(_) => Err(HostError::default()),
                    Call::Lock { .. } | Call::Commit { .. } => Ok(Reply::Done),
                };
                Some(Input::Reply { call, result })
            }
            Action::WakeAt(at) => {
                self.wake_at = at;
                None
            }
            _ => None,
        }
    }
}

/// Plays a script against a client with an empty store.
pub fn play(protocol: &Protocol, script: &str) {
    Client::start(protocol, Vec::new()).expect("the options are valid").play(script);
}
