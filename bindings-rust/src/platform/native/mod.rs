//! The platform on tokio.

pub(super) mod bounds;
pub(super) mod fetch;
mod handshake;
mod http;
pub(super) mod runtime;
pub(super) mod socket;
mod tls;

use std::sync::Arc;

use crate::host::Link;

/// Nothing tells a process about its device, so the app calls `signal` itself.
pub(crate) struct NoDevice;

pub(crate) fn watch_device(_: &Arc<Link>) -> NoDevice {
    NoDevice
}
