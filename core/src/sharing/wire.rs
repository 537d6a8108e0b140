//! What passes between a hub and a member. Both are of one release, so none of this is ever stored.

use serde::{Deserialize, Serialize};

use crate::api::{Error, ErrorCode, Item, ItemKind};
use crate::collections::fingerprint;
use crate::storage::stored::Received;

/// A member's subscription, as it is after all that it has been given.
#[derive(Serialize, Deserialize)]
pub(super) struct Position<'a> {
    pub checkpoint: &'a [u8],
    /// As they are stored.
    pub stamps: &'a [u8],
    #[serde(borrow)]
    pub records: Vec<(&'a str, &'a [u8])>,
    pub is_after_crash: bool,
    pub may_repeat: bool,
    /// It has had no event, and did not start from a stored position.
    pub is_fresh: bool,
    /// When it was made, in Unix milliseconds, while it is fresh and no hub has begun to read for it.
    pub made_at: Option<u64>,
    /// The [`key_of`] its latest event, if that has an id of its own.
    pub last_event: Option<u128>,
}

/// A parcel is a list of these.
#[derive(Serialize, Deserialize)]
pub(super) enum Part<'a> {
    Item {
        item: Received<'a>,
        stamp: Option<(u64, [u8; 32])>,
        slot: Option<u128>,
    },
    Checkpoint {
        bytes: &'a [u8],
        is_step: bool,
        keep_from: u64,
        keep_also: Vec<(u64, u64)>,
    },
    Record {
        key: &'a str,
        body: Option<&'a [u8]>,
    },
    CommitFirst,
    /// How many duplicates, pages and shared pages there have been since the last, and the lag.
    Counts([u64; 4]),
    /// It holds once all before it has been taken.
    State(State),
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct State {
    pub is_behind: bool,
    pub may_repeat: bool,
    pub is_finished: bool,
    pub is_waiting: bool,
    pub holes: u64,
    pub is_one_stream: bool,
    /// An error's code, message and server.
    failure: Option<(String, String, String)>,
}

impl State {
    pub fn failing(failure: Option<&Error>) -> Self {
        let texts =
            |it: &Error| (it.code.name().into(), it.message.clone(), it.server.clone().unwrap_or_default());
        Self { failure: failure.map(texts), ..Self::default() }
    }

    pub fn failure(&self) -> Option<Error> {
        let (code, message, server) = self.failure.as_ref()?;
        let error = Error::new(ErrorCode::from_name(code)?, message);
        Some(if server.is_empty() { error } else { error.at(server) })
    }

    /// Whether its latest event says how far it has come, and nothing sets its readers apart from others.
    pub fn is_comparable(&self) -> bool {
        let is_whole = !self.is_behind || self.is_one_stream && self.holes == 0;
        is_whole && !self.may_repeat && !self.is_finished && self.failure.is_none()
    }
}

/// All that tells an event from the others of a stream. Several may share an id that stands for a cursor.
pub(super) fn key_of(item: &Item) -> Option<u128> {
    let add = |key: u128, part: &&String| key.rotate_left(1) ^ fingerprint(part);
    (item.kind == ItemKind::Event)
        .then(|| [&item.topic, &item.id, &item.cursor, &item.payload].iter().fold(0, add))
}
