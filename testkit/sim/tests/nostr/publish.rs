//! Publishing, and the outbox.

use crate::support::*;

fn statuses(result: &Value) -> Vec<&str> {
    result["relays"].as_array().unwrap().iter().map(|relay| relay["status"].as_str().unwrap()).collect()
}

fn publication(world: &mut NostrWorld, options: &Value) -> Value {
    json!({ "event": world.make(Note::at(world.second())).value(), "options": options })
}

#[test]
fn a_publish_resolves_with_each_relays_answer_by_its_deadline() {
    let verdicts = [Verdict::Accept, Verdict::Reject("blocked: no"), Verdict::Silent, Verdict::Accept];
    let mut world =
        NostrWorld::nostr(verdicts.map(|verdict| Quirks { verdict, ..Quirks::default() }), json!({}), 1);
    world.net.set_reach(&url(3), Reach::Refused);
    world.run_for(SECOND);
    let args = publication(&mut world, &json!({}));
    let result = world.call("publish", &args).unwrap();
    assert_eq!(statuses(&result), ["accepted", "rejected", "unanswered", "unreachable"]);
    assert!(result["accepted"] == true && result["relays"][1]["message"] == "blocked: no");
    assert_eq!(world.time() / SECOND, 2, "the silent relay has a second after the first has accepted");
}

#[test]
fn a_publish_fails_at_once_while_no_relay_is_connected_and_is_never_sent() {
    let (mut world, _) = settled(json!({ "signer": true }));
    world.go_down();
    for args in [publication(&mut world, &json!({})), json!({ "event": { "kind": 1 } })] {
        assert_eq!(world.request("publish", &args).unwrap_err().code, ErrorCode::NotConnected);
    }
    world.come_back();
    world.assert_whole();
    assert_eq!((world.relay(0).tally.submitted.len(), world.calls("sign")), (0, 0));
}

#[test]
fn a_template_is_signed_and_goes_only_to_the_relays_named() {
    let options = json!({ "signer": true, "verify": true, "relays": [url(0)] });
    let mut world = NostrWorld::nostr(vec![Quirks::default(); 2], options, 1);
    let args = json!({ "event": { "kind": 1, "content": "hi" }, "options": { "relays": [url(1)] } });
    let result = world.call("publish", &args).unwrap();
    assert_eq!(json!(world.relay(1).tally.submitted), json!([result["event"]["id"]]));
    assert_eq!((world.relay(0).tally.submitted.len(), world.net.held()), (0, 2));
    world.run_for(MINUTE);
    assert_eq!(world.net.held(), 1);
}

#[test]
fn a_publish_whose_connection_drops_is_sent_again() {
    let (mut world, sub) = settled(json!({}));
    let args = publication(&mut world, &json!({}));
    let pending = world.request("publish", &args).unwrap();
    world.net.cut("");
    assert_eq!(statuses(&world.wait(pending).unwrap()), ["accepted"]);
    world.assert_whole();
    assert_eq!(world.count(sub), 1);
}

#[test]
fn a_burst_of_publishes_is_paced_and_all_are_accepted() {
    let (mut world, _) = settled_on([Quirks { max_frames: 50, ..Quirks::default() }], json!({}));
    let burst: Vec<_> = (0..300).map(|_| publication(&mut world, &json!({}))).collect();
    let pending: Vec<_> = burst.iter().map(|args| world.request("publish", args).unwrap()).collect();
    pending.into_iter().for_each(|pending| assert_eq!(world.wait(pending).unwrap()["accepted"], true));
    assert_eq!(world.relay(0).tally.over_rate_limit, 0);
}

#[test]
fn the_outbox_sends_later_in_order_and_once_also_after_a_restart() {
    for restarts in [false, true] {
        let (mut world, _) = settled(json!({}));
        world.go_down();
        let writes: Vec<_> = (0..5).map(|_| publication(&mut world, &json!({ "outbox": true }))).collect();
        writes.iter().for_each(|args| assert_eq!(world.call("publish", args).unwrap()["queued"], true));
        if restarts {
            world.crash(SECOND);
        }
        world.run_for(HOUR);
        world.come_back();
        world.run_for(MINUTE);
        world.crash(SECOND);
        let results = world.results(&json!({}), Consume::run(1));
        world.assert_whole();

        let ids: Value = writes.iter().map(|args| args["event"]["id"].clone()).collect();
        assert_eq!(json!(world.relay(0).tally.submitted), ids);
        let results: Vec<_> = world.sub(results).of_kind(ItemKind::Result).map(Delivery::payload).collect();
        assert!(results.iter().all(|item| item["result"]["accepted"] == true));
        assert_eq!(results.iter().map(|item| item["id"].clone()).collect::<Value>(), ids);
    }
}

