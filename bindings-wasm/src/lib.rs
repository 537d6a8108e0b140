//! The driver for JavaScript. `ts/core.ts` declares this interface for the TypeScript face.
//!
//! Every export takes `&self`, so the host may call back in while an action is under way.

mod batch;
#[cfg(feature = "custom")]
mod custom;
mod host;
#[cfg(feature = "jetstream")]
mod jetstream;
#[cfg(feature = "nostr")]
mod nostr;
mod values;

use std::cell::RefCell;

use restitch_bridge::Bridged;
use restitch_core::{
    Asked, ClientRequest, Close, Driver, Engine, Error, ErrorCode, Host, HostError, Input, Now, Outcome,
    Record, Reply, Share, Signal,
};
use wasm_bindgen::prelude::*;

use crate::host::{JsHost, WasmHost};

type Ask = fn(&Driver<WasmHost>, &str, &str, Option<JsValue>) -> Result<Asked, Error>;

type Submit = fn(&Driver<WasmHost>, ClientRequest, JsValue) -> Result<Asked, Error>;

/// What depends on the protocol's types.
struct Protocol {
    name: fn() -> &'static str,
    connect: fn(Now, u64, &str) -> Result<Engine, Error>,
    ask: Ask,
    submit: Submit,
}

impl Protocol {
    #[allow(dead_code, reason = "a check of the workspace builds this crate with no protocol")]
    const fn of<P: Bridged>() -> Self {
        let ask: Ask = |driver, name, args, waiter| {
            restitch_bridge::perform::<P, _>(name, args, |request| driver.request(request, waiter))
        };
        let submit: Submit = |driver, request, waiter| driver.request::<P>(request.into(), Some(waiter));
        Self { name: P::name, connect: restitch_bridge::connect::<P>, ask, submit }
    }
}

const PROTOCOLS: &[Protocol] = &[
    #[cfg(feature = "nostr")]
    Protocol::of::<restitch_core::protocol::Nostr>(),
    #[cfg(feature = "jetstream")]
    Protocol::of::<restitch_core::protocol::Jetstream>(),
    #[cfg(feature = "custom")]
    Protocol::of::<restitch_core::protocol::Custom>(),
];

/// An item's checkpoint, from the bytes of its step and of those that it builds on.
#[wasm_bindgen(js_name = checkpointText)]
pub fn checkpoint_text(steps: &[u8]) -> String {
    restitch_core::checkpoint_text_of_steps(steps)
}

#[wasm_bindgen]
pub struct Core {
    driver: Driver<WasmHost>,
    protocol: &'static Protocol,
    /// The records of the load that is about to be answered, or of the outbox that is about to be adopted.
    loaded: RefCell<Vec<Record>>,
}

#[wasm_bindgen]
impl Core {
    #[wasm_bindgen(constructor)]
    pub fn new(protocol: &str, options: &str, seed: u64, host: JsHost) -> Result<Core, JsValue> {
        let protocol = PROTOCOLS.iter().find(|known| (known.name)() == protocol).ok_or(JsValue::UNDEFINED)?;
        let engine = (protocol.connect)(host::now(), seed, options).map_err(values::error)?;
        Ok(Self { driver: Driver::new(engine, WasmHost(host)), protocol, loaded: RefCell::default() })
    }

    pub fn opened(&self, socket: u32, can_pause: bool, can_ping: bool) {
        self.driver.handle(Input::Opened { socket, can_pause, can_ping });
    }

    /// `utf8` is from a `TextEncoder`, which is several times quicker than the glue's own loop.
    pub fn text(&self, socket: u32, utf8: Vec<u8>) {
        let text = String::from_utf8(utf8).unwrap_or_default();
        self.driver.handle(Input::Text { socket, text });
    }

    pub fn binary(&self, socket: u32, bytes: Vec<u8>) {
        self.driver.handle(Input::Binary { socket, bytes });
    }

    #[cfg(any(feature = "custom", feature = "zstd"))]
    pub fn responded(&self, socket: u32, status: u16, headers: &str) {
        self.driver.handle(Input::Responded {
            socket,
            status,
            headers: values::headers(headers),
            can_pause: true,
        });
    }

    pub fn heartbeat(&self, socket: u32) {
        self.driver.handle(Input::Heartbeat { socket });
    }

    /// `headers` are those of a refused upgrade.
    pub fn closed(
        &self,
        socket: u32,
        code: u16,
        reason: String,
        status: Option<u16>,
        headers: Option<String>,
    ) {
        let headers = values::headers(headers.as_deref().unwrap_or_default());
        self.driver.handle(Input::Closed { socket, close: Close { code, reason, status, headers } });
    }

