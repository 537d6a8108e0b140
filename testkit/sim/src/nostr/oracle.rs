//! The promise, checked from what relays stored and what the app was given. It knows nothing of
//! cursors or pages, and takes every date to be within the backdating horizon.

use std::collections::{HashMap, HashSet};

use restitch_core::{ItemKind, Outcome, Source};
use serde_json::Value;

use super::{Filter, Mishap, NostrWorld, Relay, Stored};
use crate::{Asked, Delivery, Reach, Subscriber};

/// Gaps and `caughtUp` may enter a full buffer.
const NOTICES_OVER_CAPACITY: u64 = 4;
/// An event published this shortly before a subscription may still reach it live.
const IN_FLIGHT_MS: u64 = 2000;
const SMALLEST_CAP: usize = 50;

type Finding = Result<(), String>;

macro_rules! require {
    ($holds:expr, $($message:tt)*) => {
        if !$holds {
            return Err(format!($($message)*));
        }
    };
}

/// Judges a world that has had time to settle.
pub fn judge(world: &NostrWorld) -> Finding {
    for (index, sub) in world.subs.iter().enumerate().filter(|(_, sub)| !sub.args["filters"].is_null()) {
        let case = Case::new(world, sub);
        let checks = [Case::once, Case::asked_for, Case::bounded, Case::gaps_unavoidable, Case::nothing_lost];
        checks
            .iter()
            .try_for_each(|check| check(&case))
            .map_err(|fault| format!("subscription {index}: {fault}"))?;
    }
    not_stuck(world)
}

fn not_stuck(world: &NostrWorld) -> Finding {
    let status = world.status();
    let servers = status["servers"].as_array().expect("a status lists servers");
    let is_up = |server: &&Value| world.net.reach(server["url"].as_str().unwrap_or_default()) == Reach::Open;
    require!(servers.iter().filter(is_up).all(|server| server["state"] == "connected"), "stuck: {status}");
    let is_done = |count: &str| status["catchUp"][count] == 0;
    require!(is_done("behind") && is_done("waiting") && is_done("throttled"), "stuck: {status}");
    require!(is_done("holes") || !servers.iter().all(|server| is_up(&server)), "stuck: {status}");
    require!(world.net.held() <= servers.len(), "{} sockets are held", world.net.held());
    Ok(())
}

/// Whether a second fills the relay's cap, or is crowded with nothing older to show that it does not.
fn may_be_capped(relay: &Relay, filter: &Filter, second: u64) -> bool {
    let matching = || relay.archive.iter().filter(|stored| filter.matches(&stored.event));
    let crowd: Vec<_> = matching().filter(|stored| stored.event.at == second).collect();
    let is_proof = |stored: &Stored| stored.event.at < second && stored.since <= crowd[0].since;
    crowd.len() >= relay.quirks.cap || crowd.len() >= SMALLEST_CAP && !matching().any(is_proof)
}

struct Case<'a> {
    world: &'a NostrWorld,
    sub: &'a Subscriber,
    is_named: bool,
    relays: Vec<&'a Relay>,
    /// Each list of filters that the app has had.
    wishes: Vec<(&'a Asked, Vec<Filter>)>,
}

impl<'a> Case<'a> {
    fn new(world: &'a NostrWorld, sub: &'a Subscriber) -> Self {
        let options = &sub.args["options"];
        let listed = options["relays"].as_array().or(world.options["relays"].as_array()).expect("relays");
        Self {
            world,
            sub,
            is_named: options["name"].is_string(),
            relays: world
                .server
                .relays
                .iter()
                .filter(|relay| listed.iter().any(|url| *url == *relay.url))
                .collect(),
            wishes: sub.asked.iter().map(|asked| (asked, Filter::read_all(&asked.args["filters"]))).collect(),
        }
    }

    fn dedupe_overflowed(&self) -> bool {
        self.world.report_codes().contains(&"dedupe-limit")
    }

