//! Schedules that a long search has found, each of which once broke the promise.

use restitch_sim::ordered::wires;

use crate::support::Act::{
    AwaitCaughtUp, Crash, CrashInCommit, Cut, FailCommit, Fault, HalfOpen, Outage, Pause, Publish, Sleep,
};
use crate::support::*;

const UNWRITTEN: Act = CrashInCommit { written: false };

fn publish(count: u64) -> Act {
    Publish { topic: 0, count, apart_ms: 0 }
}

fn schedule<S>(setup: S, acts: &[(Act, u64)]) -> Schedule<S> {
    Schedule {
        setup,
        habit: Habit { memory: Memory::Store, takes_ms: 0, throws: None, concurrency: 1, keyed: false },
        max_items: 8192,
        max_bytes: 32 << 20,
        clock_error_ms: 0,
        late_start_ms: 0,
        can_pause: false,
        can_ping: false,
        store_ms: 0,
        frame_ms: 0,
        warm: false,
        acts: acts.to_vec(),
    }
}

fn on(wire: Wire, acts: &[(Act, u64)]) -> Schedule<Vec<Quirks>> {
    schedule(vec![Quirks { wire, ..Quirks::default() }], acts)
}

fn throws_at(event: usize, outcome: fn(String) -> Outcome) -> Option<(usize, Outcome)> {
    Some((event, outcome("thrown".into())))
}

#[test]
fn a_create_after_the_second_sync_is_new_though_a_rewind_brings_the_first_again() {
    let mut schedule = on(Wire::V2, &[(Fault("resync", 1), 0)]);
    let throws = throws_at(23, Outcome::Replay);
    schedule.habit = Habit { takes_ms: 5, throws, concurrency: 4, keyed: true, ..schedule.habit };
    assert_eq!(replay::<Jetstream>(&schedule), Ok(()));
}

#[test]
fn a_create_after_an_unreadable_sync_is_new() {
    let acts = [(Fault("resync", 4), 10), (Fault("unreadable event", 1), 0)];
    assert_eq!(replay::<Jetstream>(&Schedule { warm: true, ..on(Wire::V2, &acts) }), Ok(()));
}

#[test]
fn a_mute_session_after_a_crash_does_not_end_the_doubt() {
    let acts = [(UNWRITTEN, 0), (publish(1), 0), (Sleep(50), 0), (Fault("mute", 1), 0), (UNWRITTEN, 0)];
    assert_eq!(replay::<Jetstream>(&Schedule { clock_error_ms: -120_000, ..on(Wire::V1, &acts) }), Ok(()));
}

#[test]
fn a_first_live_event_that_shows_a_fast_clock_waits_for_those_before_it() {
    let mut schedule = on(Wire::V1, &[(UNWRITTEN, 0), (publish(2), 0)]);
    (schedule.clock_error_ms, schedule.habit.throws) = (120_000, throws_at(23, Outcome::Retry));
    assert_eq!(replay::<Jetstream>(&schedule), Ok(()));
}

#[test]
fn a_compacted_last_event_gives_no_gap_after_a_half_open_socket() {
    let acts = [
        (publish(2), 45),
        (HalfOpen, 0),
        (Fault("compaction", 1), 300),
        (publish(1), 300),
        (AwaitCaughtUp, 1500),
        (Pause(50), 0),
    ];
    assert_eq!(replay::<Jetstream>(&Schedule { warm: true, ..on(Wire::V1, &acts) }), Ok(()));
}

#[test]
fn an_unreadable_frames_gap_covers_it_under_a_slow_clock() {
    let slow_scan = Quirks { scan_ms: 90 * SECOND, ..Quirks::default() };
    let instances = vec![Quirks { wire: Wire::V2, ..Quirks::default() }, slow_scan];
    let acts = [
        (Sleep(50), 70_000),
        (publish(1), 0),
        (CrashInCommit { written: true }, 1500),
        (publish(1), 15_000),
        (Fault("unreadable event", 1), 0),
        (publish(1), 0),
    ];
    let schedule = Schedule { clock_error_ms: -120_000, warm: true, ..schedule(instances, &acts) };
    assert_eq!(replay::<Jetstream>(&schedule), Ok(()));
}

