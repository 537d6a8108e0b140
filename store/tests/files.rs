//! Opening a store's file.

use std::fs;
use std::path::Path;

use restitch_core::Reply;
use restitch_store::{Session, Store};

fn open(path: &Path) -> Result<Store, &'static str> {
    Store::file(path).map_err(|error| error.code.name())
}

#[test]
fn a_file_that_is_in_use_damaged_or_a_folder_gives_a_typed_error() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("store.db");
    let store = open(&path).unwrap();
    assert_eq!(open(&path).err().unwrap(), "store-locked");
    store.shut();

    let whole = fs::read(&path).unwrap();
    for damaged in [&whole[..whole.len() / 3], &whole[..100], &[7; 5000]] {
        fs::write(&path, damaged).unwrap();
        assert_eq!(open(&path).err().unwrap(), "store-corrupt", "{} bytes", damaged.len());
    }
    assert_eq!(open(directory.path()).err().unwrap(), "store-failed");
}

#[test]
fn a_dropped_store_passes_to_the_next_owner_while_a_session_still_writes() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("store.db");
    let writer = Session::open(&open(&path).unwrap());
    let reader = Session::open(&open(&path).unwrap());
    let records = vec![(String::from("a/1"), vec![1]), (String::from("b/1"), vec![2])];
    writer.commit(records.clone(), Vec::new())().unwrap();
    assert!(matches!(reader.load("a/".into())(), Ok(Reply::Records(found)) if found == records[..1]));
}
