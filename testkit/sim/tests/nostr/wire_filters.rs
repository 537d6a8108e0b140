//! Which filters are accepted, how they go to a relay, and what they let through.

use std::collections::BTreeSet;

use crate::wire_support::*;

fn key(byte: u8) -> String {
    format!("{byte:02x}").repeat(32)
}

fn buzz() -> Value {
    json!({ "signer": true, "repair": { "source": "buzz" } })
}

fn without_limit(filter: &Value) -> Value {
    let mut filter = filter.clone();
    filter.as_object_mut().unwrap().remove("limit");
    filter
}

fn refusal(options: Value, filters: &Value) -> Option<restitch_core::Error> {
    dialling(options).try_subscribe(json!({ "filters": filters }), Consume::iterate()).err()
}

#[test]
fn a_live_event_that_the_filter_does_not_match_is_not_delivered() {
    let by = |author| Note { author, ..Note::at(START) };
    for (filter, wanted, unwanted) in [
        (json!({ "ids": [key(1)] }), by(1), by(1)),
        (json!({ "authors": [key(7)] }), by(7), by(8)),
        (json!({ "until": START }), Note::at(START), Note::at(START + 1)),
        (json!({ "since": START }), Note::at(START), Note::at(START - 1)),
    ] {
        let mut world = wired(json!({}));
        let (sub, live) = world.go_live(filter.clone());
        world.event(&live, &numbered(1, wanted));
        world.event(&live, &numbered(2, unwanted));
        assert_eq!(world.sub(sub).ids(), [key(1)], "{filter}");
    }
}

#[test]
fn a_live_request_asks_one_second_past_until_in_case_that_is_exclusive() {
    let (_, live) = wired(json!({})).ask(json!({ "until": START + 60 }));
    assert_eq!(live.filters, [json!({ "until": START + 61, "limit": 1 })]);
}

#[test]
fn since_reaches_two_days_further_back_for_gift_wraps_and_only_for_them() {
    let earliest = START - 2 * DAY / SECOND;
    let mut world = wired(json!({}));
    let (sub, live) = world.ask(json!({ "kinds": [1, 1059], "since": START }));
    world.eose(&live);
    assert_eq!(world.req().filters[0]["since"], earliest);
    world.event(&live, &numbered(1, Note::at(earliest).kind(1059)));
    world.event(&live, &numbered(2, Note::at(earliest - 1).kind(1059)));
    world.event(&live, &numbered(3, Note::at(START - 1)));
    assert_eq!(world.sub(sub).ids(), [key(1)]);
}

#[test]
fn a_filter_that_ends_before_it_starts_is_caught_up_without_a_request() {
    for (until, is_asked) in [(99, false), (100, true), (101, true)] {
        let mut world = wired(json!({}));
        let sub = world.watch(json!({ "since": 100, "until": until }));
        world.beat();
        assert_eq!(world.reqs().len(), usize::from(is_asked), "until {until}");
        assert_eq!(world.sub(sub).of_kind(ItemKind::CaughtUp).count(), usize::from(!is_asked));
    }
}

#[test]
fn fields_that_only_a_relay_can_judge_are_passed_on_and_left_to_it() {
    for filter in [
        json!({ "search": "rust" }),
        json!({ "#topic": ["b", "a"] }),
        json!({ "&t": ["a", "b"] }),
        json!({ "#1": ["a"] }),
    ] {
        let mut world = wired(json!({}));
        let (sub, live) = world.go_live(filter.clone());
        assert_eq!(without_limit(&live.filters[0]), filter);
        world.event(&live, &numbered(1, Note::at(START)));
        assert_eq!(world.sub(sub).ids(), [key(1)]);
    }
}

#[test]
fn only_a_time_that_is_too_large_is_taken_for_milliseconds() {
    for (since, is_hinted) in [(json!(EPOCH_MS), true), (json!(-1), false), (json!("today"), false)] {
        let error = refusal(json!({}), &json!({ "since": since })).unwrap();
        assert_eq!(error.message.contains("milliseconds"), is_hinted, "{error:?}");
    }
}

#[test]
fn a_subscription_holds_up_to_256_filters_and_on_buzz_each_channel_is_one() {
    for (count, fits) in [(256, true), (257, false)] {
        let filters: Value = (0..count).map(|kind| json!({ "kinds": [kind] })).collect();
        let channels = json!({ "#h": (0..count).map(|number| number.to_string()).collect::<Vec<_>>() });
        assert_eq!(refusal(json!({}), &filters).is_none(), fits);
        assert_eq!(refusal(buzz(), &channels).is_none(), fits);
        assert!(refusal(json!({}), &channels).is_none());
    }
}

