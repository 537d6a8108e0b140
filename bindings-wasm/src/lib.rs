//! The driver for JavaScript. `ts/core.ts` declares this interface for the TypeScript face.
//!
//! Every export takes `&self`, so the host may call back in while an action is under way.

mod host;

use std::cell::RefCell;

use restitch_core::{Close, Driver, Engine, Error, HostError, Input, Now, Outcome, Record, Reply, Signal};
use wasm_bindgen::prelude::*;

use crate::host::{JsHost, WasmHost};

type Build = fn(Now, u64, &str) -> Result<Engine, Error>;

const PROTOCOLS: &[(&str, Build)] = &[
    #[cfg(feature = "nostr")]
    ("nostr", Engine::nostr),
    #[cfg(feature = "jetstream")]
    ("jetstream", Engine::jetstream),
    #[cfg(feature = "custom")]
    ("custom", Engine::custom),
];

/// Errors are thrown as their JSON.
fn thrown(error: Error) -> JsValue {
    JsValue::from_str(&error.to_json())
}

#[wasm_bindgen(js_name = checkpointText)]
pub fn checkpoint_text(checkpoint: &[u8]) -> String {
    restitch_core::checkpoint_text(checkpoint)
}

#[wasm_bindgen]
pub struct Core {
    driver: Driver<WasmHost>,
    /// The records of the load that is about to be answered.
    loaded: RefCell<Vec<Record>>,
}

#[wasm_bindgen]
impl Core {
    #[wasm_bindgen(constructor)]
    pub fn new(protocol: &str, options: &str, seed: u64, host: JsHost) -> Result<Core, JsValue> {
        let (_, build) = PROTOCOLS.iter().find(|known| known.0 == protocol).ok_or(JsValue::UNDEFINED)?;
        let engine = build(host::now(), seed, options).map_err(thrown)?;
        Ok(Self { driver: Driver::new(engine, WasmHost(host)), loaded: RefCell::default() })
    }

    pub fn opened(&self, socket: u32, can_pause: bool, can_ping: bool) {
        self.driver.handle(Input::Opened { socket, can_pause, can_ping });
    }

    /// `utf8` is from a `TextEncoder`, which is several times quicker than the glue's own loop.
    pub fn text(&self, socket: u32, utf8: Vec<u8>) {
        let text = String::from_utf8(utf8).unwrap_or_default();
        self.driver.handle(Input::Text { socket, text });
    }

    pub fn binary(&self, socket: u32) {
        self.driver.handle(Input::Binary { socket });
    }

    pub fn heartbeat(&self, socket: u32) {
        self.driver.handle(Input::Heartbeat { socket });
    }

    /// `headers` has the names and values of a refused upgrade on alternate lines.
    pub fn closed(
        &self,
        socket: u32,
        code: u16,
        reason: String,
        status: Option<u16>,
        headers: Option<String>,
    ) {
        let mut lines = headers.as_deref().unwrap_or_default().split('\n').map(String::from);
        let headers = std::iter::from_fn(|| lines.next().zip(lines.next())).collect();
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

    #[wasm_bindgen(js_name = addRecord)]
    pub fn add_record(&self, key: String, value: Vec<u8>) {
        self.loaded.borrow_mut().push((key, value));
    }

    /// Answers a function with its text, and anything else with the records added since.
    pub fn resolve(&self, call: u32, text: Option<String>) {
        let reply = text.map_or(Reply::Records(self.loaded.take()), Reply::Text);
        self.driver.handle(Input::Reply { call, result: Ok(reply) });
    }

    pub fn reject(&self, call: u32, message: String, code: Option<String>, status: Option<u16>) {
        self.loaded.take();
        self.driver.handle(Input::Reply { call, result: Err(HostError { message, code, status }) });
    }

    #[wasm_bindgen(js_name = runChecks)]
    pub fn run_checks(&self) {
        self.driver.run_checks();
    }

    pub fn request(&self, id: u32, name: &str, args: &str) -> Result<Option<String>, JsValue> {
        self.driver.request(id, name, args).map_err(thrown)
    }

    /// A token to start, or one of the negative numbers of `Step` in `ts/core.ts`.
    pub fn step(&self, sub: u32) -> Result<f64, JsValue> {
        self.driver.step(sub).into_number().map(|number| number as f64).map_err(thrown)
    }

    /// Lends the batch to the host, which has a quicker way to copy it than the glue's.
    pub fn take(&self, sub: u32) {
        let mut batch = Vec::with_capacity(1024);
        restitch_core::encode_batch(&self.driver.take(sub), &mut batch);
        self.driver.host().lend_batch(sub, &batch);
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
