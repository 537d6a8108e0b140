//! What the app asks to publish, checked.

use crate::api::nostr::{EventTemplate, Post, PublishOptions};
use crate::api::{Error, Now, Result};
use crate::protocol::nostr::config::check_relays;
use crate::protocol::nostr::wire::{Event, check_time};
use crate::runtime::check;

/// How an event is published.
#[derive(Clone)]
pub(crate) struct Terms {
    /// The relays that the call named in place of the client's.
    pub relays: Option<Vec<String>>,
    pub timeout_ms: u64,
    pub is_outbox: bool,
    /// The caller is not told that the event is queued, and waits for its result.
    pub waits: bool,
}

impl Terms {
    pub fn check(options: PublishOptions) -> Result<Self> {
        Ok(Self {
            relays: check_relays(options.relays)?,
            timeout_ms: check::millis("timeoutMs", options.timeout_ms, 1, 10_000)?,
            is_outbox: options.outbox,
            waits: options.wait,
        })
    }
}

pub(crate) enum Outgoing {
    Signed(Event),
    Unsigned(EventTemplate),
}

impl Outgoing {
    /// It is checked before the signer is asked, which may prompt a person.
    pub fn check(post: Post, now: Now, has_signer: bool) -> Result<Self> {
        match post {
            Post::Signed(json) => {
                let wrong = |cause| Error::invalid("event", &["is not a Nostr event: ", cause].concat());
                Event::read(json.view()).map(Self::Signed).map_err(wrong)
            }
            Post::Template(_) if !has_signer => {
                Err(Error::invalid("event", "has no sig; sign it, or pass a `signer` to connect"))
            }
            Post::Template(template) => {
                check::within("event.kind", Some(template.kind), 0, 65_535)?;
                let created_at =
                    check_time("event.created_at", template.created_at)?.or(Some(now.unix_seconds()));
                Ok(Self::Unsigned(EventTemplate { created_at, ..template }))
            }
        }
    }
}
