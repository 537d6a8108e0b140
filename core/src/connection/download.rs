//! The body of a response that a protocol wants whole.

use crate::api::{Error, ErrorCode, Result};

const LONGEST_BODY: usize = 4 << 20;

#[derive(Default)]
pub(super) struct Download(Vec<u8>);

impl Download {
    pub fn add(&mut self, bytes: &[u8]) -> Result<()> {
        if self.0.len() + bytes.len() > LONGEST_BODY {
            return Err(Error::new(ErrorCode::LimitExceeded, "a download is larger than 4 MiB"));
        }
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    pub fn into_body(self) -> Vec<u8> {
        self.0
    }
}
