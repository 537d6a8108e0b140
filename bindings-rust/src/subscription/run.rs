//! Runs a handler for each item that the core releases.

use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use restitch_core::{CloseOptions, ConsumeOptions, Offer, Outcome, Token};

use super::line::Line;
use super::reader::Reader;
use super::stream::Subscription;
use crate::callback::{catching, catching_async};
use crate::item::Receipt;
use crate::platform::{ChoiceFn, KeyFn};
use crate::{BoxError, MaybeSend, Result, StreamItem};

/// What to do about an item whose handler has failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ErrorChoice {
    /// Let the running handlers finish. After a delay, start again from the first unacknowledged item.
    #[default]
    Replay,
    /// Run this item again after a delay. Meanwhile it holds up only its own key.
    Retry,
    /// Discard the item and go on.
    Skip,
    /// Fail the subscription, and leave the item unacknowledged.
    Stop,
}

/// How [`Subscription::run_with`] runs its handler.
pub struct RunOptions<I: StreamItem> {
    consume: ConsumeOptions,
    key: Option<Box<KeyFn<I::Keyed>>>,
    on_error: Option<Box<ChoiceFn<I>>>,
}

impl<I: StreamItem> Default for RunOptions<I> {
    fn default() -> Self {
        Self { consume: ConsumeOptions { run: true, ..Default::default() }, key: None, on_error: None }
    }
}

impl<I: StreamItem> RunOptions<I> {
    /// One handler at a time, with [`ErrorChoice::Replay`] after a failure.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// How many handlers may run at once.
        concurrency(count: u64) => consume.concurrency = Some(count);
        /// How often the handler may fail on one item before the subscription fails.
        max_attempts(count: u64) => consume.max_attempts = Some(count);
        /// Events with the same key run in order, one at a time. An error fails the item, as its handler would.
        key(key: impl FnMut(&I::Keyed) -> Result<String, BoxError> + MaybeSend + 'static) =>
            key = Some(Box::new(key));
        /// Decides what happens when the handler returns an error or panics.
        on_error(choose: impl FnMut(&BoxError, &I) -> ErrorChoice + MaybeSend + 'static) =>
            on_error = Some(Box::new(choose));
    }
}

impl<I: StreamItem> Subscription<I> {
    /// Calls the handler for each item, and acknowledges the item when it returns `Ok`.
    ///
    /// This returns once the subscription has closed and committed, or with the error that failed it.
    /// Dropping the future drops the running handlers and closes the subscription.
    pub async fn run<F>(self, handler: impl FnMut(I) -> F) -> Result<()>
    where
        F: Future<Output = Result<(), BoxError>>,
    {
        self.run_with(RunOptions::new(), handler).await
    }

    /// Like [`run`](Self::run), with several handlers at once or a choice of what follows a failure.
    ///
    /// The handlers take turns within this future. To use more threads, let a handler await a task.
    pub async fn run_with<F>(self, options: RunOptions<I>, mut handler: impl FnMut(I) -> F) -> Result<()>
    where
        F: Future<Output = Result<(), BoxError>>,
    {
        let line = Arc::clone(&self.line);
        let outcome = match self.attach(options.consume.clone()) {
            Ok(reader) => {
                let mut run = Run::new(&line, reader, options);
                let mut running = FuturesUnordered::new();
                let mut start = |token: Token, item: Result<I, BoxError>| {
                    let started = item.and_then(|item| catching(|| handler(item)));
                    async move { (token, async { catching_async(started?).await? }.await) }
                };
                poll_fn(|cx| run.poll(cx, &mut running, &mut start)).await
            }
            Err(error) => Err(error),
        };
        let closed = line.close(CloseOptions::default()).await;
        outcome.and(closed)
    }
}

struct Run<'a, I: StreamItem> {
    line: &'a Arc<Line>,
    reader: Reader,
    options: RunOptions<I>,
    /// The items whose handlers are running.
    started: HashMap<Token, Receipt>,
    key_errors: HashMap<Token, BoxError>,
    /// Set once no more items will come.
    ending: Option<Result<()>>,
}

impl<'a, I: StreamItem> Run<'a, I> {
    fn new(line: &'a Arc<Line>, reader: Reader, options: RunOptions<I>) -> Self {
        Self { line, reader, options, started: HashMap::new(), key_errors: HashMap::new(), ending: None }
    }

    fn poll<H: Future<Output = (Token, Result<(), BoxError>)>>(
        &mut self,
        cx: &mut Context,
        running: &mut FuturesUnordered<H>,
        start: &mut impl FnMut(Token, Result<I, BoxError>) -> H,
    ) -> Poll<Result<()>> {
        let line = self.line;
        line.mailbox.listen(cx.waker());
        loop {
            while let Poll::Ready(Some((token, result))) = line.as_handler(|| running.poll_next_unpin(cx)) {
                self.settle(token, result);
            }
            if line.mailbox.is_interrupted() {
                running.clear();
                let outcome = Outcome::Replay(String::from("it was cancelled"));
                self.started.drain().for_each(|(_, receipt)| receipt.settle(&outcome));
            }
            if self.ending.is_some() {
                return self.ending.take_if(|_| running.is_empty()).map_or(Poll::Pending, Poll::Ready);
            }
            match std::task::ready!(self.poll_reader(cx)) {
                Ok(Some(receipt)) => {
                    let token = receipt.offer.token;
                    let item = match self.key_errors.remove(&token) {
                        Some(error) => Err(error),
                        None => I::read(receipt.clone()).map_err(BoxError::from),
                    };
                    self.started.insert(token, receipt);
                    running.push(line.as_handler(|| start(token, item)));
                }
                ending => self.ending = Some(ending.map(drop)),
            }
        }
    }

    fn poll_reader(&mut self, cx: &Context) -> Poll<Result<Option<Receipt>>> {
        let Self { line, reader, options, key_errors, .. } = self;
        reader.poll(cx, |offer: &Offer| {
            let Some(key_of) = &mut options.key else { return };
            let Ok(item) = I::read(Receipt { offer: offer.clone(), line: Arc::clone(line) }) else { return };
            let Some(event) = item.keyed() else { return };
            match catching(|| key_of(event)).and_then(|key| key) {
                Ok(key) => {
                    key_errors.remove(&offer.token);
                    _ = line.link.enter(|driver| driver.set_key(line.id, offer.token, &key));
                }
                Err(error) => _ = key_errors.insert(offer.token, error),
            }
        })
    }

    fn settle(&mut self, token: Token, result: Result<(), BoxError>) {
        let Some(receipt) = self.started.remove(&token) else { return };
        let Err(error) = result else { return receipt.settle(&Outcome::Ack) };
        let choice = match (&mut self.options.on_error, I::read(receipt.clone())) {
            (Some(choose), Ok(item)) => catching(|| choose(&error, &item)),
            _ => Ok(ErrorChoice::default()),
        };
        receipt.settle(&match choice {
            Ok(ErrorChoice::Replay) => Outcome::Replay(error.to_string()),
            Ok(ErrorChoice::Retry) => Outcome::Retry(error.to_string()),
            Ok(ErrorChoice::Skip) => Outcome::Discard,
            Ok(ErrorChoice::Stop) => Outcome::Stop(error.to_string()),
            Err(panic) => Outcome::Stop(format!("on_error {panic}")),
        });
    }
}
