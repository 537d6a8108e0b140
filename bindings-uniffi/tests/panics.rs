//! A panic in the drain. A face that is written in Rust can cause one from any callback.

mod common;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use common::{Hook, Setup, WAIT, connect, wait_until};
use restitch_core::{ConnectionState, ErrorCode};
use restitch_uniffi::{NativeRequest, NativeStore};

#[test]
fn a_panic_fails_every_waiting_call_and_consumer_and_frees_the_names() {
    // The redial runs on the library's own thread, and the others on the caller's.
    for panicking in ["status", "hang_up", "dial"] {
        let armed = Arc::new(AtomicBool::new(false));
        let trigger = Arc::clone(&armed);
        let hook: Hook = Box::new(move |_, callback| {
            assert!(!(callback == panicking && trigger.swap(false, Ordering::SeqCst)), "on purpose");
            Ok(())
        });
        let store = Some(NativeStore::memory());
        let (client, face) = connect(Setup { store: store.clone(), hook: Some(hook), ..Setup::default() });
        let reading = face.subscribe(Some("notes")).unwrap();
        face.drain(reading).unwrap();
        assert_eq!(client.next(reading), Ok(WAIT));
        let busy = face.subscribe(None).unwrap();
        face.start_one(busy);
        let waiting = face.begin(NativeRequest::Unsubscribe { sub: busy, drain_ms: Some(3_600_000) });

        armed.store(true, Ordering::SeqCst);
        let socket = face.open_sockets.lock().unwrap()[0];
        client.socket_closed(socket, 1006, String::new(), None, Vec::new());
        wait_until("the consumers are woken", || face.has_broken_down.load(Ordering::SeqCst));

        let fault = waiting.answer().unwrap_err();
        assert!(fault.code == ErrorCode::HostFailed && fault.message.contains("on purpose"), "{fault:?}");
        assert_eq!(face.drain(reading), Err(fault.clone()));
        assert_eq!(face.request(NativeRequest::Connected), Err(fault));
        assert!(face.has_reported(ErrorCode::HostFailed, "on purpose"));
        assert_eq!(face.state(), ConnectionState::Closed);
        assert!(face.open_sockets.lock().unwrap().is_empty(), "{panicking}");
        face.request(NativeRequest::Unsubscribe { sub: reading, drain_ms: None }).unwrap();
        face.close();

        let (_next, successor) = connect(Setup { store, ..Setup::default() });
        assert_eq!(successor.drain(successor.subscribe(Some("notes")).unwrap()), Ok(0));
    }
}
