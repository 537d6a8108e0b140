//! What a filter accepts, and how it reaches the server.

use crate::jetstream_stage::*;

const V2_PATH: &str = "/xrpc/network.bsky.jetstream.subscribeEvents";

fn wrong_field(filter: &Value) -> Option<String> {
    let error = client(json!({})).request("subscribe", &json!({ "filter": filter })).err()?;
    assert_eq!(error.code, ErrorCode::InvalidArgument);
    error.field
}

#[test]
fn the_wire_chooses_the_path_only_of_a_url_that_has_none() {
    for (wire, given, dialled) in [
        (None, "", "/subscribe"),
        (Some("legacy"), "/", "/subscribe"),
        (Some("v1"), "?compress=false", "/subscribe?compress=false"),
        (Some("v2"), "", V2_PATH),
        (Some("v2"), "/mirror", "/mirror"),
    ] {
        let mut world = client(json!({ "urls": format!("{ONE}{given}"), "wire": wire }));
        listen(&mut world, json!({}));
        assert_eq!(url(&world), format!("{ONE}{dialled}"));
    }
}

#[test]
fn collections_are_nsids_or_prefixes_and_repositories_are_dids() {
    for (list, entry, is_valid) in [
        ("collections", "app.bsky.feed.post", true),
        ("collections", "com.my-site.note", true),
        ("collections", "app.bsky.*", true),
        ("collections", "app.*", false),
        ("collections", "app.bsky", false),
        ("collections", "app..post", false),
        ("collections", "app.bsky.feed/post", false),
        ("dids", "did:web:alice.example", true),
        ("dids", "alice.example", false),
        ("dids", "did:plc", false),
        ("dids", "did:plc:a b", false),
    ] {
        let field = wrong_field(&json!({ list: [entry] }));
        assert_eq!(field, (!is_valid).then(|| format!("filter.{list}[0]")), "{entry}");
    }
}

#[test]
fn a_filter_holds_up_to_a_hundred_collections() {
    let filter = |count| json!({ "collections": Vec::from_iter((0..count).map(|n| format!("a.b.c{n}"))) });
    assert_eq!(wrong_field(&filter(100)), None);
    for count in [101, 150] {
        assert_eq!(wrong_field(&filter(count)).as_deref(), Some("filter.collections"));
    }
}

#[test]
fn each_wire_is_asked_in_its_own_words() {
    let filter = |kinds: Value| json!({ "collections": ["a.b.c"], "dids": [DID], "kinds": kinds });
    for (wire, kinds, asked) in [
        ("v1", json!(["identity"]), "wantedCollections=a.b.c&wantedDids=did%3Aplc%3Aalice"),
        ("v2", json!(null), "collections=a.b.c&dids=did%3Aplc%3Aalice"),
        ("v2", json!(["commit"]), "collections=a.b.c&dids=did%3Aplc%3Aalice&kinds=commit"),
        // v2 refuses collections beside kinds that leave commits out.
        ("v2", json!(["account", "sync"]), "dids=did%3Aplc%3Aalice&kinds=account&kinds=sync"),
    ] {
        let mut world = client(json!({ "wire": wire }));
        listen(&mut world, filter(kinds));
        assert_eq!(url(&world).split_once('?').unwrap().1, asked);
    }
}

#[test]
fn lists_too_long_for_a_url_go_in_a_first_frame_except_on_v2() {
    // Each of these takes 40 bytes of a v1 query, which may have 4,000.
    let dids = |count| Vec::from_iter((0..count).map(|n| format!("did:plc:{n:016}")));
    for (wire, count, is_in_url) in [("v1", 100, true), ("v1", 101, false), ("v2", 200, true)] {
        let mut world = client(json!({ "wire": wire }));
        listen(&mut world, json!({ "dids": dids(count) }));
        if is_in_url {
            assert_eq!(query(url(&world), if wire == "v2" { "dids" } else { "wantedDids" }), dids(count));
            assert!(world.heard().is_empty());
        } else {
            assert_eq!(url(&world), format!("{ONE}/subscribe?requireHello=true"));
            let payload = json!({ "wantedCollections": [], "wantedDids": dids(count) });
            assert_eq!(world.heard(), [json!({ "type": "options_update", "payload": payload })]);
        }
    }
}

#[test]
fn kinds_that_were_not_asked_for_are_left_out_though_the_server_sends_them() {
    let mut world = client(json!({}));
    let sub = listen(&mut world, json!({ "kinds": ["account"] }));
    let other = |kind: &str| json!({ "did": DID, "time_us": at(1), "kind": kind, kind: { "seq": 7 } });
    say_all(&mut world, [post(0, at(0)), other("identity"), other("account")]);
    assert_eq!(Vec::from_iter(world.sub(sub).events().map(Delivery::payload)), [other("account")]);
}

#[test]
fn a_changed_filter_is_read_from_the_latest_events_time_and_the_same_filter_changes_nothing() {
    let mut world = client(json!({}));
    let sub = listen(&mut world, json!({ "collections": ["a.b.old"] }));
    say_all(&mut world, [numbered(0, at(10)), numbered(1, at(20))]);
    world.update(sub, "filter", json!({ "collections": ["a.b.old"] }));
    world.beat();
    assert_eq!(world.net.dials.len(), 1);

    world.update(sub, "filter", json!({ "collections": ["a.b.new"] }));
    world.beat();
    assert_eq!(url(&world), format!("{ONE}/subscribe?wantedCollections=a.b.new&cursor={}", at(20)));
    world.say(numbered(2, at(30)));
    assert_eq!((posts(&world, sub), gaps(&world, sub)), (vec![0, 1, 2], vec![]));
}

#[test]
fn an_empty_list_matches_nothing_and_needs_no_socket() {
    let mut world = client(json!({}));
    let sub = listen(&mut world, json!({}));
    world.update(sub, "filter", json!({ "dids": [] }));
    assert_eq!((world.net.held(), &world.status()["state"]), (0, &json!("idle")));
    assert_eq!(world.call("connected", &json!({})), Ok(Value::Null));
    world.update(sub, "filter", json!({}));
    assert_eq!(world.net.held(), 1);
}

#[test]
fn a_position_that_moves_with_no_item_is_committed_at_once() {
    let mut world = client(json!({}));
    listen_with(&mut world, json!({ "kinds": ["identity"] }), json!({ "name": "people" }), Consume::run(1));
    for number in 0..2 {
        world.say(numbered(number, at(number)));
        world.run_for(5 * SECOND);
    }
    world.crash(0);
    world.beat();
    assert_eq!(cursor(&world), Some(101));
}
