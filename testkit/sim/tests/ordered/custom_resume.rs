//! Where a topic resumes from, when its replay is over, and what cannot be resumed.

use crate::custom_support::*;

/// The Unix time in seconds at which a world starts.
const NOW: u64 = EPOCH_MS / SECOND;

fn last_item(world: &Client, sub: Sub) -> ItemKind {
    world.sub(sub).deliveries.last().unwrap().item.kind
}

#[test]
fn an_outage_is_a_gap_only_without_a_way_to_catch_up() {
    for (catch_up, gaps) in [("none", 1), ("cursor", 0), ("refreshLatest", 0)] {
        let (mut world, sub) = live(json!({ "catchUp": catch_up }));
        reconnect(&mut world);
        answer(&mut world, json!({ "head": 10 }));
        let gap = json!({ "reason": "noCursor", "suspected": true, "server": URL, "topic": "a" });
        assert_eq!(world.sub(sub).gaps(), vec![gap; gaps], "{catch_up}");
    }
}

#[test]
fn a_time_starts_from_the_clock_and_resumes_an_overlap_before_the_newest_event() {
    for (unit, second) in [("s", 1), ("ms", 1000), ("us", 1_000_000)] {
        let mut world = client(json!({ "cursor": { "type": "time", "unit": unit } }));
        watch(&mut world, "a", json!({}));
        world.beat();
        assert_eq!(world.heard()[0]["since"], NOW * second - 1, "one step back, to include this instant");
        answer(&mut world, json!({}));
        emit(&mut world, [100, 90].map(|seconds| (NOW + seconds) * second));
        reconnect(&mut world);
        assert_eq!(world.heard()[0]["since"], (NOW + 95) * second);
    }
}

#[test]
fn a_replay_by_time_gives_nothing_from_before_the_start() {
    let mut world = client(cursors("time"));
    let sub = watch(&mut world, "a", json!({ "cursor": "100" }));
    world.beat();
    answer(&mut world, json!({}));
    emit(&mut world, 99..=101);
    assert_eq!(story(&world, sub), "replay 100, replay 101");
}

#[test]
fn an_opaque_cursor_does_not_go_back_to_an_event_that_came_again() {
    let (mut world, _) = live(cursors("opaque"));
    emit(&mut world, ["x", "y", "x"]);
    reconnect(&mut world);
    assert_eq!(asked(&mut world), ["sub a y"]);
}

#[test]
fn max_catch_up_skips_only_what_is_older() {
    for age in [100, 60, 10] {
        let mut world = client(cursors("time"));
        let sub = watch(&mut world, "a", json!({ "cursor": NOW - age, "maxCatchUp": MINUTE }));
        world.beat();
        assert_eq!(world.heard()[0]["since"], NOW - age.min(60) - 1);
        let gap = (age > 60).then(|| format!("maxCatchUp? {}..{}", NOW - age, NOW - 60));
        assert_eq!(story(&world, sub), gap.unwrap_or_default());
    }
}

#[test]
fn a_head_at_the_cursor_ends_the_replay_at_once_unless_more_events_may_share_its_time() {
    for (kind, at_once) in [("number", "caught up"), ("time", "")] {
        let mut world = client(cursors(kind));
        let sub = watch(&mut world, "a", json!({ "cursor": "10" }));
        world.beat();
        answer(&mut world, json!({ "head": 10 }));
        assert_eq!(story(&world, sub), at_once);
        world.run_for(500);
        assert_eq!(story(&world, sub), "caught up");
    }
}

#[test]
fn a_replay_without_a_head_is_over_after_half_a_second_of_silence_or_ten_seconds() {
    for (events, ends_at) in [(0, 500), (10, 1500), (200, 10_000)] {
        let mut world = client(cursors("number"));
        let sub = watch(&mut world, "a", json!({ "cursor": "10" }));
        world.beat();
        let asked_at = world.time();
        answer(&mut world, json!({}));
        (0..events).for_each(|step| emit(&mut world, [20 + step]));
        world.run_for(SECOND);
        let took = world.sub(sub).of_kind(ItemKind::CaughtUp).next().unwrap().at - asked_at;
        assert!(took.abs_diff(ends_at) < 100, "{took} ms with {events} events");
    }
}

#[test]
fn a_shared_replay_from_the_earliest_must_show_that_it_reaches_a_later_cursor() {
    let cases = [
        ("number", 10, false),
        ("number", 20, false),
        ("number", 30, true),
        ("time", 10, false),
        ("time", 20, true),
        ("time", 30, true),
    ];
    for (kind, first, is_gap) in cases {
        let mut world = client(cursors_from_zero(kind));
        let subs = ["0", "20"].map(|cursor| watch(&mut world, "a", json!({ "cursor": cursor })));
        world.beat();
        assert_eq!(asked(&mut world), ["sub a 0"]);
        answer(&mut world, json!({}));
        emit(&mut world, [first]);
        assert_eq!(story(&world, subs[0]), format!("replay {first}"));
        let told = story(&world, subs[1]);
        assert_eq!(told.starts_with(&format!("cursorTooOld? 20..{first}")), is_gap, "{kind}: {told}");
    }
}

