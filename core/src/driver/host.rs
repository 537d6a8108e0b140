//! What a platform lends to restitch.

use crate::api::{Action, Now, Response, Result, SubId, Token};
use crate::engine::Engine;

/// Except where a method says so, the driver never holds a lock while it calls these, and never
/// performs or answers two things at once, so they may call straight back into the driver.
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

    /// An item has been started. A host may let its consumer go on from there to the events that it holds.
    /// It runs under the driver's lock.
    fn started(&self, _sub: SubId, _token: Token) {}

    /// Steps the engine as far as such a consumer has come, before a change that concerns this
    /// subscription or any. It runs under the driver's lock.
    fn catch_up(&self, _engine: &mut Engine, _now: Now, _sub: Option<SubId>) {}

    /// In place of [`Host::catch_up`] before a batch of frames, beside which a consumer may go on.
    fn catch_up_for_frames(&self, _engine: &mut Engine, _now: Now) {}
}
