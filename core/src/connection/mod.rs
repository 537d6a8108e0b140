//! Keeping WebSockets up. Nothing here knows a protocol.

mod backoff;
mod credentials;
mod later;
mod link;
mod links;
mod pacer;
mod route;
mod secrets;
mod session;
mod watchdog;

pub(crate) use later::Later;
pub use link::LinkOptions;
pub(crate) use link::{Link, LinkEvent};
pub(crate) use links::Links;
pub(crate) use pacer::Pacer;
