//! What an event that has a cursor is to a stream: new, a repeat, or no concern of its own.

use super::clock;
use super::guess::Guess;
use super::identity::Identity;
use super::latest::Latest;
use super::outflow::Outflow;
use super::position::Standing;
use super::track::Track;
use crate::protocol::custom::description::Event;

/// Whether it is replayed for another subscription, from before this one's cursor or start.
pub(super) fn is_for_others(track: &Track, out: &Outflow, event: &Event) -> bool {
    let is_passed = out.setup().is_per_connection && event.rank().is_some() && event.rank() <= track.rank();
    is_passed && (!out.wants(event) || out.setup().counts_cursors() && event.rank() <= track.place().floor)
}

/// A session uses no cursor twice, so a live event that repeats one has only data in its place.
pub(super) fn is_mistaken(track: &Track, out: &Outflow, event: &Event) -> bool {
    out.setup().counts_cursors()
        && !track.replay.includes(None, false)
        && out.identify(track.place(), event).is_some_and(|identity| out.seen().contains(identity.key()))
}

/// It may change the identity. `None` means that the topic must be subscribed again, from another start.
pub(super) fn judge(
    track: &mut Track,
    (guess, latest): (&mut Option<Guess>, &Latest),
    out: &mut Outflow,
    (event, identity): (&Event, &mut Option<Identity>),
    is_paged: bool,
) -> Option<Standing> {
    let rule = &out.setup().wire.cursor;
    let is_old = if !track.by_cursor() {
        latest.is_overtaken(out.now(), event.rank())
    } else if rule.is_time() {
        clock::is_before_start(guess, track, out, event)?
    } else if let Some(own) = identity.filter(|_| track.place().is_exact) {
        let (standing, own) = track.position.judge(rule, out.seen(), (event, own), track.replay.is_opening());
        *identity = Some(own);
        if !is_paged && (standing == Standing::Ahead || event.cursor.as_ref() == track.cursor()) {
            track.replay.end_opening();
            track.position.note_resumed();
        }
        return Some(standing);
    } else {
        // The first cursor has nothing before it that the server could send again.
        if !is_paged && track.cursor().is_none() {
            track.replay.end_opening();
        }
        if identity.is_some_and(|it| out.seen().content_of(it.key()).is_some_and(|had| it.differs_from(had)))
        {
            track.position.note_restart();
            *identity = out.identify(track.place(), event);
        }
        false
    };
    Some(if is_old { Standing::Duplicate } else { Standing::Ahead })
}
