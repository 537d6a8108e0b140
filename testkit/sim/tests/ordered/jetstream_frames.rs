//! How frames become events, and what becomes of those that cannot be read.

use crate::jetstream_stage::*;

fn v2_commit(time: &str) -> Value {
    let payload = json!({
        "$type": "network.bsky.jetstream.subscribeEvents#commit", "did": DID, "seq": 9, "time": time,
        "rev": "r", "operation": "delete", "collection": "app.bsky.feed.post", "rkey": "0",
    });
    json!({ "$type": "message", "payload": payload })
}

fn small_frames() -> Stage {
    client(json!({ "maxFrameBytes": 256 }))
}

#[test]
fn every_wire_gives_an_event_the_same_shape_and_id() {
    let mut v1 = post(0, 1_767_225_600_000_001);
    v1["cursor"] = 9.into();
    for frame in [v1.clone(), v2_commit("2026-01-01T00:00:00.000001Z")] {
        let mut world = client(json!({}));
        let sub = listen(&mut world, json!({}));
        world.say(frame);
        assert_eq!(world.sub(sub).events().next().unwrap().payload(), v1);
        assert_eq!(world.sub(sub).ids(), ["did:plc:alice/app.bsky.feed.post/0@r:delete"]);
    }
}

#[test]
fn a_v2_time_is_read_in_any_zone_and_on_both_sides_of_a_leap_day() {
    const NEW_YEAR_2024: u64 = 1_704_067_200_000;
    for (time, since_ms) in [
        ("2024-01-01T00:00:00-05:30", 5 * HOUR + 30 * MINUTE),
        ("2024-01-01T06:00:00+05:30", 30 * MINUTE),
        ("2024-02-29T00:00:00Z", (31 + 28) * DAY),
        ("2024-03-01T00:00:00Z", (31 + 29) * DAY),
        ("2024-12-31T00:00:00Z", 365 * DAY),
    ] {
        let mut world = client(json!({}));
        let sub = listen(&mut world, json!({}));
        world.say(v2_commit(time));
        let event = world.sub(sub).events().next().unwrap().payload();
        assert_eq!(event["time_us"], (NEW_YEAR_2024 + since_ms) * 1000, "{time}");
    }
}

#[test]
fn a_time_that_javascript_cannot_hold_exactly_is_unreadable() {
    for (time_us, events) in [((1 << 53) - 1, 1), (1 << 53, 0)] {
        let mut world = client(json!({}));
        let sub = listen(&mut world, json!({}));
        world.say(post(0, time_us));
        assert_eq!(posts(&world, sub).len(), events);
    }
}

#[test]
fn unknown_kinds_and_messages_are_reported_and_passed_over() {
    let mut world = client(json!({}));
    let sub = listen(&mut world, json!({}));
    let new_kind = json!({ "did": DID, "time_us": at(1), "kind": "label" });
    let new_message = json!({ "$type": "message", "payload": { "$type": "x#label" } });
    say_all(&mut world, [new_kind, new_message, info("Maintenance"), post(0, at(2))]);
    assert_eq!((posts(&world, sub), world.net.held(), world.net.dials.len()), (vec![0], 1, 1));
    assert_eq!(world.report_codes(), ["bad-frame"; 3]);
    assert_eq!(world.stats()["badFrames"], 3);
}

