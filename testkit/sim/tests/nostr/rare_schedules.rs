//! Schedules that a long search has found, each of which once broke the promise.

use restitch_core::Signal;
use restitch_sim::nostr::schedule::{Act, Client, Dating, Habit, RelayKind, Schedule, SubKind, replay};
use restitch_sim::nostr::{Auth, Mishap, Nip77, Purpose, Refuses};
use restitch_sim::{Monotonic, Reach};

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

#[test]
fn a_filter_that_comes_back_after_a_crash_is_flagged_under_a_slow_clock() {
    let padded = || SubKind { padding: 14, ..sub(&[1]) };
    let schedule = Schedule {
        client: Client { store_ms: 300, max_bytes: 8192, clock_error_ms: -3_600_000, ..client(5) },
        relays: vec![RelayKind { query_ms: 400, ..relay(500, &[]) }],
        subs: vec![SubKind { named: true, ..sub(&[1]) }, padded(), SubKind { concurrency: 4, ..padded() }],
        history: 81,
        acts: vec![
            (publish(1), 2946),
            (Act::CrashAtCommit { after_writing: false }, 0),
            (Act::Stream { count: 1, every_ms: 15, topic: 0 }, 16),
            (Act::Update { sub: 3, topics: 2 }, 1751),
            (Act::Update { sub: 1, topics: 1 }, 1769),
            (Act::Update { sub: 0, topics: 1 }, 0),
        ],
    };
    assert_eq!(replay(&schedule), Ok(()));
}

#[test]
fn live_events_past_a_pages_limit_do_not_end_a_crowded_second() {
    let schedule = Schedule {
        client: Client { max_bytes: 8192, max_items: 24, ..client(42) },
        relays: vec![RelayKind { query_ms: 400, ..relay(500, &[]) }],
        subs: vec![SubKind { padding: 14, concurrency: 1, handler_ms: 200, ..sub(&[1]) }],
        history: 1,
        acts: vec![
            (Act::Publish { count: 13, dating: Dating::Ahead(4), topic: 0, only_on: None }, 62),
            (Act::Stream { count: 35, every_ms: 100, topic: 0 }, 80),
            (Act::Queries(vec![(1, 70)]), 0),
        ],
    };
    assert_eq!(replay(&schedule), Ok(()));
}

#[test]
fn a_shared_feed_is_cut_as_finely_as_any_member_has_needed() {
    let strict = [Habit::Auth(Auth::Offers), Habit::ClosesIdlers, Habit::ShortLists(Refuses::ByClosed)];
    let padded = || SubKind { padding: 36, ..sub(&[1]) };
    let schedule = Schedule {
        client: Client { store_ms: 300, ..client(227) },
        relays: vec![relay(500, &strict), relay(50, &[]), RelayKind { query_ms: 5, ..relay(50, &[]) }],
        subs: vec![padded(), SubKind { named: true, ..padded() }],
        history: 89,
        acts: vec![
            (publish(1), 13_400),
            (Act::CrashAtCommit { after_writing: false }, 0),
            (Act::Write { bytes: 10 }, 1684),
            (publish(1), 357),
            (publish(1), 52),
            (Act::Cut { relay: 0 }, 0),
        ],
    };
    assert_eq!(replay(&schedule), Ok(()));
}

