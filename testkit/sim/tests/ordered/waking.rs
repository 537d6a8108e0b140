//! An input wakes all that it concerns.

use crate::custom_support::*;

#[test]
fn five_thousand_topics_catch_up_on_one_socket_with_no_timeout() {
    let mut world = client(json!({}));
    let topics: Vec<_> = (0..5000).map(|topic| topic.to_string()).collect();
    let sub = world.subscribe(json!({ "topics": topics }), Consume::run(1));
    let mut answered = 0;
    while answered < topics.len() && world.time() < MINUTE {
        world.beat();
        for request in world.heard() {
            world.net.send(0, json!({ "re": request["id"], "head": 10 }).to_string());
            answered += 1;
        }
    }
    world.run_for(SECOND);
    assert_eq!((answered, story(&world, sub).as_str()), (5000, "caught up"));
    assert_eq!((world.net.dials.len(), world.report_codes()), (1, vec![]));
}

#[test]
fn any_call_after_a_sleep_that_stopped_the_clock_makes_the_socket_prove_itself() {
    let (mut world, _) = live(json!({ "ping": { "send": { "op": "ping" }, "reply": { "type": "pong" } } }));
    world.freeze(HOUR, Monotonic::Stopped);
    world.run_for(HOUR);
    assert_eq!(asked(&mut world), NOTHING);
    world.stats();
    world.beat();
    assert_eq!(asked(&mut world), ["ping"]);
}