#[test]
fn an_unreadable_frame_that_was_not_asked_for_gets_its_gap_once_it_is() {
    let quirks = Quirks { wire: Wire::V2, segment: 50, equal_times: 3, ..Quirks::default() };
    let other = || Publish { topic: 1, count: 1, apart_ms: 0 };
    let acts =
        [(Fault("unreadable event", 1), 0), (publish(2), 0), (other(), 70_000), (Cut, 70_000), (other(), 0)];
    let schedule = Schedule { clock_error_ms: 120_000, ..schedule(vec![quirks], &acts) };
    assert_eq!(replay::<Jetstream>(&schedule), Ok(()));
}

#[test]
fn a_backfill_that_has_expired_gives_a_gap() {
    let acts = [
        (Cut, 70_000),
        (Crash(120_000), 0),
        (publish(2), 70_000),
        (publish(2), 70_000),
        (Fault("expiry", 1), 0),
    ];
    assert_eq!(replay::<Jetstream>(&Schedule { clock_error_ms: 120_000, ..on(Wire::V1, &acts) }), Ok(()));
}

#[test]
fn the_silence_of_a_slow_scan_does_not_vouch_for_events_that_then_expire() {
    let quirks = Quirks { equal_times: 3, scan_ms: 90 * SECOND, ..Quirks::default() };
    let acts = [
        (publish(1), 1500),
        (Pause(50), 0),
        (Publish { topic: 1, count: 2, apart_ms: 7 }, 0),
        (publish(1), 15_000),
        (CrashInCommit { written: true }, 15_000),
        (Pause(50), 0),
        (Fault("expiry", 2), 0),
    ];
    assert_eq!(
        replay::<Jetstream>(&Schedule { can_ping: true, warm: true, ..schedule(vec![quirks], &acts) }),
        Ok(())
    );
}

#[test]
fn a_segment_whose_first_frame_is_damaged_is_not_taken_for_a_fast_clock() {
    let acts = [
        (Publish { topic: 0, count: 1, apart_ms: 7 }, 0),
        (Fault("deep record", 1), 10),
        (Fault("damaged frame", 1), 0),
        (Fault("compaction", 1), 300),
        (Crash(50), 70_000),
        (Cut, 0),
        (Fault("damaged frame", 1), 0),
    ];
    let mut schedule = schedule(vec![Quirks { segment: 50, ..Quirks::default() }], &acts);
    (schedule.warm, schedule.habit.memory) = (true, Memory::Checkpoint);
    assert_eq!(replay::<Jetstream>(&schedule), Ok(()));
}

#[test]
fn a_compacted_event_among_the_last_few_gives_no_gap_on_the_legacy_wire() {
    let acts = [(Publish { topic: 0, count: 2, apart_ms: 7 }, 10), (Fault("compaction", 1), 0)];
    assert_eq!(replay::<Jetstream>(&Schedule { warm: true, ..on(Wire::Legacy, &acts) }), Ok(()));
}

#[test]
fn an_unreadable_frame_before_the_last_event_gets_no_second_gap() {
    let acts = [
        (Fault("unreadable event", 1), 0),
        (Publish { topic: 0, count: 2, apart_ms: 7 }, 0),
        (Cut, 1500),
        (Fault("reassigned seqs", 5), 0),
    ];
    assert_eq!(replay::<Jetstream>(&on(Wire::V2, &acts)), Ok(()));
}

fn slow_scan(wire: Wire) -> Vec<Quirks> {
    vec![Quirks { wire, scan_ms: 90 * SECOND, ..Quirks::default() }]
}

#[test]
fn a_scan_that_takes_as_long_as_the_quiet_it_covers_does_not_end_the_doubt() {
    let acts = [(Cut, 70_000), (publish(1), 0), (UNWRITTEN, 0)];
    assert_eq!(replay::<Jetstream>(&Schedule { warm: true, ..schedule(slow_scan(Wire::V2), &acts) }), Ok(()));
}

#[test]
fn a_late_event_after_a_silence_is_flagged_after_a_crash_under_a_slow_clock() {
    let acts = [(Cut, 0), (Fault("failover", 1), 0), (publish(1), 70_000), (UNWRITTEN, 0)];
    let schedule =
        Schedule { clock_error_ms: -120_000, can_ping: true, ..schedule(slow_scan(Wire::V1), &acts) };
    assert_eq!(replay::<Jetstream>(&schedule), Ok(()));
}

