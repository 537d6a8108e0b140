//! A topic's one page at a time from the app's `page` callback.

use crate::api::custom::PageRequest;
use crate::api::{Answer, CallId, Error, ErrorCode, Function, Reply};
use crate::json::{Indexed, Json};
use crate::protocol::custom::description::{Event, Setup};
use crate::protocol::seam::Context;
use crate::runtime::Part;

const PAGE_SIZE: usize = 500;
const TRIES: u32 = 3;

/// A page that is over, after its rows or its last try.
pub(super) struct Page {
    /// The rank after which it was to start.
    pub after: u128,
    pub events: Vec<Event>,
}

#[derive(Default)]
pub(super) struct Pager {
    call: Option<CallId>,
    after: u128,
    /// For the call, or for the next try.
    deadline: u64,
    failures: u32,
    largest_event: usize,
}

impl Pager {
    pub fn is_reading(&self) -> bool {
        self.call.is_some()
    }

    pub fn may_read(&self, cx: &mut Context) -> bool {
        cx.due("another try of a page", self.deadline)
    }

    /// Large events make pages smaller, so that one fits the buffer.
    pub fn note_event(&mut self, event: &Event) {
        self.largest_event = self.largest_event.max(event.payload.len());
    }

    pub fn read(
        &mut self,
        cx: &mut Context,
        setup: &Setup,
        part: Part,
        topic: &str,
        (after, before): (u128, u128),
    ) {
        let limit = (cx.settings().capacity.bytes / 2 / self.largest_event.max(1)).clamp(1, PAGE_SIZE) as u32;
        let request = PageRequest {
            topic: topic.to_owned(),
            after: after.to_string(),
            before: before.to_string(),
            limit,
        };
        (self.call, self.after, self.deadline) =
            (Some(cx.call(part, Function::CustomPage(request))), after, cx.after(setup.timeout_ms));
    }

    pub fn abort(&mut self, cx: &mut Context) {
        self.call.take().inspect(|call| cx.abort(*call));
    }

    pub fn watch(&mut self, cx: &mut Context, setup: &Setup) -> Option<Page> {
        if !self.is_reading() || !cx.due("a page", self.deadline) {
            return None;
        }
        self.abort(cx);
        self.fail(cx, setup, "it timed out")
    }

    pub fn handle_reply(&mut self, cx: &mut Context, setup: &Setup, answer: Answer) -> Option<Page> {
        self.call = None;
        let text = match answer.map(Reply::into_text) {
            Ok(text) => text,
            Err(error) => return self.fail(cx, setup, &error.message),
        };
        let events: Vec<_> = match Json::parse_items(&text) {
            Ok(rows) => rows.into_iter().map(|row| setup.read_row(cx, &Indexed::new(row), None)).collect(),
            Err(cause) => return self.fail(cx, setup, cause),
        };
        if events.iter().any(|event| event.rank().is_none()) {
            return self.fail(cx, setup, "a row has no cursor where protocol.event.cursor points");
        }
        Some(self.end(events))
    }

    fn fail(&mut self, cx: &mut Context, setup: &Setup, cause: &str) -> Option<Page> {
        cx.report(Error::because(ErrorCode::RepairFailed, "a page failed", cause).at(&setup.server));
        self.failures += 1;
        self.deadline = cx.now().after(cx.backoff_ms(self.failures));
        (self.failures >= TRIES).then(|| self.end(Vec::new()))
    }

    fn end(&mut self, events: Vec<Event>) -> Page {
        (self.deadline, self.failures) = (0, 0);
        Page { after: self.after, events }
    }
}
