//! One topic on one socket: subscribing, restoring and pressure.

use super::Custom;
use super::description::{CatchUp, CursorKind};
use super::event::{Cursor, Event};
use super::lane::{Awaited, ChannelId, Lane, Purpose};
use super::repair::PageRead;
use super::stored::Place;
use super::sub::{Flow, Stream, Sub};
use crate::connection::{Later, LinkId};
use crate::error::Error;
use crate::fingerprint::fingerprint;
use crate::io::SubId;
use crate::json::quote;
use crate::protocol::Context;

/// Where nothing marks the end of a replay, this much silence stands for it.
pub(super) const QUIET_MS: u64 = 500;
/// A busy topic is never quiet.
pub(super) const LONGEST_UNMARKED_REPLAY_MS: u64 = 10_000;
/// After so many failures in a row, `caughtUp` no longer waits for a topic.
pub(super) const REFUSALS: u32 = 2;
/// Past so many, every topic counts as one that the socket has had.
const MOST_UNSUBSCRIBED: usize = 4096;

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
    pub largest_event: usize,
    /// How many connections in a row ended while it was the next to be answered.
    closes: u32,
    later: Later,
}

impl Channel {
    pub fn is_refused(&self) -> bool {
        self.failures >= REFUSALS
    }

    pub fn note_event(&mut self, quiet_at: u64, event: &Event, is_paged: bool) {
        (self.quiet_at, self.largest_event) = (quiet_at, self.largest_event.max(event.payload.len()));
        match self.phase {
            _ if is_paged => {}
            Phase::On => self.failures = 0,
            // A subscribe that seemed to have failed has not.
            Phase::Off { .. } => self.was_subscribed = true,
            Phase::Asked => {}
        }
    }

    /// The server may be closing the socket over this topic, so the others get it to themselves for a while.
    pub fn note_close(&mut self, cx: &Context) {
        self.closes += 1;
        if self.closes >= REFUSALS {
            self.later.postpone(cx.io.now);
            (self.phase, self.failures) = (Phase::Off { at: self.later.at() }, self.failures.max(REFUSALS));
        }
    }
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
            let was_subscribed = self.unsubscribed.len() >= MOST_UNSUBSCRIBED && shared.is_some()
                || self.unsubscribed.contains_key(&Self::key(link, &topic));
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
                largest_event: 0,
                closes: 0,
                later: Later::default(),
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
        self.subs.get_mut(member).into_iter().for_each(|sub| {
            sub.streams.remove(id);
            sub.limit_held(cx);
        });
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
        } else if channel.was_subscribed && self.unsubscribed.len() < MOST_UNSUBSCRIBED {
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
        (channel.phase, channel.closes, channel.quiet_at) = (Phase::On, 0, cx.io.deadline(QUIET_MS));
        // Without a reply, only an event shows that the server has taken the topic.
        let is_confirmed = self.description.subscribe.as_ref().is_some_and(|it| self.description.awaits(it));
        let was_refused = channel.is_refused() || Some(channel.link) != self.shared;
        channel.failures *= u32::from(!is_confirmed);
        self.each_member(id, |sub, member| {
            cx.subs
                .get_mut(member)
                .into_iter()
                .filter(|_| was_refused)
                .for_each(|delivery| delivery.set_behind());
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
        self.each_member(id, |sub, _| sub.step_out(cx.io.now, id));
        self.unsubscribe(cx, id);
    }

    /// The same for a topic that has gone quiet. One that only looks at its past does so on the
    /// socket that it has, or where a new socket costs no other topic a gap.
    pub(super) fn subscribe_again(&mut self, cx: &mut Context, id: ChannelId) {
        let Some(link) = self.channels.get(id).map(|channel| channel.link) else { return };
        let is_sampling =
            self.streams(id).any(|(_, stream)| stream.guess.is_some_and(|it| it.sample_from().is_some()));
        let keeps_socket = self.description.unsubscribe.is_some() && !self.topic_per_socket;
        let affected = if keeps_socket { vec![id] } else { self.channels_on(link) };
        let all_resume =
            affected.into_iter().all(|id| self.streams(id).all(|(sub, _)| sub.catch_up == CatchUp::Cursor));
        if is_sampling && !all_resume {
            self.give_up_sampling(id);
            return;
        }
        self.restart(cx, id);
        self.channels
            .get_mut(id)
            .into_iter()
            .for_each(|channel| channel.was_subscribed &= !(is_sampling && keeps_socket));
    }

    /// Returns false if no member was looking at the topic's past.
    pub(super) fn give_up_sampling(&mut self, id: ChannelId) -> bool {
        let mut was_sampling = false;
        self.each_member(id, |sub, _| {
            let guess = sub.streams.get_mut(id).and_then(|stream| stream.guess.as_mut());
            if let Some(guess) = guess.filter(|guess| guess.sample_from().is_some()) {
                guess.give_up();
                was_sampling = true;
            }
        });
        was_sampling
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
                self.let_joiners_in(cx, id);
                self.set_on(cx, id);
            }
            Phase::On => self.tick_repair(cx, id),
            Phase::Asked => self.let_joiners_in(cx, id),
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
}
