//! The one way into a client's engine, from its start to its end.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::{Arc, OnceLock};

use futures_util::future::{Either, select};
use restitch_core::protocol::Protocol;
use restitch_core::{
    Asked, ClientRequest, CloseOptions, Driver, Engine, Error, ErrorCode, Input, Request, RequestId,
    Response, Stats, SubId,
};
use tokio::sync::{Notify, oneshot};

use super::actions::Alarm;
use super::{ClientHost, Setup, Waiter, unexpected};
use crate::Result;
use crate::callback::describe_panic;
use crate::platform::{self, Runtime};

type Submit = fn(&Driver<ClientHost>, ClientRequest, Option<Waiter>) -> Result<Asked>;

pub(crate) struct Link {
    driver: Driver<ClientHost>,
    /// Makes a request under the client's protocol, so that a link's type need not name it.
    submit: Submit,
    /// Why the app can no longer use the client: its runtime has gone, or the engine has panicked.
    failure: OnceLock<Error>,
    failed: Notify,
    has_panicked: OnceLock<()>,
}

/// A request of either kind.
pub(crate) trait Submittable {
    fn submit(self, link: &Link, waiter: Option<Waiter>) -> Result<Asked>;
}

impl Submittable for ClientRequest {
    fn submit(self, link: &Link, waiter: Option<Waiter>) -> Result<Asked> {
        (link.submit)(&link.driver, self, waiter)
    }
}

impl<P: Protocol> Submittable for Request<P> {
    fn submit(self, link: &Link, waiter: Option<Waiter>) -> Result<Asked> {
        link.driver.request(self, waiter)
    }
}

impl Link {
    pub fn start<P: Protocol>(mut setup: Setup, own: P::Options) -> Result<Owner> {
        let runtime = Runtime::current()?;
        setup.options.has_credentials = setup.functions.credentials.is_some();
        setup.options.log_errors = setup.functions.on_error.is_none();
        setup.options.has_log = setup.functions.log.is_some();
        let engine = Engine::new::<P>(runtime.now(), platform::seed(), &setup.options, own)?;
        let link = Arc::new_cyclic(|link| Self {
            driver: Driver::new(engine, ClientHost::new(link.clone(), runtime, setup)),
            submit: |driver, request, waiter| driver.request(Request::<P>::Client(request), waiter),
            failure: OnceLock::new(),
            failed: Notify::new(),
            has_panicked: OnceLock::new(),
        });
        link.host().runtime().spawn(Timer(Arc::clone(&link)).run());
        link.handle(Input::Timer);
        Ok(Owner(link))
    }

    pub fn host(&self) -> &ClientHost {
        self.driver.host()
    }

    pub fn failure(&self) -> Option<&Error> {
        self.failure.get()
    }

    /// Turns a panic into an error for everyone who waits. The engine is never entered again after one.
    pub fn enter<T>(&self, call: impl FnOnce(&Driver<ClientHost>) -> T) -> Result<T> {
        if let Some(error) = self.has_panicked.get().and(self.failure()) {
            return Err(error.clone());
        }
        catch_unwind(AssertUnwindSafe(|| call(&self.driver))).map_err(|panic| {
            let what = "the client has closed after a bug in restitch";
            let error = self.fail(Error::because(ErrorCode::HostFailed, what, &describe_panic(&*panic)));
            if self.has_panicked.set(()).is_ok() {
                self.host().report(error.clone());
                self.host().end();
            }
            error
        })
    }

    /// Like `enter`, for what the app asks.
    pub fn enter_for_app<T>(&self, call: impl FnOnce(&Driver<ClientHost>) -> Result<T>) -> Result<T> {
        self.failure().map_or_else(|| self.enter(call)?, |error| Err(error.clone()))
    }

    fn fail(&self, error: Error) -> Error {
        let error = self.failure.get_or_init(|| error);
        self.host().announce_failure(error);
        self.failed.notify_waiters();
        error.clone()
    }

    pub fn handle(&self, input: Input) {
        _ = self.enter(|driver| driver.handle(input));
    }

    pub fn submit(&self, request: impl Submittable, waiter: Option<Waiter>) -> Result<Asked> {
        self.enter_for_app(|_| request.submit(self, waiter))
    }

