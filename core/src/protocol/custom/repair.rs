//! Holes in a dense sequence: filled from the app's pages or the server, or else reported.

use super::Custom;
use super::channel::QUIET_MS;
use super::description::{CursorKind, CursorRule};
use super::event::{Cursor, Event};
use super::guess::Guess;
use super::head::Verdict;
use super::lane::ChannelId;
use super::sub::{Flow, Stream, Sub};
use crate::delivery::Source;
use crate::error::{Error, ErrorCode};
use crate::io::{Answer, CallId, Io, text_of};
use crate::json::{Json, Object};
use crate::protocol::Context;

/// An event that is only out of order arrives within this.
const REORDER_MS: u64 = 100;
/// After the usual silence, this much more ends a replay that is known to be unfinished.
const LONG_QUIET_MS: u64 = 3 * QUIET_MS;
const PAGE_SIZE: usize = 500;
const PAGE_TRIES: u32 = 3;

/// A channel's one page at a time, which serves all of its members.
#[derive(Default)]
pub(super) struct PageRead {
    pub call: Option<CallId>,
    after: u128,
    /// For the call, or for the next try.
    deadline: u64,
    failures: u32,
}

impl PageRead {
    pub fn abort(&mut self, io: &mut Io) {
        self.call.take().inspect(|call| io.abort(*call));
    }
}

impl Stream {
    pub fn rank(&self) -> Option<u128> {
        self.place.cursor.as_ref()?.rank
    }

    /// When a replay from the earliest cursor was empty, the announced head shows which event is next.
    pub fn settle_on_head(&mut self, event: &Event) {
        let head = self.head.filter(|head| self.rank() <= Some(*head) && event.rank() > Some(*head));
        if let Some((cursor, head)) = self.place.cursor.as_mut().zip(head) {
            (*cursor, self.place.is_exact) = (cursor.at(head), true);
        }
    }

    /// The last rank had, and the first one after the hole that follows it.
    pub fn hole(&self) -> Option<(u128, u128)> {
        let last = self.rank().filter(|_| self.place.is_exact && self.flow == Flow::On)?;
        let next = self.held.first_rank().or(self.head.map(|head| head + 1))?;
        (next > last + 1).then_some((last, next))
    }
}

impl Sub {
    /// Delivers the held events that are next in the sequence.
    pub fn release_held(&mut self, cx: &mut Context, rule: &CursorRule, id: ChannelId, is_paged: bool) {
        while let Some(stream) = self.streams.get_mut(id) {
            let next = stream.rank().map(|rank| rank + 1);
            let Some(event) = stream.held.take_up_to(next) else {
                let holds = stream.held.first_rank().is_some();
                if !holds {
                    stream.repair_at = None;
                    cx.io.replan |= stream.is_replaying
                        && stream.replay_to.is_some()
                        && stream.rank() >= stream.replay_to;
                } else if stream.repair_at.is_none() {
                    stream.repair_at = Some(cx.io.deadline(REORDER_MS));
                }
                self.holds |= holds;
                return self.limit_held(cx);
            };
            let is_replay =
                is_paged || stream.is_replaying && stream.replay_to.is_none_or(|to| event.rank() <= Some(to));
            stream.repair_at =
                stream.repair_at.map(|_| cx.io.now.after(if is_paged { 0 } else { REORDER_MS }));
            if event.rank() == next
                && !self.deliver(cx, rule, id, &event, if is_replay { Source::Replay } else { Source::Live })
            {
                self.holds = true;
                self.limit_held(cx);
                return self.throttle(cx, id);
            }
        }
    }

