//! Writes from the app's call to their recorded result. The protocol sends them.

mod clearing;
mod maybe;
mod results;
mod watchers;
mod write;
mod writes;

pub(crate) use maybe::MaybeOutbox;
pub(crate) use watchers::Wish;
pub(crate) use write::Write;
pub(crate) use writes::Outbox;
