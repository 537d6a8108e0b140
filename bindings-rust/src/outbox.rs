//! Writes that wait to be sent, and their results.

use std::marker::PhantomData;
use std::sync::Arc;

use futures_util::{Stream, stream};
use restitch_core::{Ack, ClientRequest, ErrorCode, RESULTS, Response, ResultsOptions};
use serde::de::DeserializeOwned;

use crate::host::{Link, Owner, unexpected};
use crate::item::Receipt;
use crate::{Delivered, MaybeSend, Result, StreamItem, Subscription, json};

/// The writes that wait in a client's store. `W` describes one, and `R` is its result.
pub struct Outbox<'a, W, R> {
    link: &'a Link,
    types: PhantomData<fn() -> (W, R)>,
}

impl<'a, W: DeserializeOwned + MaybeSend, R: DeserializeOwned> Outbox<'a, W, R> {
    pub(crate) fn new(link: &'a Link) -> Self {
        Self { link, types: PhantomData }
    }

    /// The writes that wait, oldest first, with those of earlier runs.
    pub async fn list(&self) -> Result<Vec<W>> {
        Ok(list_after(self.link, None).await?.1)
    }

    /// The list now and after each change, up to the close or an error. A slow reader gets only the latest.
    pub fn watch(&self) -> impl Stream<Item = Result<Vec<W>>> + Unpin + MaybeSend + use<'a, W, R> {
        let link = self.link;
        Box::pin(stream::try_unfold(None, move |version| async move {
            match list_after(link, version).await {
                Ok((version, writes)) => Ok(Some((writes, Some(version)))),
                Err(error) if error.code == ErrorCode::Closed => Ok(None),
                Err(error) => Err(error),
            }
        }))
    }

    /// Waits for the final result of a write that is in the outbox, or has just left it.
    pub async fn result(&self, id: impl Into<String>) -> Result<R> {
        json::convert(&self.link.call(ClientRequest::AwaitWrite { id: id.into() }).await?)
    }

    /// Drops one write, and waits for that to be committed. Returns whether it was still waiting.
    pub async fn cancel(&self, id: impl Into<String>) -> Result<bool> {
        Ok(matches!(
            self.link.call(ClientRequest::CancelWrite { id: id.into() }).await?,
            Response::Found(true)
        ))
    }

    /// Drops every write that is still waiting, and waits for that to be committed.
    pub async fn clear(&self) -> Result<()> {
        self.link.call(ClientRequest::ClearOutbox).await.map(drop)
    }
}

async fn list_after<W: DeserializeOwned>(link: &Link, after: Option<u32>) -> Result<(u32, Vec<W>)> {
    match link.call(ClientRequest::ListOutbox { after }).await? {
        Response::Listed(list) => Ok((list.version, json::convert(&list.writes)?)),
        _ => Err(unexpected()),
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
