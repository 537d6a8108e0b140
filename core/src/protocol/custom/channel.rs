//! One topic on one socket: subscribing, restoring and pressure.

use super::Custom;
use super::description::{CatchUp, CursorKind};
use super::event::{Cursor, Event};
use super::lane::{Awaited, ChannelId, Lane, Purpose};
use super::repair::PageRead;
use super::sub::{Flow, Place, Resumed, Stream, Sub};
use crate::connection::LinkId;
use crate::delivery::Source;
use crate::error::Error;
use crate::fingerprint::fingerprint;
use crate::io::SubId;
use crate::json::quote;
use crate::protocol::Context;

/// Where nothing marks the end of a replay, this much silence stands for it.
pub(super) const QUIET_MS: u64 = 500;
/// A busy topic is never quiet.
const LONGEST_UNMARKED_REPLAY_MS: u64 = 10_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// It may be subscribed from this time on.
    Off {
        at: u64,
    },
    Asked,
    On,
}

pub(super) struct Channel {
    pub link: LinkId,
    pub topic: String,
    pub members: Vec<SubId>,
    pub phase: Phase,
    pub failures: u32,
    /// It has been subscribed on this socket, so frames from then may still be on their way.
    pub was_subscribed: bool,
    /// The same, as it was before the latest request.
    pub may_be_stale: bool,
    /// The server refused the cursor in `asked`.
    pub was_refused: bool,
    /// The cursor that was sent, and its epoch.
    pub asked: (Option<Cursor>, Option<String>),
    /// The epoch that the server announced at login.
    pub epoch: Option<String>,
    pub quiet_at: u64,
    pub page: PageRead,
}

impl Custom {
    fn key(link: LinkId, topic: &str) -> u128 {
        fingerprint(topic) ^ u128::from(link)
    }

    pub(super) fn channel_of(&self, link: LinkId, topic: &str) -> Option<ChannelId> {
        self.channel_ids.get(&Self::key(link, topic)).map(|id| *id as ChannelId)
    }

    /// Runs `act` on each subscription that has the channel, and its stream.
    pub(super) fn each_member(&mut self, id: ChannelId, mut act: impl FnMut(&mut Sub, SubId)) {
        for &member in self.channels.get(id).iter().flat_map(|channel| &channel.members) {
            self.subs.get_mut(member).into_iter().for_each(|sub| act(sub, member));
        }
    }

    pub(super) fn streams(&self, id: ChannelId) -> impl Iterator<Item = (&Sub, &Stream)> {
        let members = self.channels.get(id).into_iter().flat_map(|channel| &channel.members);
        members.filter_map(move |member| {
            self.subs.get(*member).and_then(|sub| Some((sub, sub.streams.get(id)?)))
        })
    }

    pub(super) fn join(&mut self, cx: &mut Context, member: SubId, topic: &str, place: Place) -> ChannelId {
        let by_cursor = self.subs.get(member).is_some_and(|sub| sub.catch_up == CatchUp::Cursor);
        let existing = self.shared.and_then(|link| self.channel_of(link, topic));
        // Opaque cursors cannot be compared, so there is no earliest one for two to share.
        let shared = self.shared.filter(|_| {
            !(existing.is_some() && by_cursor && self.description.cursor.kind == CursorKind::Opaque)
        });
        let id = existing.filter(|_| shared.is_some()).unwrap_or_else(|| {
            let id = cx.io.fresh_id();
            let link = shared.unwrap_or_else(|| {
                let link = cx.add_link(self.server.clone());
                self.lanes.insert(link, Lane { owner: Some(id), ..Lane::default() });
                link
            });
            let (members, asked, page) = Default::default();
            let (topic, phase) = (topic.to_owned(), Phase::Off { at: 0 });
            let was_subscribed = self.unsubscribed.remove(&Self::key(link, &topic)).is_some();
            self.channel_ids.insert(Self::key(link, &topic), id.into());
            let channel = Channel {
                link,
                topic,
                members,
                phase,
                failures: 0,
                was_subscribed,
                may_be_stale: false,
                was_refused: false,
                asked,
                epoch: None,
                quiet_at: 0,
                page,
            };
            self.channels.insert(id, channel);
            id
        });
        self.channels.get_mut(id).into_iter().for_each(|channel| channel.members.push(member));
        let is_doubted = cx.subs.get(member).is_some_and(|delivery| delivery.unclean);
        if let Some(sub) = self.subs.get_mut(member) {
            sub.streams.insert(
                id,
                Stream {
                    topic: topic.to_owned(),
                    was_away: place.has_run,
                    is_doubted,
                    place,
                    ..Stream::default()
                },
            );
        }
        id
    }

