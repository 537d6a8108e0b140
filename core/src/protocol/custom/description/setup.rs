//! A custom client's options and wire, and what follows from the two together. None of it ever changes.

use std::sync::Arc;

use super::event::Event;
use super::matcher::Pointer;
use super::template::Template;
use super::wire::Wire;
use crate::api::custom::Options;
use crate::api::{CatchUp, Error, ErrorCode, Named, Result};
use crate::connection::LinkOptions;
use crate::json::{Indexed, Json, RawJson};
use crate::protocol::seam::Context;
use crate::runtime::{check, url};
use crate::storage::stored::custom::Cursor;

pub(crate) struct Setup {
    pub wire: Wire,
    /// The URL as the app wrote it, placeholders and all.
    pub server: Arc<str>,
    pub url: Template,
    pub values: Named<RawJson>,
    pub timeout_ms: u64,
    pub refresh_timeout_ms: u64,
    pub has_page: bool,
    /// The URL names a topic or a cursor, so each topic needs a socket of its own.
    pub has_socket_per_topic: bool,
    /// The server can be asked to start from a cursor.
    pub can_resume: bool,
}

impl Setup {
    pub fn new(cx: &Context, options: Options) -> Result<Self> {
        let server = url::normalize("url", &options.url)?;
        let (url, wire) =
            (Template::url("url", &server), Wire::new(check::required("protocol", options.protocol)?)?);
        let setup = Self {
            server: server.into(),
            values: options.values,
            timeout_ms: check::millis("timeoutMs", options.timeout_ms, 1, 10_000)?,
            refresh_timeout_ms: check::millis("refreshTimeoutMs", options.refresh_timeout_ms, 1, 2000)?,
            has_page: options.has_page,
            has_socket_per_topic: url.uses("topic") || url.uses("cursor"),
            can_resume: url.uses("cursor")
                || wire.subscribe.as_ref().is_some_and(|it| it.send.uses("cursor")),
            url,
            wire,
        };
        setup.check_catch_up(setup.wire.catch_up)?;
        let in_url = (&setup.url, &["topic", "cursor", "epoch"][..]);
        for (template, names) in setup.wire.automatic_templates().chain([in_url]) {
            template.check_names(|name| names.contains(&name) || setup.has_value(cx, name))?;
        }
        if setup.names_topics() {
            setup.check_topics_can_share()?;
        }
        Ok(setup)
    }

    pub fn link_options(&self, cx: &Context) -> LinkOptions {
        let has_probe = self.wire.ping.is_some();
        LinkOptions {
            has_probe,
            keepalive_ms: has_probe.then_some(cx.settings().watchdog.probe_after_ms),
            handles_renewal: true,
        }
    }

    /// What `credentials` will bring cannot be known yet, so with that callback any name may have one.
    pub fn has_value(&self, cx: &Context, name: &str) -> bool {
        cx.settings().has_credentials || self.values.get(name).is_some()
    }

    /// The cursor that asks the server for everything, if it can be asked.
    pub fn earliest(&self) -> Option<&Cursor> {
        self.wire.cursor.earliest().filter(|_| self.can_resume)
    }

    /// Whether the server answers a subscribe in a way that can be recognised.
    pub fn confirms_subscribes(&self) -> bool {
        self.wire.subscribe.as_ref().is_some_and(|subscribe| subscribe.is_awaited)
    }

    /// Checks that a way of catching up has what it needs.
    pub fn check_catch_up(&self, catch_up: CatchUp) -> Result<()> {
        let (field, problem) = match catch_up {
            CatchUp::Cursor if !self.wire.event.cursor.is_set() => {
                ("protocol.event.cursor", "is required to catch up by cursor")
            }
            CatchUp::Cursor if !(self.can_resume || self.has_page && self.wire.cursor.is_sequence()) => (
                "protocol.subscribe.send",
                "or the url must use {cursor} to catch up by cursor, unless a sequence has `page`",
            ),
            CatchUp::RefreshLatest if !self.wire.calls.get("read").is_some_and(|read| read.is_awaited) => (
                "protocol.read",
                "is required for refreshLatest, with a `reply`, or {id} and protocol.replyId",
            ),
            _ => return Ok(()),
        };
        Err(Error::invalid(field, problem))
    }

    fn names_topics(&self) -> bool {
        self.url.uses("topic")
            || self.wire.subscribe.as_ref().is_some_and(|subscribe| subscribe.send.uses("topic"))
    }

    fn check_topics_can_share(&self) -> Result<()> {
        if self.wire.event.topic.is_set() || self.has_socket_per_topic {
            return Ok(());
        }
        Err(Error::invalid("protocol.event.topic", "is required to subscribe to topics on one socket"))
    }

    /// No list at all stands for everything that the socket carries, which is the empty topic.
    pub fn check_topics(&self, topics: Option<Vec<String>>) -> Result<Vec<String>> {
        if topics.is_none() && !self.names_topics() {
            return Ok(vec![String::new()]);
        }
        let topics = check::required("topics", topics)?;
        self.check_topics_can_share()?;
        check::distinct("topics", &topics, check::non_empty)
    }

    /// Reports a frame that is too large or too deep for the app, and fails for it.
    pub fn check_frame(&self, cx: &mut Context, frame: Json) -> Result<()> {
        if frame.raw().len() > cx.settings().max_frame_bytes {
            cx.oversized_frame(&self.server);
            return Err(Error::new(ErrorCode::FrameTooLarge, "the answer is larger than maxFrameBytes"));
        }
        Json::check_depth(frame.raw()).map_err(|cause| {
            cx.bad_frame(&self.server, cause);
            Error::because(ErrorCode::BadFrame, "the answer was ignored", cause)
        })
    }

    /// `data` says where the payload is, if not where an event has it.
    pub fn read_event(&self, cx: &mut Context, frame: &Indexed, data: Option<&Pointer>) -> Event {
        let (shape, is_unreadable) = (&self.wire.event, self.check_frame(cx, **frame).is_err());
        let text = |pointer: &Pointer| pointer.find(frame).map(|value| value.to_text().into());
        let payload = data.filter(|data| data.is_set()).unwrap_or(&shape.data).select(frame);
        Event {
            is_unreadable,
            topic: text(&shape.topic),
            id: text(&shape.id),
            cursor: shape.cursor.find(frame).map(|cursor| self.wire.cursor.read(cursor)),
            epoch: shape.epoch.find(frame).map(|epoch| epoch.raw().to_owned()),
            payload: payload.filter(|_| !is_unreadable).unwrap_or(Json::NULL).raw().to_owned(),
        }
    }
}
