//! Sending to one relay within its allowances, and what its answers have shown of it.

use std::sync::Arc;

use super::auth::Auth;
use super::clock::{Heard, RelayClock};
use super::counts::Counts;
use super::info::Info;
use super::nip77::Nip77;
use super::notices::Notices;
use super::sizes::Sizes;
use super::slots::{PROBE_SLOT, Slots};
use crate::api::{Error, ErrorCode, LogEntry, Now, SocketId};
use crate::connection::{LinkOptions, Pacer};
use crate::protocol::nostr::config::Config;
use crate::protocol::nostr::pieces::wake_relay;
use crate::protocol::nostr::wire::{Refusal, ReqId, wire_id, wire_part_id};
use crate::protocol::seam::Context;
use crate::runtime::LinkId;

/// How long a silent relay may hold up what the others have finished.
const PATIENCE_MS: u64 = 3000;
/// Some relays close a client that has sent nothing for half an hour.
const KEEPALIVE_MS: u64 = 300_000;
/// How long an answer may wait behind the rows of earlier requests.
const LONGEST_QUEUE_MS: u64 = 600_000;
/// How long a relay that only a call named stays connected.
const KEEP_MS: u64 = 30_000;
/// It matches no event, since no one has the preimage of this id.
const PROBE: &str =
    r#"{"ids":["0000000000000000000000000000000000000000000000000000000000000000"],"limit":1}"#;

pub(crate) struct Relay {
    link: LinkId,
    url: Arc<str>,
    config: Config,
    /// It is one of the client's relays, and not only one that a subscription or publish named.
    is_default: bool,
    /// The socket that the rest describes. It trails the link's while frames wait for their signature checks.
    socket: Option<SocketId>,
    auth: Auth,
    slots: Slots,
    pacer: Pacer,
    sizes: Sizes,
    notices: Notices,
    nip77: Nip77,
    clock: RelayClock,
    counts: Counts,
    kept_until: u64,
    /// Its latest dial has failed.
    is_unreachable: bool,
    probe: Option<ReqId>,
    /// The relay's time at its latest frame.
    heard: Option<Heard>,
    /// When it last answered, or was first asked something since.
    active: Now,
    /// A request whose stored rows are coming in, and when the latest did.
    rows_flow: (ReqId, u64),
}

impl Relay {
    pub fn new(cx: &mut Context, url: Arc<str>, config: Config, has_signer: bool) -> Self {
        let keepalive_ms = Some(KEEPALIVE_MS.max(cx.settings().watchdog.probe_after_ms));
        let link =
            cx.add_link(url.clone(), LinkOptions { has_probe: true, keepalive_ms, handles_renewal: false });
        Self {
            link,
            url,
            config,
            is_default: false,
            socket: None,
            auth: Auth::new(link, config.auth, has_signer),
            slots: Slots::new(config.max_subscriptions),
            pacer: Pacer::new(config.max_frames, config.frame_window_ms),
            sizes: Sizes::default(),
            notices: Notices::default(),
            nip77: Nip77::new(config.reconcile),
            clock: RelayClock::default(),
            counts: Counts::default(),
            kept_until: 0,
            is_unreachable: false,
            probe: None,
            heard: None,
            active: Now::default(),
            rows_flow: (0, 0),
        }
    }

    pub fn link(&self) -> LinkId {
        self.link
    }

    pub fn url(&self) -> &Arc<str> {
        &self.url
    }

    pub fn config(&self) -> Config {
        self.config
    }

    pub fn is_default(&self) -> bool {
        self.is_default
    }

    pub fn set_default(&mut self, is_default: bool) {
        (self.is_default, self.kept_until) = (is_default, 0);
    }

    pub fn keep_for_a_while(&mut self, now: Now) {
        self.kept_until = now.after(KEEP_MS);
    }

    /// Whether it stays though nothing uses it. It is not dialled again for that.
    pub fn is_kept(&self, cx: &mut Context) -> bool {
        self.is_default || self.is_up(cx) && !cx.due("the end of an idle relay", self.kept_until)
    }

    pub fn counts(&mut self) -> &mut Counts {
        &mut self.counts
    }

    pub fn note_failure(&mut self) {
        self.is_unreachable = self.socket.is_none();
    }

    /// Whether its latest dial has failed, and no other is under way.
    pub fn is_unreachable(&self, cx: &Context) -> bool {
        cx.view_link(self.link).is_none_or(|link| {
            link.failure().is_some()
                || self.is_unreachable && link.dialing_since().is_none() && link.open_socket().is_none()
        })
    }

    pub fn auth(&self) -> &Auth {
        &self.auth
    }

    pub fn auth_mut(&mut self) -> &mut Auth {
        &mut self.auth
    }

    pub fn slots(&self) -> &Slots {
        &self.slots
    }

