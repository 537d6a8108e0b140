//! The promise, checked from what the server published and what the app was given.

use std::collections::{BTreeMap, BTreeSet};

use restitch_core::{ErrorCode, Item, ItemKind, Outcome, Source};

use super::Model;
use crate::{Delivery, Subscriber, World};

/// After a restart, a client needs this long to tell live events from a replay by their times.
const DOUBT_MS: u64 = 15_000;

/// The number that the model server gave the event. Every model writes it as `"n"`.
pub fn number(item: &Item) -> usize {
    let (_, rest) = item.payload.split_once("\"n\":").expect("the event is a model's");
    let digits = rest.split(|character: char| !character.is_ascii_digit()).next();
    digits.and_then(|digits| digits.parse().ok()).expect("its number is whole")
}

/// The number of each event that the app was given, in order and with any repeats.
pub fn numbers(sub: &Subscriber) -> Vec<usize> {
    sub.events().map(|delivery| number(&delivery.item)).collect()
}

/// Judges every subscription, each of which must have been made before the first event.
pub fn judge<M: Model>(world: &World<M>) -> Result<(), String> {
    // The gravest come first, so that no other finding hides one.
    let checks = [
        is_running,
        nothing_is_lost,
        repeats_are_flagged,
        M::judge_further,
        gaps_are_called_for,
        is_whole,
        is_once,
        is_flagged_fairly,
        is_in_order,
    ];
    for check in checks {
        for (at, sub) in world.subs.iter().enumerate().filter(|(_, sub)| !is_rightly_refused(world, sub)) {
            check(world, sub).map_err(|fault| format!("subscription {at}: {fault}"))?;
        }
    }
    world.judge_calls_and_memory()
}