#[test]
fn an_answer_that_could_not_resume_is_a_gap_unless_a_sequence_will_show_the_loss() {
    for (kind, told) in [("number", "cursorTooOld? 10..,"), ("sequence", "skipped 11..13,")] {
        let (mut world, sub) =
            live(merged(cursors(kind), json!({ "subscribe": { "gap": { "lost": true } } })));
        reconnect(&mut world);
        answer(&mut world, json!({ "head": 13, "lost": true }));
        emit(&mut world, [14]);
        world.beat();
        assert!(story(&world, sub).contains(told), "{}", story(&world, sub));
        assert_eq!((world.sub(sub).gaps().len(), world.sub(sub).ids()), (1, vec!["14"]));
    }
}

#[test]
fn a_sequence_whose_head_went_back_is_read_again_from_the_earliest() {
    let (mut world, sub) = live(cursors_from_zero("sequence"));
    reconnect(&mut world);
    answer(&mut world, json!({ "head": 3 }));
    assert_eq!(asked(&mut world), ["sub a 10", "unsub a", "sub a 0"]);
    assert_eq!(story(&world, sub), "caught up, epochChanged? 10..");
}

#[test]
fn only_a_changed_epoch_at_login_gives_up_the_cursor() {
    let protocol =
        merged(merged(hello(), json!({ "hello": { "epoch": "epoch" } })), cursors_from_zero("number"));
    let mut world = client(protocol);
    let sub = watch(&mut world, "a", json!({ "cursor": "10" }));
    let without_cursor = watch(&mut world, "a", json!({ "catchUp": "none" }));
    world.beat();
    for (epoch, request) in [("x", "sub a 10"), ("x", "sub a 10"), ("y", "sub a 0")] {
        answer(&mut world, json!({ "epoch": epoch }));
        assert_eq!(asked(&mut world), ["hello", request]);
        reconnect(&mut world);
    }
    assert_eq!([sub, without_cursor].map(|sub| story(&world, sub)), ["epochChanged? 10..", ""]);
}

#[test]
fn an_event_of_a_new_epoch_is_read_from_now_where_there_is_no_earliest_cursor() {
    let (mut world, sub) = live(json!({ "event": { "epoch": "epoch" } }));
    for (epoch, at) in [("x", 11), ("x", 12), ("y", 11)] {
        world.say(merged(event("a", at), json!({ "epoch": epoch })));
    }
    assert_eq!(story(&world, sub), "caught up, 11, 12, epochChanged? 12.., 11");
}

#[test]
fn a_frame_that_was_on_its_way_does_not_set_the_start_of_a_new_epoch() {
    let (mut world, sub) =
        live(merged(cursors_from_zero("sequence"), json!({ "event": { "epoch": "epoch" } })));
    let say =
        |world: &mut Client, epoch: &str, at| world.say(merged(event("a", at), json!({ "epoch": epoch })));
    say(&mut world, "x", 11);
    say(&mut world, "y", 3);
    world.beat();
    say(&mut world, "y", 4);
    world.beat();
    assert_eq!(world.net.dials.len(), 2, "only a new socket tells the replay from what came before it");
    answer(&mut world, json!({ "head": 4 }));
    (1..=4).for_each(|at| say(&mut world, "y", at));
    let replay = "replay 1, replay 2, replay 3, replay 4, caught up";
    assert_eq!(story(&world, sub), format!("caught up, 11, epochChanged? 11.., {replay}"));
}

#[test]
fn a_checkpoint_by_time_knows_the_events_that_the_overlap_brings_again() {
    let (mut world, sub) = live(cursors("time"));
    emit(&mut world, [NOW + 1, NOW + 2]);
    let start = world.sub(sub).events().last().unwrap().checkpoint();

    let mut world = client(cursors("time"));
    let sub = live_with(&mut world, json!({ "start": start }), Consume::run(1));
    emit(&mut world, NOW + 1..=NOW + 3);
    assert_eq!(world.sub(sub).ids(), [(NOW + 3).to_string()]);
}

#[test]
fn a_checkpoint_without_a_cursor_resumes_with_a_gap() {
    let (mut world, sub) = live(json!({ "catchUp": "none" }));
    emit(&mut world, [11]);
    let start = world.sub(sub).events().last().unwrap().checkpoint();

    let mut world = client(json!({ "catchUp": "none" }));
    let sub = live_with(&mut world, json!({ "start": start }), Consume::run(1));
    assert_eq!(story(&world, sub), "noCursor? .., caught up");
}

