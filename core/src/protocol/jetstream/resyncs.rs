//! Tells the creates that follow a `sync` from earlier ones with the same key.
//!
//! After a `sync` the instance sends the whole repository again, each record as a create of the
//! head revision. One of those equals the create that made that revision.

use std::collections::VecDeque;

use super::frame::Event;
use crate::fingerprint::fingerprint;
use crate::resume::SeenLog;

const MOST_SYNCS: usize = 256;

struct Sync {
    revision: u128,
    identity: u128,
    time_us: u64,
}

/// How dedupe knows an event.
pub(super) struct Identity {
    pub own: u128,
    /// For a create that is sent again, what it is known by on an instance with another clock.
    pub alias: Option<u128>,
    pub is_known: bool,
}

#[derive(Default)]
pub(super) struct Resyncs(VecDeque<Sync>);

impl Resyncs {
    pub fn add(&mut self, revision: u128, identity: u128, time_us: u64) {
        self.0.drain(..usize::from(self.0.len() >= MOST_SYNCS));
        self.0.push_back(Sync { revision, identity, time_us });
    }

    pub fn identify(&self, seen: &SeenLog, event: &Event) -> Identity {
        let key = fingerprint(&event.id);
        let known = |own| Identity { own, alias: None, is_known: true };
        let (dated, is_key_known) = (key ^ u128::from(event.time_us), seen.contains(key));
        if seen.contains(dated) {
            return known(dated);
        }
        if let Some(old) =
            event.format_1_id().map(fingerprint).filter(|old| seen.find(*old) == Some(event.time_us))
        {
            return known(old);
        }
        let sync = is_key_known.then(|| event.created_in()).flatten().and_then(|revision| {
            let sync =
                self.0.iter().rfind(|sync| sync.revision == revision && sync.time_us <= event.time_us)?;
            let first_at = seen.find(key)?;
            (first_at <= sync.time_us && first_at != event.time_us).then_some(sync)
        });
        match sync.map(|sync| key ^ sync.identity) {
            Some(alias) => Identity { own: dated, alias: Some(alias), is_known: seen.contains(alias) },
            None => Identity { own: key, alias: None, is_known: is_key_known },
        }
    }
}