    pub(super) fn leave(&mut self, cx: &mut Context, member: SubId, id: ChannelId) {
        self.subs.get_mut(member).into_iter().for_each(|sub| _ = sub.streams.remove(id));
        let Some(channel) = self.channels.get_mut(id) else { return };
        channel.members.retain(|other| *other != member);
        if !channel.members.is_empty() {
            return;
        }
        self.unsubscribe(cx, id);
        let Some(mut channel) = self.channels.remove(id) else { return };
        channel.page.abort(&mut cx.io);
        let key = Self::key(channel.link, &channel.topic);
        self.channel_ids.remove(&key);
        if Some(channel.link) != self.shared {
            self.close_lane(cx, channel.link, &Error::closed());
            self.lanes.remove(channel.link);
            cx.remove_link(channel.link);
        } else if channel.was_subscribed {
            self.unsubscribed.insert(key, 0);
        }
    }

    pub(super) fn unsubscribe(&mut self, cx: &mut Context, id: ChannelId) {
        let Some(channel) =
            self.channels.get_mut(id).filter(|channel| !matches!(channel.phase, Phase::Off { .. }))
        else {
            return;
        };
        channel.phase = Phase::Off { at: 0 };
        let (link, topic) = (channel.link, quote(&channel.topic));
        if let Some(lane) = self.lanes.get_mut(link) {
            let is_own = |awaited: &Awaited| {
                awaited.purpose == Purpose::Subscribe(id) || awaited.purpose == Purpose::Refresh(id)
            };
            while lane.awaited.find(is_own).and_then(|request| lane.awaited.remove(request)).is_some() {}
        }
        if let Some(exchange) = &self.description.unsubscribe {
            self.send_or_fail(cx, link, &exchange.send, &[("topic", &topic)]);
        }
        cx.io.replan = true;
    }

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

