//! When credentials are asked for again, and what follows each kind of answer.

use restitch_core::HostError;

use crate::jetstream_stage::*;

fn answering(answers: impl IntoIterator<Item = Answer>) -> (Stage, Sub) {
    let mut world = client(json!({ "credentials": true }));
    (world.net.can_ping, world.net.latency_ms) = (true, 0);
    world.server.answers.insert("credentials", answers.into_iter().collect());
    let sub = listen(&mut world, json!({}));
    (world, sub)
}

fn token(takes_ms: u64, name: &str, expires_at: Option<u64>) -> Answer {
    Some((takes_ms, Ok(json!({ "headers": { "key": name }, "expiresAt": expires_at }).to_string())))
}

fn asked_at(world: &Stage) -> Vec<u64> {
    world.log.calls.iter().map(|call| call.0).collect()
}

#[test]
fn credentials_are_renewed_30_seconds_early_or_half_way_and_the_socket_is_replaced() {
    for (life_ms, renewed_at) in [(100 * SECOND, 70 * SECOND), (10 * SECOND, 5 * SECOND)] {
        let (mut world, _) = answering([
            token(0, "old", Some(EPOCH_MS + life_ms)),
            token(500, "new", None),
            token(0, "new", None),
        ]);
        world.run_for(5 * MINUTE);
        assert_eq!(asked_at(&world)[..2], [0, renewed_at]);
        let dials = Vec::from_iter(world.net.dials.iter().map(|dial| (dial.at, &*dial.target.headers[0].1)));
        assert_eq!(dials, [(0, "old"), (renewed_at + 500, "new")]);
        assert!(world.log.reports.is_empty());
    }
}

#[test]
fn credentials_that_never_answer_time_out_before_a_dial_and_at_a_renewal() {
    for (first, asked) in [(None, 0), (token(0, "old", Some(EPOCH_MS + 10 * SECOND)), 5 * SECOND)] {
        let (mut world, _) = answering([first, None]);
        assert!(world.run_until(MINUTE, |world| !world.log.reports.is_empty()));
        assert_eq!((world.time(), world.report_codes()), (asked + 10 * SECOND, vec!["credentials-failed"]));
        assert_eq!(world.net.held(), 0);
    }
}

#[test]
fn credentials_that_refuse_give_the_server_up() {
    let blocked = HostError { message: "blocked".into(), code: Some(ErrorCode::Refused), status: None };
    let (mut world, sub) = answering([Some((0, Err(blocked)))]);
    world.run_for(MINUTE);
    assert_eq!(asked_at(&world), [0]);
    assert_eq!(world.sub(sub).failure.as_ref().unwrap().code, ErrorCode::Refused);
}

#[test]
fn a_header_whose_name_is_no_http_token_is_never_dialled_with() {
    for name in ["", "two words", "key:"] {
        let (world, sub) = answering([Some((0, Ok(json!({ "headers": { name: "value" } }).to_string())))]);
        assert_eq!(world.sub(sub).failure.as_ref().unwrap().code, ErrorCode::InvalidArgument);
        assert!(world.net.dials.is_empty());
    }
}

#[test]
fn credentials_that_cannot_be_read_are_an_error_and_never_a_dial_without_them() {
    let deep = "[".repeat(200) + &"]".repeat(200);
    for (value, cause) in [("NaN", "not valid JSON"), (&deep, "nested")] {
        let answer = format!(r#"{{"headers":{{"key":"secret"}},"values":{{"v":{value}}}}}"#);
        let (world, sub) = answering([Some((0, Ok(answer)))]);
        assert!(world.net.dials.is_empty(), "{cause}");
        let error = world.sub(sub).failure.as_ref().unwrap();
        assert_eq!((error.code, error.field.as_deref()), (ErrorCode::InvalidArgument, Some("credentials")));
        assert!(error.message.contains(cause) && !error.message.contains("secret"), "{error:?}");
    }
}

#[test]
fn credentials_that_return_nothing_dial_plainly() {
    let (world, _) = answering([Some((0, Ok("null".into())))]);
    assert_eq!(Vec::from_iter(world.net.dials.iter().map(|dial| dial.target.headers.len())), [0]);
}
