//! What each client has read from a file, so that it never writes over another process's change.

use std::collections::BTreeMap;
use std::sync::Mutex;

use restitch_core::{Error, ErrorCode};

use crate::{Result, locked};

/// How a client's copy of some records compares with the file.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    Current,
    /// The records had this digest when the file was let go.
    Left(u64),
    Outdated,
}

/// By session and prefix.
#[derive(Default)]
pub(crate) struct Readers(Mutex<BTreeMap<(u64, String), Reading>>);

impl Readers {
    pub fn add(&self, session: u64, prefix: &str) {
        locked(&self.0).insert((session, prefix.to_owned()), Reading::Current);
    }

    pub fn remove(&self, session: u64, prefix: String) {
        locked(&self.0).remove(&(session, prefix));
    }

    pub fn end(&self, session: u64) {
        locked(&self.0).retain(|(reader, _), _| *reader != session);
    }

    /// Fails if one of these keys is under a prefix that has changed since the session read it.
    pub fn check<'a>(&self, session: u64, keys: impl Iterator<Item = &'a String> + Clone) -> Result<()> {
        for ((reader, prefix), reading) in &*locked(&self.0) {
            let is_outdated = *reader == session && *reading == Reading::Outdated;
            if is_outdated && keys.clone().any(|key| key.starts_with(prefix)) {
                let message = format!("another process has changed {prefix}");
                return Err(Error::new(ErrorCode::StoreLocked, &message));
            }
        }
        Ok(())
    }

    pub fn outdated(&self) -> Vec<String> {
        let readings = locked(&self.0);
        let outdated = readings.iter().filter(|(_, reading)| **reading == Reading::Outdated);
        outdated.map(|((_, prefix), _)| prefix.clone()).collect()
    }

    /// Call before the file is let go. Records that cannot be read count as changed.
    pub fn note_leaving(&self, mut digest: impl FnMut(&str) -> Option<u64>) {
        self.revise(|prefix, reading| match reading {
            Reading::Current => digest(prefix).map_or(Reading::Outdated, Reading::Left),
            other => other,
        });
    }

    /// Call once the file is held again.
    pub fn note_return(&self, mut digest: impl FnMut(&str) -> Option<u64>) {
        self.revise(|prefix, reading| match reading {
            Reading::Left(before) if digest(prefix) == Some(before) => Reading::Current,
            Reading::Left(_) => Reading::Outdated,
            other => other,
        });
    }

    /// The file is read outside the lock, which a client's own thread takes to free a name.
    fn revise(&self, mut revised: impl FnMut(&str, Reading) -> Reading) {
        let readings = locked(&self.0).clone();
        for (key, reading) in readings {
            let reading = revised(&key.1, reading);
            locked(&self.0).entry(key).and_modify(|kept| *kept = reading);
        }
    }
}
