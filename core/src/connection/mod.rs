//! Keeping sockets and event streams up. Nothing here knows a protocol.

mod backoff;
mod credentials;
mod dial;
mod later;
mod link;
mod links;
mod pacer;
mod response;
mod route;
mod secrets;
mod session;
mod watchdog;

pub(crate) use dial::{DialOptions, check_header};
pub(crate) use later::Later;
pub use link::LinkOptions;
pub(crate) use link::{Link, LinkEvent};
pub(crate) use links::Links;
pub(crate) use pacer::Pacer;
