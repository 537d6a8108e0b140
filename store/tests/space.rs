//! A file gives back the space of deleted records.

use restitch_core::Reply;
use restitch_store::{Session, Store};

const MB: u64 = 1_000_000;

#[test]
fn a_journal_of_a_thousand_events_shrinks_after_a_burst_and_again_at_rest() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("store.db");
    let size = || path.metadata().unwrap().len();
    let key = |number: u32| format!("nostr/chat/received/{number:016x}");
    let store = Store::file(&path).unwrap();
    let session = Session::open(&store);

    session.commit((0..8000).map(|number| (key(number), vec![7; 750])).collect(), Vec::new())().unwrap();
    let after_burst = size();
    for start in (0..7000).step_by(500) {
        session.commit(Vec::new(), (start..start + 500).map(key).collect())().unwrap();
    }
    let in_use = size();
    store.release();
    let at_rest = size();
    println!("{after_burst} bytes after the burst, {in_use} in use, {at_rest} at rest");
    assert!(after_burst > 10 * MB && in_use < 5 * MB && at_rest < 3 * MB);

    let kept: Vec<_> = (7000..8000).map(|number| (key(number), vec![7; 750])).collect();
    assert!(matches!(session.load("nostr/".into())(), Ok(Reply::Records(found)) if found == kept));
}
