//! A schedule as data. The first choice of each strategy is the tamest, which is where shrinking ends.

use std::fmt;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use restitch_core::Signal;

use crate::nostr::{Auth, Mishap, Nip77, Purpose, Refuses};
use crate::{HOUR, MINUTE, Monotonic, Reach, SECOND};

#[derive(Clone, Debug)]
pub struct Schedule {
    pub client: Client,
    pub relays: Vec<RelayKind>,
    pub subs: Vec<SubKind>,
    /// How many events the relays hold at the start.
    pub history: u64,
    /// Each act, and how many milliseconds pass after it.
    pub acts: Vec<(Act, u64)>,
}

#[derive(Clone, Debug)]
pub struct Client {
    pub seed: u8,
    pub latency_ms: u64,
    pub store_ms: u64,
    pub http_pages: bool,
    /// The first subscription is a search, if it has no limit.
    pub searches: bool,
    pub max_bytes: u64,
    pub max_items: u64,
    pub max_remembered_ids: u64,
    /// A clock that is far off is promised only truly dated events, so such a schedule has no others.
    pub clock_error_ms: i64,
}

#[derive(Clone, Debug)]
pub struct RelayKind {
    pub cap: usize,
    pub query_ms: u64,
    pub nip77: Nip77,
    pub habits: Vec<Habit>,
}

#[derive(Clone, Copy, Debug)]
pub enum Habit {
    ExclusiveUntil,
    TiesByArrival,
    Hints,
    FewSubscriptions(Refuses),
    RateLimit(Refuses),
    Auth(Auth),
    ShortLists(Refuses),
    /// With this close code.
    ShortMessages(u16),
    HidesRows,
    LooseTags,
    QuartersLargeLimits,
    SharesCap,
    RanksSearches,
    Remarks,
    ClosesIdlers,
    PrefixesRefusals,
}

#[derive(Clone, Debug)]
pub struct SubKind {
    /// For each filter, its topics as bits.
    pub filters: Vec<u8>,
    pub limit: Option<u64>,
    /// For each relay, the authors that are routed to it as bits.
    pub routes: Option<[u8; 3]>,
    /// How many topics that nothing is published on lengthen each filter.
    pub padding: usize,
    pub named: bool,
    /// Zero iterates.
    pub concurrency: usize,
    pub handler_ms: u64,
}

#[derive(Clone, Copy, Debug)]
pub enum Dating {
    Now,
    /// Over the last so many seconds.
    Spread(u64),
    Ahead(u64),
    /// So long ago that only NIP-77 can find it, so only relays that have it take the event.
    HoursBack(u64),
}

/// Relays and subscriptions are named by a number that wraps around.
#[derive(Clone, Debug)]
pub enum Act {
    /// `only_on` keeps the events to one relay.
    Publish {
        count: u64,
        dating: Dating,
        topic: u8,
        only_on: Option<usize>,
    },
    /// Events that go on arriving during the next acts.
    Stream {
        count: u64,
        every_ms: u64,
        topic: u8,
    },
    Close {
        relay: usize,
        code: u16,
    },
    Cut {
        relay: usize,
    },
    HalfOpen {
        relay: usize,
    },
    Outage {
        relay: usize,
        reach: Reach,
        ms: u64,
    },
    EndSubscriptions {
        relay: usize,
    },
    Spoil {
        relay: usize,
        purpose: Purpose,
        count: usize,
        mishap: Mishap,
    },
    Garbage {
        relay: usize,
    },
    Sleep {
        ms: u64,
        monotonic: Monotonic,
    },
    StepClock {
        ms: i64,
    },
    LateTimers {
        ms: u64,
    },
    Signal(Signal),
    Pause {
        ms: u64,
    },
    Crash,
    CrashAtCommit {
        after_writing: bool,
    },
    FailCommit,
    Throw {
        replay: bool,
    },
    Subscribe(SubKind),
    Update {
        sub: usize,
        topics: u8,
    },
    Unsubscribe {
        sub: usize,
    },
    /// Events so large that a page of them does not fit in memory.
    PublishLarge,
    /// The relay, if it has NIP-77, sends so many of its next events to no one.
    DropLive {
        relay: usize,
        count: usize,
    },
    Flap {
        relay: usize,
        every_ms: u64,
        count: u64,
    },
    /// It never comes back.
    Kill {
        relay: usize,
    },
    SetRelay {
        relay: usize,
        /// Nothing means that it is not added again.
        away_ms: Option<u64>,
    },
    Write {
        bytes: usize,
    },
    FailWrites {
        relay: usize,
        count: usize,
    },
    Widen {
        sub: usize,
    },
    /// Small queries that are made together, each with its topics as bits and its limit.
    Queries(Vec<(u8, u64)>),
    Reroute {
        sub: usize,
        routes: [u8; 3],
    },
    AwaitCaughtUp {
        sub: usize,
    },
}

