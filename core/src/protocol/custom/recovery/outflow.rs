//! The way from one topic to one subscription's buffer: events unless they are repeats, gaps and checkpoints.

use super::held::Held;
use super::identity::Identity;
use super::memory::Memory;
use super::subscriber::Subscriber;
use super::tally::Share;
use crate::api::{CatchUp, Error, Gap, GapReason, Item, Now, Position, Source, SubId};
use crate::collections::fingerprint;
use crate::protocol::custom::description::{Event, Setup};
use crate::protocol::custom::parts::{ChannelId, Piece};
use crate::protocol::seam::Context;
use crate::storage::stored::custom::{Cursor, Place};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Admission {
    New,
    Known,
    /// It is of a topic that the subscription has not asked for.
    Unwanted,
    /// The buffer has no room for it.
    Full,
}

pub(crate) struct Outflow<'a> {
    cx: Context<'a>,
    setup: &'a Setup,
    sub: &'a mut Subscriber,
    channel: ChannelId,
    /// It is empty for a subscription to everything.
    topic: &'a str,
}

impl<'a> Outflow<'a> {
    pub fn new(
        cx: Context<'a>,
        setup: &'a Setup,
        sub: &'a mut Subscriber,
        channel: ChannelId,
        topic: &'a str,
    ) -> Self {
        Self { cx, setup, sub, channel, topic }
    }

