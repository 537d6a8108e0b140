//! Holes in a sequence: waiting, paging, subscribing again and giving up.

use crate::custom_support::*;

fn paging(protocol: Value) -> (Client, Sub) {
    let mut world = client_with(protocol, json!({ "page": true }));
    let sub = live_with(&mut world, json!({}), Consume::run(1));
    (world, sub)
}

fn will_page(world: &mut Client, cursors: &[u64]) {
    world.will_answer("page", &cursors.iter().map(|at| event("a", *at)).collect());
}

/// The bounds of each page that was asked for, which it does not include.
fn pages(world: &Client) -> Vec<String> {
    let bounds = |(_, _, argument): &(u64, &str, String)| {
        let page: Value = serde_json::from_str(argument).unwrap();
        ["after", "before"].map(|bound| page[bound].as_str().unwrap()).join("-")
    };
    world.log.calls.iter().map(bounds).collect()
}

#[test]
fn events_that_are_only_out_of_order_are_sorted_without_asking() {
    let (mut world, sub) = live(json!({}));
    emit(&mut world, [13, 12, 11]);
    world.run_for(5 * SECOND);
    assert_eq!((&*story(&world, sub), asked(&mut world)), ("caught up, 11, 12, 13", vec![]));
}

#[test]
fn a_hole_is_filled_by_subscribing_again_and_the_head_ends_the_replay() {
    let (mut world, sub) = live(json!({}));
    emit(&mut world, [13]);
    world.beat();
    assert_eq!(asked(&mut world), ["unsub a", "sub a 10"]);
    assert_eq!(world.status()["catchUp"]["holes"], 1);
    // This one was on its way already, so it does not show where the replay begins.
    emit(&mut world, [14]);
    answer(&mut world, json!({ "head": 13 }));
    world.run_for(SECOND);
    emit(&mut world, [11, 12]);
    assert_eq!(story(&world, sub), "caught up, replay 11, replay 12, replay 13, 14, caught up");
    assert_eq!(world.status()["catchUp"]["holes"], 0);
}

#[test]
fn a_subscription_is_caught_up_as_soon_as_its_replay_reaches_the_head() {
    let (mut world, sub) = live(json!({}));
    reconnect(&mut world);
    answer(&mut world, json!({ "head": 12 }));
    emit(&mut world, [11]);
    emit(&mut world, [12]);
    assert_eq!(story(&world, sub), "caught up, replay 11, replay 12, caught up");
    assert_eq!(world.sub_stats(sub)["reconnects"], 1);
}

#[test]
fn what_a_replay_leaves_out_is_skipped() {
    let mut world = client(json!({}));
    let sub = watch(&mut world, "a", json!({ "cursor": "10" }));
    world.beat();
    answer(&mut world, json!({ "head": 14 }));
    emit(&mut world, [13, 14]);
    world.beat();
    assert_eq!(story(&world, sub), "skipped 11..12, replay 13, replay 14, caught up");
    assert_eq!(asked(&mut world), ["sub a 10"]);
}

#[test]
fn a_hole_above_the_announced_head_is_asked_for_before_it_is_given_up() {
    for (head, told) in [(10, "caught up, caught up"), (12, "caught up, skipped 11..12")] {
        let (mut world, sub) = live(json!({}));
        reconnect(&mut world);
        answer(&mut world, json!({ "head": head }));
        emit(&mut world, [15]);
        world.beat();
        assert_eq!(asked(&mut world), ["sub a 10", "unsub a", &format!("sub a {head}")]);
        assert_eq!(story(&world, sub), told);
    }
}

#[test]
fn a_replay_that_stays_silent_for_two_seconds_is_believed_only_the_second_time() {
    let (mut world, sub) = live(json!({}));
    reconnect(&mut world);
    world.heard();
    for requests in [&["unsub a", "sub a 10"][..], &[]] {
        answer(&mut world, json!({ "head": 12 }));
        world.run_for(1800);
        assert_eq!((&*story(&world, sub), asked(&mut world)), ("caught up", vec![]));
        world.run_for(200);
        assert_eq!(asked(&mut world), requests);
    }
    assert_eq!(story(&world, sub), "caught up, skipped 11..12, caught up");
}

#[test]
fn a_replay_from_the_earliest_cursor_begins_wherever_the_server_does() {
    for (replay, told) in [(vec![], "caught up"), (vec![5], "replay 5, caught up")] {
        let mut world = client(cursors_from_zero("sequence"));
        let sub = watch(&mut world, "a", json!({ "cursor": "0" }));
        world.beat();
        answer(&mut world, json!({ "head": 5 }));
        emit(&mut world, replay);
        world.run_for(5 * SECOND);
        assert_eq!((story(&world, sub), asked(&mut world)), (told.into(), vec!["sub a 0".into()]));
    }
}

#[test]
fn a_replay_may_come_ahead_of_its_answer_on_a_socket_that_never_had_the_topic() {
    let mut world = client(cursors_from_zero("sequence"));
    let sub = watch(&mut world, "a", json!({ "cursor": "0" }));
    world.beat();
    emit(&mut world, [4, 5]);
    assert_eq!((&*story(&world, sub), world.net.dials.len()), ("replay 4, replay 5", 1));
}

