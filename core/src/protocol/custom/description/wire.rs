//! A [`Description`], checked and ready for use. That type explains the fields, which never change.

use super::cursor_rule::CursorRule;
use super::event::EventShape;
use super::exchange::Exchange;
use super::framing::Framing;
use super::heartbeat::Heartbeat;
use super::matcher::{Match, Pointer};
use super::template::{Template, Values};
use crate::api::custom::{self, CloseCodes, Description};
use crate::api::{CatchUp, Error, Named, Result, Transport};
use crate::json::Indexed;
use crate::runtime::check;

/// The placeholders that the client fills for a topic, or for a connection that has one cursor.
pub(super) const POSITION: &[&str] = &["id", "topic", "cursor", "epoch", "hasCursor", "subscribeId"];

#[derive(Default)]
pub(crate) struct ErrorShape {
    pub when: Match,
    pub message: Pointer,
    pub topic: Pointer,
    pub fatal: Match,
    pub gap: Match,
    pub maybe_gap: Match,
}

pub(crate) struct Wire {
    pub framing: Framing,
    pub remember: Vec<(String, Pointer)>,
    pub greeting: Match,
    pub hello: Option<Exchange>,
    pub resume: Option<Exchange>,
    pub reauth: Option<Exchange>,
    pub subscribe: Option<Exchange>,
    pub unsubscribe: Option<Exchange>,
    pub ping: Option<Exchange>,
    /// The server's ping, and the answer.
    pub pong: Option<(Match, Template)>,
    pub heartbeat: Heartbeat,
    /// `read`, `write` and the app's own calls.
    pub calls: Named<Exchange>,
    pub reply_id: Pointer,
    pub subscribe_id: Pointer,
    /// There is at least one.
    pub events: Vec<EventShape>,
    /// What a mark looks like, and where its cursor is.
    pub mark: (Match, Pointer),
    pub caught_up: Match,
    pub end: Match,
    pub reconnect: Match,
    pub error: ErrorShape,
    pub ignore: Match,
    pub fatal_close_codes: Vec<CloseCodes>,
    pub catch_up: CatchUp,
    pub cursor: CursorRule,
}

impl Wire {
    /// `values` are the description's own.
    pub(super) fn new(given: Description, values: &Values) -> Result<Self> {
        const AT_LOGIN: &[&str] = &["epoch", "head", "events", "gap"];
        const FOR_TOPIC: &[&str] = &["epoch", "head", "events", "gap", "noHistory", "silenceMs"];
        check_transport(&given)?;
        let has_reply_id = given.reply_id.is_some();
        let exchange = |name, given: Option<_>, extras| {
            given.map(|it| Exchange::new(name, it, extras, has_reply_id)).transpose()
        };
        let mut calls = Vec::new();
        for (name, call) in [("read", given.read), ("write", given.write)] {
            calls.extend(exchange(name, call, &["data"])?.map(|call| (name.to_owned(), call)));
        }
        for (name, call) in given.calls.0 {
            let call = Exchange::new(&["calls.", &name].concat(), call, &["data"], has_reply_id)?;
            calls.push((name, call));
        }
        for (at, codes) in given.fatal_close_codes.iter().enumerate() {
            for code in [codes.first, codes.last] {
                check::within(&check::entry("protocol.fatalCloseCodes", at), Some(code), 1000, 4999)?;
            }
        }
        let cursor = CursorRule::new(&given.cursor)?;
        let names_cursor = given.event.iter().any(|event| event.cursor.is_some());
        let events = read_events(given.event, values)?;
        let has_lost_cursor = names_cursor && !events.iter().any(|event| event.cursor.is_set());
        let at_login = if cursor.is_per_connection() { AT_LOGIN } else { &AT_LOGIN[..1] };
        Ok(Self {
            framing: Framing::new(given.framing)?,
            remember: given.remember.0.into_iter().map(read_remembered).collect::<Result<_>>()?,
            greeting: Match::new("protocol.greeting", &given.greeting)?,
            hello: exchange("hello", given.hello, at_login)?,
            resume: exchange("resume", given.resume, at_login)?,
            reauth: exchange("reauth", given.reauth, &[])?,
            subscribe: exchange("subscribe", given.subscribe, FOR_TOPIC)?,
            unsubscribe: exchange("unsubscribe", given.unsubscribe, &[])?,
            ping: exchange("ping", given.ping, &[])?,
            pong: given.pong.map(read_pong).transpose()?,
            heartbeat: given.heartbeat.map(Heartbeat::new).transpose()?.unwrap_or_default(),
            calls: Named(calls),
            reply_id: Pointer::new("protocol.replyId", given.reply_id)?,
            subscribe_id: Pointer::new("protocol.subscribeId", given.subscribe_id)?,
            events,
            mark: given.mark.map(read_mark).transpose()?.unwrap_or_default(),
            caught_up: Match::new("protocol.caughtUp", &given.caught_up)?,
            end: Match::new("protocol.end", &given.end)?,
            reconnect: Match::new("protocol.reconnect", &given.reconnect)?,
            error: given.error.map(read_error).transpose()?.unwrap_or_default(),
            ignore: Match::new("protocol.ignore", &given.ignore)?,
            fatal_close_codes: given.fatal_close_codes,
            // A description may leave its cursor to an option, and without that has none to catch up by.
            catch_up: given
                .catch_up
                .filter(|it| *it != CatchUp::Cursor || !has_lost_cursor)
                .unwrap_or(CatchUp::None),
            cursor,
        })
    }

    /// The first shape whose `when` recognises the frame.
    pub fn recognise(&self, frame: &Indexed) -> Option<&EventShape> {
        self.events.iter().find(|shape| shape.when.matches(frame))
    }

