//! A subscription as a stream of items.

use std::future::poll_fn;
use std::ops::Deref;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::Stream;
use futures_util::stream::FusedStream;
use restitch_core::{CloseOptions, ConsumeOptions, Error, SubId};

use super::handle::SubscriptionHandle;
use super::line::Line;
use super::reader::Reader;
use crate::host::Owner;
use crate::{Result, StreamItem};

/// Items that carry on across lost connections. Read it as a [`Stream`], or [`run`](Self::run) a handler.
///
/// If it fails, its last item is the error. Otherwise it ends once it has been closed and committed.
/// Dropping it closes it, and the commit goes on in the background. It has the methods of its
/// [`SubscriptionHandle`] too.
#[must_use = "dropping a subscription closes it"]
pub struct Subscription<I> {
    handle: SubscriptionHandle<I>,
    stage: Stage,
    /// Keeps the client open.
    _owner: Arc<Owner>,
}

enum Stage {
    Unread,
    Reading(Reader),
    /// The failure that began the close, if one did.
    Closing(Option<Error>),
    Ended,
}

impl<I: StreamItem> Subscription<I> {
    pub(crate) fn new(owner: &Arc<Owner>, id: SubId) -> Result<Self> {
        let handle = SubscriptionHandle::new(Arc::new(Line::open(owner.link(), id)?));
        Ok(Self { handle, stage: Stage::Unread, _owner: Arc::clone(owner) })
    }

    /// The next item, as `StreamExt::next` gives it. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Option<Result<I>> {
        poll_fn(|cx| self.poll_item(cx)).await
    }

    /// A handle for another task, or for use while [`run`](Self::run) has the subscription.
    pub fn handle(&self) -> SubscriptionHandle<I> {
        self.handle.clone()
    }

    /// Makes the journal's history come before the new items. It fails once an item has been asked for.
    pub fn replay(mut self) -> Result<Self> {
        self.stage = Stage::Reading(self.attach(ConsumeOptions { replay: true, ..Default::default() })?);
        Ok(self)
    }

    pub(super) fn attach(&self, options: ConsumeOptions) -> Result<Reader> {
        Reader::attach(&self.handle.line, options)
    }

    fn poll_item(&mut self, cx: &Context) -> Poll<Option<Result<I>>> {
        let line = &self.handle.line;
        loop {
            let failure = match &mut self.stage {
                Stage::Unread => match Reader::attach(line, ConsumeOptions::default()) {
                    Ok(reader) => {
                        self.stage = Stage::Reading(reader);
                        continue;
                    }
                    Err(error) => Some(error),
                },
                Stage::Reading(reader) => {
                    match ready!(reader.poll(cx, |_| {})).and_then(|next| next.map(I::read).transpose()) {
                        Ok(Some(item)) => return Poll::Ready(Some(Ok(item))),
                        Ok(None) => None,
                        Err(error) => Some(error),
                    }
                }
                Stage::Closing(failure) => {
                    line.mailbox.listen(cx.waker());
                    let ending = line.mailbox.ending().or_else(|| line.link.failure().cloned().map(Err));
                    let Some(ending) = ending else { return Poll::Pending };
                    let error = failure.take().or(ending.err());
                    self.stage = Stage::Ended;
                    return Poll::Ready(error.map(Err));
                }
                Stage::Ended => return Poll::Ready(None),
            };
            let refusal = line.begin_close(CloseOptions::default(), true).err();
            self.stage = Stage::Closing(failure.or(refusal));
        }
    }
}

impl<I: StreamItem> Stream for Subscription<I> {
    type Item = Result<I>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Result<I>>> {
        self.get_mut().poll_item(cx)
    }
}

impl<I: StreamItem> FusedStream for Subscription<I> {
    fn is_terminated(&self) -> bool {
        matches!(self.stage, Stage::Ended)
    }
}

impl<I> Deref for Subscription<I> {
    type Target = SubscriptionHandle<I>;

    fn deref(&self) -> &SubscriptionHandle<I> {
        &self.handle
    }
}

impl<I> Drop for Subscription<I> {
    fn drop(&mut self) {
        // Any handlers are being dropped too, so there is nothing to wait for.
        _ = self.handle.line.begin_close(CloseOptions { drain_ms: Some(0) }, false);
    }
}

impl<I> std::fmt::Debug for Subscription<I> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.handle.fmt(formatter)
    }
}
