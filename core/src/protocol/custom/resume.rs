//! Where a channel resumes from, given the cursors of all its members.

use super::Custom;
use super::channel::{LONGEST_UNMARKED_REPLAY_MS, QUIET_MS};
use super::description::{CatchUp, CursorKind};
use super::lane::ChannelId;
use super::sub::{Flow, Resumed, Stream, Sub};
use crate::io::SubId;
use crate::protocol::Context;

impl Custom {
    /// Chooses the earliest cursor that a member needs, and lets every member that has room in.
    pub(super) fn choose_cursor(&mut self, cx: &mut Context, id: ChannelId) {
        self.skip_past_max_catch_up(cx, id);
        let rule = &self.description.cursor;
        let wanting = self
            .streams(id)
            .filter(|(sub, stream)| sub.catch_up == CatchUp::Cursor && stream.flow != Flow::Throttled);
        let resume = |(_, stream): (&Sub, &Stream)| {
            let (place, cursor) = (&stream.place, stream.place.cursor.as_ref()?);
            let overlap = rule
                .unit_us
                .filter(|_| rule.kind == CursorKind::Time)
                .map(|unit| (rule.overlap_ms * 1000).div_ceil(unit));
            let cursor = match overlap.zip(cursor.rank) {
                // One step below the floor suits a server that excludes the cursor's own time.
                Some((overlap, rank)) => cursor.at(rank
                    .saturating_sub(overlap.max(1).into())
                    .max(place.floor.unwrap_or(0).saturating_sub(1))),
                None => cursor.clone(),
            };
            Some((cursor, place.epoch.clone()))
        };
        let earliest = wanting.filter_map(resume).min_by_key(|(cursor, _)| cursor.rank);
        let (oldest_kept, rank) = (self.earliest(), earliest.as_ref().and_then(|(cursor, _)| cursor.rank));
        let Some(channel) = self.channels.get_mut(id) else { return };
        let refused = channel.asked.0.take().filter(|_| std::mem::take(&mut channel.was_refused));
        channel.asked = match earliest {
            Some((cursor, epoch)) if refused.is_none() => (Some(cursor), epoch),
            Some((_, epoch)) if refused != oldest_kept && oldest_kept.is_some() => (oldest_kept, epoch),
            _ => (None, None),
        };
        channel.quiet_at = cx.io.deadline(QUIET_MS);
        let has_cursor = channel.asked.0.is_some();
        // No server refuses the earliest cursor, so asking for it tests no other member's.
        let untested = self.earliest().filter(|earliest| {
            rule.kind != CursorKind::Sequence
                && self.channels.get(id).is_some_and(|channel| channel.asked.0.as_ref() == Some(earliest))
        });
        self.each_member(id, |sub, member| {
            Self::let_in(cx, sub, member, id, true);
            if let Some(stream) = sub.streams.get_mut(id) {
                stream.is_unproven =
                    stream.is_replaying && untested.is_some() && stream.place.cursor != untested;
            }
            // A later member's own cursor may still be good.
            if let Some(stream) = sub.streams.get_mut(id).filter(|_| !has_cursor) {
                stream.resumed.take_if(|resumed| Some(resumed.from) != rank);
            }
        });
    }

    pub(super) fn let_in(cx: &mut Context, sub: &mut Sub, member: SubId, id: ChannelId, is_restart: bool) {
        let catch_up = sub.catch_up;
        let Some(stream) = sub
            .streams
            .get_mut(id)
            .filter(|stream| stream.flow == Flow::Joining || is_restart && stream.flow == Flow::On)
        else {
            return;
        };
        stream.flow = Flow::On;
        stream.resumed = (stream.rank().filter(|_| is_restart)).map(|from| Resumed {
            from,
            to: stream.head,
            is_answered: false,
        });
        stream.is_replaying = catch_up == CatchUp::Cursor && stream.place.cursor.is_some();
        (stream.replay_to, stream.replay_ends_by) = (None, cx.io.now.after(LONGEST_UNMARKED_REPLAY_MS));
        (stream.needs_refresh, stream.has_live, stream.shown) =
            (catch_up == CatchUp::RefreshLatest, false, None);
        cx.subs.get_mut(member).into_iter().for_each(|delivery| delivery.set_behind());
    }

    fn skip_past_max_catch_up(&mut self, cx: &mut Context, id: ChannelId) {
        let Some(unit_us) = self.description.cursor.unit_us else { return };
        self.each_member(id, |sub, member| {
            let Some(most_ms) = cx.subs.get(member).and_then(|delivery| delivery.max_catch_up_ms) else {
                return;
            };
            let line = u128::from(cx.io.now.unix_micros().saturating_sub(most_ms * 1000) / unit_us);
            let Some(place) = sub.streams.get_mut(id).map(|stream| &mut stream.place) else { return };
            let Some(old) = place.cursor.clone().filter(|cursor| cursor.rank.is_some_and(|rank| rank < line))
            else {
                return;
            };
            (place.cursor, place.floor, place.is_exact) = (Some(old.at(line)), Some(line), false);
            sub.gap(cx, id, [Some(&old), Some(&old.at(line))], "maxCatchUp");
        });
    }
}
