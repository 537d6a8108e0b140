//! What only a Jetstream client has: frames that JavaScript has parsed, a batch at a time.

use std::any::Any;
use std::sync::Arc;

use restitch_core::protocol::Jetstream;
use restitch_core::{HostFrame, Input, KeptFrame, ParsedFrame};
use wasm_bindgen::prelude::*;

use crate::Core;

/// It ends each frame's texts.
const FRAME_END: u8 = 0x1e;

#[wasm_bindgen]
extern "C" {
    /// `Frame` in `ts/jetstream/frames.ts`.
    pub type Frame;
    #[wasm_bindgen(method, getter, js_name = text)]
    fn frame_text(this: &Frame) -> String;

    pub type Frames;
    #[wasm_bindgen(method, indexing_getter)]
    fn at(this: &Frames, index: usize) -> Frame;
}

impl HostFrame for Frame {
    fn text(&self) -> String {
        self.frame_text()
    }
}

pub fn frame_of(kept: &KeptFrame) -> Option<&Frame> {
    (&*kept.frame as &dyn Any).downcast_ref()
}

#[wasm_bindgen(js_name = eventText)]
pub fn event_text(frame: &str) -> String {
    Jetstream::event_text(frame)
}

#[wasm_bindgen]
impl Core {
    /// Each frame has its texts in `utf8`, and in `numbers` its length, its brackets and its two numbers.
    pub fn parsed(&self, socket: u32, frames: &Frames, utf8: &[u8], numbers: &[f64]) {
        let (rows, texts) = (numbers.as_chunks().0, str::from_utf8(utf8).unwrap_or_default());
        let mut ends: Vec<_> = memchr::memchr_iter(FRAME_END, utf8).collect();
        // A text holds that character, so there is no telling whose each is.
        if ends.len() != rows.len() {
            ends.clear();
        }
        self.driver.handle_all(rows.iter().enumerate().map(|(at, &[length, brackets, first, second])| {
            let start = at.checked_sub(1).and_then(|before| ends.get(before)).map_or(0, |end| end + 1);
            let texts = ends.get(at).and_then(|&end| texts.get(start..end)).unwrap_or_default().to_owned();
            let kept = KeptFrame { frame: Arc::new(frames.at(at)), length: length as usize };
            let frame = ParsedFrame { texts, numbers: [first, second], brackets: brackets as usize, kept };
            Input::Parsed { socket, frame }
        }));
    }
}
