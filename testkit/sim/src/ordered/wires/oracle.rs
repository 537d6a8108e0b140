//! What these wires owe beyond the shared oracle: gaps that end, cursors that are used, and books that add up.

use std::collections::{BTreeMap, BTreeSet};

use restitch_core::{ItemKind, Source};

use super::{Broker, Wire};
use crate::ordered::custom::TOPICS;
use crate::ordered::{Model, number};
use crate::{Delivery, Subscriber, World};

pub(super) fn judge(world: &World<Broker>, sub: &Subscriber) -> Result<(), String> {
    let server = &world.server;
    match server.setup.wire {
        // An app that handles a book's deltas side by side has no book.
        Wire::Book if sub.consume.key.is_none() => has_the_book(world, sub),
        Wire::Sse | Wire::Trpc | Wire::GraphqlWs => uses_its_cursor(server, sub),
        _ => Ok(()),
    }?;
    is_told_in_place(server, sub)
}

fn event_in(delivery: &Delivery) -> Option<usize> {
    (delivery.item.kind == ItemKind::Event).then(|| number(&delivery.item))
}

fn gaps(sub: &Subscriber) -> impl Iterator<Item = (usize, &Delivery)> {
    sub.deliveries.iter().enumerate().filter(|(_, had)| had.item.kind == ItemKind::Gap)
}

/// A gap without an end does not excuse what is lost after its topic has flowed again.
fn is_told_in_place(server: &Broker, sub: &Subscriber) -> Result<(), String> {
    let topics = &server.history.topics;
    let had = BTreeSet::from_iter(sub.deliveries.iter().filter_map(event_in));
    let is_owed =
        |event: &usize| Broker::wants(&sub.args, topics[*event]) && !server.rows[*event].is_snapshot;
    for lost in
        (server.unverifiable_before..topics.len()).filter(|event| !had.contains(event)).filter(is_owed)
    {
        let is_before = |event: usize| event < lost && topics[event] == topics[lost];
        let tells = |(at, gap): (usize, &Delivery)| {
            // Such an event was sent after the gap, and is not an earlier one that a handler took late.
            let has_flowed = |later: &Delivery| {
                event_in(later).is_some_and(|event| is_before(event) && server.history.times[event] > gap.at)
            };
            server.covers(&gap.payload(), lost) && !sub.deliveries[at..].iter().any(has_flowed)
        };
        // Whoever has had an event of a stream in this run can see that the stream was made again.
        let next = sub.events().find(|later| number(&later.item) > lost);
        let knew_stream = sub.events().any(|earlier| {
            server.rows[number(&earlier.item)].epoch == server.rows[lost].epoch
                && next.is_some_and(|next| next.run == earlier.run)
        });
        if (knew_stream || !server.hid_loss_of(lost)) && !gaps(sub).any(tells) {
            return Err(format!(
                "event {lost} was lost after every gap had ended; the gaps: {:?}",
                sub.gaps()
            ));
        }
    }
    Ok(())
}

/// There is no gap while the server would resume from an event that the app has had in the same run.
fn uses_its_cursor(server: &Broker, sub: &Subscriber) -> Result<(), String> {
    for (at, gap) in gaps(sub) {
        let topic = gap.payload()["topic"].clone();
        let earlier = sub.deliveries[..at].iter().filter(|had| had.run == gap.run).filter_map(event_in);
        for event in earlier.filter(|event| server.has_cursor(*event)) {
            let stream = server.stream_of(server.history.topics[event]);
            if stream.is_none_or(|it| topic == TOPICS[it]) && server.after_event(stream, event).is_some() {
                return Err(format!("the gap {} came though event {event} could resume", gap.item.payload));
            }
        }
    }
    Ok(())
}

/// Each delta applies to what the app holds, and in the end the app holds what the server does.
fn has_the_book(world: &World<Broker>, sub: &Subscriber) -> Result<(), String> {
    let server = &world.server;
    let (mut books, mut seen, mut run) = (BTreeMap::new(), BTreeSet::new(), 0);
    // What a journal gives again belongs to the book of the run before.
    let is_from_journal = |had: &Delivery| {
        let is_old = |event: usize| server.history.times[event] < world.log.starts[had.run as usize].0;
        sub.args["options"]["journal"] == true && event_in(had).is_some_and(is_old)
    };
    for delivery in sub.deliveries.iter().filter(|had| !is_from_journal(had)) {
        if std::mem::replace(&mut run, delivery.run) != delivery.run {
            (books, seen) = Default::default();
        }
        if delivery.item.kind == ItemKind::Gap && delivery.attempt == 1 {
            books.retain(|topic: &usize, _| delivery.payload()["topic"] != TOPICS[*topic]);
        }
        let Some(event) = event_in(delivery).filter(|event| seen.insert(*event)) else { continue };
        let (row, topic) = (&server.rows[event], server.history.topics[event]);
        let held = books.insert(topic, row.rank);
        if row.is_snapshot != (delivery.item.source == Source::Refresh) {
            return Err(format!("event {event} has the source {:?}", delivery.item.source));
        } else if !row.is_snapshot && held != Some(row.previous) {
            return Err(format!("delta {event} follows {}, and the app's book is at {held:?}", row.previous));
        }
    }
    let is_wrong = |topic: &usize| books.get(topic) != Some(&server.head(Some(*topic)));
    match (0..TOPICS.len()).filter(|topic| Broker::wants(&sub.args, *topic)).find(is_wrong) {
        Some(topic) => Err(format!("book {topic} ends at {:?}, and is not the server's", books.get(&topic))),
        None => Ok(()),
    }
}
