//! How messages hold frames: separators, prefixes, lists, bytes and codecs.

use crate::custom_support::*;

/// A message is frames of JSON with `|` between them. It cannot carry a `!`.
const BARS: Codec = Codec {
    decode: |bytes| match String::from_utf8_lossy(bytes) {
        text if text.contains('!') => Err("no bangs".into()),
        text => Ok(text.split_terminator('|').map(String::from).collect()),
    },
    encode: |frame| if frame.contains('!') { Err("no bangs".into()) } else { Ok(format!(" {frame}")) },
};

fn plain(protocol: Value, others: Value) -> (Client, Sub) {
    let usual = json!({ "event": { "data": "n" }, "write": { "send": { "n": "{value}" } } });
    let mut world = client_of(merged(usual, protocol), others);
    let sub = watch_all(&mut world, json!({}));
    (world, sub)
}

fn sent(world: &Client) -> Vec<&str> {
    world.net.dials.last().unwrap().sent.iter().map(|sent| &*sent.1).collect()
}

#[test]
fn a_separator_ends_each_frame_in_both_directions() {
    let (mut world, sub) = plain(json!({ "framing": { "separator": "\u{1e}" } }), json!({}));
    world.say("{\"n\":1}\u{1e}\u{1e}{\"n\":\"\\u001e\"}\u{1e}");
    world.say("{\"n\":3}");
    assert_eq!((payloads(&world, sub), world.report_codes()), (json!([1, "\u{1e}", 3]), vec![]));
    world.call("call", &json!({ "name": "write", "values": { "topic": "a", "value": "\u{1e}" } })).unwrap();
    assert_eq!(sent(&world), ["{\"n\":\"\\u001e\"}\u{1e}"]);
}

#[test]
fn the_longest_prefix_is_read_and_what_stands_before_the_json_is_its_label() {
    let protocol = json!({
        "framing": { "prefixes": ["2", "4", "42"] },
        "event": { "when": { "prefix": "42" }, "data": null },
        "pong": { "when": { "prefix": "2" }, "send": { "prefix": "3" } },
        "write": { "send": { "prefix": "42/{topic},", "json": ["{value}"], "n": null } },
    });
    let (mut world, sub) = plain(protocol, json!({}));
    ["42[1]", "42/chat,7[2]", "2"].iter().for_each(|message| world.say(message));
    let expected =
        json!([{ "prefix": "42", "json": [1] }, { "prefix": "42", "label": "/chat,7", "json": [2] }]);
    assert_eq!(payloads(&world, sub), expected);
    world.call("call", &write("a", 5)).unwrap();
    assert_eq!(sent(&world), ["3", "42/a,[5]"]);
    assert_eq!(wrong_field(world.call("call", &write("a[", 5))).as_deref(), Some("protocol.write.send"));
}

#[test]
fn a_list_of_frames_is_read_like_frames_that_come_alone() {
    for (list, message) in [("", r#"[{"n":1},{"n":2}]"#), ("all", r#"{"all":[{"n":1},{"n":2}]}"#)] {
        let (mut world, sub) = plain(json!({ "framing": { "list": list } }), json!({}));
        world.say(message);
        world.say(r#"{"n":3}"#);
        assert_eq!(payloads(&world, sub), json!([1, 2, 3]));
    }
}

#[test]
fn json_in_a_binary_message_is_read_like_text() {
    let (mut world, sub) = plain(json!({}), json!({}));
    world.say_bytes("{\"n\":\"é\"}\n{\"n\":2}");
    world.say_bytes([0xff, 0xfe]);
    assert_eq!((payloads(&world, sub), world.report_codes()), (json!(["é", 2]), vec!["bad-frame"]));
}

#[test]
fn a_codec_that_throws_costs_that_message_alone() {
    let (mut world, sub) = plain(json!({}), json!({ "codec": true }));
    world.net.codec = Some(BARS);
    [r#"{"n":1}|{"n":2}"#, "", "!", r#"{"n":3}"#].iter().for_each(|message| world.say_bytes(message));
    assert_eq!((payloads(&world, sub), gap_reasons(&world, sub)), (json!([1, 2, 3]), json!(["unreadable"])));
    let [(_, report)] = &world.log.reports[..] else { panic!("{:?}", world.log.reports) };
    assert!(report.message.contains("no bangs") && world.net.dials.len() == 1, "{report}");
}

#[test]
fn a_call_that_the_codec_cannot_encode_fails_alone() {
    let mut world = client_with(json!({}), json!({ "codec": true }));
    world.net.codec = Some(BARS);
    world.beat();
    let error = world.call("call", &write("!", 1)).unwrap_err();
    assert!(error.code != ErrorCode::OutcomeUnknown && error.message.contains("no bangs"), "{error}");
    let pending = world.request("call", &write("a", 2)).unwrap();
    world.beat();
    answer(&mut world, json!({}));
    assert!(world.answer(pending).unwrap().is_ok());
    assert_eq!((asked(&mut world), world.net.dials.len()), (vec!["write a 2".into()], 1));
}

#[test]
fn the_first_shape_that_recognises_a_frame_reads_it() {
    let shapes = json!([{ "when": { "a": "*" }, "data": "a" }, { "when": { "b": "*" }, "data": "/b/-1" }]);
    let (mut world, sub) = plain(json!({ "event": shapes }), json!({}));
    world.say(json!({ "b": [0, 2] }));
    world.say(json!({ "a": 1, "b": [0] }));
    assert_eq!(payloads(&world, sub), json!([2, 1]));
}