    pub fn timer(&self) {
        self.driver.handle(Input::Timer);
    }

    pub fn signal(&self, name: &str) {
        self.driver.handle(Input::Signal(match name {
            "offline" => Signal::Offline,
            "online" => Signal::Online,
            "background" => Signal::Background,
            _ => Signal::Foreground,
        }));
    }

    #[wasm_bindgen(js_name = nameLost)]
    pub fn name_lost(&self, prefix: String) {
        self.driver.handle(Input::NameLost { prefix });
    }

    #[wasm_bindgen(js_name = addRecord)]
    pub fn add_record(&self, key: String, value: Vec<u8>) {
        self.loaded.borrow_mut().push((key, value));
    }

    /// Answers the call of that name: a function with its text, and a load with the records added since.
    pub fn resolve(&self, call: u32, name: &str, text: Option<String>) {
        let reply = match text {
            Some(text) => restitch_bridge::reply(name, text),
            None if name == "load" => Reply::Records(self.loaded.take()),
            None => Reply::Done,
        };
        self.driver.handle(Input::Reply { call, result: Ok(reply) });
    }

    pub fn reject(&self, call: u32, message: String, code: Option<String>, status: Option<u16>) {
        self.loaded.take();
        let code = code.as_deref().and_then(ErrorCode::from_name);
        self.driver.handle(Input::Reply { call, result: Err(HostError { message, code, status }) });
    }

    #[wasm_bindgen(js_name = runChecks)]
    pub fn run_checks(&self) {
        self.driver.run_checks();
    }

    /// Makes a request that is answered at once, and returns the answer.
    pub fn call(&self, name: &str, args: &str) -> Result<JsValue, JsValue> {
        match (self.protocol.ask)(&self.driver, name, args, None).map_err(values::error)? {
            Asked::Answered(response) => Ok(values::response(&response)),
            Asked::Waiting(_) => Ok(JsValue::UNDEFINED),
        }
    }

    /// Makes a request whose answer goes to the waiter. If it has to wait, returns the id that cancels it.
    pub fn request(&self, name: &str, args: &str, waiter: JsValue) -> Result<Option<u32>, JsValue> {
        self.answer((self.protocol.ask)(&self.driver, name, args, Some(waiter.clone())), waiter)
    }

    /// Like `request`, for a step in sharing, whose arguments would be slow to read from JSON.
    pub fn share(
        &self,
        step: &str,
        sub: u32,
        text: String,
        bytes: Vec<u8>,
        waiter: JsValue,
    ) -> Result<Option<u32>, JsValue> {
        let share = match step {
            "position" => Share::Position { sub },
            "deliver" => Share::Deliver { sub, parcel: bytes },
            "follow" => Share::Follow { sub, group: text, position: bytes },
            "pull" => Share::Pull { sub },
            "regroup" => Share::Regroup { sub, group: text },
            "adoptOutbox" => Share::AdoptOutbox { records: self.loaded.take() },
            "waitBehind" => Share::WaitBehind { key: Some(text).filter(|key| !key.is_empty()) },
            "addResult" => Share::AddResult { json: text },
            _ => Share::Leave { sub },
        };
        self.answer((self.protocol.submit)(&self.driver, ClientRequest::Share(share), waiter.clone()), waiter)
    }

    fn answer(&self, asked: Result<Asked, Error>, waiter: JsValue) -> Result<Option<u32>, JsValue> {
        match asked.map_err(values::error)? {
            Asked::Answered(response) => self.driver.host().answer(waiter, Ok(response)),
            Asked::Waiting(id) => return Ok(Some(id)),
        }
        Ok(None)
    }

    /// A token to start, or one of the negative numbers of `Next` in `ts/core.ts`.
    pub fn next(&self, sub: u32) -> Result<f64, JsValue> {
        let next = self.driver.next(sub, |taken| self.driver.host().hold(sub, &taken));
        next.map(|next| next.to_number() as f64).map_err(values::error)
    }

    #[wasm_bindgen(js_name = setKey)]
    pub fn set_key(&self, sub: u32, token: f64, key: &str) {
        self.driver.set_key(sub, token as u64, key);
    }

    /// `outcome` is one of `Outcome` in `ts/core.ts`.
    pub fn settle(&self, sub: u32, token: f64, outcome: u8, message: Option<String>) {
        let message = message.unwrap_or_default();
        let outcome = match outcome {
            0 => Outcome::Ack,
            1 => Outcome::Discard,
            2 => Outcome::Retry(message),
            3 => Outcome::Replay(message),
            _ => Outcome::Stop(message),
        };
        self.driver.settle(sub, token as u64, &outcome);
    }
}
