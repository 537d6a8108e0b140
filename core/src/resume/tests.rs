use super::{Holes, SeenLog, SeenWindow};
use crate::storage::Stamp;

fn stamp(at: u64) -> Stamp {
    Stamp::from_fingerprint(at, at.into())
}

fn window(limit: usize, dates: impl IntoIterator<Item = u64>) -> SeenWindow {
    let mut window = SeenWindow::new(limit);
    dates.into_iter().for_each(|at| window.insert(stamp(at), false));
    window
}

fn dates(window: &SeenWindow) -> Vec<u64> {
    window.between(0, u64::MAX).map(|stamp| stamp.at).collect()
}

fn ranges(holes: &Holes) -> Vec<(u64, Option<u64>)> {
    holes.iter().map(|hole| (hole.floor, hole.top)).collect()
}

/// One that is read down to 20, and one that is unread.
fn two_holes() -> Holes {
    let mut holes = Holes::default();
    holes.open(10, true);
    holes.first_mut().unwrap().top = Some(20);
    holes.open(15, false);
    holes
}

#[test]
fn unread_holes_merge_downwards_and_leave_a_walk_alone() {
    let mut holes = two_holes();
    [40, 5].into_iter().for_each(|floor| holes.open(floor, false));
    assert_eq!((ranges(&holes), holes.lowest_floor()), (vec![(10, Some(20)), (5, None)], Some(5)));
    holes.clip_unread(12);
    assert_eq!(ranges(&holes), [(10, Some(20)), (12, None)]);
}

#[test]
fn clipping_raises_floors_and_drops_a_hole_that_lies_wholly_below() {
    let mut holes = two_holes();
    holes.clip(20);
    assert_eq!(ranges(&holes), [(20, Some(20)), (20, None)]);
    holes.clip(21);
    assert_eq!(ranges(&holes), [(21, None)]);
}

#[test]
fn a_log_knows_each_identity_by_its_first_place_and_drops_only_below_the_line() {
    let mut log = SeenLog::default();
    [(1, 10), (2, 20), (1, 99), (3, 30)].into_iter().for_each(|(identity, at)| log.insert(identity, at));
    assert_eq!(
        (log.len(), [1, 2, 3, 4].map(|identity| log.find(identity))),
        (3, [Some(10), Some(20), Some(30), None])
    );
    assert_eq!([9, 10, 11, 11].map(|line| log.drop_oldest_below(line)), [None, None, Some(10), None]);
    assert_eq!((log.len(), log.contains(1)), (2, false));
}

#[test]
fn a_window_lists_a_range_with_both_its_ends() {
    let window = window(64, 1..=5);
    assert_eq!(
        (window.len(), Vec::from_iter(window.between(2, 4).map(|stamp| stamp.at))),
        (5, vec![2, 3, 4])
    );
}

#[test]
fn pruning_keeps_what_a_hole_or_a_resume_can_meet() {
    let mut window = window(5, 1..=9);
    assert!(!window.prune(8, &[(3, 4)]));
    assert_eq!((dates(&window), window.pruned_below(), window.forgotten()), (vec![3, 4, 8, 9], 8, None));
}

#[test]
fn pruning_keeps_the_latest_live_events_below_the_line_up_to_a_quarter_of_the_limit() {
    let mut window = window(64, []);
    (1..=20).for_each(|at| window.insert(stamp(at), true));
    (101..=136).for_each(|at| window.insert(stamp(at), false));
    window.prune(100, &[]);
    assert_eq!((dates(&window), window.pruned_below()), (Vec::from_iter((5..=20).chain(101..=136)), 5));
}

#[test]
fn the_limit_forces_out_an_eighth_oldest_first_but_not_the_second_that_a_walk_is_in() {
    assert!(!window(64, 1..=56).prune(0, &[]));
    let mut window = window(64, 1..=65);
    assert!(window.prune(0, &[(0, 2)]));
    assert_eq!(dates(&window), Vec::from_iter([2].into_iter().chain(11..=65)));
    assert_eq!([0, 1, 10, 11].map(|at| window.may_have_forgotten(at)), [false, true, true, false]);
}

#[test]
fn pruning_is_due_only_past_the_limit_and_then_frees_a_quarter() {
    assert_eq!(
        [63, 64, 65, 66].map(|count| window(64, 0..count).is_due_for_pruning()),
        [false, false, true, true]
    );
    let mut window = window(64, 0..65);
    window.prune(100, &[]);
    assert_eq!((window.len(), window.pruned_below()), (48, 17));
}

#[test]
fn a_read_below_what_the_store_keeps_is_in_doubt_only_after_a_restart() {
    let mut window = window(64, 1..=9);
    window.store_from(6);
    assert!(!window.reach_back(2) && !window.may_have_forgotten(2));
    assert_eq!(window.as_stored(), (6, Some((2, 5))));
}
