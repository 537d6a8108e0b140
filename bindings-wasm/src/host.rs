//! Passes the driver's actions on to the TypeScript host.

use restitch_bridge::function_name;
use restitch_core::{Action, Call, Error, Host, Now, Response, Taken, Transport};
use wasm_bindgen::prelude::*;

use crate::{batch, values};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = performance, js_name = now)]
    fn monotonic_ms() -> f64;
    #[wasm_bindgen(js_namespace = Date, js_name = now)]
    fn wall_ms() -> f64;

    /// `Host` in `ts/host/host.ts`.
    pub type JsHost;
    #[wasm_bindgen(method, catch)]
    fn dial(this: &JsHost, socket: u32, is_event_stream: bool, target: JsValue) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch)]
    fn send(this: &JsHost, socket: u32, text: &str) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch)]
    fn ping(this: &JsHost, socket: u32) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch, js_name = pauseReads)]
    fn pause_reads(this: &JsHost, socket: u32, paused: bool) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch)]
    fn close(this: &JsHost, socket: u32) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch)]
    fn call(this: &JsHost, call: u32, name: &str, argument: JsValue) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch, js_name = stagePut)]
    fn stage_put(this: &JsHost, key: &str, value: &[u8]) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch, js_name = stageDelete)]
    fn stage_delete(this: &JsHost, key: &str) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch)]
    fn abort(this: &JsHost, call: u32) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch, js_name = wakeIn)]
    fn wake_in(this: &JsHost, delay_ms: Option<f64>) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch)]
    fn defer(this: &JsHost) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch)]
    fn ready(this: &JsHost, sub: u32) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch)]
    fn taken(this: &JsHost, sub: u32, forgets: bool, batch: &[u8]) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch)]
    fn interrupt(this: &JsHost, sub: u32) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch)]
    fn status(this: &JsHost, status: JsValue) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch)]
    fn answer(this: &JsHost, waiter: JsValue, succeeded: bool, value: JsValue) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch)]
    fn report(this: &JsHost, error: JsValue) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch)]
    fn log(this: &JsHost, entry: JsValue) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch)]
    fn threw(this: &JsHost, thrown: JsValue) -> Result<(), JsValue>;
}

pub fn now() -> Now {
    Now { monotonic_ms: monotonic_ms() as u64, wall_ms: wall_ms() as u64 }
}

pub struct WasmHost(pub JsHost);

impl WasmHost {
    fn start(&self, call: u32, request: Call) -> Result<(), JsValue> {
        let host = &self.0;
        match request {
            Call::Function(function) => {
                host.call(call, function_name(&function), values::argument(&function))
            }
            Call::Lock { name } => host.call(call, "lock", JsValue::from_str(&name)),
            Call::Load { prefix } => host.call(call, "load", JsValue::from_str(&prefix)),
            Call::Commit { puts, deletes } => {
                puts.iter().try_for_each(|(key, value)| host.stage_put(key, value))?;
                deletes.iter().try_for_each(|key| host.stage_delete(key))?;
                host.call(call, "commit", JsValue::UNDEFINED)
            }
        }
    }

    /// Lends the batch to the host, which has a quicker way to copy it than the glue's.
    pub fn hold(&self, sub: u32, taken: &Taken) {
        self.contain(self.0.taken(sub, taken.forgets, &batch::encode(&taken.offers)));
    }

    /// An exception must not unwind through the driver, which would stop it draining for good.
    fn contain(&self, result: Result<(), JsValue>) {
        _ = result.or_else(|thrown| self.0.threw(thrown));
    }
}

impl Host for WasmHost {
    /// `Waiter` in `ts/core.ts`.
    type Waiter = JsValue;

    fn now(&self) -> Now {
        now()
    }

    fn perform(&self, action: Action) {
        let host = &self.0;
        self.contain(match action {
            Action::Dial { socket, target } => {
                host.dial(socket, target.transport == Transport::EventStream, values::target(target))
            }
            Action::Send { socket, text } => host.send(socket, &text),
            Action::Ping { socket } => host.ping(socket),
            Action::PauseReads { socket, paused } => host.pause_reads(socket, paused),
            Action::Close { socket } => host.close(socket),
            Action::Call { call, request } => self.start(call, request),
            Action::Abort { call } => host.abort(call),
            Action::WakeAt(at) => host.wake_in(at.map(|at| at as f64 - monotonic_ms())),
            Action::Ready { sub } => host.ready(sub),
            Action::Interrupt { sub } => host.interrupt(sub),
            Action::Status(status) => host.status(values::plain(&status)),
            Action::Report(error) => host.report(values::error(error)),
            Action::Log(entry) => host.log(values::plain(&entry)),
            Action::Check { .. } | Action::Done { .. } => Ok(()),
        });
    }

    fn answer(&self, waiter: JsValue, result: Result<Response, Error>) {
        let succeeded = result.is_ok();
        let value = result.map_or_else(values::error, |response| values::response(&response));
        self.contain(self.0.answer(waiter, succeeded, value));
    }

    fn defer(&self) {
        self.contain(self.0.defer());
    }
}
