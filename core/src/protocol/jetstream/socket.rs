//! One subscription's link: when it exists, what it dials, and when it stops reading.

use std::sync::Arc;

use super::compression::{Compression, Dial, dictionary_url};
use super::filter::Filter;
use super::flaw::Flaw;
use super::frame::{Body, Message};
use super::instances::{Instances, endpoint, is_v2};
use super::plan::Errand;
use super::skim;
use super::stream::{Session, Stream};
use crate::api::{
    CaughtUp, Close, Error, ErrorCode, LogEntry, ParsedFrame, Phase, Result, SubId, Transport, WaitingFor,
};
use crate::connection::{DialOptions, Link, LinkOptions};
use crate::delivery::{Progress, Rewind};
use crate::json::Json;
use crate::protocol::seam::{Context, Footing, Frame, Usage};
use crate::runtime::LinkId;
use crate::runtime::url::append_query;
use crate::storage::Restored;

/// The pause before a stream is read again for a frame that may have been damaged on its way.
const REREAD_MS: u64 = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// The subscription has not started.
    Unstarted,
    /// Its filter matches nothing, or it has stopped.
    Unneeded,
    Linked(LinkId),
}

pub(super) struct Socket {
    stream: Stream,
    state: State,
    wants_v2: bool,
    /// The frame that carries a filter which is too long for a URL.
    hello: Option<String>,
    compression: Option<Box<Compression>>,
}

impl Socket {
    pub fn new(cx: &Context, sub: SubId, instances: &Arc<Instances>, filter: Filter) -> Self {
        Self {
            stream: Stream::new(cx, sub, instances, filter),
            state: State::Unstarted,
            wants_v2: instances.wants_v2,
            hello: None,
            compression: instances
                .compression
                .as_ref()
                .filter(|_| cfg!(feature = "zstd"))
                .map(|zstd| Compression::new(zstd).into()),
        }
    }

    pub fn link(&self) -> Option<LinkId> {
        if let State::Linked(link) = self.state { Some(link) } else { None }
    }

    pub fn wake(&self, cx: &mut Context) {
        self.stream.wake(cx);
    }

    pub fn usage(&self, cx: &Context) -> Usage {
        let reconnects = self.link().and_then(|link| cx.view_link(link)).map_or(0, Link::reconnects);
        Usage { remembered_ids: self.stream.remembered_ids(), reconnects }
    }

    pub fn footing(&self, is_behind: bool) -> Option<Footing> {
        let (phase, waiting_for) =
            if is_behind { (Phase::CatchingUp, Some(WaitingFor::Answer)) } else { (Phase::Live, None) };
        let (server, link) = (self.stream.server().clone(), self.link());
        (self.state != State::Unneeded).then_some(Footing { server, link, phase, waiting_for, error: None })
    }

    pub fn start(&mut self, cx: &mut Context, restored: &Restored) {
        match self.stream.restore(cx, restored) {
            Ok(()) => self.connect(cx),
            Err(error) => cx.sub(self.stream.sub()).fail_to_restore(error),
        }
    }

    pub fn update(&mut self, cx: &mut Context, filter: Filter) {
        if self.stream.set_filter(filter) && self.state != State::Unstarted {
            self.connect(cx);
        }
    }

    /// Gives the subscription the socket that its filter needs.
    fn connect(&mut self, cx: &mut Context) {
        cx.sub(self.stream.sub()).set_behind();
        if self.stream.filter().matches_nothing() {
            self.disconnect(cx);
        } else if let Some(link) = self.link() {
            cx.link(link).cycle(0);
        } else {
            self.state = State::Linked(cx.add_link(self.stream.server().clone(), LinkOptions::default()));
        }
        self.wake(cx);
    }

    fn disconnect(&mut self, cx: &mut Context) {
        self.link().inspect(|link| cx.remove_link(*link));
        self.state = State::Unneeded;
    }

    pub fn stop(&mut self, cx: &mut Context) {
        let open =
            self.link().and_then(|link| cx.view_link(link)).filter(|link| link.open_socket().is_some());
        if let Some(heard) = open.map(Link::last_heard) {
            self.stream.note_quiet(cx, heard.monotonic_ms, None);
        }
        self.disconnect(cx);
    }

    pub fn fail(&self, cx: &mut Context, error: Error) {
        cx.sub(self.stream.sub()).fail(error);
    }

