//! What only a Jetstream client has: frames that JavaScript has parsed, a batch at a time.

use std::any::Any;
use std::sync::Arc;

use restitch_core::protocol::Jetstream;
use restitch_core::{HostFrame, Input, KeptFrame, ParsedFrame};
use wasm_bindgen::prelude::*;

use crate::Core;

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
    /// Each frame has in `numbers` where its texts end in `ascii`, its length, its brackets and its two numbers.
    pub fn parsed(&self, socket: u32, frames: &Frames, ascii: &[u8], numbers: &[f64]) {
        let (all_texts, mut start) = (str::from_utf8(ascii).unwrap_or_default(), 0);
        let rows = numbers.as_chunks().0.iter().enumerate();
        self.driver.handle_all(rows.map(|(at, &[end, length, brackets, first, second])| {
            let texts = all_texts.get(start..end as usize).unwrap_or_default().to_owned();
            start = end as usize;
            let kept = KeptFrame { frame: Arc::new(frames.at(at)), length: length as usize };
            let frame = ParsedFrame { texts, numbers: [first, second], brackets: brackets as usize, kept };
            Input::Parsed { socket, frame }
        }));
    }
}
