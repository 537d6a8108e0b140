//! The `next` of a query's result, which names the last event of its page, or of each filter's part of it.

use crate::api::nostr::Before;
use crate::api::{Error, Result};
use crate::protocol::nostr::wire::{LATEST_TIME, check_time, hex, unhex};
use crate::storage::Stamp;

/// `None` stands for a filter that has nothing older.
pub(super) fn write(lasts: &[Option<Stamp>]) -> String {
    let text =
        |last: &Option<Stamp>| last.map(|last| format!("{}:{}", last.at, hex(&last.id))).unwrap_or_default();
    lasts.iter().map(text).collect::<Vec<_>>().join(",")
}

/// The event after which each of so many lanes starts. A time leaves out that whole second.
pub(super) fn read(before: Before, lanes: usize) -> Result<Vec<Option<Stamp>>> {
    let text = match before {
        Before::Time(at) => {
            return check_time("before", Some(at)).map(|_| vec![Some(Stamp { at, id: [0xff; 32] }); lanes]);
        }
        Before::Next(text) => text,
    };
    let read = |part: &str| {
        let Some((at, id)) = part.split_once(':') else { return part.is_empty().then_some(None) };
        Some(Some(Stamp { at: at.parse().ok().filter(|at| *at <= LATEST_TIME)?, id: unhex(id)? }))
    };
    match text.split(',').map(read).collect::<Option<Vec<_>>>().as_deref() {
        Some([Some(only)]) => Ok(vec![Some(*only); lanes]),
        Some(each @ [_, _, ..]) if each.len() == lanes => Ok(each.to_vec()),
        _ => Err(Error::invalid(
            "before",
            "must be the `next` of a query with these filters, or a Unix time in seconds",
        )),
    }
}
