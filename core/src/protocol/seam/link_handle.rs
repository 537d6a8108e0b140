//! What a protocol may do to one link.

use std::sync::Arc;

use crate::api::Error;
use crate::connection::{DialOptions, Link};
use crate::runtime::Io;

/// One link. If that is gone, every method does nothing.
pub struct LinkHandle<'a> {
    io: &'a mut Io,
    link: Option<&'a mut Link>,
}

impl<'a> LinkHandle<'a> {
    pub(super) fn new(io: &'a mut Io, link: Option<&'a mut Link>) -> Self {
        Self { io, link }
    }

    fn with(self, act: impl FnOnce(&mut Link, &mut Io)) {
        if let Some(link) = self.link {
            act(link, self.io);
        }
    }

    /// Whether it has an open socket.
    pub fn is_open(&self) -> bool {
        self.link.as_ref().is_some_and(|link| link.open_socket().is_some())
    }

    /// Whether it has stopped reading, or disconnected, for a full buffer.
    pub fn is_throttled(&self) -> bool {
        self.link.as_ref().is_some_and(|link| link.is_throttled())
    }

    /// Why it has given up, if it has.
    pub fn failure(&self) -> Option<Error> {
        self.link.as_ref()?.failure().cloned()
    }

    /// Answers [`Event::Dial`](super::Event::Dial) with a URL, or with why there can be none.
    pub fn dial(self, url: Result<String, Error>) {
        self.dial_with(url.map(|url| (url, DialOptions::default())));
    }

    pub(crate) fn dial_with(self, dial: Result<(String, DialOptions), Error>) {
        self.with(|link, io| match dial {
            Ok((url, options)) => link.dial(io, url, options),
            Err(error) => link.fail(io, error),
        });
    }

    /// Sends a text message, if the socket is open.
    pub fn send(self, text: String) {
        self.with(|link, io| link.send(io, text));
    }

    /// Says that the live subscriptions are back, which makes the status `connected`.
    pub fn set_restored(self) {
        self.with(Link::set_restored);
    }

    /// Replaces a socket that has not failed, after a delay and with no backoff.
    pub fn cycle(self, delay_ms: u64) {
        self.with(|link, io| link.cycle(io, delay_ms));
    }

    /// Drops the socket for a fault, and backs off.
    pub fn reset(self, error: Error) {
        self.with(|link, io| link.reset(io, error));
    }

    /// Gives up, until the app calls `resume()`.
    pub fn fail(self, error: Error) {
        self.with(|link, io| link.fail(io, error));
    }

    /// Reports a problem on this server, and shows it in the status.
    pub fn note(self, error: Error) {
        self.with(|link, io| link.note(io, error));
    }

    /// Dials without waiting out the backoff, because the next dial will differ.
    pub fn hurry(self) {
        self.with(Link::hurry);
    }

    /// Makes the next dial go to another server.
    pub fn move_to(self, server: Arc<str>) {
        self.with(|link, io| link.move_to(io, server));
    }

    /// Says whether the server may rightly be silent, as while it waits for a signature.
    pub fn set_resting(self, is_resting: bool) {
        self.with(|link, io| link.set_resting(io, is_resting));
    }

    /// Lets a socket that cannot be probed be silent for longer than the watchdog allows.
    pub fn tolerate_silence(self, silence_ms: u64) {
        self.with(|link, io| link.limit_silence(io, silence_ms.max(io.settings().watchdog.silence_ms)));
    }

    /// Says that the server is never silent for longer than this.
    pub fn expect_life_within(self, silence_ms: u64) {
        self.with(|link, io| link.limit_silence(io, silence_ms));
    }

    /// Asks for an [`Event::Probe`](super::Event::Probe) at least this often, however busy the socket is.
    pub fn probe_every(self, interval_ms: u64) {
        self.with(|link, io| link.probe_every(io, interval_ms));
    }

    /// Sets the least wait between the end of a connection and the next dial.
    pub fn set_asked_delay(self, delay_ms: u64) {
        self.with(|link, _| link.set_asked_delay(delay_ms));
    }

    /// Stops reading, if the socket can.
    pub(super) fn pause_reads(self) {
        self.with(Link::pause_reads);
    }

    /// Disconnects until [`LinkHandle::read_on`].
    pub fn suspend(self) {
        self.with(Link::suspend);
    }

    /// Ends a pause in reading, or dials after a suspension.
    pub fn read_on(self) {
        self.with(Link::read_on);
    }
}
