//! What every protocol's client can do.

use std::marker::PhantomData;
use std::sync::Arc;

use futures_util::{Stream, stream};
use restitch_core::protocol::Protocol;
use restitch_core::{
    ClientRequest, CloseOptions, ConnectionState, Input, Request, Response, Signal, Stats, Status,
};

use crate::host::{Link, Owner, unexpected};
use crate::subscription::is_in_handler;
use crate::{ClientOptions, MaybeSend, Result, StreamItem, SubscribeOptions, Subscription};

/// The connections to a set of servers. Each protocol's module has an alias of this name, and a
/// `connect` that makes one.
///
/// A clone is the same client. It closes when its clones and its subscriptions have all been dropped.
pub struct Client<P> {
    pub(crate) owner: Arc<Owner>,
    protocol: PhantomData<fn() -> P>,
}

impl<P: Protocol> Client<P> {
    pub(crate) fn connect(options: ClientOptions<P>) -> Result<Self> {
        let owner = Link::start::<P>(options.setup, options.own)?;
        Ok(Self { owner: Arc::new(owner), protocol: PhantomData })
    }

    pub(crate) fn link(&self) -> &Arc<Link> {
        self.owner.link()
    }

    pub(crate) fn open<I: StreamItem>(
        &self,
        filter: P::Filter,
        options: SubscribeOptions<P>,
    ) -> Result<Subscription<I>> {
        let request = Request::<P>::Subscribe { filter, options: options.common, own: options.own };
        match self.link().ask(request)? {
            Response::Subscribed(id) => Subscription::new(&self.owner, id),
            _ => Err(unexpected()),
        }
    }

    /// The status now.
    pub fn status(&self) -> Status {
        self.link().host().watch_status().borrow().clone()
    }

    /// The status now and after each change, up to the close. A slow reader gets only the latest.
    pub fn status_changes(&self) -> impl Stream<Item = Status> + Unpin + MaybeSend + use<P> {
        let mut statuses = self.link().host().watch_status();
        statuses.mark_changed();
        Box::pin(stream::unfold(Some(statuses), |statuses| async {
            let mut statuses = statuses?;
            statuses.changed().await.ok()?;
            let status = statuses.borrow_and_update().clone();
            let rest = (status.state != ConnectionState::Closed).then_some(statuses);
            Some((status, rest))
        }))
    }

    /// The figures of the whole client.
    pub fn stats(&self) -> Result<Stats> {
        self.link().stats(None)
    }

    /// Waits until one server is connected. It fails if every server has failed for good.
    pub async fn connected(&self) -> Result<()> {
        self.link().call(ClientRequest::Connected).await.map(drop)
    }

    /// Disconnects and commits. The subscriptions stay open.
    pub async fn pause(&self) -> Result<()> {
        self.link().call(ClientRequest::Pause).await.map(drop)
    }

    /// Dials at once, also after a failure.
    pub fn resume(&self) -> Result<()> {
        self.link().ask(ClientRequest::Resume).map(drop)
    }

    /// Erases what is stored under a subscription's name.
    pub async fn forget(&self, name: impl Into<String>) -> Result<()> {
        self.link().call(ClientRequest::Forget { name: name.into() }).await.map(drop)
    }

    /// Tells of a change in the device. In a web page, the client watches for these itself.
    pub fn signal(&self, signal: Signal) {
        self.link().handle(Input::Signal(signal));
    }

    /// Closes every subscription and the sockets, and waits for the last commit.
    ///
    /// In one of the client's own handlers it returns at once, and the close waits for that handler.
    pub async fn close(&self) -> Result<()> {
        self.close_with(CloseOptions::default()).await
    }

    /// Like [`close`](Self::close), with a limit on how long running handlers may take.
    pub async fn close_with(&self, options: CloseOptions) -> Result<()> {
        let link = self.link();
        if is_in_handler(link, None) { link.close_unwatched(options) } else { link.close(options).await }
    }
}

impl<P> Clone for Client<P> {
    fn clone(&self) -> Self {
        Self { owner: Arc::clone(&self.owner), protocol: PhantomData }
    }
}

impl<P: Protocol> std::fmt::Debug for Client<P> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Client").field("state", &self.status().state).finish_non_exhaustive()
    }
}
