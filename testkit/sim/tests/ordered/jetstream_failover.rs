//! Moving between instances, and the ids that dedupe keeps for it.

use crate::jetstream_stage::*;

fn pair(mut options: Value) -> Stage {
    options["urls"] = json!([ONE, TWO]);
    client(options)
}

#[test]
fn a_bad_request_fails_the_subscription_once_every_instance_has_said_so_twice_in_a_row() {
    for (urls, statuses, failure) in [
        (json!([ONE]), &[400, 400][..], Some(ErrorCode::Refused)),
        (json!([ONE]), &[400], None),
        (json!([ONE]), &[503, 503], None),
        (json!([ONE, TWO]), &[400, 400, 400], None),
        (json!([ONE, TWO]), &[400; 4], Some(ErrorCode::Refused)),
        (json!([ONE, TWO]), &[400, 400, 503, 400, 400], None),
        (json!([ONE, TWO]), &[503, 400, 400, 400, 400], Some(ErrorCode::Refused)),
    ] {
        let mut world = client(json!({ "urls": urls }));
        world.server.refusals.extend(statuses.iter().map(|status| refusal(Some(*status))));
        let sub = listen(&mut world, json!({}));
        world.run_for(40 * SECOND);
        assert_eq!(world.sub(sub).failure.as_ref().map(|error| error.code), failure, "{urls} {statuses:?}");
        assert_eq!(world.net.held(), usize::from(failure.is_none()));
    }
}

#[test]
fn a_restart_goes_back_to_the_instance_that_worked() {
    let mut world = pair(json!({}));
    listen_as(&mut world, "posts");
    move_to(&mut world, TWO);
    world.say(numbered(0, at(1)));
    restart(&mut world);
    assert_eq!(url(&world), format!("{TWO}/subscribe?cursor=100"));
}

#[test]
fn a_sequence_number_is_never_carried_to_another_instance() {
    let mut world = pair(json!({}));
    listen(&mut world, json!({}));
    say_all(&mut world, [numbered(0, at(1)), numbered(1, at(2))]);
    move_to(&mut world, TWO);
    assert_eq!(cursor(&world), Some(at(2) - 10_000_000));
    let mut copy = post(0, at(3000));
    copy["cursor"] = 900.into();
    world.say(copy);
    move_to(&mut world, ONE);
    assert_eq!(cursor(&world), Some(101));
}

#[test]
fn asking_for_all_that_is_kept_is_neither_a_gap_nor_a_risk_of_repeats_on_any_instance() {
    let mut world = pair(json!({}));
    let sub = listen(&mut world, json!({ "cursor": 0 }));
    move_to(&mut world, TWO);
    world.say(post(0, at(1)));
    assert_eq!((posts(&world, sub), gaps(&world, sub)), (vec![0], vec![]));
    assert!(!world.report_codes().contains(&"dedupe-limit"));
}

#[test]
fn any_event_from_before_the_position_proves_that_a_failover_reaches_back() {
    let mut world = pair(json!({}));
    let sub = listen(&mut world, json!({}));
    say_all(&mut world, [numbered(0, at(1)), numbered(1, at(2))]);
    move_to(&mut world, TWO);
    say_all(&mut world, [numbered(0, at(1)), numbered(2, at(MINUTE))]);
    assert_eq!((posts(&world, sub), gaps(&world, sub)), (vec![0, 1, 2], vec![]));
}

#[test]
fn an_instance_that_dates_known_events_later_and_in_another_order_is_no_gap() {
    let mut world = pair(json!({}));
    let sub = listen(&mut world, json!({}));
    say_all(&mut world, [post(0, at(1)), post(1, at(2))]);
    move_to(&mut world, TWO);
    say_all(&mut world, [post(1, at(2001)), post(0, at(2002)), post(2, at(MINUTE))]);
    assert_eq!((posts(&world, sub), gaps(&world, sub)), (vec![0, 1, 2], vec![]));
}

#[test]
fn an_event_that_only_the_new_instance_sent_proves_no_overlap_when_it_comes_again() {
    let mut world = pair(json!({}));
    let sub = listen(&mut world, json!({}));
    world.say(numbered(0, at(50)));
    move_to(&mut world, TWO);
    world.say(numbered(1, at(40)));
    redial(&mut world);
    say_all(&mut world, [numbered(1, at(40)), numbered(2, at(MINUTE))]);
    say_as_oldest(&mut world, &[numbered(2, at(MINUTE))]);
    assert_eq!(posts(&world, sub), [0, 1, 2]);
    assert_eq!(gaps(&world, sub), [json!(["cursorTooOld", at(50), at(MINUTE)])]);
}

#[test]
fn a_checkpoint_from_just_after_a_failover_is_exact_on_the_new_instance() {
    for (first, expected) in [(0, vec![0, 2, 3]), (1, vec![0, 1, 2, 3])] {
        let mut world = pair(json!({ "failoverRewindMs": 1000 }));
        let sub = listen(&mut world, json!({}));
        world.say(post(0, at(50)));
        move_to(&mut world, TWO);
        let replay = [post(first, at(40)), post(2, at(2000)), post(3, at(2001))];
        say_as_oldest(&mut world, &replay[..2]);
        restart_from_checkpoint(&mut world, sub);
        say_all(&mut world, replay);
        assert_eq!(posts(&world, sub), expected);
    }
}