#[test]
fn a_search_whose_small_page_looks_ordered_and_whose_large_one_does_not_comes_to_an_end() {
    use Habit::{FewSubscriptions, HidesRows, RanksSearches, RateLimit, Remarks, SharesCap, ShortMessages};
    let slow = |cap, nip77, habits: &[Habit]| RelayKind { query_ms: 400, nip77, ..relay(cap, habits) };
    let ranking = [SharesCap, Remarks, RateLimit(Refuses::ByNotice), HidesRows, RanksSearches];
    let small =
        [FewSubscriptions(Refuses::ByNotice), SharesCap, Habit::Auth(Auth::Offers), ShortMessages(1006)];
    let schedule = Schedule {
        client: Client { latency_ms: 150, store_ms: 5, searches: true, max_items: 24, ..client(57) },
        relays: vec![
            slow(50, Nip77::Errs, &[]),
            slow(50, Nip77::Notices, &ranking),
            slow(500, Nip77::Supported, &small),
        ],
        subs: vec![
            SubKind { routes: Some([5, 7, 6]), padding: 14, named: true, concurrency: 4, ..sub(&[2, 1]) },
            SubKind { named: true, handler_ms: 200, ..sub(&[2]) },
        ],
        history: 1,
        acts: vec![
            (Act::LateTimers { ms: 17_198 }, 16_613),
            (Act::LateTimers { ms: 247_391 }, 256),
            (Act::FailWrites { relay: 2, count: 1 }, 175),
            (Act::Stream { count: 38, every_ms: 15, topic: 0 }, 237),
            (Act::Spoil { relay: 0, purpose: Purpose::Live, count: 2, mishap: Mishap::Ignore }, 366_314),
        ],
    };
    assert_eq!(replay(&schedule), Ok(()));
}

#[test]
fn an_event_that_is_dated_ahead_does_not_hide_a_fast_clock() {
    for limit in [0, 1] {
        let schedule = Schedule {
            client: Client { clock_error_ms: 40_000, ..client(26) },
            relays: vec![relay(500, &[])],
            subs: vec![SubKind { limit: Some(limit), ..sub(&[1]) }],
            history: 0,
            acts: vec![
                (Act::Publish { count: 1, dating: Dating::Ahead(31), topic: 0, only_on: None }, 0),
                (Act::Stream { count: 31, every_ms: 1000, topic: 0 }, 0),
                (publish(1), 6025),
                (Act::Close { relay: 0, code: 1000 }, 0),
            ],
        };
        assert_eq!(replay(&schedule), Ok(()), "with a limit of {limit}");
    }
}

#[test]
fn a_live_event_in_a_ranked_page_does_not_hide_its_cap() {
    let schedule = Schedule {
        client: Client { latency_ms: 1, searches: true, ..client(68) },
        relays: vec![RelayKind { query_ms: 400, ..relay(50, &[Habit::RanksSearches]) }],
        subs: vec![sub(&[1])],
        history: 52,
        acts: vec![
            (Act::Stream { count: 27, every_ms: 1000, topic: 0 }, 23),
            (Act::Signal(Signal::Offline), 0),
            (Act::Outage { relay: 0, reach: Reach::Reset, ms: 778 }, 0),
            (publish(1), 0),
        ],
    };
    assert_eq!(replay(&schedule), Ok(()));
}

fn alone(relay: RelayKind, subs: Vec<SubKind>, acts: Vec<(Act, u64)>) -> Schedule {
    Schedule { client: client(0), relays: vec![relay], subs, history: 0, acts }
}

#[test]
fn a_feed_that_takes_every_slot_of_a_limit_learnt_later_is_planned_again() {
    let subs = vec![
        SubKind { routes: Some([0, 0, 0]), padding: 36, ..sub(&[1]) },
        SubKind { padding: 36, ..sub(&[1, 2]) },
    ];
    let acts = vec![(Act::Outage { relay: 0, reach: Reach::Reset, ms: 6166 }, 0)];
    let schedule = alone(relay(500, &[Habit::FewSubscriptions(Refuses::ByClosed)]), subs, acts);
    assert_eq!(replay(&Schedule { client: client(34), history: 43, ..schedule }), Ok(()));
}

#[test]
fn a_write_that_ends_each_connection_just_after_auth_is_set_aside() {
    let habits = [Habit::Auth(Auth::Closes), Habit::ShortMessages(1006)];
    let acts = vec![(Act::Write { bytes: 10 }, 0), (Act::Write { bytes: 20_000 }, 0), (publish(1), 0)];
    let schedule = alone(relay(500, &habits), vec![sub(&[1]), sub(&[3])], acts);
    for seed in 0..8 {
        assert_eq!(replay(&Schedule { client: client(seed), ..schedule.clone() }), Ok(()));
    }
}

