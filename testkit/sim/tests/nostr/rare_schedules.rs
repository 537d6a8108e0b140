//! Schedules that a long search has found, each of which once broke the promise.

use restitch_sim::nostr::schedule::{Act, Client, Dating, Habit, RelayKind, Schedule, SubKind, replay};
use restitch_sim::nostr::{Auth, Nip77, Refuses};

fn client(seed: u8) -> Client {
    Client {
        seed,
        latency_ms: 20,
        store_ms: 0,
        http_pages: false,
        searches: false,
        max_bytes: 32 << 20,
        max_items: 8192,
        max_remembered_ids: 100_000,
        clock_error_ms: 0,
    }
}

fn relay(cap: usize, habits: &[Habit]) -> RelayKind {
    RelayKind { cap, query_ms: 0, nip77: Nip77::Notices, habits: habits.to_vec() }
}

fn sub(filters: &[u8]) -> SubKind {
    let filters = filters.to_vec();
    SubKind { filters, limit: None, routes: None, padding: 0, named: false, concurrency: 0, handler_ms: 0 }
}

fn publish(count: u64) -> Act {
    Act::Publish { count, dating: Dating::Now, topic: 0, only_on: None }
}

#[test]
fn a_feed_of_more_reqs_than_the_rate_limit_takes_at_once_goes_live() {
    let habits = [Habit::RateLimit(Refuses::ByClosed), Habit::Remarks, Habit::Auth(Auth::Offers)];
    let routed = SubKind { routes: Some([3, 0, 0]), padding: 36, ..sub(&[2, 1]) };
    let schedule = Schedule {
        client: Client { max_items: 128, ..client(9) },
        relays: vec![relay(500, &habits)],
        subs: vec![SubKind { padding: 14, ..sub(&[1]) }, routed],
        history: 0,
        acts: Vec::new(),
    };
    assert_eq!(replay(&schedule), Ok(()));
}

#[test]
fn older_rows_in_a_ranked_page_do_not_show_that_a_crowded_second_was_whole() {
    let schedule = Schedule {
        client: Client { searches: true, max_bytes: 8192, max_items: 128, ..client(16) },
        relays: vec![relay(100, &[Habit::RanksSearches])],
        subs: vec![SubKind { handler_ms: 3, ..sub(&[1]) }, sub(&[1])],
        history: 8,
        acts: vec![
            (publish(1), 547),
            (publish(1), 1179),
            (publish(1), 281),
            (Act::Stream { count: 1, every_ms: 1000, topic: 0 }, 12_813),
            (publish(1), 1_064_180),
            (publish(101), 0),
        ],
    };
    assert_eq!(replay(&schedule), Ok(()));
}

#[test]
fn a_limited_load_that_is_read_again_keeps_what_followed_it_under_a_fast_clock() {
    let schedule = Schedule {
        client: Client { latency_ms: 1, http_pages: true, clock_error_ms: 40_000, ..client(0) },
        relays: vec![relay(500, &[Habit::Remarks, Habit::Auth(Auth::Parks)])],
        subs: vec![sub(&[1])],
        history: 0,
        acts: vec![
            (publish(1), 44_518),
            (Act::Subscribe(SubKind { limit: Some(20), ..sub(&[1]) }), 0),
            (Act::Stream { count: 38, every_ms: 1000, topic: 0 }, 2),
            (Act::HalfOpen { relay: 0 }, 0),
        ],
    };
    assert_eq!(replay(&schedule), Ok(()));
}
