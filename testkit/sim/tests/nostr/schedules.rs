//! Generated faults, and proof that the oracle can tell when the promise is broken.

use restitch_sim::Batch;
use restitch_sim::never_fired;
use restitch_sim::nostr::schedule::search;

use crate::support::*;

fn play_a_thousand(seed: u64) {
    let fired = search(Batch::new(seed, 1000)).unwrap_or_else(|script| panic!("{script}"));
    assert_eq!(never_fired(&fired), [] as [&str; 0]);
}

#[test]
fn a_thousand_fault_schedules_keep_the_promise() {
    play_a_thousand(0);
}

#[test]
fn another_thousand_fault_schedules_keep_the_promise() {
    play_a_thousand(1);
}

#[test]
fn the_oracle_notices_each_kind_of_breach() {
    type Breach = fn(&mut NostrWorld);
    let breaches: [(&str, Breach); 11] = [
        ("has lost", |world| {
            let read = world.read(&json!({ "kinds": [2] }));
            world.wait(read).unwrap();
            world.server.reads[0].2.kinds = Some(vec![1]);
        }),
        ("not routed to it", |world| {
            let options = json!({ "relays": { url(0): { "authors": [pubkey(2)] } } });
            world.subscribe(json!({ "filters": notes(), "options": options }), Consume::iterate());
            world.read(&json!({ "authors": [pubkey(3)] }));
            world.run_for(SECOND);
        }),
        ("lost", |world| drop(world.subs[0].deliveries.pop())),
        ("again", |world| world.subs[0].deliveries.extend_from_within(1..2)),
        ("not asked for", |world| world.subs[0].asked[0].args["filters"] = channel(1)),
        ("held 9000", |world| world.subs[0].peak_buffered.0 = 9000),
        ("cannot have seen", |world| world.subs[0].deliveries[1].redelivered = true),
        ("never ended", |world| drop(world.request("query", &json!({ "filters": notes() })))),
        ("never reached", |world| {
            world.relay(0).quirks.verdict = Verdict::Silent;
            let (pending, _) = world.write(Note::at(world.second()).kind(7));
            world.wait(pending).unwrap();
        }),
        ("avoidable gap", |world| {
            let gap = json!({ "from": world.second(), "to": world.second(), "server": url(0) }).to_string();
            let item = restitch_core::Item { kind: ItemKind::Gap, payload: gap, ..Default::default() };
            world.subs[0].deliveries.extend_from_within(..1);
            world.subs[0].deliveries.last_mut().unwrap().item = item.into();
        }),
        ("stuck", |world| {
            world.net.cut("");
            world.run_for(1);
        }),
    ];
    for (words, breach) in breaches {
        let (mut world, _) = settled(json!({}));
        world.chat(3);
        assert_eq!(judge(&world), Ok(()));
        breach(&mut world);
        assert!(judge(&world).is_err_and(|fault| fault.contains(words)), "{words}");
    }
}