    pub fn rewind(&mut self, cx: &mut Context, rewind: &Rewind) {
        self.stream.rewind(rewind);
        self.wake(cx);
    }

    pub fn dial(&mut self, cx: &mut Context) {
        let Some(link) = self.link() else { return };
        let dial = self.next_dial(cx, link);
        cx.link(link).dial_with(dial);
    }

    /// A build without zstd can see that there is none, and leaves its code out.
    fn compression(&mut self) -> Option<&mut Compression> {
        self.compression.as_deref_mut().filter(|_| cfg!(feature = "zstd"))
    }

    fn next_dial(&mut self, cx: &mut Context, link: LinkId) -> Result<(String, DialOptions)> {
        let endpoint = match cx.view_link(link).and_then(|link| link.credentials().url()) {
            Some(url) => {
                endpoint(url, self.wants_v2).map_err(|problem| Error::invalid("credentials.url", problem))?
            }
            None => self.stream.server().to_string(),
        };
        let (is_v2, is_errand) = (is_v2(&endpoint), self.stream.has_errand());
        if self.compression().is_some_and(|it| it.plan(cx.now(), is_v2, is_errand) == Dial::Dictionary) {
            let options = DialOptions {
                transport: Transport::EventStream,
                is_download: true,
                ..DialOptions::default()
            };
            return Ok((dictionary_url(&endpoint), options));
        }
        let mut url;
        let plan = self.stream.plan_dial(cx, is_v2);
        (url, self.hello) = match plan.errand {
            Some(Errand::Sound { .. }) => (endpoint, None),
            _ => self.stream.filter().url(&endpoint),
        };
        plan.cursor.inspect(|cursor| append_query(&mut url, "cursor", &cursor.to_string()));
        cx.log(|| LogEntry::request(self.stream.server(), "subscribe", plan.cursor.map(|it| it.to_string())));
        self.compression().into_iter().for_each(|compression| compression.add_to(&mut url));
        let needs_text =
            cx.sub(self.stream.sub()).needs_text() || self.compression().is_some_and(|it| it.is_on());
        let fields = (!needs_text).then(|| skim::fields(is_v2));
        // permessage-deflate costs several times the CPU, and a v1 server refuses it beside zstd.
        Ok((url, DialOptions { refuses_deflate: true, fields, ..DialOptions::default() }))
    }

    pub fn handle_dictionary(&mut self, cx: &mut Context, body: &[u8]) {
        if let Some((link, Err(error))) =
            self.link().zip(self.compression().map(|it| it.take_dictionary(body)))
        {
            cx.link(link).note(error);
        }
    }

    pub fn handle_opened(&mut self, cx: &mut Context) {
        let Some(link) = self.link() else { return };
        let is_v2 = self.stream.is_v2();
        match self.compression().map(|compression| compression.handle_opened(cx.now(), is_v2)) {
            Some(Ok(false)) => return cx.link(link).cycle(0),
            Some(Err(error)) => cx.link(link).note(error),
            _ => {}
        }
        if self.stream.handle_opened(cx, cx.view_link(link).is_some_and(Link::can_probe)) == Session::IsOver {
            return cx.link(link).cycle(0);
        }
        if let Some(hello) = self.hello.take() {
            cx.link(link).send(hello);
        }
        cx.link(link).set_restored();
    }

    pub fn handle_down(&mut self, cx: &mut Context, failure: Option<&Close>) {
        let Some(link) = self.link() else { return };
        let was_download = self.compression().is_some_and(|it| it.is_downloading());
        let is_excused = self.compression().is_some_and(|it| it.handle_down(failure));
        if !was_download {
            self.stream.handle_down(cx, link, failure.filter(|_| !is_excused));
        }
        if is_excused {
            cx.link(link).hurry();
        }
    }