    fn once(&self) -> Finding {
        let mut last: HashMap<&str, &Delivery> = HashMap::new();
        for delivery in self.sub.events() {
            let Some(earlier) = last.insert(&delivery.item.id, delivery) else { continue };
            let repeat =
                || format!("{} came at {} and again at {}", delivery.item.id, earlier.at, delivery.at);
            let same_run = earlier.run == delivery.run;
            if !same_run && !self.is_named {
                continue;
            }
            require!(delivery.redelivered, "{}, not flagged", repeat());
            let durable_until = self.world.store.durable_until.get(&earlier.run).copied().unwrap_or(0);
            let is_excused = match earlier.settled {
                Some((at, Outcome::Ack | Outcome::Discard)) => !same_run && at >= durable_until,
                Some(_) => true,
                None => !same_run,
            };
            require!(is_excused || self.dedupe_overflowed(), "{}, though it was acknowledged", repeat());
        }
        Ok(())
    }

    fn asked_for(&self) -> Finding {
        let mut allowed: HashSet<&str> = HashSet::new();
        let mut stored: HashMap<&str, &str> = HashMap::new();
        for relay in &self.relays {
            stored.extend(relay.archive.iter().map(|stored| (&*stored.event.id, &*stored.event.json)));
            for filter in self.wishes.iter().flat_map(|wish| &wish.1) {
                let (first, oldest) = (self.wishes[0].0, self.oldest_within_limit(relay, filter));
                let is_fresh = |stored: &Stored| stored.since > first.at.saturating_sub(IN_FLIGHT_MS);
                let is_allowed = |stored: &&Stored| {
                    filter.matches(&stored.event) && (stored.event.at >= oldest || is_fresh(stored))
                };
                allowed.extend(relay.archive.iter().filter(is_allowed).map(|stored| &*stored.event.id));
            }
        }
        for delivery in self.sub.events() {
            let id = &*delivery.item.id;
            let json = stored.get(id).ok_or_else(|| format!("{id} is on none of its relays"))?;
            require!(delivery.item.payload == *json, "{id} came altered");
            require!(allowed.contains(id), "{id}, dated {}, was not asked for", delivery.item.cursor);
        }
        Ok(())
    }

    /// The date of the oldest event that the limit let in when the app first subscribed.
    fn oldest_within_limit(&self, relay: &'a Relay, filter: &Filter) -> u64 {
        let first = self.wishes[0].0;
        let was_updated = self.wishes.iter().any(|wish| wish.0.args != first.args);
        // No one can count what a gap hides.
        let is_countable = !was_updated && self.sub.gaps().is_empty();
        let Some(limit) = filter.limit.filter(|_| is_countable) else { return 0 };
        let history = relay.archive.iter().rev().filter(|stored| stored.since <= first.at);
        let mut dates = history.filter(|stored| filter.matches(&stored.event)).map(|stored| stored.event.at);
        let oldest = limit.checked_sub(1).map_or(u64::MAX, |skipped| dates.nth(skipped).unwrap_or(0));
        let starts = self.wishes.iter().map(|wish| wish.0.wall_ms / 1000);
        starts.chain(self.live_taken_for_stored(relay)).fold(oldest, u64::min)
    }

    /// The dates of new events that came before an EOSE, so that they joined the first load.
    fn live_taken_for_stored(&self, relay: &'a Relay) -> impl Iterator<Item = u64> {
        let was_loaded = |stored: &&Stored| {
            let mut items = self.sub.events().map(|delivery| &delivery.item);
            items.any(|item| *item.id == *stored.event.id && item.source == Source::Initial)
        };
        let withheld =
            relay.tally.mishaps.iter().any(|met| matches!(met, Mishap::NoEose | Mishap::LateEose(_)));
        let could_pass = withheld || relay.tally.live_before_eose > 0;
        let is_new = move |stored: &&Stored| could_pass && stored.since > self.wishes[0].0.at;
        relay.archive.iter().filter(is_new).filter(was_loaded).map(|stored| stored.event.at)
    }

    fn bounded(&self) -> Finding {
        let capacity = self.world.options["buffer"]["maxItems"].as_u64().unwrap_or(8192);
        let peak = self.sub.peak_buffered.0;
        require!(peak <= capacity + NOTICES_OVER_CAPACITY, "{peak} items were buffered, over {capacity}");
        Ok(())
    }

