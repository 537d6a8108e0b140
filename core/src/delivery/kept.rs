//! Texts that an app keeps beside a named subscription's position, such as the list that it shows.

use crate::api::{Named, RequestId, Response, Result};
use crate::runtime::Io;
use crate::storage::stored::KEPT;
use crate::storage::{Claim, Restored};

/// The call that waits to read them.
#[derive(Default)]
pub(super) struct Recall(Option<RequestId>);

impl Recall {
    pub fn wait(&mut self, request: RequestId) {
        self.0 = Some(request);
    }

    /// Takes them out of what was restored. If nobody has asked for them, they are erased.
    pub fn handle_opened(&mut self, io: &mut Io, claim: &mut Claim, restored: &mut Restored) {
        let mut texts = Named::default();
        for (key, body) in restored.records.extract_if(.., |record| record.0.starts_with(KEPT)) {
            match self.0 {
                Some(_) => {
                    texts.0.push((key[KEPT.len()..].to_owned(), String::from_utf8(body).unwrap_or_default()))
                }
                None => _ = claim.edit(io, |ledger| ledger.delete(&key)),
            }
        }
        self.answer(io, Ok(Response::Recalled(texts)));
    }

    pub fn answer(&mut self, io: &mut Io, result: Result<Response>) {
        if let Some(request) = self.0.take() {
            io.answer(request, result);
        }
    }
}

pub(crate) fn keep(io: &mut Io, claim: &mut Claim, changes: &Named<Option<String>>) {
    for (key, text) in &changes.0 {
        claim.edit(io, |ledger| ledger.set(&[KEPT, key].concat(), text.as_deref().map(str::as_bytes)));
    }
}
