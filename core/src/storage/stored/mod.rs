//! Every type that is written to a store or into a checkpoint. docs/stored-format.md describes them.
//!
//! These are frozen. Postcard stores no field names, so adding, removing or reordering a field is a
//! new format, which needs a migration and fixtures of its own.

#[cfg(feature = "custom")]
pub(crate) mod custom;
#[cfg(feature = "jetstream")]
pub(crate) mod jetstream;
#[cfg(feature = "nostr")]
pub(crate) mod nostr;
mod records;

pub(crate) use records::{
    Hole, KEPT, OUTBOX, OutboxEntry, RECEIVED, Received, SEEN, SETTLED, STATE, Settled, State, decode_stamps,
    encode_stamps, number_of, numbered, read_body,
};
