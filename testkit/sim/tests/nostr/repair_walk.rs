//! What each page leads the client to ask next.

use crate::repair_support::*;

fn since_50() -> Value {
    json!({ "kinds": [1], "since": 50 })
}

#[test]
fn a_page_is_the_last_when_it_brings_nothing_older_or_the_relay_says_so() {
    for (rows, hint, is_last) in [
        (1, "", true),
        (5, "", false),
        (6, "", false),
        (10, "finish", true),
        (2, "more", false),
        (0, "more", true),
    ] {
        let mut world = loading(pages_of(10), &notes());
        assert_eq!(world.asked(), json!({ "kinds": [1], "limit": 10 }));
        assert_eq!(world.reply(&down_from(100, 10), ""), json!({ "kinds": [1], "until": 92, "limit": 10 }));
        assert_eq!(world.reply(&down_from(91, rows), hint).is_null(), is_last, "{rows} {hint}");
        assert_eq!((is_caught_up(&world, SUB), gaps(&world).len()), (is_last, 0));
    }
}

#[test]
fn a_page_that_fills_its_own_small_limit_is_not_the_last() {
    let mut world = loading(json!({}), &notes());
    world.reply(&down_from(100, 10), "finish");
    world.request("query", &json!({ "filters": notes(), "options": { "limit": 1 } })).unwrap();
    world.beat();
    assert_eq!(world.asked()["limit"], 2);
    assert_eq!(world.reply(&crowd(&Note::at(100), 2), "")["since"], 100);
}

#[test]
fn a_full_page_with_no_valid_event_is_an_unreadable_gap() {
    let cases = [
        (10, 10, "", true),
        (500, 50, "", true),
        (500, 64, "", true),
        (500, 3, "more", true),
        (500, 32, "", false),
        (500, 51, "", false),
    ];
    for junk in [Value::Null, numbered(Note::at(49), 0)] {
        for (size, rows, hint, is_full) in cases {
            let mut world = loading(pages_of(size), &since_50());
            assert_eq!(world.reply(&vec![junk.clone(); rows], hint), Value::Null);
            let expected = Vec::from_iter(is_full.then(|| json!(["unreadable", 50, START])));
            assert_eq!(gaps(&world), expected, "{rows} of {junk}");
        }
    }
}

#[test]
fn a_page_taken_up_by_the_second_added_for_an_exclusive_until_is_asked_again_without_it() {
    let mut world = loading(pages_of(10), &json!({ "kinds": [1], "until": 100 }));
    assert_eq!(world.asked()["until"], 101);
    assert_eq!(
        world.reply(&crowd(&Note::at(101), 10), ""),
        json!({ "kinds": [1], "until": 100, "limit": 10 })
    );
    assert!(world.sub(SUB).deliveries.is_empty());
}

#[test]
fn a_second_that_fills_the_limit_is_asked_for_with_a_larger_one_and_split_if_it_fills_that() {
    let mut world = loading(pages_of(10), &json!({ "kinds": [1, 7] }));
    let mut rows = crowd(&Note::at(100), 10);
    assert_eq!(world.reply(&rows, ""), json!({ "kinds": [1, 7], "since": 100, "until": 101, "limit": 5000 }));
    rows.resize(5000, Value::Null);
    assert_eq!(world.reply(&rows, "")["kinds"], json!([7]));
}

#[test]
fn a_second_that_grows_when_one_more_row_is_asked_for_was_not_capped() {
    let mut world = loading(json!({}), &since_50());
    assert_eq!(world.reply(&crowd(&Note::at(100), 6), ""), json!({ "kinds": [1], "until": 101, "limit": 7 }));
    assert_eq!(world.reply(&crowd(&Note::at(100), 7), "")["limit"], 5000);
    assert_eq!(world.reply(&crowd(&Note::at(100), 8), ""), json!({ "kinds": [1], "until": 101, "limit": 9 }));
}

/// Shows a cap of six with second 100, up to the request for the first half of the filter.
fn split_by_a_cap_of_six(since: u64) -> Scripted {
    let mut world =
        loading(json!({ "repair": { "reconcile": false } }), &json!({ "kinds": [1, 7], "since": since }));
    let six = crowd(&Note::at(100), 6);
    let one_more = json!({ "kinds": [1, 7], "until": 101, "limit": 7 });
    assert_eq!(world.reply(&six, ""), one_more);
    assert_eq!(world.reply(&six, ""), json!({ "kinds": [1, 7], "until": 100, "limit": 500 }));
    assert_eq!(world.reply(&dated([90]), ""), json!({ "kinds": [1, 7], "until": 101, "limit": 506 }));
    assert_eq!(world.reply(&six, ""), json!({ "kinds": [7], "since": 100, "until": 101, "limit": 5000 }));
    world
}

#[test]
fn a_capped_second_is_read_in_halves_and_is_a_gap_only_if_a_half_is_capped_too() {
    for (rows, hint, is_capped) in [(5, "", false), (6, "", true), (6, "finish", false), (2, "more", true)] {
        let mut world = split_by_a_cap_of_six(50);
        assert_eq!(world.reply(&crowd(&Note::at(100).kind(7), rows), hint)["kinds"], json!([1]));
        let below = world.reply(&crowd(&Note::at(100), 4), "");
        assert_eq!(below, json!({ "kinds": [1, 7], "since": 50, "until": 100, "limit": 500 }));
        assert_eq!(
            gaps(&world),
            Vec::from_iter(is_capped.then(|| json!(["crowded", 100, 100]))),
            "{rows} {hint}"
        );
    }
}

