//! Tabs that share sockets, through takeovers, cuts and freezes.

use crate::support::*;

#[test]
fn each_tab_has_its_first_load_and_then_each_event_once() {
    for seed in 0..16_u64 {
        let max_items = if seed.is_multiple_of(2) { 32 } else { 8192 };
        let options =
            json!({ "role": "hub", "buffer": { "maxItems": max_items }, "retry": { "maxDelayMs": 2000 } });
        let mut tabs = Tabs::new(client(options), json!({ "filters": notes() }), "");
        for _ in 0..3 {
            tabs.world.publish_now();
            tabs.open();
            tabs.run_for(SECOND);
        }
        tabs.suffer(seed, |world, _| drop(world.publish_now()));

        let published =
            tabs.world.call("query", &json!({ "filters": notes(), "options": { "limit": 5000 } })).unwrap();
        let mut published: Vec<_> =
            published["events"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap()).collect();
        published.sort_unstable();
        for tab in &tabs.tabs {
            let mut got: Vec<_> = tab.of(ItemKind::Event).map(|item| item.id.as_str()).collect();
            got.sort_unstable();
            assert!(got.len() > 3 && published == got, "seed {seed}: {} of {}", got.len(), published.len());
            assert_eq!(tab.of(ItemKind::Gap).next(), None, "seed {seed}");
            assert!(tab.items.iter().all(|item| !item.redelivered), "seed {seed}");
        }
        assert_eq!(tabs.open_sockets(), 1);
    }
}
