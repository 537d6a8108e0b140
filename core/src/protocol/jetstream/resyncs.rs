//! Tells the creates that follow a `sync` from earlier ones with the same key.
//!
//! After a `sync` the instance sends the whole repository again, each record as a create of the
//! head revision. One of those equals the create that made that revision.

use std::collections::VecDeque;

use super::frame::Event;
use crate::collections::fingerprint;
use crate::resume::SeenLog;

const MOST_SYNCS: usize = 256;
const MOST_ALIASES: usize = 4096;

struct Sync {
    revision: u128,
    identity: u128,
    time_us: u64,
    /// The time that dedupe remembers it by.
    place: u64,
}

/// How dedupe knows an event.
pub(super) struct Identity {
    pub own: u128,
    /// For a create that is sent again, what it is known by on an instance with another clock.
    alias: Option<u128>,
    pub is_known: bool,
}

#[derive(Default)]
pub(super) struct Resyncs {
    syncs: VecDeque<Sync>,
    /// Each alias with the identity that it stands for.
    aliases: VecDeque<(u128, u128)>,
}

impl Resyncs {
    pub fn add(&mut self, revision: u128, identity: u128, time_us: u64, place: u64) {
        self.syncs.drain(..usize::from(self.syncs.len() >= MOST_SYNCS));
        self.syncs.push_back(Sync { revision, identity, time_us, place });
    }

    pub fn note_new(&mut self, event: &Event, identity: &Identity, place: u64) {
        event.revision.inspect(|revision| self.add(*revision, identity.own, event.time_us, place));
        if let Some(alias) = identity.alias {
            self.aliases.drain(..usize::from(self.aliases.len() >= MOST_ALIASES));
            self.aliases.push_back((alias, identity.own));
        }
    }

    /// `may_follow_sync` says that this session has missed a frame, which may have been one.
    pub fn identify(&self, seen: &SeenLog, event: &Event, may_follow_sync: bool) -> Identity {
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
            // A rewind adds a sync again, so the last in the list may not be the latest.
            let before =
                self.syncs.iter().filter(|sync| sync.revision == revision && sync.time_us <= event.time_us);
            let sync = before.max_by_key(|sync| sync.time_us)?;
            let first_at = seen.find(key)?;
            (first_at <= sync.place && first_at != event.time_us).then_some(sync)
        });
        match sync.map(|sync| key ^ sync.identity) {
            Some(alias) => {
                let is_known =
                    !may_follow_sync && self.aliases.iter().any(|had| had.0 == alias && seen.contains(had.1));
                Identity { own: dated, alias: Some(alias), is_known }
            }
            None if may_follow_sync
                && event.created_in().is_some()
                && seen.find(key).is_some_and(|first_at| first_at < event.time_us) =>
            {
                Identity { own: dated, alias: None, is_known: false }
            }
            None => Identity { own: key, alias: None, is_known: is_key_known },
        }
    }
}
