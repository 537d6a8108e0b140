//! `status`, `connected()` and `stats()`.

use crate::jetstream_stage::*;

fn states(world: &Stage) -> Vec<Value> {
    let read = |status: &(u64, String)| serde_json::from_str::<Value>(&status.1).unwrap()["state"].clone();
    let mut states = Vec::from_iter(world.log.statuses.iter().map(read));
    states.dedup();
    states
}

fn logs_in(mut options: Value) -> Stage {
    options["url"] = ONE.into();
    options["protocol"] =
        json!({ "hello": { "send": "hello", "reply": { "type": "welcome" } }, "event": {} });
    World::puppet(Engine::custom, options)
}

fn connected(world: &mut Stage) -> Option<Result<Value, ErrorCode>> {
    let pending = world.request("connected", &json!({})).unwrap();
    world.answer(pending).map(|answer| answer.map_err(|error| error.code))
}

#[test]
fn the_state_follows_a_clients_life() {
    let mut world = client(json!({}));
    listen_until_stable(&mut world);
    redial(&mut world);
    world.call("pause", &json!({})).unwrap();

    let server = json!({ "url": format!("{ONE}/subscribe"), "state": "paused" });
    assert!(["url", "state"].iter().all(|field| world.status()["servers"][0][field] == server[field]));
    assert_eq!(world.status()["nextRetryAt"], Value::Null);
    world.call("close", &json!({})).unwrap();
    assert_eq!(
        states(&world),
        ["idle", "connecting", "connected", "reconnecting", "connected", "paused", "closed"]
    );
}

#[test]
fn an_open_socket_is_not_connected_until_the_login_is_answered() {
    let mut world = logs_in(json!({ "retry": { "stableAfterMs": 1 } }));
    for state in ["connecting", "reconnecting"] {
        world.beat();
        assert_eq!((&world.status()["state"], world.heard()), (&json!(state), vec![json!("hello")]));
        world.say(json!({ "type": "welcome" }));
        assert_eq!(world.status()["state"], "connected");
        world.net.cut("");
    }
}

#[test]
fn a_backoff_shows_its_attempt_and_the_time_of_the_next_dial() {
    let mut world = client(json!({}));
    world.net.set_reach("", Reach::Refused);
    listen(&mut world, json!({}));
    for attempt in 1..=3 {
        let status = world.status();
        assert_eq!((&status["state"], &status["attempt"]), (&json!("reconnecting"), &json!(attempt)));
        next_dial(&mut world);
        assert_eq!(status["nextRetryAt"], EPOCH_MS + world.net.dials[attempt].at);
    }
}

#[test]
fn a_full_buffer_pauses_or_closes_the_socket_and_the_client_stays_connected() {
    for (can_pause, pause_reads, held) in [(true, true, 1), (true, false, 0), (false, true, 0)] {
        let mut world = client(json!({ "buffer": { "maxItems": 16, "pauseReads": pause_reads } }));
        world.net.can_pause = can_pause;
        listen_with(&mut world, json!({}), json!({}), Consume::run(1).taking(HOUR));
        say_all(&mut world, (0..20).map(|number| post(number, at(number))));
        let status = world.status();
        assert_eq!((world.net.held(), &status["state"]), (held, &json!("connected")));
        assert_eq!((&status["catchUp"]["throttled"], &status["nextRetryAt"]), (&json!(1), &Value::Null));
    }
}

#[test]
fn a_handler_that_throws_does_not_make_a_server_that_is_down_look_connected() {
    let mut world = client(json!({}));
    listen_with(&mut world, json!({}), json!({}), throws_once(ItemKind::CaughtUp, 500, Outcome::Replay));
    unplug(&mut world);
    world.run_for(500);
    assert_eq!(world.status()["state"], "reconnecting");

    let mut world = client(json!({}));
    world.net.set_reach("", Reach::Silent);
    let consume = throws_once(ItemKind::Gap, 0, Outcome::Replay);
    listen_with(&mut world, json!({ "cursor": 0 }), json!({ "maxCatchUp": MINUTE }), consume);
    assert_eq!(states(&world), ["idle", "connecting"]);
}

#[test]
fn catch_up_counts_subscriptions_that_wait_for_their_name_or_are_behind() {
    let mut world = client(json!({}));
    world.store.delay_ms = SECOND;
    listen_as(&mut world, "posts");
    listen_as(&mut world, "likes");
    assert_eq!(world.status()["catchUp"], json!({ "behind": 2, "waiting": 2, "throttled": 0, "holes": 0 }));
    assert_eq!(connected(&mut world), None);
    world.run_for(10 * SECOND);
    assert_eq!(world.status()["catchUp"], json!({ "behind": 0, "waiting": 0, "throttled": 0, "holes": 0 }));
}

