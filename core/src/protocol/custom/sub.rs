//! One subscription across its topics: dedupe, delivery and the stored checkpoint.

use std::collections::VecDeque;
use std::sync::Arc;

use super::description::{CatchUp, CursorKind, CursorRule};
use super::event::{Cursor, Event};
use super::guess::Guess;
use super::head::Promise;
use super::held::Held;
use super::lane::ChannelId;
use super::memory::{ANY_CONTENT, Memory};
use super::standing::Identity;
use super::stored::{Place, Stored};
use crate::delivery::{Gap, Item, Source};
use crate::error::Result;
use crate::fingerprint::fingerprint;
use crate::io::SubId;
use crate::json::quote;
use crate::protocol::Context;
use crate::storage::{Checkpoint, Restored, Stamp};
use crate::table::Table;
use crate::time::Now;

/// Up to this many topics, each item's checkpoint is exact. Beyond, writing one would cost too much.
const EXACT_TOPICS: usize = 16;
/// How many identities a checkpoint lists, for cursors that several events can share.
const RECENT: usize = 32;

/// One topic of one subscription.
#[derive(Default)]
pub(super) struct Stream {
    pub topic: String,
    pub place: Place,
    pub flow: Flow,
    pub held: Held,
    /// The newest cursor that the server is known to have.
    pub head: Option<u128>,
    /// When to act on a hole.
    pub repair_at: Option<u64>,
    pub resumed: Option<Resumed>,
    /// The rank from which a resume has met only silence, and pages have been asked in vain.
    pub silent_from: Option<u128>,
    pub paged_from: Option<u128>,
    pub is_paging: bool,
    pub is_replaying: bool,
    /// The server was not asked for this cursor, so the replay must show that it reaches back to it.
    pub is_unproven: bool,
    /// The head that the server announced, which ends the replay.
    pub replay_to: Option<u128>,
    /// Without a head, a busy topic's replay is taken to be over at this time.
    pub replay_ends_by: u64,
    pub needs_refresh: bool,
    /// Since the topic was restored: whether a live value came, its rank, and a refreshed value's.
    pub has_live: bool,
    pub latest: Option<u128>,
    /// The last is kept with the time until which older live values may still be on their way.
    pub shown: Option<(u128, u64)>,
    /// It has been off its topic for a time.
    pub was_away: bool,
    /// After an unclean stop, the app may have seen what is replayed before the first live event.
    pub is_doubted: bool,
    /// The server may still be sending what it had before the cursor.
    pub is_opening: bool,
    /// It is known to be, because it was asked to on another subscription's behalf.
    pub is_overlapping: bool,
    /// The server refused the cursor less the overlap, which says nothing of the cursor itself.
    pub overlap_was_refused: bool,
    pub has_delivered: bool,
    /// The replay has come to a head that has no rank.
    pub has_reached_head: bool,
    pub promise: Option<Promise>,
    pub guess: Option<Guess>,
    /// How many events in a row were dated well before the cursor.
    pub backdated: u32,
    /// When it last left its topic, and the latest event's rank with its arrival.
    pub left_at: Option<Now>,
    pub arrived: Option<(u128, Now)>,
    /// It had caught up when it left.
    pub was_current: bool,
}

/// What the server was asked to replay of a sequence.
#[derive(Clone, Copy)]
pub(super) struct Resumed {
    pub from: u128,
    /// The newest rank that it had by then. A hole above this one has not been asked for.
    pub to: Option<u128>,
    /// It has sent something later than `from`, so what it left out is gone.
    pub is_answered: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Flow {
    /// It takes nothing until its topic is subscribed for it.
    #[default]
    Joining,
    On,
    /// The buffer filled, and events are passing it by.
    Throttled,
}

fn gap_of<'a>(server: &'a str, topic: &'a str, range: [Option<&Cursor>; 2], reason: &'static str) -> Gap<'a> {
    let [from, to] = range.map(|cursor| cursor.map(|cursor| quote(&cursor.text())));
    Gap {
        from,
        to,
        reason,
        suspected: reason != "skipped" && reason != "overflow",
        server,
        topic: Some(topic),
    }
}

