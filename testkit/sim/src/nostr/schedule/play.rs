//! Plays a schedule, ends its faults, and has the oracle judge what is left.

use std::cell::Cell;
use std::rc::Rc;

use restitch_core::{Outcome, Signal};
use serde_json::{Value, json};

use super::script::{Act, Dating, Habit, RelayKind, Schedule, SubKind};
use crate::nostr::{Mishap, Nip77, NostrWorld, Note, Quirks, Refuses, Relay, judge, pubkey, url};
use crate::search::Effects;
use crate::{Consume, CrashPoint, MINUTE, Monotonic, Reach, SECOND, Sub, Work};

const TOPICS: [&str; 3] = ["a", "b", "c"];
/// Padded filters pass these limits, which are small so that the schedules are quick.
const LONGEST_LIST: usize = 10;
const LONGEST_MESSAGE: usize = 10_000;
const TOLERATED_CLOCK_ERROR_MS: u64 = 60 * SECOND;

struct Player {
    world: NostrWorld,
    clock_is_wrong: bool,
    /// The client checks the last day by NIP-77, and remembers enough for that.
    audits: bool,
    searches: bool,
    dead: Vec<usize>,
    /// The outcome of the next first attempt of a `run` handler.
    throw: Rc<Cell<Option<Outcome>>>,
    /// When the last stream, outage, sleep or pause is over.
    busy_until: u64,
    effects: Effects,
}

/// The faults that acts cause. [`Player::note_consequences`] has those that the world shows.
const ACTED: [&str; 21] = [
    "changed routes",
    "Retry-After",
    "dead relay",
    "added relay",
    "removed relay",
    "widened limit",
    "large events",
    "event dated hours back",
    "close",
    "cut",
    "half-open",
    "refused dials",
    "silent dials",
    "resets",
    "ended subscriptions",
    "sleep",
    "sleep with the clock stopped",
    "clock step",
    "pause",
    "update",
    "unsubscribe",
];

pub(super) fn play(schedule: &Schedule, traces: bool) -> Result<Effects, String> {
    let mut player = Player::new(schedule);
    player.world.traces = traces;
    for topic in 0..schedule.history {
        let at = player.world.second() - 1 - player.world.net.random.u64(..schedule.history * 30);
        player.world.publish(note(at, (topic % 4 % 3) as u8));
    }
    schedule.subs.iter().for_each(|kind| player.subscribe(kind));
    for (act, wait_ms) in &schedule.acts {
        player.act(act);
        player.world.run_for(*wait_ms);
        player.world.sample_memory();
    }
    player.calm_down();
    // Most worlds settle at once. One that has not after all this is stuck.
    let mut finding = Ok(());
    for minutes in [2, 10, 30] {
        player.world.run_for(minutes * MINUTE);
        finding = judge(&player.world);
        if finding.is_ok() {
            break;
        }
    }
    // An event that is dated ahead can hide a fast clock, and then only live events show it.
    if player.world.clock.wall_error_ms > 0 && finding.as_ref().is_err_and(|fault| fault.contains("lost")) {
        player.world.every(SECOND, 15, |world| {
            (0..3).for_each(|topic| drop(world.publish(note(world.second(), topic))))
        });
        player.world.run_for(10 * MINUTE);
        finding = judge(&player.world);
    }
    player.note_consequences();
    finding.map(|()| player.effects)
}

