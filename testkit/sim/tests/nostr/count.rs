//! NIP-45.

use crate::support::*;

fn count(world: &mut NostrWorld) -> (Value, Value) {
    let result = world.call("count", &json!({ "filters": notes() })).unwrap();
    let relays = result["relays"].as_array().unwrap().iter();
    (result["count"].clone(), relays.map(|relay| json!([relay["status"], relay["count"]])).collect())
}

#[test]
fn each_relay_gives_its_own_answer_and_none_holds_up_the_rest() {
    let with = |auth| Quirks { auth: Some(auth), ..Quirks::default() };
    let lacking = Quirks { counts: false, ..Quirks::default() };
    let relays = [Quirks::default(), with(Auth::Closes), lacking, Quirks::default()];
    let mut world = NostrWorld::nostr(relays, json!({ "signer": true }), 1);
    world.net.set_reach(&url(3), Reach::Refused);
    world.publish_now();
    let extra = world.make(Note::at(world.second()));
    world.publish_to(1, &extra);
    let answers = json!([["counted", 1], ["counted", 2], ["unsupported", null], ["unreachable", null]]);
    assert_eq!(count(&mut world), (json!(2), answers));
    assert!(world.time() < 2 * SECOND);
}

#[test]
fn there_is_no_count_where_no_relay_has_counted() {
    let cases = [
        (Quirks { counts: false, ..Quirks::default() }, "unsupported"),
        (Quirks { auth: Some(Auth::Closes), ..Quirks::default() }, "refused"),
        (Quirks { auth: Some(Auth::Parks), ..Quirks::default() }, "unanswered"),
    ];
    for (quirks, status) in cases {
        let mut world = NostrWorld::nostr([quirks], json!({}), 1);
        assert_eq!(count(&mut world), (Value::Null, json!([[status, null]])));
    }
}

#[test]
fn a_count_goes_on_after_a_cut() {
    let mut world = client(json!({}));
    world.run_for(SECOND);
    world.after(5, |world| assert_eq!(world.net.cut(""), 1));
    assert_eq!(count(&mut world).0, json!(0));
}

#[test]
fn a_screenful_of_counts_holds_no_query_up() {
    let mut world = client(json!({}));
    world.run_for(SECOND);
    (0..100).for_each(|_| drop(world.request("count", &json!({ "filters": notes() }))));
    world.call("query", &json!({ "filters": notes() })).unwrap();
    assert!(world.time() < 2 * SECOND);
}