/// HTTP 400 is final for a filter that neither this run nor what it resumed from shows to be good.
fn is_rightly_refused<M: Model>(world: &World<M>, sub: &Subscriber) -> bool {
    let started = world.log.starts[world.run as usize].0;
    let is_open = |status: &(u64, String)| status.0 >= started && status.1.contains(r#""state":"connected""#);
    let is_kept = |had: &Delivery| {
        let durable_until = world.store.durable_until.get(&had.run).copied().unwrap_or(0);
        let is_saved = |at: u64| sub.args["options"]["name"].is_null() || at < durable_until;
        had.is_acknowledged() && had.settled.as_ref().is_some_and(|settled| is_saved(settled.0))
    };
    sub.failure.as_ref().is_some_and(|error| error.code == ErrorCode::Refused)
        && !world.log.statuses.iter().any(is_open)
        && !sub.events().next().is_some_and(is_kept)
}

fn is_running<M: Model>(_: &World<M>, sub: &Subscriber) -> Result<(), String> {
    sub.failure.as_ref().map_or(Ok(()), |error| Err(format!("it failed: {error}")))
}

fn is_done(delivery: &Delivery) -> bool {
    matches!(delivery.settled, Some((_, Outcome::Ack | Outcome::Discard)))
}

/// The events that the subscription asked for and did not get, and whose loss a client could know.
fn missing<M: Model>(world: &World<M>, sub: &Subscriber) -> impl Iterator<Item = usize> {
    let history = world.server.history();
    let done: BTreeSet<_> = sub.events().filter(|had| is_done(had)).map(|had| number(&had.item)).collect();
    let wanted = (0..history.topics.len()).filter(|event| M::wants(&sub.args, history.topics[*event]));
    wanted.filter(move |event| {
        !done.contains(event) && !history.superseded.contains(event) && !world.server.hid_loss_of(*event)
    })
}

fn nothing_is_lost<M: Model>(world: &World<M>, sub: &Subscriber) -> Result<(), String> {
    let gaps = sub.gaps();
    let lost = missing(world, sub).find(|event| !gaps.iter().any(|gap| world.server.covers(gap, *event)));
    lost.map_or(Ok(()), |event| Err(format!("event {event} was lost in silence; the gaps: {gaps:?}")))
}

fn gaps_are_called_for<M: Model>(world: &World<M>, sub: &Subscriber) -> Result<(), String> {
    for (at, gap) in sub.deliveries.iter().enumerate().filter(|(_, had)| had.item.kind == ItemKind::Gap) {
        if !world.server.excuses(&gap.payload(), &sub.deliveries[..at]) {
            return Err(format!("nothing called for the gap {}", gap.item.payload));
        }
    }
    Ok(())
}

fn is_whole<M: Model>(world: &World<M>, sub: &Subscriber) -> Result<(), String> {
    let history = world.server.history();
    if let Some(event) = missing(world, sub).find(|event| !history.unserved.contains(event)) {
        return Err(format!("event {event} was in a gap, and could be fetched; the gaps: {:?}", sub.gaps()));
    }
    let mut done = sub.events().filter(|had| is_done(had)).map(|had| number(&had.item));
    let unasked = done.find(|event| !M::wants(&sub.args, history.topics[*event]));
    unasked.map_or(Ok(()), |event| Err(format!("event {event} was not asked for")))
}

/// Each delivery of an event that has come before, with the one before it.
fn repeats(sub: &Subscriber) -> impl Iterator<Item = (&Delivery, &Delivery)> {
    let mut latest = BTreeMap::new();
    let events = sub.events().filter(|delivery| delivery.item.source != Source::Journal);
    events.filter_map(move |delivery| Some((latest.insert(number(&delivery.item), delivery)?, delivery)))
}

fn describe_repeat((before, again): (&Delivery, &Delivery), fault: &str) -> String {
    format!("event {} {fault}; at {} and {} ms", number(&again.item), before.at, again.at)
}

fn repeats_are_flagged<M: Model>(_: &World<M>, sub: &Subscriber) -> Result<(), String> {
    let unflagged = repeats(sub).find(|(_, again)| !again.redelivered);
    unflagged.map_or(Ok(()), |repeat| Err(describe_repeat(repeat, "came again without the flag")))
}

fn is_once<M: Model>(world: &World<M>, sub: &Subscriber) -> Result<(), String> {
    let options = &sub.args["options"];
    for (before, delivery) in repeats(sub) {
        let done_at = before.settled.as_ref().filter(|_| is_done(before)).map(|settled| settled.0);
        let stored_until = world.store.durable_until.get(&before.run);
        let fault = match done_at {
            _ if before.run == delivery.run && before.settled.is_none() => "came again while it ran",
            Some(_) if before.run == delivery.run => "came twice in one run",
            Some(_) if options["name"].is_null() && !M::outreaches_checkpoints(world) => {
                "came again after its checkpoint"
            }
            Some(at) if stored_until.is_some_and(|until| at < *until) => "came again after its commit",
            _ => continue,
        };
        return Err(describe_repeat((before, delivery), fault));
    }
    Ok(())
}

/// Within a topic and key, no event starts before the one ahead of it is done.
fn is_in_order<M: Model>(world: &World<M>, sub: &Subscriber) -> Result<(), String> {
    let is_serial = sub.args["options"]["ack"] != "manual"
        && (sub.consume.key.is_some() || sub.consume.options["concurrency"].as_u64() <= Some(1));
    let mut firsts = BTreeMap::new();
    for delivery in sub.events().filter(|delivery| !is_serial || is_done(delivery)) {
        firsts.entry(number(&delivery.item)).or_insert(delivery);
    }
    // What a start by a fast clock left out can be fetched only once live events have shown the clock.
    let first_at = sub.events().next().map_or(0, |first| world.server.history().times[number(&first.item)]);
    let is_before_start =
        |event: usize| world.server.history().times[event] < first_at && M::may_start_late(world);
    let mut ahead = BTreeMap::new();
    for (&event, &delivery) in
        firsts.iter().filter(|(event, _)| world.server.kept_order(**event) && !is_before_start(**event))
    {
        let lane = (world.server.history().topics[event], sub.consume.key.map(|key| key(&delivery.item)));
        let Some((other, before)) = ahead.insert(lane, (event, delivery)) else { continue };
        let ends = before.settled.as_ref().filter(|_| is_serial).map_or(before.at, |settled| settled.0);
        // Deliveries lie in one list, so their addresses give their order within a millisecond.
        if delivery.at < ends || std::ptr::from_ref(delivery) < std::ptr::from_ref(before) {
            return Err(format!("event {event} overtook event {other} at {} ms", delivery.at));
        }
    }
    Ok(())
}

fn is_flagged_fairly<M: Model>(world: &World<M>, sub: &Subscriber) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    let is_clock_right = world.clock.wall_error_ms == 0;
    for delivery in
        sub.events().filter(|delivery| seen.insert(number(&delivery.item)) && delivery.redelivered)
    {
        let published_at = world.server.history().times[number(&delivery.item)];
        let is_surely_new = delivery.item.source == Source::Live
            && published_at > world.log.starts[delivery.run as usize].0 + DOUBT_MS;
        if (delivery.run == 0 || is_surely_new && is_clock_right)
            && !world.report_codes().contains(&"dedupe-limit")
        {
            return Err(format!(
                "event {} was flagged, and the app cannot have seen it",
                number(&delivery.item)
            ));
        }
    }
    Ok(())
}