impl fmt::Display for Schedule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{:?}, history {}", self.client, self.history)?;
        self.relays.iter().try_for_each(|relay| writeln!(out, "{relay:?}"))?;
        self.subs.iter().try_for_each(|sub| writeln!(out, "{sub:?}"))?;
        self.acts.iter().try_for_each(|(act, wait_ms)| writeln!(out, "  {act:?}, then {wait_ms} ms"))
    }
}

pub(super) fn schedules() -> impl Strategy<Value = Schedule> {
    let relays = prop_oneof![vec(relay(), 1), vec(relay(), 1..=3)];
    let history = prop_oneof![0..5_u64, 0..160_u64];
    (vec((act(), wait()), 0..20), client(), relays, vec(sub(), 1..=3), history)
        .prop_map(|(acts, client, relays, subs, history)| Schedule { client, relays, subs, history, acts })
}

/// Mostly short, so that faults land in the middle of a recovery.
fn wait() -> impl Strategy<Value = u64> {
    prop_oneof![8 => 0..300_u64, 6 => 0..3 * SECOND, 4 => 0..90 * SECOND, 1 => 0..20 * MINUTE]
}

fn client() -> impl Strategy<Value = Client> {
    let hours = HOUR as i64;
    (
        any::<u8>(),
        select(&[20, 1, 150][..]),
        select(&[0, 5, 300][..]),
        (prop::bool::weighted(0.2), prop::bool::weighted(0.15), select(&[32 << 20, 32 << 20, 8192][..])),
        select(&[8192, 128, 24][..]),
        select(&[100_000, 100_000, 100_000, 256][..]),
        select(vec![0, 0, 0, 40_000, -40_000, 2 * hours, -hours]),
    )
        .prop_map(
            |(
                seed,
                latency_ms,
                store_ms,
                (http_pages, searches, max_bytes),
                max_items,
                max_remembered_ids,
                clock_error_ms,
            )| {
                Client {
                    seed,
                    latency_ms,
                    store_ms,
                    http_pages,
                    searches,
                    max_bytes,
                    max_items,
                    max_remembered_ids,
                    clock_error_ms,
                }
            },
        )
}

fn relay() -> impl Strategy<Value = RelayKind> {
    let habit = select(
        &[
            Habit::ExclusiveUntil,
            Habit::TiesByArrival,
            Habit::Hints,
            Habit::FewSubscriptions(Refuses::ByClosed),
            Habit::FewSubscriptions(Refuses::ByNotice),
            Habit::RateLimit(Refuses::ByClosed),
            Habit::RateLimit(Refuses::ByNotice),
            Habit::Auth(Auth::Closes),
            Habit::Auth(Auth::Parks),
            Habit::Auth(Auth::Offers),
            Habit::ShortLists(Refuses::ByNotice),
            Habit::ShortLists(Refuses::ByClosed),
            Habit::ShortMessages(1009),
            Habit::ShortMessages(1006),
            Habit::HidesRows,
            Habit::LooseTags,
            Habit::QuartersLargeLimits,
            Habit::SharesCap,
            Habit::RanksSearches,
            Habit::Remarks,
            Habit::ClosesIdlers,
            Habit::PrefixesRefusals,
        ][..],
    );
    let nip77 = select(&[Nip77::Notices, Nip77::Supported, Nip77::Supported, Nip77::Errs, Nip77::Silent][..]);
    (select(&[500, 100, 50, 50][..]), select(&[0, 5, 400][..]), nip77, vec(habit, 0..=5))
        .prop_map(|(cap, query_ms, nip77, habits)| RelayKind { cap, query_ms, nip77, habits })
}

fn topics() -> impl Strategy<Value = u8> {
    prop_oneof![Just(1), 1..8_u8]
}

fn routes() -> impl Strategy<Value = [u8; 3]> {
    prop::array::uniform3(0..8_u8)
}

fn sub() -> impl Strategy<Value = SubKind> {
    let limit = prop::option::weighted(0.3, select(&[20, 1, 0, 70][..]));
    (
        vec(topics(), 1..=2),
        limit,
        any::<bool>(),
        select(&[0, 1, 4][..]),
        select(&[0, 0, 3, 200][..]),
        select(&[0, 0, 0, 14, 36][..]),
        prop::option::weighted(0.3, routes()),
    )
        .prop_map(|(filters, limit, named, concurrency, handler_ms, padding, routes)| SubKind {
            routes,
            padding,
            filters,
            limit,
            named,
            concurrency,
            handler_ms,
        })
}

fn act() -> impl Strategy<Value = Act> {
    prop_oneof![5 => traffic(), 5 => relay_fault(), 3 => device_fault(), 4 => app_act()]
}

