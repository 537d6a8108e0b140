//! One relay: its connection's state, and its allowances.

use std::sync::Arc;

use super::audit::Audit;
use super::auth::Auth;
use super::cursor::RelayClock;
use super::info::{Info, InfoFetch};
use super::intake::Intake;
use super::live::Feed;
use super::message::{ReqId, wire_id, wire_part_id};
use super::notices::Notices;
use super::options::Options;
use super::page::Page;
use super::publish::Publish;
use super::reconcile::Reconciling;
use super::sizes::Sizes;
use super::sub::Sub;
use super::walk::Paging;
use crate::connection::{LinkId, Pacer};
use crate::error::Error;
use crate::io::SocketId;
use crate::protocol::Context;
use crate::table::Table;
use crate::time::Now;

/// Few relays allow fewer, and many that allow no more do not say so.
const ASSUMED_SUBSCRIPTIONS: usize = 20;
/// How long a silent relay may hold up what the others have finished.
pub(super) const PATIENCE_MS: u64 = 3000;
/// A limit on subscriptions that a refusal showed may have been a passing one.
const LEARNT_LIMIT_MS: u64 = 3_600_000;
/// How long an answer may wait behind the rows of earlier requests.
const LONGEST_QUEUE_MS: u64 = 600_000;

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
    /// The limit as the app or the relay states it.
    stated_subscriptions: usize,
    /// Until then, the limit that a refusal showed beats the stated one.
    learnt_until: Option<u64>,
    pub reconciling: Reconciling,
    pub audit: Option<Audit>,
    pub notices: Notices,
    pub sizes: Sizes,
    /// A request whose stored rows are coming in, and when the latest did.
    rows_flow: (ReqId, u64),
    /// Live REQs start at this date, because an older event is more than the host can hold.
    pub live_since: Option<u64>,
    pub pacer: Pacer,
    pub http_pacer: Pacer,
    pub info: InfoFetch,
}

impl Relay {
    pub fn new(link: LinkId, url: Arc<str>, options: &Options) -> Self {
        let max_subscriptions = options.max_subscriptions.unwrap_or(ASSUMED_SUBSCRIPTIONS);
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
            max_subscriptions,
            stated_subscriptions: max_subscriptions,
            learnt_until: None,
            reconciling: Reconciling::new(options.reconcile),
            audit: None,
            notices: Notices::default(),
            sizes: Sizes::default(),
            rows_flow: (0, 0),
            live_since: None,
            pacer: Pacer::new(options.max_frames, options.frame_window_ms),
            http_pacer: Pacer::new(300, 60_000),
            info: InfoFetch::default(),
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
        self.feeds.values().map(|feed| feed.requests).sum::<usize>()
            + usize::from(self.audit.is_some())
            + self.pages.values().filter(|page| page.holds_slot()).count()
            + usize::from(self.probe.is_some())
    }

    /// Whether the relay owes an answer.
    pub fn is_awaited(&self) -> bool {
        !self.pages.is_empty() || self.feeds.values().any(|feed| feed.deadline.is_some())
    }

    pub fn apply_info(&mut self, info: &Info, options: &Options) {
        self.stated_subscriptions =
            options.max_subscriptions.or(info.max_subscriptions).unwrap_or(ASSUMED_SUBSCRIPTIONS);
        if self.learnt_until.is_none() {
            self.max_subscriptions = self.stated_subscriptions;
        }
        self.paging.stated_cap = info.max_limit;
        self.sizes.set_stated(info.max_message_length);
        self.reconciling.set_unlisted(info.lacks_reconciling);
    }

    pub fn learn_subscription_limit(&mut self, now: Now, allowed: usize) {
        self.max_subscriptions = self.max_subscriptions.min(allowed).max(2);
        self.learnt_until = Some(now.after(LEARNT_LIMIT_MS));
    }

    pub fn forget_old_subscription_limit(&mut self, now: Now) {
        if self.learnt_until.take_if(|until| *until <= now.monotonic_ms).is_some() {
            self.max_subscriptions = self.stated_subscriptions;
        }
    }

    pub fn note_stored_row(&mut self, now: Now, id: ReqId, timeout_ms: u64) {
        if id <= self.rows_flow.0 || self.rows_flow.1 + timeout_ms / 2 <= now.monotonic_ms {
            self.rows_flow = (id, now.monotonic_ms);
        }
    }

    /// A request is not late while its own rows, or those of an earlier one, are still coming in.
    pub fn extended_deadline(&self, id: ReqId, deadline: u64, timeout_ms: u64) -> u64 {
        let (flowing, at) = self.rows_flow;
        let flow_ends = if (1..=id).contains(&flowing) { at + timeout_ms } else { 0 };
        flow_ends.clamp(deadline, deadline + LONGEST_QUEUE_MS)
    }
}

/// A relay with everything that working on it touches. Its methods are spread over the modules
/// `intake`, `live`, `repair`, `page`, `reconcile`, `audit`, `http`, `auth` and `publish`.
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

    /// Sends a frame that counts towards the relay's rate limit. `key` is what its answer names.
    pub fn send_paced(&mut self, key: u128, text: String) {
        self.relay.sizes.note_sent(key, text.len());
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

    pub fn send_req(&mut self, filter: String) -> ReqId {
        self.send_reqs(&[vec![filter]])
    }

    /// Sends one request as a REQ for each list of filters.
    pub fn send_reqs(&mut self, parts: &[Vec<String>]) -> ReqId {
        let id = self.cx.io.fresh_id();
        self.relay.notices.note_request(self.cx.io.now, id, matches!(parts, [only] if only.len() == 1));
        for (part, filters) in parts.iter().enumerate() {
            self.send_paced(
                id.into(),
                ["[\"REQ\",", &wire_part_id(id, part), ",", &filters.join(","), "]"].concat(),
            );
        }
        id
    }

    pub fn send_close(&mut self, id: ReqId) {
        self.relay.notices.note_closed(id);
        self.send(["[\"CLOSE\",", &wire_id(id), "]"].concat());
    }

    pub fn filter_bytes(&self) -> usize {
        self.relay.sizes.filter_bytes(self.cx.io.now)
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
        if self.options.fetch_info {
            self.relay.info.tick(&mut self.cx.io, &self.relay.url, self.relay.socket.is_some());
        }
        if self.relay.is_up(self.cx) {
            self.tick_auth();
            self.tick_live();
        }
        self.tick_publishes();
        if self.relay.is_up(self.cx) {
            self.tick_repair();
            self.tick_audit();
        }
    }
}