#[test]
fn a_frame_of_an_earlier_subscription_never_sets_the_start_of_a_replay_from_the_earliest() {
    for (in_flight, dials) in [(None, 1), (Some(11), 2)] {
        let (mut world, _) = live(cursors_from_zero("sequence"));
        let sub = watch(&mut world, "a", json!({ "cursor": "0" }));
        emit(&mut world, in_flight);
        answer(&mut world, json!({ "head": 11 }));
        emit(&mut world, 9..=11);
        assert_eq!((world.sub(sub).ids(), world.net.dials.len()), (vec!["9", "10", "11"], dials));
    }
}

#[test]
fn pages_fill_a_hole_for_those_who_have_it_and_count_as_read_or_shared() {
    let (mut world, reader) = paging(json!({}));
    let others = [json!({}), json!({ "catchUp": "none" })].map(|options| watch(&mut world, "a", options));
    emit(&mut world, [11]);
    will_page(&mut world, &[12]);
    will_page(&mut world, &[13]);
    emit(&mut world, [14]);
    world.beat();
    assert_eq!(pages(&world), ["11-14", "12-14"]);
    assert_eq!(asked(&mut world), NOTHING);
    let filled = vec!["11", "12", "13", "14"];
    let expected = [(filled.clone(), [2, 0]), (filled, [0, 2]), (vec!["11", "14"], [0, 0])];
    for (sub, (ids, counts)) in [reader, others[0], others[1]].into_iter().zip(expected) {
        let stats = world.sub_stats(sub);
        assert_eq!([&stats["pagesRead"], &stats["pagesShared"]], counts);
        assert_eq!(world.sub(sub).ids(), ids);
    }
    assert!(story(&world, reader).starts_with("caught up, 11, replay 12, replay 13"));
}

#[test]
fn pages_follow_each_other_at_once_but_the_first_waits_for_the_servers_replay() {
    let (mut world, sub) = paging(json!({}));
    for last in [10, 12] {
        reconnect(&mut world);
        world.log.calls.clear();
        (1..=2).for_each(|step| will_page(&mut world, &[last + step]));
        answer(&mut world, json!({ "head": last + 2 }));
        world.run_for(SECOND);
        assert_eq!(pages(&world), NOTHING);
        world.run_for(SECOND);
        assert_eq!(pages(&world), [last, last + 1].map(|after| format!("{after}-{}", last + 3)));
    }
    assert_eq!(world.sub(sub).ids(), ["11", "12", "13", "14"]);
}

#[test]
fn what_pages_do_not_have_is_asked_of_the_server() {
    let (mut world, sub) = paging(json!({}));
    will_page(&mut world, &[12]);
    emit(&mut world, [13]);
    world.beat();
    assert_eq!(asked(&mut world), ["unsub a", "sub a 10"]);
    answer(&mut world, json!({ "head": 13 }));
    emit(&mut world, [11]);
    assert_eq!((world.sub(sub).ids(), pages(&world).len()), (vec!["11", "12", "13"], 1));
}

#[test]
fn a_page_does_not_speak_for_a_server_that_has_been_silent() {
    let (mut world, sub) = paging(json!({}));
    will_page(&mut world, &[12]);
    reconnect(&mut world);
    answer(&mut world, json!({ "head": 12 }));
    world.run_for(5 * SECOND);
    assert_eq!(asked(&mut world), ["sub a 10", "unsub a", "sub a 10"]);
    assert_eq!(story(&world, sub), "caught up");
}

#[test]
fn what_pages_do_not_have_is_skipped_when_the_server_cannot_resume() {
    let (mut world, sub) = paging(json!({ "subscribe": { "send": { "since": null } } }));
    will_page(&mut world, &[]);
    emit(&mut world, [13]);
    world.beat();
    assert_eq!((&*story(&world, sub), asked(&mut world)), ("caught up, skipped 11..12, 13", vec![]));
}

#[test]
fn a_failing_page_is_tried_three_times_with_a_backoff_and_then_the_server_is_asked() {
    let (mut world, _) = paging(json!({}));
    world.will_answer("page", &json!([{ "topic": "a" }]));
    emit(&mut world, [12]);
    world.run_for(10 * SECOND);
    let waits = world.log.calls.windows(2).map(|pair| (pair[1].0 - pair[0].0) / SECOND);
    assert_eq!((Vec::from_iter(waits), world.report_codes()), (vec![1, 2], vec!["repair-failed"; 3]));
    assert_eq!(asked(&mut world), ["unsub a", "sub a 10"]);
}

#[test]
fn a_page_is_aborted_when_it_times_out_or_is_no_longer_wanted() {
    let (mut world, sub) = paging(json!({}));
    world.server.answers.insert("page", [None, None].into());
    emit(&mut world, [12]);
    world.run_for(12 * SECOND);
    assert_eq!(world.log.aborts, [world.log.calls[0].0 + 10 * SECOND]);
    assert_eq!((world.report_codes(), world.log.calls.len()), (vec!["repair-failed"], 2));
    world.unsubscribe(sub);
    world.beat();
    assert_eq!(world.log.aborts.len(), 2);
}
