//! The faults that schedules draw for these wires, and which gaps the oracle accepts of each.

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::answers::number_in;
use super::frames::BACKWARDS;
use super::{Broker, Carrier, Ranks, Setup, Wire, oracle};
use crate::ordered::custom::TOPICS;
use crate::ordered::{History, Model};
use crate::{Delivery, Engine, Network, SECOND, Subscriber, World};

fn bound(gap: &Value, end: &str) -> Option<u64> {
    gap[end].as_str().map(|cursor| if cursor == "-1" { 0 } else { number_in(cursor) })
}

impl Broker {
    /// Stops following the first topic. Only Centrifuge says so.
    fn drop_topic(&mut self, net: &mut Network) {
        for (socket, follower) in self.followers(0) {
            self.peer(socket).followers.retain(|other| other.id != follower.id);
            self.history.fired.insert("dropped topic");
            if self.setup.wire == Wire::Centrifuge {
                let push = json!({ "push": { "channel": TOPICS[0], "unsubscribe": { "code": 2500 } } });
                self.send(net, socket, vec![push.to_string()]);
            }
        }
    }

    fn ask_to_reconnect(&mut self, net: &mut Network, frame: &str) {
        for socket in net.connections("") {
            self.history.fired.insert("asked to reconnect");
            self.send(net, socket, vec![frame.to_owned()]);
        }
    }
}

impl Model for Broker {
    type Setup = Setup;
    const FAULTS: &[&str] = &[
        "expiry",
        "new epoch",
        "dropped frame",
        "refused topic",
        "dropped topic",
        "asked to reconnect",
        "large events",
    ];
    const TRAITS: &[&str] = &[
        "sse",
        "durable-streams",
        "socket-io",
        "centrifuge",
        "trpc",
        "graphql-ws",
        "gateway",
        "hub",
        "book",
        "refused cursor",
        "early resume",
        "missed heartbeat",
    ];

    /// `SIM_WIRE` narrows them to the wire of that name.
    fn setups() -> BoxedStrategy<Setup> {
        let only = std::env::var("SIM_WIRE").ok();
        let wires = Wire::ALL.into_iter().filter(|wire| only.as_ref().is_none_or(|name| name == wire.name()));
        let wires = Vec::from_iter(wires);
        assert!(!wires.is_empty(), "SIM_WIRE is none of {:?}", Wire::ALL.map(Wire::name));
        let carriers = select(&[Carrier::Text, Carrier::Binary, Carrier::Coded][..]);
        let setups = (select(wires), carriers, select(&["\n", "\r\n", "\r"][..]), any::<[bool; 4]>());
        let setups =
            setups.prop_map(|(wire, carrier, line_ending, [shared, sparse_ids, by_previous, by_read])| {
                let is_plain_json = matches!(wire, Wire::GraphqlWs | Wire::Gateway | Wire::Book);
                let carrier =
                    if carrier == Carrier::Coded && !is_plain_json { Carrier::Text } else { carrier };
                let sparse_ids = sparse_ids && wire == Wire::Sse;
                Setup { wire, carrier, line_ending, shared, sparse_ids, by_previous, by_read }
            });
        setups.boxed()
    }

    fn world(setup: &Setup, mut options: Value, seed: u64) -> World<Self> {
        let is_coded = setup.carrier == Carrier::Coded;
        options["url"] = setup.wire.manner().url.into();
        (options["protocol"], options["codec"]) = (setup.protocol(), is_coded.into());
        let mut world = World::new(Engine::custom, options, Self::new(setup.clone()), seed);
        world.net.codec = is_coded.then_some(BACKWARDS);
        world.net.loses_hangups = setup.wire == Wire::SocketIo;
        world
    }

    fn subscriptions(&self) -> Vec<Value> {
        let on = |topics: &[&str]| match self.setup.wire {
            Wire::DurableStreams => json!({}),
            Wire::Sse if topics.len() > 1 => json!({}),
            Wire::GraphqlWs => {
                let query = "subscription($room:String,$after:Int){ticks(room:$room,after:$after){n}}";
                let values = json!({ "query": query, "variables": { "room": topics[0] } });
                json!({ "topics": topics, "options": { "values": values } })
            }
            _ => json!({ "topics": topics }),
        };
        let whole = TOPICS.chunks(if self.setup.wire == Wire::GraphqlWs { 1 } else { 2 });
        whole.chain(self.setup.shared.then_some(&TOPICS[..1])).map(on).collect()
    }

    fn publish(&mut self, net: &mut Network, topic: usize) -> usize {
        self.publish_padded(net, topic, 0)
    }

