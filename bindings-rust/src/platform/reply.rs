//! Collects an HTTP reply's body, within a bound.

use restitch_core::HostError;

/// A page of 5,000 large events fits. A server that streams without end does not.
const LONGEST_BODY_BYTES: usize = 64 << 20;
/// An error's text is kept in the status and written to logs.
const LONGEST_ERROR_BYTES: usize = 1000;

pub(super) fn failure(message: impl ToString) -> HostError {
    HostError { message: message.to_string(), ..HostError::default() }
}

pub(super) struct HttpReply {
    status: u16,
    body: Vec<u8>,
}

impl HttpReply {
    pub fn new(status: u16) -> Self {
        Self { status, body: Vec::new() }
    }

    fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn add(&mut self, chunk: &[u8]) {
        self.body.extend_from_slice(chunk);
    }

    pub fn wants_more(&self) -> bool {
        self.body.len() <= if self.is_success() { LONGEST_BODY_BYTES } else { LONGEST_ERROR_BYTES }
    }

    /// As much of the body as an error may quote.
    pub fn excerpt(&self) -> String {
        String::from_utf8_lossy(&self.body[..self.body.len().min(LONGEST_ERROR_BYTES)]).into_owned()
    }

    pub fn into_text(self) -> Result<String, HostError> {
        if !self.is_success() {
            let message = format!("HTTP {} {}", self.status, self.excerpt());
            return Err(HostError { status: Some(self.status), ..failure(message) });
        }
        if !self.wants_more() {
            return Err(failure("the reply is larger than 64 MiB"));
        }
        let lossy =
            |error: std::string::FromUtf8Error| String::from_utf8_lossy(error.as_bytes()).into_owned();
        Ok(String::from_utf8(self.body).unwrap_or_else(lossy))
    }
}
