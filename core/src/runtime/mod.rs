//! What every part of the engine works with: the time, the settings, the host and being woken.

pub(crate) mod check;
mod io;
mod owner;
mod reports;
mod retry;
mod secrets;
mod settings;
pub(crate) mod url;

pub(crate) use io::{Deadline, Io};
pub(crate) use owner::Owner;
pub use owner::{LinkId, Part, WriteId};
pub(crate) use secrets::Secrets;
pub(crate) use settings::{Capacity, Settings};