    /// Makes a request that is answered at once.
    pub fn ask(&self, request: impl Submittable) -> Result<Response> {
        match self.submit(request, None)? {
            Asked::Answered(response) => Ok(response),
            Asked::Waiting(_) => Err(unexpected()),
        }
    }

    /// Makes a request, and cancels it if the future is dropped.
    pub async fn call(&self, request: impl Submittable) -> Result<Response> {
        let (sender, answer) = oneshot::channel();
        let request = match self.submit(request, Some(Box::new(|_, result| _ = sender.send(result))))? {
            Asked::Answered(response) => return Ok(response),
            Asked::Waiting(request) => request,
        };
        let mut unanswered = Unanswered { link: self, request: Some(request) };
        let result = self.unless_failed(async { answer.await.map_err(|_| Error::closed())? }).await;
        unanswered.request = None;
        result
    }

    /// Waits for something that will never come if the client fails.
    pub async fn unless_failed<T>(&self, waiting: impl Future<Output = Result<T>>) -> Result<T> {
        let failing = async {
            loop {
                let failed = self.failed.notified();
                match self.failure() {
                    Some(error) => return Err(error.clone()),
                    None => failed.await,
                }
            }
        };
        select(pin!(waiting), pin!(failing)).await.factor_first().0
    }

    pub fn stats(&self, sub: Option<SubId>) -> Result<Stats> {
        match self.ask(ClientRequest::Stats { sub })? {
            Response::Stats(stats) => Ok(stats),
            _ => Err(unexpected()),
        }
    }

    /// Closes the client. Dropping the future does not stop that.
    pub async fn close(&self, options: CloseOptions) -> Result<()> {
        let (sender, answer) = oneshot::channel();
        self.begin_close(options, sender)?;
        self.unless_failed(async { answer.await.map_err(|_| Error::closed())? }).await
    }

    /// Begins a close whose failure is reported, since nobody waits for it.
    pub fn close_unwatched(&self, options: CloseOptions) -> Result<()> {
        self.begin_close(options, oneshot::channel().0)
    }

    fn begin_close(&self, options: CloseOptions, sender: oneshot::Sender<Result<()>>) -> Result<()> {
        if self.host().has_ended() {
            _ = sender.send(self.failure().cloned().map_or(Ok(()), Err));
            return Ok(());
        }
        let waiter: Waiter = Box::new(|host, result| {
            if let Some(error) = result.as_ref().err().filter(|_| sender.is_closed()) {
                host.report(error.clone());
            }
            host.end();
            _ = sender.send(result.map(drop));
        });
        self.enter(|_| ClientRequest::Close(options).submit(self, Some(waiter)))??;
        self.host().calls().begin_close();
        Ok(())
    }
}

/// Cancels a request when it is dropped.
struct Unanswered<'a> {
    link: &'a Link,
    request: Option<RequestId>,
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        if let Some(request) = self.request {
            _ = self.link.ask(ClientRequest::Cancel { request });
        }
    }
}

/// The app's hold on a client. Dropping it closes the client.
pub(crate) struct Owner(Arc<Link>);

impl Owner {
    pub fn link(&self) -> &Arc<Link> {
        &self.0
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        _ = self.0.close_unwatched(CloseOptions::default());
    }
}

/// The task that lasts as long as the client. If it is dropped sooner, the runtime has shut down.
struct Timer(Arc<Link>);

impl Timer {
    async fn run(self) {
        let (link, mut alarms) = (&self.0, self.0.host().watch_alarm());
        let _device = platform::watch_device(link);
        loop {
            let alarm = *alarms.borrow_and_update();
            let mut changed = pin!(alarms.changed());
            match alarm {
                Alarm::Ended => return,
                Alarm::Unset => {}
                Alarm::At(at) => {
                    match select(&mut changed, pin!(link.host().runtime().sleep_until(at))).await {
                        Either::Left(_) => continue,
                        Either::Right(_) => link.handle(Input::Timer),
                    }
                }
            }
            _ = changed.await;
        }
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        if !self.0.host().has_ended() {
            self.0.fail(Error::new(ErrorCode::HostFailed, "the client's tokio runtime has shut down"));
            // A built-in store needs no task, so it still gets the last commit.
            _ = self.0.close_unwatched(CloseOptions { drain_ms: Some(0) });
        }
    }
}
