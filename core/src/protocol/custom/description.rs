//! A protocol as the app describes it. docs/custom.md is the reference.

use super::template::{Match, Template, read_pointer};
use crate::error::{Error, Result};
use crate::json::{Field, Fields, Json};
use crate::time::parse_timestamp;

/// A frame that the client sends, and how to read its answer.
pub(super) struct Exchange {
    pub send: Template,
    pub reply: Match,
    /// Pointers into the reply.
    pub data: Option<String>,
    pub epoch: Option<String>,
    pub head: Option<String>,
    pub events: Option<String>,
    /// The reply says that the server could not resume.
    pub gap: Match,
}

impl Exchange {
    /// `extras` are the members, beside `send` and `reply`, that make sense for this one.
    fn read(field: &Field, extras: &[&str]) -> Result<Option<Self>> {
        if !field.is_set() {
            return Ok(None);
        }
        let mut fields = field.object()?;
        let (send, reply) = (Template::read(fields.take("send"))?, Match::read(&fields.take("reply"))?);
        let mut extra =
            |name| if extras.contains(&name) { fields.take(name) } else { Field::new(name, Json::NULL) };
        let [data, epoch, head, events] =
            ["data", "epoch", "head", "events"].map(|name| read_pointer(extra(name)));
        let exchange = Self {
            send,
            reply,
            data: data?,
            epoch: epoch?,
            head: head?,
            events: events?,
            gap: Match::read(&extra("gap"))?,
        };
        fields.finish()?;
        Ok(Some(exchange))
    }
}

pub(super) struct EventShape {
    pub when: Match,
    pub topic: Option<String>,
    pub id: Option<String>,
    pub cursor: Option<String>,
    pub epoch: Option<String>,
    pub data: Option<String>,
}

