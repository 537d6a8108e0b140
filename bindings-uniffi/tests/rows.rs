//! A face that goes through a row of events without asking.

mod common;

use std::time::SystemTime;

use common::{Setup, connect, pack, wait_until};
use restitch_core::Response;
use restitch_uniffi::{Bytes, NativeFilter, NativeRequest, NativeStore};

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

#[test]
fn a_rewind_repeats_nothing_that_the_face_went_on_with() {
    let start_us = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros() as u64 - 60_000_000;
    let frame = |index: u64| {
        let account = r#"{"did":"did:a","seq":1,"time":"","active":true}"#;
        format!(
            r#"{{"did":"did:{index}","time_us":{},"kind":"account","account":{account}}}"#,
            start_us + index
        )
    };
    let (client, face) = connect(Setup { is_jetstream: true, ..Setup::default() });
    let filter =
        NativeFilter::Jetstream { collections: None, dids: None, kinds: None, cursor: Some(start_us) };
    let sub = face.subscribe_to(filter, None).unwrap();
    let socket_after = |earlier: u32| {
        let newest = || face.open_sockets.lock().unwrap().last().copied().filter(|socket| *socket > earlier);
        wait_until("it has dialled", || newest().is_some());
        newest().unwrap()
    };
    let send_all =
        |socket| client.socket_frames(socket, Bytes(pack((0..20).map(|it| frame(it).into_bytes()))));
    let first = socket_after(0);
    send_all(first);

    let mut token = face.start_one(sub);
    client.socket_frames(first, Bytes(pack([b"damaged".to_vec()])));
    let mut handled = 1;
    while handled < 6 && face.reader(sub).go_on() {
        (token, handled) = (token + 1, handled + 1);
    }
    client.ack(sub, token);

    send_all(socket_after(first));
    let Ok(Response::Stats(stats)) = face.request(NativeRequest::Stats { sub: Some(sub) }) else { panic!() };
    assert_eq!(stats.buffered, 20 - handled);
}
