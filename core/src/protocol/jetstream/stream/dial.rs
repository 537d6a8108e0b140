//! The cursor that each dial asks for.

use super::{Errand, OVERLAP_EVENTS, Session, Stream, server_id};
use crate::delivery::Gap;
use crate::error::{Error, ErrorCode};
use crate::protocol::Context;
use crate::protocol::jetstream::Options;
use crate::protocol::jetstream::filter::EARLIEST_TIME;
use crate::protocol::jetstream::position::{Position, REORDERED_US};
use crate::protocol::jetstream::redial::SeqTrust;

impl Stream {
    fn skip_past_max_catch_up(&mut self, cx: &mut Context, options: &Options) {
        let Some(most_ms) = cx.subs.get(self.sub).and_then(|sub| sub.max_catch_up_ms) else { return };
        let (line, newest) =
            (cx.io.now.unix_micros().saturating_sub(most_ms * 1000), self.position.newest_us());
        if newest.max(self.live_until_us) < line {
            self.skip_to(cx, options, line, "maxCatchUp");
        }
    }

    pub(super) fn skip_to(
        &mut self,
        cx: &mut Context,
        options: &Options,
        line_us: u64,
        reason: &'static str,
    ) {
        let url = &options.urls[self.server];
        self.gap(cx, &Gap::between(self.position.newest_us(), line_us - 1, reason, url));
        (self.position, self.remembered_from_us) = (Position::at(server_id(url), line_us), u64::MAX);
        self.is_start_guessed = false;
        self.checkpoint(cx, options);
    }

    /// Starts a session, and returns its cursor.
    pub fn plan(&mut self, cx: &mut Context, options: &Options, is_v2: bool) -> Option<u64> {
        self.skip_past_max_catch_up(cx, options);
        if self.session.unplaced.is_some() {
            self.strikes.forget_reports();
        }
        let presumed_us = self.presumed_us(cx.io.now);
        let (position, now_us) = (&self.position, cx.io.now.unix_micros());
        let (server, newest) = (server_id(&options.urls[self.server]), position.newest_us());
        let session = &mut self.session;
        let (live_from_us, reaches) = (now_us.saturating_add(position.ahead_us), self.reach.reaches.take());
        let is_checking = self.seq_trust == SeqTrust::Checking && position.server == server;
        let errand = self.errand.or(is_checking.then_some(Errand::Check));
        *session =
            Session { server, live_from_us, is_v2, errand, reaches, presumed_us, ..Session::default() };
        match errand {
            Some(Errand::Check) => return None,
            // Only v2 says when a cursor is too old. The others start at their oldest event.
            Some(Errand::Sound { owed_from_us }) => {
                return Some(EARLIEST_TIME.max(if is_v2 { owed_from_us } else { 0 }));
            }
            Some(Errand::Backfill { from_us, .. }) => return Some(from_us.max(EARLIEST_TIME)),
            None => {}
        }
        // A time cursor can make the server replay a whole segment, so a start from now sends none.
        if std::mem::take(&mut self.is_new) && now_us.saturating_sub(newest) < 1_000_000 {
            session.is_live = true;
            return None;
        }
        session.unproven_us = Some(newest).filter(|newest| *newest > 0);
        session.expects_known = position.last().is_some() && position.filter == self.filter.fingerprint;
        session.is_failover = position.server != server;
        if session.is_failover {
            session.floor_us = position.earliest_us().saturating_sub(options.rewind_us);
            if self.forgotten_us.saturating_add(options.rewind_us) >= session.floor_us
                && self.forgotten_us > 0
            {
                session.doubtful_us = self.forgotten_us.saturating_add(options.rewind_us);
                let message =
                    "a failover rewinds past the ids that are kept; events may repeat, flagged redelivered";
                cx.io.report(Error::new(ErrorCode::DedupeLimit, message));
            }
        } else if session.expects_known && self.seq_trust != SeqTrust::Refused && position.seq.is_some() {
            session.by_seq = true;
            return position.seq;
        } else {
            let may_reorder = position.last().is_some() && position.seq.is_none();
            let latest = self.seen.latest().take(OVERLAP_EVENTS).map(|had| had.1);
            let near = latest
                .filter(|time| may_reorder && time + REORDERED_US >= newest && *time > self.forgotten_us);
            session.floor_us = near.fold(position.earliest_us(), u64::min);
        }
        if session.is_failover || session.unproven_us.is_some() {
            let ahead_us = if session.is_failover { 0 } else { position.ahead_us };
            session.successor.insert(Position::at(server, session.floor_us)).ahead_us = ahead_us;
        }
        if self.is_start_guessed && position.last().is_none() {
            let start_us = position.earliest_us();
            self.position.evidence.guessed_start_us = Some(start_us);
        }
        Some(session.floor_us.max(EARLIEST_TIME))
    }
}
