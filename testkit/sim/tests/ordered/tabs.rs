//! Tabs that share sockets, through takeovers, cuts and freezes.

use crate::support::*;

const SEEDS: u64 = 30;

fn options(seed: u64) -> Value {
    let max_items = if seed.is_multiple_of(2) { 32 } else { 8192 };
    json!({ "role": "hub", "buffer": { "maxItems": max_items }, "retry": { "maxDelayMs": 2000 } })
}

/// Three tabs join one by one. Each must have every event since then, once and in its topic's order.
fn check<M: Model>(world: World<M>, seed: u64, sockets: usize, what: &str) {
    let args = world.server.subscriptions().remove(0);
    let (mut tabs, mut firsts) = (Tabs::new(world, args, "all"), Vec::new());
    for _ in 0..3 {
        tabs.open();
        tabs.run_for(15 * SECOND);
        firsts.push(tabs.world.emit(0, 1)[0]);
        tabs.world.emit(1, 1);
        tabs.run_for(5 * SECOND);
    }
    assert_eq!(tabs.open_sockets(), sockets, "{what}, seed {seed}, at the start");
    tabs.suffer(seed, |world, topic| _ = world.emit(topic, 1));

    let topics = &tabs.world.server.history().topics;
    for (tab, first) in tabs.tabs.iter().zip(firsts) {
        for topic in 0..2 {
            let got: Vec<_> = tab.of(ItemKind::Event).map(number).filter(|it| topics[*it] == topic).collect();
            let from = got.first().map_or(first, |got| first.min(*got));
            let published: Vec<_> = (from..topics.len()).filter(|event| topics[*event] == topic).collect();
            assert_eq!(got, published, "{what}, seed {seed}");
        }
        assert_eq!(tab.of(ItemKind::Gap).next(), None, "{what}, seed {seed}");
        assert!(tab.items.iter().all(|item| !item.redelivered), "{what}, seed {seed}");
        assert!(tab.of(ItemKind::CaughtUp).count() > 0);
    }
    assert_eq!(tabs.open_sockets(), sockets, "{what}, seed {seed}, at the end");
}

#[test]
fn jetstream_tabs_have_each_event_once_and_come_back_to_one_socket() {
    for (wire, seed) in WIRES.into_iter().flat_map(|wire| (0..SEEDS).map(move |seed| (wire, seed))) {
        check(jetstream(wire, options(seed)), seed, 1, &format!("{wire:?}"));
    }
}

#[test]
fn custom_tabs_have_each_event_once_and_come_back_to_one_set_of_sockets() {
    for cursors in [Cursors::Sequence, Cursors::Number, Cursors::Time, Cursors::Opaque] {
        for seed in 0..SEEDS {
            let setup = Setup { cursors, in_url: seed % 4 >= 2, has_ids: seed % 3 == 0, ..Setup::default() };
            let sockets = if setup.in_url { TOPICS.len() } else { 1 };
            check(plant(&setup, options(seed)), seed, sockets, &format!("{setup:?}"));
        }
    }
}
