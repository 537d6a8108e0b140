//! Callbacks that throw, and bad input.

mod common;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use common::{Answer, Hook, Setup, connect, pack, thrown, wait_until};
use restitch_uniffi::{Batch, NativeAppStore, NativeRecord};
use serde_json::json;

#[test]
fn a_callback_that_throws_is_reported_and_the_client_recovers() {
    for throwing in ["dial", "send", "status"] {
        let armed = AtomicBool::new(true);
        let hook: Hook = Box::new(move |_, callback| {
            let throws = callback == "report" || callback == throwing && armed.swap(false, Ordering::SeqCst);
            if throws { Err(thrown("out of order")) } else { Ok(()) }
        });
        let (_client, face) = connect(Setup { events: 3, hook: Some(hook), ..Setup::default() });
        wait_until("connected", || face.status.lock().unwrap()["state"] == "connected");
        let sub = face.subscribe(json!({})).unwrap();
        let mut events = 0;
        while events < 3 {
            events += face.drain(sub).unwrap();
        }
        assert!(face.has_reported("host-failed", "out of order"), "{throwing}");
        face.close();
    }
}

#[test]
fn credentials_that_throw_show_in_the_status() {
    let hook: Hook = Box::new(|_, name| if name == "credentials" { Err(thrown("no token")) } else { Ok(()) });
    let (_client, face) = connect(Setup { credentials: true, hook: Some(hook), ..Setup::default() });
    wait_until("it shows", || face.status.lock().unwrap()["lastError"]["code"] == "credentials-failed");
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
    let fault = face.drain(face.subscribe(json!({ "name": "notes" })).unwrap()).unwrap_err();
    assert_eq!(fault.code, "store-failed");
    assert!(fault.message.contains("disk on fire"), "{fault:?}");
}

#[test]
fn a_close_with_wrong_options_leaves_the_client_working() {
    let (_client, face) = connect(Setup { events: 2, ..Setup::default() });
    let fault = face.request("close", json!({ "options": { "drainMs": -1 } })).unwrap_err();
    assert_eq!((&*fault.code, fault.field.as_deref()), ("invalid-argument", Some("drainMs")));
    assert_eq!(face.drain(face.subscribe(json!({})).unwrap()), Ok(2));
    face.close();
    face.close();
    assert_eq!(face.subscribe(json!({})).unwrap_err().code, "closed");
}

#[test]
fn bytes_that_are_not_text_count_as_a_binary_message() {
    let (client, face) = connect(Setup::default());
    face.request("connected", json!({})).unwrap();
    let socket = face.open_sockets.lock().unwrap()[0];
    client.socket_frames(socket, Batch([pack([vec![0xFF]]), vec![200, 0, 0, 0, b'[']].concat()));
    wait_until("it is reported", || face.has_reported("bad-frame", "binary"));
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
        face.request("connected", json!({})).unwrap();
        let socket = face.open_sockets.lock().unwrap()[0];
        client.socket_closed(socket, 1006, format!("again {words}"), None, Vec::new());
        wait_until("it is reported", || face.has_reported("connection-lost", "again no route"));
        assert!(face.has_reported("host-failed", "no route"));
        assert!(
            !face.has_reported("host-failed", "secret") && !face.has_reported("connection-lost", "secret")
        );
        face.close();
    }
}
