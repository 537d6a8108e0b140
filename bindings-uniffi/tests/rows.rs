//! A face that goes through a row of events without asking.

mod common;

use common::{Setup, connect, wait_until};
use restitch_core::Response;
use restitch_uniffi::{NativeRequest, NativeStore};

#[test]
fn a_close_keeps_exactly_what_the_face_has_finished() {
    let store = NativeStore::memory();
    let setup = || Setup { events: 20, store: Some(store.clone()), ..Setup::default() };
    let (_client, face) = connect(setup());
    let sub = face.subscribe(Some("notes")).unwrap();
    face.await_buffered(sub, 21);
    let mut token = face.start_one(sub);
    for _ in 0..7 {
        token = face.finish_and_start(sub, token);
    }
    face.request(NativeRequest::Close { drain_ms: Some(0) }).unwrap();
    assert!(!face.reader(sub).go_on(), "the close has taken the allowance back");

    let (_client, next) = connect(setup());
    assert_eq!(next.drain(next.subscribe(Some("notes")).unwrap()), Ok(13));
}

#[test]
fn a_slow_face_is_recalled_without_any_call() {
    let (_client, face) = connect(Setup { events: 20, ..Setup::default() });
    let sub = face.subscribe(None).unwrap();
    face.await_buffered(sub, 21);
    let token = face.start_one(sub);
    face.finish_and_start(sub, token);
    let reader = face.reader(sub);
    assert_eq!(reader.allowances.lock().unwrap()[0], 19);
    wait_until("it is recalled", || !reader.may_go_on());
    let Ok(Response::Stats(stats)) = face.request(NativeRequest::Stats { sub: Some(sub) }) else { panic!() };
    assert_eq!(stats.buffered, 20);
}
