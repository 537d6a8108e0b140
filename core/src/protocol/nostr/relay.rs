//! One relay: its connection's state, and its allowances.

use std::sync::Arc;

use super::auth::Auth;
use super::cursor::RelayClock;
use super::intake::Intake;
use super::live::Feed;
use super::message::{ReqId, wire_id};
use super::options::Options;
use super::page::Page;
use super::publish::Publish;
use super::sub::Sub;
use super::walk::Paging;
use crate::connection::{LinkId, Pacer};
use crate::error::Error;
use crate::io::{CallId, Io, SocketId};
use crate::json::{Json, Object};
use crate::protocol::Context;
use crate::table::Table;
use crate::time::Now;
use crate::url;

/// Few relays allow fewer, and many that allow no more do not say so.
const ASSUMED_SUBSCRIPTIONS: usize = 20;
/// How long a silent relay may hold up what the others have finished.
pub(super) const PATIENCE_MS: u64 = 3000;
const INFO_TIMEOUT_MS: u64 = 10_000;

pub(super) enum Info {
    Unasked,
    Asking { call: CallId, deadline: u64 },
    Settled,
}

pub(super) struct Relay {
    pub link: LinkId,
    pub url: Arc<str>,
    /// It is one of the client's relays, not only one that a subscription or publish named.
    pub is_default: bool,
    /// The socket that the rest of this state describes. It trails the link while intake is behind.
    pub socket: Option<SocketId>,
    pub intake: Intake,
    pub feeds: Table<Feed>,
    pub pages: Table<Page>,
    pub probe: Option<ReqId>,
    pub merge_at: u64,
    pub auth: Auth,
    pub clock: RelayClock,
    /// The relay's time at its latest frame.
    pub heard: Option<u64>,
    /// When the relay last answered, or was first asked something since.
    pub active: Now,
    pub paging: Paging,
    pub max_subscriptions: usize,
    /// A refusal showed the limit, which then beats what the relay advertises.
    pub learnt_limit: bool,
    /// NIP-77 is worth trying.
    pub reconciles: bool,
    pub has_reconciled: bool,
    pub pacer: Pacer,
    pub http_pacer: Pacer,
    pub info: Info,
}

impl Relay {
    pub fn new(link: LinkId, url: Arc<str>, options: &Options) -> Self {
        Self {
            link,
            url,
            is_default: false,
            socket: None,
            intake: Intake::default(),
            feeds: Table::default(),
            pages: Table::default(),
            probe: None,
            merge_at: 0,
            auth: Auth::new(options.auth),
            clock: RelayClock::default(),
            heard: None,
            active: Now::default(),
            paging: Paging::default(),
            max_subscriptions: options.max_subscriptions.unwrap_or(ASSUMED_SUBSCRIPTIONS),
            learnt_limit: options.max_subscriptions.is_some(),
            reconciles: options.reconcile,
            has_reconciled: false,
            pacer: Pacer::new(options.max_frames, options.frame_window_ms),
            http_pacer: Pacer::new(300, 60_000),
            info: if options.fetch_info { Info::Unasked } else { Info::Settled },
        }
    }

    pub fn is_up(&self, cx: &Context) -> bool {
        self.socket.is_some() && cx.links.get(self.link).and_then(|link| link.open_socket()) == self.socket
    }

    pub fn is_about_to_connect(&self, cx: &mut Context) -> bool {
        let link = cx.links.get(self.link).filter(|link| link.attempt == 0);
        link.and_then(|link| link.dialing_since()).is_some_and(|since| !cx.io.due(since + PATIENCE_MS))
    }

    /// How many of the relay's subscription slots are in use.
    pub fn open_requests(&self) -> usize {
        self.feeds.len()
            + self.pages.values().filter(|page| page.holds_slot()).count()
            + usize::from(self.probe.is_some())
    }

    /// Whether the relay owes an answer.
    pub fn is_awaited(&self) -> bool {
        !self.pages.is_empty() || self.feeds.values().any(|feed| feed.deadline.is_some())
    }