#[test]
fn expired_events_that_share_the_last_ones_time_give_a_gap() {
    let acts = [
        (publish(2), 70_000),
        (publish(3), 0),
        (CrashInCommit { written: true }, 0),
        (publish(2), 45),
        (Outage(Reach::Silent, 120_000), 0),
        (publish(1), 0),
        (Pause(50), 0),
        (Fault("expiry", 3), 0),
    ];
    let quirks = Quirks { wire: Wire::Legacy, equal_times: 9, ..Quirks::default() };
    assert_eq!(replay::<Jetstream>(&Schedule { warm: true, ..schedule(vec![quirks], &acts) }), Ok(()));
}

#[test]
fn a_fast_clock_that_one_instance_shows_is_corrected_with_a_margin_on_another() {
    let instances = [-3000, 2000].map(|clock_ahead_ms| Quirks { clock_ahead_ms, ..Quirks::default() });
    let acts = [
        (Cut, 0),
        (publish(1), 0),
        (FailCommit, 15_000),
        (Publish { topic: 0, count: 1, apart_ms: 7 }, 10),
        (FailCommit, 45),
        (Cut, 0),
    ];
    let schedule = Schedule { clock_error_ms: 120_000, ..schedule(instances.to_vec(), &acts) };
    assert_eq!(replay::<Jetstream>(&schedule), Ok(()));
}

#[test]
fn a_segment_that_expires_between_two_dials_is_not_taken_for_a_fast_clock() {
    let acts = [
        (HalfOpen, 0),
        (publish(14), 70_000),
        (publish(6), 0),
        (Publish { topic: 0, count: 1, apart_ms: 7 }, 15_000),
        (Fault("compaction", 1), 0),
        (Crash(50), 45),
        (Fault("failover", 4), 70_000),
        (Cut, 45),
        (Fault("expiry", 3), 0),
    ];
    let mut schedule = schedule(vec![Quirks { segment: 50, ..Quirks::default() }], &acts);
    (schedule.warm, schedule.habit.memory) = (true, Memory::Checkpoint);
    assert_eq!(replay::<Jetstream>(&schedule), Ok(()));
}

#[test]
fn an_unreadable_frame_that_a_reassigned_number_brings_gets_no_second_gap() {
    let acts = [
        (Fault("unreadable event", 1), 0),
        (Fault("resync", 1), 300),
        (Fault("reassigned seqs", 5), 0),
        (Crash(50), 0),
    ];
    let mut schedule = on(Wire::V2, &acts);
    schedule.habit.memory = Memory::Checkpoint;
    assert_eq!(replay::<Jetstream>(&schedule), Ok(()));
}

#[test]
fn an_event_that_expires_before_its_handler_has_it_again_gives_a_gap() {
    let acts = [(publish(2), 0), (UNWRITTEN, 1500), (Fault("expiry", 1), 45), (publish(1), 0)];
    let mut schedule = on(Wire::V2, &acts);
    let throws = throws_at(23, Outcome::Replay);
    schedule.habit = Habit { memory: Memory::Checkpoint, takes_ms: 3000, throws, ..schedule.habit };
    assert_eq!(replay::<Jetstream>(&schedule), Ok(()));
}

#[test]
fn a_create_after_an_expired_sync_is_new_and_proves_no_replay() {
    let acts = [
        (Fault("resync", 1), 0),
        (Fault("damaged frame", 1), 45),
        (Fault("mute", 1), 300),
        (Fault("expiry", 2), 0),
    ];
    assert_eq!(replay::<Jetstream>(&Schedule { warm: true, ..on(Wire::V2, &acts) }), Ok(()));
}

#[test]
fn a_first_event_that_shows_a_slow_clock_is_flagged_after_a_crash() {
    let acts = [(Fault("unreadable event", 1), 0), (publish(1), 1500), (UNWRITTEN, 0), (publish(1), 0)];
    let schedule = Schedule { clock_error_ms: -3_600_000, ..schedule(slow_scan(Wire::V1), &acts) };
    assert_eq!(replay::<Jetstream>(&schedule), Ok(()));
}

