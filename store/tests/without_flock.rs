//! A system where `flock` answers ENOSYS, as Rust's does on Android. Alone in its process for that.

#![cfg(target_os = "linux")]

use std::ffi::c_int;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use restitch_store::Store;

/// The linker prefers this to the C library's.
#[unsafe(no_mangle)]
extern "C" fn flock(_: c_int, _: c_int) -> c_int {
    // SAFETY: this is the calling thread's own `errno`.
    unsafe { *libc::__errno_location() = libc::ENOSYS };
    -1
}

const NAME: &str = "a_second_open_of_a_file_is_refused_in_this_process_and_in_another";
const CHILD_OPENS: &str = "RESTITCH_TEST_OPENS";

fn outcome_of_open(path: &Path) -> String {
    let opened = Store::file(path);
    opened.map_or_else(|error| error.code.name().to_owned(), |_| String::from("opened"))
}

fn child_says(path: &Path, outcome: &str) -> bool {
    let mut child = Command::new(env::current_exe().unwrap());
    let output = child.args([NAME, "--nocapture"]).env(CHILD_OPENS, path).output().unwrap();
    String::from_utf8_lossy(&output.stdout).contains(&format!("<{outcome}>"))
}

#[test]
fn a_second_open_of_a_file_is_refused_in_this_process_and_in_another() {
    if let Some(path) = env::var_os(CHILD_OPENS) {
        return println!("<{}>", outcome_of_open(path.as_ref()));
    }
    let directory = tempfile::tempdir().unwrap();
    let (path, link) = (directory.path().join("store.db"), directory.path().join("link.db"));
    let store = Store::file(&path).unwrap();
    let unlockable = fs::File::open(&path).unwrap().try_lock().unwrap_err();
    assert_eq!(std::io::Error::from(unlockable).kind(), std::io::ErrorKind::Unsupported);

    fs::hard_link(&path, &link).unwrap();
    assert_eq!([outcome_of_open(&path), outcome_of_open(&link)], ["store-locked"; 2]);
    assert!(child_says(&path, "store-locked"));
    store.shut();
    assert!(child_says(&path, "opened"));
    assert_eq!(outcome_of_open(&link), "opened");
}