#[test]
fn an_earlier_runs_outbox_goes_before_an_event_published_while_it_loads() {
    let (mut world, _) = settled(json!({}));
    world.go_down();
    let [earlier, later] = [(); 2].map(|()| publication(&mut world, &json!({ "outbox": true })));
    world.call("publish", &earlier).unwrap();
    world.store.delay_ms = 500;
    world.crash(SECOND);
    world.run_for(1100);
    assert_eq!(world.call("publish", &later).unwrap()["queued"], true);
    world.come_back();
    world.run_for(MINUTE);
    assert_eq!(json!(world.relay(0).tally.submitted), json!([earlier["event"]["id"], later["event"]["id"]]));
}

#[test]
fn the_outbox_works_again_once_its_store_does() {
    let (mut world, _) = settled(json!({}));
    world.go_down();
    let [before, during, after] = [(); 3].map(|()| publication(&mut world, &json!({ "outbox": true })));
    assert_eq!(world.call("publish", &before).unwrap()["queued"], true);
    world.store.failing_commits = usize::MAX;
    assert_eq!(world.call("publish", &during).unwrap_err().code, ErrorCode::StoreFailed);
    world.store.failing_commits = 0;
    assert_eq!(world.call("publish", &after).unwrap()["queued"], true);
    world.come_back();
    world.run_for(MINUTE);
    assert_eq!(json!(world.relay(0).tally.submitted), json!([before["event"]["id"], after["event"]["id"]]));
}

#[test]
fn a_queued_write_survives_a_crash_at_every_commit() {
    for point in (2..=3).flat_map(|commit| [CrashPoint::Before(commit), CrashPoint::After(commit)]) {
        let (mut world, sub) = settled(json!({}));
        world.go_down();
        let results = world.results(&json!({}), Consume::run(1));
        let args = publication(&mut world, &json!({ "outbox": true }));
        assert_eq!(world.call("publish", &args).unwrap()["queued"], true);
        world.run_for(SECOND);
        let queued = world.store.commits - 1;
        world.store.crash_at = Some(match point {
            CrashPoint::Before(commit) => CrashPoint::Before(queued + commit),
            CrashPoint::After(commit) => CrashPoint::After(queued + commit),
        });
        world.come_back();
        world.assert_whole();
        assert_eq!(
            (world.run, world.sub(sub).ids().last()),
            (1, args["event"]["id"].as_str().as_ref()),
            "{point:?}"
        );
        let mut seen = world.sub(results).of_kind(ItemKind::Result);
        assert!(seen.next().is_some() && seen.all(|result| result.redelivered), "{point:?}");
    }
}

#[test]
fn a_publish_gives_a_relay_that_is_still_dialling_a_moment() {
    for (reach, second, ends_by) in [
        (Reach::Open, "accepted", SECOND),
        (Reach::Refused, "unreachable", SECOND),
        (Reach::Silent, "unreachable", 3 * SECOND),
    ] {
        let mut world = NostrWorld::nostr(vec![Quirks::default(); 2], json!({ "relays": [url(0)] }), 1);
        world.run_for(SECOND);
        world.net.set_reach(&url(1), reach);
        world.call("addRelay", &json!({ "url": url(1) })).unwrap();
        let args = publication(&mut world, &json!({}));
        assert_eq!(statuses(&world.call("publish", &args).unwrap()), ["accepted", second]);
        assert!(world.time() <= SECOND + ends_by);
    }
}

#[test]
fn wrong_tags_are_named_before_the_signer_is_asked() {
    let (mut world, _) = settled(json!({ "signer": true }));
    for (tags, field) in
        [(json!([["expiration", 1]]), "event.tags[0][1]"), (json!(["t", "x"]), "event.tags[0]")]
    {
        let error = world.request("publish", &json!({ "event": { "kind": 1, "tags": tags } })).unwrap_err();
        assert_eq!(error.field.as_deref(), Some(field));
    }
    assert_eq!(world.calls("sign"), 0);
}