    pub fn cx(&mut self) -> &mut Context<'a> {
        &mut self.cx
    }

    pub(super) fn now(&self) -> Now {
        self.cx.now()
    }

    pub(super) fn setup(&self) -> &'a Setup {
        self.setup
    }

    pub(super) fn channel(&self) -> ChannelId {
        self.channel
    }

    pub(super) fn topic(&self) -> &'a str {
        self.topic
    }

    /// Whether the topic is only kept subscribed, while its events and gaps go by the connection's cursor.
    fn is_carried(&self) -> bool {
        self.setup.is_per_connection && !self.topic.is_empty()
    }

    pub(super) fn wants(&self, event: &Event) -> bool {
        self.sub.picks(self.topic_of(event))
    }

    /// Whether the event is small enough that one like it from each topic would fit in a frame.
    pub(super) fn may_set_aside(&self, event: &Event) -> bool {
        event.payload.len() * self.sub.topic_count() <= self.cx.settings().max_frame_bytes
    }

    pub(super) fn drop_held(&mut self) {
        self.sub.held().clear(self.channel);
        self.limit_held();
    }

    pub(super) fn seen(&self) -> &Memory {
        self.sub.seen()
    }

    pub(super) fn held(&mut self) -> &mut Held {
        self.sub.held()
    }

    pub(super) fn limit_held(&mut self) {
        self.sub.limit_held(&mut self.cx);
    }

    pub(super) fn wake_channel(&mut self) {
        self.cx.wake(Piece::Channel(self.channel).part());
    }

    pub fn wants_more(&mut self) -> bool {
        self.sub.wants_more(&mut self.cx, self.channel)
    }

    pub(super) fn is_full(&mut self) -> bool {
        self.cx.sub(self.sub.id()).is_full()
    }

    pub(super) fn may_repeat(&mut self) -> bool {
        self.cx.sub(self.sub.id()).may_repeat()
    }

    pub(super) fn max_catch_up_ms(&mut self) -> Option<u64> {
        self.cx.sub(self.sub.id()).max_catch_up_ms()
    }

    pub(super) fn catch_up(&self) -> CatchUp {
        if self.is_carried() { CatchUp::None } else { self.sub.catch_up() }
    }

    pub fn set_behind(&mut self) {
        self.sub.set_behind(&mut self.cx);
    }

    pub fn set_share(&mut self, share: Share) {
        self.sub.set_share(&mut self.cx, self.channel, Some(share));
    }

    pub fn fail(&mut self, error: &Error) {
        self.cx.sub(self.sub.id()).fail(error.clone());
    }

    pub(super) fn count_duplicate(&mut self) {
        self.cx.sub(self.sub.id()).count_duplicate();
    }

    pub fn count_page(&mut self, reader: SubId) {
        self.cx.count_page(self.sub.id(), self.sub.id() != reader);
    }

    pub(super) fn save(&mut self, place: &Place) {
        self.sub.note_place(self.channel, place);
        self.sub.save(&mut self.cx);
    }

    /// For a first cursor, without which a restart could not ask for what follows it.
    pub(super) fn save_before_next_item(&mut self, place: &Place) {
        self.save(place);
        self.cx.sub(self.sub.id()).commit_before_next_item();
    }

    fn gap_of(&self, topic: &str, range: [Option<&Cursor>; 2], reason: GapReason) -> Gap {
        let [from, to] = range.map(|cursor| cursor.map(|cursor| Position::Text(cursor.text())));
        let suspected = !matches!(reason, GapReason::Skipped | GapReason::Overflow);
        Gap {
            from,
            to,
            reason,
            suspected,
            server: self.setup.server.to_string(),
            topic: Some(topic.to_owned()),
        }
    }

    pub(super) fn gap(&mut self, range: [Option<&Cursor>; 2], reason: GapReason) {
        let own = [self.topic.to_owned()];
        let topics = if self.is_carried() { &[] } else { self.sub.picked().unwrap_or(&own) };
        for topic in topics {
            let gap = self.gap_of(topic, range, reason);
            self.cx.sub(self.sub.id()).push_gap(gap);
        }
    }

    /// The topic that the app is told, which for a subscription to everything is the event's.
    pub(super) fn topic_of<'e>(&self, event: &'e Event) -> &'e str
    where
        'a: 'e,
    {
        event.topic.as_deref().filter(|_| self.topic.is_empty()).unwrap_or(self.topic)
    }

    pub(super) fn identify(&self, place: &Place, event: &Event) -> Option<Identity> {
        Identity::of(
            &self.setup.wire.cursor,
            place,
            self.topic_of(event),
            event,
            self.catch_up() == CatchUp::Cursor,
        )
    }

    /// Gives the app an event unless it has had it. `is_doubted` says that a run which crashed may have shown it.
    pub(super) fn admit(
        &mut self,
        event: &Event,
        identity: Option<Identity>,
        source: Source,
        is_doubted: bool,
    ) -> Admission {
        let (id, topic) = (self.sub.id(), self.topic_of(event));
        if !self.wants(event) {
            return Admission::Unwanted;
        } else if identity.is_some_and(|identity| self.seen().contains(identity.key())) {
            self.count_duplicate();
            return Admission::Known;
        }
        let slot = (self.cx.sub(id).keeps_latest() && !event.is_unreadable).then(|| fingerprint(topic));
        // The gap before a snapshot must not take the room that the snapshot was promised.
        let is_snapshot = source == Source::Refresh && self.catch_up() == CatchUp::Snapshot;
        if !is_snapshot && !self.cx.sub(id).accepts(slot) {
            return Admission::Full;
        }
        let time = event.rank().and_then(|rank| u64::try_from(rank).ok());
        if let Some((unit_us, time)) = self.setup.wire.cursor.unit_us().zip(time) {
            let lag_ms = self.now().wall_ms.saturating_sub(time.saturating_mul(unit_us) / 1000);
            self.cx.sub(id).set_lag(lag_ms);
        }
        let redelivered = is_doubted || identity.is_some_and(|identity| identity.may_be_repeat(self.seen()));
        let count = self.sub.remember(&self.cx, self.setup, identity);
        let stamp =
            identity.filter(|_| self.catch_up() == CatchUp::Cursor).map(|identity| identity.stamp(count));
        if event.is_unreadable {
            let gap = self.gap_of(topic, [event.cursor.as_ref(); 2], GapReason::Unreadable);
            self.cx.sub(id).push_unreadable(&Gap { suspected: false, ..gap }, stamp);
        } else {
            let cursor = event.cursor.as_ref().map(Cursor::text).unwrap_or_default();
            let item = Item {
                source,
                redelivered,
                id: event.id.clone().unwrap_or_else(|| cursor.clone()),
                server: self.setup.server.clone(),
                topic: topic.to_owned(),
                cursor,
                payload: event.payload.clone(),
                ..Item::default()
            };
            self.cx.sub(id).push_event(item, stamp, slot);
        }
        self.limit_held();
        Admission::New
    }
}
