//! What the host has to tell one subscription's consumer.

use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;

use futures_util::task::AtomicWaker;
use tokio::sync::watch;

use crate::Result;

#[derive(Default)]
pub(crate) struct Mailbox {
    consumer: AtomicWaker,
    is_interrupted: AtomicBool,
    is_yielding: AtomicBool,
    /// How the subscription's close ended.
    ending: watch::Sender<Option<Result<()>>>,
}

impl Mailbox {
    pub fn listen(&self, consumer: &Waker) {
        self.consumer.register(consumer);
    }

    pub fn wake(&self) {
        self.consumer.wake();
    }

    pub fn interrupt(&self) {
        self.is_interrupted.store(true, Ordering::SeqCst);
        self.wake();
    }

    /// Whether running handlers must give up.
    pub fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::SeqCst)
    }

    pub fn set_yielding(&self, is_yielding: bool) {
        self.is_yielding.store(is_yielding, Ordering::SeqCst);
    }

    /// Whether the consumer must let the platform's other work run first.
    pub fn is_yielding(&self) -> bool {
        self.is_yielding.load(Ordering::SeqCst)
    }

    /// Returns false if it had ended already.
    pub fn end(&self, result: Result<()>) -> bool {
        let is_first = self.ending.send_if_modified(|ending| {
            let is_first = ending.is_none();
            ending.get_or_insert(result);
            is_first
        });
        self.interrupt();
        is_first
    }

    pub fn ending(&self) -> Option<Result<()>> {
        self.ending.borrow().clone()
    }

    pub async fn ended(&self) -> Result<()> {
        // The sender is in `self`, so the wait cannot fail.
        _ = self.ending.subscribe().wait_for(Option::is_some).await;
        self.ending().unwrap_or(Ok(()))
    }
}