fn quirks(kind: &RelayKind) -> Quirks {
    let mut quirks =
        Quirks { cap: kind.cap, query_ms: kind.query_ms, nip77: kind.nip77, ..Quirks::default() };
    for habit in &kind.habits {
        match *habit {
            Habit::ExclusiveUntil => quirks.exclusive_until = true,
            Habit::TiesByArrival => quirks.ties_by_arrival = true,
            Habit::Hints => quirks.hints = true,
            Habit::FewSubscriptions(refuses) => (quirks.max_subscriptions, quirks.refuses) = (3, refuses),
            Habit::RateLimit(refuses) => (quirks.max_frames, quirks.refuses) = (8, refuses),
            Habit::Auth(auth) => quirks.auth = Some(auth),
            Habit::ShortLists(refuses) => quirks.longest_list = Some((LONGEST_LIST, refuses)),
            Habit::ShortMessages(code) => quirks.longest_message = Some((LONGEST_MESSAGE, code)),
            Habit::HidesRows => quirks.hidden_percent = 60,
            Habit::LooseTags => quirks.loose_tags = true,
            Habit::QuartersLargeLimits => (quirks.cap, quirks.quarters_large_limits) = (4 * kind.cap, true),
            Habit::SharesCap => quirks.shares_cap = true,
            Habit::RanksSearches => quirks.ranks_searches = true,
            Habit::Remarks => quirks.remark = Some("thank you for asking"),
            Habit::ClosesIdlers => quirks.idle_ms = Some(10 * MINUTE),
            Habit::PrefixesRefusals => quirks.refusal_prefix = "ERROR: ",
        }
    }
    // A large filter needs several slots, and a client rightly refuses it on a relay that has too few.
    if quirks.longest_list.is_some_and(|longest| longest.1 == Refuses::ByClosed)
        || quirks.longest_message.is_some()
    {
        quirks.max_subscriptions = quirks.max_subscriptions.max(40);
    }
    quirks
}

fn note(at: u64, topic: u8) -> Note {
    Note::at(at).by(1 + (at % 3) as u8).tag("t", TOPICS[usize::from(topic)])
}

fn topic_list(bits: u8, padding: usize) -> Value {
    let topics =
        (0..TOPICS.len()).filter(|topic| bits >> topic & 1 == 1).map(|topic| TOPICS[topic].to_owned());
    topics.chain((0..padding).map(|number| format!("{}{number:0300}", TOPICS[number % 3]))).collect()
}

impl Player {
    fn new(schedule: &Schedule) -> Self {
        let client = &schedule.client;
        let options = json!({
            "signer": true,
            "repair": { "page": client.http_pages },
            "buffer": { "maxItems": client.max_items, "maxBytes": client.max_bytes },
            "maxRememberedIds": client.max_remembered_ids,
        });
        let mut world = NostrWorld::nostr(schedule.relays.iter().map(quirks), options, client.seed.into());
        (world.net.latency_ms, world.net.jitter_ms) = (client.latency_ms, client.latency_ms / 2);
        (world.net.frame_us, world.store.delay_ms) = (500, client.store_ms);
        world.clock.wall_error_ms = client.clock_error_ms;
        world.steps_left = 2_000_000;
        // A search cannot share a slot, so a client rightly refuses it on a relay that has too few.
        let has_slots = world.server.relays.iter().all(|relay| relay.quirks.max_subscriptions > 3);
        let searches = client.searches && !client.http_pages && has_slots && schedule.subs[0].limit.is_none();
        Self {
            world,
            audits: !client.http_pages && !searches && client.max_remembered_ids > 10_000,
            searches,
            dead: Vec::new(),
            clock_is_wrong: client.clock_error_ms.unsigned_abs() > TOLERATED_CLOCK_ERROR_MS,
            throw: Rc::default(),
            busy_until: 0,
            effects: ACTED.map(|fault| (fault, false)).into(),
        }
    }

    fn subscribe(&mut self, kind: &SubKind) {
        let search = (self.searches && self.world.subs.is_empty()).then_some("anything");
        let filter = |topics: &u8| json!({ "kinds": [1], "#t": topic_list(*topics, kind.padding), "limit": kind.limit, "search": search });
        let filters: Value = kind.filters.iter().map(filter).collect();
        let mut options = match kind.named {
            true => json!({ "name": format!("sub{}", self.world.subs.len()), "ack": "onNext" }),
            false => json!({}),
        };
        options["relays"] = kind.routes.map(|routes| self.routes(routes)).into();
        let (throw, takes_ms) = (self.throw.clone(), kind.handler_ms);
        let consume = match kind.concurrency {
            0 => Consume::iterate().taking(takes_ms),
            concurrency => Consume::run(concurrency).with(move |offer| {
                let thrown = (offer.attempt == 1).then(|| throw.take()).flatten();
                Work { takes_ms, outcome: thrown.or(Some(Outcome::Ack)) }
            }),
        };
        self.world.subscribe(json!({ "filters": filters, "options": options }), consume);
    }

