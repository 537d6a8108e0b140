//! Stores that fail, and records that are wrong.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use crate::support::*;

/// A checkpoint has the same envelope as a record.
fn sealed(body: &[u8]) -> Vec<u8> {
    URL_SAFE_NO_PAD.decode(restitch_core::checkpoint_text(body)).unwrap()
}

/// Why a subscription fails on a store that holds this record. The store must be left as it was.
fn failure_with(key: &str, record: Vec<u8>) -> Option<ErrorCode> {
    let mut world = jetstream(Wire::Legacy, json!({}));
    world.store.records.insert(format!("jetstream/posts/{key}"), record);
    let before = world.store.records.clone();
    let sub = follow(&mut world, &json!({ "name": "posts" }), Consume::run(1));
    let code = world.sub(sub).failure.as_ref()?.code;
    assert_eq!(world.store.records, before);
    Some(code)
}

#[test]
fn a_stored_time_that_no_frame_can_have_is_damage() {
    let seen = |time: u64| sealed(&[&[16][..], &time.to_le_bytes(), &[7; 16]].concat());
    assert_eq!(failure_with("seen/0", seen(1 << 53)), None);
    assert_eq!(failure_with("seen/0", seen(u64::MAX)), Some(ErrorCode::StoreCorrupt));

    let state = |start: &[u8]| {
        let position = [&[b'j', 0, 0][..], start, &[0, 0, 0, 0]].concat();
        sealed(&[&[1, position.len() as u8][..], &position].concat())
    };
    let huge = [[0xff; 9].as_slice(), &[1]].concat();
    assert_eq!(failure_with("state", state(&[1])), None);
    assert_eq!(failure_with("state", state(&huge)), Some(ErrorCode::StoreCorrupt));
}

#[test]
fn a_damaged_record_fails_the_subscription_and_is_left_alone() {
    let mut flipped = sealed(&[1, 0]);
    assert_eq!(failure_with("state", flipped.clone()), None);
    flipped[1] ^= 1;
    for (key, record) in [("state", flipped), ("state", vec![]), ("seen/0", sealed(&[16, 1, 2, 3]))] {
        assert_eq!(failure_with(key, record), Some(ErrorCode::StoreCorrupt));
    }
}

#[test]
fn a_load_that_fails_fails_the_subscription_and_frees_its_name() {
    let mut world = jetstream(Wire::V1, json!({}));
    world.store.failing_loads = 1;
    let sub = follow(&mut world, &json!({ "name": "posts" }), Consume::run(1));
    assert_eq!(world.sub(sub).failure.as_ref().unwrap().code, ErrorCode::StoreFailed);
    assert!(world.store.held_locks().is_empty() && world.net.dials.is_empty());
}