impl Stream {
    /// The topic that the app is told, which for a subscription to everything is the event's.
    pub fn topic_of<'a>(&'a self, event: &'a Event) -> &'a str {
        event.topic.as_ref().filter(|_| self.topic.is_empty()).unwrap_or(&self.topic)
    }

    fn pass(&mut self, rule: &CursorRule, event: &Event, is_known: bool) {
        let (place, rank) = (&mut self.place, event.rank());
        let last = place.cursor.as_ref().and_then(|cursor| cursor.rank).filter(|_| place.is_exact);
        if let Some((rank, last)) = rank.zip(last).filter(|(rank, last)| rank < last) {
            // One old time is a backdated event. Two in a row may be a clock that was set back.
            let is_far = rule.overlap().is_none_or(|overlap| rank + overlap < last);
            self.backdated = if is_far { self.backdated.saturating_add(u32::from(!is_known)) } else { 0 };
            if !is_known && self.backdated > u32::from(rule.kind == CursorKind::Time) {
                place.additions.rewound_to.clone_from(&event.cursor);
            }
        // A known event with an opaque cursor may be one that this stream is already past.
        } else if event.cursor.is_some() && (!is_known || rank.is_some()) {
            (place.cursor, place.is_exact, self.backdated) = (event.cursor.clone(), true, 0);
            place.additions.rewound_to.take_if(|_| !is_known);
        }
        if rule.kind != CursorKind::Time {
            place.floor = place.floor.or(rank.filter(|_| !is_known));
        }
    }
}

pub(super) struct Sub {
    pub id: SubId,
    pub catch_up: CatchUp,
    pub topics: Vec<String>,
    /// Where new topics start.
    pub first_cursor: Option<Cursor>,
    pub streams: Table<Stream>,
    pub seen: Memory,
    pub restored: Vec<(String, Place)>,
    pub server: Arc<str>,
    /// Events so far. Cursors may have no order, so stamps are placed by this.
    count: u64,
    recent: VecDeque<[u8; 16]>,
    since_checkpoint: usize,
    pub wants_checkpoint: bool,
    /// Some stream holds events ahead of a hole.
    pub holds: bool,
}

impl Sub {
    pub fn new(
        id: SubId,
        server: Arc<str>,
        catch_up: CatchUp,
        topics: Vec<String>,
        first_cursor: Option<Cursor>,
    ) -> Self {
        let (streams, seen, restored, recent) = Default::default();
        Self {
            id,
            catch_up,
            topics,
            first_cursor,
            streams,
            seen,
            restored,
            server,
            count: 0,
            recent,
            since_checkpoint: 0,
            wants_checkpoint: false,
            holds: false,
        }
    }

    pub fn restore(&mut self, restored: &Restored) -> Result<()> {
        restored
            .stamps
            .iter()
            .for_each(|stamp| self.seen.insert(stamp.fingerprint(), stamp.note() as u32, usize::MAX));
        if let Some(bytes) = &restored.checkpoint {
            Stored { count: self.count, places: self.restored, recent: self.recent } = Stored::read(bytes)?;
            self.recent
                .iter()
                .for_each(|it| self.seen.insert(u128::from_le_bytes(*it), ANY_CONTENT, usize::MAX));
        }
        if self.count > self.seen.len() as u64 {
            self.seen.set_forgotten();
        }
        self.count = restored.stamps.iter().fold(self.count, |count, stamp| count.max(stamp.at));
        Ok(())
    }

    pub fn checkpoint(&mut self, cx: &mut Context) {
        let places = self.streams.values().map(|stream| (stream.topic.clone(), stream.place.clone()));
        let stored = Stored { count: self.count, places: places.collect(), recent: self.recent.clone() };
        let keep_from = self.count.saturating_sub(cx.settings.max_remembered_ids as u64 / 2);
        (self.since_checkpoint, self.wants_checkpoint) = (0, false);
        if let Some(sub) = cx.subs.get_mut(self.id) {
            sub.advance(
                &mut cx.io,
                Checkpoint { bytes: stored.to_bytes(), keep_from, keep_also: Vec::new() },
            );
        }
    }

