//! Asking the app's signer.

use super::event::Event;
use crate::error::{Error, ErrorCode, Result};
use crate::io::{Answer, CallId, Io, text_of};
use crate::json::{Json, Object, array, quote};

/// A person may have to approve the signature.
pub(super) const SIGN_TIMEOUT_MS: u64 = 60_000;

pub(super) fn sign(io: &mut Io, kind: u16, tags: &[(&str, &str)]) -> CallId {
    let template = Object::new()
        .number("kind", kind.into())
        .number("created_at", io.now.unix_seconds())
        .raw("tags", &array(tags.iter().map(|(name, value)| array([quote(name), quote(value)]))))
        .text("content", "");
    io.call_function("sign", template.end())
}

pub(super) fn read_signed(answer: Answer) -> Result<Event> {
    let text = text_of(answer)
        .map_err(|error| Error::because(ErrorCode::AuthFailed, "the signer refused", &error.message))?;
    let event = Json::parse(&text).and_then(Event::read);
    event.map_err(|cause| Error::because(ErrorCode::AuthFailed, "the signer returned no event", cause))
}
