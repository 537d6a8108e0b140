//! What a fault schedule is, and how one is generated.

use std::collections::HashMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use restitch_core::{Item, ItemKind, Outcome};

use super::{Model, number};
use crate::{Consume, MINUTE, Reach, SECOND, Work};

#[derive(Clone, Debug)]
pub enum Act {
    /// So many events on a topic, each this long after the last.
    Publish {
        topic: usize,
        count: u64,
        apart_ms: u64,
    },
    Cut,
    Close(u16),
    HalfOpen,
    Outage(Reach, u64),
    Crash(u64),
    CrashInCommit {
        written: bool,
    },
    FailCommit,
    Pause(u64),
    Sleep(u64),
    AwaitCaughtUp,
    /// One of the model's own faults, and its size.
    Fault(&'static str, u64),
}

/// Where the app resumes from after a crash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Store,
    Journal,
    /// It saves `item.checkpoint` together with each item's effect.
    Checkpoint,
}

/// How the app handles items.
#[derive(Clone, Debug)]
pub struct Habit {
    pub memory: Memory,
    /// Each item takes up to this long.
    pub takes_ms: u64,
    /// The handler throws at first for every event whose number this divides, and `onError` says so.
    pub throws: Option<(usize, Outcome)>,
    /// Zero is a loop with `ack: "onNext"`.
    pub concurrency: usize,
    pub keyed: bool,
}

#[derive(Clone, Debug)]
pub struct Schedule<Setup> {
    pub setup: Setup,
    pub habit: Habit,
    pub max_items: u64,
    pub max_bytes: u64,
    /// How far the device's clock is ahead.
    pub clock_error_ms: i64,
    /// The first dials fail, for this long.
    pub late_start_ms: u64,
    pub can_pause: bool,
    pub can_ping: bool,
    pub store_ms: u64,
    /// How long each frame takes to arrive after the last.
    pub frame_ms: u64,
    /// Each topic has an event before the first fault.
    pub warm: bool,
    /// Each act, and how long after it the next comes.
    pub acts: Vec<(Act, u64)>,
}

fn key(item: &Item) -> String {
    (number(item) % 3).to_string()
}

impl Habit {
    pub(super) fn consume(&self) -> Consume {
        // A checkpoint stands for all before it, so an app that saves them handles one at a time.
        let concurrency = self.concurrency.min(if self.memory == Memory::Checkpoint { 1 } else { 64 });
        let consume = match concurrency {
            0 => Consume::iterate(),
            _ => Consume::run(concurrency).option("maxAttempts", 100),
        };
        let (most_ms, throws) = (self.takes_ms, self.throws.clone().filter(|_| concurrency > 0));
        let mut tries = HashMap::new();
        let consume = consume.with(move |offer| {
            if offer.item.kind != ItemKind::Event {
                return Work::ack_after(0);
            }
            let event = number(&offer.item);
            let tries = tries.entry(event).and_modify(|tries| *tries += 1).or_insert(0);
            let throws = throws.clone().filter(|(every, _)| event % every == 1 && *tries <= event % 2);
            let outcome = throws.map_or(Outcome::Ack, |throws| throws.1);
            Work { takes_ms: most_ms * (event as u64 * 7 % 5) / 4, outcome: Some(outcome) }
        });
        Consume { key: (self.keyed && concurrency > 1).then_some(key), ..consume }
    }
}

fn habits() -> impl Strategy<Value = Habit> {
    let outcomes = vec![Outcome::Retry("thrown".into()), Outcome::Replay("thrown".into())];
    (
        select(&[Memory::Store, Memory::Journal, Memory::Checkpoint][..]),
        select(&[0, 5, 300, 3000][..]),
        proptest::option::weighted(0.4, (select(&[23, 6][..]), select(outcomes))),
        select(&[1, 0, 4][..]),
        any::<bool>(),
    )
        .prop_map(|(memory, takes_ms, throws, concurrency, keyed)| Habit {
            memory,
            takes_ms,
            throws,
            concurrency,
            keyed,
        })
}

fn acts(faults: &'static [&'static str]) -> impl Strategy<Value = Act> {
    let lasts = || select(&[50, 2 * SECOND, 20 * SECOND, 2 * MINUTE][..]);
    prop_oneof![
        10 => (0..2_usize, prop_oneof![1..4_u64, 1..40_u64], select(&[0, 7, 400][..]))
            .prop_map(|(topic, count, apart_ms)| Act::Publish { topic, count, apart_ms }),
        2 => Just(Act::Cut),
        1 => select(&[1000, 1001, 1011][..]).prop_map(Act::Close),
        1 => Just(Act::HalfOpen),
        2 => (select(&[Reach::Refused, Reach::Silent, Reach::Reset, Reach::Http(400, None), Reach::Http(429, Some(10))][..]), lasts())
            .prop_map(|(reach, ms)| Act::Outage(reach, ms)),
        2 => lasts().prop_map(Act::Crash),
        1 => any::<bool>().prop_map(|written| Act::CrashInCommit { written }),
        1 => Just(Act::FailCommit),
        1 => lasts().prop_map(Act::Pause),
        1 => lasts().prop_map(Act::Sleep),
        1 => Just(Act::AwaitCaughtUp),
        8 => (select(faults), 1..8_u64).prop_map(|(fault, size)| Act::Fault(fault, size)),
    ]
}

pub(super) fn schedules<M: Model>() -> impl Strategy<Value = Schedule<M::Setup>> {
    let waits = select(&[0, 10, 45, 300, 1500, 15 * SECOND, 70 * SECOND][..]);
    let host = (select(&[8192, 16, 4][..]), any::<[bool; 3]>(), select(&[0, 30][..]), select(&[0, 3][..]));
    let start = (
        select(&[32 << 20, 32 << 20, 2000][..]),
        select(&[0, 0, 120_000, 7_200_000, -120_000, -3_600_000][..]),
        select(&[0, 0, 5000][..]),
    );
    (vec((acts(M::FAULTS), waits), 1..16), M::setups(), habits(), host, start).prop_map(
        |(
            acts,
            setup,
            habit,
            (max_items, [can_pause, can_ping, cold], store_ms, frame_ms),
            (max_bytes, clock_error_ms, late_start_ms),
        )| Schedule {
            max_bytes,
            clock_error_ms,
            late_start_ms,
            setup,
            habit,
            max_items,
            can_pause,
            can_ping,
            store_ms,
            frame_ms,
            warm: !cold,
            acts,
        },
    )
}
