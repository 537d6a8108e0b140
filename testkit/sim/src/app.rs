//! The app: it steps, takes and settles as a binding does, and records what it was given.

use std::collections::HashMap;
use std::sync::Arc;

use restitch_core::{Error, Item, ItemKind, Offer, Outcome, Step, SubId, Token};
use serde_json::{Value, json};

use crate::network::Server;
use crate::world::{Pending, Task, World};

/// A subscription of the model app. It stays valid when the process restarts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sub(pub usize);

/// What the app does with one item.
pub struct Work {
    pub takes_ms: u64,
    /// `None` leaves the item unsettled, for [`World::settle`].
    pub outcome: Option<Outcome>,
}

impl Work {
    pub fn ack_after(takes_ms: u64) -> Self {
        Self { takes_ms, outcome: Some(Outcome::Ack) }
    }
}

pub type Handler = Box<dyn FnMut(&Offer) -> Work>;

/// How the app consumes a subscription.
pub struct Consume {
    /// The options of the `consume` call.
    pub options: Value,
    pub handler: Handler,
    /// The key within which `run` keeps order.
    pub key: Option<fn(&Item) -> String>,
}

impl Consume {
    /// A `for await` loop. Its outcomes count only under `ack: "manual"`.
    pub fn iterate() -> Self {
        Self { options: json!({}), handler: Box::new(|_| Work::ack_after(0)), key: None }
    }

    pub fn run(concurrency: usize) -> Self {
        Self { options: json!({ "run": true, "concurrency": concurrency }), ..Self::iterate() }
    }

    /// Each item takes this long.
    pub fn taking(self, takes_ms: u64) -> Self {
        self.with(move |_| Work::ack_after(takes_ms))
    }

    pub fn with(self, handler: impl FnMut(&Offer) -> Work + 'static) -> Self {
        Self { handler: Box::new(handler), ..self }
    }

    pub fn option(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.options[name] = value.into();
        self
    }
}

/// One item that the app was given.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub at: u64,
    /// How many restarts came before it.
    pub run: u32,
    pub item: Arc<Item>,
    pub redelivered: bool,
    pub attempt: u32,
    /// When the app finished with it, and how.
    pub settled: Option<(u64, Outcome)>,
    offer: Offer,
}

impl Delivery {
    pub fn payload(&self) -> Value {
        serde_json::from_str(&self.item.payload).expect("payloads are JSON")
    }

    pub fn checkpoint(&self) -> String {
        self.offer.checkpoint()
    }

    pub fn is_acknowledged(&self) -> bool {
        matches!(self.settled, Some((_, Outcome::Ack)))
    }
}

/// What the app asked for, when it subscribed or updated.
pub struct Asked {
    pub at: u64,
    pub run: u32,
    /// The device's time then.
    pub wall_ms: u64,
    pub args: Value,
}

pub struct Subscriber {
    /// The engine's name for it in this run.
    pub id: SubId,
    /// The arguments of `subscribe`, used again after a restart.
    pub args: Value,
    pub asked: Vec<Asked>,
    pub consume: Consume,
    pub deliveries: Vec<Delivery>,
    pub failure: Option<Error>,
    /// The consumer was told that the stream is over.
    pub ended: bool,
    /// The most items and bytes that `stats()` was seen to hold.
    pub peak_buffered: (u64, u64),
    pub peak_ids: u64,
    pub(crate) wanted: bool,
    request: &'static str,
    held: HashMap<Token, Offer>,
    /// A loop's body is running, so it asks for nothing.
    busy: bool,
}

impl Subscriber {
    pub fn of_kind(&self, kind: ItemKind) -> impl DoubleEndedIterator<Item = &Delivery> {
        self.deliveries.iter().filter(move |delivery| delivery.item.kind == kind)
    }

    pub fn events(&self) -> impl DoubleEndedIterator<Item = &Delivery> {
        self.of_kind(ItemKind::Event)
    }

