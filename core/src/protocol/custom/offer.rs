//! What an event on a channel means to each of its members.

use super::Custom;
use super::channel::{Phase, QUIET_MS};
use super::description::{CatchUp, CursorKind};
use super::event::Event;
use super::lane::ChannelId;
use super::sub::Flow;
use crate::delivery::Source;
use crate::protocol::Context;

impl Custom {
    /// Hands an event from the socket or a page to every member that is taking them.
    pub(super) fn offer(&mut self, cx: &mut Context, id: ChannelId, event: &Event, is_paged: bool) {
        event.epoch.as_ref().inspect(|epoch| self.observe_epoch(cx, id, epoch));
        let Some(channel) = self.channels.get_mut(id) else { return };
        channel.quiet_at = cx.io.now.after(QUIET_MS);
        let rule = &self.description.cursor;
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
                    sub.step_out(id);
                    self.lanes.get_mut(channel.link).into_iter().for_each(|lane| lane.wants_cycle = true);
                    cx.io.replan = true;
                    continue;
                }
                stream.settle_on_head(event);
            }
            if std::mem::take(&mut stream.is_unproven) && !stream.is_reached_by(rule, event) {
                let from = stream.place.cursor.clone();
                sub.gap(cx, id, [from.as_ref(), event.cursor.as_ref()], "cursorTooOld");
            }
            let Some(stream) = sub.streams.get_mut(id) else { continue };
            let (rank, last) = (event.rank(), stream.rank());
            let is_old = rank.is_some()
                && match rule.kind {
                    // It was overtaken by a refresh that read a newer value.
                    _ if !by_cursor => rank < stream.shown,
                    CursorKind::Sequence => stream.place.is_exact && rank <= last,
                    CursorKind::Number => stream.place.is_exact && rank < last,
                    _ => stream.is_replaying && rank < stream.place.floor,
                };
            if is_old {
                cx.subs.get_mut(member).into_iter().for_each(|delivery| delivery.counters.duplicates += 1);
                continue;
            }
            if by_cursor && rule.kind == CursorKind::Sequence && stream.place.is_exact {
                if let Some(resumed) = &mut stream.resumed {
                    resumed.is_answered |= !is_paged && channel.phase == Phase::On;
                }
                stream.hold(event);
                sub.release_held(cx, rule, id, is_paged);
                continue;
            }
            stream.has_live = true;
            stream.latest = rank;
            let head = stream.replay_to.filter(|_| stream.is_replaying);
            cx.io.replan |= head.is_some() && rank >= head;
            let is_replay = stream.is_replaying && (head.is_none() || rank <= head);
            let source = if is_replay { Source::Replay } else { Source::Live };
            if !sub.deliver(cx, rule, id, event, source) {
                sub.throttle(cx, id);
            }
        }
    }

    /// A server that has lost its history starts its cursors over.
    pub(super) fn observe_epoch(&mut self, cx: &mut Context, id: ChannelId, epoch: &str) {
        let mut has_changed = false;
        let earliest = self.earliest();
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
