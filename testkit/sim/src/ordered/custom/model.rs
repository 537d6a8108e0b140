//! The faults that schedules draw for this server, and what the oracle may expect of it.

use super::{Cursors, EPOCH_RANKS, HOST, Plant, Setup, TOPICS, rank_of};
use crate::Engine;
use crate::ordered::{History, Model, number, too_deep};
use crate::{Delivery, Network, SECOND, World};
use proptest::prelude::*;
use proptest::sample::select;
use restitch_core::ItemKind;
use serde_json::{Value, json};

impl Model for Plant {
    type Setup = Setup;
    const FAULTS: &[&str] = &[
        "expiry",
        "new epoch",
        "dropped frame",
        "late frame",
        "failed page",
        "token expiry",
        "reorganisation",
        "refused topic",
        "deep event",
        "large events",
    ];
    const TRAITS: &[&str] = &["page", "token renewal", "forgetting"];

    fn setups() -> BoxedStrategy<Setup> {
        use Cursors::{Number, Opaque, Sequence, Time};
        let setups = (select(&[Sequence, Sequence, Number, Time, Opaque][..]), any::<[bool; 7]>());
        let setups = setups.prop_map(
            |(cursors, [in_url, login, pages, refuses_old, shared, hides_epoch, has_ids])| Setup {
                hides_epoch,
                has_ids,
                cursors,
                in_url,
                login: login && !in_url,
                pages: pages && cursors == Sequence,
                refuses_old,
                shared,
            },
        );
        setups.boxed()
    }

    fn world(setup: &Setup, mut options: Value, seed: u64) -> World<Self> {
        let path = if setup.in_url { "/?topic={topic}&after={cursor}&epoch={epoch}" } else { "/" };
        options["url"] = [HOST, path].concat().into();
        (options["credentials"], options["page"]) = (setup.login.into(), setup.pages.into());
        if options["protocol"].is_null() {
            options["protocol"] = setup.protocol();
        }
        // Cursor 0 asks for whatever is kept, so an empty topic's head must be another.
        let first_rank = if setup.cursors == Cursors::Sequence { 0 } else { 10 };
        // After each forgetting the cursors stay below the old ones. If they passed them unseen, no client could tell.
        let first_rank =
            if setup.hides_epoch && setup.cursors != Cursors::Time { 20 * EPOCH_RANKS } else { first_rank };
        World::new(
            Engine::custom,
            options,
            Self { setup: setup.clone(), first_rank, ..Self::default() },
            seed,
        )
    }

    fn subscriptions(&self) -> Vec<Value> {
        let second = self.setup.shared.then(|| json!({ "topics": TOPICS[..1] }));
        [json!({ "topics": TOPICS })].into_iter().chain(second).collect()
    }

    fn publish(&mut self, net: &mut Network, topic: usize) -> usize {
        let (event, is_sequence) = (self.rows.len(), self.setup.cursors == Cursors::Sequence);
        let rank = match self.setup.cursors {
            Cursors::Time => net.unix_ms(),
            _ => self.head(topic) + if is_sequence { 1 } else { 1 + event as u64 % 4 },
        };
        self.add(net, topic, rank);
        let sockets = self.followers(topic);
        // Without an order, nothing shows the loss before later events have come.
        self.displaced.extend(
            (self.setup.hides_epoch && self.epoch > 0 && self.setup.cursors == Cursors::Opaque)
                .then_some(event),
        );
        // Only a sequence lets a client notice these two.
        let may_stray = is_sequence && !sockets.is_empty();
        if may_stray && self.drops > 0 {
            self.drops -= 1;
            self.history.fired.insert("dropped frame");
        } else if may_stray && std::mem::take(&mut self.delays_next) {
            self.history.fired.insert("late frame");
            sockets.into_iter().for_each(|socket| self.send_later(net, 30, socket, self.frame(event)));
        } else {
            sockets.into_iter().for_each(|socket| net.send(socket, self.frame(event)));
        }
        event
    }