#[test]
fn a_backfill_repeats_nothing_that_a_failover_has_brought() {
    let instances = [-3000, 0].map(|clock_ahead_ms| Quirks { clock_ahead_ms, ..Quirks::default() });
    let acts = [
        (Crash(120_000), 15_000),
        (publish(65), 70_000),
        (publish(13), 15_000),
        (Publish { topic: 0, count: 20, apart_ms: 400 }, 0),
    ];
    let schedule = Schedule { max_items: 16, clock_error_ms: 120_000, ..schedule(instances.to_vec(), &acts) };
    assert_eq!(replay::<Jetstream>(&schedule), Ok(()));
}

#[test]
fn a_time_without_reading_is_no_quiet_time() {
    let other = Publish { topic: 1, count: 3, apart_ms: 0 };
    let acts = [(publish(10), 0), (other, 45), (Fault("expiry", 2), 0), (HalfOpen, 0), (Sleep(50), 0)];
    let mut schedule = schedule(vec![Quirks { equal_times: 3, ..Quirks::default() }], &acts);
    (schedule.max_bytes, schedule.can_pause, schedule.warm) = (2000, true, true);
    schedule.habit = Habit { memory: Memory::Journal, takes_ms: 3000, ..schedule.habit };
    assert_eq!(replay::<Jetstream>(&schedule), Ok(()));
}

#[test]
fn two_syncs_of_one_repository_at_one_time_are_two_events() {
    let quirks = Quirks { wire: Wire::V2, equal_times: 3, ..Quirks::default() };
    let acts = [(Fault("resync", 5), 10), (Fault("resync", 5), 0)];
    assert_eq!(replay::<Jetstream>(&Schedule { warm: true, ..schedule(vec![quirks], &acts) }), Ok(()));
}

fn hidden_epochs(acts: &[(Act, u64)]) -> Schedule<Setup> {
    let setup = Setup { cursors: Cursors::Opaque, hides_epoch: true, ..Setup::default() };
    Schedule { warm: true, ..schedule(setup, acts) }
}

#[test]
fn a_head_that_was_never_reached_is_still_owed_after_a_crash() {
    let acts = [
        (Crash(50), 0),
        (UNWRITTEN, 0),
        (publish(1), 45),
        (Publish { topic: 0, count: 3, apart_ms: 400 }, 0),
        (Fault("new epoch", 1), 1500),
        (Crash(50), 0),
    ];
    assert_eq!(replay::<Plant>(&hidden_epochs(&acts)), Ok(()));
}

#[test]
fn the_gap_for_a_broken_replay_runs_to_the_latest_head() {
    let other = |count| Publish { topic: 1, count, apart_ms: 0 };
    let mut schedule =
        hidden_epochs(&[(other(17), 15_000), (other(1), 45), (Cut, 0), (Fault("new epoch", 1), 0)]);
    (schedule.max_items, schedule.habit.takes_ms) = (4, 3000);
    assert_eq!(replay::<Plant>(&schedule), Ok(()));
}

#[test]
fn an_empty_new_epoch_gives_an_exact_start() {
    let acts =
        [(Fault("new epoch", 1), 15_000), (publish(5), 45), (Crash(20_000), 0), (Fault("expiry", 1), 0)];
    let mut schedule = Schedule { warm: true, ..schedule(wires::Setup::of(wires::Wire::Hub), &acts) };
    schedule.habit = Habit { memory: Memory::Checkpoint, takes_ms: 300, ..schedule.habit };
    assert_eq!(replay::<wires::Broker>(&schedule), Ok(()));
}

#[test]
fn a_replay_for_another_subscriptions_cursor_is_flagged_after_a_crash() {
    let setup = wires::Setup { shared: true, ..wires::Setup::of(wires::Wire::SocketIo) };
    let acts = [
        (Fault("new epoch", 1), 0),
        (AwaitCaughtUp, 15_000),
        (CrashInCommit { written: true }, 0),
        (publish(2), 0),
    ];
    assert_eq!(
        replay::<wires::Broker>(&Schedule { store_ms: 30, warm: true, ..schedule(setup, &acts) }),
        Ok(())
    );
}

