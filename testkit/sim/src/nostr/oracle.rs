//! The promise, checked from what relays stored and what the app was given. It knows nothing of
//! cursors or pages, and takes every date to be within the backdating horizon.

use std::collections::{HashMap, HashSet};

use restitch_core::{ItemKind, Outcome, Source};
use serde_json::Value;

use super::reads::judge_reads;
use super::routes::{authors_kept_private, filters_on, routed_authors};
use super::{Auth, Filter, NostrWorld, Relay, Stored};
use crate::{Asked, Delivery, EPOCH_MS, Reach, Subscriber};

/// An event published this shortly before a subscription may still reach it live.
const IN_FLIGHT_MS: u64 = 2000;
const SMALLEST_CAP: usize = 50;
/// How far ahead relays let an event be dated.
const AHEAD_SECONDS: u64 = 900;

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
    // The gravest come first, so that no other finding hides one.
    judge_subscriptions(
        world,
        &[|case| case.nothing_lost(), |case| case.nothing_lost_in_a_move(), |case| case.repeats_flagged()],
    )?;
    writes_settled(world)?;
    judge_reads(world)?;
    judge_subscriptions(
        world,
        &[
            |case| case.once(),
            |case| case.asked_for(),
            |case| case.flagged_fairly(),
            |case| case.gaps_unavoidable(),
        ],
    )?;
    not_stuck(world)?;
    key_kept_private(world)?;
    authors_kept_private(world)?;
    world.judge_calls_and_memory()
}

fn judge_subscriptions(world: &NostrWorld, checks: &[fn(&Case) -> Finding]) -> Finding {
    for (index, sub) in world.subs.iter().enumerate().filter(|(_, sub)| !sub.args["filters"].is_null()) {
        let case = Case::new(world, sub);
        checks
            .iter()
            .try_for_each(|check| check(&case))
            .map_err(|fault| format!("subscription {index}: {fault}"))?;
    }
    Ok(())
}

/// A write that the outbox took is on each relay that the client has had ever since.
fn writes_settled(world: &NostrWorld) -> Finding {
    for (pending, event, urls) in &world.server.writes {
        let is_owed = |relay: &&Relay| {
            urls.as_array().is_some_and(|urls| urls.contains(&relay.url.as_str().into()))
                && !world.server.changed.contains(&relay.url)
                && world.net.reach(&relay.url) == Reach::Open
                && relay.quirks.longest_message.is_none_or(|longest| event.json.len() + 10 <= longest.0)
        };
        for relay in world
            .server
            .relays
            .iter()
            .filter(|_| matches!(world.answer(*pending), Some(Ok(_))))
            .filter(is_owed)
        {
            let is_stored = relay.archive.iter().any(|stored| stored.event.id == event.id);
            require!(is_stored, "the write {} never reached {}", event.id, relay.url);
        }
    }
    Ok(())
}

/// A relay that has withheld nothing has no reason to learn who the user is.
fn key_kept_private(world: &NostrWorld) -> Finding {
    for relay in world.server.relays.iter().filter(|relay| relay.quirks.auth == Some(Auth::Offers)) {
        let tally = &relay.tally;
        let has_withheld =
            !tally.mishaps.is_empty() || tally.over_rate_limit + tally.over_subscription_limit > 0;
        let is_asked_for = !world.options["auth"].is_null() || tally.asked_for_private;
        require!(
            tally.authentications == 0 || has_withheld || is_asked_for,
            "{} learnt the user's key",
            relay.url
        );
    }
    Ok(())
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
    let filter = &Filter {
        tags: if relay.quirks.loose_tags { Vec::new() } else { filter.tags.clone() },
        ..filter.clone()
    };
    let matching = || relay.archive.iter().filter(|stored| filter.matches(&stored.event));
    let cap = relay.quirks.cap / if relay.quirks.quarters_large_limits { 4 } else { 1 };
    let crowd: Vec<_> = matching().filter(|stored| stored.event.at == second).collect();
    let is_proof = |stored: &Stored| stored.event.at < second && stored.since <= crowd[0].since;
    crowd.len() >= cap || crowd.len() >= SMALLEST_CAP && !matching().any(is_proof)
}

struct Case<'a> {
    world: &'a NostrWorld,
    sub: &'a Subscriber,
    is_named: bool,
    relays: Vec<&'a Relay>,
    /// Those too that it has had and has no more.
    ever_used: Vec<&'a Relay>,
}

