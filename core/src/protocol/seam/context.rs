//! All that a protocol may touch.

use std::sync::Arc;

use fastrand::Rng;

use super::link_handle::LinkHandle;
use super::sub_handle::SubHandle;
use super::write_handle::WriteHandle;
use crate::api::{
    Action, Call, CallId, Check, ConnectionState, Error, ErrorCode, Function, LogEntry, Now, RequestId,
    Response, Result, Stats, SubId,
};
use crate::collections::Table;
use crate::connection::{Link, LinkOptions, Links};
use crate::delivery::Subscription;
use crate::outbox::{Outbox, Write};
use crate::runtime::{Io, LinkId, Owner, Part, Secrets, Settings, WriteId};

/// The engine owns these, and lends them to its protocol only behind a [`Context`].
pub(crate) struct Mechanisms {
    pub io: Io,
    pub links: Links,
    pub subs: Table<Subscription>,
    pub outbox: Option<Outbox>,
    /// The figures that belong to no open subscription.
    pub stats: Stats,
}

/// A protocol's handle on the engine. Whatever it changes wakes those whom the change concerns.
pub struct Context<'a> {
    lent: &'a mut Mechanisms,
}

impl<'a> Context<'a> {
    pub(crate) fn new(lent: &'a mut Mechanisms) -> Self {
        Self { lent }
    }

