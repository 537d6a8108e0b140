//! One subscription's way into its client, which its consumer, its items and its handles share.

use std::cell::Cell;
use std::sync::{Arc, OnceLock};

use restitch_core::{
    Asked, ClientRequest, CloseOptions, ErrorCode, Outcome, Phase, Response, SubId, SubscriptionStatus, Token,
};

use crate::Result;
use crate::host::{ClientHost, Link, Mailbox};

thread_local! {
    /// The client and the subscription whose handlers this thread is polling.
    static RUNNING: Cell<Option<(*const Link, SubId)>> = const { Cell::new(None) };
}

/// Whether the caller is a handler of this subscription, or of any of the client's. Such a caller
/// must not wait for something that waits for it.
pub(crate) fn is_in_handler(link: &Arc<Link>, sub: Option<SubId>) -> bool {
    RUNNING.get().is_some_and(|(of, id)| of == Arc::as_ptr(link) && sub.is_none_or(|sub| sub == id))
}

pub(crate) struct Line {
    pub link: Arc<Link>,
    pub id: SubId,
    pub mailbox: Arc<Mailbox>,
    /// The status that it had failed with, which the core forgets at the close.
    failed: OnceLock<SubscriptionStatus>,
}

impl Line {
    pub fn open(link: &Arc<Link>, id: SubId) -> Result<Self> {
        Ok(Self {
            link: Arc::clone(link),
            id,
            mailbox: link.host().open_mailbox(id)?,
            failed: OnceLock::new(),
        })
    }

    pub fn as_handler<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<(*const Link, SubId)>);

        impl Drop for Restore {
            fn drop(&mut self) {
                RUNNING.set(self.0);
            }
        }

        let _restore = Restore(RUNNING.replace(Some((Arc::as_ptr(&self.link), self.id))));
        work()
    }

    /// After its end, its id may belong to a later reader of the results.
    pub fn has_ended(&self) -> bool {
        self.mailbox.ending().is_some()
    }

    pub fn status(&self) -> SubscriptionStatus {
        self.read_status(self.link.ask(ClientRequest::SubscriptionStatus { sub: self.id, after: None })).0
    }

    /// The status once its version is not this one, with its own version unless it is the last.
    pub async fn status_after(&self, after: Option<u32>) -> (SubscriptionStatus, Option<u32>) {
        self.read_status(self.link.call(ClientRequest::SubscriptionStatus { sub: self.id, after }).await)
    }

    fn read_status(&self, answer: Result<Response>) -> (SubscriptionStatus, Option<u32>) {
        let closed = || SubscriptionStatus { phase: Phase::Closed, ..SubscriptionStatus::default() };
        match answer {
            Ok(Response::Status(it)) if it.status.phase != Phase::Closed => (it.status, Some(it.version)),
            _ => (self.failed.get().cloned().unwrap_or_else(closed), None),
        }
    }

    pub fn settle(&self, token: Token, outcome: &Outcome) {
        if !self.has_ended() {
            _ = self.link.enter(|driver| driver.settle(self.id, token, outcome));
            self.mailbox.wake();
        }
    }

    /// The mailbox learns how the close ends. If nobody will look there, a failure is reported.
    pub fn begin_close(&self, options: CloseOptions, is_watched: bool) -> Result<()> {
        if self.has_ended() {
            return Ok(());
        }
        if let status @ SubscriptionStatus { phase: Phase::Failed, .. } = self.status() {
            _ = self.failed.set(status);
        }
        let (sub, mailbox) = (self.id, Arc::clone(&self.mailbox));
        let end = move |host: &ClientHost, result: Result<()>| {
            host.remove_mailbox(sub, &mailbox);
            if let (true, false, Err(error)) = (mailbox.end(result.clone()), is_watched, result) {
                host.report(error);
            }
        };
        let later = end.clone();
        let waiter = Box::new(move |host: &ClientHost, result: Result<_>| later(host, result.map(drop)));
        match self.link.submit(ClientRequest::Unsubscribe { sub, options }, Some(waiter)) {
            Ok(Asked::Waiting(_)) => {}
            Ok(Asked::Answered(_)) => end(self.link.host(), Ok(())),
            Err(error) if error.code == ErrorCode::InvalidArgument => return Err(error),
            Err(error) => _ = self.mailbox.end(Err(error)),
        }
        Ok(())
    }

    pub async fn close(&self, options: CloseOptions) -> Result<()> {
        self.begin_close(options, true)?;
        self.link.unless_failed(self.mailbox.ended()).await
    }
}
