//! What an event on a channel means to each of its members.

use super::Custom;
use super::channel::{Phase, QUIET_MS};
use super::description::{CatchUp, CursorKind, CursorRule};
use super::event::{Cursor, Event};
use super::guess::Step;
use super::head::Verdict;
use super::lane::ChannelId;
use super::standing::Standing;
use super::sub::{Flow, Sub};
use crate::delivery::Source;
use crate::fingerprint::fingerprint;
use crate::protocol::Context;

/// How an event came.
#[derive(Clone, Copy)]
struct Arrival<'a> {
    rule: &'a CursorRule,
    channel: ChannelId,
    is_paged: bool,
    is_subscribed: bool,
}

impl Sub {
    /// Follows a guess about the start. Returns true if the topic must be subscribed again.
    pub(super) fn take_step(&mut self, cx: &mut Context, id: ChannelId, step: Step) -> bool {
        if let Step::Settle(start) | Step::GoBack(start) = step {
            self.move_start(cx, id, start);
        }
        matches!(step, Step::Repeat | Step::GoBack(_))
    }

    /// Reports a gap if the replay has passed its head without sending it. Returns true if the topic
    /// must be subscribed again, for what the server still has.
    pub(super) fn settle_promise(
        &mut self,
        cx: &mut Context,
        id: ChannelId,
        verdict: &Verdict,
        earliest: Option<&Cursor>,
    ) -> bool {
        let Some(stream) = self.streams.get_mut(id).filter(|_| !matches!(verdict, Verdict::Open)) else {
            return false;
        };
        let promise = stream.promise.take();
        (stream.has_reached_head, cx.io.replan) = (true, true);
        let Some(promise) = promise.filter(|_| matches!(verdict, Verdict::Broken)) else { return false };
        if earliest.is_some() {
            (stream.place.cursor, stream.place.is_exact, stream.place.floor) =
                (earliest.cloned(), false, None);
        }
        self.gap(cx, id, promise.range(), "cursorTooOld");
        self.checkpoint(cx);
        earliest.is_some()
    }

    /// Returns whether the event is older than was asked for, and whether the topic must be subscribed again.
    fn check_start(&mut self, cx: &mut Context, id: ChannelId, event: &Event) -> Option<(bool, bool)> {
        let (stream, time) = (self.streams.get_mut(id)?, event.rank()?);
        let floor = stream.place.floor?;
        let is_old = stream.is_replaying && time < floor;
        let step = match &mut stream.guess {
            None => Step::None,
            Some(guess) if is_old => guess.note_old(cx.io.now, fingerprint(&event.payload) ^ time, time),
            Some(guess) => {
                let (step, is_over) = guess.note_event(cx.io.now, time, !stream.is_replaying, floor);
                stream.guess.take_if(|_| is_over);
                step
            }
        };
        Some((is_old, self.take_step(cx, id, step)))
    }