#[test]
fn a_frame_may_nest_128_deep_whatever_brackets_its_strings_hold() {
    for (depth, events) in [(128, 1), (129, 0)] {
        let mut world = client(json!({}));
        let sub = listen(&mut world, json!({}));
        let nested = r#"["]}","#.repeat(depth - 1) + "0" + &"]".repeat(depth - 1);
        world.say(post(0, at(1)).to_string().replacen('{', &format!(r#"{{"extra":{nested},"#), 1));
        assert_eq!(world.sub(sub).events().count(), events, "{depth}");
    }
}

#[test]
fn a_frame_over_the_limit_is_skipped_at_once_with_a_gap() {
    let mut world = small_frames();
    let sub = listen(&mut world, json!({}));
    for (number, length) in [(0, 256), (1, 257), (2, 1000), (3, 200)] {
        world.say(format!("{:length$}", post(number, at(number)).to_string()));
    }
    assert_eq!((posts(&world, sub), world.net.dials.len()), (vec![0, 3], 1));
    assert_eq!(gap_reasons(&world, sub), ["unreadable"; 2]);
    assert_eq!(world.report_codes(), ["frame-too-large"; 2]);
    assert_eq!(world.stats()["badFrames"], 2);
}

#[test]
fn an_unreadable_frame_is_skipped_when_it_comes_again_or_its_place_fails_a_third_time() {
    for (earlier, last) in [(&["{"][..], "{"), (&["{", "{{"], "{{{")] {
        let mut world = client(json!({}));
        let sub = listen(&mut world, json!({}));
        for frame in earlier {
            world.say(post(0, at(1)));
            world.net.send(world.net.dials.len() - 1, frame.to_string());
            next_dial(&mut world);
            assert!(gaps(&world, sub).is_empty());
        }
        world.say(post(0, at(1)));
        world.say(last);
        world.say(post(1, at(2)));
        assert_eq!((posts(&world, sub), gap_reasons(&world, sub)), (vec![0, 1], vec![json!("unreadable")]));
    }
}

#[test]
fn a_run_of_unreadable_frames_is_read_again_only_once() {
    let mut world = client(json!({}));
    let sub = listen(&mut world, json!({}));
    let broken = (1..=300).map(|number| format!(r#"{{"time_us":{},"kind":"com"#, at(number)));
    let frames = Vec::from_iter(broken);
    for _ in 0..2 {
        world.say(numbered(0, at(0)));
        let socket = world.net.dials.len() - 1;
        frames.iter().for_each(|frame| world.net.send(socket, frame.clone()));
        world.net.send(socket, numbered(301, at(301)).to_string());
        world.run_for(SECOND);
    }
    assert_eq!((world.net.dials.len(), posts(&world, sub)), (2, vec![0, 301]));
    let expected = (1..=300).map(|number| json!(["unreadable", at(number), at(number)]));
    assert_eq!(gaps(&world, sub), Vec::from_iter(expected));
}

#[test]
fn each_skipped_frame_has_one_gap_however_often_it_is_replayed() {
    let mut world = small_frames();
    let sub = listen(&mut world, json!({}));
    for (letters, gaps_so_far) in [(["a", "a"], 2), (["a", "a"], 2), (["b", "a"], 3)] {
        for letter in letters {
            world.say(letter.repeat(300));
            world.run_for(500);
        }
        assert_eq!(gaps(&world, sub).len(), gaps_so_far);
        redial(&mut world);
    }
}

#[test]
fn a_gap_that_was_dropped_with_the_buffer_is_reported_again() {
    let mut world = small_frames();
    let consume = throws_once(ItemKind::Event, 500, Outcome::Replay);
    let sub = listen_with(&mut world, json!({}), json!({}), consume);
    let frames = [post(0, at(1)), json!("a".repeat(300))];
    say_all(&mut world, frames.clone());
    next_dial(&mut world);
    say_all(&mut world, frames);
    world.run_for(500);
    assert_eq!((posts(&world, sub), gap_reasons(&world, sub)), (vec![0, 0], vec![json!("unreadable")]));
}

#[test]
fn a_skipped_frame_that_may_have_been_the_overlap_is_not_a_second_gap() {
    let mut world = small_frames();
    let sub = listen(&mut world, json!({}));
    world.say(post(0, at(1)));
    redial(&mut world);
    say_all(&mut world, [json!("a".repeat(300)), post(1, at(2))]);
    assert_eq!((posts(&world, sub), gap_reasons(&world, sub)), (vec![0, 1], vec![json!("unreadable")]));
}

#[test]
fn a_skipped_frame_from_before_the_cursor_has_no_gap() {
    let mut world = small_frames();
    let sub = listen(&mut world, json!({}));
    world.say(post(0, at(0)));
    redial(&mut world);
    let cut_short = |time_us| format!(r#"{{"time_us":{time_us},"kind":"{:300}"#, "com");
    world.say(cut_short(at(0) - HOUR * 1000));
    world.say(post(0, at(0)));
    world.say(cut_short(at(1)));
    world.say(post(2, at(2)));
    assert_eq!(
        (posts(&world, sub), gaps(&world, sub)),
        (vec![0, 2], vec![json!(["unreadable", at(1), at(1)])])
    );
}
