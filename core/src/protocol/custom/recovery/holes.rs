//! Delivering a sequence in order: events wait behind a hole until it is filled or given up.

use super::exchange::{Arrival, Flow, Need};
use super::outflow::Outflow;
use super::sequence::{Hole, Remedy, Sequence};
use super::track::Track;
use crate::api::{GapReason, Source};
use crate::protocol::custom::description::{CursorRule, Event};

pub(super) fn find(sequence: &Sequence, track: &Track, out: &mut Outflow) -> Option<Hole> {
    let is_numbered = track.flow == Flow::On && track.by_cursor() && out.setup().wire.cursor.is_sequence();
    let (last, channel) = (track.position.exact_rank().filter(|_| is_numbered)?, out.channel());
    sequence.hole(last, out.held().first_rank(channel))
}

/// When a replay from the earliest cursor was empty, the announced head shows which event is next.
pub(super) fn start_at_head(sequence: &Sequence, track: &mut Track, rule: &CursorRule, event: &Event) {
    let head = sequence.head().filter(|head| track.rank() <= Some(*head) && event.rank() > Some(*head));
    if let Some((cursor, head)) = track.cursor().zip(head).filter(|_| track.awaits_first_number(rule)) {
        track.position.start_after(cursor.at(head), track.place().floor);
    }
}

/// Takes an event that the cursor has yet to pass.
pub(super) fn take_event(
    sequence: &mut Sequence,
    track: &mut Track,
    out: &mut Outflow,
    event: &Event,
    arrival: Arrival,
) {
    let (had_hole, channel) = (find(sequence, track, out).is_some(), out.channel());
    sequence.note_event(event.rank(), arrival == Arrival::Subscribed);
    out.held().insert(channel, event);
    release(sequence, track, out, arrival == Arrival::Paged);
    // The wait for a hole changes with each event while some are held, and ends when the hole closes.
    if sequence.is_repairing() || had_hole && find(sequence, track, out).is_none() {
        out.wake_channel();
    }
}

/// Delivers the held events that are next.
fn release(sequence: &mut Sequence, track: &mut Track, out: &mut Outflow, is_paged: bool) {
    let channel = out.channel();
    while let Some(event) = out.held().take_up_to(channel, track.rank().map(|rank| rank + 1)) {
        sequence.note_progress(out.now(), is_paged);
        let source = if is_paged { Source::Replay } else { track.source(event.rank()) };
        let identity = out.identify(track.place(), &event);
        if event.rank() > track.rank() && !track.deliver(out, &event, identity, source) {
            return out.limit_held();
        }
    }
    let is_holding = out.held().first_rank(channel).is_some();
    if sequence.set_holding(out.now(), is_holding) || !is_holding && track.replay.is_reached_by(track.rank())
    {
        out.wake_channel();
    }
    out.limit_held();
}

/// Acts on a hole once it has had its time. `quiet_at` is when the topic will have been silent for a moment.
pub(super) fn watch(
    sequence: &mut Sequence,
    track: &mut Track,
    out: &mut Outflow,
    hole: Hole,
    quiet_at: u64,
) -> Need {
    let setup = out.setup();
    if !out.cx().due("the events in a hole", sequence.act_at(setup, hole, quiet_at)) || !out.wants_more() {
        return Need::Nothing;
    }
    let next = match sequence.remedy(setup, hole) {
        Remedy::ReadPage => return Need::Page(hole),
        Remedy::SubscribeAgain => return Need::Restart,
        Remedy::SkipTo(next) => next,
    };
    if let Some((from, to)) = track.cursor().map(|cursor| (cursor.at(hole.0 + 1), cursor.at(next - 1))) {
        out.gap([Some(&from), Some(&to)], GapReason::Skipped);
        track.position.skip_to(to);
        out.save(track.place());
        release(sequence, track, out, false);
        out.wake_channel();
    }
    Need::Nothing
}
