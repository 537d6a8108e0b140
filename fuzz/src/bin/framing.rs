//! Messages that hold their frames behind prefixes, in lists, in batches or between separators.
#![no_main]

use restitch_bridge::Preset;
use restitch_fuzz::{Protocol, play};

const SEPARATED: &str = r#"{
    "framing": { "separator": "\u001e", "prefixes": ["4", "42"], "list": "/json/all" },
    "event": { "each": "/json/rows", "topic": "topic", "cursor": "seq", "snapshot": { "whole": true } },
    "catchUp": "snapshot",
    "cursor": { "type": "sequence" }
}"#;

libfuzzer_sys::fuzz_target!(|script: &str| {
    for preset in [Preset::SocketIo { path: None }, Preset::Centrifuge, Preset::Trpc] {
        play(&Protocol::custom(&preset.to_json()), script);
    }
    play(&Protocol::custom(SEPARATED), script);
});
