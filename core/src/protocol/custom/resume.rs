//! Where a channel resumes from, given the cursors of all its members.

use super::Custom;
use super::channel::{LONGEST_UNMARKED_REPLAY_MS, QUIET_MS, REFUSALS};
use super::description::{CatchUp, CursorKind};
use super::lane::ChannelId;
use super::sub::{Flow, Resumed, Stream, Sub};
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
            if let Some(time) = stream.guess.and_then(|guess| guess.sample_from()) {
                return Some((cursor.at(time), place.epoch.clone()));
            }
            let cursor = place.additions.rewound_to.as_ref().unwrap_or(cursor);
            let cursor = match rule.overlap().zip(cursor.rank) {
                // One step below the floor suits a server that excludes the cursor's own time.
                Some((overlap, rank)) => {
                    let overlap = if stream.overlap_was_refused { overlap.min(1) } else { overlap };
                    cursor.at(rank.saturating_sub(overlap).max(place.floor.unwrap_or(0).saturating_sub(1)))
                }
                None => cursor.clone(),
            };
            Some((cursor, place.epoch.clone()))
        };
        let earliest = wanting.filter_map(resume).min_by_key(|(cursor, _)| cursor.rank);
        let (oldest_kept, rank) =
            (self.earliest.clone(), earliest.as_ref().and_then(|(cursor, _)| cursor.rank));
        let Some(channel) = self.channels.get_mut(id) else { return };
        let refused = channel.asked.0.take().filter(|_| std::mem::take(&mut channel.was_refused));
        channel.asked = match earliest {
            Some((cursor, epoch)) if refused.is_none() => (Some(cursor), epoch),
            Some((_, epoch)) if refused != oldest_kept && oldest_kept.is_some() => (oldest_kept, epoch),
            _ => (None, None),
        };
        channel.quiet_at = cx.io.deadline(QUIET_MS);
        let (has_cursor, is_refused) = (channel.asked.0.is_some(), channel.is_refused());
        let is_refused = is_refused
            || Some(channel.link) != self.shared
                && cx.links.get(channel.link).is_some_and(|link| link.attempt > REFUSALS);
        let asked = channel.asked.0.as_ref().and_then(|cursor| cursor.rank);
        // No server refuses the earliest cursor, so asking for it tests no other member's.
        let untested = self.earliest.clone().filter(|earliest| {
            rule.kind != CursorKind::Sequence
                && self.channels.get(id).is_some_and(|channel| channel.asked.0.as_ref() == Some(earliest))
        });
        self.each_member(id, |sub, member| {
            // A topic that keeps being refused has been named in a `caughtUp`, and is no news.
            if Self::let_in(cx, sub, id, true) && !is_refused {
                cx.subs.get_mut(member).into_iter().for_each(|delivery| delivery.set_behind());
            }
            if let Some(stream) = sub.streams.get_mut(id) {
                stream.is_overlapping =
                    asked.is_some() && asked < stream.rank() && stream.place.additions.rewound_to.is_none();
                stream.is_unproven =
                    stream.is_replaying && untested.is_some() && stream.place.cursor != untested;
            }
            // A later member's own cursor may still be good.
            if let Some(stream) = sub.streams.get_mut(id).filter(|_| !has_cursor) {
                stream.resumed.take_if(|resumed| Some(resumed.from) != rank);
            }
        });
    }

    /// Lets the members in that join a topic which is subscribed already.
    pub(super) fn let_joiners_in(&mut self, cx: &mut Context, id: ChannelId) {
        self.each_member(id, |sub, member| {
            if Self::let_in(cx, sub, id, false) {
                cx.subs.get_mut(member).into_iter().for_each(|delivery| delivery.set_behind());
            }
        });
    }

    fn let_in(cx: &Context, sub: &mut Sub, id: ChannelId, is_restart: bool) -> bool {
        let catch_up = sub.catch_up;
        let Some(stream) = sub
            .streams
            .get_mut(id)
            .filter(|stream| stream.flow == Flow::Joining || is_restart && stream.flow == Flow::On)
        else {
            return false;
        };
        (stream.flow, stream.is_opening, stream.has_reached_head) = (Flow::On, true, false);
        stream.resumed = (stream.rank().filter(|_| is_restart)).map(|from| Resumed {
            from,
            to: stream.head,
            is_answered: false,
        });
        stream.is_replaying = catch_up == CatchUp::Cursor && stream.place.cursor.is_some();
        (stream.replay_to, stream.replay_ends_by) = (None, cx.io.now.after(LONGEST_UNMARKED_REPLAY_MS));
        (stream.needs_refresh, stream.has_live, stream.shown) =
            (catch_up == CatchUp::RefreshLatest, false, None);
        true
    }

    fn skip_past_max_catch_up(&mut self, cx: &mut Context, id: ChannelId) {
        let Some(unit_us) = self.description.cursor.unit_us else { return };
        self.each_member(id, |sub, member| {
            let Some(most_ms) = cx.subs.get(member).and_then(|delivery| delivery.max_catch_up_ms) else {
                return;
            };
            let Some(stream) = sub.streams.get_mut(id) else { return };
            let (now, steps) =
                (cx.io.now, |duration_ms: u64| u128::from(duration_ms) * 1000 / u128::from(unit_us));
            // A cursor also ages while its topic is live and quiet.
            if stream.left_at.is_some_and(|at| now.since(at) <= most_ms) && stream.was_current {
                return;
            }
            let by_server =
                stream.arrived.filter(|_| stream.was_current).map(|(rank, at)| rank + steps(now.since(at)));
            let line = steps(now.wall_ms).min(by_server.unwrap_or(u128::MAX)).saturating_sub(steps(most_ms));
            let place = &mut stream.place;
            let Some(old) = place.cursor.clone().filter(|cursor| cursor.rank.is_some_and(|rank| rank < line))
            else {
                return;
            };
            (place.cursor, place.floor, place.is_exact) = (Some(old.at(line)), Some(line), false);
            (stream.place.additions.rewound_to, stream.guess) = (None, None);
            sub.gap(cx, id, [Some(&old), Some(&old.at(line))], "maxCatchUp");
        });
    }
}
