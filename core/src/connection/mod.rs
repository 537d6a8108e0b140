//! Keeping one WebSocket up. Nothing here knows a protocol.

mod credentials;
mod holds;
mod later;
mod link;
mod pacer;
mod retry;
mod route;
mod watchdog;

pub(crate) use credentials::Credentials;
pub(crate) use later::Later;
pub(crate) use link::{Link, LinkEvent, LinkId, LinkState};
pub(crate) use pacer::Pacer;
pub(crate) use retry::RetryPolicy;
pub(crate) use watchdog::WatchdogPolicy;
