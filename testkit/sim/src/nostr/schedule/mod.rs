//! Generated fault schedules: what one is, and how it is played.

mod play;
mod script;

pub use script::{Act, Client, Dating, Habit, RelayKind, Schedule, SubKind};

use crate::search::{self, Fired};

/// Plays one schedule, and returns what the oracle finds wrong.
pub fn replay(schedule: &Schedule) -> Result<(), String> {
    play::play(schedule, false).map(drop)
}

/// Plays so many schedules. A failure is shrunk, and returned as a script with its fault.
pub fn search(seed: u64, count: u32) -> Result<Fired, String> {
    search::search(search::runner(seed, count), &script::schedules(), play::play, ToString::to_string)
}
