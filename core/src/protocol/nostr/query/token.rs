//! The `next` of a query's result, which names the last event of its page.

use crate::api::nostr::Before;
use crate::api::{Error, Result};
use crate::protocol::nostr::wire::{LATEST_TIME, check_time, hex, unhex};
use crate::storage::Stamp;

pub(super) fn write(last: &Stamp) -> String {
    format!("{}:{}", last.at, hex(&last.id))
}

/// The event after which a page starts. A time leaves out that whole second.
pub(super) fn read(before: Before) -> Result<Stamp> {
    let text = match before {
        Before::Time(at) => return check_time("before", Some(at)).map(|_| Stamp { at, id: [0xff; 32] }),
        Before::Next(text) => text,
    };
    let read = |(at, id): (&str, &str)| {
        Some(Stamp { at: at.parse().ok().filter(|at| *at <= LATEST_TIME)?, id: unhex(id)? })
    };
    let stamp = text.split_once(':').and_then(read);
    stamp.ok_or_else(|| Error::invalid("before", "must be a result's `next` or a Unix time in seconds"))
}