    /// Asks for the NIP-11 document once. Nothing waits for it.
    pub fn tick_info(&mut self, io: &mut Io) {
        match self.info {
            Info::Unasked if self.socket.is_some() => {
                let headers = Object::new().text("Accept", "application/nostr+json").end();
                let request = Object::new()
                    .text("url", &url::to_http(&self.url))
                    .text("method", "GET")
                    .raw("headers", &headers);
                self.info = Info::Asking {
                    call: io.call_function("fetch", request.end()),
                    deadline: io.deadline(INFO_TIMEOUT_MS),
                };
            }
            Info::Asking { deadline, .. } if io.due(deadline) => self.abort_info(io),
            _ => {}
        }
    }

    pub fn abort_info(&mut self, io: &mut Io) {
        if let Info::Asking { call, .. } = std::mem::replace(&mut self.info, Info::Settled) {
            io.abort(call);
        }
    }

    pub fn handle_info(&mut self, text: &str) {
        self.info = Info::Settled;
        let Ok(info) = Json::parse(text) else { return };
        let limit = |pointer, least| {
            Some(info.pointer(pointer)?.as_u64().filter(|n| *n >= least)?.min(100_000) as usize)
        };
        if let Some(most) = limit("/limitation/max_subscriptions", 2).filter(|_| !self.learnt_limit) {
            self.max_subscriptions = most;
        }
        self.paging.stated_cap = limit("/limitation/max_limit", 2);
        if let Some(nips) = info.get("supported_nips").and_then(Json::items) {
            self.reconciles &= nips.iter().any(|nip| nip.to_text() == "77");
        }
    }
}

/// A relay with everything that working on it touches. Its methods are spread over the modules
/// `intake`, `live`, `repair`, `page`, `reconcile`, `http`, `auth` and `publish`.
pub(super) struct AtRelay<'a> {
    pub cx: &'a mut Context,
    pub options: &'a Options,
    pub relay: &'a mut Relay,
    pub subs: &'a mut Table<Sub>,
    pub publishes: &'a mut Table<Publish>,
}

impl AtRelay<'_> {
    pub fn send(&mut self, text: String) {
        if self.relay.is_up(self.cx) {
            self.cx.send(self.relay.link, text);
        }
    }

    /// Sends a frame that counts towards the relay's rate limit.
    pub fn send_paced(&mut self, text: String) {
        self.relay.pacer.spend(&self.cx.io);
        self.relay.auth.note_request(&mut self.cx.io);
        self.expect_answer();
        self.send(text);
    }

    pub fn expect_answer(&mut self) {
        if !self.relay.is_awaited() {
            self.relay.active = self.cx.io.now;
        }
    }

    pub fn send_req(&mut self, filters: &[String]) -> ReqId {
        let id = self.cx.io.fresh_id();
        self.send_paced(["[\"REQ\",", &wire_id(id), ",", &filters.join(","), "]"].concat());
        id
    }

    pub fn send_close(&mut self, id: ReqId) {
        self.send(["[\"CLOSE\",", &wire_id(id), "]"].concat());
    }

    /// Whether another REQ may go now.
    pub fn may_request(&mut self) -> bool {
        self.relay.open_requests() < self.relay.max_subscriptions
            && self.relay.pacer.has_room(&mut self.cx.io)
    }

    pub fn note(&mut self, error: Error) {
        self.cx.with_link(self.relay.link, |link, io, _| link.note(io, error));
    }

    pub fn reset(&mut self, error: Error) {
        if self.relay.is_up(self.cx) {
            self.cx.with_link(self.relay.link, |link, io, settings| link.reset(io, settings, error));
        }
    }

    pub fn tick(&mut self) {
        self.relay.tick_info(&mut self.cx.io);
        if self.relay.is_up(self.cx) {
            self.tick_auth();
            self.tick_live();
        }
        self.tick_publishes();
        if self.relay.is_up(self.cx) {
            self.tick_repair();
        }
    }
}
