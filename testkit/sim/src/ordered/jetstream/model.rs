//! The faults that schedules draw for this server, and what the oracle may expect of it.

use super::{COLLECTIONS, Instance, Jetstream, Oddity, Quirks, V2, Wire, host};
use crate::Engine;
use crate::ordered::{History, Model};
use crate::{Delivery, Network, Reach, SECOND, World};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

impl Model for Jetstream {
    type Setup = Vec<Quirks>;
    const FAULTS: &[&str] = &[
        "expiry",
        "mute",
        "failover",
        "reassigned seqs",
        "damaged frame",
        "unreadable event",
        "stall",
        "compaction",
        "deep record",
        "resync",
    ];
    const TRAITS: &[&str] = &[
        "segment replay",
        "silent clamp",
        "OutdatedCursor",
        "visible 400",
        "hidden 400",
        "equal times",
        "reordering",
        "slow scan",
    ];

    fn setups() -> BoxedStrategy<Vec<Quirks>> {
        let wires = select(&[Wire::V1, Wire::Legacy, Wire::V2][..]);
        let quirks = (
            wires,
            select(&[0, -3000, 2000][..]),
            select(&[0, 50][..]),
            select(&[0, 3, 9][..]),
            any::<bool>(),
            select(&[0, 0, 0, 0, 0, 0, 90 * SECOND][..]),
        );
        let quirks =
            quirks.prop_map(|(wire, clock_ahead_ms, segment, equal_times, is_odd, scan_ms)| Quirks {
                scan_ms,
                wire,
                clock_ahead_ms,
                segment,
                equal_times,
                reorders: is_odd && wire == Wire::Legacy,
                hides_status: is_odd,
            });
        proptest::collection::vec(quirks, 1..=2).boxed()
    }

    fn world(setup: &Vec<Quirks>, mut options: Value, seed: u64) -> World<Self> {
        let path = |wire| if wire == Wire::V2 { format!("/xrpc/{V2}") } else { String::from("/subscribe") };
        options["urls"] = (0..).zip(setup).map(|(at, quirks)| host(at) + &path(quirks.wire)).collect();
        let instances = (0..).zip(setup.clone()).map(|(at, quirks)| Instance {
            quirks,
            mute: false,
            kept_from: 0,
            first_seq: 100 + 7 * at,
            times: Vec::new(),
        });
        World::new(
            Engine::jetstream,
            options,
            Self { instances: instances.collect(), ..Self::default() },
            seed,
        )
    }

    fn subscriptions(&self) -> Vec<Value> {
        let is_filtered = self.instances[0].quirks.equal_times == 3;
        vec![json!({ "filter": { "collections": COLLECTIONS[..if is_filtered { 1 } else { 2 }] } })]
    }

    fn publish(&mut self, net: &mut Network, topic: usize) -> usize {
        let event = self.history.add(net, topic);
        let is_scanning = self.readers.values().any(|reader| reader.scan.0 > net.time());
        let is_stalled = self.stalled.iter().any(|socket| net.dials[*socket].released_at.is_none());
        self.withheld
            .extend((is_stalled || is_scanning || !net.can_ping && net.is_half_open("")).then_some(event));
        for Instance { quirks, times, .. } in &mut self.instances {
            let now_us = net.unix_ms().saturating_add_signed(quirks.clock_ahead_ms) * 1000;
            let step = u64::from(event.is_multiple_of(quirks.equal_times.max(1)));
            let time_us = times.last().map_or(now_us, |last| now_us.max(last + step));
            self.history.fired.extend((times.last() == Some(&time_us)).then_some("equal times"));
            times.push(time_us);
        }
        for socket in self.readers.keys().copied().collect::<Vec<_>>() {
            let reader = self.readers.get_mut(&socket).filter(|reader| reader.wants(topic));
            reader.into_iter().for_each(|reader| reader.unsent.push_back(event));
            self.pump(net, socket);
        }
        event
    }

