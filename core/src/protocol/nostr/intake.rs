//! A relay's messages, in order, each after its signature check.

use std::collections::VecDeque;
use std::sync::Arc;

use super::wire::{Event, Message, ReqId, Unreadable, Verification};
use crate::api::{Close, Now, SocketId};
use crate::json::Json;
use crate::protocol::seam::{Context, Frame};

/// Above this, checks are not keeping up. The connection is replaced, and holes cover the rest.
const MOST_WAITING: usize = 16_384;
const LEAST_BYTES: usize = 16 << 20;
/// A larger batch costs less for each event, and holds its first event back for longer.
const EVENTS_PER_CHECK: usize = 512;

pub(super) enum Inbound {
    Opened(SocketId),
    /// With how the socket ended, if that was a failure.
    Down(Option<Close>),
    Socket(Message),
    /// A row or the end of a page that came by HTTP, which says nothing about the socket.
    Fetched(Message),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Unchecked,
    Checking,
    Valid,
    Invalid,
    /// No one needs more of it than its id and date.
    Unneeded,
}

pub(super) struct Arrival {
    pub inbound: Inbound,
    pub at: Now,
    pub verdict: Verdict,
    bytes: usize,
}

impl Arrival {
    fn unchecked_event(&self) -> Option<(ReqId, &Arc<Event>)> {
        match &self.inbound {
            Inbound::Socket(Message::Event(id, event)) | Inbound::Fetched(Message::Event(id, event))
                if self.verdict == Verdict::Unchecked =>
            {
                Some((*id, event))
            }
            _ => None,
        }
    }
}

pub(super) enum Next {
    Ready(Arrival),
    /// These signatures must be checked first.
    Check(Verification),
    Nothing,
}

#[derive(Default)]
pub(super) struct Intake {
    waiting: VecDeque<Arrival>,
    bytes: usize,
    is_checking: bool,
    last_frame: Now,
}

impl Intake {
    /// Notes that a frame has come. Returns false if the connection must be replaced:
    /// after a sleep the frame may be old, and the relay may have dropped others since.
    pub fn may_go_on(&mut self, cx: &Context) -> bool {
        let silence = cx.now().since(std::mem::replace(&mut self.last_frame, cx.now()));
        silence <= cx.settings().watchdog.sleep_threshold_ms()
            && self.waiting.len() < MOST_WAITING
            && self.bytes / 2 < cx.settings().capacity.bytes.max(LEAST_BYTES)
    }

    pub fn note_opened(&mut self, now: Now) {
        self.last_frame = now;
    }

    /// Whether stored events are coming faster than they are verified.
    pub fn is_behind(&self, cx: &Context) -> bool {
        self.bytes >= cx.settings().capacity.bytes.max(LEAST_BYTES) || self.waiting.len() >= MOST_WAITING / 2
    }

    pub fn push(&mut self, at: Now, inbound: Inbound, bytes: usize, verdict: Verdict) {
        self.bytes += bytes;
        self.waiting.push_back(Arrival { inbound, at, verdict, bytes });
    }

    /// Events wait behind a check, so that they keep their order.
    pub fn pop(&mut self, needs_check: impl Fn(ReqId, &Event) -> bool) -> Next {
        let needs_check =
            |arrival: &Arrival| arrival.unchecked_event().is_some_and(|(id, event)| needs_check(id, event));
        if self.is_checking {
            return Next::Nothing;
        }
        if !self.waiting.front().is_some_and(needs_check) {
            return self
                .waiting
                .pop_front()
                .inspect(|arrival| self.bytes -= arrival.bytes)
                .map_or(Next::Nothing, Next::Ready);
        }
        let mut events = Vec::new();
        for arrival in self.waiting.iter_mut().take(EVENTS_PER_CHECK).filter(|arrival| needs_check(arrival)) {
            events.extend(arrival.unchecked_event().map(|(_, event)| event.clone()));
            arrival.verdict = Verdict::Checking;
        }
        self.is_checking = true;
        Next::Check(Verification::new(events))
    }

    pub fn handle_checked(&mut self, valid: &[bool]) {
        self.is_checking = false;
        let checked = self.waiting.iter_mut().filter(|arrival| arrival.verdict == Verdict::Checking);
        checked.zip(valid).for_each(|(arrival, valid)| {
            arrival.verdict = if *valid { Verdict::Valid } else { Verdict::Invalid }
        });
    }
}

/// Reads a frame, and reports what is wrong with it. Returns the bytes that the message holds too.
pub(super) fn read_frame(cx: &mut Context, url: &str, frame: Frame) -> Option<(Message, usize)> {
    let salvaged = match frame {
        Frame::Binary(_) => {
            cx.bad_frame(url, "it is binary");
            None
        }
        Frame::Oversized(text) => {
            cx.oversized_frame(url);
            Message::salvage_oversized(&text)
        }
        Frame::Text(text) => match Message::read(&text) {
            Ok(message) => return Some((message, text.len())),
            Err(Unreadable::Event(id, cause)) => Some(refuse_event(cx, url, id, cause)),
            Err(Unreadable::Frame(cause)) => {
                cx.bad_frame(url, cause);
                Message::salvage(&text)
            }
        },
    };
    salvaged.map(|message| (message, 0))
}

/// Reads a row of a page that came by HTTP.
pub(super) fn read_row(cx: &mut Context, url: &str, id: ReqId, row: Json) -> Message {
    if row.raw().len() > cx.settings().max_frame_bytes {
        cx.oversized_frame(url);
        return Message::oversized(id, row.raw());
    }
    Event::read(row)
        .map_or_else(|cause| refuse_event(cx, url, id, cause), |event| Message::Event(id, Arc::new(event)))
}

pub(super) fn refuse_event(cx: &mut Context, url: &str, id: ReqId, cause: &str) -> Message {
    cx.bad_event(url, cause);
    Message::Unusable(id)
}
