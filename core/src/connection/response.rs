//! Whether an HTTP response is an event stream, and if not, what the server said instead.

use crate::api::Close;

pub(super) const NO_CONTENT: u16 = 204;
/// How long the body of a refusal may take.
pub(super) const BODY_WAIT_MS: u64 = 1000;
const LONGEST_BODY: usize = 1024;

/// A response that is no event stream.
pub(super) struct Refusal {
    close: Close,
    body: Vec<u8>,
}

impl Refusal {
    /// `None` for an event stream.
    pub fn of(status: u16, headers: Vec<(String, String)>) -> Option<Self> {
        let mut close = Close { code: Close::NO_CODE, reason: String::new(), status: Some(status), headers };
        if status == 200 {
            let content_type = close.header("content-type").unwrap_or("missing");
            if content_type.split(';').next()?.trim().eq_ignore_ascii_case("text/event-stream") {
                return None;
            }
            close.reason = ["its content type is ", content_type, ", and not text/event-stream"].concat();
        }
        Some(Self { close, body: Vec::new() })
    }

    /// Whether more of the body could explain it.
    pub fn wants_body(&self) -> bool {
        self.close.status >= Some(400) && self.body.len() < LONGEST_BODY
    }

    pub fn add_body(&mut self, bytes: &[u8]) {
        self.body.extend(bytes.iter().take(LONGEST_BODY - self.body.len()));
    }

    pub fn into_close(mut self) -> Close {
        self.close.reason.push_str(String::from_utf8_lossy(&self.body).trim());
        self.close
    }
}
