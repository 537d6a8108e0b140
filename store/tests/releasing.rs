//! Leaving a store's file to another process, and taking it again.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs, thread};

use restitch_core::{ErrorCode, Reply};
use restitch_store::{Session, Store};

const CHILD_OPENS: &str = "RESTITCH_TEST_OPENS";
const NAME: &str = "what_another_process_wrote_is_reported_and_never_overwritten";

/// A child that is starting has a copy of every descriptor, and with it the locks of other tests.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

fn put(session: &Session, key: &str, value: u8) -> Result<(), Option<ErrorCode>> {
    session.commit(vec![(key.to_owned(), vec![value])], Vec::new())().map(drop).map_err(|error| error.code)
}

fn values(session: &Session, prefix: &str) -> Vec<u8> {
    let Ok(Reply::Records(records)) = session.load(prefix.to_owned())() else { panic!("the load failed") };
    records.into_iter().flat_map(|(_, value)| value).collect()
}

fn child_writes(path: &Path) -> bool {
    let mut child = Command::new(env::current_exe().unwrap());
    child.arg(NAME).env(CHILD_OPENS, path).output().unwrap().status.success()
}

fn new_store() -> (tempfile::TempDir, PathBuf, Store) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("store.db");
    let store = Store::file(&path).unwrap();
    (directory, path, store)
}

#[test]
fn what_another_process_wrote_is_reported_and_never_overwritten() {
    if let Some(path) = env::var_os(CHILD_OPENS) {
        return put(&Session::open(&Store::file(path).unwrap()), "theirs/1", 9).unwrap();
    }
    let _turn = ONE_AT_A_TIME.lock();
    let (_directory, path, store) = new_store();
    let session = Session::open(&store);
    assert!(values(&session, "ours/").is_empty() && values(&session, "theirs/").is_empty());
    assert!(!child_writes(&path));

    store.release();
    put(&session, "ours/1", 1).unwrap();
    assert!(child_writes(&path));
    assert_eq!(put(&session, "theirs/1", 2), Err(Some(ErrorCode::StoreLocked)));
    assert_eq!(store.retake().unwrap(), ["theirs/"]);
    assert!(!child_writes(&path));

    put(&session, "ours/2", 2).unwrap();
    assert_eq!(values(&Session::open(&store), "theirs/"), [9]);
    assert_eq!(put(&session, "theirs/1", 2), Err(Some(ErrorCode::StoreLocked)), "only its own load counts");
    assert_eq!(values(&session, "theirs/"), [9]);
    put(&session, "theirs/2", 3).unwrap();
    assert_eq!((values(&session, ""), store.retake().unwrap()), (vec![1, 2, 9, 3], Vec::new()));
}

#[test]
fn a_commit_waits_for_whoever_has_the_released_file() {
    let _turn = ONE_AT_A_TIME.lock();
    let (_directory, path, store) = new_store();
    let session = Session::open(&store);
    store.release();
    let other = fs::File::open(&path).unwrap();
    other.lock().unwrap();
    assert_eq!(store.retake().unwrap_err().code, ErrorCode::StoreLocked);
    thread::scope(|scope| {
        let commit = scope.spawn(|| put(&session, "a/1", 1));
        thread::sleep(std::time::Duration::from_millis(100));
        other.unlock().unwrap();
        commit.join().unwrap().unwrap();
    });
    assert_eq!(values(&session, "a/"), [1]);
}

#[test]
fn a_release_ends_with_the_last_of_its_sessions() {
    let _turn = ONE_AT_A_TIME.lock();
    let (_directory, path, store) = new_store();
    let is_locked = || fs::File::open(&path).unwrap().try_lock().is_err();
    let resting = Session::open(&store);
    store.release();
    put(&Session::open(&store), "a/1", 1).unwrap();
    assert!(!is_locked());
    drop(resting);
    put(&Session::open(&store), "a/2", 2).unwrap();
    assert!(is_locked());
}
