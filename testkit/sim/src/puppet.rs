//! A server that says only what the test makes it say.

use std::collections::{BTreeMap, VecDeque};

use restitch_core::{Close, HostError, Target};
use serde_json::Value;

use crate::{Answer, Build, Network, Server, Socket, World};

/// Long enough for a dial, or for a frame and its reply.
const BEAT_MS: u64 = 100;

#[derive(Default)]
pub struct Puppet {
    /// How the next dials are refused.
    pub refusals: VecDeque<Close>,
    /// What each callback answers, in turn. After that it fails.
    pub answers: BTreeMap<&'static str, VecDeque<Answer>>,
    received: Vec<String>,
}

impl Server for Puppet {
    fn accept(&mut self, _net: &mut Network, _socket: Socket, _target: &Target) -> Result<(), Close> {
        self.refusals.pop_front().map_or(Ok(()), Err)
    }

    fn receive(&mut self, _net: &mut Network, _socket: Socket, text: &str) {
        self.received.push(text.into());
    }

    fn disconnect(&mut self, _net: &mut Network, _socket: Socket) {}

    fn call(&mut self, _net: &mut Network, name: &str, _argument: &str) -> Answer {
        let failure = HostError { message: format!("nothing answers {name}"), ..HostError::default() };
        self.answers.get_mut(name).and_then(VecDeque::pop_front).unwrap_or(Some((1, Err(failure))))
    }
}

impl World<Puppet> {
    pub fn puppet(build: Build, options: Value) -> Self {
        Self::new(build, options, Puppet::default(), 1)
    }

    /// Lets what is on its way arrive.
    pub fn beat(&mut self) {
        self.run_for(BEAT_MS);
    }

    /// Sends a frame on the newest socket, and lets it arrive.
    pub fn say(&mut self, frame: impl ToString) {
        self.net.send(self.net.dials.len() - 1, frame.to_string());
        self.beat();
    }

    /// Sends a binary message or a chunk of an event stream on the newest socket, and lets it arrive.
    pub fn say_bytes(&mut self, bytes: impl AsRef<[u8]>) {
        self.net.send_bytes(self.net.dials.len() - 1, bytes.as_ref().to_vec());
        self.beat();
    }

    /// The frames that have arrived since the last call. One that is not JSON is given as a string.
    pub fn heard(&mut self) -> Vec<Value> {
        let read = |text: String| serde_json::from_str(&text).unwrap_or(Value::String(text));
        self.server.received.drain(..).map(read).collect()
    }

    /// Makes the callback's next call answer with this JSON, a millisecond later.
    pub fn will_answer(&mut self, name: &'static str, json: &Value) {
        self.server.answers.entry(name).or_default().push_back(Some((1, Ok(json.to_string()))));
    }
}