    /// The app needs one relay that will answer in the end.
    fn routes(&self, mut bits: [u8; 3]) -> Value {
        let relays = 0..self.world.server.relays.len();
        let alive: Vec<_> = relays.clone().filter(|relay| !self.dead.contains(relay)).collect();
        bits[alive[0]] |= u8::from(alive.iter().all(|relay| bits[*relay] == 0));
        let authors =
            |bits: u8| Value::from_iter((0..3).filter(|at| bits >> at & 1 == 1).map(|at| pubkey(at + 1)));
        let route = |relay| (url(relay), json!({ "authors": authors(bits[relay]) }));
        relays.filter(|relay| bits[*relay] > 0).map(route).collect()
    }

    fn reroute(&mut self, first: usize, bits: [u8; 3]) -> bool {
        let open = (first..first + self.world.subs.len()).filter_map(|sub| self.open_sub(sub));
        let routed = open.into_iter().find(|sub| self.world.sub(*sub).args["options"]["relays"].is_object());
        routed.map(|sub| self.world.reroute(sub, self.routes(bits))).is_some()
    }

    fn mark(&mut self, fault: &'static str, took_effect: bool) {
        *self.effects.entry(fault).or_default() |= took_effect;
    }

    fn last_for(&mut self, duration_ms: u64) {
        self.busy_until = self.busy_until.max(self.world.time() + duration_ms);
    }

    fn open_sub(&self, number: usize) -> Option<Sub> {
        let at = number % self.world.subs.len();
        (self.world.is_running() && self.world.subs[at].wanted).then_some(Sub(at))
    }

