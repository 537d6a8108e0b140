//! Where the engine and a protocol meet.

mod context;
mod contract;
mod link_handle;
mod sub_handle;
mod write_handle;

pub use context::Context;
pub(crate) use context::Mechanisms;
pub use contract::{Event, Footing, Frame, Protocol, Usage};
pub use link_handle::LinkHandle;
pub use sub_handle::SubHandle;
pub use write_handle::WriteHandle;
