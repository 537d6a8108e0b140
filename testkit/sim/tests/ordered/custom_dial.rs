//! What a description adds to a dial, and where placeholders get their values.

use crate::custom_support::*;

#[test]
fn an_address_replaces_the_path_and_adds_to_the_query() {
    let protocol = json!({
        "values": { "base": "/engine" },
        "address": { "path": "{base}/", "pathAs": "room", "query": { "v": "4", "key": "{key}", "no": "{no?}" } },
        "hello": { "send": { "room": "{room}" } },
    });
    let mut world =
        client_with(protocol, json!({ "url": "wss://api.test/chat?a=1", "values": { "key": "&" } }));
    world.beat();
    let url = world.net.dials[0].target.url.clone();
    let parameters = ["a", "v", "key", "no"].map(|name| query(&url, name).pop());
    assert!(url.starts_with("wss://api.test/engine/?"), "{url}");
    assert_eq!(parameters.each_ref().map(Option::as_deref), [Some("1"), Some("4"), Some("&"), None]);
    assert_eq!(world.heard(), [json!({ "room": "/chat" })]);
}

#[test]
fn a_dial_has_the_subprotocols_and_the_headers_that_have_values() {
    let headers = json!({ "Authorization": "Bearer {token}", "X-Team": "{team?}" });
    let protocol = json!({ "subprotocols": ["v2", "v1"], "headers": headers });
    let mut world =
        client_with(protocol, json!({ "values": { "token": "t" }, "headers": { "X-Key": "{k}" } }));
    world.beat();
    assert_eq!(world.net.dials[0].target.protocols, ["v2", "v1"]);
    let headers = ["authorization", "x-team", "x-key"].map(|name| header(&world, name));
    assert_eq!(headers, [Some("Bearer t"), None, Some("{k}")]);
}

#[test]
fn a_header_may_hold_a_tab_and_no_other_control_character() {
    for (token, is_sent) in
        [("a\tb", true), ("a\r\nX-Role: admin", false), ("a\0", false), ("a\u{7f}", false)]
    {
        let protocol = json!({ "headers": { "Authorization": "Bearer {token}" } });
        let mut world = client_with(protocol, json!({ "credentials": true }));
        (0..2).for_each(|_| world.will_answer("credentials", &json!({ "values": { "token": token } })));
        watch(&mut world, "a", json!({}));
        world.run_for(3 * SECOND);
        assert_eq!(world.net.dials.len(), usize::from(is_sent), "{token:?}");
        let is_told =
            world.log.reports.iter().any(|report| report.1.to_string().contains("control character"));
        assert_eq!(is_told, !is_sent, "{token:?}");
    }
}

#[test]
fn a_value_comes_from_the_subscription_the_credentials_the_client_and_then_the_description() {
    let values = |names: &str, owner: &str| Value::from_iter(names.chars().map(|name| (name, owner)));
    let send = json!({ "all": ["{a}", "{b}", "{c}", "{d}"] });
    let protocol = json!({ "values": values("abcd", "description"), "subscribe": { "send": send } });
    let mut world = client_with(protocol, json!({ "values": values("abc", "client"), "credentials": true }));
    (0..2).for_each(|_| world.will_answer("credentials", &json!({ "values": values("ab", "credentials") })));
    watch(&mut world, "a", json!({ "values": values("a", "subscription") }));
    world.run_for(3 * SECOND);
    assert_eq!(world.heard()[0]["all"], json!(["subscription", "credentials", "client", "description"]));
}

#[test]
fn an_optional_placeholder_leaves_its_member_out_and_a_spread_takes_members_in() {
    let send = json!({ "more": { "...": "{extra?}", "{key?}": 1, "x": "a {x?}" } });
    let cases = [
        (json!({}), json!({})),
        (json!({ "extra": { "e": [1] }, "key": "k", "x": 2 }), json!({ "e": [1], "k": 1, "x": "a 2" })),
    ];
    for (values, expected) in cases {
        let mut world = client(json!({ "subscribe": { "send": send } }));
        watch(&mut world, "a", json!({ "values": values }));
        world.beat();
        assert_eq!(world.heard()[0]["more"], expected);
    }
}

#[test]
fn the_descriptions_values_fill_a_pointer() {
    let (mut world, sub) = live(json!({ "values": { "at": "/a/b" }, "event": { "data": "/value{at}" } }));
    world.say(merged(event("a", 11), json!({ "value": { "a": { "b": 5 } } })));
    assert_eq!(payloads(&world, sub), json!([5]));
}

#[test]
fn a_range_of_close_codes_is_fatal_with_both_its_ends() {
    for (code, is_fatal) in [(3499, false), (3500, true), (3999, true), (4000, false), (4001, true)] {
        let (mut world, sub) = live(json!({ "fatalCloseCodes": [[3500, 3999], 4001] }));
        world.net.close(0, code, "");
        world.beat();
        assert_eq!(world.sub(sub).failure.is_some(), is_fatal, "{code}");
    }
}
