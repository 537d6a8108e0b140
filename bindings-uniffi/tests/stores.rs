//! The built-in stores.

mod common;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use common::{Setup, connect};
use restitch_core::{Error, ErrorCode};
use restitch_uniffi::{NativeRequest, NativeStore};

fn open(path: &Path) -> Result<Arc<NativeStore>, ErrorCode> {
    NativeStore::file(path.to_str().unwrap().to_owned()).map_err(|error| error.into_fault().code)
}

fn read_new_events(store: &Arc<NativeStore>, name: &str) -> Result<u64, Error> {
    let (_client, face) = connect(Setup { events: 20, store: Some(Arc::clone(store)), ..Setup::default() });
    let events = face.drain(face.subscribe(Some(name))?)?;
    face.close();
    Ok(events)
}

#[test]
fn a_file_remembers_each_name_after_it_is_opened_again() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("new folder/store.db");
    let store = open(&path).unwrap();
    assert_eq!(read_new_events(&store, "notes"), Ok(20));
    store.shut();
    assert_eq!(read_new_events(&store, "notes").unwrap_err().code, ErrorCode::StoreFailed);

    let store = open(&path).unwrap();
    assert_eq!(read_new_events(&store, "notes"), Ok(0));
    assert_eq!(read_new_events(&store, "note"), Ok(20));
}

#[test]
fn a_name_has_one_holder_and_is_free_once_that_has_closed() {
    let store = NativeStore::memory();
    let (_client, holder) =
        connect(Setup { events: 20, store: Some(Arc::clone(&store)), ..Setup::default() });
    assert_eq!(holder.drain(holder.subscribe(Some("notes")).unwrap()), Ok(20));
    assert_eq!(read_new_events(&store, "notes").unwrap_err().code, ErrorCode::StoreLocked);
    holder.close();
    assert_eq!(read_new_events(&store, "notes"), Ok(0));
}

#[test]
fn a_client_that_closes_after_its_store_still_commits_and_then_frees_the_file() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("store.db");
    let store = open(&path).unwrap();
    let (_client, face) = connect(Setup { events: 20, store: Some(Arc::clone(&store)), ..Setup::default() });
    let sub = face.subscribe(Some("notes")).unwrap();
    store.shut();
    assert_eq!(face.drain(sub), Ok(20));
    face.close();

    assert!(fs::File::open(&path).unwrap().try_lock().is_ok());
    assert_eq!(read_new_events(&open(&path).unwrap(), "notes"), Ok(0));
}

#[test]
fn a_file_and_a_name_pass_from_a_closing_client_to_the_next() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("store.db");
    let store = open(&path).unwrap();
    let (client, face) = connect(Setup { events: 20, store: Some(Arc::clone(&store)), ..Setup::default() });
    let sub = face.subscribe(Some("notes")).unwrap();
    let running = face.start_one(sub);
    let closing = face.begin(NativeRequest::Close { drain_ms: Some(3_600_000) });
    store.shut();

    let (_next, successor) = connect(Setup { events: 20, store: open(&path).ok(), ..Setup::default() });
    let resumed = successor.subscribe(Some("notes")).unwrap();
    client.ack(sub, running);
    closing.answer().unwrap();
    assert_eq!(successor.drain(resumed), Ok(19));
}
