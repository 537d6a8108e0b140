//! Pages from the app's callback and from Buzz.

use restitch_core::HostError;

use crate::repair_support::*;

fn by_callback() -> Value {
    json!({ "repair": { "page": true, "pageSize": 10 } })
}

fn by_buzz() -> Value {
    json!({ "signer": true, "repair": { "source": "buzz" } })
}

#[test]
fn a_source_that_ignores_the_cursor_is_reported_and_not_asked_in_a_loop() {
    let mut world = joining(by_callback(), &notes());
    let rows = down_from(100, 10);
    (0..3).for_each(|_| world.will_answer("page", &json!(rows)));
    world.reply(&[], "");
    let [_, (_, _, second)] = &world.log.calls[..] else { panic!("{:?}", world.log.calls) };
    let cursor = json!({ "kinds": [1], "until": 91, "before_id": rows[9]["id"], "limit": 10 });
    assert_eq!(serde_json::from_str::<Value>(second).unwrap()["filter"], cursor);
    assert_eq!(world.report_codes(), ["repair-failed"]);
}

#[test]
fn a_shared_page_finishes_those_whose_floor_it_has_passed() {
    for (since, is_passed) in [(92, true), (91, false)] {
        let mut world = joining(by_callback(), &notes());
        let rider =
            world.subscribe(json!({ "filters": { "kinds": [1], "since": since } }), Consume::iterate());
        world.will_answer("page", &json!(down_from(100, 10)));
        world.reply(&[], "");
        assert_eq!((is_caught_up(&world, SUB), is_caught_up(&world, rider)), (false, is_passed));
    }
}

#[test]
fn a_row_larger_than_a_frame_may_be_is_refused() {
    let rows = dated([100]);
    let size = rows[0].to_string().len();
    for (most, fits) in [(size + 1, true), (size, true), (size - 1, false)] {
        let mut world = joining(json!({ "maxFrameBytes": most, "repair": { "page": true } }), &notes());
        world.will_answer("page", &json!(rows));
        world.reply(&[], "");
        assert_eq!(world.sub(SUB).ids().len(), usize::from(fits));
        assert_eq!(world.report_codes().contains(&"frame-too-large"), !fits);
        assert_eq!(gaps(&world), Vec::from_iter((!fits).then(|| json!(["unreadable", 100, 100]))));
    }
}

#[test]
fn after_a_429_buzz_is_left_alone_for_as_long_as_it_asks_or_five_seconds() {
    let proof = Note::at(START).kind(27_235).signed().value();
    for (status, message, seconds) in
        [(429, "HTTP 429: rate-limited: retry in 9s", 9), (429, "HTTP 429", 5), (500, "HTTP 500", 1)]
    {
        let mut options = by_buzz();
        options["retry"] = json!({ "jitter": false });
        let mut world = joining(options, &notes());
        (0..2).for_each(|_| world.will_answer("sign", &proof));
        let error = HostError { message: message.into(), code: None, status: Some(status) };
        world.server.answers.entry("fetch").or_default().push_back(Some((1, Err(error))));
        world.reply(&[], "");
        world.run_for(10 * SECOND);
        let times: Vec<_> =
            world.log.calls.iter().filter(|call| call.1 == "fetch").map(|call| call.0).collect();
        assert_eq!((times[1] - times[0]) / SECOND, seconds, "{message}");
    }
}

#[test]
fn only_buzz_is_not_asked_for_tags_that_it_applies_after_its_limit() {
    for (options, tags) in [(by_buzz(), 0), (by_callback(), 1), (json!({}), 1)] {
        let mut world = client(options);
        let wanted = world.publish(Note::at(100).tag("t", "rust"));
        world.publish(Note::at(101));
        world.follow(json!({ "kinds": [1], "#t": ["rust"] }));
        world.run_for(SECOND);
        assert_eq!(world.pages()[0].filters[0].tags.len(), tags);
        assert_eq!(world.sub(SUB).ids(), [&wanted.id]);
    }
}

#[test]
fn a_page_cut_short_by_a_full_buffer_resumes_at_the_row_that_found_no_room() {
    let mut options = by_callback();
    options["buffer"] = json!({ "maxItems": 8 });
    let mut world = client(options);
    // The second page stops within a second that the first page's cursor says nothing about.
    let events =
        [world.publish_many(30, 6, &Note::at(100)), world.publish_many(18, 1, &Note::at(101))].concat();
    world.subscribe(json!({ "filters": notes() }), Consume::iterate().taking(10));
    world.run_for(5 * SECOND);
    assert_eq!(world.sub(SUB).ids(), in_relay_order(&events));
}

#[test]
fn a_page_that_is_read_again_counts_once_towards_the_limit() {
    for (max_items, limit) in (4..=24).flat_map(|max_items| [(max_items, 19), (max_items, 40)]) {
        let mut options = by_callback();
        options["buffer"] = json!({ "maxItems": max_items });
        let mut world = client(options);
        let events = world.publish_many(40, 1, &Note::at(100));
        // Live events take the room that a page was asked for.
        world.every(15, 30, |world| drop(world.publish(Note::at(world.second()).tag("t", "live"))));
        let filters = json!([{ "kinds": [1], "until": 100, "limit": limit }, { "#t": ["live"] }]);
        world.subscribe(json!({ "filters": filters }), Consume::iterate().taking(10));
        world.run_for(10 * SECOND);
        let loaded =
            world.sub(SUB).ids().into_iter().filter(|id| events.iter().any(|event| event.id == **id));
        assert_eq!(loaded.count(), limit, "with room for {max_items}");
    }
}

#[test]
fn a_limit_that_ends_with_a_page_is_followed_from_its_oldest_second() {
    for limit in 1..=12 {
        let mut options = by_callback();
        options["buffer"] = json!({ "maxItems": 8 });
        let mut world = client(options);
        world.publish_many(14, 1, &Note::at(START - 10));
        world.follow(json!({ "kinds": [1], "limit": limit }));
        world.run_for(SECOND);
        world.net.cut(&url(0));
        let late = world.publish(Note::at(START - 10));
        world.run_for(10 * SECOND);
        assert_eq!(world.sub(SUB).ids()[limit..], [&late.id], "with a limit of {limit}");
    }
}