    /// The same context, for a struct that holds it for a shorter time.
    pub(crate) fn reborrow(&mut self) -> Context<'_> {
        Context { lent: self.lent }
    }

    /// The time of the input that is being handled.
    pub fn now(&self) -> Now {
        self.lent.io.now()
    }

    /// The monotonic time that lies this far ahead.
    pub fn after(&self, delay_ms: u64) -> u64 {
        self.now().after(delay_ms)
    }

    /// Whether a monotonic time has come. If not, the part that is awake is woken again by then.
    ///
    /// A part's timer is set anew each time it runs, so it must ask about every deadline that it has.
    pub fn due(&mut self, name: &'static str, at: u64) -> bool {
        self.lent.io.due(name, at)
    }

    /// Sends the part an [`Event::Woke`](super::Event::Woke) before the engine returns to the host.
    pub fn wake(&mut self, part: Part) {
        self.lent.io.wake(Owner::Part(part));
    }

    pub(crate) fn settings(&self) -> &Settings {
        self.lent.io.settings()
    }

    pub(crate) fn random(&mut self) -> &mut Rng {
        self.lent.io.random()
    }

    /// The wait after so many failures in a row.
    pub fn backoff_ms(&mut self, failures: u32) -> u64 {
        self.lent.io.backoff_ms(failures)
    }

    /// A number that this client has not used.
    pub fn fresh_id(&mut self) -> u32 {
        self.lent.io.fresh_id()
    }

    /// Answers a request that had no answer at once.
    pub fn answer(&mut self, request: RequestId, result: Result<Response>) {
        self.lent.io.answer(request, result);
    }

    /// Tells the app of a problem that the client carries on from.
    pub fn report(&mut self, error: Error) {
        self.lent.io.report(error);
    }

    /// Adds to the app's log. The entry is made only if there is one.
    pub fn log(&mut self, entry: impl FnOnce() -> LogEntry) {
        self.lent.io.log(entry);
    }

    pub(crate) fn secrets(&mut self) -> &mut Secrets {
        self.lent.io.secrets()
    }

    /// Says that the [footings](super::Protocol::footings) of any subscription may have changed.
    pub fn review_footings(&mut self) {
        self.lent.io.wake(Owner::Diagnosis);
    }

    /// Counts and reports a frame that cannot be used.
    pub fn bad_frame(&mut self, server: &str, cause: &str) {
        self.lent.stats.bad_frames += 1;
        self.report(Error::because(ErrorCode::BadFrame, "a frame was ignored", cause).at(server));
    }

    /// Counts and reports a frame that is larger than `maxFrameBytes`.
    pub fn oversized_frame(&mut self, server: &str) {
        self.lent.stats.bad_frames += 1;
        let limit = self.settings().max_frame_bytes;
        let message = format!("a frame was refused: it is larger than maxFrameBytes ({limit})");
        self.report(Error::new(ErrorCode::FrameTooLarge, &message).at(server));
    }

    /// Counts and reports an event that is malformed or wrongly signed.
    pub fn bad_event(&mut self, server: &str, cause: &str) {
        self.lent.stats.bad_events += 1;
        self.report(Error::because(ErrorCode::BadEvent, "an event was ignored", cause).at(server));
    }

    /// Counts a page for a subscription, or for the client if the reader is a query.
    pub fn count_page(&mut self, reader: SubId, is_shared: bool) {
        let stats = self.lent.subs.get_mut(reader).map_or(&mut self.lent.stats, Subscription::counters);
        *(if is_shared { &mut stats.pages_shared } else { &mut stats.pages_read }) += 1;
    }

    /// Starts one of the host's functions. The answer comes as an [`Event::Reply`](super::Event::Reply).
    pub fn call(&mut self, part: Part, function: Function) -> CallId {
        self.lent.io.call(Owner::Part(part), Call::Function(function))
    }

    /// Ends a call, whose answer then never comes.
    pub fn abort(&mut self, call: CallId) {
        self.lent.io.abort(call);
    }

    /// Starts signature checks. The verdicts come as an [`Event::Checked`](super::Event::Checked).
    pub fn check(&mut self, part: Part, check: Box<dyn Check>) {
        let call = self.lent.io.expect(Owner::Part(part));
        self.lent.io.act(Action::Check { call, check });
    }

    /// Adds a connection to a server, which dials by itself from now on.
    pub fn add_link(&mut self, server: Arc<str>, options: LinkOptions) -> LinkId {
        self.lent.links.add(&mut self.lent.io, server, options)
    }

    /// Hangs a connection up for good.
    pub fn remove_link(&mut self, link: LinkId) {
        self.lent.links.remove(&mut self.lent.io, link);
    }

    /// What may be done to one link.
    pub fn link(&mut self, link: LinkId) -> LinkHandle<'_> {
        LinkHandle::new(&mut self.lent.io, self.lent.links.get_mut(link))
    }

    pub(crate) fn view_link(&self, link: LinkId) -> Option<&Link> {
        self.lent.links.get(link)
    }

    /// The state of the healthiest link.
    pub fn connection_state(&self) -> ConnectionState {
        self.lent.links.state()
    }

    /// Whether the app has paused the client.
    pub fn is_paused(&self) -> bool {
        self.lent.links.is_paused()
    }

    /// Whether a server may have events that are not in the subscription's buffer yet.
    pub fn is_behind(&self, sub: SubId) -> bool {
        self.lent.subs.get(sub).is_some_and(Subscription::is_behind)
    }

    /// What may be done to one subscription.
    pub fn sub(&mut self, sub: SubId) -> SubHandle<'_> {
        SubHandle::new(&mut self.lent.io, self.lent.subs.get_mut(sub))
    }

    /// For a link that serves one subscription: pauses its reads as the buffer fills, and disconnects once that is full.
    /// An [`Event::Flow`](super::Event::Flow) follows when there is room again.
    pub fn slow_down_for(&mut self, sub: SubId, link: LinkId) {
        // A paused event stream's bytes can wait unparsed, while a message must be taken as it comes.
        let can_wait = self.view_link(link).is_some_and(|link| link.is_event_stream() && link.can_pause());
        match self.lent.subs.get(sub) {
            Some(sub) if sub.is_full() && !can_wait => self.link(link).suspend(),
            Some(sub) if sub.is_nearly_full() => self.link(link).pause_reads(),
            _ => return,
        }
        self.sub(sub).wants_more();
    }

    /// Gives the client an outbox. A protocol that has writes calls it once, as it is made.
    pub fn enable_writes(&mut self, protocol: &'static str) {
        self.lent.outbox = Some(Outbox::new(&mut self.lent.io, protocol));
    }

    /// Fails if one more write, beside so many that are about to be added, would pass the limit.
    pub fn check_room_for_write(&self, coming: usize) -> Result<()> {
        self.lent.outbox.as_ref().ok_or_else(Error::closed)?.check_room(&self.lent.io, coming)
    }

    /// Takes a write on. `body` is the JSON that the protocol needs to send it, also in a later run.
    pub fn add_write(
        &mut self,
        caller: RequestId,
        id: String,
        body: String,
        is_stored: bool,
    ) -> Result<WriteId> {
        self.lent.outbox.as_mut().ok_or_else(Error::closed)?.add(
            &mut self.lent.io,
            caller,
            id,
            body,
            is_stored,
        )
    }

    /// What may be done to one write.
    pub fn write(&mut self, write: WriteId) -> WriteHandle<'_> {
        WriteHandle::new(&mut self.lent.io, self.lent.outbox.as_mut(), write)
    }

    /// A write that has no result yet.
    pub(crate) fn view_write(&self, write: WriteId) -> Option<&Write> {
        self.lent.outbox.as_ref()?.get(write)
    }

    /// The write that this request is waiting for.
    pub fn write_of(&self, request: RequestId) -> Option<WriteId> {
        self.lent.outbox.as_ref()?.of_caller(request)
    }
}
