//! JSON from and for servers. Payloads stay as they came, so that no digit of a number is lost.

mod indexed;
mod raw;
mod view;
mod write;

pub(crate) use indexed::Indexed;
pub use raw::RawJson;
#[cfg(feature = "jetstream")]
pub(crate) use view::MAX_DEPTH;
pub use view::{Json, Member};
pub(crate) use write::{Object, array, quote, to_json};
