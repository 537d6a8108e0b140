//! Generated fault schedules: what one is, and how it is played.

mod play;
mod script;

use crate::search::{self, Fired};

/// Plays so many schedules. A failure is shrunk, and returned as a script with its fault.
pub fn search(seed: u64, count: u32) -> Result<Fired, String> {
    search::search(search::runner(seed, count), &script::schedules(), play::play, ToString::to_string)
}
