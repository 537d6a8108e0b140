//! A wrong argument is refused with its field named.

use restitch_core::Now;

use crate::jetstream_stage::*;

fn wrong_field(options: &Value) -> Option<String> {
    let error = Engine::jetstream(Now::default(), 1, &options.to_string()).err()?;
    assert_eq!(error.code, ErrorCode::InvalidArgument);
    error.field
}

#[test]
fn a_url_needs_a_host_and_may_set_neither_a_cursor_nor_compression() {
    for (url, is_valid) in [
        ("wss://bücher.example", true),
        ("wss://[::1]:8080", true),
        ("wss://[one.example", false),
        ("wss://one.example]", false),
        ("wss://one!example", false),
        ("wss://one\u{7f}example", false),
        ("wss://one.example?cursor=1", false),
        ("wss://one.example?a=b&compress=true", false),
        ("wss://one.example?zstdDictionary=1", false),
    ] {
        assert_eq!(
            wrong_field(&json!({ "urls": [url] })).as_deref(),
            (!is_valid).then_some("urls[0]"),
            "{url}"
        );
    }
}

#[test]
fn the_multiplier_and_the_jitter_keep_to_their_ranges() {
    for (name, value, is_valid) in [
        ("multiplier", 0.5, false),
        ("multiplier", 1.0, true),
        ("multiplier", 100.5, false),
        ("jitter", 1.0, true),
        ("jitter", 1.5, false),
    ] {
        let field = wrong_field(&json!({ "urls": ONE, "retry": { name: value } }));
        assert_eq!(field, (!is_valid).then(|| format!("retry.{name}")));
    }
}

#[test]
fn a_calls_option_is_named_as_the_app_wrote_it() {
    let error = client(json!({})).request("close", &json!({ "options": { "drainMs": -1 } })).unwrap_err();
    assert_eq!(error.field.as_deref(), Some("drainMs"));
}

#[test]
fn a_checkpoint_of_another_protocol_is_refused_at_once() {
    let mut other = World::puppet(Engine::custom, json!({ "url": ONE, "protocol": { "event": {} } }));
    let sub = other.subscribe(json!({}), Consume::run(1));
    other.beat();
    other.say(json!({ "hello": 1 }));
    let start = other.sub(sub).events().next().unwrap().checkpoint();
    let args = json!({ "filter": {}, "options": { "start": start } });
    assert_eq!(client(json!({})).request("subscribe", &args).unwrap_err().field.as_deref(), Some("start"));
}
