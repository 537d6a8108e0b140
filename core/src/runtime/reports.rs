//! Which problems a log has been told of, so that a failing retry does not flood it.

use crate::api::Error;
use crate::collections::{Fingerprints, fingerprint};

/// Messages can quote a server or name an event, so their variety has no natural end.
const MOST_MESSAGES_OF_A_KIND: u64 = 8;
const MOST_CAUSES: usize = 1024;

#[derive(Default)]
pub(super) struct Causes(Fingerprints);

impl Causes {
    pub fn is_new(&mut self, error: &Error) -> bool {
        if self.0.len() >= MOST_CAUSES {
            self.0.clear();
        }
        let kind = fingerprint([error.code.name(), error.server.as_deref().unwrap_or_default()].concat());
        let cause = kind ^ fingerprint(&error.message);
        let messages = self.0.get(&kind).copied().unwrap_or(0);
        let is_new = messages < MOST_MESSAGES_OF_A_KIND && self.0.insert(cause, 0).is_none();
        self.0.insert(kind, messages + u64::from(is_new));
        is_new
    }
}
