//! Topics that come and go, share a socket, or are read again for their latest value.

use crate::custom_support::*;

#[test]
fn a_topic_is_subscribed_once_and_unsubscribed_when_its_last_subscription_closes() {
    let (mut world, first) = live(json!({}));
    let second = watch(&mut world, "a", json!({}));
    emit(&mut world, [11]);
    world.unsubscribe(first);
    emit(&mut world, [12]);
    assert_eq!((&*story(&world, second), asked(&mut world)), ("caught up, 11, 12", vec![]));
    world.unsubscribe(second);
    world.beat();
    assert_eq!(asked(&mut world), ["unsub a"]);
    assert_eq!(world.net.held(), 1, "the shared socket stays");
}

#[test]
fn a_subscription_that_joins_with_a_cursor_has_the_topic_replayed_for_it_alone() {
    let (mut world, first) = live(json!({}));
    let second = watch(&mut world, "a", json!({ "cursor": "8" }));
    world.beat();
    assert_eq!(asked(&mut world), ["unsub a", "sub a 8"]);
    answer(&mut world, json!({ "head": 10 }));
    emit(&mut world, 9..=11);
    assert_eq!([first, second].map(|sub| world.sub(sub).ids()), [vec!["11"], vec!["9", "10", "11"]]);
}

#[test]
fn an_update_changes_only_the_topics_that_differ() {
    let (mut world, sub) = live(json!({}));
    world.update(sub, "topics", json!(["a", "b"]));
    world.beat();
    assert_eq!(asked(&mut world), ["sub b"]);
    answer(&mut world, json!({ "head": 20 }));
    world.update(sub, "topics", json!(["b"]));
    world.beat();
    assert_eq!(asked(&mut world), ["unsub a"]);
    emit(&mut world, [11]);
    world.say(event("b", 21));
    assert_eq!(story(&world, sub), "caught up, caught up, 21", "dropping a topic leaves it caught up");
}

#[test]
fn the_answer_for_a_topic_that_was_dropped_is_no_longer_awaited() {
    let mut world = client(json!({}));
    let [dropped, kept] = ["a", "b"].map(|topic| watch(&mut world, topic, json!({})));
    world.beat();
    world.unsubscribe(dropped);
    answer_about(&mut world, "b", json!({ "head": 10 }));
    world.run_for(15 * SECOND);
    assert_eq!((&*story(&world, kept), world.net.dials.len()), ("caught up", 1));
}

#[test]
fn a_topic_that_comes_back_with_a_cursor_needs_a_socket_that_never_carried_it() {
    for reconnects in [false, true] {
        let (mut world, sub) = live(cursors("number"));
        world.unsubscribe(sub);
        world.beat();
        if reconnects {
            reconnect(&mut world);
        }
        watch(&mut world, "a", json!({ "cursor": "5" }));
        world.beat();
        assert_eq!((&**asked(&mut world).last().unwrap(), world.net.dials.len()), ("sub a 5", 2));
    }
}

#[test]
fn a_second_subscription_with_an_opaque_cursor_gets_a_socket_of_its_own() {
    for topic in ('a'..='p').map(String::from) {
        let mut world = client(cursors("opaque"));
        let subs =
            ["cursor", "none", "cursor"].map(|mode| watch(&mut world, &topic, json!({ "catchUp": mode })));
        world.beat();
        assert_eq!(world.net.dials.len(), 2);
        world.net.send(0, event(&topic, "shared").to_string());
        world.say(event(&topic, "own"));
        assert_eq!(subs.map(|sub| story(&world, sub)), ["shared", "shared", "own"]);
    }
}

#[test]
fn a_topic_or_cursor_in_the_url_gives_each_topic_a_socket_until_it_is_dropped() {
    for url in ["wss://api.test/{topic}", "wss://api.test/stream?since={cursor}"] {
        let mut world = client_with(json!({}), json!({ "url": url }));
        let subs = ["a", "b"].map(|topic| watch(&mut world, topic, json!({})));
        world.beat();
        world.unsubscribe(subs[0]);
        world.beat();
        let is_held = world.net.dials.iter().map(|dial| dial.released_at.is_none());
        assert_eq!(Vec::from_iter(is_held), [false, true], "{url}");
    }
}

#[test]
fn all_that_a_topics_own_url_carries_belongs_to_that_topic() {
    let mut world = client_with(json!({}), json!({ "url": "wss://api.test/{topic}" }));
    let sub = live_with(&mut world, json!({}), Consume::run(1));
    world.say(event("A, as the server spells it", 11));
    assert_eq!(story(&world, sub), "caught up, 11");
}

/// Both `a` and `b` are live, and `a` is being read.
fn refreshing() -> (Client, [Sub; 2]) {
    let mut world = client(merged(cursors("time"), json!({ "catchUp": "refreshLatest" })));
    let subs = ["a", "b"].map(|topic| watch(&mut world, topic, json!({})));
    world.beat();
    ["a", "b"].into_iter().for_each(|topic| answer_about(&mut world, topic, json!({})));
    assert_eq!(asked(&mut world), ["sub a", "sub b", "read a"]);
    (world, subs)
}

#[test]
fn a_topic_is_a_hole_and_not_caught_up_until_it_is_refreshed() {
    let (mut world, subs) = refreshing();
    assert_eq!(world.status()["catchUp"]["holes"], 2);
    answer(&mut world, json!({ "at": 5, "value": 0 }));
    assert_eq!(world.status()["catchUp"]["holes"], 1);
    assert_eq!(subs.map(|sub| story(&world, sub)), ["refresh 5, caught up", ""]);
}

#[test]
fn a_refresh_follows_a_live_value_only_if_it_is_newer() {
    for (read, told) in [(4, "5, caught up"), (5, "5, caught up"), (6, "5, refresh 6, caught up")] {
        let (mut world, [sub, _]) = refreshing();
        emit(&mut world, [5]);
        answer(&mut world, json!({ "at": read, "value": 1 }));
        assert_eq!(story(&world, sub), told);
    }
}

#[test]
fn a_live_value_that_a_refresh_overtook_is_dropped() {
    let (mut world, [sub, _]) = refreshing();
    answer(&mut world, json!({ "at": 5, "value": 1 }));
    emit(&mut world, 4..=6);
    assert_eq!(story(&world, sub), "refresh 5, caught up, 5, 6", "another value may share the time");
}

#[test]
fn a_refresh_that_is_refused_is_reported_and_the_next_topic_is_read() {
    let (mut world, [sub, _]) = refreshing();
    answer(&mut world, json!({ "type": "error", "message": "no" }));
    assert_eq!((&*story(&world, sub), world.report_codes()), ("caught up", vec!["repair-failed"]));
    assert_eq!(asked(&mut world), ["read b"]);
}

#[test]
fn the_refresh_of_a_topic_that_was_dropped_holds_up_no_other() {
    let (mut world, [sub, _]) = refreshing();
    world.unsubscribe(sub);
    world.beat();
    assert_eq!(asked(&mut world), ["unsub a", "read b"]);
}