    fn inject(world: &mut World<Self>, fault: &'static str, size: u64) {
        let server = &mut world.server;
        match fault {
            "expiry" => server.expire(size as usize - 1),
            "new epoch" if server.setup.hides_epoch && !server.shows_forgetting() => {}
            "new epoch" if server.setup.hides_epoch => {
                server.forget(server.first_rank - EPOCH_RANKS);
                if size > 3 {
                    world.net.cut("");
                }
            }
            "reorganisation" if server.setup.has_ids => server.reorganise(&mut world.net, size as usize % 2),
            "reorganisation" => {}
            "refused topic" => {
                server.refuses_topic = true;
                world.after(size * 5 * SECOND, |world| world.server.refuses_topic = false);
            }
            "deep event" => {
                server.next_extra = format!(r#","deep":{}"#, too_deep());
                let event = server.publish(&mut world.net, 0);
                server.history.unserved.insert(event);
                server.history.fired.insert(fault);
            }
            "large events" => {
                for _ in 0..size * 3 {
                    server.next_extra = format!(r#","text":"{}""#, "x".repeat(700));
                    server.publish(&mut world.net, 0);
                }
                server.history.fired.insert(fault);
            }
            "new epoch" => server.begin_epoch(&mut world.net),
            "dropped frame" => server.drops = size,
            "late frame" => server.delays_next = true,
            "failed page" => server.failing_pages = size,
            _ => server.sessions.values_mut().for_each(|session| session.token_expires = 0),
        }
    }

    fn heal(&mut self) {
        self.drops = 0;
    }

    fn history(&self) -> &History {
        &self.history
    }

    fn wants(args: &Value, topic: usize) -> bool {
        args["topics"].as_array().is_some_and(|topics| topics.contains(&TOPICS[topic].into()))
    }

    fn kept_order(&self, event: usize) -> bool {
        !self.displaced.contains(&event)
    }

    /// Cursors start over in a new epoch, so the bounds of that gap say nothing of its later events.
    fn covers(&self, gap: &Value, event: usize) -> bool {
        let (bound, row) = (|name| gap[name].as_str().map(rank_of), &self.rows[event]);
        let is_within = bound("from") <= Some(row.rank) && bound("to").is_none_or(|to| row.rank <= to);
        let is_later = gap["reason"] == "epochChanged" && row.epoch > 0;
        // A head below the cursor bounds a gap across the loss of the history.
        let is_across = bound("to").is_some()
            && bound("to") < bound("from")
            && (bound("from") <= Some(row.rank) || row.epoch > 0);
        gap["topic"] == TOPICS[self.history.topics[event]] && (is_within || is_later || is_across)
    }

    fn excuses(&self, gap: &Value, earlier: &[Delivery]) -> bool {
        let events =
            earlier.iter().filter(|had| had.item.kind == ItemKind::Event && gap["topic"] == *had.item.topic);
        let shown_epoch = events.map(|had| self.rows[number(&had.item)].epoch).max().unwrap_or(0);
        let mut gone = self.history.unserved.iter().filter(|event| self.covers(gap, **event));
        match gap["reason"].as_str() {
            Some("epochChanged") => self.epoch > 0,
            Some("unreadable") => gone.any(|event| self.rows[*event].extra.contains("deep")),
            // A head that is out of reach is all that an opaque cursor shows of a lost history.
            Some("cursorTooOld") if self.setup.hides_epoch && self.epoch > 0 => true,
            // Until the wire has shown a new epoch, its loss looks like any other.
            Some("cursorTooOld" | "skipped") => gone.any(|event| self.rows[*event].epoch >= shown_epoch),
            _ => false,
        }
    }

    fn may_start_late(world: &World<Self>) -> bool {
        world.server.setup.cursors == Cursors::Time && world.clock.wall_error_ms > 0
    }

    /// A checkpoint lists 32 events, and a resume by time may meet more.
    fn outreaches_checkpoints(world: &World<Self>) -> bool {
        world.server.setup.cursors == Cursors::Time && world.server.rows.len() > 32
    }

    /// Without a subscribe reply, only an event tells the client its cursor and epoch.
    fn places_without_events(&self) -> bool {
        !self.setup.in_url || self.setup.cursors == Cursors::Time && self.setup.hides_epoch
    }
}
