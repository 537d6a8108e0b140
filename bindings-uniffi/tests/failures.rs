//! Callbacks that throw, and bad input.

mod common;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use common::{Answer, Hook, Setup, connect, pack, thrown, wait_until};
use restitch_core::{ConnectionState, ErrorCode, nostr};
use restitch_uniffi::{
    Bytes, NativeAppStore, NativeFilter, NativeNostrFilter, NativeRecord, NativeRequest, NativeValue,
};

#[test]
fn a_callback_that_throws_is_reported_and_the_client_recovers() {
    for throwing in ["dial", "send", "status"] {
        let armed = AtomicBool::new(true);
        let hook: Hook = Box::new(move |_, callback| {
            let throws = callback == "report" || callback == throwing && armed.swap(false, Ordering::SeqCst);
            if throws { Err(thrown("out of order")) } else { Ok(()) }
        });
        let (_client, face) = connect(Setup { events: 3, hook: Some(hook), ..Setup::default() });
        wait_until("connected", || face.state() == ConnectionState::Connected);
        let sub = face.subscribe(None).unwrap();
        let mut events = 0;
        while events < 3 {
            events += face.drain(sub).unwrap();
        }
        assert!(face.has_reported(ErrorCode::HostFailed, "out of order"), "{throwing}");
        face.close();
    }
}

#[test]
fn credentials_that_throw_show_in_the_status() {
    let hook: Hook = Box::new(|_, name| if name == "credentials" { Err(thrown("no token")) } else { Ok(()) });
    let (_client, face) = connect(Setup { credentials: true, hook: Some(hook), ..Setup::default() });
    wait_until("it shows", || {
        face.status
            .lock()
            .unwrap()
            .last_error
            .as_ref()
            .is_some_and(|error| error.code == ErrorCode::CredentialsFailed)
    });
    face.close();
}

struct BrokenStore;

impl NativeAppStore for BrokenStore {
    fn lock(&self, _: u32, _: String) -> Answer {
        Err(thrown("disk on fire"))
    }

    fn load(&self, _: u32, _: String) -> Answer {
        Err(thrown("disk on fire"))
    }

    fn commit(&self, _: u32, _: Vec<NativeRecord>, _: Vec<String>) -> Answer {
        Err(thrown("disk on fire"))
    }

    fn abort(&self, _: u32) -> Answer {
        Ok(())
    }
}

#[test]
fn an_app_store_that_throws_fails_the_named_subscription() {
    let (_client, face) = connect(Setup { app_store: Some(Arc::new(BrokenStore)), ..Setup::default() });
    let fault = face.drain(face.subscribe(Some("notes")).unwrap()).unwrap_err();
    assert_eq!(fault.code, ErrorCode::StoreFailed);
    assert!(fault.message.contains("disk on fire"), "{fault:?}");
}

#[test]
fn a_close_with_wrong_options_leaves_the_client_working() {
    let (_client, face) = connect(Setup { events: 2, ..Setup::default() });
    let fault = face.request(NativeRequest::Close { drain_ms: Some(u64::MAX) }).unwrap_err();
    assert_eq!((fault.code, fault.field.as_deref()), (ErrorCode::InvalidArgument, Some("drainMs")));
    assert_eq!(face.drain(face.subscribe(None).unwrap()), Ok(2));
    face.close();
    face.close();
    assert_eq!(face.subscribe(None).unwrap_err().code, ErrorCode::Closed);
}

#[test]
fn a_negative_number_or_text_that_is_no_json_is_refused_by_its_name() {
    let (_client, face) = connect(Setup::default());
    let negative = Some(-1_i64 as u64);
    let subscribe = |filter| NativeRequest::Subscribe { filter, options: Default::default() };
    let notes = |filter| subscribe(NativeFilter::Nostr { filters: vec![filter] });
    let before = restitch_uniffi::NativeQueryOptions {
        before: negative.map(nostr::Before::Time),
        ..Default::default()
    };
    let kinds = Some(vec!["commit".into(), "other".into()]);
    let values = vec![NativeValue { name: "level".into(), json: "NaN".into() }];
    let cases = [
        ("filters[0].since", notes(NativeNostrFilter { since: negative, ..Default::default() })),
        ("filters[0].until", notes(NativeNostrFilter { until: negative, ..Default::default() })),
        ("filters[0].limit", notes(NativeNostrFilter { limit: negative, ..Default::default() })),
        ("before", NativeRequest::Query { filters: vec![Default::default()], options: before }),
        (
            "filter.kinds[1]",
            subscribe(NativeFilter::Jetstream { collections: None, dids: None, kinds, cursor: None }),
        ),
        ("values.level", NativeRequest::Call { name: "write".into(), values, options: Default::default() }),
    ];
    for (field, request) in cases {
        let fault = face.request(request).expect_err(field);
        assert_eq!((fault.code, fault.field.as_deref()), (ErrorCode::InvalidArgument, Some(field)));
    }
}

#[test]
fn a_face_that_cannot_hold_its_items_fails_the_consumer() {
    let hook: Hook =
        Box::new(|_, callback| if callback == "hold" { Err(thrown("no memory")) } else { Ok(()) });
    let (_client, face) = connect(Setup { events: 1, hook: Some(hook), ..Setup::default() });
    assert_eq!(face.drain(face.subscribe(None).unwrap()), Err(thrown("no memory").into_fault()));
}

#[test]
fn bytes_that_are_not_text_count_as_a_binary_message() {
    let (client, face) = connect(Setup::default());
    face.request(NativeRequest::Connected).unwrap();
    let socket = face.open_sockets.lock().unwrap()[0];
    client.socket_frames(socket, Bytes([pack([vec![0xFF]]), vec![200, 0, 0, 0, b'[']].concat()));
    wait_until("it is reported", || face.has_reported(ErrorCode::BadFrame, "binary"));
    face.close();
}

#[test]
fn the_words_of_a_socket_or_a_server_never_show_the_credentials() {
    let words = [
        "no route to ws://relay.test/?token=url-secret",
        "no route to http://relay.test/?token=url-secret",
        "no route for Bearer header-secret",
        "no route for GET /?token=url-secret with header-secret",
    ];
    for words in words {
        let armed = AtomicBool::new(true);
        let hook: Hook = Box::new(move |_, callback| match callback {
            "dial" if armed.swap(false, Ordering::SeqCst) => Err(thrown(words)),
            _ => Ok(()),
        });
        let (client, face) = connect(Setup { credentials: true, hook: Some(hook), ..Setup::default() });
        face.request(NativeRequest::Connected).unwrap();
        let socket = face.open_sockets.lock().unwrap()[0];
        client.socket_closed(socket, 1006, format!("again {words}"), None, Vec::new());
        wait_until("it is reported", || face.has_reported(ErrorCode::ConnectionLost, "again no route"));
        assert!(face.has_reported(ErrorCode::HostFailed, "no route"));
        assert!(
            !face.has_reported(ErrorCode::HostFailed, "secret")
                && !face.has_reported(ErrorCode::ConnectionLost, "secret")
        );
        face.close();
    }
}