    /// The shape that takes every frame which is nothing else.
    pub fn catch_all(&self) -> Option<&EventShape> {
        self.events.iter().find(|shape| !shape.when.is_set())
    }

    /// The shape by which to read a row of a list, or an answer.
    pub fn shape_for(&self, frame: &Indexed) -> &EventShape {
        self.recognise(frame).or(self.catch_all()).unwrap_or(&self.events[0])
    }

    /// The topic that a frame names where an event would.
    pub fn topic_in(&self, frame: &Indexed) -> Option<String> {
        self.events.iter().find_map(|shape| shape.topic.find(frame)).map(|topic| topic.to_text().into())
    }

    /// Whether the frame is a mark, or ends a replay, a topic or the connection.
    pub fn is_signal(&self, frame: &Indexed) -> bool {
        [&self.mark.0, &self.caught_up, &self.end, &self.reconnect].iter().any(|test| test.matches(frame))
    }

    pub fn has_event_topics(&self) -> bool {
        self.events.iter().any(|shape| shape.topic.is_set())
    }

    pub fn has_snapshot_frames(&self) -> bool {
        self.events.iter().any(|shape| shape.snapshot.is_set())
    }

    /// Whether each topic is subscribed by a frame that names it.
    pub fn subscribes_by_name(&self) -> bool {
        self.subscribe.as_ref().is_some_and(|subscribe| subscribe.send.uses("topic"))
    }

    pub fn is_fatal_close(&self, code: u16) -> bool {
        self.fatal_close_codes.iter().any(|codes| (codes.first..=codes.last).contains(&code.into()))
    }

    /// Those whose answers are no mere sign of life.
    pub fn exchanges(&self) -> impl Iterator<Item = &Exchange> {
        let fixed = [&self.hello, &self.resume, &self.reauth, &self.subscribe, &self.unsubscribe];
        fixed.into_iter().flatten().chain(self.calls.0.iter().map(|call| &call.1))
    }

    /// The frames that a socket sends by itself.
    pub(super) fn socket_templates(&self) -> impl Iterator<Item = &Template> {
        let exchanges = [&self.hello, &self.resume, &self.reauth, &self.ping].into_iter().flatten();
        exchanges.map(|exchange| &exchange.send).chain(self.pong.iter().map(|pong| &pong.1))
    }

    /// The frames that are sent for a topic.
    pub(super) fn topic_templates(&self) -> impl Iterator<Item = &Template> {
        self.subscribe.iter().chain(&self.unsubscribe).chain(self.calls.get("read")).map(|it| &it.send)
    }
}

fn check_transport(given: &Description) -> Result<()> {
    let is_event_stream = given.transport == Some(Transport::EventStream);
    let for_sockets = [
        ("subprotocols", !given.subprotocols.is_empty()),
        ("framing.separator", given.framing.separator.is_some()),
        ("framing.prefixes", !given.framing.prefixes.is_empty()),
        ("hello", given.hello.is_some()),
        ("resume", given.resume.is_some()),
        ("reauth", given.reauth.is_some()),
        ("subscribe", given.subscribe.is_some()),
        ("unsubscribe", given.unsubscribe.is_some()),
        ("ping", given.ping.is_some()),
        ("pong", given.pong.is_some()),
        ("read", given.read.is_some()),
        ("write", given.write.is_some()),
        ("calls", !given.calls.0.is_empty()),
    ];
    match for_sockets.iter().find(|member| member.1 && is_event_stream) {
        Some((member, _)) => Err(Error::invalid(
            &["protocol.", member].concat(),
            "needs a WebSocket, since the client sends nothing on an event stream",
        )),
        None if given.framing.text && !is_event_stream => {
            Err(Error::invalid("protocol.framing.text", "needs transport: \"sse\""))
        }
        None => Ok(()),
    }
}

fn read_events(given: Vec<custom::EventShape>, values: &Values) -> Result<Vec<EventShape>> {
    const FIELD: &str = "protocol.event";
    let is_list = check::required(FIELD, given.first().map(|_| given.len() > 1))?;
    let field = |at| if is_list { check::entry(FIELD, at) } else { FIELD.to_owned() };
    given.into_iter().enumerate().map(|(at, shape)| EventShape::new(&field(at), shape, values)).collect()
}

fn read_remembered((name, pointer): (String, String)) -> Result<(String, Pointer)> {
    let field = ["protocol.remember.", &name].concat();
    if POSITION.contains(&name.as_str()) {
        return Err(Error::invalid(&field, "is a placeholder that the client fills by itself"));
    }
    Ok((name, Pointer::new(&field, Some(pointer))?))
}

fn read_pong(pong: custom::Pong) -> Result<(Match, Template)> {
    let when = Match::new("protocol.pong.when", &check::required("protocol.pong.when", pong.when)?)?;
    Ok((when, Template::new("protocol.pong.send".into(), pong.send)?))
}

fn read_mark(mark: custom::Mark) -> Result<(Match, Pointer)> {
    const CURSOR: &str = "protocol.mark.cursor";
    let when = Match::new("protocol.mark.when", &check::required("protocol.mark.when", mark.when)?)?;
    Ok((when, Pointer::new(CURSOR, Some(check::required(CURSOR, mark.cursor)?))?))
}

fn read_error(error: custom::ErrorShape) -> Result<ErrorShape> {
    Ok(ErrorShape {
        when: Match::new("protocol.error.when", &check::required("protocol.error.when", error.when)?)?,
        message: Pointer::new("protocol.error.message", error.message)?,
        topic: Pointer::new("protocol.error.topic", error.topic)?,
        fatal: Match::new("protocol.error.fatal", &error.fatal)?,
        gap: Match::new("protocol.error.gap", &error.gap)?,
        maybe_gap: Match::new("protocol.error.maybeGap", &error.maybe_gap)?,
    })
}
