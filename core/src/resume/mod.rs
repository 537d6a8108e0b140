//! What may be missing, and what has been seen. Nothing here knows a protocol.

mod holes;
mod log;
#[cfg(test)]
mod tests;
mod window;

pub(crate) use holes::Holes;
pub(crate) use log::SeenLog;
pub(crate) use window::SeenWindow;
