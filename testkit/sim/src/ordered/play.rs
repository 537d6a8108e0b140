//! Plays a schedule, and searches for one that breaks the promise.

use std::cell::Cell;
use std::collections::BTreeSet;

use proptest::test_runner::TestCaseError;
use restitch_core::Outcome;
use serde_json::json;

use super::schedule::{Act, Memory, Schedule, schedules};
use super::{Model, judge, number};
use crate::search::{self, Batch, Fired};
use crate::{CrashPoint, Delivery, HOUR, MINUTE, Monotonic, Reach, SECOND, Sub, Subscriber, World};

/// The faults that every protocol meets.
const SHARED_FAULTS: [&str; 15] = [
    "fast clock",
    "slow clock",
    "cut",
    "close",
    "half-open",
    "outage",
    "crash",
    "crash in a commit",
    "failed commit",
    "pause",
    "sleep",
    "handler threw",
    "pressure",
    "redelivery",
    "restart from a checkpoint",
];

/// A schedule that kept the promise.
struct Played {
    fired: BTreeSet<&'static str>,
    /// The commits that came after the subscriptions were established.
    commits: std::ops::RangeInclusive<usize>,
}

/// Plays the schedule, with one more crash if a point is given, and judges it.
fn play<M: Model>(
    schedule: &Schedule<M::Setup>,
    crash_at: Option<CrashPoint>,
    traces: bool,
) -> Result<Played, String> {
    let mut world = begin::<M>(schedule, traces);
    let (mut fired, first_commit) = (BTreeSet::new(), world.store.commits + 1);
    world.store.crash_at = crash_at;
    for (act, wait_ms) in &schedule.acts {
        fired.extend(perform(&mut world, act, schedule.habit.memory));
        world.run_for(*wait_ms);
        world.sample_memory();
    }
    finish(&mut world)?;

    let events = || world.subs.iter().flat_map(Subscriber::events);
    let threw =
        events().any(|event| matches!(event.settled, Some((_, Outcome::Retry(_) | Outcome::Replay(_)))));
    let observed = [
        ("fast clock", schedule.clock_error_ms > 0),
        ("slow clock", schedule.clock_error_ms < 0),
        ("handler threw", threw),
        ("redelivery", events().any(|event| event.redelivered && event.attempt == 1)),
        ("pressure", world.log.statuses.iter().any(|status| !status.1.contains("\"throttled\":0"))),
        ("failed commit", world.report_codes().contains(&"store-failed")),
        ("crash in a commit", world.store.crash_at.is_some() && world.run > 0 && !fired.contains("crash")),
        ("restart from a checkpoint", world.subs[0].args["options"]["start"].is_string()),
    ];
    fired.extend(observed.into_iter().filter(|fault| fault.1).map(|fault| fault.0));
    fired.extend(&world.server.history().fired);
    Ok(Played { fired, commits: first_commit..=world.store.commits })
}

fn begin<M: Model>(schedule: &Schedule<M::Setup>, traces: bool) -> World<M> {
    let options = json!({ "buffer": { "maxItems": schedule.max_items, "maxBytes": schedule.max_bytes } });
    let (mut world, habit) = (M::world(&schedule.setup, options, 1), &schedule.habit);
    (world.net.can_pause, world.net.can_ping) = (schedule.can_pause, schedule.can_ping);
    (world.net.frame_us, world.store.delay_ms) = (schedule.frame_ms * 1000, schedule.store_ms);
    (world.steps_left, world.traces) = (500_000, world.traces || traces);
    world.clock.wall_error_ms = schedule.clock_error_ms;
    if schedule.late_start_ms > 0 {
        world.net.set_reach("", Reach::Refused);
        world.after(schedule.late_start_ms, |world| world.net.set_reach("", Reach::Open));
    }
    for (at, mut args) in world.server.subscriptions().into_iter().enumerate() {
        args["options"]["ack"] = "onNext".into();
        args["options"]["journal"] = (habit.memory == Memory::Journal).into();
        if habit.memory != Memory::Checkpoint {
            args["options"]["name"] = format!("feed{at}").into();
        }
        world.subscribe(args, habit.consume());
    }
    let has_begun =
        |world: &World<M>| world.subs.iter().all(|sub| sub.deliveries.iter().any(Delivery::is_acknowledged));
    world.run_until(MINUTE, has_begun);
    world.run_for(3 * SECOND);
    if schedule.warm || !world.server.places_without_events() {
        (0..2).for_each(|topic| _ = world.emit(topic, 1));
        world.run_for(20 * SECOND);
    }
    world
}

