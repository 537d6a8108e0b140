//! What differs between the protocols' JSON.

#[cfg(feature = "custom")]
mod custom;
#[cfg(feature = "jetstream")]
mod jetstream;
#[cfg(feature = "nostr")]
mod nostr;

#[cfg(feature = "nostr")]
pub use nostr::read_post;
use restitch_core::protocol::Protocol;
use serde::de::DeserializeOwned;

use crate::field::Field;
use crate::mistake::Read;

/// A protocol whose options and requests can be read from JSON.
pub trait Bridged: Sized + Protocol<Options: DeserializeOwned, SubscribeOptions: DeserializeOwned> {
    /// The option that says where to connect, if one is required.
    const SERVERS: Option<&str>;
    /// What the core's errors call a subscription's filter.
    const FILTER: &str;

    /// Reads the options of a subscription that only this protocol has.
    fn read_subscribe_options(options: Field) -> Read<Self::SubscribeOptions> {
        options.read()
    }

    /// Reads what a subscription asks for.
    fn read_filter(filter: Field) -> Read<Self::Filter>;

    /// Reads a request that only this protocol takes.
    fn read_call(name: &str, args: &mut Field) -> Read<Self::Call>;
}