    fn let_in(cx: &mut Context, sub: &mut Sub, member: SubId, id: ChannelId, is_restart: bool) {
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

    pub(super) fn topic_values(&self, id: ChannelId) -> Vec<(&'static str, String)> {
        let Some(Channel { topic, asked: (cursor, epoch), .. }) = self.channels.get(id) else {
            return Vec::new();
        };
        let cursor = cursor.iter().map(|cursor| ("cursor", cursor.json.clone()));
        [("topic", quote(topic))]
            .into_iter()
            .chain(cursor)
            .chain(epoch.iter().map(|epoch| ("epoch", epoch.clone())))
            .collect()
    }

    fn subscribe_to(&mut self, cx: &mut Context, id: ChannelId) {
        let Some(channel) = self.channels.get_mut(id) else { return };
        let (link, topic, epoch) = (channel.link, channel.topic.clone(), channel.epoch.take());
        if !self.topic_per_socket {
            epoch.inspect(|epoch| self.observe_epoch(cx, id, epoch));
            self.choose_cursor(cx, id);
        }
        let Some(channel) = self.channels.get_mut(id) else { return };
        channel.phase = Phase::Asked;
        channel.may_be_stale = std::mem::replace(&mut channel.was_subscribed, true);
        let values = self.topic_values(id);
        let values: Vec<_> = values.iter().map(|(name, value)| (*name, &value[..])).collect();
        let awaited = Awaited { topic: Some(topic), ..self.awaited(cx, Purpose::Subscribe(id)) };
        match self.ask(cx, link, awaited, &values) {
            Ok(true) => {}
            Ok(false) => self.set_on(cx, id),
            Err(error) => cx.with_link(link, |link, io, _| link.fail(io, error)),
        }
    }

    /// The topic is live. Whoever could not ask for what happened meanwhile is told.
    pub(super) fn set_on(&mut self, cx: &mut Context, id: ChannelId) {
        let Some(channel) = self.channels.get_mut(id) else { return };
        (channel.phase, channel.failures, channel.quiet_at) = (Phase::On, 0, cx.io.deadline(QUIET_MS));
        self.each_member(id, |sub, _| {
            let catch_up = sub.catch_up;
            let Some(stream) = sub.streams.get_mut(id).filter(|stream| stream.flow == Flow::On) else {
                return;
            };
            let has_run = std::mem::replace(&mut stream.place.has_run, true);
            let was_away = std::mem::take(&mut stream.was_away);
            if has_run && was_away && catch_up != CatchUp::RefreshLatest && !stream.is_replaying {
                sub.gap(cx, id, [None, None], "noCursor");
            } else if !has_run {
                sub.checkpoint_soon();
            }
        });
    }

    /// Subscribes again from the members' cursors.
    pub(super) fn restart(&mut self, cx: &mut Context, id: ChannelId) {
        self.each_member(id, |sub, _| sub.step_out(id));
        self.unsubscribe(cx, id);
    }

    /// Frames of an earlier subscription would be taken for the replay's. Only a sequence shows
    /// that, and only a reply marks where they end.
    fn needs_new_socket(&self, id: ChannelId) -> bool {
        let resumes = self
            .streams(id)
            .any(|(sub, stream)| sub.catch_up == CatchUp::Cursor && stream.place.cursor.is_some());
        let is_safe = self.description.cursor.kind == CursorKind::Sequence
            && self.description.unsubscribe.is_some()
            && self
                .description
                .subscribe
                .as_ref()
                .is_some_and(|subscribe| self.description.awaits(subscribe));
        self.channels.get(id).is_some_and(|channel| channel.was_subscribed)
            && (self.topic_per_socket || resumes && !is_safe)
    }

    pub(super) fn tick_channel(&mut self, cx: &mut Context, id: ChannelId) {
        self.relieve(cx, id);
        let Some(Channel { link, phase, .. }) = self.channels.get(id) else { return };
        let (link, phase) = (*link, *phase);
        if !self.lanes.get(link).is_some_and(|lane| lane.is_ready && !lane.wants_cycle) {
            return;
        }
        let is_unwanted = self.streams(id).all(|(_, stream)| stream.flow == Flow::Throttled);
        let joins_with_cursor = |(sub, stream): (&Sub, &Stream)| {
            stream.flow == Flow::Joining && sub.catch_up == CatchUp::Cursor && stream.place.cursor.is_some()
        };
        match phase {
            _ if is_unwanted => self.unsubscribe(cx, id),
            Phase::Off { at } if !cx.io.due(at) => {}
            Phase::Off { .. } if self.needs_new_socket(id) => {
                self.lanes.get_mut(link).into_iter().for_each(|lane| lane.wants_cycle = true);
                cx.io.replan = true;
            }
            Phase::Off { .. } => self.subscribe_to(cx, id),
            _ if self.can_resume && self.streams(id).any(joins_with_cursor) => self.restart(cx, id),
            Phase::On if self.streams(id).any(|(_, stream)| stream.flow == Flow::Joining) => {
                self.each_member(id, |sub, member| Self::let_in(cx, sub, member, id, false));
                self.set_on(cx, id);
            }
            Phase::On => self.tick_repair(cx, id),
            Phase::Asked => self.each_member(id, |sub, member| Self::let_in(cx, sub, member, id, false)),
        }
    }

    /// Time with reads paused is no sign that a replay is over.
    pub(super) fn restart_silence(&mut self, cx: &mut Context, link: LinkId) {
        for id in self.channels_on(link) {
            self.channels
                .get_mut(id)
                .into_iter()
                .for_each(|channel| channel.quiet_at = cx.io.deadline(QUIET_MS));
            self.each_member(id, |sub, _| {
                let ends_by = cx.io.now.after(LONGEST_UNMARKED_REPLAY_MS);
                sub.streams.get_mut(id).into_iter().for_each(|stream| stream.replay_ends_by = ends_by);
            });
        }
    }

    /// Lets throttled members back in once they have room.
    fn relieve(&mut self, cx: &mut Context, id: ChannelId) {
        self.each_member(id, |sub, member| {
            let catch_up = sub.catch_up;
            let Some(stream) = sub.streams.get_mut(id).filter(|stream| stream.flow == Flow::Throttled) else {
                return;
            };
            if !cx.subs.get_mut(member).is_some_and(|delivery| delivery.wants_more()) {
                return;
            }
            stream.flow = Flow::Joining;
            cx.io.replan = true;
            if catch_up == CatchUp::None || catch_up == CatchUp::Cursor && stream.place.cursor.is_none() {
                stream.was_away = false;
                sub.gap(cx, id, [None, None], "overflow");
            }
        });
    }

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
            let source = if stream.is_replaying { Source::Replay } else { Source::Live };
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
