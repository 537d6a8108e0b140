//! Lets a consumer in between the slices of a long batch of frames.
//!
//! A mutex goes to whoever asks next, and that is the thread which has just released it. So a busy
//! socket would keep a consumer from its items until the buffer was full.

use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

/// About 0.1 ms of the engine's work.
pub(crate) const SLICE_FRAMES: usize = 48;
/// A consumer's call may be inside the app's code, which must not hold the socket up.
const LONGEST_WAIT: Duration = Duration::from_micros(200);

#[derive(Default)]
pub(crate) struct Turns {
    calling: AtomicU32,
}

impl Turns {
    pub fn as_consumer<T>(&self, call: impl FnOnce() -> T) -> T {
        self.calling.fetch_add(1, Ordering::Relaxed);
        let result = call();
        self.calling.fetch_sub(1, Ordering::Relaxed);
        result
    }

    pub fn let_consumers_in(&self) {
        let started = Instant::now();
        while self.calling.load(Ordering::Relaxed) > 0 && started.elapsed() < LONGEST_WAIT {
            thread::yield_now();
        }
    }
}
