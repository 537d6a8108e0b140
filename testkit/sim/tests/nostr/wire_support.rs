//! A relay that the test plays frame by frame.

pub use crate::support::*;

pub type Wire = World<Puppet>;

/// A REQ as the relay got it.
#[derive(Clone, Debug)]
pub struct Req {
    pub id: Value,
    pub filters: Vec<Value>,
}

impl Req {
    /// A live REQ asks for next to no history.
    pub fn is_live(&self) -> bool {
        self.filters.iter().all(|filter| filter["limit"].as_u64() <= Some(1))
    }
}

/// A client that is still dialling. Unless the options say otherwise, it neither verifies nor probes.
pub fn dialling(mut options: Value) -> Wire {
    for (name, value) in [
        ("relays", json!([url(0)])),
        ("verify", json!(false)),
        ("retry", json!({ "jitter": false })),
        ("watchdog", json!({ "probeAfterMs": HOUR })),
    ] {
        options.as_object_mut().unwrap().entry(name).or_insert(value);
    }
    World::puppet(restitch_sim::Engine::nostr, options)
}

pub fn wired(options: Value) -> Wire {
    let mut world = dialling(options);
    world.beat();
    world
}

/// The second in which every world begins.
pub const START: u64 = EPOCH_MS / 1000;

/// The note as an unsigned event, whose id is this byte over and over.
pub fn numbered(number: u8, note: Note) -> Value {
    note.with_id([number; 32]).value()
}

pub trait Stage {
    /// Subscribes with no options and iterates. No time passes.
    fn watch(&mut self, filters: Value) -> Sub;
    /// Subscribes, and returns the live REQ that follows, unanswered.
    fn ask(&mut self, filters: Value) -> (Sub, Req);
    /// Subscribes and catches up on an empty relay. Returns the live REQ.
    fn go_live(&mut self, filters: Value) -> (Sub, Req);
    /// The REQs among the frames that have arrived since the last look.
    fn reqs(&mut self) -> Vec<Req>;
    /// The same, where there must be exactly one.
    fn req(&mut self) -> Req;
    fn event(&mut self, req: &Req, event: &Value);
    fn eose(&mut self, req: &Req);
    fn refuse(&mut self, req: &Req, reason: &str);
    /// Answers each REQ with a bare EOSE until no more come, and returns them.
    fn serve(&mut self) -> Vec<Req>;
    /// Closes the socket, and lets the first backoff and the next dial pass.
    fn redial(&mut self);
    /// Every frame of this type on the newest socket, with the time when it left.
    fn sent(&self, kind: &str) -> Vec<(u64, Value)>;
    fn is_closed(&self, req: &Req) -> bool;
    /// The argument of each call to this callback.
    fn arguments(&self, name: &str) -> Vec<Value>;
    /// Makes the signer's next answer this event, so much later.
    fn will_sign(&mut self, event: &Value, takes_ms: u64);
}

impl Stage for Wire {
    fn watch(&mut self, filters: Value) -> Sub {
        self.subscribe(json!({ "filters": filters }), Consume::iterate())
    }

    #[track_caller]
    fn ask(&mut self, filters: Value) -> (Sub, Req) {
        let sub = self.watch(filters);
        self.beat();
        (sub, self.req())
    }

    #[track_caller]
    fn go_live(&mut self, filters: Value) -> (Sub, Req) {
        let (sub, live) = self.ask(filters);
        self.eose(&live);
        self.serve();
        (sub, live)
    }

    fn reqs(&mut self) -> Vec<Req> {
        let read =
            |frame: Value| Req { id: frame[1].clone(), filters: frame.as_array().unwrap()[2..].to_vec() };
        self.heard().into_iter().filter(|frame| frame[0] == "REQ").map(read).collect()
    }

    #[track_caller]
    fn req(&mut self) -> Req {
        let mut reqs = self.reqs();
        assert_eq!(reqs.len(), 1, "{reqs:?}");
        reqs.remove(0)
    }

    fn event(&mut self, req: &Req, event: &Value) {
        self.say(json!(["EVENT", req.id, event]));
    }

    fn eose(&mut self, req: &Req) {
        self.say(json!(["EOSE", req.id]));
    }

    fn refuse(&mut self, req: &Req, reason: &str) {
        self.say(json!(["CLOSED", req.id, reason]));
    }

    fn serve(&mut self) -> Vec<Req> {
        let mut served = Vec::new();
        loop {
            self.beat();
            let reqs = self.reqs();
            if reqs.is_empty() {
                return served;
            }
            reqs.iter().for_each(|req| self.eose(req));
            served.extend(reqs);
            assert!(served.len() < 100, "the client never stops asking");
        }
    }

    fn redial(&mut self) {
        self.net.close_all("", 1000);
        self.heard();
        self.run_for(1200);
    }

    fn sent(&self, kind: &str) -> Vec<(u64, Value)> {
        let frames = self.net.dials.last().unwrap().sent.iter();
        let frames = frames.map(|(at, text)| (*at, serde_json::from_str::<Value>(text).unwrap()));
        frames.filter(|(_, frame)| frame[0] == kind).collect()
    }

    fn is_closed(&self, req: &Req) -> bool {
        self.sent("CLOSE").iter().any(|(_, frame)| frame[1] == req.id)
    }

    fn arguments(&self, name: &str) -> Vec<Value> {
        let calls = self.log.calls.iter().filter(|call| call.1 == name);
        calls.map(|call| serde_json::from_str(&call.2).unwrap()).collect()
    }

    fn will_sign(&mut self, event: &Value, takes_ms: u64) {
        self.server.answers.entry("sign").or_default().push_back(Some((takes_ms, Ok(event.to_string()))));
    }
}