    pub fn sizes(&mut self) -> &mut Sizes {
        &mut self.sizes
    }

    pub fn notices(&mut self) -> &mut Notices {
        &mut self.notices
    }

    pub fn nip77(&mut self) -> &mut Nip77 {
        &mut self.nip77
    }

    /// The relay's time at a moment of the device's.
    pub fn time_at(&self, moment: Now) -> u64 {
        self.clock.read(moment)
    }

    /// A live event's date shows the relay's clock. Once a second, this returns how fast the device's surely is.
    pub fn sample_clock(&mut self, created_at: u64, arrived: Now) -> Option<u64> {
        let before = self.clock.steady_seconds();
        self.clock.sample(created_at, arrived);
        self.clock.sure_lead().filter(|_| self.clock.steady_seconds() > before)
    }

    pub fn heard(&self) -> Option<Heard> {
        self.heard
    }

    /// A frame that arrived then shows that the relay was serving this connection. `None` says that nothing does.
    pub fn set_heard(&mut self, arrived: Option<Now>) {
        self.heard =
            arrived.map(|at| Heard { relay_time: self.clock.read(at), monotonic_ms: at.monotonic_ms });
    }

    pub fn note_activity(&mut self, now: Now) {
        self.active = now;
    }

    pub fn has_socket(&self) -> bool {
        self.socket.is_some()
    }

    pub fn is_up(&self, cx: &Context) -> bool {
        self.socket.is_some() && cx.view_link(self.link).and_then(|link| link.open_socket()) == self.socket
    }

    /// Whether its first dial began only a moment ago.
    pub fn is_about_to_connect(&self, cx: &mut Context) -> bool {
        let since =
            cx.view_link(self.link).filter(|link| link.attempt() == 0).and_then(|link| link.dialing_since());
        since.is_some_and(|since| !cx.due("a relay's first dial", since + PATIENCE_MS))
    }

    /// Whether it is connected, and has not been silent for long about something that it was asked.
    pub fn is_responsive(&self, cx: &mut Context) -> bool {
        cx.link(self.link).is_open()
            && (self.auth.is_signing()
                || !self.slots.is_awaited()
                || !cx.due("a slow relay", self.active.after(PATIENCE_MS)))
    }

    pub fn handle_opened(&mut self, now: Now, socket: SocketId) {
        (self.socket, self.is_unreachable) = (Some(socket), false);
        self.slots.forget_old_limit(now);
    }

    /// Call before its requests are ended, so that nothing is sent for them.
    pub fn forget_socket(&mut self) {
        self.socket = None;
    }

    pub fn forget_connection(&mut self, cx: &mut Context) {
        self.notices.forget_connection();
        self.auth.forget_connection(cx);
        self.end_probe(cx);
        (self.heard, self.counts) = (None, Counts::default());
    }

    pub fn apply_info(&mut self, info: &Info) {
        self.slots.set_stated(self.config.max_subscriptions.or(info.max_subscriptions));
        self.sizes.set_stated(info.max_message_length);
        self.nip77.set_unlisted(info.lacks_reconciling);
    }

    pub fn learn_subscription_limit(&mut self, now: Now, allowed: usize) {
        self.slots.learn(now, allowed);
    }

    /// Draws the lesson of a refusal that is about the connection, and not about one request.
    pub fn heed(&mut self, now: Now, refusal: Refusal) {
        match refusal {
            Refusal::TooFast { wait_ms } => self.pacer.slow_down(now, wait_ms),
            Refusal::NeedsAuth => self.auth.demand(),
            _ => {}
        }
    }

    /// The error for a refused REQ that trying again cannot cure.
    pub fn final_error(&self, refusal: Refusal, text: &str) -> Option<Error> {
        let error = match refusal {
            Refusal::Final => Error::because(ErrorCode::Refused, "the relay refused the subscription", text),
            Refusal::NeedsAuth => self.auth.dead_end(text)?,
            _ => return None,
        };
        Some(error.at(&self.url))
    }

    pub fn note_stored_row(&mut self, cx: &mut Context, id: ReqId) {
        let ((flowing, at), now) = (self.rows_flow, cx.now().monotonic_ms);
        if id > flowing && now < at + self.config.timeout_ms / 2 {
            return;
        }
        self.rows_flow = (id, now);
        // The requests in between have lost their excuse for being late.
        if id > flowing {
            wake_relay(cx, self.link);
        }
    }

    /// A request is not late while its own rows, or those of an earlier one, are still coming in.
    pub fn is_late(&self, cx: &mut Context, id: ReqId, deadline: u64) -> bool {
        let (flowing, at) = self.rows_flow;
        let flow_ends = if (1..=id).contains(&flowing) { at + self.config.timeout_ms } else { 0 };
        cx.due("a relay's answer", flow_ends.clamp(deadline, deadline + LONGEST_QUEUE_MS))
    }

