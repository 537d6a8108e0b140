//! Asking the app's signer.

use super::event::Event;
use crate::api::nostr::EventTemplate;
use crate::api::{Answer, CallId, Error, ErrorCode, Function, Reply, Result};
use crate::json::Json;
use crate::protocol::seam::Context;
use crate::runtime::Part;

/// A person may have to approve the signature.
pub(crate) const SIGN_TIMEOUT_MS: u64 = 60_000;

/// Asks for an event of the client's own, which has no content.
pub(crate) fn sign(cx: &mut Context, part: Part, kind: u16, tags: &[(&str, &str)]) -> CallId {
    let tags = tags.iter().map(|(name, value)| vec![(*name).to_owned(), (*value).to_owned()]).collect();
    let template = EventTemplate {
        kind: kind.into(),
        created_at: Some(cx.now().unix_seconds()),
        tags,
        content: String::new(),
    };
    cx.call(part, Function::Sign(template))
}

pub(crate) fn read_signed(answer: Answer) -> Result<Event> {
    let text = answer
        .map(Reply::into_text)
        .map_err(|error| Error::because(ErrorCode::AuthFailed, "the signer refused", &error.message))?;
    let event = Json::parse(&text).and_then(Event::read);
    event.map_err(|cause| Error::because(ErrorCode::AuthFailed, "the signer returned no event", cause))
}
