//! A protocol that the engine has never heard of gets redials, flow control and storage from it.

use std::collections::BTreeSet;

use restitch_core::protocol::Custom;
use restitch_core::{Close, ConnectOptions, Error, Now, Request, SubscribeOptions, Target};

use crate::lines::Lines;
use crate::support::*;

/// It has every line from `oldest` to `newest`.
#[derive(Default)]
struct Log {
    oldest: u64,
    newest: u64,
    readers: BTreeSet<Socket>,
}

impl Server for Log {
    fn accept(&mut self, _net: &mut Network, _socket: Socket, _target: &Target) -> Result<(), Close> {
        Ok(())
    }

    fn receive(&mut self, net: &mut Network, socket: Socket, text: &str) {
        let from: u64 = text.strip_prefix("FROM news ").unwrap().parse().unwrap();
        if from < self.oldest {
            net.send(socket, format!("GONE {}", self.oldest));
        }
        (from.max(self.oldest)..=self.newest)
            .for_each(|number| net.send(socket, format!("LINE {number} text {number}")));
        net.send(socket, "LIVE".to_owned());
        self.readers.insert(socket);
    }

    fn disconnect(&mut self, _net: &mut Network, socket: Socket) {
        self.readers.remove(&socket);
    }
}

fn connect(now: Now, seed: u64, _options: &str) -> Result<Engine, Error> {
    let mut options = ConnectOptions::default();
    options.buffer.max_items = Some(16);
    let engine = restitch_core::Engine::new::<Lines>(now, seed, &options, "wss://lines.test".into())?;
    Ok(Engine::new(engine, |engine, now, id, name, args| {
        if name == "subscribe" {
            let options = SubscribeOptions { name: Some("reader".into()), ..SubscribeOptions::default() };
            return engine.request::<Lines>(
                now,
                id,
                Request::Subscribe { filter: "news".into(), options, own: () },
            );
        }
        // The other requests are the same in every protocol, so any protocol's reader will do.
        restitch_bridge::perform::<Custom, _>(name, args, |request| match request {
            Request::Client(request) => engine.request::<Lines>(now, id, request.into()),
            _ => panic!("{name} is not the engine's own"),
        })
    }))
}

fn reading(consume: Consume) -> (World<Log>, Sub) {
    let mut world = World::new(connect, json!({}), Log::default(), 1);
    let sub = world.subscribe(json!({}), consume);
    world.run_for(SECOND);
    (world, sub)
}

fn write(world: &mut World<Log>, count: u64) {
    for _ in 0..count {
        world.server.newest += 1;
        let line = format!("LINE {0} text {0}", world.server.newest);
        world.server.readers.iter().for_each(|socket| world.net.send(*socket, line.clone()));
    }
}

fn numbers(world: &World<Log>, sub: Sub) -> Vec<u64> {
    world.sub(sub).events().map(|delivery| delivery.item.id.parse().unwrap()).collect()
}

#[test]
fn every_line_arrives_once_across_cuts_and_a_slow_handler() {
    let (mut world, sub) = reading(Consume::run(1).taking(40));
    world.every(100, 100, |world| write(world, 5));
    world.every(1500, 5, |world| _ = world.net.cut(""));
    world.run_for(5 * MINUTE);
    assert_eq!(numbers(&world, sub), (1..=500).collect::<Vec<_>>());
    assert!(world.net.dials.len() > 5 && world.sub(sub).peak_buffered.0 <= 18);
}

#[test]
fn a_restart_goes_on_from_the_store_and_is_told_what_the_server_has_dropped() {
    let (mut world, sub) = reading(Consume::run(1));
    write(&mut world, 10);
    world.run_for(10 * SECOND);
    world.crash(SECOND);
    (world.server.oldest, world.server.newest) = (15, 20);
    world.run_for(10 * SECOND);
    assert_eq!(numbers(&world, sub), (1..=10).chain(15..=20).collect::<Vec<_>>());
    let gaps = world.sub(sub).deliveries.iter().filter(|delivery| delivery.item.kind == ItemKind::Gap);
    let ranges: Vec<_> =
        gaps.map(Delivery::payload).map(|gap| (gap["from"].clone(), gap["to"].clone())).collect();
    assert_eq!(ranges, [(json!(11), json!(14))]);
}