    fn act(&mut self, act: &Act) {
        let relays = self.world.server.relays.len();
        let world = &mut self.world;
        let (fault, took_effect) = match *act {
            Act::Publish { count, dating, topic, only_on } => {
                return self.publish(count, dating, topic, only_on);
            }
            Act::Stream { count, every_ms, topic } => {
                world.every(every_ms, count, move |world| drop(world.publish(note(world.second(), topic))));
                return self.last_for(count * every_ms);
            }
            Act::Close { relay, code } => ("close", world.net.close_all(&url(relay % relays), code) > 0),
            Act::Cut { relay } => ("cut", world.net.cut(&url(relay % relays)) > 0),
            Act::HalfOpen { relay } => ("half-open", world.net.half_open(&url(relay % relays)) > 0),
            Act::Outage { relay, .. } if self.dead.contains(&(relay % relays)) => return,
            Act::Outage { relay, reach, ms } => self.outage(url(relay % relays), reach, ms),
            Act::EndSubscriptions { relay } => {
                let relay = &mut world.server.relays[relay % relays];
                (
                    "ended subscriptions",
                    relay.end_subscriptions(&mut world.net, Some("error: restarting")) > 0,
                )
            }
            Act::Spoil { relay, purpose, count, mishap } => {
                return world.relay(relay % relays).spoil(purpose, count, mishap);
            }
            Act::Garbage { relay } => {
                for socket in world.net.connections(&url(relay % relays)) {
                    world.net.send(socket, r#"["EVENT","r9",{"id":"#.into());
                    world.net.send_binary(socket);
                }
                return;
            }
            Act::Sleep { ms, monotonic } => {
                let slept = world.freeze(ms, monotonic);
                self.last_for(ms);
                (
                    if monotonic == Monotonic::Running { "sleep" } else { "sleep with the clock stopped" },
                    slept,
                )
            }
            Act::StepClock { ms } => {
                world.clock.wall_error_ms += if self.clock_is_wrong { ms } else { 0 };
                ("clock step", self.clock_is_wrong)
            }
            Act::LateTimers { ms } => {
                world.clock.timer_grain_ms = MINUTE;
                world.after(ms, |world| world.clock.timer_grain_ms = 0);
                return self.last_for(ms);
            }
            Act::Signal(signal) => return world.signal(signal),
            Act::Pause { ms } => ("pause", self.pause(ms)),
            Act::Crash => return world.crash(SECOND),
            Act::CrashAtCommit { after_writing } => {
                let point = if after_writing { CrashPoint::After } else { CrashPoint::Before };
                return world.store.crash_at = Some(point(world.store.commits + 1));
            }
            // Three failures in a row rightly fail the subscription.
            Act::FailCommit if world.report_codes().contains(&"store-failed") => return,
            Act::FailCommit => return world.store.failing_commits = 1,
            Act::Throw { replay } => {
                let outcome = if replay { Outcome::Replay } else { Outcome::Retry };
                return self.throw.set(Some(outcome("thrown".into())));
            }
            Act::Subscribe(ref kind) if world.is_running() => return self.subscribe(kind),
            Act::Subscribe(_) => return,
            Act::Update { sub, topics } => {
                ("update", self.open_sub(sub).map(|sub| self.update(sub, topics)).is_some())
            }
            Act::Widen { sub } => ("widened limit", self.open_sub(sub).is_some_and(|sub| self.widen(sub))),
            Act::PublishLarge => {
                let large = |at| Note { content: "x".repeat(500_000), ..note(at, 0) };
                (0..20).for_each(|back| {
                    drop(world.publish(large(world.second() - back / 10 * u64::from(!self.clock_is_wrong))))
                });
                ("large events", true)
            }
            Act::DropLive { relay, count } if self.is_audited(relay % relays) => {
                return self.world.relay(relay % relays).drops_live = count;
            }
            Act::DropLive { .. } => return,
            Act::Flap { relay, every_ms, count } => {
                self.world.every(every_ms, count, move |world| _ = world.net.cut(&url(relay % relays)));
                return self.last_for(count * every_ms);
            }
            Act::Kill { relay } => ("dead relay", self.kill(relay % relays)),
            Act::SetRelay { relay, away_ms } => {
                let is_removed = self.set_relay(relay % relays, false);
                self.mark("removed relay", is_removed);
                let Some(away_ms) = away_ms.filter(|_| is_removed) else { return };
                self.publish(3, Dating::Now, 0, Some(relay));
                self.world.run_for(away_ms);
                ("added relay", self.set_relay(relay % relays, true))
            }
            Act::FailWrites { relay, count } => return self.world.relay(relay % relays).fails_writes = count,
            Act::Write { .. } | Act::Queries(_) if !self.world.is_running() => return,
            Act::Write { bytes } => {
                let reaction = Note { content: "x".repeat(bytes), ..Note::at(self.world.second()).kind(7) };
                return drop(self.world.write(reaction));
            }
            Act::Queries(ref queries) => {
                for (topics, limit) in queries {
                    self.world.read(&json!({ "kinds": [1], "#t": topic_list(*topics, 0), "limit": limit }));
                }
                return;
            }
            Act::Reroute { sub, routes } => ("changed routes", self.reroute(sub, routes)),
            Act::AwaitCaughtUp { sub } => {
                return drop(self.open_sub(sub).map(|sub| self.world.request_on(sub, "caughtUp", json!({}))));
            }
            Act::Unsubscribe { sub } => {
                ("unsubscribe", self.open_sub(sub).map(|sub| self.world.unsubscribe(sub)).is_some())
            }
        };
        self.mark(fault, took_effect);
    }

    fn publish(&mut self, count: u64, dating: Dating, topic: u8, only_on: Option<usize>) {
        let relays = self.world.server.relays.len();
        let is_far_back = matches!(dating, Dating::HoursBack(_)) && !self.clock_is_wrong;
        let takes = |relay: &usize| {
            only_on.is_none_or(|only| only % relays == *relay) && (!is_far_back || self.is_audited(*relay))
        };
        let takers: Vec<_> = (0..relays).filter(takes).collect();
        self.mark("event dated hours back", is_far_back && !takers.is_empty());
        let world = &mut self.world;
        for _ in 0..count {
            let at = match dating {
                _ if self.clock_is_wrong => world.second(),
                Dating::Spread(seconds) => world.second() - world.net.random.u64(..=seconds),
                Dating::Ahead(seconds) => world.second() + seconds,
                Dating::HoursBack(hours) => world.second() - world.net.random.u64(1000..=hours * 3600),
                Dating::Now => world.second(),
            };
            let event = world.make(note(at, topic));
            takers.iter().for_each(|relay| world.publish_to(*relay, &event));
        }
    }

    fn is_audited(&self, relay: usize) -> bool {
        let quirks = &self.world.server.relays[relay].quirks;
        self.audits && quirks.nip77 == Nip77::Supported
    }

    /// Whether the client has another relay that will answer in the end.
    fn has_other(&self, relay: usize) -> bool {
        let is_used = |other: usize| {
            self.world.options["relays"].as_array().is_some_and(|urls| urls.contains(&url(other).into()))
        };
        (0..self.world.server.relays.len())
            .any(|other| other != relay && is_used(other) && !self.dead.contains(&other))
    }

    fn kill(&mut self, relay: usize) -> bool {
        let is_other =
            |named: &String| *named != url(relay) && self.dead.iter().all(|dead| *named != url(*dead));
        let mut routes = self.world.subs.iter().filter_map(|sub| sub.args["options"]["relays"].as_object());
        let kills = self.has_other(relay) && routes.all(|routes| routes.keys().any(is_other));
        if kills {
            self.dead.push(relay);
            self.world.net.set_reach(&url(relay), Reach::Refused);
            self.world.net.cut(&url(relay));
        }
        kills
    }

    fn set_relay(&mut self, relay: usize, is_used: bool) -> bool {
        let was_used =
            self.world.options["relays"].as_array().is_some_and(|urls| urls.contains(&url(relay).into()));
        let changes = self.world.is_running() && was_used != is_used && self.has_other(relay);
        if changes {
            self.world.set_relay(relay, is_used);
        }
        changes
    }

    fn widen(&mut self, sub: Sub) -> bool {
        let mut filters = self.world.sub(sub).args["filters"].clone();
        let Some(limit) = filters[0]["limit"].as_u64() else { return false };
        filters[0]["limit"] = (limit + 15).into();
        self.world.update(sub, "filters", filters);
        true
    }

    fn outage(&mut self, url: String, reach: Reach, ms: u64) -> (&'static str, bool) {
        self.world.net.set_reach(&url, reach);
        let was_connected = self.world.net.cut(&url) > 0;
        self.world.after(ms, move |world| world.net.set_reach(&url, Reach::Open));
        self.last_for(ms);
        let fault = match reach {
            Reach::Silent => "silent dials",
            Reach::Reset => "resets",
            Reach::Http(..) => "Retry-After",
            _ => "refused dials",
        };
        (fault, was_connected && ms > 2 * SECOND)
    }

    fn pause(&mut self, ms: u64) -> bool {
        let pauses = self.world.is_running() && self.world.request("pause", &json!({})).is_ok();
        self.world.after(ms, resume);
        self.last_for(ms);
        pauses
    }

    fn update(&mut self, sub: Sub, topics: u8) {
        let mut filters = self.world.sub(sub).args["filters"].clone();
        filters[0]["#t"] = topic_list(topics, 0);
        self.world.update(sub, "filters", filters);
    }

    fn calm_down(&mut self) {
        self.world.run_for(self.busy_until.saturating_sub(self.world.time()));
        self.world.store.crash_at = None;
        // An outage that began before a relay died may have ended since.
        self.dead.iter().for_each(|relay| {
            self.world.net.set_reach(&url(*relay), Reach::Refused);
            self.world.net.cut(&url(*relay));
        });
        self.world.server.relays.iter_mut().for_each(|relay| relay.set_trouble(|_| None));
        self.world.run_until(MINUTE, NostrWorld::is_running);
        if self.world.status()["state"] == "paused" {
            resume(&mut self.world);
        }
    }

    fn note_consequences(&mut self) {
        let stats = self.world.stats();
        let (world, reports) = (&self.world, self.world.report_codes());
        let on_a_relay = |test: fn(&Relay) -> bool| world.server.relays.iter().any(test);
        let met = |mishap| world.server.relays.iter().any(|relay| relay.tally.mishaps.contains(&mishap));
        let deliveries = || world.subs.iter().flat_map(|sub| &sub.deliveries);
        let consequences = [
            ("capped reply", on_a_relay(|relay| relay.tally.capped_replies > 0)),
            ("live event before EOSE", on_a_relay(|relay| relay.tally.live_before_eose > 0)),
            ("subscription limit", on_a_relay(|relay| relay.tally.over_subscription_limit > 0)),
            ("rate limit", on_a_relay(|relay| relay.tally.over_rate_limit > 0)),
            ("list limit", on_a_relay(|relay| relay.tally.over_list_limit > 0)),
            ("message limit", on_a_relay(|relay| relay.tally.over_message_limit > 0)),
            ("hidden rows", on_a_relay(|relay| relay.tally.hidden_rows > 0)),
            ("dropped live frame", on_a_relay(|relay| relay.tally.dropped_live > 0)),
            ("ranked search", on_a_relay(|relay| relay.tally.ranked_replies > 0)),
            ("failed write", on_a_relay(|relay| relay.tally.failed_writes > 0)),
            ("AUTH", on_a_relay(|relay| relay.tally.authentications > 0)),
            (
                "NIP-77",
                on_a_relay(|relay| relay.tally.reconciliations > 0 && relay.quirks.nip77 == Nip77::Supported),
            ),
            (
                "NIP-77 refused",
                on_a_relay(|relay| relay.tally.reconciliations > 0 && relay.quirks.nip77 != Nip77::Supported),
            ),
            ("HTTP page", on_a_relay(|relay| relay.tally.requests.iter().any(|request| request.by_http))),
            ("ignored request", met(Mishap::Ignore)),
            ("quietly failed query", met(Mishap::FailQuietly)),
            ("withheld EOSE", met(Mishap::NoEose)),
            ("late EOSE", met(Mishap::LateEose(26 * SECOND))),
            ("stale input", world.net.stale_inputs > 0),
            ("late timer", world.log.timers.iter().filter(|at| at.is_multiple_of(MINUTE)).count() > 1),
            ("crash", !world.log.crashes.is_empty()),
            ("repeat after a crash", deliveries().any(|delivery| delivery.run > 0 && delivery.redelivered)),
            ("garbage", reports.contains(&"bad-frame")),
            ("failed commit", reports.contains(&"store-failed")),
            ("failed handler", reports.contains(&"handler-failed")),
            ("dedupe limit", reports.contains(&"dedupe-limit")),
            ("full buffer", world.log.statuses.iter().any(|status| status.1.contains(r#""throttled":1"#))),
            ("shared page", stats["pagesShared"] != 0),
            ("crowded second", stats["gaps"] != 0),
        ];
        self.effects.extend(consequences);
    }
}

fn resume(world: &mut NostrWorld) {
    if world.is_running() {
        world.request("resume", &json!({})).expect("an open client resumes");
        world.signal(Signal::Online);
    }
}
