//! Jetstream's JSON. It has no calls of its own.

use restitch_core::Error;
use restitch_core::protocol::Jetstream;

use super::Bridged;
use crate::field::Field;
use crate::mistake::Read;

impl Bridged for Jetstream {
    const SERVERS: Option<&str> = Some("urls");
    const FILTER: &str = "filter";

    fn read_filter(filter: Field) -> Read<Self::Filter> {
        filter.read()
    }

    fn read_call(name: &str, _: &mut Field) -> Read<Self::Call> {
        Err(Error::no_such_call(name).into())
    }
}