    /// Many topics change at once on a connect, and one checkpoint serves them all.
    pub fn checkpoint_soon(&mut self) {
        self.wants_checkpoint = true;
    }

    /// Stops taking a topic's events until it is subscribed again.
    pub fn step_out(&mut self, now: Now, channel: ChannelId) {
        if let Some(stream) = self.streams.get_mut(channel).filter(|stream| stream.flow == Flow::On) {
            (stream.flow, stream.was_away) = (Flow::Joining, true);
            if !stream.is_replaying {
                (stream.left_at, stream.was_current) = (Some(now), true);
            }
        }
    }

    pub fn throttle(&mut self, cx: &mut Context, channel: ChannelId) {
        if let Some((stream, sub)) = self.streams.get_mut(channel).zip(cx.subs.get_mut(self.id)) {
            (stream.flow, stream.was_current) = (Flow::Throttled, false);
            sub.set_behind();
            cx.io.replan = true;
        }
    }

    pub fn gap(
        &mut self,
        cx: &mut Context,
        channel: ChannelId,
        range: [Option<&Cursor>; 2],
        reason: &'static str,
    ) {
        let (Some(stream), Some(sub)) = (self.streams.get(channel), cx.subs.get_mut(self.id)) else { return };
        sub.push_gap(&mut cx.io, &gap_of(&self.server, &stream.topic, range, reason));
    }

    /// The server has given the stream's cursors to other events.
    pub fn start_over(&mut self, cx: &mut Context, channel: ChannelId, next: Option<Cursor>) {
        if let Some(stream) = self.streams.get_mut(channel) {
            stream.place.additions.restarts = stream.place.additions.restarts.wrapping_add(1);
        }
        self.lose_place(cx, channel, next, "epochChanged");
    }

    /// Moves the start of a stream back to a time on the server's clock.
    pub fn move_start(&mut self, cx: &mut Context, channel: ChannelId, start: u128) {
        let Some(place) = self.streams.get_mut(channel).map(|stream| &mut stream.place) else { return };
        if let Some(cursor) = place.cursor.as_mut().filter(|_| place.floor > Some(start)) {
            (*cursor, place.floor, place.is_exact) = (cursor.at(start), Some(start), false);
            self.checkpoint(cx);
            cx.subs.get_mut(self.id).into_iter().for_each(|sub| sub.store_before_delivering(&mut cx.io));
        }
    }

    /// Reports that what follows the stream's cursor may be lost, and starts it afresh.
    pub fn lose_place(
        &mut self,
        cx: &mut Context,
        channel: ChannelId,
        next: Option<Cursor>,
        reason: &'static str,
    ) {
        let Some(stream) = self.streams.get_mut(channel) else { return };
        let place = &mut stream.place;
        let from = std::mem::replace(&mut place.cursor, next);
        (place.is_exact, place.floor, place.has_run) = (false, None, false);
        place.additions.rewound_to = None;
        (stream.head, stream.repair_at, stream.promise, stream.guess, stream.held) = Default::default();
        self.limit_held(cx);
        self.gap(cx, channel, [from.as_ref(), None], reason);
        self.checkpoint(cx);
    }

    /// Gives the app an event unless it has had it. Returns false if there is no room.
    pub fn deliver(
        &mut self,
        cx: &mut Context,
        rule: &CursorRule,
        channel: ChannelId,
        event: &Event,
        source: Source,
    ) -> bool {
        let identity = self.identify(rule, channel, event).filter(|_| source != Source::Refresh);
        self.deliver_as(cx, rule, channel, (event, identity), source)
    }

    pub fn identify(&self, rule: &CursorRule, channel: ChannelId, event: &Event) -> Option<Identity> {
        let stream = self.streams.get(channel)?;
        Identity::of(rule, stream, stream.topic_of(event), event, self.catch_up == CatchUp::Cursor)
    }

