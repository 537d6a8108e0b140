//! The records and enums that cross, from which uniffi writes each language's readers and writers.
//!
//! Most are the core's own types, declared as remote under a name that starts with `Native`, so the
//! compiler checks that no field is missing. A type of this crate stands in where JSON text must be
//! checked, or where uniffi has no such shape. Nothing else is checked here: a face wraps a negative
//! number around, and the core refuses that by its field's name.

#![allow(missing_docs, reason = "the core's types explain these fields")]

mod answers;
mod diagnosis;
mod functions;
mod item;
mod json;
mod nostr;
mod options;
mod presets;
mod protocol;
mod request;
mod status;

pub use diagnosis::NativeLogEntry;
pub use functions::{NativeCredentials, NativeHeader, NativeRecord, NativeReply};
pub use item::{NativeBody, NativeGap, NativeWrite, checkpoint_text};
pub use json::NativeValue;
pub use nostr::{NativeNostrFilter, NativeQueryOptions, NativeRoute, NativeTag, normalize_url};
pub use presets::{NativePreset, preset_json};
pub use protocol::NativeProtocol;
pub(crate) use protocol::Speaks;
pub use request::{NativeFilter, NativeRequest, NativeSubscribeOptions};