pub(super) struct ErrorShape {
    pub when: Match,
    pub message: Option<String>,
    pub topic: Option<String>,
    pub fatal: Match,
    pub gap: Match,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CatchUp {
    None,
    Cursor,
    RefreshLatest,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CursorKind {
    /// Each event of a topic has the next whole number.
    Sequence,
    Number,
    Time,
    Opaque,
}

pub(super) struct CursorRule {
    pub kind: CursorKind,
    /// Microseconds in one step of a numeric time.
    pub unit_us: Option<u64>,
    pub overlap_ms: u64,
    /// The cursor that asks for everything, as JSON.
    pub earliest: Option<String>,
}

impl CursorRule {
    /// How many steps before a numeric time a resume starts.
    pub fn overlap(&self) -> Option<u128> {
        self.unit_us.map(|unit| (self.overlap_ms * 1000).div_ceil(unit).max(1).into())
    }

    /// A cursor as a number that orders it.
    pub fn rank(&self, cursor: Json) -> Option<u128> {
        let text = cursor.to_text();
        match self.kind {
            CursorKind::Opaque => None,
            CursorKind::Time if self.unit_us.is_none() => parse_timestamp(&text).map(u128::from),
            CursorKind::Time => text.split('.').next()?.parse().ok(),
            CursorKind::Sequence | CursorKind::Number => text.parse().ok(),
        }
        .filter(|rank| *rank < u128::MAX)
    }
}

pub(super) struct Description {
    pub hello: Option<Exchange>,
    pub reauth: Option<Exchange>,
    pub subscribe: Option<Exchange>,
    pub unsubscribe: Option<Exchange>,
    pub ping: Option<Exchange>,
    /// The server's ping, and our answer.
    pub pong: Option<(Match, Template)>,
    /// `read`, `write` and the app's own calls, by name.
    pub calls: Vec<(String, Exchange)>,
    /// Where a reply carries the `{id}` of its request.
    pub reply_id: Option<String>,
    pub event: EventShape,
    pub error: ErrorShape,
    pub ignore: Match,
    pub fatal_close_codes: Vec<u16>,
    pub catch_up: CatchUp,
    pub cursor: CursorRule,
}

pub(super) fn read_catch_up(field: &Field) -> Result<Option<CatchUp>> {
    field.choice([
        ("none", CatchUp::None),
        ("cursor", CatchUp::Cursor),
        ("refreshLatest", CatchUp::RefreshLatest),
    ])
}

impl Description {
    pub fn read(mut fields: Fields) -> Result<Self> {
        let mut calls = Vec::new();
        let mut named = fields.take("calls").object()?;
        let builtin = ["read", "write"].map(|name| (name.to_owned(), fields.take(name)));
        for (name, field) in builtin.into_iter().chain(std::iter::from_fn(|| named.take_any())) {
            calls.extend(Exchange::read(&field, &["data"])?.map(|exchange| (name, exchange)));
        }
        let close_codes = fields.take("fatalCloseCodes").list();
        let description = Self {
            hello: Exchange::read(&fields.take("hello"), &["epoch"])?,
            reauth: Exchange::read(&fields.take("reauth"), &[])?,
            subscribe: Exchange::read(&fields.take("subscribe"), &["epoch", "head", "events", "gap"])?,
            unsubscribe: Exchange::read(&fields.take("unsubscribe"), &[])?,
            ping: Exchange::read(&fields.take("ping"), &[])?,
            pong: read_pong(&fields.take("pong"))?,
            calls,
            reply_id: read_pointer(fields.take("replyId"))?,
            event: read_event(fields.take("event").required()?.object()?)?,
            error: read_error(&fields.take("error"))?,
            ignore: Match::read(&fields.take("ignore"))?,
            fatal_close_codes: close_codes
                .iter()
                .map(|code| Ok(code.integer(1000, 4999)?.unwrap_or(0) as u16))
                .collect::<Result<_>>()?,
            catch_up: read_catch_up(&fields.take("catchUp"))?.unwrap_or(CatchUp::None),
            cursor: read_cursor(fields.take("cursor").object()?)?,
        };
        fields.finish()?;
        description.check_answers_are_read()?;
        Ok(description)
    }

    fn check_answers_are_read(&self) -> Result<()> {
        for (path, exchange) in
            [("protocol.hello.reply", &self.hello), ("protocol.subscribe.reply", &self.subscribe)]
        {
            let Some(exchange) = exchange.as_ref().filter(|exchange| !self.awaits(exchange)) else {
                continue;
            };
            if exchange.gap.is_set()
                || [&exchange.epoch, &exchange.head, &exchange.events].iter().any(|part| part.is_some())
            {
                let problem =
                    "is required to read the answer, unless `send` has {id} and there is a protocol.replyId";
                return Err(Error::invalid(path, problem));
            }
        }
        Ok(())
    }

    pub fn call(&self, name: &str) -> Option<&Exchange> {
        self.calls.iter().find(|call| call.0 == name).map(|call| &call.1)
    }

    pub fn exchanges(&self) -> impl Iterator<Item = &Exchange> {
        let fixed = [&self.hello, &self.reauth, &self.subscribe, &self.unsubscribe].into_iter().flatten();
        fixed.chain(self.calls.iter().map(|call| &call.1))
    }

    /// Whether its answer can be recognised, and so is waited for.
    pub fn awaits(&self, exchange: &Exchange) -> bool {
        exchange.reply.is_set() || self.reply_id.is_some() && exchange.send.uses("id")
    }

    /// Checks that a way of catching up has what it needs. `can_resume` says that a cursor has
    /// somewhere to go.
    pub fn check_catch_up(&self, catch_up: CatchUp, can_resume: bool) -> Result<()> {
        match catch_up {
            CatchUp::Cursor if self.event.cursor.is_none() => {
                Err(Error::invalid("protocol.event.cursor", "is required to catch up by cursor"))
            }
            CatchUp::Cursor if !can_resume => Err(Error::invalid(
                "protocol.subscribe.send",
                "or the url must use {cursor} to catch up by cursor, unless a sequence has `page`",
            )),
            CatchUp::RefreshLatest if !self.call("read").is_some_and(|read| self.awaits(read)) => {
                Err(Error::invalid(
                    "protocol.read",
                    "is required for refreshLatest, with a `reply`, or {id} and protocol.replyId",
                ))
            }
            _ => Ok(()),
        }
    }

    /// The templates that the client fills by itself, and the names that it has for each.
    pub fn automatic_templates(&self) -> impl Iterator<Item = (&Template, &'static [&'static str])> {
        const FOR_TOPIC: &[&str] = &["id", "topic", "cursor", "epoch"];
        let plain = [&self.hello, &self.reauth, &self.ping]
            .into_iter()
            .flatten()
            .map(|exchange| (&exchange.send, &FOR_TOPIC[..1]));
        let topical = self.subscribe.iter().chain(&self.unsubscribe).chain(self.call("read"));
        let pong = self.pong.iter().map(|pong| (&pong.1, &FOR_TOPIC[..1]));
        plain.chain(pong).chain(topical.map(|exchange| (&exchange.send, FOR_TOPIC)))
    }
}

fn read_pong(field: &Field) -> Result<Option<(Match, Template)>> {
    if !field.is_set() {
        return Ok(None);
    }
    let mut fields = field.object()?;
    let pong = (Match::read(&fields.take("when").required()?)?, Template::read(fields.take("send"))?);
    fields.finish()?;
    Ok(Some(pong))
}

fn read_event(mut fields: Fields) -> Result<EventShape> {
    let when = Match::read(&fields.take("when"))?;
    let [topic, id, cursor, epoch, data] =
        ["topic", "id", "cursor", "epoch", "data"].map(|name| read_pointer(fields.take(name)));
    fields.finish()?;
    Ok(EventShape { when, topic: topic?, id: id?, cursor: cursor?, epoch: epoch?, data: data? })
}

fn read_error(field: &Field) -> Result<ErrorShape> {
    let mut fields = field.object()?;
    let when = fields.take("when");
    let shape = ErrorShape {
        when: Match::read(&if field.is_set() { when.required()? } else { when })?,
        message: read_pointer(fields.take("message"))?,
        topic: read_pointer(fields.take("topic"))?,
        fatal: Match::read(&fields.take("fatal"))?,
        gap: Match::read(&fields.take("gap"))?,
    };
    fields.finish()?;
    Ok(shape)
}

fn read_cursor(mut fields: Fields) -> Result<CursorRule> {
    use CursorKind::{Number, Opaque, Sequence, Time};
    let kind = fields.take("type").choice([
        ("sequence", Sequence),
        ("number", Number),
        ("time", Time),
        ("opaque", Opaque),
    ])?;
    let unit = fields.take("unit");
    let overlap = fields.take("overlapMs");
    if let Some(misplaced) = [&unit, &overlap].into_iter().find(|field| field.is_set() && kind != Some(Time))
    {
        return Err(misplaced.wrong("is only for a cursor whose type is \"time\""));
    }
    let unit = if kind == Some(Time) { unit.required()? } else { unit };
    let rule = CursorRule {
        kind: kind.unwrap_or(Opaque),
        unit_us: unit
            .choice([("s", Some(1_000_000)), ("ms", Some(1000)), ("us", Some(1)), ("iso", None)])?
            .flatten(),
        overlap_ms: overlap.millis(0, 5000)?,
        earliest: fields.take("earliest").value.map(|value| value.raw().to_owned()),
    };
    fields.finish()?;
    Ok(rule)
}
