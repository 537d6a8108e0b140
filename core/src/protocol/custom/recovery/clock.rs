//! Moving a stream whose cursor is a time, as its [`Guess`] of the server's clock gets better.

use super::exchange::Need;
use super::guess::{Guess, Step};
use super::outflow::Outflow;
use super::promise::Verdict;
use super::replay::Ending;
use super::track::Track;
use crate::collections::fingerprint;
use crate::protocol::custom::description::Event;

pub(super) fn follow(track: &mut Track, out: &mut Outflow, step: Step) -> Need {
    if let Step::Settle(start) | Step::GoBack(start) = step
        && let Some(cursor) = track.cursor().filter(|_| track.place().floor > Some(start))
    {
        track.position.start_near(Some(cursor.at(start)), Some(start));
        out.save_before_next_item(track.place());
    }
    Need::restart_if(matches!(step, Step::Repeat | Step::GoBack(_)))
}

/// Whether a replayed event is older than was asked for. `None` means that the topic must be subscribed again.
pub(super) fn is_before_start(
    guess: &mut Option<Guess>,
    track: &mut Track,
    out: &mut Outflow,
    event: &Event,
) -> Option<bool> {
    let Some((time, floor)) = event.rank().zip(track.place().floor) else { return Some(false) };
    let is_old = track.replay.is_on() && time < floor;
    let (step, is_over) = match guess {
        None => (Step::None, false),
        Some(guess) if is_old => (guess.note_old(out.now(), fingerprint(&event.payload) ^ time, time), false),
        Some(guess) => guess.note_event(out.now(), time, !track.replay.is_on(), floor),
    };
    guess.take_if(|_| is_over);
    (follow(track, out, step) == Need::Nothing).then_some(is_old)
}

/// Ends a replay that has come to its head or gone quiet, which may be what the guess was waiting for.
pub(super) fn watch_replay(
    guess: &mut Option<Guess>,
    track: &mut Track,
    out: &mut Outflow,
    quiet_at: u64,
) -> Need {
    let setup = out.setup();
    match track.replay.watch(out.cx(), setup, track.position.rank(), quiet_at) {
        Ending::NotYet => Need::Nothing,
        Ending::Short => Need::Restart,
        Ending::Broken(head) => {
            track.position.skip_to(head);
            track.settle_promise(out, &Verdict::Broken)
        }
        Ending::Over { has_arrived } => {
            track.is_doubted &= !has_arrived;
            follow(track, out, guess.as_mut().map_or(Step::None, Guess::note_replay_end))
        }
    }
}
