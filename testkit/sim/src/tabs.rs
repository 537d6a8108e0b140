//! Tabs that share sockets. The world's client is their hub, so its crash is a takeover.

use std::collections::HashMap;

use restitch_core::{Action, Input, Item, ItemKind, Now, Reply, RequestId, Response, Share, Step, SubId};
use serde_json::{Value, json};

use crate::{Engine, Pending, SECOND, Server, World};

const TICK_MS: u64 = 20;
/// The first request that a member's engine gets makes its subscription.
const SUB: SubId = 1;

enum Stage {
    /// Its own core has been asked for its position.
    Placing(RequestId),
    Pulling(Pending),
    /// Its own core has been given a parcel, and answers once it has room.
    Delivering(RequestId),
}

/// A member with one subscription, and an app that reads it.
pub struct Tab {
    /// What its app has been given.
    pub items: Vec<Item>,
    frozen_until: u64,
    engine: Engine,
    last_request: RequestId,
    answers: HashMap<RequestId, Response>,
    held: HashMap<u64, Item>,
    stage: Stage,
    /// The hub's run, and the id there.
    following: (u32, SubId),
}

pub struct Tabs<S> {
    pub world: World<S>,
    pub tabs: Vec<Tab>,
    args: Value,
    group: &'static str,
}

impl Tab {
    pub fn of(&self, kind: ItemKind) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(move |item| item.kind == kind)
    }

    fn share(&mut self, now: Now, share: Share) -> RequestId {
        self.last_request += 1;
        self.engine.share(now, self.last_request, share).expect("a member takes each step");
        self.last_request
    }

    fn drain(&mut self, now: Now) {
        while let Some(action) = self.engine.poll_action() {
            match action {
                Action::Done { request, result } => {
                    _ = self.answers.insert(request, result.expect("no step fails"))
                }
                Action::Call { call, .. } => {
                    self.engine.handle(now, Input::Reply { call, result: Ok(Reply::Records(Vec::new())) })
                }
                Action::Dial { .. } => panic!("a member dialled"),
                _ => {}
            }
        }
    }

    fn read(&mut self, now: Now) {
        loop {
            match self.engine.step(now, SUB) {
                Step::Take => {
                    let offers = self.engine.take(SUB);
                    self.held.extend(offers.into_iter().map(|offer| (offer.token, Item::clone(&offer.item))));
                }
                Step::Start(token) => self.items.extend(self.held.remove(&token)),
                Step::Wait => return self.drain(now),
                Step::Yield => {}
                step => panic!("a tab's loop was told {step:?}"),
            }
        }
    }
}

impl<S: Server> Tabs<S> {
    /// The world's options must make it a hub. Subscriptions of one `group` may be joined.
    pub fn new(world: World<S>, args: Value, group: &'static str) -> Self {
        Self { world, tabs: Vec::new(), args, group }
    }

    pub fn open(&mut self) {
        let (mut options, now) = (self.world.options.clone(), self.world.now());
        options["role"] = "member".into();
        let mut engine = (self.world.build)(now, 1, &options.to_string()).expect("the options are valid");
        engine.request(now, SUB, "subscribe", &self.args.to_string()).expect("the filter is valid");
        engine.request(now, 2, "consume", &json!({ "sub": SUB }).to_string()).expect("it has no consumer");
        let (items, answers, held) = Default::default();
        let stage = Stage::Placing(0);
        let mut tab =
            Tab { items, frozen_until: 0, engine, last_request: 2, answers, held, stage, following: (0, 0) };
        tab.stage = Stage::Placing(tab.share(now, Share::Position { sub: SUB }));
        self.tabs.push(tab);
    }

    pub fn run_for(&mut self, duration_ms: u64) {
        for _ in 0..duration_ms / TICK_MS {
            self.world.run_for(TICK_MS);
            for at in 0..self.tabs.len() {
                if self.tabs[at].frozen_until <= self.world.time() {
                    self.tabs[at].read(self.world.now());
                    self.carry(at);
                }
            }
        }
    }

    /// Does what a browser's tabs do between a member's core and the hub's.
    fn carry(&mut self, at: usize) {
        let (world, tab) = (&mut self.world, &mut self.tabs[at]);
        let (now, is_followed) = (world.now(), world.is_running() && tab.following.0 == world.run);
        let pull =
            |world: &mut World<S>, sub| Stage::Pulling(world.share(Share::Pull { sub }).expect("it is open"));
        tab.stage = match tab.stage {
            Stage::Placing(request) if world.is_running() => {
                let Some(Response::Bytes(position)) = tab.answers.remove(&request) else { return };
                let sub = world.request("subscribe", &self.args).expect("the filter is valid").id;
                world.share(Share::Follow { sub, group: self.group.into(), position }).expect("it follows");
                tab.following = (world.run, sub);
                pull(world, sub)
            }
            Stage::Placing(_) => return,
            Stage::Delivering(request) => match tab.answers.remove(&request) {
                None => return,
                Some(_) if is_followed => pull(world, tab.following.1),
                Some(_) => Stage::Placing(tab.share(now, Share::Position { sub: SUB })),
            },
            Stage::Pulling(pending) => {
                match world.answer(pending).map(|answer| answer.expect("no pull fails")) {
                    None if is_followed => return,
                    Some(bytes @ Value::Array(_)) => {
                        let parcel = serde_json::from_value(bytes).expect("a parcel is bytes");
                        Stage::Delivering(tab.share(now, Share::Deliver { sub: SUB, parcel }))
                    }
                    _ => Stage::Placing(tab.share(now, Share::Position { sub: SUB })),
                }
            }
        };
    }

    /// Publishes among takeovers, cuts and frozen tabs, and then lets all of them recover.
    pub fn suffer(&mut self, seed: u64, publish: fn(&mut World<S>, usize)) {
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..25 {
            let (topic, tab) = (random.usize(..2), random.usize(..self.tabs.len()));
            match random.u8(..7) {
                0 => self.world.crash(random.u64(..4 * SECOND)),
                1 => _ = self.world.net.cut(""),
                2 => self.tabs[tab].frozen_until = self.world.time() + random.u64(..20 * SECOND),
                3 => (0..random.u8(..60)).for_each(|_| publish(&mut self.world, topic)),
                _ => {
                    self.world.every(random.u64(1..200), random.u64(..30), move |world| publish(world, topic))
                }
            }
            self.run_for(random.u64(..2 * SECOND));
        }
        self.run_for(120 * SECOND);
        for topic in [0, 1, 0, 1] {
            publish(&mut self.world, topic);
            self.run_for(5 * SECOND);
        }
    }

    pub fn open_sockets(&self) -> usize {
        self.world.net.dials.iter().filter(|dial| dial.released_at.is_none()).count()
    }
}
