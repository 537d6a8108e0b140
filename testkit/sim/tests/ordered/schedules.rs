//! Generated faults, and proof that the oracle can tell when the promise is broken.

use crate::support::*;
use restitch_sim::Batch;

fn play_two_thousand<M: Model>() {
    let fired = search::<M>(Batch::new(0, 2000)).unwrap_or_else(|script| panic!("{script}"));
    assert_eq!(never_fired(&fired), [] as [&str; 0]);
}

#[test]
fn two_thousand_jetstream_schedules_keep_the_promise() {
    play_two_thousand::<Jetstream>();
}

#[test]
fn two_thousand_custom_schedules_keep_the_promise() {
    play_two_thousand::<Plant>();
}

#[test]
fn two_thousand_schedules_on_nine_wires_keep_the_promise() {
    play_two_thousand::<wires::Broker>();
}

#[test]
fn nine_wires_survive_a_crash_at_every_commit() {
    assert!(crash_at_every_commit::<wires::Broker>(0, 25).unwrap() > 200);
}

#[test]
fn jetstream_survives_a_crash_at_every_commit() {
    assert!(crash_at_every_commit::<Jetstream>(0, 25).unwrap() > 200);
}

#[test]
fn a_custom_protocol_survives_a_crash_at_every_commit() {
    assert!(crash_at_every_commit::<Plant>(0, 25).unwrap() > 200);
}

#[test]
fn the_oracle_notices_each_kind_of_breach() {
    type Breach = fn(&mut Subscriber);
    let breaches: [(&str, Breach); 8] = [
        ("lost in silence", |sub| drop(sub.deliveries.pop())),
        ("again without the flag", |sub| sub.deliveries.extend_from_within(1..2)),
        ("not asked for", |sub| sub.args["filter"]["collections"] = json!([])),
        ("overtook", |sub| sub.deliveries.swap(1, 2)),
        ("held 9000", |sub| sub.peak_buffered.0 = 9000),
        ("40000000 bytes", |sub| sub.peak_buffered.1 = 40_000_000),
        ("cannot have seen", |sub| sub.deliveries[1].redelivered = true),
        ("nothing called for", |sub| {
            let payload = json!({ "reason": "cursorTooOld" }).to_string();
            let gap = restitch_core::Item { kind: ItemKind::Gap, payload, ..Default::default() };
            sub.deliveries[0].item = gap.into();
        }),
    ];
    for (words, breach) in breaches {
        let mut world = jetstream(Wire::V1, json!({}));
        follow(&mut world, &json!({}), Consume::run(1));
        send(&mut world, 3);
        assert_eq!(judge(&world), Ok(()));
        breach(&mut world.subs[0]);
        assert!(judge(&world).is_err_and(|fault| fault.contains(words)), "{words}");
    }
}
