//! Generated fault schedules: what one is, and how it is played.

mod play;
mod script;

pub use script::{Act, Client, Dating, Habit, RelayKind, Schedule, SubKind};

use crate::search::{self, Batch, Fired};

/// Plays one schedule, and returns what the oracle finds wrong.
pub fn replay(schedule: &Schedule) -> Result<(), String> {
    play::play(schedule, false).map(drop)
}

/// Plays a batch of schedules, and returns the first that fails as a script with its fault.
pub fn search(batch: Batch) -> Result<Fired, String> {
    search::search(batch, &script::schedules(), play::play, ToString::to_string)
}
