//! What the bridge lets pass, and which field it blames for the rest.

#![cfg(all(feature = "nostr", feature = "jetstream", feature = "custom"))]

use restitch_bridge::{Bridged, Paths, connect, perform, read, read_post, reply};
use restitch_core::nostr::{Filter, Post};
use restitch_core::protocol::{Custom, Jetstream, Nostr};
use restitch_core::{ConnectOptions, Error, ErrorCode, Now, Reply};

const RELAY: &str = r#"{"relays":"wss://relay.example"}"#;

/// The message, which must start with the field.
fn complaint<T>(result: Result<T, Error>) -> String {
    let error = result.err().expect("it was accepted");
    assert_eq!(error.code, ErrorCode::InvalidArgument);
    assert_eq!(error.message.split(' ').next(), error.field.as_deref());
    error.message
}

fn connecting<P: Bridged>(options: &str) -> String {
    complaint(connect::<P>(Now::default(), 1, options))
}

fn asking<P: Bridged>(options: &str, name: &str, args: &str) -> String {
    let mut engine = connect::<P>(Now::default(), 1, options).unwrap();
    complaint(perform::<P, _>(name, args, |request| engine.request(Now::default(), 1, request)))
}

#[test]
fn null_is_absent_a_fraction_is_floored_and_a_lone_value_is_a_list() {
    let paths = Paths::default();
    let json = r#"{"retry":null,"unknown":null,"journal":null,"dialTimeoutMs":2.9}"#;
    let options: ConnectOptions = read("", json, &paths).unwrap();
    assert_eq!((options.dial_timeout_ms, options.journal, options.retry.jitter), (Some(2), false, None));
    let filters: Vec<Filter> = read("filters", r#"{"kinds":1,"ids":null}"#, &paths).unwrap();
    assert_eq!(filters, [Filter { kinds: Some(vec![1]), ..Filter::default() }]);
}

#[test]
fn a_wrong_option_is_named_by_its_whole_path() {
    for (member, expected) in [
        (r#""retry":{"maxDelay":1}"#, "retry.maxDelay is not a known option"),
        (r#""urls":[]"#, "urls is not a known option"),
        (r#""retry":5"#, "retry must be an object"),
        (r#""retry":{"jitter":[]}"#, "retry.jitter must be true, false or a number from 0 to 1"),
        (r#""verify":"yes""#, "verify must be true or false"),
        (r#""dialTimeoutMs":-1"#, "dialTimeoutMs must be a number that is not negative"),
        (r#""auth":"often""#, r#"auth must be one of "onDemand", "eager", "never""#),
        (r#""repair":{"source":1}"#, r#"repair.source must be one of "req", "buzz""#),
    ] {
        assert_eq!(connecting::<Nostr>(&format!(r#"{{"relays":[],{member}}}"#)), expected);
    }
    assert_eq!(connecting::<Jetstream>("{}"), "urls is required");
    assert_eq!(connecting::<Custom>("[]"), "options must be an object");
    assert_eq!(connecting::<Custom>("{"), "options cannot be read: it is not valid JSON");
}

#[test]
fn the_cores_errors_name_a_lone_value_without_an_index() {
    assert!(connecting::<Nostr>(r#"{"relays":"x"}"#).starts_with("relays must"));
    assert!(connecting::<Nostr>(r#"{"relays":["x"]}"#).starts_with("relays[0] must"));
    for (args, field) in [
        (r#"{"filters":{"authors":"x"}}"#, "filters.authors "),
        (r#"{"filters":{"authors":["x"]}}"#, "filters.authors[0] "),
        (r#"{"filter":[{},{"authors":"x"}]}"#, "filter[1].authors "),
    ] {
        let message = asking::<Nostr>(RELAY, "subscribe", args);
        assert!(message.starts_with(field), "{message}");
    }
}

#[test]
fn a_missing_or_misspelt_filter_does_not_match_everything() {
    let subscribing = |args| asking::<Nostr>(RELAY, "subscribe", args);
    assert_eq!(subscribing(r#"{"filters":null}"#), "filters is required");
    assert_eq!(subscribing(r#"{"filters":[null]}"#), "filters[0] is required");
    assert!(subscribing(r#"{"filters":{"kind":1}}"#).starts_with("filters.kind is not a filter field"));
}

#[test]
fn a_template_is_strict_about_its_tags_and_its_text() {
    assert_eq!(complaint(read_post("{}")), "event.kind is required");
    assert_eq!(complaint(read_post(r#"{"kind":1,"tags":["t","news"]}"#)), "event.tags[0] must be a list");
    assert_eq!(complaint(read_post(r#"{"kind":1,"tags":[["t",1]]}"#)), "event.tags[0][1] must be a string");
    assert!(complaint(read_post(r#"{"kind":1,"content":"\ud83d"}"#)).contains("half of a surrogate pair"));
    let signed = r#"{"sig":"x", "content":"\ud83d"}"#;
    assert!(matches!(read_post(signed), Ok(Post::Signed(event)) if event.as_str() == signed));
}

#[test]
fn credentials_keep_every_digit_and_a_wrong_shape_is_invalid() {
    let json = r#"{"values":{"n":123456789012345678901234,"gone":null}}"#;
    let Reply::Credentials(given) = reply("credentials", json.into()) else { panic!("they were refused") };
    assert_eq!(given.values.0.len(), 1);
    assert_eq!(given.values.get("n").unwrap().as_str(), "123456789012345678901234");
    let Reply::Invalid(error) = reply("credentials", r#"{"token":"x"}"#.into()) else {
        panic!("they passed")
    };
    assert_eq!(error.message, "credentials.token is not a known option");
}
