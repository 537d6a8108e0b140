//! The oracle for queries: each caller has its own rows, and all of them if the answer says so.

use std::cmp::Reverse;

use serde_json::Value;

use super::{Event, Filter, NostrWorld};

pub(super) fn judge_reads(world: &NostrWorld) -> Result<(), String> {
    for (pending, asked_at, filter) in &world.server.reads {
        if let Some(Ok(page)) = world.answer(*pending) {
            judge_page(world, *asked_at, filter, &page)
                .map_err(|fault| format!("the query at {asked_at} {fault}"))?;
        }
    }
    Ok(())
}

fn judge_page(world: &NostrWorld, asked_at: u64, filter: &Filter, page: &Value) -> Result<(), String> {
    let rows: Vec<_> =
        page["events"].as_array().expect("a page has events").iter().map(Event::read).collect();
    let (rank, limit) = (|event: &Event| (Reverse(event.at), event.id.clone()), filter.limit.unwrap_or(500));
    if rows.len() > limit || !rows.is_sorted_by(|a, b| rank(a) < rank(b)) {
        return Err("has too many rows, or has them out of order".into());
    }
    for row in &rows {
        let holds = |url: &Value| {
            let relay = world.server.relays.iter().find(|relay| *url == relay.url);
            relay.is_some_and(|relay| relay.archive.iter().any(|stored| stored.event.id == row.id))
        };
        let seen_on = page["seenOn"][&row.id].as_array().filter(|urls| !urls.is_empty());
        if !filter.matches(row) || !seen_on.is_some_and(|urls| urls.iter().all(holds)) {
            return Err(format!("has {}, which is not its own or is not on {seen_on:?}", row.id));
        }
    }
    let last = rows.last().filter(|_| rows.len() == limit).map(rank);
    let steady = world.server.relays.iter().filter(|relay| !world.server.changed.contains(&relay.url));
    let stored = steady.filter(|_| page["complete"] == true).flat_map(|relay| relay.archive.iter());
    let mut owed =
        stored.filter(|stored| stored.since < asked_at && filter.matches(&stored.event)).map(|it| &it.event);
    owed.find(|event| {
        last.as_ref().is_none_or(|last| rank(event) < *last) && rows.iter().all(|row| row.id != event.id)
    })
    .map_or(Ok(()), |event| Err(format!("has lost {}, dated {}", event.id, event.at)))
}