    pub fn deliver_as(
        &mut self,
        cx: &mut Context,
        rule: &CursorRule,
        channel: ChannelId,
        (event, identity): (&Event, Option<Identity>),
        source: Source,
    ) -> bool {
        let (Some(stream), Some(sub)) = (self.streams.get_mut(channel), cx.subs.get_mut(self.id)) else {
            return true;
        };
        let (topic, by_cursor) = (stream.topic_of(event).to_owned(), self.catch_up == CatchUp::Cursor);
        let slot = (sub.keep_latest && !event.is_unreadable).then(|| fingerprint(&topic));
        let is_known = identity.is_some_and(|identity| self.seen.contains(identity.key));
        if is_known {
            sub.counters.duplicates += 1;
        } else if !sub.accepts(slot) {
            return false;
        }
        if by_cursor {
            stream.pass(rule, event, is_known);
        }
        stream.place.floor =
            stream.place.floor.map(|floor| event.rank().map_or(floor, |rank| floor.min(rank)));
        if is_known {
            return true;
        }

        self.count = self.count.saturating_add(1);
        stream.is_doubted &= source != Source::Live;
        (stream.has_delivered, stream.arrived) = (true, event.rank().map(|rank| (rank, cx.io.now)));
        if let Some((unit_us, time)) =
            rule.unit_us.zip(event.rank().and_then(|rank| u64::try_from(rank).ok()))
        {
            sub.lag_ms = cx.io.now.wall_ms.saturating_sub(time.saturating_mul(unit_us) / 1000);
        }
        let stamp = |identity: Identity| {
            Stamp::from_fingerprint(self.count, identity.key).with_note(identity.content.into())
        };
        let stamp = identity.filter(|_| by_cursor).map(stamp);
        if event.is_unreadable {
            let gap = gap_of(&self.server, &topic, [event.cursor.as_ref(); 2], "unreadable");
            sub.push_unreadable(&mut cx.io, &Gap { suspected: false, ..gap }, stamp);
        } else {
            let cursor = event.cursor.as_ref().map(Cursor::text).unwrap_or_default();
            let item = Item {
                source,
                redelivered: stream.is_doubted
                    || identity.is_some_and(|identity| identity.may_be_repeat(&self.seen)),
                id: event.id.clone().unwrap_or_else(|| cursor.clone()),
                server: self.server.clone(),
                topic,
                cursor,
                payload: event.payload.clone(),
                ..Item::default()
            };
            sub.push_event(&mut cx.io, item, stamp, slot);
        }
        if let Some(identity) = identity {
            self.remember(cx, identity, rule.kind != CursorKind::Sequence);
        }
        self.limit_held(cx);
        self.since_checkpoint += 1;
        if by_cursor && (self.streams.len() <= EXACT_TOPICS || self.since_checkpoint >= self.streams.len()) {
            self.checkpoint(cx);
        }
        true
    }

    /// Keeps what is held ahead of holes within the room that the buffer has left.
    pub fn limit_held(&mut self, cx: &mut Context) {
        let Some(delivery) = cx.subs.get_mut(self.id).filter(|_| self.holds) else { return };
        let mut bytes: usize = self.streams.values().map(|stream| stream.held.bytes()).sum();
        while bytes > delivery.spare_bytes()
            && let Some(largest) = self.streams.values_mut().max_by_key(|stream| stream.held.bytes())
        {
            bytes -= largest.held.drop_last().unwrap_or(bytes);
        }
        self.holds = bytes > 0;
        delivery.set_held_bytes(bytes);
    }

    fn remember(&mut self, cx: &Context, identity: Identity, in_checkpoint: bool) {
        self.seen.insert(identity.key, identity.content, cx.settings.max_remembered_ids / 2);
        if in_checkpoint {
            self.recent.drain(..usize::from(self.recent.len() >= RECENT));
            self.recent.push_back(identity.key.to_le_bytes());
        }
    }
}