#[test]
fn a_cap_that_was_proven_or_hinted_at_splits_a_second_at_once() {
    let mut world = split_by_a_cap_of_six(50);
    world.reply(&[], "");
    world.reply(&[], "");
    assert_eq!(world.reply(&crowd(&Note::at(90), 6), "")["kinds"], json!([7]));

    let mut world = loading(json!({}), &json!({ "kinds": [1, 7] }));
    assert_eq!(world.reply(&crowd(&Note::at(90), 6), "more")["kinds"], json!([7]));
}

#[test]
fn nothing_is_asked_for_below_a_crowded_second_at_the_floor() {
    let mut world = split_by_a_cap_of_six(100);
    world.reply(&[], "");
    assert_eq!(world.reply(&[], ""), Value::Null);
    assert!(is_caught_up(&world, SUB));
}

#[test]
fn the_oldest_second_is_named_only_if_it_holds_exactly_a_likely_cap() {
    for (rows, is_likely) in [(7, false), (50, true)] {
        let mut world = client(json!({}));
        world.publish_many(rows, 1, &Note::at(100));
        world.follow(notes());
        world.run_for(SECOND);
        assert_eq!(gaps(&world), Vec::from_iter(is_likely.then(|| json!(["crowded", 100, 100]))));
        assert!(is_caught_up(&world, SUB));
    }
}

#[test]
fn a_live_event_in_a_page_does_not_hide_the_cap_of_the_oldest_second() {
    for newer_rows in [0, 20] {
        let quirks = Quirks { cap: 50, query_ms: 50, ..Quirks::default() };
        let mut world = NostrWorld::nostr([quirks], json!({}), 1);
        let crowded = START - u64::from(newer_rows > 0);
        world.publish_many(400, 1, &Note::at(crowded));
        world.publish_many(newer_rows, 1, &Note::at(START));
        world.follow(notes());
        assert!(world.run_until(SECOND, |world| !world.pages().is_empty()));
        world.publish(Note::at(START));
        world.run_for(10 * SECOND);
        assert_eq!(gaps(&world), [json!(["crowded", crowded, crowded])], "{newer_rows}");
    }
}

#[test]
fn a_page_out_of_order_moves_the_walk_only_to_its_last_row() {
    for (dates, until) in [(vec![60, 100, 99, 98], 99), (vec![60, 100], 101)] {
        let mut world = loading(json!({}), &since_50());
        assert_eq!(
            world.reply(&dated(dates), ""),
            json!({ "kinds": [1], "since": 50, "until": until, "limit": 500 })
        );
    }
}

#[test]
fn a_page_out_of_order_proves_nothing_about_a_cap_and_is_asked_again() {
    let mut world = loading(json!({}), &since_50());
    let six = crowd(&Note::at(100), 6);
    let one_more = world.reply(&six, "");
    assert_eq!(world.reply(&[dated([60]), six].concat(), ""), one_more);
}

#[test]
fn a_shared_page_out_of_order_finishes_those_whose_floor_it_has_passed() {
    for (since, is_passed) in [(99, true), (98, false)] {
        let mut world = joining(json!({}), &since_50());
        let rider =
            world.subscribe(json!({ "filters": { "kinds": [1], "since": since } }), Consume::iterate());
        world.reply(&[], "");
        world.reply(&dated([60, 100, 99, 98]), "");
        assert_eq!((is_caught_up(&world, SUB), is_caught_up(&world, rider)), (false, is_passed));
    }
}

#[test]
fn a_relay_that_keeps_no_order_is_believed_after_three_pages_whatever_else_is_live() {
    let mut world = loading(pages_of(10), &since_50());
    let live = frames(&world, "REQ")[0][1].clone();
    for (number, until) in (0..).zip([101, 101, 101, 92]) {
        assert_eq!(world.reply(&dated(91..=100), "")["until"], until);
        world.say(json!(["EVENT", live, numbered(Note::at(START), number)]));
    }
}

#[test]
fn rows_beyond_twice_the_limit_are_left_for_the_next_page() {
    for (rows, next_until) in [(20, Value::Null), (21, json!(82)), (30, json!(82))] {
        let mut world = loading(pages_of(10), &since_50());
        assert_eq!(world.reply(&down_from(100, rows), "finish")["until"], next_until);
        assert_eq!(world.sub(SUB).ids().len(), 20);
    }
}

#[test]
fn an_unusable_row_below_a_crowded_second_does_not_end_the_walk() {
    let mut world = loading(json!({ "repair": { "reconcile": false } }), &notes());
    let second = crowd(&Note::at(100), 3);
    world.reply(&second, "");
    assert_eq!(world.reply(&second, "")["until"], 100);
    world.reply(&[Value::Null], "");
    assert_eq!(world.reply(&second, "")["until"], 100);
    assert_eq!((gaps(&world), is_caught_up(&world, SUB)), (vec![json!(["crowded", 100, 100])], false));
}
