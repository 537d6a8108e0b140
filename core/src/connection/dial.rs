//! What a protocol asks a link to dial.

use crate::api::{Error, Result, Target, Transport};
use crate::runtime::Secrets;
use crate::runtime::url;

type Headers = Vec<(String, String)>;

/// All of a dial but its URL and its credentials.
#[derive(Clone, Default)]
pub(crate) struct DialOptions {
    pub transport: Transport,
    /// They may hold secrets, so they stay with their origin.
    pub private_headers: Headers,
    /// They follow any redirect, as a cursor must.
    pub public_headers: Headers,
    pub protocols: Vec<String>,
}

impl DialOptions {
    /// Only a custom protocol has them, so other builds leave their code out.
    pub fn is_event_stream(&self) -> bool {
        cfg!(feature = "custom") && self.transport == Transport::EventStream
    }

    /// Completes a target that has only what may be secret, and says what that is.
    pub(super) fn complete(&self, mut target: Target, is_own_origin: bool) -> (Target, Secrets) {
        if is_own_origin {
            add_headers(&mut target.headers, &self.private_headers);
        }
        let secrets = Secrets::of(&target);
        // A header of the app's must not take the place of the cursor.
        let given = std::mem::replace(&mut target.headers, self.public_headers.clone());
        add_headers(&mut target.headers, &given);
        target.protocols.retain(|protocol| !self.protocols.contains(protocol));
        target.protocols.splice(..0, self.protocols.iter().cloned());
        target.transport = self.transport;
        if self.is_event_stream() {
            target.url = url::to_http(&target.url);
            add_headers(&mut target.headers, &[("Accept".into(), "text/event-stream".into())]);
        }
        (target, secrets)
    }
}

/// Adds those whose names are new.
fn add_headers(headers: &mut Headers, more: &[(String, String)]) {
    for header in more {
        if !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case(&header.0)) {
            headers.push(header.clone());
        }
    }
}

/// Sockets refuse any other header, and some put the secret in their error. `field` holds the headers.
pub(crate) fn check_header(field: &str, name: &str, value: &str) -> Result<()> {
    let is_token = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    let is_printable = |byte: u8| matches!(byte, b'\t' | b' '..=b'~');
    if name.is_empty() || !name.bytes().all(is_token) || !value.bytes().all(is_printable) {
        let field = [field, ".", name].concat();
        return Err(Error::invalid(&field, "is not a valid HTTP header in printable ASCII"));
    }
    Ok(())
}