#[test]
fn the_second_event_at_the_head_is_flagged_after_a_crash() {
    let setup = Setup { cursors: Cursors::Sequence, has_ids: true, ..Setup::default() };
    let acts = [
        (Cut, 0),
        (Fault("large events", 2), 15_000),
        (Fault("large events", 4), 0),
        (UNWRITTEN, 0),
        (UNWRITTEN, 15_000),
        (Fault("reorganisation", 6), 0),
        (UNWRITTEN, 0),
    ];
    let mut schedule = Schedule { store_ms: 30, warm: true, ..schedule(setup, &acts) };
    let throws = throws_at(6, Outcome::Replay);
    schedule.habit = Habit { takes_ms: 3000, throws, concurrency: 4, ..schedule.habit };
    assert_eq!(replay::<Plant>(&schedule), Ok(()));
}

#[test]
fn a_backfill_whose_events_have_expired_gives_a_gap_though_the_first_event_is_still_there() {
    let acts = [
        (Publish { topic: 1, count: 1, apart_ms: 0 }, 70_000),
        (Crash(50), 0),
        (publish(1), 0),
        (Fault("failover", 2), 70_000),
        (Publish { topic: 0, count: 3, apart_ms: 400 }, 0),
        (Fault("damaged frame", 1), 1500),
        (Fault("expiry", 2), 0),
    ];
    let instances = vec![Quirks { equal_times: 3, ..Quirks::default() }, Quirks::default()];
    assert_eq!(
        replay::<Jetstream>(&Schedule { clock_error_ms: 120_000, ..schedule(instances, &acts) }),
        Ok(())
    );
}

fn on_a_durable_stream(acts: &[(Act, u64)]) -> Schedule<wires::Setup> {
    Schedule { warm: true, ..schedule(wires::Setup::of(wires::Wire::DurableStreams), acts) }
}

#[test]
fn a_stream_made_again_is_seen_by_its_oldest_event_when_the_last_batch_has_expired() {
    let acts = [
        (publish(17), 1500),
        (publish(2), 1500),
        (publish(1), 0),
        (Fault("new epoch", 1), 0),
        (publish(3), 45),
        (Fault("expiry", 2), 10),
        (Crash(50), 0),
    ];
    let mut schedule = on_a_durable_stream(&acts);
    schedule.habit.takes_ms = 3000;
    assert_eq!(replay::<wires::Broker>(&schedule), Ok(()));
}

#[test]
fn a_checkpoint_knows_its_last_event_when_the_start_of_the_stream_has_moved() {
    let acts = [
        (publish(7), 0),
        (HalfOpen, 0),
        (Sleep(50), 0),
        (Fault("expiry", 3), 0),
        (publish(1), 70_000),
        (Fault("expiry", 2), 0),
        (Crash(50), 0),
    ];
    let mut schedule = on_a_durable_stream(&acts);
    schedule.habit.memory = Memory::Checkpoint;
    assert_eq!(replay::<wires::Broker>(&schedule), Ok(()));
}

#[test]
fn notices_do_not_pile_up_behind_an_event_that_is_tried_again() {
    let paced = |topic, count| Publish { topic, count, apart_ms: 7 };
    let setup = wires::Setup { shared: true, ..wires::Setup::of(wires::Wire::Hub) };
    let mut schedule = schedule(setup, &[(paced(1, 34), 10), (paced(0, 38), 10), (publish(22), 0)]);
    schedule.habit =
        Habit { takes_ms: 300, throws: throws_at(23, Outcome::Retry), concurrency: 4, ..schedule.habit };
    assert_eq!(replay::<wires::Broker>(&Schedule { max_items: 4, ..schedule }), Ok(()));
}

#[test]
fn a_second_event_at_an_opaque_head_is_flagged_after_a_crash() {
    let acts = [
        (UNWRITTEN, 0),
        (Cut, 0),
        (Publish { topic: 1, count: 1, apart_ms: 0 }, 0),
        (Fault("reorganisation", 3), 0),
    ];
    let setup = Setup { cursors: Cursors::Opaque, has_ids: true, ..Setup::default() };
    assert_eq!(replay::<Plant>(&Schedule { store_ms: 30, warm: true, ..schedule(setup, &acts) }), Ok(()));
}
