//! What a silent session means: the end of a replay, or a reason to dial again.

use super::Options;
use super::redial::SeqTrust;
use super::stream::{Errand, Stream};
use crate::connection::{Link, LinkId};
use crate::protocol::Context;
use crate::time::Now;

/// Nothing marks the end of a replay, so silence at two looks this far apart stands for it. One
/// look could follow a stall of our own.
pub(super) const QUIET_MS: u64 = 500;
/// With one instance, a socket that answers pings is replaced only after this much silence.
const LONE_SILENCE_MS: u64 = 300_000;

/// Moves on to the next instance that has not asked for a wait.
pub(super) fn fail_over(stream: &mut Stream, options: &Options, link: &mut Link, now: Now) {
    let mut others = (1..=options.urls.len()).map(|step| (stream.server + step) % options.urls.len());
    let free = others.find(|server| !link.is_held(&options.urls[*server], now));
    stream.server = free.unwrap_or((stream.server + 1) % options.urls.len());
    link.server = options.urls[stream.server].clone();
}

/// Tries another instance or another kind of cursor, and waits longer there.
pub(super) fn handle_silence(stream: &mut Stream, options: &Options, link: &mut Link, now: Now) {
    stream.patience.note_silence();
    if stream.session.by_seq && !stream.session.has_frames {
        stream.seq_trust = SeqTrust::Refused;
    }
    if matches!(stream.errand, Some(Errand::Sound { .. })) {
        stream.give_up_sounding();
    } else {
        fail_over(stream, options, link, now);
    }
}

/// Takes a short silence for the end of the replay.
pub(super) fn watch_for_quiet(stream: &mut Stream, options: &Options, cx: &mut Context, id: LinkId) {
    let session = &stream.session;
    // A replay that owes us a known event and sends nothing is stuck, until other dials find no more.
    let may_be_over = session.has_frames
        || !session.expects_known
        || stream.is_retesting()
        || stream.patience.is_exhausted()
        || stream.has_expired(cx, options);
    if session.is_live || session.errand.is_some() || !may_be_over || !cx.io.due(session.quiet.0) {
        return;
    }
    stream.session.quiet = (cx.io.deadline(QUIET_MS), session.quiet.1 + 1);
    if stream.session.quiet.1 > 2 && !stream.handle_quiet(cx, options) {
        cx.with_link(id, |link, io, _| link.cycle(io));
    }
}

/// Ends a session that has sent nothing for too long, though its socket answers pings.
pub(super) fn watch_for_stall(stream: &mut Stream, options: &Options, cx: &mut Context, id: LinkId) {
    let Some(link) = cx.links.get_mut(id) else { return };
    let (session, limit_ms) = (&stream.session, cx.settings.watchdog.limit_ms(stream.session.can_ping));
    if !session.can_ping {
        return link.tolerate_silence(stream.patience.wait_ms(limit_ms));
    }
    let owes_a_frame = !session.has_frames && (session.by_seq || session.errand.is_some());
    let first_ms =
        if options.urls.len() > 1 || owes_a_frame { limit_ms } else { limit_ms.max(LONE_SILENCE_MS) };
    if cx.io.due(session.heard_at + stream.patience.wait_ms(first_ms)) {
        stream.session.has_stalled = true;
        link.cycle(&mut cx.io);
    }
}
