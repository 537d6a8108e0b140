//! From a protocol's item to the app's acknowledgement. Nothing here knows a protocol.

mod catch_up;
mod consumer;
mod eraser;
mod gaps;
mod inbox;
mod journal;
mod kept;
mod offer;
mod outlet;
mod recorder;
mod stall;
mod subscription;
mod tap;

pub(crate) use eraser::Eraser;
pub(crate) use inbox::Passed;
pub(crate) use journal::unsettled_items;
pub(crate) use kept::keep;
pub use offer::Offer;
pub(crate) use outlet::{Opening, Outlet};
pub(crate) use recorder::Recorder;
pub(crate) use subscription::{Notice, Subscription};
pub use subscription::{Progress, Rewind};
pub(crate) use tap::Tap;
