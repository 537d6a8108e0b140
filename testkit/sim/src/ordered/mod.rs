//! Model servers for the ordered protocols, an oracle for the promise, and generated fault schedules.

pub mod custom;
pub mod jetstream;
mod oracle;
mod play;
mod schedule;
pub mod wires;

use std::collections::BTreeSet;
use std::fmt::Debug;

use proptest::strategy::BoxedStrategy;
use serde_json::Value;

pub use oracle::{judge, number, numbers};
pub use play::{crash_at_every_commit, replay, search};
pub use schedule::{Act, Habit, Memory, Schedule};

use crate::{Delivery, MINUTE, Network, Server, Subscriber, World};

/// What a model server knows of its own past. An event's number is its place in `topics`.
#[derive(Default)]
pub struct History {
    /// The topic of each event.
    pub topics: Vec<usize>,
    /// When each was published.
    pub times: Vec<u64>,
    /// The events that a later one has replaced, which a server may drop without a word.
    pub superseded: BTreeSet<usize>,
    /// The events that some server no longer serves.
    pub unserved: BTreeSet<usize>,
    /// The faults that took effect.
    pub fired: BTreeSet<&'static str>,
}

impl History {
    /// Returns the new event's number.
    fn add(&mut self, net: &Network, topic: usize) -> usize {
        self.topics.push(topic);
        self.times.push(net.time());
        self.topics.len() - 1
    }
}

/// Nested so deep that no client passes it on.
fn too_deep() -> String {
    "[".repeat(200) + &"]".repeat(200)
}

/// A server of numbered events, as schedules and the oracle use it.
pub trait Model: Server + Sized {
    /// How the server and its client's description differ from others of their kind.
    type Setup: Clone + Debug + 'static;
    /// What [`Model::inject`] understands.
    const FAULTS: &[&str];
    /// What else must take effect in a search.
    const TRAITS: &[&str];

    fn setups() -> BoxedStrategy<Self::Setup>;
    /// A world with a client, whose options are these and the protocol's own.
    fn world(setup: &Self::Setup, options: Value, seed: u64) -> World<Self>;
    /// The arguments of each subscription that a schedule makes.
    fn subscriptions(&self) -> Vec<Value>;
    fn publish(&mut self, net: &mut Network, topic: usize) -> usize;
    fn inject(world: &mut World<Self>, fault: &'static str, size: u64);
    /// Ends every fault that would last.
    fn heal(&mut self);
    fn history(&self) -> &History;
    /// Whether a subscription with these arguments asks for the topic.
    fn wants(args: &Value, topic: usize) -> bool;
    /// Whether the server sent the event in its place among its topic's.
    fn kept_order(&self, event: usize) -> bool;
    fn covers(&self, gap: &Value, event: usize) -> bool;
    /// Whether something happened that leaves a client no choice but such a gap, after these items.
    fn excuses(&self, gap: &Value, earlier: &[Delivery]) -> bool;
    /// Whether the wire showed nothing by which a client could know that the event was lost.
    fn hid_loss_of(&self, _event: usize) -> bool {
        false
    }
    /// Checks what only this model's wires promise.
    fn judge_further(_world: &World<Self>, _sub: &Subscriber) -> Result<(), String> {
        Ok(())
    }
    /// Whether a resume went further back than the events that one checkpoint lists.
    fn outreaches_checkpoints(world: &World<Self>) -> bool;
    /// Whether the device's clock is ahead of that of a server whose cursors are times.
    fn may_start_late(world: &World<Self>) -> bool;
    /// Whether a client can hold its place before it has had an event.
    fn places_without_events(&self) -> bool;
}

impl<M: Model> World<M> {
    /// Publishes so many events at once, and returns their numbers.
    pub fn emit(&mut self, topic: usize, count: usize) -> Vec<usize> {
        (0..count).map(|_| self.server.publish(&mut self.net, topic)).collect()
    }

    /// Lets five minutes pass, and requires the whole promise of every subscription.
    #[track_caller]
    pub fn assert_kept(&mut self) {
        self.run_for(5 * MINUTE);
        assert_eq!(judge(self), Ok(()));
    }
}

/// The values of a URL's query parameter, decoded.
pub fn query(url: &str, name: &str) -> Vec<String> {
    let pairs = form_urlencoded::parse(url.split_once('?').map_or("", |parts| parts.1).as_bytes());
    pairs.filter(|pair| pair.0 == name).map(|pair| pair.1.into_owned()).collect()
}