#[test]
fn a_first_load_whose_event_is_dated_ahead_of_a_fast_clock_leaves_no_hole() {
    let acts = vec![
        (Act::Publish { count: 1, dating: Dating::Ahead(74), topic: 0, only_on: None }, 0),
        (Act::Stream { count: 1, every_ms: 20_000, topic: 0 }, 0),
        (publish(1), 954),
        (Act::HalfOpen { relay: 0 }, 0),
    ];
    let schedule = alone(relay(500, &[]), vec![SubKind { limit: Some(1), ..sub(&[1]) }], acts);
    assert_eq!(
        replay(&Schedule { client: Client { clock_error_ms: 40_000, ..client(71) }, ..schedule }),
        Ok(())
    );
}

#[test]
fn auth_does_not_repeat_a_first_load_that_only_a_notice_put_in_doubt() {
    let habits = [Habit::Remarks, Habit::FewSubscriptions(Refuses::ByClosed), Habit::Auth(Auth::Closes)];
    let acts = vec![
        (Act::Close { relay: 0, code: 1000 }, 0),
        (Act::Subscribe(SubKind { limit: Some(20), ..sub(&[1]) }), 1686),
        (Act::Stream { count: 21, every_ms: 20_000, topic: 0 }, 1119),
        (Act::Sleep { ms: 418_592, monotonic: Monotonic::Running }, 0),
    ];
    let subs = vec![SubKind { padding: 14, ..sub(&[1]) }, sub(&[1])];
    let schedule = alone(RelayKind { query_ms: 5, ..relay(500, &habits) }, subs, acts);
    assert_eq!(
        replay(&Schedule { client: Client { clock_error_ms: 7_200_000, ..client(78) }, ..schedule }),
        Ok(())
    );
}

#[test]
fn a_fallback_does_not_count_one_filters_old_rows_as_anothers_first_load() {
    let acts = vec![(Act::Spoil { relay: 0, purpose: Purpose::Live, count: 1, mishap: Mishap::NoEose }, 22)];
    let schedule =
        alone(relay(500, &[Habit::HidesRows]), vec![SubKind { limit: Some(70), ..sub(&[7, 2]) }], acts);
    assert_eq!(
        replay(&Schedule { client: Client { latency_ms: 1, ..client(0) }, history: 73, ..schedule }),
        Ok(())
    );
}

#[test]
fn a_fallback_counts_the_rows_that_it_shows_at_once_against_the_limit() {
    let acts = vec![(Act::Spoil { relay: 0, purpose: Purpose::Page, count: 1, mishap: Mishap::Ignore }, 615)];
    let subs = vec![SubKind { limit: Some(1), padding: 14, ..sub(&[5]) }];
    let schedule = alone(relay(500, &[Habit::ShortLists(Refuses::ByClosed)]), subs, acts);
    let client = Client { clock_error_ms: -40_000, ..client(200) };
    assert_eq!(replay(&Schedule { client, history: 3, ..schedule }), Ok(()));
}

#[test]
fn a_ranked_page_is_no_larger_than_dedupe_can_hold() {
    let acts = vec![
        (publish(108), 55),
        (Act::Stream { count: 38, every_ms: 1000, topic: 0 }, 2671),
        (publish(51), 0),
    ];
    let subs = vec![SubKind { concurrency: 1, handler_ms: 200, ..sub(&[1]) }];
    let schedule = alone(relay(500, &[Habit::RanksSearches]), subs, acts);
    let client = Client { searches: true, max_bytes: 8192, max_remembered_ids: 256, ..client(141) };
    assert_eq!(replay(&Schedule { client, history: 400, ..schedule }), Ok(()));
}

#[test]
fn an_audit_is_late_once_the_rows_that_flow_are_a_later_requests() {
    let subs =
        [(vec![3, 1], Some([0, 0, 0]), 4), (vec![1, 3], None, 0)].map(|(filters, routes, concurrency)| {
            SubKind { routes, concurrency, handler_ms: 200, ..sub(&filters) }
        });
    let acts = vec![
        (Act::FailCommit, 200),
        (Act::Stream { count: 53, every_ms: 100, topic: 0 }, 0),
        (Act::Stream { count: 6, every_ms: 1000, topic: 0 }, 0),
    ];
    let relay = RelayKind {
        query_ms: 400,
        nip77: Nip77::Silent,
        ..relay(500, &[Habit::FewSubscriptions(Refuses::ByClosed)])
    };
    let client = Client { max_items: 24, ..client(240) };
    assert_eq!(replay(&Schedule { client, history: 136, ..alone(relay, subs.into(), acts) }), Ok(()));
}