#[test]
fn a_buzz_page_leaves_out_what_buzz_would_apply_after_its_limit() {
    for (name, values, stays) in [
        ("#t", json!(["rust"]), false),
        ("#a", json!(["30023:x:y"]), false),
        ("#p", json!([key(1), key(2)]), false),
        ("#p", json!([key(1)]), true),
        ("#e", json!([key(1), key(2)]), true),
    ] {
        let mut world = wired(buzz());
        world.will_sign(&numbered(1, Note::at(START).kind(27_235)), 1);
        let (_, live) = world.go_live(json!({ "kinds": [1], name: values }));
        assert_eq!(live.filters, [json!({ "kinds": [1], name: values, "limit": 0 })]);
        let post = world.arguments("fetch").into_iter().find(|fetch| fetch["method"] == "POST").unwrap();
        let body: Value = serde_json::from_str(post["body"].as_str().unwrap()).unwrap();
        let expected = if stays { json!({ "kinds": [1], name: values }) } else { json!({ "kinds": [1] }) };
        assert_eq!(without_limit(&body[0]), expected);
    }
}

/// What merging two filters costs: the fields that it gives up, then the lists that it lengthens.
fn cost(a: &Value, b: &Value) -> (usize, usize) {
    let names: BTreeSet<_> =
        [a, b].into_iter().flat_map(|filter| filter.as_object().unwrap().keys()).collect();
    let differing = names.into_iter().filter(|name| a[name] != b[name]);
    let (lengthened, lost): (Vec<_>, Vec<_>) =
        differing.partition(|name| a[name].is_array() && b[name].is_array());
    (lost.len(), lengthened.len())
}

#[test]
fn beyond_max_filters_the_two_that_are_most_alike_are_merged() {
    let pool = [
        json!({ "kinds": [1] }),
        json!({ "kinds": [1], "#t": ["a"], "#r": ["a"], "#g": ["a"] }),
        json!({ "kinds": [2], "#t": ["b"] }),
        json!({ "kinds": [1], "#t": ["a"], "search": "rust" }),
        json!({ "kinds": [1], "#t": ["c"] }),
        json!({ "#d": ["a"] }),
        json!({ "kinds": [1], "#t": ["d"] }),
    ];
    let pairs = (0..pool.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
    for trio in pairs.flat_map(|(a, b)| (b + 1..pool.len()).map(move |c| [a, b, c])) {
        let filters = trio.map(|at| &pool[at]);
        let (_, live) = wired(json!({ "limits": { "maxFilters": 2 } })).ask(json!(filters));
        let sent: Vec<_> = live.filters.iter().map(without_limit).collect();
        let cost_of_sparing = |at: usize| cost(filters[(at + 1) % 3], filters[(at + 2) % 3]);
        let least = (0..3).map(cost_of_sparing).min().unwrap();
        let is_spared = |at: usize| cost_of_sparing(at) == least && sent.contains(filters[at]);
        assert!(sent.len() == 2 && (0..3).any(is_spared), "{} went as {}", json!(filters), json!(sent));
    }
}

#[test]
fn a_merged_filter_lists_the_values_of_both() {
    let by = |kind: u8, topic: &str| json!({ "kinds": [kind], "#t": [topic] });
    let (_, live) =
        wired(json!({ "limits": { "maxFilters": 2 } })).ask(json!([by(2, "c"), by(1, "a"), by(1, "b")]));
    let sent: Vec<_> = live.filters.iter().map(without_limit).collect();
    assert_eq!(sent, [by(2, "c"), json!({ "kinds": [1], "#t": ["a", "b"] })]);
}

#[test]
fn a_call_that_lists_relays_must_name_one() {
    for (name, mut args) in [
        ("subscribe", json!({ "filters": notes() })),
        ("query", json!({ "filters": notes() })),
        ("publish", json!({ "event": numbered(1, Note::at(START)) })),
    ] {
        args["options"] = json!({ "relays": [] });
        assert_eq!(wired(json!({})).request(name, &args).unwrap_err().field.as_deref(), Some("relays"));
    }
}

#[test]
fn a_checkpoint_that_is_not_nostrs_is_refused_at_once() {
    let args = json!({ "filters": notes(), "options": { "start": restitch_core::checkpoint_text(b"j\x01\x02\x03") } });
    let error = wired(json!({})).request("subscribe", &args).unwrap_err();
    assert!(error.message.contains("another protocol"), "{error:?}");
}

#[test]
fn an_update_before_the_store_has_answered_decides_the_first_load() {
    let mut world = wired(json!({}));
    let args = json!({ "filters": { "kinds": [1], "since": 200 }, "options": { "name": "feed" } });
    let sub = world.subscribe(args, Consume::run(1));
    world.update(sub, "filters", json!({ "kinds": [2], "since": 100 }));
    assert_eq!(without_limit(&world.serve()[1].filters[0]), json!({ "kinds": [2], "since": 100 }));
}
