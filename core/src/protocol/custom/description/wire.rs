//! A [`Description`], checked and ready for use. That type explains the fields, which never change.

use super::cursor_rule::CursorRule;
use super::matcher::{Match, Pointer};
use super::template::Template;
use crate::api::custom::{self, Description};
use crate::api::{CatchUp, Error, Named, Result};
use crate::runtime::check;

pub(crate) struct Exchange {
    pub send: Template,
    pub reply: Match,
    pub data: Pointer,
    pub epoch: Pointer,
    pub head: Pointer,
    pub events: Pointer,
    pub gap: Match,
    /// Its answer can be recognised, and so is waited for.
    pub is_awaited: bool,
}

impl Exchange {
    /// `extras` are the members, beside `send` and `reply`, that make sense for this one.
    fn new(name: &str, given: custom::Exchange, extras: &[&str], has_reply_id: bool) -> Result<Self> {
        let path = |member: &str| ["protocol.", name, ".", member].concat();
        let custom::Exchange { send, reply, data, epoch, head, events, gap } = given;
        let members = [
            ("data", data.is_some()),
            ("epoch", epoch.is_some()),
            ("head", head.is_some()),
            ("events", events.is_some()),
            ("gap", !gap.is_empty()),
        ];
        if let Some((stray, _)) = members.iter().find(|(member, is_set)| *is_set && !extras.contains(member))
        {
            return Err(Error::invalid(&path(stray), "is not a known option"));
        }
        let (send, reply) = (Template::new(path("send"), send)?, Match::new(&path("reply"), &reply)?);
        let is_awaited = reply.is_set() || has_reply_id && send.uses("id");
        if !is_awaited && members[1..].iter().any(|member| member.1) {
            let problem =
                "is required to read the answer, unless `send` has {id} and there is a protocol.replyId";
            return Err(Error::invalid(&path("reply"), problem));
        }
        Ok(Self {
            send,
            reply,
            data: Pointer::new(&path("data"), data)?,
            epoch: Pointer::new(&path("epoch"), epoch)?,
            head: Pointer::new(&path("head"), head)?,
            events: Pointer::new(&path("events"), events)?,
            gap: Match::new(&path("gap"), &gap)?,
            is_awaited,
        })
    }
}

pub(crate) struct EventShape {
    pub when: Match,
    pub topic: Pointer,
    pub id: Pointer,
    pub cursor: Pointer,
    pub epoch: Pointer,
    pub data: Pointer,
}

#[derive(Default)]
pub(crate) struct ErrorShape {
    pub when: Match,
    pub message: Pointer,
    pub topic: Pointer,
    pub fatal: Match,
    pub gap: Match,
}

pub(crate) struct Wire {
    pub hello: Option<Exchange>,
    pub reauth: Option<Exchange>,
    pub subscribe: Option<Exchange>,
    pub unsubscribe: Option<Exchange>,
    pub ping: Option<Exchange>,
    /// The server's ping, and the answer.
    pub pong: Option<(Match, Template)>,
    /// `read`, `write` and the app's own calls.
    pub calls: Named<Exchange>,
    pub reply_id: Pointer,
    pub event: EventShape,
    pub error: ErrorShape,
    pub ignore: Match,
    pub fatal_close_codes: Vec<u64>,
    pub catch_up: CatchUp,
    pub cursor: CursorRule,
}

impl Wire {
    pub fn new(given: Description) -> Result<Self> {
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
        for (at, code) in given.fatal_close_codes.iter().enumerate() {
            check::within(&check::entry("protocol.fatalCloseCodes", at), Some(*code), 1000, 4999)?;
        }
        Ok(Self {
            hello: exchange("hello", given.hello, &["epoch"])?,
            reauth: exchange("reauth", given.reauth, &[])?,
            subscribe: exchange("subscribe", given.subscribe, &["epoch", "head", "events", "gap"])?,
            unsubscribe: exchange("unsubscribe", given.unsubscribe, &[])?,
            ping: exchange("ping", given.ping, &[])?,
            pong: given.pong.map(read_pong).transpose()?,
            calls: Named(calls),
            reply_id: Pointer::new("protocol.replyId", given.reply_id)?,
            event: read_event(check::required("protocol.event", given.event)?)?,
            error: given.error.map(read_error).transpose()?.unwrap_or_default(),
            ignore: Match::new("protocol.ignore", &given.ignore)?,
            fatal_close_codes: given.fatal_close_codes,
            catch_up: given.catch_up.unwrap_or(CatchUp::None),
            cursor: CursorRule::new(&given.cursor)?,
        })
    }

    /// Those whose answers are no mere sign of life.
    pub fn exchanges(&self) -> impl Iterator<Item = &Exchange> {
        let fixed = [&self.hello, &self.reauth, &self.subscribe, &self.unsubscribe].into_iter().flatten();
        fixed.chain(self.calls.0.iter().map(|call| &call.1))
    }

    /// The templates that the client fills by itself, and the names that it has for each.
    pub fn automatic_templates(&self) -> impl Iterator<Item = (&Template, &'static [&'static str])> {
        const FOR_TOPIC: &[&str] = &["id", "topic", "cursor", "epoch"];
        let plain =
            [&self.hello, &self.reauth, &self.ping].into_iter().flatten().map(|exchange| &exchange.send);
        let topical = self.subscribe.iter().chain(&self.unsubscribe).chain(self.calls.get("read"));
        let plain =
            plain.chain(self.pong.iter().map(|pong| &pong.1)).map(|template| (template, &FOR_TOPIC[..1]));
        plain.chain(topical.map(|exchange| (&exchange.send, FOR_TOPIC)))
    }
}

fn read_pong(pong: custom::Pong) -> Result<(Match, Template)> {
    let when = Match::new("protocol.pong.when", &check::required("protocol.pong.when", pong.when)?)?;
    Ok((when, Template::new("protocol.pong.send".into(), pong.send)?))
}

fn read_event(event: custom::EventShape) -> Result<EventShape> {
    Ok(EventShape {
        when: Match::new("protocol.event.when", &event.when)?,
        topic: Pointer::new("protocol.event.topic", event.topic)?,
        id: Pointer::new("protocol.event.id", event.id)?,
        cursor: Pointer::new("protocol.event.cursor", event.cursor)?,
        epoch: Pointer::new("protocol.event.epoch", event.epoch)?,
        data: Pointer::new("protocol.event.data", event.data)?,
    })
}

fn read_error(error: custom::ErrorShape) -> Result<ErrorShape> {
    Ok(ErrorShape {
        when: Match::new("protocol.error.when", &check::required("protocol.error.when", error.when)?)?,
        message: Pointer::new("protocol.error.message", error.message)?,
        topic: Pointer::new("protocol.error.topic", error.topic)?,
        fatal: Match::new("protocol.error.fatal", &error.fatal)?,
        gap: Match::new("protocol.error.gap", &error.gap)?,
    })
}
