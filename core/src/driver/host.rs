//! What a platform lends to restitch.

use crate::api::{Action, Now, Response, Result};

/// The driver never holds a lock while it calls these, and never performs or answers two things at
/// once, so they may call straight back into the driver.
pub trait Host {
    /// Whoever waits for a request's answer, such as a promise or a channel.
    type Waiter;

    /// Reads both clocks.
    fn now(&self) -> Now;

    /// Does one thing, without blocking. It never gets [`Action::Check`] or [`Action::Done`].
    fn perform(&self, action: Action);

    /// Gives a request that had no answer at once its answer.
    fn answer(&self, waiter: Self::Waiter, result: Result<Response>);

    /// Asks for a call to [`Driver::run_checks`](crate::Driver::run_checks) soon, after waiting I/O has had its turn.
    fn defer(&self);
}
