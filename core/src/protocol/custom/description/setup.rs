//! A custom client's options and wire, and what follows from the two together. None of it ever changes.

use std::sync::Arc;

use super::address::Address;
use super::event::{Event, EventShape};
use super::matcher::Pointer;
use super::template::{Template, as_values};
use super::wire::{POSITION, Wire};
use crate::api::custom::Options;
use crate::api::{CatchUp, Error, ErrorCode, Named, Result};
use crate::connection::LinkOptions;
use crate::json::{Indexed, Json, RawJson, quote};
use crate::protocol::seam::Context;
use crate::runtime::{check, url};
use crate::storage::stored::custom::Cursor;

pub(crate) struct Setup {
    pub wire: Wire,
    /// The URL as the app wrote it, placeholders and all.
    pub server: Arc<str>,
    pub url: Template,
    pub address: Address,
    /// The client's values, and after them the description's.
    pub values: Named<RawJson>,
    pub timeout_ms: u64,
    pub refresh_timeout_ms: u64,
    pub has_page: bool,
    pub has_codec: bool,
    /// A dial names a topic or a cursor, or is for an event stream, so each topic needs a socket of its own.
    pub has_socket_per_topic: bool,
    /// Each socket is dialled for one topic by name.
    pub dials_topics: bool,
    /// A subscription follows all that its socket carries, and picks its topics from that.
    pub is_per_connection: bool,
    /// The login carries the cursor.
    pub resumes_at_login: bool,
    /// The server can be asked to start from a cursor.
    pub can_resume: bool,
    /// The name of a value, and a word that it must contain.
    resume_needs: Vec<(String, String)>,
}

impl Setup {
    pub fn new(cx: &Context, options: Options) -> Result<Self> {
        let server = url::normalize("url", &options.url)?;
        let mut given = check::required("protocol", options.protocol)?;
        let defaults = std::mem::take(&mut given.values);
        let own_values: Vec<_> = as_values(&defaults).collect();
        let address = Address::new(&given, &own_values, options.headers)?;
        let path = quote(&["/", url::split(&server).1.trim_start_matches('/')].concat());
        let path = given.address.path_as.take().map(|name| (name, RawJson::trusted(path)));
        let mut resume_needs = Vec::new();
        for (name, word) in std::mem::take(&mut given.resume_needs.0) {
            let word = Template::text(&["protocol.resumeNeeds.", &name].concat(), &word);
            resume_needs.extend(word.render_text(&own_values, str::to_owned)?.map(|word| (name, word)));
        }
        let (url, wire) = (address.complete("url", &server)?, Wire::new(given, &own_values)?);
        let in_dial = |name| address.header_templates().chain([&url]).any(|template| template.uses(name));
        let at_login = [&wire.hello, &wire.resume].into_iter().flatten().any(|it| it.send.uses("cursor"));
        let mut setup = Self {
            server: if address.is_event_stream() { url::to_http(&server) } else { server }.into(),
            values: options.values.0.into_iter().chain(defaults.0).chain(path).collect(),
            timeout_ms: check::millis("timeoutMs", options.timeout_ms, 1, 10_000)?,
            refresh_timeout_ms: check::millis("refreshTimeoutMs", options.refresh_timeout_ms, 1, 2000)?,
            has_page: options.has_page,
            has_codec: options.has_codec,
            has_socket_per_topic: address.is_event_stream() || in_dial("topic") || in_dial("cursor"),
            is_per_connection: wire.cursor.is_per_connection() && !in_dial("topic"),
            resumes_at_login: at_login && wire.cursor.is_per_connection(),
            can_resume: in_dial("cursor"),
            dials_topics: in_dial("topic"),
            resume_needs,
            url,
            address,
            wire,
        };
        let has_value = |name: &str| setup.values.get(name).is_some();
        let by_topic = setup.wire.subscribe.as_ref().is_some_and(|it| it.send.sends("cursor", &has_value));
        setup.can_resume |= setup.resumes_at_login || by_topic;
        setup.check(cx, by_topic)?;
        Ok(setup)
    }

    fn check(&self, cx: &Context, resumes_by_topic: bool) -> Result<()> {
        let wire = &self.wire;
        let clash = if self.has_codec && (self.address.is_event_stream() || wire.framing.is_textual()) {
            Some(("codec", "needs a WebSocket with no separator or prefixes, since it gets whole messages"))
        } else if wire.resume.is_some() && !self.resumes_at_login {
            Some(("protocol.resume", "must use {cursor}, and needs a cursor that is per: \"connection\""))
        } else if self.is_per_connection && resumes_by_topic && wire.subscribes_by_name() {
            Some(("protocol.subscribe.send", "cannot give one topic the cursor of a whole connection"))
        } else if wire.subscribe_id.is_set() && !wire.subscribe.as_ref().is_some_and(|it| it.send.uses("id"))
        {
            Some(("protocol.subscribe.send", "must use {id} if there is a protocol.subscribeId"))
        } else {
            None
        };
        clash.map_or(Ok(()), |(field, problem)| Err(Error::invalid(field, problem)))?;
        self.check_catch_up(wire.catch_up)?;
        let own = if self.is_per_connection { &["id", "cursor", "epoch", "hasCursor"][..] } else { &["id"] };
        let shared_dial = self.dial_templates().filter(|_| !self.has_socket_per_topic);
        for template in wire.socket_templates() {
            template.check_names(|name| own.contains(&name) || self.has_value(cx, name))?;
        }
        for template in shared_dial {
            template.check_names(|name| name == "epoch" || self.has_value(cx, name))?;
        }
        if self.names_topics() { self.check_topics_can_share() } else { Ok(()) }
    }