#[test]
fn live_events_bring_what_an_outage_left_below_an_origin_that_was_dated_ahead() {
    let acts = vec![
        (Act::Publish { count: 1, dating: Dating::Ahead(4), topic: 0, only_on: None }, 2850),
        (Act::Close { relay: 0, code: 1000 }, 149),
        (publish(1), 0),
    ];
    let schedule = alone(relay(500, &[]), vec![SubKind { limit: Some(0), ..sub(&[1]) }], acts);
    assert_eq!(
        replay(&Schedule { client: Client { clock_error_ms: 40_000, ..client(0) }, ..schedule }),
        Ok(())
    );
}

#[test]
fn authors_who_join_a_route_before_its_first_load_share_that_load() {
    let acts = vec![
        (publish(1), 0),
        (Act::Stream { count: 11, every_ms: 100, topic: 0 }, 600),
        (Act::Reroute { sub: 0, routes: [3, 0, 0] }, 0),
        (Act::CrashAtCommit { after_writing: true }, 0),
    ];
    let routed = SubKind { limit: Some(1), routes: Some([1, 0, 0]), named: true, ..sub(&[1]) };
    let schedule = alone(relay(500, &[]), vec![routed], acts);
    assert_eq!(replay(&Schedule { client: Client { store_ms: 300, ..client(0) }, ..schedule }), Ok(()));
}

#[test]
fn a_ranked_page_that_lies_within_one_second_does_not_hide_a_newer_event() {
    let acts = vec![(Act::Pause { ms: 9000 }, 100), (publish(120), 5000), (publish(1), 0)];
    let schedule = alone(relay(50, &[Habit::RanksSearches]), vec![sub(&[1])], acts);
    for seed in 0..8 {
        assert_eq!(
            replay(&Schedule { client: Client { searches: true, ..client(seed) }, ..schedule.clone() }),
            Ok(())
        );
    }
}

#[test]
fn a_second_with_more_events_than_dedupe_holds_comes_to_an_end() {
    let subs = vec![SubKind { concurrency: 1, handler_ms: 3, ..sub(&[1]) }];
    let schedule = alone(relay(500, &[]), subs, vec![(publish(346), 0)]);
    let client = Client { max_items: 24, max_remembered_ids: 256, ..client(0) };
    assert_eq!(replay(&Schedule { client, ..schedule }), Ok(()));
}

#[test]
fn an_update_is_stored_before_the_app_hears_that_it_has_caught_up() {
    let acts = vec![
        (publish(1), 53_629),
        (Act::Reroute { sub: 0, routes: [2, 0, 0] }, 234),
        (Act::Sleep { ms: 52_985, monotonic: Monotonic::Running }, 12_837),
        (Act::Stream { count: 21, every_ms: 1000, topic: 0 }, 0),
        (Act::Crash, 0),
    ];
    let routed = SubKind { limit: Some(1), routes: Some([1, 0, 0]), named: true, ..sub(&[1]) };
    let schedule = alone(relay(500, &[]), vec![routed], acts);
    assert_eq!(replay(&Schedule { client: Client { store_ms: 300, ..client(0) }, ..schedule }), Ok(()));
}

#[test]
fn a_damaged_frame_in_a_small_page_does_not_make_its_second_look_crowded() {
    let routed = SubKind { routes: Some([0, 0, 0]), ..sub(&[1]) };
    let elsewhere = Act::Publish { count: 1, dating: Dating::Now, topic: 1, only_on: None };
    let schedule = Schedule {
        client: client(207),
        relays: vec![RelayKind { query_ms: 400, ..relay(500, &[]) }],
        subs: vec![routed, SubKind { limit: Some(20), ..sub(&[1]) }, SubKind { padding: 14, ..sub(&[1]) }],
        history: 1,
        acts: vec![(elsewhere, 750), (Act::Garbage { relay: 0 }, 0)],
    };
    assert_eq!(replay(&schedule), Ok(()));
}
