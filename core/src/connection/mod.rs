//! Keeping sockets and event streams up. Nothing here knows a protocol.

mod backoff;
mod contract;
mod credentials;
mod dial;
mod later;
mod link;
mod links;
mod pacer;
mod phase;
mod response;
mod route;

mod session;
mod watchdog;

pub(crate) use contract::LinkEvent;
pub use contract::LinkOptions;
pub(crate) use dial::{DialOptions, check_header};
pub(crate) use later::Later;
pub(crate) use link::Link;
pub(crate) use links::Links;
pub(crate) use pacer::Pacer;
