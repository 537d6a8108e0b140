//! The input is a dictionary and then frames, each after a mark. A server chooses both.

#![no_main]

use restitch_fuzz::{Client, Protocol};

const MARK: &[u8] = b"\nframe\n";

fn parts(mut input: &[u8]) -> Vec<&[u8]> {
    let mut parts = Vec::new();
    while let Some(at) = input.windows(MARK.len()).position(|window| window == MARK) {
        parts.push(&input[..at]);
        input = &input[at + MARK.len()..];
    }
    parts.push(input);
    parts
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let parts = parts(input);
    if let Some(mut client) = Client::start(&Protocol::compressed(parts[0]), Vec::new()) {
        parts[1..].iter().for_each(|frame| client.play_bytes(frame));
    }
});