#[test]
fn after_a_crash_each_topic_without_a_cursor_is_one_gap_unless_it_is_refreshed() {
    for (catch_up, lost) in [("none", vec!["b", "a"]), ("cursor", vec!["b"]), ("refreshLatest", vec![])] {
        let mut world = client(json!({ "catchUp": catch_up }));
        let sub = live_with(&mut world, json!({ "name": "n" }), Consume::run(1));
        emit(&mut world, [11]);
        world.subs[sub.0].args["topics"] = json!(["a", "b"]);
        restart(&mut world);
        ["a", "b"].into_iter().for_each(|topic| answer_about(&mut world, topic, json!({ "head": 11 })));
        let topics: Vec<_> = world.sub(sub).gaps().iter().map(|gap| gap["topic"].clone()).collect();
        assert_eq!(topics, lost, "{catch_up}");
    }
}

#[test]
fn after_a_crash_a_replay_may_be_a_repeat_until_it_has_reached_a_head_or_a_live_event() {
    for (has_head, flagged) in [(true, &[][..]), (false, &["12"])] {
        let mut world = client(json!({}));
        let sub = live_with(&mut world, json!({ "name": "n" }), Consume::run(1));
        emit(&mut world, [11]);
        restart(&mut world);
        answer(&mut world, json!({ "head": has_head.then_some(11) }));
        world.run_for(SECOND);
        assert_eq!(last_item(&world, sub), ItemKind::CaughtUp);
        for head in [12, 14] {
            reconnect(&mut world);
            answer(&mut world, json!({ "head": head }));
            emit(&mut world, [head, head + 1]);
        }
        let repeats = world.sub(sub).events().filter(|had| had.redelivered).map(|had| &had.item.cursor);
        assert_eq!(Vec::from_iter(repeats), flagged);
    }
}

/// A named subscription to `a` and to so many topics in all, each of which is at 10.
fn many_topics(count: usize) -> (Client, Sub) {
    let topics: Vec<_> = (1..count).map(|topic| topic.to_string()).chain(["a".into()]).collect();
    let mut world = client(json!({}));
    let sub = world.subscribe(json!({ "topics": topics, "options": { "name": "n" } }), Consume::run(1));
    world.beat();
    topics.iter().for_each(|topic| answer_about(&mut world, topic, json!({ "head": 10 })));
    (world, sub)
}

#[test]
fn a_cursor_is_stored_for_each_event_or_with_many_topics_for_as_many_events() {
    for (topics, events) in [(16, 1), (17, 17)] {
        let (mut world, _) = many_topics(topics);
        emit(&mut world, 11..=10 + events);
        restart(&mut world);
        assert!(asked(&mut world).contains(&format!("sub a {}", 10 + events)), "{topics} topics");
    }
}

#[test]
fn each_item_has_its_exact_checkpoint_however_many_topics_there_are() {
    let (mut world, sub) = many_topics(40);
    emit(&mut world, 11..=160);
    for (delivery, cursor) in world.sub(sub).events().zip(11..).step_by(7) {
        let mut restarted = client(json!({}));
        watch(&mut restarted, "a", json!({ "start": delivery.checkpoint() }));
        restarted.beat();
        assert_eq!(asked(&mut restarted), [format!("sub a {cursor}")]);
    }
    assert_eq!(world.sub(sub).events().count(), 150);
}

#[test]
fn closing_stores_the_exact_cursor_however_many_topics_there_are() {
    let (mut world, _) = many_topics(17);
    emit(&mut world, [11]);
    world.call("close", &json!({})).unwrap();
    restart(&mut world);
    assert!(asked(&mut world).contains(&"sub a 11".into()));
}

#[test]
fn a_subscription_is_not_caught_up_while_its_store_is_loading() {
    let mut world = client(json!({}));
    world.store.delay_ms = 200;
    let sub = watch(&mut world, "a", json!({ "name": "n" }));
    world.run_for(2 * SECOND);
    assert_eq!((story(&world, sub), asked(&mut world)), (String::new(), vec!["sub a".into()]));
}

#[test]
fn reaching_the_head_ends_a_replay_by_number_at_once() {
    let (mut world, sub) = live(cursors("number"));
    reconnect(&mut world);
    answer(&mut world, json!({ "head": 20 }));
    emit(&mut world, [20, 30]);
    assert_eq!(story(&world, sub), "caught up, replay 20, caught up, 30");
}

#[test]
fn a_topic_that_a_checkpoint_lacks_starts_with_a_gap() {
    let (mut world, sub) = live(json!({}));
    emit(&mut world, [11]);
    let options = json!({ "start": world.sub(sub).events().last().unwrap().checkpoint() });

    let mut world = client(json!({}));
    let sub = world.subscribe(json!({ "topics": ["a", "b"], "options": options }), Consume::run(1));
    world.beat();
    let topics = Vec::from_iter(world.sub(sub).gaps().iter().map(|gap| gap["topic"].clone()));
    assert_eq!(topics, ["b"]);
}
