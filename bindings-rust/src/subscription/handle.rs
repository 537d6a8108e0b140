//! What can be asked of a subscription while it is being consumed.

use std::marker::PhantomData;
use std::sync::Arc;

use futures_util::{Stream, stream};
use restitch_core::{ClientRequest, CloseOptions, Error, ErrorCode, Stats, SubscriptionStatus};

use super::line::{Line, is_in_handler};
use crate::MaybeSend;
use crate::Result;

/// Controls a subscription from elsewhere than its consumer. Dropping it closes nothing.
pub struct SubscriptionHandle<I> {
    pub(crate) line: Arc<Line>,
    item: PhantomData<fn() -> I>,
}

impl<I> SubscriptionHandle<I> {
    pub(super) fn new(line: Arc<Line>) -> Self {
        Self { line, item: PhantomData }
    }

    /// The subscription's figures. It fails with `Closed` after a close.
    pub fn stats(&self) -> Result<Stats> {
        self.line.link.stats(Some(self.line.id))
    }

    /// For each server: how far it has come, what it waits for, and the last error.
    pub fn status(&self) -> SubscriptionStatus {
        self.line.status()
    }

    /// The status now and after each change, up to the close. A slow reader gets only the latest.
    pub fn status_changes(&self) -> impl Stream<Item = SubscriptionStatus> + Unpin + MaybeSend + use<I> {
        Box::pin(stream::unfold(Some((Arc::clone(&self.line), None)), |state| async {
            let (line, after) = state?;
            let (status, version) = line.status_after(after).await;
            Some((status, version.map(|version| (line, Some(version)))))
        }))
    }

    /// Waits until the consumer reaches the next `CaughtUp` item, unless it is caught up already.
    ///
    /// It fails with `InvalidState` in the subscription's own handler, which it would have to wait for.
    pub async fn caught_up(&self) -> Result<()> {
        let Line { link, id, .. } = &*self.line;
        let reached = link.call(ClientRequest::CaughtUp { sub: *id });
        if !is_in_handler(link, Some(*id)) {
            return reached.await.map(drop);
        }
        let message =
            "caught_up() would wait for the handler that awaits it; handle the CaughtUp item instead";
        let at_once = futures_util::FutureExt::now_or_never(reached);
        at_once.unwrap_or_else(|| Err(Error::new(ErrorCode::InvalidState, message))).map(drop)
    }

    /// Stops receiving, waits for running handlers, commits and frees the name.
    ///
    /// In the subscription's own handler it returns at once, and `run` tells how the close ended.
    pub async fn close(&self) -> Result<()> {
        self.close_with(CloseOptions::default()).await
    }

    /// Like [`close`](Self::close), with a limit on how long running handlers may take.
    pub async fn close_with(&self, options: CloseOptions) -> Result<()> {
        if is_in_handler(&self.line.link, Some(self.line.id)) {
            return self.line.begin_close(options, true);
        }
        self.line.close(options).await
    }
}

impl<I> Clone for SubscriptionHandle<I> {
    fn clone(&self) -> Self {
        Self::new(Arc::clone(&self.line))
    }
}

impl<I> std::fmt::Debug for SubscriptionHandle<I> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Subscription").field("id", &self.line.id).finish_non_exhaustive()
    }
}
