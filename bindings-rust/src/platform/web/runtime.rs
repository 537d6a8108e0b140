//! Tasks and clocks on the browser's event loop.

use js_sys::{Date, Function, Math};
use restitch_core::{Error, ErrorCode, Now};
use tokio::sync::oneshot;
use wasm_bindgen::prelude::*;
use web_sys::MessageChannel;

use super::property;
use crate::Result;

/// `setTimeout` fires at once after a longer delay. The core sets a timer again if it comes early.
const LONGEST_DELAY_MS: u64 = i32::MAX as u64;

// web-sys has these only as methods of a window or of a worker.
#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = setTimeout)]
    fn set_timeout(run: &Function, delay_ms: f64) -> JsValue;
    #[wasm_bindgen(js_name = clearTimeout)]
    fn clear_timeout(timer: &JsValue);
    #[wasm_bindgen(js_namespace = performance, js_name = now)]
    fn performance_now() -> f64;
}

pub(crate) struct Runtime;

impl Runtime {
    pub fn current() -> Result<Self> {
        let is_missing = |name: &&str| property(&js_sys::global(), name).is_undefined();
        match ["WebSocket", "setTimeout", "performance"].into_iter().find(is_missing) {
            Some(name) => Err(Error::because(ErrorCode::InvalidState, "connect needs this global", name)),
            None => Ok(Self),
        }
    }

    pub fn now(&self) -> Now {
        Now { monotonic_ms: performance_now() as u64, wall_ms: Date::now() as u64 }
    }

    pub async fn sleep_until(&self, monotonic_ms: u64) {
        sleep(monotonic_ms.saturating_sub(self.now().monotonic_ms)).await;
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        wasm_bindgen_futures::spawn_local(task);
    }

    /// The only built-in store here is in memory, so its work never blocks.
    pub fn run_blocking(&self, work: impl FnOnce()) {
        work();
    }
}

/// A JavaScript function, and the wait for its first call.
fn first_call() -> (Closure<dyn FnMut()>, oneshot::Receiver<()>) {
    let (sender, called) = oneshot::channel();
    (Closure::once(move || _ = sender.send(())), called)
}

async fn sleep(delay_ms: u64) {
    struct Timeout(JsValue);

    impl Drop for Timeout {
        fn drop(&mut self) {
            clear_timeout(&self.0);
        }
    }

    let (ring, rung) = first_call();
    let _timeout = Timeout(set_timeout(ring.as_ref().unchecked_ref(), delay_ms.min(LONGEST_DELAY_MS) as f64));
    _ = rung.await;
}

/// Lets waiting I/O have its turn. A message does that without the delay of a hidden tab's timers.
pub(crate) async fn next_turn() {
    let Ok(channel) = MessageChannel::new() else { return sleep(0).await };
    let (hear, heard) = first_call();
    channel.port1().set_onmessage(Some(hear.as_ref().unchecked_ref()));
    if channel.port2().post_message(&JsValue::UNDEFINED).is_ok() {
        _ = heard.await;
    }
    channel.port1().close();
}

pub(crate) fn seed() -> u64 {
    let half = || (Math::random() * f64::from(u32::MAX)) as u64;
    half() << 32 | half()
}

pub(crate) fn warn(text: &str) {
    web_sys::console::warn_1(&text.into());
}