    /// The most bytes of filters to put in one request.
    pub fn filter_bytes(&self, now: Now) -> usize {
        self.sizes.filter_bytes(now)
    }

    /// Whether the rate limit lets a request go now.
    pub fn may_send(&mut self, cx: &mut Context) -> bool {
        cx.due("a relay's rate limit", self.pacer.free_at(cx.now()))
    }

    /// Whether it lets one go, and still leaves room for a subscription or a publish.
    pub fn may_send_read(&mut self, cx: &mut Context) -> bool {
        self.may_send(cx) && cx.due("a relay's rate limit for reads", self.pacer.spare_at(1))
    }

    /// Counts cannot be merged, so a screenful of them leaves room for queries too.
    pub fn may_send_count(&mut self, cx: &mut Context) -> bool {
        self.may_send(cx) && cx.due("a relay's rate limit for counts", self.pacer.spare_at(2))
    }

    /// Whether another REQ may go now.
    pub fn may_request(&mut self, cx: &mut Context) -> bool {
        self.slots.in_use() < self.slots.most() && self.may_send(cx)
    }

    /// Says how many slots a request takes, and whether a subscription waits for its answer.
    pub fn set_use(&mut self, cx: &mut Context, id: ReqId, slots: usize, is_awaited: bool) {
        if is_awaited {
            self.expect_answer(cx.now());
        }
        self.slots.set(id, slots, is_awaited);
        wake_relay(cx, self.link);
    }

    pub fn release(&mut self, cx: &mut Context, id: ReqId) {
        self.set_use(cx, id, 0, false);
    }

    fn expect_answer(&mut self, now: Now) {
        if !self.slots.is_awaited() {
            self.active = now;
        }
    }

    pub fn send(&self, cx: &mut Context, text: String) {
        if self.is_up(cx) {
            self.log_request(cx, &text);
            cx.link(self.link).send(text);
        }
    }

    /// Logs a frame's first word, and its second if that is an id.
    fn log_request(&self, cx: &mut Context, frame: &str) {
        cx.log(|| {
            let mut words = frame.split('"').skip(1);
            let kind = words.next().unwrap_or_default();
            let id = words.next().filter(|between| *between == ",").and_then(|_| words.next());
            LogEntry::request(&self.url, kind, id.map(str::to_owned))
        });
    }

    /// Sends a frame that counts towards the relay's rate limit. `key` is what its answer names.
    pub fn send_paced(&mut self, cx: &mut Context, key: u128, text: String) {
        self.sizes.note_sent(key, text.len());
        self.pacer.spend(cx.now());
        self.auth.note_request(cx);
        self.send(cx, text);
        wake_relay(cx, self.link);
    }

    pub fn send_req(&mut self, cx: &mut Context, filter: String) -> ReqId {
        let id = self.begin_request(cx, true);
        self.send_part(cx, id, 0, &[filter]);
        id
    }

    /// Returns the id under which each of a request's REQs is sent.
    pub fn begin_request(&mut self, cx: &mut Context, has_one_filter: bool) -> ReqId {
        let id = cx.fresh_id();
        self.notices.note_request(cx.now(), id, has_one_filter);
        id
    }

    pub fn send_part(&mut self, cx: &mut Context, id: ReqId, part: usize, filters: &[String]) {
        let frame = ["[\"REQ\",", &wire_part_id(id, part), ",", &filters.join(","), "]"].concat();
        self.send_paced(cx, id.into(), frame);
    }

    pub fn send_close(&mut self, cx: &mut Context, id: ReqId) {
        self.notices.note_closed(id);
        self.send(cx, ["[\"CLOSE\",", &wire_id(id), "]"].concat());
    }

    pub fn is_probe(&self, id: ReqId) -> bool {
        self.probe == Some(id)
    }

    pub fn send_probe(&mut self, cx: &mut Context) {
        self.end_probe(cx);
        self.start_probe(cx, PROBE);
    }

    /// Shows whether the relay sends its notice beside real answers too.
    pub fn ask_for_any_event(&mut self, cx: &mut Context) {
        if self.probe.is_none() && self.may_request(cx) {
            self.start_probe(cx, r#"{"limit":1}"#);
        }
    }

    fn start_probe(&mut self, cx: &mut Context, filter: &str) {
        self.probe = Some(self.send_req(cx, filter.to_owned()));
        self.set_use(cx, PROBE_SLOT, 1, false);
    }

    pub fn end_probe(&mut self, cx: &mut Context) {
        if let Some(id) = self.probe.take() {
            self.send_close(cx, id);
            self.release(cx, PROBE_SLOT);
        }
    }

    pub fn reset(&self, cx: &mut Context, error: Error) {
        if self.is_up(cx) {
            cx.link(self.link).reset(error);
        }
    }
}
