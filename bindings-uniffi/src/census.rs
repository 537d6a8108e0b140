//! Counts what is alive, for leak tests.

use std::sync::atomic::{AtomicU64, Ordering};

static LIVE: AtomicU64 = AtomicU64::new(0);

/// Counts its owner for as long as it exists.
pub(crate) struct Counted(());

impl Counted {
    pub fn new() -> Self {
        LIVE.fetch_add(1, Ordering::SeqCst);
        Self(())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        LIVE.fetch_sub(1, Ordering::SeqCst);
    }
}

/// How many clients, stores and threads this library has. Threads end shortly after a close.
#[uniffi::export]
pub fn live_objects() -> u64 {
    LIVE.load(Ordering::SeqCst) + restitch_store::live_stores()
}