    /// Returns true if the topic must be subscribed again.
    fn take(
        &mut self,
        cx: &mut Context,
        arrival: Arrival,
        event: &Event,
        earliest: Option<&Cursor>,
    ) -> Option<bool> {
        let (Arrival { rule, channel: id, is_paged, .. }, by_cursor) =
            (arrival, self.catch_up == CatchUp::Cursor);
        let mut identity = self.identify(rule, id, event);
        let stream = self.streams.get_mut(id)?;
        let is_known = identity.is_some_and(|identity| self.seen.contains(identity.key));
        let reaches = event.rank() < stream.rank()
            || event.rank() == stream.rank() && (is_known || rule.kind != CursorKind::Time);
        if std::mem::take(&mut stream.is_unproven) && !reaches {
            let from = stream.place.cursor.clone();
            self.gap(cx, id, [from.as_ref(), event.cursor.as_ref()], "cursorTooOld");
        }
        let stream = self.streams.get_mut(id)?;
        let verdict =
            stream.promise.as_mut().zip(event.cursor.as_ref()).map(|(it, cursor)| it.note_event(cursor));
        let is_replaying = stream.is_replaying && !stream.has_reached_head;
        if verdict.is_some_and(|verdict| self.settle_promise(cx, id, &verdict, earliest)) {
            return Some(true);
        }

        let stream = self.streams.get_mut(id)?;
        let mut standing = Standing::Ahead;
        if !by_cursor {
            // It was overtaken by a refresh that read a newer value, unless that was a while ago.
            let overtaker =
                stream.shown.filter(|shown| cx.io.now.monotonic_ms < shown.1).map(|shown| shown.0);
            standing = if event.rank().is_some() && event.rank() < overtaker {
                Standing::Duplicate
            } else {
                standing
            };
        } else if rule.kind == CursorKind::Time {
            match self.check_start(cx, id, event) {
                Some((_, true)) => return Some(true),
                Some((true, _)) => standing = Standing::Duplicate,
                _ => {}
            }
        } else if let Some(own) = identity.filter(|_| stream.place.is_exact) {
            let judged = stream.judge(rule, &self.seen, event, own);
            (standing, identity) = (judged.0, Some(judged.1));
            if !is_paged && (standing == Standing::Ahead || event.cursor == stream.place.cursor) {
                (stream.is_opening, stream.is_overlapping, stream.overlap_was_refused) =
                    (false, false, false);
            }
        }
        match standing {
            Standing::Restarted if !is_paged => {
                self.start_over(cx, id, earliest.cloned());
                if earliest.is_some() {
                    return Some(true);
                }
                identity = self.identify(rule, id, event);
            }
            Standing::Duplicate | Standing::Restarted => {
                cx.subs.get_mut(self.id)?.counters.duplicates += 1;
                return None;
            }
            Standing::Ahead | Standing::Late => {}
        }
        let stream = self.streams.get_mut(id)?;
        if by_cursor
            && rule.kind == CursorKind::Sequence
            && stream.place.is_exact
            && standing == Standing::Ahead
        {
            if let Some(resumed) = &mut stream.resumed {
                resumed.is_answered |= !is_paged && arrival.is_subscribed;
            }
            stream.head = stream.head.max(event.rank());
            stream.held.insert(event);
            self.release_held(cx, rule, id, is_paged);
            return None;
        }
        (stream.has_live, stream.latest) = (true, event.rank());
        let head = stream.replay_to.filter(|_| stream.is_replaying);
        cx.io.replan |= head.is_some() && event.rank() >= head;
        let is_late = standing == Standing::Late && stream.is_overlapping;
        let is_replay = is_late || if head.is_some() { event.rank() <= head } else { is_replaying };
        if !self.deliver_as(
            cx,
            rule,
            id,
            (event, identity),
            if is_replay { Source::Replay } else { Source::Live },
        ) {
            self.throttle(cx, id);
        }
        None
    }
}

impl Custom {
    /// Hands an event from the socket or a page to every member that is taking them.
    pub(super) fn offer(&mut self, cx: &mut Context, id: ChannelId, event: &Event, is_paged: bool) {
        event.epoch.as_ref().inspect(|epoch| self.observe_epoch(cx, id, epoch));
        let Some(channel) = self.channels.get_mut(id) else { return };
        channel.note_event(cx.io.now.after(QUIET_MS), event, is_paged);
        let rule = &self.description.cursor;
        let arrival = Arrival { rule, channel: id, is_paged, is_subscribed: channel.phase == Phase::On };
        let mut must_restart = false;
        for &member in &channel.members {
            let Some(sub) = self.subs.get_mut(member) else { continue };
            let by_cursor = sub.catch_up == CatchUp::Cursor;
            let Some(stream) =
                sub.streams.get_mut(id).filter(|stream| stream.flow == Flow::On && (by_cursor || !is_paged))
            else {
                continue;
            };
            if by_cursor && rule.kind == CursorKind::Sequence && !stream.place.is_exact {
                // This frame would set the start, and only a new socket shows that it is the replay's.
                if stream.is_replaying && channel.phase == Phase::Asked && channel.may_be_stale {
                    sub.step_out(cx.io.now, id);
                    self.lanes.get_mut(channel.link).into_iter().for_each(|lane| lane.wants_cycle = true);
                    cx.io.replan = true;
                    continue;
                }
                stream.settle_on_head(event);
            }
            must_restart |= sub.take(cx, arrival, event, self.earliest.as_ref()) == Some(true);
        }
        if must_restart {
            self.restart(cx, id);
        }
    }

    /// A server that has lost its history starts its cursors over.
    pub(super) fn observe_epoch(&mut self, cx: &mut Context, id: ChannelId, epoch: &str) {
        let mut has_changed = false;
        let earliest = self.earliest.clone();
        self.each_member(id, |sub, _| {
            let by_cursor = sub.catch_up == CatchUp::Cursor;
            let Some(stream) =
                sub.streams.get_mut(id).filter(|stream| stream.place.epoch.as_deref() != Some(epoch))
            else {
                return;
            };
            if stream.place.epoch.replace(epoch.to_owned()).is_some() && by_cursor {
                has_changed = true;
                sub.lose_place(cx, id, earliest.clone(), "epochChanged");
            }
        });
        if has_changed && earliest.is_some() {
            self.restart(cx, id);
        }
    }
}