    /// The id of each event, in order and with any repeats.
    pub fn ids(&self) -> Vec<&str> {
        self.events().map(|delivery| &*delivery.item.id).collect()
    }

    pub fn gaps(&self) -> Vec<Value> {
        self.of_kind(ItemKind::Gap).map(Delivery::payload).collect()
    }

    fn is_run(&self) -> bool {
        self.consume.options["run"] == true
    }
}

impl<S: Server> World<S> {
    /// Subscribes and consumes, now and after every restart.
    pub fn subscribe(&mut self, args: Value, consume: Consume) -> Sub {
        self.try_subscribe(args, consume).expect("the subscription is accepted")
    }

    pub fn try_subscribe(&mut self, args: Value, consume: Consume) -> Result<Sub, Error> {
        self.add_subscriber("subscribe", args, consume)
    }

    /// Consumes the results of writes, now and after every restart.
    pub fn results(&mut self, options: &Value, consume: Consume) -> Sub {
        self.add_subscriber("results", json!({ "options": options }), consume).expect("results open")
    }

    fn add_subscriber(&mut self, request: &'static str, args: Value, consume: Consume) -> Result<Sub, Error> {
        let sub = Sub(self.subs.len());
        self.subs.push(Subscriber {
            id: 0,
            args,
            asked: Vec::new(),
            consume,
            deliveries: Vec::new(),
            failure: None,
            ended: false,
            peak_buffered: (0, 0),
            peak_ids: 0,
            wanted: true,
            request,
            held: HashMap::new(),
            busy: false,
        });
        if self.is_running() {
            self.attach(sub).inspect_err(|_| self.subs[sub.0].wanted = false)?;
        }
        Ok(sub)
    }

    pub(crate) fn attach(&mut self, sub: Sub) -> Result<(), Error> {
        let app = &mut self.subs[sub.0];
        (app.busy, app.ended, app.failure) = (false, false, None);
        app.held.clear();
        let (request, args, options) = (app.request, app.args.clone(), app.consume.options.clone());
        let opened = self.request(request, &args)?;
        self.subs[sub.0].id = if request == "results" { 0 } else { opened.id };
        self.request_on(sub, "consume", json!({ "options": options }))?;
        self.note_asked(sub);
        self.schedule(0, Task::Step(sub));
        Ok(())
    }

    fn note_asked(&mut self, sub: Sub) {
        let (at, run, wall_ms) = (self.time(), self.run, self.now().wall_ms);
        let app = &mut self.subs[sub.0];
        app.asked.push(Asked { at, run, wall_ms, args: app.args.clone() });
    }

    /// Changes the filter, which `subscribe` took under this name, for this run and later ones.
    pub fn update(&mut self, sub: Sub, name: &str, filter: Value) {
        self.request_on(sub, "update", json!({ name: filter })).expect("the update is accepted");
        self.subs[sub.0].args[name] = filter;
        self.note_asked(sub);
    }

    /// Gives a Nostr subscription other relays or routes, for this run and later ones.
    pub fn reroute(&mut self, sub: Sub, relays: Value) {
        let args = json!({ "filters": self.sub(sub).args["filters"], "options": { "relays": relays } });
        self.request_on(sub, "reroute", args).expect("the routes are accepted");
        self.subs[sub.0].args["options"]["relays"] = relays;
        self.note_asked(sub);
    }

    pub fn sub(&self, sub: Sub) -> &Subscriber {
        &self.subs[sub.0]
    }

    /// Makes a call that names the subscription, such as `update` or `caughtUp`.
    pub fn request_on(&mut self, sub: Sub, name: &str, mut args: Value) -> Result<Pending, Error> {
        args["sub"] = self.subs[sub.0].id.into();
        self.request(name, &args)
    }