    pub fn handle_frame(&mut self, cx: &mut Context, frame: Frame) {
        let Some(link) = self.link() else { return };
        let (text, is_oversized) = match frame {
            Frame::Text(text) => (text, false),
            Frame::Oversized(text) => (text, true),
            Frame::Binary(bytes) => return self.handle_binary(cx, link, &bytes),
        };
        self.stream.note_frame(cx);
        let server = self.stream.server();
        match Message::read(&text) {
            Ok(Message::Event(mut event)) => {
                let depth = Json::check_depth(&text);
                event.is_unreadable = is_oversized || depth.is_err();
                match depth {
                    _ if is_oversized => cx.oversized_frame(server),
                    Err(cause) => cx.bad_frame(server, cause),
                    Ok(()) => {}
                }
                self.compression().into_iter().for_each(Compression::note_event);
                if self.stream.handle_event(cx, event, Body::Text(text)) == Session::IsOver {
                    return cx.link(link).cycle(0);
                }
            }
            _ if is_oversized => return self.handle_unreadable(cx, link, &text, None),
            Ok(Message::Outdated) => self.stream.note_outdated(cx),
            Ok(Message::Error(name)) => cx
                .report(Error::because(ErrorCode::ServerError, "the server sent an error", &name).at(server)),
            Ok(Message::Unknown) => cx.bad_frame(server, "its type is unknown"),
            Err(cause) => return self.handle_unreadable(cx, link, &text, Some(cause)),
        }
        cx.slow_down_for(self.stream.sub(), link);
    }

    pub fn handle_parsed(&mut self, cx: &mut Context, frame: ParsedFrame) {
        let Some(link) = self.link() else { return };
        let most_bytes = cx.settings().max_frame_bytes;
        let Some(event) = skim::commit(&frame, self.stream.is_v2(), most_bytes) else {
            return self.handle_frame(cx, Frame::of_text(frame.kept.frame.text(), most_bytes));
        };
        self.stream.note_frame(cx);
        match self.stream.handle_event(cx, event, Body::Kept(frame.kept)) {
            Session::IsOver => cx.link(link).cycle(0),
            Session::GoesOn => cx.slow_down_for(self.stream.sub(), link),
        }
    }

    fn handle_binary(&mut self, cx: &mut Context, link: LinkId, bytes: &[u8]) {
        let most_bytes = cx.settings().max_frame_bytes;
        let cause = match self.compression().and_then(|compression| compression.inflate(bytes, most_bytes)) {
            None => Some("it is binary"),
            Some(Ok(inflated)) => match Frame::of_bytes(inflated, most_bytes) {
                Frame::Binary(_) => Some("it is binary"),
                frame => return self.handle_frame(cx, frame),
            },
            Some(Err(Flaw::Damaged)) => Some("it cannot be inflated"),
            Some(Err(Flaw::TooLarge)) => None,
            Some(Err(Flaw::OtherDictionary)) => {
                return self.go_on_plain(cx, link, "the server uses another dictionary");
            }
        };
        self.handle_unreadable(cx, link, "", cause);
    }

    fn go_on_plain(&mut self, cx: &mut Context, link: LinkId, cause: &str) {
        let error = self.compression().map(|it| it.rest(cx.now(), cause));
        error.into_iter().for_each(|error| cx.link(link).note(error));
        cx.link(link).cycle(0);
    }

    /// Reads the stream again from the last acknowledgement, in case the frame was damaged on its way.
    /// Without a cause, the frame is too large.
    fn handle_unreadable(&mut self, cx: &mut Context, link: LinkId, frame: &str, cause: Option<&str>) {
        match cause {
            Some(_) if self.compression().is_some_and(|it| it.is_untried()) => {
                return self.go_on_plain(
                    cx,
                    link,
                    "the first frame cannot be read, so the dictionary may be wrong",
                );
            }
            Some(cause) => cx.bad_frame(self.stream.server(), cause),
            None => cx.oversized_frame(self.stream.server()),
        }
        if self.stream.handle_unreadable(cx, frame, cause.is_none())
            && !cx.sub(self.stream.sub()).rewind_after(REREAD_MS)
        {
            cx.link(link).cycle(REREAD_MS);
        }
    }

    pub fn run(&mut self, cx: &mut Context) {
        let sub = self.stream.sub();
        match self.state {
            State::Unstarted => {}
            State::Unneeded => cx.sub(sub).push_caught_up(&CaughtUp::default()),
            State::Linked(link) if cx.sub(sub).is_rewinding() => cx.link(link).suspend(),
            State::Linked(link) if cx.link(link).is_throttled() => {
                self.stream.note_throttled(cx);
                if cx.sub(sub).wants_more() {
                    cx.link(link).read_on();
                }
            }
            State::Linked(link) => {
                if cx.link(link).is_open() && self.stream.watch(cx, link) == Session::IsOver {
                    cx.link(link).cycle(0);
                }
            }
        }
        let throttled = self.link().is_some_and(|link| cx.link(link).is_throttled());
        cx.sub(sub).set_progress(Progress { throttled, is_one_stream: true, ..Progress::default() });
    }
}