#[test]
fn dedupe_keeps_three_rewinds_behind_the_buffer_and_at_most_half_of_its_limit() {
    // A rewind may return to the oldest buffered event, and a resume looks 64 further back.
    const REACH: u64 = 8 + 64;
    for (apart_ms, limit, kept) in [(1000, 1000, REACH + 1 + 30), (1, 200, 100), (1, 64, REACH)] {
        let mut world = client(json!({ "buffer": { "maxItems": 8 }, "maxRememberedIds": limit }));
        let sub = listen(&mut world, json!({}));
        say_all(&mut world, (0..120).map(|number| numbered(number, at(number * apart_ms))));
        assert_eq!(world.sub_stats(sub)["rememberedIds"], kept);
    }
}

#[test]
fn a_failover_after_a_restart_reports_the_dedupe_limit_only_if_the_stream_was_too_fast() {
    for (apart_ms, limit, is_too_fast) in [(1000, 1000, false), (1, 64, true)] {
        let mut world = pair(json!({ "maxRememberedIds": limit }));
        let sub = listen_as(&mut world, "posts");
        let events = Vec::from_iter((0..60).map(|number| numbered(number, at(number * apart_ms))));
        say_all(&mut world, events.clone());
        restart(&mut world);
        move_to(&mut world, TWO);
        say_all(&mut world, events);
        assert_eq!(world.report_codes().contains(&"dedupe-limit"), is_too_fast);
        let repeats = Vec::from_iter(world.sub(sub).events().skip(60).map(|had| had.redelivered));
        assert!(repeats.iter().all(|is_flagged| *is_flagged) && (is_too_fast || repeats.is_empty()));
    }
}

#[test]
fn a_checkpoint_knows_an_event_that_came_before_a_failover_was_proven() {
    let mut world = pair(json!({}));
    let sub = listen(&mut world, json!({}));
    world.say(numbered(0, at(2000)));
    move_to(&mut world, TWO);
    world.say(numbered(1, at(1000)));
    restart_from_checkpoint(&mut world, sub);
    move_to(&mut world, ONE);
    say_all(&mut world, [numbered(0, at(2000)), numbered(1, at(2001)), numbered(2, at(2002))]);
    assert_eq!(posts(&world, sub), [0, 1, 2]);
}

#[test]
fn a_checkpoint_knows_an_event_that_the_new_instance_has_yet_to_send() {
    let mut world = pair(json!({}));
    let sub = listen(&mut world, json!({}));
    say_all(&mut world, [numbered(0, at(1)), numbered(1, at(2))]);
    move_to(&mut world, TWO);
    say_all(&mut world, [post(0, at(1)), post(2, at(3))]);
    restart_from_checkpoint(&mut world, sub);
    say_all(&mut world, (0..4).map(|number| post(number, at(number + 1))));
    assert_eq!(posts(&world, sub), [0, 1, 2, 3]);
}

#[test]
fn a_checkpoint_is_short_again_once_a_failover_is_well_behind_it() {
    let mut world = pair(json!({}));
    let sub = listen(&mut world, json!({}));
    say_all(&mut world, (0..20).map(|number| numbered(number, at(number))));
    move_to(&mut world, TWO);
    say_all(&mut world, [19, 20, 21].map(|number| numbered(number, at(number))));
    world.say(numbered(22, at(6000)));
    let length = |number| world.sub(sub).events().nth(number).unwrap().checkpoint().len();
    assert!(length(21) > 2 * length(19));
    assert!(length(22) < length(19) + 16);
}

#[test]
fn a_failover_that_starts_with_a_skipped_event_waits_for_the_known_one() {
    let mut world = pair(json!({ "maxFrameBytes": 1024 }));
    let sub = listen(&mut world, json!({}));
    say_all(&mut world, [json!({ "padding": "x".repeat(2000) }), numbered(1, at(2))]);
    move_to(&mut world, TWO);
    say_all(&mut world, (0..3).map(|number| numbered(number, at(3000 + number))));
    assert_eq!((posts(&world, sub), gap_reasons(&world, sub)), (vec![1, 0, 2], vec![json!("unreadable")]));
}

#[test]
fn another_instances_oldest_event_proves_nothing_within_the_clocks_difference() {
    let mut world = pair(json!({}));
    let sub = listen(&mut world, json!({}));
    world.say(numbered(0, at(2000)));
    move_to(&mut world, TWO);
    say_as_oldest(&mut world, &[numbered(2, at(1900)), numbered(3, at(MINUTE))]);
    assert_eq!(gap_reasons(&world, sub), ["cursorTooOld"]);
}

#[test]
fn a_failover_that_starts_after_all_that_we_had_is_a_gap_at_once() {
    let mut world = pair(json!({}));
    let sub = listen(&mut world, json!({}));
    world.say(numbered(0, at(1)));
    move_to(&mut world, TWO);
    say_as_oldest(&mut world, &[numbered(2, at(3000))]);
    assert_eq!(gaps(&world, sub), [json!(["cursorTooOld", at(1), at(3000)])]);
}
