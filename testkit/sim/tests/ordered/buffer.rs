//! What the buffer holds, and when it takes more.

use restitch_core::{Item, Offer};

use crate::support::*;

fn size(had: &Delivery) -> usize {
    let Item { id, topic, cursor, payload, .. } = &*had.item;
    [id, topic, cursor, payload].map(String::len).iter().sum()
}

fn buffered<M: Model>(world: &mut World<M>) -> [u64; 2] {
    let stats = world.stats();
    ["buffered", "bufferedBytes"].map(|name| stats[name].as_u64().unwrap())
}

/// A buffer of 16 on a socket that can pause, or cannot.
fn small(can_pause: bool, options: &Value, consume: Consume) -> (World<Jetstream>, Sub) {
    let mut world = jetstream(Wire::V1, json!({ "buffer": { "maxItems": 16 } }));
    (world.net.can_pause, world.net.frame_us) = (can_pause, 2000);
    let sub = follow(&mut world, options, consume);
    (world, sub)
}

#[test]
fn an_item_counts_with_its_text_until_all_before_it_are_settled_too() {
    let mut world = plant(&Setup::default(), json!({}));
    let sub = follow(&mut world, &json!({ "ack": "manual" }), unsettled());
    send(&mut world, 3);
    let sizes = Vec::from_iter(world.sub(sub).events().map(|had| size(had) as u64));
    settle(&mut world, sub, 1, Outcome::Ack);
    assert_eq!(buffered(&mut world), [3, sizes.iter().sum()]);
    settle(&mut world, sub, 0, Outcome::Ack);
    assert_eq!(buffered(&mut world), [1, sizes[2]]);
}

#[test]
fn a_full_buffer_gives_its_socket_up_and_a_nearly_full_one_pauses_it() {
    for (can_pause, held, is_kept) in [(false, 16, false), (true, 14, true)] {
        let (mut world, _) = small(can_pause, &json!({ "ack": "manual" }), unsettled());
        send(&mut world, 30);
        assert_eq!((buffered(&mut world)[0], world.net.dials[0].released_at.is_none()), (held, is_kept));
    }
}

#[test]
fn a_handler_that_is_behind_gets_more_once_the_buffer_is_half_free() {
    let (mut world, sub) = small(false, &json!({}), Consume::run(1).taking(SECOND));
    world.emit(0, 30);
    assert!(world.run_until(MINUTE, |world| world.net.dials.len() == 2));
    let done = world.sub(sub).events().filter(|had| had.settled.is_some()).count();
    assert_eq!(done, 9, "seven of sixteen are left");
}

#[test]
fn an_app_that_has_had_everything_and_acknowledges_in_batches_gets_more_before_then() {
    let (mut world, sub) = small(false, &json!({ "ack": "manual" }), unsettled());
    send(&mut world, 30);
    (0..2).for_each(|event| settle(&mut world, sub, event, Outcome::Ack));
    world.run_for(SECOND);
    assert_eq!(world.net.dials.len(), 1, "fourteen of sixteen is still nearly full");
    settle(&mut world, sub, 2, Outcome::Ack);
    world.run_for(SECOND);
    assert_eq!(numbers(world.sub(sub)).len(), 19);
}

#[test]
fn an_app_that_holds_over_half_gets_more_as_soon_as_it_has_had_the_rest() {
    let consume = Consume::iterate().with(|offer| match offer.item.kind {
        ItemKind::Event if number(&offer.item) >= 4 => Work { takes_ms: SECOND, outcome: None },
        _ => Work::ack_after(SECOND),
    });
    let (mut world, sub) = small(false, &json!({ "ack": "manual" }), consume);
    world.emit(0, 30);
    assert!(world.run_until(MINUTE, |world| world.net.dials.len() == 2));
    assert_eq!((numbers(world.sub(sub)).len(), world.time() / SECOND), (16, 65 + 16));
}

#[test]
fn reconnects_add_one_caught_up_to_a_stalled_buffer_and_replace_nothing_else() {
    let mut world = jetstream(Wire::V1, json!({}));
    let stalls =
        |offer: &Offer| Work::ack_after(if offer.item.kind == ItemKind::Event { 5 * MINUTE } else { 0 });
    let sub = follow(&mut world, &json!({}), Consume::run(1).with(stalls));
    send(&mut world, 2);
    for _ in 0..3 {
        world.net.cut("");
        world.run_for(MINUTE);
    }
    assert_eq!(buffered(&mut world)[0], 3);
    world.run_for(10 * MINUTE);
    assert_eq!((numbers(world.sub(sub)), world.sub(sub).deliveries.len()), (vec![0, 1], 4));
}

#[test]
fn keep_latest_replaces_a_waiting_value_even_when_the_buffer_is_full() {
    let mut world = plant(&Setup::default(), json!({ "buffer": { "maxItems": 2 } }));
    let sub = follow(&mut world, &json!({ "keep": "latest" }), Consume::run(1).taking(10 * SECOND));
    send(&mut world, 6);
    let held = buffered(&mut world);
    world.run_for(9500);
    send(&mut world, 6);
    world.run_for(MINUTE);
    assert_eq!((numbers(world.sub(sub)), world.net.dials.len()), (vec![0, 5, 11], 1));
    assert_eq!(held, [2, world.sub(sub).events().take(2).map(size).sum::<usize>() as u64]);
    assert_eq!(buffered(&mut world), [0, 0]);
}
