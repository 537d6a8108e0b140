//! Carries out an engine's actions on a host, from any thread and under re-entrant calls.

mod checks;
mod drive;
mod host;

pub use drive::{Asked, Driver, Next, Taken};
pub use host::Host;