    fn dial_templates(&self) -> impl Iterator<Item = &Template> {
        self.address.header_templates().chain([&self.url])
    }

    /// Checks that a subscription with these values of its own can fill all that is sent for it.
    pub fn check_values(&self, cx: &Context, values: &Named<RawJson>) -> Result<()> {
        let is_known =
            |name: &str| POSITION.contains(&name) || values.get(name).is_some() || self.has_value(cx, name);
        self.wire.topic_templates().chain(self.dial_templates()).try_for_each(|it| it.check_names(is_known))
    }

    /// Checks that a subscription with these values does not ask the server to ignore its cursor.
    pub fn check_resume_needs(&self, values: &Named<RawJson>) -> Result<()> {
        for (name, word) in &self.resume_needs {
            let Some(value) = values.get(name).or(self.values.get(name)) else { continue };
            let text = value.view().to_text();
            let is_in_word = |it: char| it.is_alphanumeric() || it == '_';
            if text.match_indices(word).all(|(at, _)| text[at + word.len()..].starts_with(is_in_word)) {
                let problem =
                    ["must use ", word, " to resume; if it cannot, pass catchUp: \"none\""].concat();
                return Err(Error::invalid(&["values.", name].concat(), &problem));
            }
        }
        Ok(())
    }

    /// Whether the client orders a session's cursors by counting them, since they have no order of their own.
    pub fn counts_cursors(&self) -> bool {
        let has_sessions = self.wire.hello.as_ref().is_some_and(|hello| hello.epoch.is_set());
        self.resumes_at_login && has_sessions && self.wire.cursor.is_opaque()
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
        let is_remembered = || self.wire.remember.iter().any(|remembered| remembered.0 == name);
        cx.settings().has_credentials || self.values.get(name).is_some() || is_remembered()
    }

    /// The cursor that asks the server for everything, if it can be asked.
    pub fn earliest(&self) -> Option<&Cursor> {
        self.wire.cursor.earliest().filter(|_| self.can_resume)
    }

    /// How long a topic that has its own cursor may be silent.
    pub fn silence_ms(&self) -> Option<u64> {
        self.wire.subscribe.as_ref()?.silence_ms.filter(|_| !self.is_per_connection)
    }

    /// Whether the server answers a subscribe in a way that can be recognised.
    pub fn confirms_subscribes(&self) -> bool {
        self.wire.subscribe.as_ref().is_some_and(|subscribe| subscribe.is_awaited)
    }

    /// Checks that a way of catching up has what it needs.
    pub fn check_catch_up(&self, catch_up: CatchUp) -> Result<()> {
        let has_cursors = self.wire.mark.1.is_set() || self.wire.events.iter().any(|it| it.cursor.is_set());
        let can_read = self.wire.calls.get("read").is_some_and(|read| read.is_awaited);
        let (field, problem) = match catch_up {
            CatchUp::Snapshot if !can_read && !self.wire.has_snapshot_frames() => {
                ("protocol.event.snapshot", "is required to catch up by snapshot, unless a `read` gives one")
            }
            CatchUp::Snapshot if self.is_per_connection || self.wire.cursor.is_per_batch() => {
                ("protocol.cursor.per", "must be \"topic\" to catch up by snapshot")
            }
            CatchUp::Cursor if !has_cursors => ("protocol.event.cursor", "is required to catch up by cursor"),
            CatchUp::Cursor if !(self.can_resume || self.has_page && self.wire.cursor.is_sequence()) => (
                "protocol.subscribe.send",
                "or the url must use {cursor} to catch up by cursor, unless a sequence has `page`",
            ),
            CatchUp::RefreshLatest if !can_read => (
                "protocol.read",
                "is required for refreshLatest, with a `reply`, or {id} and protocol.replyId",
            ),
            _ => return Ok(()),
        };
        Err(Error::invalid(field, problem))
    }

    fn names_topics(&self) -> bool {
        self.dials_topics || self.wire.subscribes_by_name()
    }

    fn check_topics_can_share(&self) -> Result<()> {
        let is_kept_apart = self.has_socket_per_topic || self.wire.subscribe_id.is_set();
        if self.wire.has_event_topics() || is_kept_apart && !self.is_per_connection {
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

    /// Reads a row of a list, or an answer. `data` says where the payload is, if not where an event has it.
    pub fn read_row(&self, cx: &mut Context, row: &Indexed, data: Option<&Pointer>) -> Event {
        let shape = self.wire.shape_for(row);
        let payload = data.filter(|data| data.is_set()).unwrap_or(&shape.data).select(row);
        let payload = self.check_frame(cx, **row).ok().map(|()| payload.unwrap_or(Json::NULL));
        shape.read(&self.wire.cursor, row, row, payload)
    }

    /// Reads an event that is the frame itself, or an item of its list.
    pub fn read_event(&self, cx: &mut Context, shape: &EventShape, frame: &Indexed, item: &Indexed) -> Event {
        let payload =
            self.check_frame(cx, **item).ok().map(|()| shape.data.select(item).unwrap_or(Json::NULL));
        shape.read(&self.wire.cursor, frame, item, payload)
    }
}
