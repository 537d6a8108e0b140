//! A subscription, and the two ways to consume it: as a stream, or with a handler.

mod handle;
mod line;
mod reader;
mod run;
mod stream;

pub use handle::SubscriptionHandle;
pub(crate) use line::{Line, is_in_handler};
pub use run::{ErrorChoice, RunOptions};
pub use stream::Subscription;