impl<'a> Case<'a> {
    fn new(world: &'a NostrWorld, sub: &'a Subscriber) -> Self {
        let options = &sub.args["options"];
        let listed = options["relays"].as_array().or(world.options["relays"].as_array()).expect("relays");
        let lists = |args: &Value, relay: &Relay| match routed_authors(args, &relay.url) {
            Some(authors) => !authors.is_empty(),
            None => listed.iter().any(|url| *url == *relay.url),
        };
        let is_listed = |relay: &&Relay| lists(&sub.args, relay);
        let was_listed = |relay: &Relay| sub.asked.iter().any(|asked| lists(&asked.args, relay));
        let relays = world.server.relays.iter();
        Self {
            world,
            sub,
            is_named: options["name"].is_string(),
            relays: relays.clone().filter(is_listed).collect(),
            ever_used: relays
                .filter(|relay| was_listed(relay) || world.server.changed.contains(&relay.url))
                .collect(),
        }
    }

    /// Each list of filters that the app has had for a relay.
    fn wishes(&self, relay: &Relay) -> Vec<(&'a Asked, Vec<Filter>)> {
        self.sub.asked.iter().map(|asked| (asked, filters_on(&asked.args, &relay.url))).collect()
    }

    /// The filters that may each have had a first load. Authors who are new to the routes have one alone.
    fn loads(&self, relay: &Relay) -> Vec<(&'a Asked, Filter)> {
        let (mut loads, mut known) = (Vec::new(), Vec::new());
        for (asked, filters) in self.wishes(relay) {
            let authors = routed_authors(&asked.args, &relay.url).unwrap_or_default();
            let added = Some(Vec::from_iter(authors.into_iter().filter(|author| !known.contains(author))));
            let for_added = filters.iter().map(|filter| Filter { authors: added.clone(), ..filter.clone() });
            loads.extend(for_added.chain(filters.iter().cloned()).map(|filter| (asked, filter)));
            let relays = self.world.server.relays.iter();
            known.extend(relays.filter_map(|relay| routed_authors(&asked.args, &relay.url)).flatten());
        }
        loads
    }

    fn has_moved(&self) -> bool {
        let relays = |asked: &'a Asked| &asked.args["options"]["relays"];
        self.sub.asked.iter().any(|asked| relays(asked) != relays(&self.sub.asked[0]))
    }