fn perform<M: Model>(world: &mut World<M>, act: &Act, memory: Memory) -> Option<&'static str> {
    match *act {
        Act::Publish { topic, count, apart_ms: 0 } => _ = world.emit(topic, count as usize),
        Act::Publish { topic, count, apart_ms } => {
            world.every(apart_ms, count, move |world| _ = world.emit(topic, 1));
        }
        Act::Cut => return (world.net.cut("") > 0).then_some("cut"),
        Act::Close(code) => return (world.net.close_all("", code) > 0).then_some("close"),
        Act::HalfOpen => return (world.net.half_open("") > 0).then_some("half-open"),
        Act::Outage(reach, lasts_ms) => {
            world.net.set_reach("", reach);
            world.after(lasts_ms, |world| world.net.set_reach("", Reach::Open));
            return (world.net.cut("") > 0).then_some("outage");
        }
        Act::Crash(down_ms) => {
            for sub in world.subs.iter_mut().filter(|_| memory == Memory::Checkpoint) {
                let saved = sub.deliveries.iter().rfind(|delivery| delivery.is_acknowledged());
                sub.args["options"]["start"] = saved.expect("it had caught up").checkpoint().into();
            }
            world.crash(down_ms);
            return Some("crash");
        }
        Act::CrashInCommit { written } => {
            let point = if written { CrashPoint::After } else { CrashPoint::Before };
            world.store.crash_at = Some(point(world.store.commits + 1));
        }
        // A third failure of one commit would rightly end the subscription.
        Act::FailCommit if world.store.committed_at >= last_store_failure(world) => {
            world.store.failing_commits = 1;
        }
        Act::Pause(lasts_ms) if world.is_running() => {
            world.request("pause", &json!({})).expect("pausing never fails at once");
            world.after(lasts_ms, resume);
            return Some("pause");
        }
        Act::Sleep(lasts_ms) => return world.freeze(lasts_ms, Monotonic::Stopped).then_some("sleep"),
        Act::Fault(fault, size) => M::inject(world, fault, size),
        Act::AwaitCaughtUp if world.is_running() => _ = world.request_on(Sub(0), "caughtUp", json!({})),
        Act::FailCommit | Act::Pause(_) | Act::AwaitCaughtUp => {}
    }
    None
}

fn last_store_failure<M: Model>(world: &World<M>) -> Option<u64> {
    world.log.reports.iter().rfind(|report| report.1.code.name() == "store-failed").map(|report| report.0 + 1)
}

fn resume<M: Model>(world: &mut World<M>) {
    match world.is_running() {
        true => _ = world.request("resume", &json!({})),
        false => world.after(SECOND, resume),
    }
}

/// Lets every fault end, and requires the client to come back by itself.
fn finish<M: Model>(world: &mut World<M>) -> Result<(), String> {
    world.run_for(3 * MINUTE);
    world.server.heal();
    // Only later events can show a client that an earlier one was dropped, or what the server's time is.
    let mut last = Vec::new();
    for _ in 0..4 {
        world.run_for(40 * SECOND);
        last = (0..2).flat_map(|topic| world.emit(topic, 1)).collect();
    }
    let deadline = world.time() + 2 * HOUR;
    let has_last = |world: &World<M>, sub: &Subscriber| {
        let history = world.server.history();
        // A later snapshot holds the event too.
        let holds = |had: usize, event: usize| {
            had == event
                || had > event
                    && history.superseded.contains(&had)
                    && history.topics[had] == history.topics[event]
        };
        let has =
            |event| sub.events().rev().any(|had| had.is_acknowledged() && holds(number(&had.item), event));
        sub.failure.is_some() || (0..2).all(|topic| !M::wants(&sub.args, topic) || has(last[topic]))
    };

    let mut has_come_back = false;
    while !has_come_back && world.time() < deadline {
        world.run_for(13 * SECOND);
        has_come_back = world.is_running()
            && world.subs.iter().all(|sub| has_last(world, sub))
            && world.stats()["buffered"] == 0
            && world.status()["catchUp"]["behind"] == 0;
    }
    // A replay for an earlier event may be waiting on a slow scan, which looks like being live.
    if judge(world).is_err() {
        world.run_for(30 * MINUTE);
    }
    // Only a live event shows that the device's clock is fast, and a stall may have hidden all of those above.
    if M::may_start_late(world) && judge(world).is_err_and(|fault| fault.contains("lost")) {
        world.every(3 * MINUTE + SECOND, 5, |world| (0..2).for_each(|topic| _ = world.emit(topic, 1)));
        world.run_for(30 * MINUTE);
        has_come_back |= world.subs.iter().all(|sub| has_last(world, sub));
    }
    judge(world)?;
    if has_come_back { Ok(()) } else { Err(format!("it is stuck: {}", world.status())) }
}

/// Plays each of so many schedules again with a crash before and after each of its commits, and
/// returns how many crashes that made.
pub fn crash_at_every_commit<M: Model>(seed: u64, cases: u32) -> Result<usize, String> {
    let crashes = Cell::new(0);
    let outcome = Batch::new(seed, cases).runner().run(&schedules::<M>(), |schedule| {
        let commits = play::<M>(&schedule, None, false).map_err(TestCaseError::fail)?.commits;
        for point in commits.flat_map(|commit| [CrashPoint::Before(commit), CrashPoint::After(commit)]) {
            let fail = |fault| TestCaseError::fail(format!("{point:?}: {fault}"));
            play::<M>(&schedule, Some(point), false).map_err(fail)?;
            crashes.set(crashes.get() + 1);
        }
        Ok(())
    });
    outcome.map(|()| crashes.get()).map_err(|failure| failure.to_string())
}

/// Plays one schedule, and returns what the oracle finds wrong.
pub fn replay<M: Model>(schedule: &Schedule<M::Setup>) -> Result<(), String> {
    play::<M>(schedule, None, false).map(drop)
}

/// Plays a batch of schedules, and returns the first that fails with its fault.
pub fn search<M: Model>(batch: Batch) -> Result<Fired, String> {
    let effects = |schedule: &Schedule<M::Setup>, traces| {
        let fired = play::<M>(schedule, None, traces)?.fired;
        let kinds = SHARED_FAULTS.iter().chain(M::FAULTS).chain(M::TRAITS);
        Ok(kinds.map(|kind| (*kind, fired.contains(kind))).collect())
    };
    search::search(batch, &schedules::<M>(), effects, |schedule| format!("{schedule:?}"))
}