    fn inject(world: &mut World<Self>, fault: &'static str, size: u64) {
        let is_stored = |delivery: &Delivery| {
            let stored_until = world.store.durable_until.get(&delivery.run).copied();
            delivery.is_acknowledged()
                && (world.store.commits == 0
                    || delivery.settled.as_ref().map(|settled| settled.0) < stored_until)
        };
        let has_an_event = world.subs[0].events().next().is_some_and(is_stored);
        let server = &mut world.server;
        let at = size as usize % server.instances.len();
        match fault {
            // With no event to look for, a client cannot tell a clamped replay from a quiet stream.
            "expiry" if !has_an_event => {}
            "expiry" => {
                server.expire(size as usize - 1);
                server.history.fired.insert(fault);
            }
            "mute" => {
                server.instances[at].mute = true;
                server.stall(at);
                world.after(size * 20 * SECOND, move |world| {
                    world.server.instances[at].mute = false;
                    world.net.cut(&host(at));
                });
            }
            "failover" => {
                world.net.set_reach(&host(at), Reach::Refused);
                world.net.cut(&host(at));
                world.after(size * 10 * SECOND, move |world| world.net.set_reach(&host(at), Reach::Open));
            }
            "reassigned seqs" => {
                let first_seq = &mut server.instances[at].first_seq;
                *first_seq = if size > 4 { *first_seq + size } else { first_seq.saturating_sub(size).max(1) };
                server.history.fired.extend((world.net.cut(&host(at)) > 0).then_some(fault));
            }
            "stall" => server.stall(at),
            "compaction" => {
                server.compact();
                server.history.fired.insert(fault);
            }
            "deep record" => {
                (0..size).for_each(|_| _ = server.publish_odd(&mut world.net, Oddity::TooDeep));
                server.history.fired.insert(fault);
            }
            // An instance's own syncs are on no other instance, and only v2 sends them.
            "resync" if server.instances.len() > 1 || server.instances[0].quirks.wire != Wire::V2 => {}
            "resync" => {
                let create = server.publish(&mut world.net, 0);
                let oddities = [Oddity::Sync(create), Oddity::Again(create)].into_iter().cycle();
                for (step, oddity) in (1..=4).zip(oddities) {
                    world.after(step * size, move |world| {
                        _ = world.server.publish_odd(&mut world.net, oddity)
                    });
                }
                world.server.history.fired.insert(fault);
            }
            "damaged frame" => server.damaged_frames = 1,
            _ => _ = server.unreadable.insert(server.history.topics.len()),
        }
    }

    fn heal(&mut self) {
        self.damaged_frames = 0;
        self.unreadable.remove(&self.history.topics.len());
    }

    fn history(&self) -> &History {
        &self.history
    }

    fn wants(args: &Value, topic: usize) -> bool {
        args["filter"]["collections"]
            .as_array()
            .is_none_or(|names| names.contains(&COLLECTIONS[topic].into()))
    }

    fn kept_order(&self, event: usize) -> bool {
        !self.displaced.contains(&event) && !self.history.unserved.contains(&event)
    }

    /// A gap's bounds may each be in either instance's time.
    fn covers(&self, gap: &Value, event: usize) -> bool {
        let times = || self.instances.iter().map(|instance| Some(instance.times[event]));
        times().any(|time| gap["from"].as_u64() <= time) && times().any(|time| time <= gap["to"].as_u64())
    }

    fn excuses(&self, gap: &Value, _earlier: &[Delivery]) -> bool {
        let causes: &[&str] = match gap["reason"].as_str() {
            Some("cursorTooOld") => &["silent clamp", "OutdatedCursor", "compaction"],
            Some("unreadable") => &["unreadable event", "damaged frame", "deep record"],
            _ => &[],
        };
        // With nothing older left, a server that starts late without a word may have dropped anything.
        let is_gone =
            |event: usize| self.compacted.contains(&event) || self.history.unserved.contains(&event);
        let is_oldest = |event: &usize| (0..*event).all(is_gone);
        let mut gone =
            self.history.unserved.iter().chain(self.compacted.iter().filter(|event| is_oldest(event)));
        causes.iter().any(|cause| self.history.fired.contains(cause))
            && gone.any(|event| self.covers(gap, *event))
    }

    /// A connection that stalls until its events expire looks like a quiet one whose last event did.
    fn hid_loss_of(&self, event: usize) -> bool {
        self.withheld.contains(&event) && self.instances[0].kept_from > event
    }

    fn may_start_late(world: &World<Self>) -> bool {
        world
            .server
            .instances
            .iter()
            .any(|instance| instance.quirks.clock_ahead_ms < world.clock.wall_error_ms)
    }

    fn outreaches_checkpoints(world: &World<Self>) -> bool {
        world.report_codes().contains(&"dedupe-limit")
    }

    fn places_without_events(&self) -> bool {
        true
    }
}
