//! Re-entrant and concurrent calls.

mod common;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier, OnceLock};
use std::thread;

use common::{CLOSE, Hook, Setup, connect, wait_until};
use restitch_core::{ConnectionState, ErrorCode};
use restitch_uniffi::NativeRequest;

#[test]
fn a_transport_that_answers_inside_its_own_calls_delivers_everything() {
    let (_client, face) = connect(Setup { events: 1200, credentials: true, ..Setup::default() });
    assert_eq!(face.drain(face.subscribe(None).unwrap()), Ok(1200));
    face.close();
}

#[test]
fn a_callback_may_wait_for_another_thread_that_calls_the_client() {
    let hook: Hook = Box::new(|face, callback| {
        if matches!(callback, "dial" | "send" | "status") {
            thread::scope(|scope| {
                drop(scope.spawn(|| face.request(NativeRequest::Stats { sub: None }).unwrap()))
            });
        }
        Ok(())
    });
    let (_client, face) = connect(Setup { events: 10, hook: Some(hook), ..Setup::default() });
    assert_eq!(face.drain(face.subscribe(None).unwrap()), Ok(10));
    face.close();
}

#[test]
fn any_callback_may_close_the_client_while_another_thread_does() {
    for closing_callback in ["credentials", "dial", "send", "status", "ready"] {
        let (armed, inner_closes) = (AtomicBool::new(true), Arc::new(OnceLock::new()));
        let closes = Arc::clone(&inner_closes);
        let hook: Hook = Box::new(move |face, callback| {
            if callback == closing_callback && armed.swap(false, Ordering::SeqCst) {
                let from_thread = thread::scope(|scope| scope.spawn(|| face.begin(CLOSE)).join());
                closes.get_or_init(|| [from_thread.unwrap(), face.begin(CLOSE)]);
            }
            Ok(())
        });
        let (client, face) = connect(Setup { credentials: true, hook: Some(hook), ..Setup::default() });
        if let Ok(sub) = face.subscribe(None) {
            face.drain(sub).unwrap();
            // A consumer is woken only after it has been told to wait.
            client.next(sub).unwrap();
            face.begin(NativeRequest::Unsubscribe { sub, drain_ms: None });
        }
        wait_until(closing_callback, || inner_closes.get().is_some());
        for close in inner_closes.wait() {
            close.answer().unwrap();
        }
        assert_eq!(face.state(), ConnectionState::Closed);
        assert!(face.open_sockets.lock().unwrap().is_empty(), "{closing_callback}");
    }
}

#[test]
fn eight_threads_subscribe_cancel_and_close_at_once() {
    for round in 0..40 {
        let (_client, face) = connect(Setup { events: 5, ..Setup::default() });
        let together = Barrier::new(8);
        let work = |thread: usize| {
            together.wait();
            for turn in 0..=round % 8 {
                let Ok(sub) = face.subscribe(Some(&format!("{thread}-{turn}"))) else { break };
                let waiting = face.begin(NativeRequest::Connected);
                if let Some(&request) = waiting.id.get() {
                    face.request(NativeRequest::Cancel { request }).unwrap();
                }
                if let Err(fault) = waiting.answer() {
                    assert!(matches!(fault.code, ErrorCode::Cancelled | ErrorCode::Closed), "{fault:?}");
                }
                assert!(face.drain(sub).unwrap() <= 5);
                face.request(NativeRequest::Unsubscribe { sub, drain_ms: None }).unwrap();
            }
            face.close();
        };
        thread::scope(|scope| (0..8).for_each(|thread| drop(scope.spawn(move || work(thread)))));
        assert!(face.open_sockets.lock().unwrap().is_empty());
    }
}