    fn inject(world: &mut World<Self>, fault: &'static str, size: u64) {
        let World { server, net, .. } = world;
        match (fault, server.setup.wire) {
            ("expiry", _) => server.expire(size as usize - 1),
            ("new epoch", _) => server.begin_epoch(net),
            ("large events", _) => (0..size * 3).for_each(|_| _ = server.publish_padded(net, 0, 700)),
            // Only these wires let a client notice it.
            ("dropped frame", Wire::Centrifuge | Wire::Hub | Wire::Book) => return server.drops = size,
            ("refused topic", _) => return server.failing_until = net.time() + size * 5 * SECOND,
            ("dropped topic", Wire::Centrifuge | Wire::Hub) => return server.drop_topic(net),
            ("asked to reconnect", Wire::Trpc) => {
                return server.ask_to_reconnect(net, r#"{"id":null,"method":"reconnect"}"#);
            }
            ("asked to reconnect", Wire::Gateway) => {
                return server.ask_to_reconnect(net, r#"{"type":"reconnect"}"#);
            }
            _ => return,
        }
        server.history.fired.insert(fault);
    }

    fn heal(&mut self) {
        self.drops = 0;
    }

    fn history(&self) -> &History {
        &self.history
    }

    fn wants(args: &Value, topic: usize) -> bool {
        args["topics"].as_array().is_none_or(|topics| topics.contains(&TOPICS[topic].into()))
    }

    /// A snapshot that is read has its number before the deltas that overtake it.
    fn kept_order(&self, event: usize) -> bool {
        !self.rows[event].is_snapshot
    }

    fn covers(&self, gap: &Value, event: usize) -> bool {
        let (from, to, row) = (bound(gap, "from"), bound(gap, "to"), &self.rows[event]);
        let is_within = from <= Some(row.rank) && to.is_none_or(|to| row.rank <= to);
        // Cursors that start over say nothing of the events on the other side of the loss.
        let starts_over = gap["reason"] == "epochChanged" || to.is_none_or(|to| Some(to) < from);
        let is_covered = match self.setup.wire.manner().ranks {
            // Its cursors count from the start of a session, which a gap does not name.
            _ if self.setup.wire == Wire::Gateway => true,
            Ranks::Unique => is_within,
            Ranks::Counted => {
                is_within || starts_over && self.epoch > 0 && (row.epoch > 0 || from <= Some(row.rank))
            }
        };
        // A subscription to everything has the empty topic.
        is_covered && (gap["topic"] == "" || gap["topic"] == TOPICS[self.history.topics[event]])
    }

    fn excuses(&self, gap: &Value, _earlier: &[Delivery]) -> bool {
        let from = bound(gap, "from");
        let is_lost = |event: usize| !self.rows[event].is_snapshot && self.covers(gap, event);
        let is_past_from = |event: usize| from != Some(self.rows[event].rank) || gap["reason"] == "skipped";
        match (self.setup.wire, gap["reason"].as_str().unwrap_or_default()) {
            (_, "unreadable" | "maxCatchUp" | "refused") => false,
            (Wire::Book, _) => {
                self.epoch > 0 || (0..self.rows.len()).any(|it| is_lost(it) && is_past_from(it))
            }
            (Wire::SocketIo | Wire::Gateway, _) => self.has_refused,
            (Wire::Sse | Wire::Trpc | Wire::GraphqlWs, _) => {
                let is_refused =
                    |event| self.after_event(self.stream_of(self.history.topics[event]), event).is_none();
                self.has_refused && from.is_none_or(|from| is_refused(from as usize))
            }
            (_, "epochChanged") => self.epoch > 0,
            (_, "cursorTooOld" | "skipped") => (0..self.kept_from).any(|it| is_lost(it) && is_past_from(it)),
            _ => false,
        }
    }

    /// A stream that was made again looks no different to a client that had read nothing of the old one,
    /// or that can read nothing again.
    fn hid_loss_of(&self, event: usize) -> bool {
        self.rows[event].epoch < self.read_from_start_in || event < self.unverifiable_before
    }

    fn judge_further(world: &World<Self>, sub: &Subscriber) -> Result<(), String> {
        oracle::judge(world, sub)
    }

    fn outreaches_checkpoints(_: &World<Self>) -> bool {
        false
    }

    fn may_start_late(_: &World<Self>) -> bool {
        false
    }

    fn places_without_events(&self) -> bool {
        self.setup.wire.manner().ranks == Ranks::Counted
    }
}