    /// An author whose route has changed takes what was asked of the old relay along to the new one.
    fn loads_for(&self, relay: &'a Relay) -> Vec<(&'a Relay, (&'a Asked, Filter))> {
        let sources = self.ever_used.iter().filter(|source| self.has_moved() || source.url == relay.url);
        sources.flat_map(|source| self.loads(source).into_iter().map(|load| (*source, load))).collect()
    }

    /// Whether the process died before it could store this wish, or give the app anything after it.
    fn left_no_trace(&self, asked: &Asked) -> bool {
        let is_stored = self.world.store.durable_until.get(&asked.run).is_some_and(|until| asked.at < *until);
        let has_delivered = self.sub.deliveries.iter().any(|had| had.run == asked.run && had.at >= asked.at);
        asked.run < self.world.run && !is_stored && !has_delivered
    }

    fn dedupe_overflowed(&self) -> bool {
        self.world.report_codes().contains(&"dedupe-limit")
    }

    /// Each delivery of an event that the subscription should remember, with the one before it.
    fn repeats(&self) -> impl Iterator<Item = (&'a Delivery, &'a Delivery)> {
        let mut last = HashMap::new();
        let repeats =
            self.sub.events().filter_map(move |again| Some((last.insert(&again.item.id, again)?, again)));
        repeats.filter(|(earlier, again)| self.is_named || earlier.run == again.run)
    }

    fn repeats_flagged(&self) -> Finding {
        for (earlier, again) in self.repeats() {
            require!(
                again.redelivered,
                "{} came at {} and again at {}, not flagged",
                again.item.id,
                earlier.at,
                again.at
            );
        }
        Ok(())
    }

    fn once(&self) -> Finding {
        for (earlier, again) in self.repeats() {
            let same_run = earlier.run == again.run;
            let durable_until = self.world.store.durable_until.get(&earlier.run).copied().unwrap_or(0);
            let is_excused = match earlier.settled {
                Some((at, Outcome::Ack | Outcome::Discard)) => !same_run && at >= durable_until,
                Some(_) => true,
                None => !same_run,
            };
            require!(
                is_excused || self.dedupe_overflowed(),
                "{} came at {} and again at {}, though it was acknowledged",
                again.item.id,
                earlier.at,
                again.at
            );
        }
        Ok(())
    }

    fn asked_for(&self) -> Finding {
        let mut allowed: HashSet<&str> = HashSet::new();
        let mut stored: HashMap<&str, &str> = HashMap::new();
        for relay in &self.ever_used {
            stored.extend(relay.archive.iter().map(|stored| (&*stored.event.id, &*stored.event.json)));
            for (source, (asked, filter)) in self.loads_for(relay) {
                let oldest = self.oldest_within_limit(source, asked, &filter);
                // History is stored at time 0 too, but is dated before it.
                let is_history = |stored: &Stored| stored.since == 0 && stored.event.at < EPOCH_MS / 1000;
                let is_fresh =
                    |stored: &Stored| stored.since + IN_FLIGHT_MS > asked.at && !is_history(stored);
                let later = Vec::from_iter(
                    self.wishes(relay)
                        .into_iter()
                        .filter(|wish| wish.0.at >= asked.at)
                        .flat_map(|wish| wish.1),
                );
                // Authors who change routes together share the earliest of their starts.
                let filter = Filter { authors: filter.authors.filter(|_| !self.has_moved()), ..filter };
                let is_allowed = |stored: &&Stored| {
                    filter.matches(&stored.event)
                        && later.iter().any(|later| later.matches(&stored.event))
                        && (stored.event.at >= oldest || is_fresh(stored))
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

    /// The date of the oldest event that the limit let in when the app asked.
    fn oldest_within_limit(&self, relay: &Relay, asked: &Asked, filter: &Filter) -> u64 {
        // No one can count what a gap hides.
        let Some(limit) = filter.limit.filter(|_| self.sub.gaps().is_empty()) else { return 0 };
        let history = relay.archive.iter().rev().filter(|stored| stored.since <= asked.at);
        let mut dates = history.filter(|stored| filter.matches(&stored.event)).map(|stored| stored.event.at);
        let oldest = limit.checked_sub(1).map_or(u64::MAX, |skipped| dates.nth(skipped).unwrap_or(0));
        oldest.min(asked.wall_ms / 1000)
    }

    /// After a crash, only a date or the end of a relay's catch-up can show a client that an event is new.
    fn flagged_fairly(&self) -> Finding {
        let mut seen = HashSet::new();
        let mut read: HashSet<(u32, &str)> = HashSet::new();
        for delivery in &self.sub.deliveries {
            let item = &delivery.item;
            if item.kind == ItemKind::CaughtUp {
                let unread = delivery.payload()["unreachable"].clone();
                let is_read =
                    |url: &&str| !unread.as_array().is_some_and(|urls| urls.contains(&(*url).into()));
                let is_steady = |relay: &&&Relay| self.wishes(relay).iter().all(|wish| !wish.1.is_empty());
                let urls = self
                    .relays
                    .iter()
                    .filter(is_steady)
                    .map(|relay| &*relay.url)
                    .filter(|url| !self.world.server.changed.contains(*url));
                read.extend(urls.filter(is_read).map(|url| (delivery.run, url)));
            }
            if item.kind != ItemKind::Event
                || !seen.insert(&item.id)
                || !delivery.redelivered
                || self.dedupe_overflowed()
            {
                continue;
            }
            let starts = &self.world.log.starts[1..=delivery.run as usize];
            // Until its name is locked and loaded, another process may still be running the subscription.
            let opening_ms = 2 * self.world.store.delay_ms;
            let restarted = starts
                .iter()
                .map(|start| (start.1.max(EPOCH_MS + start.0) + opening_ms) / 1000)
                .max()
                .filter(|_| self.is_named);
            let at: u64 = item.cursor.parse().expect("an event's cursor is its date");
            let is_fair = restarted.is_some_and(|restarted| match item.source {
                Source::Live => at < restarted,
                _ => at <= restarted + AHEAD_SECONDS || !read.contains(&(delivery.run, &*item.server)),
            });
            require!(is_fair, "{} was flagged at {}, and the app cannot have seen it", item.id, delivery.at);
        }
        Ok(())
    }

    fn gaps_unavoidable(&self) -> Finding {
        for gap in self.sub.gaps() {
            let seconds = gap["from"].as_u64().zip(gap["to"].as_u64());
            let relay = self.ever_used.iter().find(|relay| gap["server"] == relay.url);

            let is_fair = relay.is_some_and(|relay| match seconds {
                _ if gap["reason"] == "unordered" => {
                    let least = relay.quirks.cap.min(
                        self.world.options["buffer"]["maxItems"]
                            .as_u64()
                            .map_or(500, |most| most as usize / 2),
                    );
                    relay.quirks.ranks_searches && relay.archive.iter().count() >= least.min(SMALLEST_CAP)
                }
                // Gaps that meet in a full buffer become one.
                Some((from, to)) => {
                    from <= to
                        && (from..=to).all(|second| {
                            self.loads(relay).iter().any(|load| may_be_capped(relay, &load.1, second))
                        })
                }
                None => false,
            });
            require!(is_fair, "an avoidable gap: {gap}");
        }
        Ok(())
    }

    /// An event that every relay has is owed if its author was followed when it came, and still is, wherever that is.
    fn nothing_lost_in_a_move(&self) -> Finding {
        let (asked, relays) = (&self.sub.asked, &self.world.server.relays);
        let is_one_filter = asked.iter().all(|each| each.args["filters"] == asked[0].args["filters"]);
        let is_one_run = asked.iter().all(|each| each.run == self.world.run);
        if !self.sub.wanted
            || !is_one_filter
            || !is_one_run
            || !self.sub.gaps().is_empty()
            || !self.sub.args["options"]["relays"].is_object()
        {
            return Ok(());
        }
        let follows = |asked: &Asked, relay: &Relay, stored: &Stored| {
            filters_on(&asked.args, &relay.url).iter().any(|it| it.matches(&stored.event))
        };
        let latest_start = asked.iter().map(|each| each.wall_ms as i64 - each.at as i64).max().unwrap_or(0);
        for stored in relays[0].archive.iter() {
            let Some(then) = asked.iter().rfind(|each| each.at < stored.since) else { continue };
            let is_open = |relay: &&Relay| self.world.net.reach(&relay.url) == Reach::Open;
            let is_owed = stored.event.at as i64 * 1000 > latest_start + stored.since as i64 - 1000
                && stored.event.at > then.wall_ms / 1000
                && relays.iter().all(|relay| relay.archive.iter().any(|it| it.event.id == stored.event.id))
                && relays.iter().any(|relay| follows(then, relay, stored))
                && relays.iter().filter(is_open).any(|relay| follows(&asked[asked.len() - 1], relay, stored));
            let has_come = || self.sub.events().any(|had| had.item.id == stored.event.id);
            require!(
                !is_owed || has_come(),
                "lost {}, dated {}, in a move",
                stored.event.id,
                stored.event.at
            );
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

        let gaps = self.sub.gaps();

        for relay in self.relays.iter().filter(|relay| self.world.net.reach(&relay.url) == Reach::Open) {
            let all_wishes = self.wishes(relay);
            let wishes: Vec<_> = all_wishes
                .iter()
                .filter(|wish| wish.0.run >= first_run && !self.left_no_trace(wish.0))
                .collect();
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
                        .filter(|delivery| delivery.item.source == Source::Initial)
                        .filter(|delivery| *delivery.item.server == relay.url)
                        .filter_map(|delivery| delivery.item.cursor.parse().ok());
                    // A run that delivered nothing may have stored its start, by a clock since set back.
                    let starts = all_wishes.iter().filter(|wish| self.is_named && wish.0.run < first_run);
                    let started =
                        starts.map(|wish| wish.0.wall_ms).fold(wishes[0].0.wall_ms, u64::max) / 1000;
                    // What is newer than a loaded event is owed too, where it is plain which filter loaded it.
                    let loaded =
                        loaded.filter(|_| is_fixed && wishes[0].1.len() == 1).fold(started, u64::min);
                    if is_fixed { newest.min(loaded) } else { started }
                });
                // Once a relay has been read, a fast clock is no excuse for missing what it takes later.
                let is_fixed = wishes.iter().all(|wish| wish.0.args == wishes[0].0.args);
                let is_read = |had: &&Delivery| {
                    had.item.kind == ItemKind::CaughtUp && !had.item.payload.contains(&relay.url)
                };
                let read_at = deliveries()
                    .find(is_read)
                    .filter(|had| {
                        is_fixed
                            && had.run == self.world.run
                            && !self.world.server.changed.contains(&relay.url)
                    })
                    .map(|had| had.at);
                for Stored { event, since } in wanted {
                    // An update is a first load, so its limit cuts what is dated before it.
                    let is_matched = |wish: &&&(&Asked, Vec<Filter>)| {
                        wish.1.get(index).is_some_and(|own| own.matches(event))
                    };
                    let asked_at = wishes.iter().rev().take_while(is_matched).last().map(|wish| wish.0);
                    let updated_at =
                        asked_at.filter(|asked| asked.at > wishes[0].0.at).map(|asked| asked.wall_ms / 1000);
                    let read_at =
                        read_at.filter(|at| since > at).map_or(u64::MAX, |at| (EPOCH_MS + at) / 1000);
                    let owed_after = owed_after.map(|after| after.max(updated_at.unwrap_or(0)).min(read_at));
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
