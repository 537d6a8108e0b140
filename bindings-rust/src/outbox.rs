//! Writes that wait to be sent, and their results.

use std::sync::Arc;

use restitch_core::{Ack, ClientRequest, RESULTS, ResultsOptions};
use serde::de::DeserializeOwned;

use crate::host::{Link, Owner, unexpected};
use crate::item::Receipt;
use crate::{Delivered, Result, StreamItem, Subscription, json};

/// The writes that wait in a client's store.
pub struct Outbox<'a>(pub(crate) &'a Link);

impl Outbox<'_> {
    /// Drops every write that is still waiting, and waits for that to be committed.
    pub async fn clear(&self) -> Result<()> {
        self.0.call(ClientRequest::ClearOutbox).await.map(drop)
    }
}

/// How a write ended that no caller was waiting for.
#[derive(Clone, Debug)]
pub struct WriteResult<R> {
    /// The write's id.
    pub id: String,
    /// The call was cancelled, so this is only what was known by then.
    pub partial: bool,
    /// What the call would have returned.
    pub result: Result<R>,
}

/// The results of writes that were queued, cancelled or cut by a crash.
pub type Results<R> = Subscription<Delivered<WriteResult<R>>>;

pub(crate) fn open_results<R: DeserializeOwned>(owner: &Arc<Owner>, ack: Ack) -> Result<Results<R>> {
    // Made first, so that a second reader is refused before it can change the first one's `ack`.
    let results = Subscription::new(owner, RESULTS)?;
    owner.link().ask(ClientRequest::OpenResults(ResultsOptions { ack: Some(ack) }))?;
    Ok(results)
}

impl<R: DeserializeOwned> StreamItem for Delivered<WriteResult<R>> {
    type Keyed = Self;

    fn read(receipt: Receipt) -> Result<Self> {
        Delivered::read(receipt, |text| {
            let restitch_core::WriteResult { id, partial, result, error } = json::parse(text)?;
            let result = match (result, error) {
                (_, Some(error)) => Err(error),
                (Some(result), None) => json::parse(result.as_str()),
                (None, None) => Err(unexpected()),
            };
            Ok(WriteResult { id, partial, result })
        })
    }

    fn keyed(&self) -> Option<&Self> {
        Some(self)
    }
}
