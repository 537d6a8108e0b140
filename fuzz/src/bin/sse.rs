//! The body of an event stream, for both presets that read one. The byte 0xff ends a chunk.
#![no_main]

use restitch_bridge::Preset;
use restitch_fuzz::{Client, Protocol};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    for preset in [Preset::Sse, Preset::DurableStreams] {
        let mut client = Client::start(&Protocol::event_stream(preset), Vec::new()).expect("it is valid");
        body.split(|byte| *byte == 0xff).for_each(|chunk| client.play_bytes(chunk));
    }
});
