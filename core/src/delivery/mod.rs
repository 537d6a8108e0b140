//! From a protocol's item to the app's acknowledgement. Nothing here knows a protocol.

mod consumer;
mod gap;
mod inbox;
mod item;
mod journal;
mod stall;
mod subscription;
mod writes;

pub(crate) use consumer::Consumer;
pub use consumer::{Outcome, Step};
pub(crate) use gap::Gap;
pub(crate) use inbox::Capacity;
pub use inbox::Token;
pub use item::{Item, ItemKind, Offer, Source, encode_batch};
pub(crate) use subscription::{Counters, Rewind, Subscription};
pub(crate) use writes::{RESULTS, WriteId, Writes};
