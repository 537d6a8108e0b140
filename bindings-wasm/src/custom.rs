//! The inputs that only a custom client has: the work of a codec.

use restitch_core::Input;
use wasm_bindgen::prelude::*;

use crate::Core;

#[wasm_bindgen]
impl Core {
    /// `json_lines` is UTF-8 with one frame on each line.
    pub fn decoded(&self, socket: u32, json_lines: &[u8]) {
        let frames = str::from_utf8(json_lines).unwrap_or_default().split_terminator('\n');
        self.driver.handle(Input::Decoded { socket, frames: Ok(frames.map(String::from).collect()) });
    }

    #[wasm_bindgen(js_name = notDecoded)]
    pub fn not_decoded(&self, socket: u32, cause: String) {
        self.driver.handle(Input::Decoded { socket, frames: Err(cause) });
    }

    #[wasm_bindgen(js_name = notEncoded)]
    pub fn not_encoded(&self, socket: u32, text: String, cause: String) {
        self.driver.handle(Input::NotEncoded { socket, text, cause });
    }
}