#[test]
fn catch_up_counts_a_hole_that_is_still_to_be_read() {
    let event = json!({ "topic": "topic", "cursor": "seq" });
    let protocol = json!({ "event": event, "catchUp": "cursor", "cursor": { "type": "sequence" } });
    let mut world = World::puppet(Engine::custom, json!({ "url": ONE, "protocol": protocol, "page": true }));
    world.server.answers.insert("page", [None].into());
    world.subscribe(json!({ "topics": ["a"] }), Consume::run(1));
    world.run_for(SECOND);
    say_all(&mut world, [1, 5].map(|seq| json!({ "topic": "a", "seq": seq })));
    assert_eq!(world.status()["catchUp"]["holes"], 1);
}

#[test]
fn a_client_that_gave_up_is_failed_and_says_why_until_it_is_resumed() {
    let options = json!({ "retry": { "maxAttempts": 1 } });
    let (mut stream, custom) = (client(options.clone()), logs_in(options));
    stream.subscribe(json!({ "filter": {} }), Consume::run(1));
    for (mut world, resumed) in [(stream, "idle"), (custom, "connected")] {
        world.server.refusals.push_back(refusal(Some(503)));
        world.beat();
        assert_eq!(world.status()["state"], "failed");
        assert_eq!(connected(&mut world), Some(Err(ErrorCode::RetriesExhausted)));
        world.call("resume", &json!({})).unwrap();
        world.beat();
        world.say(json!({ "type": "welcome" }));
        assert_eq!(world.status()["state"], resumed);
    }
}

#[test]
fn a_wait_for_a_paused_client_ends_when_it_is_cancelled_or_the_client_closes() {
    let mut world = client(json!({}));
    world.call("pause", &json!({})).unwrap();
    assert_eq!(world.status()["state"], "paused");
    let waits = [(); 2].map(|()| world.request("connected", &json!({})).unwrap());
    let codes = |world: &Stage| waits.map(|wait| world.answer(wait).map(|answer| answer.unwrap_err().code));
    world.call("cancel", &json!({ "request": waits[1].id })).unwrap();
    assert_eq!(codes(&world), [None, Some(ErrorCode::Cancelled)]);
    world.call("close", &json!({})).unwrap();
    assert_eq!(codes(&world), [Some(ErrorCode::Closed), Some(ErrorCode::Cancelled)]);
}

#[test]
fn stats_say_what_each_subscription_holds_and_the_client_sums_them() {
    let mut world = client(json!({}));
    let subs = [1, 3].map(|count| {
        let sub = listen_with(&mut world, json!({}), json!({}), Consume::run(1).taking(HOUR));
        say_all(&mut world, (0..count).map(|number| post(number, at(0))));
        sub
    });
    let [first, second] = subs.map(|sub| world.sub_stats(sub));
    let all = world.stats();
    // Each buffer starts with a `caughtUp`.
    for (field, expected) in [("events", [1, 3, 4]), ("rememberedIds", [1, 3, 4]), ("buffered", [2, 4, 6])] {
        assert_eq!([&first, &second, &all].map(|stats| stats[field].as_u64().unwrap()), expected, "{field}");
    }
    let [first, second, all] = [first, second, all].map(|stats| stats["bufferedBytes"].as_u64().unwrap());
    assert!(first >= post(0, at(0)).to_string().len() as u64 && all == first + second);
}

#[test]
fn lag_is_the_age_of_the_latest_event_when_it_arrived() {
    let mut world = client(json!({}));
    listen(&mut world, json!({}));
    world.run_for(5 * SECOND);
    world.say(post(0, at(world.time() + world.net.latency_ms - 1234)));
    assert_eq!(world.stats()["lagMs"], 1234);
}

#[test]
fn reconnects_are_still_counted_when_their_subscription_has_closed() {
    let mut world = client(json!({}));
    let sub = listen(&mut world, json!({}));
    redial(&mut world);
    redial(&mut world);
    assert_eq!([&world.sub_stats(sub)["reconnects"], &world.stats()["reconnects"]], [2, 2]);
    world.unsubscribe(sub);
    assert_eq!((world.net.held(), &world.stats()["reconnects"]), (0, &json!(2)));
}
