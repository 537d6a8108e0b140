//! JSON from other languages, to and from the core's types.
//!
//! The bridge checks shapes, and the core checks values. Either way, an error names the field as the
//! app wrote it. Null counts as absent, a lone value as a list of one, and an unknown member as a mistake.

#![forbid(unsafe_code)]
#![deny(missing_docs)]
// Each wasm build holds one protocol and so leaves some shared helpers unused.
#![cfg_attr(not(all(feature = "nostr", feature = "jetstream", feature = "custom")), allow(dead_code))]

mod deserializer;
mod field;
mod functions;
mod mistake;
mod paths;
#[cfg(feature = "custom")]
mod presets;
mod protocols;
mod requests;

pub use field::read;
pub use functions::{function_name, reply};
pub use paths::Paths;
#[cfg(feature = "custom")]
pub use presets::Preset;
pub use protocols::Bridged;
#[cfg(feature = "nostr")]
pub use protocols::read_post;
pub use requests::{connect, perform};

/// The JSON of a response, a status, an error or a function's argument.
pub fn to_json(value: &impl serde::Serialize) -> String {
    // The core's types have only string keys, and their raw JSON is valid, so this cannot fail.
    serde_json::to_string(value).unwrap_or_default()
}