    /// Ends a replay at its head or on silence. Returns true if the topic must be subscribed again.
    fn watch_replay(
        &mut self,
        cx: &mut Context,
        rule: &CursorRule,
        id: ChannelId,
        quiet_at: u64,
        earliest: Option<&Cursor>,
    ) -> bool {
        let Some(stream) = self.streams.get_mut(id).filter(|stream| stream.is_replaying) else {
            return false;
        };
        let ends_by = if stream.replay_to.is_some() { u64::MAX } else { stream.replay_ends_by };
        if let Some(promise) = &mut stream.promise {
            if !cx.io.due((quiet_at + LONG_QUIET_MS).min(ends_by)) {
                return false;
            }
            let Some(head) = promise.note_silence() else { return true };
            (stream.place.cursor, stream.is_replaying) = (Some(head), false);
            return self.settle_promise(cx, id, &Verdict::Broken, earliest);
        }
        // More events may share the head's time.
        let margin = u128::from(rule.kind == CursorKind::Time);
        let has_arrived =
            stream.has_reached_head || stream.replay_to.is_some_and(|to| stream.rank() >= Some(to + margin));
        if !has_arrived && !cx.io.due(quiet_at.min(ends_by)) {
            return false;
        }
        stream.is_replaying = false;
        stream.is_doubted &= !has_arrived;
        let step = stream.guess.as_mut().map(Guess::note_replay_end);
        step.is_some_and(|step| self.take_step(cx, id, step))
    }

    fn skip_hole(&mut self, cx: &mut Context, rule: &CursorRule, id: ChannelId, (last, next): (u128, u128)) {
        let Some(cursor) = self.streams.get_mut(id).and_then(|stream| stream.place.cursor.as_mut()) else {
            return;
        };
        let (from, to) = (cursor.at(last + 1), cursor.at(next - 1));
        cursor.clone_from(&to);
        self.gap(cx, id, [Some(&from), Some(&to)], "skipped");
        self.checkpoint(cx);
        self.release_held(cx, rule, id, false);
        cx.io.replan = true;
    }
}

impl Custom {
    pub(super) fn tick_repair(&mut self, cx: &mut Context, id: ChannelId) {
        let Some(channel) = self.channels.get_mut(id) else { return };
        if channel.page.call.is_some() {
            if cx.io.due(channel.page.deadline) {
                channel.page.abort(&mut cx.io);
                self.fail_page(cx, id, "it timed out");
            }
            return;
        }
        let (quiet_at, retry_at, members) =
            (channel.quiet_at, channel.page.deadline, channel.members.clone());
        let is_paused = cx.links.get(channel.link).is_some_and(|link| link.is_throttled());
        for member in members.into_iter().filter(|_| !is_paused) {
            let Some(sub) = self.subs.get_mut(member) else { continue };
            let Some(stream) = sub.streams.get_mut(id).filter(|stream| stream.flow == Flow::On) else {
                continue;
            };
            let is_sequence = self.description.cursor.kind == CursorKind::Sequence;
            let has_head = stream.replay_to.is_some() && !stream.is_overlapping;
            let opening_ends = quiet_at + if has_head { 0 } else { LONG_QUIET_MS };
            stream.is_opening = stream.is_opening && (stream.is_overlapping || !cx.io.due(opening_ends));
            let Some(hole) = stream.hole().filter(|_| is_sequence) else {
                if sub.watch_replay(cx, &self.description.cursor, id, quiet_at, self.earliest.as_ref()) {
                    return self.subscribe_again(cx, id);
                }
                continue;
            };
            // With nothing held, the replay towards the head may simply still be on its way.
            let is_paging = stream.paged_from.is_none() && stream.is_paging;
            let resumed =
                stream.resumed.filter(|resumed| resumed.from == hole.0 && resumed.to > Some(hole.0));
            let is_awaited = self.can_resume && resumed.is_some_and(|resumed| !resumed.is_answered);
            let at = stream.repair_at.filter(|_| !is_awaited);
            let at = at.unwrap_or(if is_paging { 0 } else { quiet_at + LONG_QUIET_MS });
            if !cx.io.due(at) || !cx.subs.get_mut(member).is_some_and(|delivery| delivery.wants_more()) {
                continue;
            }
            if self.has_page && stream.paged_from != Some(hole.0) {
                stream.is_paging = true;
                if cx.io.due(retry_at) {
                    return self.read_page(cx, id, member, hole);
                }
                continue;
            }
            // Silence may be a dead socket's, so it is believed only the second time.
            let is_first_silence = is_awaited && stream.silent_from.replace(hole.0) != Some(hole.0);
            let next = match resumed.and_then(|resumed| resumed.to) {
                _ if !self.can_resume => hole.1,
                Some(asked_to) if !is_first_silence => hole.1.min(asked_to + 1),
                _ => return self.restart(cx, id),
            };
            sub.skip_hole(cx, &self.description.cursor, id, (hole.0, next));
        }
    }

