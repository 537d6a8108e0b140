//! Requests that this library makes itself, from a thread that may block.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Weak};
use std::time::Duration;

use restitch_core::{Asked, Driver, Error, ErrorCode, Input, Response};

use crate::breakdown::guarded;
use crate::client::make_request;
use crate::error::NativeError;
use crate::foreign::NativeWaiter;
use crate::host::{NativeHost, Parts};
use crate::records::NativeRequest;

/// How often a wait looks at its deadline.
pub(crate) const LOOK_INTERVAL: Duration = Duration::from_millis(20);

/// It does not keep a client alive, not even while it waits.
#[derive(Clone)]
pub(crate) struct Asker(pub Weak<Driver<NativeHost>>);

struct Answers(Sender<Result<Response, Error>>);

impl NativeWaiter for Answers {
    fn done(&self, response: Response) -> Result<(), NativeError> {
        let _ = self.0.send(Ok(response));
        Ok(())
    }

    fn failed(&self, fault: Error) -> Result<(), NativeError> {
        let _ = self.0.send(Err(fault));
        Ok(())
    }
}

impl Asker {
    /// `None` once the client has closed.
    pub fn parts(&self) -> Option<Arc<Parts>> {
        self.0.upgrade()?.host().parts()
    }

    pub fn tell(&self, input: Input) {
        self.0.upgrade().inspect(|driver| _ = guarded(driver, |driver| driver.handle(input)));
    }

    fn begin(&self, request: NativeRequest, waiter: Option<Arc<dyn NativeWaiter>>) -> Result<Asked, Error> {
        make_request(&*self.0.upgrade().ok_or_else(Error::closed)?, request, waiter)
    }

    /// Waits for the answer.
    pub fn ask(&self, request: NativeRequest) -> Result<Response, Error> {
        self.ask_until(request, || false)
    }

    /// Once `is_late` it cancels the request, and gets `timeout`.
    pub fn ask_until(&self, request: NativeRequest, is_late: impl Fn() -> bool) -> Result<Response, Error> {
        let (sender, answers) = channel();
        let request = match self.begin(request, Some(Arc::new(Answers(sender))))? {
            Asked::Answered(response) => return Ok(response),
            Asked::Waiting(request) => request,
        };
        loop {
            match answers.recv_timeout(LOOK_INTERVAL) {
                Ok(answer) => return answer,
                Err(RecvTimeoutError::Disconnected) => return Err(Error::closed()),
                Err(RecvTimeoutError::Timeout) if is_late() => break,
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        self.begin(NativeRequest::Cancel { request }, None)?;
        Err(Error::new(ErrorCode::Timeout, "the deadline has passed"))
    }
}