fn traffic() -> impl Strategy<Value = Act> {
    let topic = || prop_oneof![Just(0), 0..3_u8];
    let dating = prop_oneof![
        3 => Just(Dating::Now),
        4 => (1..880_u64).prop_map(Dating::Spread),
        1 => (1..600_u64).prop_map(Dating::Ahead),
        1 => (1..20_u64).prop_map(Dating::HoursBack),
    ];
    let count = prop_oneof![1..6_u64, 1..130_u64];
    let only_on = prop::option::weighted(0.3, 0..3_usize);
    prop_oneof![
        60 => (count, dating, topic(), only_on).prop_map(|(count, dating, topic, only_on)| Act::Publish {
            count,
            dating,
            topic,
            only_on
        }),
        60 => (1..80_u64, select(&[1000, 100, 15, 20_000][..]), topic())
            .prop_map(|(count, every_ms, topic)| Act::Stream { count, every_ms, topic }),
        1 => Just(Act::PublishLarge),
    ]
}

fn relay_fault() -> impl Strategy<Value = Act> {
    let relay = || 0..3_usize;
    let reach = select(&[Reach::Refused, Reach::Silent, Reach::Reset, Reach::Http(503, Some(10))][..]);
    let mishap = select(
        &[
            Mishap::Close("error: try again"),
            Mishap::Ignore,
            Mishap::FailQuietly,
            Mishap::NoEose,
            Mishap::LateEose(26 * SECOND),
        ][..],
    );
    prop_oneof![
        2 => (relay(), select(&[1000, 1001, 1011, 1012][..])).prop_map(|(relay, code)| Act::Close { relay, code }),
        2 => relay().prop_map(|relay| Act::Cut { relay }),
        2 => relay().prop_map(|relay| Act::HalfOpen { relay }),
        3 => (relay(), reach, wait()).prop_map(|(relay, reach, ms)| Act::Outage { relay, reach, ms }),
        1 => relay().prop_map(|relay| Act::EndSubscriptions { relay }),
        3 => (relay(), select(&[Purpose::Page, Purpose::Live][..]), 1..5_usize, mishap)
            .prop_map(|(relay, purpose, count, mishap)| Act::Spoil { relay, purpose, count, mishap }),
        1 => relay().prop_map(|relay| Act::Garbage { relay }),
        1 => (relay(), 1..5_usize).prop_map(|(relay, count)| Act::DropLive { relay, count }),
        1 => (relay(), select(&[8000, 1500][..]), 2..12_u64).prop_map(|(relay, every_ms, count)| Act::Flap { relay, every_ms, count }),
        1 => relay().prop_map(|relay| Act::Kill { relay }),
        1 => (relay(), 1..4_usize).prop_map(|(relay, count)| Act::FailWrites { relay, count }),
    ]
}

fn device_fault() -> impl Strategy<Value = Act> {
    let monotonic = select(&[Monotonic::Running, Monotonic::Stopped][..]);
    let hours = HOUR as i64;
    prop_oneof![
        3 => (prop_oneof![wait(), 0..30 * MINUTE], monotonic).prop_map(|(ms, monotonic)| Act::Sleep { ms, monotonic }),
        1 => (-hours..hours).prop_map(|ms| Act::StepClock { ms }),
        1 => (0..5 * MINUTE).prop_map(|ms| Act::LateTimers { ms }),
        1 => select(&[Signal::Online, Signal::Offline, Signal::Foreground, Signal::Background][..]).prop_map(Act::Signal),
        2 => Just(Act::Crash),
        2 => any::<bool>().prop_map(|after_writing| Act::CrashAtCommit { after_writing }),
        1 => Just(Act::FailCommit),
    ]
}

fn app_act() -> impl Strategy<Value = Act> {
    prop_oneof![
        2 => wait().prop_map(|ms| Act::Pause { ms }),
        2 => any::<bool>().prop_map(|replay| Act::Throw { replay }),
        2 => sub().prop_map(Act::Subscribe),
        2 => (0..4_usize, topics()).prop_map(|(sub, topics)| Act::Update { sub, topics }),
        2 => (0..4_usize, any::<bool>()).prop_map(|(sub, widens)| if widens { Act::Widen { sub } } else { Act::Unsubscribe { sub } }),
        3 => (0..3_usize, proptest::option::weighted(0.7, 0..200_000_u64)).prop_map(|(relay, away_ms)| Act::SetRelay { relay, away_ms }),
        3 => select(&[10, 10, 20_000][..]).prop_map(|bytes| Act::Write { bytes }),
        2 => vec((topics(), select(&[30, 1, 5, 70][..])), 1..8).prop_map(Act::Queries),
        3 => (0..4_usize, routes()).prop_map(|(sub, routes)| Act::Reroute { sub, routes }),
        1 => (0..4_usize).prop_map(|sub| Act::AwaitCaughtUp { sub }),
    ]
}