    fn read_page(&mut self, cx: &mut Context, id: ChannelId, reader: u32, (after, before): (u128, u128)) {
        let sharing: Vec<_> = self
            .streams(id)
            .filter(|(_, stream)| stream.hole().is_some_and(|hole| hole.0 == after))
            .map(|(sub, _)| sub.id)
            .collect();
        for member in sharing {
            let Some(counters) = cx.subs.get_mut(member).map(|delivery| &mut delivery.counters) else {
                continue;
            };
            *(if member == reader { &mut counters.pages_read } else { &mut counters.pages_shared }) += 1;
        }
        let Some(channel) = self.channels.get_mut(id) else { return };
        let request = Object::new()
            .text("topic", &channel.topic)
            .text("after", &after.to_string())
            .text("before", &before.to_string())
            .number(
                "limit",
                (cx.settings.capacity.bytes / 2 / channel.largest_event.max(1)).clamp(1, PAGE_SIZE) as u64,
            );
        channel.page.call = Some(cx.io.call_function("page", request.end()));
        (channel.page.after, channel.page.deadline) = (after, cx.io.deadline(self.timeout_ms));
    }

    pub(super) fn handle_page(&mut self, cx: &mut Context, id: ChannelId, answer: Answer) {
        self.channels.get_mut(id).into_iter().for_each(|channel| channel.page.call = None);
        let text = match text_of(answer) {
            Ok(text) => text,
            Err(error) => return self.fail_page(cx, id, &error.message),
        };
        let rows = match Json::parse_items(&text) {
            Ok(rows) => rows,
            Err(cause) => return self.fail_page(cx, id, cause),
        };
        let events: Vec<_> = rows.into_iter().map(|row| self.read_event(cx, row, &None)).collect();
        if events.iter().any(|event| event.rank().is_none()) {
            return self.fail_page(cx, id, "a row has no cursor where protocol.event.cursor points");
        }
        events.iter().for_each(|event| self.offer(cx, id, event, true));
        self.end_page(id);
    }

    /// Whoever is still where the page began has had all that pages can give.
    fn end_page(&mut self, id: ChannelId) {
        let Some(page) = self.channels.get_mut(id).map(|channel| std::mem::take(&mut channel.page)) else {
            return;
        };
        self.each_member(id, |sub, _| {
            if let Some(stream) = sub.streams.get_mut(id) {
                stream.paged_from = stream
                    .rank()
                    .filter(|rank| *rank == page.after)
                    .or(stream.paged_from.filter(|from| Some(*from) == stream.rank()));
                stream.is_paging &= stream.hole().is_some();
            }
        });
    }

    fn fail_page(&mut self, cx: &mut Context, id: ChannelId, cause: &str) {
        cx.io.report(Error::because(ErrorCode::RepairFailed, "a page failed", cause).at(&self.server));
        let Some(page) = self.channels.get_mut(id).map(|channel| &mut channel.page) else { return };
        page.failures += 1;
        let delay_ms = cx.backoff_ms(page.failures);
        page.deadline = cx.io.deadline(delay_ms);
        if page.failures >= PAGE_TRIES {
            self.end_page(id);
        }
    }
}