    fn gaps_unavoidable(&self) -> Finding {
        for gap in self.sub.gaps() {
            let second = gap["from"].as_u64().filter(|from| gap["to"] == *from);
            let relay = self.relays.iter().find(|relay| gap["server"] == relay.url);
            let mut filters = self.wishes.iter().flat_map(|wish| &wish.1);
            let is_fair = |(second, relay)| filters.any(|filter| may_be_capped(relay, filter, second));
            require!(second.zip(relay.copied()).is_some_and(is_fair), "an avoidable gap: {gap}");
        }
        Ok(())
    }

    fn nothing_lost(&self) -> Finding {
        require!(self.sub.failure.is_none(), "it failed: {:?}", self.sub.failure);
        if !self.sub.wanted {
            return Ok(());
        }
        // Without a name, each run starts afresh. With one, so does each run before the first delivery.
        let first_run =
            self.sub.deliveries.first().filter(|_| self.is_named).map_or(self.world.run, |first| first.run);
        let deliveries = || self.sub.deliveries.iter().filter(|delivery| delivery.run >= first_run);
        require!(deliveries().any(|delivery| delivery.item.kind == ItemKind::CaughtUp), "it never caught up");
        let done: HashSet<&str> = deliveries()
            .filter(|delivery| delivery.is_acknowledged())
            .map(|delivery| &*delivery.item.id)
            .collect();
        let wishes: Vec<_> = self.wishes.iter().filter(|wish| wish.0.run >= first_run).collect();
        let gaps = self.sub.gaps();
        // A crash starts an unfinished first load over, and the limit then counts from the newest again.
        let ends_load = |delivery: &&Delivery| {
            let stored_until = self.world.store.durable_until.get(&delivery.run).copied().unwrap_or(0);
            let is_stored = delivery.settled.as_ref().is_some_and(|settled| settled.0 < stored_until);
            delivery.item.kind == ItemKind::CaughtUp && (is_stored || delivery.run == self.world.run)
        };
        let loaded_in = deliveries().find(ends_load).map(|delivery| delivery.run);

        for relay in self.relays.iter().filter(|relay| self.world.net.reach(&relay.url) == Reach::Open) {
            let in_gap = |at| {
                let covers = |gap: &Value| (gap["from"].as_u64()..=gap["to"].as_u64()).contains(&Some(at));
                gaps.iter().any(|gap| gap["server"] == relay.url && covers(gap))
            };
            for (index, filter) in wishes[wishes.len() - 1].1.iter().enumerate() {
                // An update owes what was published since, and what every filter since then has matched.
                let is_wanted = |stored: &&Stored| {
                    let in_force = wishes.iter().rposition(|wish| wish.0.at < stored.since).unwrap_or(0);
                    let matches =
                        |filters: &[Filter]| filters.get(index).is_some_and(|own| own.matches(&stored.event));
                    wishes[in_force..].iter().all(|wish| matches(&wish.1))
                };
                let wanted: Vec<_> = relay.archive.iter().filter(is_wanted).collect();
                let owed_after = filter.limit.map(|limit| {
                    let newest = wanted.iter().rev().nth(limit).map_or(0, |stored| stored.event.at);
                    let is_fixed = wishes.iter().all(|wish| wish.0.args == wishes[0].0.args);
                    let loaded = deliveries()
                        .filter(|delivery| {
                            delivery.item.source == Source::Initial && Some(delivery.run) == loaded_in
                        })
                        .filter(|delivery| *delivery.item.server == relay.url)
                        .filter_map(|delivery| delivery.item.cursor.parse().ok());
                    // A run that delivered nothing may have stored its start, by a clock since set back.
                    let starts = self.wishes.iter().filter(|wish| self.is_named && wish.0.run < first_run);
                    let started =
                        starts.map(|wish| wish.0.wall_ms).fold(wishes[0].0.wall_ms, u64::max) / 1000;
                    // What is newer than a loaded event is owed too, where it is plain which filter loaded it.
                    let loaded =
                        loaded.filter(|_| is_fixed && wishes[0].1.len() == 1).fold(started, u64::min);
                    if is_fixed { newest.min(loaded) } else { started }
                });
                for Stored { event, since } in wanted {
                    require!(
                        done.contains(&*event.id) || in_gap(event.at) || Some(event.at) <= owed_after,
                        "lost {}, dated {} and stored on {} at {since}",
                        event.id,
                        event.at,
                        relay.url
                    );
                }
            }
        }
        Ok(())
    }
}