    pub fn unsubscribe(&mut self, sub: Sub) -> Pending {
        self.subs[sub.0].wanted = false;
        self.request_on(sub, "unsubscribe", json!({})).expect("unsubscribing never fails at once")
    }

    pub fn sub_stats(&mut self, sub: Sub) -> Value {
        let stats = self.request_on(sub, "stats", json!({})).expect("the subscription is open");
        self.value(stats)
    }

    /// Settles the delivery at this position of [`Subscriber::deliveries`].
    pub fn settle(&mut self, sub: Sub, position: usize, outcome: Outcome) {
        let (now, time, app) = (self.now(), self.net.time(), &mut self.subs[sub.0]);
        if let Some(engine) = &mut self.engine {
            engine.settle(now, app.id, app.deliveries[position].offer.token, &outcome);
            app.deliveries[position].settled = Some((time, outcome));
            self.drain();
            self.schedule(0, Task::Step(sub));
        }
    }

    pub(crate) fn finish_work(&mut self, sub: Sub, position: usize, outcome: Option<Outcome>) {
        self.subs[sub.0].busy = false;
        let (time, app) = (self.net.time(), &mut self.subs[sub.0]);
        match outcome {
            Some(outcome) if app.is_run() || app.args["options"]["ack"] == "manual" => {
                return self.settle(sub, position, outcome);
            }
            Some(_) => app.deliveries[position].settled = Some((time, Outcome::Ack)),
            None => {}
        }
        self.schedule(0, Task::Step(sub));
    }

    pub(crate) fn step_consumer(&mut self, sub: Sub) {
        let now = self.now();
        while let (Some(engine), app) = (&mut self.engine, &mut self.subs[sub.0])
            && !app.busy
            && !app.ended
        {
            match engine.step(now, app.id) {
                Step::Wait => break,
                Step::Yield => {}
                Step::Forget => app.held.clear(),
                Step::Done => app.ended = true,
                Step::Failed(error) => (app.ended, app.failure) = (true, Some(error)),
                Step::Take => {
                    for offer in engine.take(app.id) {
                        if let Some(key) = app.consume.key.filter(|_| offer.item.kind == ItemKind::Event) {
                            engine.set_key(app.id, offer.token, &key(&offer.item));
                        }
                        app.held.insert(offer.token, offer);
                    }
                }
                Step::Start(token) => self.start_work(sub, token),
            }
            self.count_step();
            self.drain();
        }
        self.drain();
    }

    fn start_work(&mut self, sub: Sub, token: Token) {
        let app = &mut self.subs[sub.0];
        let offer = app.held.remove(&token).expect("only an item that was taken is started");
        let work = (app.consume.handler)(&offer);
        app.busy = !app.is_run();
        app.deliveries.push(Delivery {
            at: self.net.time(),
            run: self.run,
            redelivered: offer.redelivered(),
            attempt: offer.attempt,
            settled: None,
            item: offer.item.clone(),
            offer,
        });
        let position = app.deliveries.len() - 1;
        if position.is_multiple_of(16) {
            self.sample_buffer(sub);
        }
        self.schedule(work.takes_ms, Task::Finish(sub, position, work.outcome));
    }

    /// Notes what each subscription holds now.
    pub fn sample_memory(&mut self) {
        (0..self.subs.len()).for_each(|sub| self.sample_buffer(Sub(sub)));
    }

    fn sample_buffer(&mut self, sub: Sub) {
        let Some(Ok(stats)) = self.is_running().then(|| self.request_on(sub, "stats", json!({}))) else {
            return;
        };
        let stats = self.value(stats);
        let read = |name| stats[name].as_u64().expect("stats hold the buffer's depth");
        self.subs[sub.0].peak_ids = self.subs[sub.0].peak_ids.max(read("rememberedIds"));
        let peak = &mut self.subs[sub.0].peak_buffered;
        *peak = (peak.0.max(read("buffered")), peak.1.max(read("bufferedBytes")));
    }
}
