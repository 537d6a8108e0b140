//! Server-Sent Events give the same result wherever their bytes are cut.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::custom_support::*;

/// What a line means by the WHATWG's rules.
#[derive(Clone, Copy, Debug)]
enum Means {
    Nothing,
    Dispatch,
    Name(&'static str),
    Data(&'static str),
    /// The line is completed with a number of its own.
    NewId,
    NoId,
    Retry(u64),
}

const LINES: [(&str, Means); 21] = [
    ("", Means::Dispatch),
    (":", Means::Nothing),
    (": data: é", Means::Nothing),
    ("Data: x", Means::Nothing),
    ("data : x", Means::Nothing),
    ("x\u{feff}: y", Means::Nothing),
    ("event: tické", Means::Name("tické")),
    ("event", Means::Name("message")),
    ("data: é€😀", Means::Data("é€😀")),
    ("data:a: b", Means::Data("a: b")),
    ("data:  two ", Means::Data(" two ")),
    ("data:\u{feff}\"\\", Means::Data("\u{feff}\"\\")),
    ("data", Means::Data("")),
    ("id: é", Means::NewId),
    ("id:é", Means::NewId),
    ("id", Means::NoId),
    ("id: a\0b", Means::Nothing),
    ("retry: 2500", Means::Retry(2500)),
    ("retry:1500", Means::Retry(1500)),
    ("retry: 9s", Means::Nothing),
    ("retry", Means::Nothing),
];

#[derive(Debug, Default, PartialEq)]
struct Heard {
    /// The name and data of each event.
    events: Vec<(String, Value)>,
    last_event_id: Option<String>,
    redial_after_ms: u64,
}

/// The text of each line, and what a client must make of them all. The last block may be unfinished.
fn script(lines: &[(&str, Means)]) -> (Vec<String>, Heard) {
    let (mut texts, mut heard) = (Vec::new(), Heard::default());
    let (mut name, mut data, mut id) = ("message", Vec::new(), None);
    for (at, (text, means)) in lines.iter().enumerate() {
        texts.push(if matches!(means, Means::NewId) { format!("{text}{at}") } else { text.to_string() });
        match *means {
            Means::Nothing => {}
            Means::Name(named) => name = named,
            Means::Data(line) => data.push(line),
            Means::NewId => id = Some(format!("é{at}")),
            Means::NoId => id = None,
            Means::Retry(wait_ms) => heard.redial_after_ms = wait_ms,
            Means::Dispatch => {
                heard.events.extend((!data.is_empty()).then(|| (name.to_owned(), data.join("\n").into())));
                (name, data, heard.last_event_id) = ("message", Vec::new(), id.clone());
            }
        }
    }
    (texts, heard)
}

fn hear<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Heard {
    let mut world = client_of(wires::Setup::of(wires::Wire::Sse).protocol(), json!({}));
    let sub = watch_all(&mut world, json!({}));
    chunks.into_iter().for_each(|chunk| world.net.send_bytes(0, chunk.to_vec()));
    world.beat();
    assert_eq!(world.report_codes(), NOTHING);
    world.net.cut("");
    world.run_for(3 * SECOND);
    Heard {
        events: world.sub(sub).events().map(|had| (had.item.topic.clone(), had.payload())).collect(),
        last_event_id: header(&world, "last-event-id").map(String::from),
        redial_after_ms: world.net.dials[1].at - world.net.dials[0].released_at.unwrap(),
    }
}

#[test]
fn sse_cut_into_chunks_at_every_byte_with_each_line_ending_gives_the_same_events() {
    let line = prop_oneof![1 => Just(LINES[0]), 3 => select(&LINES[..])];
    let config =
        Config { cases: 64, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() };
    let outcome =
        TestRunner::new(config).run(&(vec(line, 1..20), select(&["", "\u{feff}"][..])), |(lines, mark)| {
            let (texts, expected) = script(&lines);
            for ending in ["\n", "\r\n", "\r"] {
                let bytes = [mark, &texts.join(ending), ending].concat().into_bytes();
                prop_assert_eq!(&hear(bytes.chunks(1)), &expected, "{:?}, byte by byte", ending);
                for at in 0..bytes.len() {
                    prop_assert_eq!(
                        &hear([&bytes[..at], &bytes[at..]]),
                        &expected,
                        "{:?}, cut at {}",
                        ending,
                        at
                    );
                }
            }
            Ok(())
        });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

#[test]
fn one_stream_may_mix_its_line_endings() {
    let bytes = b"data:a\r\ndata:b\rdata:c\n\r\ndata:d\n\rdata:e\r\r\n";
    let events = ["a\nb\nc", "d", "e"].map(|data| (String::from("message"), json!(data)));
    for at in 0..bytes.len() {
        assert_eq!(hear([&bytes[..at], &bytes[at..]]).events, events, "cut at {at}");
    }
}

#[test]
fn only_the_first_byte_order_mark_is_dropped_and_bad_bytes_are_replaced() {
    let heard = hear(["\u{feff}\u{feff}data:a\n\n".as_bytes(), b"data:b\xff\n\n"]);
    assert_eq!(heard.events, [(String::from("message"), json!("b\u{fffd}"))]);
}
